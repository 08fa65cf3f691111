"""Logged decisions in the form that learners and certificates take them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.matrices import Matrix, stack_rows


@dataclass(frozen=True, kw_only=True)
class Decisions:
    """A batch of a log's rows. It knows nothing of the file that they came from.

    Attributes:
        rows: (n,) their positions in the log.
        features: (n, d) the encoded contexts, as a NumPy array or a SciPy `csr_array`.
        action_count: K, the number of actions that each row could choose among, or the most that any could.
        actions: (n,) the place of the one that was taken, from 0 to K - 1.
        propensities: (n,) the probability with which the logging policy took it.
        rewards: (n,) scaled to [0, 1], where higher is better.
        distribution: (n, K) the logging policy's probability of every action, where that is known and was asked for.
        users: (n,) a number for the user behind each row, where users repeat.
        candidates: (n, K) the number of the action in each place, or -1 where the place is empty. If it is None,
            every row has the same K actions, and their places are their numbers.
        counts: (n,) how many of the logger's decisions each row stands for, where rows were picked by their action.
            `propensities` and `distribution` are then those among the picked rows.
    """

    rows: Ints
    features: Matrix
    action_count: int
    actions: Ints
    propensities: Floats
    rewards: Floats
    distribution: Floats | None = None
    users: Ints | None = None
    candidates: Ints | None = None
    counts: Floats | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, places: slice | Ints) -> Self:
        """The decisions at these places in the batch."""
        return replace(self, **{name: value[places] for name, value in vars(self).items() if np.ndim(value)})

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        """One or more batches of the same log, one after another."""
        arrays = [name for name, value in vars(batches[0]).items() if np.ndim(value)]
        joined: dict[str, Any] = {name: stack_rows([vars(each)[name] for each in batches]) for name in arrays}
        return replace(batches[0], **joined)

    @property
    def action_numbers(self) -> Ints:
        """(n,) the number of each action that was taken, among all of the log's."""
        return self.actions if self.candidates is None else self.candidates[np.arange(len(self)), self.actions]

    def by_place(self, table: Floats) -> Floats:
        """From a table with a column for each of the log's actions, the (n, K) entries of each row's candidates."""
        if self.candidates is None:
            return table
        return np.take_along_axis(table, self.candidates, 1) * (self.candidates >= 0)

    def at_logged_action(self, table: Floats) -> Floats:
        """From an (n, K) table, each row's entry for the action that was taken."""
        return table[np.arange(len(self)), self.actions]


class DecisionSource(Protocol):
    """A log that can be read as decisions, any number of times."""

    def batches(self, rows: Ints, widest: int = 1, with_distribution: bool = False) -> Iterator[Decisions]:
        """The sorted `rows`, in batches small enough to leave room for `widest` numbers a row."""
