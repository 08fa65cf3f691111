"""From limits and diagnostics to a certificate in the user's units."""

import math
from collections.abc import Sequence
from typing import Any, Literal

from banditcert.certification.diagnostics import implausible_row, log_warnings, spelling_warnings
from banditcert.certification.evidence import Evidence
from banditcert.certification.limits import Limits
from banditcert.certification.weights import Weights
from banditcert.core.certificate import Certificate
from banditcert.logs.log import Log
from banditcert.logs.records import ActionId, id_text

# Below these: a warning on the effective sample size, no verdict at all, and rewards as the reason for none.
_SMALL_SAMPLE, _TINY_SAMPLE, _FEW_REWARDS = 100, 5, 100
_MOST_ROWS = 1e12
REUSED = "The policy was learned from these rows, or from some of them, so this is no certificate. Use fresh rows."


def issue_certificate(
    log: Log,
    tally: Weights,
    bets: Evidence,
    limits: Limits | None,
    *,
    method: str,
    certified_by: Literal["betting", "pac-bayes", "nothing"],
    delta: float,
    actions: Sequence[ActionId] = (),
    notes: Sequence[str] = (),
    trials: Sequence[dict[str, Any]] = (),
) -> Certificate:
    """`actions` are the policy's, in the order of `tally.played`. With no `limits`, they come from betting."""
    limits = limits or bets.limits(delta)
    logger, shares = bets.logging_value, _shares(log, tally, actions)
    problems = log_warnings(log)
    # On rows that trained a policy, its weights may rightly average above 1.
    noise = 4 * tally.standard_error * math.sqrt(tally.rows / bets.units)
    overweight = limits.lower > limits.upper or (certified_by == "betting" and tally.mean - noise > 1.01)
    if overweight:
        problems.append(
            f"The weights average {tally.mean:.3g}, where true propensities give at most 1, so no win or loss "
            "is claimed. Check that they are the logger's own, and that no rows were filtered out."
        )
    doubted = overweight or implausible_row(log) is not None or tally.effective_sample_size < _TINY_SAMPLE
    if doubted:  # widening a limit keeps it true
        limits = Limits(
            min(limits.lower, logger), max(limits.upper, logger), min(limits.gain_lower, 0), max(limits.gain_upper, 0)
        )
    estimate = min(max(bets.estimate, limits.lower), limits.upper)
    settled = limits.gain_lower > 0 or limits.gain_upper < 0
    obstacle = REUSED if certified_by == "nothing" else _obstacle(tally, problems, doubted)
    lower, upper = sorted(map(log.in_own_units, (limits.lower, limits.upper)))
    span = log.reward_range[1] - log.reward_range[0]
    warnings = problems + _weight_warnings(tally, shares) + spelling_warnings(log)
    return Certificate(
        method=method,
        certified_by=certified_by,
        delta=float(delta),
        rows=tally.rows,
        log_rows=len(log),
        groups=None if log.records.groups is None else bets.units,
        reward_range=list(log.reward_range),
        lower_is_better=bool(log.lower_is_better),
        verdict="inconclusive" if not settled else "better" if limits.gain_lower > 0 else "worse",
        logging_value=log.in_own_units(logger),
        estimate=log.in_own_units(estimate),
        lower=lower,
        upper=upper,
        improvement_lower=span * limits.gain_lower,
        improvement_upper=span * limits.gain_upper,
        reason=None if settled else obstacle or _imprecision(tally, certified_by),
        more_rows_needed=None if settled or obstacle else _more_rows(len(log), estimate - logger, limits),
        effective_sample_size=tally.effective_sample_size,
        mean_weight=tally.mean,
        largest_weights=[
            {"row": row + 1, "weight": weight, "reward": float(log.rewards[row])} for weight, row in tally.largest
        ],
        weight_counts=[{"up_to": 2.0**power, "rows": rows} for power, rows in sorted(tally.powers.items())],
        estimates={name: log.in_own_units(value) for name, value in tally.estimates.items()},
        actions=shares,
        assumptions=_assumptions(log),
        warnings=[REUSED] * (certified_by == "nothing") + warnings,
        notes=list(notes),
        trials=list(trials),
    )


def _shares(log: Log, tally: Weights, actions: Sequence[ActionId]) -> list[dict[str, Any]]:
    unplayed = None if tally.played is None else 0.0
    shares = {
        id_text(action): {"action": action, "logger": rows / tally.rows, "policy": unplayed}
        for action, rows in zip(log.action_ids, tally.logged.tolist(), strict=True)
    }
    if tally.played is not None:
        for action, mass in zip(actions, tally.played.tolist(), strict=True):
            shares.setdefault(id_text(action), {"action": action, "logger": 0.0})["policy"] = mass / tally.rows
    return list(shares.values())


def _weight_warnings(tally: Weights, shares: list[dict[str, Any]]) -> list[str]:
    warnings = []
    if tally.effective_sample_size < _SMALL_SAMPLE:
        warnings.append(
            f"The effective sample size is only {tally.effective_sample_size:.3g}, of {tally.rows:,} rows, "
            "so the estimates are unreliable."
        )
    untaken = [share for share in shares if not share["logger"] and share["policy"]]
    if (mass := sum(share["policy"] for share in untaken)) > 0.01:
        names = ", ".join(repr(share["action"]) for share in untaken[:5]) + ", …" * (len(untaken) > 5)
        problem = f"{mass:.0%} of the policy's play goes to actions that these rows never took ({names})"
    elif tally.mean + 4 * tally.standard_error < 0.99:
        problem = f"the weights average {tally.mean:.2f}, not 1, so the policy plays what the logger hardly does"
    else:
        return warnings
    return [*warnings, f"Poor support: {problem}. The limits allow for any reward there; the estimates do not."]


def _obstacle(tally: Weights, problems: list[str], doubted: bool) -> str | None:
    """What more rows of the same kind would not mend, as far as these can tell."""
    if problems:
        return problems[0]
    if doubted:
        return "Too few rows resemble what the policy does: the effective sample size is tiny."
    return None if tally.rewarded else f"None of the {tally.rows:,} certified rows was rewarded."


def _imprecision(tally: Weights, certified_by: str) -> str:
    if tally.rewarded < min(_FEW_REWARDS, tally.rows / 10):
        return f"Only {tally.rewarded:,} of the {tally.rows:,} certified rows were rewarded, too few to compare on."
    reason = f"The gain is within the noise, at an effective sample size of {tally.effective_sample_size:,.0f}."
    return reason + " The method auto usually has tighter limits." * (certified_by == "pac-bayes")


def _more_rows(rows: int, gain: float, limits: Limits) -> int | None:
    """The distance from the estimate to the limit shrinks as 1/√rows, and must fall below the gain."""
    slack = gain - limits.gain_lower if gain > 0 else limits.gain_upper - gain
    if rows * slack**2 >= _MOST_ROWS * gain**2:
        return None
    return int(float(f"{rows * max((slack / gain) ** 2 - 1, 0.1) + 1:.2g}"))


def _assumptions(log: Log) -> list[str]:
    if log.records.groups is not None:
        independence = "Users are independent of one another, and each counts once, however many rows they have."
    else:
        independence = "Rows are independent. If users come back, the limits can be too narrow: pass --group."
    return [
        "The propensities are those that the logger really used, and the features were known before it acted.",
        independence,
        "Future contexts and rewards come from the same population as the certified rows.",
    ]
