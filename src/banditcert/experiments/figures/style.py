"""One look for every figure, and saving one with its data."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any

import matplotlib as mpl
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from banditcert.core.files import StrPath, atomic
from banditcert.experiments.job import Record
from banditcert.experiments.tables import save_table

# Okabe and Ito's colours, then two of Paul Tol's: all stay apart under the common kinds of colour blindness.
COLOURS = ["#D55E00", "#0072B2", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#332288", "#999933"]
MARKERS = "os^DvP*X"
PANEL_WIDTH, PANEL_HEIGHT = 3.3, 2.7
ETA_LABEL = r"logger's inverse temperature $\eta_0$"


def use_style() -> None:
    """Set matplotlib's defaults for this process. A job calls it before it draws."""
    mpl.use("agg")
    sns.set_theme(
        "paper",
        "ticks",
        COLOURS,
        font="DejaVu Sans",
        rc={
            "axes.grid": True,
            "axes.spines.right": False,
            "axes.spines.top": False,
            "grid.color": "0.92",
            "legend.frameon": False,
            "lines.markeredgewidth": 0,
            "lines.markersize": 3.5,
            "pdf.fonttype": 42,  # publishers refuse the default, Type 3
        },
    )


def panels(rows: int, columns: int, scale: float = 1, **shared: Any) -> tuple[Figure, Any]:
    """A figure and its (rows, columns) array of axes."""
    figure = Figure((scale * PANEL_WIDTH * columns, scale * PANEL_HEIGHT * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **shared)


def titled_panels(
    groups: Sequence[tuple[str, pd.DataFrame]], columns: int, scale: float = 1
) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    """A figure with a panel for each title, and each panel with its rows of the table."""
    figure, axes = panels(-(-len(groups) // columns), columns, scale)
    for unused in axes.flat[len(groups) :]:
        unused.remove()
    for ax, (title, _) in zip(figure.axes, groups, strict=True):
        ax.set_title(title, parse_math=False)
    return figure, [(ax, rows) for ax, (_, rows) in zip(figure.axes, groups, strict=True)]


def facets(
    table: pd.DataFrame, titles: Mapping[str, str], scale: float = 1, most_columns: int = 4
) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    """`titled_panels` for each protocol and dataset. Those of one dataset share their vertical scale."""
    groups = [
        (f"{titles[dataset]}, {protocol}", rows)
        for protocol, of_protocol in table.groupby("protocol", sort=False)
        for dataset, rows in of_protocol.groupby("dataset", sort=False)
    ]
    datasets = table.dataset.nunique()
    figure, axes = titled_panels(groups, min(most_columns, datasets if datasets > 1 else len(groups)), scale)
    first_of: dict[str, Axes] = {}
    for ax, rows in axes:
        if (first := first_of.setdefault(rows.dataset.iloc[0], ax)) is not ax:
            ax.sharey(first)
    return figure, axes


def band(ax: Axes, rows: pd.DataFrame, x: str, y: str, color: Any, **line: Any) -> None:
    """The mean of y over seeds, in a band from the lowest seed to the highest."""
    summary = rows.groupby([x, "seed"])[y].mean().groupby(x).agg(["mean", "min", "max"])
    ax.fill_between(summary.index, summary["min"], summary["max"], color=color, alpha=0.18, linewidth=0)
    ax.plot(summary.index, summary["mean"], color=color, **line)


def logger_line(ax: Axes, rows: pd.DataFrame, ylabel: str = "test reward") -> None:
    """The logger's reward, on axes of reward against η0."""
    marker = "o" if rows.eta.nunique() == 1 else None
    band(ax, rows, "eta", "logging_reward", "black", linestyle=":", marker=marker, label="logger")
    ax.set(xlabel=ETA_LABEL, ylabel=ylabel)


def looks(names: Sequence[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each name with a colour and a marker, so that none is told apart by colour alone."""
    for name, colour, marker in zip(names, cycle(COLOURS), cycle(MARKERS + "<")):
        yield name, {"color": colour, "marker": marker}


def literal(text: str) -> str:
    """For a label that holds a user's text, in which matplotlib would take two dollar signs for maths."""
    return text.replace("$", r"\$")


def with_options_in_names(table: pd.DataFrame) -> pd.DataFrame:
    """The table, with each method's options in its name, so that each setting of them gets a line of its own."""
    if "options" not in table:
        return table
    named = table.method + " (" + table.options.map(literal, na_action="ignore") + ")"
    return table.assign(method=named.fillna(table.method))


def legend_below(figure: Figure, columns: int = 4, title: str | None = None) -> None:
    """One legend for all panels. The figure grows to hold it."""
    entries = {label: line for ax in figure.axes for line, label in zip(*ax.get_legend_handles_labels(), strict=True)}
    column_width = 0.55 + 0.062 * max(map(len, entries))
    figure.set_figwidth(max(figure.get_figwidth(), column_width + 0.2))
    columns = min(columns, int(figure.get_figwidth() / column_width))
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns, title=title, handlelength=2.6)
    figure.set_figheight(
        figure.get_figheight() + 0.19 * (-(-len(entries) // columns) + len((title or "").splitlines())) + 0.1
    )


def save_figure(figure: Figure, data: pd.DataFrame, outputs: Mapping[str, StrPath], record: Record) -> None:
    """Write the four files that `figure_files` names. Their bytes do not depend on the date."""
    description = json.dumps(record)
    metadata = {"pdf": {"CreationDate": None, "Subject": description}, "png": {"Description": description}}
    for kind, entries in metadata.items():
        with atomic(outputs[kind]) as scratch:
            figure.savefig(scratch, dpi=200, metadata=entries)
    save_table(data, outputs, record)
