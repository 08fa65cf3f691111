"""Feature spaces: the plain one and a kernel's, each with the coordinates in which a fit converges quickly."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.kernels.functions import Gaussian
from banditcert.kernels.pca import KernelPCA

# Beyond this many, principal axes are small enough for one step size to suit them all.
_MOST_AXES = 256
_ROWS_PER_LANDMARK = 25
_SURVEY_CELLS = 1 << 22
_CHUNK_CELLS = 1 << 21


@dataclass(frozen=True, eq=False)
class Space:
    """Maps features to a design whose first column is the intercept, and whose others are centred, of total variance 1.

    A LinearPolicy has no intercept, so that column is the combination of the features that comes closest to 1. It is
    exactly 1 if one of them is constant. The design is linear in the features, so `policy_mean` loses nothing.
    """

    proxy: KernelPCA | None
    constant: Floats  # (d,): features · constant ≈ 1
    centre: Floats  # (d,)
    scale: float
    axes: Floats  # (r, d): the design's leading principal axes
    variances: Floats  # (r,)

    @classmethod
    def survey(
        cls, features: Floats, rows: Ints, proxy: KernelPCA | None, rng: np.random.Generator, cells: int = _SURVEY_CELLS
    ) -> Self:
        width = features.shape[1] if proxy is None else proxy.rank
        seen = _mapped(
            features, np.sort(rng.permutation(rows)[: max(512, min(cells, _SURVEY_CELLS) // max(width, 64))]), proxy
        )
        constant = _constant(seen, proxy)
        centre = seen.mean(0, dtype=np.float64).astype(np.float32)
        seen -= np.outer(seen @ constant, centre)
        spread = math.sqrt(np.einsum("ij,ij->", seen, seen, dtype=np.float64) / len(seen))
        # Where nothing varies, what is left is rounding error, and must not be magnified.
        scale = spread if spread > 1e-5 * np.linalg.norm(centre) else math.inf
        return cls(proxy, constant, centre, scale, *principal_axes(seen / np.float32(scale), _MOST_AXES, rng))

    @property
    def name(self) -> str:
        return "plain" if self.proxy is None else "kernel"

    @property
    def width(self) -> int:
        return len(self.centre) + 1

    def design(self, features: Floats, rows: Ints) -> Floats:
        design = np.empty((len(rows), self.width), np.float32)
        step = max(1, _CHUNK_CELLS // max(self.width, features.shape[1]))
        for start in range(0, len(rows), step):
            mapped, part = _mapped(features, rows[start : start + step], self.proxy), design[start : start + step]
            part[:, 0] = mapped @ self.constant
            mapped -= part[:, :1] * self.centre
            np.divide(mapped, np.float32(self.scale), out=part[:, 1:])
        return design

    def policy_mean(self, weights: Floats) -> Floats:
        """Weights on the features, (K, d), that give the scores which `weights` give on the design."""
        slopes = weights[:, 1:].astype(np.float64) / self.scale
        return slopes + np.outer(weights[:, 0] - slopes @ self.centre, self.constant)


def gaussian_proxy(features: Floats, rows: Ints, most_landmarks: int, rng: np.random.Generator) -> KernelPCA | None:
    """Kernel PCA of a random sample, or None if the sample is a single point."""
    landmarks = min(most_landmarks, max(32, len(rows) // _ROWS_PER_LANDMARK))
    points = np.unique(_mapped(features, rng.permutation(rows)[:landmarks], None), axis=0)
    if len(points) < 2:
        return None
    # Two typical points then have the kernel value exp(-2).
    return KernelPCA.fit(Gaussian(math.sqrt(points.var(0, dtype=np.float64).sum() / 2)), points)


def _mapped(features: Floats, rows: Ints, proxy: KernelPCA | None) -> Floats:
    plain = np.asarray(features[rows], np.float32)
    return plain if proxy is None else proxy.transform(plain)


def _constant(seen: Floats, proxy: KernelPCA | None) -> Floats:
    fixed = np.where((seen == seen[0]).all(0), seen[0], 0).astype(np.float64)
    if proxy is None and fixed.any():
        return (fixed / (fixed @ fixed)).astype(np.float32)
    gram = (seen.T @ seen).astype(np.float64)
    gram[np.diag_indices_from(gram)] += 1e-6 * np.trace(gram) + np.finfo(np.float32).tiny
    return np.linalg.solve(gram, seen.sum(0, dtype=np.float64)).astype(np.float32)


def principal_axes(centred: Floats, most: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Roughly the leading axes, (r, d), and the variance along each: one round of randomised subspace iteration."""
    count = min(*centred.shape, most)
    sketch = centred.T @ (centred @ rng.standard_normal((centred.shape[1], count), np.float32))
    basis = np.linalg.qr(sketch)[0]
    projected = centred @ basis
    variances, rotation = np.linalg.eigh(projected.T @ projected / len(centred))
    return np.ascontiguousarray((basis @ rotation[:, ::-1]).T), np.maximum(variances[::-1], 0)
