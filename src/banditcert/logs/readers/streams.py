"""Queries and datasets that give their rows as a stream, which may be far larger than memory."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from banditcert.core.errors import InputError
from banditcert.core.workers import Scratch
from banditcert.logs.arrow import pa
from banditcert.logs.columns import plain
from banditcert.logs.readers.nesting import with_flat_structs
from banditcert.logs.readers.runs import Run
from banditcert.logs.tables import Piece, RowGroups, Table, numbered

NAME = "the table"
_BATCH_ROWS, _BYTES_AT_ONCE = 1 << 16, 1 << 25


def is_stream(data: Any) -> bool:
    """Whether it is a lazy frame of Polars, a relation of DuckDB, or a dataset, scanner or reader of Arrow."""
    signs = ("sink_parquet", "fetch_arrow_reader", "to_arrow_reader", "scanner", "scan_batches", "read_next_batch")
    return any(hasattr(type(data), sign) for sign in signs)


def read_stream(data: Any) -> Table:
    """It is read once, since a query may give its rows in another order each time. A long one is kept on disk."""
    chunks = _chunks(data)
    first, second = next(chunks), next(chunks, None)
    schema = first.schema
    if second is None:
        whole = _plain(first)
        return _table(schema, lambda _: [whole] if len(whole) else [])
    scratch, runs, sizes = Scratch(), list[Run](), []
    for batch in map(_plain, chain([first, second], chunks)):
        runs.append(Run.written(scratch.path / str(len(runs)), batch.schema, [batch]))
        sizes.append(len(batch))

    def table_of(numbers: Sequence[int], owner: Scratch | None = None) -> Table:
        some = [runs[number] for number in numbers]

        def batches(wanted: Sequence[str], keeping_files: Scratch | None = owner) -> Iterator[pa.RecordBatch]:
            return (batch for run in some for batch in run.read(wanted))

        return _table(schema, batches)

    return replace(table_of(range(len(runs)), scratch), row_groups=RowGroups(sizes, table_of))


def _table(schema: pa.Schema, batches: Callable[[Sequence[str]], Iterable[pa.RecordBatch]]) -> Table:
    def read(wanted: Sequence[str], _: int) -> Iterator[Piece]:
        parts = ((len(batch), {name: batch[name] for name in wanted}) for batch in batches(wanted or schema.names[:1]))
        return numbered(NAME, parts)

    return with_flat_structs(Table(NAME, tuple(schema.names), read), schema)


def _plain(chunk: pa.Table) -> pa.RecordBatch:
    return pa.record_batch([plain(column) for column in chunk.columns], chunk.column_names)


def _chunks(data: Any) -> Iterator[pa.Table]:
    """At least one, even if it has no rows."""
    try:
        reader, waiting, is_first = _reader(data), [], True
        for batch in reader:
            waiting.append(batch)
            if sum(each.nbytes for each in waiting) >= _BYTES_AT_ONCE:
                yield pa.Table.from_batches(waiting)
                waiting, is_first = [], False
        if waiting or is_first:
            yield pa.Table.from_batches(waiting, reader.schema)
    except Exception as error:  # the query is the user's own, and its library is not ours to import
        kind = "lazy frame" if hasattr(data, "sink_parquet") else "table"
        raise InputError(f"The {kind} cannot be read: {error}") from error


def _reader(data: Any) -> pa.RecordBatchReader:
    if hasattr(data, "sink_parquet"):  # older releases of Polars have no stream to give
        batches = data.collect_batches(chunk_size=_BATCH_ROWS, lazy=True) if hasattr(data, "collect_batches") else None
        data = batches if hasattr(batches, "__arrow_c_stream__") else data.collect()
    if hasattr(data, "scanner"):
        data = data.scanner(batch_size=_BATCH_ROWS, batch_readahead=1, fragment_readahead=1)
    if hasattr(data, "scan_batches"):
        return data.to_reader()
    return pa.RecordBatchReader.from_stream(data)
