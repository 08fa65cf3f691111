"""Whether a policy's gain or its value changes with time.

A limit on the mean over the whole log then says little of what is to come. So the limits are widened to hold in the
early and the late rows too. Widening a limit keeps it true, so looking for a change costs no δ.
"""

import math
from dataclasses import astuple, dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from banditcert.certification.certify import Bets
from banditcert.certification.claims import (
    BETTER,
    ON_REWARD,
    VALUE,
    VALUE_AT_MOST,
    WORSE,
    Claim,
    Limits,
    Part,
    later_than,
)
from banditcert.certification.comparison import Comparison
from banditcert.certification.targets import Played
from banditcert.core.arrays import Floats, Ints, Mask
from banditcert.core.batching import RowBatch
from banditcert.core.sampling import thinned
from banditcert.logs.records import Records
from banditcert.logs.times import as_iso

_MOST_ROWS = 1_000_000
_CUTS = np.array([1, 2, 4, 8, 12, 14, 15]) / 16  # the shares of the rows after which a change is looked for
_END = 0.25  # the early and the late rows are at most this share each
_BEYOND_CHANCE = 3.2  # standard errors. A steady log passes that at some cut about once in a hundred.


@dataclass(frozen=True)
class Drift:
    """A change with time. Rows are early up to the time `early_until`, and late from `late_since`.

    Attributes:
        of_gain: whether the gain changes, and not just the value.
        claims: for some of `ON_REWARD`, the same claim about the early or the late rows.
        unproven: those among them whose change a large log's sample does not show. All its rows still may.
        early_gain: an estimate and its standard error, where the early rows trained the policy and cannot be bet on.
    """

    of_gain: bool
    early_until: float
    late_since: float
    claims: dict[Claim, list[Claim]]
    early_gain: tuple[float, float] | None = None
    unproven: frozenset[Claim] = frozenset()

    @classmethod
    def find(
        cls, records: Records, comparison: Comparison, rows: Ints, training_rows: Ints | None, alarm: Claim | None
    ) -> Self | None:
        """None if there is no change beyond chance, or no clock. The sorted `rows` are those that certify.

        A monitor's `alarm` is not widened, since it must still ring for a policy that was fine at first.
        """
        if (clock := records.clock) is None:
            return None
        seen = _Timeline.of(records, comparison, rows if training_rows is None else np.union1d(rows, training_rows))
        if training_rows is None or records.times is None:
            return cls._within(seen, records, alarm)
        # A policy looks better in its training rows. So where those are the early ones, only a rise is a change.
        is_certified = np.isin(seen.rows, rows)
        found, early = cls._within(seen[is_certified], records, alarm), seen.times <= seen.time_after(_END)
        (then, then_error), (now, now_error) = seen[early].gain(), seen[is_certified].gain()
        # Where the two policies seldom differed at first, as before a new kind of context came, there was less to gain.
        scale = min(seen[early].disagreement() / max(seen[is_certified].disagreement(), 1e-300), 1)
        if scale * now - then <= _BEYOND_CHANCE * np.hypot(then_error, scale * now_error):
            return found
        found = found or cls(True, 0, float(clock[rows].min()), {})
        return replace(found, of_gain=True, early_until=seen.time_after(_END), early_gain=(then, then_error))

    @classmethod
    def _within(cls, seen: "_Timeline", records: Records, alarm: Claim | None) -> Self | None:
        (of_gain, of_value), clock = seen.changes(), np.asarray(records.clock)
        changes = [each for each in (of_gain, of_value) if each is not None]
        if not (changes or (records.rest and np.ptp(seen.times))):
            return None
        early_until, late_after = seen.time_after(_END), max([seen.time_after(1 - _END), *changes])
        is_early = Part(clock <= early_until, lambda log: ~later_than(early_until)(log))
        is_late = Part(clock > late_after, later_than(late_after))
        parts = {VALUE: [is_late], VALUE_AT_MOST: [is_late]}
        unproven = set() if changes else set(parts)
        if of_gain is not None or records.rest:
            parts |= {claim: [is_early, is_late] for claim in (BETTER, WORSE) if claim is not alarm}
            unproven |= {BETTER, WORSE} if of_gain is None else set()
        claims = {claim: [claim.within(part) for part in own] for claim, own in parts.items()}
        late_since = float(clock[is_late.rows].min())
        return cls(of_gain is not None, early_until, late_since, claims, unproven=frozenset(unproven))

    @property
    def all_claims(self) -> list[Claim]:
        return [part for parts in self.claims.values() for part in parts]

    def as_shown_by(self, bets: Bets) -> Self | None:
        """Without the unproven changes that these bets do not show either. None if that leaves none."""
        if not self.unproven:
            return self
        claims = {
            claim: parts
            for claim, parts in self.claims.items()
            if claim not in self.unproven or differ(bets, claim, parts)
        }
        of_gain = self.of_gain or BETTER in claims or WORSE in claims
        return replace(self, of_gain=of_gain, claims=claims, unproven=frozenset()) if claims or of_gain else None

    def widened(self, limits: Limits, bets: Bets, delta: float) -> Limits:
        if self.early_gain is not None:
            gain, error = self.early_gain
            limits = replace(limits, gain_lower=min(limits.gain_lower, max(gain + float(ndtri(delta)) * error, -1)))
        found = []
        for claim, limit in zip(ON_REWARD, astuple(limits), strict=True):
            of_parts = [bets.limit(part, delta) for part in self.claims.get(claim, ())]
            found.append(max([limit, *of_parts]) if claim.is_upper else min([limit, *of_parts]))
        return Limits(*found)

    def in_words(self, records: Records) -> str:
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


