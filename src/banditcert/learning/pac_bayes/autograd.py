"""A training step in plain torch: the GPU's path, and the reference for the CPU's."""

import torch
from torch import Tensor

from banditcert.bounds.base import Objective
from banditcert.core.arrays import Array, Floats
from banditcert.learning.pac_bayes.stack import BETAS, EPSILON, SMALLEST_LOG_SIGMA, Stack
from banditcert.policies.reference import training_propensities


class TorchEngine:
    """Everything stays on the device, and a step never waits for a value from it."""

    def __init__(
        self, features: Floats, stack: Stack, objective: Objective, family: str, learning_rate: float, device: str
    ) -> None:
        self.objective, self.family, self.device = objective, family, device
        self.features = self.upload(features).float()
        self.actions, self.prior_means = self.upload(stack.actions), self.upload(stack.prior_means)
        self.logged_weights, self.action_weights = self.upload(stack.logged_weights), self.upload(stack.action_weights)
        self.lambdas = self.upload(objective.lambdas()[:, None])
        self.means = self.prior_means.clone().requires_grad_()
        self.log_sigmas = torch.zeros(len(self.means), device=device, requires_grad=objective.learns_sigma)
        self.adam = torch.optim.Adam(
            [self.means, self.log_sigmas], learning_rate, BETAS, EPSILON, fused=device == "cuda"
        )

    def upload(self, array: Array) -> Tensor:
        return torch.tensor(array, device=self.device)

    def step(self, rounds: Array, feature_rows: Array, noise: Array) -> None:
        scores = (self.features[feature_rows] @ self.means.flatten(0, 1).T).unflatten(1, self.means.shape[:2])
        propensities = training_propensities(self.family, scores, self.log_sigmas.exp(), noise)
        chosen = propensities.gather(2, self.actions[rounds][..., None])
        logged = self.objective.tangent(self.logged_weights[rounds], chosen.detach()[..., 0])
        terms = [chosen * logged, (propensities[:, :, None] * self.action_weights[rounds]).sum(3)]
        means = torch.cat(terms, 2).double().mean(0).T
        squared_distances = (self.means - self.prior_means).square().sum((1, 2)).double()
        kl = self.objective.training_kl(squared_distances, self.log_sigmas.double(), self.means[0].numel())
        self.adam.zero_grad()
        self.objective.loss(means, kl, self.lambdas).sum().backward()
        self.adam.step()
        with torch.no_grad():
            self.log_sigmas.clamp_(min=SMALLEST_LOG_SIGMA, max=self.objective.largest_log_sigma)

    def parameters(self) -> tuple[Floats, Floats]:
        return self.means.numpy(force=True), self.log_sigmas.numpy(force=True)
