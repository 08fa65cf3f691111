"""Writing a policy's actions and probabilities for a table of contexts, in constant memory."""

import secrets
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from banditcert.core.arrays import Floats, Ints
from banditcert.core.errors import InputError
from banditcert.core.files import lies_in
from banditcert.core.hashing import context_hashes
from banditcert.core.matrices import Matrix, is_sparse
from banditcert.core.progress import progress
from banditcert.logs.catalogue import Catalogue
from banditcert.logs.readers.formats import open_table
from banditcert.logs.readers.vw.formats import refuse_columns, vw_format
from banditcert.logs.tables import Table
from banditcert.policies.choice import draw
from banditcert.serving.next_log import context_schema, with_contexts
from banditcert.serving.offers import Offer, zero_columns
from banditcert.serving.policy import Policy
from banditcert.serving.stock import Stock
from banditcert.serving.writing import checked_suffix, write_rows


def write_predictions(
    policy: Policy,
    contexts: Path,
    out: Path,
    seed: int | None = None,
    format: str | None = None,
    candidates: str | None = None,
    items: Any = None,
    as_log: bool = False,
) -> int:
    """Write a drawn `action` and every `p_<action>` for each row, and return the number of rows.

    A policy with item features writes `action`, its `propensity`, and the lists `candidates` and `propensities`.
    For a file of VW's, each row also has its event's `line`, and a candidate is known by its place in the event.
    With `as_log`, the columns are instead the contexts' own, the action and its propensity.

    Without a `seed` each call draws afresh, as it must if the probabilities are to be the next log's propensities.
    """
    checked_suffix(out)
    if seed is not None and seed < 0:
        raise InputError(f"seed must be at least 0, not {seed}.")
    if lies_in(out, contexts):
        raise InputError(f"Writing {out} would change the contexts themselves. Choose another --out.")
    if vw := vw_format(contexts, format):
        refuse_columns(contexts, {"candidates": candidates, "items": items, "as-log": as_log or None})
        stock, offers = Stock(Catalogue(policy.actions), policy.candidate_encoding), _vw_offers(policy, contexts, vw)
        return write_rows(out, *_decisions(stock, offers, seed, _as_vw_events))
    table = open_table(contexts, keep_empty_rows=True, format=format)
    stock, offers = policy.offers(table, candidates=candidates, items=items)
    if not as_log:
        layout = _as_lists if policy.candidate_encoding else _as_columns
        return write_rows(out, *_decisions(stock, offers, seed, layout))
    empty, decisions = _decisions(stock, offers, seed, partial(_as_log, policy, table))
    copied = context_schema(table, policy)
    empty = pa.RecordBatch.from_pylist([], pa.schema([*copied, *empty.schema]))
    return write_rows(out, empty, with_contexts(table, copied, decisions))


def _decisions(
    stock: Stock, offers: Iterator[Offer], seed: int | None, layout: Callable[[Stock, Offer, Ints], pa.RecordBatch]
) -> tuple[pa.RecordBatch, Iterator[pa.RecordBatch]]:
    """A batch with no rows, and then each offer's draws, as `layout` sets them out."""

    def batches() -> Iterator[pa.RecordBatch]:
        rng, entropy = None, secrets.randbits(128) if seed is None else seed
        for offer in progress(offers, "predicting"):
            # The contexts join the seed, so that each day's file does not explore on the same rows.
            rng = rng or np.random.default_rng([entropy, _checksum(offer.features[:64])])
            yield layout(stock, offer, draw(offer.probabilities, rng))

    nothing = Offer(np.empty(0, int), np.empty((0, 0)), np.empty((0, 1), int), np.empty((0, 1)))
    return layout(stock, nothing, np.empty(0, int)), batches()


def _as_log(policy: Policy, contexts: Table, stock: Stock, offer: Offer, drawn: Ints) -> pa.RecordBatch:
    names, propensities = policy.spec, offer.probabilities[np.arange(len(drawn)), drawn]
    batch = pa.record_batch({names.action: _drawn_ids(stock, offer, drawn), names.propensity: propensities})
    if names.zeros_rule_out and zero_columns(contexts, stock.ids):  # the next log must say what was ruled out too
        every = _as_columns(stock, offer, drawn)
        return pa.record_batch(batch.columns + every.columns[1:], batch.schema.names + every.schema.names[1:])
    return batch


def _vw_offers(policy: Policy, path: Path, format: str) -> Iterator[Offer]:
    """Their positions are the events' lines."""
    from banditcert.logs.readers.vw.tables import CANDIDATES, requests  # it loads numba

    for lines, contexts, items in requests(path, format, needs_candidates=bool(policy.candidate_encoding)):
        for offer in policy.offers(contexts, candidates=CANDIDATES if items else None, items=items)[1]:
            yield offer._replace(positions=lines[offer.positions])


def _as_vw_events(stock: Stock, offer: Offer, drawn: Ints) -> pa.RecordBatch:
    if stock.encoding:
        columns = {"action": drawn, "propensity": offer.probabilities[np.arange(len(drawn)), drawn]}
        propensities = _list_column(offer, offer.probabilities[offer.candidates >= 0])
        batch = pa.record_batch(columns | {"propensities": propensities})
    else:
        batch = _as_columns(stock, offer, drawn)
    return batch.append_column("line", pa.array(offer.positions))


def _checksum(features: Matrix) -> int:
    return zlib.crc32((context_hashes(features) if is_sparse(features) else features).tobytes())


def _as_columns(stock: Stock, offer: Offer, drawn: Ints) -> pa.RecordBatch:
    probabilities: Floats = offer.probabilities
    if probabilities.shape[1] != len(stock.ids) or (offer.candidates != stock.everything).any():
        probabilities = np.zeros((len(drawn), len(stock.ids) + 1))  # the last column takes the padding
        np.put_along_axis(probabilities, offer.candidates, offer.probabilities, 1)
    columns = {f"p_{action}": probabilities[:, number] for number, action in enumerate(stock.ids)}
    return pa.record_batch({"action": _drawn_ids(stock, offer, drawn), **columns})


def _as_lists(stock: Stock, offer: Offer, drawn: Ints) -> pa.RecordBatch:
    is_real = offer.candidates >= 0
    lists = {
        "candidates": _id_column(stock.ids_of(offer.candidates[is_real])),
        "propensities": offer.probabilities[is_real],
    }
    lists = {name: _list_column(offer, values) for name, values in lists.items()}
    propensities = offer.probabilities[np.arange(len(drawn)), drawn]
    return pa.record_batch({"action": _drawn_ids(stock, offer, drawn), "propensity": propensities, **lists})


def _list_column(offer: Offer, values: Any) -> pa.Array:
    """A list for each row, from one value for each of the rows' candidates."""
    offsets = pa.array(np.append(0, (offer.candidates >= 0).sum(1).cumsum()), pa.int32())
    return pa.ListArray.from_arrays(offsets, values)


def _drawn_ids(stock: Stock, offer: Offer, drawn: Ints) -> pa.Array:
    return _id_column(stock.ids_of(offer.candidates[np.arange(len(drawn)), drawn]))


def _id_column(ids: Any) -> pa.Array:
    return pa.array(list(map(str, ids)), pa.string()) if ids.dtype.kind in "OU" else pa.array(ids)
