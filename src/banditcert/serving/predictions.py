"""Writing a policy's actions and probabilities for a table of contexts, in constant memory."""

import json
import re
import secrets
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from banditcert.core.errors import InputError
from banditcert.core.files import atomic, lies_in
from banditcert.core.progress import progress
from banditcert.logs.ids import ActionId
from banditcert.logs.readers.formats import open_table
from banditcert.policies.choice import draw
from banditcert.serving.policy import Policy

_SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet")


def write_predictions(
    policy: Policy, contexts: Path, out: Path, seed: int | None = None, format: str | None = None
) -> int:
    """Write a drawn `action` and every `p_<action>` for each row, and return the number of rows.

    Without a `seed` each call draws afresh, as it must if the probabilities are to be the next log's propensities.
    """
    suffix = Path(out.name.lower().removesuffix(".gz")).suffix
    if suffix not in _SUFFIXES or out.name.lower().endswith(".parquet.gz"):
        raise InputError(f"{out} must end in {', '.join(_SUFFIXES)}. The text forms may add .gz.")
    if seed is not None and seed < 0:
        raise InputError(f"seed must be at least 0, not {seed}.")
    if lies_in(out, contexts):
        raise InputError(f"Writing {out} would change the contexts themselves. Choose another --out.")
    ids = pa.array([_inert(action) for action in policy.actions] if suffix in (".csv", ".tsv") else policy.actions)
    schema = pa.schema([("action", ids.type), *((f"p_{action}", pa.float64()) for action in policy.actions)])
    table, rows = open_table(contexts, keep_empty_rows=True, format=format), 0
    entropy = secrets.randbits(128) if seed is None else seed

    def batches() -> Iterator[pa.RecordBatch]:
        nonlocal rows
        rng = None
        for _, features, probabilities in progress(policy.batches(table), "predicting"):
            # The contexts join the seed, so that each day's file does not explore on the same rows.
            rng = rng or np.random.default_rng([entropy, zlib.crc32(features[:64].tobytes())])
            rows += len(features)
            yield pa.record_batch([ids.take(draw(probabilities, rng)), *probabilities.T], schema=schema)

    with atomic(out) as scratch, pa.output_stream(scratch) as stream:
        _write(stream, suffix, schema, batches())
    return rows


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


def _inert(action: ActionId) -> ActionId:
    """An apostrophe keeps a spreadsheet from running an id as a formula. Reading a log takes it off again."""
    return f"'{action}" if isinstance(action, str) and re.match(r"[=+\-@]", action) else action
