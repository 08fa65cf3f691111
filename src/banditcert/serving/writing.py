"""Writing batches of rows as CSV, TSV, JSON Lines or Parquet."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from banditcert.core.arrays import Mask
from banditcert.core.errors import InputError
from banditcert.core.files import atomic
from banditcert.logs.columns import as_text
from banditcert.logs.ids import guarded
from banditcert.logs.readers.parsing import suffix_of
from banditcert.logs.readers.vw.formats import VW_SUFFIXES
from banditcert.logs.values import MISSING, NUMBER

_SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet")


def checked_suffix(out: Path) -> str:
    """The format that `out` asks for."""
    suffix = Path(out.name.lower().removesuffix(".gz")).suffix
    if suffix not in _SUFFIXES or out.name.lower().endswith(".parquet.gz"):
        raise InputError(f"{out} must end in {', '.join(_SUFFIXES)}. The text forms may add .gz.")
    return suffix


def write_rows(out: Path, empty: pa.RecordBatch, batches: Iterable[pa.RecordBatch]) -> int:
    """Write the file whole or not at all, and return its number of rows. `empty` has the batches' columns."""
    from pyarrow import csv, parquet

    suffix, rows = checked_suffix(out), 0
    with atomic(out) as scratch, pa.output_stream(scratch) as stream:
        if suffix == ".jsonl":
            for batch in batches:
                stream.write("".join(json.dumps(row, default=str) + "\n" for row in batch.to_pylist()).encode())
                rows += len(batch)
            return rows
        if suffix == ".parquet":
            writer = parquet.ParquetWriter(stream, empty.schema)
        else:
            layout = csv.WriteOptions(delimiter="," if suffix == ".csv" else "\t")
            writer = csv.CSVWriter(stream, _for_sheet(empty).schema, write_options=layout)
            batches = map(_for_sheet, batches)
        with writer:
            for batch in batches:
                writer.write_batch(batch)
                rows += len(batch)
    return rows


def write_events(out: Path, format: str, events: Iterable[str]) -> int:
    """The same for events in one of Vowpal Wabbit's formats."""
    if suffix_of(out) not in (suffixes := VW_SUFFIXES[format]):
        raise InputError(f"The next log is in VW's format, as the contexts are, so {out} must end in .{suffixes[0]}.")
    count = 0
    with atomic(out) as scratch, pa.output_stream(scratch, buffer_size=1 << 16) as stream:
        for event in events:
            stream.write(event.encode())
            count += 1
    return count


def id_column(ids: Any) -> pa.Array:
    return pa.array(list(map(str, ids)), pa.string()) if ids.dtype.kind in "OU" else pa.array(ids)


def list_column(values: Any, is_listed: Mask) -> pa.Array:
    """A list for each row of the (rows, places) `is_listed`, from the `values` of the places where that holds."""
    return pa.ListArray.from_arrays(pa.array(np.append(0, is_listed.sum(1).cumsum()), pa.int32()), values)


def _for_sheet(batch: pa.RecordBatch) -> pa.RecordBatch:
    return pa.record_batch(list(map(_cells_for_sheet, batch.columns)), list(map(guarded, batch.schema.names)))


def _cells_for_sheet(column: pa.Array) -> pa.Array:
    """Lists become JSON. Text that a spreadsheet would run gets an apostrophe, which reading a log takes off again."""
    if pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type):
        return column
    if pa.types.is_nested(column.type):
        cells = (None if cell is None else json.dumps(cell, default=str) for cell in column.to_pylist())
        return pa.array(cells, pa.string())
    text = as_text(column)
    is_harmless = pc.or_(pc.match_substring_regex(text, NUMBER), pc.match_substring_regex(text, MISSING))
    return pc.if_else(is_harmless, text, pc.replace_substring_regex(text, r"^([=+\-@])", r"'\1"))
