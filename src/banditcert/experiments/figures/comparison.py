"""Figures 2 and 4: every bound and policy against the logger's quality."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from banditcert.experiments.figures.style import band, facets, legend_below, logger_line, looks, with_options_in_names

POLICY_LINES = {"gaussian": "-", "mixed-logit": "--", "softmax": "-."}
# The markers of every policy but the Gaussian.
HOLLOW: dict[str, Any] = {"markerfacecolor": "white", "markeredgewidth": 0.8}


def learners_features(curve: pd.DataFrame) -> str:
    return "own features" if curve.own_features.iloc[0] else "same features"


def comparison(
    table: pd.DataFrame, titles: Mapping[str, str], scale: float = 1, most_columns: int = 4
) -> tuple[Figure, pd.DataFrame]:
    named = with_options_in_names(table)
    figure, panels = facets(named, titles, scale, most_columns)
    for ax, rows in panels:
        for method, look in looks(named.method.unique()):
            for policy, curve in rows[rows.method == method].groupby("policy", sort=False):
                kind = learners_features(curve) if policy == "chosen" else policy
                line = {"linestyle": POLICY_LINES.get(policy, "-"), "label": f"{method}, {kind}"}
                band(ax, curve, "eta", "reward", **look, **line, **({} if policy == "gaussian" else HOLLOW))
        logger_line(ax, rows)
    legend_below(figure, columns=5)
    return figure, table
