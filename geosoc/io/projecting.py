"""Polygons carried to another CRS or onto a grid, whole, wherever the map of the world is cut.

An edge is straight in its own CRS, so vertices are added before it is projected. A ring that the
projection tears, at the antimeridian, a pole or an interruption, is mended. Shapes come and go as
arrays of shapely's geometries, and a vertex that has no place in a CRS becomes infinite.
"""

from functools import partial
from typing import Any, TypeAlias

import numpy as np
import shapely
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox

from geosoc.core.arrays import Float64, Mask
from geosoc.grid import LONLAT, lattice_points, padded, parse_crs, transform_points, whole
from geosoc.longitudes import (
    bounds_of_lattice,
    nearest_turn,
    period_of,
    shifts_onto,
    shifts_together,
    unwrapped,
)

Shapes: TypeAlias = NDArray[Any]

_EDGES_ACROSS = 200
# An edge that a projection stretches this many times more than the median edge may be torn.
_SUSPECT_STRETCH = 3
_CUT_DEGREES = 1e-7


def valid_polygons(shapes: Any) -> Any:
    """Shapes as valid polygons, without any lines or points."""
    return shapely.make_valid(shapes, method="structure", keep_collapsed=False)


def polygon_parts(shapes: Shapes) -> tuple[Shapes, NDArray[np.intp]]:
    """The single polygons in any shapes, nested collections included, and the shape of each."""
    parts, owners = shapely.get_parts(shapes, return_index=True)
    while (shapely.get_type_id(parts) > shapely.GeometryType.POLYGON).any():
        parts, within = shapely.get_parts(parts, return_index=True)
        owners = owners[within]
    kept = (shapely.get_type_id(parts) == shapely.GeometryType.POLYGON) & ~shapely.is_empty(parts)
    return parts[kept], owners[kept]


def joined(parts: Shapes, owners: NDArray[np.intp], count: int) -> Shapes:
    """So many valid shapes, each from the polygons in the ``parts`` that it owns."""
    order = np.argsort(owners, kind="stable")
    polygons, within = polygon_parts(parts[order])
    shapes = np.full(count, shapely.MultiPolygon(), object)
    if len(polygons):
        shapely.multipolygons(polygons, indices=owners[order][within], out=shapes)
    return np.asarray(valid_polygons(shapes))


def together(shapes: Shapes, period: float) -> Shapes:
    """The shapes with their parts moved by whole turns, so that the two sides of 180° meet."""
    if not period or not len(shapes) or not np.ptp(shapely.total_bounds(shapes)[::2]) > period / 2:
        return shapes
    parts, owners = polygon_parts(shapes)
    wests, _, easts, _ = shapely.bounds(parts).T
    shifts = shifts_together(wests, easts, period)
    changed = np.isin(np.arange(len(shapes)), owners[shifts != 0])
    some = changed[owners]
    moved = joined(_shifted(parts[some], shifts[some]), owners[some], len(shapes))
    return np.where(changed, moved, shapes)


def into_turn(shapes: Shapes, middle: float, period: float) -> Shapes:
    """The shapes within half a turn of ``middle``. Those that lie across its ends are cut there."""
    west, east = middle - period / 2, middle + period / 2
    bounds = shapely.bounds(shapes)
    is_beyond = (bounds[:, 0] < west - 1e-12 * period) | (bounds[:, 2] > east + 1e-12 * period)
    is_beyond &= np.isfinite(bounds).all(axis=1)
    if not (period and is_beyond.any()):
        return shapes
    shapes, others = shapes.copy(), shapes[is_beyond]
    span = bounds[is_beyond, 0].min(), bounds[is_beyond, 2].max()
    shifts = shifts_onto(span, (west, east), period)
    box = shapely.box(west, -np.finfo("f4").max, east, np.finfo("f4").max)
    pieces = [_clipped(_shifted(others, shift), box) for shift in shifts]
    owners = np.tile(np.arange(len(others)), len(shifts))
    shapes[is_beyond] = joined(np.concatenate(pieces), owners, len(others))
    return shapes


