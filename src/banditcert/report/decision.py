"""What a certificate means for a decision, in words that need no statistics."""

from banditcert.core.certificate import LOGGER, Certificate


def figure(value: float) -> str:
    """Three digits are as many as a decision needs."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def percent(share: float) -> str:
    return "0%" if share == 0 else "under 0.1%" if share < 0.001 else f"{share:.1%}" if share < 0.1 else f"{share:.0%}"


def sign(c: Certificate) -> int:
    """1 if more of the reward is better, and otherwise -1."""
    return -1 if c.lower_is_better else 1


def measure(c: Certificate) -> str:
    """The reward's own name."""
    return f"{c.reward_name} {'with' if c.lower_is_better else 'net of'} costs" if c.action_costs else c.reward_name


def baseline(c: Certificate) -> str:
    if c.baseline == LOGGER:
        return "the way that the logged decisions were made"
    if c.baseline.startswith("best-action (always "):
        return f"the best single action (“{c.baseline.removeprefix('best-action (always ').removesuffix(')')}” for all)"
    if c.baseline.startswith("best-action"):
        return "giving everyone the best action on offer, in one fixed order"
    if c.baseline.startswith("always "):
        return f"choosing “{c.baseline.removeprefix('always ')}” for everyone"
    return c.baseline


def advice(c: Certificate) -> tuple[str, str]:
    """A heading that says what to do, and the reason."""
    if c.certified_by == "nothing":
        return "Do not act on this log yet", c.explanation()
    played = [each for each in c.actions if each["policy"]]
    top = max(played, key=lambda each: each["policy"], default=None)
    is_one_action = top is not None and top["policy"] > 0.98
    if c.verdict == "better":
        heading = f"Choose “{top['action']}” for everyone" if top and is_one_action else "Use the new policy"
        return heading, f"It does better than {baseline(c)}."
    if c.verdict == "worse":
        return "Do not use this policy", f"It does worse than {baseline(c)}."
    return "The data does not justify a change yet", f"The policy is not shown to beat {baseline(c)}. {c.explanation()}"


def findings(c: Certificate) -> list[tuple[str, str]]:
    """Sentences, each marked "certified" or "estimate"."""
    if c.certified_by == "nothing":
        return []
    low, high, name = figure(c.improvement_lower), figure(c.improvement_upper), measure(c)
    limits = f"Its gain in the average {name} lies between {low} and {high} a {c.per}."
    if c.improvement_lower > 0:
        verb = "lowers" if c.lower_is_better else "raises"
        limits = f"It {verb} the average {name} by at least {low} a {c.per}, and by at most {high}."
    gain = figure(sign(c) * (c.estimate - c.baseline_value))
    change = f"the average {name} goes from {figure(c.baseline_value)} to {figure(c.estimate)}"
    found = [
        ("certified", f"{limits} Each limit holds with {100 * (1 - c.delta):g}% confidence."),
        ("estimate", f"The likeliest gain is {gain}: {change}."),
    ]
    if c.treated_share_upper is not None and (c.treat_at_most is not None or c.action_costs):
        found.append(("certified", f"At most {c.treated_share_upper:.1%} get anything but “{c.control}”."))
        cap = "" if c.treat_at_most is None else f", under a cap of {c.treat_at_most:.1%}"
        found.append(("estimate", f"The likeliest share is {c.treated_share or 0:.1%}{cap}."))
    if c.spend_upper is not None:
        found.append(("certified", f"It spends at most {figure(c.spend_upper)} a {c.per}."))
        budget = "" if c.budget is None else f", under a budget of {figure(c.budget)}"
        found.append(("estimate", f"The likeliest spend is {figure(c.spend or 0)}{budget}."))
    return found
