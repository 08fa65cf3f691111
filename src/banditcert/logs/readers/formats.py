"""The register of file formats. Adding one takes its file and a line here."""

from pathlib import Path

from banditcert.core.checks import require
from banditcert.core.errors import InputError
from banditcert.logs.readers.columnar import open_feather, open_parquet
from banditcert.logs.readers.delimited import open_delimited
from banditcert.logs.readers.folders import files_in, open_folder
from banditcert.logs.readers.json_lines import open_json_lines
from banditcert.logs.readers.parsing import Reading, parsing, suffix_of
from banditcert.logs.readers.vw.formats import VW_SUFFIXES, vw_format, vw_reader
from banditcert.logs.tables import Table

# By suffix, or by the name given as `format`. Each takes a path and a `Reading`, and returns a Table.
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
    **{format: vw_reader(format) for format in VW_SUFFIXES},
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


def open_table(path: Path, reading: Reading | None = None) -> Table:
    """Open a file or a folder. Unless the spec has a format, a file with an unknown suffix is read as CSV."""
    reading = reading or Reading()
    format = reading.spec.format
    require(format is None or format in READERS, "format", format, f"one of {', '.join(READERS)}")
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    with parsing(path):
        return _open_folder(path, reading) if path.is_dir() else _open_file(path, format, reading)


def _open_file(path: Path, format: str | None, reading: Reading) -> Table:
    if not path.is_file():
        raise InputError(f"{path} is a pipe or a device, which cannot be read twice. Save it to a file first.")
    format = format or vw_format(path, is_expected=reading.has_candidates is not None) or suffix_of(path)
    for kind, suffixes in _NOT_READ.items():
        if format in suffixes:
            raise InputError(
                f"{path}: {kind} files (.{format}) are not read. Save the table as Parquet, CSV, TSV or JSON Lines."
            )
    with parsing(path):
        return READERS.get(format, open_delimited)(path, reading)


def _open_folder(folder: Path, reading: Reading) -> Table:
    """By default it holds Parquet, or failing that, Vowpal Wabbit's files."""
    every, format = files_in(folder), reading.spec.format
    if format is None and not any(READERS.get(suffix_of(file)) is open_parquet for file in every):
        format = next(filter(None, map(vw_format, every)), None)
    format = format or "parquet"
    suffixes = VW_SUFFIXES.get(format) or [suffix for suffix in READERS if READERS[suffix] is READERS[format]]

    def is_part(file: Path) -> bool:
        """Warehouses export parts with no suffix. Passing over them would lose rows."""
        if suffix := suffix_of(file):
            return suffix in suffixes
        return not file.name.isalpha() and file.stat().st_size > 0  # 000001_0, not README

    if not (files := list(filter(is_part, every))):
        raise InputError(f"{folder} is a folder with no .{format} file in it. Name another kind with --format.")
    return open_folder(folder, files, lambda file: _open_file(file, format, reading))
