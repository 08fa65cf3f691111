"""Fitting the logger's probabilities, and keeping a learned policy to where it goes."""

from dataclasses import fields, replace

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import logit

from banditcert.core.arrays import Floats, Mask
from banditcert.core.decisions import Decisions
from banditcert.learning.auto.learner import fit_reward_model
from banditcert.learning.learner import Fitted
from banditcert.learning.training_data import MOST_CELLS, MOST_ROWS, TrainingData
from banditcert.logs.log import Log, with_records
from banditcert.logs.offers import Lists
from banditcert.logs.records import Records
from banditcert.logs.structure.changes import has_changed
from banditcert.logs.support import Support
from banditcert.models.overlap import LoggerModel, OverlapScorer

_TRIED_ROWS, _TRIED_CELLS, _FEW_STRAYS = 20_000, 20_000_000, 0.002
_MOST_GUESSES, _BIN_WIDTH, _IMAGINED_ROWS = 1_000_000, 0.5, 20  # the width is in log-odds
_MOST_PERIODS, _ROWS_OF_AN_ACTION, _SCALINGS = 50, 50, 20  # a period has about so many rows of each


def fit_logger(training: TrainingData, seed: int) -> LoggerModel:
    """Models shrink towards the middle, and would hide that an action is never taken. So spare rows calibrate it."""
    fitting = _Guesses(**{each.name: getattr(training, each.name) for each in fields(training)})
    spare = training.on(fitting.set_aside()).decisions(most=_MOST_GUESSES // len(training.action_ids))
    rough = LoggerModel(fit_reward_model(fitting, seed, "default"), np.array([[0.0, 1.0], [0.0, 1.0]]))
    chances = rough.chances(spare.features).ravel()
    is_taken = (spare.actions[:, None] == np.arange(spare.action_count)).ravel()
    bins = np.unique(np.floor(logit(chances) / _BIN_WIDTH), return_inverse=True)[1]
    sizes = np.bincount(bins)
    expected = np.bincount(bins, chances) / sizes
    seen = (np.bincount(bins, is_taken) + _IMAGINED_ROWS * expected) / (sizes + _IMAGINED_ROWS)
    return replace(
        rough, calibration=np.array([[0, *expected, 1], [0, *isotonic_regression(seen, weights=sizes).x, 1]])
    )


class _Guesses(TrainingData):
    """Each row once for every action, with a reward of 1 if that is the one that was taken. So `auto` can fit them."""

    def decisions(self, with_distribution: bool = False, most: int = MOST_ROWS, with_counts: bool = False) -> Decisions:
        count, most = len(self.action_ids), min(most, MOST_CELLS // self.encoding.cells_a_row, _MOST_GUESSES)
        logged = super().decisions(most=max(most // count, 2), with_counts=with_counts)
        guesses, repeated = np.tile(np.arange(count), len(logged)), logged[np.arange(len(logged)).repeat(count)]
        return replace(
            repeated,
            actions=guesses,
            rewards=(guesses == repeated.actions).astype(float),
            propensities=np.full(len(guesses), 1 / count),
            users=repeated.rows if repeated.users is None else repeated.users,  # a row's copies stay in one fold
        )


def with_fitted_propensities(log: Log, training: TrainingData, logger: LoggerModel) -> Log:
    """The whole log. If it has no propensities, it gets every action's from a model of its `training` rows."""
    if not log.records.lacks_propensities:
        return log
    rows, records = np.arange(len(log)), log.records
    batches = training.encoding.batches(log.context_columns.table, rows, logger.guesser.widest)
    chances = np.concatenate([logger.chances(features) for _, features in batches])
    if records.clock is not None and has_changed(records, records.clock):
        chances = _matching_each_period(chances, records, records.clock)
    return with_records(
        log,
        propensities=chances[rows, records.actions],
        listed_probabilities=Lists.of(np.full(len(log), chances.shape[1]), chances.ravel()),
        support=Support("distribution"),
    )


def _matching_each_period(chances: Floats, records: Records, clock: Floats) -> Floats:
    """The chances, with each action's odds scaled in each period until they add up to how often it was taken there.

    The time is no feature, yet it may drive the reward too. No guess at the reward allows for that, so the counts are
    those of all the rows: like stratifying, that removes noise, where counts from the training rows would add it.
    """
    actions = chances.shape[1]
    count = int(np.clip(len(clock) // (_ROWS_OF_AN_ACTION * actions), 2, _MOST_PERIODS))
    periods = np.searchsorted(np.unique(np.quantile(clock, np.arange(count) / count, method="lower")), clock, "right")
    weights = 1 if records.weights is None else records.weights

    def totals(shares: Floats | Mask) -> Floats:
        """(periods, actions), with part of a row added so that none is 0."""
        return np.column_stack([np.bincount(periods, weights * each) for each in shares.T]) + 0.1

    taken = totals(records.actions[:, None] == np.arange(actions))
    for _ in range(_SCALINGS):
        chances *= (taken / totals(chances))[periods]
        chances /= chances.sum(1, keepdims=True)
    return chances


def kept_to_overlap(fitted: Fitted, training: TrainingData) -> Fitted:
    """The fit as it is, unless it plays what the logger hardly does. It then gives way to the logger there."""
    if training.logger is None:
        return fitted
    kept = OverlapScorer(fitted.scorer, training.logger)
    features = training.sample_for(kept, _TRIED_ROWS, _TRIED_CELLS).features
    strays = np.take_along_axis(kept.is_rare(features), fitted.scorer.scores(features).argmax(1)[:, None], 1).mean()
    if strays < _FEW_STRAYS:
        return fitted
    training.notes.append(
        f"In {strays:.1%} of the contexts the logger hardly ever takes the action that seems best, so the log cannot "
        "show what it earns. There the policy keeps to what the logger does."
    )
    return replace(fitted, scorer=kept, rules=[], rules_sql=None)
