"""64-bit hashes of numbers. Saved policies hold them, so they cannot come from a library that may change them."""

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.matrices import Matrix

_FEATURE_STEP = 2.0**-10


def mix(values: Ints) -> Ints:
    """Scramble unsigned 64-bit integers, by multiplying and folding."""
    for _ in range(2):
        values = values + np.uint64(1)
        values *= np.uint64(0x9E3779B97F4A7C15)
        values ^= values >> np.uint64(32)
    return values


def context_hashes(features: Matrix) -> Ints:
    """One hash for each row of features. They are rounded first, so that most survive a change of file format."""
    if not isinstance(features, np.ndarray):  # a zero adds nothing, so the hashes are those of the dense rows
        terms = _steps(features.data) * mix(features.indices.astype(np.uint64))
        return mix(np.diff(np.append(np.uint64(0), terms.cumsum())[features.indptr]))
    return mix(np.einsum("ij,j->i", _steps(features), mix(np.arange(features.shape[1], dtype=np.uint64))))


def _steps(values: Floats) -> Ints:
    return np.rint(np.clip(values, -1e6, 1e6) / np.float32(_FEATURE_STEP)).astype(np.int64).view(np.uint64)


def reward_hashes(rewards: Floats) -> Ints:
    """One hash for each reward, in the log's own units."""
    single = rewards.astype(np.float32) + np.float32(0)  # adding 0 turns -0 into 0
    return mix(single.view(np.uint32).astype(np.uint64))
