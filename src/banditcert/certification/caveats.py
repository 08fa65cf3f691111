"""What a reader of a certificate should know besides its figures: assumptions, warnings and notes."""

from typing import Any

from scipy.special import ndtri

from banditcert.certification.checks.observed import follows_a_fixed_rule
from banditcert.certification.estimates import Estimates
from banditcert.certification.findings import Findings
from banditcert.certification.weights import Weights
from banditcert.core.certificate import LOGGER, Certificate, number, units_of
from banditcert.logs.log import Log

_SMALL_SAMPLE = 100
_SUPPORT = {
    "shares": "In every context, the logger drew each action with its declared share.",
    "constant": (
        "Each action has one constant propensity and these sum to 1, so the logger is taken to have drawn every action "
        "with that probability in every context."
    ),
    "even": "The logger drew evenly among each row's candidates, as the propensities suggest.",
    "mix": "The logger played the policy, the baseline or one mix of the two, as every propensity bears out.",
    "minimum": "In every context, the logger gave every candidate at least the declared least propensity.",
    "curve": (
        "The logged densities depend on the action alone and integrate to 1, so the logger is taken to have drawn from "
        "that one curve in every context."
    ),
}


def assumptions(log: Log, findings: Findings, is_restricted: bool) -> list[str]:
    listed = ["The propensities are those that the logger really used, and the features were known before it acted."]
    if log.spec.estimated:
        listed = ["The features were known before the action, and the propensities are estimates."]
    if log.support.source in _SUPPORT:
        listed.append(_SUPPORT[log.support.source])
    if is_restricted and log.records.has_zeros and not log.records.ranking:
        listed.append("An action to which the logger gave no chance is ruled out for the policy too. Serve it so.")
    if is_restricted and log.catalogue is not None:
        listed.append("The policy chooses among candidates like the log's. This does not speak for items that are new.")
    records = log.records
    if step := records.rounding_step:
        listed.append(f"The logger rounded its draws to the nearest step of {step:g}. Round the policy's alike.")
    if records.ranking and records.groups is not None:
        units = f"Users, over their first {findings.most_rows:,} rows," if records.ranking.has_users else "Requests"
        listed.append(f"{units} are independent of one another.")
    elif findings.users is None:
        apart = "" if records.times is None else ", except that the logger may learn from earlier ones"
        unnamed = "" if records.names_users else " No column names users: if they come back, the limits are too narrow."
        listed.append(f"Rows are independent{apart}.{unnamed}")
    elif records.per == "user":
        listed.append("Users are independent of one another. Values are per user: the total of all their rows.")
    else:
        counted = "first decision" if findings.most_rows == 1 else f"first {findings.most_rows:,} decisions"
        listed.append(f"Users are independent of one another. Values are per decision, over each user's {counted}.")
    if records.weights is not None:
        listed.append("Rows were kept at random, by their weights. No row that was left out had a larger weight.")
    if findings.anytime:
        listed.append("The limits hold however often you look as this log grows, if the policy stays the same.")
    else:
        listed.append("The limits are for one look. To read them again as the log grows, use evaluate --anytime.")
    if records.clock is None and not findings.anytime:
        listed.append("The log has no times, so neither the logger nor the rewards are taken to have changed in it.")
    return [*listed, "Future contexts and rewards come from the same population as the certified rows."]


def coverage_warnings(log: Log, weights: Weights, shares: list[dict[str, Any]]) -> list[str]:
    """Warnings that the log says little of what the policy plays."""
    warnings = []
    if weights.effective_sample_size < _SMALL_SAMPLE:
        warnings.append(
            f"The effective sample size is only {weights.effective_sample_size:.3g}, of {weights.rows:,} "
            f"{units_of(log.records.per)}, so the estimates are unreliable."
        )
    untaken = [share for share in shares if not share["logger"] and share["policy"] and log.catalogue is None]
    if (mass := sum(share["policy"] for share in untaken)) > 0.01:
        names = [repr(share["action"]) for share in untaken]
        listed = ", ".join(names if len(names) <= 5 else [*names[:5], "…"])
        problem = f"{mass:.0%} of the policy's play goes to actions that these rows never took ({listed})"
    elif weights.mean + 4 * weights.standard_error < 0.99:
        problem = f"the weights average {weights.mean:.2f}, not 1, so the policy plays what the logger hardly does"
    else:
        return warnings
    return [*warnings, f"Poor support: {problem}. The limits allow for any reward there; the estimates do not."]


