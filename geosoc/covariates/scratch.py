"""A source's values, kept between passes as tiles that every worker can read."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from geosoc.core.arrays import Float32
from geosoc.core.compute import Compute
from geosoc.grid import BLOCK, blocks_under, overlap, within
from geosoc.io.outputs import write_whole


@dataclass(frozen=True)
class Scratch:
    """A folder of tiles. Each is whole or absent, so an interrupted run carries on."""

    folder: Path
    extent: Window
    #: The shape of one cell's values.
    bands: tuple[int, ...] = ()
    side: int = BLOCK

    def tiles(self, window: Window | None = None) -> list[Window]:
        """The tiles that a window touches, or all of them."""
        under = blocks_under(window or self.extent, self.side)
        return [part for block in under if (part := overlap(block, self.extent))]

    def pending(self) -> list[Window]:
        """The tiles that are still to be written."""
        return [tile for tile in self.tiles() if not self._path(tile).exists()]

    def fill(
        self, function: Callable[[Window], Float32], compute: Compute, description: str
    ) -> "Scratch":
        """Write what ``function`` gives for every pending tile."""
        pending = self.pending()
        if len(pending) == 1:
            self.write(function, *pending)
        else:
            compute.run(partial(self.write, function), pending, description)
        return self

    def write(self, function: Callable[[Window], Float32], tile: Window) -> None:
        """Write what ``function`` gives for one tile. One value may stand for all."""
        write_whole(self._path(tile), np.ascontiguousarray(function(tile), np.float32).data)

    def read(self, window: Window) -> Float32:
        """Any window, with NaN beyond the extent."""
        values = np.full((*self.bands, window.height, window.width), np.nan, np.float32)
        for tile in self.tiles(window):
            if part := overlap(tile, window):
                stored: Float32 = np.memmap(self._path(tile), np.float32, "r")
                shape = (*self.bands, tile.height, tile.width)
                if stored.size > 1:
                    stored = stored.reshape(shape)[..., *within(part, tile)]
                values[..., *within(part, window)] = stored
        return values

    def _path(self, tile: Window) -> Path:
        return self.folder / f"{tile.row_off}_{tile.col_off}"
