"""Figures 6 and 7: the bound against objectives that give no guarantee."""

from collections.abc import Mapping

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from banditcert.experiments.figures.style import MARKERS, band, facets, legend_below, logger_line, looks

PRINCIPLES = {"smoothing-principle": ("Oranges_r", "-"), "london-principle": ("Blues_r", "--")}


def figure6(table: pd.DataFrame, titles: Mapping[str, str]) -> tuple[Figure, pd.DataFrame]:
    figure, panels = facets(table, titles, scale=1.25)
    for ax, rows in panels:
        for method, (palette, linestyle) in PRINCIPLES.items():
            curves = rows[rows.method == method].groupby("distance_weight")
            colours = sns.color_palette(palette, len(curves) + 1)
            for index, (weight, curve) in enumerate(curves):
                look = {"linestyle": linestyle, "marker": MARKERS[index % len(MARKERS)], "linewidth": 0.9}
                band(ax, curve, "eta", "reward", colours[index], label=f"{method}, {weight:g}", **look)
        band(
            ax, rows[rows.method == "exp-smoothing"], "eta", "reward", "black", marker="o", label="exp-smoothing bound"
        )
        logger_line(ax, rows)
    legend_below(figure, columns=3)
    return figure, table


def figure7(table: pd.DataFrame, titles: Mapping[str, str]) -> tuple[Figure, pd.DataFrame]:
    figure, panels = facets(table, titles)
    for ax, rows in panels:
        for method, look in looks(table.method.unique()):
            tuned = "" if method == "exp-smoothing" else r", $\lambda$ from validation"
            band(ax, rows[rows.method == method], "eta", "reward", label=method + tuned, **look)
        logger_line(ax, rows)
    legend_below(figure)
    return figure, table
