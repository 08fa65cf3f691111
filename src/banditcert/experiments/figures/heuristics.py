"""Figures 6 and 7: the bound against objectives that give no guarantee."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from banditcert.experiments.audit import COMPARABLE
from banditcert.experiments.figures.style import (
    COLOURS,
    MARKERS,
    band,
    facets,
    legend_below,
    logger_line,
    looks,
    with_options_in_names,
)

PRINCIPLES = {"smoothing-principle": ("Oranges_r", "-"), "london-principle": ("Blues_r", "--")}
_OWN_COLOURS = [COLOURS[index] for index in (2, 4, 7, 6)]  # for users' own methods: neither orange nor blue
# These three lines often coincide, so each is narrower than the one under it.
_NESTED: dict[str, dict[str, Any]] = {
    "ips": {"color": "0.8", "linewidth": 6, "marker": ""},
    "su": {
        "label": r"su, $\lambda$ from validation",
        "color": COLOURS[1],
        "linewidth": 2.2,
        "marker": "s",
        "markersize": 6,
    },
    "metelli": {
        "label": r"metelli, $\lambda$ from validation",
        "color": COLOURS[3],
        "linewidth": 0.9,
        "linestyle": "--",
        "marker": "^",
    },
}


def figure6(table: pd.DataFrame, titles: Mapping[str, str]) -> tuple[Figure, pd.DataFrame]:
    named = with_options_in_names(table)
    figure, panels = facets(named, titles, scale=1.25)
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
        others = [method for method in named.method.unique() if method not in ("exp-smoothing", *PRINCIPLES)]
        for method, colour in zip(others, cycle(_OWN_COLOURS)):
            band(ax, rows[rows.method == method], "eta", "reward", colour, marker="X", label=method)
        logger_line(ax, rows)
    legend_below(figure, columns=3)
    return figure, table


def figure7(table: pd.DataFrame, titles: Mapping[str, str]) -> tuple[Figure, pd.DataFrame]:
    named = with_options_in_names(table)
    figure, panels = facets(named, titles)
    for ax, rows in panels:
        for method, look in looks(named.method.unique()):
            band(ax, rows[rows.method == method], "eta", "reward", **{"label": method} | look | _NESTED.get(method, {}))
        logger_line(ax, rows)
    legend_below(figure, title=_distance_from_ips(table))
    return figure, table


def _distance_from_ips(table: pd.DataFrame) -> str:
    rewards = table.groupby(["dataset", "protocol", "eta", "method"]).reward.mean().unstack()
    gaps = rewards[["su", "metelli"]].sub(rewards["ips"], axis=0).abs().max(axis=1)
    verdict = "are in effect" if gaps.mean() < COMPARABLE else "differ from"
    return f"As tuned, su and metelli {verdict} ips:\nmean gap {gaps.mean():.3f}, largest {gaps.max():.3f}"
