"""Grids, their fixed blocks, and positions on them.

A grid is an odc-geo ``GeoBox``. Coordinates are always x then y: longitude then latitude.
A grid may lie at any longitudes, such as 0 to 360 or 177 to 183, and so may what is placed on it.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import pyproj
from affine import Affine
from numpy.typing import ArrayLike
from odc.geo.crs import CRS
from odc.geo.geobox import GeoBox
from rasterio.windows import Window, union

from geosoc.core.arrays import Float32, Float64, Mask
from geosoc.core.errors import GeosocError
from geosoc.longitudes import bounds_of_lattice, nearest_turn, period_of, shifts_onto

#: All work is done on blocks of this side, anchored to the grid, so that no result depends on
#: how blocks are grouped into tasks. It is also the side of a stack's chunks and a map's tiles.
BLOCK = 512

LONLAT = "EPSG:4326"
WGS84 = pyproj.Geod(ellps="WGS84")
METRES_PER_DEGREE = 111_320

_AREA_STEP_METRES = 20_000
# A position that is a rounding error away from a pixel's edge lies on it.
_HAIR_PIXELS = 1e-6


def tile_window(window: Window, side: int = BLOCK) -> Iterator[Window]:
    """Cut a window into squares of ``side`` pixels, row by row."""
    (top, bottom), (left, right) = window.toranges()
    for row in range(top, bottom, side):
        for col in range(left, right, side):
            yield Window(col, row, min(side, right - col), min(side, bottom - row))


def whole(grid: GeoBox) -> Window:
    """The window that covers the grid."""
    return Window(0, 0, grid.width, grid.height)


def blocks(grid: GeoBox, side: int = BLOCK) -> list[Window]:
    """The grid's blocks, row by row."""
    return list(tile_window(whole(grid), side))


