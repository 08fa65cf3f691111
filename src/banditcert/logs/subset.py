"""A log that has only some of another's rows."""

import copy
from dataclasses import replace

import numpy as np

from banditcert.core.arrays import Ints
from banditcert.logs.log import Log
from banditcert.logs.offers import Lists


def log_of_rows(log: Log, rows: Ints) -> Log:
    """The sorted `rows` as a log of their own, with the same actions. No other row can be read from it."""
    records, part = log.records, copy.copy(log)
    by_row = {name: getattr(records, name) for name in ("actions", "rewards", "propensities", "groups", "times")}
    part.records = replace(
        records,
        **{name: values[rows] for name, values in by_row.items() if values is not None},
        table=records.table.only(rows),
        lists=_lists_of_rows(records.lists, rows),
        listed_probabilities=_lists_of_rows(records.listed_probabilities, rows),
    )
    part.context_columns = replace(log.context_columns, table=log.context_columns.table.only(rows))
    part._inheriting = lambda *_: None  # reading it again would bring the other rows back
    return part


def _lists_of_rows(lists: Lists | None, rows: Ints) -> Lists | None:
    if lists is None:
        return None
    is_kept = np.zeros(len(lists.sizes), bool)
    is_kept[rows] = True
    return Lists.of(lists.sizes[rows], lists.values[is_kept.repeat(lists.sizes)])
