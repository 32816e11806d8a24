"""The figure of several means with their intervals."""

import pandas as pd
from matplotlib.figure import Figure

from geosoc.present.figures import PALETTE, label_rows, new_figure


def means_figure(zones: pd.DataFrame, overall: float, label: str) -> Figure:
    """Each zone's mean and interval, highest first, around the mean of them all."""
    ranked = zones.sort_values("mean")
    figure, rows = new_figure(6.4, 1.0 + 0.28 * len(ranked)), range(len(ranked))
    axes = figure.add_subplot(xlabel=label, ylim=(-0.6, len(ranked) - 0.4))
    axes.axvline(overall, color="#999999", linewidth=0.8)
    axes.hlines(rows, ranked["mean_p05"], ranked["mean_p95"], "#9CCBE6", linewidth=5)
    axes.scatter(ranked["mean"], rows, 24, PALETTE[0], zorder=3)
    label_rows(axes, [*map(str, ranked["zone"])])
    return figure
