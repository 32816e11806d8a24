"""The map of the sampled sites, on their strata."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from matplotlib import path as paths
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch
from matplotlib.transforms import Bbox
from odc.geo.geobox import GeoBox

from geosoc.grid import LONLAT, transform_points
from geosoc.longitudes import nearest_turn
from geosoc.present.colours import class_colours
from geosoc.present.figures import colour_ramp, dot_area, new_figure, shortened
from geosoc.present.geopackage import Style, write_geopackage
from geosoc.present.map_figures import scale_bar

_INK, _LAND, _BORDER = "#333333", "#F1EEE7", "#777777"
_MOST_NAMED_STRATA, _MOST_NAMED_SITES = 12, 60
#: Where a site's name may stand: its offset in points, and its alignment.
_BESIDE = (
    ((0, 5), "center", "bottom"),
    ((0, -5), "center", "top"),
    ((5, 0), "left", "center"),
    ((-5, 0), "right", "center"),
)
#: The map is at least so many metres across.
_SMALLEST = 20.0
#: The colours span all but this share of the values at each end, which the legend's arrows mark.
_EXTREME = 0.025


class SiteGroup(NamedTuple):
    """Sites that share a marker. They have ``longitude``, ``latitude`` and a ``value`` or NaN."""

    label: str
    marker: str
    sites: pd.DataFrame


class SiteMap(NamedTuple):
    """What a map of sites shows. ``label`` says what their values are, in which ``unit``."""

    groups: Sequence[SiteGroup]
    caption: str
    label: str
    unit: str
    ramp: str

    @property
    def legend(self) -> str:
        """The title of its colours."""
        return f"{self.label} ({self.unit})"

    def write_layer(self, path: Path, column: str) -> None:
        """Write the sites to a styled GeoPackage, with their values in this column."""
        every = pd.concat(group.sites.assign(shown_as=group.label) for group in self.groups)
        known = [
            name for name in ("site", "stratum", "shown_as", "before", "after") if name in every
        ]
        points = gpd.points_from_xy(every["longitude"], every["latitude"], crs=LONLAT)
        frame = gpd.GeoDataFrame(every[known].assign(**{column: every["value"]}), geometry=points)
        write_geopackage(
            path, {"sites": (frame, [Style(column, self.ramp, self.unit, self.legend)])}
        )


def site_map(
    groups: Sequence[SiteGroup], strata: gpd.GeoSeries | None, label: str, ramp: str
) -> Figure:
    """The sites, coloured by their values. A diverging ``ramp`` is centred on zero.

    The projection is Lambert's azimuthal equal-area, centred on the sites, so that north is up.
    """
    every = pd.concat([group.sites for group in groups])
    lon, lat = nearest_turn(every["longitude"], every["longitude"].iloc[0], 360), every["latitude"]
    crs = f"+proj=laea +lon_0={np.median(lon):.5f} +lat_0={np.median(lat):.5f} +datum=WGS84"
    shapes = None if strata is None else strata.to_crs(crs)
    corners = np.column_stack(transform_points(every["longitude"], lat, LONLAT, crs))
    if shapes is not None:
        corners = np.vstack([corners, shapes.total_bounds.reshape(2, 2)])
    grid = _view(corners)
    west, south, east, north = grid.boundingbox
    shape = grid.height / grid.width
    figure = new_figure(max(min(6.4, 4.4 / shape), 5) + 1.3, min(4.4, 6.4 * shape) + 0.8)
    axes = figure.add_subplot(xlim=(west, east), ylim=(south, north), aspect=1)
    axes.set_axis_off()
    colours, extend = _colours(every["value"].dropna().to_numpy(), ramp)
    handles: list[Any] = []
    for name, marker, sites in groups:
        values = sites["value"].to_numpy()
        style: dict[str, Any] = {"marker": marker, "linewidths": 0.6, "zorder": 3}
        style |= {"color": _INK} if marker == "x" else {"c": colours.to_rgba(values), "ec": _INK}
        x, y = transform_points(sites["longitude"], sites["latitude"], LONLAT, crs)
        axes.scatter(x, y, (1 if marker == "x" else 2.4) * dot_area(len(every)), **style)
        text = f"{name} ({len(sites):,})"
        handles.append(Line2D([], [], ls="", marker=marker, mec=_INK, mfc="w", mew=0.7, label=text))
    if shapes is not None:
        handles += _draw_strata(axes, shapes)
    bar = figure.colorbar(colours, ax=axes, shrink=0.75, label=label, extend=extend)
    bar.outline.set_visible(False)  # type: ignore[operator]
    figure.legend(handles=handles, loc="outside lower center", ncols=4, frameon=False, fontsize=8)
    scale_bar(axes, grid)
    arrow = {"arrowstyle": "-|>", "color": _INK}
    axes.annotate("N", (0, 1), (0, -32), "axes fraction", "offset points", arrow, ha="center")
    if len(every) <= _MOST_NAMED_SITES and "site" in every:
        figure.draw_without_rendering()
        _name_sites(axes, every["site"].astype(str), corners[: len(every)])
    return figure


def _name_sites(axes: Axes, names: pd.Series, places: np.ndarray) -> None:
    """Write each name beside its site, unless it would cover another name or site.

    The axes must have their final size.
    """
    dot = 4 * axes.figure.dpi / 72
    taken = [Bbox([at - dot, at + dot]) for at in axes.transData.transform(places)]
    for name, place in dict(zip(names, places, strict=True)).items():
        text = axes.annotate(shortened(name, 14), place, (0, 0), textcoords="offset points")
        text.set(size=7, color=_INK, parse_math=False, in_layout=False)
        for offset, across, down in _BESIDE:
            text.set(position=offset, ha=across, va=down)
            if not (box := text.get_window_extent()).count_overlaps(taken):
                taken.append(box)
                break
        else:
            text.remove()


def _view(corners: np.ndarray) -> GeoBox:
    """A grid around these points, which is at most twice as long as it is wide."""
    low, high = corners.min(axis=0), corners.max(axis=0)
    longest = max(*(high - low), _SMALLEST)
    middle, half = (low + high) / 2, np.maximum(high - low, longest / 2) / 2 + 0.04 * longest
    # The scale bar measures a grid on the ground. Near its centre, any equal-area CRS would serve.
    bounds = (*(middle - half), *(middle + half))
    return GeoBox.from_bbox(bounds, "+proj=laea +datum=WGS84", resolution=longest / 500)


def _colours(values: np.ndarray, ramp: str) -> tuple[ScalarMappable, str]:
    """An even scale of colours, and the ends of it that some values pass."""
    if ramp.startswith("diverging"):
        high = np.quantile(np.abs(values), 1 - 2 * _EXTREME, method="higher") if len(values) else 0
        high = high if high > 1e-9 else np.abs(values).max(initial=0).round(9) or 1
        low = -high
    else:
        low, high = np.quantile(values, [_EXTREME, 1 - _EXTREME], method="nearest")
        if low == high:
            low, high = low - 0.5, high + 0.5
    extend = ("neither", "min", "max", "both")[any(values < low) + 2 * any(values > high)]
    return ScalarMappable(Normalize(low, high), colour_ramp(ramp)), extend


def _draw_strata(axes: Axes, shapes: gpd.GeoSeries) -> list[Patch]:
    """Draw the land, and give its entries in the legend."""
    count = len(shapes)
    is_named = 1 < count <= _MOST_NAMED_STRATA
    fills: list[Any] = [to_rgba(colour, 0.16) for colour in class_colours(count)]
    fills = fills if is_named else [_LAND] * count
    for shape, fill in zip(shapely.orient_polygons(shapes.to_numpy()), fills, strict=True):
        rings = shapely.get_rings(shapely.get_parts(shape))
        parts = (paths.Path(shapely.get_coordinates(ring), closed=True) for ring in rings)
        outline, width = paths.Path.make_compound_path(*parts), 0.7 if len(rings) < 30 else 0.15
        axes.add_artist(PathPatch(outline, fc=fill, ec=_BORDER, linewidth=width))
    names = [f"Stratum {shortened(str(name), 20)}" for name in shapes.index]
    names = names if is_named else ["Sampled land" if count == 1 else f"{count:,} strata"]
    pairs = zip(names, fills, strict=False)
    return [Patch(fc=fill, ec=_BORDER, linewidth=0.7, label=name) for name, fill in pairs]
