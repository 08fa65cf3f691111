"""Events from VW's text: one line each for --cb, and a line for each candidate for --cb_adf."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from banditcert.core.arrays import Ints, Mask
from banditcert.logs.readers.vw import events
from banditcert.logs.readers.vw.events import Events, Sparse, action_places, check_labels, fail, refuse
from banditcert.logs.readers.vw.scanner import EMPTY, LABELLED, SHARED, SPACES
from banditcert.logs.readers.vw.text_lines import Lines, scanned_blocks


def text_events(path: Path, has_candidates: bool, labelled: bool) -> Iterator[Events]:
    """Yield the events of a file, a block at a time.

    Args:
        path: the file, which may be compressed.
        has_candidates: whether it is for --cb_adf, and not for --cb.
        labelled: keep just the events that have a label. Otherwise keep all of them, without labels.
    """
    for lines in scanned_blocks(path, "\n\n" if has_candidates else "\n"):
        yield _with_candidates(lines, labelled) if has_candidates else _one_a_line(lines, labelled)


def lists_candidates(path: Path) -> bool:
    """Whether a log is for --cb_adf, judged by the block of lines in which its labels begin."""
    for lines in scanned_blocks(path, "\n"):
        kinds = lines.fields["kind"]
        if (kinds == SHARED).any():
            return True
        is_blank, is_labelled = (kinds == EMPTY) | (kinds == SPACES), kinds == LABELLED
        if not is_labelled.any():
            continue
        actions = lines.fields["action"][is_labelled]
        if (actions == 0).any() and 2 * len(actions) <= np.count_nonzero(kinds != EMPTY):
            return True  # --cb has no action 0, and labels on most of its lines
        paragraph = np.cumsum(is_blank)
        sizes = np.bincount(paragraph[~is_blank])
        labels = np.bincount(paragraph[is_labelled], minlength=len(sizes))
        if np.count_nonzero(sizes) == 1:
            return False
        # A majority decides, so that a broken event is refused by its line and does not change the format.
        return bool(np.count_nonzero((labels == 1) & (sizes > 1)) >= max(np.count_nonzero(labels) / 2, 1))
    return False


def _one_a_line(lines: Lines, labelled: bool) -> Events:
    path, kinds = lines.path, lines.fields["kind"]
    refuse(path, lines.numbers, kinds == SHARED, "`shared` belongs to --cb_adf, but this is being read as --cb.")
    is_event = (kinds != EMPTY) & (kinds != SPACES)
    rows = np.flatnonzero(kinds == LABELLED if labelled else is_event)
    fields, numbers, sizes = lines.fields[rows], lines.numbers[rows], np.zeros(len(rows), np.int64)
    if not labelled:
        return _without_labels(numbers, lines.features[rows], None, sizes)
    check_labels(path, numbers, fields["cost"], fields["probability"])
    chosen = action_places(path, numbers, fields["action"])
    counts = _counts(lines, unlabelled=np.count_nonzero(is_event) - len(rows))
    counts[events.LISTED_ACTIONS] = int(np.count_nonzero(fields["label_words"] > 1))
    costs, probabilities = fields["cost"].copy(), fields["probability"].copy()
    return Events(numbers, lines.features[rows], None, sizes, chosen, costs, probabilities, counts)


def _with_candidates(lines: Lines, labelled: bool) -> Events:
    path, kinds = lines.path, lines.fields["kind"]
    is_filled = kinds != EMPTY
    is_first = is_filled & np.append(True, ~is_filled[:-1])
    firsts, event = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    is_candidate, has_shared = is_filled & (kinds != SHARED), kinds[firsts] == SHARED
    labels = np.flatnonzero(kinds == LABELLED)
    _refuse_joined(lines, firsts, np.flatnonzero((kinds == SHARED) & ~is_first), "`shared` is not the first line of")
    _refuse_joined(lines, firsts, labels[1:][np.diff(event[labels]) == 0], "this is the second labelled line of")
    sizes = np.bincount(event[is_candidate], minlength=len(firsts))
    lonely = "this event has no candidates. An empty line ends an event, so none may stand between its lines."
    refuse(path, lines.numbers[firsts], sizes == 0, lonely)

    kept = event[labels] if labelled else np.arange(len(firsts))
    shared = _rows_or_empty(lines.features, firsts[kept], has_shared[kept])
    candidates = lines.features[np.flatnonzero(is_candidate & np.isin(event, kept))]
    if not labelled:
        return _without_labels(lines.numbers[firsts], shared, candidates, sizes)
    numbers = lines.numbers[labels]
    costs, probabilities = lines.fields["cost"][labels], lines.fields["probability"][labels]
    check_labels(path, numbers, costs, probabilities)
    chosen = labels - firsts[kept] - has_shared[kept]
    counts = _counts(lines, unlabelled=len(firsts) - len(kept))
    counts[events.BLANK_CANDIDATES] = int(np.count_nonzero(kinds == SPACES))
    return Events(numbers, shared, candidates, sizes[kept], chosen, costs, probabilities, counts)


def _refuse_joined(lines: Lines, firsts: Ints, bad_rows: Ints, problem: str) -> None:
    """Fail where two events seem to have run together."""
    if not len(bad_rows):
        return
    row = bad_rows[0]
    first = firsts[np.searchsorted(firsts, row, "right") - 1]
    spaces = lines.numbers[first:row][lines.fields["kind"][first:row] == SPACES]
    advice = "Put an empty line between events or, if each line is one, pass --format vw-cb."
    if len(spaces):
        advice = f"Line {spaces[-1]} holds spaces, which makes it a candidate. Remove them if it should end the event."
    fail(lines.path, lines.numbers[row], f"{problem} the event that begins on line {lines.numbers[first]}. {advice}")


def _rows_or_empty(matrix: Sparse, rows: Ints, is_present: Mask) -> Sparse:
    present = matrix[rows[is_present]]
    ends = present.indptr[np.append(0, np.cumsum(is_present))]
    return csr_array((present.data, present.indices, ends), shape=(len(rows), matrix.shape[1]))


def _without_labels(numbers: Ints, shared: Sparse, candidates: Sparse | None, sizes: Ints) -> Events:
    unknown = np.full(len(numbers), np.nan)
    return Events(numbers, shared, candidates, sizes, np.full(len(numbers), -1), unknown, unknown, Counter())


def _counts(lines: Lines, unlabelled: int | np.integer) -> Counter[str]:
    lost = np.count_nonzero(lines.fields["has_lost_label"] & (lines.fields["kind"] != LABELLED))
    return Counter({events.UNLABELLED: int(unlabelled), events.LOST_LABELS: int(lost)})
