"""What every proxy offers: features f with f(x)·f(y) ≈ K(x, y), and the measured error of that."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from banditcert.core.arrays import Floats
from banditcert.core.checks import as_points, number_above, whole_number
from banditcert.core.errors import InputError
from banditcert.kernels.functions import Kernel

MAX_LANDMARKS = 8192
_CHUNK_ROWS = 2048


class Proxy(ABC):
    """Features come in order of falling eigenvalue, so the first m of them are the proxy of rank m."""

    kernel: Kernel
    eigenvalues: Floats  # (rank,): estimates of the kernel's Mercer eigenvalues

    @property
    def rank(self) -> int:
        return len(self.eigenvalues)

    def transform(self, points: ArrayLike) -> Floats:
        """The (n, rank) features of `points`, in their precision. Working memory does not grow with n."""
        checked = as_points(points)
        features = np.empty((len(checked), self.rank), dtype=checked.dtype)
        for rows in _chunks(len(checked)):
            features[rows] = self._features(checked[rows])
        return features

    def errors(self, points: ArrayLike) -> Floats:
        """For each rank m = 1 … rank, the largest |K(x, y) - f(x)·f(y)| over pairs of `points`.

        What a proxy leaves out is itself a kernel, so the largest error lies on the diagonal.
        """
        checked = as_points(points)
        worst = np.zeros(self.rank)
        for rows in _chunks(len(checked)):
            captured = np.cumsum(self._features(checked[rows]) ** 2, axis=1, dtype=np.float64)
            worst = np.maximum(worst, np.abs(self.kernel.diagonal(checked[rows])[:, None] - captured).max(axis=0))
        return worst

    def error(self, points: ArrayLike) -> float:
        """The largest |K(x, y) - f(x)·f(y)| over pairs of `points`."""
        return float(self.errors(points)[-1])

    def rank_for(self, tolerance: float, points: ArrayLike) -> int:
        """The smallest rank whose error on `points` is at most `tolerance`."""
        tolerance = number_above(tolerance, "tolerance")
        errors = self.errors(points)
        if errors.min() > tolerance:
            raise InputError(
                f"the proxy's error is still {errors[-1]:.3g} at rank {self.rank}, above the tolerance "
                f"{tolerance:.3g}; raise the tolerance, set the rank, or use a smoother kernel"
            )
        return int(np.argmax(errors <= tolerance)) + 1

    def truncate(self, rank: int) -> Self:
        """The proxy of the first `rank` features, or of all where there are fewer."""
        return self._first(min(whole_number(rank, "rank"), self.rank))

    @abstractmethod
    def _features(self, points: Floats) -> Floats: ...

    @abstractmethod
    def _first(self, rank: int) -> Self: ...


def _chunks(rows: int) -> Iterator[slice]:
    return (slice(start, start + _CHUNK_ROWS) for start in range(0, rows, _CHUNK_ROWS))
