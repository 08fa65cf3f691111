"""Fitting the logger's probabilities, and keeping a learned policy to where it goes."""

from dataclasses import fields, replace

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import logit

from banditcert.core.decisions import Decisions
from banditcert.learning.auto.learner import fit_reward_model
from banditcert.learning.learner import Fitted
from banditcert.learning.training_data import MOST_CELLS, MOST_ROWS, TrainingData
from banditcert.logs.log import Log, with_records
from banditcert.logs.offers import Lists
from banditcert.logs.support import Support
from banditcert.models.overlap import LoggerModel, OverlapScorer

_TRIED_ROWS, _TRIED_CELLS, _FEW_STRAYS = 20_000, 20_000_000, 0.002
_MOST_GUESSES, _BIN_WIDTH, _IMAGINED_ROWS = 1_000_000, 0.5, 20  # the width is in log-odds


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
    rows = np.arange(len(log))
    batches = training.encoding.batches(log.context_columns.table, rows, logger.guesser.widest)
    chances = np.concatenate([logger.chances(features) for _, features in batches])
    return with_records(
        log,
        propensities=chances[rows, log.records.actions],
        listed_probabilities=Lists.of(np.full(len(log), chances.shape[1]), chances.ravel()),
        support=Support("distribution"),
    )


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
