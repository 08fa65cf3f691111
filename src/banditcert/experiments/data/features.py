"""A dataset's features as the later stages read them."""

import numpy as np

from banditcert.core.arrays import Array, Ints
from banditcert.core.errors import InputError
from banditcert.core.files import StrPath, atomic, reading
from banditcert.experiments.data.dataset import Dataset
from banditcert.experiments.job import Record
from banditcert.experiments.storage import load_arrays, save_arrays
from banditcert.policies.linear import unit_rows


def save_features(features: StrPath, labels: StrPath, record: Record, rows: Array, y_train: Ints, y_test: Ints) -> None:
    """Store φ(x) = x/‖x‖ of the training rows and then the test rows, in a file that jobs can map and share."""
    with atomic(features) as scratch:
        np.save(scratch, unit_rows(rows.reshape(len(rows), -1)).astype(np.float32, copy=False))
    save_arrays(labels, record, y_train=y_train, y_test=y_test)


def load_features(features: StrPath, labels: StrPath) -> Dataset:
    y_train, y_test = load_arrays(labels, "y_train", "y_test")
    with reading(features):
        rows = np.asarray(np.load(features, mmap_mode="r"))
    if len(rows) != len(y_train) + len(y_test):
        raise InputError(f"{features} and {labels} hold different numbers of rows.")
    return Dataset(rows[: len(y_train)], y_train, rows[len(y_train) :], y_test)
