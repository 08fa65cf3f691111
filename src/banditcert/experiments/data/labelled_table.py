"""A dataset from one table: a column of labels, optionally one named `split`, and features."""

import re
from pathlib import Path

import numpy as np

from banditcert.core.arrays import Array
from banditcert.core.errors import InputError
from banditcert.core.seeds import derive_seed
from banditcert.experiments.data.dataset import Dataset
from banditcert.logs.cells import Batch
from banditcert.logs.ids import id_text
from banditcert.logs.readers.formats import open_table
from banditcert.logs.tables import Table
from banditcert.logs.values import MISSING, NUMBER


def open_labelled_table(path: Path, label_column: str) -> tuple[Table, list[str], str, str | None]:
    """The table, and its columns: of the features, of the labels, and of the split if it has one."""
    table = open_table(path)
    label, split = table.find(label_column), table.find("split")
    if label is None:
        raise InputError(
            f"{path} has no column {label_column!r}; its first columns are {list(table.columns[:8])}. "
            "Set the source's label_column, and keep the header on the first line."
        )
    # An unnamed column is a row index.
    names = [
        name for name in table.columns if name not in (label, split) and not name.startswith(("Unnamed: ", "__index"))
    ]
    return table, names, label, split


def read_labelled_table(path: Path, label_column: str, test_fraction: float, as_positions: bool) -> Dataset:
    """With `as_positions`, each row's one feature is its place in the table, by which `encode_table` finds it."""
    table, names, label, split = open_labelled_table(path, label_column)
    batches = list(table.batches([label, *([] if as_positions else names), *filter(None, [split])]))
    if not names or not batches:
        raise InputError(f"{path} needs at least one row and one column of features.")
    if as_positions:
        x = np.concatenate([batch.positions[:, None] for batch in batches])
    else:
        x = np.concatenate([np.column_stack([_feature(batch, name) for name in names]) for batch in batches])
    y = _labels(batches, label)
    if split:
        is_test = np.concatenate([_is_test(batch, split) for batch in batches])
    else:
        is_test = np.random.default_rng(derive_seed("test rows")).permutation(len(y)) < round(test_fraction * len(y))
    return Dataset(x[~is_test], y[~is_test], x[is_test], y[is_test])


def _feature(batch: Batch, name: str) -> Array:
    values = batch.numbers(name, "Raw features must be numbers. Set the source's features to encoded.")
    batch.refuse(name, ~np.isfinite(values), "is not a finite number. Fill it in, or drop the row.")
    return values


def _labels(batches: list[Batch], name: str) -> Array:
    """Among words, one such as NA or none may name a class. Among numbers, it marks a missing label."""
    parts = [np.array(batch.text(name).to_pylist(), str) for batch in batches]
    texts, codes = np.unique(np.concatenate(parts), return_inverse=True)
    words = [text for text in texts if not re.fullmatch(NUMBER, text)]
    missing = words if all(re.fullmatch(MISSING, word) for word in words) else [""]
    for batch, part in zip(batches, parts, strict=True):
        batch.refuse(name, np.isin(part, missing), "is not a label. Fill it in, or drop the row.")
    return np.array(list(map(_class_name, texts)))[codes]


def _class_name(label: str) -> str:
    """1.0 is the class 1, and TRUE is true. But 1.10 may be a code that differs from 1.1."""
    name = id_text(label)
    return label if "." in name else name


def _is_test(batch: Batch, name: str) -> Array:
    parts = np.char.lower(np.array(batch.text(name).to_pylist(), str))
    batch.refuse(name, ~np.isin(parts, ("train", "test")), "must be train or test.")
    return parts == "test"
