"""Kernel PCA: a proxy from the eigenvectors of the Gram matrix of some landmarks."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from banditcert.core.arrays import Floats
from banditcert.core.checks import as_points, finite_array, number_above, whole_number
from banditcert.core.errors import InputError
from banditcert.kernels.functions import Kernel, checked_kernel
from banditcert.kernels.proxy import Proxy

# Directions with less than this share of the top eigenvalue hold only rounding noise, which 1/√λ would amplify.
_NOISE = {"float64": 1e-12, "float32": 1e-7}
# Rounding cannot explain asymmetry or a negative eigenvalue beyond this share, even in float32.
_NOT_ROUNDING = 1e-4
_NOT_A_KERNEL = "the kernel must be symmetric and positive semi-definite, and on these points it is not"
_MAX_LANDMARKS = 8192
_MAX_GREEDY_LANDMARKS = 1000
_MAX_GREEDY_CELLS = 30_000_000
_ARRAYS = ("landmarks", "projection", "eigenvalues")


@dataclass(frozen=True, eq=False)
class KernelPCA(Proxy):
    """A proxy built from a kernel's values at some landmark points. Get one from `fit` or `cover`.

    Feature j is f_j(x) = Σ_i u_ji K(z_i, x) / √λ_j, where the z_i are the landmarks and (λ_j, u_j) are the top
    eigenpairs of their uncentred Gram matrix.

    Attributes:
        kernel: the kernel that it stands in for.
        landmarks: (L, D) points.
        projection: (L, rank), which turns a point's kernel values at the landmarks into its features.
        eigenvalues: (rank,) estimates of the kernel's Mercer eigenvalues, the largest first.
    """

    kernel: Kernel
    landmarks: Floats
    projection: Floats
    eigenvalues: Floats

    @classmethod
    def fit(cls, kernel: Kernel, landmarks: ArrayLike, rank: int | None = None) -> Self:
        """Build a proxy on the given landmarks.

        Args:
            kernel: the kernel to stand in for.
            landmarks: (L, D), at most 8,192 points, usually a random sample of the data. Float32 stays float32.
            rank: the most features to keep. By default, all that are more than rounding noise.

        Returns:
            The proxy.

        Raises:
            InputError: an argument is out of range, or on these points the kernel is zero, asymmetric or not positive
                semi-definite.

        Example:
            >>> from banditcert.kernels import Gaussian
            >>> KernelPCA.fit(Gaussian(0.2), np.linspace(0, 1, 50), rank=5).transform([0.3, 0.6]).shape
            (2, 5)
        """
        points = as_points(landmarks, "landmarks")
        whole_number(len(points), "the number of landmarks", most=_MAX_LANDMARKS)
        proxy = cls(kernel, points.copy(), *eigenfunctions(kernel, points, np.full(len(points), 1 / len(points))))
        return proxy if rank is None else proxy.truncate(rank)

    @classmethod
    def cover(cls, kernel: Kernel, points: ArrayLike, tolerance: float) -> Self:
        """Build a proxy that picks its own landmarks, each time adding the point that is approximated worst so far.

        Unlike a random sample, this misses no isolated point. It stops early at 1,000 landmarks, or at 30 million
        points × landmarks, so measure the result with `error`.

        Args:
            kernel: the kernel to stand in for.
            points: (n, D), where the proxy must be accurate. The landmarks are chosen among them.
            tolerance: the error at which to stop, above 0.

        Returns:
            The proxy.

        Raises:
            InputError: as for `fit`.

        Example:
            >>> from banditcert.kernels import Gaussian
            >>> points = np.linspace(0, 1, 500)
            >>> KernelPCA.cover(Gaussian(0.2), points, tolerance=0.01).error(points) <= 0.01
            True
        """
        candidates = as_points(points).astype(np.float64)
        tolerance = number_above(tolerance, "tolerance")
        residual = checked_kernel(kernel).diagonal(candidates).astype(np.float64)
        largest = np.abs(residual).max()
        limit = min(len(candidates), _MAX_GREEDY_LANDMARKS, max(1, _MAX_GREEDY_CELLS // len(candidates)))
        factor = np.empty((limit, len(candidates)))  # of the pivoted Cholesky decomposition
        chosen = [int(residual.argmax())]
        while len(chosen) < limit and residual[chosen[-1]] > 0:
            pivot, done = chosen[-1], len(chosen) - 1
            column = kernel(candidates, candidates[[pivot]])[:, 0] - factor[:done, pivot] @ factor[:done]
            factor[done] = column / np.sqrt(residual[pivot])
            residual -= factor[done] ** 2
            if residual.min() < -_NOT_ROUNDING * largest:
                raise InputError(_NOT_A_KERNEL)
            if residual.max() <= max(tolerance, _NOISE[column.dtype.name] * largest):
                break
            chosen.append(int(residual.argmax()))
        return cls.fit(kernel, candidates[chosen])

    def to_state(self) -> tuple[dict[str, Any], dict[str, Floats]]:
        """Return what `from_state` needs: settings that JSON can hold, and plain arrays by name.

        Raises:
            InputError: the kernel is one of your own, whose code cannot be saved.
        """
        return {"kernel": self.kernel.to_dict()}, {name: getattr(self, name) for name in _ARRAYS}

    @classmethod
    def from_state(cls, settings: Mapping[str, Any], arrays: Mapping[str, ArrayLike]) -> Self:
        """Rebuild a proxy.

        Args:
            settings, arrays: the two results of `to_state`.

        Returns:
            The proxy.

        Raises:
            InputError: a part is missing or damaged, or the arrays do not fit together.
        """
        if "kernel" not in settings or any(name not in arrays for name in _ARRAYS):
            raise InputError(f"a saved kernel PCA needs a kernel and the arrays {', '.join(_ARRAYS)}")
        landmarks, projection, eigenvalues = (finite_array(arrays[name], name) for name in _ARRAYS)
        if landmarks.ndim != 2 or projection.shape != (len(landmarks), *eigenvalues.shape) or projection.ndim != 2:
            raise InputError("the arrays of the saved kernel PCA do not fit together")
        return cls(Kernel.from_dict(settings["kernel"]), landmarks, projection, eigenvalues)

    def _features(self, points: Floats) -> Floats:
        return self.kernel(points, self.landmarks) @ self.projection

    def _first(self, rank: int) -> Self:
        return replace(self, projection=self.projection[:, :rank].copy(), eigenvalues=self.eigenvalues[:rank])


def eigenfunctions(kernel: Kernel, nodes: Floats, masses: Floats) -> tuple[Floats, Floats]:
    """The projection and eigenvalues of the kernel's integral operator under the measure `masses` on `nodes`."""
    precise = nodes.astype(np.float64)
    root = np.sqrt(masses)[:, None]
    gram = root * checked_kernel(kernel)(precise, precise) * root.T
    values, vectors = np.linalg.eigh(gram)
    if values[0] < -_NOT_ROUNDING * values[-1] or np.abs(gram - gram.T).max() > _NOT_ROUNDING * np.abs(gram).max():
        raise InputError(_NOT_A_KERNEL)
    if values[-1] <= 0:
        raise InputError("the kernel is zero on all these points")
    kept = np.flatnonzero(values > _NOISE[nodes.dtype.name] * values[-1])[::-1]
    return np.ascontiguousarray(root * vectors[:, kept] / np.sqrt(values[kept]), dtype=nodes.dtype), values[kept]
