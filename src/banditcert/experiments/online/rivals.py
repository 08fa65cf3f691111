"""Simple baselines for the kernel games."""

from typing import Any

import numpy as np

from banditcert import online
from banditcert.core.arrays import Floats


class CoarseExp3:
    """Exp3 on some evenly spaced points."""

    def __init__(self, count: int, arms: int, **settings: Any) -> None:
        self._count, self._points = count, np.linspace(0, count - 1, arms).round().astype(int).tolist()
        self._exp3 = online.Exp3(arms, **settings)

    def act(self) -> int:
        return int(self._points[self._exp3.act()[0]])

    def update(self, action: int, loss: float) -> None:
        self._exp3.update(self._points.index(action), loss)

    def probabilities(self) -> Floats:
        masses = np.zeros(self._count)
        masses[self._points] = self._exp3.probabilities()
        return masses


class UniformPlay:
    """It never learns."""

    def __init__(self, count: int) -> None:
        self._masses, self._rng = np.full(count, 1 / count), np.random.default_rng(0)

    def act(self) -> int:
        return int(self._rng.integers(len(self._masses)))

    def update(self, action: int, loss: float) -> None:
        pass

    def probabilities(self) -> Floats:
        return self._masses
