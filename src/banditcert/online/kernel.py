"""Learners for losses ±K(a, y), where the adversary picks the point y."""

import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from banditcert.core.arrays import Floats
from banditcert.core.checks import as_points, finite_array, number_above, whole_number
from banditcert.core.errors import InputError
from banditcert.core.storage import State
from banditcert.kernels import Kernel, KernelPCA, Proxy
from banditcert.kernels.functions import checked_kernel
from banditcert.online.action_sets import Distribution
from banditcert.online.adviser import Adviser
from banditcert.online.arms import Hedge
from banditcert.online.bandit import FeatureBandit
from banditcert.online.finite import FeatureActions
from banditcert.online.learner import Estimate
from banditcert.online.linear import Exploration, feature_actions, needs_constant, rank_limit
from banditcert.online.loss_range import LossRange
from banditcert.online.posterior import Posterior
from banditcert.online.theory import regret_bound

_DEFAULT_TOLERANCE = 0.01  # as a share of the largest K(x, x)
# Landmarks cover the points this much better than the proxy must, so that its error comes from truncation alone.
_COVER_MARGIN = 0.01
# The adviser explores for itself. What is left serves to check on it.
_SPARED_EXPLORATION = 0.75


class KernelExpWeights(FeatureBandit[int]):
    """A bandit over a list of points, where nearby points have similar losses. An action is the index of its point.

    It is a linear bandit on a proxy of the kernel: a few features with f(x)·f(y) ≈ K(x, y). Given a kernel, it builds
    the proxy by kernel PCA on the points. With neither `rank` nor `tolerance`, the proxy's size is chosen thus:

    - a `kernels.Proxy` that you pass is used whole;
    - with a horizon, the rank is the one that minimises the regret bound;
    - without one, the tolerance is 1% of the largest K(x, x).

    With neither a horizon nor a half-life, a share w of the play follows the choice of `GPUCB` with a width of 1.5, in
    place of the weights, and γ is multiplied by 1 - 3w/4. Here w = 1/(1 + exp(4(z - 1))), where z is the number of
    standard errors by which that choice has trailed the weights, or the exploring distribution if that is more. So it
    plays much as GP-UCB does where the losses keep one distribution, and by the weights where GP-UCB is outwitted.

    Args:
        points: (N, D), or (N,) on a line.
        kernel: a `kernels.Kernel`, or a ready `kernels.Proxy` of one.
        rank: the number of features, at most 400.
        tolerance: the largest acceptable `proxy_error`, which then decides the rank. Give this or `rank`, not both.
        adversary_points: (M, D), further points y that a loss ±K(a, y) may be centred on. The proxy's error is
            measured on these as well as on `points`.
        exploration: john, spanner or uniform, as for `LinearExpWeights`.
        adviser: with False, it never follows GP-UCB. It then explores more, so its log certifies other policies more
            tightly, and a round takes about half as long.
        horizon: the number of rounds. With it, the learner uses theory parameters and has a `regret_bound`. Without
            it, the learner uses a practical default that usually does much better and has no guarantee.
        half_life: the number of rounds after which a loss counts half, for a world that changes. Not with a horizon.
        loss_range: the lowest and highest loss that can occur. By default ±1, or ± the largest K(x, x) among all the
            points if that is more.
        seed: decides the draws.

    Raises:
        InputError: an argument is out of range, no allowed rank meets the tolerance, or the horizon is too short for
            theory parameters.

    Example:
        >>> from banditcert.kernels import Gaussian
        >>> points = np.linspace(0, 1, 101)
        >>> learner = KernelExpWeights(points, Gaussian(lengthscale=0.2))
        >>> for _ in range(1000):
        ...     index, propensity = learner.act()
        ...     learner.update(index, -np.exp(-((points[index] - 0.7) ** 2) / 0.08))
        >>> float(points[learner.probabilities().argmax()].round(1))
        0.7
    """

    _action_set_type = FeatureActions
    _actions: FeatureActions
    _adviser: Adviser | None = None

    def __init__(
        self,
        points: ArrayLike,
        kernel: Kernel | Proxy,
        *,
        rank: int | None = None,
        tolerance: float | None = None,
        adversary_points: ArrayLike | None = None,
        exploration: Exploration = "john",
        adviser: bool = True,
        horizon: int | None = None,
        half_life: float | None = None,
        loss_range: tuple[float, float] | None = None,
        seed: int = 0,
    ) -> None:
        points = as_points(points).astype(np.float64)
        limit = rank_limit(len(points))
        if rank is not None and tolerance is not None:
            raise InputError("give either rank or tolerance, not both")
        rank = None if rank is None else whole_number(rank, "rank", most=limit)
        tolerance = None if tolerance is None else number_above(tolerance, "tolerance")
        domain = points if adversary_points is None else _joined(points, adversary_points)
        peak = peak_of(kernel.kernel if isinstance(kernel, Proxy) else kernel, domain)
        loss_range = default_range(peak) if loss_range is None else loss_range
        constant = needs_constant(horizon, loss_range)

        if isinstance(kernel, Proxy):
            proxy = kernel if tolerance is None else kernel.truncate(kernel.rank_for(tolerance, domain))
        elif rank is not None:
            proxy = KernelPCA.cover(kernel, domain, 1e-12 * peak)
        elif tolerance is None and horizon is not None:
            # An error of 1/n adds less to the bound than one more feature does.
            needed = min(peak, LossRange.of(loss_range).radius) / whole_number(horizon, "horizon")
            proxy = KernelPCA.cover(kernel, domain, _COVER_MARGIN * needed).truncate(limit)
            rank = _best_rank(proxy.errors(domain), len(points), constant, horizon, loss_range)
        else:
            proxy = proxy_within(tolerance, kernel, domain, len(points))
        proxy = proxy.truncate(rank or proxy.rank)
        whole_number(proxy.rank, "the proxy's rank", most=limit)
        features = proxy.transform(points)
        super().__init__(feature_actions(features, exploration, constant), horizon, loss_range, seed, half_life)
        self._error = proxy.error(domain)
        if adviser and horizon is None and half_life is None:
            self._adviser = Adviser(Posterior.of_kernel(features, peak))

    @property
    def proxy_error(self) -> float:
        """The largest measured gap ε between the kernel and its proxy, over the points and any adversary's points."""
        return self._error

    def _mixture(self) -> tuple[Distribution[int], float]:
        if self._current is None and self._adviser is not None:
            (eta, gamma), choice, trust = self._rates(), self._adviser.choice(), self._adviser.trust()
            weights = self._actions.weigh(-eta * self._totals).occupancy()
            rivals = np.array([self._actions.mean_features(weights), self._exploration_moments[0]])
            self._advice_less_rivals = self._actions.features(choice) - rivals
            masses = (1 - trust) * weights
            masses[choice] += trust
            self._current = self._actions.distribution(masses), gamma * (1 - _SPARED_EXPLORATION * trust)
        return super()._mixture()

    def _snapshot(self, action: int) -> Floats:
        """With an adviser, it ends in the action, and in the adviser's two excesses for a loss of 1."""
        snapshot = super()._snapshot(action)
        if self._adviser is None:
            return snapshot
        return np.concatenate([snapshot, [action], self._advice_less_rivals @ snapshot[2:]])

    @property
    def _snapshot_size(self) -> int:  # type: ignore[override]
        return super()._snapshot_size + (0 if self._adviser is None else 3)

    def _estimate(self, snapshot: Floats, loss: Any) -> Estimate:
        if self._adviser is None:
            return super()._estimate(snapshot, loss)
        coefficients, observed, variance, _ = super()._estimate(snapshot[:-3], loss)
        shift, action, excesses = snapshot[0], int(snapshot[-3]), snapshot[-2:]
        return Estimate(coefficients, observed, variance, (action, (observed - shift) * excesses))

    def _prompt_estimate(self, action: int, loss: Any) -> Estimate:
        if self._adviser is None:
            return super()._prompt_estimate(action, loss)
        return self._estimate(self._snapshot(action), loss)

    def _learn(self, estimate: Estimate, round_: int) -> None:
        if self._adviser is not None and estimate.for_adviser is not None:
            action, excesses = estimate.for_adviser
            self._adviser.add(action, estimate.loss, excesses)
        super()._learn(estimate, round_)

    def _count_waiting(self, snapshot: Floats, change: int) -> None:
        if self._adviser is not None:
            self._adviser.posterior.count_waiting(self._actions.checked(int(snapshot[-3])), change)
            self._current = None

    def _state(self) -> State:
        state = super()._state()
        return state if self._adviser is None else state.with_part("adviser", self._adviser.state())

    def _restore_parts(self, state: State) -> None:
        super()._restore_parts(state)
        if "adviser" in state.settings:  # a state from before there were advisers plays on without one
            self._adviser = Adviser.from_state(state.part("adviser"), self._actions.count)


