"""A Gaussian process over a list of points, fitted to losses in [-1, 1], and the point that GP-UCB plays by it."""

from collections import Counter
from typing import Self

import numpy as np
from scipy.linalg.lapack import dposv, dpotrf, dtrtri

from banditcert.core.arrays import Floats
from banditcert.core.checks import finite_array
from banditcert.core.errors import InputError
from banditcert.core.storage import State
from banditcert.online import loops

_TIE = 1e-9  # rounding must not choose between points that are alike


class Posterior:
    """Bayesian least squares on features, whose coefficients and noise are standard normal."""

    def __init__(self, features: Floats) -> None:
        self._columns = np.ascontiguousarray(features.T, dtype=np.float64)
        self._precision: Floats = np.eye(len(self._columns))
        self._targets: Floats = np.zeros(len(self._columns))
        self._waiting = Counter[int]()

    @classmethod
    def of_kernel(cls, features: Floats, peak: float) -> Self:
        """From a proxy's features. Its prior lets a loss vary by the whole range, around any level within that."""
        return cls(np.column_stack([2 * features / np.sqrt(peak), np.ones(len(features))]))

    def add(self, point: int, loss: float) -> None:
        features = self._columns[:, point]
        self._precision = self._precision + features[:, None] * features
        self._targets = self._targets + loss * features

    def count_waiting(self, point: int, change: int) -> None:
        """Losses that are still to come narrow a point's limits already, so that a batch does not all go to it."""
        self._waiting[point] += change
        if not self._waiting[point]:
            del self._waiting[point]

    def most_hopeful(self, width: float) -> int:
        """The point whose mean loss, less `width` standard deviations, is least."""
        root, coefficients, _ = dposv(self._precision, self._targets, lower=True)
        if self._waiting:
            points, counts = np.transpose(sorted(self._waiting.items()))
            awaited = self._columns[:, points]
            root = dpotrf(self._precision + (awaited * counts) @ awaited.T, lower=True)[0]
        deviations = loops.lengths(self._columns, dtrtri(root, lower=True)[0])
        limits = coefficients @ self._columns - width * deviations
        return int((limits <= limits.min() + _TIE).argmax())

    def state(self) -> State:
        return State({}, {"features": self._columns.T, "precision": self._precision, "targets": self._targets})

    @classmethod
    def from_state(cls, state: State, count: int) -> Self:
        features, precision, targets = (
            finite_array(state.arrays[name], name) for name in ("features", "precision", "targets")
        )
        size = len(targets)
        if (features.shape, precision.shape) != ((count, size), (size, size)) or dpotrf(precision, lower=True)[1]:
            raise InputError("the Gaussian process does not fit the actions")
        posterior = cls(features)
        posterior._precision, posterior._targets = precision, targets
        return posterior
