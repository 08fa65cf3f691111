"""The one exponential-weights loop. A learner adds only its action set, its rates and its loss estimate."""

import math
from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Generic, NamedTuple, Self

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.core.checks import finite_array, number_above, whole_number
from banditcert.core.errors import InputError
from banditcert.core.storage import State
from banditcert.online.action_sets import Action, ActionSet, Distribution
from banditcert.online.loss_range import LossRange
from banditcert.online.saving import Resumable, exclusive
from banditcert.online.theory import Rates
from banditcert.online.tickets import OpenTickets, Ticket


class Estimate(NamedTuple):
    """What one round teaches, with losses mapped to [-1, 1]."""

    coefficients: Floats  # of the estimated loss function, in the features
    loss: float = 0.0  # as observed
    variance: float = 0.0  # of the estimated loss function under p
    for_adviser: tuple[int, Floats] | None = None  # the action, and how much more the advice lost than its rivals


class Learner(Resumable, Generic[Action]):
    """The base of every online learner. In each round, call `act`, measure the action's loss, and call `update`.

    Where feedback comes late, in batches or out of order, or where threads share the learner, call `draw` and
    `settle` instead.

    It plays p = (1 - γ) q + γ ν. The exponential weights are q(a) ∝ exp(-η · the estimated total loss of a), ν is a
    fixed distribution that explores, and η and γ are the rates of learning and exploration. Create one of its
    subclasses, such as `Exp3`, rather than this class.

    Args:
        actions: the set of actions, which the subclass builds.
        horizon: the number of rounds to be played, for rates that guarantee `regret_bound`. None gives no guarantee.
        half_life: the number of rounds after which a loss counts half. None never forgets.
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
    _snapshot_size: int

    def __init__(
        self,
        actions: ActionSet[Action],
        horizon: int | None,
        loss_range: Any,
        seed: int,
        half_life: float | None,
    ) -> None:
        if horizon is not None and half_life is not None:
            raise InputError("give either horizon or half_life, not both: a learner that forgets has no regret bound")
        super().__init__()
        self._actions = actions
        self._horizon = None if horizon is None else whole_number(horizon, "horizon")
        self._half_life = None if half_life is None else number_above(half_life, "half_life")
        self._range = LossRange.of(loss_range)
        self._rng = np.random.default_rng(whole_number(seed, "seed", least=0))
        self._rounds = 0
        self._tickets: OpenTickets[Floats] = OpenTickets()
        # In the sums below, the newest round that has had its feedback has the weight 1. Without a half-life, all do.
        self._newest = -1
        self._weight_sum = 0.0
        self._squared_weight_sum = 0.0
        self._totals: Floats = np.zeros(actions.dimension)
        self._loss_sum = 0.0
        self._variance_sum = 0.0
        self._current: tuple[Distribution[Action], float] | None = None
        if self._horizon is not None and (gamma := self._rates().exploration) > 1:
            raise InputError(
                f"theory parameters need a horizon of at least {math.ceil(self._horizon * gamma**2):,} here, not "
                f"{horizon:,}; leave `horizon` out for the practical default, or use fewer features or better "
                "exploration"
            )

    @property
    def rounds(self) -> int:
        """The number of rounds that have had their feedback, by `update` or `settle`."""
        return self._rounds

    @property
    @exclusive
    def open_tickets(self) -> tuple[int, ...]:
        """The ids of the tickets that wait for their feedback, oldest first. At most 100,000 may."""
        return tuple(self._tickets.kept)

    @property
    def loss_range(self) -> tuple[float, float]:
        """The lowest and highest loss that `update` accepts."""
        return self._range.low, self._range.high

    @property
    def regret_bound(self) -> float | None:
        """The most that the expected regret can be up to the horizon, in the units of the losses.

        It holds if the losses have the learner's form and do not react to its draws. It is for prompt feedback: each
        loss must arrive before the next draw. It is None without a horizon.
        """
        return None if self._horizon is None else self._range.radius * self._bound(self._horizon)

    @exclusive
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

    @exclusive
    def act(self) -> tuple[Action, float]:
        """Draw this round's action. Call `update` before the next one; for late feedback, use `draw` instead.

        Returns:
            The action, and the probability that it had (on the ball, its density). An action is an index from 0, a
            path as a tuple of edge indices, or a point of the ball.
        """
        weights, gamma = self._mixture()
        action = (self._actions.exploration if self._rng.random() < gamma else weights).sample(self._rng)
        return action, self._propensity(action)

    @exclusive
    def update(self, action: Any, loss: Any) -> None:
        """Learn from this round's loss, and end the round.

        Args:
            action: the action that was played, from `act` or from your own draw from `probabilities`.
            loss: its loss, within `loss_range`. `Hedge` and `KernelHedge` take the loss of every action instead.

        Raises:
            InputError: the action is unknown, or the loss is NaN or outside the range. The learner is unchanged.
            DivergenceError: the loss could not be spread over the features, whose second moment is singular.
        """
        estimate = self._prompt_estimate(self._actions.checked(action), loss)
        self._learn(estimate, self._tickets.next_id())

    @exclusive
    def draw(self) -> Ticket:
        """Draw an action whose loss may come at any later time, and in any order.

        The learner keeps what its estimate needs from this moment, so the delay does not bias the estimate.

        Returns:
            The ticket, with its `id`, its `action` as `act` gives one, and its `propensity`.

        Raises:
            InputError: 100,000 tickets are open. The learner is unchanged.
            DivergenceError: the second moment of the features is singular.

        Example:
            >>> from banditcert.online import Exp3
            >>> learner = Exp3(n_actions=3)
            >>> first, second = learner.draw(), learner.draw()
            >>> learner.settle(second.id, loss=0.4)
            >>> learner.open_tickets == (first.id,)
            True
        """
        self._tickets.require_room()
        action, propensity = self.act()
        snapshot = self._snapshot(action)
        self._count_waiting(snapshot, 1)
        return Ticket(self._tickets.add(snapshot), action, propensity)

    @exclusive
    def settle(self, id: int, loss: Any) -> None:
        """Learn from the loss of an earlier `draw`. Under a half-life, the loss is as old as that draw.

        Args:
            id: the ticket's id.
            loss: as for `update`.

        Raises:
            InputError: the ticket is unknown or closed, or the loss is NaN or outside the range. The learner is
                unchanged, and an open ticket stays open.
        """
        round_ = self._tickets.checked(id)
        self._learn(self._estimate(self._tickets.kept[round_], loss), round_)
        self._count_waiting(self._tickets.kept.pop(round_), -1)

    @exclusive
    def drop(self, id: int) -> None:
        """Close a ticket whose feedback will never come, and learn nothing from it.

        This biases the estimates if the action or its loss affects which feedback is lost. Where silence has a
        meaning, such as no click, `settle` the ticket with that loss instead.

        Args:
            id: the ticket's id.

        Raises:
            InputError: the ticket is unknown or closed.
        """
        self._count_waiting(self._tickets.kept.pop(self._tickets.checked(id)), -1)

    @abstractmethod
    def _rates(self) -> Rates: ...

    @abstractmethod
    def _snapshot(self, action: Action) -> Floats:
        """The `_snapshot_size` numbers that `_estimate` needs from the round in which `action` is drawn."""

    @abstractmethod
    def _estimate(self, snapshot: Floats, loss: Any) -> Estimate:
        """Check the user's `loss`, and estimate that round's loss function from it. Changes no state."""

    @abstractmethod
    def _bound(self, horizon: int) -> float:
        """The regret bound for losses in [-1, 1]."""

    def _prompt_estimate(self, action: Action, loss: Any) -> Estimate:
        return self._estimate(self._snapshot(action), loss)

    def _count_waiting(self, snapshot: Floats, change: int) -> None:
        """Called with 1 as a ticket opens, and with -1 as it closes."""

    def _learn(self, estimate: Estimate, round_: int) -> None:
        """Add the estimate of this round. Its weight depends on when it was drawn, and not on when it arrives."""
        coefficients, loss, variance, _ = estimate
        weight = 1.0
        if self._half_life is not None:
            self._fade(0.5 ** (max(round_ - self._newest, 0) / self._half_life))
            weight = 0.5 ** (max(self._newest - round_, 0) / self._half_life)
            coefficients = weight * coefficients
        self._totals = self._totals + coefficients
        self._loss_sum += weight * loss
        self._variance_sum += weight**2 * variance
        self._weight_sum += weight
        self._squared_weight_sum += weight**2
        self._newest = max(self._newest, round_)
        self._rounds += 1
        self._current = None

    def _fade(self, factor: float) -> None:
        self._totals = factor * self._totals
        self._loss_sum *= factor
        self._variance_sum *= factor**2
        self._weight_sum *= factor
        self._squared_weight_sum *= factor**2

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

    def _log_size(self, rounds: float) -> float:
        # With a single action, ln N = 0 would make every rate 0/0.
        return max(self._actions.log_size(rounds), math.log(2))

    def _state(self) -> State:
        header = {
            "learner": type(self).__name__,
            "horizon": self._horizon,
            "half_life": self._half_life,
            "loss_range": self.loss_range,
            "rounds": self._rounds,
            "issued": self._tickets.issued,
            "newest": self._newest,
            "weight_sum": self._weight_sum,
            "squared_weight_sum": self._squared_weight_sum,
            "loss_sum": self._loss_sum,
            "variance_sum": self._variance_sum,
            "rng": self._rng.bit_generator.state,
        }
        kept = self._tickets.kept
        tickets = {
            "ticket_ids": np.array(list(kept), np.int64),
            "snapshots": np.array(list(kept.values())).reshape(len(kept), self._snapshot_size),
        }
        return State(header, {"totals": self._totals, **tickets, **self._actions.arrays()})

    def _restore_parts(self, state: State) -> None:
        """Restore what a subclass adds to the state. This comes before the tickets are checked."""

    @classmethod
    def _restore(cls, state: State) -> Self:
        learner, (header, arrays) = cls.__new__(cls), state
        actions = cls._action_set_type.restore(arrays)
        Learner.__init__(learner, actions, header["horizon"], header["loss_range"], 0, header["half_life"])
        learner._rounds = whole_number(header["rounds"], "rounds", least=0)
        sums = finite_array(
            [header[f"{name}_sum"] for name in ("loss", "variance", "weight", "squared_weight")], "the sums"
        )
        learner._loss_sum, learner._variance_sum, learner._weight_sum, learner._squared_weight_sum = sums.tolist()
        learner._rng.bit_generator.state = header["rng"]
        learner._totals = finite_array(arrays["totals"], "totals")
        if learner._totals.shape != (learner._actions.dimension,) or sums[1:].min() < 0:
            raise InputError("the totals do not fit the actions")
        ids, snapshots = arrays["ticket_ids"].tolist(), finite_array(arrays["snapshots"], "the tickets")
        learner._restore_parts(state)
        if len(ids) != len(snapshots) or (ids and snapshots.shape[1:] != (learner._snapshot_size,)):
            raise InputError("the tickets do not fit the actions")
        issued = whole_number(header["issued"], "the number of draws", least=0)
        learner._tickets = OpenTickets(issued, zip(ids, snapshots, strict=True))
        for snapshot in snapshots:
            learner._count_waiting(snapshot, 1)
        learner._newest = whole_number(header["newest"], "the newest round", least=-1, most=issued - 1)
        return learner
