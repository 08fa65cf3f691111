"""The logging policy's parameters μ0: a softmax regression on a small share of the training set."""

import numpy as np
import torch

from banditcert.core.arrays import Floats, Ints
from banditcert.core.errors import DivergenceError, InputError
from banditcert.experiments.data.features import Features


def fit_logger(
    data: Features,
    seed: int,
    *,
    fraction: float,
    epochs: int,
    batch_size: int,
    learning_rate: float,
    weight_decay: float,
) -> tuple[Floats, Ints]:
    """μ0, (K, d), and the training rows that it did not see, in random order."""
    rng = np.random.default_rng(seed)
    seen, unseen = np.split(rng.permutation(len(data.y_train)), [round(fraction * len(data.y_train))])
    if len(seen) < 1 or len(unseen) < 2:
        raise InputError(f"logger.fraction leaves {len(seen)} rows to fit the logger and {len(unseen)} to log.")
    features, labels = torch.from_numpy(data.x_train[seen]), torch.from_numpy(data.y_train[seen])
    weights = torch.zeros(data.actions, features.shape[1], requires_grad=True)
    adam = torch.optim.Adam([weights], learning_rate, weight_decay=weight_decay)
    for _ in range(epochs):
        for batch in torch.from_numpy(rng.permutation(len(seen))).split(batch_size):
            adam.zero_grad()
            torch.nn.functional.cross_entropy(features[batch] @ weights.T, labels[batch]).backward()
            adam.step()
    if not weights.isfinite().all():
        raise DivergenceError("The logger's fit diverged. Try a smaller logger.learning_rate.")
    return weights.numpy(force=True), unseen
