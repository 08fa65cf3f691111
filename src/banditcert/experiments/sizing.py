"""The logger's settings that a config may leave to the size of the dataset."""

import math

import numpy as np

from banditcert.core.arrays import Ints
from banditcert.core.errors import InputError

_LOGGER_SHARE, _LARGEST_LOGGER_SHARE, _LOGGER_ROWS_A_CLASS = 0.05, 0.25, 10
_LOGGER_EPOCHS, _LOGGER_STEPS = 10, 300  # at least


def logger_rows(labels: Ints, fraction: float | None, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """The training rows that fit the logger, and the others, each in random order."""
    if fraction is None:
        enough = _LOGGER_ROWS_A_CLASS * len(np.unique(labels)) / len(labels)
        fraction = min(max(_LOGGER_SHARE, enough), _LARGEST_LOGGER_SHARE)
    seen, unseen = np.split(rng.permutation(len(labels)), [round(fraction * len(labels))])
    if len(seen) < 1 or len(unseen) < 2:
        raise InputError(f"logger.fraction leaves {len(seen)} rows to fit the logger and {len(unseen)} to log.")
    return seen, unseen


def logger_epochs(rows: int, batch_size: int) -> int:
    return max(_LOGGER_EPOCHS, math.ceil(_LOGGER_STEPS / math.ceil(rows / batch_size)))
