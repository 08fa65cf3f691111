"""Logged decisions, in the one form that learners, policies and certificates take them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from banditcert.core.arrays import Floats, Ints, Mask
from banditcert.core.batching import RowBatch
from banditcert.core.matrices import Matrix

NO_CANDIDATE = -1  # pads a short list


@dataclass(frozen=True)
class Candidates(RowBatch):
    """What each of n rows may choose among. Each candidate has a place in its row.

    Attributes:
        action_count: K. Actions are numbered from 0, and K itself stands for any action that a policy has not met.
        listed: (n, places) the number of the action in each place, or NO_CANDIDATE. If it is None, every row has all
            K actions, and their places are their numbers.
        features: (n, places, e) for a model that reads them: the item's features, and then its pair's with the row.
        keys: (n, places) with `features`, a hash by which the model knows an item again.
    """

    action_count: int
    listed: Ints | None = None
    features: Floats | None = None
    keys: Ints | None = None

    @property
    def width(self) -> int:
        """The number of places in a row."""
        return self.action_count if self.listed is None else self.listed.shape[1]

    @property
    def numbers(self) -> Ints:
        """The number of the action in each place. Where all rows are alike, one row stands for them."""
        return np.arange(self.action_count)[None] if self.listed is None else self.listed

    @property
    def is_real(self) -> Mask:
        """Which of `numbers` are candidates, and not padding."""
        return self.numbers != NO_CANDIDATE

    @property
    def are_all_offered(self) -> bool:
        """Whether every row may choose any action."""
        return self.width == self.action_count and bool(self.is_real.all())

    @property
    def is_scored(self) -> Mask:
        """Which of those a model can score. It must have met the action, or be given its features."""
        return self.is_real & ((self.numbers < self.action_count) | (self.features is not None))

    def pick(self, table: Floats) -> Floats:
        """From an (n, K) table of all the actions, each row's entries for its candidates. Other places get 0."""
        if self.listed is None:
            return table
        is_known = self.is_real & (self.listed < self.action_count)
        return np.take_along_axis(table, self.listed * is_known, 1) * is_known


@dataclass(frozen=True, kw_only=True)
class Decisions(RowBatch):
    """A batch of a log's rows. It knows nothing of the file that they came from.

    Attributes:
        rows: (n,) their positions in the log.
        features: (n, d) the encoded contexts, as a NumPy array or a SciPy `csr_array`.
        candidates: what each row could choose among.
        actions: (n,) the number of the action that was taken.
        propensities: (n,) the probability with which the logging policy took it.
        rewards: (n,) scaled to [0, 1], where higher is better.
        distribution: (n, places) the logging policy's probability of every candidate, if it is known and was asked for.
        users: (n,) a number for the user behind each row, where users repeat.
        counts: (n,) in proportion to how many decisions each row stands for, in a log or a sample that favours some.
    """

    rows: Ints
    features: Matrix
    candidates: Candidates
    actions: Ints
    propensities: Floats
    rewards: Floats
    distribution: Floats | None = None
    users: Ints | None = None
    counts: Floats | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def action_count(self) -> int:
        return self.candidates.action_count

    def total(self, values: Floats | float = 1.0) -> float:
        """The sum of a value for each row, in which each has its `counts`."""
        if self.counts is None:
            return float(np.sum(values)) if np.ndim(values) else float(values) * len(self)
        return float(np.sum(values * self.counts))

    @cached_property
    def places(self) -> Ints:
        """(n,) the place of the action that was taken among its row's candidates."""
        listed = self.candidates.listed
        return self.actions if listed is None else (listed == self.actions[:, None]).argmax(1)

    def at_logged_action(self, table: Floats) -> Floats:
        """From an (n, places) table, each row's entry for the action that was taken."""
        if table.flags.f_contiguous and len(table) == len(self):
            return table.ravel("F").take(self._cells_by_column)
        return table[np.arange(len(self)), self.places]

    @cached_property
    def _cells_by_column(self) -> Ints:
        return self.places * len(self) + np.arange(len(self))


class DecisionSource(Protocol):
    """A log that can be read as decisions, any number of times."""

    def batches(self, rows: Ints, widest: int = 1, with_distribution: bool = False) -> Iterator[Decisions]:
        """The sorted `rows`, in batches small enough to leave room for `widest` numbers a row."""
