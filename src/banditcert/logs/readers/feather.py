"""Feather files, which are Arrow's own format on disk."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from banditcert.logs.arrow import pa
from banditcert.logs.cells import plain
from banditcert.logs.readers.nesting import with_flat_structs
from banditcert.logs.readers.parsing import parsing
from banditcert.logs.tables import Piece, Table


def open_feather(path: Path, keep_empty_rows: bool) -> Table:
    def read(columns: Sequence[str], _: int) -> Iterator[Piece]:
        with parsing(path), pa.OSFile(str(path)) as file:
            reader = pa.ipc.open_file(file)
            for batch in map(reader.get_batch, range(reader.num_record_batches)):
                yield str(path), len(batch), {name: plain(batch[name]) for name in columns}

    with pa.OSFile(str(path)) as file:
        schema = pa.ipc.open_file(file).schema
    return with_flat_structs(Table(str(path), tuple(schema.names), read), schema)
