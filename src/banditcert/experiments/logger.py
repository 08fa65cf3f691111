"""The logging policy's parameters μ0: a softmax regression on a small share of the training set."""

import numpy as np
import torch

from banditcert.core.arrays import Floats, Ints
from banditcert.core.errors import DivergenceError
from banditcert.experiments.data.dataset import Dataset
from banditcert.experiments.sizing import logger_epochs, logger_rows
from banditcert.policies.linear import LinearPolicy

_JUDGED_ROWS = 10_000


def fit_logger(
    data: Dataset,
    seed: int,
    *,
    fraction: float | None,
    epochs: int | None,
    batch_size: int,
    learning_rate: float,
    weight_decay: float,
) -> tuple[Floats, Ints]:
    """μ0, (K, d), and the training rows that it did not see, in random order."""
    rng = np.random.default_rng(seed)
    seen, unseen = logger_rows(data.y_train, fraction, rng)
    features, labels = torch.from_numpy(data.x_train[seen]), torch.from_numpy(data.y_train[seen])
    weights = torch.zeros(data.actions, features.shape[1], requires_grad=True)
    adam = torch.optim.Adam([weights], learning_rate, weight_decay=weight_decay)
    for _ in range(epochs or logger_epochs(len(seen), batch_size)):
        for batch in torch.from_numpy(rng.permutation(len(seen))).split(batch_size):
            adam.zero_grad()
            torch.nn.functional.cross_entropy(features[batch] @ weights.T, labels[batch]).backward()
            adam.step()
    if not weights.isfinite().all():
        raise DivergenceError("The logger's fit diverged. Try a smaller logger.learning_rate.")
    return weights.numpy(force=True), unseen


def chance_warning(data: Dataset, weights: Floats, unseen: Ints) -> str | None:
    """A warning if, at η0 = 1, the logger earns hardly more than guessing each class as often as it occurs."""
    rows = unseen[:_JUDGED_ROWS]
    labels, probabilities = data.y_train[rows], LinearPolicy("softmax", weights).probabilities(data.x_train[rows])
    reward = probabilities[np.arange(len(rows)), labels].mean()
    chance = np.square(np.bincount(labels) / len(rows)).sum()
    if reward > chance + 0.25 * min(chance, 1 - chance):
        return None
    return (
        f"the logger is hardly better than chance: it earns {reward:.3f}, and guessing earns {chance:.3f}. The figures "
        "will say little. Scale the features, as `features: encoded` does for a table, or raise logger.fraction or "
        "logger.epochs."
    )
