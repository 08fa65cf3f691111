"""What each method guarantees, beside what it earns."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from banditcert.experiments.figures.comparison import learners_features
from banditcert.experiments.figures.style import band, legend_below, logger_line, looks, panels, with_options_in_names

MEASURES = {"certified_reward": "certified reward", "reward": "test reward"}


def certificates(table: pd.DataFrame, titles: Mapping[str, str]) -> tuple[Figure, pd.DataFrame]:
    named = with_options_in_names(table)
    figure, axes = panels(table.dataset.nunique(), 2, scale=1.35, sharey="row")
    for row, ((dataset, protocol), rows) in zip(axes, named.groupby(["dataset", "protocol"], sort=False), strict=True):
        for ax, (measure, ylabel) in zip(row, MEASURES.items(), strict=True):
            for method, look in looks(named.method.unique()):
                curve = rows[rows.method == method]
                if curve.policy.iloc[0] == "chosen":
                    look |= {"linestyle": "--", "label": f"{method} (held-out rows, {learners_features(curve)})"}
                    look |= {"color": "black"} if method == "auto" else {}
                elif curve.certified_on.iloc[0] == "held-out rows":
                    look |= {"linestyle": "--", "label": f"{method} (held-out rows)"}
                band(ax, curve, "eta", measure, **{"label": method} | look)
            logger_line(ax, rows, ylabel)
            ax.set_title(f"{titles[dataset]}, {protocol}", parse_math=False)
    legend_below(figure)
    return figure, table
