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

_CHUNK_ROWS = 2048


class Proxy(ABC):
    """Finitely many features f that stand in for a kernel: f(x)·f(y) ≈ K(x, y). Get one from `mercer` or `KernelPCA`.

    Features come in order of falling eigenvalue, so the first m of them are the proxy of rank m. Its methods raise
    InputError for points that are not finite or are outside the kernel's domain.

    Attributes:
        kernel: the kernel that it stands in for.
        eigenvalues: (rank,) estimates of the kernel's Mercer eigenvalues, the largest first.
    """

    kernel: Kernel
    eigenvalues: Floats

    @property
    def rank(self) -> int:
        """The number of features."""
        return len(self.eigenvalues)

    def transform(self, points: ArrayLike) -> Floats:
        """Compute the features of some points. Working memory does not grow with their number.

        Args:
            points: (n, D), or (n,) on a line.

        Returns:
            (n, rank) features: float32 if the points are, and float64 otherwise.
        """
        checked = as_points(points)
        features = np.empty((len(checked), self.rank), dtype=checked.dtype)
        for rows in _chunks(len(checked)):
            features[rows] = self._features(checked[rows])
        return features

    def errors(self, points: ArrayLike) -> Floats:
        """Measure the error that the proxy would have at each rank up to its own.

        The part that a proxy leaves out is itself a kernel, so the largest error is at some x = y. That makes the cost
        linear in the number of points.

        Args:
            points: (n, D), where to measure.

        Returns:
            (rank,) numbers. Entry m - 1 is the largest |K(x, y) - f(x)·f(y)| over pairs of points, with m features.
        """
        checked = as_points(points)
        worst = np.zeros(self.rank)
        for rows in _chunks(len(checked)):
            captured = np.cumsum(self._features(checked[rows]) ** 2, axis=1, dtype=np.float64)
            worst = np.maximum(worst, np.abs(self.kernel.diagonal(checked[rows])[:, None] - captured).max(axis=0))
        return worst

    def error(self, points: ArrayLike) -> float:
        """Return the largest |K(x, y) - f(x)·f(y)| over all pairs of `points`, which are (n, D)."""
        return float(self.errors(points)[-1])

    def rank_for(self, tolerance: float, points: ArrayLike) -> int:
        """Find how many of the features are needed.

        Args:
            tolerance: the largest acceptable `error`, above 0.
            points: (n, D), where to measure it.

        Returns:
            The smallest rank that meets the tolerance, to pass to `truncate`.

        Raises:
            InputError: no rank of this proxy meets it.
        """
        tolerance = number_above(tolerance, "tolerance")
        errors = self.errors(points)
        if errors.min() > tolerance:
            raise InputError(
                f"the proxy's error is still {errors[-1]:.3g} at rank {self.rank}, above the tolerance "
                f"{tolerance:.3g}; raise the tolerance, set the rank, or use a smoother kernel"
            )
        return int(np.argmax(errors <= tolerance)) + 1

    def truncate(self, rank: int) -> Self:
        """Return a proxy of just the first `rank` features, or of all if there are fewer. `rank` must be at least 1."""
        return self._first(min(whole_number(rank, "rank"), self.rank))

    @abstractmethod
    def _features(self, points: Floats) -> Floats: ...

    @abstractmethod
    def _first(self, rank: int) -> Self: ...


def _chunks(rows: int) -> Iterator[slice]:
    return (slice(start, start + _CHUNK_ROWS) for start in range(0, rows, _CHUNK_ROWS))
