"""What a policy spends and whom it treats, with upper limits, and what targeting gains."""

from typing import Any

import numpy as np

from banditcert.certification.batches import Played
from banditcert.certification.costs import Costs
from banditcert.certification.intervals.constant import Mixture
from banditcert.certification.intervals.outcomes import Outcomes
from banditcert.certification.schedule import UNCOUNTED, Schedule
from banditcert.certification.targeting import GainCurve, control_among
from banditcert.core.arrays import Floats
from banditcert.core.seeds import stream
from banditcert.logs.log import Log


class Spent:
    """A tally of all that the costs and the control allow. The arguments are as in `Findings.by_betting`."""

    def __init__(self, log: Log, costs: Costs, schedule: Schedule, are_scores_gross: bool) -> None:
        self._uses: dict[str, _Use] = {}
        if costs.action_costs:
            self._uses["spend"] = _Use(costs.of_actions(log.action_ids), max(costs.action_costs.values()), schedule)
        if costs.control is not None:
            self._uses["treated_share"] = _Use(costs.treated(log.action_ids), 1, schedule)
        self._span, self._curve, self._control = log.reward_range[1] - log.reward_range[0], None, costs.control
        if log.records.lists is None and (control := control_among(log.action_ids, costs.control)) is not None:
            prices = costs.of_actions(log.action_ids) / (self._span - max(costs.action_costs.values(), default=0))
            self._curve, self._control = GainCurve(control, prices * are_scores_gross), log.action_ids[control]

    def add(self, batch: Played) -> None:
        for use in self._uses.values():
            use.add(batch)
        if self._curve is not None:
            self._curve.add(batch)

    def facts(self, delta: float, seed: int) -> dict[str, Any]:
        """Fields of the certificate."""
        facts: dict[str, Any] = {"control": self._control}
        for name, use in self._uses.items():
            facts[name], facts[f"{name}_upper"] = use.estimate_and_upper_limit(delta)
        if self._curve is not None:
            facts["gain_curve"] = self._curve.points(self._span, stream(seed, "ties"))
        return facts


class _Use:
    """A tally of the policy's mean use of something, of which each of the log's actions uses `amounts`."""

    def __init__(self, amounts: Floats, most: float, schedule: Schedule) -> None:
        self._spared, self._most, self._schedule = most - amounts, most, schedule
        self._totals = np.zeros(schedule.units)
        self._rows = np.zeros(schedule.units)

    def add(self, batch: Played) -> None:
        decisions, play = batch.decisions, batch.policy
        # What is spared is counted, so that play that is not known counts as using the most.
        if play.every is None:
            spared = play.logged / decisions.propensities * self._spared[decisions.action_numbers]
        else:
            by_place = self._spared if decisions.candidates is None else self._spared[decisions.candidates]
            spared = (play.every * by_place).sum(1)
        units = self._schedule.unit_of[decisions.rows]
        np.add.at(self._totals, units[units != UNCOUNTED], spared[units != UNCOUNTED])
        np.add.at(self._rows, units[units != UNCOUNTED], 1)

    def estimate_and_upper_limit(self, delta: float) -> tuple[float, float]:
        """The limit is wrong with probability at most δ."""
        schedule, seen = self._schedule, self._rows > 0
        sizes = None if schedule.sizes is None else self._rows[seen]
        if self._most == 0:
            return 0.0, 0.0
        everything = Outcomes(self._totals[seen] / self._most, 0, sizes, schedule.most_rows)
        # The pilot may have chosen the limit on a user's rows.
        later = everything[int(seen[: schedule.pilot].sum()) :] if sizes is not None else everything
        upper = self._most * (1 - Mixture().lower_limit(later, delta))
        return min(max(self._most * (1 - everything.mean), 0), upper), upper
