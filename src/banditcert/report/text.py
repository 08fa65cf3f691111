"""The plain lines that the commands print."""

from typing import Any

from banditcert.certificate import Certificate

_LISTED_ACTIONS = 20
BASES = {"betting": "by betting", "pac-bayes": "by the method's PAC-Bayes bound", "nothing": "with no certificate"}


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def headline(certificate: Certificate) -> list[tuple[str, str]]:
    """Labelled facts, shared by the printed answer and the report."""
    c = certificate
    sure = f"{100 * (1 - c.delta):g}% confidence"
    guarantee = f"at most {number(c.upper)}" if c.lower_is_better else f"at least {number(c.lower)}"
    measure = "cost" if c.lower_is_better else "reward"
    users = "" if c.groups is None else f" of {c.groups:,} users"
    facts = [
        (f"Logger's {measure}", number(c.logging_value)),
        (f"Policy's {measure}", f"about {number(c.estimate)}"),
    ]
    if c.certified_by != "nothing":
        facts += [
            ("Guaranteed", f"{guarantee}, with {sure}"),
            ("Improvement", f"at least {number(c.improvement_lower)}, with {sure}"),
        ]
    sample = f"effective sample size {c.effective_sample_size:,.0f}"
    return [*facts, ("Judged on", f"{c.rows:,} rows{users}, {BASES[c.certified_by]}; {sample}")]


def explanation(certificate: Certificate) -> str:
    if certificate.reason is None:
        return f"The policy is {certificate.verdict} than the logger."
    if certificate.more_rows_needed is None:
        return certificate.reason
    return (
        f"{certificate.reason} If the estimate holds, about {certificate.more_rows_needed:,} more rows would settle it."
    )


def answer(certificate: Certificate) -> str:
    lines = [("Verdict", f"{certificate.verdict}. {explanation(certificate)}"), *headline(certificate)]
    lines += [("Warning", warning) for warning in certificate.warnings if warning != certificate.reason]
    lines += [("Note", note) for note in certificate.notes]
    return _aligned(lines + [("Assumes", assumption) for assumption in certificate.assumptions])


def estimates(certificate: Certificate) -> str:
    """What `evaluate` adds to the answer."""
    listed = ", ".join(f"{name} {number(value)}" for name, value in certificate.estimates.items())
    weights = ", ".join(f"{number(each['weight'])} (row {each['row']})" for each in certificate.largest_weights)
    return _aligned(
        [("Estimators", listed), ("Largest weights", weights), ("Mean weight", number(certificate.mean_weight))]
    )


def inspection(facts: dict[str, Any]) -> str:
    """The words for `logs.diagnostics.describe`."""
    from tabulate import tabulate

    features = [
        "{name!r} ({kind} of {size})".format(**each).replace("number of 1", "number") for each in facts["features"]
    ]
    extent = f"{number(facts['smallest_propensity'])} to {number(facts['largest_propensity'])}"
    lines = [
        ("Rows", f"{facts['rows']:,}, of which {facts['rewarded_rows']:,} rewarded"),
        ("Actions", f"{len(facts['actions']):,}"),
        ("Logger's value", number(facts["logging_value"])),
        ("Propensities", f"{extent}, of {'every action' if facts['has_distribution'] else 'the taken action'}"),
        ("Exploration", f"uniform play has the effective sample size {facts['uniform_effective_sample_size']:,.0f}"),
        ("Features", ", ".join(features[:12]) + f", and {len(features) - 12:,} more" * (len(features) > 12) or "none"),
        *(("Warning", warning) for warning in facts["warnings"]),
        *(("Note", note) for note in facts["notes"]),
    ]
    commonest = sorted(facts["actions"], key=lambda each: -each["rows"])[:_LISTED_ACTIONS]
    rows = [[repr(each["action"]), *list(each.values())[1:]] for each in commonest]
    table = tabulate(rows, ["commonest actions", "rows", "mean reward", "mean propensity"], floatfmt=".4g", intfmt=",")
    return f"{_aligned(lines)}\n\n{table}"


def _aligned(lines: list[tuple[str, str]]) -> str:
    return "\n".join(f"{label + ':':<17}{text}" for label, text in lines)
