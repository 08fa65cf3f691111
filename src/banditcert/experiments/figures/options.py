"""What a swept option of a method changes."""

from collections.abc import Mapping
from itertools import cycle

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from banditcert.experiments.figures.certificates import MEASURES
from banditcert.experiments.figures.style import COLOURS, MARKERS, band, legend_below, literal, logger_line, panels

_LINES = ["-", "--", "-.", (0, (5, 1, 1, 1, 1, 1))]
_MOST_LEVEL_TICKS = 5


def swept(table: pd.DataFrame, option: str, titles: Mapping[str, str]) -> tuple[Figure, pd.DataFrame]:
    """For each dataset and protocol: both rewards against η0, then their means over η0 against the option.

    Colour and marker show the value. The line shows the policy and the other options.
    """
    values = table.swept.unique().tolist()  # as option=value, in the config's order
    looks = dict(zip(values, zip(sns.color_palette("viridis", len(values)), cycle(MARKERS)), strict=True))
    lines = dict(zip(table.unswept.unique(), cycle(_LINES)))
    groups = table.assign(place=table.swept.map(values.index)).groupby(["dataset", "protocol"], sort=False)
    figure, axes = panels(len(groups), 3, scale=1.1)
    for (test_ax, certified_ax, mean_ax), ((dataset, protocol), rows) in zip(axes, groups, strict=True):
        certified_ax.sharey(test_ax)
        for ax, measure, mean_colour in (
            (test_ax, "reward", COLOURS[0]),
            (certified_ax, "certified_reward", COLOURS[4]),
        ):
            for unswept, curves in rows.dropna(subset=measure).groupby("unswept", sort=False):
                for value, curve in curves.groupby("swept", sort=False):
                    (colour, marker), label = looks[value], literal(f"{value}, {unswept}")
                    band(ax, curve, "eta", measure, colour, marker=marker, linestyle=lines[unswept], label=label)
                label = literal(f"mean {MEASURES[measure]}, {unswept}")
                band(mean_ax, curves, "place", measure, mean_colour, marker="o", linestyle=lines[unswept], label=label)
            logger_line(ax, rows, MEASURES[measure])
        ticks = [literal(value.removeprefix(f"{option}=")) for value in values]
        mean_ax.set_xticks(range(len(values)), ticks, rotation=90 * (len(values) > _MOST_LEVEL_TICKS))
        mean_ax.set(xlabel=option, ylabel=r"mean over $\eta_0$")
        for ax in (test_ax, certified_ax, mean_ax):
            ax.set_title(f"{titles[dataset]}, {protocol}", parse_math=False)
    legend_below(figure, title=table.method.iloc[0])
    return figure, table
