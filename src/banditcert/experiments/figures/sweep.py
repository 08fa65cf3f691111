"""Figures 3 and 5: the choice of α, and of `bernstein`'s τ."""

from collections.abc import Mapping

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from banditcert.experiments.figures.style import COLOURS, band, legend_below, logger_line, panels

# Starting below 0 leaves out the palest colours.
SHADES = {
    "tau": (r"bernstein's $\tau$", ScalarMappable(Normalize(-0.35, 1), mpl.colormaps["Blues"])),
    "alpha": (r"exp-smoothing's $\alpha$", ScalarMappable(Normalize(-0.35, 1), mpl.colormaps["Oranges"])),
}


def sweep(table: pd.DataFrame, titles: Mapping[str, str]) -> tuple[Figure, pd.DataFrame]:
    """Two panels for each dataset and protocol: side by side for one dataset, one above the other for more."""
    datasets, protocols = table.dataset.unique(), table.protocol.unique()
    figure, axes = panels(len(protocols), 2) if len(datasets) == 1 else panels(2 * len(protocols), len(datasets))
    figure.set_figwidth(figure.get_figwidth() + 1.3)
    for protocol, (curves, means) in zip(protocols, axes.reshape(len(protocols), 2, -1), strict=True):
        for dataset, curve_ax, mean_ax in zip(datasets, curves, means, strict=True):
            rows = table[(table.dataset == dataset) & (table.protocol == protocol)]
            _every_value(curve_ax, rows)
            _by_logging_quality(mean_ax, rows[rows.series == "alpha"].astype({"alpha": float}))
            for ax in (curve_ax, mean_ax):
                ax.set_title(f"{titles[dataset]}, {protocol}", parse_math=False)
    for label, shades in SHADES.values():
        figure.colorbar(shades, ax=axes, label=label, aspect=18 * len(axes), fraction=0.03, pad=0.01).ax.set_ylim(0, 1)
    legend_below(figure)
    return figure, table


def _every_value(ax: Axes, rows: pd.DataFrame) -> None:
    for series, (_, shades) in SHADES.items():
        for value, curve in rows[rows.series == series].astype({series: float}).groupby(series):
            band(ax, curve, "eta", "reward", shades.to_rgba(value), linewidth=0.8, marker=".", markersize=2)
    band(ax, rows[rows.series == "adaptive"], "eta", "reward", "black", marker="o", label=r"adaptive $\alpha$")
    logger_line(ax, rows)


def _by_logging_quality(ax: Axes, rows: pd.DataFrame) -> None:
    modest = rows.eta <= 0.5
    band(ax, rows[modest], "alpha", "reward", COLOURS[4], marker="s", label=r"modest logging, $\eta_0 \leq 0.5$")
    band(ax, rows[~modest], "alpha", "reward", COLOURS[2], marker="^", label=r"good logging, $\eta_0 > 0.5$")
    ax.set(xlabel=r"smoothing $\alpha$", ylabel="mean test reward")
