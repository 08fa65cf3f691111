"""Writing a policy's actions and probabilities for a table of contexts, in constant memory."""

import json
import secrets
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from banditcert.core.arrays import Floats, Ints
from banditcert.core.errors import InputError
from banditcert.core.files import atomic, lies_in
from banditcert.core.hashing import context_hashes
from banditcert.core.matrices import Matrix, is_sparse
from banditcert.core.progress import progress
from banditcert.logs.catalogue import Catalogue
from banditcert.logs.readers.formats import open_table
from banditcert.logs.readers.vw.formats import refuse_columns, vw_format
from banditcert.models.items import ItemModel
from banditcert.policies.choice import draw
from banditcert.serving.offers import Offer, Stock
from banditcert.serving.policy import Policy

_SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet")


def write_predictions(
    policy: Policy,
    contexts: Path,
    out: Path,
    seed: int | None = None,
    format: str | None = None,
    candidates: str | None = None,
    items: Any = None,
) -> int:
    """Write a drawn `action` and every `p_<action>` for each row, and return the number of rows.

    A policy with item features writes `action`, its `propensity`, and the lists `candidates` and `propensities`.
    For a file of VW's, each row also has its event's `line`, and a candidate is known by its place in the event.

    Without a `seed` each call draws afresh, as it must if the probabilities are to be the next log's propensities.
    """
    suffix = Path(out.name.lower().removesuffix(".gz")).suffix
    if suffix not in _SUFFIXES or out.name.lower().endswith(".parquet.gz"):
        raise InputError(f"{out} must end in {', '.join(_SUFFIXES)}. The text forms may add .gz.")
    if seed is not None and seed < 0:
        raise InputError(f"seed must be at least 0, not {seed}.")
    if lies_in(out, contexts):
        raise InputError(f"Writing {out} would change the contexts themselves. Choose another --out.")
    if vw := vw_format(contexts, format):
        refuse_columns(contexts, {"candidates": candidates, "items": items})
        stock, offers = Stock(policy.scorer, Catalogue(policy.actions), None), _vw_offers(policy, contexts, vw)
    else:
        table = open_table(contexts, keep_empty_rows=True, format=format)
        stock, offers = policy.offers(table, candidates=candidates, items=items)
    entropy, is_sheet, rows = secrets.randbits(128) if seed is None else seed, suffix in (".csv", ".tsv"), 0
    columns = _as_vw_events if vw else _as_lists if isinstance(policy.scorer, ItemModel) else _as_columns
    nothing = Offer(np.empty(0, int), np.empty((0, 0)), np.empty((0, 1), int), np.empty((0, 1)))
    schema = columns(stock, nothing, np.empty(0, int), is_sheet).schema

    def batches() -> Iterator[pa.RecordBatch]:
        nonlocal rows
        rng = None
        for offer in progress(offers, "predicting"):
            # The contexts join the seed, so that each day's file does not explore on the same rows.
            rng = rng or np.random.default_rng([entropy, _checksum(offer.features[:64])])
            rows += len(offer.positions)
            yield columns(stock, offer, draw(offer.probabilities, rng), is_sheet)

    with atomic(out) as scratch, pa.output_stream(scratch) as stream:
        _write(stream, suffix, schema, batches())
    return rows


def _vw_offers(policy: Policy, path: Path, format: str) -> Iterator[Offer]:
    """Their positions are the events' lines."""
    from banditcert.logs.readers.vw.tables import CANDIDATES, requests  # it loads numba

    for lines, contexts, items in requests(path, format, needs_candidates=isinstance(policy.scorer, ItemModel)):
        for offer in policy.offers(contexts, candidates=CANDIDATES if items else None, items=items)[1]:
            yield offer._replace(positions=lines[offer.positions])


def _as_vw_events(stock: Stock, offer: Offer, drawn: Ints, is_sheet: bool) -> pa.RecordBatch:
    if isinstance(stock.model, ItemModel):
        columns = {"action": drawn, "propensity": offer.probabilities[np.arange(len(drawn)), drawn]}
        propensities = _list_column(offer, offer.probabilities[offer.candidates >= 0], is_sheet)
        batch = pa.record_batch(columns | {"propensities": propensities})
    else:
        batch = _as_columns(stock, offer, drawn, is_sheet)
    return batch.append_column("line", pa.array(offer.positions))


def _checksum(features: Matrix) -> int:
    return zlib.crc32((context_hashes(features) if is_sparse(features) else features).tobytes())


def _as_columns(stock: Stock, offer: Offer, drawn: Ints, is_sheet: bool) -> pa.RecordBatch:
    probabilities: Floats = offer.probabilities
    if probabilities.shape[1] != len(stock.ids) or (offer.candidates != stock.everything).any():
        probabilities = np.zeros((len(drawn), len(stock.ids) + 1))  # the last column takes the padding
        np.put_along_axis(probabilities, offer.candidates, offer.probabilities, 1)
    columns = {f"p_{action}": probabilities[:, number] for number, action in enumerate(stock.ids)}
    return pa.record_batch({"action": _drawn_ids(stock, offer, drawn, is_sheet), **columns})


def _as_lists(stock: Stock, offer: Offer, drawn: Ints, is_sheet: bool) -> pa.RecordBatch:
    is_real = offer.candidates >= 0
    lists = {
        "candidates": _id_column(stock.ids_of(offer.candidates[is_real])),
        "propensities": offer.probabilities[is_real],
    }
    lists = {name: _list_column(offer, values, is_sheet) for name, values in lists.items()}
    propensities = offer.probabilities[np.arange(len(drawn)), drawn]
    return pa.record_batch({"action": _drawn_ids(stock, offer, drawn, is_sheet), "propensity": propensities, **lists})


def _list_column(offer: Offer, values: Any, is_sheet: bool) -> pa.Array:
    """A list for each row, from one value for each of the rows' candidates."""
    offsets = pa.array(np.append(0, (offer.candidates >= 0).sum(1).cumsum()), pa.int32())
    lists = pa.ListArray.from_arrays(offsets, values)
    return pa.array(map(json.dumps, lists.to_pylist()), pa.string()) if is_sheet else lists


def _drawn_ids(stock: Stock, offer: Offer, drawn: Ints, is_sheet: bool) -> pa.Array:
    ids = _id_column(stock.ids_of(offer.candidates[np.arange(len(drawn)), drawn]))
    if is_sheet and pa.types.is_string(ids.type):
        # An apostrophe keeps a spreadsheet from running an id as a formula. Reading a log takes it off again.
        return pc.replace_substring_regex(ids, r"^([=+\-@])", r"'\1")
    return ids


def _id_column(ids: Any) -> pa.Array:
    return pa.array(list(map(str, ids)), pa.string()) if ids.dtype.kind in "OU" else pa.array(ids)


def _write(stream: pa.NativeFile, suffix: str, schema: pa.Schema, batches: Iterator[pa.RecordBatch]) -> None:
    from pyarrow import csv, parquet

    if suffix == ".jsonl":
        for batch in batches:
            stream.write("".join(json.dumps(row) + "\n" for row in batch.to_pylist()).encode())
        return
    if suffix == ".parquet":
        writer = parquet.ParquetWriter(stream, schema)
    else:
        layout = csv.WriteOptions(delimiter="," if suffix == ".csv" else "\t")
        writer = csv.CSVWriter(stream, schema, write_options=layout)
    with writer:
        for batch in batches:
            writer.write_batch(batch)
