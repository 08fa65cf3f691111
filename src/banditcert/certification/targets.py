"""The policies that can be judged. Each says what it would have played in a batch of logged decisions."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.core.decisions import Decisions
from banditcert.logs.records import ActionId, id_text
from banditcert.models.scorer import Scorer
from banditcert.policies.choice import ChoiceRule, with_floor


@dataclass(frozen=True)
class Play:
    """A policy's probabilities in a batch of n decisions.

    Attributes:
        logged: (n,) of the action that was taken.
        every: (n, K) of each of the log's actions, if known. A row sums to less than 1 if the policy has others.
        totals: the sum over the batch for each of the policy's own actions, if known.
        before_floor: `every` as it would be with a floor of 0, for a policy that has a floor.
    """

    logged: Floats
    every: Floats | None = None
    totals: Floats | None = None
    before_floor: Floats | None = None


class Target(ABC):
    """A policy that was fixed before the rows that judge it were seen."""

    action_ids: Sequence[ActionId] = ()  # in the order of `Play.totals`
    widest = 1  # the most numbers that it holds for one row

    @abstractmethod
    def play(self, decisions: Decisions) -> Play: ...


class ScoredTarget(Target):
    """A scorer and a choice rule. Their actions need not be those of the log."""

    def __init__(
        self, scorer: Scorer, rule: ChoiceRule, action_ids: Sequence[ActionId], log_ids: Sequence[ActionId]
    ) -> None:
        self._scorer, self._rule, self.action_ids, self.widest = scorer, rule, action_ids, scorer.widest
        own = {id_text(action): column for column, action in enumerate(action_ids)}
        self.columns = np.array([own.get(id_text(action), -1) for action in log_ids])  # -1 where it lacks the action
        self._has_the_logs_actions = self.columns.tolist() == list(range(len(action_ids)))

    def play(self, decisions: Decisions) -> Play:
        before_floor = self._rule.before_floor(self._scorer.scores(decisions.features))
        own = with_floor(before_floor, self._rule.floor)
        every = self._in_the_logs_order(own)
        return Play(decisions.at_logged_action(every), every, own.sum(0), self._in_the_logs_order(before_floor))

    def _in_the_logs_order(self, own: Floats) -> Floats:
        return own if self._has_the_logs_actions else own[:, self.columns] * (self.columns >= 0)


class TabulatedTarget(Target):
    """A policy given as its probability of every action in every row of the log."""

    def __init__(self, probabilities: Floats, action_ids: Sequence[ActionId]) -> None:
        self._probabilities, self.action_ids = probabilities, action_ids

    def play(self, decisions: Decisions) -> Play:
        every = self._probabilities[decisions.rows]
        return Play(decisions.at_logged_action(every), every, every.sum(0))


class LoggedActionTarget(Target):
    """A policy given only as its probability of the action that was taken in each row of the log."""

    def __init__(self, probabilities: Floats) -> None:
        self._probabilities = probabilities

    def play(self, decisions: Decisions) -> Play:
        return Play(self._probabilities[decisions.rows])
