"""Nested records, whose fields become columns with dotted names: {"user": {"age": 30}} has the column user.age."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from banditcert.core.errors import InputError
from banditcert.core.matrices import is_sparse
from banditcert.logs.arrow import pa, pc
from banditcert.logs.columns import Column, as_column, as_plain_column, is_spark_vector
from banditcert.logs.limits import MAX_COLUMNS, MAX_FEATURES, MAX_NESTING
from banditcert.logs.tables import Piece, Table, numbered

# The keys that lead from a row to one of its fields.
Keys = tuple[str, ...]


def too_deep(source: str) -> InputError:
    return InputError(f"{source}: values are nested more deeply than the limit of {MAX_NESTING} levels.")


def with_flat_structs(table: Table, schema: Iterable[pa.Field]) -> Table:
    """A table of Arrow columns, with each struct column replaced by its fields. A dictionary holds categories."""

    def leaves(kind: pa.DataType, keys: Keys) -> Iterator[tuple[Keys, pa.DataType]]:
        if len(keys) > MAX_NESTING:
            raise too_deep(table.name)
        if not pa.types.is_struct(kind) or is_spark_vector([field.name for field in kind]):
            yield keys, kind
            return
        for field in kind:
            yield from leaves(field.type, (*keys, field.name))

    def read(columns: Sequence[str], size: int) -> Iterator[Piece]:
        wanted = {name: fields.get(name, (name,)) for name in columns}
        for piece in table.read(list(dict.fromkeys(keys[0] for keys in wanted.values())), size):
            cells = {name: field_of(piece.columns[top], inner) for name, (top, *inner) in wanted.items()}
            yield piece._replace(columns=cells)

    def field_of(column: Any, keys: list[str]) -> Any:
        return pc.struct_field(column, keys) if keys else column

    kinds = {field.name: field.type for field in schema}
    typed = [leaf for name in table.columns for leaf in leaves(kinds.get(name, pa.null()), (name,))]
    found, labels = [keys for keys, _ in typed], (dotted(keys) for keys, kind in typed if pa.types.is_dictionary(kind))
    table = replace(table, labels=(*table.labels, *labels))
    fields = {dotted(keys): keys for keys in found}
    nested = _parents(found)
    return replace(table, columns=tuple(map(dotted, found)), read=read, nested=nested) if nested else table


def from_records(name: str, records: Callable[[], Iterable[Mapping[Any, Any]]], plain_cells: bool = False) -> Table:
    """A table of the dicts that each call of `records` goes through. A key that a record lacks is an empty cell.

    With `plain_cells`, Python's plain values stay as they are, so the table is read without Arrow.
    """
    column_of = as_plain_column if plain_cells else as_column
    by_top: dict[Any, dict[Keys, None]] = {}
    for record in records():
        for top, value in record.items():
            if top not in by_top:
                by_top[top] = {}
            if isinstance(value, dict) and len(by_top[top]) <= MAX_FEATURES:
                by_top[top].update(dict.fromkeys(keys for keys, _ in flattened(name, value, (top,))))
        if len(by_top) > MAX_COLUMNS:
            break  # the table refuses it
    found: list[Keys] = []
    for top, inner in by_top.items():
        # So many keys are data, such as ids, and not fields.
        found += inner if 0 < len(inner) <= MAX_FEATURES else [(top,)]
    nested = _parents(found)
    columns = [each for each in map(dotted, found) if each not in nested]  # a record may be null in some rows
    fields = {dotted(keys[:depth]): keys[:depth] for keys in found for depth in range(1, len(keys) + 1)}

    def read(wanted: Sequence[str], size: int) -> Iterator[tuple[int, dict[str, Column]]]:
        paths = [fields[column] for column in wanted]
        remaining = ([each.get(keys[0]) if len(keys) == 1 else _at(each, keys) for keys in paths] for each in records())
        while rows := list(islice(remaining, size)):
            yield len(rows), dict(zip(wanted, map(column_of, zip(*rows, strict=True)), strict=True))

    return Table(name, tuple(columns), lambda *asked: numbered(name, read(*asked)), nested=nested)


def flattened(source: str, value: Any, keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    """Each value inside some nested dicts, after the keys that lead to it."""
    if len(keys) > MAX_NESTING:
        raise too_deep(source)
    if not isinstance(value, dict) or is_sparse(value) or is_spark_vector(value):
        yield keys, value
        return
    for key, inner in value.items():
        yield from flattened(source, inner, (*keys, key))


def _at(value: Any, keys: Keys) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def dotted(keys: Keys) -> str:
    return ".".join(map(str, keys))


def _parents(found: list[Keys]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(dotted(keys[:depth]) for keys in found for depth in range(1, len(keys))))
