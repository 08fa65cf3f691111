"""The outcomes of the certified rows, and the limits that betting on them gives."""

import math
from typing import Any

import numpy as np

from banditcert.certification.batches import Played
from banditcert.certification.intervals import aimed
from banditcert.certification.intervals.constant import Mixture
from banditcert.certification.intervals.outcomes import Outcomes
from banditcert.certification.questions import QUESTIONS, Questions
from banditcert.certification.schedule import Schedule
from banditcert.core.arrays import Floats, Ints

# How far below 0 an outcome may go. More lets the reward model remove more noise, but limits the stakes.
_DEPTHS = (0.0, *np.geomspace(0.01, 30, 16).tolist())
_DEPTH_CELLS = 200_000
_ANYTIME_DEPTH = 10.0


class Evidence:
    """Each unit's total outcome, for each question.

    Args:
        schedule: the order of the units.
        depths: for each question, how far below 0 its outcomes may go.
        anytime: whether the limits must hold at every number of rows at once.
        least_spread: a spread that the outcomes are expected to have, even if the pilot's is less.
    """

    def __init__(self, schedule: Schedule, depths: dict[str, float], anytime: bool, least_spread: float = 0.0) -> None:
        self._least_spread = least_spread
        self._schedule, self._depths, self._anytime = schedule, depths, anytime
        self._precision: Any = np.float32 if schedule.sizes is None else np.float64  # rows may be very many
        self._totals: dict[str, Floats] = {
            question: np.zeros(schedule.units, self._precision) for question in QUESTIONS
        }
        # A cap only lowers the outcomes, so the limits stay true, and no single row can win the bet.
        self._cap = 1e30 if anytime else max(schedule.units * schedule.most_rows, 2)

    def add(self, units: Ints, questions: Questions) -> None:
        """Take in a batch whose rows belong to these units."""
        for question, depth in self._depths.items():
            outcomes = questions.outcomes(question, depth).clip(-depth, self._cap)
            np.add.at(self._totals[question], units, outcomes.astype(self._precision))

    def outcomes(self, question: str) -> Outcomes:
        """Those of every unit, the pilot's first."""
        floor = -self._depths[question] * (1 + 1e-3)  # with room for the rounding of the totals
        return Outcomes(self._totals[question], floor, self._schedule.sizes, self._schedule.most_rows)

    def lower_limit(self, question: str, delta: float) -> float:
        """A number that is above the question's mean with probability at most δ."""
        schedule, everything = self._schedule, self.outcomes(question)
        pilot, outcomes = everything[: schedule.pilot], everything[schedule.pilot :]
        if schedule.is_shuffled:
            return aimed.lower_limit(outcomes, pilot, delta, self._least_spread)
        mixture = Mixture() if self._anytime else Mixture.suggested_by(pilot, len(outcomes), delta)
        return mixture.lower_limit(outcomes, delta)


def choose_depths(pilot: Questions, units: int, most_rows: int) -> dict[str, float]:
    """For each question, the depth that promises the tightest limit from this many units like the pilot's rows."""
    some = slice(_DEPTH_CELLS // pilot.batch.decisions.action_count)
    odds = pilot.odds[some] if isinstance(pilot.odds, np.ndarray) else pilot.odds
    pilot = Questions(pilot.batch[some], pilot.guesses[some], odds)
    deepest = min(1 / float(np.min(odds, where=np.greater(odds, 0), initial=np.inf)), _DEPTHS[-1])  # it clips no guess
    candidates = [*(depth for depth in _DEPTHS if depth < deepest), deepest]

    def width(question: str, depth: float) -> float:
        outcomes = pilot.outcomes(question, depth)
        # The first term is the normal interval's. The second is what the limit on the stakes costs.
        noise = 1.645 * outcomes.std() / math.sqrt(units * most_rows)
        return math.hypot(noise, 6 * (depth + max(outcomes.mean(), 0)) / units)

    depths = {}
    for question in QUESTIONS:
        widths = np.array([width(question, depth) for depth in candidates])
        # Later reward models will differ from the pilot's, so take the most room that costs next to nothing.
        depths[question] = candidates[np.flatnonzero(widths <= 1.01 * widths.min())[-1]]
    return depths


def depths_for_constant(guess: float, smallest_share: float) -> dict[str, float]:
    """Depths that are fixed in advance, for a constant guess at the reward."""
    depth = min(_ANYTIME_DEPTH, 1 / smallest_share - 1) if smallest_share else _ANYTIME_DEPTH
    return {"value": depth * guess, "shortfall": depth * (1 - guess), "gain": depth, "loss": depth}


def least_odds(batch: Played, minimum: float) -> Floats | float:
    """q/(1 - q), where q is what is known to be a lower limit on the logger's probability of each action."""
    least = minimum if batch.decisions.distribution is None else batch.decisions.distribution
    if batch.decisions.candidates is not None:
        least = least * (batch.decisions.candidates >= 0)
    return least / (1 + 1e-9 - least)
