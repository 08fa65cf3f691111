"""The rows of the next log: each context as it came, the action that was drawn for it, and that action's propensity."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from banditcert.core.errors import InputError
from banditcert.logs.cells import Batch
from banditcert.logs.columns import as_text
from banditcert.logs.structure.columns import SpareColumns
from banditcert.logs.structure.weights import find_weights
from banditcert.logs.tables import Table
from banditcert.serving.offers import probability_columns
from banditcert.serving.policy import Policy


def context_schema(table: Table, policy: Policy) -> pa.Schema:
    """The columns to copy. What an earlier decision left in the table is not true of the new one, so it goes."""
    columns = policy.spec
    decided = (columns.action, columns.propensity, columns.reward, *columns.outcomes, columns.weight, "propensities")
    stale = {table.find(name) for name in decided if name}
    stale.update(probability_columns(table, policy.actions))
    features = {table.find(feature.name) for feature in policy._features}
    if clash := features & {columns.action, columns.propensity}:
        raise InputError(f"The policy has a feature {clash.pop()!r}, so --as-log cannot write a column of that name.")
    stale = (stale | _sampling_weights(table, policy)) - features
    kinds: dict[str, set[pa.DataType]] = {name: set() for name in table.columns if name not in stale}
    for batch in table.batches(list(kinds)):  # JSON has no types, so they may change from batch to batch
        for name, cells in batch.columns.items():
            kinds[name].add(cells.type)
    return pa.schema({name: _common_type(found) for name, found in kinds.items()})


def _sampling_weights(table: Table, policy: Policy) -> set[str | None]:
    """The column that the next log would be weighted by, though every one of its decisions is there."""
    features = tuple(filter(None, (table.find(feature.name) for feature in policy._features)))
    # With no rewards to go by, only a name tells. Where that leaves a doubt, reading the next log asks.
    with suppress(InputError):
        no_rewards = np.zeros(sum(map(len, table.batches([]))))
        return {find_weights(SpareColumns.of(table, policy.spec), features, no_rewards)}
    return set()


def _common_type(kinds: set[pa.DataType]) -> pa.DataType:
    try:
        schemas = [pa.schema({"cells": kind}) for kind in (pa.null(), *kinds)]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        return pa.string()


def copied_cells(rows: Batch, schema: pa.Schema) -> dict[str, pa.Array]:
    """The columns of `context_schema`, in its types."""
    return {field.name: _as_type(rows.columns[field.name], field.type) for field in schema}


def no_rows(schema: pa.Schema) -> Batch:
    """An empty batch with those columns, which tells the columns of a file even if it gets no rows."""
    positions = np.empty(0, int)
    return Batch("", positions, {field.name: pa.array([], field.type) for field in schema}, False, positions)


def _as_type(cells: pa.Array, kind: pa.DataType) -> pa.Array:
    if pa.types.is_floating(cells.type):  # JSON has no NaN
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    if cells.type == kind:
        return cells
    return as_text(cells) if kind == pa.string() else cells.cast(kind, safe=False)
