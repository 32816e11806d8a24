"""Figures of a model's partial dependence, and of the variogram of its residuals."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from geosoc.present.figures import PALETTE, new_figure, shortened, wrapped

_COLUMNS = 3
_MOST_CLASSES = 8


def dependence_figure(curves: Mapping[str, pd.DataFrame], target: str) -> Figure:
    """A panel for each table of ``Model.partial_dependence``, all on one vertical scale."""
    columns = min(len(curves), _COLUMNS)
    rows = -(-len(curves) // columns)
    figure = new_figure(1 + 2.6 * columns, 0.4 + 2.7 * rows)
    panels = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    for axes, (label, curve) in zip(panels, curves.items(), strict=False):
        _draw_dependence(axes, curve.set_axis(["value", "predicted", "share"], axis=1))
        axes.set_xlabel(shortened(label), fontsize=9)
    for axes in panels[len(curves) :]:
        axes.remove()
    figure.supylabel(f"Mean prediction of {target}", fontsize=9)
    return figure


def _draw_dependence(axes: Axes, curve: pd.DataFrame) -> None:
    if pd.api.types.is_numeric_dtype(curve["value"]):
        axes.plot(curve["value"], curve["predicted"], color=PALETTE[0])
        axes.vlines(
            curve["value"], 0, 0.03, "#777777", lw=0.8, transform=axes.get_xaxis_transform()
        )
        axes.locator_params("x", nbins=4)
        return
    shown = curve.nlargest(_MOST_CLASSES, "share").sort_values("predicted")
    axes.scatter(range(len(shown)), shown["predicted"], 12 + 150 * shown["share"], PALETTE[0])
    labels = [wrapped(label, 30, 2) for label in shown["value"]]
    axes.set_xticks(
        range(len(shown)),
        labels,
        rotation=90 if len(shown) > 4 else 40,
        ha="right",
        va="center",
        rotation_mode="anchor",
        fontsize=7,
    )
    axes.set_xlim(-0.6, len(shown) - 0.4)


def residual_variogram_figure(lags: pd.DataFrame, squared_unit: str) -> Figure:
    """The table of ``Model.residual_variogram``."""
    figure = new_figure()
    axes = figure.subplots()
    scale, unit = (1000, "km") if lags["distance"].max() > 5000 else (1, "m")
    distance = lags["distance"] / scale
    chance = "No spatial structure (90 %)"
    axes.fill_between(distance, lags["lower"], lags["upper"], color="#DDDDDD", label=chance)
    axes.plot(distance, lags["semivariance"], "o", label="Pairs of samples in one fold")
    axes.set(xlabel=f"Distance ({unit})", ylabel=f"Semivariance of residuals, {squared_unit}")
    axes.set_xlim(left=0)
    axes.set_ylim(bottom=0)
    axes.legend(frameon=False, loc="lower right")
    return figure
