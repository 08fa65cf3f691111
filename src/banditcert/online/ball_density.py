"""The density ∝ exp(a'Qa + c·a) on the unit ball, for any Q: exact draws, and moments to rounding error.

In Q's eigenbasis, with eigenvalues λ_i, the mass of a ball of squared radius ρ has the Laplace transform

    F(σ) = (1/σ) Π_i √(π/(σ - λ_i)) exp(c_i²/(4(σ - λ_i))),   σ > max(0, λ).

Both the sampler and the moments work around the saddle point of e^σ F(σ). That makes their cost grow as √M, where
M is the size of Q and c, and keeps every number in range however sharp the density becomes.
"""

import math
from functools import cache, cached_property

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, gammaln

from banditcert.core.arrays import Floats, Ints
from banditcert.online.action_sets import Distribution
from banditcert.online.quadratic import QuadraticLoss, monomials

_NEGLIGIBLE = 40.0  # the contour ends where its integrand has fallen by exp(-40)
# The contour passes this many of the saddle's widths to its right, with this many nodes over that distance. The
# trapezoid rule then errs by about exp(-2π · nodes).
_CLEARANCE = 2.0
_NODES_PER_CLEARANCE = 5.5


class BallDensity(Distribution[Floats]):
    def __init__(self, exponent: QuadraticLoss) -> None:
        self._values, self._vectors = np.linalg.eigh(exponent.matrix)
        self._linear = exponent.vector @ self._vectors
        self._saddle = _saddle_point(self._values, self._linear)

    def sample(self, rng: np.random.Generator) -> Floats:
        """The squared eigen-coordinates and the slack 1 - |a|² are Dirichlet, given random powers j_0 … j_d."""
        powers = self._draw_powers(rng)
        sizes = np.sqrt(rng.dirichlet(powers + np.append(1, np.full(len(self._values), 0.5)))[1:])
        positive = rng.random(len(sizes)) < expit(2 * self._linear * sizes)
        return self._vectors @ np.where(positive, sizes, -sizes)

    def probability(self, action: Floats) -> float:
        rotated = action @ self._vectors
        return math.exp(self._values @ rotated**2 + self._linear @ rotated - self._integrals[0])

    def occupancy(self) -> Floats:
        return self._integrals[1][0]

    def moments(self) -> tuple[Floats, Floats]:
        return self.occupancy(), self._integrals[1]

    def _draw_powers(self, rng: np.random.Generator) -> Ints:
        """Powers with weight Π_i s_i[j_i] / Γ(J + d/2 + 1), where J is their sum, by rejection.

        Once the eigenvalues are lifted to be non-negative, s_i[j]/s^j is a geometric law for the slack and a Poisson
        mixture of negative binomials for a coordinate. What remains, s^J/Γ(J + d/2 + 1), is the chance to accept.
        """
        tilt = self._saddle + max(0.0, -self._values[0])
        gaps = self._saddle - self._values
        offset = len(gaps) / 2 + 1
        likeliest = max(0, math.ceil(tilt - offset))
        batch = 4 + int(2 * math.sqrt(tilt))
        while True:
            slack = rng.geometric(self._saddle / tilt, batch) - 1
            linear = rng.poisson(self._linear**2 / (4 * gaps), (batch, len(gaps)))
            powers = linear + rng.negative_binomial(linear + 0.5, np.minimum(gaps / tilt, 1))
            total = slack + powers.sum(axis=1)
            log_chance = (total - likeliest) * math.log(tilt) - gammaln(total + offset) + gammaln(likeliest + offset)
            accepted = np.flatnonzero(-rng.standard_exponential(batch) < log_chance)
            if accepted.size:
                return np.append(slack[accepted[0]], powers[accepted[0]])

    @cached_property
    def _integrals(self) -> tuple[float, Floats]:
        """The log of the total mass, and E[ff'], by inverting F along a circle that encloses its singularities.

        At each node the integrand is that of independent Gaussians with complex parameters, so its moments are theirs.
        """
        gaps = self._saddle - self._values
        curvature = self._saddle**-2 + np.sum(1 / (2 * gaps**2) + self._linear**2 / (2 * gaps**3))
        clearance = _CLEARANCE / math.sqrt(curvature)
        centre = min(0.0, self._values[0]) - _NEGLIGIBLE
        radius = self._saddle + clearance - centre
        angles = np.arange(0, math.acos(1 - _NEGLIGIBLE / radius), step := clearance / _NODES_PER_CLEARANCE / radius)
        spokes = radius * np.exp(1j * angles)
        nodes = self._saddle + clearance + radius * np.expm1(1j * angles)

        variances = 0.5 / (nodes[:, None] - self._values)
        logs = nodes + np.sum(np.log(2 * np.pi * variances) + self._linear**2 * variances, axis=1) / 2
        weights = np.exp(logs - logs[0].real) * spokes / nodes
        weights[0] /= 2  # the lower half of the circle mirrors the upper, and shares this node
        mass = weights.sum().real

        dimension = len(gaps)
        first, second = monomials(dimension)
        rotation = np.zeros((dimension + 1, dimension))  # from eigen-coordinates to z = (1, a)
        rotation[1:] = self._vectors
        means = (self._linear * variances) @ rotation.T
        means[:, 0] = 1
        products = means[:, first] * means[:, second]
        pairs = products + variances @ (rotation[first] * rotation[second]).T
        # Isserlis: E[z_a z_b z_c z_d] = E_ab E_cd + E_ac E_bd + E_ad E_bc - 2 μ_a μ_b μ_c μ_d.
        paired = ((pairs.T * weights) @ pairs).real
        moment = paired.take(_pairings(dimension)).sum(axis=0) - 2 * ((products.T * weights) @ products).real
        return float(logs[0].real) + math.log(mass * step / np.pi), moment / mass


def _saddle_point(values: Floats, linear: Floats) -> float:
    terms = list(zip(values.tolist(), (linear**2 / 4).tolist(), strict=True))

    def slope(point: float) -> float:
        return 1 - 1 / point - sum((0.5 + pull / (point - value)) / (point - value) for value, pull in terms)

    edge = max(0.0, float(values[-1]))
    return brentq(slope, edge + 0.25, edge + 2 + len(terms) + float(np.linalg.norm(linear)), xtol=1e-3)


@cache
def _pairings(dimension: int) -> Ints:
    """For the features z_a z_b and z_c z_d, the flat places of (ab, cd), (ac, bd) and (ad, bc) in an m × m matrix."""
    c, d = monomials(dimension)
    a, b, count = c[:, None], d[:, None], len(c)
    place = np.empty((dimension + 1, dimension + 1), dtype=np.intp)
    place[c, d] = place[d, c] = np.arange(count)
    return np.array([place[w, x] * count + place[y, z] for w, x, y, z in ((a, b, c, d), (a, c, b, d), (a, d, b, c))])
