"""What a certificate means for a decision, in words that need no statistics. The page and the terminal share them."""

from decimal import Decimal
from typing import Any

from banditcert.core.certificate import BEST_ACTION, LOGGER, Certificate, capped_amount, listed, number

_LARGEST_LIFT = 10  # beyond 1,000%, a lift says more of a baseline near 0 than of the policy


def figure(value: float) -> str:
    """Three digits are as many as a decision needs."""
    if abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{Decimal(f'{value:.3g}'):f}" if abs(value) >= 1e-9 else "0"


def signed(value: float) -> str:
    return f"+{figure(value)}" if value >= 1e-9 else figure(value)


def percent(share: float) -> str:
    return "0%" if share == 0 else "under 0.1%" if share < 0.001 else f"{share:.1%}" if share < 0.1 else f"{share:.0%}"


def sign(c: Certificate) -> int:
    """1 if more of the reward is better, and otherwise -1."""
    return -1 if c.lower_is_better else 1


def confidence(c: Certificate) -> str:
    return f"with {100 * (1 - c.delta):g}% confidence"


def measure(c: Certificate) -> str:
    """The reward's own name."""
    return f"{c.reward_name} {'with' if c.lower_is_better else 'net of'} costs" if c.action_costs else c.reward_name


def baseline(c: Certificate) -> str:
    is_best = c.baseline.startswith(BEST_ACTION)
    if c.baseline_action is not None:
        return f"“{c.baseline_action}” for everyone" + " (the best single action)" * is_best
    if is_best and c.action_range:
        return f"the best single action, {c.baseline.removeprefix(BEST_ACTION).strip(' ()')}"
    if is_best:
        return "the best action on offer, in one order for everyone"
    return "the logged decisions" if c.baseline == LOGGER else c.baseline


def reference_arm(c: Certificate) -> Any:
    """The action over which each arm's gain is given."""
    return c.control if c.baseline_action is None or c.baseline.startswith(BEST_ACTION) else c.baseline_action


def broken(c: Certificate) -> list[dict[str, Any]]:
    return [each for each in c.guardrails if each["is_broken"]]


def decision(c: Certificate) -> str:
    return f"{what_to_do(c)} {cap(c)}".rstrip()


def cap(c: Certificate) -> str:
    """What the decision must say of a cap on the reward, if anything."""
    is_capped = c.clip is not None and c.certified_by != "nothing"
    return f"({capped_amount(c)} counts up to {number(c.clip or 0)})" if is_capped else ""


def what_to_do(c: Certificate) -> str:
    if c.certified_by == "nothing":
        return "Do not act on this log yet" if c.rows else "This trial is not judged yet"
    if broken(c):
        return f"Do not ship: it breaks the guardrail on {_names(broken(c))}"
    if c.verdict == "worse":
        return "Do not use this policy"
    if c.verdict == "conditional":
        return "Use the new policy only if its condition holds"
    if c.verdict == "better":
        # The gain may be the floor's: if that is large, or is all that differs from the baseline.
        is_for_all = c.sole_action not in (None, c.baseline_action)
        is_for_all &= any((each["policy"] or 0) > 0.98 for each in c.actions)
        return f"Choose “{c.sole_action}” for everyone" if is_for_all else "Use the new policy"
    if c.improvement_lower > 0 and (unsure := [each for each in c.guardrails if not each["holds"]]):
        return f"Do not ship yet: it may break the guardrail on {_names(unsure)}"
    return "The data does not justify a change yet"


def _names(guardrails: list[dict[str, Any]]) -> str:
    return listed(list(dict.fromkeys(each["name"] for each in guardrails)))


def likeliest_gain(c: Certificate) -> float:
    """The estimate, within the limits."""
    return min(max(sign(c) * (c.estimate - c.baseline_value), c.improvement_lower), c.improvement_upper)


def lift(c: Certificate) -> tuple[str, str]:
    """The estimated change in the average, and what it is from and to.

    It is in percent only where that means something: for an average that starts well above 0, and stays above it.
    """
    start, change = c.baseline_value, sign(c) * likeliest_gain(c)
    is_relative = start > 0 and -start <= change <= _LARGEST_LIFT * start
    amount = f"{signed(change)} a {c.per}"
    if is_relative:
        amount = f"{change / start:+.{1 if abs(change) < start / 10 else 0}%}"
    return f"about {amount}", f"from {figure(start)} with {baseline(c)} to {figure(start + change)}"


def gain(c: Certificate, count: int = 1) -> str:
    """The limits on the gain in `count` decisions. Where there may be a loss, the lower one alone would say little."""
    low, high = count * c.improvement_lower, count * c.improvement_upper
    return f"at least {figure(low)}" if low > 0 else f"{signed(low)} to {signed(high)}"


def total(c: Certificate) -> tuple[str, str]:
    """The gain in as many decisions as were logged, and the words that follow it."""
    likeliest = f"; the estimate is {figure(c.log_size * likeliest_gain(c))}" if c.estimates else ""
    return gain(c, c.log_size), f"for every {c.log_size:,} {c.per}s, on average{likeliest}"


def data(c: Certificate) -> str:
    """The log's size, name and dates."""
    source = "" if c.source is None else f" in {c.source}"
    if c.first_time is None or c.last_time is None:
        return f"{c.log_size:,} {c.per}s{source}, with no dates"
    if isinstance(c.first_time, str) and isinstance(c.last_time, str):
        first, last = (time.partition("T")[0] for time in (c.first_time, c.last_time))
        period = f"on {first}" if first == last else f"from {first} to {last}"
    else:
        period = f"at times from {c.first_time:.15g} to {c.last_time:.15g}"
    return f"{c.log_size:,} {c.per}s{source}, {period}"
