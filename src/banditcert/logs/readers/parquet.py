"""Parquet files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from banditcert.logs.cells import plain
from banditcert.logs.readers.nesting import with_flat_structs
from banditcert.logs.readers.parsing import parsing
from banditcert.logs.tables import Piece, Table


def open_parquet(path: Path, keep_empty_rows: bool) -> Table:
    import pyarrow.parquet as pq

    def read(columns: Sequence[str], size: int) -> Iterator[Piece]:
        # Without a buffer, each row group would be loaded whole.
        with parsing(path), pq.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as parquet:
            for batch in parquet.iter_batches(size, columns=columns, use_threads=False):
                yield str(path), len(batch), {name: plain(batch[name]) for name in columns}

    schema = pq.read_schema(path)
    return with_flat_structs(Table(str(path), tuple(schema.names), read), schema)
