"""Positive semi-definite kernels K(x, y)."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from banditcert.core.arrays import Floats
from banditcert.core.checks import as_points, finite_array, number_above
from banditcert.core.errors import InputError


class Kernel(ABC):
    """Points are the rows of (n, D) arrays. Results are float32 where every input is."""

    def __call__(self, x: ArrayLike, y: ArrayLike) -> Floats:
        """The (len(x), len(y)) matrix of K(x_i, y_j)."""
        left, right = as_points(x), as_points(y)
        if left.shape[1] != right.shape[1]:
            raise InputError(f"points with {left.shape[1]} and {right.shape[1]} coordinates cannot be compared")
        return self._gram(left, right)

    def diagonal(self, x: ArrayLike) -> Floats:
        """K(x_i, x_i) for each point, without forming the whole matrix."""
        points = as_points(x)
        blocks = (points[start : start + 64] for start in range(0, len(points), 64))
        return np.concatenate([self._gram(block, block).diagonal().copy() for block in blocks])

    def to_dict(self) -> dict[str, Any]:
        """A description that JSON can hold and `Kernel.from_dict` reads."""
        names = {kind: name for name, kind in _BUILT_IN.items()}
        if type(self) not in names:
            raise InputError("a kernel of your own is code, and code is never saved; use a built-in kernel")
        return {"name": names[type(self)], **vars(self)}

    @staticmethod
    def from_dict(description: Mapping[str, Any]) -> "Kernel":
        try:
            settings = dict(description)
            return _BUILT_IN[settings.pop("name")](**settings)
        except (KeyError, TypeError) as error:
            raise InputError(f"{description!r} describes none of the kernels {', '.join(_BUILT_IN)}") from error

    @abstractmethod
    def _gram(self, x: Floats, y: Floats) -> Floats: ...


@dataclass(frozen=True)
class Gaussian(Kernel):
    """exp(-|x - y|² / (2 lengthscale²))."""

    lengthscale: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "lengthscale", number_above(self.lengthscale, "lengthscale"))

    def diagonal(self, x: ArrayLike) -> Floats:
        return np.ones_like(as_points(x)[:, 0])

    def _gram(self, x: Floats, y: Floats) -> Floats:
        # Expanding the square makes this one matrix product; centring first keeps it accurate far from the origin.
        centre = y.mean(axis=0)
        x, y = (x - centre) / self.lengthscale, (y - centre) / self.lengthscale
        exponent = x @ y.T
        exponent -= np.einsum("ij,ij->i", x, x)[:, None] / 2
        exponent -= np.einsum("ij,ij->i", y, y) / 2
        # The floor keeps subnormal numbers, which are very slow, out of later products.
        np.clip(exponent, np.log(np.finfo(exponent.dtype).tiny) / 2, 0, out=exponent)
        return np.exp(exponent, out=exponent)


@dataclass(frozen=True)
class Sobolev(Kernel):
    """min(x, y) on [0, 1]; in more dimensions, its product over the coordinates."""

    def _gram(self, x: Floats, y: Floats) -> Floats:
        if min(x.min(), y.min()) < 0 or max(x.max(), y.max()) > 1:
            raise InputError("the Sobolev kernel needs points in [0, 1]; rescale them")
        gram = np.minimum.outer(x[:, 0], y[:, 0])
        for coordinate in range(1, x.shape[1]):
            gram *= np.minimum.outer(x[:, coordinate], y[:, coordinate])
        return gram


@dataclass(frozen=True)
class Linear(Kernel):
    """x·y."""

    def _gram(self, x: Floats, y: Floats) -> Floats:
        return x @ y.T


@dataclass(frozen=True)
class Quadratic(Kernel):
    """x·y + (x·y)², whose functions are the quadratics x'Bx + b'x. It reaches 2 on the unit ball."""

    def _gram(self, x: Floats, y: Floats) -> Floats:
        inner = x @ y.T
        return inner * (1 + inner)


@dataclass(frozen=True)
class Custom(Kernel):
    """Your own kernel: `function` maps arrays of shapes (n, D) and (m, D) to their (n, m) Gram matrix."""

    function: Callable[[Floats, Floats], ArrayLike]

    def _gram(self, x: Floats, y: Floats) -> Floats:
        gram = finite_array(self.function(x, y), "the kernel's values")
        if gram.shape != (len(x), len(y)):
            raise InputError(f"the kernel must return a matrix of shape {(len(x), len(y))}, not {gram.shape}")
        return gram


def checked_kernel(kernel: object) -> Kernel:
    if not isinstance(kernel, Kernel):
        raise InputError(f"{kernel!r} is not a kernel; pass one like kernels.Gaussian(0.1) or kernels.Custom(function)")
    return kernel


_BUILT_IN: dict[str, type[Kernel]] = {
    "gaussian": Gaussian,
    "sobolev": Sobolev,
    "linear": Linear,
    "quadratic": Quadratic,
}
