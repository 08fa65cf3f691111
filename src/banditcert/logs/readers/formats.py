"""The register of file formats. Adding one takes its file and a line here."""

from pathlib import Path

from banditcert.core.checks import require
from banditcert.core.errors import InputError
from banditcert.logs.readers.delimited import open_delimited
from banditcert.logs.readers.feather import open_feather
from banditcert.logs.readers.folders import files_in, open_folder
from banditcert.logs.readers.json_lines import open_json_lines
from banditcert.logs.readers.parquet import open_parquet
from banditcert.logs.readers.parsing import COMPRESSIONS, parsing
from banditcert.logs.readers.vw.formats import VW_FORMATS, vw_format
from banditcert.logs.tables import Table

# By suffix, or by the name given as `format`. Each takes a path and `keep_empty_rows`, and returns a Table.
READERS = {
    "csv": open_delimited,
    "tsv": open_delimited,
    "parquet": open_parquet,
    "pq": open_parquet,
    "feather": open_feather,
    "arrow": open_feather,
    "ipc": open_feather,
    "jsonl": open_json_lines,
    "ndjson": open_json_lines,
    "json": open_json_lines,
}
_NOT_READ = {
    "Excel": ("xlsx", "xls", "xlsm", "xlsb"),
    "OpenDocument": ("ods",),
    "Stata": ("dta",),
    "SPSS": ("sav", "zsav", "por"),
    "SAS": ("sas7bdat", "xpt"),
    "R": ("rds", "rda", "rdata"),
    "MATLAB": ("mat",),
    "pickle": ("pkl", "pickle", "joblib"),
    "NumPy": ("npy", "npz"),
    "HDF5": ("h5", "hdf5"),
    "Avro": ("avro",),
    "ORC": ("orc",),
    "database": ("db", "sqlite", "sqlite3", "duckdb"),
    "archive": ("zip", "tar", "tgz", "7z", "rar", "xz"),
}


def open_table(path: Path, keep_empty_rows: bool = False, format: str | None = None) -> Table:
    """Open a file or a folder.

    Args:
        path: a file with an unknown suffix is read as CSV, and a folder as Parquet.
        keep_empty_rows: a spreadsheet saves its empty rows as bare delimiters. They are no part of a log, but may
            well be contexts.
        format: a key of `READERS`, which overrides the suffix.
    """
    formats = (*READERS, *VW_FORMATS)
    require(format is None or format in formats, "format", format, f"one of {', '.join(formats)}")
    if vw_format(path, format):
        raise InputError(
            f"{path} is in VW's format, which is read only as a log, alone or with others like it, or to predict on. "
            "If it is a table, name its format with --format."
        )
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.is_dir():
        return _open_folder(path, keep_empty_rows, format)
    if not path.is_file():
        raise InputError(f"{path} is a pipe or a device, which cannot be read twice. Save it to a file first.")
    suffix = format or _suffix(path)
    for kind, suffixes in _NOT_READ.items():
        if suffix in suffixes:
            raise InputError(
                f"{path}: {kind} files (.{suffix}) are not read. Save the table as Parquet, CSV, TSV or JSON Lines."
            )
    with parsing(path):
        return READERS.get(suffix, open_delimited)(path, keep_empty_rows)


def _open_folder(folder: Path, keep_empty_rows: bool, format: str | None) -> Table:
    format = format or "parquet"

    def is_part(file: Path) -> bool:
        """Warehouses export parts with no suffix. Passing over them would lose rows."""
        is_bare = not _suffix(file) and not file.name.isalpha() and file.stat().st_size > 0  # 000001_0, not README
        return is_bare or READERS.get(_suffix(file)) is READERS[format]

    with parsing(folder):
        files = list(filter(is_part, files_in(folder)))
        if not files:
            raise InputError(f"{folder} is a folder with no .{format} file in it. Name another kind with --format.")
        return open_folder(folder, files, lambda file: open_table(file, keep_empty_rows, format))


def _suffix(path: Path) -> str:
    name = Path(path.name.lower())
    return (name.with_suffix("") if name.suffix in COMPRESSIONS else name).suffix[1:]
