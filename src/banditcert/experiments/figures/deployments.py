"""What more rounds of deployment bring each method, and how its certificate grows on the way."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from banditcert.experiments.deployments.table import MEASURES
from banditcert.experiments.figures.style import band, legend_below, looks, panels

_AT_THE_END = ("reward", "certified_reward", "earned")


def deployments(runs: pd.DataFrame, titles: Mapping[str, str]) -> tuple[Figure, pd.DataFrame]:
    look_of, counts = dict(looks(list(runs.method.unique()))), sorted(runs.rounds.unique())
    groups = runs.groupby(["dataset", "eta"], sort=False)
    figure, axes = panels(groups.ngroups, len(_AT_THE_END) + 1, scale=0.95, sharey="row")
    for (*at_the_end, on_the_way), ((dataset, eta), rows) in zip(axes, groups, strict=True):
        for method, curve in rows.groupby("method", sort=False):
            for ax, measure in zip(at_the_end, _AT_THE_END, strict=True):
                band(ax, curve[curve["round"] == curve.rounds], "rounds", measure, label=method, **look_of[method])
            band(on_the_way, curve[curve.rounds == counts[-1]], "rows", "certified_reward", **look_of[method])
        for ax, measure in zip(at_the_end, _AT_THE_END, strict=True):
            ax.set(xscale="log", xlabel=f"rounds, on {rows.rows.max():,} rows in all", ylabel=MEASURES[measure])
            ax.set_xticks(counts, counts)
            ax.minorticks_off()
        on_the_way.set(xlabel=f"rows so far, in {counts[-1]} rounds", ylabel=MEASURES["certified_reward"])
        for ax in (*at_the_end, on_the_way):
            ax.axhline(rows.logging_reward.mean(), color="black", linestyle=":", label="first logger")
            ax.set_title(f"{titles[dataset]}, η₀ = {eta:g}", parse_math=False)
    legend_below(figure, columns=5)
    return figure, runs
