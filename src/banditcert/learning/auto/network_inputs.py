"""Preparing features for a network: scaling them, compressing wide ones, and measuring how far apart rows lie."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.utils.extmath import randomized_svd

from banditcert.core.arrays import Floats
from banditcert.models.network import Layer

# Wider features are replaced by this many principal components, if those hold most of their variance.
_COMPONENTS, _KEPT_VARIANCE = 96, 0.8
# Inputs get this total standard deviation, so that one learning rate suits every log.
SPREAD = 4.0
_SURVEY_ROWS, _SURVEY_CELLS = 4000, 1 << 21
_PROBES, _NEIGHBOURS = 64, 50_000


@dataclass(frozen=True, eq=False)
class NetworkInputs:
    """An affine map of the features, which is folded into the first layer after training."""

    centre: Floats
    scale: float
    axes: Floats | None  # (features, components)

    @classmethod
    def survey(cls, features: Floats, rng: np.random.Generator) -> Self:
        count = min(len(features), _SURVEY_ROWS, max(500, _SURVEY_CELLS // features.shape[1]))
        seen = features[rng.choice(len(features), count, replace=False)]
        centre = seen.mean(0, dtype=np.float64).astype(np.float32)
        seen, axes = seen - centre, None
        if seen.shape[1] > 2 * _COMPONENTS and count > 10 * _COMPONENTS:
            _, lengths, leading = randomized_svd(seen, _COMPONENTS, n_iter=1, random_state=int(rng.integers(2**31)))
            if np.square(lengths).sum() > _KEPT_VARIANCE * np.square(seen).sum():
                seen, axes = seen @ leading.T, leading.T
        scale = SPREAD / max(math.sqrt(seen.var(0).sum()), 1e-3)
        return cls(centre, scale, axes)

    @property
    def width(self) -> int:
        return len(self.centre) if self.axes is None else self.axes.shape[1]

    def of(self, features: Floats) -> Floats:
        centred = features - self.centre if self.axes is None else features @ self.axes - self.centre @ self.axes
        return centred * np.float32(self.scale)

    def folded_into(self, layer: Layer) -> Layer:
        """The layer that gives on the features what `layer` gives on the inputs."""
        weights, biases = layer
        weights = self.scale * (weights if self.axes is None else self.axes @ weights)
        return weights, biases - self.centre @ weights


def neighbour_gap(inputs: Floats, rng: np.random.Generator) -> float:
    """The median distance from a row to the nearest other one, along one input. It is 0 where most rows have a twin."""
    if len(inputs) < 2:
        return 0.0
    points = inputs[rng.permutation(len(inputs))[:_NEIGHBOURS]]
    probes, lengths = points[:_PROBES], np.einsum("ij,ij->i", points, points)
    squares = lengths[: len(probes), None] + lengths - 2 * probes @ points.T
    np.fill_diagonal(squares, np.inf)
    return math.sqrt(max(float(np.median(squares.min(1))), 0) / inputs.shape[1])
