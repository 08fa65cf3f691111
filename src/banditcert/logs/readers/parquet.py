"""Parquet files, and folders of them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from banditcert.core.errors import InputError
from banditcert.logs.cells import plain
from banditcert.logs.readers.parsing import parsing
from banditcert.logs.tables import Piece, Table


def open_parquet(path: Path, keep_empty_rows: bool) -> Table:
    import pyarrow.parquet as pq

    files = [path]
    if path.is_dir():
        found = (file for file in path.rglob("*") if file.suffix in (".parquet", ".pq") and file.is_file())
        files = sorted(file for file in found if not any(part[0] in "._" for part in file.relative_to(path).parts))
    if not files:
        raise InputError(f"{path} is a folder with no .parquet file in it.")

    def partition(file: Path) -> dict[str, str]:
        """The columns that a partitioned folder keeps in its subfolders' names, as in day=3/."""
        return dict(part.split("=", 1) for part in file.relative_to(path).parts[:-1] if "=" in part)

    def read(columns: Sequence[str], size: int) -> Iterator[Piece]:
        for file in files:
            # Without a buffer, each row group would be loaded whole.
            with parsing(file), pq.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False) as parquet:
                constants = {name: value for name, value in partition(file).items() if name in columns}
                stored = [name for name in columns if name not in constants]
                if absent := set(stored) - set(parquet.schema_arrow.names):
                    raise InputError(f"{file} lacks the column {min(absent)!r}, which {files[0].name} has.")
                for batch in parquet.iter_batches(size, columns=stored, use_threads=False):
                    cells = {name: plain(batch[name]) for name in stored}
                    cells |= {name: pa.repeat(value, len(batch)) for name, value in constants.items()}
                    yield str(file), len(batch), cells

    with parsing(files[0]):
        names = pq.read_schema(files[0]).names
    return Table(str(path), (*names, *(name for name in partition(files[0]) if name not in names)), read)
