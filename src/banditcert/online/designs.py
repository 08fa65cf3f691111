"""Exploration designs: distributions ν that keep the leverage g = max_a f(a)' S(ν)⁻¹ f(a) small."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.core.errors import InputError

Member = TypeVar("Member")

JOHN_SLACK = 1.05  # John's design stops at g ≤ 1.05 m
SPANNER_SLACK = 1.01  # a spanner's coefficients are at most this, so g ≤ (1.01 m)²
_DEPENDENT = 1e-10  # a direction with less than this share of the top singular value is rounding noise


def whiten(features: Floats) -> Floats:
    """Features with the same span, as few as possible, and orthonormal under the uniform distribution."""
    # Scaling each column first stops a feature in small units from passing for noise.
    scales = np.abs(features).max(axis=0)
    if not scales.any():
        raise InputError("every feature of every action is zero")
    left, singular, _ = np.linalg.svd(features[:, scales > 0] / scales[scales > 0], full_matrices=False)
    return left[:, singular > _DEPENDENT * singular[0]] * len(features) ** 0.5


def leverages(features: Floats, design: Floats) -> Floats:
    inverse = np.linalg.inv((features.T * design) @ features)
    return np.einsum("ij,ij->i", features @ inverse, features)


def uniform(features: Floats) -> Floats:
    return np.full(len(features), 1 / len(features))


def john(features: Floats) -> Floats:
    """The G-optimal design, by Frank–Wolfe steps that each move mass to the action of greatest leverage."""
    rank = features.shape[1]
    design = uniform(features)
    # Rank-one updates make a step cost N·m. Starting afresh every m steps keeps their rounding from building up.
    while (leverage := leverages(features, design)).max() > JOHN_SLACK * rank:
        inverse = np.linalg.inv((features.T * design) @ features)
        for _ in range(rank):
            worst = leverage.argmax()
            if (greatest := leverage[worst]) <= JOHN_SLACK * rank:
                break
            # The best step is 1 for a single feature, where the update below would divide by zero.
            step = min(0.5, (greatest / rank - 1) / (greatest - 1))
            direction = inverse @ features[worst]
            shrink = step / (1 - step + step * greatest)
            inverse = (inverse - shrink * np.outer(direction, direction)) / (1 - step)
            leverage = (leverage - shrink * (features @ direction) ** 2) / (1 - step)
            design *= 1 - step
            design[worst] += step
    return design / design.sum()


def spanner(features: Floats) -> Floats:
    """Uniform on a barycentric spanner."""

    def extreme(direction: Floats) -> tuple[int, Floats]:
        index = int(np.abs(features @ direction).argmax())
        return index, features[index]

    members = barycentric_spanner(features.shape[1], extreme)
    return np.bincount(members, minlength=len(features)) / len(members)


def barycentric_spanner(rank: int, extreme: Callable[[Floats], tuple[Member, Floats]]) -> list[Member]:
    """`rank` actions of which every action is a combination, with coefficients of at most SPANNER_SLACK in size.

    `extreme(direction)` returns the action that maximises |direction·f|, with its features, so the actions are
    never listed. Putting f in slot i of the basis multiplies its determinant by row i of its inverse times f.
    """
    inverse = np.eye(rank)
    members: dict[int, Member] = {}
    improved = True
    while improved:
        improved = False
        for slot in range(rank):
            member, features = extreme(inverse[slot])
            coefficients = inverse @ features
            if slot not in members or abs(coefficients[slot]) > SPANNER_SLACK:
                row = inverse[slot] / coefficients[slot]
                inverse -= np.outer(coefficients, row)
                inverse[slot] = row
                members[slot] = member
                improved = True
    return list(members.values())


DESIGNS: dict[str, Callable[[Floats], Floats]] = {"john": john, "spanner": spanner, "uniform": uniform}
