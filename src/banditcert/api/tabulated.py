"""A policy that is given as something for each row of a log."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.errors import InputError
from banditcert.logs.limits import batch_rows
from banditcert.logs.log import Log

SAYS_PROBABILITY = re.compile(r"prob|propens|pscore")  # of a column's name


def for_each_row(policy: Any, log: Log) -> Any:
    """The array or table, with an entry for each of the log's rows. A user's total goes by their first row."""
    try:
        length = np.shape(policy)[:1]
    except ValueError:  # rows of different lengths
        length = ()
    if (firsts := log.records.source_rows) is not None and length == (log.records.source_size,):
        if hasattr(policy, "column_names") or hasattr(policy, "iloc"):  # Arrow's or pandas'
            return policy.take(firsts)
        return np.array(policy)[firsts] if isinstance(policy, list | tuple) else policy[firsts]
    if length != (len(log),):
        raise InputError(
            "The policy must be a Policy, bc.Always, a function, a fitted model, a column's name, or "
            f"{len(log):,} rows of actions or probabilities."
        )
    return policy


def in_batches(values: Floats, width: int, rows: Ints) -> Iterator[Floats]:
    """The values of the sorted `rows`, in batches that leave room for `width` numbers a row."""
    step = batch_rows(width)
    return (values[rows[start : start + step]] for start in range(0, len(rows), step))