class KernelLoss(NamedTuple):
    """One round's loss function, a ↦ weight · K(a, point), for `KernelHedge.update`.

    Attributes:
        point: (D,) the adversary's point.
        weight: a positive one penalises being near that point, and a negative one rewards it.
    """

    point: ArrayLike
    weight: float = 1.0


class KernelHedge(Hedge):
    """`Hedge` over a list of points, whose `update` takes the adversary's move as a `KernelLoss`, or all N losses.

    The kernel is evaluated exactly, so there is no proxy and no bias. An action is the index of its point.

    Args:
        points: (N, D), or (N,) on a line.
        kernel: the kernel K that turns a `KernelLoss` into a loss for each point.
        horizon: the number of rounds, as for `Hedge`.
        half_life: the number of rounds after which a loss counts half, for a world that changes. Not with a horizon.
        loss_range: the lowest and highest loss that can occur. By default ±1, or ± the largest K(x, x) if that is more.
        seed: decides the draws.

    Raises:
        InputError: an argument is out of range.

    Example:
        >>> from banditcert.kernels import Gaussian
        >>> learner = KernelHedge([0.0, 0.5, 1.0], Gaussian(lengthscale=0.2))
        >>> index, propensity = learner.act()
        >>> learner.update(index, KernelLoss(point=0.9, weight=-1))
        >>> int(learner.probabilities().argmax())
        2
    """

    def __init__(
        self,
        points: ArrayLike,
        kernel: Kernel,
        *,
        horizon: int | None = None,
        half_life: float | None = None,
        loss_range: tuple[float, float] | None = None,
        seed: int = 0,
    ) -> None:
        self._points: Floats = as_points(points).astype(np.float64)
        self._kernel = kernel
        peak = peak_of(kernel, self._points)
        loss_range = default_range(peak) if loss_range is None else loss_range
        super().__init__(len(self._points), horizon=horizon, half_life=half_life, loss_range=loss_range, seed=seed)

    def _estimate(self, snapshot: Floats, loss: Any) -> Estimate:
        if isinstance(loss, KernelLoss):
            point = finite_array(loss.point, "the adversary's point").reshape(1, -1)
            loss = number_above(loss.weight, "the weight", -math.inf) * self._kernel(self._points, point)[:, 0]
        return super()._estimate(snapshot, loss)

    def _state(self) -> State:
        header, arrays = super()._state()
        header["kernel"] = None
        with suppress(InputError):  # a user's own kernel has no description, and is given to `load` instead
            header["kernel"] = self._kernel.to_dict()
        return State(header, arrays | {"points": self._points})

    def _restore_parts(self, state: State) -> None:
        header, arrays = state
        self._points = as_points(arrays["points"])
        if header["kernel"] is not None:
            self._kernel = Kernel.from_dict(header["kernel"])
        elif header["own_kernel"] is not None:
            self._kernel = checked_kernel(header["own_kernel"])
        else:
            raise InputError("it was made with a kernel of your own; pass that to `load` as kernel=")


