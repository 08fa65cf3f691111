"""Rankers as targets. A row of a ranked log is a decision on one position, so what is played there is a marginal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from banditcert.certification.targets import Play, Target, action_numbers, player_target, stock_for
from banditcert.core.arrays import Floats, Ints, Mask
from banditcert.core.decisions import NO_CANDIDATE, Candidates, Decisions
from banditcert.core.errors import InputError
from banditcert.features.encoded_log import EncodedLog
from banditcert.logs.ids import ActionId, id_text
from banditcert.logs.log import Log
from banditcert.logs.structure.rankings import repeats
from banditcert.serving.player import Player
from banditcert.serving.ranking import best_lists, widest_for
from banditcert.serving.trial import Trial, parts_of


@dataclass(frozen=True)
class Showing:
    """What one ranker would have shown in each row of a log.

    Attributes:
        best: the number of its best list's item in the row's position, or NO_CANDIDATE if the log has no such action.
        floor: the share of its lists that are drawn at random.
        sizes: the number of candidates that those are drawn from.
        may_show: for each of the log's actions, whether it is among them where it is on offer.
        scores: what its model thinks of `best`.
    """

    best: Ints
    floor: float = 0.0
    sizes: Ints | int = 1
    may_show: Mask | bool = True
    scores: Floats | None = None

    @classmethod
    def of(cls, player: Player, log: Log) -> Self:
        """A request has one list, which goes by its first row."""
        records, positions = log.records, _positions_for(player, log)
        requests = np.arange(len(log)) if records.requests is None else records.requests
        firsts = np.unique(requests, return_index=True)[1][requests]
        deciding = np.unique(firsts)
        lists, scores = map(np.concatenate, zip(*_lists(player, log, deciding), strict=True))
        cells = np.searchsorted(deciding, firsts), positions
        if _is_restricted(player, log):
            return cls(lists[cells], player.floor, records.sizes, True, scores[cells])
        own = set(map(id_text, player.actions))
        may_show = np.array([id_text(action) in own for action in log.action_ids])
        return cls(lists[cells], player.floor, len(own), may_show, scores[cells])


class ListTarget(Target):
    """Rankers that each make a share of the lists. A trial has several."""

    ranks = True

    def __init__(self, log: Log, parts: Sequence[tuple[float, Showing]], player: Player | None = None) -> None:
        self._log, self.action_ids, self.player = log, log.action_ids, player
        self.is_restricted = player is not None and _is_restricted(player, log)

        def in_full(part: Showing) -> Showing:
            may_show = np.broadcast_to(part.may_show, len(log.action_ids))
            return replace(part, sizes=np.broadcast_to(part.sizes, len(log)), may_show=may_show)

        self._parts = [(share, in_full(part)) for share, part in parts]

    def play(self, decisions: Decisions) -> Play:
        rows, numbers, is_real = decisions.rows, decisions.candidates.numbers, decisions.candidates.is_real
        every, scores = np.zeros((len(rows), numbers.shape[1])), None
        for share, part in self._parts:
            is_best = is_real & (numbers == part.best[rows, None])
            at_random = (is_real & np.take(part.may_show, numbers)) / np.take(part.sizes, rows)[:, None]
            every += share * ((1 - part.floor) * is_best + part.floor * at_random)
            scores = None if part.scores is None else is_best * part.scores[rows, None]
        return Play(decisions.at_logged_action(every), every, scores=scores)

    def of_logged_lists(self) -> Floats:
        """For each row, the chance that it shows all that the row's request did, each item in its position."""
        actions, requests = self._log.records.actions, self._log.records.requests
        assert requests is not None
        order, is_new = np.argsort(requests, kind="stable"), ~repeats(requests, actions)
        earlier = np.empty(len(order), int)  # how many items of the same request have been drawn before this one
        earlier[order] = np.arange(len(order)) - np.searchsorted(requests[order], requests[order])
        chances = np.zeros(requests.max() + 1)
        for share, part in self._parts:
            at_random = np.ones(len(chances))
            steps = (is_new & np.take(part.may_show, actions)) / np.maximum(part.sizes - earlier, 1)
            np.multiply.at(at_random, requests, steps)
            is_best = np.bincount(requests, part.best != actions) == 0
            chances += share * ((1 - part.floor) * is_best + part.floor * at_random)
        return chances[requests]


def target_of(player: Player, log: Log) -> Target:
    """The target for any player, whether it ranks or not."""
    if player.layout is None:
        return player_target(player, log)
    parts = parts_of(player) if isinstance(player, Trial) else [(1.0, player)]
    target = ListTarget(log, [(share, Showing.of(part, log)) for share, part in parts], player)
    return target.remade_by(lambda source: target_of(player, source.log))


def fixed_list(log: Log, items: Sequence[ActionId]) -> Target:
    """The ranker that shows these items in every request."""
    ranking, numbers = log.records.ranking, action_numbers(log, items)
    if ranking is None:
        raise InputError(f"The policy is a list, and {log.records.table.name} has none. Name --position.")
    if not len(numbers) == len(set(numbers)) == len(ranking.labels):
        raise InputError(f"A list must have {len(ranking.labels)} distinct items, one for each position, not {items}.")
    return ListTarget(log, [(1.0, Showing(np.array(numbers)[log.records.positions]))])


def listed_in_rows(log: Log, actions: Ints) -> Target | None:
    """The ranker that shows these actions in the log's rows. None unless each request's are known to be distinct."""
    if (requests := log.records.requests) is None or repeats(requests, actions).any():
        return None
    return ListTarget(log, [(1.0, Showing(actions))])


def _is_restricted(player: Player, log: Log) -> bool:
    return player.candidate_encoding is not None or log.catalogue is not None


def _lists(player: Player, log: Log, rows: Ints) -> Iterator[tuple[Ints, Floats]]:
    """The best lists in the sorted `rows`, as numbers of the log's actions, with their scores."""
    widest = widest_for(player) * (log.records.places if player.candidate_encoding else 1)
    batches = EncodedLog(log, player.encoding).batches(rows, widest)
    if _is_restricted(player, log):
        stock, numbers = stock_for(player, log)
        as_played = stock.reader(log, rows, numbers)
        for decisions in batches:
            listed = log.records.candidates(decisions.rows)
            places, scores = best_lists(player, decisions.features, as_played(listed))
            yield np.where(places == NO_CANDIDATE, places, np.take_along_axis(listed, places, 1)), scores
        return
    in_log = {id_text(action): number for number, action in enumerate(log.action_ids)}
    numbers = np.array([*(in_log.get(id_text(action), NO_CANDIDATE) for action in player.actions), NO_CANDIDATE])
    for decisions in batches:
        places, scores = best_lists(player, decisions.features, Candidates(len(player.actions)))
        yield numbers[places], scores


def _positions_for(player: Player, log: Log) -> Ints:
    """Each row's position as the player numbers them. They go by their names if those fit, and otherwise in order."""
    ranking, positions, name = log.records.ranking, log.records.positions, log.records.table.name
    if ranking is None or positions is None or player.layout is None:
        raise InputError(f"The policy ranks lists, and {name} has none. Name its positions with --position.")
    own = list(player.layout.labels)
    if set(ranking.labels) <= set(own):
        return np.array([own.index(label) for label in ranking.labels])[positions]
    if len(ranking.labels) != len(own):
        raise InputError(f"The policy fills the positions {own}, but {name} has {list(ranking.labels)}.")
    return positions
