"""Adding up what was tallied in separate pieces of a log."""

import copy
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self, TypeVar

from banditcert.core.arrays import Floats, Ints

Tallied = TypeVar("Tallied")


def added(first: Any, second: Any) -> Any:
    """Tuples are added by place, dicts by key and sets by union. None is nothing, and the rest have their own `+`."""
    if first is None or second is None:
        return second if first is None else first
    if isinstance(first, tuple):
        return tuple(added(*pair) for pair in zip(first, second, strict=True))
    if isinstance(first, dict):
        return {key: added(first.get(key), second.get(key)) for key in first | second}
    return first | second if isinstance(first, set) else first + second


def total(tallies: Iterable[Tallied]) -> Tallied:
    """Their sum, which is None if there are none."""
    return reduce(added, tallies, None)


class Sums:
    """The base of a tally whose attributes add up, but for its `settings`, which are the same in every piece."""

    settings: tuple[str, ...] = ()

    def __add__(self, other: Self) -> Self:
        summed = copy.copy(self)
        for name in vars(self).keys() - self.settings:
            setattr(summed, name, added(getattr(self, name), getattr(other, name)))
        return summed


@dataclass(frozen=True)
class Span:
    """The lowest and the highest of some numbers."""

    low: float = math.inf
    high: float = -math.inf

    @classmethod
    def of(cls, values: Floats | Ints) -> Self:
        return cls(float(values.min()), float(values.max())) if len(values) else cls()

    def __add__(self, other: Self) -> Self:
        return type(self)(min(self.low, other.low), max(self.high, other.high))
