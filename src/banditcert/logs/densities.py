"""What a log's densities show of the actions that its logger did not take."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from banditcert.core.action_range import CELLS, ActionRange
from banditcert.core.arrays import Floats, Mask
from banditcert.logs.support import Support

_ROUNDING = 0.02  # of a density and of its integral, relative
_MARGIN = 0.9  # a density may dip a little between two logged actions
_FEWEST_VALUES = 50
_IMPLAUSIBLE = 12  # rows that a stretch with none would be expected to hold, beyond the log of their number


def support_of(
    values: Floats, densities: Floats, is_inside: Mask, step: float, least: float, cells: ActionRange, name: str
) -> tuple[Support, str | None]:
    """A floor under the logger's propensity in each cell, and a fault if the densities cannot be true.

    The floor is the declared `least` density, or is read from densities that depend on the action alone. The `values`
    are rounded to `step`. Those that are not inside the range lie on its ends, and have no weight.
    """
    floors, source, fault = np.full(CELLS, least), "minimum" if least else "unknown", None
    if (curve := _one_curve(values[is_inside], densities[is_inside])) is not None:
        points, heights = curve
        masses = np.diff(points) * (heights[1:] + heights[:-1]) / 2
        is_hole = masses > masses.sum() * (math.log(len(points)) + _IMPLAUSIBLE) / len(points)
        total = masses[~is_hole].sum() + step * (heights[0] + heights[-1]) / 2 + 1 - is_inside.mean()
        # A little of the logger's play lies beyond the outermost rows.
        if -_ROUNDING - _IMPLAUSIBLE / len(points) < total - 1 < _ROUNDING:
            floors, source = np.maximum(floors, _MARGIN * _lowest_by_cell(points, heights, cells)), "curve"
        # Above 1, each context may have drawn from its own part of the curve. The share on the ends is too rough.
        elif total < 1 and is_inside.all() and not is_hole.any():
            fault = (
                f"The densities in {name!r} depend on the action alone, but add up to {total:.3g} over its range, and "
                "not to 1. They must be per unit of the action. If draws outside the range were drawn again or "
                "dropped, divide the densities by the chance of a draw inside it."
            )
    floors[cells.cells_of(values[~is_inside])] = 0
    propensities = np.minimum(floors * cells.width, 0.5)
    return Support(source, minimum=float(propensities.min()), floors=propensities), fault  # type: ignore[arg-type]


def _one_curve(values: Floats, densities: Floats) -> tuple[Floats, Floats] | None:
    """The distinct actions and the density at each, unless some row's density stands apart from its neighbours'."""
    points, kinds, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(points) < _FEWEST_VALUES:
        return None
    heights = np.bincount(kinds, densities) / counts
    before, _, after = sliding_window_view(np.pad(heights, 1, "edge"), 3).T
    # A curve rises or falls steadily, but for a few peaks. A logger that heeds the context leaves spikes everywhere.
    is_spike = (
        np.maximum(heights - np.maximum(before, after), np.minimum(before, after) - heights) > _ROUNDING * heights
    )
    # Rows with one rounded action may have been drawn anywhere between its neighbours.
    room = np.abs(after - before) + _ROUNDING * heights
    if is_spike.any() or (np.abs(densities - heights[kinds]) > room[kinds]).any():
        return None
    return points, heights


def _lowest_by_cell(points: Floats, heights: Floats, cells: ActionRange) -> Floats:
    """The curve's lowest in each cell, or 0 where the logged actions do not cover the cell closely."""
    edges = np.linspace(cells.low, cells.high, CELLS + 1)
    firsts, lasts = np.searchsorted(points, edges[:-1], "right") - 1, np.searchsorted(points, edges[1:])
    lowest = np.zeros(CELLS)
    for cell, (first, last) in enumerate(zip(firsts, lasts, strict=True)):
        if first >= 0 and last < len(points) and np.diff(points[first : last + 1]).max() <= 1.01 * cells.width:
            lowest[cell] = heights[first : last + 1].min()
    return lowest
