"""The policies that can be judged. Each says what it would have played in a batch of logged decisions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.batching import RowBatch, in_step
from banditcert.core.decisions import Candidates, Decisions
from banditcert.core.errors import InputError
from banditcert.features.encoded_log import EncodedLog, has_candidates
from banditcert.logs.catalogue import UNKNOWN, Catalogue
from banditcert.logs.columns import as_column
from banditcert.logs.ids import ActionId, id_text
from banditcert.logs.log import Log
from banditcert.logs.tables import Table
from banditcert.policies.choice import ChoiceRule
from banditcert.serving.player import Player
from banditcert.serving.stock import Stock
from banditcert.serving.trial import Trial


@dataclass(frozen=True)
class Play(RowBatch):
    """A policy's probabilities in a batch of n decisions.

    Attributes:
        logged: (n,) of the action that was taken.
        every: (n, places) of each of the row's candidates, if known. They sum to less than 1 if it plays anything else.
        own: (n, its own actions), where those are not just the candidates.
        scores: (n, places) what its model thinks of each candidate, if it has one.
    """

    logged: Floats
    every: Floats | None = None
    own: Floats | None = None
    scores: Floats | None = None


@dataclass(frozen=True)
class Played(RowBatch):
    """Decisions, with what the policy and its baseline would have played. `baseline` is None for the logger."""

    decisions: Decisions
    policy: Play
    baseline: Play | None = None

    def __len__(self) -> int:
        return len(self.decisions)

    @property
    def differences(self) -> Floats:
        """(n,) the policy's importance weight less the baseline's."""
        theirs = self.decisions.propensities if self.baseline is None else self.baseline.logged
        return (self.policy.logged - theirs) / self.decisions.propensities


class Tally(Protocol):
    """Something that is gathered from the certified rows, a batch at a time."""

    def add(self, batch: Played) -> None: ...


class Target(ABC):
    """A policy that was fixed before the rows that judge it were seen."""

    action_ids: Sequence[ActionId] = ()  # in the order of `Play.own`
    widest = 1  # the most numbers that it holds for one row
    player: Player | None = None  # what it plays by, if it was learned
    is_restricted = False  # whether that player is held to each row's candidates
    ranks = False  # whether it fills a list's positions with distinct items

    # For the pieces of a large log:
    remake: Callable[[EncodedLog], "Target"] | None = None  # gives the same policy in another, if it holds this one
    reads: Sequence[str] = ()  # columns that it needs, besides its player's
    is_portable = True  # it calls no code of the user's

    def remade_by(self, remake: Callable[[EncodedLog], "Target"]) -> Self:
        self.remake = remake
        return self

    def remaker(self) -> Callable[[EncodedLog], "Target"]:
        return self.remake or (lambda _: self)

    def columns(self, table: Table) -> list[str]:
        players = [part.policy for part in self.player.parts] if isinstance(self.player, Trial) else [self.player]
        return [*self.reads, *(name for player in players if player for name in player.encoding.columns(table))]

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


def action_numbers(log: Log, actions: Sequence[Any]) -> list[int]:
    """The numbers of some actions that the user named. Raises InputError for one that the log does not have."""
    numbers = {id_text(action): number for number, action in enumerate(log.action_ids)}
    if unknown := [action for action in actions if id_text(action) not in numbers]:
        shown = ", ".join(map(repr, log.action_ids[:12]))
        raise InputError(f"{log.records.table.name} has no action {unknown[0]!r}. Its actions include {shown}.")
    return [numbers[id_text(action)] for action in actions]


class FreeTarget(Target):
    """A player that chooses among all its own actions, on a log whose places are its actions' numbers."""

    player: Player

    def __init__(self, player: Player, log_ids: Sequence[ActionId]) -> None:
        self.player, self.action_ids, self.widest = player, player.actions, player.scorer.widest
        self._match = ActionMatch(player.actions, log_ids)

    def play(self, decisions: Decisions) -> Play:
        own, scores = self.player.play(decisions.features, Candidates(len(self.action_ids)))
        every = self._match(own)
        return Play(decisions.at_logged_action(every), every, own, self._match(scores))