def blocks_under(window: Window, side: int = BLOCK) -> list[Window]:
    """The full-sized blocks that a window touches, row by row."""
    (top, bottom), (left, right) = window.toranges()
    return [
        Window(col, row, side, side)
        for row in range(top // side * side, bottom, side)
        for col in range(left // side * side, right, side)
    ]


def tiles_of(window: Window, side: int = BLOCK) -> list[Window]:
    """The parts of a window in each block of the grid."""
    return [part for block in blocks_under(window, side) if (part := overlap(block, window))]


def padded(window: Window, margin: int) -> Window:
    """The window with ``margin`` more pixels on every side."""
    left, top = window.col_off - margin, window.row_off - margin
    return Window(left, top, window.width + 2 * margin, window.height + 2 * margin)


def moved(window: Window, rows: int, cols: int) -> Window:
    """The window shifted down by ``rows`` and right by ``cols``."""
    return Window(window.col_off + cols, window.row_off + rows, window.width, window.height)


def missing(window: Window) -> Float32:
    """A window's worth of missing values."""
    return np.full((window.height, window.width), np.nan, np.float32)


def subgrid(grid: GeoBox, window: Window) -> GeoBox:
    """The grid of a window, which may reach beyond ``grid``."""
    shift = Affine.translation(window.col_off, window.row_off)
    return GeoBox((window.height, window.width), grid.affine @ shift, grid.crs)


def overlap(first: Window, second: Window) -> Window | None:
    """The pixels that two windows share, if any."""
    left, top = max(first.col_off, second.col_off), max(first.row_off, second.row_off)
    right = min(first.col_off + first.width, second.col_off + second.width)
    bottom = min(first.row_off + first.height, second.row_off + second.height)
    return Window(left, top, right - left, bottom - top) if right > left and bottom > top else None


def within(part: Window, window: Window) -> tuple[slice, slice]:
    """Where ``part`` lies in an array that holds ``window``."""
    row, col = part.row_off - window.row_off, part.col_off - window.col_off
    return slice(row, row + part.height), slice(col, col + part.width)


def bounding(mask: Mask, window: Window) -> Window | None:
    """The smallest part of a window that holds every true pixel of its ``mask``, if it has any."""
    rows, cols = (np.flatnonzero(mask.any(axis)).tolist() for axis in (1, 0))
    if not rows:
        return None
    part = Window(cols[0], rows[0], cols[-1] - cols[0] + 1, rows[-1] - rows[0] + 1)
    return moved(part, window.row_off, window.col_off)


def read_padded(read: Callable[[Window], Float32], extent: Window, window: Window) -> Float32:
    """Any window from a reader that stops at ``extent``, with NaN beyond that."""
    inside = overlap(window, extent)
    if inside == window:
        return read(window)
    values = missing(window)
    if inside:
        values[within(inside, window)] = read(inside)
    return values


def columns_around(grid: GeoBox) -> float:
    """How many columns make one turn around the Earth, or 0 if the columns do not come around."""
    return period_of(grid.crs) / abs(grid.affine.a) if grid.axis_aligned else 0.0


def shifted_east(grid: GeoBox, shift: float) -> GeoBox:
    """The grid with ``shift`` added to its x."""
    return GeoBox(grid.shape, Affine.translation(shift, 0) @ grid.affine, grid.crs)


def parts_around(grid: GeoBox, window: Window) -> list[tuple[Window, Window]]:
    """The parts of a window that lie on a grid, in its own turn around the Earth or in another.

    Each is given twice: where it lies in the window's columns, and where it lies on the grid.
    """
    shifts = shifts_onto(window.toranges()[1], (0, grid.width), round(columns_around(grid)))
    found = ((int(cols), overlap(moved(window, 0, int(cols)), whole(grid))) for cols in shifts)
    return [(moved(part, 0, -cols), part) for cols, part in found if part]


def overlap_around(grid: GeoBox, window: Window) -> Window | None:
    """The smallest part of a window that holds all that :func:`read_around` can find in it."""
    parts = [part for part, _ in parts_around(grid, window)]
    return union(*parts) if parts else None


def read_around(read: Callable[[Window], Float32], grid: GeoBox, window: Window) -> Float32:
    """Any window from the reader of a grid. Columns come around the Earth, and the rest is NaN."""
    if overlap(window, whole(grid)) == window:
        return read(window)
    values = missing(window)
    for part, own in reversed(parts_around(grid, window)):
        values[within(part, window)] = read(own)
    return values


def parse_crs(crs: Any) -> pyproj.CRS:
    """Read a CRS as a user gives it: an EPSG code, a PROJ string or WKT."""
    try:
        parsed = pyproj.CRS.from_user_input(crs)
    except pyproj.exceptions.CRSError:
        raise GeosocError(f"'{crs}' is not a known CRS. Give one like EPSG:32633.") from None
    if not (parsed.is_geographic or parsed.is_projected):
        raise GeosocError(f"'{crs}' is neither a geographic nor a projected CRS.")
    return parsed


def crs_of(grid: GeoBox) -> CRS:
    """A grid's CRS. Rasters and arrays that have none are refused on opening."""
    assert grid.crs is not None
    return grid.crs


def crs_name(crs: Any) -> str:
    """A short name for messages, such as ``EPSG:32633``."""
    parsed = pyproj.CRS.from_user_input(str(crs))
    authority = parsed.to_authority()
    if authority:
        return ":".join(authority)
    operation = parsed.coordinate_operation
    return operation.method_name if parsed.name == "unknown" and operation else parsed.name


@lru_cache(maxsize=64)
def _transformer(source: str, target: str) -> pyproj.Transformer:
    return pyproj.Transformer.from_crs(source, target, always_xy=True)


def transform_points(x: ArrayLike, y: ArrayLike, source: Any, target: Any) -> tuple[Float64, ...]:
    """Carry points from one CRS to another. Points that have no place there become infinite."""
    x, y = np.asarray(x, np.float64), np.asarray(y, np.float64)
    if str(source) == str(target):
        return x, y
    # pyproj takes a one-element array for a scalar, so such a point goes as a list.
    flat = (x.ravel().tolist(), y.ravel().tolist()) if x.size == 1 else (x.ravel(), y.ravel())
    moved = _transformer(str(source), str(target)).transform(*flat)
    return tuple(np.reshape(axis, x.shape) for axis in moved)


def pixel_centres(
    grid: GeoBox, rows: ArrayLike, cols: ArrayLike, crs: Any = None
) -> tuple[Float64, ...]:
    """The x and y of pixels' centres, in ``crs`` or else the grid's."""
    rows, cols = np.broadcast_arrays(rows, cols)
    x, y = grid.affine @ (cols + 0.5, rows + 0.5)
    return transform_points(x, y, grid.crs, crs or grid.crs)


def grid_coordinates(grid: GeoBox, x: ArrayLike, y: ArrayLike, crs: Any) -> tuple[Float64, Float64]:
    """The x and y of points in the grid's CRS, in the turn around the Earth nearest to the grid."""
    x, y = transform_points(x, y, crs, grid.crs)
    if not (period := period_of(grid.crs)):
        return x, y
    middle, _ = grid.affine @ (grid.width / 2, grid.height / 2)
    hair = _HAIR_PIXELS * abs(grid.affine.determinant) ** 0.5
    if crs_of(grid).geographic:  # A pole lies in the last row, and not beyond it.
        y = np.where(np.abs(np.abs(y) - period / 4) < hair, y - np.sign(y) * 10 * hair, y)
    return nearest_turn(x, middle - hair / 2, period), y


def pixel_positions(grid: GeoBox, x: ArrayLike, y: ArrayLike, crs: Any) -> tuple[Float64, Float64]:
    """Fractional rows and columns of points in ``crs``; pixel (0, 0) spans 0 to 1.

    A longitude may be written in any turn: 181 and -179 give the same column.
    """
    with np.errstate(invalid="ignore"):
        cols, rows = ~grid.affine @ grid_coordinates(grid, x, y, crs)
    return rows, cols


def lattice_points(grid: GeoBox, window: Window, count: int, crs: Any) -> tuple[Float64, ...]:
    """The x and y in ``crs`` of ``count`` by ``count`` points, from edge to edge of a window."""
    rows, cols = (np.linspace(first, end, count) - 0.5 for first, end in window.toranges())
    return pixel_centres(grid, rows[:, None], cols, crs)


def is_on_earth(grid: GeoBox) -> bool:
    """Whether all of a grid has a place. A world map's corners and interruptions have none."""
    return bool(np.isfinite(lattice_points(grid, whole(grid), 65, LONLAT)).all())


def local_metric_crs(lon: float, lat: float) -> str:
    """An equal-area CRS in metres around a place, in which distances are nearly true."""
    return f"+proj=laea +lon_0={round(lon, 6)} +lat_0={lat:.2f} +datum=WGS84 +units=m +no_defs"


def pixel_metres(grid: GeoBox) -> tuple[float, float]:
    """The width and height on the ground of the pixel at the grid's middle.

    If the middle has no place on Earth, they are the medians of pixels from all over the grid.
    """
    sides = _sides(grid, np.array([0.5]))
    if np.isnan(sides).any():
        sides = _sides(grid, np.linspace(0, 1, 65))
        sides = sides[:, ~np.isnan(sides).any(axis=0)]
    if not sides.size:
        west, south, east, north = grid.boundingbox
        raise GeosocError(
            f"A raster that spans x {west:g} to {east:g} and y {south:g} to {north:g} has no place "
            f"on Earth in {crs_name(grid.crs)}. Check its CRS."
        )
    width, height = np.median(sides, axis=1)
    return float(width), float(height)


def _sides(grid: GeoBox, shares: Float64) -> Float64:
    """The widths and heights in metres of pixels at these shares of the way down and across."""
    rows, cols = np.meshgrid(shares * (grid.height - 1), shares * (grid.width - 1))
    down, right = np.array([[0, -0.5, 0, 0.5], [-0.5, 0, 0.5, 0]])[:, :, None]
    lon, lat = pixel_centres(grid, rows.ravel() + down, cols.ravel() + right, LONLAT)
    return np.asarray(WGS84.inv(lon[:2], lat[:2], lon[2:], lat[2:])[2])


def cell_areas(grid: GeoBox, rows: ArrayLike, cols: ArrayLike) -> Float64:
    """True areas of cells in m², as half the cross product of their diagonals in space."""
    rows, cols = np.asarray(rows), np.asarray(cols)

    def corner(down: float, right: float) -> Float64:
        lon, lat = np.radians(pixel_centres(grid, rows + down, cols + right, LONLAT))
        radius = WGS84.a / np.sqrt(1 - WGS84.es * np.sin(lat) ** 2)
        ring, height = radius * np.cos(lat), radius * (1 - WGS84.es) * np.sin(lat)
        return np.stack([ring * np.cos(lon), ring * np.sin(lon), height], axis=-1)

    diagonals = corner(0.5, 0.5) - corner(-0.5, -0.5), corner(0.5, -0.5) - corner(-0.5, 0.5)
    return np.linalg.norm(np.cross(*diagonals), axis=-1) / 2


def pixel_areas(grid: GeoBox, window: Window) -> Float64:
    """The true areas in m² of a window's pixels. They change slowly, so most are interpolated."""
    step = max(_AREA_STEP_METRES / max(pixel_metres(grid)), 1)
    knots, spreads = [], []
    for first, end in window.toranges():
        known = np.linspace(first, end - 1, int(np.ceil((end - 1 - first) / step)) + 1)
        knots.append(known)
        spreads.append([np.interp(np.arange(first, end), known, one) for one in np.eye(len(known))])
    with np.errstate(invalid="ignore"):
        areas = cell_areas(grid, knots[0][:, None], knots[1][None, :])
        if 0 < np.isnan(areas).mean() < 1:  # The edge of the world runs through the window.
            return np.nan_to_num(cell_areas(grid, *np.ogrid[window.toslices()]))
    return np.transpose(spreads[0]) @ np.nan_to_num(areas) @ np.array(spreads[1])


def lonlat_bounds(grid: GeoBox) -> tuple[float, float, float, float]:
    """West, south, east and north. West exceeds east across the antimeridian."""
    if not is_on_earth(grid):
        lon, lat = lattice_points(grid, whole(grid), 65, LONLAT)
        bounds = bounds_of_lattice(lon, lat, 360)
        west, south, east, north = bounds.clip([-540, -90] * 2, [540, 90] * 2).tolist()
        west, east = nearest_turn([west, east], 0, 360) if east - west < 360 else (-180, 180)
        return float(west), south, float(east), north
    transformer = _transformer(str(grid.crs), LONLAT)
    return transformer.transform_bounds(*grid.boundingbox.bbox, densify_pts=21)


def describe_extent(grid: GeoBox) -> str:
    """The grid's place on Earth, for messages."""
    return describe_bounds(*lonlat_bounds(grid))


def describe_bounds(west: float, south: float, east: float, north: float) -> str:
    """A box in degrees, for messages."""
    return f"longitude {west:.3f} to {east:.3f}, latitude {south:.3f} to {north:.3f}"


def rounded_metres(size: float) -> str:
    """A pixel's size to three digits, for messages."""
    return f"{float(f'{size:.3g}'):g}"


def describe_grid(grid: GeoBox) -> str:
    """Size, resolution and CRS in one phrase."""
    width, height = map(rounded_metres, pixel_metres(grid))
    sides = width if width == height else f"{width} × {height}"
    return f"{grid.width:,} × {grid.height:,} pixels of about {sides} m, {crs_name(grid.crs)}"
