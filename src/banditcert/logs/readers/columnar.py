"""Parquet and Feather, whose files hold Arrow's typed columns."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from banditcert.logs.arrow import pa
from banditcert.logs.columns import plain
from banditcert.logs.readers.nesting import with_flat_structs
from banditcert.logs.readers.parsing import Reading, parsing
from banditcert.logs.tables import Piece, RowGroups, Table, numbered


def open_parquet(path: Path, reading: Reading) -> Table:
    import pyarrow.parquet as pq

    with pq.ParquetFile(place := path.absolute()) as parquet:
        schema, metadata = parquet.schema_arrow, parquet.metadata
        sizes = [metadata.row_group(number).num_rows for number in range(metadata.num_row_groups)]

    def table_of(row_groups: Sequence[int] | None) -> Table:
        def batches(columns: Sequence[str], size: int) -> Iterator[pa.RecordBatch]:
            # Without a buffer, each row group would be loaded whole.
            with parsing(path), pq.ParquetFile(place, buffer_size=1 << 16, pre_buffer=False) as parquet:
                yield from parquet.iter_batches(size, row_groups, columns, use_threads=False)

        return _table(path, schema, batches)

    return replace(table_of(None), row_groups=RowGroups(sizes, table_of))


def open_feather(path: Path, reading: Reading) -> Table:
    def batches(columns: Sequence[str], size: int) -> Iterator[pa.RecordBatch]:
        with parsing(path), pa.OSFile(str(path)) as file:
            reader = pa.ipc.open_file(file)
            yield from map(reader.get_batch, range(reader.num_record_batches))

    with pa.OSFile(str(path)) as file:
        return _table(path, pa.ipc.open_file(file).schema, batches)


def _table(path: Path, schema: pa.Schema, batches: Callable[[Sequence[str], int], Iterator[pa.RecordBatch]]) -> Table:
    def read(columns: Sequence[str], size: int) -> Iterator[Piece]:
        parts = ((len(batch), {name: plain(batch[name]) for name in columns}) for batch in batches(columns, size))
        return numbered(str(path), parts)

    # Parquet has no type for a category of numbers, so only pandas' own note tells.
    noted = (schema.pandas_metadata or {}).get("columns", ())
    labels = tuple(str(column.get("name")) for column in noted if column.get("pandas_type") == "categorical")
    return with_flat_structs(Table(str(path), tuple(schema.names), read, labels=labels), schema)
