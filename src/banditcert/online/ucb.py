"""GP-UCB, the usual baseline for losses that are drawn independently from one distribution."""

import numpy as np
from numpy.typing import ArrayLike

from banditcert.core.checks import as_points, number_above, whole_number
from banditcert.kernels import Kernel
from banditcert.online.kernel import default_range, peak_of, proxy_within
from banditcert.online.loss_range import LossRange
from banditcert.online.posterior import Posterior


class GPUCB:
    """Fits a Gaussian process to the losses, and plays the point whose lower confidence limit is least.

    It is best where the losses keep one distribution. It draws nothing at random, so an adversary can foresee its
    moves, and its log can certify no other policy. It may never return to a point that began badly. It is a baseline,
    with just `act` and `update`: to serve, use `KernelExpWeights`, which follows it while it does well.

    With r half the width of `loss_range`, the noise has the variance r². The prior has the middle of the range as its
    mean, and the covariance r² (1 + 4 K / the largest K(x, x)), in which a proxy stands in for K.

    Args:
        points: (N, D), or (N,) on a line. An action is the index of its point.
        kernel: K, a `kernels.Kernel`.
        width: how many standard deviations below the mean the limit lies. More explores more.
        tolerance: the proxy's largest error. By default, 1% of the largest K(x, x).
        loss_range: the lowest and highest loss that can occur. By default ±1, or ± the largest K(x, x) if that is more.

    Raises:
        InputError: an argument is out of range, or no allowed rank meets the tolerance.

    Example:
        >>> from banditcert.kernels import Matern
        >>> points = np.linspace(0, 1, 11)
        >>> learner = GPUCB(points, Matern(lengthscale=0.3), loss_range=(0, 1))
        >>> for _ in range(300):
        ...     index, propensity = learner.act()
        ...     learner.update(index, loss=points[index])
        >>> index
        0
    """

    def __init__(
        self,
        points: ArrayLike,
        kernel: Kernel,
        *,
        width: float = 2.0,
        tolerance: float | None = None,
        loss_range: tuple[float, float] | None = None,
    ) -> None:
        points = as_points(points).astype(np.float64)
        peak, self._count, self._width = peak_of(kernel, points), len(points), number_above(width, "width")
        self._range = LossRange.of(default_range(peak) if loss_range is None else loss_range)
        self._posterior = Posterior.of_kernel(
            proxy_within(tolerance, kernel, points, len(points)).transform(points), peak
        )

    def act(self) -> tuple[int, float]:
        """Return this round's action, and its propensity, which is 1."""
        return self._posterior.most_hopeful(self._width), 1.0

    def update(self, action: int, loss: float) -> None:
        """Learn from an action's loss.

        Args:
            action: the index of the point that was played.
            loss: its loss, within `loss_range`.

        Raises:
            InputError: the action is unknown, or the loss is NaN or outside the range. The learner is unchanged.
        """
        point = whole_number(action, "the action's index", least=0, most=self._count - 1)
        self._posterior.add(point, self._range.scaled(loss))
