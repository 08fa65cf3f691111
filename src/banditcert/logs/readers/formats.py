"""The register of file formats. Adding one takes its file and a line here."""

import re
from pathlib import Path

from banditcert.core.errors import InputError
from banditcert.logs.readers.delimited import open_delimited
from banditcert.logs.readers.json_lines import open_json_lines
from banditcert.logs.readers.parquet import open_parquet
from banditcert.logs.readers.parsing import parsing
from banditcert.logs.tables import Table

# By suffix. Each takes a path and `keep_empty_rows`, and returns a Table.
READERS = {
    "csv": open_delimited,
    "parquet": open_parquet,
    "pq": open_parquet,
    "jsonl": open_json_lines,
    "ndjson": open_json_lines,
    "json": open_json_lines,
}


def open_table(path: Path, keep_empty_rows: bool = False) -> Table:
    """A spreadsheet saves its empty rows as bare delimiters. They are no part of a log, but may well be contexts."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    suffix = Path(re.sub(r"\.(gz|bz2|zst)$", "", path.name.lower())).suffix
    if suffix in (".xlsx", ".xls", ".ods", ".zip", ".pkl", ".pickle"):
        raise InputError(f"{path}: {suffix} files are not read. Save the table as Parquet, CSV, TSV or JSON Lines.")
    with parsing(path):
        return READERS.get("parquet" if path.is_dir() else suffix[1:], open_delimited)(path, keep_empty_rows)
