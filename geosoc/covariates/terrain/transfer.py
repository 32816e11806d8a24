"""The carrying of measures from the lattice's cells to one block of the stack's grid."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox
from rasterio.windows import Window

from geosoc.core.arrays import Float32, Float64, Mask
from geosoc.covariates.terrain.cells import nearest_known
from geosoc.forms.compiling import cached
from geosoc.grid import missing, padded
from geosoc.io.warp import native_positions

#: Takes values on the cells, and whether they are classes. Gives the wanted pixels of the block.
Carrier = Callable[[Float32, bool], Float32]


class Transfer:
    """Bilinear interpolation, worked out once for all measures, that loses no pixel to a hole."""

    def __init__(self, lattice: GeoBox, grid: GeoBox, window: Window, wanted: Mask) -> None:
        places = native_positions(lattice, grid, window)
        self._window, self._pixels = window, np.flatnonzero(wanted)
        rows, cols = (axis.take(self._pixels) for axis in places)
        top, left = int(np.floor(rows.min())), int(np.floor(cols.min()))
        #: The cells that the pixels draw on.
        self.cells = padded(
            Window(left, top, int(cols.max() - left) + 1, int(rows.max() - top) + 1), 2
        )
        self._rows, self._cols = rows - self.cells.row_off, cols - self.cells.col_off

    def carrier(self, known: Mask) -> Carrier:
        """Interpolate between the cells that are ``known``."""
        corners = np.empty((len(self._pixels), 4), np.uint32)
        weights = np.empty(corners.shape, np.float32)
        _weigh(self._rows, self._cols, known, corners, weights)
        if (stranded := np.isnan(weights[:, 0])).any():
            nearest = np.ravel_multi_index(nearest_known(known), known.shape)
            corners[stranded], weights[stranded] = nearest.take(corners[stranded]), 0.25

        def carry(values: Float32, classes: bool) -> Float32:
            carried = missing(self._window)
            if classes:
                heaviest = np.take_along_axis(corners, weights.argmax(1, keepdims=True), 1)
                carried.put(self._pixels, values.take(heaviest))
            else:
                _blend(values.ravel(), corners, weights, self._pixels, carried.ravel())
            return carried

        return carry


@cached
def _weigh(
    rows: Float64, cols: Float64, known: Mask, corners: NDArray[np.uint32], weights: Float32
) -> None:
    """The four cells around each place, and their weights: NaN if none of them is known."""
    for at in range(len(rows)):
        top, left = int(rows[at] - 0.5), int(cols[at] - 0.5)
        down, right = rows[at] - 0.5 - top, cols[at] - 0.5 - left
        total = np.float32(0)
        for k in range(4):
            row, col = top + k // 2, left + k % 2
            share = (down if k // 2 else 1 - down) * (right if k % 2 else 1 - right)
            corners[at, k] = row * known.shape[1] + col
            weights[at, k] = (share + 1e-12) * known[row, col]
            total += weights[at, k]
        for k in range(4):
            weights[at, k] /= total


@cached
def _blend(
    values: Float32,
    corners: NDArray[np.uint32],
    weights: Float32,
    pixels: NDArray[np.intp],
    out: Float32,
) -> None:
    for at in range(len(pixels)):
        total = np.float32(0)
        for k in range(4):
            total += weights[at, k] * values[corners[at, k]] if weights[at, k] else np.float32(0)
        out[pixels[at]] = total
