"""The two linear models of sparse features, each as a loss of a flat vector of weights."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.sparse import csr_array
from scipy.special import log_softmax

from banditcert.core.arrays import Floats, Ints
from banditcert.core.matrices import Entries, Sparse, column_counts, commonest_columns, from_entries
from banditcert.learning.auto.losses import SMOOTHING
from banditcert.learning.auto.sample import Sample
from banditcert.models.links import sigmoid
from banditcert.models.sparse import SparseLinearScorer

MOST_WEIGHTS = 1 << 21  # for pairs of a feature and an action, in one model
# The likelihood holds rewarded rows × actions numbers, and multiplies their entries × actions at each step.
_MOST_SCORES, _MOST_PRODUCTS = 4_000_000, 100_000_000
# The least standard deviations of the prior: for an action's intercept and for what all actions share.
_LEAST_SPREAD, _SHARED_INTERCEPT_SPREAD = 0.3, 10.0
# Being too sure does a greedy policy no harm, so the likelihood's logits are judged at the best of these factors.
_SHARPNESSES = (1.0, 0.85, 0.7, 0.6, 0.5)


class Problem(ABC):
    """A model's loss on some rows. The last feature is the intercept."""

    start: Floats  # the weights before any fit
    curvatures: Floats  # roughly the loss's second derivative in each weight. They only set step sizes

    @abstractmethod
    def loss(self, weights: Floats) -> tuple[float, Floats]:
        """Its value and its gradient."""

    @abstractmethod
    def variances(self, spread: float) -> Floats:
        """Those of each weight's prior, if the features move an action's score by about `spread`."""

    @abstractmethod
    def scorer(self, weights: Floats) -> SparseLinearScorer:
        """Gives each action's logit."""

    @staticmethod
    @abstractmethod
    def held_out_loss(logits: Floats, sample: Sample) -> float:
        """The same loss on other rows, from their (rows, K) logits."""


class RewardModel(Problem):
    """A logistic model of each action's reward. A weight is a part that all actions share, plus the action's own.

    An action's own part would stay 0 for a feature that it never met, so only the pairs in the log have one.
    The vector holds the shared parts first.
    """

    def __init__(self, features: Sparse, sample: Sample) -> None:
        rows = features[sample.rows]
        self._width, self._action_count = rows.shape[1], sample.action_count
        self._rewards, self._counts = sample.rewards, sample.evidence()
        # A feature that each action meets less than once can hardly be learned. With a full share of the prior, a
        # crowd of them would explain away the rewards that commoner features predict.
        uses = column_counts(rows)
        self._shares = (uses + 1) / (uses + 1 + sample.action_count)
        self._size, self._own_size = _mean_square_length(rows), _mean_square_length(rows, self._shares)
        # Pairs are ordered by action, as the rows are, so that the weights in use stay in the cache.
        pairs = sample.actions.astype(np.int64).repeat(np.diff(rows.indptr)) * self._width + rows.indices
        distinct, places, counts = np.unique(pairs, return_inverse=True, return_counts=True)
        is_kept = np.zeros(len(distinct), bool)
        is_kept[np.argsort(-counts, kind="stable")[:MOST_WEIGHTS]] = True
        self._actions, self._features = np.divmod(distinct[is_kept], self._width)
        # An entry points at its pair's weight, or at its feature's shared one if the pair was too rare to keep.
        targets = np.where(is_kept, self._width + is_kept.cumsum() - 1, distinct % self._width).astype(np.int32)
        shape = len(sample), self._width + len(self._features)
        self._design = csr_array((rows.data, targets[places], rows.indptr), shape)

        mean = min(max(sample.mean(sample.rewards), 1e-6), 1 - 1e-6)
        self.start = np.zeros(shape[1], np.float32)
        self.start[self._width - 1] = np.log(mean / (1 - mean))
        squares = csr_array((rows.data**2, self._design.indices, rows.indptr), shape)
        self.curvatures = self._gathered(self._counts @ squares) * (mean * (1 - mean) + 1e-4)

    def loss(self, weights: Floats) -> tuple[float, Floats]:
        whole = weights.copy()
        whole[self._width :] += weights[self._features]
        logits = self._design @ whole
        slopes = self._counts * (sigmoid(logits) - self._rewards)
        return _cross_entropy(logits, self._rewards, self._counts), self._gathered(slopes @ self._design)

    def _gathered(self, by_column: Floats) -> Floats:
        """Add what each pair got to its feature's shared weight too."""
        by_column[: self._width] += np.bincount(self._features, by_column[self._width :], self._width)
        return by_column

    def variances(self, spread: float) -> Floats:
        wider = max(spread, _LEAST_SPREAD)
        shared = np.full(self._width, wider**2 / self._size)
        shared[-1] = _SHARED_INTERCEPT_SPREAD**2
        own = spread**2 * self._shares / self._own_size
        own[-1] = wider**2
        return np.append(shared, own[self._features])

    def scorer(self, weights: Floats) -> SparseLinearScorer:
        own = Entries(self._features, self._actions, weights[self._width :])
        table = from_entries([own], (self._width, self._action_count))
        return SparseLinearScorer(weights[: self._width].astype(np.float64), table)

    @staticmethod
    def held_out_loss(logits: Floats, sample: Sample) -> float:
        return _cross_entropy(logits[np.arange(len(sample)), sample.actions], sample.rewards, sample.counts)


