"""Polygons as pixels, at a cost that follows the edges beside a block, and not all of them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import shapely
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox
from rasterio.windows import Window

from geosoc.core.arrays import Float32, Float64
from geosoc.grid import BLOCK, missing, tiles_of, within
from geosoc.io.projecting import onto_grid, polygon_parts

if TYPE_CHECKING:
    import geopandas as gpd

Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Edges:
    """The edges of polygons on a grid, in its rows and columns.

    Attributes
    ----------
    cols, rows
        The vertices of all rings. Edge ``n`` runs from vertex ``n`` to the next.
    by_strip
        For each row of blocks, the edges that cross a row of its pixels' centres, and the polygon
        that each belongs to.
    lefts, rights, values
        Each polygon's extent in columns, and its value.
    """

    cols: Float64
    rows: Float64
    by_strip: list[tuple[Indices, Indices]]
    lefts: Float64
    rights: Float64
    values: Float32

    @classmethod
    def of(cls, shapes: "gpd.GeoSeries", grid: GeoBox) -> "Edges":
        """The edges of shapes in any CRS. Their index holds their values."""
        placed = onto_grid(shapes.to_numpy(), shapes.crs or grid.crs, grid)
        polygons, shape_of = polygon_parts(placed)
        rings, polygon_of = shapely.get_rings(polygons, return_index=True)
        counts = shapely.get_num_coordinates(rings)
        with np.errstate(invalid="ignore"):
            cols, rows = ~grid.affine @ tuple(shapely.get_coordinates(rings).T)
        owner = polygon_of.repeat(counts)
        lefts, rights = np.full((2, len(polygons)), [[np.inf], [-np.inf]])
        np.minimum.at(lefts, owner, cols)
        np.maximum.at(rights, owner, cols)
        below = _next_row(np.nan_to_num(rows).clip(0, grid.height))
        first, end = np.minimum(below[:-1], below[1:]), np.maximum(below[:-1], below[1:])
        # No edge joins two rings. A polygon with a vertex that has no place in the CRS is left out.
        end[counts.cumsum()[:-1] - 1] = 0
        edges = np.flatnonzero((first < end) & np.isfinite(rights - lefts)[owner[:-1]])
        which, strips = _ranges(first[edges] // BLOCK, (end[edges] - 1) // BLOCK + 1)
        order = np.argsort(strips, kind="stable")
        breaks = np.searchsorted(strips[order], np.arange(1, grid.height / BLOCK))
        by_strip = [(some, owner[some]) for some in np.split(edges[which[order]], breaks)]
        values = shapes.index.to_numpy(np.float32)[shape_of]
        return cls(cols, rows, by_strip, lefts, rights, values)

    def burn(self, window: Window, outside: float = np.nan) -> Float32:
        """Give each pixel the value of the last shape that holds its centre."""
        values = missing(window)
        for tile in tiles_of(window):
            starts, ends, polygons = self._spans(tile)
            # Between two cuts, all pixels lie in the same polygons.
            cuts = np.sort(np.concatenate([starts, ends, [0, tile.height * tile.width]]))
            span, run = _ranges(np.searchsorted(cuts, starts), np.searchsorted(cuts, ends))
            last = np.full(len(cuts) - 1, -1)
            np.maximum.at(last, run, polygons[span])
            runs = np.full(len(last), outside, np.float32)
            runs[last >= 0] = self.values[last[last >= 0]]
            values[within(tile, window)] = runs.repeat(np.diff(cuts)).reshape(tile.height, -1)
        return values

    def _spans(self, tile: Window) -> tuple[Indices, Indices, Indices]:
        """The stretches of a tile's rows, as flat indices, that lie in a polygon, and in which."""
        (top, bottom), (left, right) = tile.toranges()
        edges, polygons = self.by_strip[top // BLOCK]
        is_near = ((self.lefts < right) & (self.rights > left))[polygons]
        edges, polygons = edges[is_near], polygons[is_near]
        # Taken from the top down, an edge that two polygons share is the same for both.
        rises = self.rows[edges] > self.rows[edges + 1]
        upper, lower = edges + rises, edges + ~rises
        x, y = self.cols[upper], self.rows[upper]
        slope = (self.cols[lower] - x) / (self.rows[lower] - y)
        edge, row = _ranges(*(_next_row(end.clip(top, bottom)) for end in (y, self.rows[lower])))
        col = np.floor(x[edge] + (row + 0.5 - y[edge]) * slope[edge] + 0.5).clip(left, right)
        pixel = (row - top) * tile.width + col.astype(np.intp) - left
        # In order along its rows, a polygon's crossings lead in and out by turns.
        size = tile.height * tile.width + 1
        polygons, pixel = np.divmod(np.sort(polygons[edge] * size + pixel), size)
        return pixel[::2], pixel[1::2], polygons[::2]


def _next_row(positions: Float64) -> Indices:
    """The first row whose centres lie at or below each position."""
    return np.ceil(positions - 0.5).astype(np.intp)


def _ranges(starts: Indices, ends: Indices) -> tuple[Indices, Indices]:
    """For every number in several ranges: which range it is in, and the number."""
    counts = ends - starts
    which = np.arange(len(counts)).repeat(counts)
    return which, np.arange(len(which)) + (ends - counts.cumsum())[which]
