"""Whether a policy's gain or its value changes with time.

A limit on the mean over the whole log then says little of what is to come. So the limits are widened to hold in the
early and the late rows too. Widening a limit keeps it true, so looking for a change costs no δ.
"""

from dataclasses import astuple, dataclass, replace
from typing import Self

import numpy as np

from banditcert.certification.certify import Bets, Comparison
from banditcert.certification.claims import BETTER, ON_REWARD, VALUE, VALUE_AT_MOST, WORSE, Claim, Limits
from banditcert.certification.targets import Played
from banditcert.core.arrays import Floats, Ints, Mask
from banditcert.core.sampling import thinned
from banditcert.logs.records import Records
from banditcert.logs.times import as_iso

_MOST_ROWS = 1_000_000
_CUTS = np.array([1, 2, 4, 8, 12, 14, 15]) / 16  # the shares of the rows after which a change is looked for
_END = 0.25  # the early and the late rows are at most this share each
_BEYOND_CHANCE = 3.2  # standard errors. A steady log passes that at some cut about once in a hundred.


@dataclass(frozen=True)
class Drift:
    """A change with time. Rows are early up to the time `early_until`, and late from `late_since`."""

    of_gain: bool
    early_until: float
    late_since: float
    claims: dict[Claim, list[Claim]]  # for some of `ON_REWARD`, the same claim about the early or the late rows

    @classmethod
    def find(
        cls, records: Records, comparison: Comparison, rows: Ints, anytime: bool, rng: np.random.Generator
    ) -> Self | None:
        """None if there is no change beyond chance in the sorted `rows`, or if the log has no clock."""
        if (clock := records.clock) is None:
            return None
        rows, tally = thinned(rows, _MOST_ROWS, rng), _Weights()
        comparison.gather(rows, [tally])
        times, users = clock[rows], None if records.groups is None else records.groups[rows]
        cuts = np.unique(np.quantile(times, _CUTS, method="lower"))
        gains, values = tally.outcomes(np.searchsorted(cuts, times))
        of_gain, of_value = (_change(outcomes, times, cuts, users) for outcomes in (gains, values))
        if not (changes := [each for each in (of_gain, of_value) if each is not None]):
            return None
        early_until, last_steady = np.quantile(times, [_END, 1 - _END], method="lower")
        early_until = min(early_until, times[times < times.max()].max())
        last_steady = min(max(last_steady, *changes), times[times < times.max()].max())
        is_early, is_late = clock <= early_until, clock > last_steady
        parts = {VALUE: [is_late], VALUE_AT_MOST: [is_late]}
        if of_gain is not None:
            # A monitor must still raise its alarm for a policy that was fine at first.
            parts |= {claim: [is_early, is_late] for claim in ([BETTER] if anytime else [BETTER, WORSE])}
        claims = {claim: [replace(claim, rows=part) for part in masks] for claim, masks in parts.items()}
        return cls(of_gain is not None, float(early_until), float(clock[is_late].min()), claims)

    def widened(self, limits: Limits, bets: Bets, delta: float) -> Limits:
        found = []
        for claim, limit in zip(ON_REWARD, astuple(limits), strict=True):
            of_parts = [bets.limit(part, delta) for part in self.claims.get(claim, ())]
            found.append(max([limit, *of_parts]) if claim.is_upper else min([limit, *of_parts]))
        return Limits(*found)

    def in_words(self, records: Records) -> str:
        moments = self.early_until, self.late_since
        moments = self.early_until, self.late_since
        early, late = (as_iso(time) if records.times_are_dates else f"{time:.15g}" for time in moments)
        if not self.of_gain:
            return (
                f"The policy's reward changes with {records.spec.time!r}, so its limits hold for the rows since {late} "
                "too. If rewards are still to arrive, leave out the young rows with --until."
            )
        return (
            f"The gain changes with {records.spec.time!r} by more than chance, so its limits must hold both for the "
            f"rows until {early} and for those since {late}. If rewards are still to arrive, leave out the young rows "
            "with --until. If the world has changed, keep only the rows after that with --since."
        )


class _Weights:
    """A tally of each row's reward, its sampling weight, and its importance weights."""

    def __init__(self) -> None:
        self._parts: list[Floats] = []

    def add(self, batch: Played) -> None:
        decisions, ones = batch.decisions, np.ones(len(batch))
        policy = batch.policy.logged / decisions.propensities
        baseline = ones if batch.baseline is None else batch.baseline.logged / decisions.propensities
        counts = ones if decisions.counts is None else decisions.counts
        self._parts.append(np.stack([decisions.rewards, counts, policy, baseline]))

    def outcomes(self, periods: Ints) -> tuple[Floats, Floats]:
        """Each row's share in the gain and in the value, less their means. Centred rewards make them less noisy."""
        rewards, counts, policy, baseline = np.concatenate(self._parts, 1)
        usual = np.bincount(periods, counts * rewards) / np.maximum(np.bincount(periods, counts), 1e-300)
        gains = (policy - baseline) * (rewards - usual[periods])
        value = (counts * policy) @ rewards / max((counts * policy).sum(), 1e-300)
        return counts * (gains - np.average(gains, weights=counts)), counts * policy * (rewards - value)


def _change(outcomes: Floats, times: Floats, cuts: Floats, users: Ints | None) -> float | None:
    """The cut after which the outcomes differ most from those before it, if that is beyond chance."""
    sizes = [_standard_errors_apart(outcomes, times > cut, users) for cut in cuts]
    return float(cuts[np.argmax(sizes)]) if max(sizes) > _BEYOND_CHANCE else None


def _standard_errors_apart(outcomes: Floats, is_late: Mask, users: Ints | None) -> float:
    contrast = is_late - is_late.mean()
    terms = contrast * outcomes
    by_unit = terms if users is None else np.bincount(users, terms)
    # A short period may lack the rare large outcomes, and so seem to have little noise. The pooled variance has them.
    variance = max(by_unit @ by_unit, (contrast @ contrast) * outcomes.var())
    return float(abs(terms.sum()) / np.sqrt(variance)) if variance > 1e-20 else 0.0
