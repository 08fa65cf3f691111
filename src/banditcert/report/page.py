"""A certificate as one HTML page, which needs no network and runs no script."""

import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from banditcert.core import advice
from banditcert.core.certificate import Certificate, number, rule_action, units_of
from banditcert.report import charts, sentences
from banditcert.report.masking import masked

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
        loader=PackageLoader("banditcert", "report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        finalize=_masked,
    )
    environment.filters |= {
        "number": number,
        "rule_action": rule_action,
        "units_of": units_of,
        "figure": advice.figure,
        "signed": advice.signed,
        "percent": advice.percent,
        "masked": masked,
        "flags_as_code": _flags_as_code,
        "without_flags": sentences.without_flags,
    }
    c = certificate
    most_played = sorted(c.actions, key=lambda each: -max(each["logger"], each["policy"] or 0))[:_SHOWN_ACTIONS]
    arms = sorted(
        most_played, key=lambda each: (each.get("value") is None, (each.get("value") or 0) * advice.sign(c) * -1)
    )
    arms = [] if c.action_range else arms  # its cells are drawn as one curve
    is_certified = c.certified_by != "nothing"
    return environment.get_template("page.html").render(
        c=c,
        advice=advice,
        sentences=sentences,
        arms=arms,
        features=list(c.importances.items())[:_SHOWN_FEATURES],
        gain_chart=charts.gain(c) if is_certified else None,
        arms_chart=charts.arms(c, arms) if c.estimates and any(arm.get("value") is not None for arm in arms) else None,
        response_chart=charts.response(c) if c.action_range and c.estimates else None,
        curve_chart=charts.curve(c) if c.gain_curve and is_certified else None,
        history_chart=charts.history(c) if len(c.history) > 1 else None,
        weights_chart=charts.weights(c) if c.weight_counts else None,
    )


def _masked(value: Any) -> Any:
    """Whatever the page prints passes through here. Markup is made of parts that already have."""
    return masked(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _flags_as_code(text: str) -> Markup:
    """So that a flag is not broken at its hyphens."""
    return Markup(re.sub(sentences.FLAG, r"<code>\g<0></code>", str(escape(masked(text)))))
