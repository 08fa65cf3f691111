"""Reading a log whose action is continuous, and whose logger is known by its density."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from banditcert.core.action_range import CELLS, ActionRange
from banditcert.core.arrays import Floats
from banditcert.core.errors import InputError
from banditcert.core.progress import progress
from banditcert.core.seeds import stream
from banditcert.logs.catalogue import Catalogue
from banditcert.logs.cells import Batch
from banditcert.logs.densities import support_of
from banditcert.logs.ids import ActionId
from banditcert.logs.limits import MAX_ACTIONS
from banditcert.logs.records import Records, read_records, read_rewards
from banditcert.logs.spec import LogSpec, flag
from banditcert.logs.support import Support
from banditcert.logs.tables import Table

# A logger that clips its draws takes an end of the range with a chance, and so with no finite density. No policy here
# ever plays just that value, so such a row's weight is 0. It still counts towards the logger's own reward.
ON_AN_END = 1e12
_NEGLIGIBLE_STEP = 1e-3  # of a cell's width
_HEAD_ROWS, _MANY_VALUES = 4 * MAX_ACTIONS, 100
WAY_FORWARD = (
    "If the action is continuous, as a price or a dose is, give its range with --action-range LO HI, and the column of "
    "the logger's probability density at each logged action with --density COL. With no density, a log cannot show "
    "what other values would have earned: draw them at random from now on, and record it."
)


def with_density(table: Table, spec: LogSpec) -> LogSpec:
    """The spec, in which a continuous action's column of densities is the one of propensities."""
    if spec.action_range is None:
        if given := [name for name in ("density", "min_density") if getattr(spec, name) is not None]:
            raise InputError(
                f"{flag(given[0])} needs --action-range LO HI: the lowest and highest action that could be taken."
            )
        return spec
    if table.vw_format:
        raise InputError(f"{table.name}: continuous actions are read from tables, and not from VW's formats.")
    named = table.find(spec.propensity or "") if "propensity" in spec.stated else None
    if (name := spec.density or named or table.find("density")) is None:
        raise InputError(f"{table.name} has no column 'density'. {WAY_FORWARD} {table.describe_columns()}")
    return replace(spec, density=name, propensity=name)


def refuse_numeric_actions(table: Table, spec: LogSpec) -> None:
    """Raise InputError if the actions are numbers that seldom repeat, and nothing says what they are."""
    if spec.action_range or spec.candidates or spec.items is not None or table.vw_format:
        return
    for batch in islice(table.batches([spec.action], size=_HEAD_ROWS), 1):
        values = replace(batch, lenient=True).numbers(spec.action)
        distinct = np.unique(values[np.isfinite(values)])
        are_measured = (distinct % 1).any() and len(distinct) > max(_MANY_VALUES, len(values) / 2)
        if are_measured or len(distinct) > MAX_ACTIONS:
            beyond = f", more than the limit of {MAX_ACTIONS:,} actions" * (len(distinct) > MAX_ACTIONS)
            raise InputError(
                f"{table.name}, column {spec.action!r}: its first {len(values):,} rows hold {len(distinct):,} "
                f"different numbers{beyond}. {WAY_FORWARD} If the numbers are ids, pass --items or --candidates."
            )


def read_any_records(
    table: Table,
    spec: LogSpec,
    action_ids: Sequence[ActionId] | None,
    catalogue: Catalogue | None,
    step: float | None = None,
) -> Records:
    """Of separate actions, or of a continuous one.

    A piece of a large log is told the `step` that those are rounded to, and works out no support of its own.
    """
    if spec.action_range is None:
        return read_records(table, spec, action_ids, catalogue)
    if action_ids is not None or catalogue is not None or spec.distribution:
        raise InputError("A continuous action takes one density a row, and no shares, items or list of actions.")
    return _read_continuous(table, spec, step)