class RestrictedTarget(Target):
    """A player that chooses among each row's candidates, which may be items that the log brings."""

    player: Player
    is_restricted = True

    def __init__(self, player: Player, log: Log) -> None:
        self.player, self._log, self.action_ids = player, log, log.action_ids
        items = player.candidate_encoding
        self.widest = (
            player.scorer.widest if items is None else log.records.places * max(player.scorer.widest, items.width)
        )
        self._stock, self._numbers = stock_for(player, log)

    def begin(self, rows: Ints) -> None:
        self._as_played = self._stock.reader(self._log, rows, self._numbers)

    def play(self, decisions: Decisions) -> Play:
        shape = len(decisions), decisions.candidates.width
        candidates = self._as_played(np.broadcast_to(decisions.candidates.numbers, shape))
        every, scores = self.player.play(decisions.features, candidates)
        return Play(decisions.at_logged_action(every), every, scores=scores * candidates.is_scored)


def player_target(player: Player, log: Log) -> Target:
    """Where the log says what could be chosen in each row, the policy chooses among just that."""
    if player.candidate_encoding or has_candidates(log):
        return RestrictedTarget(player, log).remade_by(lambda source: RestrictedTarget(player, source.log))
    return FreeTarget(player, log.action_ids)


def stock_for(player: Player, log: Log) -> tuple[Stock, Ints]:
    """The player's stock with the log's items, and the number in it of each of the log's actions."""
    own, encoding = Catalogue(player.actions), player.candidate_encoding
    items, name = log.catalogue, log.records.table.name
    is_local = items is not None and items.ids_are_local
    # Items with no ids of their own are found by their features, in the policy's own log as in any other.
    if player.actions is log.action_ids and not (is_local and encoding):
        return Stock(own, encoding), np.arange(len(own))
    if encoding and items is not None and items.features is not None:
        stock = Stock(own, encoding, items)
        return stock, stock.everything
    if is_local:
        raise InputError(f"The policy knows its actions by their ids, and those of {name} have none.")
    numbers = own.numbers(as_column(list(log.action_ids)))
    if encoding and (numbers == UNKNOWN).any():
        raise InputError(f"The item {log.action_ids[numbers.argmin()]!r} of {name} is new to the policy. Pass --items.")
    return Stock(own, encoding), np.where(numbers == UNKNOWN, len(own), numbers)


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
        every = decisions.candidates.pick(self._match(answers))
        return Play(decisions.at_logged_action(every), every, answers)


class MixedTarget(Target):
    """A trial, whose `parts` are each a share of the play and a target."""

    def __init__(self, trial: Player, parts: Sequence[tuple[float, Target]], log_ids: Sequence[ActionId]) -> None:
        self.player, self._parts, self.action_ids = trial, parts, log_ids
        self.widest = max(target.widest for _, target in parts)
        self.is_restricted = any(target.is_restricted for _, target in parts)

    def begin(self, rows: Ints) -> None:
        for _, target in self._parts:
            target.begin(rows)

    def play(self, decisions: Decisions) -> Play:
        plays = [(share, target.play(decisions)) for share, target in self._parts]
        every = np.sum([share * np.asarray(play.every) for share, play in plays], axis=0)
        return Play(decisions.at_logged_action(every), every, scores=plays[-1][1].scores)  # the candidate's


class SingleActionTarget(Target):
    """Always plays the action with this number."""

    def __init__(self, action: int, log_ids: Sequence[ActionId]) -> None:
        self._action, self.action_ids = action, log_ids

    def play(self, decisions: Decisions) -> Play:
        return _playing(np.full(len(decisions), self._action), decisions)


class FixedOrderTarget(Target):
    """Plays the candidate with the highest of these `merits`, which has one for each of the log's actions."""

    def __init__(self, merits: Floats, log_ids: Sequence[ActionId]) -> None:
        self._merits, self.action_ids = merits, log_ids

    def play(self, decisions: Decisions) -> Play:
        every = ChoiceRule().probabilities(self._merits[decisions.candidates.numbers], decisions.candidates)
        return Play(decisions.at_logged_action(every), every)


def _playing(actions: Ints, decisions: Decisions) -> Play:
    every = (decisions.candidates.numbers == actions[:, None]).astype(float)
    return Play(decisions.at_logged_action(every), every)


class LoggedActionTarget(Target):
    """A policy given only as its probability of the action that was taken in each row of the log."""

    def __init__(self, probabilities: Floats) -> None:
        self._probabilities = probabilities

    def play(self, decisions: Decisions) -> Play:
        return Play(self._probabilities[decisions.rows])
