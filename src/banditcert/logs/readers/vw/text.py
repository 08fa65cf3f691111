"""Events from VW's text: one line each for --cb, and a line for each candidate for --cb_adf."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from banditcert.core.arrays import Ints
from banditcert.logs.readers.parsing import Source, fail
from banditcert.logs.readers.vw import events
from banditcert.logs.readers.vw.allowed import allowed_in, label_of
from banditcert.logs.readers.vw.events import Events, refuse
from banditcert.logs.readers.vw.scanner import EMPTY, LABELLED, SHARED, SPACES
from banditcert.logs.readers.vw.selection import Selection
from banditcert.logs.readers.vw.text_lines import Lines, scanned_blocks


def text_events(source: Source, has_candidates: bool, selection: Selection, labelled: bool) -> Iterator[Events]:
    """Yield events a block at a time, as `read_events` does. Those that have candidates are for --cb_adf."""
    for lines in scanned_blocks(source, has_candidates, selection):
        yield (_with_candidates if has_candidates else _one_a_line)(lines, selection, labelled)


def lists_candidates(source: Source) -> bool:
    """Whether a log is for --cb_adf, judged by the block of lines in which its labels begin."""
    for lines in scanned_blocks(source, has_candidates=False):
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


def _one_a_line(lines: Lines, selection: Selection, labelled: bool) -> Events:
    source, kinds = lines.source, lines.fields["kind"]
    refuse(source, lines.numbers, kinds == SHARED, "`shared` belongs to --cb_adf, but this is being read as --cb.")
    is_event = (kinds != EMPTY) & (kinds != SPACES)
    rows = np.flatnonzero(kinds == LABELLED if labelled else is_event)
    fields, numbers = lines.fields[rows], lines.numbers[rows]
    counts = _counts(lines, unlabelled=np.count_nonzero(is_event) - len(rows))
    listing = np.flatnonzero(fields["label_words"] > (fields["kind"] == LABELLED)).tolist()
    allowed = {event: found for event in listing if (found := allowed_in(label_of(lines.texts[rows[event]])))}
    labels = fields["action"], fields["cost"], fields["probability"]
    named, texts = selection.take(source, numbers, numbers + 1), [lines.texts[row] for row in rows.tolist()]
    sizes = np.zeros(len(rows), int)
    return Events(numbers, lines.features[rows], None, sizes, *labels, counts, named, texts, allowed=allowed)


def _with_candidates(lines: Lines, selection: Selection, labelled: bool) -> Events:
    source, kinds = lines.source, lines.fields["kind"]
    is_filled = kinds != EMPTY
    is_first = is_filled & np.append(True, ~is_filled[:-1])
    firsts, event = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    is_candidate, has_shared = is_filled & (kinds != SHARED), kinds[firsts] == SHARED
    labels = np.flatnonzero(kinds == LABELLED)
    _refuse_joined(lines, firsts, np.flatnonzero((kinds == SHARED) & ~is_first), "`shared` is not the first line of")
    _refuse_joined(lines, firsts, labels[1:][np.diff(event[labels]) == 0], "this is the second labelled line of")
    sizes = np.bincount(event[is_candidate], minlength=len(firsts))
    lonely = "this event has no candidates. An empty line ends an event, so none may stand between its lines."
    refuse(source, lines.numbers[firsts], sizes == 0, lonely)

    kept, rows = (event[labels], labels) if labelled else (np.arange(len(firsts)), firsts)
    counts = _counts(lines, unlabelled=len(firsts) - len(kept))
    counts[events.BLANK_CANDIDATES] = int(np.count_nonzero(kinds == SPACES))
    firsts, has_shared, sizes = firsts[kept], has_shared[kept], sizes[kept]
    ends, present = firsts + has_shared + sizes, lines.features[firsts[has_shared]]
    # An event with no shared line gets an empty row.
    starts = present.indptr[np.append(0, has_shared.cumsum())]
    return Events(
        lines=lines.numbers[rows],
        shared=replace(present, indptr=starts, shape=(len(kept), present.shape[1])),
        candidates=lines.features[np.flatnonzero(is_candidate & np.isin(event, kept))],
        sizes=sizes,
        chosen=rows - firsts - has_shared,
        costs=lines.fields["cost"][rows],
        probabilities=lines.fields["probability"][rows],
        counts=counts,
        named=selection.take(source, lines.numbers[0] + firsts, lines.numbers[0] + ends),
        texts=["\n".join(lines.texts[first:end]) for first, end in zip(firsts, ends, strict=True)],
    )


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
    fail(lines.source, lines.numbers[row], f"{problem} the event that begins on line {lines.numbers[first]}. {advice}")


def _counts(lines: Lines, unlabelled: int | np.integer) -> Counter[str]:
    lost = np.count_nonzero(lines.fields["has_lost_label"] & (lines.fields["kind"] != LABELLED))
    return Counter({events.UNLABELLED: int(unlabelled), events.LOST_LABELS: int(lost)})
