"""Resuming a saved learner of any kind."""

from typing import Any

from banditcert.core.errors import InputError
from banditcert.core.files import StrPath, as_path, reading
from banditcert.core.storage import State
from banditcert.kernels import Kernel
from banditcert.online.arms import Exp3, Hedge
from banditcert.online.ball import QuadraticExpWeights
from banditcert.online.contextual.bandit import ContextualBandit
from banditcert.online.kernel import KernelExpWeights, KernelHedge
from banditcert.online.linear import LinearExpWeights
from banditcert.online.paths import PathExpWeights
from banditcert.online.saving import Resumable, digest_of, with_file
from banditcert.online.state import as_written, migrated

_KINDS: tuple[type[Resumable], ...] = (
    ContextualBandit,
    Exp3,
    Hedge,
    KernelExpWeights,
    KernelHedge,
    LinearExpWeights,
    PathExpWeights,
    QuadraticExpWeights,
)


def load(path: StrPath, *, kernel: Kernel | None = None) -> Any:
    """Open a saved learner, to go on where it stopped. This runs no code from the file.

    Args:
        path: a file that a learner's `save` wrote, in this version or an earlier one.
        kernel: needed only for a `KernelHedge` with a kernel of your own, since code is never saved.

    Returns:
        A `Learner` or a `ContextualBandit`, of the class that was saved, with its open tickets and its random state.

    Raises:
        InputError: the file is missing, damaged or from a later version, or it needs a kernel that was not given.

    Example:
        >>> learner = Exp3(n_actions=5)
        >>> learner.save("learner.npz")
        >>> load("learner.npz").act() == learner.act()
        True
    """
    with reading(path):
        try:
            saved = as_written(as_path(path).read_bytes())
            files = with_file(saved.settings.get("files", {}), path, digest_of(saved))
            header, arrays = migrated(saved)
            kind = {kind.__name__: kind for kind in _KINDS}[header["learner"]]
            learner = kind._restore(State(header | {"own_kernel": kernel}, arrays))
            learner._files = files
            return learner
        # zipfile raises RuntimeError where a damaged flag reads as encryption or an unknown compression.
        except (InputError, TypeError, AttributeError, IndexError, OverflowError, RuntimeError) as error:
            raise InputError(f"{path} cannot be read: {error}") from error
