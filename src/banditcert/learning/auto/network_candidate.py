"""The network as a candidate. A small one suits noisy rewards; a large one trains on if its pilot shows promise."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.learning.auto.candidate import ModelCandidate
from banditcert.learning.auto.network_inputs import NetworkInputs, neighbour_gap
from banditcert.learning.auto.network_training import Network, Recipe
from banditcert.learning.auto.one_right import one_action_may_be_right
from banditcert.learning.auto.sample import Sample
from banditcert.learning.auto.validation import Validation
from banditcert.models.links import LINKS
from banditcert.models.network import NetworkScorer

_SMALL, _LARGE, _QUICK = (64, 32), (96, 96, 96), (64,)  # the widths of the hidden layers
# The small network's weight decay is _DECAY_ROWS / rows, between these two. The others' is the light one.
_LIGHT_DECAY, _HEAVY_DECAY, _DECAY_ROWS = 0.04, 0.7, 25_000
_NOISE = 0.7  # as a share of the gap between neighbouring rows
_MOST_ROWS, _MOST_CELLS = 400_000, 40_000_000
# Besides its products, a row costs about as much as this many multiplications, and this many for each action.
_ROW_COST, _ACTION_COST = 8000, 100
_SMALL_EPOCHS, _LARGE_EPOCHS = 20, 100  # at most
_SMALL_SHARE, _PILOT_SHARE = 0.4, 0.15  # of the work
_FEWEST_PILOT_VISITS = 5000
# Networks are often too sure of themselves, so validation picks one of these factors for their logits.
_SHARPNESSES = (1.0, 0.85, 0.7, 0.55, 0.4, 0.25)
# Rewards are noisy if no model explains this share of their variance. A pilot must then lead to be trained on.
_NOISY = 0.15
# Otherwise it must explain this share of what the best model does.
_PROMISING = 0.75
# The softmax's pilot must explain this share of what the sigmoid's does. It learns slowly at first, so one at 0.92 can
# end far ahead. One at 0.86 or less was seen only where the sigmoid stayed more accurate.
_NEARLY = 0.89
# If the sigmoid's pilot leads the fully trained softmax by this many standard errors, the sigmoid is trained instead.
_CLEAR_LEAD = 2


@dataclass(frozen=True)
class _Fold:
    inputs: Floats
    sample: Sample
    held_inputs: Floats


@dataclass(frozen=True)
class _Attempt:
    networks: list[Network]  # one for each fold
    visits: float  # the rows that each went through in its last cycle, counting every time that it met one
    sharpness: float
    predictions: Floats


class NetworkSearch:
    """Finds a network for a log.

    Args:
        validation: the folds.
        work: the multiplications that one full cycle of training may spend on its forward passes, over all the folds.
    """

    def __init__(self, validation: Validation, work: float) -> None:
        self._validation, self._features, self._work = validation, validation.decisions.features, work
        self._inputs = NetworkInputs.survey(self._features, validation.rng)
        self._most_rows = min(_MOST_ROWS, _MOST_CELLS // self._inputs.width, math.ceil(work / _ROW_COST))
        self._folds = [
            _Fold(self._inputs.of(self._features, sample.rows), sample, self._inputs.of(self._features, held.rows))
            for sample, held in zip(validation.fitting(self._most_rows), validation.held, strict=True)
        ]
        self._rows = len(self._folds[0].sample)
        self._small_decay = min(max(_DECAY_ROWS / self._rows, _LIGHT_DECAY), _HEAVY_DECAY)
        self._may_suit_softmax = one_action_may_be_right(
            validation.decisions.rewards, validation.decisions.propensities
        )

    def thorough(self, rival: Floats) -> ModelCandidate:
        """The better of the small network and the large one, given the best validation predictions so far."""
        noise = _NOISE * neighbour_gap(self._folds[0].inputs, self._validation.rng)
        visits = self._visits(_LARGE, 1, _LARGE_EPOCHS)
        has_room = _PILOT_SHARE * visits >= min(self._rows, _FEWEST_PILOT_VISITS)
        small = self._attempt(
            self._untrained(Recipe(_SMALL, "sigmoid", self._small_decay, noise)),
            self._visits(_SMALL, _SMALL_SHARE if has_room else 1, _SMALL_EPOCHS),
        )
        if not has_room:
            return self._candidate(small)
        sigmoid = self._pilot("sigmoid", noise, _PILOT_SHARE * visits)
        pilot = self._preferred_pilot(sigmoid, noise)
        best = min(small, pilot, key=self._error)
        to_match = max(map(self._validation.explained, (rival, small.predictions)))
        if self._validation.explained(pilot.predictions) > to_match * (1 if to_match < _NOISY else _PROMISING):
            longer = self._trained_on(pilot, visits)
            if pilot is not sigmoid and self._validation.lead(sigmoid.predictions, longer.predictions) > _CLEAR_LEAD:
                longer = self._trained_on(sigmoid, visits)
            if self._error(longer) < self._error(best):
                return self._candidate(longer, trains_on=True)
        return self._candidate(best)

    def quick(self) -> ModelCandidate:
        """One cycle of one hidden layer. It is too short to overfit, so it needs no noise."""
        link = "softmax" if self._may_suit_softmax else "sigmoid"
        networks = self._untrained(Recipe(_QUICK, link, _LIGHT_DECAY, noise=0))
        return self._candidate(self._attempt(networks, self._visits(_QUICK, 1, _SMALL_EPOCHS)), trains_on=True)

    def logger(self) -> list[NetworkScorer]:
        """For each fold, a network that predicts which action the logging policy takes."""
        recipe, scorers = Recipe(_SMALL, "softmax", self._small_decay, noise=0), []
        for network, fold in zip(self._untrained(recipe), self._folds, strict=True):
            taken = replace(fold.sample, rewards=np.ones_like(fold.sample.rewards))
            _train(network, fold.inputs, taken, self._visits(_SMALL, _SMALL_SHARE, _SMALL_EPOCHS))
            scorers.append(self._scorer(network, sharpness=1))
        return scorers

    def _pilot(self, link: str, noise: float, visits: float) -> _Attempt:
        """A short cycle of the large network."""
        return self._attempt(self._untrained(Recipe(_LARGE, link, _LIGHT_DECAY, noise)), visits)

    def _preferred_pilot(self, sigmoid: _Attempt, noise: float) -> _Attempt:
        """A softmax's pilot if that seems to suit the rewards, and otherwise the sigmoid's."""
        if not self._may_suit_softmax:
            return sigmoid
        # Where its assumption holds, the softmax plays better than its error suggests, since it is overconfident.
        softmax = self._pilot("softmax", noise, sigmoid.visits)
        explained = self._validation.explained
        return softmax if explained(softmax.predictions) > _NEARLY * abs(explained(sigmoid.predictions)) else sigmoid

    def _trained_on(self, pilot: _Attempt, visits: float) -> _Attempt:
        return self._attempt([network.copy() for network in pilot.networks], visits)

    def _visits(self, hidden: tuple[int, ...], share: float, most_epochs: int) -> float:
        """How many rows a fold's network can go through for this share of the work."""
        action_count = self._validation.decisions.action_count
        products = sum(inputs * outputs for inputs, outputs in pairwise([self._inputs.width, *hidden, action_count]))
        cost = products + _ROW_COST + _ACTION_COST * action_count
        return min(share * self._work / (cost * len(self._folds)), most_epochs * self._rows)

    def _untrained(self, recipe: Recipe) -> list[Network]:
        return [Network(self._inputs.width, recipe, fold.sample, self._validation.rng) for fold in self._folds]

    def _attempt(self, networks: list[Network], visits: float) -> _Attempt:
        logits = []
        for network, fold in zip(networks, self._folds, strict=True):
            _train(network, fold.inputs, fold.sample, visits)
            logits.append(network.logits(fold.held_inputs))
        link, base = LINKS[networks[0].recipe.link], networks[0].base
        gaps = np.concatenate(logits) - base
        return min(
            (_Attempt(networks, visits, each, link(base + each * gaps)) for each in _SHARPNESSES), key=self._error
        )

    def _error(self, attempt: _Attempt) -> float:
        return self._validation.error(attempt.predictions)

    def _candidate(self, attempt: _Attempt, trains_on: bool = False) -> ModelCandidate:
        """Refitting repeats the last cycle on all the rows: from scratch, or from where it ended if `trains_on`."""
        first, predictions = attempt.networks[0], attempt.predictions

        def refit() -> NetworkScorer:
            sample = self._validation.everything(min(self._most_rows, 2 * self._validation.useful_rows))
            if trains_on:  # the folds shared the work, so this one fit can have more
                network, visits = first, attempt.visits * min(len(self._folds), 2)
            else:
                network = Network(self._inputs.width, first.recipe, sample, self._validation.rng)
                visits = attempt.visits * len(sample) / self._rows
            _train(network, self._inputs.of(self._features, sample.rows), sample, visits)
            return self._scorer(network, attempt.sharpness)

        return ModelCandidate("network", "plain", first.recipe.decay, predictions.argmax(1), refit, predictions)

    def _scorer(self, network: Network, sharpness: float) -> NetworkScorer:
        first, *others = network.layers(sharpness)
        return NetworkScorer((self._inputs.folded_into(first), *others), network.recipe.link)


def _train(network: Network, inputs: Floats, sample: Sample, visits: float) -> None:
    # A short cycle needs its steps more than it needs large batches.
    batch_size = min(len(sample), int(np.clip(visits / 600, 128, 512)))
    network.train(inputs, sample, max(1, round(visits / batch_size)), batch_size)
