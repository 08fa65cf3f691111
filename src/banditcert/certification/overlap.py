"""How well a logger sees the decisions on which two policies differ, and how much better an even trial would.

Let d(a) be the difference between their probabilities. A logger with the probabilities p(a) estimates the gain with a
variance in proportion to the mean of Σ d(a)²/p(a). In an even trial p is the mean of the two, so that is at most 4.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from banditcert.certification.comparison import Comparison, mixing_tolerance
from banditcert.certification.remainder import Remainder
from banditcert.core.arrays import Floats, Ints
from banditcert.core.certificate import Certificate

_MOST_ROWS = 200_000
# How many times as many rows as a trial a log must need, for its overlap to be poor and for a monitor to be blind.
_POOR, _BLIND = 3, 10
_ROWS_TO_SEE = 1000  # a monitor is not blind once its log is worth a trial of so many rows


@dataclass(frozen=True)
class Overlap:
    """Means over the rows.

    Attributes:
        disagreement: the share of the decisions that the two policies make differently.
        noise: Σ d²/p over the actions that the policy plays more, and over those that the baseline does.
        trial_noise: the same in an even trial.
        variance: of the baseline's reward in those decisions.
    """

    disagreement: float
    noise: Floats
    trial_noise: Floats
    variance: float

    @classmethod
    def of(cls, comparison: Comparison, rows: Ints) -> Self | None:
        """From an even sample of the sorted `rows`. None if the two do not differ, or are not known in full."""
        sums, count = [], 0.0
        for batch in comparison.played(rows[:: len(rows) // _MOST_ROWS + 1]):
            assert batch.baseline is not None
            decisions, ours, theirs = batch.decisions, batch.policy.every, batch.baseline.every
            if ours is None or theirs is None:
                return None
            # What the policy plays more of, and what the baseline does. Most figures below are such a pair.
            sides = np.maximum([ours - theirs, theirs - ours], 0)
            weights = np.array([decisions.at_logged_action(side) for side in sides]) / decisions.propensities
            noise = weights**2
            if decisions.distribution is not None:
                noise = (sides**2 / np.maximum(decisions.distribution, 1e-12)).sum(2)
            trial_noise = (2 * sides**2 / np.maximum(ours + theirs, 1e-12)).sum(2)
            moments = [weights[1] * decisions.rewards, weights[1] * decisions.rewards**2]
            pairs = sides.sum(2), weights, noise, trial_noise, moments
            sums.append([[decisions.total(first), decisions.total(second)] for first, second in pairs])
            count += decisions.total()
        if not sums:
            return None
        mass, seen, noise, trial_noise, moments = np.sum(sums, 0) / count
        if mass.min() < 1e-9:
            return None
        # Weights that fall far short show actions that the logger all but never takes, and whose noise is not seen.
        if not comparison.support.has_distribution and comparison.support.source != "mix":
            noise = np.where(seen < mass / 2, np.maximum(noise, count * mass**2 / (1 + count * seen)), noise)
        mean, square = moments / seen[1] if seen[1] else (0.0, 0.25)
        return cls(float(mass.mean()), noise, trial_noise, max(float(square - mean**2), 0))

    def error_in_trial(self, rows: int, gain: float = 0.0, growth: float = 1.0) -> float:
        """The standard error of this true `gain` in an even trial, where the rewards' noise has this `growth`."""
        between_rows = gain**2 * (1 / self.disagreement - 1)
        return math.sqrt((growth**2 * self.variance * self.trial_noise.sum() + max(between_rows, 0)) / rows)


def with_overlap(certificate: Certificate, comparison: Comparison, rows: Ints, may_try: bool) -> Certificate:
    """An inconclusive certificate that says so if the logger hardly played one of the two policies.

    `may_try` says that a trial can be made of them.
    """
    is_open = certificate.verdict == "inconclusive" and certificate.certified_by != "nothing"
    is_open &= not any(each["is_broken"] for each in certificate.guardrails)
    if not (is_open and comparison.baseline and (may_try or certificate.anytime)):
        return certificate
    if (overlap := Overlap.of(comparison, rows)) is None:
        return certificate
    by_side = overlap.noise / overlap.trial_noise
    if certificate.anytime and by_side[1] > max(_BLIND, certificate.rows / _ROWS_TO_SEE):
        blind = (
            "This monitor is blind: where the two policies differ, the logger all but never played the baseline's "
            "actions, so even a large loss may raise no alarm. Give the baseline a share of the play, with a trial."
        )
        warnings = [blind, *certificate.warnings]
        return replace(certificate, overlap="blind", reason=blind, warnings=warnings, more_rows_needed=None)
    if not may_try or (factor := overlap.noise.sum() / overlap.trial_noise.sum()) < _POOR:
        return certificate
    fewer = "far" if factor > 1000 else f"about {factor:.0f} times"
    cause = (
        f"The overlap is poor: the two policies differ in {overlap.disagreement:.1%} of decisions, and there "
        f"the logger seldom played the {'policy' if by_side[0] > by_side[1] else 'baseline'}'s actions. A trial that "
        f"mixes the two would need {fewer} fewer rows."
    )
    return replace(certificate, overlap="poor", reason=f"{cause} {certificate.reason}")


def logged_share(comparison: Comparison, rows: Ints, remainder: Remainder | None) -> float | None:
    """The policy's share of the play, if every one of these propensities is that of one mix of it and the baseline.

    That mix is then the logger: one that gave some action less would give another more, and its rows would show it.
    """
    ends = [_possible_shares(comparison, rows)]
    if remainder and ends[0][0] <= ends[0][1]:
        ends += remainder.total(comparison, lambda own, _, some: [_possible_shares(own, some)]) or []
    low, high = max(low for low, _ in ends), min(high for _, high in ends)
    if not 0 <= high - low <= 0.01:  # no share fits, or the rows do not tell
        return None
    middle = float(low + high) / 2
    return round(middle, 3) if low <= round(middle, 3) <= high else middle


def _possible_shares(comparison: Comparison, rows: Ints) -> tuple[float, float]:
    """The lowest and the highest. They are the wrong way round if there is none."""
    low, high = 0.0, 1.0
    for batch in comparison.played(rows):
        assert batch.baseline is not None
        propensities = batch.decisions.propensities
        slope, gap = batch.policy.logged - batch.baseline.logged, propensities - batch.baseline.logged
        tolerance, differs = mixing_tolerance(propensities), abs(slope) > 1e-9
        ends = np.sort([(gap + sign * tolerance)[differs] / slope[differs] for sign in (-1, 1)], axis=0)
        low, high = ends[0].max(initial=low), ends[1].min(initial=high)
        if low > high or (abs(gap) > tolerance)[~differs].any():
            return 1.0, 0.0
    return low, high
