"""Training a small network on logged rewards: AdamW with a one-cycle rate, in NumPy and float32."""

import math
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Self

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.learning.auto.network_inputs import SPREAD
from banditcert.learning.auto.sample import Sample
from banditcert.models.links import sigmoid, softmax
from banditcert.models.network import Layer, forward

_PEAK_RATE, _WARM_UP = 0.015, 0.15
_MOMENTUM, _SQUARES_MOMENTUM = 0.9, 0.99
_NOISE_CELLS = 1 << 18
_RULED_OUT = -1e4


@dataclass(frozen=True)
class Recipe:
    """How to train a network.

    Attributes:
        hidden: the widths of the hidden layers.
        link: "sigmoid" gives each action a chance of its own. "softmax" assumes that exactly one is right.
        decay: AdamW's weight decay.
        noise: the standard deviation of the noise that is added to each input.
    """

    hidden: tuple[int, ...]
    link: str
    decay: float
    noise: float


class Network:
    """A network in training. All its weights lie in one vector, so that a step of AdamW is a few array operations."""

    def __init__(self, input_count: int, recipe: Recipe, sample: Sample, rng: np.random.Generator) -> None:
        widths = [input_count, *recipe.hidden, sample.action_count]
        self.recipe, self._widths, self._rng = recipe, widths, rng
        self._weights = np.zeros(sum((inputs + 1) * outputs for inputs, outputs in pairwise(widths)), np.float32)
        self._layers = self._as_layers(self._weights)
        spreads = [1 / SPREAD, *(width**-0.5 for width in widths[1:-2]), 0.1 * widths[-2] ** -0.5]
        for (weights, _), spread in zip(self._layers, spreads, strict=True):
            weights[:] = rng.normal(0, spread, weights.shape)
        # Logits are base + unit × outputs. So decay pulls towards the mean reward, and a narrow range is magnified.
        mean = min(max(sample.mean(sample.rewards), 1e-6), 1 - 1e-6)
        self.base = math.log(mean / (1 - mean))
        deviation = math.sqrt(sample.mean((sample.rewards - mean) ** 2))
        self._unit = min(1.0, deviation / (mean * (1 - mean))) if recipe.link == "sigmoid" else 1.0

    def copy(self) -> Self:
        twin = copy(self)
        twin._weights = self._weights.copy()
        twin._layers = twin._as_layers(twin._weights)
        return twin

    def logits(self, inputs: Floats) -> Floats:
        return self.base + self._unit * forward(self._layers, inputs)[-1]

    def layers(self, sharpness: float) -> list[Layer]:
        """Float64 layers whose outputs are the logits, with their distance from `base` multiplied by `sharpness`."""
        *hidden, (weights, biases) = self._as_layers(self._weights.astype(np.float64))
        return [*hidden, (sharpness * self._unit * weights, self.base + sharpness * self._unit * biases)]

    def train(self, inputs: Floats, sample: Sample, steps: int, batch_size: int) -> None:
        """One cycle of the learning rate, from the present weights."""
        gradient, mean, squares = np.zeros((3, len(self._weights)), np.float32)
        gradients, shares = self._as_layers(gradient), sample.counts / (sample.counts.mean() * batch_size)
        # Drawing fresh noise would take as long as the rest of a step, so each batch takes a window of this.
        noise = self._rng.standard_normal(_NOISE_CELLS + batch_size * inputs.shape[1], np.float32) * self.recipe.noise
        for step, rows in enumerate(islice(_batches(len(sample), batch_size, self._rng), steps), 1):
            done = step / (steps + 1)
            clean = inputs[rows]
            window = noise[self._rng.integers(_NOISE_CELLS) :][: clean.size].reshape(clean.shape)
            activations = forward(self._layers, clean + window)
            slopes = self._slopes(activations[-1], clean, sample.actions[rows], sample.rewards[rows], done)
            backpropagate(self._layers, activations, slopes * shares[rows, None], gradients)

            gradient += 1e-15  # keeps a dead unit's averages from becoming subnormal numbers, which are very slow
            mean *= _MOMENTUM
            mean += gradient
            squares *= _SQUARES_MOMENTUM
            squares += np.square(gradient, out=gradient)
            rate = _PEAK_RATE * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
            # These turn the two decaying sums into unbiased averages.
            to_mean = (1 - _MOMENTUM) / (1 - _MOMENTUM**step)
            to_square = (1 - _SQUARES_MOMENTUM) / (1 - _SQUARES_MOMENTUM**step)
            self._weights *= 1 - rate * self.recipe.decay
            self._weights -= rate * to_mean / math.sqrt(to_square) * mean / (np.sqrt(squares) + 1e-7)

    def _slopes(self, outputs: Floats, clean: Floats, actions: Ints, rewards: Floats, done: float) -> Floats:
        """The gradient, in the logits, of the cross-entropy between each reward and its prediction."""
        logged = np.arange(len(actions)), actions
        if self.recipe.link == "sigmoid":
            slopes = np.zeros_like(outputs)
            slopes[logged] = sigmoid(self.base + self._unit * outputs[logged]) - rewards
            return slopes
        # No reward means that another action was right. The network's own guess at which one is the target. That guess
        # is made without the noise and is sharpened as training goes on, so unrewarded rows teach more.
        guesses, missed = outputs.copy(), rewards < 1
        if self.recipe.noise:
            guesses[missed] = forward(self._layers, clean[missed])[-1]
        guesses *= self._unit * (1 + done)
        guesses[logged] = _RULED_OUT
        targets = softmax(guesses) * (1 - rewards[:, None])
        targets[logged] = rewards
        return softmax(self._unit * outputs) - targets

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


def _batches(rows: int, size: int, rng: np.random.Generator) -> Iterator[Ints]:
    while True:
        yield from np.array_split(rng.permutation(rows), max(1, -(-rows // size)))
