"""A folder of files as one table. Subfolders named like day=3 add a column."""

from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

from banditcert.core.errors import InputError
from banditcert.logs.arrow import pa
from banditcert.logs.readers.joined import joined, with_constants
from banditcert.logs.tables import Table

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
                    "Export it as plain Parquet, or load it with Spark or its own reader and pass that to read_log."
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
    parts = list(map(with_constants, map(open_file, files), _partitions(folder, files)))
    return joined(str(folder), parts, parts[0].columns)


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
