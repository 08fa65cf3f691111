"""From limits and diagnostics to a certificate in the user's units."""

import heapq
from collections.abc import Sequence
from operator import itemgetter
from typing import Any, Literal

import numpy as np
from scipy.special import ndtri

from banditcert.certification import caveats
from banditcert.certification.checks.observed import follows_a_fixed_rule
from banditcert.certification.claims import BETTER, WORSE, Limits
from banditcert.certification.diagnostics import log_warnings, spelling_warnings
from banditcert.certification.findings import Findings
from banditcert.certification.sample_size import POWER
from banditcert.certification.single_actions import SingleActions
from banditcert.certification.targets import Target
from banditcert.certification.weights import Weights
from banditcert.core.certificate import LOGGER, Certificate, number, units_of
from banditcert.core.rounding import rows_rounded_up
from banditcert.logs.ids import ActionId, id_text
from banditcert.logs.limits import MAX_ACTIONS
from banditcert.logs.log import Log
from banditcert.logs.times import as_iso
from banditcert.serving.player import feature_names

_TINY_SAMPLE, _FEW_REWARDS = 5, 100
_MOST_VALUE_ROWS = 2_000_000


def issue_certificate(log: Log, policy: Target, baseline_name: str, findings: Findings) -> Certificate:
    """Its `method` is "given", and its notes are those on the log and the limits."""
    weights, estimates, fault = findings.weights, findings.estimates, findings.fault
    is_too_thin = weights.effective_sample_size < _TINY_SAMPLE
    limits = findings.limits.ordered().claiming_no_verdict() if is_too_thin else findings.limits.ordered()
    logger = estimates.logging_value
    baseline = logger if baseline_name == LOGGER else estimates.value(estimates.baseline)
    estimate = estimates.value(estimates.policy)
    if is_blind := follows_a_fixed_rule(log):  # any estimate would only compare the contexts that got each action
        estimate = baseline = logger
    estimate = min(max(estimate, limits.lower), limits.upper)
    limits, reversal = findings.excess.heeded(limits, estimate - baseline, log, weights.size)

    verdict, problems = _verdict(limits), log_warnings(log) + caveats.baseline_warnings(estimates)
    reason, more_rows = None, None
    if verdict == "inconclusive":
        reason = fault or reversal or _obstacle(log, findings, problems, is_too_thin)
        if reason is None:
            reason = _imprecision(findings, units_of(log.records.per))
            more_rows = _more_rows(log.records.census.rows, estimate - baseline, limits, findings.delta)
    changes = [findings.drift.in_words(log.records)] if findings.drift else []
    shares = _shares(log, weights, policy.action_ids)
    shares = shares if is_blind else _with_values(shares, log)
    coverage = caveats.coverage_warnings(log, weights, shares)
    notes = [] if fault else caveats.notes(log, findings, baseline_name, estimate, shares)
    by_estimator = weights.estimates
    has_every_guess = log.records.rest is None or log.support.source != "unknown"
    if has_every_guess and estimates.policy.doubly_robust is not None:
        by_estimator["doubly-robust"] = estimates.policy.doubly_robust

    figures = _in_own_units(log, limits)
    if fault:
        figures["lower"], figures["upper"] = log.reward_range
    history = [
        {"time": as_iso(time) if log.records.times_are_dates else time, "rows": rows}
        | _in_own_units(log, then.ordered())
        for time, rows, then in findings.history
    ]
    return Certificate(
        method="given",
        certified_by="nothing" if fault else findings.certified_by,
        delta=float(findings.delta),
        anytime=findings.anytime,
        rows=weights.rows,
        log_rows=log.records.census.rows,
        young_rows=log.young_rows,
        groups=findings.users,
        per=log.records.per,
        reward_range=list(log.reward_range),
        lower_is_better=bool(log.lower_is_better),
        verdict=verdict,
        logging_value=log.in_own_units(logger),
        baseline=baseline_name,
        baseline_value=log.in_own_units(baseline),
        estimate=log.in_own_units(estimate),
        **figures,
        history=[] if is_too_thin else history,
        reason=reason,
        more_rows_needed=more_rows,
        effective_sample_size=weights.effective_sample_size,
        mean_weight=weights.mean,
        largest_weights=[
            {"row": row + 1, "weight": weight, "reward": reward} for weight, row, reward in weights.largest
        ],
        weight_counts=[{"up_to": 2.0**power, "rows": rows} for power, rows in sorted(weights.powers.items())],
        estimates={name: log.in_own_units(value) for name, value in by_estimator.items() if not is_blind},
        actions=shares,
        sole_action=_sole_action(shares, policy),
        features=feature_names(policy.player) if policy.player else [],
        assumptions=caveats.assumptions(log, findings, policy.is_restricted),
        warnings=[*filter(None, [fault]), *problems, *changes, *coverage, *spelling_warnings(log)],
        notes=[*log.notes, *notes],
        reward_name=log.spec.reward,
        action_range=log.spec.action_range and list(log.spec.action_range),
        **findings.facts,
    )


def _in_own_units(log: Log, limits: Limits) -> dict[str, Any]:
    lower, upper = sorted(map(log.in_own_units, (limits.lower, limits.upper)))
    span = log.reward_range[1] - log.reward_range[0]
    gains = {"improvement_lower": span * limits.gain_lower, "improvement_upper": span * limits.gain_upper}
    return {"lower": lower, "upper": upper} | gains


def _verdict(limits: Limits) -> Literal["better", "worse", "inconclusive"]:
    if BETTER.holds(limits.gain_lower):
        return "better"
    return "worse" if WORSE.holds(limits.gain_upper) else "inconclusive"


