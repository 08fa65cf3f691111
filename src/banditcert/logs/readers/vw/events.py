"""What every parser of VW's formats gives: events, as plain arrays."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from banditcert.core.arrays import Floats, Ints, Mask
from banditcert.core.errors import InputError
from banditcert.logs.limits import MAX_ACTIONS

WIDTH = 1 << 24  # columns that feature names are hashed into

Sparse: TypeAlias = Any  # a scipy.sparse.csr_array

# What is counted, as the start of a note.
UNLABELLED = "Events left out because they have no label with a cost and a probability"
NEVER_SHOWN = "Events left out because _skipLearn says that they were never shown"
CHECKPOINTS = "Checkpoint lines left out"
LATE_REWARDS = "Late rewards left out, which are never joined to their events"
LOST_LABELS = "Lines whose label or 'shared' is not followed by a space, and so is a mere tag, as it is in VW"
BLANK_CANDIDATES = "Lines of spaces alone, each of which is a candidate with no features, as it is in VW"
LISTED_ACTIONS = "Events whose label lists several actions, which is not taken to rule out the others"
NO_DISTRIBUTION = "Events whose a and p lack some candidate's probability, so that no event's are used"


@dataclass(frozen=True)
class Events:
    """Consecutive events of a file. Where labels were not asked for, `chosen` is -1 and the other labels are NaN."""

    lines: Ints  # where each event's label is, or else where the event begins; from 1
    shared: Sparse  # (events, WIDTH)
    candidates: Sparse | None  # (all events' candidates, WIDTH); None for --cb, whose actions are fixed
    sizes: Ints  # each event's number of candidates
    chosen: Ints  # the chosen candidate's place from 0, or for --cb the action's number less 1
    costs: Floats
    probabilities: Floats
    counts: Counter[str]  # of what was left out or is worth a note
    distribution: Floats | None = None  # the logger's probability of each candidate, if every event has them
    times: list[str | None] | None = None  # DSJSON's Timestamp


def fail(path: Path, line: int, problem: str) -> NoReturn:
    raise InputError(f"{path}, line {line}: {problem}")


def refuse(path: Path, lines: Ints, bad: Mask, problem: str, values: Floats | None = None) -> None:
    """Fail at the first of `lines` where `bad` holds, if any. Its entry of `values` fills the braces in `problem`."""
    if bad.any():
        first = bad.argmax()
        fail(path, lines[first], problem if values is None else problem.format(f"{values[first]:.10g}"))


def other_event(kind: str) -> str:
    return f"events of {kind} are not read. Only those of --cb and --cb_adf are, which each choose one action."


def feature_rows(path: Path, lines: Ints, hashes: Any, values: Any, ends: Any) -> Sparse:
    """One row for each of `ends`, which cut up `hashes` and `values`. Repeated features add, and zeros are dropped."""
    with np.errstate(over="ignore"):
        single = np.array(values, np.float32)
    columns = (np.asarray(hashes, np.int64) & (WIDTH - 1)).astype(np.int32)
    rows = csr_array((single, columns, np.append(0, ends).astype(np.int32)), shape=(len(ends), WIDTH))
    rows.sum_duplicates()
    rows.eliminate_zeros()
    if not (finite := np.isfinite(rows.data)).all():
        row = np.searchsorted(rows.indptr, finite.argmin(), "right") - 1
        fail(path, lines[row], "a feature's value is NaN, or beyond ±3e38. Correct it, or leave it out.")
    return rows


def check_labels(path: Path, lines: Ints, costs: Floats, probabilities: Floats) -> None:
    refuse(path, lines, ~np.isfinite(costs), "the cost {} is not a finite number.", costs)
    is_probability = (probabilities >= 0) & (probabilities <= 1 + 1e-6)
    refuse(path, lines, ~is_probability, "{} is not a probability. Record it as a number from 0 to 1.", probabilities)
    impossible = "{} cannot be the probability of an action that was taken. Record the logger's own, unrounded."
    refuse(path, lines, probabilities < 1e-100, impossible, probabilities)


def action_places(path: Path, lines: Ints, actions: Floats) -> Ints:
    """The places, from 0, of the actions of --cb."""
    is_valid = (actions >= 1) & (actions == np.floor(actions))
    refuse(path, lines, ~is_valid, "the actions of --cb are whole numbers from 1, and this one is not.")
    too_many = f"the action {{}} is past the limit of {MAX_ACTIONS:,} fixed actions. Write the log for --cb_adf."
    refuse(path, lines, actions > MAX_ACTIONS, too_many, actions)
    return actions.astype(np.int64) - 1