def in_every_turn(shape: shapely.Geometry, bounds: Float64, period: float) -> shapely.Geometry:
    """A shape, repeated in each turn around the Earth in which it reaches the x of ``bounds``."""
    shifts = shifts_onto(shape.bounds[::2], (bounds[0], bounds[2]), period)
    if not shifts.any():
        return shape
    return shapely.union_all(valid_polygons(_shifted(np.full(len(shifts), shape), shifts)))


def project(shapes: Shapes, source: Any, target: Any) -> Shapes:
    """Carry polygons to another CRS. If its x is periodic, they may come to lie in any turn."""
    if not len(shapes) or str(source) == str(target) or parse_crs(str(source)) == str(target):
        return shapes
    shapes = together(shapes, period_of(source))
    west, south, east, north = shapely.total_bounds(shapes)
    if not 0 < (longest := max(east - west, north - south) / _EDGES_ACROSS) < np.inf:
        return _carried(shapes, source, target)
    dense = shapely.segmentize(shapes, longest)
    projected = _carried(dense, source, target)
    own, period = shapely.get_coordinates(dense), period_of(target)
    with np.errstate(invalid="ignore", divide="ignore"):
        steps = np.diff(shapely.get_coordinates(projected), axis=0)
        stretch = np.hypot(*steps.T) / np.hypot(*np.diff(own, axis=0).T)
    if not (known := np.isfinite(stretch)).any():
        return projected
    if period:
        is_suspect = np.abs(steps[:, 0]) > period / 2
    else:
        is_suspect = stretch > _SUSPECT_STRETCH * np.median(stretch[known])
    if not is_suspect.any():
        return projected
    owners, is_edge = _rings(dense)
    is_placed = np.isfinite(shapely.bounds(projected)).all(axis=1)
    edges = np.flatnonzero(is_suspect & is_edge & is_placed[owners[1:]])
    if period:
        for at in np.unique(owners[edges]):
            projected[at] = mended(projected[at], target)
        return projected
    is_torn, meridians = _tears(own[edges], own[edges + 1], source, target)
    for at in np.unique(torn := owners[edges[is_torn]]):
        cut = _cut_along(project(dense[[at]], source, LONLAT), np.unique(meridians[torn == at]))
        projected[[at]] = _carried(cut, LONLAT, target)
    return projected


def mended(shape: shapely.Geometry, crs: Any) -> shapely.Geometry:
    """A shape in a periodic CRS, each of whose edges is taken the short way around the Earth."""
    period = period_of(crs)

    def area_within(ring: shapely.LinearRing) -> shapely.Geometry:
        x, y = shapely.get_coordinates(ring).T
        x = unwrapped(x, period)
        if abs(x[-1] - x[0]) > period / 2:  # The ring goes around a pole: the nearer one.
            side = np.sign(np.sum((y[1:] + y[:-1]) * np.diff(x)) / (x[-1] - x[0])) or 1
            pole = side * period / 4
            if not parse_crs(str(crs)).is_geographic:
                pole = float(transform_points(0, side * (90 - _CUT_DEGREES), LONLAT, crs)[1])
            # It is closed from its vertex nearest to the pole, so that no other edge is crossed.
            first = np.argmax(side * y[:-1])
            x = np.concatenate([x[first:-1], x[: first + 1] + x[-1] - x[0]])
            y = np.concatenate([y[first:-1], y[: first + 1]])
            x, y = np.append(x, [x[-1], x[0]]), np.append(y, [pole, pole])
        return into_turn(valid_polygons([shapely.Polygon(np.c_[x, y])]), 0, period)[0]

    parts = []
    for polygon in polygon_parts(np.array([shape]))[0]:
        shell, *holes = map(area_within, shapely.get_rings(polygon))
        parts.append(shell - shapely.union_all(holes))
    return joined(np.array(parts), np.zeros(len(parts), np.intp), 1)[0]


