"""The two linear models, each as a loss of a flat vector of weights. Contexts may be dense or sparse.

The last feature of a context is always 1. A *spread* is the prior's standard deviation for a part of a logit.
"""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np
from scipy.sparse import bsr_array, csc_array, csr_array
from scipy.special import log_softmax, logit

from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Decisions
from banditcert.core.matrices import (
    Entries,
    Matrix,
    Sparse,
    as_dense,
    cells_a_row,
    column_counts,
    commonest_columns,
    from_entries,
    is_sparse,
)
from banditcert.learning.auto.samples import counts_of, evidence, mean_reward
from banditcert.models.linear import LinearScorer
from banditcert.models.links import sigmoid
from banditcert.models.pairs import NO_EFFECT, Interaction, PairScorer, effect_rows
from banditcert.models.scorer import Scorer
from banditcert.models.sparse import SparseLinearScorer, SubsetScorer

MOST_WEIGHTS = 1 << 21  # for pairs of a feature and an action, in one model
_MOST_DENSE_WEIGHTS = 1 << 19  # fewer, since a dense model keeps even those of pairs that the log lacks
NARROWEST, WIDEST = 0.02, 20.0  # spreads, from "contexts do not matter" to "they decide everything"
_LEAST_SPREAD = 0.3  # of an action's intercept, and of what a context does to every action
_FEWEST_OWN_ROWS = 10  # an item with fewer is scored from its features alone
# The likelihood multiplies its rows' cells × actions at each step.
_MOST_PRODUCTS = 100_000_000
# Added to each propensity, as a share of the uniform one, so that a few rows cannot outweigh the rest.
_SMOOTHING = 0.2


class Problem(ABC):
    """A model's loss on some rows."""

    start: Floats  # the weights before any fit
    curvatures: Floats  # roughly the loss's second derivative in each weight. They only set step sizes

    @abstractmethod
    def loss(self, weights: Floats) -> tuple[float, Floats]:
        """Its value and its gradient."""

    @abstractmethod
    def variances(self, spreads: tuple[float, ...]) -> Floats:
        """Those of each weight's prior."""

    @abstractmethod
    def scorer(self, weights: Floats) -> Scorer: ...


class RewardModel(Problem):
    """The cross-entropy of each reward, which may be continuous, against the logit x·W·side + x·own[action].

    An action's *side* is its features. Where actions have none, it is just 1, and W is then what a context does to
    every action's reward, which is learned once from all the rows. The vector holds W first.

    Args:
        sample: the rows.
        item_intercept: where items have features, the place in a side of the one that is always 1.
    """

    first_spreads: tuple[float, ...] = (1.0,)  # where the search for its prior starts

    def __init__(self, sample: Decisions, item_intercept: int = 0) -> None:
        self._columns = _affordable_columns(sample)
        if self._columns is not None:
            sample = replace(sample, features=sample.features.take(self._columns, 1))
        self._contexts, self._centre = _centred(sample.features)
        self._rewards, self._counts, self._intercept = sample.rewards, evidence(sample), item_intercept
        items, own_features = sample.candidates, self._contexts
        if items.features is None or items.keys is None:
            self._sides, self._keys = np.ones((len(sample), 1), np.float32), None
            owners, owner_count = sample.actions, sample.action_count
        else:
            keys, rows = np.unique(items.keys, return_counts=True)
            self._sides, self._keys = items.features[:, 0], keys[rows >= _FEWEST_OWN_ROWS]
            owners, owner_count = effect_rows(self._keys, items.keys[:, 0]), len(self._keys)
            if is_sparse(own_features) or owner_count * own_features.shape[1] > MOST_WEIGHTS:
                own_features = as_dense(own_features[:, -1:])
            # For W, and then for the items' own constants and slopes, if they have any.
            parts = 1 + (min(own_features.shape[1], 2) if owner_count else 0)
            self.first_spreads = (1.0, NARROWEST, NARROWEST)[:parts]

        squares, side_squares = self._contexts**2, self._sides**2
        self._shared_shares = np.outer(_shares(squares), _shares(side_squares, intercept=item_intercept))
        # A feature that each action meets less than once can hardly be learned. With a full share of the prior, a
        # crowd of them would explain away the rewards that commoner features predict.
        uses = column_counts(sample.features) + 1
        self._own_shares = _shares(squares, uses / (uses + owner_count))[-own_features.shape[1] :]
        chance = mean_reward(sample)
        bends = self._counts * np.float32(chance * (1 - chance) + 1e-4)
        shared_curvatures = squares.T @ (bends[:, None] * side_squares)
        del squares  # as large as the features, like what comes next

        self._own = (_SparseOwn if is_sparse(own_features) else _DenseOwn)(own_features, owners, owner_count)
        shared_start = np.zeros(self._shared_shares.shape)
        shared_start[-1, item_intercept] = logit(chance)
        self.start = np.append(shared_start, np.zeros(len(self._own.features))).astype(np.float32)
        self.curvatures = np.append(shared_curvatures, self._own.totals(bends, squared=True))

    def loss(self, weights: Floats) -> tuple[float, Floats]:
        shared, own = self._parts(weights)
        logits = np.einsum("ie,ie->i", self._contexts @ shared, self._sides) + self._own.design @ own
        softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits).clip(max=30)))
        value = (self._counts * (softplus - self._rewards * logits)).sum(dtype=np.float64)
        slopes = self._counts * (sigmoid(logits) - self._rewards)
        return float(value), np.append(self._contexts.T @ (slopes[:, None] * self._sides), self._own.totals(slopes))

    def variances(self, spreads: tuple[float, ...]) -> Floats:
        if self._keys is None:
            shared = constants = max(slopes := spreads[0], _LEAST_SPREAD)
        else:
            shared, constants, slopes = (*spreads, NARROWEST, NARROWEST)[:3]
        of_shared, of_own = shared**2 * self._shared_shares, slopes**2 * self._own_shares
        of_shared[-1, self._intercept], of_own[-1] = WIDEST**2, constants**2
        return np.append(of_shared, of_own[self._own.features])

    def scorer(self, weights: Floats) -> Scorer:
        shared, own = self._parts(weights.astype(np.float64))
        shared, table = _uncentred(shared, self._centre), self._own.table(own)
        if self._keys is None:
            scorer = _linear_scorer(shared[:, 0], _uncentred(table, self._centre))
            return scorer if self._columns is None else SubsetScorer(self._columns, scorer)
        effects = _uncentred(table, self._centre) if len(table) > 1 else table
        return PairScorer(self._keys, Interaction(shared, effects.T))

    def _parts(self, weights: Floats) -> tuple[Floats, Floats]:
        shared, own = np.split(weights, [self._shared_shares.size])
        return shared.reshape(self._shared_shares.shape), own


