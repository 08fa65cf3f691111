"""Mercer truncation: the features √μ_j φ_j of a kernel's top eigenfunctions on [0, 1]."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.core.checks import whole_number
from banditcert.core.errors import InputError
from banditcert.kernels.functions import Kernel, Sobolev
from banditcert.kernels.pca import KernelPCA, eigenfunctions
from banditcert.kernels.proxy import Proxy

_MAX_RANK = 1000


def mercer(kernel: Kernel, rank: int) -> Proxy:
    """Build a proxy from the first terms of a kernel's Mercer expansion, under the uniform measure on [0, 1].

    The Sobolev kernel has a closed form. Any other is diagonalised by Gauss–Legendre quadrature. For points in more
    dimensions, use `KernelPCA`.

    Args:
        kernel: a kernel on the line.
        rank: the number of terms, at most 1,000. Terms too small for floating point are left out.

    Returns:
        The proxy.

    Raises:
        InputError: the rank is out of range, or the kernel is not symmetric and positive semi-definite.

    Example:
        >>> proxy = mercer(Sobolev(), rank=30)
        >>> proxy.transform([0.2, 0.7]).shape, proxy.error(np.linspace(0, 1, 100)) < 0.01
        ((2, 30), True)
    """
    rank = whole_number(rank, "rank", most=_MAX_RANK)
    if isinstance(kernel, Sobolev):
        return _SobolevSeries(kernel, ((np.arange(rank) + 0.5) * np.pi) ** -2.0)
    nodes, masses = np.polynomial.legendre.leggauss(max(128, 2 * rank))
    points = (nodes[:, None] + 1) / 2
    return KernelPCA(kernel, points, *eigenfunctions(kernel, points, masses / 2)).truncate(rank)


@dataclass(frozen=True, eq=False)
class _SobolevSeries(Proxy):
    """μ_j = 1/w_j² and φ_j(x) = √2 sin(w_j x), where w_j = (j - ½)π."""

    kernel: Kernel
    eigenvalues: Floats

    def _features(self, points: Floats) -> Floats:
        if points.shape[1] != 1 or points.min() < 0 or points.max() > 1:
            raise InputError("the Sobolev series needs points on the line [0, 1]; elsewhere use KernelPCA")
        return np.sqrt(2 * self.eigenvalues) * np.sin(points / np.sqrt(self.eigenvalues))

    def _first(self, rank: int) -> Self:
        return replace(self, eigenvalues=self.eigenvalues[:rank])
