"""The one pass that certifies a policy. `learn`, `evaluate` and the workflow all go through it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from banditcert.certification.batches import Played, Tally
from banditcert.certification.estimates import Estimates
from banditcert.certification.evidence import Evidence, choose_depths, depths_for_constant, least_odds
from banditcert.certification.intervals.constant import Mixture
from banditcert.certification.intervals.outcomes import Outcomes
from banditcert.certification.limits import Limits
from banditcert.certification.questions import QUESTIONS, Questions
from banditcert.certification.reward_model import ConstantGuess, RewardModel, RidgeGuess
from banditcert.certification.schedule import UNCOUNTED, Schedule
from banditcert.certification.targets import Target
from banditcert.core.arrays import Ints
from banditcert.core.decisions import DecisionSource
from banditcert.core.matrices import cells_a_row
from banditcert.core.progress import progress
from banditcert.logs.support import Support

# The reward model is refitted until it has seen this many rows, or this many numbers.
_MOST_FITTED_ROWS, _MOST_FITTED_CELLS = 16_384, 8_000_000
_CACHED_CELLS = 100_000  # tables of rows × actions are several times quicker while they fit the processor's cache
_ANYTIME_UNITS = 10_000  # the size of log that limits for repeated looks are tuned to
_LOOKS = 30


@dataclass(frozen=True)
class Comparison:
    """What is to be certified.

    Attributes:
        source: the log.
        support: what is known of the logger's probabilities of the actions that it did not take.
        policy: the policy to judge.
        baseline: the policy to compare it with, or None for the logger.
    """

    source: DecisionSource
    support: Support
    policy: Target
    baseline: Target | None = None

    def played(self, rows: Ints) -> Iterator[Played]:
        """Read the sorted `rows` once, with what both policies play in them."""
        targets = [target for target in (self.policy, self.baseline) if target is not None]
        if not len(rows):
            return
        for target in targets:
            target.begin(rows)
        batches = self.source.batches(rows, max(target.widest for target in targets), self.support.has_distribution)
        for decisions in progress(batches, "certifying"):
            for start in range(0, len(decisions), step := max(_CACHED_CELLS // decisions.action_count, 16)):
                some = decisions[start : start + step]
                yield Played(some, *(target.play(some) for target in targets))

    def gather(self, rows: Ints, tallies: Sequence[Tally]) -> None:
        """Show each batch of the sorted `rows` to every tally."""
        for batch in self.played(rows):
            for tally in tallies:
                tally.add(batch)


class Bets:
    """Bets on the sorted `rows` in the order of the schedule, and shows each of them to the other `tallies` too.

    The first rows are held in memory. The reward model is refitted on them each time their number doubles, and each
    model guesses only at later rows. Cross-fitting would not be valid, as it lets later rows guess at earlier ones.
    """

    def __init__(
        self,
        comparison: Comparison,
        rows: Ints,
        schedule: Schedule,
        tallies: Sequence[Tally] = (),
        anytime: bool = False,
    ) -> None:
        self._comparison, self._schedule, self._tallies, self._anytime = comparison, schedule, tallies, anytime
        self._is_certified = np.zeros(len(schedule.unit_of), bool)
        self._is_certified[rows] = True
        self._has_known_support = comparison.support.source != "unknown"
        self.estimates = Estimates(self._has_known_support)
        self._models: list[RewardModel] = []
        self._evidence: list[Evidence] = []
        if schedule.pilot:
            rows = self._learn_as_it_goes(rows)
        else:
            self._use_constant_guesses()
        comparison.gather(rows, [self])

    def lower_limit(self, question: str, delta: float) -> float:
        """A number that is above the mean of one of the `QUESTIONS` with probability at most δ."""
        return max(evidence.lower_limit(question, delta / len(self._evidence)) for evidence in self._evidence)

    def outcomes(self, question: str) -> Outcomes:
        """What is bet on for one of the `QUESTIONS`."""
        return self._evidence[0].outcomes(question)[self._schedule.pilot :]

    def limits(self, delta: float) -> Limits:
        """Every limit of a certificate, each at the level δ."""
        return _limits(*(self.lower_limit(question, delta) for question in QUESTIONS))

    def history(self, delta: float) -> dict[int, Limits]:
        """With `anytime` and times, the limits as they stood after some numbers of units, short of them all."""
        pilot, units = self._schedule.pilot, self._schedule.units
        counts = np.unique((np.linspace(0, 1, _LOOKS, endpoint=False) ** 2 * (units - pilot)).astype(int))[1:].tolist()
        by_question = [Mixture().lower_limits(self.outcomes(question), delta, counts) for question in QUESTIONS]
        return {pilot + count: _limits(*lowest) for count, *lowest in zip(counts, *by_question, strict=True)}

    def add(self, batch: Played) -> None:
        """Take in a batch, with the reward model as it now is."""
        is_certified = self._is_certified[batch.decisions.rows]
        if is_certified.any():
            for tally in self._tallies:
                tally.add(batch if is_certified.all() else batch[np.flatnonzero(is_certified)])
        units = self._schedule.unit_of[batch.decisions.rows]
        if len(counted := np.flatnonzero(units != UNCOUNTED)) < len(batch):
            batch, units, is_certified = batch[counted], units[counted], is_certified[counted]
        odds = least_odds(batch, self._comparison.support.minimum)
        guesses = [model.guesses(batch) for model in self._models]
        for evidence, guess in zip(self._evidence, guesses, strict=True):
            evidence.add(units, Questions(batch, guess, odds))
        if is_certified.all():
            self.estimates.add(batch, guesses[0])
        else:  # a pilot from the training rows is no part of the estimates
            self.estimates.add(batch[np.flatnonzero(is_certified)], guesses[0][is_certified])

    def _learn_as_it_goes(self, rows: Ints) -> Ints:
        """Bet on the first rows, refitting the reward model. Return the rest."""
        schedule = self._schedule
        first = next(self._comparison.played(rows[:16])).decisions
        cells = cells_a_row(first.features) + 8 * first.action_count
        most_rows = max(min(_MOST_FITTED_ROWS, _MOST_FITTED_CELLS // cells), 1)
        in_memory, is_counted = schedule.units_within(most_rows), schedule.unit_of != UNCOUNTED
        early_rows = np.flatnonzero(is_counted & (schedule.unit_of < max(in_memory, schedule.pilot)))
        # Only a pilot can be too large. The rest of it is then read with the later rows.
        early_rows = early_rows[:: -(-len(early_rows) // most_rows)]
        early = Played.joined(list(self._comparison.played(early_rows)))
        units = schedule.unit_of[early.decisions.rows]

        pilot = early[np.flatnonzero(units < schedule.pilot)]
        self._models = [RidgeGuess.fit(pilot)]
        # A policy may have memorised a pilot of its training rows, which then shows no noise at all.
        is_training = not self._is_certified[pilot.decisions.rows].any()
        least_spread = float(pilot.decisions.rewards.std()) / 2 if is_training else 0.0
        self._evidence = [Evidence(schedule, self._depths(pilot), self._anytime, least_spread)]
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

    def _depths(self, pilot: Played) -> dict[str, float]:
        if not self._has_known_support:
            return dict.fromkeys(QUESTIONS, 0.0)
        odds = least_odds(pilot, self._comparison.support.minimum)
        units = _ANYTIME_UNITS if self._anytime else self._schedule.units - self._schedule.pilot
        return choose_depths(Questions(pilot, self._models[0].guesses(pilot), odds), units, self._schedule.most_rows)

    def _use_constant_guesses(self) -> None:
        """With no rows to fit a model on, try a middling, a low and a high reward, and share δ among them."""
        support = self._comparison.support
        if self._anytime and self._has_known_support:
            smallest = support.minimum if support.shares is None else float(support.shares.min())
            choices = {guess: depths_for_constant(guess, smallest) for guess in (0.5, 0.0, 1.0)}
        else:
            choices = {0.5: dict.fromkeys(QUESTIONS, 0.0)}
        self._models = [ConstantGuess(guess) for guess in choices]
        self._evidence = [Evidence(self._schedule, depths, self._anytime) for depths in choices.values()]


def _limits(value: float, shortfall: float, gain: float, loss: float) -> Limits:
    """From the lower limits on the `QUESTIONS`."""
    return Limits(min(value, 1), max(1 - shortfall, 0), min(gain - 1, 1), max(1 - loss, -1))
