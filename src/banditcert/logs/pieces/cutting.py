"""Telling whether a table on this machine is large, and cutting it into pieces if so."""

from itertools import accumulate

import numpy as np

from banditcert.logs import limits
from banditcert.logs.arrow import pa
from banditcert.logs.logger_columns import have_one_logger
from banditcert.logs.pieces.local import LocalPieces
from banditcert.logs.spec import LogSpec
from banditcert.logs.tables import Table


def local_pieces(table: Table, spec: LogSpec) -> LocalPieces | None:
    """None unless it is large, and its files have the same columns, of types that Arrow has."""
    parts = table.parts or (table,)
    if table.vw_format or not _is_large(table, spec.action) or not have_one_logger(table, spec):
        return None
    if not all(part.find(name) for name in table.columns for part in parts):
        return None
    cells = next(table.batches(table.columns, size=1)).columns.values()
    if not all(isinstance(each, pa.Array) or (isinstance(each, np.ndarray) and each.ndim == 1) for each in cells):
        return None
    return LocalPieces.of(table, table.columns)


def _is_large(table: Table, some_column: str) -> bool:
    groups = [part.row_groups for part in table.parts or (table,)]
    sizes = (sum(each.sizes) for each in groups if each) if all(groups) else map(len, table.batches([some_column]))
    return any(rows > limits.LARGE_ROWS for rows in accumulate(sizes))
