"""Writing a policy's actions and probabilities for a table of contexts, a batch at a time."""

import secrets
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Candidates
from banditcert.core.errors import InputError
from banditcert.core.files import lies_in
from banditcert.core.hashing import context_hashes
from banditcert.core.matrices import Matrix, is_sparse
from banditcert.core.progress import progress
from banditcert.logs.cells import Batch
from banditcert.logs.readers.formats import open_table
from banditcert.logs.readers.vw.allowed import ALLOWED
from banditcert.logs.readers.vw.formats import EVENT
from banditcert.logs.readers.vw.labelling import labelled
from banditcert.logs.tables import Table
from banditcert.serving.customers import without_empty_rows
from banditcert.serving.next_log import context_schema, copied_cells
from banditcert.serving.offers import Offer, zero_columns
from banditcert.serving.overwriting import check_holds_no_rewards
from banditcert.serving.player import draws, reading_for
from banditcert.serving.policy import Policy
from banditcert.serving.stock import Stock
from banditcert.serving.writing import checked_suffix, write_events, write_rows


class Predicted(NamedTuple):
    """The numbers of rows that were written, that a cap held back, and that were left out as empty."""

    rows: int
    held_back: int
    empty_rows: int


def write_predictions(
    policy: Policy,
    contexts: Path,
    out: Path,
    seed: int | None = None,
    format: str | None = None,
    candidates: str | None = None,
    items: Any = None,
    as_log: bool = False,
) -> Predicted:
    """Write a drawn `action` and every `p_<action>` for each row. Any cap or budget holds on these rows.

    A policy with item features writes `action`, its `propensity`, and the lists `candidates` and `propensities`.
    For a file of VW's, each row also has its event's `line`, and a candidate is known by its place in the event.
    With `as_log`, the columns are instead the contexts' own, the action and its propensity. VW's events are
    written in their own format, each with a label whose cost is to be filled in.

    Without a `seed` each call draws afresh, as it must if the probabilities are to be the next log's propensities.
    """
    if seed is not None and seed < 0:
        raise InputError(f"seed must be at least 0, not {seed}.")
    if lies_in(out, contexts):
        raise InputError(f"Writing {out} would change the contexts themselves. Choose another --out.")
    table = open_table(contexts, reading_for(policy, format))
    are_events = bool(as_log and table.vw_format)
    if not are_events:
        checked_suffix(out)
    check_holds_no_rewards(out, table, policy.spec)
    table, empty_rows = without_empty_rows(table, policy.encoding.features, goes_by_place=not as_log)
    copied = context_schema(table, policy) if as_log and not are_events else pa.schema([])
    names = [EVENT] if are_events else copied.names
    offers = partial(policy.offers, table, candidates=candidates, items=items, copied=names)
    stock, batches = offers()
    first = list(islice(batches, 1))
    # The contexts join the seed, so that each day's file does not explore on the same rows.
    entropy = [secrets.randbits(128) if seed is None else seed, *(_checksum(each.features[:64]) for each in first)]
    played, held_back = draws(policy, chain(first, batches), lambda: offers()[1], np.random.default_rng(entropy))
    played = iter(progress(played, "predicting"))
    if as_log and table.vw_format:
        rows = write_events(out, table.vw_format, _as_events(table.vw_format, stock, played))
        return Predicted(rows, held_back, empty_rows)

    def columns(offer: Offer, drawn: Ints) -> dict[str, Any]:
        if as_log:
            return copied_cells(offer.rows, copied) | _as_log(policy, table, stock, offer, drawn)
        lines = {"line": offer.rows.numbers_in_source} if table.vw_format else {}
        return (_as_lists if policy.candidate_encoding else _as_columns)(stock, offer, drawn) | lines

    no_rows, no_cells = np.empty(0, int), {field.name: pa.array([], field.type) for field in copied}
    no_batch, no_places = Batch("", no_rows, no_cells, False, no_rows), np.empty((0, 1))
    nothing = Offer(no_batch, np.empty(0), no_places.astype(int), no_places, no_places, Candidates(1))
    written = (pa.record_batch(columns(*each)) for each in played)
    return Predicted(write_rows(out, pa.record_batch(columns(nothing, no_rows)), written), held_back, empty_rows)


def _checksum(features: Matrix) -> int:
    return zlib.crc32((context_hashes(features) if is_sparse(features) else features).tobytes())


def _as_events(format: str, stock: Stock, played: Iterator[tuple[Offer, Ints]]) -> Iterator[str]:
    for offer, drawn in played:
        actions, propensities = (each.tolist() for each in _drawn(stock, offer, drawn))
        cells, sizes = offer.rows.columns, (offer.candidates >= 0).sum(1) * stock.by_place
        for row, event in enumerate(cells[EVENT]):
            of_candidates = offer.probabilities[row, : sizes[row]].tolist()
            allowed = () if stock.by_place else cells[ALLOWED][row] or ()
            yield labelled(event, format, actions[row], propensities[row], of_candidates, allowed)


def _as_log(policy: Policy, contexts: Table, stock: Stock, offer: Offer, drawn: Ints) -> dict[str, Any]:
    spec, (actions, propensities) = policy.spec, _drawn(stock, offer, drawn)
    columns = {spec.action: actions, spec.propensity or "propensity": propensities}
    if spec.zeros_rule_out and zero_columns(contexts, stock.ids):  # the next log must say what was ruled out too
        columns |= _of_every_action(stock, offer)
    return columns


def _as_columns(stock: Stock, offer: Offer, drawn: Ints) -> dict[str, Any]:
    return {"action": _drawn(stock, offer, drawn)[0], **_of_every_action(stock, offer)}


def _of_every_action(stock: Stock, offer: Offer) -> dict[str, Any]:
    probabilities: Floats = offer.probabilities
    if probabilities.shape[1] != len(stock.ids) or (offer.candidates != stock.everything).any():
        probabilities = np.zeros((len(probabilities), len(stock.ids) + 1))  # the last column takes the padding
        np.put_along_axis(probabilities, offer.candidates, offer.probabilities, 1)
    return {f"p_{action}": probabilities[:, number] for number, action in enumerate(stock.ids)}


def _as_lists(stock: Stock, offer: Offer, drawn: Ints) -> dict[str, Any]:
    is_real = offer.candidates >= 0
    lists = partial(pa.ListArray.from_arrays, pa.array(np.append(0, is_real.sum(1).cumsum()), pa.int32()))
    columns = dict(zip(("action", "propensity"), _drawn(stock, offer, drawn), strict=True))
    if not stock.by_place:
        columns["candidates"] = lists(_id_column(stock.ids_of(offer.candidates[is_real])))
    return columns | {"propensities": lists(offer.probabilities[is_real])}


def _drawn(stock: Stock, offer: Offer, drawn: Ints) -> tuple[pa.Array, Floats]:
    """The ids of the drawn actions, and their propensities."""
    cells = np.arange(len(drawn)), drawn
    return _id_column(stock.ids_of(offer.candidates[cells])), offer.probabilities[cells]


def _id_column(ids: Any) -> pa.Array:
    return pa.array(list(map(str, ids)), pa.string()) if ids.dtype.kind in "OU" else pa.array(ids)
