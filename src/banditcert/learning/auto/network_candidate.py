"""The network as a candidate: short pilots choose its recipe, and it trains on only if one of them shows promise."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.learning.auto.candidate import ModelCandidate
from banditcert.learning.auto.network_inputs import NetworkInputs
from banditcert.learning.auto.network_training import Network, Recipe
from banditcert.learning.auto.sample import Sample
from banditcert.learning.auto.validation import Validation
from banditcert.models.links import LINKS
from banditcert.models.network import NetworkScorer

_LIGHT_DECAY, _HEAVY_DECAY = 0.04, 0.6
_NOISE = 0.7  # as a share of the gap between neighbouring rows
_MOST_ROWS, _MOST_CELLS = 400_000, 40_000_000
# Besides its products, a row costs about as much as this many multiplications, and this many for each action.
_ROW_COST, _ACTION_COST = 10_000, 100
_MOST_EPOCHS, _PILOT_SHARE = 80, 0.15
# Networks are often too sure of themselves, so validation picks one of these factors for their logits.
_SHARPNESSES = (1.0, 0.85, 0.7, 0.55, 0.4, 0.25)
# A pilot that trails the best model so far by more standard errors than this is not trained further.
_HOPELESS = 2.0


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
        self._most_rows = min(_MOST_ROWS, _MOST_CELLS // self._inputs.width, int(self._visits))

    def thorough(self, rival: Floats) -> ModelCandidate:
        """Try every recipe, given the best predictions so far for the validation rows."""
        validation, folds = self._validation, self._folds()
        visits = self._visits / max(1, len(folds) / 2)
        recipes = [self._recipe("sigmoid", _HEAVY_DECAY), self._recipe("sigmoid", _LIGHT_DECAY)]
        if _one_action_may_be_right(self._validation.rows):
            recipes.append(self._recipe("softmax", _LIGHT_DECAY))
        pilots = [self._attempt(self._untrained(recipe, folds), folds, _PILOT_SHARE * visits) for recipe in recipes]
        pilot = min(pilots, key=lambda each: validation.error(each.predictions))
        if validation.lead(rival, pilot.predictions) < _HOPELESS:
            longer = self._attempt([network.copy() for network in pilot.networks], folds, visits)
            if validation.error(longer.predictions) < validation.error(pilot.predictions):
                return self._candidate(longer, self._visits, from_scratch=False)
        return self._candidate(pilot, _PILOT_SHARE * visits * 4 / 3, from_scratch=True)

    def quick(self) -> ModelCandidate:
        """One cycle of the likeliest recipe."""
        folds = self._folds()
        recipe = self._recipe("softmax" if _one_action_may_be_right(self._validation.rows) else "sigmoid", _LIGHT_DECAY)
        attempt = self._attempt(self._untrained(recipe, folds), folds, self._visits / len(folds))
        return self._candidate(attempt, self._visits, from_scratch=False)

    def _recipe(self, link: str, decay: float) -> Recipe:
        return Recipe(link, decay, _NOISE * self._inputs.gap)

    def _folds(self) -> list[tuple[Floats, Sample, Floats]]:
        """For each fold, the inputs to fit on, their rows, and the inputs to validate on."""
        samples = zip(self._validation.fitting(self._most_rows), self._validation.held, strict=True)
        return [
            (self._inputs.of(self._features, sample.rows), sample, self._inputs.of(self._features, held.rows))
            for sample, held in samples
        ]

    def _untrained(self, recipe: Recipe, folds: list[tuple[Floats, Sample, Floats]]) -> list[Network]:
        return [Network(self._widths, recipe, sample, self._validation.rng) for _, sample, _ in folds]

    def _attempt(self, networks: list[Network], folds: list[tuple[Floats, Sample, Floats]], visits: float) -> _Attempt:
        logits = []
        for network, (inputs, sample, held) in zip(networks, folds, strict=True):
            _train(network, inputs, sample, visits)
            logits.append(network.logits(held))
        link, base, logit = LINKS[networks[0].recipe.link], networks[0].base, np.concatenate(logits)
        attempts = (_Attempt(networks, each, link(base + each * (logit - base))) for each in _SHARPNESSES)
        return min(attempts, key=lambda attempt: self._validation.error(attempt.predictions))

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
