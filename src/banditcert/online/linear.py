"""Linear bandits over a finite list of actions."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from banditcert.core.arrays import Floats
from banditcert.core.checks import as_points, whole_number
from banditcert.core.errors import InputError
from banditcert.online.bandit import FeatureBandit
from banditcert.online.designs import DESIGNS, whiten
from banditcert.online.finite import MAX_ACTIONS, FeatureActions
from banditcert.online.loss_range import LossRange

Exploration = Literal["john", "spanner", "uniform"]

MAX_RANK = 400
MAX_CELLS = 30_000_000  # actions × features


class LinearExpWeights(FeatureBandit[int]):
    """For losses that are linear in `features`, an (N, m) array. Duplicate rows and dependent columns are fine.

    With a `horizon` it uses theory parameters and has a `regret_bound`. Without, it uses a practical default that
    usually does much better and has no guarantee.
    """

    _action_set_type = FeatureActions

    def __init__(
        self,
        features: ArrayLike,
        *,
        exploration: Exploration = "john",
        horizon: int | None = None,
        loss_range: tuple[float, float] = (-1.0, 1.0),
        seed: int = 0,
    ) -> None:
        arms = feature_actions(as_points(features, "features"), exploration, needs_constant(horizon, loss_range))
        super().__init__(arms, horizon, loss_range, seed)


def needs_constant(horizon: int | None, loss_range: Any) -> bool:
    """Whether losses will be shifted, which takes a constant feature to undo."""
    return horizon is None or LossRange.of(loss_range).middle != 0


def rank_limit(n_actions: int) -> int:
    return min(MAX_RANK, MAX_CELLS // whole_number(n_actions, "the number of actions", most=MAX_ACTIONS))


def feature_actions(features: Floats, exploration: str, constant: bool) -> FeatureActions:
    if not isinstance(exploration, str) or exploration not in DESIGNS:
        raise InputError(f"exploration must be one of {', '.join(DESIGNS)}, not {exploration!r}")
    count, width = features.shape
    whole_number(width, f"with {count:,} actions, the number of features", most=rank_limit(count))
    whitened = whiten(np.hstack([features, np.ones((count, int(constant)))]))
    return FeatureActions(whitened, DESIGNS[exploration](whitened))
