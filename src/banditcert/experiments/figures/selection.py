"""Each method's error, width, coverage and regret."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from banditcert.experiments.figures.style import legend_below, looks, panels
from banditcert.experiments.selection.table import summary

_LABELS = {
    "error": "root mean squared error",
    "width": "value minus lower limit",
    "coverage": "share of logs where all limits hold",
    "regret": "regret of the pick, ± 2 s.e.",
}
_INCHES_A_METHOD = 0.21
_SMALL_REGRET = 0.01  # below which its axis is linear


def selection(runs: pd.DataFrame, titles: Mapping[str, str], delta: float) -> tuple[Figure, pd.DataFrame]:
    table = summary(runs, titles)
    methods, etas, groups = list(table.method.unique()), sorted(table.eta.unique()), ["dataset", "rows", "confused"]
    figure, axes = panels(table.groupby(groups).ngroups, len(_LABELS), scale=0.9, sharex="col", sharey=True)
    figure.set_figheight(len(axes) * (0.9 + _INCHES_A_METHOD * len(methods)))
    offsets = np.linspace(-0.4, 0.4, len(etas) + 2)[1:-1]
    for row, ((dataset, size, confused), rows) in zip(axes, table.groupby(groups, sort=False), strict=True):
        for ax, (measure, label) in zip(row, _LABELS.items(), strict=True):
            for eta, offset, (name, look) in zip(
                etas, offsets, looks([f"$\\eta_0$ = {eta:g}" for eta in etas]), strict=True
            ):
                found = rows[rows.eta == eta].set_index("method").loc[methods]
                margin = 2 * found["regret's s.e."] if measure == "regret" else None
                places = np.arange(len(methods)) + offset
                ax.errorbar(found[measure], places, xerr=margin, linestyle="", elinewidth=0.8, label=name, **look)
            ax.axhline(rows[rows.width.isna()].method.nunique() - 0.5, color="0.5", linewidth=0.6)
            ax.set_xlabel(label)
            ax.tick_params(labelbottom=True)
            ax.set_title(f"{dataset}, {size:,} rows\nthe logger confuses {confused:.0%} of actions", parse_math=False)
        row[2].axvline(1 - delta, color="black", linestyle=":", label="promised coverage")
    error, width, coverage, regret = axes[0]
    error.set_yticks(range(len(methods)), methods, parse_math=False)
    error.set(xscale="log", ylim=(len(methods) - 0.5, -0.5))
    width.set_xlim(left=min(0, width.get_xlim()[0]))
    coverage.set_xlim(-0.03, 1.03)
    regret.set_xscale("symlog", linthresh=_SMALL_REGRET)
    regret.set_xlim(-_SMALL_REGRET / 10, 1)
    for ax in (error, regret):
        ax.xaxis.set_major_formatter("{x:g}")
    legend_below(figure, columns=6)
    return figure, table
