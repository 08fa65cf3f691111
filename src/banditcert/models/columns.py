"""Recovering a table's own columns from its encoded features, for models that take them as they are."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.errors import InputError
from banditcert.core.storage import State
from banditcert.features.encoding import Encoding
from banditcert.logs.limits import MAX_FEATURES
from banditcert.models.saved_arrays import saved_indices


@dataclass(frozen=True, eq=False)
class Columns:
    """Where an encoding put each number and each category. Recovered tables have the numbers first."""

    numbers: Ints  # each number's place among the features
    flags: Ints  # for each number, the place of the flag that says it is missing, or -1
    category_starts: Ints  # where each category's one-hot block starts
    category_sizes: Ints

    @classmethod
    def of(cls, encoding: Encoding) -> Self:
        numbers: list[int] = []
        flags, starts, sizes = [], [], []
        for feature, start, _ in encoding.layout:
            stop = start + feature.size + feature.flags_missing
            if feature.kind == "category" and feature.size:
                starts.append(start)
                sizes.append(feature.size)
            elif feature.size == 1 and feature.flags_missing:
                numbers.append(start)
                flags.append(start + 1)
            else:  # a vector's one flag does not say which number is missing, so it is a column of its own
                numbers.extend(range(start, stop))
                flags.extend([-1] * (stop - start))
        return cls(*(np.array(each, np.int64) for each in (numbers, flags, starts, sizes)))

    @classmethod
    def of_numbers(cls, count: int) -> Self:
        """For features that are all plain numbers."""
        return cls(np.arange(count), np.full(count, -1), np.empty(0, np.int64), np.empty(0, np.int64))

    @classmethod
    def side_by_side(cls, parts: list[tuple[Self, int]]) -> Self:
        """For several sets of features in one matrix. Each part comes with the place where it starts."""
        return cls(
            np.concatenate([part.numbers + start for part, start in parts]),
            np.concatenate([np.where(part.flags < 0, -1, part.flags + start) for part, start in parts]),
            np.concatenate([part.category_starts + start for part, start in parts]),
            np.concatenate([part.category_sizes for part, _ in parts]),
        )

    def __len__(self) -> int:
        return len(self.numbers) + len(self.category_sizes)

    def table(self, features: Floats) -> Floats:
        """(rows, columns). A missing number is NaN. Categories are numbered from 1, and an unknown one is 0."""
        numbers = features[:, self.numbers]
        flagged = np.flatnonzero(self.flags >= 0)
        numbers[:, flagged] = np.where(features[:, self.flags[flagged]] > 0, np.nan, numbers[:, flagged])
        if not len(self.category_sizes):
            return numbers
        places, codes = self._one_hot
        block_starts = self.category_sizes.cumsum() - self.category_sizes
        return np.hstack([numbers, np.add.reduceat(features[:, places] * codes, block_starts, axis=1)])

    @cached_property
    def _one_hot(self) -> tuple[Ints, Floats]:
        """The place of every one-hot feature, and the number of its category."""
        slots = np.concatenate([np.arange(size) for size in self.category_sizes])
        return self.category_starts.repeat(self.category_sizes) + slots, (slots + 1).astype(np.float32)

    def state(self) -> State:
        return State({}, {name: getattr(self, name) for name in self.__dataclass_fields__})

    @classmethod
    def from_state(cls, state: State, width: int) -> Self:
        """`width` is the number of encoded features."""
        numbers = saved_indices(state, "numbers", (None,), width)
        flags = saved_indices(state, "flags", numbers.shape, width, start=-1)
        starts = saved_indices(state, "category_starts", (None,), width)
        sizes = saved_indices(state, "category_sizes", starts.shape, MAX_FEATURES + 1, start=1)
        if (starts + sizes > width).any():
            raise InputError("The saved model is damaged: a category lies outside the features.")
        return cls(numbers, flags, starts, sizes)
