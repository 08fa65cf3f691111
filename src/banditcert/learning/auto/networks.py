"""The networks as candidates: one with a sigmoid for each action, and one with a softmax over them."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from banditcert.core.decisions import Decisions
from banditcert.learning.auto.network_inputs import NetworkInputs, neighbour_gap
from banditcert.learning.auto.network_training import WEIGHT_DECAY, Network
from banditcert.learning.auto.samples import mean
from banditcert.learning.auto.validation import Candidate, Validation
from banditcert.learning.selection import standard_error
from banditcert.models.links import LINKS
from banditcert.models.mean import MeanScorer
from banditcert.models.network import NetworkScorer
from banditcert.models.scorer import Scorer

# The noise on each input, as a share of the gap between neighbouring rows. More than the most would blur boundaries.
_NOISE, _MOST_NOISE = 0.7, 0.15
_MOST_ROWS, _MOST_CELLS = 400_000, 60_000_000
# Besides its products, a row costs about as much as this many multiplications, and this many for each action.
_ROW_COST, _ACTION_COST = 8000, 100
_CYCLES = (1 / 27, 1 / 9, 1 / 3, 1)  # the lengths that the sigmoid tries, as shares of a full one
# A log lacks the rewards of actions that its logger never tried, so their sum may well fall short of 1.
_LEAST_SUM, _MOST_SUM = 0.7, 1.1


@dataclass(frozen=True)
class NetworkSize:
    """How large the networks are, and how long they train.

    Attributes:
        hidden: the widths of the hidden layers.
        epochs: of a full cycle of training.
        work: the most multiplications that the forward passes of such a cycle may take.
        is_quick: whether training is too short to overfit, so that it needs no noise and one length will do.
    """

    hidden: tuple[int, ...]
    epochs: float
    work: float
    is_quick: bool


class NetworkSearch:
    """Trains networks on the folds of a log with dense features."""

    def __init__(self, validation: Validation, size: NetworkSize) -> None:
        self._validation, self._size, decisions = validation, size, validation.decisions
        self._inputs = NetworkInputs.survey(decisions.features, validation.rng)
        widths = [self._inputs.width, *size.hidden, decisions.action_count]
        cost = sum(inputs * outputs for inputs, outputs in pairwise(widths)) + _ROW_COST + _ACTION_COST * widths[-1]
        self._most_rows = min(_MOST_ROWS, _MOST_CELLS // (decisions.features.shape[1] * len(validation.held)))
        self._samples = [self._prepared(sample) for sample in validation.fitting(self._most_rows)]
        self._held = [self._inputs.of(held.features) for held in validation.held]
        self._full_visits = min(size.epochs * len(self._samples[0]), size.work / cost)
        gap = 0 if size.is_quick else neighbour_gap(self._samples[0].features, validation.rng)
        self._noise = min(_NOISE * gap, _MOST_NOISE)

    def candidates(self) -> list[Candidate]:
        """The softmax always trains in full, since it learns slowly at first. The log must not refute it."""
        if not one_action_may_be_right(self._validation.decisions):
            return [self._sigmoid(_CYCLES[-1:] if self._size.is_quick else _CYCLES)]
        sigmoid = [] if self._size.is_quick else [self.sigmoid()]
        return [*sigmoid, self._trained("softmax", 1)]

    def sigmoid(self) -> Candidate:
        """With less than a full cycle, so that each refit starts afresh."""
        return self._sigmoid(_CYCLES[:-1])

    def loggers(self) -> list[NetworkScorer]:
        """For each fold, a network that predicts which action the logging policy takes."""
        scorers = []
        for sample in self._samples:
            network = self._untrained("softmax", sample)
            cycle = 1 if self._size.is_quick else _CYCLES[1]
            network.train(replace(sample, rewards=np.ones_like(sample.rewards)), cycle * self._full_visits)
            scorers.append(self._scorer(network, "softmax", slope=1, shift=0))
        return scorers

    def _sigmoid(self, cycles: tuple[float, ...]) -> Candidate:
        """Noisy rewards are soon overfitted. So it trains for longer and longer, until that is clearly worse."""
        tried = [self._trained("sigmoid", cycles[0])]
        for cycle in cycles[1:]:
            tried.append(self._trained("sigmoid", cycle))
            if self._validation.lead(tried[-2], tried[-1]) > 1:
                break
        return min(tried, key=self._validation.error)

    def _trained(self, link: str, cycle: float) -> Candidate:
        validation, visits = self._validation, cycle * self._full_visits
        networks = [self._untrained(link, sample) for sample in self._samples]
        for network, sample in zip(networks, self._samples, strict=True):
            network.train(sample, visits)
        logits = np.concatenate([network.logits(held) for network, held in zip(networks, self._held, strict=True)])
        slope, shift = validation.calibration(logits, link)

        def refit() -> Scorer:
            """One more cycle, on all the rows. If a full one was not too long, the folds' networks go on.

            A small log has several, and their mean varies less than one does. They share some of the time.
            """
            sample = self._prepared(validation.everything(min(self._most_rows, 2 * validation.useful_rows)))
            going_on = networks if cycle == 1 else [self._untrained(link, sample)]
            going_on = going_on[:1] if self._size.is_quick else going_on
            for network in going_on:
                network.train(sample, visits * min(len(sample) / len(self._samples[0]), 4 / 3) / len(going_on) ** 0.5)
            scorers = tuple(self._scorer(network, link, slope, shift) for network in going_on)
            return scorers[0] if len(scorers) == 1 else MeanScorer(scorers, np.full(len(scorers), 1 / len(scorers)))

        name = "network" if link == "sigmoid" else "softmax-network"
        return Candidate(name, LINKS[link](slope * logits + shift), refit, WEIGHT_DECAY)

    def _prepared(self, sample: Decisions) -> Decisions:
        return replace(sample, features=self._inputs.of(sample.features))

    def _untrained(self, link: str, sample: Decisions) -> Network:
        return Network(self._size.hidden, link, self._noise, sample, self._validation.rng)

    def _scorer(self, network: Network, link: str, slope: float, shift: float) -> NetworkScorer:
        first, *others = network.layers(slope, shift)
        return NetworkScorer((self._inputs.folded_into(first), *others), link)


def one_action_may_be_right(decisions: Decisions) -> bool:
    """Whether the actions' mean rewards may add up to about 1, as a softmax's do.

    The weights are not capped: that would hide the rewards of actions that the logger seldom takes.
    """
    totals = decisions.rewards / decisions.propensities
    doubt = 3 * standard_error(totals, decisions.counts)
    return bool(_LEAST_SUM - doubt < mean(decisions, totals) < _MOST_SUM + doubt)
