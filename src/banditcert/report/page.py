"""A certificate as one HTML page, which needs no network and runs no script."""

import base64
import io
from collections.abc import Callable
from warnings import catch_warnings, filterwarnings

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from banditcert.core.certificate import Certificate, number

_POLICY, _LOGGER = "#0072B2", "#999999"
_PLOTTED_ACTIONS = 15


def report_page(certificate: Certificate) -> str:
    """Describe a certificate in one HTML page, which needs no network and runs no script.

    Args:
        certificate: from `learn` or `evaluate`.

    Returns:
        The page's text. Save it as UTF-8.
    """
    environment = Environment(loader=PackageLoader("banditcert", "report"), autoescape=True, undefined=StrictUndefined)
    environment.filters["number"] = number
    shown = min(len(certificate.actions), _PLOTTED_ACTIONS)
    return environment.get_template("page.html").render(
        c=certificate,
        headline=certificate.headline(),
        explanation=certificate.explanation(),
        limits=_picture(_limits, certificate, 2.3),
        actions=_picture(_actions, certificate, 1 + 0.3 * shown),
        weights=_picture(_weights, certificate, 2.3),
        shown=shown,
    )


def _picture(draw: Callable[[Figure, Certificate], None], certificate: Certificate, height: float) -> str:
    figure, svg = Figure((7.5, height), layout="constrained"), io.BytesIO()
    draw(figure, certificate)
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
    # Text stays text, so that the browser's fonts draw action ids in any script.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}), catch_warnings():
        filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


def _interval(ax: Axes, estimate: float, low: float, high: float, baseline: float, label: str) -> None:
    ax.plot([low, high], [0, 0], color=_POLICY, marker="|", markersize=14, linewidth=2.5, label="limits")
    ax.plot(estimate, 0, "o", color=_POLICY, markersize=9, label="estimate")
    ax.axvline(baseline, color="black", linestyle=":", label="baseline")
    ax.set(yticks=[], xlabel=label)
    ax.spines["left"].set_visible(False)


def _limits(figure: Figure, c: Certificate) -> None:
    value, gain = figure.subplots(2)
    _interval(
        value, c.estimate, c.lower, c.upper, c.baseline_value, "mean cost" if c.lower_is_better else "mean reward"
    )
    improvement = (c.estimate - c.baseline_value) * (-1 if c.lower_is_better else 1)
    _interval(gain, improvement, c.improvement_lower, c.improvement_upper, 0, "improvement over the baseline")
    figure.legend(*value.get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)


def _actions(figure: Figure, c: Certificate) -> None:
    ax = figure.subplots()
    shares = sorted(c.actions, key=lambda each: -max(each["logger"], each["policy"] or 0))[:_PLOTTED_ACTIONS]
    places = -np.arange(len(shares))
    for who, colour, offset in (("logger", _LOGGER, 0.2), ("policy", _POLICY, -0.2)):
        if shares[0][who] is not None:
            ax.barh(places + offset, [each[who] for each in shares], 0.4, color=colour, label=who)
    labels = ["".join(filter(str.isprintable, str(each["action"])))[:30] for each in shares]
    ax.set_yticks(places, labels, parse_math=False)
    ax.set(xlabel="share of rows", ylabel="action")
    figure.legend(loc="outside upper center", ncols=2, frameon=False)


def _weights(figure: Figure, c: Certificate) -> None:
    ax = figure.subplots()
    tops, rows = np.array([[each["up_to"], each["rows"]] for each in c.weight_counts]).T
    ax.bar(tops / 2, rows, tops / 2, align="edge", color=_POLICY, edgecolor="white")
    ax.set(xscale="log", yscale="log", ylim=0.7, ylabel="rows", xlabel="weight: policy's probability ÷ logger's")
