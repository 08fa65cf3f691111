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
from banditcert.logs.readers.formats import open_table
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

    Without a `seed` each call draws afresh, as it must if the probabilities are to be the next log's propensities.
    """
    suffix = Path(out.name.lower().removesuffix(".gz")).suffix
    if suffix not in _SUFFIXES or out.name.lower().endswith(".parquet.gz"):
        raise InputError(f"{out} must end in {', '.join(_SUFFIXES)}. The text forms may add .gz.")
    if seed is not None and seed < 0:
        raise InputError(f"seed must be at least 0, not {seed}.")
    if lies_in(out, contexts):
        raise InputError(f"Writing {out} would change the contexts themselves. Choose another --out.")
    table, rows = open_table(contexts, keep_empty_rows=True, format=format), 0
    stock, offers = policy.offers(table, candidates=candidates, items=items)
    entropy, is_sheet = secrets.randbits(128) if seed is None else seed, suffix in (".csv", ".tsv")
    columns = _as_lists if isinstance(policy.scorer, ItemModel) else _as_columns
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
    offsets = pa.array(np.append(0, is_real.sum(1).cumsum()), pa.int32())
    lists = {
        "candidates": _id_column(stock.ids_of(offer.candidates[is_real])),
        "propensities": offer.probabilities[is_real],
    }
    lists = {name: pa.ListArray.from_arrays(offsets, values) for name, values in lists.items()}
    if is_sheet:
        lists = {name: pa.array(map(json.dumps, column.to_pylist()), pa.string()) for name, column in lists.items()}
    propensities = offer.probabilities[np.arange(len(drawn)), drawn]
    return pa.record_batch({"action": _drawn_ids(stock, offer, drawn, is_sheet), "propensity": propensities, **lists})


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