def _affordable_columns(sample: Decisions) -> Ints | None:
    """If there are too many dense features to give each action a weight for all, those that go most with its reward."""
    features, most = sample.features, _MOST_DENSE_WEIGHTS // sample.action_count
    if is_sparse(features) or sample.candidates.features is not None or features.shape[1] <= most:
        return None
    surprises = (counts_of(sample) * (sample.rewards - mean_reward(sample))).astype(np.float32)
    own = _DenseOwn(_centred(features)[0], sample.actions, sample.action_count)
    # A score test of each feature's weights: the squares of their gradients, over what noise alone would give.
    found, by_chance = own.totals(surprises) ** 2, own.totals(surprises**2, squared=True)
    strengths = own.table(found).sum(1) / (own.table(by_chance).sum(1) + 1e-12)
    return np.append(np.sort(np.argsort(-strengths[:-1], kind="stable")[: most - 1]), features.shape[1] - 1)


class _DenseOwn:
    """The weights that are an action's own, or an item's: one for each feature. Some rows may have no owner."""

    def __init__(self, features: Floats, owners: Ints, owner_count: int) -> None:
        self._is_owned, self._shape = owners != NO_EFFECT, (owner_count, features.shape[1])
        self._rows = features if self._is_owned.all() else features[self._is_owned]
        self._owners = owners[self._is_owned]
        self.features = np.tile(np.arange(features.shape[1]), owner_count)  # that of each weight
        blocks = self._rows[:, None], self._owners, np.append(0, self._is_owned.cumsum())
        self.design = bsr_array(blocks, (len(owners), len(self.features)), blocksize=(1, features.shape[1]))

    def totals(self, values: Floats, squared: bool = False) -> Floats:
        """For each weight, the sum of the rows' values times its feature, or times that feature's square."""
        count = len(self._owners)
        by_owner = csc_array((values[self._is_owned], self._owners, np.arange(count + 1)), (self._shape[0], count))
        return (by_owner @ (self._rows**2 if squared else self._rows)).ravel()

    def table(self, weights: Floats) -> Floats:
        """(features, owners)."""
        return weights.reshape(self._shape).T


class _SparseOwn:
    """The same for the commonest pairs of a feature and an action. One that the log lacks would stay 0 anyway."""

    def __init__(self, features: Sparse, actions: Ints, action_count: int) -> None:
        self._shape = width, _ = features.shape[1], action_count
        met = actions.astype(np.int64).repeat(np.diff(features.indptr)) * width + features.indices
        pairs, places, counts = np.unique(met, return_inverse=True, return_counts=True)
        self.design = csr_array((features.data, places.astype(np.int32), features.indptr), (len(actions), len(pairs)))
        if len(pairs) > MOST_WEIGHTS:
            kept = np.sort(np.argsort(-counts, kind="stable")[:MOST_WEIGHTS])
            pairs, self.design = pairs[kept], self.design[:, kept]
        self._actions, self.features = np.divmod(pairs, width)

    def totals(self, values: Floats, squared: bool = False) -> Floats:
        return values @ (self.design**2 if squared else self.design)

    def table(self, weights: Floats) -> Sparse:
        return from_entries([Entries(self.features, self._actions, weights)], self._shape)


