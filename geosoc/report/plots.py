"""The figures that only the report draws."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from geosoc.core.arrays import Float64
from geosoc.grid import LONLAT, grid_coordinates
from geosoc.present.figures import PALETTE, colour_ramp, dot_area, label_rows, new_figure, shortened
from geosoc.present.map_figures import draw_map, name_crs
from geosoc.present.maps import MapInfo
from geosoc.present.numbers import fixed

_BLUE, _RED = PALETTE[0], PALETTE[3]
_GREY = "#555555"


def distributions(observed: Float64, predicted: Float64, label: str) -> Figure:
    """Histograms of observed and predicted values."""
    figure = new_figure(6.4, 2.8)
    axes = figure.add_subplot(xlabel=label, ylabel="Samples")
    count = int(np.clip(2 * np.sqrt(len(observed)), 8, 60))
    edges = np.histogram_bin_edges([observed, predicted], count).tolist()
    axes.hist(observed, edges, color=_BLUE, alpha=0.55, label="Observed")
    axes.hist(predicted, edges, color=_RED, histtype="step", linewidth=1.6, label="Predicted")
    axes.locator_params(axis="y", integer=True)
    axes.legend(frameon=False)
    return figure


def class_boxes(groups: Mapping[str, Float64], letters: Mapping[str, str], label: str) -> Figure:
    """A box for each class, with its Tukey letters at the right."""
    figure = new_figure(5.2, 1.1 + 0.34 * len(groups))
    axes = figure.add_subplot(xlabel=label)
    axes.boxplot(
        list(groups.values()),
        orientation="horizontal",
        positions=range(len(groups)),
        widths=0.6,
        patch_artist=True,
        showmeans=True,
        boxprops={"facecolor": "#CFE5F2", "edgecolor": _BLUE},
        medianprops={"color": _BLUE},
        whiskerprops={"color": _BLUE},
        showcaps=False,
        meanprops={"marker": "D", "markersize": 4, "mfc": _RED, "mec": "none"},
        flierprops={"marker": ".", "markersize": 4, "mfc": _GREY, "mec": "none"},
    )
    axes.invert_yaxis()
    label_rows(axes, [*groups])
    for row, name in enumerate(groups):
        beside = axes.get_yaxis_transform()
        axes.text(1.02, row, letters.get(name, ""), transform=beside, va="center", weight="bold")
    return figure


def correlations(matrix: pd.DataFrame) -> Figure:
    """A heat map of correlations."""
    count = len(matrix)
    side = float(np.clip(2.6 + 0.24 * count, 4.6, 9))
    figure = new_figure(side + 0.9, side)
    axes = figure.add_subplot()
    image = axes.imshow(matrix, colour_ramp("diverging"), vmin=-1, vmax=1)
    names = [shortened(name, 36) for name in matrix]
    axes.set_xticks(range(count), names, rotation=60, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(count), names)
    axes.tick_params(length=0, labelsize=9 if count <= 20 else 8)
    axes.spines[:].set_visible(False)
    for (row, column), value in np.ndenumerate(matrix if count <= 12 else []):
        colour = "white" if abs(value) > 0.6 else "#222222"
        axes.text(column, row, fixed(value), ha="center", va="center", size=7, color=colour)
    figure.colorbar(image, shrink=0.6, label="Spearman's ρ").outline.set_visible(False)  # type: ignore[operator]
    return figure


def _residual_limit(residuals: Float64) -> float:
    """The residual at which the colours end: all but the largest twentieth lie within it."""
    return float(f"{np.quantile(np.abs(residuals), 0.95):.2g}") or 1.0


def residual_map(samples: pd.DataFrame, unit: str, background: MapInfo | None) -> Figure:
    """The samples' ``residual``, over the outline of a map if there is one."""
    x, y = samples["longitude"].to_numpy(), samples["latitude"].to_numpy()
    figure = new_figure(7.2, 5.6)
    axes = figure.add_subplot()
    if background:
        draw_map(axes, background, legend=False)
        name_crs(axes, background.grid)
        axes.images[0].set(cmap=ListedColormap(["#E6E6E6"]))
        x, y = grid_coordinates(background.grid, x, y, LONLAT)
    else:
        axes.set(xlabel="Longitude (°)", ylabel="Latitude (°)")
        axes.set_aspect(1 / np.cos(np.radians(y.mean())), adjustable="datalim")
    residuals = samples["residual"].to_numpy()
    limit, order = _residual_limit(residuals), np.argsort(np.abs(residuals))
    sizes = max(dot_area(len(x)), 5) * (0.7 + 1.8 * np.minimum(np.abs(residuals) / limit, 1))
    dots = axes.scatter(x[order], y[order], sizes[order], residuals[order], edgecolors=_GREY)
    dots.set(
        cmap=colour_ramp("diverging"),
        clim=(-limit, limit),
        linewidths=min(dot_area(len(x)) / 60, 0.3),
    )
    label = f"Observed − predicted ({unit})"
    figure.colorbar(dots, shrink=0.7, extend="both", label=label).outline.set_visible(False)  # type: ignore[operator]
    return figure
