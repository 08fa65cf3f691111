"""From encoded features to probabilities."""

from dataclasses import dataclass

import numpy as np

from banditcert.arrays import Floats
from banditcert.kernels.functions import Kernel
from banditcert.policies.linear import LinearPolicy, unit_rows


@dataclass(frozen=True, eq=False)
class Model:
    """A linear policy on the features, on the features scaled to unit length, or on their kernel with landmarks."""

    linear: LinearPolicy
    unit_length: bool = False
    kernel: Kernel | None = None
    landmarks: Floats | None = None

    @property
    def widest(self) -> int:
        """The most numbers that it holds for a row."""
        return max(self.linear.mean.shape)

    def probabilities(self, features: Floats) -> Floats:
        if self.kernel is not None and self.landmarks is not None:
            # In float64, so that a row's action does not depend on the rounding in its batch.
            features = self.kernel(features.astype(np.float64), self.landmarks.astype(np.float64))
        return self.linear.probabilities(unit_rows(features) if self.unit_length else features)
