"""Scores that are linear in a context's similarity to some landmarks."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.core.storage import State
from banditcert.kernels.functions import Kernel
from banditcert.models.saved_arrays import saved_numbers
from banditcert.models.scorer import Scorer, Unit, saved_unit


@dataclass(frozen=True, eq=False)
class KernelScorer(Scorer):
    """Σ_j weights[a, j] K(x, landmarks[j]) for each action a."""

    kernel: Kernel
    landmarks: Floats  # (L, d)
    weights: Floats  # (K, L)
    unit: Unit = "rank"

    kind = "kernel"

    def scores(self, features: Floats) -> Floats:
        # In float64, so that a row's action does not depend on the rounding in its batch.
        return self.kernel(features.astype(np.float64), self.landmarks.astype(np.float64)) @ self.weights.T

    @property
    def widest(self) -> int:
        return max(self.weights.shape)

    def state(self) -> State:
        return State({"kernel": self.kernel.to_dict()}, {"landmarks": self.landmarks, "weights": self.weights})

    @classmethod
    def from_state(cls, state: State) -> Self:
        landmarks = saved_numbers(state, "landmarks", (None, None))
        weights = saved_numbers(state, "weights", (None, len(landmarks)))
        return cls(Kernel.from_dict(state.settings["kernel"]), landmarks, weights, saved_unit(state))
