"""One figure for each study's table."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from banditcert.core.arrays import Floats
from banditcert.experiments.figures.style import band, legend_below, looks, panels, titled_panels
from banditcert.experiments.online.games import SADDLE
from banditcert.experiments.online.studies import DECAYS
from banditcert.kernels import ExponentialDecay, PolynomialDecay
from banditcert.online import Graph, QuadraticLoss

Label = Callable[[str, pd.DataFrame], str]  # from a series and its rows to its name in the legend

REFERENCES = {
    "uniform play": {"color": "0.5", "linestyle": ":"},
    "upper bound": {"color": "black", "linestyle": "--"},
    "lower bound": {"color": "black", "linestyle": "-."},
}


def regret(table: pd.DataFrame) -> Figure:
    figure, axes = _titled_panels(table, columns=3, xlabel="round", ylabel="regret")
    for ax, rows in axes:
        bound, highest = (rows[(rows.series == "upper bound") == wanted].y.max() for wanted in (True, False))
        if bound > 2.5 * highest:  # so far up that it would flatten the curves
            ax.set_ylim(min(0, rows.y.min()) - 0.05 * highest, 1.2 * highest)
            ax.text(0.04, 0.97, f"↑ upper bound {bound:,.0f}", transform=ax.transAxes, va="top", size="small")
    legend_below(figure)
    return figure


def growth(table: pd.DataFrame) -> Figure:
    table = table.sort_values(["panel", "series"], ascending=[True, False], kind="stable")
    figure, axes = _titled_panels(table, columns=2, xlabel="horizon n", ylabel="regret", scale=1.15, label=_with_slope)
    for ax, rows in axes:
        order, rate = _growth_of_bounds(rows.panel.iloc[0])
        for series in rows.series[rows.series.isin(REFERENCES)].unique():
            means = rows[rows.series == series].groupby("x").y.mean()
            horizons = means.index.to_numpy()
            guide = means.iloc[-1] * rate(horizons) / rate(horizons[-1])
            ax.plot(horizons, guide, color="0.85", linewidth=4, zorder=0.9)
            ax.annotate(order, (horizons[-1], guide[-1]), (4, -3), textcoords="offset points")
        ax.set(xscale="log", yscale="log")
        ax.set_xticks(rows.x.unique(), [f"{horizon:,.0f}" for horizon in rows.x.unique()])
        ax.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:,g}")
        ax.minorticks_off()
        ax.set_xlim(right=rows.x.max() * (rows.x.max() / rows.x.min()) ** 0.25)
        _legend_under(ax)
    figure.set_figheight(figure.get_figheight() + 0.8)
    return figure


def proxies(table: pd.DataFrame) -> Figure:
    figure, axes = _titled_panels(table, columns=2, xlabel="rank", yscale="log")
    for ax, _ in axes:
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        ax.minorticks_off()
    legend_below(figure)
    return figure


def rank(table: pd.DataFrame) -> Figure:
    figure, axes = _titled_panels(table, columns=2, xlabel="rank of the proxy", ylabel="final regret")
    for ax, rows in axes:
        ax.set(xticks=rows.x.unique(), ylim=(min(0, rows.y.min()), None))
    legend_below(figure)
    return figure


def exploration(table: pd.DataFrame) -> Figure:
    figure, axes = _titled_panels(table, columns=2, xlabel="round", ylabel="regret", label=_with_leverage)
    for ax, _ in axes:
        _legend_under(ax)
    figure.set_figheight(figure.get_figheight() + 0.5)
    return figure


def routing(table: pd.DataFrame) -> Figure:
    figure, ((curves, *maps),) = panels(1, 3)
    names = {"spanner": "spanner exploration", "uniform": "uniform exploration", "uniform play": "random routes"}
    _curves(curves, table[table.panel == "regret"], lambda series, _: names[series])
    curves.set(xlabel="round", ylabel="regret", title="practical default")
    curves.legend()
    traffic = table[table.panel == "traffic"]
    best = traffic[traffic.series == "best route"].x.astype(int)
    side = len(best) // 2 + 1
    segments = np.array(Graph.grid(side, side).edges)[..., ::-1]
    for ax, (design, look) in zip(maps, looks(["spanner", "uniform"]), strict=True):
        shares = traffic[traffic.series == design].groupby("x").y.mean()
        ax.add_collection(LineCollection(list(segments[best]), colors="0.85", linewidths=8, capstyle="round"))
        widths = 0.15 + 4 * shares.to_numpy()
        ax.add_collection(LineCollection(list(segments), colors=look["color"], linewidths=widths, capstyle="round"))
        ax.set(xlim=(-0.3, side - 0.7), ylim=(side - 0.7, -0.3), aspect=1, title=f"final traffic, {design}")
        ax.set_axis_off()
    return figure


def quadratic(table: pd.DataFrame) -> Figure:
    figure, ((curves, disc),) = panels(1, 2)
    _curves(curves, table[table.panel == "regret"])
    curves.set(xlabel="round", ylabel="regret")
    radii, angles = np.meshgrid(np.linspace(0, 1, 30), np.linspace(0, 2 * np.pi, 120))
    points = np.stack([radii * np.cos(angles), radii * np.sin(angles)], axis=-1)
    heights = QuadraticLoss.features(points) @ SADDLE.coefficients()
    filled = disc.contourf(points[..., 0], points[..., 1], heights, levels=12, cmap="Greys", alpha=0.6)
    figure.colorbar(filled, label="mean loss", shrink=0.8)
    actions = table[table.panel == "actions"]
    for series, look in looks(actions.series.unique()):
        played = actions[actions.series == series]
        disc.plot(played.x, played.y, linestyle="", markersize=2, **look)
    disc.plot(*SADDLE.minimiser(), "k*", markersize=9, label="offline minimum")
    disc.set(aspect=1, title="the last actions played", xlim=(-1.1, 1.1), ylim=(-1.1, 1.1))
    disc.set_axis_off()
    legend_below(figure)
    return figure


def contextual(table: pd.DataFrame) -> Figure:
    figure, axes = _titled_panels(table, table.panel.nunique(), 1.3, xlabel="round", ylabel="mean reward so far")
    for ax, _ in axes:
        ax.set_ylim(0, 1)
    legend_below(figure, columns=3)
    return figure


FIGURES: dict[str, Callable[[pd.DataFrame], Figure]] = {
    draw.__name__: draw for draw in (regret, growth, proxies, rank, exploration, routing, quadratic, contextual)
}


def _titled_panels(
    table: pd.DataFrame, columns: int, scale: float = 1, label: Label | None = None, **settings: str
) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    """Each of the table's panels, with these `settings` of its axes and a curve for each series."""
    groups = [(str(title), rows) for title, rows in table.groupby("panel", sort=False)]
    figure, axes = titled_panels(groups, columns, scale)
    for ax, rows in axes:
        ax.set(**settings)
        _curves(ax, rows, label)
    return figure, axes


