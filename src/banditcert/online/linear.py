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
    """A bandit over a list of actions whose losses are linear in their features. An action is the index of its row.

    Args:
        features: (N, m), with at most 400 columns and 30 million cells. Duplicate rows and dependent columns are fine.
        exploration: how exploring rounds choose an action. `john` keeps the `leverage` within 1.05 m, `spanner` keeps
            it within (1.01 m)², and with `uniform` it can reach N.
        horizon: the number of rounds. With it, the learner uses theory parameters and has a `regret_bound`. Without
            it, the learner uses a practical default that usually does much better and has no guarantee.
        half_life: the number of rounds after which a loss counts half, for a world that changes. Not with a horizon.
        loss_range: the lowest and highest loss that can occur.
        seed: decides the draws.

    Raises:
        InputError: an argument is out of range, or the horizon is too short for theory parameters.

    Example:
        >>> features = np.array([[1.0, 0.0], [0.0, 1.0], [0.5, 0.5]])
        >>> learner = LinearExpWeights(features)
        >>> for _ in range(300):
        ...     action, propensity = learner.act()
        ...     learner.update(action, features[action] @ [0.8, -0.8])
        >>> int(learner.probabilities().argmax())
        1
    """

    _action_set_type = FeatureActions

    def __init__(
        self,
        features: ArrayLike,
        *,
        exploration: Exploration = "john",
        horizon: int | None = None,
        half_life: float | None = None,
        loss_range: tuple[float, float] = (-1.0, 1.0),
        seed: int = 0,
    ) -> None:
        actions = feature_actions(as_points(features, "features"), exploration, needs_constant(horizon, loss_range))
        super().__init__(actions, horizon, loss_range, seed, half_life)


def needs_constant(horizon: int | None, loss_range: Any) -> bool:
    """Whether losses will be shifted, which takes a constant feature to undo."""
    return horizon is None or LossRange.of(loss_range).middle != 0


def rank_limit(n_actions: int) -> int:
    """The most features that a learner over this many actions may have."""
    return min(MAX_RANK, MAX_CELLS // whole_number(n_actions, "the number of actions", most=MAX_ACTIONS))


def feature_actions(features: Floats, exploration: str, constant: bool) -> FeatureActions:
    """The action set for these features, with a constant feature added if `constant`, and the named exploration."""
    if not isinstance(exploration, str) or exploration not in DESIGNS:
        raise InputError(f"exploration must be one of {', '.join(DESIGNS)}, not {exploration!r}")
    count, width = features.shape
    whole_number(width, f"with {count:,} actions, the number of features", most=rank_limit(count))
    features = features.astype(np.float64, copy=False)
    whitened = whiten(np.hstack([features, np.ones((count, 1))]) if constant else features)
    return FeatureActions(whitened, DESIGNS[exploration](whitened))
