"""Boosting trees with LightGBM, which importing this module loads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np

from banditcert.core.arrays import Floats, Mask
from banditcert.core.decisions import Decisions
from banditcert.learning.auto.samples import counts_of, evidence
from banditcert.learning.auto.tree_conversion import tree_scorer
from banditcert.models.columns import Columns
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
class Rows:
    """A sample, with its table of columns and the logits from which the next boosters start."""

    sample: Decisions
    table: Floats
    logits: Floats

    def of_action(self, action: int) -> Mask:
        return (self.sample.actions == action) | (action == ALL_ACTIONS)


class Forest:
    """Boosters on one sample. Those of the actions start from where the one that they share, if any, stopped."""

    def __init__(self, columns: Columns, settings: dict[str, Any], fit: Rows, held: Rows | None = None) -> None:
        self._columns, self._settings = columns, _FIXED | settings
        self._fit, self._held = fit, [] if held is None else [held]
        self._growing: dict[int, lightgbm.Booster] = {}
        self._held_counts: dict[int, float] = {}
        self.kept: list[tuple[int, lightgbm.Booster, int]] = []  # the action, its booster, and the rounds kept

    def plant(self, shared: bool) -> None:
        """Start one booster for all the actions, or one for each."""
        fit, categories = self._fit, list(range(len(self._columns.numbers), len(self._columns)))
        weights = evidence(fit.sample)
        for action in [ALL_ACTIONS] if shared else range(fit.sample.action_count):
            if (rows := fit.of_action(action)).sum() < _FEWEST_ROWS:
                continue
            data = lightgbm.Dataset(
                fit.table[rows],
                fit.sample.rewards[rows],
                weight=weights[rows],
                init_score=fit.logits[rows],
                categorical_feature=categories,
                params=self._settings,
            )
            self._growing[action] = booster = lightgbm.Booster(self._settings, data)
            for held in self._held:
                if (rows := held.of_action(action)).any():
                    table, rewards, counts = held.table[rows], held.sample.rewards[rows], counts_of(held.sample)[rows]
                    valid = data.create_valid(table, rewards, counts, None, held.logits[rows], self._settings)
                    booster.add_valid(valid, "held")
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
            self.kept += [(action, booster, rounds) for action, booster in self._growing.items()]
        if rounds and (shared := self._growing.get(ALL_ACTIONS)):
            for rows in (self._fit, *self._held):
                rows.logits[:] += shared.predict(rows.table, num_iteration=rounds, raw_score=True, num_threads=1)
        self._growing, self._held_counts = {}, {}

    def scorer(self, intercepts: Floats, width: int) -> TreeScorer:
        """The trees as arrays, for `width` features. They add to an intercept for each action."""
        trees = (
            (action, tree["tree_structure"])
            for action, booster, rounds in self.kept
            for tree in booster.dump_model(rounds)["tree_info"]
        )
        return tree_scorer(trees, intercepts, self._columns, width)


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
