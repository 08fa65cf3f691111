"""Does an item's reward depend on what is shown beside it? If so, a sum over positions misjudges a new list.

A part of the requests suggests ways in which a neighbour might matter, and the rest test each: what is left of a row's
reward should go no more with its real neighbours than with decoys, which are drawn from its candidates. Pairs count by
the inverse of their propensities, as if the logger had drawn evenly, so a neighbour does not give the context away.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from banditcert.certification.checks.alarms import standard_score
from banditcert.certification.checks.scan import sample_size
from banditcert.core.arrays import Floats, Ints, Mask
from banditcert.core.matrices import Matrix, as_dense, commonest_columns, dense_columns
from banditcert.core.sampling import thinned
from banditcert.features.encoded_log import EncodedLog
from banditcert.features.offers import ItemEncoding
from banditcert.logs.records import Records

_ALARM = 4.0  # standard errors, on either side. Five tests pass that once in about 3,000 logs.
# An uneven logger's pairs are weighted only roughly, so there a neighbour must also move the mean reward by this share.
_SLIGHT = 0.04
_FITTED_SHARE, _FARTHEST, _DECOYS = 0.4, 2, 4
_MOST_COLUMNS, _MOST_DIRECTIONS, _SHRINKAGE, _PAIR_CELLS = 200, 12, 30, 1 << 20
_FEWEST_REQUESTS = 50

# How much a neighbour might matter, from some rows of the sample and an item beside each.
_Suspicion: TypeAlias = Callable[[Ints, Ints], Floats]


@dataclass(frozen=True)
class Neighbours:
    """Some whole requests of a log. Each pair is a row in `own` and a row near it in `beside`, both in this sample.

    Attributes:
        rows: the sample's positions in the log.
        contexts: their main directions, each with a variance of 1.
        weights: an even logger's propensity over the real one.
        is_fitted: whether a row suggests what to test.
        decoys: (pairs, some) candidates of the `own` row, other than its item.
        item_features: of each action, if the log has any.
    """

    records: Records
    rows: Ints
    contexts: Floats
    weights: Floats
    is_fitted: Mask
    own: Ints
    beside: Ints
    decoys: Ints
    item_features: Floats | None

    @classmethod
    def of(cls, source: EncodedLog, rng: np.random.Generator) -> Self | None:
        """None if the log cannot tell: its requests are not whole, or the logger leaves many candidates out."""
        records, catalogue = source.log.records, source.log.catalogue
        requests, positions, counts = records.requests, records.positions, records.weights
        if requests is None or positions is None or records.groups is None:
            return None
        if counts is not None and records.ranking and records.ranking.length is None:
            return None
        count = int(requests.max()) + 1
        kept = thinned(np.arange(count), sample_size(source.encoding) * count // len(requests), rng)
        rows = np.flatnonzero(np.isin(requests, kept))
        weights = 1 / (records.propensities[rows] * np.broadcast_to(records.sizes, len(requests))[rows])
        if len(kept) < _FEWEST_REQUESTS or weights.mean() + 3 * weights.std() / np.sqrt(len(kept)) < 0.9:
            return None
        order = np.lexsort((positions[rows], requests[rows]))
        steps = range(1, _FARTHEST + 1)
        above, below = (
            np.concatenate([order[:-step] for step in steps]),
            np.concatenate([order[step:] for step in steps]),
        )
        is_pair = (requests[rows[above]] == requests[rows[below]]) & (
            records.actions[rows[above]] != records.actions[rows[below]]
        )
        own, beside = np.append(above[is_pair], below[is_pair]), np.append(below[is_pair], above[is_pair])
        contexts = _main_directions(source.encoding.matrix(source.log.context_columns.table, rows))
        is_fitted = (rng.random(records.groups.max() + 1) < _FITTED_SHARE)[records.groups[rows]]
        items = None
        if catalogue is not None and catalogue.features and catalogue.features.names:
            items = _main_directions(ItemEncoding.fit(catalogue)[0].encode(catalogue).features)
        return cls(records, rows, contexts, weights, is_fitted, own, beside, _decoys(records, rows[own], rng), items)

    def matter_to(self, outcomes: Floats) -> bool:
        """Whether they change this outcome, which has a value from 0 to 1 in each row of the log."""
        records, values = self.records, outcomes[self.rows]
        assert records.groups is not None
        if self._is_of_the_request(values):
            return True
        counts = self.weights if records.weights is None else self.weights * records.weights[self.rows]
        tastes, residuals = self._fit(values, counts)
        is_tested = ~self.is_fitted[self.own]
        own, beside, decoys = self.own[is_tested], self.beside[is_tested], self.decoys[is_tested]
        weights, actions = counts[own] * self.weights[beside], records.actions[self.rows]
        usual = float(np.average(values, weights=counts))
        slight = 0 if np.allclose(self.weights, 1, rtol=0.05) else _SLIGHT * min(usual, 1 - usual)
        for suspicion in self._suspicions(tastes, residuals, counts) if len(own) else ():
            real, others = suspicion(own, actions[beside]), np.array([suspicion(own, each) for each in decoys.T])
            terms = weights * residuals[own] * (real - others.mean(0))
            is_sure = abs(standard_score(terms, records.groups[self.rows[own]])) > _ALARM
            if is_sure and abs(terms.sum()) / weights.sum() > slight * others.std():
                return True
        return False

    def _is_of_the_request(self, values: Floats) -> bool:
        """Whether a request's one outcome was written in each of its rows."""
        first, second = values[self.own], values[self.beside]
        return bool((first == second).all() and np.count_nonzero(first != np.median(values)) > 2 * _FEWEST_REQUESTS)

    def _fit(self, values: Floats, counts: Floats) -> tuple[Floats, Floats]:
        """Each item's slope in each direction of the contexts, and what that and its mean in a position leave over."""
        actions, count = self.records.actions[self.rows], len(self.records.action_ids)
        assert self.records.positions is not None
        positions = self.records.positions[self.rows]
        cells = np.unique(positions.astype(np.int64) * count + actions, return_inverse=True)[1]
        left = values - _means(positions, values, counts, 0)[positions]
        fitting = counts * self.is_fitted
        slopes = [_means(actions, left * column, fitting, _SHRINKAGE, count) for column in self.contexts.T]
        tastes = np.column_stack([*slopes, _means(actions, left, fitting, _SHRINKAGE, count)])
        left = left - (tastes[actions, :-1] * self.contexts).sum(1)
        # The fitted rows have their own means, so that the two parts share no noise.
        cells = 2 * cells + self.is_fitted
        return tastes, left - _means(cells, left, counts, 0)[cells]

    def _suspicions(self, tastes: Floats, residuals: Floats, counts: Floats) -> Iterator[_Suspicion]:
        actions, count = self.records.actions[self.rows].astype(np.int64), len(tastes)
        own, beside = self.own[self.is_fitted[self.own]], self.beside[self.is_fitted[self.own]]
        weights = counts[own] * self.weights[beside]

        def pair(rows: Ints, items: Ints) -> Ints:
            return (np.minimum(actions[rows], items) * count + np.maximum(actions[rows], items)) % _PAIR_CELLS

        def likeness(vectors: Floats) -> _Suspicion:
            unit = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12)
            return lambda rows, items: np.einsum("ij,ij->i", unit[actions[rows]], unit[items]).clip(0) ** 3

        by_pair = _means(pair(own, actions[beside]), residuals[own], weights, _SHRINKAGE, _PAIR_CELLS)
        by_item = _means(actions[beside], residuals[own], weights, _SHRINKAGE, count)
        yield lambda rows, items: by_pair[pair(rows, items)]  # these two go well or badly together
        yield lambda _, items: by_item[items]  # this item helps or harms any other
        # A neighbour that suits the context takes the attention, or the two suit the same contexts, or they look alike.
        yield lambda rows, items: np.einsum("ij,ij->i", self.contexts[rows], tastes[items, :-1]) + tastes[items, -1]
        yield likeness(tastes[:, :-1])
        if self.item_features is not None:
            yield likeness(self.item_features)


def _means(cells: Ints, values: Floats, weights: Floats, shrinkage: float, count: int = 0) -> Floats:
    return np.bincount(cells, weights * values, count) / (np.bincount(cells, weights, count) + shrinkage + 1e-300)


def _main_directions(features: Matrix) -> Floats:
    columns = as_dense(dense_columns(features, commonest_columns(features, _MOST_COLUMNS))).astype(float)
    columns -= columns.mean(0)
    variances, directions = np.linalg.eigh(columns.T @ columns / len(columns))
    kept = np.flatnonzero(variances > 1e-6)[-_MOST_DIRECTIONS:]
    return columns @ (directions[:, kept] / np.sqrt(variances[kept]))


def _decoys(records: Records, rows: Ints, rng: np.random.Generator) -> Ints:
    """For each of these rows, some of its candidates. One that is the row's own item gives way to the last."""
    last = np.broadcast_to(records.sizes, len(records.actions))[rows, None] - 1
    places = np.hstack([(rng.random((len(rows), _DECOYS)) * last).astype(int), last])
    items = (
        places if records.lists is None else records.lists.values[records.lists.ends[rows, None] - 1 - last + places]
    )
    return np.where(items[:, :-1] == records.actions[rows, None], items[:, -1:], items[:, :-1])
