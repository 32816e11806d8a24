"""The size and direction of a lattice's cells on the ground, in any CRS."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from affine import Affine
from odc.geo.geobox import GeoBox
from rasterio.windows import Window

from geosoc.core.arrays import Float32, Float64
from geosoc.covariates.terrain.cells import STEPS, coarser, nearest_known
from geosoc.grid import LONLAT, WGS84, moved, parse_crs, pixel_centres

#: Cells between the places at which the ground is measured. Fine cells may be four times as many.
SPACING = 32
_SPACING_METRES = 32_000

# UTM and national grids are this close to true scale. Their metres are used as they are, so that
# slopes equal those of any GIS.
_TRUE_SCALE_WITHIN = 0.002


@dataclass(frozen=True)
class Ground:
    """Gives *strides*: the metres east and north that one column, and one row, cover.

    Strides have the shape (east or north, column or row, rows, columns). North is true north.
    """

    grid: GeoBox
    #: The cells that exist. The ground is never measured outside them.
    extent: Window
    #: The strides in the map's own axes, if its scale is true.
    nominal: Float64 | None

    def strides(self, window: Window) -> Float32:
        """The strides of every cell in a window."""
        return self._spread(self.strides_at, window)

    def cells_per_metre(self, window: Window) -> Float32:
        """The inverse of the strides: columns and rows, per metre east and per metre north."""

        def inverted(rows: Float64, cols: Float64) -> Float32:
            (a, b), (c, d) = strides = self.strides_at(rows, cols)
            return np.array([[d, -b], [-c, a]]) / signed_areas(strides)

        return self._spread(inverted, window)

    def coarser(self, factor: int, top: int, left: int) -> "Ground":
        """The ground under blocks of cells, of which block (0, 0) starts at ``top``, ``left``."""
        affine = self.grid.affine @ Affine.translation(left, top) @ Affine.scale(factor)
        return Ground(
            GeoBox(self.grid.shape, affine, self.grid.crs),
            coarser(moved(self.extent, -top, -left), factor, factor),
            None if self.nominal is None else self.nominal * factor,
        )

    def strides_at(self, rows: Float64, cols: Float64) -> Float32:
        """The strides at every pair of ``rows`` and ``cols``."""
        strides = _measure(self.grid, rows, cols)
        if self.nominal is not None:
            (xx, xy), (yx, yy) = np.einsum("ik...,kj->ij...", strides, np.linalg.inv(self.nominal))
            turn = np.arctan2(yx - xy, xx + yy)
            rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
            strides = np.einsum("ik...,kj->ij...", rotation, self.nominal)
        return strides.astype(np.float32)

    @cached_property
    def _spacing(self) -> int:
        """Where the map's scale is true, only north turns, and slowly."""
        if self.nominal is None:
            return SPACING
        return int(np.clip(_SPACING_METRES / np.abs(self.nominal).max(), SPACING, 4 * SPACING))

    def _spread(self, measure: Callable[[Float64, Float64], Float32], window: Window) -> Float32:
        """Measure at every so many rows and columns, and interpolate for a window's cells."""
        cells, step = [np.arange(*span) for span in window.toranges()], self._spacing
        rows, cols = (
            np.unique(np.arange(axis[0] // step, axis[-1] // step + 2) * step).clip(a, b)
            for axis, (a, b) in zip(cells, _last_included(self.extent), strict=True)
        )
        down, across = (
            np.array([np.interp(axis, nodes, own) for own in np.eye(len(nodes))], np.float32)
            for axis, nodes in zip(cells, (rows, cols), strict=True)
        )
        return down.T @ (measure(rows, cols) @ across)


def survey_ground(grid: GeoBox, extent: Window, used: Window) -> Ground:
    """Describe the ground under ``extent``, judging the map's scale on the part that is used."""
    crs = parse_crs(str(grid.crs))
    if crs.is_projected:
        nominal = (
            np.array(grid.affine.column_vectors[:2]).T * crs.axis_info[0].unit_conversion_factor
        )
        rows, cols = (np.linspace(first, last, 5) for first, last in _last_included(used))
        scale = np.einsum("ik...,kj->...ij", _measure(grid, rows, cols), np.linalg.inv(nominal))
        stretch = np.linalg.svd(scale, compute_uv=False)
        if np.abs(stretch - 1).max() < _TRUE_SCALE_WITHIN and (np.linalg.det(scale) > 0).all():
            return Ground(grid, extent, nominal)
    return Ground(grid, extent, None)


def distances(strides: Float32) -> Float32:
    """Metres to the first four neighbours. The other four are as far, in reverse order."""
    offsets = (strides[:, 1] * int(down) + strides[:, 0] * int(right) for down, right in STEPS[:4])
    return np.array([np.sqrt(east**2 + north**2) for east, north in offsets])


def signed_areas(strides: Float32) -> Float32:
    """Cells' areas in m², negative where rows run southwards."""
    return strides[0, 0] * strides[1, 1] - strides[0, 1] * strides[1, 0]


def _last_included(window: Window) -> list[tuple[int, int]]:
    return [(start, stop - 1) for start, stop in window.toranges()]


def _measure(grid: GeoBox, rows: Float64, cols: Float64) -> Float64:
    """Strides as chords in space, which hold across the antimeridian and at the poles."""
    down, right = np.array([[0, 0, 0, 0.25, -0.25], [0, 0.25, -0.25, 0, 0]])[:, :, None, None]
    with np.errstate(invalid="ignore"):
        lon, lat = np.radians(pixel_centres(grid, rows[:, None] + down, cols + right, LONLAT))
        radius = WGS84.a / np.sqrt(1 - WGS84.es * np.sin(lat) ** 2)
        ring, z = radius * np.cos(lat), radius * (1 - WGS84.es) * np.sin(lat)
        east, outwards = ring * np.sin(lon - lon[0]), ring * np.cos(lon - lon[0])
        position = np.array([east, z * np.cos(lat[0]) - outwards * np.sin(lat[0])])
    strides = 2 * (position[:, 1::2] - position[:, 2::2])
    # The corners of some world maps lie off the Earth.
    known = np.isfinite(strides).all(axis=(0, 1))
    return strides if known.all() else strides[:, :, *nearest_known(known)]