class Likelihood(Problem):
    """A softmax of the rewarded actions, each weighted by reward / smoothed propensity.

    Every action has a weight for each of the commonest features of the rewarded rows.
    """

    def __init__(self, features: Sparse, sample: Sample) -> None:
        self._width, self._action_count = features.shape[1], sample.action_count
        rewarded, masses = _rewarded(sample)
        most = min(_MOST_SCORES, _MOST_PRODUCTS * features.shape[0] // features.nnz) // sample.action_count
        step = max(1, -(-len(rewarded) // max(most, 1)))
        rewarded, masses = rewarded[::step], masses[::step]
        rows = features[sample.rows[rewarded]]
        self._columns = np.union1d(commonest_columns(rows, MOST_WEIGHTS // sample.action_count - 1), [self._width - 1])
        self._design, self._actions = rows[:, self._columns], sample.actions[rewarded]
        self._masses = (masses * len(masses) / (masses.sum() or 1)).astype(np.float32)
        # As in tf-idf, a rare feature may say more than a common one.
        self._rarities = np.log1p(features.shape[0] / np.maximum(column_counts(features)[self._columns], 1))
        self._size = _mean_square_length(self._design, self._rarities**2)
        self.start = np.zeros(len(self._columns) * sample.action_count, np.float32)
        self.curvatures = (self._masses @ self._design.power(2) / sample.action_count).repeat(sample.action_count)

    def loss(self, weights: Floats) -> tuple[float, Floats]:
        logged = np.arange(len(self._actions)), self._actions
        logs = log_softmax(self._design @ weights.reshape(-1, self._action_count), axis=1)
        slopes = np.exp(np.maximum(logs, -30)) * self._masses[:, None]  # smaller chances are subnormal, and very slow
        slopes[logged] -= self._masses
        return -float((self._masses * logs[logged]).sum(dtype=np.float64)), (self._design.T @ slopes).ravel()

    def variances(self, spread: float) -> Floats:
        by_feature = (spread * self._rarities) ** 2 / self._size
        by_feature[-1] = max(spread, _LEAST_SPREAD) ** 2
        return by_feature.repeat(self._action_count)

    def scorer(self, weights: Floats) -> SparseLinearScorer:
        places, actions, values = Entries.of(weights.reshape(-1, self._action_count))
        table = from_entries([Entries(self._columns[places], actions, values)], (self._width, self._action_count))
        return SparseLinearScorer(np.zeros(self._width), table)

    @staticmethod
    def held_out_loss(logits: Floats, sample: Sample) -> float:
        rewarded, masses = _rewarded(sample)
        logged = np.arange(len(masses)), sample.actions[rewarded]
        return min(-float(masses @ log_softmax(each * logits[rewarded], axis=1)[logged]) for each in _SHARPNESSES)


def _rewarded(sample: Sample) -> tuple[Ints, Floats]:
    """The places of the rewarded rows, and how much each counts."""
    # Rewards that are never low would hide the differences between actions.
    excess = sample.rewards - np.quantile(sample.rewards, 0.25) * (sample.rewards % 1 > 0).any()
    places = np.flatnonzero(excess > 0)
    return places, (sample.counts * excess / (sample.propensities + SMOOTHING / sample.action_count))[places]


def _cross_entropy(logits: Floats, rewards: Floats, counts: Floats) -> float:
    logits = logits.astype(np.float64)
    return float(counts @ (np.logaddexp(0, logits) - rewards * logits))


def _mean_square_length(rows: Sparse, weights: Floats | None = None) -> float:
    """Of the rows without their intercept, with a weight for each feature's square. It is at least 1."""
    squares = np.bincount(rows.indices, np.square(rows.data), rows.shape[1]) / max(rows.shape[0], 1)
    return max(float((squares if weights is None else squares * weights)[:-1].sum()), 1)
