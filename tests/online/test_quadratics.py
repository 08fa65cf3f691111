import numpy as np
import pytest
from scipy import special, stats

from banditcert import online
from banditcert.core.errors import InputError
from banditcert.online import QuadraticLoss
from banditcert.online.ball_density import BallDensity


def ball_quadrature(dimension, order=60):
    """Nodes and weights of a product rule in polar coordinates."""
    line, weights = np.polynomial.legendre.leggauss(order)
    if dimension == 1:
        return line[:, None], weights
    angles = np.pi * np.arange(2 * order) / order
    sphere, areas = np.column_stack([np.cos(angles), np.sin(angles)]), np.full(2 * order, np.pi / order)
    if dimension == 3:
        sphere = np.column_stack([np.kron(np.sqrt(1 - line**2)[:, None], sphere), np.repeat(line, 2 * order)])
        areas = np.kron(weights, areas)
    radii = (line + 1) / 2
    return np.kron(radii[:, None], sphere), np.kron(weights / 2 * radii ** (dimension - 1), areas)


def values(loss, points):
    return np.einsum("ni,ij,nj->n", points, loss.matrix, points) + points @ loss.vector + loss.constant


def rotated(eigenvalues, vector, seed=0):
    rotation = np.linalg.qr(np.random.default_rng(seed).normal(size=(len(vector), len(vector))))[0]
    return QuadraticLoss(rotation * eigenvalues @ rotation.T, rotation @ vector)


EXPONENTS = {
    "uniform": QuadraticLoss(np.zeros((2, 2)), np.zeros(2)),
    "line": QuadraticLoss([[4.0]], [-1.0]),
    "saddle": rotated([6, -9], [1, -3]),
    "two-modes": rotated([25, 0], [0.3, 0]),
    "inside": rotated([-30, -12], [10, -4]),
    "linear": rotated([0, 0], [30, 10]),
    "space": rotated([8, 7, -5], [0, 2, -6]),
}


@pytest.mark.slow
@pytest.mark.parametrize("exponent", EXPONENTS.values(), ids=EXPONENTS)
def test_density_moments_and_draws_match_quadrature(exponent):
    nodes, weights = ball_quadrature(len(exponent.vector), 36 if len(exponent.vector) == 3 else 60)
    heights = np.exp(values(exponent, nodes))
    masses = weights * heights / (weights @ heights)
    features = QuadraticLoss.features(nodes)
    density = BallDensity(exponent)
    np.testing.assert_allclose(density.moments()[1], (features.T * masses) @ features, atol=1e-10)
    assert density.probability(nodes[7]) == pytest.approx(heights[7] / (weights @ heights), rel=1e-9, abs=0)

    rng, count = np.random.default_rng(0), 2500
    draws = np.array([density.sample(rng) for _ in range(count)])
    assert np.linalg.norm(draws, axis=1).max() <= 1
    # Every monomial up to degree four, each within 4.5 standard errors.
    drawn = QuadraticLoss.features(draws)
    exact = (features.T * masses) @ features
    spread = np.sqrt(np.abs((features.T**2 * masses) @ features**2 - exact**2) / count)
    assert (np.abs(drawn.T @ drawn / count - exact) <= 4.5 * spread + 1e-9).all()


@pytest.mark.slow
@pytest.mark.parametrize("size", [1e3, 1e6])
def test_very_sharp_densities_match_closed_forms(size):
    rng = np.random.default_rng(0)
    pulled = BallDensity(QuadraticLoss(np.zeros((2, 2)), [size, 0]))
    assert 1 - pulled.occupancy()[1] == pytest.approx(1 - special.ive(2, size) / special.ive(1, size), rel=1e-5)
    # With exp(size·|a|²) in the plane, size·(1 - |a|²) is a unit exponential.
    ring = BallDensity(QuadraticLoss(size * np.eye(2), [0, 0]))
    assert size * (1 - ring.occupancy()[[3, 5]].sum()) == pytest.approx(1, rel=1e-4)
    slack = [size * (1 - np.sum(ring.sample(rng) ** 2)) for _ in range(300)]
    assert stats.kstest(slack, "expon").pvalue > 0.001
    bump = BallDensity(QuadraticLoss([[-size]], [size]))
    assert bump.occupancy()[2] - 0.25 == pytest.approx(0.5 / size, rel=1e-4)
    assert stats.kstest([(bump.sample(rng)[0] - 0.5) * np.sqrt(2 * size) for _ in range(300)], "norm").pvalue > 0.001