def _read_continuous(table: Table, spec: LogSpec, step: float | None) -> Records:
    """Each row's action is its cell of the range, and its propensity is its density × the cells' width."""
    assert spec.action_range is not None
    if spec.shares is not None or spec.min_propensity is not None:
        raise InputError("--shares and --min-propensity are for separate actions. Declare --min-density instead.")
    if spec.estimated:
        raise InputError("--estimated is for separate actions. A continuous one needs the logger's own densities.")
    assert spec.propensity is not None
    cells, name = ActionRange(*spec.action_range), spec.propensity
    least = _checked_least(spec.min_density, cells)
    parts = [
        (_values(batch, spec.action, cells), _densities(batch, name, least), read_rewards(batch, spec, table))
        for batch in progress(table.batches([spec.action, spec.reward, name]), "reading")
    ]
    if not parts:
        raise InputError(f"{table.name} has no rows.")
    values, densities, rewards = map(np.concatenate, zip(*parts, strict=True))
    is_inside = (cells.low < values) & (values < cells.high)
    support, fault = Support(), None
    if step is None:
        step = _rounding_step(values[is_inside], cells)
        _refuse_if_too_coarse(f"{table.name}, column {spec.action!r}", step, values[is_inside], cells)
        _refuse_if_too_dense(f"{table.name}, column {name!r}", densities[is_inside], spec.action, cells)
        support, fault = support_of(values, densities, is_inside, step, least, cells, name)
    # Cells hold unequal numbers of rounded values, so each is put back at random among those that round to it.
    unrounded = values + step * (stream(0, "rounding").random(len(values)) - 0.5)
    propensities = np.where(is_inside, densities * cells.width, ON_AN_END)
    records = Records(
        table, spec, cells.ids, True, spec.possible_rewards, cells.cells_of(unrounded), rewards, propensities
    )
    return replace(records, support=support, fault=fault, rounding_step=step)


def _checked_least(least: float | None, cells: ActionRange) -> float:
    even = 1 / (cells.high - cells.low)
    if least is not None and not (isinstance(least, int | float | np.floating) and 0 <= least <= even * (1 + 1e-6)):
        raise InputError(f"min_density must be from 0 to {even:g}, which is one over the range's width, not {least!r}.")
    return float(least or 0)


def _values(batch: Batch, name: str, cells: ActionRange) -> Floats:
    values = batch.numbers(name, "A continuous action must be a number.")
    batch.refuse(name, np.isnan(values), "is no action. Fill it in, or remove the row.")
    slack = 1e-7 * max(abs(cells.low), abs(cells.high))  # float32 may have moved an end
    for end in (cells.low, cells.high):
        values = np.where(np.abs(values - end) <= slack, end, values)
    problem = f"is outside the action range [{cells.low:g}, {cells.high:g}]. Widen --action-range."
    batch.refuse(name, (values < cells.low) | (values > cells.high), problem)
    return values


def _densities(batch: Batch, name: str, least: float) -> Floats:
    densities = batch.numbers(name)
    problem = "cannot be the density of an action that was taken. Record the logger's own, unrounded, not its log."
    batch.refuse(name, ~((densities > 1e-100) & (densities < math.inf)), problem)
    problem = f"is below the declared least density, {least:g}. Lower --min-density, or leave it out."
    batch.refuse(name, densities < least * (1 - 1e-6), problem)
    return densities


def _rounding_step(values: Floats, cells: ActionRange) -> float:
    """The spacing of the grid that the values lie on, or 0 if there is none that matters."""
    gaps = np.diff(np.unique(values))
    gaps = gaps[gaps > 1e-6 * cells.width]  # sums of floats spell one value in several ways
    if len(gaps) < 2 or gaps.min() < _NEGLIGIBLE_STEP * cells.width:
        return 0.0
    step = float(gaps[gaps < 1.5 * gaps.min()].mean())
    return float(f"{step:.4g}") if np.abs(gaps / step - np.rint(gaps / step)).max() < 0.05 else 0.0


def _refuse_if_too_dense(where: str, densities: Floats, action: str, cells: ActionRange) -> None:
    if np.median(densities) * cells.width > 1.001:
        raise InputError(
            f"{where}: most densities are above {1 / cells.width:g}, so the logger would keep within a {CELLS}th of "
            f"the action's range. Check that they are per unit of {action!r} and not in percent, or narrow "
            "--action-range."
        )


def _refuse_if_too_coarse(where: str, step: float, inside: Floats, cells: ActionRange) -> None:
    distinct = len(np.unique(inside))
    if step > cells.width * 1.001:
        found = f"the actions are rounded to steps of {step:g}, which is more than a {CELLS}th of their range"
    elif distinct < 3 or (not step and distinct < min(CELLS / 4, len(inside) / 10)):
        found = f"the actions take too few values within their range, just {distinct}"
    else:
        return
    raise InputError(
        f"{where}: {found}. Log the unrounded draws. Or leave out --action-range and --density, and give each value's "
        "probability as --propensity, to learn the values as separate actions."
    )
