"""Several tables, one after another, as one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from banditcert.core.errors import InputError
from banditcert.logs.arrow import pa
from banditcert.logs.tables import Piece, Table, column_key

_ROW_INDEX = re.compile(r"Unnamed: \d+|__index_level_\d+__")


def joined(name: str, parts: Sequence[Table], columns: Sequence[str] | None = None) -> Table:
    """The parts' rows under `columns`, by default those of any part. Reading one that a part lacks is an error."""

    def own_name(part: Table, column: str) -> str:
        if (found := part.find(column)) is not None:
            return found
        other = next(each for each in parts if each.find(column))
        raise InputError(
            f"{part.name} lacks the column {column!r}, which {other.name} has. Add it, or leave it out with --ignore. "
            f"{part.describe_columns()}"
        )

    def read(wanted: Sequence[str], size: int) -> Iterator[Piece]:
        for part in parts:
            own = {column: own_name(part, column) for column in wanted}
            for piece in part.read(list(dict.fromkeys(own.values())), size):
                yield piece._replace(columns={column: piece.columns[own[column]] for column in wanted})

    def of_any(kind: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(column for part in parts for column in getattr(part, kind)))

    names = tuple(_columns_of_any(parts) if columns is None else columns)
    is_text, labels, untyped = any(part.is_text for part in parts), of_any("labels"), of_any("untyped")
    table = Table(name, names, read, is_text, labels, untyped, of_any("nested"), parts=tuple(parts))
    return replace(table, vw_format=parts[0].vw_format)


def _columns_of_any(parts: Sequence[Table]) -> list[str]:
    """Each once, as it is first spelt. A row index that only some were saved with is left out."""
    columns: list[str] = []
    for part in parts:
        known = set(map(column_key, columns))
        columns += [column for column in part.columns if column_key(column) not in known]
    return [each for each in columns if not _ROW_INDEX.fullmatch(each) or all(part.find(each) for part in parts)]


def with_constants(table: Table, constants: dict[str, str | None]) -> Table:
    """The table with some columns that have the same text in every row. They replace any of their names."""

    def read(wanted: Sequence[str], size: int) -> Iterator[Piece]:
        texts = {name: pa.scalar(text, pa.string()) for name, text in constants.items() if name in wanted}
        for piece in table.read([name for name in wanted if name not in texts], size):
            repeated = {name: pa.repeat(text, len(piece.numbers)) for name, text in texts.items()}
            yield piece._replace(columns=piece.columns | repeated)

    columns = tuple(dict.fromkeys([*table.columns, *constants]))
    if groups := table.row_groups:
        table_of = groups.table
        groups = groups._replace(table=lambda numbers: with_constants(table_of(numbers), constants))
    return replace(table, columns=columns, read=read, untyped=(*table.untyped, *constants), row_groups=groups)


def name_of_several(names: Sequence[object]) -> str:
    """For messages."""
    return " + ".join(map(str, names)) if len(names) <= 3 else f"{names[0]} + {len(names) - 1:,} more"


def check_distinct(paths: Sequence[Path]) -> None:
    """Refuse files that would give some rows twice."""
    seen: set[Path] = set()
    for path in paths:
        if path.resolve() in seen:
            raise InputError(f"{path} is in the log twice, so its rows would count twice. List each file once.")
        seen.add(path.resolve())
