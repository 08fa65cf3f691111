"""One claim's outcomes in the certified rows, and the limit that betting on them gives."""

import math
from typing import Any, NamedTuple

import numpy as np

from banditcert.certification.claims import Claim, Guessed
from banditcert.certification.intervals import aimed
from banditcert.certification.intervals.binned import Binned, Knots
from banditcert.certification.intervals.constant import Mixture
from banditcert.certification.intervals.outcomes import Outcomes
from banditcert.certification.schedule import Schedule
from banditcert.core.arrays import Floats, Ints, Mask

# How far below 0 an outcome may go. More lets the reward model remove more noise, but limits the stakes.
_DEPTHS = (0.0, *np.geomspace(0.01, 30, 16).tolist())
_DEPTH_CELLS = 200_000
_ANYTIME_DEPTH = 10.0


class Settled(NamedTuple):
    """How one claim is bet on under one reward model, in every piece of a large log."""

    depth: float
    cap: float
    knots: Knots


class Evidence:
    """A tally of each unit's total outcome, in a log or in a piece of one.

    Args:
        claim: what the outcomes test.
        schedule: the order of the units.
        depth: how far below 0 an outcome may go.
        least_spread: a spread that the outcomes are expected to have, even if the pilot's is less.
        cap: the most that an outcome counts for, if the schedule is only that of a piece.

    Attributes:
        binned: those of a whole large log, which are then bet on in place of these.
    """

    def __init__(
        self, claim: Claim, schedule: Schedule, depth: float = 0.0, least_spread: float = 0.0, cap: float | None = None
    ) -> None:
        self._claim, self._schedule, self._depth, self._least_spread = claim, schedule, depth, least_spread
        is_compact = schedule.sizes is None and claim.amounts is None  # each of very many rows has four such totals
        self.totals: Floats = np.zeros(schedule.units, "float32" if is_compact else "float64")
        self.binned: Binned | None = None
        # A cap only lowers the outcomes, so the limits stay true, and no single row can win the bet.
        self._cap = cap or (
            1e30 if schedule.anytime else max((schedule.pilot + schedule.all_bets) * schedule.most_rows, 2)
        )

    def add(self, batch: Guessed, known: dict[Any, Any] | None = None) -> None:
        """Take in a batch of rows that the schedule counts. Claims that differ only in their rows share the `known`."""
        rows, claim, known = batch.played.decisions.rows, self._claim, {} if known is None else known
        key = id(batch), id(claim.amounts), claim.is_upper, claim.has_baseline, claim.hidden_bias, self._depth
        if not known:
            known["units"] = self._schedule.unit_of[rows].astype(np.intp)
        if key not in known:
            known[key] = claim.outcomes(batch, self._depth).clip(-self._depth, self._cap)
            if self._schedule.weights is not None:
                known[key] *= self._schedule.weights[rows]
        outcomes = known[key] if claim.rows is None else known[key] * claim.rows[rows]
        np.add.at(self.totals, known["units"], outcomes.astype(self.totals.dtype, copy=False))

    def outcomes(self) -> tuple[Outcomes, Outcomes]:
        """Those of the pilot's units, and those of the units that are bet on."""
        everything, pilot, _ = self._counted()
        return everything[:pilot], everything[pilot:] if self.binned is None else self.binned

    def settled(self, step: float, batches: int) -> Settled:
        """For the pieces of the large log that these rows are a sample of."""
        pilot, outcomes = self.outcomes()
        # Aimed stakes go by earlier histograms, so no later unit may have a say in the knots. Others need not care.
        is_aimed = self._schedule.is_shuffled and self._claim.amounts is None
        return Settled(self._depth, self._cap, Knots.suiting(pilot if is_aimed else outcomes, step, batches))

    def counts(self, knots: Knots, batch_of: Ints) -> Any:
        """A histogram of the units that are bet on, given the batch of every unit. It adds up over a log's pieces."""
        everything, pilot, units = self._counted()
        return knots.counts(everything[pilot:], batch_of[units][pilot:])

    def lowest(self, delta: float) -> float:
        """A number that is above the outcomes' mean with probability at most δ."""
        pilot, outcomes = self.outcomes()
        delta *= self._schedule.delta_share
        if self._schedule.anytime or self._claim.amounts is not None:
            return Mixture().lower_limit(outcomes, delta)
        if self._schedule.is_shuffled:
            return aimed.lower_limit(outcomes, pilot, delta, self._least_spread)
        return Mixture.suggested_by(pilot, max(len(outcomes), 1), delta).lower_limit(outcomes, delta)

    def _counted(self) -> tuple[Outcomes, int, Mask | slice]:
        """The outcomes of the units that the claim covers, how many of those are the pilot, and which they are."""
        schedule = self._schedule
        units: Mask | slice = slice(None)
        sizes, pilot = schedule.sizes, schedule.pilot
        if self._claim.rows is not None:
            counts = schedule.sizes_within(self._claim.rows)
            units, pilot = counts > 0, int(np.count_nonzero(counts[:pilot]))
            sizes = None if sizes is None else counts[units]
        if self._claim.amounts is not None and sizes is None:
            pilot = 0  # it has chosen nothing for this claim: no guess, no stakes, and no limit on a user's rows
        floor = -self._depth * (1 + 1e-3)  # with room for the rounding of the totals
        return Outcomes(self.totals[units], floor, sizes, schedule.largest_size), pilot, units


