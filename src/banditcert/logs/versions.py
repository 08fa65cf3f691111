"""The features that items had when each decision was made, where they have changed since."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.logs.contexts import ContextColumns


@dataclass(frozen=True, eq=False)
class Versions:
    """Every version of every item, in order of the items' numbers, and then of time. Times are whole numbers.

    Attributes:
        features: a table with a row for each version.
        items: (versions,) the number of its item.
        until: (versions,) it held for the decisions before this time. For the latest, that is after all of them.
        changing: the columns in which some item's versions differ.
    """

    features: ContextColumns
    items: Ints
    until: Ints
    changing: tuple[str, ...]

    def at(self, listed: Ints, times: Floats) -> Ints:
        """The version of each of the (rows, places) `listed` items at its row's time. Padding gets the first."""
        return np.searchsorted(self._keys, self._key(listed, times[:, None]), "right")

    def _key(self, items: Ints, times: Floats | Ints) -> Ints:
        """One number that sorts by the item, and then by the time."""
        return items.astype(np.int64) * self._span + times.astype(np.int64)

    @cached_property
    def _span(self) -> int:
        return int(self.until.max()) + 1

    @cached_property
    def _keys(self) -> Ints:
        return self._key(self.items, self.until)
