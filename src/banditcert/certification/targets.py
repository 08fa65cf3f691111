"""The policies that can be judged. Each says what it would have played in a batch of logged decisions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.batching import in_step
from banditcert.core.decisions import Decisions
from banditcert.logs.ids import ActionId, id_text
from banditcert.logs.log import Log
from banditcert.models.items import ItemModel
from banditcert.models.scorer import Scorer
from banditcert.policies.choice import ChoiceRule, with_floor
from banditcert.serving.offers import Stock


@dataclass(frozen=True)
class Play:
    """A policy's probabilities in a batch of n decisions.

    Attributes:
        logged: (n,) of the action that was taken.
        every: (n, K) of each of the row's candidates, if known. A row sums to less than 1 if it plays anything else.
        own: (n, its own actions), where those are not just the candidates.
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


class RestrictedTarget(Target):
    """A model and a choice rule that choose among each row's candidates.

    `numbers` has the number in the stock of each of the log's actions, or -1 for one that the model cannot score.
    """

    def __init__(self, stock: Stock, rule: ChoiceRule, numbers: Ints, log: Log) -> None:
        self._stock, self._rule, self._numbers, self._log, self.action_ids = stock, rule, numbers, log, log.action_ids
        model = stock.model
        self._pairs = model.pair_encoding if isinstance(model, ItemModel) and model.pair_encoding.width else None
        self.widest = model.widest * log.records.places if isinstance(model, ItemModel) else model.widest

    def begin(self, rows: Ints) -> None:
        self._next_pairs = in_step(self._pairs.batches(self._log, rows)) if self._pairs else None

    def play(self, decisions: Decisions) -> Play:
        candidates = decisions.candidates
        if candidates is None:
            candidates = self._log.records.candidates(decisions.rows)
        is_candidate = candidates >= 0
        in_stock = np.where(is_candidate, self._numbers[candidates], -1)
        pairs = self._next_pairs(len(decisions)) if self._next_pairs else None
        scores = self._stock.scores(decisions.features, in_stock, pairs)
        every = self._rule.probabilities(scores, np.where(is_candidate, in_stock.clip(min=0), -1), in_stock >= 0)
        return Play(decisions.at_logged_action(every), every, scores=scores * (in_stock >= 0))


class AnsweringTarget(Target):
    """A policy that reads the log for itself.

    `answers(rows)` yields its answers in batches of any size. Those are the numbers of the actions that it plays, or
    probabilities: of each of `action_ids` if they are given, and otherwise of each row's candidates.
    """

    def __init__(
        self, answers: Callable[[Ints], Iterator[Any]], log_ids: Sequence[ActionId], action_ids: Sequence[ActionId] = ()
    ) -> None:
        self._answers, self.action_ids, self.widest = answers, action_ids or log_ids, len(action_ids)
        self._match = ActionMatch(action_ids, log_ids) if action_ids else None

    def begin(self, rows: Ints) -> None:
        self._take = in_step(self._answers(rows))

    def play(self, decisions: Decisions) -> Play:
        answers = self._take(len(decisions))
        if answers.ndim == 1:
            return _playing(answers, decisions)
        if self._match is None:
            return Play(decisions.at_logged_action(answers), answers)
        every = decisions.by_place(self._match(answers))
        return Play(decisions.at_logged_action(every), every, answers)


class SingleActionTarget(Target):
    """Always plays the action with this number."""

    def __init__(self, action: int, log_ids: Sequence[ActionId]) -> None:
        self._action, self.action_ids = action, log_ids

    def play(self, decisions: Decisions) -> Play:
        return _playing(np.full(len(decisions), self._action), decisions)


def _playing(actions: Ints, decisions: Decisions) -> Play:
    candidates = np.arange(decisions.action_count) if decisions.candidates is None else decisions.candidates
    every = (candidates == actions[:, None]).astype(float)
    return Play(decisions.at_logged_action(every), every)


class LoggedActionTarget(Target):
    """A policy given only as its probability of the action that was taken in each row of the log."""

    def __init__(self, probabilities: Floats) -> None:
        self._probabilities = probabilities

    def play(self, decisions: Decisions) -> Play:
        return Play(self._probabilities[decisions.rows])