def baseline_warnings(estimates: Estimates) -> list[str]:
    """A warning if the baseline often plays what is not on offer, as a control that only some rows list does."""
    if (share := estimates.baseline.off_offer / estimates.rows) <= 0.01:
        return []
    return [
        f"{share:.0%} of the baseline's play is not on offer. However many rows there are, the limits allow for any "
        "reward there, and the estimates do not. Use --baseline logger or --baseline best-action."
    ]


def cap_warnings(certificate: Certificate) -> list[str]:
    """Warnings that the policy breaks a cap in the certified rows, by more than their noise explains."""
    figures = {
        "treat_at_most": (certificate.treat_at_most, certificate.treated_share, certificate.treated_share_upper),
        "budget": (certificate.budget, certificate.spend, certificate.spend_upper),
    }
    return [
        f"{name} is {cap:g}, but in these rows the policy comes to about {number(used)}. Their contexts or candidates "
        "are probably unlike those that it was learned from."
        for name, (cap, used, upper) in figures.items()
        if cap is not None and used is not None and upper is not None and used - cap > upper - used
    ]


def notes(log: Log, findings: Findings, baseline: str, estimate: float, shares: list[dict[str, Any]]) -> list[str]:
    found = [_uncounted_rows(findings), _worth_of_known_support(log, findings)]
    has_single_actions = log.records.lists is None and log.records.ranking is None
    if baseline == LOGGER and has_single_actions and all(share["policy"] != 1 for share in shares):
        found.append(_single_action(log, findings, estimate))
    return [note for note in found if note]


def _uncounted_rows(findings: Findings) -> str | None:
    uncounted = findings.weights.rows - findings.estimates.rows
    if uncounted < 0.01 * findings.weights.rows:
        return None
    return f"{uncounted:,} rows come after their user's first {findings.most_rows:,}, and are not counted."


def _worth_of_known_support(log: Log, findings: Findings) -> str | None:
    if log.support.source != "unknown" or log.spec.estimated or findings.certified_by != "betting":
        return None
    policy, limits = findings.estimates.policy, findings.limits
    if policy.doubly_robust is None:
        return None
    gain = "tighten the limits, above all the upper one"
    normal_width = -2 * ndtri(findings.delta) * policy.doubly_robust_error
    is_plain = log.records.are_plain_draws and not findings.anytime
    if is_plain and 0 < 1.5 * normal_width < limits.upper - limits.lower:
        gain = f"bring the limits up to {(limits.upper - limits.lower) / normal_width:,.1f} times closer together"
    ways = "--min-density" if log.spec.action_range else "--min-propensity, --shares or columns p_<action>"
    return (
        f"The log does not say which other actions the logger could have taken. Declaring that, with {ways}, would let "
        f"a reward model {gain}."
    )


def _single_action(log: Log, findings: Findings, estimate: float) -> str | None:
    singles = findings.single_actions
    value, error = singles.values[singles.best], singles.errors[singles.best]
    is_unknown = follows_a_fixed_rule(log) or singles.is_partial[singles.best] or error > 1
    if is_unknown or not findings.weights.rewarded or value + error < estimate:
        return None
    return (
        f"Always playing {log.action_ids[singles.best]!r}, the best single action, seems to do at least as well as the "
        f"policy: about {number(log.in_own_units(value))}. To see if personalising pays, use --baseline best-action."
    )
