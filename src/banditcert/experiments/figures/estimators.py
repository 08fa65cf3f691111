"""Figure 1, and the bias and variance of the smoothed estimators."""

import pandas as pd
from matplotlib.figure import Figure

from banditcert.experiments.figures.style import COLOURS, band, legend_below, panels


def figure1(table: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    figure, axes = panels(1, 3, sharey=True)
    titles = {
        "ips": "IPS",
        "ips_min": f"IPS-min, $M$ = {table.cap[0]}",
        "ips_alpha": rf"IPS-$\alpha$, $\alpha$ = {table.alpha[0]:.2f}",
    }
    for ax, colour, (estimator, title) in zip(axes.flat, COLOURS, titles.items(), strict=False):
        band(ax, table, "action", "true", "black", linestyle="--", label="true value", zorder=3)
        band(ax, table, "action", estimator, colour, label=title)
        ax.set(title=title, xlabel="the one action that the policy plays")
    axes[0, 0].set_ylabel("estimated reward")
    legend_below(figure)
    return figure, table


def bias_variance(table: pd.DataFrame) -> tuple[Figure, pd.DataFrame]:
    figure, axes = panels(2, 3, sharey="col")
    quantities = {"bias": "absolute bias", "variance": "variance", "error": "mean squared error"}
    for row, (estimator, rows) in zip(axes, table.groupby("estimator"), strict=True):
        for ax, (quantity, label) in zip(row, quantities.items(), strict=True):
            band(ax, rows, "exponent", quantity, COLOURS[1], marker="o", label="measured")
            band(
                ax, rows, "exponent", f"{quantity}_limit", COLOURS[0], linestyle="--", label="Propositions B.1 and B.2"
            )
            ax.set(title=f"IPS-$\\{estimator}$", xlabel=f"$\\{estimator}$", ylabel=label)
            ax.set_yscale("linear" if quantity == "bias" else "log")
        row[-1].axvline(rows.chosen.iloc[0], color="black", linestyle=":", label="choice of Section B.3")
    legend_below(figure)
    return figure, table
