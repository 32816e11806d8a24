"""A map's figure, in the colours that QGIS gives it."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import FuncNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar
from odc.geo.geobox import GeoBox

from geosoc.core import units
from geosoc.grid import pixel_metres
from geosoc.io.rasters import open_dataset
from geosoc.present import scales
from geosoc.present.cartography import crs_title, north_arrow
from geosoc.present.figures import colour_ramp, new_figure
from geosoc.present.scales import Ticks

if TYPE_CHECKING:
    from geosoc.present.maps import MapInfo

_PIXELS_ACROSS = 750
_MOST_LEGEND_ENTRIES = 24


def whole_figure(info: MapInfo, band: int = 1) -> Figure:
    """One band with its legend, scale bar, north arrow and CRS, on a figure of its shape."""
    height = np.clip(6 * ground_aspect(info.grid) * _height_to_width(info.grid), 2.5, 7)
    width = np.clip(height / (ground_aspect(info.grid) * _height_to_width(info.grid)), 3, 6)
    figure = new_figure(width + (1.5 if info.classes is None else 2.6), height + 0.8)
    figure.set_layout_engine("compressed")
    draw_map(axes := figure.add_subplot(), info, band)
    name_crs(axes, info.grid)
    return figure


def read_overview(info: MapInfo, bands: Sequence[int], across: float = _PIXELS_ACROSS) -> Any:
    """Bands as masked arrays, from the coarsest overview that has so many pixels across.

    A map's bands are interleaved, so several cost no more than one.
    """
    step = 1 << max(int(max(info.grid.shape) / across).bit_length() - 1, 0)
    with open_dataset(info.path) as dataset:
        shape = tuple(-(-side // step) for side in dataset.shape)
        return dataset.read(list(bands), out_shape=shape, masked=True)


def draw_map(
    axes: Axes,
    info: MapInfo,
    band: int = 1,
    *,
    legend: bool = True,
    values: Any = None,
) -> None:
    """Draw one band on axes whose coordinates are then those of the map's CRS.

    ``values`` are its pixels, if :func:`read_overview` has given them already.
    """
    values = read_overview(info, [band])[0] if values is None else values
    image = draw_pixels(axes, info, band, values)
    if legend and info.classes is None:
        label = info.label if len(info.bands) == 1 else _band_label(info, band)
        bar_of_bands(image, [(info, band)], ax=axes, shrink=0.75, label=textwrap.fill(label, 40))
    elif legend:
        _class_legend(axes, info, np.unique(values.compressed()).tolist())
    mark_coordinates(axes, info.grid)
    scale_bar(axes, info.grid)
    north_arrow(axes, info.grid)


def axes_at(figure: Figure, inches: tuple[float, float, float, float]) -> Axes:
    """New axes with this left, bottom, width and height."""
    left, bottom, width, height = np.divide(inches, np.tile(figure.get_size_inches(), 2))
    return figure.add_axes((left, bottom, width, height))


def draw_pixels(axes: Axes, info: MapInfo, band: int, values: Any) -> AxesImage:
    """Draw a band's ``values`` in its colours, and nothing else."""
    west, south, east, north = info.grid.boundingbox
    placing: dict[str, Any] = {
        "extent": (west, east, south, north),
        "aspect": ground_aspect(info.grid),
    }
    if info.classes is None:
        return axes.imshow(values, colour_ramp(info.ramp), norm(info.scale(band)), **placing)
    codes = sorted(info.classes)
    ranks = np.ma.array(np.searchsorted(codes, values.data), mask=values.mask)
    colours = ListedColormap([info.colours[code] for code in codes])
    low, high = -0.5, len(codes) - 0.5
    return axes.imshow(ranks, colours, interpolation="nearest", vmin=low, vmax=high, **placing)


