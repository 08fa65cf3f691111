"""A method's settings, checked before any work is done, and the training that they describe."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from banditcert.arrays import Floats, Ints
from banditcert.bounds.base import Objective, require
from banditcert.errors import InputError
from banditcert.feedback import Feedback
from banditcert.learning.auto import fit_auto
from banditcert.learning.methods import BOUNDS, METHODS, objective_class
from banditcert.learning.trainer import Fit, Optimiser, train
from banditcert.logs.log import Log
from banditcert.policies.linear import NOISY_FAMILIES, TRAINABLE_FAMILIES, LinearPolicy

# A fitted prior's best action leads the next by this many noise deviations, in the median context.
_PRIOR_LEAD = 2.5
# Adam moves a weight by about the learning rate at each step. The paper's 9,000 steps of 0.001 can move it this far.
_REACH = 9


@dataclass(frozen=True)
class Recipe:
    """Any method but `auto`."""

    method: str
    family: str
    delta: float
    optimiser: dict[str, Any]
    options: dict[str, Any]
    device: str

    @classmethod
    def checked(cls, log: Log, method: str, family: str | None, delta: float, device: str, **given: Any) -> "Recipe":
        kind = objective_class(method)
        family = family or kind.default_family
        require(family in TRAINABLE_FAMILIES, "policy", family, " or ".join(TRAINABLE_FAMILIES))
        optimiser = {field.name: given.pop(field.name) for field in fields(Optimiser) if field.name in given}
        known = [field.name for field in fields(kind) if field.name not in ("rows", "delta")]
        if unknown := given.keys() - known:
            raise InputError(f"{method} has no option {min(unknown)!r}. It has {', '.join(known)}.")
        if kind.needs_distribution and not log.records.roles.distribution:
            usable = [name for name in METHODS if not objective_class(name).needs_distribution]
            raise InputError(
                f"{method} needs the logger's probability of every action (columns p_<action>), which "
                f"{log.records.table.name} lacks. These methods work without: auto, {', '.join(usable)}."
            )
        recipe = cls(method, family, delta, optimiser, given, device)
        # Building these checks their values.
        recipe.objective(len(log))
        Optimiser(**optimiser)
        return recipe

    @property
    def needs_distribution(self) -> bool:
        return objective_class(self.method).needs_distribution

    @property
    def certifies_itself(self) -> bool:
        return self.method in BOUNDS and self.family in NOISY_FAMILIES

    def objective(self, rows: int) -> Objective:
        return objective_class(self.method)(rows=rows, delta=self.delta, **self.options)

    def fit(self, features: Floats, feedback: Feedback, prior_mean: Floats, rows: int, seed: int) -> LinearPolicy:
        """Train on features of unit length, which may be a sample of the `rows` rows that the objective speaks of."""
        stated = Optimiser(**self.optimiser)
        steps = stated.epochs * math.ceil(len(feedback) / stated.batch_size)
        rate = self.optimiser.get("learning_rate", min(max(_REACH / steps, 0.001), 0.05))
        optimiser = replace(stated, learning_rate=rate)
        fits, objective = [Fit(feedback, prior_mean)], self.objective(rows)
        (policy,) = train(
            features, fits, objective, family=self.family, optimiser=optimiser, seed=seed, device=self.device
        )
        return policy


def fit_prior(features: Floats, feedback: Feedback, action_count: int, seed: int, groups: Ints | None) -> Floats:
    """A prior's mean, (K, d), for features of unit length: `auto`'s best plain model, scaled to be fairly sure."""
    mean = fit_auto(features, feedback, action_count, seed, groups, quick=True).policy.mean
    mean = mean - mean.mean(0)
    second, first = np.sort(features[:2000] @ mean.T.astype(np.float32), 1)[:, -2:].T
    typical_lead = max(float(np.median(first - second)), 0.05)
    return mean * (_PRIOR_LEAD / typical_lead)