def near(shapes: Shapes, crs: Any, grid: GeoBox) -> Shapes:
    """The parts of shapes around a grid. Far parts of the world may have no place in its CRS."""
    x, y = lattice_points(grid, padded(whole(grid), max(grid.shape) // 10 + 1), 33, crs)
    if not (len(shapes) and np.isfinite([x, y]).all()):
        return shapes
    period = period_of(crs)
    around = shapely.box(*bounds_of_lattice(x, y, period))
    boxes = shapely.get_parts(in_every_turn(around, shapely.total_bounds(shapes), period))
    pieces = [_clipped(shapes, box) for box in boxes]
    clipped = pieces[0]
    for piece in pieces[1:]:
        both = np.flatnonzero(~shapely.is_empty(clipped) & ~shapely.is_empty(piece))
        pairs = np.concatenate([clipped[both], piece[both]])
        clipped = np.where(shapely.is_empty(piece), clipped, piece)
        clipped[both] = joined(pairs, np.tile(np.arange(len(both)), 2), len(both))
    return clipped


def onto_grid(shapes: Shapes, crs: Any, grid: GeoBox) -> Shapes:
    """The shapes in the grid's CRS, and in its turn around the Earth."""
    middle, _ = grid.affine @ (grid.width / 2, grid.height / 2)
    return into_turn(project(shapes, crs, grid.crs), middle, period_of(grid.crs))


def _carried(shapes: Shapes, source: Any, target: Any) -> Shapes:
    return np.asarray(shapely.transform(shapes, partial(_carried_points, source, target)))


def _carried_points(source: Any, target: Any, points: Float64) -> Float64:
    return np.stack(transform_points(points[:, 0], points[:, 1], source, target), axis=1)


def _shifted(shapes: Shapes, shifts: Any) -> Shapes:
    each = np.broadcast_to(shifts, len(shapes)).repeat(shapely.get_num_coordinates(shapes))
    return np.asarray(shapely.transform(shapes, lambda points: points + np.outer(each, [1, 0])))


def _clipped(shapes: Shapes, box: shapely.Polygon) -> Shapes:
    bounds, clipped = shapely.bounds(shapes), shapes.copy()
    beyond = ((bounds[:, :2] < box.bounds[:2]) | (bounds[:, 2:] > box.bounds[2:])).any(axis=1)
    clipped[beyond] = shapely.clip_by_rect(shapes[beyond], *box.bounds)
    return clipped


def _rings(shapes: Shapes) -> tuple[NDArray[np.intp], Mask]:
    """The shape that each vertex belongs to, and whether an edge joins it to the next."""
    parts, shape_of = polygon_parts(shapes)
    rings, part_of = shapely.get_rings(parts, return_index=True)
    ring_of = np.arange(len(rings)).repeat(shapely.get_num_coordinates(rings))
    return shape_of[part_of[ring_of]], ring_of[1:] == ring_of[:-1]


def _tears(starts: Float64, ends: Float64, source: Any, target: Any) -> tuple[Mask, Float64]:
    """Which edges the projection tears, and at which longitudes.

    Each edge is halved again and again, keeping the half that is longer in the target. A whole edge
    shrinks to nothing, and a torn one does not.
    """
    carry = partial(_carried_points, source, target)
    is_torn, first, last = np.ones(len(starts), bool), carry(starts), carry(ends)
    for _ in range(36):
        middles = (starts + ends) / 2
        middle = carry(middles)
        before, after = np.hypot(*(middle - first).T), np.hypot(*(last - middle).T)
        takes_first = (before > after)[:, None]
        starts, first = np.where(takes_first, [starts, first], [middles, middle])
        ends, last = np.where(takes_first, [middles, middle], [ends, last])
        is_long = (np.maximum(before, after) > 10) & np.isfinite(before + after)
        is_torn[is_torn] = is_long
        starts, ends, first, last = (points[is_long] for points in (starts, ends, first, last))
    return is_torn, nearest_turn(_carried_points(source, LONLAT, starts)[:, 0], 0, 360).round(8)


def _cut_along(shapes: Shapes, meridians: Float64) -> Shapes:
    """Shapes in degrees, less a hair's breadth along each meridian."""
    shapes = valid_polygons(shapes)
    for meridian in meridians:
        strip = shapely.box(meridian - _CUT_DEGREES, -91, meridian + _CUT_DEGREES, 91)
        shapes = shapely.difference(shapes, in_every_turn(strip, shapely.total_bounds(shapes), 360))
    south, north = shapely.total_bounds(shapes)[1::2]
    return np.asarray(shapely.segmentize(shapes, (north - south) / _EDGES_ACROSS))
