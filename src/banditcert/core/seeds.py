"""Random streams named after what they are for, so that none depends on the order of jobs."""

import hashlib
import json

import numpy as np


def derive_seed(*identity: str | int | float) -> int:
    """A 63-bit seed that depends only on `identity`, on every platform."""
    digest = hashlib.sha256(json.dumps(identity).encode()).digest()
    return int.from_bytes(digest[:8]) >> 1


def stream(seed: int, purpose: str) -> np.random.Generator:
    """A generator that is independent of those for other purposes, and of data that was simulated from this seed."""
    return np.random.default_rng(derive_seed(purpose, seed))
