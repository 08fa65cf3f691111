"""The policies that can be judged. Each says what it would have played in a batch of logged decisions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Decisions
from banditcert.logs.ids import ActionId, id_text
from banditcert.models.scorer import Scorer
from banditcert.policies.choice import ChoiceRule, with_floor


@dataclass(frozen=True)
class Play:
    """A policy's probabilities in a batch of n decisions.

    Attributes:
        logged: (n,) of the action that was taken.
        every: (n, K) of each of the log's actions, if known. A row sums to less than 1 if the policy has others.
        own: (n, its own actions), if known.
        before_floor: `every` as it would be with a floor of 0, for a policy that has a floor.
        scores: (n, K) what its model thinks of each of the log's actions, if it has one.
    """

    logged: Floats
    every: Floats | None = None
    own: Floats | None = None
    before_floor: Floats | None = None
    scores: Floats | None = None

    def __getitem__(self, places: slice | Ints) -> Self:
        return replace(self, **{name: values[places] for name, values in vars(self).items() if values is not None})

    @classmethod
    def joined(cls, plays: Sequence[Self]) -> Self:
        known = [name for name, values in vars(plays[0]).items() if values is not None]
        return cls(**{name: np.concatenate([vars(play)[name] for play in plays]) for name in known})


class Target(ABC):
    """A policy that was fixed before the rows that judge it were seen."""

    action_ids: Sequence[ActionId] = ()  # in the order of `Play.own`
    widest = 1  # the most numbers that it holds for one row

    def begin(self, rows: Ints) -> None:  # noqa: B027 (most targets need no warning)
        """Called before a pass, with the rows that `play` will then get in order."""

    @abstractmethod
    def play(self, decisions: Decisions) -> Play: ...


class ActionMatch:
    """Puts a policy's columns in the order of a log's actions. Each may have actions that the other lacks."""

    def __init__(self, action_ids: Sequence[ActionId], log_ids: Sequence[ActionId]) -> None:
        own = {id_text(action): column for column, action in enumerate(action_ids)}
        self._columns = np.array([own.get(id_text(action), -1) for action in log_ids])
        self._is_same = self._columns.tolist() == list(range(len(action_ids)))
        self.shares_an_action = bool(self._columns.max() >= 0)

    def __call__(self, own: Floats) -> Floats:
        return own if self._is_same else own[:, self._columns] * (self._columns >= 0)


class ScoredTarget(Target):
    """A scorer and a choice rule, which take the decisions' features as they are."""

    def __init__(
        self, scorer: Scorer, rule: ChoiceRule, action_ids: Sequence[ActionId], log_ids: Sequence[ActionId]
    ) -> None:
        self._scorer, self._rule, self.action_ids, self.widest = scorer, rule, action_ids, scorer.widest
        self._match = ActionMatch(action_ids, log_ids)

    def play(self, decisions: Decisions) -> Play:
        scores = self._scorer.scores(decisions.features)
        before_floor = self._rule.before_floor(scores)
        own = with_floor(before_floor, self._rule.floor)
        every = self._match(own)
        return Play(decisions.at_logged_action(every), every, own, self._match(before_floor), self._match(scores))


class StreamedTarget(Target):
    """A policy that reads the log for itself. `probabilities(rows)` yields its own, in batches of any size."""

    def __init__(
        self,
        probabilities: Callable[[Ints], Iterator[Floats]],
        action_ids: Sequence[ActionId],
        log_ids: Sequence[ActionId],
    ) -> None:
        self._probabilities, self.action_ids, self.widest = probabilities, action_ids, len(action_ids)
        self._match = ActionMatch(action_ids, log_ids)

    def begin(self, rows: Ints) -> None:
        self._batches = self._probabilities(rows)
        self._spare: Floats = np.empty((0, len(self.action_ids)))

    def play(self, decisions: Decisions) -> Play:
        pieces = [self._spare]
        while sum(map(len, pieces)) < len(decisions):
            pieces.append(next(self._batches))
        own, self._spare = np.split(np.concatenate(pieces) if len(pieces) > 1 else self._spare, [len(decisions)])
        every = self._match(own)
        return Play(decisions.at_logged_action(every), every, own)


class TabulatedTarget(Target):
    """A policy given as its probability of each of its actions in every row of the log."""

    def __init__(self, probabilities: Floats, action_ids: Sequence[ActionId], log_ids: Sequence[ActionId]) -> None:
        self._probabilities, self.action_ids, self.widest = probabilities, action_ids, len(action_ids)
        self._match = ActionMatch(action_ids, log_ids)

    def play(self, decisions: Decisions) -> Play:
        own = self._probabilities[decisions.rows]
        every = self._match(own)
        return Play(decisions.at_logged_action(every), every, own)


class SingleActionTarget(Target):
    """Always plays the action with this number."""

    def __init__(self, action: int, log_ids: Sequence[ActionId]) -> None:
        self._action, self.action_ids = action, log_ids

    def play(self, decisions: Decisions) -> Play:
        every = np.zeros((len(decisions), decisions.action_count))
        every[:, self._action] = 1
        return Play(decisions.at_logged_action(every), every, every)


class LoggedActionTarget(Target):
    """A policy given only as its probability of the action that was taken in each row of the log."""

    def __init__(self, probabilities: Floats) -> None:
        self._probabilities = probabilities

    def play(self, decisions: Decisions) -> Play:
        return Play(self._probabilities[decisions.rows])
