"""The one pass that certifies a policy. `learn`, `evaluate` and the workflow all go through it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeVar

import numpy as np

from banditcert.certification.claims import ON_REWARD, Claim, Guessed, Limits, divided
from banditcert.certification.estimates import Estimates
from banditcert.certification.evidence import Evidence, best_depth, depth_for_constant, hedging_depth
from banditcert.certification.intervals.constant import Mixture
from banditcert.certification.intervals.outcomes import Outcomes
from banditcert.certification.reward_model import ConstantGuess, RewardModel, RidgeGuess
from banditcert.certification.schedule import UNCOUNTED, Schedule
from banditcert.certification.targets import Played, Tally, Target
from banditcert.core.arrays import Floats, Ints, Mask
from banditcert.core.batching import RowBatch
from banditcert.core.decisions import DecisionSource
from banditcert.core.matrices import cells_a_row
from banditcert.core.progress import progress
from banditcert.logs.support import Support

# The reward model is refitted until it has seen this many rows, or this many numbers.
_MOST_FITTED_ROWS, _MOST_FITTED_CELLS = 16_384, 8_000_000
_CACHED_CELLS = 100_000  # tables of rows × actions are several times quicker while they fit the processor's cache
_ANYTIME_UNITS = 10_000  # the size of log that limits for repeated looks are tuned to
_LOOKS = 30

Batch = TypeVar("Batch", bound=RowBatch)


@dataclass(frozen=True)
class Comparison:
    """What is to be certified.

    Attributes:
        source: the log.
        support: what is known of the logger's probabilities of the actions that it did not take.
        policy: the policy to judge.
        baseline: the policy to compare it with, or None for the logger.
        hidden_bias: the factor by which the logger's true odds may differ from the log's, if those are not known.
    """

    source: DecisionSource
    support: Support
    policy: Target
    baseline: Target | None = None
    hidden_bias: float | None = None

    def played(self, rows: Ints) -> Iterator[Played]:
        """Read the sorted `rows` once, with what both policies play in them."""
        targets = [target for target in (self.policy, self.baseline) if target is not None]
        if not len(rows):
            return
        for target in targets:
            target.begin(rows)
        batches = self.source.batches(rows, max(target.widest for target in targets), self.support.has_distribution)
        for decisions in progress(batches, "certifying"):
            for start in range(0, len(decisions), step := max(_CACHED_CELLS // decisions.candidates.width, 16)):
                some = decisions[start : start + step]
                batch, share = Played(some, *(target.play(some) for target in targets)), self.support.policy_share
                yield batch if share is None else _logged_by_mix(batch, share)

    def gather(self, rows: Ints, tallies: Sequence[Tally]) -> None:
        """Show each batch of the sorted `rows` to every tally."""
        for batch in self.played(rows):
            for tally in tallies:
                tally.add(batch)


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
        self._least_noise = least_noise
        self._comparison, self._schedule, self._tallies = comparison, schedule, tallies
        self._is_certified = np.zeros(len(schedule.unit_of), bool)
        self._is_certified[rows] = True
        self._has_known_support = comparison.support.source != "unknown"
        self.estimates = Estimates(self._has_known_support)
        self._models: list[RewardModel] = []
        # Each claim has its evidence under each of the models. One whose outcomes are known needs no model.
        self._evidence = {claim: [Evidence(claim, schedule)] for claim in claims}
        self._guessed = [claim for claim in claims if claim.amounts is None and self._has_known_support]
        if schedule.pilot:
            rows = self._learn_as_it_goes(rows)
        else:
            self._use_constant_guesses()
        comparison.gather(rows, [self])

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

    def history(self, delta: float) -> dict[int, Limits]:
        """With `anytime` and times, the limits as they stood after some numbers of units, short of them all."""
        pilot, units = self._schedule.pilot, self._schedule.units
        counts = np.unique((np.linspace(0, 1, _LOOKS, endpoint=False) ** 2 * (units - pilot)).astype(int))[1:].tolist()
        by_claim = [
            map(claim.limit, Mixture().lower_limits(self.outcomes(claim)[1], delta, counts)) for claim in ON_REWARD
        ]
        return {pilot + count: Limits(*limits) for count, *limits in zip(counts, *by_claim, strict=True)}

    def add(self, batch: Played) -> None:
        """Take in a batch, with the reward model as it now is."""
        if len(certified := _where(batch, self._is_certified[batch.decisions.rows])):
            for tally in self._tallies:
                tally.add(certified)
        batch = _where(batch, self._schedule.unit_of[batch.decisions.rows] != UNCOUNTED)
        by_model = [self._with_guesses(batch, model) for model in self._models]
        for tried in self._evidence.values():
            for evidence, guessed in zip(tried, by_model, strict=False):
                evidence.add(guessed)
        # A pilot from the training rows is no part of the estimates.
        guessed = _where(by_model[0], self._is_certified[batch.decisions.rows])
        self.estimates.add(guessed.played, guessed.guesses)

    def _with_guesses(self, batch: Played, model: RewardModel) -> Guessed:
        return Guessed.of(batch, model.guesses(batch), self._comparison.support.least, self._comparison.hidden_bias)

    def _learn_as_it_goes(self, rows: Ints) -> Ints:
        """Bet on the first rows, refitting the reward model. Return the rest."""
        schedule = self._schedule
        first = next(self._comparison.played(rows[:16])).decisions
        cells = cells_a_row(first.features) + 8 * first.candidates.width
        most_rows = max(min(_MOST_FITTED_ROWS, _MOST_FITTED_CELLS // cells), 1)
        in_memory, is_counted = schedule.units_within(most_rows), schedule.unit_of != UNCOUNTED
        early_rows = np.flatnonzero(is_counted & (schedule.unit_of < max(in_memory, schedule.pilot)))
        # Only a pilot can be too large. The rest of it is then read with the later rows.
        early_rows = early_rows[:: -(-len(early_rows) // most_rows)]
        early = Played.joined(list(self._comparison.played(early_rows)))
        units = schedule.unit_of[early.decisions.rows]

        pilot = early[np.flatnonzero(units < schedule.pilot)]
        self._models = [RidgeGuess.fit(pilot)]
        self._tune(pilot)
        self.add(pilot)
        edges = [schedule.pilot]
        while edges[-1] < in_memory:
            edges.append(min(max(2 * edges[-1], 64), in_memory))
        for start, stop in pairwise(edges):
            self.add(early[np.flatnonzero((start <= units) & (units < stop))])
            if stop < schedule.units:
                self._models = [RidgeGuess.fit(early[np.flatnonzero(units < stop)])]
        is_left = is_counted | self._is_certified
        is_left[early_rows] = False
        return np.flatnonzero(is_left)

    def _tune(self, pilot: Played) -> None:
        schedule, guessed = self._schedule, self._with_guesses(pilot, self._models[0])
        # A policy may have memorised a pilot of its training rows, which then shows no noise at all.
        is_training = not self._is_certified[pilot.decisions.rows].any()
        least_spread = float(pilot.decisions.rewards.std()) * max(self._least_noise, is_training / 2)
        units = _ANYTIME_UNITS if schedule.anytime else schedule.units - schedule.pilot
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
        self._models = [ConstantGuess(guess) for guess in guesses]
        smallest = support.minimum if support.shares is None else float(support.shares.min())
        for claim in self._guessed if schedule.anytime else ():
            depths = (depth_for_constant(claim, guess, smallest) for guess in guesses)
            self._evidence[claim] = [Evidence(claim, schedule, depth) for depth in depths]


def mixing_tolerance(propensities: Floats) -> Floats:
    """How far each may be from a mix's and still be that, rounded to four decimals."""
    return np.minimum(5.1e-5, 0.05 * propensities)


def _logged_by_mix(batch: Played, share: float) -> Played:
    """With the logger's whole distribution. A training row that another logger made tells nothing of other actions."""
    assert batch.baseline is not None
    decisions = batch.decisions
    mix = share * np.asarray(batch.policy.every) + (1 - share) * np.asarray(batch.baseline.every)
    exact = decisions.at_logged_action(mix)
    is_mixed = abs(exact - decisions.propensities) <= 1.01 * mixing_tolerance(decisions.propensities)
    propensities = np.where(is_mixed, exact, decisions.propensities)
    return replace(batch, decisions=replace(decisions, propensities=propensities, distribution=mix * is_mixed[:, None]))


def _where(batch: Batch, is_kept: Mask) -> Batch:
    """Most batches are kept whole, and need no copy."""
    return batch if is_kept.all() else batch[np.flatnonzero(is_kept)]
