"""What every parser of VW's formats gives: events, as plain arrays."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from banditcert.core.arrays import Floats, Ints, Mask
from banditcert.core.sparse_rows import SparseRows
from banditcert.logs.readers.parsing import Source, fail
from banditcert.logs.readers.vw.formats import WIDTH

# What is counted, as the start of a note.
UNLABELLED = "Events left out because they have no label with a cost and a probability"
NEVER_SHOWN = "Events left out because _skipLearn says that they were never shown"
NO_ACTIONS = "Events left out because they have no list of actions `a`, as they are in VW"
CHECKPOINTS = "Checkpoint lines left out"
LATE_REWARDS = "Late rewards left out, which are never joined to their events"
LOST_LABELS = "Lines whose label or 'shared' is not followed by a space, and so is a mere tag, as it is in VW"
BLANK_CANDIDATES = "Lines of spaces alone, each of which is a candidate with no features, as it is in VW"
NO_DISTRIBUTION = "Events whose a and p lack some candidate's probability, so that no event's are used"


@dataclass(frozen=True)
class Events:
    """Consecutive events of a file. Where labels were not asked for, theirs mean nothing."""

    lines: Ints  # where each event's label is, or else where the event begins; from 1
    shared: SparseRows  # (events, WIDTH)
    candidates: SparseRows | None  # (all events' candidates, WIDTH); None for --cb, whose actions are fixed
    sizes: Ints  # each event's number of candidates
    chosen: Any  # the chosen candidate's place from 0, or for --cb the action as it is written
    costs: Floats
    probabilities: Floats
    counts: Counter[str]  # of what was left out or is worth a note
    named: dict[str, list[str]]  # the value of each name that has a role, such as the group
    texts: list[str]  # the events as they were written
    distribution: Floats | None = None  # the logger's probability of each candidate, if every event has them
    allowed: dict[int, tuple[int, ...]] = field(default_factory=dict)  # for --cb, by each event that lists its actions
    outlines: Sequence[tuple[str, ...]] = ()  # in JSON, the keys of each event and of its context


def refuse(source: Source, lines: Ints, bad: Mask, problem: str) -> None:
    """Fail at the first of `lines` where `bad` holds, if any."""
    if bad.any():
        fail(source, lines[bad.argmax()], problem)


def other_event(kind: str) -> str:
    return f"events of {kind} are not read. Only those of --cb and --cb_adf are, which each choose one action."


def feature_rows(source: Source, lines: Ints, hashes: Any, values: Any, ends: Any) -> SparseRows:
    """One row for each of `ends`, which cut up `hashes` and `values`. Repeated features add, and zeros are dropped."""
    row_starts = np.arange(len(ends) + 1) * WIDTH
    cells = row_starts[:-1].repeat(np.diff(np.asarray(ends, int), prepend=0)) + np.asarray(hashes, int) % WIDTH
    order = np.argsort(cells, kind="stable")
    with np.errstate(over="ignore", invalid="ignore"):
        cells, sums = cells[order], np.asarray(values, np.float32)[order]
        if not (is_first := np.diff(cells, prepend=-1) > 0).all():
            cells, sums = cells[is_first], np.add.reduceat(sums, np.flatnonzero(is_first))
    if not (is_finite := np.isfinite(sums)).all():
        problem = "a feature's value is NaN, or beyond ±3e38. Correct it, or leave it out."
        fail(source, lines[cells[is_finite.argmin()] // WIDTH], problem)
    cells, sums = cells[sums != 0], sums[sums != 0]
    return SparseRows(sums, (cells % WIDTH).astype(np.int32), np.searchsorted(cells, row_starts), (len(ends), WIDTH))
