"""The cells on which terrain is measured, and the way from them to the stack's grid.

A resampled DEM has facets, ripples and a flattened rim, which derivatives magnify. So terrain is
measured on the DEM's own cells, merged in whole numbers to about the size of the grid's pixels,
and it is the measures that are resampled.
"""

from dataclasses import dataclass

import numpy as np
from affine import Affine
from odc.geo.geobox import GeoBox
from rasterio.windows import Window

from geosoc.core.arrays import Float32, Float64
from geosoc.core.errors import GeosocError
from geosoc.covariates.terrain.cells import STEPS, coarser, fit_plane, shifted
from geosoc.covariates.terrain.dem import check_range
from geosoc.covariates.terrain.ground import Ground, distances, survey_ground
from geosoc.grid import (
    columns_around,
    describe_extent,
    missing,
    moved,
    overlap,
    padded,
    read_around,
    tile_window,
    whole,
)
from geosoc.io.rasters import Mosaic, Pixels, mosaic
from geosoc.io.warp import coarsening, covering, native_window

_READ_SIDE = 2048


@dataclass(frozen=True)
class Lattice:
    """Blocks of a DEM's cells. Cell (0, 0) lies at a corner of the stack's grid."""

    dem: Pixels
    #: The DEM's row and column at which cell (0, 0) starts.
    origin: tuple[int, int]
    #: The DEM's rows and columns to a cell.
    merged: tuple[int, int]
    #: The cells under the stack's grid.
    used: Window
    ground: Ground

    @property
    def cell_metres(self) -> tuple[float, float]:
        """The height and width of the middle cell."""
        used = self.used
        middle = Window(used.col_off + used.width // 2, used.row_off + used.height // 2, 1, 1)
        _, height, _, width = distances(self.ground.strides(middle)).ravel().tolist()
        return height, width

    @property
    def cell_side(self) -> float:
        """The side in metres of a square as large as the middle cell."""
        return float(np.sqrt(np.prod(self.cell_metres)))

    def around(self, cells: int) -> Window:
        """The used cells, with as much of a margin as the DEM has."""
        return overlap(padded(self.used, cells), self.ground.extent) or self.used

    def heights(self, window: Window) -> Float32:
        """Heights in metres, with NaN where the DEM has none."""
        if self.merged == (1, 1):
            return self._read(window)
        values = missing(window)
        local = moved(window, -window.row_off, -window.col_off)
        for part in tile_window(local, max(4, _READ_SIDE // max(self.merged))):
            cells = self._read(padded(moved(part, window.row_off, window.col_off), 1))
            values[part.toslices()] = _merge(cells, *self.merged)
        return values

    def _read(self, window: Window) -> Float32:
        (top, left), (rows, cols), native = self.origin, self.merged, self.dem.grid
        top, left = top + window.row_off * rows, left + window.col_off * cols
        wanted = Window(left, top, window.width * cols, window.height * rows)
        # Only tiles on other cells are resampled. Bilinear heights would have facets.
        values = read_around(lambda part: self.dem.read(native, part, "cubic"), native, wanted)
        check_range(values, "The DEM")
        return values


def lattice_under(grid: GeoBox, dem: Pixels) -> Lattice:
    """Choose the cells on which to measure the terrain of ``grid``."""
    dem = _led_by_tiles_under(grid, dem)
    native = dem.grid
    across, down = (max(1, round(span)) for span in coarsening(native, grid))
    used = None
    if cover := covering(native, grid, whole(grid), 65, 1e-3):
        top, left, turn = cover.row_off, cover.col_off, round(columns_around(native))
        beyond = turn if native.width >= turn else 0
        extent = Window(-left - beyond, -top, native.width + 2 * beyond, native.height)
        extent = coarser(extent, down, across)
        used = overlap(coarser(moved(cover, -top, -left), down, across), extent)
    if used is None:
        raise GeosocError(
            f"The DEM ({describe_extent(native)}) lies outside the grid ({describe_extent(grid)}). "
            "Give DEM tiles that cover the region."
        )
    affine = native.affine @ Affine.translation(left, top) @ Affine.scale(across, down)
    frame = GeoBox((used.row_off + used.height, used.col_off + used.width), affine, native.crs)
    return Lattice(dem, (top, left), (down, across), used, survey_ground(frame, extent, used))


def _led_by_tiles_under(grid: GeoBox, dem: Pixels) -> Pixels:
    """Finer tiles that lie elsewhere must not decide the cells on which the grid is measured."""
    if not isinstance(dem, Mosaic) or len(dem.groups) == 1:
        return dem
    groups = [[tile for tile, _ in group.placed] for group in dem.groups]
    groups.sort(key=lambda tiles: not any(native_window(t.grid, grid, whole(grid)) for t in tiles))
    return mosaic([tile for tiles in groups for tile in tiles])


def _merge(cells: Float32, rows: int, cols: int) -> Float32:
    """Heights at the centres of blocks of cells, less a margin of one block.

    The mean of a block with a hole is the height of a point off its centre. It is carried to the
    centre along the plane through the neighbouring blocks.
    """

    def by_row(values: Float32) -> Float64:
        return values.reshape(-1, rows, values.shape[1]).sum(1, dtype=np.float64)

    def by_col(values: Float64) -> Float64:
        return values.reshape(len(values), -1, cols).sum(2)

    known = ~np.isnan(cells)
    if known.all():
        return shifted(by_col(by_row(cells)) / (rows * cols), 1).astype(np.float32)
    down, right = (
        (np.arange(size, dtype=np.float32) % count + 0.5) / count - 0.5
        for size, count in zip(cells.shape, (rows, cols), strict=True)
    )
    parts = (known, np.where(known, cells, 0), known * down[:, None], known * right)
    count, *sums = (by_col(by_row(part)) for part in parts)
    with np.errstate(invalid="ignore"):
        centroids = np.array(sums) / count
    heights, down, right = shifted(centroids, 1)
    holed = shifted((count > 0) & (count < rows * cols), 1)
    own = shifted(centroids, 1)[:, holed]
    offsets = [shifted(centroids, 1, *step)[:, holed] - own for step in STEPS]
    rise, further_down, further_right = np.stack(offsets, axis=1)
    plane = fit_plane(STEPS[:, :1] + further_down, STEPS[:, 1:] + further_right, rise)
    heights[holed] -= plane[0] * down[holed] + plane[1] * right[holed]
    return heights.astype(np.float32)
