"""A log's other outcomes, and the segments in which they are judged."""

import copy
import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from banditcert.core.arrays import Floats, Ints, Mask
from banditcert.core.errors import InputError
from banditcert.features.labels import IDENTIFIER, categories_of, folded
from banditcert.logs.log import Log
from banditcert.logs.reading import require_column
from banditcert.logs.structure.changes import goes_with_actions
from banditcert.logs.structure.totals import totals_of
from banditcert.logs.tables import column_key

MOST_SEGMENTS = 50


def read_outcome(log: Log, name: str, span: tuple[float, float] | None) -> tuple[str, Floats, tuple[float, float]]:
    """The column's own name, its value in each row, and their range: by default 0 to 1, or the reward's for that."""
    records = log.records
    if column_key(name) == column_key(log.spec.reward):
        return log.spec.reward, log.rewards, log.reward_range
    table = log.context_columns.table if records.added_up is None else records.added_up.table
    name, (low, high) = require_column(table, name, "guardrails"), span or (0.0, 1.0)
    if name in log.spec.columns:
        raise InputError(f"{table.name}: the column {name!r} has another role, so it is no outcome for a guardrail.")
    if not 0 < high - low < np.inf:
        raise InputError(f"The range of {name!r} must be two finite numbers, the lower one first.")
    advice = f'Write every value that could occur after the guardrail\'s margin, as in "{name} <= 2 in 0 to 500".'
    parts = []
    for batch in table.batches([name]):
        parts.append(values := batch.numbers(name, "Write outcomes as numbers, or as true and false."))
        batch.refuse(name, np.isnan(values), "is no outcome. Fill it in or, if it is still to arrive, pass --until.")
        batch.refuse(name, (values < low) | (values > high), f"is outside the range [{low:g}, {high:g}]. {advice}")
    if records.added_up is None or records.is_sizing is None:
        return name, np.concatenate(parts), (low, high)
    totals, of_totals = totals_of(np.concatenate(parts), (low, high), records.added_up.totals, records.is_sizing)
    # Cutting a total would hide a harm, and a wider range only makes the bets more cautious.
    return name, totals, (min(of_totals[0], float(totals.min())), max(of_totals[1], float(totals.max())))


def read_segments(log: Log, name: str) -> tuple[str, dict[str, Mask]]:
    """The column's own name, and the rows that have each of its values. Case or a stray space makes no other."""
    table = log.context_columns.table
    name = require_column(table, name, "guardrails")
    numbers: dict[str, int] = {}
    labels: dict[int, str] = {}
    parts: list[Ints] = []
    for batch in table.batches([name]):
        texts, codes = categories_of(batch, name)
        own = [numbers.setdefault(folded(text), len(numbers)) for text in texts]
        labels = dict(zip(own[::-1], texts[::-1], strict=True)) | labels
        if len(numbers) > MOST_SEGMENTS:
            raise InputError(f"{table.name}: {name!r} would make more than {MOST_SEGMENTS} segments. Merge its values.")
        parts.append(np.array(own)[codes])
    if name == log.spec.group or any(re.search(IDENTIFIER, label) for label in labels.values()):
        raise InputError(f"{table.name}: {name!r} names people, so it cannot make segments.")
    if goes_with_actions(log.records, segments := np.concatenate(parts)):
        raise InputError(
            f"{table.name}: the arms' shares differ with {name!r} by more than chance, so it seems to come after the "
            "action. A segment must be known before acting."
        )
    return name, {labels[number]: segments == number for number in sorted(labels, key=labels.__getitem__)}


def with_outcomes(log: Log, names: Collection[str]) -> Log:
    """The log with these columns among its outcomes, which are no features."""
    if not (names := [name for name in names if name not in (log.spec.reward, *log.spec.outcomes)]):
        return log
    changed, contexts = copy.copy(log), log.context_columns
    changed.records = replace(log.records, spec=replace(log.spec, outcomes=(*log.spec.outcomes, *names)))
    changed.context_columns = replace(contexts, names=tuple(name for name in contexts.names if name not in names))
    return changed
