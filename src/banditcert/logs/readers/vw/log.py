"""A checked log from a file of VW's."""

import math
from dataclasses import replace
from pathlib import Path

from banditcert.core.arrays import Floats, Ints
from banditcert.core.errors import InputError
from banditcert.logs.contexts import ContextColumns
from banditcert.logs.declarations import with_support
from banditcert.logs.inheritance import inherited
from banditcert.logs.log import Log, assembled
from banditcert.logs.readers.joined import check_distinct
from banditcert.logs.readers.vw.events import fail, refuse
from banditcert.logs.readers.vw.formats import vw_format
from banditcert.logs.readers.vw.tables import CANDIDATES, DISTRIBUTION, TIME, labelled_events
from banditcert.logs.records import read_records
from banditcert.logs.spec import LogSpec
from banditcert.logs.tables import column_key, in_memory
from banditcert.logs.times import Cutoff


def read_vw_log(paths: list[Path], spec: LogSpec) -> Log:
    """Read the labelled events. The log's rewards are minus their costs or, if `lower_is_better`, the costs."""
    format, time, until, shares = spec.format, spec.time, spec.until, spec.shares
    reward_range, lower_is_better, asked = spec.reward_range, spec.lower_is_better, spec
    check_distinct(paths)
    formats = {path: vw_format(path, format) or "vw" for path in paths}
    for path, own_format in formats.items():
        if time is not None and (own_format != "dsjson" or column_key(str(time)) != column_key(TIME)):
            raise InputError(f"{path} has no times in {time!r}. Of VW's logs only DSJSON has any: --time {TIME}.")
    lines_by_file, contexts, labels, catalogue, notes = labelled_events(formats, with_times=time is not None)
    costs, start = labels.pop("cost"), 0
    for path, lines in zip(paths, lines_by_file, strict=True):
        own, start = slice(start, start + len(lines)), start + len(lines)
        _check_range(path, lines, costs[own], reward_range, lower_is_better)
        if time is not None:
            is_absent = labels[TIME][own].is_null().to_numpy(zero_copy_only=False)
            refuse(path, lines, is_absent, f"this event has no {TIME}. Fill it in, or leave out --time.")
    labels["reward"] = costs + 0.0 if lower_is_better else 0.0 - costs  # written so that none is -0
    spec = replace(
        spec,
        action="action",
        reward="reward",
        propensity="probability",
        distribution=(DISTRIBUTION,) if DISTRIBUTION in labels else (),
        time=None if time is None else TIME,
        candidates=None if catalogue is None else CANDIDATES,
    )
    action_ids = None
    if catalogue is None:
        action_ids = list(shares if isinstance(shares, dict) else range(1, labels["action"].max() + 1))
    table = in_memory(contexts.name, len(costs), labels)
    cutoff = None if until is None else Cutoff.of(table, spec.time, until)
    if cutoff is not None:
        table, contexts = cutoff.applied_to(table), cutoff.applied_to(contexts)
    records = with_support(read_records(table, spec, action_ids, catalogue))
    log = assembled(
        replace(records, spec=replace(records.spec, propensity="probability")),
        ContextColumns(contexts, contexts.columns),
        lambda remembered: (
            read_vw_log(paths, asked.stating(**options))
            if (options := inherited(asked, remembered, table.name, lambda _: None))
            else None
        ),
    )
    log.notes += [*notes, *([cutoff.note] if cutoff else [])]
    log.young_rows = cutoff.young_rows if cutoff else 0
    return log


def _check_range(
    path: Path, lines: Ints, costs: Floats, reward_range: tuple[float, float], lower_is_better: bool
) -> None:
    low, high = map(float, reward_range)
    rewards = costs if lower_is_better else -costs
    is_outside = (rewards < low) | (rewards > high)
    if not (low < high and is_outside.any()):  # a range that is none is refused with the records
        return
    first, least, most = is_outside.argmax(), costs.min(), costs.max()
    allowed = (low, high) if lower_is_better else (0.0 - high, 0.0 - low)
    problem = f"the cost {costs[first] + 0.0:g} is outside [{allowed[0]:g}, {allowed[1]:g}]. "
    if not lower_is_better:
        problem += f"Rewards are minus VW's costs, and the reward range is [{low:g}, {high:g}]. "
    problem += f"This log's costs run from {least + 0.0:g} to {most + 0.0:g}. "
    # A suggestion only: the range must hold whatever could have happened, which the log cannot show.
    least, most = min(math.floor(least), 0), max(math.ceil(most), 0)
    as_costs = "--lower-is-better" + (
        "" if (least, most, low, high) == (0, 1, 0, 1) else f" --reward-range {least} {most}"
    )
    problem += (
        f"If every possible cost is in [{least}, {most}], pass {as_costs} to see results as costs, "
        f"or just --reward-range {-most} {-least} to see them as rewards."
    )
    fail(path, lines[first], problem)
