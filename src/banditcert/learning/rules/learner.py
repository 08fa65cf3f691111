"""`rules` as a method of `learn`."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from banditcert.core.arrays import Ints
from banditcert.core.checks import whole_number
from banditcert.core.decisions import Decisions
from banditcert.features.dense_part import is_ordinary
from banditcert.learning.learner import Fitted, Learner
from banditcert.learning.rules.bins import Binned, binned_columns
from banditcert.learning.rules.capped import Rows, capped_tree, within_caps
from banditcert.learning.rules.gains import Gains, doubly_robust_gains
from banditcert.learning.rules.offers import offered_shares
from banditcert.learning.rules.pruning import merged, pruned, validated_size
from banditcert.learning.rules.search import best_tree, leaf_for, single_split_values
from banditcert.learning.rules.table import SMALLEST_LEAF_SHARE, RuleTable
from banditcert.learning.rules.wording import Wording
from banditcert.learning.rules.written import written_in
from banditcert.learning.selection import folds, lead
from banditcert.learning.spending import Caps
from banditcert.learning.training_data import MOST_CELLS, TrainingData
from banditcert.logs.limits import MAX_ACTIONS
from banditcert.logs.log import Log
from banditcert.models.rules import MOST_DEPTH, Leaf, Split, columns_asked
from banditcert.serving.sql import rules_as_sql

_MOST_ROWS = 500_000
# The search takes time for each pair of columns: for each row, and a fixed time for each action.
_MOST_PAIR_WORK, _WORK_OF_AN_ACTION = 4e8, 8000
_FEWEST_IN_A_LEAF = 30


class RulesLearner(Learner):
    """Learns a decision tree on doubly robust scores, and prunes it on validation rows.

    Args:
        depth: the most questions that it asks of a context, from 1 to 4.
    """

    handles_spending = True
    sets_own_prices = True
    takes_sparse = True

    def __init__(self, method: str, delta: float, device: str, depth: int = 2, **options: Any) -> None:
        super().__init__(method, delta, device, **options)
        self._depth = whole_number(depth, "depth", most=MOST_DEPTH)

    def unmet_need(self, log: Log) -> str | None:
        if log.records.ranking:  # a rule names one action
            return "single decisions"
        return f"at most {MAX_ACTIONS:,} actions to name in its rules" if len(log.action_ids) > MAX_ACTIONS else None

    def fit(self, training: TrainingData, seed: int) -> Fitted:
        if training.has_item_features:
            training.notes.append("Rules ask about the context alone, so they do not use the items' features.")
        rng, records = np.random.default_rng(seed), training.log.records
        cells_a_row = np.count_nonzero(is_ordinary(training.encoding)) + 8 * records.places * records.offers_vary + 1
        decisions = training.decisions(most=min(_MOST_ROWS, MOST_CELLS // int(cells_a_row)))
        candidates = training.candidates(decisions.rows)
        # An action's score is then for the rows that offer it, however few those are.
        decisions = replace(
            decisions, propensities=decisions.propensities * offered_shares(candidates)[decisions.actions]
        )
        first_look = RuleTable.of(training, decisions.features)
        gains = doubly_robust_gains(decisions, first_look(decisions.features), first_look.columns, rng)
        caps = None
        if training.spending is not None:
            gains = replace(gains, offsets=gains.offsets - training.spending.unit_costs[:-1])
            caps = training.spending.caps
        rule_table = RuleTable.of(training, decisions.features, gains)
        rows = Rows(rule_table(decisions.features), candidates)
        fewest = max(_FEWEST_IN_A_LEAF, round(SMALLEST_LEAF_SHARE * len(gains)))
        binned = _affordable(binned_columns(rows.table, rule_table.sources, gains), gains, fewest, training.notes)
        search = _Search(binned, rows, gains, self._depth, fewest)
        tree = search.pruned(decisions, rng)
        if caps is not None and not rows.are_within(tree, caps, caps.limits - caps.margins(len(gains))):
            tree = search.capped(decisions, caps, rng)
        wording = Wording(rule_table.sources, binned, training.action_ids, candidates)
        asked = [rule_table.sources[column].feature for column in dict.fromkeys(columns_asked(tree))]
        contexts = training.log.context_columns.table
        written = {each.name: found for each in asked if (found := written_in(contexts, each))}
        scorer = rule_table.scorer(tree, written)
        # SQL cannot see what is on offer.
        has_sql = candidates.are_all_offered and all(each.name in written for each in asked)
        sql = rules_as_sql(scorer, training.encoding, training.action_ids) if has_sql else None
        return Fitted(scorer, rules=wording.rules(tree, rows.table), rules_sql=sql)


class _Search:
    def __init__(self, binned: list[Binned], rows: Rows, gains: Gains, depth: int, fewest: int) -> None:
        self._binned, self._rows, self._gains, self._depth, self._fewest = binned, rows, gains, depth, fewest

    def pruned(self, decisions: Decisions, rng: np.random.Generator) -> Split | Leaf:
        table, gains = self._rows.table, self._gains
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
        rows, gains = self._rows, self._gains
        fitting, held = folds(len(gains), decisions.users, rng)[0]
        trial = capped_tree(lambda priced: self._grow(fitting, priced), rows[fitting], gains[fitting], caps)
        single = within_caps(leaf_for(gains.means), rows, gains, caps)
        if lead(gains[held].of(rows[held].actions(trial)) - gains[held].of(rows[held].actions(single))) <= 0:
            return single
        return capped_tree(lambda priced: self._grow(np.arange(len(gains)), priced), rows, gains, caps)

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
