"""The checks of a continuous action. One cell holds too few rows to show anything, so they look at stretches."""

import numpy as np

from banditcert.certification.checks.alarms import ODDS, at, evidence_above_one, is_alarming
from banditcert.core.action_range import CELLS
from banditcert.core.sampling import thinned
from banditcert.core.seeds import stream
from banditcert.logs.log import Log

# Each is its first cell and its number of cells. Those of one length overlap by half.
_STRETCHES = [(start, size) for size in (100, 50, 20, 10) for start in range(0, CELLS - size + 1, size // 2)]
_MOST_ROWS = 200_000


def overlogged_stretch(log: Log, copies: int) -> str | None:
    """Whether some stretch of the range is taken more often than its densities allow."""
    records, cells = log.records, log.spec.cells
    assert cells is not None
    rows = thinned(np.arange(len(log)), _MOST_ROWS, stream(0, "stretches"))
    actions, weights = records.actions[rows], 1 / log.propensities[rows]
    users, counts = at(records.groups, rows), at(records.weights, rows)
    for start, size in _STRETCHES:
        ratios = ((start <= actions) & (actions < start + size)) * weights / size
        excess = float(np.average(ratios, weights=counts))
        if excess > 1 and is_alarming([evidence_above_one(ratios, users, counts) / copies], ODDS * len(_STRETCHES)):
            low, high = (cells.low + cells.width * edge for edge in (start, start + size))
            return (
                f"Actions from {low:g} to {high:g} were taken {excess:.3g} times as often as their densities say. The "
                f"column {log.spec.propensity!r} must hold the logger's density at the action that it took, per unit "
                f"of {log.spec.action!r}. Check that no rows were filtered out, and that no value was set by a rule."
            )
    return None
