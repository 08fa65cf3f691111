"""A training step on the CPU: two matrix products, fused kernels between them, and no autograd."""

import math

import numpy as np

from banditcert.bounds.base import Objective
from banditcert.core.arrays import Array, Floats, Ints
from banditcert.core.compiled import kernel
from banditcert.learning.pac_bayes.batches import Batches, Block
from banditcert.learning.pac_bayes.stack import BETAS, EPSILON, SMALLEST_LOG_SIGMA, Stack
from banditcert.policies.fused import LAYERS

# Im f(x + ih)/h is f'(x) to rounding, for an h this small: a formula's whole gradient costs one evaluation.
COMPLEX_STEP = 1e-40


class CpuEngine:
    def __init__(
        self, features: Floats, stack: Stack, objective: Objective, family: str, batches: Batches, learning_rate: float
    ) -> None:
        self.features, self.stack, self.objective, self.layer = features, stack, objective, LAYERS[family]
        self.batches, self.lambdas = batches, objective.lambdas()[:, None]
        fits = len(stack.prior_means)
        self.means = Adam(stack.prior_means.reshape(fits, -1), learning_rate)
        self.log_sigmas = Adam(np.zeros((fits, 1), np.float32), learning_rate)
        self.active: Array = stack.logged_weights.any(2) | (stack.action_weights.shape[2] > 0)
        self.wanted = self.active.any(1)  # type: ignore[call-overload]
        inputs = stack.logged_weights.shape[2] + stack.action_weights.shape[2] + 2
        self.probes = 1j * COMPLEX_STEP * np.eye(inputs)[:, :, None]
        self.gradient = np.empty((stack.prior_means[..., 0].size, features.shape[1]), np.float32)

    def run(self, block: Block) -> None:
        feature_rows, size = self.batches.feature_rows[block.rounds], self.batches.size
        with np.errstate(all="ignore"):  # divergence is reported once, after the epoch
            for step, noise in enumerate(block.noise):
                batch = slice(step * size, (step + 1) * size)
                self._step(block.rounds[batch], feature_rows[batch], noise)

    def _step(self, rounds: Ints, feature_rows: Ints, noise: Floats) -> None:
        batch_size, (fits, actions, width) = len(rounds), self.stack.prior_means.shape
        positions = self.wanted[rounds].nonzero()[0]  # type: ignore[index]
        rounds = rounds[positions]
        features = self.features.take(feature_rows[positions], 0).astype(np.float32, copy=False)
        scores = (features @ self.means.values.reshape(-1, width).T).reshape(-1, fits, actions)
        layer = self.layer(scores, np.exp(self.log_sigmas.values[:, 0]), self.active.take(rounds, 0), noise, positions)

        taken, logged = self.stack.actions.take(rounds, 0), self.stack.logged_weights.take(rounds, 0)
        if not self.objective.is_linear:
            logged = self.objective.tangent(logged, np.take_along_axis(layer.propensities, taken[..., None], 2)[..., 0])
        weights = (taken, logged, self.stack.action_weights, rounds)
        slopes = self._slopes(_weighted_sums(layer.propensities, *weights) / batch_size)

        score_gradient, sigma_gradient = layer.backward(_combined_weights(slopes[:-2] / batch_size, *weights))
        np.matmul(score_gradient.reshape(-1, fits * actions).T, features, out=self.gradient)
        self.means.step(self.gradient.reshape(fits, -1), pull=2 * slopes[-2])
        if self.objective.learns_sigma:
            self.log_sigmas.step((sigma_gradient + slopes[-1]).astype(np.float32)[:, None], pull=np.zeros(fits))
            self.log_sigmas.values.clip(SMALLEST_LOG_SIGMA, self.objective.largest_log_sigma, self.log_sigmas.values)

    def parameters(self) -> tuple[Floats, Floats]:
        return self.means.values.reshape(self.stack.prior_means.shape), self.log_sigmas.values[:, 0]

    def _slopes(self, means: Floats) -> Floats:
        """The loss's derivatives, (terms + 2, fits), in each mean, then in ‖μ - m‖² and in ln σ."""
        point = np.concatenate([means, self.means.squared_distances[None], self.log_sigmas.values.T])
        probed = (point[:, None] + self.probes).reshape(len(point), -1)
        kl = self.objective.training_kl(probed[-2], probed[-1], self.means.values.shape[1])
        return self.objective.loss(probed[:-2], kl, self.lambdas).imag.reshape(point.shape) / COMPLEX_STEP


