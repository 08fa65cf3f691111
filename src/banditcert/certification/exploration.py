"""Holding out more of the rows in which the logger explored.

Only those rows can test a choice that differs from a nearly greedy logger's, and a random split holds out very few.
Here a row's chance of being held out depends on its action, but averages the same in every context. Each part is then
an ordinary log of the same contexts, from a logger that explores more or less than the real one.
"""

from collections.abc import Callable

import numpy as np

from banditcert.certification.splits import Parts
from banditcert.certification.targets import AnsweringTarget
from banditcert.core.arrays import Floats, Ints
from banditcert.logs.log import Log, with_records
from banditcert.logs.offers import Lists

_FEWEST_HELD_OUT_ROWS = 100
_MOST_CELLS = 4_000_000  # the logger's distribution is held in memory
_RARE = 0.5  # as a share of the uniform probability
_LEAST_SHIFT = 0.05  # moving less of the logger's probability than this gains too little
_NOTE = (
    "Rows in which the logger explored were held out more often than others, since they test the policy best. "
    "The weights and every figure allow for that."
)


def favour_exploration(
    log: Log, parts: Parts, can_spare: Callable[[Log, Ints], bool], rng: np.random.Generator
) -> Parts:
    """Divide the log again where that pays, and otherwise return `parts`, its random split.

    Half of the training rows stay where they are. They alone decide whether and how the others are divided, so no row
    that certifies has had a say. `can_spare` is asked, with that half, whether the learner can do with fewer
    explored rows.
    """
    records = log.records
    has_independent_rows = records.groups is None and records.times is None
    is_tabulated = log.support.source == "distribution" and log.catalogue is None
    is_of_a_size = len(parts.certified) >= _FEWEST_HELD_OUT_ROWS and len(log) * records.places <= _MOST_CELLS
    if not (has_independent_rows and is_tabulated and is_of_a_size):
        return parts
    kept = np.sort(rng.permutation(parts.training)[::2])
    if not can_spare(log, kept):
        return parts

    every_row = np.arange(len(log))
    logger = records.distributions(every_row)(len(log))
    share = len(parts.certified) / len(log)
    free_share = 1 - len(kept) / len(log)  # the rows that may go to either part
    certifying = _flattened(logger, kept, most_factor=free_share / share)
    if (certifying - logger)[kept].clip(min=0).sum(1).mean() < _LEAST_SHIFT:
        return parts
    certified_log = _as_drawn_by(certifying, log)
    training_log = _as_drawn_by((logger - share * certifying) / (1 - share), log)

    is_certified = rng.random(len(log)) < share / free_share * certified_log.propensities / log.propensities
    is_certified[kept] = False
    # The pilot tunes the bets, so it is thinned to resemble the rows that are bet on.
    odds = certified_log.propensities / training_log.propensities
    is_pilot = ~is_certified & (rng.random(len(log)) < odds / odds[~is_certified].max())
    training, certified, pilot = map(np.flatnonzero, (~is_certified, is_certified, is_pilot))
    baseline = AnsweringTarget(lambda rows: iter([logger[rows]]), log.action_ids, log.action_ids)
    return Parts(training, certified, pilot, training_log, certified_log, baseline, (_NOTE,))


def _flattened(logger: Floats, seen: Ints, most_factor: float) -> Floats:
    """The logger's distribution, with rare actions raised by up to `most_factor` at the expense of the common ones."""
    ceiling = _RARE / logger.shape[1]
    is_rare = logger < ceiling
    # An action that is nowhere common can be learned only from the rows where it is rare, so training keeps them.
    is_common_elsewhere = (logger * ~is_rare)[seen].sum(0) > (logger * is_rare)[seen].sum(0)
    added = (np.minimum(most_factor * logger, ceiling) - logger) * (is_rare & is_common_elsewhere)
    common = logger * ~is_rare
    return logger + added - common * (added.sum(1) / common.sum(1))[:, None]


def _as_drawn_by(distribution: Floats, log: Log) -> Log:
    """The log, with these probabilities in place of the logger's."""
    propensities = distribution[np.arange(len(log)), log.records.actions]
    return with_records(
        log,
        propensities=propensities,
        listed_probabilities=Lists.of(np.full(len(log), distribution.shape[1]), distribution.ravel()),
        counts=log.propensities / propensities,
    )
