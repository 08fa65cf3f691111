"""Reading two streams of the same rows in step, though their batches differ in size."""

from collections.abc import Callable, Iterator

import numpy as np

from banditcert.core.arrays import Array


def in_step(batches: Iterator[Array]) -> Callable[[int], Array]:
    """Return a function that gives the next `count` rows of these batches each time it is called."""
    spare: list[Array] = []

    def take(count: int) -> Array:
        while not spare or sum(map(len, spare)) < count:
            spare.append(next(batches))
        taken, rest = np.split(np.concatenate(spare) if len(spare) > 1 else spare[0], [count])
        spare[:] = [rest] if len(rest) else []
        return taken

    return take
