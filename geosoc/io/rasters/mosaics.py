"""Tiles joined into one raster."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from odc.geo.geobox import GeoBox
from rasterio.windows import Window, union

from geosoc.core.arrays import Float32
from geosoc.grid import missing, moved, overlap, shifted_east, subgrid, whole, within
from geosoc.io.rasters.raster import Pixels, Raster
from geosoc.io.warp import aligned_shift, covering, warp
from geosoc.longitudes import period_of, shifts_together


@dataclass(frozen=True)
class _Tiles:
    """Rasters that share one lattice of pixels, joined before resampling so that no seam shows."""

    grid: GeoBox
    placed: tuple[tuple[Raster, Window], ...]

    def read_native(self, window: Window) -> Float32:
        values = missing(window)
        for raster, place in self.placed:
            if part := overlap(window, place):
                piece = raster.read_native(moved(part, -place.row_off, -place.col_off))
                target = values[within(part, window)]
                np.copyto(target, piece, where=np.isnan(target))
        return values


@dataclass(frozen=True)
class Mosaic:
    """Several rasters as one. Where they overlap, the first with a value wins."""

    grid: GeoBox
    groups: tuple[_Tiles, ...]

    def read(
        self, grid: GeoBox, window: Window, method: str | None = None, *, classes: bool = False
    ) -> Float32:
        """See :meth:`Pixels.read`."""
        values = missing(window)
        for group in self.groups:
            part = warp(group.read_native, group.grid, grid, window, method, classes=classes)
            np.copyto(values, part, where=np.isnan(values))
        return values


def mosaic(rasters: Sequence[Raster]) -> Pixels:
    """Join rasters of one quantity. The native grid is the first's, grown to cover them all."""
    if len(rasters) == 1:
        return rasters[0]
    lattices: dict[GeoBox, list[tuple[Raster, Window]]] = {}
    for raster, own in zip(rasters, _side_by_side(rasters), strict=True):
        for first, members in lattices.items():
            if (shift := aligned_shift(first, own)) is not None:
                members.append((raster, moved(whole(own), *shift)))
                break
        else:
            lattices[own] = [(raster, whole(own))]
    groups = []
    for first, members in lattices.items():
        cover = union(*(place for _, place in members))
        placed = tuple((r, moved(place, -cover.row_off, -cover.col_off)) for r, place in members)
        groups.append(_Tiles(subgrid(first, cover), placed))
    grid = groups[0].grid
    for group in groups[1:]:
        if other := covering(grid, group.grid, whole(group.grid), 101, 1e-3):
            grid = subgrid(grid, union(whole(grid), other))
    return Mosaic(grid, tuple(groups))


def _side_by_side(rasters: Sequence[Raster]) -> list[GeoBox]:
    """The tiles' grids, moved by whole turns so that those on both sides of 180° adjoin."""
    grids = [raster.grid for raster in rasters]
    periods = np.array([period_of(grid.crs) for grid in grids])
    wests, _, easts, _ = np.transpose([grid.boundingbox.bbox for grid in grids])
    shifts = np.zeros(len(grids))
    for period in np.unique(periods):
        alike = periods == period
        shifts[alike] = shifts_together(wests[alike], easts[alike], period)
    return list(map(shifted_east, grids, shifts.tolist()))