def bar_of_bands(image: AxesImage, bands: Sequence[tuple[MapInfo, int]], **placing: Any) -> None:
    """Add the legend of bands that share a scale. ``placing`` is for matplotlib's ``colorbar``.

    It shows the steps that hold their values, and ends in a point where values lie beyond it.
    """
    first, scale = bands[0][0], bands[0][0].scale(bands[0][1])
    found = [info.statistics[band - 1] for info, band in bands]
    least = min(one.get("minimum", scale[0]) for one in found)
    most = max(one.get("maximum", scale[-1]) for one in found)
    is_fixed = first.is_probability or first.ramp.startswith("diverging")
    shown = scale if is_fixed else scales.steps_holding(scale, least, most)
    extend = ("neither", "min", "max", "both")[(least < scale[0]) + 2 * (most > scale[-1])]
    bar = image.figure.colorbar(image, extend=extend, **placing)
    bar.set_ticks(shown, labels=[f"{tick:.7g}".replace("-", "−") for tick in shown])
    (bar.ax.set_ylim if bar.orientation == "vertical" else bar.ax.set_xlim)(shown[0], shown[-1])
    # Without an outline, a pale point at the end of the bar would not show.
    bar.outline.set(linewidth=0.4, edgecolor="#999999")  # type: ignore[operator]


def name_crs(axes: Axes, grid: GeoBox) -> None:
    """Write the CRS below the scale bar of a map."""
    text = f"CRS: {crs_title(str(grid.crs))}"
    below: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
    axes.annotate(text, (0, 0), (0, -32), size=7, color="#333333", **below)


def mark_coordinates(axes: Axes, grid: GeoBox) -> None:
    """Along the top and the left, since the scale bar lies below."""
    axes.spines[:].set(visible=True, color="#CCCCCC")
    axes.xaxis.tick_top()
    axes.tick_params(labelsize=7, length=2)
    # A label is about 0.5 inches wide, so a small panel has room for fewer.
    across = min(max(int(axes.bbox.width / axes.figure.dpi / 1.1), 2), 4)
    for axis, count in ((axes.xaxis, across), (axes.yaxis, 4)):
        axis.set_major_locator(MaxNLocator(count, steps=[1, 2, 5, 10]))
        axis.set_major_formatter("{x:.10g}°" if grid.crs and grid.crs.geographic else "{x:.10g}")


def ground_aspect(grid: GeoBox) -> float:
    """The aspect of axes that gives a grid its shape on the ground, in degrees too."""
    width, height = pixel_metres(grid)
    return height / width * abs(grid.affine.a / grid.affine.e)


def _height_to_width(grid: GeoBox) -> float:
    return grid.boundingbox.span_y / grid.boundingbox.span_x


def _band_label(info: MapInfo, band: int) -> str:
    return info.bands[band - 1] + (f" ({units.symbol(info.unit)})" if info.unit else "")


def _class_legend(axes: Axes, info: MapInfo, present: list[int]) -> None:
    assert info.classes is not None
    shown = [code for code in info.classes if code in present][:_MOST_LEGEND_ENTRIES]
    axes.legend(
        [Patch(color=info.colours[code]) for code in shown],
        [info.classes[code][:40] for code in shown],
        title=info.title,
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        frameon=False,
        fontsize=9,
        alignment="left",
    )


def scale_bar(axes: Axes, grid: GeoBox, points: float = 9) -> None:
    """Add a round distance below axes that span the grid."""
    across = pixel_metres(grid)[0] * grid.width
    metres = MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(0, across)[1]
    label = f"{metres / 1000:g} km" if metres >= 1000 else f"{metres:g} m"
    bar = AnchoredSizeBar(
        axes.transData,
        metres / across * grid.boundingbox.span_x,
        label,
        loc="upper left",
        bbox_to_anchor=(0, 0),
        bbox_transform=axes.transAxes,
        borderpad=0.3,
        frameon=False,
        sep=3,
        color="#333333",
        fontproperties={"size": points},
    )
    axes.add_artist(bar)


def norm(scale: Ticks) -> FuncNorm:
    """What places values on a ramp for matplotlib, just as QGIS does between the ticks."""
    # One more step at each end lets a colour bar tell the values that lie beyond it.
    values = np.array([2 * scale[0] - scale[1], *scale, 2 * scale[-1] - scale[-2]])
    places = np.arange(len(values))
    both = partial(_interpolated, values, places), partial(_interpolated, places, values)
    return FuncNorm(both, scale[0], scale[-1])


def _interpolated(given: np.ndarray, wanted: np.ndarray, at: np.ndarray) -> np.ndarray:
    return np.ma.array(np.interp(at, given, wanted), mask=np.ma.getmask(at))