@pytest.mark.parametrize("dimension", [1, 2, 3, 5, 20])
def test_uniform_exploration_has_the_known_leverage(dimension):
    assert online.QuadraticExpWeights(dimension).leverage == pytest.approx((dimension + 2) * (dimension + 5) / 2)


def test_the_learners_density_integrates_to_one():
    learner = online.QuadraticExpWeights(2)
    online.play(learner, [rotated([0.5, -0.5], [0.3, 0.1])] * 15)
    nodes, weights = ball_quadrature(2, 24)
    assert weights @ learner.probabilities(nodes) == pytest.approx(1)


def test_linearisation_gives_the_loss():
    rng = np.random.default_rng(0)
    matrix, vector, point = rng.normal(size=(4, 4)), rng.normal(size=4), rng.normal(size=4)
    loss, expected = QuadraticLoss(matrix, vector, 2.0), point @ matrix @ point + vector @ point + 2
    assert QuadraticLoss.features(point) @ loss.coefficients() == pytest.approx(expected)
    assert QuadraticLoss.from_coefficients(loss.coefficients())(point) == pytest.approx(expected)


SPECIAL_LOSSES = [
    rotated([-1, 2], [0, 1]),  # the hard case
    rotated([-1, 2], [1e-9, 1]),
    rotated([-1, 2], [0, 7]),  # orthogonal, but pulled to the sphere anyway
    rotated([-1, -1], [0, 0]),
    rotated([0, 1], [0, 1]),
    rotated([1, 3], [0.5, 1]),  # a minimum inside
    rotated([0, 0], [0, 0]),
    rotated([0, 0], [3, 4]),
    rotated([-1e-150, 2e-150], [1e-150, 1e-150]),
]


def test_offline_minimum_matches_brute_force():
    rng = np.random.default_rng(0)
    angles = np.linspace(0, 2 * np.pi, 1000)
    disc = np.kron(np.linspace(0, 1, 101)[:, None], np.column_stack([np.cos(angles), np.sin(angles)]))
    for loss in SPECIAL_LOSSES + [QuadraticLoss(rng.normal(size=(2, 2)), rng.normal(size=2)) for _ in range(25)]:
        point, searched = loss.minimiser(), values(loss, disc)
        assert np.linalg.norm(point) <= 1 + 1e-15
        assert -1e-4 * np.ptp(searched) <= loss(point) - searched.min() <= 1e-12 * np.ptp(searched)


@pytest.mark.parametrize("nudge", [0, 1e-17, 1e-15, 1e-13])
def test_hard_case_with_a_repeated_eigenvalue_has_its_worked_value(nudge):
    # On the sphere the loss is -1 + 3z² + z, which is least at z = -1/6.
    for seed in range(10):
        loss = rotated([-1, -1, 2], [nudge, 0, 1], seed)
        assert loss(loss.minimiser()) == pytest.approx(-1 - 1 / 12, abs=1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: QuadraticLoss(np.eye(2), [1, 2, 3]), "shapes"),
        (lambda: QuadraticLoss.from_coefficients([1, 2, 3, 4]), "coefficients"),
        (lambda: online.QuadraticExpWeights(21), "1 to 20"),
        (lambda: online.QuadraticExpWeights(2).update([1, 1], 0), "unit ball"),
        (lambda: online.QuadraticExpWeights(2).probabilities(), "pass the points"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
