"""A classification dataset, whatever it was read from."""

from dataclasses import dataclass

import numpy as np

from banditcert.core.arrays import Array
from banditcert.core.errors import InputError

PARTS = ("x_train", "y_train", "x_test", "y_test")
MOST_CLASSES = 10_000


@dataclass(frozen=True)
class Dataset:
    x_train: Array  # (rows, ...): images or vectors
    y_train: Array  # (rows,): labels of any one type
    x_test: Array
    y_test: Array

    @property
    def actions(self) -> int:
        """The number of classes, once it is `checked`."""
        return int(max(self.y_train.max(), self.y_test.max())) + 1

    def checked(self, origin: str) -> "Dataset":
        """The same data with labels 0 … K - 1, or an error that names `origin`."""
        for part, x, y in (("training", self.x_train, self.y_train), ("test", self.x_test, self.y_test)):
            if x.ndim < 2 or y.shape not in (x.shape[:1], (len(x), 1)) or not x.size:
                raise InputError(
                    f"{origin}: the {part} part needs one label for each of one or more rows of features, "
                    f"but has features of shape {x.shape} and labels of shape {y.shape}."
                )
            if x.dtype.kind not in "buif" or not np.isfinite(x).all():
                raise InputError(f"{origin}: the {part} features must all be finite numbers.")
            if (y != y).any():
                raise InputError(f"{origin}: a {part} label is missing.")
        if self.x_train.shape[1:] != self.x_test.shape[1:]:
            raise InputError(
                f"{origin}: training rows have shape {self.x_train.shape[1:]}, test rows {self.x_test.shape[1:]}."
            )
        classes, labels = np.unique(np.append(self.y_train, self.y_test), return_inverse=True)
        if not 2 <= len(classes) <= MOST_CLASSES:
            raise InputError(f"{origin} has {len(classes):,} distinct labels; it needs 2 to {MOST_CLASSES:,}.")
        return Dataset(self.x_train, labels[: len(self.x_train)], self.x_test, labels[len(self.x_train) :])
