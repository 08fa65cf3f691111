"""Links, which turn a model's (rows, K) outputs into expected rewards."""

from collections.abc import Callable

import numpy as np

from banditcert.core.arrays import Floats


def sigmoid(logits: Floats) -> Floats:
    """Each action has a chance of its own."""
    return 1 / (1 + np.exp(-np.maximum(logits, _lowest_logit(logits))))


def softmax(logits: Floats) -> Floats:
    """Exactly one action is right."""
    odds = np.exp(np.maximum(logits - logits.max(1, keepdims=True), _lowest_logit(logits)))
    return odds / odds.sum(1, keepdims=True)


def identity(rewards: Floats) -> Floats:
    return rewards


def _lowest_logit(logits: Floats) -> float:
    """exp of less than this would lead to overflow, or to subnormal numbers, which are very slow."""
    return -30 if logits.dtype == np.float32 else -300


LINKS: dict[str, Callable[[Floats], Floats]] = {"sigmoid": sigmoid, "softmax": softmax, "identity": identity}
