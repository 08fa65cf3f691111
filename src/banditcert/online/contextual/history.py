"""The latest draws of a contextual bandit, and the log that they make."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from banditcert.core.arrays import Array, Floats, Ints, Mask
from banditcert.core.checks import require, whole_number
from banditcert.core.errors import InputError
from banditcert.core.storage import State
from banditcert.logs.limits import MAX_ACTIONS
from banditcert.logs.log import Log
from banditcert.online.contextual.cells import bytes_of
from banditcert.online.contextual.inventory import Inventory
from banditcert.online.contextual.schema import Row, Schema

KEEP, FEWEST_KEPT = 100_000, 100
_DRAW_BYTES = 4096  # a larger draw counts as several
_SLACK = 1.125  # so that draws are forgotten in batches
_DRAW = np.dtype([("id", np.int64), ("reward", np.float64), ("place", np.int32), ("load", np.int32)])


class Draw(NamedTuple):
    context: Row
    candidates: Ints  # their numbers in the inventory
    probabilities: Floats  # of each candidate
    pairs: Floats  # (candidates, features of a pair). There may be no such features
    place: int  # of the chosen one among the candidates


class History:
    """The latest `keep` settled draws and the open ones among and after them, in order. An absent reward is NaN.

    They lie in arrays with room to spare, since Python objects would take several times the memory.

    Attributes:
        start: the id before which every draw is forgotten.
        forgotten: how many settled draws that leaves out.
    """

    def __init__(self, schema: Schema, keep: int) -> None:
        self.schema, self.keep = schema, whole_number(keep, "keep", FEWEST_KEPT)
        self.start = self.forgotten = 0
        self._count = self._closed_load = 0
        self._pair_width: int | None = None
        self._draws, self._offers = np.empty(0, _DRAW), np.empty(0, object)  # an offer is the bytes of its candidates
        self._contexts = [field.storage(0) for field in schema.fields or ()]

    @property
    def rewards(self) -> Floats:
        return self._draws["reward"][: self._count]

    @property
    def _ids(self) -> Ints:
        return self._draws["id"][: self._count]

    @property
    def _candidate(self) -> np.dtype[np.void]:
        return np.dtype([("number", "i4"), ("probability", "f8"), ("pairs", "f8", (self._pair_width or 0,))])

    def add(self, ticket_id: int, draw: Draw, schema: Schema, item_bytes: int) -> None:
        """`item_bytes` is the size of the features that this draw replaced, which are kept as long as it is."""
        if (row := self._count) == len(self._draws):
            self._rearrange(np.arange(row))
        if schema is not self.schema:  # a column that was empty so far has shown its kind
            earlier = dict(zip(self.schema.fields or (), self._contexts, strict=True))
            self._contexts = [
                earlier[field] if field in earlier else field.storage(len(self._draws)) for field in schema.fields or ()
            ]
        self.schema, self._pair_width = schema, draw.pairs.shape[1]
        offer = np.empty(len(draw.candidates), self._candidate)
        offer["number"], offer["probability"], offer["pairs"] = draw.candidates, draw.probabilities, draw.pairs
        size = offer.nbytes + sum(map(bytes_of, draw.context)) + item_bytes
        load = min(1 + size // _DRAW_BYTES, self.keep // FEWEST_KEPT)
        self._draws[row], self._offers[row] = (ticket_id, np.nan, draw.place, load), offer.tobytes()
        for column, cell in zip(self._contexts, draw.context, strict=True):
            column[row] = cell
        self._count += 1

    def close(self, ticket_id: int, reward: float, open_ids: Collection[int]) -> None:
        """Record a reward, or NaN for one that will never come. If there is then too much, forget the oldest draws."""
        if ticket_id < self.start:
            self.forgotten += not np.isnan(reward)
            return
        draw = self._draws[self._first_from(ticket_id)]
        draw["reward"] = reward
        self._closed_load += int(draw["load"])
        if self._closed_load <= _SLACK * self.keep:
            return
        is_settled = ~np.isnan(self.rewards)
        loads = self._draws["load"][: self._count] * is_settled
        is_recent = loads[::-1].cumsum()[::-1] <= self.keep
        if not is_recent[0]:
            self.start = int(self._ids[~is_recent][-1]) + 1
        self.forgotten += int((is_settled & ~is_recent).sum())
        self._closed_load = int(loads[is_recent].sum())
        self._rearrange(np.flatnonzero(is_recent & (is_settled | self._is_among(open_ids))))

    def checked_pairs(self, pair_features: Any, count: int) -> Floats:
        """The user's features of a context with each of its `count` candidates, as (count, features)."""
        pairs = np.empty((count, 0))
        if pair_features is not None:
            values = Schema().admit({"pair_features": pair_features}, "pair_features")[1][0]
            if not isinstance(values, np.ndarray) or np.shape(pair_features)[:1] != (count,):
                raise InputError(f"pair_features must have a number or a list for each of the {count} candidates.")
            pairs = values.reshape(count, -1)
        if (width := self._pair_width) not in (None, pairs.shape[1]):
            raise InputError(f"Every draw must have as many pair_features as the first: {width} for each candidate.")
        return pairs

    def settled_before(self, ticket_id: int, since: int = 0) -> Ints:
        """The rows before that ticket, and from the ticket `since`, that have their reward."""
        first = self._first_from(since)
        return first + np.flatnonzero(~np.isnan(self.rewards[first : self._first_from(ticket_id)]))

    def mature(self, open_ids: Collection[int]) -> Ints:
        """The settled rows, up to where most tickets are still open.

        Beyond that point only the quickest feedback has come, which is seldom typical. A few stragglers before it do
        little harm to a model, and waiting for them could stop all learning.
        """
        votes = np.where(self._is_among(open_ids), -1, 1)
        return self.settled_before(self._ids[votes.cumsum().argmax()] + 1)

    def log(
        self, rows: Ints, inventory: Inventory, reward_range: tuple[float, float], group: str | bool | None = None
    ) -> Log:
        """The log of these settled rows. A row's time is its ticket's id. `group` is as in `ContextualBandit.log`."""
        contexts = {name: column[rows] for name, column in zip(self.schema.names, self._contexts, strict=True)}
        require(group in (None, False, *contexts), "group", group, "a column of the contexts, or False")
        ids, (listed, sizes) = tuple(inventory.ids), self._listed(rows)
        starts = sizes.cumsum() - sizes
        is_whole = (sizes == len(ids)).all() and (listed["number"].reshape(len(rows), -1) == np.arange(len(ids))).all()
        has_lists = bool(self._pair_width) or not is_whole
        has_catalogue = has_lists or inventory.schema.fields is not None or len(ids) > MAX_ACTIONS
        # As text, since ids may be of mixed types, and a log matches them by their spelling.
        texts = np.array(list(map(str, ids)), object)
        are_texts = any(isinstance(action, str) for action in ids) or len(set(map(type, ids))) > 1
        names = texts if are_texts else np.array(ids)

        def by_row(values: Array) -> list[Array]:
            return np.split(np.ascontiguousarray(values), starts[1:])

        return Log(
            self.schema.table("the contexts", len(rows), list(contexts.values())),
            names[listed["number"][starts + self._draws["place"][rows]]],
            self.rewards[rows],
            by_row(listed["probability"]) if has_lists else listed["probability"].reshape(len(rows), -1).copy(),
            action_ids=None if has_catalogue else ids,
            reward_range=reward_range,
            groups=contexts[group] if isinstance(group, str) else group,
            times=self._ids[rows],
            # Each row is a draw of its own and none was sampled away, whatever the contexts' columns are called.
            weights=False,
            positions=False,
            items=inventory.catalogue(self._ids[rows]) if has_catalogue else None,
            candidates=by_row(names[listed["number"]]) if has_lists else None,
            pair_features=[pairs.tolist() for pairs in by_row(listed["pairs"])] if self._pair_width else None,
        )

    def state(self) -> State:
        rows = np.arange(self._count)
        listed, sizes = self._listed(rows)
        arrays = {f"{name}s": self._draws[name][rows] for name in ("id", "reward", "place")}
        arrays |= {"sizes": sizes, "candidates": listed["number"], "probabilities": listed["probability"]}
        arrays |= {"pairs": listed["pairs"]} if self._pair_width else {}
        settings = {"keep": self.keep, "start": self.start, "forgotten": self.forgotten, "pairs": self._pair_width}
        return State(settings, arrays).with_part("contexts", self.schema.state([each[rows] for each in self._contexts]))

    @classmethod
    def from_state(cls, state: State, inventory: Inventory, issued: int, open_ids: Collection[int]) -> Self:
        ids, rewards, places, sizes, candidates, probabilities = (
            state.arrays[name] for name in ("ids", "rewards", "places", "sizes", "candidates", "probabilities")
        )
        pairs = state.arrays.get("pairs", np.empty((len(candidates), 0)))
        schema, contexts = Schema.from_state(state.part("contexts"), len(rewards))
        history = cls(schema, state.settings["keep"])
        history.start, history.forgotten = (whole_number(state.settings[key], key, 0) for key in ("start", "forgotten"))
        history._pair_width = None if state.settings["pairs"] is None else pairs.shape[1]
        if not (
            len(ids) == len(rewards) == len(places) == len(sizes)
            and (np.diff(ids, prepend=history.start - 1, append=issued) > 0).all()
            and np.isin([each for each in open_ids if each >= history.start], ids).all()
            and sizes.sum() == len(candidates) == len(probabilities) == len(pairs)
            and ((places >= 0) & (places < sizes)).all()
            and (
                (candidates >= 0) & (candidates < len(inventory.ids)) & (probabilities > 0) & (probabilities <= 1)
            ).all()
        ):
            raise InputError("its draws do not fit together")
        item_bytes = Counter[int]()
        for version in inventory.earlier:
            item_bytes[version.until] += version.size
        for ticket_id, context, end, size, place in zip(ids, contexts, sizes.cumsum(), sizes, places, strict=True):
            span = slice(end - size, end)
            draw = Draw(context, candidates[span], probabilities[span], pairs[span], place)
            history.add(ticket_id, draw, schema, item_bytes[ticket_id])
        history.rewards[:] = rewards
        history._closed_load = int(history._draws["load"][: len(ids)][~history._is_among(open_ids)].sum())
        return history

    def _first_from(self, ticket_id: int) -> int:
        return bisect_left(self._ids, ticket_id)  # np.searchsorted would first copy the ids

    def _is_among(self, ids: Collection[int]) -> Mask:
        return np.isin(self._ids, np.fromiter(ids, np.int64))

    def _listed(self, rows: Ints) -> tuple[Array, Ints]:
        """The candidates of all these rows, and how many each row has."""
        offers: Sequence[bytes] = self._offers[rows].tolist()
        sizes = np.fromiter(map(len, offers), np.int64) // self._candidate.itemsize
        return np.frombuffer(b"".join(offers), self._candidate), sizes

    def _rearrange(self, rows: Ints) -> None:
        """Keep just these rows, and make room for an eighth as many again."""

        def moved(column: Array) -> Array:
            return np.concatenate([column[rows], np.empty((len(rows) // 8 + 1, *column.shape[1:]), column.dtype)])

        self._draws, self._offers, *self._contexts = map(moved, (self._draws, self._offers, *self._contexts))
        self._count = len(rows)
