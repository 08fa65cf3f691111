"""How many rows it takes to certify a gain."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from scipy.special import ndtr, ndtri

from banditcert.certification.claims import Claim
from banditcert.certification.intervals.outcomes import Outcomes

POWER = 0.8
# A limit lies this many times as far from the estimate as the normal interval's: with aimed stakes, and constant ones.
_SLACK, _CONSTANT_SLACK = 1.05, 1.6
_RANGE_COST = 4 / 3  # a limit on the stakes adds about this many times log(1/δ) times the largest loss over the rows
_LARGEST_SCALE = 1e15


@dataclass(frozen=True)
class Prospect:
    """How a claim about a gain stands in some rows, and so how it would fare in `scale` times as many like them.

    Attributes:
        lead: by how much the estimate clears the claim's margin.
        error: that estimate's standard error.
        noise_width: how far from the estimate the noise puts the limit.
        range_width: how far the rewards' range does.
    """

    lead: float
    error: float
    noise_width: float
    range_width: float

    @classmethod
    def of(cls, claim: Claim, outcomes: Outcomes, delta: float, has_constant_stakes: bool) -> Self:
        rows = max(outcomes.rows, 1e-9)
        error = max(outcomes.error, 1e-12)
        lead = outcomes.mean - 1 + (claim.margin if claim.is_upper else -claim.margin)
        return cls.expected(lead, error, float(outcomes.largest_loss(1)) / rows, delta, has_constant_stakes)

    @classmethod
    def expected(cls, lead: float, error: float, largest_loss: float, delta: float, has_constant_stakes: bool) -> Self:
        """`largest_loss` is the most that a stake of 1 can lose on one unit, over the number of rows."""
        slack = _CONSTANT_SLACK if has_constant_stakes else _SLACK
        return cls(lead, error, -slack * float(ndtri(delta)) * error, -_RANGE_COST * math.log(delta) * largest_loss)

    def chance(self, scale: float, is_lead_known: bool = True) -> float:
        """That the claim is certified."""
        width = math.hypot(self.noise_width / math.sqrt(scale), self.range_width / scale)
        return float(ndtr((self.lead - width) / (self.error * math.sqrt(1 / scale + (not is_lead_known)))))


def scale_needed(prospects: Sequence[Prospect]) -> float:
    """How many times as many rows certify all these claims together with the chance POWER."""
    low, high = 1 / _LARGEST_SCALE, _LARGEST_SCALE
    while high > 1.001 * low:
        middle = math.sqrt(low * high)
        low, high = (middle, high) if math.prod(each.chance(middle) for each in prospects) < POWER else (low, middle)
    return high
