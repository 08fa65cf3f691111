"""Everything that one pass over a user's log finds out about a policy."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from banditcert.certification.certify import Bets, Comparison
from banditcert.certification.checks.faults import WeightCheck
from banditcert.certification.claims import BETTER, ON_REWARD, Limits
from banditcert.certification.costs import Costs
from banditcert.certification.drift import Drift
from banditcert.certification.estimates import Estimates
from banditcert.certification.excess import Excess
from banditcert.certification.pac_bayes import BoundEvidence, Posterior
from banditcert.certification.sample_size import Prospect
from banditcert.certification.schedule import UNCOUNTED, Schedule
from banditcert.certification.segments import Standing
from banditcert.certification.single_actions import SingleActions
from banditcert.certification.targeting import GainCurve
from banditcert.certification.weights import Weights
from banditcert.core.arrays import Ints, Mask
from banditcert.core.seeds import stream
from banditcert.logs.log import Log


class Look(NamedTuple):
    """The limits as they stood at some time, after so many rows."""

    time: float
    rows: int
    limits: Limits


@dataclass(frozen=True, kw_only=True)
class Findings:
    """Rewards are in [0, 1] here. With a `fault`, there are no limits, and the certificate is withheld."""

    certified_by: Literal["betting", "pac-bayes"]
    delta: float
    limits: Limits = field(default_factory=Limits)
    estimates: Estimates
    weights: Weights
    excess: Excess
    single_actions: SingleActions
    fault: str | None
    anytime: bool = False
    users: int | None = None
    most_rows: int = 1  # of one user that count
    drift: Drift | None = None
    prospect: Prospect | None = None  # of the gain
    history: list[Look] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)  # further fields of the certificate, in the user's units

    @classmethod
    def by_betting(
        cls,
        log: Log,
        comparison: Comparison,
        rows: Ints,
        schedule: Schedule,
        drift: Drift | None,
        rules: Sequence[Mask],
        costs: Costs,
        delta: float,
        seed: int,
        fault: str | None,
    ) -> Self:
        """Judge a policy that was fixed before the sorted `rows` were seen, and within the rows of each of its `rules`.

        The log is net of the `costs`.
        """
        users, times = log.records.groups, log.records.clock
        weights, check = Weights(len(rows), len(log.action_ids)), WeightCheck(log)
        curve, uses = GainCurve(log, costs, comparison.policy), costs.claims(log, rows)
        claims = [*ON_REWARD, *(claim for claim, _ in uses.values())]
        claims += drift.all_claims if drift else []
        standings, excess = [Standing(each, drift) for each in rules], Excess(log)
        claims += [claim for standing in standings for claim in standing.claims]
        bets = Bets(comparison, rows, schedule, claims, [weights, check, curve, excess])
        findings = cls(
            certified_by="betting",
            delta=delta,
            estimates=bets.estimates,
            weights=weights,
            excess=excess,
            single_actions=SingleActions.of(log, rows),
            fault=fault or check.fault(),
            anytime=schedule.anytime,
            users=None if users is None else int(np.count_nonzero(np.bincount(users[rows]))),
            most_rows=schedule.most_rows,
        )
        if findings.fault:
            return findings
        limits, history = Limits(*(bets.limit(claim, delta) for claim in ON_REWARD)), []
        limits = drift.widened(limits, bets, delta) if drift else limits
        if schedule.anytime and times is not None:
            counted = np.flatnonzero(schedule.unit_of != UNCOUNTED)  # with `anytime`, a unit's rows have one time
            in_order = np.sort(times[counted[np.unique(schedule.unit_of[counted], return_index=True)[1]]])
            looks = bets.history(delta) | {schedule.units: limits}
            history = [Look(float(in_order[units - 1]), units, then) for units, then in looks.items()]
        facts = curve.facts(stream(seed, "ties")) | {"rules": [each.figures(log, bets, delta) for each in standings]}
        for name, (claim, unit) in uses.items():
            pilot, later = bets.outcomes(claim)
            spared = (pilot.mean * pilot.rows + later.mean * later.rows) / (pilot.rows + later.rows)
            facts[f"{name}_upper"] = unit * bets.limit(claim, delta)
            facts[name] = min(unit * claim.limit(spared), facts[f"{name}_upper"])
        prospect = Prospect.of(BETTER, bets.outcomes(BETTER)[1], delta, not schedule.is_shuffled)
        return replace(findings, limits=limits, drift=drift, prospect=prospect, history=history, facts=facts)

    @classmethod
    def by_bound(cls, log: Log, comparison: Comparison, rows: Ints, posterior: Posterior, fault: str | None) -> Self:
        """Judge a policy that was trained on the sorted `rows`, by the bound that it was trained on."""
        assert comparison.policy.player is not None
        weights = Weights(len(rows), len(log.action_ids))
        bound = BoundEvidence(posterior, comparison.policy.player.floor)
        estimates, excess = Estimates(has_known_support=False), Excess(log)
        comparison.gather(rows, [weights, bound, estimates, excess])
        return cls(
            certified_by="pac-bayes",
            delta=posterior.bound.delta,
            limits=Limits() if fault else bound.limits(),
            estimates=estimates,
            weights=weights,
            excess=excess,
            single_actions=SingleActions.of(log, rows),
            fault=fault,
        )
