"""Every draw of a contextual bandit, and the log that they make."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from banditcert.core.arrays import Array, Floats, Ints
from banditcert.core.errors import InputError
from banditcert.core.storage import State
from banditcert.logs.limits import MAX_ACTIONS
from banditcert.logs.log import Log
from banditcert.online.contextual.inventory import Inventory
from banditcert.online.contextual.schema import Row, Schema


class Draw(NamedTuple):
    context: Row
    candidates: Ints  # their numbers in the inventory
    probabilities: Floats  # of each candidate
    pairs: Floats  # (candidates, features of a pair). There may be no such features
    place: int  # of the chosen one among the candidates


@dataclass
class History:
    """The draws in their order, so that a ticket's id is its place. A reward is NaN until it comes."""

    schema: Schema
    draws: list[Draw] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)

    def add(self, draw: Draw, schema: Schema) -> None:
        self.schema = schema
        self.draws.append(draw)
        self.rewards.append(np.nan)

    def checked_pairs(self, pair_features: Any, count: int) -> Floats:
        """The user's features of a context with each of its `count` candidates, as (count, features)."""
        pairs = np.empty((count, 0))
        if pair_features is not None:
            values = Schema().admit({"pair_features": pair_features}, "pair_features")[1][0]
            if not isinstance(values, np.ndarray) or np.shape(pair_features)[:1] != (count,):
                raise InputError(f"pair_features must have a number or a list for each of the {count} candidates.")
            pairs = values.reshape(count, -1)
        if self.draws and pairs.shape[1] != (width := self.draws[0].pairs.shape[1]):
            raise InputError(f"Every draw must have as many pair_features as the first: {width} for each candidate.")
        return pairs

    def settled_before(self, end: int) -> Ints:
        """The draws before `end` that have their reward."""
        return np.flatnonzero(~np.isnan(self.rewards[:end]))

    def mature(self, open_ids: Sequence[int]) -> Ints:
        """The settled draws, up to where most tickets are still open.

        Beyond that point only the quickest feedback has come, which is seldom typical. A few stragglers before it do
        little harm to a model, and waiting for them could stop all learning.
        """
        votes = np.ones(len(self.draws), np.int64)
        votes[list(open_ids)] = -1
        return self.settled_before(int(votes.cumsum().argmax()) + 1)

    def log(self, rows: Ints, inventory: Inventory, reward_range: tuple[float, float]) -> Log:
        """The log of these settled draws. A row's time is its ticket's id."""
        draws, ids = [self.draws[row] for row in rows], inventory.ids
        everything, has_pairs = np.arange(len(ids)), bool(draws[0].pairs.size)
        has_lists = has_pairs or not all(np.array_equal(draw.candidates, everything) for draw in draws)
        has_catalogue = has_lists or inventory.schema.fields is not None or len(ids) > MAX_ACTIONS
        probabilities = [draw.probabilities for draw in draws]
        # As text, since ids may be of mixed types, and a log matches them by their spelling.
        texts = np.array(list(map(str, ids)), object)
        are_texts = any(isinstance(action, str) for action in ids) or len(set(map(type, ids))) > 1
        names = texts if are_texts else np.array(ids)
        return Log(
            self.schema.table("the contexts", [draw.context for draw in draws]),
            names[[draw.candidates[draw.place] for draw in draws]],
            np.array(self.rewards)[rows],
            probabilities if has_lists else np.array(probabilities),
            action_ids=None if has_catalogue else ids,
            reward_range=reward_range,
            times=rows,
            items=inventory.catalogue() if has_catalogue else None,
            candidates=[names[draw.candidates] for draw in draws] if has_lists else None,
            pair_features=[draw.pairs.tolist() for draw in draws] if has_pairs else None,
        )

    def state(self) -> State:
        draws = self.draws
        arrays: dict[str, Array] = {
            "rewards": np.array(self.rewards),
            "places": np.array([draw.place for draw in draws], np.int32),
            "sizes": np.array([len(draw.candidates) for draw in draws], np.int32),
        }
        for name in ("candidates", "probabilities", "pairs"):
            arrays[name] = np.concatenate([getattr(draw, name) for draw in draws] or [[]])
        if not arrays["pairs"].size:
            del arrays["pairs"]
        return State({}, arrays).with_part("contexts", self.schema.state([draw.context for draw in draws]))

    @classmethod
    def from_state(cls, state: State, action_count: int) -> Self:
        rewards, places, sizes, candidates, probabilities = (
            state.arrays[name] for name in ("rewards", "places", "sizes", "candidates", "probabilities")
        )
        pairs = state.arrays.get("pairs", np.empty((len(candidates), 0)))
        schema, contexts = Schema.from_state(state.part("contexts"), len(rewards))
        if not (
            len(rewards) == len(places) == len(sizes)
            and sizes.sum() == len(candidates) == len(probabilities) == len(pairs)
            and ((places >= 0) & (places < sizes)).all()
            and ((candidates >= 0) & (candidates < action_count) & (probabilities > 0) & (probabilities <= 1)).all()
        ):
            raise InputError("its draws do not fit together")
        spans = [slice(end - size, end) for end, size in zip(sizes.cumsum().tolist(), sizes.tolist(), strict=True)]
        draws = [
            Draw(context, candidates[span], probabilities[span], pairs[span], place)
            for context, span, place in zip(contexts, spans, places.tolist(), strict=True)
        ]
        return cls(schema, draws, rewards.tolist())