def best_depth(claim: Claim, pilot: Guessed, units: int, most_rows: int) -> float:
    """The depth that promises the tightest limit from this many units like the pilot's rows."""
    pilot = pilot[: _DEPTH_CELLS // pilot.guesses.shape[1]]
    least_odds = float(np.min(pilot.odds, where=np.greater(pilot.odds, 0), initial=np.inf))
    deepest = min((claim.hidden_bias or pilot.hidden_bias or 1) / least_odds, _DEPTHS[-1])  # it clips no guess
    depths = [*(depth for depth in _DEPTHS if depth < deepest), deepest]

    decisions = pilot.played.decisions
    counts = np.ones(len(decisions)) if decisions.counts is None else decisions.counts

    def width(depth: float) -> float:
        outcomes = claim.outcomes(pilot, depth)
        # The first term is the normal interval's. The second is what the limit on the stakes costs.
        mean = float(np.average(outcomes, weights=counts))
        noise = 1.645 * np.std(counts * (outcomes - mean)) / math.sqrt(units * most_rows)
        return math.hypot(noise, 6 * counts.max() * (depth + max(mean, 0)) / units)

    widths = np.array(list(map(width, depths)))
    # Later reward models will differ from the pilot's, so take the most room that costs next to nothing.
    return depths[np.flatnonzero(widths <= 1.01 * widths.min())[-1]]


def hedging_depth(claim: Claim, pilot: Guessed) -> float:
    """With no known support, the depth that cancels most of the noise in a gain, if any does."""
    if not (claim.has_baseline and pilot.has_only_weights):
        return 0.0
    outcomes = claim.outcomes(pilot, 0.0)
    (noise, hedged), (_, hedge) = np.cov(outcomes, claim.outcomes(pilot, 1.0) - outcomes, bias=True)
    return min(float(-hedged / hedge), _DEPTHS[-1]) if hedged < 0 and 2 * hedged**2 > noise * hedge else 0.0


def depth_for_constant(claim: Claim, guess: float, smallest_share: float) -> float:
    """A depth that is fixed in advance, for a constant guess at the reward."""
    depth = min(_ANYTIME_DEPTH, 1 / smallest_share - 1) if smallest_share else _ANYTIME_DEPTH
    return depth if claim.has_baseline else depth * (1 - guess if claim.is_upper else guess)