def _shares(log: Log, weights: Weights, action_ids: Sequence[ActionId]) -> list[dict[str, Any]]:
    """Each action's share of the rows under the logger and, if it is known, under the policy."""
    if action_ids is log.action_ids and weights.played is not None:
        # Of a large catalogue, only the most played.
        shown = np.sort(np.argsort(-np.maximum(weights.played, weights.logged), kind="stable")[:MAX_ACTIONS])
        logged, played = (counts[shown] / weights.rows for counts in (weights.logged, weights.played))
        listed = zip(shown.tolist(), logged.tolist(), played.tolist(), strict=True)
        return [{"action": action_ids[number], "logger": share, "policy": mass} for number, share, mass in listed]
    unplayed = None if weights.played is None else 0.0
    shares = {
        id_text(action): {"action": action, "logger": share, "policy": unplayed}
        for action, share in zip(log.action_ids, (weights.logged / weights.logged.sum()).tolist(), strict=True)
    }
    if weights.played is not None:
        for action, mass in zip(action_ids, weights.played.tolist(), strict=True):
            shares.setdefault(id_text(action), {"action": action, "logger": 0.0})["policy"] = mass / weights.rows
    if log.catalogue is None:
        return list(shares.values())
    return heapq.nlargest(MAX_ACTIONS, shares.values(), key=itemgetter("logger"))


def _sole_action(shares: list[dict[str, Any]], policy: Target) -> ActionId | None:
    """A policy that treats one in a hundred has none, since all its gain comes from those few."""
    floor = policy.player.floor if policy.player else 0.0
    least = 1 - floor + floor / max(len(policy.action_ids), 1) - 1e-5
    return next((each["action"] for each in shares if (each["policy"] or 0) >= least), None) if floor < 1 else None


def _with_values(shares: list[dict[str, Any]], log: Log) -> list[dict[str, Any]]:
    """Add what always playing each action would earn, with its standard error, where the whole log can tell."""
    if log.records.lists is not None or len(log.action_ids) > MAX_ACTIONS:
        return shares
    singles = SingleActions.of(log, np.arange(0, len(log), len(log) // _MOST_VALUE_ROWS + 1))
    span, errors = np.ptp(log.reward_range), np.where(singles.is_partial, np.inf, singles.errors)
    found = {
        id_text(action): {"value": log.in_own_units(value), "error": float(span * error)}
        for action, value, error in zip(log.action_ids, singles.values.tolist(), errors, strict=True)
        if np.isfinite(error)
    }
    return [share | found.get(id_text(share["action"]), {}) for share in shares]


def _obstacle(log: Log, findings: Findings, problems: list[str], is_too_thin: bool) -> str | None:
    """Return the reason why more data would not help, or is not the first cure to try, or None."""
    if problems:
        return problems[0]
    if is_too_thin:
        return "Too few rows resemble what the policy does: the effective sample size is tiny."
    if not findings.weights.rewarded:
        return f"None of the {findings.weights.rows:,} certified {units_of(log.records.per)} was rewarded."
    if findings.drift and findings.drift.of_gain:
        return findings.drift.in_words(log.records)
    return _wide_range(log, findings)


def _wide_range(log: Log, findings: Findings) -> str | None:
    """The reason, if it is the room for rewards far beyond the usual ones that keeps the limits apart."""
    (low, high), prospect = log.reward_range, findings.prospect
    if prospect is None or not len(nonzero := log.rewards[log.rewards != 0]):
        return None
    least, most = np.quantile(nonzero, [0.01, 0.99])
    least, most = (min(least, 0), max(most, 0)) if len(nonzero) < len(log) else (least, most)
    is_decisive = abs(prospect.lead) > prospect.noise_width and prospect.range_width > prospect.noise_width / 4
    if most - least > (high - low) / 2 or not (is_decisive or prospect.range_width > prospect.noise_width):
        return None
    cure = "Pass --clip auto, or --clip with a cap," if log.spec.clip is None else "Lower --clip,"
    cure += " to count each reward up to less."
    if least - low > high - most:
        cure = "If no reward could be so low, raise the lower end of --reward-range."
    return (
        f"The reward range is too wide: the limits must allow for rewards from {number(low)} to {number(high)}, though "
        f"nearly all are from {number(least)} to {number(most)}. {cure}"
    )


def _imprecision(findings: Findings, units: str) -> str:
    weights = findings.weights
    if weights.rewarded < min(_FEW_REWARDS, weights.rows / 10):
        rewarded = f"{weights.rewarded:,} of the {weights.rows:,} certified {units}"
        return f"Only {rewarded} were rewarded, too few to compare on."
    reason = f"The gain is within the noise, at an effective sample size of {weights.effective_sample_size:,.0f}."
    if findings.certified_by == "pac-bayes":
        reason += " The method auto usually has tighter limits."
    return reason


def _more_rows(rows: int, gain: float, limits: Limits, delta: float) -> int | None:
    """The rows that would settle it with the chance POWER if the estimate is right, or None if that may well be noise.

    The distance from the estimate to its limit shrinks as 1/√rows.
    """
    slack, deviations = gain - limits.gain_lower if gain > 0 else limits.gain_upper - gain, max(-ndtri(delta), 1)
    if abs(gain) <= slack / deviations:  # within about a standard error of no gain
        return None
    return rows_rounded_up(rows * max((slack * (1 + ndtri(POWER) / deviations) / gain) ** 2 - 1, 0.1) + 1)
