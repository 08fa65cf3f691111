"""What each entry of the leaderboard earns, what it guarantees, and how long it takes."""

from collections.abc import Mapping, Sequence

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from banditcert.experiments.figures.style import ETA_LABEL, band, legend_below, logger_line, looks, panels
from banditcert.experiments.leaderboard.entries import ENTRIES
from banditcert.experiments.leaderboard.table import BEST_BOUNDS, MEASURES, standings


def leaderboard(runs: pd.DataFrame, titles: Mapping[str, str], not_run: Sequence[str]) -> tuple[Figure, pd.DataFrame]:
    table = standings(runs)
    # An entry looks the same whichever others were run.
    names = [*(entry.title for entry in ENTRIES.values()), *BEST_BOUNDS, *table.entry]
    look_of = dict(looks(list(dict.fromkeys(names))))
    figure, axes = panels(table.dataset.nunique(), len(MEASURES), scale=1.1)
    for row, (dataset, rows) in zip(axes, table.groupby("dataset", sort=False), strict=True):
        for ax, (measure, ylabel) in zip(row, MEASURES.items(), strict=True):
            for entry, curve in rows.groupby("entry", sort=False):
                # The bounds' two lines often coincide, and dashes let both show.
                linestyle = "--" if BEST_BOUNDS.get(entry) == "reward" else "-"
                band(ax, curve, "eta", measure, label=entry, linestyle=linestyle, **look_of[entry])
            ax.set(xlabel=ETA_LABEL, ylabel=ylabel)
            ax.set_title(titles[dataset], parse_math=False)
        earned, certified, time = row
        certified.sharey(earned)
        logger_line(earned, rows, MEASURES["reward"])
        logger_line(certified, rows, MEASURES["certified_reward"])
        time.set_yscale("log")
        time.yaxis.set(
            major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter=NullFormatter()
        )
    absent = ", ".join(ENTRIES[method].title for method in not_run)
    legend_below(figure, title=f"Not run, for want of the benchmarks extra: {absent}" if absent else None)
    return figure, table
