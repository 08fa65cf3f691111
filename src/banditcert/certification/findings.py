"""Everything that one pass over a user's log finds out about a policy."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from banditcert.certification.certify import Bets, Comparison
from banditcert.certification.checks.faults import WeightCheck
from banditcert.certification.costs import Costs
from banditcert.certification.estimates import Estimates
from banditcert.certification.limits import Limits
from banditcert.certification.pac_bayes import BoundEvidence, Posterior
from banditcert.certification.schedule import UNCOUNTED, Schedule
from banditcert.certification.single_actions import SingleActions
from banditcert.certification.spent import Spent
from banditcert.certification.weights import Weights
from banditcert.core.arrays import Ints
from banditcert.logs.log import Log


class Look(NamedTuple):
    """The limits as they stood at some time, after so many rows."""

    time: float
    rows: int
    limits: Limits


@dataclass(frozen=True, kw_only=True)
class Findings:
    """Rewards are in [0, 1] here. With a `fault`, the limits cannot be trusted, and the certificate is withheld."""

    certified_by: Literal["betting", "pac-bayes"]
    delta: float
    limits: Limits
    estimates: Estimates
    weights: Weights
    single_actions: SingleActions
    fault: str | None
    anytime: bool = False
    users: int | None = None
    most_rows: int = 1  # of one user that count
    history: list[Look] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)  # further fields of the certificate, in the user's units

    @classmethod
    def by_betting(
        cls,
        log: Log,
        comparison: Comparison,
        rows: Ints,
        *,
        delta: float,
        seed: int,
        fault: str | None,
        training_rows: Ints | None = None,
        anytime: bool = False,
        costs: Costs,
        are_scores_gross: bool = False,
    ) -> Self:
        """Judge a policy that was fixed before the sorted `rows` were seen. `training_rows` may tune the bets.

        The log is net of the `costs`. `are_scores_gross` says that the policy's scores are rewards before them.
        """
        users, times = log.records.groups, log.records.times
        schedule = Schedule.of(
            len(log), rows, seed, training_rows=training_rows, users=users, times=times, anytime=anytime
        )
        single_actions = SingleActions.of(log, rows)
        weights, check = Weights(len(rows), len(log.action_ids)), WeightCheck(log)
        spending = Spent(log, costs, schedule, are_scores_gross)
        bets = Bets(comparison, rows, schedule, [weights, check, spending], anytime)
        fault = fault or check.fault()
        limits, history = Limits() if fault else bets.limits(delta), []
        if anytime and times is not None and not fault:
            in_order = np.sort(times[schedule.unit_of != UNCOUNTED])  # with `anytime`, each unit counts one row
            looks = bets.history(delta) | {schedule.units: limits}
            history = [Look(float(in_order[units - 1]), units, then) for units, then in looks.items()]
        return cls(
            certified_by="betting",
            delta=delta,
            limits=limits,
            history=history,
            estimates=bets.estimates,
            weights=weights,
            single_actions=single_actions,
            fault=fault,
            anytime=anytime,
            users=None if users is None else int(np.count_nonzero(np.bincount(users[rows]))),
            most_rows=schedule.most_rows,
            facts={} if fault else spending.facts(delta, seed),
        )

    @classmethod
    def by_bound(
        cls, log: Log, comparison: Comparison, rows: Ints, posterior: Posterior, floor: float, fault: str | None
    ) -> Self:
        """Judge a policy that was trained on the sorted `rows`, by the bound that it was trained on."""
        weights, bound = Weights(len(rows), len(log.action_ids)), BoundEvidence(posterior, floor)
        estimates = Estimates(has_known_support=False)
        comparison.gather(rows, [weights, bound, estimates])
        return cls(
            certified_by="pac-bayes",
            delta=posterior.bound.delta,
            limits=bound.limits(),
            estimates=estimates,
            weights=weights,
            single_actions=SingleActions.of(log, rows),
            fault=fault,
        )
