"""Figures 2 and 4: every bound and policy against the logger's quality."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from banditcert.experiments.figures.style import band, facets, legend_below, logger_line, looks

POLICY_LINES = {"gaussian": "-", "mixed-logit": "--", "softmax": "-."}


def figure2(table: pd.DataFrame, titles: Mapping[str, str]) -> tuple[Figure, pd.DataFrame]:
    return _draw(titles, table, scale=1, most_columns=4), table


def figure4(table: pd.DataFrame, titles: Mapping[str, str]) -> tuple[Figure, pd.DataFrame]:
    """The paper's appendix repeats Figure 2 at a larger size."""
    return _draw(titles, table, scale=1.4, most_columns=2), table


def _draw(titles: Mapping[str, str], table: pd.DataFrame, scale: float, most_columns: int) -> Figure:
    figure, panels = facets(table, titles, scale, most_columns)
    for ax, rows in panels:
        for method, look in looks(table.method.unique()):
            for policy, curve in rows[rows.method == method].groupby("policy", sort=False):
                fill = {} if policy == "gaussian" else {"markerfacecolor": "white", "markeredgewidth": 0.8}
                band(
                    ax,
                    curve,
                    "eta",
                    "reward",
                    linestyle=POLICY_LINES.get(policy, "-"),
                    label=f"{method}, {policy}",
                    **look,
                    **fill,
                )
        logger_line(ax, rows)
    legend_below(figure, columns=5)
    return figure
