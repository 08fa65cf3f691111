"""Boosting trees with LightGBM, which importing this module loads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np

from banditcert.core.arrays import Floats
from banditcert.learning.auto.sample import Sample
from banditcert.learning.auto.single_action import action_means
from banditcert.learning.auto.tree_conversion import tree_scorer
from banditcert.models.columns import Columns
from banditcert.models.links import sigmoid
from banditcert.models.trees import TreeScorer

# One thread, so that results do not depend on the machine and no core waits busily.
_FIXED = {
    "objective": "cross_entropy",
    "metric": "l2",
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "feature_pre_filter": False,
    "verbose": -1,
}
_FEWEST_ROWS = 10  # an action with fewer gets no trees of its own
_PATIENCE = 10
ALL_ACTIONS = -1


@dataclass(frozen=True)
class _Rows:
    """A sample, with its table and the logits from which the next boosters start."""

    sample: Sample
    table: Floats
    logits: Floats


class Forest:
    """Boosters on one sample. Those of the actions start from where the one that they share, if any, stopped."""

    def __init__(
        self, features: Floats, columns: Columns, settings: dict[str, Any], sample: Sample, held: Sample | None = None
    ) -> None:
        self._columns, self._settings, self._width = columns, _FIXED | settings, features.shape[1]
        means = action_means(sample).clip(1e-6, 1 - 1e-6)
        self._intercepts = np.log(means / (1 - means))
        self._fit, *self._held = (
            _Rows(each, columns.table(features[each.rows]), self._intercepts[each.actions])
            for each in (sample, held)
            if each is not None
        )
        self._growing: dict[int, lightgbm.Booster] = {}
        self._held_counts: dict[int, float] = {}
        self._kept: list[tuple[int, lightgbm.Booster, int]] = []  # the action, its booster, and the rounds kept

    def plant(self, shared: bool) -> None:
        """Start one booster for all the actions, or one for each."""
        fit, categories = self._fit, list(range(len(self._columns.numbers), len(self._columns)))
        evidence = fit.sample.evidence()
        for action, rows in _parts(fit.sample, shared).items():
            if len(evidence[rows]) < _FEWEST_ROWS:
                continue
            data = lightgbm.Dataset(
                fit.table[rows],
                fit.sample.rewards[rows],
                weight=evidence[rows],
                init_score=fit.logits[rows],
                categorical_feature=categories,
                params=self._settings,
            )
            self._growing[action] = booster = lightgbm.Booster(self._settings, data)
            for held in self._held:
                rows = _parts(held.sample, shared)[action]
                if len(counts := held.sample.counts[rows]):
                    table, rewards = held.table[rows], held.sample.rewards[rows]
                    booster.add_valid(
                        data.create_valid(table, rewards, counts, init_score=held.logits[rows], params=self._settings),
                        "held",
                    )
                    self._held_counts[action] = float(counts.sum())

    def grow(self) -> None:
        """Add a tree to each booster."""
        for booster in self._growing.values():
            booster.update()

    def error(self) -> float:
        """The sum of squared errors on the validation rows."""
        return sum(count * self._growing[action].eval_valid()[0][2] for action, count in self._held_counts.items())

    def keep(self, rounds: int) -> None:
        """Keep each booster's first trees, and stop growing them."""
        if rounds:
            self._kept += [(action, booster, rounds) for action, booster in self._growing.items()]
        if rounds and (shared := self._growing.get(ALL_ACTIONS)):
            for rows in (self._fit, *self._held):
                rows.logits[:] += _logits(shared, rounds, rows.table)
        self._growing, self._held_counts = {}, {}

    def predict(self, features: Floats) -> Floats:
        """Each action's expected reward, from LightGBM itself."""
        table, logits = self._columns.table(features), np.tile(self._intercepts, (len(features), 1))
        for action, booster, rounds in self._kept:
            served = slice(None) if action == ALL_ACTIONS else [action]
            logits[:, served] += _logits(booster, rounds, table)[:, None]
        return sigmoid(logits)

    def scorer(self) -> TreeScorer:
        """The same model, as arrays."""
        trees = (
            (action, tree["tree_structure"])
            for action, booster, rounds in self._kept
            for tree in booster.dump_model(rounds)["tree_info"]
        )
        return tree_scorer(trees, self._intercepts, self._columns, self._width)


def grow_while_better(forests: Sequence[Forest], most_rounds: int) -> int:
    """Grow the folds' forests in step until their validation error stops falling. Return the best number of rounds."""
    errors = [sum(forest.error() for forest in forests)]
    for rounds in range(1, most_rounds + 1):
        for forest in forests:
            forest.grow()
        errors.append(sum(forest.error() for forest in forests))
        best = int(np.argmin(errors))
        if rounds - best >= max(_PATIENCE, best // 4):
            break
    return int(np.argmin(errors))


def _parts(sample: Sample, shared: bool) -> dict[int, slice]:
    return {ALL_ACTIONS: slice(None)} if shared else dict(enumerate(sample.by_action()))


def _logits(booster: lightgbm.Booster, rounds: int, table: Floats) -> Floats:
    return booster.predict(table, num_iteration=rounds, raw_score=True, num_threads=1)
