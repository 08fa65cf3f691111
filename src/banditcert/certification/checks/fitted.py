"""Were the propensities fitted to this log? Then nothing says that the actions were drawn at random.

A fit gives itself away by agreeing with the actions too well. A regression makes Σ (1[a = j] - p_j) x far nearer 0 than
chance allows, for each of its features x. A flexible model remembers the actions, and gives them too high a chance.
"""

from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import TypeAlias

import numpy as np
from scipy.optimize import least_squares
from scipy.special import chdtr, log_softmax, ndtri, softmax, xlogy

from banditcert.certification.checks.alarms import ODDS, standard_score
from banditcert.certification.checks.choices import MOST_ACTIONS, Choices, densest, is_either_or
from banditcert.certification.checks.scan import Scan
from banditcert.core.arrays import Floats, Ints
from banditcert.core.matrices import Matrix, dense_columns
from banditcert.logs.limits import batch_rows
from banditcert.logs.log import Log

_MOST_COLUMNS, _MOST_TESTED_COLUMNS, _FITTED_ROWS, _MOST_PARAMETERS = 200, 12, 2000, 120
_WORTH_A_PASS = 0.2  # the chance of so even a count of each action, below which the features are read too
_MOST_STRATA, _FINEST_SHARE, _FINEST_BLOCK = 1000, 120, 20
_FEW_SHARES = 12

# From some rows' positions and features, the logger's probability of every action in them.
_Model: TypeAlias = Callable[[Ints, Matrix], Floats]
# Some rows' positions, every action's probability in them, and columns whose balance is in question.
_Batch: TypeAlias = tuple[Ints, Floats, Floats]


def are_overconfident(log: Log, choices: Choices) -> bool:
    """Whether the likeliest actions are taken more often than even their propensities say."""
    if not _is_stated(log):
        return False
    sample, chances = choices.sample, choices.chances.astype(np.float64)
    taken = chances[choices.listed == sample.actions[:, None]]
    entropies = -xlogy(chances, chances).sum(1)
    counts = 1 if sample.counts is None else sample.counts
    terms = (np.log(taken + 1e-300) + entropies - 0.01 * entropies) * counts  # a hundredth allows for rounding
    # Its own variance is too small where the unlikely actions are all absent, as they may be by chance.
    variance = np.sum(((chances * np.log(chances + 1e-300) ** 2).sum(1) - entropies**2) * counts**2)
    score = min(standard_score(terms, sample.users), terms.sum() / np.sqrt(max(variance, 1e-9)))
    return bool(score > -ndtri(1 / ODDS / 10))


def balance_too_well(scan: Scan) -> bool:
    """Blocked and stratified trials balance as well, but their propensities are round, and are met in each stratum."""
    log = scan.source.log
    if log.records.lists is not None or not 1 < len(log.action_ids) <= MOST_ACTIONS or log.support.shares is not None:
        return False
    if _are_round(log) and not (_is_stated(log) and _vary_by_chance(log)):
        return False
    if _is_stated(log):
        # The log odds are a sum of the features that were used, so they are balanced even if the log lacks those.
        scores = _scores(log, ((rows, chances, _log_odds(chances)) for rows, chances in _stated(log)))
        if _are_too_small(scores) or chdtr(len(scores[0]), sum(scores[0])) > _WORTH_A_PASS:
            return _are_too_small(scores)
    scores = _scores(log, _with_features(scan))
    # A penalty, or clipping, leaves an imbalance along the log odds, and in no other direction.
    return _are_too_small(scores) or _are_too_small(scores[:1] + scores[len(log.action_ids) :])


def _is_stated(log: Log) -> bool:
    """Whether the log gives every action's probability."""
    return is_either_or(log) or log.support.has_distribution


def _with_features(scan: Scan) -> Iterator[_Batch]:
    """The log, with the linear part of its log odds and then their likeliest features. It needs the odds."""
    log, some = scan.source.log, scan.sample[:: -(-len(scan.sample) // _FITTED_ROWS)]
    count, (columns, features) = len(log.action_ids), densest(some.features, _MOST_COLUMNS)
    if _is_stated(log):
        model, known = _stated_model(log, np.arange(len(log))), _stated_model(log, some.rows)(some.rows, None)
    elif (weights := _softmax_weights(features, some.actions, some.propensities, count)) is not None:
        known = softmax(features @ weights, 1)

        def model(_: Ints, features: Matrix) -> Floats:
            return softmax(dense_columns(features, columns) @ weights, 1)
    else:
        return
    slopes = np.linalg.lstsq(features.astype(np.float64), _log_odds(known), rcond=1e-6)[0]
    sizes = np.abs(slopes).max(1) * features.std(0)
    used = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes > 1e-4), _MOST_TESTED_COLUMNS)]
    for rows, batch in scan.source.encoding.batches(log.context_columns.table, np.arange(len(log)), count):
        values = dense_columns(batch, columns)
        yield rows, model(rows, batch), np.column_stack([values @ slopes, values[:, used]])


