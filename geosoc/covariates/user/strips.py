"""Files in strips, of which every block in a row needs the same ones.

If those strips do not fit in the cache, they are decoded once, into the scratch folder.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from odc.geo.geobox import GeoBox
from rasterio.windows import Window

from geosoc.core.arrays import Float32
from geosoc.covariates.native import window_under
from geosoc.covariates.source import Job
from geosoc.covariates.stored import StoredPixels
from geosoc.grid import BLOCK, moved, read_around, subgrid, whole
from geosoc.io.rasters import Pixels, Raster
from geosoc.io.rasters.decoding import CACHE_BYTES
from geosoc.io.warp import coarsening, native_window
from geosoc.tiles.store import TileStore


def row_bytes(bands: Sequence[Pixels], grid: GeoBox) -> int:
    """About how much of the cache one row of blocks needs, for the bands of one source."""
    first = bands[0]
    if isinstance(first, StoredPixels) or not (
        under := native_window(first.grid, grid, whole(grid))
    ):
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
    rasters = [band for band in bands if isinstance(band, Raster)]
    if (
        not in_strips
        or len(rasters) < len(bands)
        or job.grid.width <= 2 * BLOCK
        or row_bytes(bands, job.grid) < 0.8 * CACHE_BYTES
    ):
        return bands
    under = window_under(job.grid, first.grid, rasters[0].name)
    job.check_room(under.height * under.width * len(bands))
    rows = max(1, CACHE_BYTES // 8 // (first.grid.width * len(bands) * np.float32().itemsize))
    grid = subgrid(first.grid, under)
    store = TileStore(job.scratch, whole(grid), (len(bands),), (rows, grid.width))
    store.fill(partial(_decode, rasters, under), job.compute, "Decoding strips")
    return [StoredPixels(grid, store, band) for band in range(len(bands))]


def _decode(rasters: Sequence[Raster], under: Window, strip: Window) -> Float32:
    placed = moved(strip, under.row_off, under.col_off)
    return np.array([read_around(one.read_native, one.grid, placed) for one in rasters])
