"""Pixels of Earth Engine images, through ``computePixels`` and within its limits."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import ee
import numpy as np
from affine import Affine
from odc.geo.geobox import GeoBox
from rasterio.windows import Window

from geosoc.core.arrays import Float32
from geosoc.core.errors import GeosocError
from geosoc.covariates.earthengine.account import Account, TooHeavy
from geosoc.covariates.native import from_lattice
from geosoc.covariates.remote.plans import Bounds
from geosoc.covariates.remote.rasters import RemoteRaster
from geosoc.covariates.source import BlockReader, Job
from geosoc.grid import LONLAT, lonlat_bounds, parse_crs, subgrid, tile_window, within
from geosoc.io.rasters.decoding import Layout
from geosoc.io.warp import coarsening
from geosoc.layer import Layer

#: Stands for a masked pixel, because the reply has no mask. It is exact in float32.
MASKED = -(2.0**100)

# The service refuses 48 MB, and runs out of memory on large areas of its inputs.
_MOST_BYTES = 32_000_000
_MOST_INPUT_SIDE = 1536
_SMALLEST_SIDE = 16
# From this many native pixels across one of the grid, the server does the averaging.
_SERVER_COARSENS = 2.5
_MOST_AVERAGED = 4096


@dataclass(frozen=True)
class Served:
    """Bands of an image. Its expression is kept as text, so that it can go to a worker."""

    account: Account
    expression: str
    bands: tuple[str, ...]
    #: How many of the inputs' pixels lie across one that is asked for.
    span: float = 1

    @classmethod
    def of(cls, account: Account, image: ee.Image, bands: Sequence[str]) -> "Served":
        """Keep an image that has these bands."""
        return cls(account, image.serialize(), tuple(bands))

    def image(self) -> ee.Image:
        """The bands as an image. The account must be connected."""
        return ee.Image(ee.deserializer.fromJSON(self.expression)).select(list(self.bands))

    def download(self, grid: GeoBox, window: Window) -> Float32:
        """A window of any grid, of shape (bands, rows, columns), with NaN where it is masked."""
        side = min(math.isqrt(_MOST_BYTES // 4 // len(self.bands)), _MOST_INPUT_SIDE / self.span)
        return self._in_pieces(grid, window, max(_SMALLEST_SIDE, int(side)))

    def _in_pieces(self, grid: GeoBox, window: Window, side: int) -> Float32:
        values = np.empty((len(self.bands), window.height, window.width), np.float32)
        for part in tile_window(window, side):
            try:
                piece = self._request(subgrid(grid, part))
            except TooHeavy:
                longest = max(part.width, part.height)
                if longest <= _SMALLEST_SIDE:
                    raise
                piece = self._in_pieces(grid, part, (longest + 1) // 2)
            values[:, *within(part, window)] = piece
        return values

    def _request(self, grid: GeoBox) -> Float32:
        terms = ("scaleX", "shearX", "translateX", "shearY", "scaleY", "translateY")
        crs = _crs_text(grid)
        place = {
            "dimensions": {"width": grid.width, "height": grid.height},
            "affineTransform": dict(zip(terms, grid.affine[:6], strict=True)),
            "crsCode" if crs.startswith("EPSG:") else "crsWkt": crs,
        }
        with self.account.connected():
            # Without False, pixels beyond the image's footprint would stay masked. Filling may
            # widen the type, and with it the reply, so the cast comes last.
            image = self.image().toFloat().unmask(MASKED, False).toFloat()
            request = {"expression": image, "fileFormat": "NUMPY_NDARRAY", "grid": place}
            try:
                reply = ee.data.computePixels(request)
                values = np.stack([reply[band] for band in self.bands], dtype=np.float32)
                values = values.reshape(len(self.bands), *grid.shape)
            except (ValueError, IndexError, EOFError) as error:
                raise GeosocError(
                    f"Earth Engine's reply is not the pixels that were asked for ({error}). "
                    "Run the command again."
                ) from None
        return np.where(np.isfinite(values) & (values > MASKED), values, np.nan)

    def rasters(self, name: str, lattice: GeoBox) -> list[RemoteRaster]:
        """Each band of an image that never changes, as a cached raster on its own pixels."""
        plain: dict[str, Any] = {"scale": 1, "offset": 0, "nodata": None, "finds_fill": False}
        plain |= {"unit": "", "dtype": "float32", "stamp": (), "path": name, "name": name}
        shape, bands = lattice.shape.yx, range(1, len(self.bands) + 1)
        plain["layout"] = Layout("", shape, shape, shape, bands, "float32")
        return [
            RemoteRaster(band=at, grid=lattice, description=band, origin=self, **plain)
            for at, band in enumerate(self.bands, 1)
        ]


@dataclass(frozen=True)
class ComputedSource:
    """Layers that the server computes on ``lattice``: one for each served band, in their order."""

    served: Served
    lattice: GeoBox
    described: tuple[Layer, ...]

    def size(self, grid: GeoBox) -> int:
        """Roughly how many bytes arrive for a grid."""
        span = min(coarsening(self.lattice, grid))
        pixels = grid.width * grid.height * (span**2 if span < _SERVER_COARSENS else 1)
        return int(4 * len(self.served.bands) * pixels)

    def layers(self) -> Sequence[Layer]:
        """See :class:`geosoc.covariates.source.Source`."""
        return self.described

    def native_grid(self) -> GeoBox:
        """See :class:`geosoc.covariates.source.Source`."""
        return self.lattice

    def prepare(self, job: Job, names: Collection[str]) -> BlockReader:
        """Ask only for what ``names`` need, and for a coarse grid only for its own pixels."""
        paired = zip(self.served.bands, self.described, strict=True)
        layers = {band: layer for band, layer in paired if layer.name in names}
        served, lattice = replace(self.served, bands=tuple(layers)), self.lattice
        if (span := min(coarsening(lattice, job.grid))) >= _SERVER_COARSENS:
            with served.account.connected():
                expression = self._coarsened(served, layers).serialize()
            served, lattice = replace(served, expression=expression, span=span), job.grid
        return partial(_read, served, tuple(layers.values()), lattice, job.grid)

    def _coarsened(self, served: Served, layers: Mapping[str, Layer]) -> ee.Image:
        """Left alone, the server would composite its pyramids, where clouds are averaged in."""
        fine = served.image().reproject(_crs_text(self.lattice), list(self.lattice.affine[:6]))
        modes = [band for band, layer in layers.items() if _is_discrete(layer)]
        means = [band for band in layers if band not in modes]
        parts = (
            fine.select(bands).reduceResolution(reducer, True, _MOST_AVERAGED)
            for bands, reducer in ((means, ee.Reducer.mean()), (modes, ee.Reducer.mode()))
            if bands
        )
        return ee.Image.cat(*parts)


def _is_discrete(layer: Layer) -> bool:
    """Classes and counts must never be averaged."""
    return layer.classes is not None or layer.unit == "count"


def _read(
    served: Served, layers: tuple[Layer, ...], lattice: GeoBox, grid: GeoBox, window: Window
) -> dict[str, Float32]:
    names = [layer.name for layer in layers]
    discrete = [layer.name for layer in layers if _is_discrete(layer)]

    def on_lattice(part: Window) -> Iterator[tuple[str, Float32]]:
        return zip(names, served.download(lattice, part), strict=True)

    found = from_lattice(on_lattice, lattice, grid, window, names, discrete)
    return dict(zip(names, found, strict=True))


def degree_lattice(per_degree: int) -> GeoBox:
    """The global grid with this many pixels to a degree."""
    affine = Affine(1 / per_degree, 0, -180, 0, -1 / per_degree, 90)
    return GeoBox((180 * per_degree, 360 * per_degree), affine, LONLAT)


def lattice_under(affine: Affine, crs: str, grid: GeoBox) -> GeoBox:
    """The pixels of a lattice that cover a grid, with room for resampling."""
    return GeoBox((1, 1), affine, crs).enclosing(grid.footprint(crs)).pad(8)


def utm_lattice(affine: Affine, grid: GeoBox) -> GeoBox:
    """A lattice in the UTM zone of a grid's middle. A northern zone serves the south too."""
    west, _, east, _ = lonlat_bounds(grid)
    return lattice_under(affine, f"EPSG:{32601 + int((west + east + 360) / 12)}", grid)


def rectangle(bounds: Bounds) -> ee.Geometry:
    """Bounds as a geometry whose edges follow parallels."""
    return ee.Geometry.Rectangle(list(bounds), LONLAT, False)


def _crs_text(grid: GeoBox) -> str:
    crs = parse_crs(str(grid.crs))
    code = crs.to_epsg(min_confidence=90)
    return f"EPSG:{code}" if code else crs.to_wkt("WKT1_GDAL")