def _vary_by_chance(log: Log) -> bool:
    """Whether rows with one propensity take the first action as unevenly as free draws do, as in a rounded fit."""
    if len(np.unique(log.propensities)) <= _FEW_SHARES:
        return False
    shares, strata = np.unique(np.concatenate([each[:, 0].round(6) for _, each in _stated(log)]), return_inverse=True)
    sizes, taken = np.bincount(strata), np.bincount(strata, log.records.actions == 0)
    is_large = (variances := sizes * shares * (1 - shares)) > 3
    return bool(np.sum((taken - sizes * shares)[is_large] ** 2 / variances[is_large]) > is_large.sum() / 3)


def _are_round(log: Log) -> bool:
    """Whether the propensities take a few values, all multiples of one simple fraction."""
    if len(np.unique(log.propensities[: 100 * _MOST_STRATA])) > _MOST_STRATA:
        return False
    shares, rows = np.unique(log.propensities, return_counts=True)
    if len(shares) > max(len(log) / 20, 10):
        return False
    # A share may be written as the count that it came to, over its stratum's size.
    slacks = [(_FINEST_SHARE, np.full(len(shares), 6e-5)), (_FINEST_BLOCK, np.maximum(shares / rows, 5.1e-4))]
    return any(
        (np.abs(shares - np.round(shares * parts) / parts) <= slack).all()
        for finest, slack in slacks
        for parts in range(2, finest + 1)
    )


def _stated_model(log: Log, all_rows: Ints) -> _Model:
    """It must be asked for `all_rows`, in order."""
    if not is_either_or(log):
        take = log.records.distributions(all_rows)
        return lambda rows, _: take(len(rows))
    actions, propensities = log.records.actions, log.propensities
    return lambda rows, _: np.abs((actions[rows, None] != np.arange(2)) - propensities[rows, None])


def _stated(log: Log) -> Iterator[tuple[Ints, Floats]]:
    rows, step = np.arange(len(log)), batch_rows(len(log.action_ids))
    model = _stated_model(log, rows)
    return ((rows[at : at + step], model(rows[at : at + step], None)) for at in range(0, len(rows), step))


def _softmax_weights(features: Floats, actions: Ints, propensities: Floats, count: int) -> Floats | None:
    """The linear model that gives the logged actions these propensities, if there is one."""
    shape, rows = (features.shape[1], count - 1), np.arange(len(actions))
    if shape[0] * shape[1] > min(_MOST_PARAMETERS, len(rows) / 5):
        return None

    def scores(flat: Floats) -> Floats:
        return features @ np.pad(flat.reshape(shape), ((0, 0), (1, 0)))

    def slopes(flat: Floats) -> Floats:
        errors = (actions[:, None] == np.arange(count)) - softmax(scores(flat), 1)
        return (features[:, :, None] * errors[:, None, 1:]).reshape(len(rows), -1)

    def misses(flat: Floats) -> Floats:
        return log_softmax(scores(flat), 1)[rows, actions] - np.log(propensities)

    found = least_squares(misses, np.zeros(shape[0] * shape[1]), slopes, max_nfev=8)
    return np.pad(found.x.reshape(shape), ((0, 0), (1, 0))) if np.median(np.abs(found.fun)) < 0.01 else None


def _log_odds(chances: Floats) -> Floats:
    logs = np.log(chances.clip(1e-9))
    return logs[:, 1:] - logs[:, :1]


def _scores(log: Log, batches: Iterator[_Batch]) -> list[list[float]]:
    """For 1 and then each column, its squared standard score with each action, on what the earlier ones leave of it."""
    sums: Floats = np.zeros(())
    covariance: Floats = np.zeros(())
    others = np.arange(1, len(log.action_ids))
    for rows, chances, features in batches:
        actions, values = log.records.actions[rows], np.column_stack([np.ones(len(rows)), features])
        ratios = chances[np.arange(len(rows)), actions] / log.propensities[rows]
        surprises = (actions[:, None] == others) * ratios[:, None] - chances[:, 1:]
        sums = sums + (values.T @ surprises).ravel()
        spreads = chances[:, 1:, None] * (np.eye(len(others)) - chances[:, None, 1:])
        blocks = [[values.T @ (values * spreads[:, j, k, None]) for k in others - 1] for j in others - 1]
        covariance = covariance + np.transpose(blocks, (2, 0, 3, 1)).reshape(len(sums), -1)
    if not sums.ndim:
        return []
    scores: list[list[float]] = [[] for _ in range(len(sums) // len(others))]
    floors = np.maximum(1e-3 * np.diag(covariance), 1)
    for place in range(len(sums)):
        if (variance := covariance[place, place]) > floors[place]:
            scores[place // len(others)].append(sums[place] ** 2 / variance)
            slopes = covariance[place] / variance
            sums, covariance = sums - slopes * sums[place], covariance - np.outer(slopes, covariance[place])
    return scores


def _are_too_small(scores: list[list[float]]) -> bool:
    """Whether those of the first few columns are too near 0 for chance. Even arms alone are no sign of a fit."""
    so_far = list(accumulate(filter(None, scores)))[1:]
    return any(chdtr(len(each), sum(each)) * len(so_far) * ODDS * 3 < 1 for each in so_far)
