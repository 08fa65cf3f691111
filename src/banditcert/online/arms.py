"""Learners for unrelated actions. Without a horizon, the number of the current round takes its place."""

import math
from typing import Any

from banditcert.core.errors import InputError
from banditcert.online.finite import FiniteActions
from banditcert.online.learner import Estimate, Learner, Rates

# No run is long enough to draw an action this unlikely, and its importance weight would swamp all that was learned.
_NEVER_DRAWN = 1e-30


class _ArmLearner(Learner[int]):
    _action_set_type = FiniteActions

    def __init__(
        self,
        n_actions: int,
        *,
        horizon: int | None = None,
        loss_range: tuple[float, float] = (0.0, 1.0),
        seed: int = 0,
    ) -> None:
        super().__init__(FiniteActions(n_actions), horizon, loss_range, seed)

    def _log_size_per_round(self) -> float:
        rounds = self._horizon or self._rounds + 1
        return self._log_size(rounds) / rounds


class Hedge(_ArmLearner):
    """Full information: `update` takes the loss of every action. For losses in [0, 1], regret ≤ √(n ln N/2)."""

    _sees_all_losses = True

    def _rates(self) -> Rates:
        return Rates(math.sqrt(2 * self._log_size_per_round()), 0.0)

    def _estimate(self, action: int, loss: Any) -> Estimate:
        losses = self._range.checked_array(self._actions.loss_vector(loss))
        return Estimate((losses - self._range.middle) / self._range.radius)

    def _bound(self, horizon: int) -> float:
        return math.sqrt(2 * horizon * self._log_size(horizon))


class Exp3(_ArmLearner):
    """Bandit feedback, by importance weighting. For losses in [0, 1], regret ≤ √(2nN ln N)."""

    def _rates(self) -> Rates:
        return Rates(math.sqrt(self._log_size_per_round() / (2 * self._actions.dimension)), 0.0)

    def _estimate(self, action: int, loss: Any) -> Estimate:
        # Measured from the bottom of the range: only estimates that are never negative need no exploration.
        excess = (self._range.checked(loss) - self._range.low) / self._range.radius
        propensity = self._propensity(action)
        if propensity < _NEVER_DRAWN:
            raise InputError(f"action {action} has no chance this round; update with the action that was drawn")
        return Estimate(self._actions.features(action) * (excess / propensity))

    def _bound(self, horizon: int) -> float:
        return math.sqrt(8 * horizon * self._actions.dimension * self._log_size(horizon))
