"""The one exponential-weights loop. A learner adds only its action set, its rates and its loss estimate."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Generic, NamedTuple, Self

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.core.checks import finite_array, whole_number
from banditcert.core.errors import InputError
from banditcert.core.files import StrPath
from banditcert.online.action_sets import Action, ActionSet, Arrays, Distribution
from banditcert.online.loss_range import LossRange
from banditcert.online.state import write_state


class Rates(NamedTuple):
    learning: float  # η
    exploration: float  # γ


class Estimate(NamedTuple):
    """What one round teaches, with losses mapped to [-1, 1]."""

    coefficients: Floats  # of the estimated loss function, in the features
    loss: float = 0.0  # as observed
    variance: float = 0.0  # of the estimated loss function under p


class Learner(ABC, Generic[Action]):
    """The base of every online learner. In each round, call `act`, measure the action's loss, and call `update`.

    It plays p = (1 - γ) q + γ ν. The exponential weights are q(a) ∝ exp(-η · the estimated total loss of a), ν is a
    fixed distribution that explores, and η and γ are the rates of learning and exploration. Create one of its
    subclasses, such as `Exp3`, rather than this class.

    Args:
        actions: the set of actions, which the subclass builds.
        horizon: the number of rounds to be played, for rates that guarantee `regret_bound`. None gives no guarantee.
        loss_range: the lowest and highest loss that can occur.
        seed: decides the draws.

    Example:
        >>> from banditcert.online import Exp3
        >>> learner = Exp3(n_actions=3)
        >>> for _ in range(500):
        ...     action, propensity = learner.act()
        ...     learner.update(action, loss=0.0 if action == 2 else 1.0)
        >>> int(learner.probabilities().argmax())
        2
    """

    _action_set_type: ClassVar[type[ActionSet[Any]]]
    _sees_all_losses: ClassVar[bool] = False

    def __init__(self, actions: ActionSet[Action], horizon: int | None, loss_range: Any, seed: int) -> None:
        self._actions = actions
        self._horizon = None if horizon is None else whole_number(horizon, "horizon")
        self._range = LossRange.of(loss_range)
        self._rng = np.random.default_rng(whole_number(seed, "seed", least=0))
        self._rounds = 0
        self._totals: Floats = np.zeros(actions.dimension)
        self._loss_sum = 0.0
        self._variance_sum = 0.0
        self._current: tuple[Distribution[Action], float] | None = None

    @property
    def rounds(self) -> int:
        """The number of updates so far."""
        return self._rounds

    @property
    def loss_range(self) -> tuple[float, float]:
        """The lowest and highest loss that `update` accepts."""
        return self._range.low, self._range.high

    @property
    def regret_bound(self) -> float | None:
        """The most that the expected regret can be up to the horizon, in the units of the losses.

        It holds if the losses have the learner's form and do not react to its draws. It is None without a horizon.
        """
        return None if self._horizon is None else self._range.radius * self._bound(self._horizon)

    def probabilities(self, actions: Iterable[Any] | None = None) -> Floats:
        """Return this round's probabilities of some actions, or of all.

        Args:
            actions: a list of actions, each in the form that `act` returns. By default, every action; on a graph,
                every edge.

        Returns:
            One probability for each, in the same order.

        Raises:
            InputError: `actions` is not a list of this learner's actions.
        """
        if actions is None:
            return self._occupancy()
        if not isinstance(actions, Iterable):
            raise InputError(f"pass a list of actions, not {actions!r}")
        return np.array([self._propensity(self._actions.checked(action)) for action in actions])

    def act(self) -> tuple[Action, float]:
        """Draw this round's action. Call `update` before the next draw, since late feedback biases the estimates.

        Returns:
            The action, and the probability that it had (on the ball, its density). An action is an index from 0, a
            path as a tuple of edge indices, or a point of the ball.
        """
        weights, gamma = self._mixture()
        action = (self._actions.exploration if self._rng.random() < gamma else weights).sample(self._rng)
        return action, self._propensity(action)

    def update(self, action: Any, loss: Any) -> None:
        """Learn from this round's loss, and end the round.

        Args:
            action: the action that was played, from `act` or from your own draw from `probabilities`.
            loss: its loss, within `loss_range`. `Hedge` and `KernelHedge` take the loss of every action instead.

        Raises:
            InputError: the action is unknown, or the loss is NaN or outside the range. The learner is unchanged.
            DivergenceError: the loss could not be spread over the features, whose second moment is singular.
        """
        estimate = self._estimate(self._actions.checked(action), loss)
        self._totals = self._totals + estimate.coefficients
        self._loss_sum += estimate.loss
        self._variance_sum += estimate.variance
        self._rounds += 1
        self._current = None

    def save(self, path: StrPath) -> None:
        """Write the learner and its random state to one file, from which `online.load` resumes exactly.

        Args:
            path: the .npz file to write. A failure leaves an earlier file there as it was.

        Raises:
            OSError: the file cannot be written.
        """
        write_state(path, *self._state())

    @abstractmethod
    def _rates(self) -> Rates: ...

    @abstractmethod
    def _estimate(self, action: Action, loss: Any) -> Estimate:
        """Check the user's `loss`, and estimate the round's loss function from it. Changes no state."""

    @abstractmethod
    def _bound(self, horizon: int) -> float:
        """The regret bound for losses in [-1, 1]."""

    def _mixture(self) -> tuple[Distribution[Action], float]:
        if self._current is None:
            eta, gamma = self._rates()
            self._current = self._actions.weigh(-eta * self._totals), gamma
        return self._current

    def _propensity(self, action: Action) -> float:
        weights, gamma = self._mixture()
        return (1 - gamma) * weights.probability(action) + gamma * self._actions.exploration.probability(action)

    def _occupancy(self) -> Floats:
        weights, gamma = self._mixture()
        return (1 - gamma) * weights.occupancy() + gamma * self._actions.exploration.occupancy()

    def _log_size(self, rounds: int) -> float:
        # With a single action, ln N = 0 would make every rate 0/0.
        return max(self._actions.log_size(rounds), math.log(2))

    def _state(self) -> tuple[dict[str, Any], Arrays]:
        header = {
            "learner": type(self).__name__,
            "horizon": self._horizon,
            "loss_range": self.loss_range,
            "rounds": self._rounds,
            "loss_sum": self._loss_sum,
            "variance_sum": self._variance_sum,
            "rng": self._rng.bit_generator.state,
        }
        return header, {"totals": self._totals, **self._actions.arrays()}

    @classmethod
    def _restore(cls, header: dict[str, Any], arrays: Arrays) -> Self:
        learner = cls.__new__(cls)
        Learner.__init__(learner, cls._action_set_type.restore(arrays), header["horizon"], header["loss_range"], 0)
        learner._rounds = whole_number(header["rounds"], "rounds", least=0)
        sums = finite_array([header["loss_sum"], header["variance_sum"]], "the sums")
        learner._loss_sum, learner._variance_sum = sums.tolist()
        learner._rng.bit_generator.state = header["rng"]
        learner._totals = finite_array(arrays["totals"], "totals")
        if learner._totals.shape != (learner._actions.dimension,) or learner._variance_sum < 0:
            raise InputError("the totals do not fit the actions")
        return learner
