"""Balance: does a feature go with the logged action more than the propensities allow?

This test is linear, and fits nothing. So it can use every row, and has power in a small log, where the probe has none.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from banditcert.certification.checks.alarms import ODDS, reward_predictors, standard_score
from banditcert.certification.checks.choices import MARKS_A_COLUMN, Marks, tails
from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Decisions
from banditcert.core.matrices import Matrix, as_dense, commonest_columns, dense_columns, is_sparse

_MOST_SPARSE_COLUMNS, _MOST_CONFIRMED, _CHUNK_CELLS = 4000, 40, 1 << 20
_ROUNDING = 1e-3  # of the propensities, relative
_STAKES = np.geomspace(1e-3, 0.99, 25)


class Imbalance(NamedTuple):
    """A column that goes with some mark. A `strength` of 1 is just enough for an alarm."""

    strength: float
    column: int
    mark: int


def context_imbalances(sample: Decisions, marks: Marks, tried_marks: int | None = None) -> list[Imbalance]:
    """Those of the contexts, the strongest first.

    Columns that predict the reward are those that could make a certificate false, so they get most of the power. If the
    marks were picked from `tried_marks`, only those columns are tried.
    """
    features, count = sample.features, tried_marks or marks.taken.shape[1]
    predictors = reward_predictors(features, sample.rewards)
    values = dense_columns(features, predictors)
    families = [(predictors, values, ODDS / 2), (predictors.repeat(MARKS_A_COLUMN), tails(values), ODDS)]
    if tried_marks:
        families = [(predictors, values, ODDS)]
    elif is_sparse(features):
        families.append((columns := commonest_columns(features, _MOST_SPARSE_COLUMNS), features[:, columns], ODDS))
    else:
        families.append((np.flatnonzero(np.ptp(features, 0) > 0), features[:, np.ptp(features, 0) > 0], ODDS))
    found = [
        each._replace(column=int(columns[each.column]))
        for columns, matrix, odds in families
        if len(columns)
        for each in _imbalances(sample, matrix, marks, odds * len(columns) * count, is_centred=not is_sparse(matrix))
    ]
    return sorted(found, reverse=True)


def mark_imbalances(sample: Decisions, marks: Marks, tried_marks: int) -> list[Imbalance]:
    """The marks that are taken too often, whatever the context, the strongest first."""
    ones = np.ones((len(sample), 1), np.float32)
    return sorted(_imbalances(sample, ones, marks, ODDS / 2 * tried_marks, is_centred=False), reverse=True)


def _imbalances(
    sample: Decisions, features: Matrix, marks: Marks, odds: float, is_centred: bool
) -> Iterator[Imbalance]:
    """Bet on a mark where a column is high, and on its opposite where the column is low."""
    counts = np.ones(len(sample), np.float32) if sample.counts is None else sample.counts.astype(np.float32)
    surprises = (marks.taken - (1 + _ROUNDING) * marks.expected) * counts[:, None]
    opposite, limit = np.arange(surprises.shape[1]) ^ 1, -ndtri(1 / odds)
    centres = features.mean(0) if is_centred else None
    sums, squares = np.zeros((2, features.shape[1], surprises.shape[1]))
    step = len(sample) if is_sparse(features) else max(_CHUNK_CELLS // features.shape[1], 1)
    for start in range(0, len(sample), step):
        some = surprises[start : start + step]
        for part, order in zip(_parts(features[start : start + step], centres), (slice(None), opposite), strict=True):
            sums += (part.T @ some)[:, order]
            squares += ((part * part).T @ some**2)[:, order]
    scores = sums / np.sqrt(squares + 1e-30)
    best = scores.argmax(1), scores.max(1)
    for column in np.argsort(-best[1], kind="stable")[: min(np.count_nonzero(best[1] > limit), _MOST_CONFIRMED)]:
        mark = best[0][column]
        high, low = _parts(as_dense(features[:, [column]])[:, 0], None if centres is None else centres[column])
        terms = high * surprises[:, mark] + low * surprises[:, mark ^ 1]
        losses = (high * marks.expected[:, mark] + low * marks.expected[:, mark ^ 1]) * counts.max() * (1 + _ROUNDING)
        if (score := _cautious_score(terms.astype(np.float64), losses, sample.users)) > limit:
            yield Imbalance(score / limit, int(column), int(mark))


def _parts(features: Matrix, centres: Floats | None) -> tuple[Matrix, Matrix]:
    """How far each value is above its column's centre, and how far below."""
    features = features if centres is None else features - centres
    sizes = abs(features)
    return (sizes + features) / 2, (sizes - features) / 2


def _cautious_score(terms: Floats, losses: Floats, users: Ints | None) -> float:
    """The smaller of two standard scores for a sum whose terms could each have been as low as minus their loss.

    The usual one is too high where losses are rare and none has occurred. That of the best constant stake allows for
    them, and is too high where gains are rare.
    """
    usual = standard_score(terms, users)
    if users is not None:
        terms, losses = np.bincount(users, terms) * 1.0, np.bincount(users, losses) * 1.0
    returns = terms[terms != 0] / max(losses.max(), -terms.min(), 1e-9)
    wealth = max(np.log1p(stake * returns).sum() for stake in _STAKES)
    return min(usual, math.sqrt(2 * max(wealth, 0)))
