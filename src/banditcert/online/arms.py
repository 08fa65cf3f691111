"""Learners for unrelated actions. Without a horizon, the number of the current round takes its place."""

import math
from typing import Any

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.core.errors import InputError
from banditcert.online.finite import FiniteActions
from banditcert.online.learner import Estimate, Learner
from banditcert.online.theory import Rates

# No run is long enough to draw an action this unlikely, and its importance weight would swamp all that was learned.
_NEVER_DRAWN = 1e-30


class _UnrelatedActionsLearner(Learner[int]):
    _action_set_type = FiniteActions

    def __init__(
        self,
        n_actions: int,
        *,
        horizon: int | None = None,
        half_life: float | None = None,
        loss_range: tuple[float, float] = (0.0, 1.0),
        seed: int = 0,
    ) -> None:
        super().__init__(FiniteActions(n_actions), horizon, loss_range, seed, half_life)

    def _log_size_per_round(self) -> float:
        rounds = self._horizon or self._squared_weight_sum + 1
        return self._log_size(rounds) / rounds


class Hedge(_UnrelatedActionsLearner):
    """Exponential weights with full information: after each round, `update` takes the loss of every action.

    With a horizon of n rounds, N actions and losses in [0, 1], its regret is at most √(n ln N/2).

    Args:
        n_actions: N, at most a million. Actions are the indices from 0 to N - 1.
        horizon: n. Without it, the number of the current round takes its place, and there is no `regret_bound`.
        half_life: the number of rounds after which a loss counts half, for a world that changes. Not with a horizon.
        loss_range: the lowest and highest loss that can occur.
        seed: decides the draws.

    Raises:
        InputError: an argument is out of range.

    Example:
        >>> learner = Hedge(n_actions=2, horizon=100)
        >>> action, propensity = learner.act()
        >>> learner.update(action, [1.0, 0.0])
        >>> learner.probabilities().round(2)
        array([0.44, 0.56])
    """

    _sees_all_losses = True
    _snapshot_size = 0  # what it learns does not depend on its draw

    def _rates(self) -> Rates:
        return Rates(math.sqrt(2 * self._log_size_per_round()), 0.0)

    def _snapshot(self, action: int) -> Floats:
        return np.empty(0)

    def _estimate(self, snapshot: Floats, loss: Any) -> Estimate:
        losses = self._range.checked_array(self._actions.loss_vector(loss))
        return Estimate((losses - self._range.middle) / self._range.radius)

    def _bound(self, horizon: int) -> float:
        return math.sqrt(2 * horizon * self._log_size(horizon))


class Exp3(_UnrelatedActionsLearner):
    """A bandit over unrelated actions: `update` takes only the loss of the action played, and weights it by importance.

    With a horizon of n rounds, N actions and losses in [0, 1], its regret is at most √(2nN ln N). If similar actions
    have similar losses, `LinearExpWeights` and `KernelExpWeights` can learn much faster.

    Args:
        n_actions: N, at most a million. Actions are the indices from 0 to N - 1.
        horizon: n. Without it, the number of the current round takes its place, and there is no `regret_bound`.
        half_life: the number of rounds after which a loss counts half, for a world that changes. Not with a horizon.
        loss_range: the lowest and highest loss that can occur.
        seed: decides the draws.

    Raises:
        InputError: an argument is out of range.

    Example:
        >>> learner = Exp3(n_actions=4, horizon=1000)
        >>> action, propensity = learner.act()
        >>> learner.update(action, loss=0.3)
        >>> propensity, learner.rounds, round(learner.regret_bound)
        (0.25, 1, 105)
    """

    _snapshot_size = 2

    def _rates(self) -> Rates:
        return Rates(math.sqrt(self._log_size_per_round() / (2 * self._actions.dimension)), 0.0)

    def _snapshot(self, action: int) -> Floats:
        return np.array([action, self._propensity(action)])

    def _estimate(self, snapshot: Floats, loss: Any) -> Estimate:
        action, propensity = int(snapshot[0]), float(snapshot[1])
        # Exp3 can do without exploration only if its estimates are never negative, so losses count from the lowest.
        excess = (self._range.checked(loss) - self._range.low) / self._range.radius
        if propensity < _NEVER_DRAWN:
            raise InputError(
                f"action {action} has no chance this round; update with the action that was drawn, or use draw and "
                "settle if feedback comes late"
            )
        return Estimate(self._actions.features(action) * (excess / propensity))

    def _bound(self, horizon: int) -> float:
        return math.sqrt(8 * horizon * self._actions.dimension * self._log_size(horizon))