class Likelihood(Problem):
    """A softmax of the rewarded actions, each weighted by reward / smoothed propensity.

    Without smoothing, its minimiser plays each action in proportion to its expected reward. Every action has a weight
    for each of the commonest features of the rewarded rows.
    """

    def __init__(self, sample: Decisions) -> None:
        self._shape = width, count = sample.features.shape[1], sample.action_count
        rewarded = np.flatnonzero(sample.rewards)
        most = max(_MOST_PRODUCTS // (count * max(cells_a_row(sample.features), 25)), 1)
        rows = sample[rewarded[:: len(rewarded) // most + 1]]
        masses = counts_of(rows) * rows.rewards / (rows.propensities + _SMOOTHING / count)
        self._masses, self._actions = (masses / masses.mean()).astype(np.float32), rows.actions
        self._columns = np.union1d(commonest_columns(rows.features, MOST_WEIGHTS // count - 1), [width - 1])
        contexts, self._centre = _centred(rows.features)
        self._design = contexts[:, self._columns]
        # As in tf-idf, a rare feature may say more than a common one.
        rarities = np.log1p(len(sample) / column_counts(sample.features)[self._columns])
        self._shares = _shares(self._design**2, rarities**2)
        self.start = np.zeros(len(self._columns) * count, np.float32)
        self.curvatures = (self._masses @ self._design**2 / count).repeat(count)

    def loss(self, weights: Floats) -> tuple[float, Floats]:
        logged = np.arange(len(self._actions)), self._actions
        logs = log_softmax(self._design @ weights.reshape(len(self._columns), -1), axis=1)
        slopes = np.exp(np.maximum(logs, -30)) * self._masses[:, None]  # smaller chances are subnormal, and very slow
        slopes[logged] -= self._masses
        return -float((self._masses * logs[logged]).sum(dtype=np.float64)), (self._design.T @ slopes).ravel()

    def variances(self, spreads: tuple[float, ...]) -> Floats:
        return (spreads[0] ** 2 * self._shares).repeat(self._shape[1])

    def scorer(self, weights: Floats) -> Scorer:
        places, actions, values = Entries.of(weights.reshape(len(self._columns), -1))
        table = from_entries([Entries(self._columns[places], actions, values)], self._shape)
        table = table if is_sparse(self._design) else _uncentred(table.toarray(), self._centre)
        return _linear_scorer(np.zeros(self._shape[0]), table)


def blended(first: Scorer, second: Scorer, slope: float, shift: float) -> Scorer:
    """slope × (first + second) + shift, for the scorers of two problems with the same fixed actions."""
    if isinstance(first, LinearScorer) and isinstance(second, LinearScorer):
        shared, own = np.zeros(first.weights.shape[1]), (first.weights + second.weights).T
    else:
        assert isinstance(first, SparseLinearScorer)
        assert isinstance(second, SparseLinearScorer)
        shared, own = first.shared + second.shared, first.own + second.own
    shared *= slope
    shared[-1] += shift
    return _linear_scorer(shared, float(slope) * own)


def _linear_scorer(shared: Floats, own: Matrix) -> Scorer:
    if is_sparse(own):
        return SparseLinearScorer(shared, own, "logit")
    return LinearScorer((own + shared[:, None]).T, unit="logit")


def _centred(features: Matrix) -> tuple[Matrix, Floats | None]:
    """Dense features less their mean, since a fit then converges sooner; and that mean. The intercept stays 1."""
    if is_sparse(features):
        return features, None
    centre = np.append(features[:, :-1].mean(0, dtype=np.float64), 0).astype(np.float32)
    return features - centre, centre


def _uncentred(weights: Matrix, centre: Floats | None) -> Matrix:
    """The (features, any) weights that give on the features what these give on the centred ones."""
    if centre is None:
        return weights
    return np.vstack([weights[:-1], weights[-1] - centre @ weights], dtype=np.float64)


def _shares(squares: Matrix, merits: Floats | float = 1.0, intercept: int = -1) -> Floats:
    """Variances in proportion to `merits`, under which the features move a logit by about 1. The intercept's is 1."""
    sizes = merits * squares.sum(0, dtype=np.float64) / squares.shape[0]
    shares = np.ones(len(sizes)) * merits / max(sizes.sum() - sizes[intercept], 1)
    shares[intercept] = 1
    return shares
