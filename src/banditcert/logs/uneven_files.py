"""A log whose files do not all have the same columns. The logger's own are left to `logger_columns`."""

from typing import Any

from banditcert.core.errors import InputError
from banditcert.logs.readers.joined import joined, with_constants
from banditcert.logs.spec import LogSpec
from banditcert.logs.structure.names import is_named
from banditcert.logs.structure.rankings import POSITIONS
from banditcert.logs.structure.users import may_name_users
from banditcert.logs.structure.weights import may_hold_weights
from banditcert.logs.tables import Table, column_key


def with_uneven_columns(table: Table, spec: LogSpec) -> Table:
    """The table in which a column that the user leaves out is empty in the files that lack it.

    A folder has the columns of its first file. Here it gains those that a later file added, if they are left out or
    may hold the log's structure: to pass over sampling weights, say, would make the limits false.
    """
    left_out = {column for part in table.parts for column in part.columns_meant(spec.left_out)}
    later = {column_key(name): name for part in table.parts for name in part.columns if not table.find(name)}
    gained = [name for name in later.values() if name in left_out or _may_hold_structure(name)]
    lacking = [[name for name in sorted(left_out) if not part.find(name)] for part in table.parts]
    if not (gained or any(lacking)):
        return table
    parts = [with_constants(part, dict.fromkeys(names)) for part, names in zip(table.parts, lacking, strict=True)]
    return joined(table.name, parts, [*table.columns, *gained])


def refuse_lost_structure(source: Any) -> None:
    """An Arrow dataset takes its columns from its first file, and silently drops any that later files add."""
    if not (hasattr(type(source), "scanner") and hasattr(type(source), "files") and source.files):
        return
    first, *later = source.files
    known = {*source.schema.names, *source.format.inspect(first, source.filesystem).names}
    for file in later:
        for name in source.format.inspect(file, source.filesystem).names:
            if name not in known and _may_hold_structure(name):
                raise InputError(
                    f"{first} lacks the column {name!r}, which {file} has, so the dataset leaves it out. Add it to "
                    "every file. If it holds no users, weights or positions, pass dataset.scanner() instead."
                )


def _may_hold_structure(name: str) -> bool:
    return may_name_users(name) or may_hold_weights(name) or is_named(name, POSITIONS)
