"""Files in strips, of which every block in a row needs the same ones.

Where those are too many for the cache, they are decoded once, into the scratch folder.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from odc.geo.geobox import GeoBox
from rasterio.windows import Window

from geosoc.core.arrays import Float32
from geosoc.covariates.native import window_under
from geosoc.covariates.source import Job
from geosoc.grid import BLOCK, missing, moved, overlap, read_around, subgrid, whole, within
from geosoc.io.rasters import Pixels, Raster
from geosoc.io.rasters.decoding import CACHE_BYTES
from geosoc.io.warp import coarsening, native_window, warp


def row_bytes(bands: Sequence[Pixels], grid: GeoBox) -> int:
    """About how much of the cache one row of blocks needs, for the bands of one source."""
    first = bands[0]
    if isinstance(first, _Decoded) or not (under := native_window(first.grid, grid, whole(grid))):
        return 0
    (rows, cols), size = (BLOCK, BLOCK), np.float32().itemsize
    if isinstance(first, Raster):
        (rows, cols), size = first.layout.chunk, np.dtype(first.dtype).itemsize
    height = min(BLOCK * coarsening(first.grid, grid)[1] + rows, under.height)
    return math.ceil(height * max(under.width, cols) * size * len(bands))


def decoded_if_needed(bands: Sequence[Pixels], job: Job) -> Sequence[Pixels]:
    """The bands of one source, in a form that no block has to decode again."""
    first = bands[0]
    in_strips = isinstance(first, Raster) and first.layout.chunk[1] >= first.grid.width
    if (
        not in_strips
        or job.grid.width <= 2 * BLOCK
        or row_bytes(bands, job.grid) < 0.8 * CACHE_BYTES
    ):
        return bands
    rasters = [band for band in bands if isinstance(band, Raster)]
    under = window_under(job.grid, first.grid, rasters[0].name)
    job.check_room(under.height * under.width * len(bands))
    rows = max(1, CACHE_BYTES // 8 // (first.grid.width * len(bands) * np.float32().itemsize))
    copy = partial(_copy, rasters, under, rows, job.scratch)
    job.compute.run(copy, range(0, under.height, rows), "Decoding strips")
    grid = subgrid(first.grid, under)
    return [_Decoded(grid, job.scratch, rows, band) for band in range(len(bands))]


def _copy(rasters: Sequence[Raster], under: Window, rows: int, folder: Path, top: int) -> None:
    strip = Window(0, top, under.width, min(rows, under.height - top))
    placed = moved(strip, under.row_off, under.col_off)
    np.save(folder / f"{top}.npy", [read_around(r.read_native, r.grid, placed) for r in rasters])


@dataclass(frozen=True)
class _Decoded:
    """One band of the arrays in a folder, each of which holds so many ``rows``."""

    grid: GeoBox
    folder: Path
    rows: int
    band: int

    def read(
        self, grid: GeoBox, window: Window, method: str | None = None, *, classes: bool = False
    ) -> Float32:
        return warp(self._read_native, self.grid, grid, window, method, classes=classes)

    def _read_native(self, window: Window) -> Float32:
        values, (first, end) = missing(window), window.toranges()[0]
        for top in range(first // self.rows * self.rows, end, self.rows):
            strip = Window(0, top, self.grid.width, self.rows)
            if part := overlap(strip, window):
                stored = np.load(self.folder / f"{top}.npy", mmap_mode="r")[self.band]
                values[within(part, window)] = stored[within(part, strip)]
        return values
