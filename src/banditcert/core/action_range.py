"""The range of a continuous action, such as a price or a dose, cut into equal cells.

A policy draws a cell as it would any action, and then draws evenly within it. Its density at a logged action, over the
logger's, is then its probability of that cell over the logger's density × the cells' width. So with that product as
the propensity, every weight and outcome is exact, and nothing else needs to know that the action is continuous.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from banditcert.core.arrays import Floats, Ints

CELLS = 100
# A single value has no density, so no log can judge it. It is judged as a band of this many cells.
NARROW_BAND = 4


@dataclass(frozen=True)
class ActionRange:
    low: float
    high: float

    @property
    def width(self) -> float:
        """Of a cell."""
        return (self.high - self.low) / CELLS

    @cached_property
    def ids(self) -> tuple[float, ...]:
        """The cells' middles, which are their ids as actions."""
        return tuple(float(f"{self.low + (cell + 0.5) * self.width:.14g}") for cell in range(CELLS))

    def cells_of(self, values: Floats) -> Ints:
        return ((values - self.low) / self.width).astype(np.int32).clip(0, CELLS - 1)

    def drawn_within(self, ids: Floats, probabilities: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Actions and their densities, from the cells that were drawn and their probabilities."""
        values = ids + self.width * (rng.random(len(ids)) - 0.5)
        return values.clip(self.low, self.high), probabilities / self.width

    def narrow_band_starts(self, values: Floats) -> Ints:
        """The first cell of the narrow band that is most nearly centred on each value."""
        return np.rint((values - self.low) / self.width - NARROW_BAND / 2).astype(int).clip(0, CELLS - NARROW_BAND)

    def narrow_band_in_words(self, value: float) -> str:
        start = self.low + self.width * int(self.narrow_band_starts(np.array(value)))
        return f"{start:.10g} to {start + NARROW_BAND * self.width:.10g}"


def even_over_bands(starts: Ints, band: int, count: int = CELLS) -> Floats:
    """(rows, count) probabilities that are even over `band` neighbouring cells, from each row's start."""
    offsets = np.arange(count) - starts[:, None]
    return ((offsets >= 0) & (offsets < band)) / band


def interpolation(knots: Floats) -> Floats:
    """The (knots, cells) matrix that takes values at these places among the cells to values at every cell."""
    return np.array([np.interp(np.arange(CELLS), knots, one) for one in np.eye(len(knots))])


def best_bands(scores: Floats, band: int) -> Floats:
    """The same over the neighbouring cells whose scores add up to most."""
    totals = np.pad(scores.cumsum(1), ((0, 0), (1, 0)))
    return even_over_bands((totals[:, band:] - totals[:, :-band]).argmax(1), band, scores.shape[1])
