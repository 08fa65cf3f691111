"""A round's passes over all N actions, compiled: at a thousand actions NumPy's call overhead outweighs the work."""

import math

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.core.compiled import kernel

# Weights stop at exp(-300) of the largest. Nothing that can be drawn changes, and slow subnormals never arise.
_LOG_FLOOR = -300.0
# Moments are summed over blocks of actions that fit in the processor's cache, so their cost stays linear.
_BLOCK = 512


@kernel("f8[::1](f8[::1])")
def softmax(scores: Floats) -> Floats:
    best = -math.inf
    for score in scores:
        best = max(best, score)
    masses, total = np.empty(len(scores)), 0.0
    for action in range(len(scores)):
        masses[action] = math.exp(max(scores[action] - best, _LOG_FLOOR))
        total += masses[action]
    for action in range(len(scores)):
        masses[action] *= 1 / total
    return masses


@kernel("i8(f8[::1], f8)")
def quantile(masses: Floats, level: float) -> int:
    """The first action at which the cumulative mass exceeds `level`."""
    for action in range(len(masses)):
        level -= masses[action]
        if level < 0:
            return action
    return int(masses.argmax())  # rounding left the masses a hair short of 1


@kernel("Tuple((f8[::1], f8[:, ::1]))(f8[:, ::1], f8[::1])")
def moments(columns: Floats, masses: Floats) -> tuple[Floats, Floats]:
    """E[f] and E[ff'], where `columns` is (m, N)."""
    rank, count = columns.shape
    mean, moment, weighted = np.zeros(rank), np.zeros((rank, rank)), np.empty(_BLOCK)
    for start in range(0, count, _BLOCK):
        share = masses[start : start + _BLOCK]
        for i in range(rank):
            row, total = columns[i, start : start + _BLOCK], 0.0
            for action in range(len(share)):
                weighted[action] = row[action] * share[action]
                total += weighted[action]
            mean[i] += total
            for j in range(i + 1):
                row, total = columns[j, start : start + _BLOCK], 0.0
                for action in range(len(share)):
                    total += weighted[action] * row[action]
                moment[j, i] = moment[i, j] = moment[i, j] + total
    return mean, moment


@kernel("f8[::1](f8[:, ::1], f8[::1, :])")
def lengths(columns: Floats, triangle: Floats) -> Floats:
    """|Tf| for each action, where T is the lower triangle of `triangle`."""
    rank, count = columns.shape
    squares, projected = np.zeros(count), np.empty(_BLOCK)
    for start in range(0, count, _BLOCK):
        totals = squares[start : start + _BLOCK]
        for i in range(rank):
            projected[:] = 0
            for j in range(i + 1):
                row, factor = columns[j, start : start + _BLOCK], triangle[i, j]
                for action in range(len(totals)):
                    projected[action] += factor * row[action]
            for action in range(len(totals)):
                totals[action] += projected[action] * projected[action]
    for action in range(count):
        squares[action] = math.sqrt(squares[action])
    return squares
