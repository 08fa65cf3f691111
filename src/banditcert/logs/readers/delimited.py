"""CSV, TSV and their relatives."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from banditcert.core.errors import InputError
from banditcert.logs.readers.parsing import open_text, parsing
from banditcert.logs.tables import Piece, Table


def open_delimited(path: Path, keep_empty_rows: bool) -> Table:
    import pyarrow.compute as pc
    from pyarrow import csv as arrow_csv

    with open_text(path) as lines:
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
        with parsing(path), arrow_csv.open_csv(pa.input_stream(path), layout, syntax, types) as reader:
            for batch in reader:
                filled = sum(pc.binary_length(column).to_numpy() for column in batch.columns) > 0
                kept = batch if keep_empty_rows or np.all(filled) else batch.filter(filled)
                yield str(path), len(kept), {name: kept[name] for name in columns}

    return Table(str(path), tuple(names), read, is_text=True)
