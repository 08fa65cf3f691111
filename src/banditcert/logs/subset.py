"""A log that has only some of another's rows."""

import copy
from dataclasses import replace

from banditcert.core.arrays import Ints
from banditcert.logs.log import Log


def log_of_rows(log: Log, rows: Ints) -> Log:
    """The sorted `rows` as a log of their own, with the same actions. No other row can be read from it."""
    part = copy.copy(log)
    part.records = log.records.only(rows)
    part.context_columns = replace(log.context_columns, table=log.context_columns.table.only(rows))
    part._inheriting = lambda *_: None  # reading it again would bring the other rows back
    return part