def _curves(ax: Axes, rows: pd.DataFrame, label: Label | None = None) -> None:
    names = [series for series in rows.series.unique() if series not in REFERENCES]
    if "theory parameters" in names:  # the two tunings keep their colours from figure to figure
        names = list(dict.fromkeys(["practical default", "theory parameters", *names]))
    styles = dict(looks(names)) | REFERENCES
    for series, curve in rows.groupby("series", sort=False):
        every = max(1, curve.x.nunique() // 8)
        band(ax, curve, "x", "y", label=label(series, curve) if label else series, markevery=every, **styles[series])


def _legend_under(ax: Axes) -> None:
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.22))


def _with_slope(series: str, curve: pd.DataFrame) -> str:
    """A bound's order is known. A slope fitted to a few short horizons would show its rounding instead."""
    if series in REFERENCES:
        return series
    means = curve.groupby("x").y.mean()
    return f"{series}: fitted slope {np.polyfit(np.log(means.index), np.log(means), 1)[0]:.2f}"


def _with_leverage(series: str, curve: pd.DataFrame) -> str:
    return f"{series}: g = {curve.leverage.max():.1f}"


def _growth_of_bounds(panel: str) -> tuple[str, Callable[[Floats], Floats]]:
    """The order of a panel's bounds in n, as a label and as a function.

    On a hard instance with k signs, both bounds are of the order k√n, since the rank and ln N both grow as k does.
    """
    decay = DECAYS.get(panel)
    if isinstance(decay, ExponentialDecay):
        return r"$\sqrt{n}\,\ln n$", lambda n: np.sqrt(n) * np.log(n)
    if isinstance(decay, PolynomialDecay):
        power = (decay.beta + 1) / (2 * decay.beta)
    else:
        power = 0.8 if "Sobolev" in panel else 0.5
    return f"$n^{{{power:.2g}}}$", lambda n: n**power
