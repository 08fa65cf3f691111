import math

import numpy as np
import pytest
import torch
from scipy import integrate, optimize, special

from banditcert.core.errors import InputError
from banditcert.policies import LinearPolicy, exact, fused, gaussian_propensities
from banditcert.policies.reference import training_propensities


def by_quadrature(scores, action):
    """P(s_a + ε_a is the largest), by adaptive quadrature around the integrand's peak."""
    others, counts = np.unique(np.delete(scores, action), return_counts=True)

    def log_density(t):
        return special.log_ndtr(t - others) @ counts - (t - scores[action]) ** 2 / 2 - math.log(2 * math.pi) / 2

    peak = optimize.minimize_scalar(lambda t: -log_density(t), bounds=(scores.min(), scores.max() + 6)).x
    return integrate.quad(
        lambda t: math.exp(log_density(t)), peak - 10, peak + 10, points=[peak], epsabs=0, epsrel=1e-11
    )[0]


def score_patterns(actions):
    rng = np.random.default_rng(actions)
    yield np.zeros(actions)
    for spread in (0.3, 2, 6):
        yield spread * rng.normal(size=actions) + 1000
    for gap in (1, 3.5, 5, 9, 25, 100):
        yield np.append(gap, np.zeros(actions - 1))
        yield np.append(-gap, np.zeros(actions - 1))


@pytest.mark.slow
@pytest.mark.parametrize("actions", [2, 3, 10, 100, 1000])
def test_gaussian_propensities_match_quadrature(actions):
    for scores in score_patterns(actions):
        found = np.stack([gaussian_propensities(torch.tensor(scores)).numpy(), exact.gaussian(scores[None], 1)[0]])
        assert found.sum(1) == pytest.approx(1, abs=1e-8)
        for action in {0, *np.argsort(scores)[[0, actions // 2, -2, -1]]}:
            expected = by_quadrature(scores, action)
            assert abs(found[:, action] - expected).max() < 1e-8
            if expected > 1e-90:
                assert found[:, action] == pytest.approx(expected, rel=1e-5, abs=0)


def test_gaussian_gradients_match_finite_differences():
    scores = torch.tensor([[[0.3, -1.2, 2.0, 0.0]], [[1.0, 1.0, 1.0, -100.0]]], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(gaussian_propensities, scores, atol=1e-8)


def test_a_masked_action_has_no_mass_and_leaves_gradients_finite():
    scores = torch.tensor([1.0, 0.0, -math.inf], requires_grad=True)
    propensities = gaussian_propensities(scores)
    propensities[0].backward()
    assert propensities.tolist() == pytest.approx([special.ndtr(0.5**0.5), special.ndtr(-(0.5**0.5)), 0], abs=1e-6)
    slope = math.exp(-1 / 4) / math.sqrt(4 * math.pi)
    assert scores.grad.tolist() == pytest.approx([slope, -slope, 0], abs=1e-5)


@pytest.mark.parametrize("sigma", [1e-3, 0.4, 1, 5])
@pytest.mark.parametrize("gap", [0, 0.7, 8, 60])
def test_mixed_logit_with_two_actions_matches_quadrature(sigma, gap):
    def density(z):
        return special.expit(sigma * math.sqrt(2) * z - gap) * math.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)

    expected = integrate.quad(density, -15, 20, points=[0, 7], epsabs=0, epsrel=1e-11, limit=200)[0]
    assert exact.mixed_logit(np.array([[0.0, gap]]), sigma)[0, 0] == pytest.approx(expected, rel=1e-6, abs=0)


def test_mixed_logit_with_three_actions_matches_a_product_rule():
    scores, (nodes, weights) = np.array([0.5, -2.0, 1.0]), special.roots_hermitenorm(60)
    noise = np.stack(np.meshgrid(nodes, nodes, nodes), -1)
    mass = np.einsum("i,j,k", weights, weights, weights) / (2 * math.pi) ** 1.5
    expected = np.einsum("ijk,ijka", mass, special.softmax(scores + 0.8 * noise, -1))
    assert exact.mixed_logit(scores[None], 0.8)[0] == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("family", ["gaussian", "mixed-logit"])
def test_a_policy_is_the_average_over_its_random_parameters(family):
    rng = np.random.default_rng(0)
    mean, context = rng.normal(size=(3, 4)), np.array([3.0, 0, -4, 0])
    scores = rng.normal(mean, 0.7, (200_000, 3, 4)) @ (context / 5)
    played = (scores + (family == "mixed-logit") * rng.gumbel(size=scores.shape)).argmax(1)
    found = LinearPolicy(family, mean, 0.7).probabilities(context[None])[0]
    assert found == pytest.approx(np.bincount(played) / len(played), abs=0.004)


@pytest.mark.parametrize("family", ["gaussian", "mixed-logit", "softmax", "greedy"])
def test_a_row_of_zeros_gets_the_uniform_distribution(family):
    policy = LinearPolicy(family, np.arange(8.0).reshape(4, 2))
    assert policy.probabilities(np.zeros((1, 2)))[0] == pytest.approx([0.25] * 4)
    with pytest.raises(InputError, match="finite"):
        policy.probabilities(np.array([[np.nan, 0]]))


@pytest.mark.parametrize("family", list(fused.LAYERS))
@pytest.mark.parametrize("actions", [2, 10, 100])
def test_fused_kernels_equal_the_torch_reference(family, actions):
    rng = np.random.default_rng(1)
    scores = (rng.normal(size=(9, 3, actions)) * [[0.2], [3], [40]]).astype(np.float32)
    upstream, noise = rng.standard_normal(scores.shape, np.float32), rng.standard_normal((actions, 40), np.float32)
    sigma, active = np.float32([0.5, 1, 1.7]), rng.random((9, 3)) < 0.8
    layer = fused.LAYERS[family](scores, sigma, active, noise, np.arange(9))
    score_gradient, sigma_gradient = layer.backward(upstream)

    inputs = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in (scores, np.log(sigma))]
    expected = training_propensities(family, inputs[0], inputs[1].exp(), torch.tensor(noise)) * torch.tensor(
        active[..., None]
    )
    gradients = torch.autograd.grad((expected * torch.tensor(upstream)).sum(), inputs, materialize_grads=True)
    assert layer.propensities == pytest.approx(expected.detach().numpy(), rel=1e-3, abs=1e-8)
    assert score_gradient == pytest.approx(gradients[0].numpy(), abs=2e-4)
    assert sigma_gradient == pytest.approx(gradients[1].detach().numpy(), abs=5e-4)


@pytest.mark.parametrize(("family", "tolerance"), [("gaussian", 1e-6), ("mixed-logit", 0.005)])
def test_training_propensities_average_to_the_exact_ones(family, tolerance):
    scores, noise = np.array([1.0, 0.0, -2.0]), np.random.default_rng(0).normal(size=(3, 40_031))
    rows = torch.tensor(scores).expand(40_000 if family == "mixed-logit" else 1, 1, 3)
    found = training_propensities(family, rows, torch.tensor([1.5]), torch.tensor(noise)).mean((0, 1))
    expected = LinearPolicy(family, scores[:, None], 1.5).probabilities(np.ones((1, 1)))[0]
    assert found.numpy() == pytest.approx(expected, abs=tolerance)
