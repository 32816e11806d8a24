"""Layers of directions, such as aspect. The mean of 359° and 1° is north, and not 180°."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from odc.geo.geobox import GeoBox
from rasterio.windows import Window

from geosoc.core.arrays import Float32
from geosoc.core.errors import GeosocError
from geosoc.covariates.user.overrides import Overrides
from geosoc.io.rasters import Pixels
from geosoc.io.warp import warp
from geosoc.layer import Layer

#: A full turn in each unit of ``--directions``.
TURNS = {"degrees": 360.0, "radians": math.tau}


@dataclass(frozen=True)
class Directions:
    """Angles that are resampled by their circular mean, atan2(mean sin θ, mean cos θ).

    The result runs from 0 to a full ``turn``.
    """

    angles: Pixels
    turn: float

    @property
    def grid(self) -> GeoBox:
        """The native grid."""
        return self.angles.grid

    def read(
        self, grid: GeoBox, window: Window, method: str | None = None, *, classes: bool = False
    ) -> Float32:
        """See :meth:`geosoc.io.rasters.Pixels.read`."""
        radians = np.float32(math.tau / self.turn)

        def mean_of(part: Callable[[Float32], Float32]) -> Float32:
            def native(under: Window) -> Float32:
                return part(self.angles.read(self.grid, under) * radians)

            return warp(native, self.grid, grid, window, method)

        mean = np.arctan2(mean_of(np.sin), mean_of(np.cos)) / radians
        return np.asarray(mean % self.turn, np.float32)


def as_declared(pixels: Pixels, layer: Layer, overrides: Overrides, given: str) -> Pixels:
    """A layer's pixels, as directions if ``--directions`` names it or its file, ``given``."""
    unit = overrides.get("directions", layer.name, given) if layer.classes is None else None
    if unit is None or (unit := str(unit).casefold()) == "no":
        return pixels
    if unit not in TURNS:
        raise GeosocError(
            f"`--directions` cannot be '{unit}' for '{layer.name}'. Give degrees, radians or no."
        )
    return Directions(pixels, TURNS[unit])
