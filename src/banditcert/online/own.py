"""Any object with `act` and `update`, in the form that `play` needs of a learner."""

import math
from typing import Any

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.core.checks import finite_array, number_above
from banditcert.core.errors import InputError
from banditcert.online.finite import FiniteActions


def require_methods(learner: Any, name: str) -> None:
    """The learner may also be a class."""
    if not all(callable(getattr(learner, method, None)) for method in ("act", "update")):
        raise InputError(f"{name} is no online learner: it needs the methods act() and update(action, loss)")


def actions_for(losses: Any) -> FiniteActions:
    """The actions, going by a round's losses."""
    if np.ndim(losses) != 1:
        raise InputError("a learner of your own plays a list of actions, so each round needs a loss for each of them")
    return FiniteActions(len(losses))


def own_move(learner: Any, actions: FiniteActions) -> tuple[int, float, Floats]:
    """Its action, the propensity or else NaN, and its probabilities. If it has none, the action counts as certain."""
    answer = learner.act()
    action, propensity = answer if isinstance(answer, tuple) and len(answer) == 2 else (answer, None)
    action = actions.checked(action)
    if propensity is not None and number_above(propensity, "the propensity") > 1 + 1e-9:
        raise InputError(f"the propensity must be at most 1, not {propensity!r}")
    if not callable(getattr(learner, "probabilities", None)):
        return action, propensity or math.nan, actions.features(action)
    masses = finite_array(learner.probabilities(), "the probabilities")
    if masses.shape != (actions.count,) or masses.min() < 0 or abs(masses.sum() - 1) > 1e-6:
        raise InputError(f"probabilities() must return {actions.count:,} probabilities that sum to 1")
    return action, propensity or float(masses[action]), masses
