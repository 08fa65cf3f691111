"""Our Figure 2, drawn over the points that the paper's authors published."""

import textwrap
from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from banditcert.experiments.figures.comparison import HOLLOW, POLICY_LINES
from banditcert.experiments.figures.style import band, facets, legend_below, logger_line, looks
from banditcert.experiments.published import describe, published_points

_NOTE_WIDTH = 36


def over_published(
    table: pd.DataFrame, references: Mapping[str, str], titles: Mapping[str, str]
) -> tuple[Figure, pd.DataFrame]:
    ours, published = table[table.dataset.isin(references)], published_points(references)
    figure, panels = facets(ours, titles, scale=1.3, most_columns=3)
    for ax, rows in panels:
        dataset = rows.dataset.iloc[0]
        theirs = published[published.dataset == dataset]
        source = textwrap.fill(describe(references[dataset]), _NOTE_WIDTH)
        ax.text(0.98, 0.02, source, transform=ax.transAxes, ha="right", va="bottom", size="x-small", parse_math=False)
        for method, look in looks(ours.method.unique()):
            for policy, curve in rows[rows.method == method].groupby("policy", sort=False):
                name, points = f"{method}, {policy}", theirs[(theirs.method == method) & (theirs.policy == policy)]
                marks = look | HOLLOW | ({"markerfacecolor": look["color"]} if policy == "gaussian" else {})
                ax.plot(points.eta, points.published, linestyle="", markersize=4.5, label=f"{name}: published", **marks)
                band(ax, curve, "eta", "reward", look["color"], linestyle=POLICY_LINES[policy], label=f"{name}: ours")
        logger_line(ax, rows)
    legend_below(figure, columns=4)
    columns = ["dataset", "eta", "method", "policy"]
    return figure, ours[["protocol", "seed", *columns, "reward"]].merge(published, "outer", columns)
