"""Serving a policy among candidates that differ from row to row, and among items that it has never seen."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.errors import InputError
from banditcert.features.encoding import Encoding
from banditcert.features.offers import EncodedItems
from banditcert.logs.catalogue import UNKNOWN, Catalogue
from banditcert.logs.cells import Batch, Column
from banditcert.logs.ids import ActionId, id_text
from banditcert.logs.limits import batch_rows
from banditcert.logs.offers import NO_CANDIDATE, as_list_column, candidate_lists
from banditcert.logs.readers.objects import is_sequence
from banditcert.logs.tables import Table, with_column
from banditcert.models.items import ItemModel
from banditcert.models.scorer import Scorer
from banditcert.policies.choice import ChoiceRule

_GIVEN = "candidates"
_TYPICAL_CANDIDATES = 64


@dataclass(frozen=True)
class OfferColumns:
    """How the policy's log said what was on offer, and what was taken. Contexts are restricted in the same way.

    Attributes:
        candidates: the column of the lists, if there was one.
        item_id: the column of the items' ids in their table, if there was one.
        zeros_rule_out: whether actions were ruled out by a `p_<action>` of 0.
        action: the column of the actions, which the next log should name alike.
        propensity: likewise, that of their propensities.
    """

    candidates: str | None = None
    item_id: str | None = None
    zeros_rule_out: bool = False
    action: str = "action"
    propensity: str = "propensity"


class Offer(NamedTuple):
    """A batch of rows. `candidates` is (rows, places), as numbers in a `Stock`, and `probabilities` goes with it."""

    positions: Ints
    features: Floats
    candidates: Ints
    probabilities: Floats


class Stock:
    """A policy's own items, and then those that were given with a request. A given one replaces one with its id."""

    def __init__(self, model: Scorer | ItemModel, own: Catalogue, given: Catalogue | None) -> None:
        if given is not None and not isinstance(model, ItemModel):
            raise InputError("This policy was learned without item features, so it takes no items. Learn with --items.")
        self.model, self._own, self._given = model, own, given
        self._encoded = model.item_encoding.encode(given) if given and isinstance(model, ItemModel) else None

    @property
    def ids(self) -> Sequence[ActionId]:
        return self._own.ids if self._given is None else self._own.ids + self._given.ids

    def ids_of(self, numbers: Ints) -> Any:
        """The ids that go with these numbers, as an array of the same shape."""
        own, count = self._own.id_array, len(self._own)
        if self._given is None:
            return own[numbers]
        given = self._given.id_array
        if own.dtype.kind != given.dtype.kind:
            own, given = own.astype(object), given.astype(object)
        return np.where(numbers < count, own[numbers % count], given[(numbers - count) % len(given)])

    @property
    def everything(self) -> Ints:
        """The candidates where none are listed: the given items if there are any, and otherwise the policy's own."""
        return np.arange(len(self._own)) if self._given is None else len(self._own) + np.arange(len(self._given))

    def numbers(self, cells: Column) -> Ints:
        if self._given is None:
            return self._own.numbers(cells)
        given = self._given.numbers(cells)
        if given.min(initial=0) != UNKNOWN or self._given.ids_are_local:
            return np.where(given == UNKNOWN, UNKNOWN, len(self._own) + given)
        return np.where(given == UNKNOWN, self._own.numbers(cells), len(self._own) + given)

    def scores(self, features: Floats, candidates: Ints, pairs: Floats | None) -> Floats:
        """(rows, places). Those of padding mean nothing."""
        if not isinstance(self.model, ItemModel):
            return np.take_along_axis(self.model.scores(features), candidates, 1)
        own, count = self.model.items, len(self._own)
        if self._encoded is None:
            return self.model.scores(features, candidates, own, pairs)
        is_real = candidates != NO_CANDIDATE
        if (candidates[is_real] >= count).all():
            return self.model.scores(
                features, np.where(is_real, candidates - count, NO_CANDIDATE), self._encoded, pairs
            )
        # Just the items that these rows need, since a copy of the whole catalogue would be slow.
        needed = np.unique(candidates[is_real])
        old, new = needed[needed < count], needed[needed >= count] - count
        items = EncodedItems(
            np.concatenate([own.features[old], self._encoded.features[new]]),
            np.concatenate([own.keys[old], self._encoded.keys[new]]),
        )
        places = np.where(is_real, np.searchsorted(needed, candidates), NO_CANDIDATE)
        return self.model.scores(features, places, items, pairs)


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


def zero_columns(table: Table, action_ids: Sequence[ActionId]) -> list[str]:
    """The column `p_<action>` of each action, or none unless the table has them all."""
    named = {id_text(name[2:]): name for name in table.columns if re.match("[pP]_", name)}
    found = [named.get(id_text(action)) for action in action_ids] if named else [None]
    return [] if None in found else list(filter(None, found))


def offers(
    table: Table,
    encoding: Encoding,
    stock: Stock,
    rule: ChoiceRule,
    listed: str | None,
    zeros: Sequence[str],
    encoded: Floats | None,
) -> Iterator[Offer]:
    """Score each row's candidates: those in the column `listed`, or else every one whose column in `zeros` is not 0.

    If the table has one row, `encoded` may have its features already.
    """
    model, everything = stock.model, stock.everything
    if not (listed or zeros or isinstance(model, ItemModel)):
        for positions, features in encoding.batches(table, widest=model.widest):
            probabilities = rule.probabilities(model.scores(features))
            yield Offer(positions, features, np.broadcast_to(everything, probabilities.shape), probabilities)
        return
    pairs = model.pair_encoding if isinstance(model, ItemModel) and model.pair_encoding.width else None
    names = [
        *(encoding.columns(table) if encoded is None else ()),
        *([listed] if listed else zeros),
        *(pairs.columns.columns(table) if pairs else ()),
    ]
    widest = model.widest if isinstance(model, ItemModel) else 1
    ids = stock.ids if pairs and pairs.columns.prefixes else ()

    def batches_with_candidates() -> Iterator[tuple[Batch, Ints]]:
        for batch in table.batches(
            names, size=batch_rows(max(_TYPICAL_CANDIDATES, encoding.cells_a_row, model.widest))
        ):
            lists = candidate_lists(batch, listed, stock) if listed else None
            places = len(everything) if lists is None else int(lists.sizes.max())
            for start in range(0, len(batch), step := batch_rows(places * widest)):
                some = batch[start : start + step]
                if lists is not None:
                    yield some, lists.padded(slice(start, start + step), places, NO_CANDIDATE)
                elif zeros:
                    yield some, _not_ruled_out(some, zeros)
                else:
                    yield some, np.broadcast_to(everything, (len(some), places))

    for batch, candidates in batches_with_candidates():
        features = encoding.encode(table, batch) if encoded is None else encoded
        scores = stock.scores(features, candidates, pairs.encode(table, batch, candidates, ids) if pairs else None)
        yield Offer(batch.positions, features, candidates, rule.probabilities(scores, candidates))


def _not_ruled_out(batch: Batch, zeros: Sequence[str]) -> Ints:
    is_open = np.column_stack([batch.numbers(name) != 0 for name in zeros])
    if not (has_one := is_open.any(1)).all():
        batch.fail(zeros[0], int(has_one.argmin()), "every p_<action> is 0, so nothing can be chosen.")
    return np.where(is_open, np.arange(len(zeros)), NO_CANDIDATE)
