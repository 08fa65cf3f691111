"""Positive semi-definite kernels K(x, y)."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from banditcert.core.arrays import Floats
from banditcert.core.checks import as_points, finite_array, number_above, require
from banditcert.core.errors import InputError

_MATERN_POLYNOMIALS = {0.5: (1,), 1.5: (1, 1), 2.5: (1, 1, 1 / 3)}


class Kernel(ABC):
    """The base of all kernels, which measure how alike two points are. Wrap a function of your own in `Custom`.

    Points are the rows of (n, D) arrays, and a flat array is n points on a line. Results are float32 if every input
    is, and float64 otherwise.
    """

    def __call__(self, x: ArrayLike, y: ArrayLike) -> Floats:
        """Compare every point of one set with every point of another.

        Args:
            x: (n, D) points.
            y: (m, D) points.

        Returns:
            The (n, m) Gram matrix of K(x_i, y_j).

        Raises:
            InputError: a point is not finite or is outside the kernel's domain, or the two sets differ in D.
        """
        left, right = as_points(x), as_points(y)
        if left.shape[1] != right.shape[1]:
            raise InputError(f"points with {left.shape[1]} and {right.shape[1]} coordinates cannot be compared")
        return self._gram(left, right)

    def diagonal(self, x: ArrayLike) -> Floats:
        """Return K(x_i, x_i) for each of the (n, D) points `x`, without forming the whole Gram matrix."""
        points = as_points(x)
        blocks = (points[start : start + 64] for start in range(0, len(points), 64))
        return np.concatenate([self._gram(block, block).diagonal().copy() for block in blocks])

    def to_dict(self) -> dict[str, Any]:
        """Return the kernel's name and settings, in a form that JSON can hold and `Kernel.from_dict` reads.

        Raises:
            InputError: it is a kernel of your own, whose code cannot be saved.
        """
        names = {kind: name for name, kind in _BUILT_IN.items()}
        if type(self) not in names:
            raise InputError("a kernel of your own is code, and code is never saved; use a built-in kernel")
        return {"name": names[type(self)], **vars(self)}

    @staticmethod
    def from_dict(description: Mapping[str, Any]) -> "Kernel":
        """Rebuild a built-in kernel.

        Args:
            description: what `to_dict` returned.

        Returns:
            The kernel.

        Raises:
            InputError: the name or a setting is unknown, or a setting is out of range.

        Example:
            >>> Kernel.from_dict({"name": "gaussian", "lengthscale": 0.5})
            Gaussian(lengthscale=0.5)
        """
        try:
            settings = dict(description)
            return _BUILT_IN[settings.pop("name")](**settings)
        except (KeyError, TypeError) as error:
            raise InputError(f"{description!r} describes none of the kernels {', '.join(_BUILT_IN)}") from error

    @abstractmethod
    def _gram(self, x: Floats, y: Floats) -> Floats: ...


@dataclass(frozen=True)
class Gaussian(Kernel):
    """The Gaussian (RBF) kernel exp(-|x - y|² / (2 lengthscale²)), for smooth functions.

    Attributes:
        lengthscale: roughly the distance over which a function can change much. Above 0.

    Raises:
        InputError: the lengthscale is not a positive, finite number.

    Example:
        >>> Gaussian(lengthscale=1)([0.0], [0.0, 1.0]).round(2)
        array([[1.  , 0.61]])
    """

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
class Matern(Kernel):
    """The Matérn kernel, for functions that are rougher than the Gaussian kernel's.

    With s = √(2 · smoothness) |x - y| / lengthscale, it is exp(-s) times 1, 1 + s or 1 + s + s²/3.

    Attributes:
        lengthscale: roughly the distance over which a function can change much. Above 0.
        smoothness: ν, which is 0.5, 1.5 or 2.5 for functions with no, one or two derivatives. A rougher kernel needs a
            larger proxy.

    Raises:
        InputError: the lengthscale is not a positive, finite number, or the smoothness is another.

    Example:
        >>> Matern(lengthscale=1, smoothness=0.5)([0.0], [0.0, 1.0]).round(2)
        array([[1.  , 0.37]])
    """

    lengthscale: float = 1.0
    smoothness: float = 2.5

    def __post_init__(self) -> None:
        for name in ("lengthscale", "smoothness"):
            object.__setattr__(self, name, number_above(getattr(self, name), name))
        require(self.smoothness in _MATERN_POLYNOMIALS, "smoothness", self.smoothness, "0.5, 1.5 or 2.5")

    def diagonal(self, x: ArrayLike) -> Floats:
        return np.ones_like(as_points(x)[:, 0])

    def _gram(self, x: Floats, y: Floats) -> Floats:
        # Expanding the square, as for the Gaussian, would lose half the digits of a small distance.
        squares = sum(np.subtract.outer(left, right) ** 2 for left, right in zip(x.T, y.T, strict=True))
        scaled = np.sqrt(squares) * ((2 * self.smoothness) ** 0.5 / self.lengthscale)
        scaled = np.minimum(scaled, -np.log(np.finfo(scaled.dtype).tiny) / 2)  # keeps subnormal numbers out
        terms = enumerate(_MATERN_POLYNOMIALS[self.smoothness])
        return sum(factor * scaled**power for power, factor in terms) * np.exp(-scaled)


@dataclass(frozen=True)
class Sobolev(Kernel):
    """The kernel min(x, y) on [0, 1], for rough functions. In more dimensions it is the product over the coordinates.

    Calling it on a point outside [0, 1] raises InputError.

    Example:
        >>> Sobolev()([0.5], [0.2, 0.9])
        array([[0.2, 0.5]])
    """

    def _gram(self, x: Floats, y: Floats) -> Floats:
        if min(x.min(), y.min()) < 0 or max(x.max(), y.max()) > 1:
            raise InputError("the Sobolev kernel needs points in [0, 1]; rescale them")
        gram = np.minimum.outer(x[:, 0], y[:, 0])
        for coordinate in range(1, x.shape[1]):
            gram *= np.minimum.outer(x[:, coordinate], y[:, coordinate])
        return gram


@dataclass(frozen=True)
class Linear(Kernel):
    """The inner product x·y, whose functions are the linear ones."""

    def _gram(self, x: Floats, y: Floats) -> Floats:
        return x @ y.T


@dataclass(frozen=True)
class Quadratic(Kernel):
    """The kernel x·y + (x·y)², whose functions are the quadratics x'Bx + b'x. It reaches 2 on the unit ball."""

    def _gram(self, x: Floats, y: Floats) -> Floats:
        inner = x @ y.T
        return inner * (1 + inner)


@dataclass(frozen=True)
class Custom(Kernel):
    """A kernel of your own. It must be symmetric and positive semi-definite, and it cannot be saved.

    Attributes:
        function: maps arrays of shapes (n, D) and (m, D) to their (n, m) Gram matrix. Calling the kernel raises
            InputError if the result has another shape or is not finite.

    Example:
        >>> cubic = Custom(lambda x, y: (1 + x @ y.T) ** 3)
        >>> cubic([1.0], [0.0, 1.0])
        array([[1., 8.]])
    """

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
    "matern": Matern,
    "sobolev": Sobolev,
    "linear": Linear,
    "quadratic": Quadratic,
}
