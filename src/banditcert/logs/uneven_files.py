"""A log whose files do not all have the same columns. The logger's own are left to `logger_columns`."""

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


def _may_hold_structure(name: str) -> bool:
    return may_name_users(name) or may_hold_weights(name) or is_named(name, POSITIONS)
