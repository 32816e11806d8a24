"""An xarray DataArray as pixels that can land on any grid."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from odc.geo.geobox import GeoBox
from rasterio.windows import Window

from geosoc.core.arrays import Float32
from geosoc.core.errors import GeosocError, listing
from geosoc.grid import LONLAT
from geosoc.io.rasters import cf
from geosoc.io.rasters.raster import Nodata, Span, is_among
from geosoc.io.warp import warp

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False)
class ArrayPixels:
    """A 2-D array with y first, in memory or lazy."""

    array: "xr.DataArray"
    grid: GeoBox
    nodata: float | None = None
    #: Stored values that the array declares missing besides its nodata.
    also_missing: tuple[float, ...] = ()
    scale: float = 1
    offset: float = 0
    #: Stored values that the user declares missing, or None if the user says nothing.
    declared: tuple[float | Span, ...] | None = None

    @classmethod
    def of(cls, array: "xr.DataArray", name: str) -> "ArrayPixels":
        """Wrap a georeferenced array that messages call ``name``."""
        import rioxarray  # noqa: F401 (It adds .rio to arrays.)

        axes = horizontal_dims(array)
        if axes is None or array.size != array.sizes[axes[0]] * array.sizes[axes[1]]:
            raise GeosocError(
                f"'{name}' is not a 2-D array with x and y axes. It has: {listing(array.dims)}."
            )
        array = array.squeeze([dim for dim in array.dims if dim not in axes]).transpose(*axes)
        y, x = axes
        for dim in axes:
            cf.check_even(array[dim].to_numpy().astype(float), f"The axis '{dim}' of '{name}'")
        placed = array.rio.set_spatial_dims(x, y).rio
        if placed.crs is None and not cf.is_longitude(x, array[x].attrs):
            raise GeosocError(f"'{name}' has no CRS. Set one with .rio.write_crs().")
        crs = placed.crs.to_wkt() if placed.crs else LONLAT
        grid = GeoBox(placed.shape, placed.transform(recalc=True), crs)
        # Arithmetic keeps attributes, so only whole numbers are taken to be still packed.
        packing = array.attrs if array.dtype.kind in "iu" else {}
        scale, offset = packing.get("scale_factor", 1), packing.get("add_offset", 0)
        return cls(array, grid, placed.nodata, cf.missing_values(array.attrs), scale, offset)

    def read(
        self, grid: GeoBox, window: Window, method: str | None = None, *, classes: bool = False
    ) -> Float32:
        """See :meth:`geosoc.io.rasters.Pixels.read`."""
        return warp(self.read_native, self.grid, grid, window, method, classes=classes)

    def read_native(self, window: Window) -> Float32:
        """Read a window of the array's own grid, with NaN for missing."""
        stored = self.array[window.toslices()].compute(scheduler="synchronous").to_numpy()
        with np.errstate(over="ignore"):
            values: Float32 = (stored * float(self.scale) + self.offset).astype(np.float32)
        absent = np.isinf(values) | (stored == self.nodata) | np.isin(stored, self.also_missing)
        if self.declared:
            absent |= is_among(stored, self.declared)
        values[absent] = np.nan
        return values

    def declaring(self, nodata: Nodata | None) -> "ArrayPixels":
        """The array with what ``--nodata`` says of it."""
        if nodata is None:
            return self
        tag = nodata.tag(self.nodata, self.array.dtype)
        array = replace(self, declared=nodata.values, nodata=tag)
        return replace(array, also_missing=()) if nodata.none else array


def horizontal_dims(array: "xr.DataArray") -> tuple[Any, Any] | None:
    """The array's y and x dimensions, if it has both."""
    return cf.horizontal_axes({dim: array[dim].attrs for dim in array.dims})
