"""Resuming a saved learner of any kind."""

from typing import Any

from banditcert.core.errors import InputError
from banditcert.core.files import StrPath, reading
from banditcert.kernels import Kernel
from banditcert.online.arms import Exp3, Hedge
from banditcert.online.ball import QuadraticExpWeights
from banditcert.online.kernel import KernelExpWeights, KernelHedge
from banditcert.online.learner import Learner
from banditcert.online.linear import LinearExpWeights
from banditcert.online.paths import PathExpWeights
from banditcert.online.state import read_state

_KINDS: tuple[type[Learner[Any]], ...] = (
    Exp3,
    Hedge,
    KernelExpWeights,
    KernelHedge,
    LinearExpWeights,
    PathExpWeights,
    QuadraticExpWeights,
)


def load(path: StrPath, *, kernel: Kernel | None = None) -> Learner[Any]:
    """The learner that `save` wrote. Loading runs no code from the file.

    Code is not saved either, so a KernelHedge with a kernel of your own needs that `kernel` again.
    """
    with reading(path):
        try:
            header, arrays = read_state(path)
            kind = {kind.__name__: kind for kind in _KINDS}[header["learner"]]
            return kind._restore(header | {"own_kernel": kernel}, arrays)
        # zipfile raises RuntimeError where a damaged flag reads as encryption or an unknown compression.
        except (InputError, TypeError, IndexError, OverflowError, RuntimeError) as error:
            raise InputError(f"{path} cannot be read: {error}") from error
