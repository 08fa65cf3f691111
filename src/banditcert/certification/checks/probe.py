"""The probe: can the features predict the logged action better than its propensity allows?

They can if one of them was recorded after the action, if the propensities are wrong, or if rows were filtered on what
happened. A small tree is fitted on half of a sample, and its predictions are bet on in the other half.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from banditcert.certification.checks.alarms import at, correlations, evidence_above_one, is_alarming
from banditcert.certification.checks.choices import commonest_actions
from banditcert.core.arrays import Floats, Ints, Mask
from banditcert.core.decisions import Candidates, Decisions
from banditcert.core.matrices import column_spreads, dense_columns, is_sparse
from banditcert.core.sampling import thinned
from banditcert.logs.limits import MAX_ACTIONS

_FEWEST_ROWS, _TREE_ROWS, _LEAVES, _LEAF_ROWS = 20, 3000, 24, 5
_COLUMNS_A_SCREEN = 3
# There is one bet on the rows where the tree is at least this sure of each ratio. True propensities give 1.
_THRESHOLDS = (0, 1.02, 1.2, 2)


def probe(sample: Decisions, times: Floats | None, rng: np.random.Generator) -> int | None:
    """Return the column of the features that gives the action away, or None if none does."""
    is_early = _halves(sample, times, rng)
    if min(is_early.sum(), (~is_early).sum()) < _FEWEST_ROWS:
        return None
    columns = _suspects(sample[np.flatnonzero(is_early)])
    if not len(columns):
        return None
    sample = _with_few_actions(replace(sample, features=dense_columns(sample.features, columns)), is_early)
    guesser, later = _Guesser.fit(sample[np.flatnonzero(is_early)], rng), sample[np.flatnonzero(~is_early)]
    evidence = guesser.evidence(later)
    if not is_alarming(evidence):
        return None

    def evidence_without(place: int) -> float:
        features = later.features.copy()
        rng.shuffle(features[:, place])
        return max(guesser.evidence(replace(later, features=features)))

    return int(columns[min(range(len(columns)), key=evidence_without)])


def _with_few_actions(sample: Decisions, is_early: Mask) -> Decisions:
    """Of a large catalogue, keep the commonest items. A row with any other gets no weight."""
    if sample.action_count <= MAX_ACTIONS:
        return sample
    numbers = np.full(sample.action_count, MAX_ACTIONS)
    counts = np.bincount(sample.actions[is_early], minlength=sample.action_count)
    numbers[np.argsort(-counts, kind="stable")[:MAX_ACTIONS]] = np.arange(MAX_ACTIONS)
    actions = numbers[sample.actions]
    propensities = np.where(actions < MAX_ACTIONS, sample.propensities, np.inf)
    return replace(sample, actions=actions % MAX_ACTIONS, candidates=Candidates(MAX_ACTIONS), propensities=propensities)


def _halves(sample: Decisions, times: Floats | None, rng: np.random.Generator) -> Mask:
    """Which rows fit the tree. Users stay whole, and a logger that adapts must be bet on in its later rows."""
    if sample.users is not None:
        return (rng.random(sample.users.max(initial=0) + 1) < 0.5)[sample.users]
    if times is None:
        return rng.random(len(sample)) < 0.5
    return np.argsort(np.lexsort((rng.random(len(sample)), times))) < len(sample) // 2


def _ratios(decisions: Decisions, actions: Ints) -> Floats:
    """1[logged action = a]/p for each of `actions`. It is capped, so that rare actions cannot mislead the tree."""
    weights = np.minimum(1 / decisions.propensities, 4 * decisions.action_count).astype(np.float32)
    return (decisions.actions[:, None] == actions) * weights[:, None]


def _suspects(early: Decisions) -> Ints:
    """The few columns that go most with the action, with the action where there was a reward, or with the reward."""
    features = early.features
    varying = np.flatnonzero(column_spreads(features) > 1e-6 if is_sparse(features) else np.ptp(features, 0) > 0)
    if len(varying) <= 3 * _COLUMNS_A_SCREEN:
        return varying
    if not is_sparse(features):  # whose usual value is 0 already
        features = features - features.mean(0)
    ratios, rewards = _ratios(early, commonest_actions(early)), early.rewards.astype(np.float32)
    is_rewarded = rewards > rewards.mean()
    screens = [
        np.maximum(correlations(features, ratios), correlations(abs(features), ratios)),
        correlations(features[is_rewarded], ratios[is_rewarded]),
        correlations(features, rewards[:, None]),
    ]
    return np.unique([varying[np.argsort(-each[varying], kind="stable")[:_COLUMNS_A_SCREEN]] for each in screens])


@dataclass(frozen=True)
class _Guesser:
    tree: Any
    actions: Ints  # for each leaf, the action that it takes most often for its propensity
    ratios: Floats  # and a cautious estimate of how often

    @classmethod
    def fit(cls, early: Decisions, rng: np.random.Generator) -> Self:
        from sklearn.tree import DecisionTreeRegressor  # slow to import, and serving does without it

        # A column that leaks often does so only where there was a reward, so the tree sees many of those rows.
        is_rewarded = early.rewards > early.rewards.mean()
        seen = np.concatenate([thinned(np.flatnonzero(kind), _TREE_ROWS, rng) for kind in (is_rewarded, ~is_rewarded)])
        actions = commonest_actions(early)
        tree = DecisionTreeRegressor(max_leaf_nodes=_LEAVES, min_samples_leaf=_LEAF_ROWS, random_state=0)
        tree.fit(early.features[seen], _ratios(early[seen], actions))

        leaves, shape = tree.apply(early.features), (tree.tree_.node_count, early.action_count)
        counts = np.ones(len(early)) if early.counts is None else early.counts
        cells, weights = leaves * early.action_count + early.actions, counts / np.maximum(early.propensities, 1e-6)
        sums, squares = (np.bincount(cells, each, shape[0] * shape[1]).reshape(shape) for each in (weights, weights**2))
        rows = np.maximum(np.bincount(leaves, counts, shape[0]), 1e-9)[:, None]
        cautious = (sums - np.sqrt(np.maximum(squares - sums**2 / rows, 0))) / rows
        return cls(tree, cautious.argmax(1), cautious.max(1))

    def evidence(self, later: Decisions) -> list[float]:
        leaves = self.tree.apply(later.features)
        ratios = (later.actions == self.actions[leaves]) / later.propensities
        chosen = (self.ratios[leaves] > threshold for threshold in _THRESHOLDS)
        return [evidence_above_one(ratios[rows], at(later.users, rows), at(later.counts, rows)) for rows in chosen]
