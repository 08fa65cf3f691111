"""A certificate in a few labelled lines, for a terminal or a notebook."""

from html import escape
from typing import Any

from banditcert.core import advice
from banditcert.core.certificate import Certificate, aligned, guardrail_in_words, listed, number, rule_action, units_of

_BASES = {"betting": "by betting", "pac-bayes": "by the method's PAC-Bayes bound", "nothing": "with no certificate"}
_LISTED_ARMS = 8
_SQL_HEADING = "As SQL, which leaves out the floor of random play that the certificate covers"

Lines = list[tuple[str, str]]


def headline(c: Certificate) -> Lines:
    """The main figures, with what decides first."""
    if not c.rows:  # a trial that has not been judged
        return []
    is_certified = c.certified_by != "nothing"
    lines = _outcome(c) if is_certified else []
    lines.append(("Data", advice.data(c)))
    lines += _other_limits(c) if is_certified else []
    rows = f"{c.rows:,} rows" + ("" if c.groups is None else f" of {c.groups:,} users")
    rows = f"the totals of {c.rows:,} users" if c.per == "user" else rows
    lines.append(
        ("Judged on", f"{rows}, {_BASES[c.certified_by]}; effective sample size {c.effective_sample_size:,.0f}")
    )
    return lines + [("Features", listed(c.features))] * bool(c.features)


def _outcome(c: Certificate) -> Lines:
    lines = [("Condition", f"every limit holds only if {c.condition}")] if c.condition else []
    if c.estimates:  # a log that a fixed rule made has none
        amount, path = advice.lift(c)
        lines.append(("Lift", f"{amount} in {advice.measure(c)}, {path} (an estimate)"))
    lines.append(("Improvement", f"at least {number(c.improvement_lower)}, {advice.confidence(c)}"))
    lines.append(("In total", " ".join(advice.total(c))))
    return lines + [("Guardrail", guardrail_in_words(each)) for each in c.guardrails]


def _other_limits(c: Certificate) -> Lines:
    confidence = advice.confidence(c)
    limit = f"at most {number(c.upper)}" if c.lower_is_better else f"at least {number(c.lower)}"
    lines = [("If that holds" if c.condition else "Guaranteed", f"an average of {limit}, {confidence}")]
    if c.tolerance is not None:
        lines.append(("Tolerance", f"the gain survives a hidden bias of up to {number(c.tolerance)}"))
    if c.treated_share_upper is not None:
        lines.append(
            ("Treated", f"about {c.treated_share or 0:.1%}; at most {c.treated_share_upper:.1%}, {confidence}")
        )
    if c.spend_upper is not None:
        lines.append(
            ("Spend", f"about {number(c.spend or 0)} a {c.per}; at most {number(c.spend_upper)}, {confidence}")
        )
    if c.clip is not None:
        above = f"{c.rows_above_clip or 0:.3%} of the {units_of(c.per)} are above {number(c.clip)}"
        lines.append(("Cap", f"{above}, and it cuts off {c.reward_above_clip or 0:.1%} of all {c.reward_name}"))
    return lines + [("Costs", "every figure above includes the actions' costs")] * bool(c.action_costs)


def _lines(c: Certificate) -> Lines:
    lines = [("Decision", f"{advice.decision(c)}."), ("Verdict", f"{c.verdict}. {c.explanation()}"), *headline(c)]
    lines += [("Warning", warning) for warning in c.warnings if warning != c.reason]
    lines += [("Note", note) for note in c.notes]
    return lines + [("Assumes", assumption) for assumption in c.assumptions]


def _lists(c: Certificate) -> dict[str, list[str]]:
    """The best arms, if they have limits, and the rules, if they are the policy. Each list is under its heading."""
    arms = sorted((arm for arm in c.actions if "lower" in arm), key=lambda arm: -advice.sign(c) * arm["value"])
    heading = "Arms" if len(arms) <= _LISTED_ARMS else f"The best {_LISTED_ARMS} of {len(arms)} arms"
    units = units_of(c.per)
    rules = [
        f"{rule_action(rule)}: {' and '.join(rule['when']) or 'everyone'} ({rule['share']:.0%} of the {units})"
        + (f"; {_value(c, rule)}" if "lower" in rule else "")
        for rule in (c.rules if c.rules_agreement is None else [])
    ]
    lists = {heading: [f"{arm['action']}: {_value(c, arm)}" for arm in arms[:_LISTED_ARMS]], "Rules": rules}
    return {heading: items for heading, items in lists.items() if items}


def _value(c: Certificate, figures: dict[str, Any]) -> str:
    value, lower, upper = (advice.figure(figures[key]) for key in ("value", "lower", "upper"))
    return f"about {value}, " * bool(c.estimates) + f"between {lower} and {upper}"


def as_text(c: Certificate) -> str:
    lists = _lists(c)
    parts = ["\n  ".join([f"{heading}:", *items]) for heading, items in lists.items()]
    sql = [f"{_SQL_HEADING}:\n{c.rules_sql}"] if "Rules" in lists and c.rules_sql else []
    return "\n\n".join([aligned(_lines(c)), *parts, *sql])


def as_html(c: Certificate) -> str:
    """A table whose styles are all inline, so that they touch nothing else in a notebook."""
    cell = 'style="text-align: left; vertical-align: top; white-space: pre-wrap"'
    lines = _lines(c) + [(heading, "\n".join(items)) for heading, items in _lists(c).items()]
    rows = "".join(f"<tr><th {cell}>{escape(label)}</th><td {cell}>{escape(text)}</td></tr>" for label, text in lines)
    # The classes keep a notebook from typesetting what lies between two dollar signs.
    return f'<table class="tex2jax_ignore mathjax_ignore">{rows}</table>'
