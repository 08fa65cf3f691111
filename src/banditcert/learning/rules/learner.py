"""`rules` as a method of `learn`."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.checks import whole_number
from banditcert.core.decisions import Decisions
from banditcert.learning.auto.sample import folds
from banditcert.learning.learner import Fitted, Learner
from banditcert.learning.rules.bins import Binned, binned_columns, sources_of
from banditcert.learning.rules.capped import capped_tree, within_caps
from banditcert.learning.rules.gains import Gains, doubly_robust_gains
from banditcert.learning.rules.pruning import choices, lead, merged, pruned, validated_size
from banditcert.learning.rules.search import best_tree, leaf_for, single_split_values
from banditcert.learning.rules.wording import Wording
from banditcert.learning.spending import Caps
from banditcert.learning.training_data import TrainingData
from banditcert.logs.limits import MAX_ACTIONS
from banditcert.logs.log import Log
from banditcert.models.columns import Columns
from banditcert.models.rules import MOST_DEPTH, Leaf, RuleScorer, Split

_MOST_ROWS = 500_000
# The search takes time for each pair of columns: for each row, and a fixed time for each action.
_MOST_PAIR_WORK, _WORK_OF_AN_ACTION = 4e8, 8000
_FEWEST_IN_A_LEAF, _SMALLEST_LEAF_SHARE = 30, 0.005


class RulesLearner(Learner):
    """Learns a decision tree on doubly robust scores, and prunes it on validation rows.

    Args:
        depth: the most questions that it asks of a context, from 1 to 4.
    """

    handles_spending = True

    def __init__(self, method: str, delta: float, device: str, depth: int = 2, **options: Any) -> None:
        super().__init__(method, delta, device, **options)
        self._depth = whole_number(depth, "depth", most=MOST_DEPTH)

    def unmet_need(self, log: Log) -> str | None:
        if log.records.lists is not None or len(log.action_ids) > MAX_ACTIONS:
            return f"the same actions in every row, and at most {MAX_ACTIONS:,} of them"
        return None

    def fit(self, training: TrainingData, seed: int) -> Fitted:
        rng, decisions = np.random.default_rng(seed), training.decisions(most=_MOST_ROWS)
        columns, sources = Columns.of(training.encoding), sources_of(training.encoding)
        table = columns.table(decisions.features)
        gains = doubly_robust_gains(decisions, table, columns, rng)
        caps = None
        if training.spending is not None:
            gains, caps = (
                replace(gains, offsets=gains.offsets - training.spending.unit_costs[:-1]),
                training.spending.caps,
            )
        fewest = max(_FEWEST_IN_A_LEAF, round(_SMALLEST_LEAF_SHARE * len(gains)))
        binned = _affordable(binned_columns(table, sources, gains), gains, fewest, training.notes)
        search = _Search(binned, table, gains, self._depth, fewest)
        tree = search.pruned(decisions, rng)
        if (
            caps is not None
            and (caps.uses[:, choices(tree, table)].mean(1) > caps.limits - caps.margins(len(table))).any()
        ):
            tree = search.capped(decisions, caps, rng)
        wording = Wording(sources, binned, training.action_ids)
        scorer = RuleScorer(training.encoding.width, columns, tree)
        return Fitted(scorer, rules=wording.rules(tree, table), rules_sql=wording.sql(tree))


class _Search:
    def __init__(self, binned: list[Binned], table: Floats, gains: Gains, depth: int, fewest: int) -> None:
        self._binned, self._table, self._gains, self._depth, self._fewest = binned, table, gains, depth, fewest

    def pruned(self, decisions: Decisions, rng: np.random.Generator) -> Split | Leaf:
        table, gains = self._table, self._gains
        parts = folds(len(gains), decisions.users, rng)
        depths = sorted({1, min(self._depth, 2), self._depth})
        depth, strictness = validated_size(
            lambda rows, depth: self._grow(rows, gains[rows], depth), depths, table, gains, parts
        )
        if strictness == math.inf:
            return leaf_for(gains.means)
        return merged(pruned(self._grow(np.arange(len(gains)), gains, depth), table, gains, strictness))

    def capped(self, decisions: Decisions, caps: Caps, rng: np.random.Generator) -> Split | Leaf:
        """A split may serve just to fill the cap, so the tree is validated whole, against the best single action."""
        table, gains = self._table, self._gains
        fitting, held = next(iter(folds(len(gains), decisions.users, rng)))
        trial = capped_tree(lambda priced: self._grow(fitting, priced), table[fitting], gains[fitting], caps)
        single = within_caps(leaf_for(gains.means), table, gains, caps)
        if lead(gains[held].of(choices(trial, table[held])) - gains[held].of(choices(single, table[held]))) <= 0:
            return single
        return capped_tree(lambda priced: self._grow(np.arange(len(gains)), priced), table, gains, caps)

    def _grow(self, rows: Ints, gains: Gains, depth: int | None = None) -> Split | Leaf:
        return best_tree([column[rows] for column in self._binned], gains, depth or self._depth, self._fewest)


def _affordable(binned: list[Binned], gains: Gains, fewest: int, notes: list[str]) -> list[Binned]:
    """The columns whose pairs can all be tried in a few seconds."""
    most = max(2, math.isqrt(int(2 * _MOST_PAIR_WORK / (len(gains) + _WORK_OF_AN_ACTION * len(gains.offsets)))))
    if len(binned) <= most:
        return binned
    notes.append(f"The rules were chosen among the {most} of {len(binned):,} columns that do best on their own.")
    best = np.argsort(-single_split_values(binned, gains, fewest), kind="stable")[:most]
    return [binned[place] for place in sorted(best)]
