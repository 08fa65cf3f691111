"""Logged decisions in the form that learners and certificates take them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from banditcert.core.arrays import Floats, Ints


@dataclass(frozen=True, kw_only=True)
class Decisions:
    """A batch of a log's rows. It knows nothing of the file that they came from.

    Attributes:
        rows: (n,) their positions in the log.
        features: (n, d) the encoded contexts.
        action_count: K, the number of actions that each row could choose among.
        actions: (n,) the one that was taken, from 0 to K - 1.
        propensities: (n,) the probability with which the logging policy took it.
        rewards: (n,) scaled to [0, 1], where higher is better.
        distribution: (n, K) the logging policy's probability of every action, where that is known and was asked for.
        users: (n,) a number for the user behind each row, where users repeat.
    """

    rows: Ints
    features: Floats
    action_count: int
    actions: Ints
    propensities: Floats
    rewards: Floats
    distribution: Floats | None = None
    users: Ints | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, places: slice | Ints) -> Self:
        """The decisions at these places in the batch."""
        return replace(self, **{name: value[places] for name, value in vars(self).items() if np.ndim(value)})

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        """One or more batches of the same log, one after another."""
        arrays = [name for name, value in vars(batches[0]).items() if np.ndim(value)]
        joined: dict[str, Any] = {name: np.concatenate([vars(each)[name] for each in batches]) for name in arrays}
        return replace(batches[0], **joined)

    def at_logged_action(self, table: Floats) -> Floats:
        """From an (n, K) table, each row's entry for the action that was taken."""
        return table[np.arange(len(self)), self.actions]


class DecisionSource(Protocol):
    """A log that can be read as decisions, any number of times."""

    def batches(self, rows: Ints, widest: int = 1, with_distribution: bool = False) -> Iterator[Decisions]:
        """The sorted `rows`, in batches small enough to leave room for `widest` numbers a row."""
