"""Everything that one pass over a user's log finds out about a policy."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, Self

from banditcert.certification.certify import Bets, Look
from banditcert.certification.claims import BETTER, ON_REWARD, Limits, Part
from banditcert.certification.comparison import Comparison
from banditcert.certification.costs import Costs
from banditcert.certification.drift import Drift
from banditcert.certification.estimates import Estimates
from banditcert.certification.excess import Excess
from banditcert.certification.pac_bayes import BoundEvidence, Posterior
from banditcert.certification.remainder import Remainder
from banditcert.certification.sample_size import Prospect
from banditcert.certification.schedule import Schedule
from banditcert.certification.segments import Standing
from banditcert.certification.single_actions import SingleActions
from banditcert.certification.targeting import GainCurve
from banditcert.certification.watch import Watch
from banditcert.certification.weights import Weights
from banditcert.core.arrays import Ints
from banditcert.core.seeds import stream
from banditcert.core.sums import added
from banditcert.logs.log import Log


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
        remainder: Remainder | None,
        rules: Sequence[Part],
        costs: Costs,
        delta: float,
        seed: int,
        fault: str | None,
    ) -> Self:
        """Judge a policy that was fixed before the sorted `rows` were seen, and within the rows of each of its `rules`.

        The log is net of the `costs`. If it is a large one's sample, the `remainder` is bet on too.
        """
        watcher = partial(Watch, all_rows=round(len(rows) * (schedule.growth or 1)))
        watch, curve = watcher(log, rows), GainCurve(log, costs, comparison.policy)
        uses = costs.claims(log, rows, comparison.policy)
        claims = [*ON_REWARD, *(claim for claim, _ in uses.values())]
        claims += drift.all_claims if drift else []
        standings = [Standing(each, drift) for each in rules]
        claims += [claim for standing in standings for claim in standing.claims]
        bets = Bets(comparison, rows, schedule, claims, [watch, curve])
        seen = added(watch.seen(), None if fault else bets.go_on(remainder, watcher))
        findings = cls(
            certified_by="betting",
            delta=delta,
            estimates=bets.estimates,
            weights=seen.weights,
            excess=seen.excess,
            single_actions=SingleActions.of(log, rows),
            fault=fault or seen.weight_bets.fault(log),
            anytime=schedule.anytime,
            users=seen.users,
            most_rows=schedule.most_rows,
        )
        if findings.fault:
            return findings
        limits, history = Limits(*(bets.limit(claim, delta) for claim in ON_REWARD)), []
        drift = drift and drift.as_shown_by(bets)
        limits = drift.widened(limits, bets, delta) if drift else limits
        if schedule.anytime and schedule.starts is not None:
            last = schedule.starts.max() if remainder is None else log.records.census.times.high
            history = [*bets.history(delta), Look(float(last), sum(map(len, bets.outcomes(BETTER))), limits)]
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
        bound = BoundEvidence(posterior, comparison.policy.player.floor)
        estimates, watch = Estimates(has_known_support=False), Watch(log, rows, len(rows))
        comparison.gather(rows, [watch, bound, estimates])
        seen = watch.seen()
        return cls(
            certified_by="pac-bayes",
            delta=posterior.bound.delta,
            limits=Limits() if fault else bound.limits(),
            estimates=estimates,
            weights=seen.weights,
            excess=seen.excess,
            single_actions=SingleActions.of(log, rows),
            fault=fault,
        )
