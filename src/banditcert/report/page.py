"""A certificate as one HTML page, which needs no network and runs no script."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from banditcert.core.certificate import Certificate, number, rule_action
from banditcert.report import charts, decision

_SHOWN_ACTIONS, _SHOWN_FEATURES = 15, 10


def report_page(certificate: Certificate) -> str:
    """Describe a certificate in one HTML page, which needs no network and runs no script.

    It opens with the decision in plain words, and ends with the diagnostics.

    Args:
        certificate: from `learn` or `evaluate`.

    Returns:
        The page's text. Save it as UTF-8.
    """
    environment = Environment(
        loader=PackageLoader("banditcert", "report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters |= {
        "number": number,
        "rule_action": rule_action,
        "figure": decision.figure,
        "percent": decision.percent,
    }
    environment.filters["flags_as_code"] = _flags_as_code
    c = certificate
    most_played = sorted(c.actions, key=lambda each: -max(each["logger"], each["policy"] or 0))[:_SHOWN_ACTIONS]
    arms = sorted(
        most_played, key=lambda each: (each.get("value") is None, (each.get("value") or 0) * decision.sign(c) * -1)
    )
    is_certified = c.certified_by != "nothing"
    return environment.get_template("page.html").render(
        c=c,
        advice=decision.advice(c),
        findings=decision.findings(c),
        measure=decision.measure(c),
        baseline=decision.baseline(c),
        arms=arms,
        features=list(c.importances.items())[:_SHOWN_FEATURES],
        gain_chart=charts.gain(c) if is_certified else None,
        arms_chart=charts.arms(c, arms) if any(arm.get("value") is not None for arm in arms) else None,
        curve_chart=charts.curve(c) if c.gain_curve and is_certified else None,
        history_chart=charts.history(c) if len(c.history) > 1 else None,
        weights_chart=charts.weights(c),
    )


def _flags_as_code(text: str) -> Markup:
    """So that a flag is not broken at its hyphens."""
    return Markup(re.sub(r"(?<= )--[a-z-]+", r"<code>\g<0></code>", str(escape(text))))
