"""Batches of rows: cutting and joining them, and reading two streams of the same rows in step."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from banditcert.core.arrays import Array, Ints, Mask
from banditcert.core.matrices import stack_rows


@dataclass(frozen=True)
class RowBatch:
    """The base of a dataclass whose arrays, and any batches within it, have an entry for each of the same rows."""

    def __getitem__(self, rows: slice | Ints | Mask) -> Self:
        return replace(self, **{name: values[rows] for name, values in self._by_row().items()})

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        """One or more batches of the same log, one after another."""
        joined: dict[str, Any] = {}
        for name, first in batches[0]._by_row().items():
            parts = [getattr(batch, name) for batch in batches]
            joined[name] = first.joined(parts) if isinstance(first, RowBatch) else stack_rows(parts)
        return replace(batches[0], **joined)

    def _by_row(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: each for name, each in values.items() if isinstance(each, RowBatch) or np.ndim(each)}


def in_step(batches: Iterator[Array]) -> Callable[[int], Array]:
    """Return a function that gives the next `count` rows of these batches each time it is called."""
    spare: list[Array] = []

    def take(count: int) -> Array:
        while not spare or sum(map(len, spare)) < count:
            spare.append(next(batches))
        taken, rest = np.split(np.concatenate(spare) if len(spare) > 1 else spare[0], [count])
        spare[:] = [rest] if len(rest) else []
        return taken

    return take
