"""Learners for losses ±K(a, y), where the adversary picks the point y."""

import math
from contextlib import suppress
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from banditcert.core.arrays import Floats
from banditcert.core.checks import as_points, finite_array, number_above, whole_number
from banditcert.core.errors import InputError
from banditcert.kernels import Kernel, KernelPCA, Proxy
from banditcert.kernels.functions import checked_kernel
from banditcert.online.action_sets import Arrays
from banditcert.online.arms import Hedge
from banditcert.online.bandit import FeatureBandit
from banditcert.online.finite import FeatureActions
from banditcert.online.learner import Estimate
from banditcert.online.linear import Exploration, feature_actions, needs_constant, rank_limit
from banditcert.online.loss_range import LossRange
from banditcert.online.theory import regret_bound

_DEFAULT_TOLERANCE = 0.01  # as a share of the largest K(x, x)
# Landmarks cover the points this much better than the proxy must, so that its error comes from truncation alone.
_COVER_MARGIN = 0.01


class KernelExpWeights(FeatureBandit[int]):
    """Bandit feedback over `points`, an (N, D) array, through a finite proxy of the kernel.

    Given a kernel, the proxy is its kernel PCA on the points. The rank is `rank`, or the least that meets
    `tolerance`. By default it is the one that minimises the regret bound where there is a `horizon`, and meets a
    tolerance of 1% of the largest K(x, x) where there is none. Given a `kernels.Proxy`, the default is all of it.

    The proxy's error is measured on `points` and on `adversary_points`, if the adversary can go elsewhere.
    `loss_range` defaults to ±1, or ± the largest K(x, x) among them where that is more.

    With a `horizon` it uses theory parameters and has a `regret_bound`. Without, it uses a practical default that
    usually does much better and has no guarantee.
    """

    _action_set_type = FeatureActions

    def __init__(
        self,
        points: ArrayLike,
        kernel: Kernel | Proxy,
        *,
        rank: int | None = None,
        tolerance: float | None = None,
        adversary_points: ArrayLike | None = None,
        exploration: Exploration = "john",
        horizon: int | None = None,
        loss_range: tuple[float, float] | None = None,
        seed: int = 0,
    ) -> None:
        actions = as_points(points).astype(np.float64)
        limit = rank_limit(len(actions))
        if rank is not None and tolerance is not None:
            raise InputError("give either rank or tolerance, not both")
        rank = None if rank is None else whole_number(rank, "rank", most=limit)
        tolerance = None if tolerance is None else number_above(tolerance, "tolerance")
        domain = actions if adversary_points is None else _joined(actions, adversary_points)
        peak = _peak(kernel.kernel if isinstance(kernel, Proxy) else kernel, domain)
        loss_range = _default_range(peak) if loss_range is None else loss_range
        constant = needs_constant(horizon, loss_range)

        if isinstance(kernel, Proxy):
            proxy = kernel if tolerance is None else kernel.truncate(kernel.rank_for(tolerance, domain))
        elif rank is not None:
            proxy = KernelPCA.cover(kernel, domain, 1e-12 * peak)
        elif tolerance is None and horizon is not None:
            # An error of 1/n adds less to the bound than one more feature does.
            needed = min(peak, LossRange.of(loss_range).radius) / whole_number(horizon, "horizon")
            proxy = KernelPCA.cover(kernel, domain, _COVER_MARGIN * needed).truncate(limit)
            rank = _best_rank(proxy.errors(domain), len(actions), constant, horizon, loss_range)
        else:
            tolerance = tolerance or _DEFAULT_TOLERANCE * peak
            proxy = KernelPCA.cover(kernel, domain, _COVER_MARGIN * tolerance).truncate(limit)
            rank = proxy.rank_for(tolerance, domain)
        proxy = proxy.truncate(rank or proxy.rank)
        whole_number(proxy.rank, "the proxy's rank", most=limit)
        arms = feature_actions(proxy.transform(actions), exploration, constant)
        super().__init__(arms, horizon, loss_range, seed, proxy.error(domain))

    @property
    def proxy_error(self) -> float:
        """ε: the measured largest gap between the kernel and its proxy."""
        return self._error


class KernelLoss(NamedTuple):
    """The loss function a ↦ weight · K(a, point)."""

    point: ArrayLike
    weight: float = 1.0


class KernelHedge(Hedge):
    """Full information over `points`: `update` takes the adversary's move as a `KernelLoss`, or all N losses.

    The kernel is evaluated exactly, so there is no proxy and no bias.
    `loss_range` defaults to ±1, or ± the largest K(x, x) where that is more.
    """

    def __init__(
        self,
        points: ArrayLike,
        kernel: Kernel,
        *,
        horizon: int | None = None,
        loss_range: tuple[float, float] | None = None,
        seed: int = 0,
    ) -> None:
        self._points: Floats = as_points(points).astype(np.float64)
        self._kernel = kernel
        peak = _peak(kernel, self._points)
        loss_range = _default_range(peak) if loss_range is None else loss_range
        super().__init__(len(self._points), horizon=horizon, loss_range=loss_range, seed=seed)

    def _estimate(self, action: int, loss: Any) -> Estimate:
        if isinstance(loss, KernelLoss):
            point = finite_array(loss.point, "the adversary's point").reshape(1, -1)
            loss = number_above(loss.weight, "the weight", -math.inf) * self._kernel(self._points, point)[:, 0]
        return super()._estimate(action, loss)

    def _state(self) -> tuple[dict[str, Any], Arrays]:
        header, arrays = super()._state()
        header["kernel"] = None
        with suppress(InputError):  # a user's own kernel has no description, and is given to `load` instead
            header["kernel"] = self._kernel.to_dict()
        return header, {**arrays, "points": self._points}

    @classmethod
    def _restore(cls, header: dict[str, Any], arrays: Arrays) -> Self:
        learner = super()._restore(header, arrays)
        learner._points = as_points(arrays["points"])
        if header["kernel"] is not None:
            learner._kernel = Kernel.from_dict(header["kernel"])
        elif header["own_kernel"] is not None:
            learner._kernel = checked_kernel(header["own_kernel"])
        else:
            raise InputError("it was made with a kernel of your own; pass that to `load` as kernel=")
        return learner


def _peak(kernel: Kernel, points: Floats) -> float:
    return number_above(float(checked_kernel(kernel).diagonal(points).max()), "the largest K(x, x)")


def _default_range(peak: float) -> tuple[float, float]:
    return -max(1.0, peak), max(1.0, peak)


def _joined(actions: Floats, adversary_points: ArrayLike) -> Floats:
    others = as_points(adversary_points, "adversary_points")
    if others.shape[1] != actions.shape[1]:
        raise InputError(f"adversary_points have {others.shape[1]} coordinates, and points have {actions.shape[1]}")
    return np.vstack([actions, others])


def _best_rank(errors: Floats, n_actions: int, constant: bool, horizon: int, loss_range: tuple[float, float]) -> int:
    bounds = [
        regret_bound(horizon, n_actions, rank + constant, error=error, loss_range=loss_range)
        for rank, error in enumerate(errors.tolist(), start=1)
    ]
    # A rank too high for the horizon shows as the trivial bound, and cannot be run.
    trivial = 2 * horizon * LossRange.of(loss_range).radius
    return 1 + int(np.argmin([math.inf if bound == trivial else bound for bound in bounds]))
