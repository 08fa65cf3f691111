"""Fitting the logger's probabilities, and keeping a learned policy to where it goes."""

from dataclasses import replace

import numpy as np

from banditcert.core.seeds import stream
from banditcert.learning.auto.learner import fit_reward_model
from banditcert.learning.learner import Fitted
from banditcert.learning.training_data import TrainingData
from banditcert.logs.log import Log, with_records
from banditcert.logs.offers import Lists
from banditcert.logs.support import Support
from banditcert.models.overlap import OverlapScorer, logger_chances
from banditcert.models.scorer import Scorer

_TRIED_ROWS, _TRIED_CELLS, _FEW_STRAYS = 20_000, 20_000_000, 0.002


def fit_guesser(training: TrainingData, seed: int) -> Scorer:
    """A model for `logger_chances`. With a guess as the action and being right as the reward, `auto` can fit it."""
    log, count, rng = training.log, len(training.action_ids), stream(seed, "guesses")
    is_right = rng.random(len(log)) < 0.5
    guesses = (log.records.actions + ~is_right * rng.integers(1, count, len(log))) % count
    game = with_records(
        log,
        spec=replace(log.spec, lower_is_better=False),
        actions=guesses,
        rewards=is_right.astype(float),
        reward_range=(0.0, 1.0),
        propensities=np.full(len(log), 1 / count),
        support=Support(),
        has_zeros=False,
    )
    return fit_reward_model(replace(training, log=game, spending=None), seed, "default")


def with_fitted_propensities(log: Log, training: TrainingData, guesser: Scorer) -> Log:
    """The whole log. If it has no propensities, it gets every action's from a model of its `training` rows."""
    if not log.records.lacks_propensities:
        return log
    rows = np.arange(len(log))
    batches = training.encoding.batches(log.context_columns.table, rows, guesser.widest)
    chances = np.concatenate([logger_chances(guesser, features) for _, features in batches])
    return with_records(
        log,
        propensities=chances[rows, log.records.actions],
        listed_probabilities=Lists.of(np.full(len(log), chances.shape[1]), chances.ravel()),
        support=Support("distribution"),
    )


def kept_to_overlap(fitted: Fitted, training: TrainingData) -> Fitted:
    """The fit as it is, unless it plays what the logger hardly does. It then gives way to the logger there."""
    if training.guesser is None:
        return fitted
    kept = OverlapScorer(fitted.scorer, training.guesser)
    features = training.sample_for(kept, _TRIED_ROWS, _TRIED_CELLS).features
    strays = np.take_along_axis(kept.is_rare(features), fitted.scorer.scores(features).argmax(1)[:, None], 1).mean()
    if strays < _FEW_STRAYS:
        return fitted
    training.notes.append(
        f"In {strays:.1%} of the contexts the logger hardly ever takes the action that seems best, so the log cannot "
        "show what it earns. There the policy keeps to what the logger does."
    )
    return replace(fitted, scorer=kept, rules=[], rules_sql=None)
