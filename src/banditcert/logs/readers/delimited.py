"""CSV, TSV and their relatives."""

from __future__ import annotations

import csv
import threading
import weakref
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from banditcert.core.errors import InputError
from banditcert.logs.arrow import pa, pc
from banditcert.logs.columns import matches, plain
from banditcert.logs.limits import MAX_LINE
from banditcert.logs.readers.parsing import Reading, open_bytes, parsing, text_lines
from banditcert.logs.tables import Piece, Table


def open_delimited(path: Path, reading: Reading) -> Table:
    skipped, header = next(((number, line) for number, line in text_lines(path) if line.strip(" ,;\t")), (0, ""))
    if not header:
        raise InputError(f"{path} is empty.")
    splits = {mark: next(csv.reader([header], delimiter=mark, skipinitialspace=True)) for mark in ",;\t|"}
    delimiter = max(splits, key=lambda mark: len(splits[mark]))
    names = [name.strip() or f"Unnamed: {index}" for index, name in enumerate(splits[delimiter])]

    def read(columns: Sequence[str], _: int) -> Iterator[Piece]:
        rows_before = 0
        with parsing(path), closing(_blocks(path, names, skipped, delimiter)) as blocks:
            # A block of a wide file has few rows, so several are joined.
            while several := list(islice(blocks, 1 + len(names) // 128)):
                rows = pa.Table.from_batches(several).combine_chunks()
                _check_quotes(path, rows, delimiter, rows_before)
                filled = sum(pc.binary_length(column).to_numpy() for column in rows.columns) > 0
                kept = rows if reading.are_contexts or np.all(filled) else rows.filter(filled)
                numbers = rows_before + 1 + np.arange(len(kept))
                rows_before += len(kept)
                yield Piece(str(path), numbers, {name: plain(kept[name]) for name in columns})

    return Table(str(path), tuple(names), read, is_text=True)


def _blocks(path: Path, names: list[str], skipped: int, delimiter: str) -> Generator[pa.RecordBatch]:
    """Every cell as text, so that 007 stays apart from 7 and no type is guessed from the first rows."""
    from pyarrow import csv as arrow_csv

    def on_ragged_row(row: Any) -> str:
        return "error" if row.text.strip() else "skip"

    released = threading.Event()
    weakref.finalize(on_ragged_row, released.set)
    layout = arrow_csv.ReadOptions(column_names=names, skip_rows=skipped, block_size=MAX_LINE, use_threads=False)
    syntax = arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_ragged_row)
    types = arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    try:
        yield from arrow_csv.open_csv(open_bytes(path), layout, syntax, types)
    finally:
        # Arrow's own thread may be the last to hold the callback, and it needs the interpreter to let go of it.
        # If Python is exiting by then, the process aborts. So wait for it here.
        del syntax, on_ragged_row
        released.wait(timeout=5)


def _check_quotes(path: Path, rows: pa.Table, delimiter: str, rows_before: int) -> None:
    """Refuse a cell that holds the rows after it, as one does that begins with a stray quote."""
    for name, column in zip(rows.column_names, map(plain, rows.columns), strict=True):
        content = bytes(column.buffers()[2] or b"")
        if b"\n" not in content and b"\r" not in content:
            continue
        for row in np.flatnonzero(matches(column, r"[\r\n]")):
            cell = column[row].as_py()
            breaks = sum(bool(line.strip()) for line in cell.splitlines()[1:])
            expected = breaks * (rows.num_columns - 1)
            found = cell.replace(", ", "").count(delimiter)  # a comma in prose has a space after it
            if breaks and abs(found - expected) <= expected / 10:
                raise InputError(
                    f"{path}, column {name!r}, row {rows_before + row + 1}: a quote opens here and swallows the next "
                    f"{breaks:,} rows. Close it or remove it, or save the file again with quoting on."
                )
