"""A labelled table's features, encoded as those of a log are."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.errors import InputError
from banditcert.experiments.data.labelled_table import open_labelled_table
from banditcert.features.survey import fit_encoding
from banditcert.logs.contexts import ContextColumns
from banditcert.logs.limits import MAX_FEATURES


def encode_table(
    path: str, label_column: str, categorical: Sequence[str], ignore: Sequence[str], fitting: Ints, rows: Ints
) -> tuple[Floats, list[str]]:
    """The features of the table's `rows`, and notes on the encoding, which sees only the rows `fitting`."""
    table, names, _, _ = open_labelled_table(Path(path), label_column)
    for name in (*categorical, *ignore):
        if table.find(name) is None:
            raise InputError(f"{path} has no column {name!r}. {table.describe_columns()}")
    left_out, labels = set(map(table.find, ignore)), tuple(filter(None, map(table.find, categorical)))
    columns = ContextColumns(table, tuple(name for name in names if name not in left_out), labels)
    encoding, notes = fit_encoding(columns, np.sort(fitting))
    if encoding.width - encoding.intercept > MAX_FEATURES:
        raise InputError(
            f"{path} has {encoding.width:,} features once encoded; the limit is {MAX_FEATURES:,}. "
            "List some columns under the source's `ignore`."
        )
    return encoding.densified().matrix(table, np.arange(len(rows)))[rows], notes
