"""The plain lines that the commands print."""

from typing import Any

from banditcert.core.certificate import Certificate, aligned, listed, number

_LISTED_ACTIONS = 20


def inspection(facts: dict[str, Any]) -> str:
    """The words for `certification.diagnostics.describe`."""
    from tabulate import tabulate

    features = [
        "{name!r} ({kind} of {size})".format(**each).replace("number of 1", "number") for each in facts["features"]
    ]
    of_candidates = {"Item features": facts["item_features"], "Pair features": facts["pair_features"]}
    extent = f"{number(facts['smallest_propensity'])} to {number(facts['largest_propensity'])}"
    lines = [
        ("Rows", f"{facts['rows']:,}, of which {facts['rewarded_rows']:,} rewarded"),
        ("Actions", f"{facts['action_count']:,}, of which a row offers up to {facts['most_candidates']:,}"),
        ("Logger's value", number(facts["logging_value"])),
        ("Propensities", f"{extent}, of {'every action' if facts['has_distribution'] else 'the taken action'}"),
        ("Exploration", f"uniform play has the effective sample size {facts['uniform_effective_sample_size']:,.0f}"),
        ("Features", listed(features)),
        *((label, listed(names)) for label, names in of_candidates.items() if names),
        ("Checks", "failed, so a certificate would be withheld" if facts["fault"] else "passed"),
        *(("Warning", warning) for warning in facts["warnings"]),
        *(("Note", note) for note in facts["notes"]),
    ]
    commonest = sorted(facts["actions"], key=lambda each: -each["rows"])[:_LISTED_ACTIONS]
    rows = [[repr(each["action"]), *list(each.values())[1:]] for each in commonest]
    table = tabulate(rows, ["commonest actions", "rows", "mean reward", "mean propensity"], floatfmt=".4g", intfmt=",")
    return f"{aligned(lines)}\n\n{table}"


def ranking(certificates: dict[str, Certificate]) -> str:
    """A table of the policies that `compare` ranked, and then each one's certificate."""
    from tabulate import tabulate

    rows = [[name, c.verdict, c.estimate, c.lower, c.upper, c.improvement_lower] for name, c in certificates.items()]
    headers = ["policy", "verdict", "estimate", "lower", "upper", "improvement, at least"]
    table = tabulate(rows, headers, floatfmt=".4g", disable_numparse=[0])
    shared = f"The {len(rows)} policies share δ, so you may pick the best of them."
    return "\n\n".join([table, shared, *(f"{name}\n{certificate}" for name, certificate in certificates.items())])
