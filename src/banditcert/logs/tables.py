"""Tables in files or in memory, read a batch at a time."""

import csv
import io
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from banditcert.arrays import Ints
from banditcert.errors import InputError
from banditcert.files import reading
from banditcert.logs.cells import Batch, Column, as_column, plain
from banditcert.logs.limits import MAX_ACTIONS, MAX_FEATURES, batch_rows

# The name of the one list-valued column that a matrix of contexts becomes.
MATRIX = "contexts"

# A piece of a table: its source's name, its number of rows, and its columns.
Piece: TypeAlias = tuple[str, int, dict[str, Column]]
Reader: TypeAlias = Callable[[Sequence[str], int], Iterable[Piece]]


def column_key(name: str) -> str:
    """What is left of a header without its case, spacing and Unicode form."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[str, ...]
    read: Reader
    is_text: bool = False  # its cells have no types of their own
    labels: tuple[str, ...] = ()  # columns whose type says that they are categories

    def __post_init__(self) -> None:
        if len(self.columns) > MAX_FEATURES + MAX_ACTIONS:
            raise InputError(f"{self.name} has {len(self.columns):,} columns; the limit is {MAX_FEATURES:,} features.")
        if repeated := [name for name, count in Counter(self.columns).items() if count > 1]:
            raise InputError(f"{self.name} has more than one column named {repeated[0]!r}. Rename one of them.")

    def find(self, name: str) -> str | None:
        """The column that `name` means, if there is just one."""
        if name in self.columns:
            return name
        found = [column for column in self.columns if column_key(column) == column_key(name)]
        return found[0] if len(found) == 1 else None

    def describe_columns(self) -> str:
        """For a message about a column that is not there."""
        shown = ", ".join(repr(column[:40]) for column in self.columns[:12]) + ", …" * (len(self.columns) > 12)
        titled = self.is_text and sum(not column.startswith("Unnamed: ") for column in self.columns) < 3
        return f"Its columns are {shown}." + " If a title or a comment stands above the header, remove it." * titled

    def batches(self, columns: Sequence[str], rows: Ints | None = None, size: int | None = None) -> Iterator[Batch]:
        """The given columns of every row, or of the sorted positions `rows`, at most `size` rows at a time."""
        size = size or batch_rows(len(columns))
        start, offset, last_source = 0, 0, None
        for source, length, cells in self.read(list(dict.fromkeys(columns)), size):
            if source != last_source:
                offset, last_source = start, source
            piece = Batch(source, np.arange(start, start + length), offset, cells)
            if rows is None:
                yield from (piece[first : first + size] for first in range(0, length, size))
            else:
                low, high = np.searchsorted(rows, [start, start + length])
                yield from (piece[rows[i : min(i + size, high)] - start] for i in range(low, high, size))
                if high == len(rows):
                    return
            start += length


def as_table(data: Any, keep_empty_rows: bool = False) -> Table:
    """A table from a path, a DataFrame, an Arrow table, one or a list of records, or a (rows, features) array."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return open_table(Path(data), keep_empty_rows)
    if isinstance(data, pa.Table):
        return in_memory("the table", len(data), {name: plain(data[name]) for name in data.column_names})
    if hasattr(data, "iloc") and data.ndim == 2:
        names = tuple(map(str, data.columns))
        cells = {name: as_column(data.iloc[:, index]) for index, name in enumerate(names)}
        labels = tuple(name for name, kind in zip(names, data.dtypes, strict=True) if kind == "category")
        return Table("the DataFrame", names, in_memory("the DataFrame", len(data), cells).read, labels=labels)
    if isinstance(data, Mapping):
        return as_table([data])
    if isinstance(data, list) and data and isinstance(data[0], Mapping):
        keys = dict.fromkeys(key for record in data for key in record)
        cells = {str(key): as_column([record.get(key) for record in data]) for key in keys}
        return in_memory("the records", len(data), cells)
    try:
        matrix = np.asarray(data)
        matrix = matrix if matrix.dtype.kind in "biuf" else matrix.astype(np.float64)
    except (ValueError, TypeError) as error:
        raise InputError(f"Contexts must be an array of numbers, or a DataFrame if they hold text: {error}") from error
    if matrix.ndim not in (1, 2):
        raise InputError(f"Contexts must have the shape (rows, features), not {matrix.shape}.")
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    return in_memory("the array", len(matrix), {MATRIX: matrix} if matrix.shape[1] else {})


def in_memory(name: str, length: int, cells: dict[str, Column]) -> Table:
    return Table(name, tuple(cells), lambda columns, _: [(name, length, {key: cells[key] for key in columns})])


