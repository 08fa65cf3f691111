"""The network as a candidate: short pilots choose its recipe, and it trains on only if one of them shows promise."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.learning.auto.candidate import ModelCandidate
from banditcert.learning.auto.network_inputs import NetworkInputs, neighbour_gap
from banditcert.learning.auto.network_training import Network, Recipe
from banditcert.learning.auto.sample import FOLDS, Sample
from banditcert.learning.auto.validation import Validation
from banditcert.models.links import LINKS
from banditcert.models.network import NetworkScorer

_LIGHT_DECAY, _HEAVY_DECAY = 0.04, 0.6
_NOISE = 0.7  # as a share of the gap between neighbouring rows
_MOST_ROWS, _MOST_CELLS = 400_000, 40_000_000
# Besides its products, a row costs about as much as this many multiplications, and this many for each action.
_ROW_COST, _ACTION_COST = 10_000, 100
_MOST_EPOCHS = 100
_PILOT_SHARE, _LOGGER_SHARE = 0.15, 0.3  # of a full cycle
# Pilots that see fewer rows than this, and not even every row once, tell nothing.
_FEWEST_PILOT_VISITS = 5000
# Networks are often too sure of themselves, so validation picks one of these factors for their logits.
_SHARPNESSES = (1.0, 0.85, 0.7, 0.55, 0.4, 0.25)
# A pilot that trails the best model so far by more standard errors than this is not trained further.
_HOPELESS = 3.0
# The softmax is kept if it explains this share of the variance that the sigmoid does.
_NEARLY = 0.93


@dataclass(frozen=True)
class _Fold:
    inputs: Floats
    sample: Sample
    held_inputs: Floats


@dataclass(frozen=True)
class _Attempt:
    networks: list[Network]  # one for each fold
    sharpness: float
    predictions: Floats


class NetworkSearch:
    """Finds a network for a log.

    Args:
        validation: the folds.
        hidden: the widths of the hidden layers.
        work: the multiplications that one full cycle of training may spend on its forward passes.
    """

    def __init__(self, validation: Validation, hidden: tuple[int, ...], work: float) -> None:
        self._validation, self._features = validation, validation.decisions.features
        self._inputs = NetworkInputs.survey(self._features, validation.rng)
        self._widths = [self._inputs.width, *hidden, validation.decisions.action_count]
        products = sum(inputs * outputs for inputs, outputs in pairwise(self._widths))
        cost = products + _ROW_COST + _ACTION_COST * self._widths[-1]
        # The number of rows that a full cycle goes through, counting each time that it meets one.
        self._visits = min(work / cost, _MOST_EPOCHS * validation.useful_rows)
        self._most_rows = min(_MOST_ROWS, _MOST_CELLS // self._inputs.width, math.ceil(self._visits))
        self._folds = [
            _Fold(self._inputs.of(self._features, sample.rows), sample, self._inputs.of(self._features, held.rows))
            for sample, held in zip(validation.fitting(self._most_rows), validation.held, strict=True)
        ]

    def thorough(self, rival: Floats) -> ModelCandidate:
        """Try every recipe, given the best predictions so far for the validation rows."""
        validation = self._validation
        visits = self._visits / len(validation.held)
        if _PILOT_SHARE * visits < min(validation.useful_rows, _FEWEST_PILOT_VISITS):
            return self.quick()
        noise = _NOISE * neighbour_gap(self._folds[0].inputs, validation.rng)

        def piloted(link: str, decay: float) -> _Attempt:
            return self._attempt(self._untrained(Recipe(link, decay, noise)), _PILOT_SHARE * visits)

        pilot = min(piloted("sigmoid", _HEAVY_DECAY), piloted("sigmoid", _LIGHT_DECAY), key=self._error)
        if _one_action_may_be_right(validation.rows):
            # Where its assumption holds, the softmax plays better than its error suggests, since it is overconfident.
            softmax = piloted("softmax", _LIGHT_DECAY)
            variance = validation.error(np.full_like(rival, validation.rows.mean(validation.rows.rewards)))
            if variance - self._error(softmax) > _NEARLY * abs(variance - self._error(pilot)):
                pilot = softmax
        # A pilot that does best with heavy decay is held back by noise, which longer training seldom cures.
        allowance = 0 if pilot.networks[0].recipe.decay == _HEAVY_DECAY else _HOPELESS
        if validation.lead(rival, pilot.predictions) < allowance:
            longer = self._attempt([network.copy() for network in pilot.networks], visits)
            if self._error(longer) < self._error(pilot):
                return self._candidate(longer, self._visits, from_scratch=False)
        return self._candidate(pilot, _PILOT_SHARE * visits * FOLDS / (FOLDS - 1), from_scratch=True)

    def quick(self) -> ModelCandidate:
        """One cycle of the likeliest recipe. It is too short to overfit, so it needs no noise."""
        link = "softmax" if _one_action_may_be_right(self._validation.rows) else "sigmoid"
        attempt = self._attempt(self._untrained(Recipe(link, _LIGHT_DECAY, noise=0)), self._visits / len(self._folds))
        return self._candidate(attempt, self._visits, from_scratch=False)

    def logger(self) -> list[NetworkScorer]:
        """For each fold, a network that predicts which action the logging policy takes."""
        scorers = []
        for fold in self._folds:
            taken = replace(fold.sample, rewards=np.ones_like(fold.sample.rewards))
            network = Network(self._widths, Recipe("softmax", _HEAVY_DECAY, noise=0), taken, self._validation.rng)
            _train(network, fold.inputs, taken, _LOGGER_SHARE * self._visits / len(self._folds))
            scorers.append(self._scorer(network, sharpness=1))
        return scorers

    def _untrained(self, recipe: Recipe) -> list[Network]:
        return [Network(self._widths, recipe, fold.sample, self._validation.rng) for fold in self._folds]

    def _attempt(self, networks: list[Network], visits: float) -> _Attempt:
        logits = []
        for network, fold in zip(networks, self._folds, strict=True):
            _train(network, fold.inputs, fold.sample, visits)
            logits.append(network.logits(fold.held_inputs))
        link, base, logit = LINKS[networks[0].recipe.link], networks[0].base, np.concatenate(logits)
        attempts = (_Attempt(networks, each, link(base + each * (logit - base))) for each in _SHARPNESSES)
        return min(attempts, key=self._error)

    def _error(self, attempt: _Attempt) -> float:
        return self._validation.error(attempt.predictions)

    def _candidate(self, attempt: _Attempt, refit_visits: float, from_scratch: bool) -> ModelCandidate:
        """A network that gained from a longer cycle is refitted from where it stands, and any other from scratch."""
        first = attempt.networks[0]

        def refit() -> NetworkScorer:
            sample = self._validation.everything(min(self._most_rows, 2 * self._validation.useful_rows))
            network = Network(self._widths, first.recipe, sample, self._validation.rng) if from_scratch else first
            _train(network, self._inputs.of(self._features, sample.rows), sample, refit_visits)
            return self._scorer(network, attempt.sharpness)

        predictions = attempt.predictions
        return ModelCandidate("network", "plain", first.recipe.decay, predictions.argmax(1), refit, predictions)

    def _scorer(self, network: Network, sharpness: float) -> NetworkScorer:
        first, *others = network.layers(sharpness)
        return NetworkScorer((self._inputs.folded_into(first), *others), network.recipe.link)


def _train(network: Network, inputs: Floats, sample: Sample, visits: float) -> None:
    # A short cycle needs its steps more than it needs large batches.
    batch_size = min(len(sample), int(np.clip(visits / 600, 128, 512)))
    network.train(inputs, sample, max(1, round(visits / batch_size)), batch_size)


def _one_action_may_be_right(sample: Sample) -> bool:
    """Whether the actions' mean rewards add up to about 1, as a softmax assumes."""
    totals = sample.rewards * sample.capped_weights()
    return abs(sample.mean(totals) - 1) < 0.15 + 2 * sample.standard_error(totals)
