"""The policies to pick from. They are learned from the training set, so no log of the test set has seen them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from banditcert.core.arrays import Ints
from banditcert.experiments.data.dataset import Dataset
from banditcert.experiments.logger import fit_logger


def classify(data: Dataset, shares: Sequence[float], seed: int, **training: Any) -> Ints:
    """(shares, test rows): the guesses of classifiers that are trained as the logger is, on these shares of labels."""
    one_row = 1 / len(data.y_train)
    del training["fraction"]
    fits = [fit_logger(data, seed, fraction=max(share, one_row), **training)[0] for share in shares]
    return np.array([(data.x_test @ weights.T).argmax(1) for weights in fits])
