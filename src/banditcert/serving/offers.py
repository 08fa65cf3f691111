"""Reading what a request offers: candidates that may differ from row to row."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from banditcert.core.arrays import Floats, Ints, Mask
from banditcert.core.decisions import NO_CANDIDATE, Candidates
from banditcert.core.errors import InputError
from banditcert.core.matrices import Matrix
from banditcert.features.encoding import Encoding
from banditcert.logs.catalogue import Catalogue
from banditcert.logs.cells import Batch
from banditcert.logs.ids import ActionId, id_text
from banditcert.logs.limits import batch_rows
from banditcert.logs.offers import as_list_column, candidate_lists
from banditcert.logs.readers.objects import is_sequence
from banditcert.logs.readers.vw.allowed import ALLOWED
from banditcert.logs.tables import Table, column_key, with_column
from banditcert.serving.stock import Stock

_GIVEN = "candidates"
_TYPICAL_CANDIDATES = 64


class Asked(NamedTuple):
    """What a policy is asked to choose for, and among.

    Attributes:
        table: the contexts.
        items: those that were given with them.
        by_place: whether each row brings its own candidates, as in `Stock`.
        listed: the column of each row's candidates.
        zeros: without one, the columns in which a 0 rules an action out.
        encoded: the features of a table of one row, if they are known already.
        copied: further columns to read.
    """

    table: Table
    items: Catalogue | None
    by_place: bool
    listed: str | None
    zeros: Sequence[str]
    encoded: Floats | None
    copied: Sequence[str]


class Offer(NamedTuple):
    """A batch of rows. `candidates` is (rows, places), as numbers in a `Stock`, and `probabilities` goes with it.

    So do the `scores`, and `offered`, which has the candidates as the policy numbers them.
    """

    rows: Batch
    features: Floats
    candidates: Ints
    probabilities: Floats
    scores: Floats
    offered: Candidates

    @property
    def positions(self) -> Ints:
        """Of its rows among all the contexts."""
        return self.rows.positions


def stacked(parts: Sequence[Any], padding: float) -> Any:
    """Several (rows, places) arrays as one, with the narrower ones padded."""
    places = max(part.shape[1] for part in parts)
    return np.concatenate(
        [
            part
            if part.shape[1] == places
            else np.pad(part, ((0, 0), (0, places - part.shape[1])), constant_values=padding)
            for part in parts
        ]
    )


def with_candidates(table: Table, candidates: Any) -> tuple[Table, str]:
    """The table, and the column of its candidates. They are a column's name, a list for each row, or one for all."""
    if isinstance(candidates, str):
        if (name := table.find(candidates)) is None:
            raise InputError(f"{table.name} has no column {candidates!r} of candidates. {table.describe_columns()}")
        return table, name
    if not is_sequence(candidates) or not len(candidates):
        raise InputError("The list of candidates is empty. List what could be chosen.")
    rows = sum(map(len, table.batches([])))
    if not is_sequence(first := next(iter(candidates))) and not hasattr(first, "as_py") and first is not None:
        candidates = [list(candidates)] * rows
    if len(candidates) != rows:
        raise InputError(f"There are {rows:,} contexts, but {len(candidates):,} lists of candidates.")
    return with_column(table, _GIVEN, as_list_column(candidates, "candidates", plain_cells=True)), _GIVEN


def probability_columns(table: Table, action_ids: Sequence[ActionId]) -> list[str]:
    """The column `p_<action>` of each action that has one."""
    named = {id_text(name[2:]): name for name in table.columns if column_key(name).startswith("p_")}
    return [named[text] for text in map(id_text, action_ids) if text in named] if named else []


def zero_columns(table: Table, action_ids: Sequence[ActionId]) -> list[str]:
    """The same, but none unless every action has one."""
    found = probability_columns(table, action_ids)
    return found if len(found) == len(action_ids) else []


def requests(
    asked: Asked, encoding: Encoding, stock: Stock, widest: int, reads_items: bool
) -> Iterator[tuple[Batch, Matrix, Ints, Candidates]]:
    """Yield each batch, its features, its candidates' numbers in the stock, and the candidates.

    `widest` is the most numbers that are held for a row or, if the policy `reads_items`, for a candidate.
    """
    table, listed, zeros, encoded, copied = asked.table, asked.listed, asked.zeros, asked.encoded, asked.copied
    everything = stock.everything
    is_free = not (listed or zeros or reads_items)  # every row has all the actions, and one product scores them
    pairs = stock.encoding.pair_encoding if stock.encoding and stock.encoding.pair_encoding.width else None
    may_list = table.vw_format is not None and ALLOWED in table.columns
    names = [
        *([ALLOWED] if may_list else ()),
        *(encoding.columns(table) if encoded is None else ()),
        *([listed] if listed else zeros),
        *(pairs.columns.columns(table) if pairs else ()),
        *copied,
    ]
    ids = stock.ids if pairs and pairs.columns.prefixes else ()
    size = batch_rows(max(1 if is_free else _TYPICAL_CANDIDATES, encoding.cells_a_row, widest, len(copied)))
    for batch in table.batches(names, size=size):
        lists = None
        if listed:
            lists = batch.columns[listed] if stock.by_place else candidate_lists(batch, listed, stock)
        places = len(everything) if lists is None else int(lists.sizes.max())
        step = size if is_free else batch_rows(places * (widest if reads_items else 1))
        for rows in (slice(start, start + step) for start in range(0, len(batch), step)):
            some = batch if step >= len(batch) else batch[rows]
            features = encoding.encode(table, some) if encoded is None else encoded
            if lists is not None and stock.by_place:
                yield some, features, *stock.brought(lists[rows], table.name)
                continue
            if lists is not None:
                numbers = lists.padded(rows, places, NO_CANDIDATE)
            elif zeros:
                numbers = np.where(_is_open(some, zeros), everything, NO_CANDIDATE)
            else:
                numbers = np.broadcast_to(everything, (len(some), places))
            if may_list and any(some.columns[ALLOWED]):
                numbers = _allowed(some, stock, numbers)
                yield some, features, numbers, stock.candidates(numbers)
                continue
            of_pairs = pairs.encode(table, some, numbers, ids) if pairs else None
            yield some, features, numbers, Candidates(places) if is_free else stock.candidates(numbers, of_pairs)


def _is_open(batch: Batch, zeros: Sequence[str]) -> Mask:
    is_open = np.column_stack([batch.numbers(name) != 0 for name in zeros])
    if not (has_one := is_open.any(1)).all():
        batch.fail(zeros[0], int(has_one.argmin()), "every p_<action> is 0, so nothing can be chosen.")
    return is_open


def _allowed(events: Batch, stock: Stock, numbers: Ints) -> Ints:
    """These candidates, less any that an event's list of actions leaves out."""
    kept = numbers.copy()
    for row, allowed in enumerate(events.columns[ALLOWED]):
        if allowed:
            kept[row, ~np.isin(stock.ids_of(kept[row]), allowed)] = NO_CANDIDATE
    if not (has_one := (kept != NO_CANDIDATE).any(1)).all():
        events.fail(
            ALLOWED, int(has_one.argmin()), "the label lists the allowed actions, and the policy has none of them."
        )
    return kept
