"""The report's charts, each as an image that the page holds within itself."""

import base64
import io
import textwrap
from datetime import datetime
from typing import Any
from warnings import catch_warnings, filterwarnings

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from banditcert.core import advice
from banditcert.core.certificate import Certificate
from banditcert.report.masking import masked

_BLUE, _GREY = "#0072B2", "#777777"
_WIDTH = 5.2  # inches: narrow enough to read on a phone
_DEVIATIONS = 1.96


def gain(c: Certificate) -> str:
    """The limits on the gain, on a scale that shows them and 0."""
    ax, estimate = _axes(1.35), advice.likeliest_gain(c)
    low, high = c.improvement_lower, c.improvement_upper
    # An upper limit far from the rest would squeeze them together, so the chart may cut it off.
    reach = 4 * max(estimate - min(low, 0), abs(estimate), 1e-12)
    right = min(high, estimate + reach)
    ax.plot([low, right], [0, 0], color=_BLUE, linewidth=3, solid_capstyle="butt")
    ax.plot([low], [0], "|", [right], [0], "|" if right == high else ">", color=_BLUE, markersize=12, markeredgewidth=2)
    if c.estimates:
        ax.plot(estimate, 0, "o", color=_BLUE, markerfacecolor="white", markersize=8, markeredgewidth=2)
    ax.axvline(0, color="black", linestyle=":")
    for place, limit, side, shift in ((low, low, "right", -7), (right, high, "left", 7)):
        ax.annotate(advice.figure(limit), (place, 0), (shift, 8), textcoords="offset points", ha=side, color=_BLUE)
    ax.margins(x=0.22)
    ax.set(yticks=[], ylim=(-1, 1.4))
    ax.spines["left"].set_visible(False)
    return _picture(ax, f"gain in {advice.measure(c)}, for each {c.per}")


def history(c: Certificate) -> str:
    """The limits on the gain as the log grew."""
    ax, are_dates = _axes(2.7), isinstance(c.history[0]["time"], str)
    times: Any = [datetime.fromisoformat(look["time"]) if are_dates else look["time"] for look in c.history]
    lows, highs = (np.array([look[name] for look in c.history]) for name in ("improvement_lower", "improvement_upper"))
    ax.fill_between(times, lows, highs, color=_BLUE, alpha=0.15, linewidth=0)
    ax.plot(times, lows, times, highs, color=_BLUE, marker=".", markersize=3)
    ax.axhline(0, color="black", linestyle=":")
    # The first limits are so wide that they would squeeze the rest together.
    margin = 2 * (highs[-1] - lows[-1]) + 1e-12
    ax.set(ylim=(min(lows[-1], 0) - margin, max(highs[-1], 0) + margin), ylabel=f"gain for each {c.per}")
    if are_dates:
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    return _picture(ax, "time of the latest decision" + (" (UTC)" if are_dates else ""))


def arms(c: Certificate, shown: list[dict[str, Any]]) -> str:
    shown = [arm for arm in shown if arm.get("value") is not None]
    ax, places = _axes(0.8 + 0.27 * len(shown)), -np.arange(len(shown))
    values, errors = np.array([[arm["value"], _DEVIATIONS * arm.get("error", 0)] for arm in shown]).T
    has_limits = all("lower" in arm for arm in shown)
    ends = (
        np.array([[arm["lower"], arm["upper"]] for arm in shown]).T
        if has_limits
        else np.array([values - errors, values + errors])
    )
    ax.hlines(places, ends[0], ends[1], color=(color := _BLUE if has_limits else _GREY))
    ax.plot(values, places, "o", color=color, markerfacecolor="white")
    ax.set_yticks(places, [_printable(arm["action"], 22) for arm in shown], parse_math=False)
    ax.set_ylim(places[-1] - 0.6, 0.6)
    return _picture(ax, f"average {advice.measure(c)}")


def response(c: Certificate) -> str:
    """The reward against a continuous action, above how often the logger and the policy take each."""
    actions, values, errors, logged, played = np.array(
        [[each.get(name) for name in ("action", "value", "error", "logger", "policy")] for each in c.actions], float
    ).T
    ax, below = Figure((_WIDTH, 3.9), layout="constrained").subplots(2, sharex=True, height_ratios=(5, 2))
    lows, highs = ((values + sign * _DEVIATIONS * errors).clip(*c.reward_range) for sign in (-1, 1))
    ax.fill_between(actions, lows, highs, color=_GREY, alpha=0.2, linewidth=0)
    ax.plot(actions, values, color="black", label="one action for everyone")
    ax.axhline(c.estimate, color=_BLUE, linestyle="--", label="the policy")
    ax.set_ylabel(_printable(f"average {advice.measure(c)}", 30), parse_math=False)
    below.fill_between(actions, logged, color=_GREY, alpha=0.35, linewidth=0, step="mid", label="the log")
    below.step(actions, played, color=_BLUE, where="mid", label="the policy")
    below.set(xlim=c.action_range, ylim=0, yticks=[], ylabel="how often")
    for each in (ax, below):
        each.spines[["top", "right"]].set_visible(False)
        each.legend(frameon=False, loc="best", fontsize="small")
    return _picture(below, "action")


def curve(c: Certificate) -> str:
    ax = _axes(2.7)
    shares, gains, errors = np.array(
        [[0, 0, 0], *([each["share"], each["gain"], each["error"]] for each in c.gain_curve)]
    ).T
    ax.fill_between(
        shares, gains - _DEVIATIONS * errors, gains + _DEVIATIONS * errors, color=_BLUE, alpha=0.15, linewidth=0
    )
    ax.plot(shares, gains, color=_BLUE, label="best prospects first")
    ax.plot([0, 1], [0, gains[-1]], color=_GREY, linestyle="--", label="in random order")
    if c.treat_at_most is not None:
        ax.axvline(c.treat_at_most, color="black", linestyle=":", label="the cap")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlim=(0, 1), ylabel=f"gain for each {c.per}")
    ax.legend(frameon=False, loc="best", fontsize="small")
    return _picture(ax, "share treated")


def weights(c: Certificate) -> str:
    ax = _axes(2.1)
    tops, rows = np.array([[each["up_to"], each["rows"]] for each in c.weight_counts]).T
    ax.bar(tops / 2, rows, tops / 2, align="edge", color=_BLUE, edgecolor="white")
    ax.set(xscale="log", yscale="log", ylim=0.7, ylabel="rows")
    return _picture(ax, "weight: policy's probability ÷ logger's")


def _axes(height: float) -> Axes:
    ax = Figure((_WIDTH, height), layout="constrained").subplots()
    ax.spines[["top", "right"]].set_visible(False)
    ax.xaxis.set_major_locator(MaxNLocator(5))
    return ax


def _printable(text: object, most: int) -> str:
    printable = "".join(filter(str.isprintable, masked(str(text))))
    return printable if len(printable) <= most else f"{printable[: most - 1]}…"


def _picture(ax: Axes, label: str) -> str:
    ax.set_xlabel(textwrap.fill(_printable(label, 100), 55), parse_math=False)
    figure, svg = ax.figure, io.BytesIO()
    assert isinstance(figure, Figure)
    # Text stays text, so that the browser's fonts draw action ids in any script.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}), catch_warnings():
        filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