def peak_of(kernel: Kernel, points: Floats) -> float:
    return number_above(float(checked_kernel(kernel).diagonal(points).max()), "the largest K(x, x)")


def default_range(peak: float) -> tuple[float, float]:
    return -max(1.0, peak), max(1.0, peak)


def proxy_within(tolerance: float | None, kernel: Kernel, domain: Floats, n_actions: int) -> Proxy:
    """The smallest proxy whose error on the domain is within the tolerance, or else the default one."""
    tolerance = number_above(
        _DEFAULT_TOLERANCE * peak_of(kernel, domain) if tolerance is None else tolerance, "tolerance"
    )
    proxy = KernelPCA.cover(kernel, domain, _COVER_MARGIN * tolerance).truncate(rank_limit(n_actions))
    return proxy.truncate(proxy.rank_for(tolerance, domain))


def _joined(points: Floats, adversary_points: ArrayLike) -> Floats:
    others = as_points(adversary_points, "adversary_points")
    if others.shape[1] != points.shape[1]:
        raise InputError(f"adversary_points have {others.shape[1]} coordinates, and points have {points.shape[1]}")
    return np.vstack([points, others])


def _best_rank(errors: Floats, n_actions: int, constant: bool, horizon: int, loss_range: tuple[float, float]) -> int:
    """The rank with the least regret bound, given the proxy's error at each rank."""
    added_features = 1 if constant else 0
    bounds = [
        regret_bound(horizon, n_actions, rank + added_features, error=error, loss_range=loss_range)
        for rank, error in enumerate(errors.tolist(), start=1)
    ]
    # A rank too high for the horizon shows as the trivial bound, and cannot be run.
    trivial = 2 * horizon * LossRange.of(loss_range).radius
    return 1 + int(np.argmin([math.inf if bound == trivial else bound for bound in bounds]))
