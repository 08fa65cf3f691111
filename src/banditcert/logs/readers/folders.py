"""A folder of files as one table. Subfolders named like day=3 add a column."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from banditcert.core.errors import InputError
from banditcert.logs.arrow import pa
from banditcert.logs.tables import Piece, Table

# These keep replaced and deleted rows in their folders. Only their own readers know which files count.
_VERSIONED = {"_delta_log": "a Delta", "metadata/*.metadata.json": "an Iceberg", ".hoodie": "a Hudi"}


def files_in(folder: Path) -> list[Path]:
    """The files under a folder, in order and each once. Links are followed, and names like _x and .x are skipped."""
    from pyarrow import dataset

    root = folder.resolve()
    listed = dataset.dataset(root, schema=pa.schema([])).files  # given a schema, it opens none of them
    files = sorted(folder / Path(file).relative_to(root) for file in listed)
    inside = {folder, *(parent for file in files for parent in file.parents if parent.is_relative_to(folder))}
    table_above = next(each for each in (root, *root.parents) if "=" not in each.name and each.name != "data")
    for place in (*sorted(inside), table_above):
        for marker, kind in _VERSIONED.items():
            if any(place.glob(marker)):
                raise InputError(
                    f"{place} is {kind} table, whose folder also holds replaced and deleted rows. "
                    "Export it as plain Parquet, or load it with its own reader and pass that table to read_log."
                )
    for entry in (entry for place in inside for entry in place.iterdir() if entry.name[0] not in "._"):
        if not entry.exists():
            raise InputError(f"{entry} is a link to nothing, so rows may be missing. Mend it or remove it.")
    # A link such as `latest` may lead to files that are here under their own names too.
    once = {file.resolve(): file for file in reversed(files)}
    once |= {real: folder / real.relative_to(root) for real in once.keys() & set(map(Path, listed))}
    return sorted(once.values())


def open_folder(folder: Path, files: list[Path], open_file: Callable[[Path], Table]) -> Table:
    """The rows of `files`, one after another, under the first one's columns."""
    first, partitions = open_file(files[0]), _partitions(folder, files)

    def read(columns: Sequence[str], size: int) -> Iterator[Piece]:
        for file, partition in zip(files, partitions, strict=True):
            table = first if file == files[0] else open_file(file)
            constants = {name: pa.scalar(value, pa.string()) for name, value in partition.items() if name in columns}
            stored = [name for name in columns if name not in constants]
            if absent := set(stored) - {*table.columns, *table.nested}:
                raise InputError(f"{file} lacks the column {min(absent)!r}, which {files[0]} has.")
            for source, length, cells in table.read(stored, size):
                yield source, length, cells | {name: pa.repeat(value, length) for name, value in constants.items()}

    columns = tuple(dict.fromkeys([*first.columns, *partitions[0]]))
    return replace(first, name=str(folder), columns=columns, read=read, untyped=tuple(partitions[0]))


def _partitions(folder: Path, files: list[Path]) -> list[dict[str, str | None]]:
    """The values in each file's subfolders' names. They stay text, so that 007 is not taken for 7."""
    from pyarrow import dataset

    found = []
    for file in files:
        relative = file.relative_to(folder)
        names = [unquote(part.split("=")[0]) for part in relative.parent.parts if "=" in part]
        hive = dataset.HivePartitioning(pa.schema(dict.fromkeys(names, pa.string())))
        found.append(dataset.get_partition_keys(hive.parse(relative.as_posix())))
    return found