class Adam:
    """Adam on one row of parameters for each fit, with the KL's pull towards the start in the same pass."""

    def __init__(self, start: Floats, learning_rate: float) -> None:
        self.start, self.values, self.learning_rate, self.steps = start, start.copy(), learning_rate, 0
        self.moments = np.zeros_like(start), np.zeros_like(start)
        self.squared_distances = np.zeros(len(start))

    def step(self, gradient: Floats, pull: Floats) -> None:
        """Descend `gradient` + pull × (values - start)."""
        self.steps += 1
        first, second = 1 - BETAS[0] ** self.steps, math.sqrt(1 - BETAS[1] ** self.steps)
        rate, epsilon = self.learning_rate * second / first, EPSILON * second
        self.squared_distances = _adam(self.values, self.start, gradient, *self.moments, pull, *BETAS, rate, epsilon)


@kernel("(f4[:, ::1], f4[:, ::1], f4[:, ::1], f4[:, ::1], f4[:, ::1], f8[::1], f8, f8, f4, f4)")
def _adam(
    values: Floats,
    start: Floats,
    gradient: Floats,
    first: Floats,
    second: Floats,
    pull: Floats,
    beta1: float,
    beta2: float,
    rate: float,
    epsilon: float,
) -> Floats:
    squared_distances = np.empty(len(values))
    gain1, gain2, smallest = np.float32(1 - beta1), np.float32(1 - beta2), np.float32(1e-30)
    for fit in range(len(values)):
        strength, squared_distance = np.float32(pull[fit]), np.float32(0)
        for i in range(values.shape[1]):
            slope = gradient[fit, i] + strength * (values[fit, i] - start[fit, i])
            momentum = first[fit, i] + gain1 * (slope - first[fit, i])
            square = second[fit, i] + gain2 * (slope * slope - second[fit, i])
            # Left alone, the moments of a parameter with no gradient would decay into slow denormals.
            first[fit, i] = np.float32(0) if abs(momentum) < smallest else momentum
            second[fit, i] = np.float32(0) if square < smallest else square
            value = values[fit, i] - rate * momentum / (np.sqrt(square) + epsilon)
            values[fit, i] = value
            squared_distance += (value - start[fit, i]) * (value - start[fit, i])
        squared_distances[fit] = squared_distance
    return squared_distances


WEIGHTS = "i8[:, ::1], f4[:, :, ::1], f4[:, :, :, ::1], i8[::1]"


@kernel(f"(f4[:, :, ::1], {WEIGHTS})")
def _weighted_sums(propensities: Floats, taken: Ints, logged: Floats, on_all: Floats, rounds: Ints) -> Floats:
    rows, fits, logged_terms = logged.shape
    sums = np.zeros((fits, logged_terms + on_all.shape[2]))
    for row in range(rows):
        for fit in range(fits):
            chosen = propensities[row, fit, taken[row, fit]]
            for term in range(logged_terms):
                sums[fit, term] += chosen * logged[row, fit, term]
            for term in range(on_all.shape[2]):
                total = np.float32(0)
                for action in range(on_all.shape[3]):
                    total += propensities[row, fit, action] * on_all[rounds[row], fit, term, action]
                sums[fit, logged_terms + term] += total
    return sums.T


@kernel(f"(f8[:, :], {WEIGHTS})")
def _combined_weights(slopes: Floats, taken: Ints, logged: Floats, on_all: Floats, rounds: Ints) -> Floats:
    """Σ_term slope × weights: the loss's gradient in the propensities."""
    rows, fits, logged_terms = logged.shape
    combined = np.zeros((rows, fits, on_all.shape[3]), np.float32)
    by_fit = np.ascontiguousarray(slopes.T).astype(np.float32)
    for row in range(rows):
        for fit in range(fits):
            for term in range(on_all.shape[2]):
                slope = by_fit[fit, logged_terms + term]
                if slope != 0:
                    for action in range(on_all.shape[3]):
                        combined[row, fit, action] += slope * on_all[rounds[row], fit, term, action]
            total = np.float32(0)
            for term in range(logged_terms):
                total += by_fit[fit, term] * logged[row, fit, term]
            combined[row, fit, taken[row, fit]] += total
    return combined
