"""Training a small network on logged rewards: AdamW with a one-cycle rate, in NumPy and float32."""

import math
from collections.abc import Iterator
from itertools import islice, pairwise

import numpy as np
from scipy.special import logit

from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Decisions
from banditcert.learning.auto.network_inputs import SPREAD
from banditcert.learning.auto.samples import counts_of, mean_reward, reward_variance
from banditcert.models.links import sigmoid, softmax
from banditcert.models.network import Layer, forward

WEIGHT_DECAY = 0.05
_PEAK_RATE, _WARM_UP = 0.01, 0.15
_MOMENTUM, _SQUARES_MOMENTUM = 0.9, 0.99
# A short cycle needs its steps more than it needs large batches.
_ENOUGH_STEPS, _BATCH_SIZES = 1000, (128, 512)
_NOISE_CELLS = 1 << 18
_RULED_OUT = -1e4


class Network:
    """A network in training. All its weights lie in one vector, so that a step of AdamW is a few array operations.

    Args:
        hidden: the widths of the hidden layers.
        link: "sigmoid" gives each action a chance of its own. "softmax" assumes that exactly one is right.
        noise: the standard deviation of the noise that is added to each input.
        sample: rows like those that it will train on.
        rng: draws the first weights, the batches and the noise.
    """

    def __init__(
        self, hidden: tuple[int, ...], link: str, noise: float, sample: Decisions, rng: np.random.Generator
    ) -> None:
        widths = [sample.features.shape[1], *hidden, sample.action_count]
        self._link, self._noise, self._widths, self._rng = link, noise, widths, rng
        self._weights = np.zeros(sum((inputs + 1) * outputs for inputs, outputs in pairwise(widths)), np.float32)
        self._layers = self._as_layers(self._weights)
        spreads = [1 / SPREAD, *(width**-0.5 for width in widths[1:-2]), 0.1 * widths[-2] ** -0.5]
        for (weights, _), spread in zip(self._layers, spreads, strict=True):
            weights[:] = rng.normal(0, spread, weights.shape)
        # Logits are base + unit × outputs. So decay pulls towards the mean reward, and a narrow range is magnified.
        self._base, self._unit = 0.0, 1.0
        if link == "sigmoid":
            chance = mean_reward(sample)
            self._base = float(logit(chance))
            self._unit = min(1.0, math.sqrt(reward_variance(sample)) / (chance * (1 - chance)))

    def logits(self, inputs: Floats) -> Floats:
        return self._base + self._unit * forward(self._layers, inputs)[-1].astype(np.float64)

    def layers(self, slope: float, shift: float) -> list[Layer]:
        """Float64 layers whose outputs are slope × the logits + shift."""
        *hidden, (weights, biases) = self._as_layers(self._weights.astype(np.float64))
        return [*hidden, (slope * self._unit * weights, slope * (self._base + self._unit * biases) + shift)]

    def train(self, sample: Decisions, visits: float) -> None:
        """One cycle of the learning rate, from the present weights, in which it meets `visits` rows."""
        inputs, size = sample.features, int(np.clip(visits / _ENOUGH_STEPS, *_BATCH_SIZES))
        steps, repeats = math.ceil(visits / size), _repeats(sample.rewards)
        shares = (counts_of(sample) / repeats * repeats.sum() / (counts_of(sample).sum() * size)).astype(np.float32)
        gradient, mean, squares = np.zeros((3, len(self._weights)), np.float32)
        gradients = self._as_layers(gradient)
        # Drawing fresh noise would take as long as the rest of a step, so each batch takes a window of this.
        noise = self._rng.standard_normal(_NOISE_CELLS + size * inputs.shape[1], np.float32) * self._noise
        for step, rows in enumerate(islice(_batches(repeats, size, self._rng), steps), 1):
            clean = inputs[rows]
            window = noise[self._rng.integers(_NOISE_CELLS) :][: clean.size].reshape(clean.shape)
            activations = forward(self._layers, clean + window)
            slopes = self._slopes(activations[-1], clean, sample.actions[rows], sample.rewards[rows])
            backpropagate(self._layers, activations, slopes * shares[rows, None], gradients)

            gradient += 1e-15  # keeps a dead unit's averages from becoming subnormal numbers, which are very slow
            mean *= _MOMENTUM
            mean += gradient
            squares *= _SQUARES_MOMENTUM
            squares += np.square(gradient, out=gradient)
            done = step / (steps + 1)
            rate = _PEAK_RATE * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
            # These turn the two decaying sums into unbiased averages.
            to_mean = (1 - _MOMENTUM) / (1 - _MOMENTUM**step)
            to_square = (1 - _SQUARES_MOMENTUM) / (1 - _SQUARES_MOMENTUM**step)
            self._weights *= 1 - rate * WEIGHT_DECAY
            self._weights -= rate * to_mean / math.sqrt(to_square) * mean / (np.sqrt(squares) + 1e-7)

    def _slopes(self, outputs: Floats, clean: Floats, actions: Ints, rewards: Floats) -> Floats:
        """The gradient, in the logits, of the cross-entropy between each reward and its prediction."""
        logged = np.arange(len(actions)), actions
        if self._link == "sigmoid":
            slopes = np.zeros_like(outputs)
            slopes[logged] = sigmoid(self._base + self._unit * outputs[logged]) - rewards
            return slopes
        # No reward means that another action was right. The network's own guess at which one is the target, and that
        # gives the gradient of -log(1 - p). The guess is made without the noise, so an unrewarded row also teaches
        # that its neighbours share its action.
        guesses, missed = outputs.copy(), rewards < 1
        if self._noise:
            guesses[missed] = forward(self._layers, clean[missed])[-1]
        guesses[logged] = _RULED_OUT
        targets = softmax(guesses) * (1 - rewards[:, None])
        targets[logged] = rewards
        return softmax(outputs) - targets

    def _as_layers(self, vector: Floats) -> tuple[Layer, ...]:
        """Views of a vector that is laid out as the weights are."""
        layers, start = [], 0
        for inputs, outputs in pairwise(self._widths):
            block = vector[start : start + (inputs + 1) * outputs].reshape(inputs + 1, outputs)
            layers.append((block[:-1], block[-1]))
            start += block.size
        return tuple(layers)


def backpropagate(
    layers: tuple[Layer, ...], activations: list[Floats], slopes: Floats, gradients: tuple[Layer, ...]
) -> None:
    """Fill `gradients`, given `forward`'s activations and the loss's gradient in the last of them."""
    ones = np.ones(len(slopes), slopes.dtype)  # a product with these is much quicker than a sum over rows
    for index in reversed(range(len(layers))):
        np.matmul(activations[index].T, slopes, out=gradients[index][0])
        np.matmul(ones, slopes, out=gradients[index][1])
        if index:
            slopes = slopes @ layers[index][0].T
            slopes *= activations[index] > 0


def _repeats(rewards: Floats) -> Ints:
    """How often an epoch meets each row. Meeting rare rewards more often, at less weight, makes steps less noisy."""
    rewarded = max(int(np.count_nonzero(rewards)), 1)
    return np.where(rewards > 0, max(round(math.sqrt(len(rewards) / rewarded - 1)), 1), 1)


def _batches(repeats: Ints, size: int, rng: np.random.Generator) -> Iterator[Ints]:
    epoch = np.arange(len(repeats)).repeat(repeats)
    while True:
        yield from np.array_split(rng.permutation(epoch), math.ceil(len(epoch) / size))
