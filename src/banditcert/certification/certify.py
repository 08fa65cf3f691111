"""The bets that certify a policy. `learn`, `evaluate` and the workflow all go through them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from banditcert.certification.claims import BETTER, ON_REWARD, Claim, Limits, divided
from banditcert.certification.comparison import Comparison
from banditcert.certification.evidence import Evidence, best_depth, depth_for_constant, hedging_depth
from banditcert.certification.intervals import aimed
from banditcert.certification.intervals.binned import Binned
from banditcert.certification.intervals.constant import Mixture
from banditcert.certification.intervals.outcomes import Outcomes
from banditcert.certification.ledger import Ledger
from banditcert.certification.remainder import Remainder, Stakes, Watcher
from banditcert.certification.reward_model import ConstantGuess, NoGuess, RidgeGuess
from banditcert.certification.schedule import UNCOUNTED, Schedule
from banditcert.certification.targets import Played, Tally
from banditcert.certification.watch import Seen
from banditcert.core.arrays import Floats, Ints
from banditcert.core.matrices import cells_a_row
from banditcert.core.sums import added

# The reward model is refitted until it has seen this many rows, or this many numbers.
_MOST_FITTED_ROWS, _MOST_FITTED_CELLS = 16_384, 8_000_000
_ANYTIME_UNITS = 10_000  # the size of log that limits for repeated looks are tuned to
_LOOK_SHARES = np.linspace(0, 1, 30, endpoint=False)[1:] ** 2
_MOST_TUNING_SHARE = 0.02
_LEVELS = 1 << 16  # steps of a unit's hash
_COARSE_STEP, _FINE_STEP = 0.1, 0.02  # between knots: with many batches, and with few


class Look(NamedTuple):
    """The limits as they stood at some time, after so many rows."""

    time: float
    rows: int
    limits: Limits


class Bets:
    """Bets on each claim in the sorted `rows`, in the order of the schedule. The other `tallies` see the rows too.

    The first rows are held in memory. The reward model is refitted on them each time their number doubles, and each
    model guesses only at later rows. Cross-fitting would not be valid, as it lets later rows guess at earlier ones.
    The outcomes are expected to spread at least `least_noise` times as much as the rewards, whatever the pilot shows.
    """

    def __init__(
        self,
        comparison: Comparison,
        rows: Ints,
        schedule: Schedule,
        claims: Sequence[Claim] = ON_REWARD,
        tallies: Sequence[Tally] = (),
        least_noise: float = 0.0,
    ) -> None:
        self._comparison, self._schedule, self._least_noise = comparison, schedule, least_noise
        self._ledger = ledger = Ledger(comparison, rows, schedule, tallies)
        self._evidence = ledger.evidence = {claim: [Evidence(claim, schedule)] for claim in claims}
        self._guessed = [claim for claim in claims if claim.amounts is None and comparison.support.source != "unknown"]
        self._tuning_units = 0
        self._look_times: Floats | None = None
        if schedule.pilot:
            rows = self._learn_as_it_goes(rows)
        else:
            self._use_constant_guesses()
        comparison.gather(rows, [ledger])
        self.estimates = ledger.estimates

    def go_on(self, remainder: Remainder | None, watcher: Watcher | None = None) -> Seen | None:
        """If these rows are a large log's sample, bet on the rest too. Return what the `watcher` sees there."""
        if remainder is None:
            return None
        schedule, tuned_until = self._schedule, -np.inf
        if schedule.starts is not None and self._tuning_units:
            tuned_until = schedule.starts[: self._tuning_units].max()
        batch_of, batch_by_level, self._look_times = self._batches()
        count, step = (
            int(max(batch_of.max(), batch_by_level.max())) + 1,
            _COARSE_STEP if schedule.is_shuffled else _FINE_STEP,
        )
        settled = [[each.settled(step, count) for each in tried] for tried in self._evidence.values()]
        stakes = Stakes(
            claims=[replace(claim, rows=None) for claim in self._evidence],
            settled=settled,
            models=self._ledger.models if self._comparison.support.source != "unknown" else [NoGuess()],
            schedule=schedule.without_rows(),
            tuned_until=float(tuned_until),
            batch_by_level=batch_by_level,
            look_times=self._look_times,
            seed=remainder.seed,
            watcher=watcher,
        )
        of_sample = tuple(
            tuple(evidence.counts(each.knots, batch_of) for evidence, each in zip(tried, own, strict=True))
            for tried, own in zip(self._evidence.values(), settled, strict=True)
        )
        of_rest = remainder.total(self._comparison, stakes.tally)
        counts, self.estimates, seen = added((of_sample, self.estimates, None), of_rest)
        for tried, own, found in zip(self._evidence.values(), settled, counts, strict=True):
            for evidence, each, counted in zip(tried, own, found, strict=True):
                evidence.binned = each.knots.outcomes(counted)
        return seen

    def limit(self, claim: Claim, delta: float) -> float:
        """The claim's limit, which is wrong with probability at most δ."""
        return claim.limit(self.lowest(claim, delta))

    def lowest(self, claim: Claim, delta: float) -> float:
        """A number that is above the mean of the claim's outcomes with probability at most δ."""
        tried = self._evidence[claim]
        return max(evidence.lowest(divided(delta, len(tried))) for evidence in tried)

    def outcomes(self, claim: Claim) -> tuple[Outcomes, Outcomes]:
        """Those of the pilot, and those that are bet on."""
        return self._evidence[claim][0].outcomes()

    def history(self, delta: float) -> list[Look]:
        """With `anytime` and times, the limits as they stood at some times, short of the last."""
        schedule, delta = self._schedule, delta * self._schedule.delta_share
        assert schedule.starts is not None
        outcomes = [self.outcomes(claim)[1] for claim in ON_REWARD]
        delta = divided(delta, len(self._evidence[BETTER]))
        if self._look_times is None:
            counts = sorted(set((_LOOK_SHARES * (schedule.units - schedule.pilot)).astype(int).tolist()) - {0})
            times = schedule.starts[schedule.pilot + np.array(counts, int) - 1]
        else:
            assert isinstance(outcomes[0], Binned)
            counts, times = outcomes[0].ends()[:-1], self._look_times
        by_claim = [
            map(claim.limit, Mixture().lower_limits(own, delta, counts))
            for claim, own in zip(ON_REWARD, outcomes, strict=True)
        ]
        looks = zip(times, counts, *by_claim, strict=False)
        return [Look(float(time), schedule.pilot + count, Limits(*limits)) for time, count, *limits in looks]

    def _batches(self) -> tuple[Ints, Ints, Floats | None]:
        """The batch of each of the sample's units. The rest's go by their hashes, or else by the times of the looks."""
        schedule = self._schedule
        if schedule.anytime and schedule.starts is not None:
            times = np.unique(np.quantile(schedule.starts, _LOOK_SHARES, method="lower"))
            times = times[times < schedule.starts.max()]
            return np.searchsorted(times, schedule.starts), np.zeros(1, int), times
        ends = aimed.batch_edges(schedule.all_bets)[1:-1] if schedule.is_shuffled else []
        own = np.arange(schedule.units) - schedule.pilot
        later = np.linspace(schedule.units - schedule.pilot, schedule.all_bets, _LEVELS, endpoint=False)
        return np.searchsorted(ends, own, "right"), np.searchsorted(ends, later, "right"), None

    def _learn_as_it_goes(self, rows: Ints) -> Ints:
        """Bet on the first rows, refitting the reward model. Return the rest."""
        schedule = self._schedule
        first = next(self._comparison.played(rows[:16])).decisions
        cells = cells_a_row(first.features) + 8 * first.candidates.width
        most_rows = max(min(_MOST_FITTED_ROWS, _MOST_FITTED_CELLS // cells), 1)
        in_memory, is_counted = schedule.units_within(most_rows), schedule.unit_of != UNCOUNTED
        if schedule.growth and schedule.starts is not None:  # the rest of a large log is bet on only after these
            in_memory = min(in_memory, schedule.pilot + int(_MOST_TUNING_SHARE * (schedule.units - schedule.pilot)))
        early_rows = np.flatnonzero(is_counted & (schedule.unit_of < max(in_memory, schedule.pilot)))
        # Only a pilot can be too large. The rest of it is then read with the later rows.
        early_rows = early_rows[:: -(-len(early_rows) // most_rows)]
        early = Played.joined(list(self._comparison.played(early_rows)))
        units = schedule.unit_of[early.decisions.rows]

        pilot = early[np.flatnonzero(units < schedule.pilot)]
        self._ledger.models = [RidgeGuess.fit(pilot)]
        self._tune(pilot)
        self._ledger.add(pilot)
        edges, self._tuning_units = [schedule.pilot], schedule.pilot
        while edges[-1] < in_memory:
            edges.append(min(max(2 * edges[-1], 64), in_memory))
        for start, stop in pairwise(edges):
            self._ledger.add(early[np.flatnonzero((start <= units) & (units < stop))])
            if stop < schedule.units:
                self._tuning_units = stop
                self._ledger.models = [RidgeGuess.fit(early[np.flatnonzero(units < stop)])]
        is_left = is_counted | self._ledger.is_certified
        is_left[early_rows] = False
        return np.flatnonzero(is_left)

    def _tune(self, pilot: Played) -> None:
        schedule, guessed = self._schedule, self._ledger.with_guesses(pilot, self._ledger.models[0])
        # A policy may have memorised a pilot of its training rows, which then shows no noise at all.
        is_training = not self._ledger.is_certified[pilot.decisions.rows].any()
        least_spread = float(pilot.decisions.rewards.std()) * max(self._least_noise, is_training / 2)
        units = _ANYTIME_UNITS if schedule.anytime else schedule.all_bets
        for claim in self._evidence:
            depth = (
                best_depth(claim, guessed, units, schedule.most_rows)
                if claim in self._guessed
                else hedging_depth(claim, guessed)
            )
            self._evidence[claim] = [Evidence(claim, schedule, depth, least_spread)]

    def _use_constant_guesses(self) -> None:
        """With no rows to fit a model on, try a middling, a low and a high reward, and share δ among them."""
        support, schedule = self._comparison.support, self._schedule
        guesses = (0.5, 0.0, 1.0) if schedule.anytime and self._guessed else (0.5,)
        self._ledger.models = [ConstantGuess(guess) for guess in guesses]
        smallest = support.minimum if support.shares is None else float(support.shares.min())
        for claim in self._guessed if schedule.anytime else ():
            depths = (depth_for_constant(claim, guess, smallest) for guess in guesses)
            self._evidence[claim] = [Evidence(claim, schedule, depth) for depth in depths]
