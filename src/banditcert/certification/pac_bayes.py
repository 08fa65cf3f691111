"""Limits from a PAC-Bayes bound, on the rows that also trained the policy."""

from dataclasses import dataclass, replace

import numpy as np

from banditcert.bounds.base import Bound
from banditcert.bounds.certify import Certifier
from banditcert.certification.claims import Limits, divided
from banditcert.certification.intervals.constant import Mixture
from banditcert.certification.intervals.outcomes import Outcomes
from banditcert.certification.targets import Played
from banditcert.core.arrays import Floats
from banditcert.core.feedback import Feedback
from banditcert.policies.linear import LinearPolicy


@dataclass(frozen=True)
class Posterior:
    """A noisy linear policy, with the bound that it was trained on and the mean of that bound's prior."""

    bound: Bound
    policy: LinearPolicy
    prior_mean: Floats


class ValueBound:
    """A tally that gives the bound's lower limit on the policy's value. The floor's share of the play counts as 0."""

    def __init__(self, posterior: Posterior, delta: float, floor: float = 0.0) -> None:
        self._certifier = Certifier(replace(posterior.bound, delta=delta), posterior.policy, posterior.prior_mean)
        self._kept, self._floor_of_each = 1 - floor, floor / len(posterior.prior_mean)

    def add(self, batch: Played) -> None:
        assert batch.policy.every is not None
        without_floor = (batch.policy.every - self._floor_of_each).clip(min=0) / (self._kept or 1)
        self._certifier.add(without_floor, Feedback.of(batch.decisions))

    def lower(self) -> float:
        return self._kept * abs(self._certifier.cost_limit())


class BoundEvidence:
    """A tally that gives every limit of a certificate. An upper limit is the bound applied to the rewards 1 - r."""

    def __init__(self, posterior: Posterior, floor: float) -> None:
        self._rewards, self._shortfalls = _Side(posterior, floor), _Side(posterior, floor)

    def add(self, batch: Played) -> None:
        self._rewards.add(batch)
        mirrored = replace(batch.decisions, rewards=1 - batch.decisions.rewards)
        self._shortfalls.add(replace(batch, decisions=mirrored))

    def limits(self) -> Limits:
        """A limit on the gain spends half of δ on the policy's value and half on the logger's."""
        value, cautious_value, logger = self._rewards.lower_limits()
        shortfall, cautious_shortfall, logger_shortfall = self._shortfalls.lower_limits()
        return Limits(value, 1 - shortfall, cautious_value - (1 - logger_shortfall), 1 - cautious_shortfall - logger)


class _Side:
    def __init__(self, posterior: Posterior, floor: float) -> None:
        self._half = divided(posterior.bound.delta, 2)
        self._policy = ValueBound(posterior, posterior.bound.delta, floor)
        self._cautious = ValueBound(posterior, self._half, floor)
        self._rewards: list[Floats] = []

    def add(self, batch: Played) -> None:
        self._policy.add(batch)
        self._cautious.add(batch)
        self._rewards.append(batch.decisions.rewards.astype(np.float32))

    def lower_limits(self) -> tuple[float, float, float]:
        """For the policy at δ and at δ/2, and for the logger at δ/2."""
        logger = Mixture().lower_limit(Outcomes(np.concatenate(self._rewards)), self._half)
        return self._policy.lower(), self._cautious.lower(), logger
