"""Choosing among the candidates, which are listed from the simplest to the most complex.

Predictions can be compared with far less noise than the values of policies. And of a prediction, a policy needs only
the differences between actions: what a context does to all their rewards changes no choice.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logit

from banditcert.core.arrays import Floats
from banditcert.core.decisions import Decisions
from banditcert.learning.auto.lineup import Lineup
from banditcert.learning.auto.samples import capped_weights, counts_of, mean, weight_cap
from banditcert.learning.auto.validation import Candidate, Validation
from banditcert.learning.selection import TIE, lead, simplest_within_noise, standard_error
from banditcert.models.covered import CoveredScorer, covered
from banditcert.models.links import sigmoid

# A row counts at most this many times as much as under a uniform logger, so that a few rows cannot decide.
_MOST_WEIGHT = 4
# A covered candidate counts half the reward of an action whose propensity is this share of 1/(the cap on weights).
_RARE = 0.3
_CLEAR_LEAD, _INFORMED_LEAD = 3, 2  # in standard errors


class Judge:
    """Compares candidates on the validation rows, with the most accurate of them as its model of the rewards."""

    def __init__(self, validation: Validation, candidates: Sequence[Candidate]) -> None:
        self._validation, self._rows = validation, validation.rows
        self._model = min(candidates, key=validation.error).predictions

    def best_model(self, candidates: Sequence[Candidate]) -> Candidate:
        """The simplest candidate whose differences between actions are about as accurate as any."""
        errors = [self._errors(each.predictions) for each in candidates]
        return candidates[simplest_within_noise(errors, self._rows.counts)]

    def best_policy(self, candidates: Sequence[Candidate]) -> Candidate:
        """The same, but the first candidate, a single action, need not predict how far ahead that action is.

        So it is judged by the nearest predictions to the model's in which one action is always best.
        """
        logits = logit(self._model.clip(1e-9, 1 - 1e-9))
        flat = sigmoid(logits.mean(1, keepdims=True) + logits.mean(0) - logits.mean())
        single, error = candidates[0], self._validation.error
        # A model that predicts the rewards worse than a constant does could be ahead only by luck.
        rivals = [each for each in candidates if error(each) < error(single)]
        errors = [self._errors(each.predictions) for each in (single, *rivals)]
        errors[0] = min(errors[0], self._errors(flat), key=lambda each: mean(self._rows, each))
        place = simplest_within_noise(errors, self._rows.counts)
        # The linear model is one rival and not the luckiest of many, so it need only do better than tie.
        if place == 0 and rivals and rivals[0] is candidates[1]:
            place = int(lead(errors[0] - errors[1], self._rows.counts) > TIE)
        return [single, *rivals][place]

    def best_earner(self, candidates: Sequence[Candidate]) -> Candidate:
        """The first candidate, a single action, unless the log vouches for clearly more reward from another.

        With many actions and few rewards, a model can rank them well and yet predict most of them badly. It is then no
        help in judging, so this goes by the weighted rewards alone.
        """
        rows, single = self._rows, candidates[0]
        gains = {each: (self._weights(each) - self._weights(single)) * rows.rewards for each in candidates}
        ahead = [each for each in candidates if lead(gains[each], rows.counts) > _CLEAR_LEAD]
        return max(ahead, key=lambda each: mean(rows, gains[each]), default=single)

    def imitation_or_single(self, imitation: Candidate, single: Candidate) -> Candidate:
        """Whichever earns more. The single action is the one that would be played: a fold's own is often worse.

        Rewards count from the logger's mean, or a good action would lose just because the logger seldom takes it.
        """
        rows = self._rows
        action = single.refit().scores(rows.features[:1]).argmax()
        extra_weights = self._weights(imitation) - (rows.actions == action) * capped_weights(rows)
        gain = mean(rows, extra_weights * (rows.rewards - mean(rows, rows.rewards)))
        return imitation if gain > 0 else single

    def best_value(self, candidates: Sequence[Candidate]) -> Candidate:
        """The simplest candidate whose policy is worth about as much as any."""
        return candidates[simplest_within_noise([-self._outcomes(each) for each in candidates], self._rows.counts)]

    def value(self, candidate: Candidate) -> float:
        """The doubly robust value of its greedy policy, if that may play every action in every row."""
        return mean(self._rows, self._outcomes(candidate))

    def coverage(self, candidate: Candidate) -> float:
        """The share of its choices that the logger makes often enough to vouch for, with the benefit of the doubt.

        Weights average 1 unless the policy plays what the logger hardly does.
        """
        weights = self._weights(candidate)
        return min(1.0, mean(self._rows, weights) + 2 * standard_error(weights, self._rows.counts))

    def _errors(self, predictions: Floats) -> Floats:
        """For each row, how far their differences between actions are from the doubly robust ones."""
        rows = self._rows
        if self._validation.has_items:  # no other item was scored
            return self._validation.errors(predictions)
        weights = np.minimum(1 / rows.propensities, _MOST_WEIGHT * rows.action_count)
        misses = predictions - self._model
        misses[np.arange(len(rows)), rows.actions] -= weights * (rows.rewards - rows.at_logged_action(self._model))
        return misses.var(1)

    def _weights(self, candidate: Candidate) -> Floats:
        return (candidate.predictions.argmax(1) == self._rows.actions) * capped_weights(self._rows)

    def _outcomes(self, candidate: Candidate) -> Floats:
        """One number a row, whose mean is the value."""
        predicted = self._model[np.arange(len(self._rows)), candidate.predictions.argmax(1)]
        # The model may promise a reward where the logger hardly goes, but no certificate will count it.
        return self.coverage(candidate) * predicted + self._weights(candidate) * (self._rows.rewards - predicted)


def is_logger_informed(rows: Decisions) -> bool:
    """Whether an action earns more where the logger favours it. If so, the logger knows something of the contexts."""

    def within_action(values: Floats) -> Floats:
        """Less the mean of the rows that took the same action."""
        totals, sizes = np.bincount(rows.actions, counts_of(rows) * values), np.bincount(rows.actions, rows.counts)
        return values - totals[rows.actions] / sizes[rows.actions]

    favour, surprise = within_action(np.log(rows.propensities)), within_action(rows.rewards)
    reads_contexts = not np.allclose(favour, 0, atol=1e-4)  # otherwise only rounding errors would be compared
    return reads_contexts and lead(favour * surprise, rows.counts) > _INFORMED_LEAD


def covered_candidates(lineup: Lineup, judge: Judge, model: Candidate, has_zeros: bool) -> list[Candidate]:
    """If the model plays what the logger hardly does, a version of it that keeps to what can be certified."""
    rows = lineup.validation.rows
    # An action that most rows rule out looks uncovered too, but the policy plays it only where it is allowed.
    is_only_ruled_out = has_zeros and rows.propensities.min() >= 1 / weight_cap(rows)
    is_uniform = np.allclose(rows.propensities, 1 / rows.action_count)  # its weights fall short only by chance
    if is_only_ruled_out or is_uniform or judge.coverage(model) == 1 or (found := lineup.logger()) is None:
        return []
    (propensities, logger), rare = found, _RARE / weight_cap(rows)
    return [
        replace(
            model,
            name=f"{model.name}, covered",
            predictions=covered(model.predictions, propensities, rare),
            refit=lambda: CoveredScorer(model.refit(), logger, rare),
        )
    ]