def differ(bets: Bets, whole: Claim, parts: list[Claim]) -> bool:
    """Whether the mean outcome in any of these parts of a claim's rows differs from the whole's beyond chance."""
    everything = bets.outcomes(whole)[1]
    for some in (bets.outcomes(part)[1] for part in parts):
        if 0 < (share := some.rows / max(everything.rows, 1)) < 1:
            # A short period may lack the rare large outcomes, and so seem to have little noise.
            error = max(some.error, everything.error / math.sqrt(share)) * math.sqrt(1 - share)
            if abs(some.mean - everything.mean) > _BEYOND_CHANCE * error + 1e-6:
                return True
    return False


@dataclass(frozen=True)
class _Timeline(RowBatch):
    """Some rows, with their sampling weights in `counts`, and the importance weights of the two policies."""

    rows: Ints
    times: Floats
    users: Ints
    rewards: Floats
    counts: Floats
    policy: Floats
    baseline: Floats

    @classmethod
    def of(cls, records: Records, comparison: Comparison, rows: Ints) -> Self:
        def of_batch(batch: Played) -> Any:
            assert records.clock is not None
            decisions, ones = batch.decisions, np.ones(len(batch))
            return cls(
                decisions.rows,
                records.clock[decisions.rows],
                decisions.rows if decisions.users is None else decisions.users,
                decisions.rewards,
                ones if decisions.counts is None else decisions.counts,
                batch.policy.logged / decisions.propensities,
                ones if batch.baseline is None else batch.baseline.logged / decisions.propensities,
            )

        return cls.joined(list(map(of_batch, comparison.played(thinned(rows, _MOST_ROWS, np.random.default_rng(0))))))

    def time_after(self, share: float) -> float:
        """The time by which this share of the rows has passed, short of the last time."""
        before_last = self.times[self.times < self.times.max()].max(initial=self.times.min())
        return float(min(np.quantile(self.times, share, method="lower"), before_last))

    def gain(self) -> tuple[float, float]:
        """An estimate, and its standard error."""
        gains = (self.policy - self.baseline) * (self.rewards - np.average(self.rewards, weights=self.counts))
        gain = float(np.average(gains, weights=self.counts))
        return gain, float(np.linalg.norm(np.bincount(self.users, self.counts * (gains - gain))) / self.counts.sum())

    def disagreement(self) -> float:
        """How far apart the two policies play in these rows."""
        return float(np.average(np.abs(self.policy - self.baseline), weights=self.counts))

    def changes(self) -> tuple[float | None, float | None]:
        """For the gain and for the value, the time after which it differs most, if that is beyond chance."""
        cuts = np.unique(np.quantile(self.times, _CUTS, method="lower"))
        # Rewards are centred to make the outcomes less noisy, and the outcomes are then centred too.
        periods, counts = np.searchsorted(cuts, self.times), self.counts
        usual = np.bincount(periods, counts * self.rewards) / np.maximum(np.bincount(periods, counts), 1e-300)
        gains = (self.policy - self.baseline) * (self.rewards - usual[periods])
        value = (counts * self.policy) @ self.rewards / max((counts * self.policy).sum(), 1e-300)
        return (
            self._change(counts * (gains - np.average(gains, weights=counts)), cuts),
            self._change(counts * self.policy * (self.rewards - value), cuts),
        )

    def _change(self, outcomes: Floats, cuts: Floats) -> float | None:
        sizes = [self._standard_errors_apart(outcomes, self.times > cut) for cut in cuts]
        return float(cuts[np.argmax(sizes)]) if max(sizes) > _BEYOND_CHANCE else None

    def _standard_errors_apart(self, outcomes: Floats, is_late: Mask) -> float:
        contrast = is_late - is_late.mean()
        by_user = np.bincount(self.users, contrast * outcomes)
        # A short period may lack the rare large outcomes, and so seem to have little noise. The pooled noise has them.
        variance = max(by_user @ by_user, (contrast @ contrast) * outcomes.var())
        return float(abs(by_user.sum()) / np.sqrt(variance)) if variance > 1e-20 else 0.0
