"""Quadratic losses on the unit ball: their linearisation, and their exact minimum."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from banditcert.core.arrays import Floats, Ints
from banditcert.core.checks import finite_array
from banditcert.core.errors import InputError

# A multiplier this close to the bottom eigenvalue, in a problem scaled to 1, is the hard case.
_HARD = 1e-15


@cache
def monomials(dimension: int) -> tuple[Ints, Ints]:
    """Feature k of a point a is z[first[k]] · z[second[k]], where z = (1, a): so 1, each a_i, and a_i a_j for i ≤ j."""
    first, second = np.triu_indices(dimension + 1)
    return first, second


@dataclass(frozen=True, init=False, eq=False)
class QuadraticLoss:
    """The loss function a ↦ a'·matrix·a + vector·a + constant, for points a of the unit ball. It need not be convex.

    Attributes:
        matrix: (d, d). Only its symmetric part affects the loss, so that is what is stored.
        vector: (d,).
        constant: a number.

    Raises:
        InputError: an entry is not finite, or the shapes do not fit together.

    Example:
        >>> bowl = QuadraticLoss(np.eye(2), [-1, 0])
        >>> bowl([1, 0]), bowl(bowl.minimiser())
        (0.0, -0.25)
    """

    matrix: Floats
    vector: Floats
    constant: float

    def __init__(self, matrix: ArrayLike, vector: ArrayLike, constant: float = 0.0) -> None:
        square = finite_array(matrix, "matrix").astype(np.float64)
        linear = finite_array(vector, "vector").astype(np.float64)
        offset = finite_array(constant, "constant")
        if linear.ndim != 1 or square.shape != (linear.size, linear.size) or not linear.size or offset.ndim:
            raise InputError(
                f"a quadratic needs a (d, d) matrix, a (d,) vector and one constant, not the shapes "
                f"{square.shape}, {linear.shape} and {offset.shape}"
            )
        # The class is frozen, so its fields cannot be assigned in the usual way.
        vars(self).update(matrix=(square + square.T) / 2, vector=linear, constant=float(offset))

    def __call__(self, point: ArrayLike) -> float:
        """Return the loss at a `point` of shape (d,). Raises InputError if it has another shape or is not finite."""
        checked = finite_array(point, "the point")
        if checked.shape != self.vector.shape:
            raise InputError(f"the point must have the shape {self.vector.shape}, not {checked.shape}")
        return float(checked @ self.matrix @ checked + self.vector @ checked) + self.constant

    @staticmethod
    def features(points: ArrayLike) -> Floats:
        """Compute the features in which every quadratic is linear: 1, each a_i, and each a_i a_j with i ≤ j.

        Args:
            points: (..., d).

        Returns:
            (..., (d + 1)(d + 2)/2) features.

        Raises:
            InputError: a point is not finite.

        Example:
            >>> QuadraticLoss.features([2, 3])
            array([1., 2., 3., 4., 6., 9.])
        """
        checked = np.atleast_1d(finite_array(points, "points"))
        lifted = np.concatenate([np.ones((*checked.shape[:-1], 1)), checked], axis=-1)
        first, second = monomials(checked.shape[-1])
        return lifted[..., first] * lifted[..., second]

    def coefficients(self) -> Floats:
        """Return the vector whose product with `features(a)` is the loss of a."""
        upper = 2 * self.matrix - np.diag(self.matrix.diagonal())
        return np.concatenate([[self.constant], self.vector, upper[monomials(len(self.vector) - 1)]])

    @classmethod
    def from_coefficients(cls, coefficients: ArrayLike) -> Self:
        """Build the quadratic that has the given coefficients.

        Args:
            coefficients: (d + 1)(d + 2)/2 numbers, in the order of `features`.

        Returns:
            The loss function.

        Raises:
            InputError: they are not finite, or their number fits no d.
        """
        checked = finite_array(coefficients, "coefficients")
        size = math.isqrt(2 * checked.size)
        if checked.shape != (size * (size + 1) // 2,) or size < 2:
            raise InputError(f"a quadratic has (d + 1)(d + 2)/2 coefficients, not the shape {checked.shape}")
        upper = np.zeros((size, size))
        upper[monomials(size - 1)] = checked
        return cls(upper[1:, 1:], upper[0, 1:], upper[0, 0])

    def minimiser(self) -> Floats:
        """Return a point of the unit ball, (d,), with the least loss. This is the trust-region problem, solved exactly.

        It is the a with (matrix + λI)a = -vector/2, for the least λ ≥ max(0, -bottom eigenvalue) that gives |a| ≤ 1.
        """
        scale = max(np.abs(self.matrix).max(), np.abs(self.vector).max()) or 1.0
        values, vectors = np.linalg.eigh(self.matrix / scale)
        pull = -(self.vector / scale) @ vectors / 2
        # The unknown is λ + the bottom eigenvalue, on a log scale, which stays accurate however near the hard case is.
        gaps, least = values - values[0], math.log(max(values[0], _HARD))

        def solution(log_shift: float) -> Floats:
            return pull / (gaps + math.exp(log_shift))

        point = solution(least)
        if np.linalg.norm(point) > 1:
            most = math.log(2 * np.linalg.norm(pull))
            point = solution(brentq(lambda shift: np.linalg.norm(solution(shift)) - 1, least - 1, most, xtol=1e-15))
        elif values[0] < 0:
            # The hard case: nothing pulls along the most concave direction, yet the minimum lies on the sphere.
            point[0] = math.copysign(math.sqrt(max(0.0, 1 - float(point[1:] @ point[1:]))), point[0])
        return vectors @ point / max(1.0, float(np.linalg.norm(point)))
