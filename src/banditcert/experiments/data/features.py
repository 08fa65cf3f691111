"""A dataset's features as the later stages read them."""

from dataclasses import dataclass

import numpy as np

from banditcert.core.arrays import Array, Floats, Ints
from banditcert.core.errors import InputError
from banditcert.core.files import StrPath, atomic, reading
from banditcert.experiments.job import Record
from banditcert.experiments.storage import load_arrays, save_arrays
from banditcert.policies.linear import unit_rows


@dataclass(frozen=True)
class Features:
    x_train: Floats
    y_train: Ints
    x_test: Floats
    y_test: Ints

    @property
    def actions(self) -> int:
        return int(max(self.y_train.max(), self.y_test.max())) + 1


def save_features(features: StrPath, labels: StrPath, record: Record, rows: Array, y_train: Ints, y_test: Ints) -> None:
    """Store φ(x) = x/‖x‖ of the training rows and then the test rows, in a file that jobs can map and share."""
    with atomic(features) as scratch:
        np.save(scratch, unit_rows(rows.reshape(len(rows), -1)).astype(np.float32, copy=False))
    save_arrays(labels, record, y_train=y_train, y_test=y_test)


def load_features(features: StrPath, labels: StrPath) -> Features:
    y_train, y_test = load_arrays(labels, "y_train", "y_test")
    with reading(features):
        rows = np.asarray(np.load(features, mmap_mode="r"))
    if len(rows) != len(y_train) + len(y_test):
        raise InputError(f"{features} and {labels} hold different numbers of rows.")
    return Features(rows[: len(y_train)], y_train, rows[len(y_train) :], y_test)