def open_table(path: Path, keep_empty_rows: bool = False) -> Table:
    """A spreadsheet saves its empty rows as bare delimiters. They are no part of a log, but may well be contexts."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    suffix = Path(re.sub(r"\.(gz|bz2|zst)$", "", path.name.lower())).suffix
    if suffix in (".xlsx", ".xls", ".ods", ".zip", ".pkl", ".pickle"):
        raise InputError(f"{path}: {suffix} files are not read. Save the table as Parquet, CSV, TSV or JSON Lines.")
    with _parsing(path):
        if path.is_dir() or suffix in (".parquet", ".pq"):
            return _open_parquet(path)
        is_json = suffix in (".jsonl", ".ndjson", ".json")
        return _open_json_lines(path) if is_json else _open_delimited(path, keep_empty_rows)


@contextmanager
def _parsing(path: Path) -> Iterator[None]:
    with reading(path):
        try:
            yield
        except (UnicodeError, pa.ArrowException, csv.Error) as error:
            if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
                raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 ('CSV UTF-8' in Excel).") from error
            ragged = " Look for a title above the header, decimal commas, or a cut line." * ("Expected" in str(error))
            raise InputError(f"{path} cannot be read: {error}.{ragged}") from error


def _open_parquet(path: Path) -> Table:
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
            with _parsing(file), pq.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False) as parquet:
                constants = {name: value for name, value in partition(file).items() if name in columns}
                stored = [name for name in columns if name not in constants]
                if absent := set(stored) - set(parquet.schema_arrow.names):
                    raise InputError(f"{file} lacks the column {min(absent)!r}, which {files[0].name} has.")
                for batch in parquet.iter_batches(size, columns=stored, use_threads=False):
                    cells = {name: plain(batch[name]) for name in stored}
                    cells |= {name: pa.repeat(value, len(batch)) for name, value in constants.items()}
                    yield str(file), len(batch), cells

    with _parsing(files[0]):
        names = pq.read_schema(files[0]).names
    return Table(str(path), (*names, *(name for name in partition(files[0]) if name not in names)), read)


def _open_text(path: Path) -> io.TextIOWrapper:
    return io.TextIOWrapper(pa.input_stream(path), encoding="utf-8-sig")


def _open_json_lines(path: Path) -> Table:
    import json
    from itertools import islice

    def records() -> Iterator[dict[str, Any]]:
        with _parsing(path), _open_text(path) as lines:
            for number, line in enumerate(lines, 1):
                try:
                    if line.strip():
                        yield {**json.loads(line)}
                except (ValueError, TypeError) as error:
                    problem = f"JSON Lines needs one whole {{...}} object on each line ({error})"
                    raise InputError(f"{path}, line {number}: {problem}.") from error

    def read(columns: Sequence[str], size: int) -> Iterator[Piece]:
        remaining = ([record.get(name) for name in columns] for record in records())
        while rows := list(islice(remaining, size)):
            yield str(path), len(rows), dict(zip(columns, map(as_column, zip(*rows, strict=True)), strict=True))

    return Table(str(path), tuple(dict.fromkeys(key for record in records() for key in record)), read)


def _open_delimited(path: Path, keep_empty_rows: bool) -> Table:
    import pyarrow.compute as pc
    from pyarrow import csv as arrow_csv

    with _open_text(path) as lines:
        skipped, header = next(((i, line) for i, line in enumerate(lines) if line.strip(" ,;\t\n")), (0, ""))
    if not header:
        raise InputError(f"{path} is empty.")
    splits = {mark: next(csv.reader([header], delimiter=mark, skipinitialspace=True)) for mark in ",;\t|"}
    delimiter = max(splits, key=lambda mark: len(splits[mark]))
    names = [name.strip() or f"Unnamed: {index}" for index, name in enumerate(splits[delimiter])]

    def on_ragged_row(row: Any) -> str:
        return "error" if row.text.strip() else "skip"

    def read(columns: Sequence[str], _: int) -> Iterator[Piece]:
        # Everything is read as text, so that 007 stays apart from 7 and no type is guessed from the first rows.
        layout = arrow_csv.ReadOptions(
            column_names=names, skip_rows=skipped + 1, block_size=max(1 << 21, len(names) << 14), use_threads=False
        )
        syntax = arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_ragged_row)
        types = arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        with _parsing(path), arrow_csv.open_csv(pa.input_stream(path), layout, syntax, types) as reader:
            for batch in reader:
                filled = sum(pc.binary_length(column).to_numpy() for column in batch.columns) > 0
                kept = batch if keep_empty_rows or np.all(filled) else batch.filter(filled)
                yield str(path), len(kept), {name: kept[name] for name in columns}

    return Table(str(path), tuple(names), read, is_text=True)
