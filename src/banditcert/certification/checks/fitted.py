"""Were the propensities fitted to this log? Then nothing says that the actions were drawn at random.

A fit gives itself away by agreeing with the actions too well. A regression makes Σ (1[a = j] - p_j) x far nearer 0 than
chance allows, for each of its features x. A flexible model remembers the actions, and gives them too high a chance.
"""

from collections.abc import Callable, Iterator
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
_WORTH_A_PASS = 0.02  # the chance of a balance, without the features, below which they are read too
_MOST_STRATA, _FINEST_SHARE, _FINEST_BLOCK = 1000, 120, 20

# From some rows' positions and features, the logger's probability of every action in them.
_Model: TypeAlias = Callable[[Ints, Matrix], Floats]


def are_overconfident(log: Log, choices: Choices) -> bool:
    """Whether the likeliest actions are taken more often than even their propensities say."""
    if not (is_either_or(log) or log.support.has_distribution):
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
    """Blocked and stratified trials balance as well, but their propensities are constant, or round in each stratum."""
    log, sample = scan.source.log, scan.sample
    count = len(log.action_ids)
    if log.records.lists is not None or not 1 < count <= MOST_ACTIONS or log.support.shares is not None:
        return False
    if _are_designed(log):
        return False
    some = sample[:: -(-len(sample) // _FITTED_ROWS)]
    columns, features = densest(some.features, _MOST_COLUMNS)
    if is_either_or(log) or log.support.has_distribution:
        # The log odds are a sum of the features that were used, so they are balanced even if the log lacks those.
        chance = _chance_of_balance(log, ((rows, chances, chances[:, :0]) for rows, chances in _stated(log)))
        if chance > _WORTH_A_PASS or chance * ODDS * 2 < 1:
            return chance < _WORTH_A_PASS
        model, known = _stated_model(log, np.arange(len(log))), _stated_model(log, some.rows)(some.rows, None)
    elif (weights := _softmax_weights(features, some.actions, some.propensities, count)) is not None:
        known = softmax(features @ weights, 1)

        def model(_: Ints, features: Matrix) -> Floats:
            return softmax(dense_columns(features, columns) @ weights, 1)
    else:
        return False
    used = columns[_likely_features(features, known)]
    batches = scan.source.encoding.batches(log.context_columns.table, np.arange(len(log)), count)
    parts = ((rows, model(rows, each), dense_columns(each, used)) for rows, each in batches)
    return _chance_of_balance(log, parts) * ODDS * 2 < 1


def _are_designed(log: Log) -> bool:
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


def _likely_features(features: Floats, chances: Floats) -> Ints:
    """The columns that the propensities depend on most, in that order."""
    slopes = np.linalg.lstsq(features.astype(np.float64), _log_odds(chances), rcond=1e-6)[0]
    sizes = np.abs(slopes).max(1) * features.std(0)
    return np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), _MOST_TESTED_COLUMNS)]


def _chance_of_balance(log: Log, batches: Iterator[tuple[Ints, Floats, Floats]]) -> float:
    """The chance of sums as near 0 as the log's, for 1, the log odds, and the best number of the first features.

    A batch is some rows' positions, every action's probability in them, and their features.
    """
    sums: Floats = np.zeros(())
    covariance: Floats = np.zeros(())
    others = np.arange(1, len(log.action_ids))
    for rows, chances, features in batches:
        actions, values = log.records.actions[rows], np.column_stack([np.ones(len(rows)), _log_odds(chances), features])
        ratios = chances[np.arange(len(rows)), actions] / log.propensities[rows]
        surprises = (actions[:, None] == others) * ratios[:, None] - chances[:, 1:]
        sums = sums + (values.T @ surprises).ravel()
        spreads = chances[:, 1:, None] * (np.eye(len(others)) - chances[:, None, 1:])
        blocks = [[values.T @ (values * spreads[:, j, k, None]) for k in others - 1] for j in others - 1]
        covariance = covariance + np.transpose(blocks, (2, 0, 3, 1)).reshape(len(sums), -1)
    scores, chances_so_far = [], []
    for place in range(len(sums)):  # each sum is scored on what the earlier ones leave of it
        if place == 0:
            floors = 1e-3 * np.diag(covariance)
        if (variance := covariance[place, place]) > max(floors[place], 1):
            scores.append(sums[place] ** 2 / variance)
            slopes = covariance[place] / variance
            sums, covariance = sums - slopes * sums[place], covariance - np.outer(slopes, covariance[place])
        if (place + 1) % len(others) == 0 and len(scores) > len(others):
            chances_so_far.append(chdtr(len(scores), sum(scores)))
    return float(min(chances_so_far, default=1) * max(len(set(chances_so_far)), 1))
