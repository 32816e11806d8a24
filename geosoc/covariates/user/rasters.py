"""Layers from the user's own rasters."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from odc.geo.geobox import GeoBox
from rasterio.enums import ColorInterp
from rasterio.windows import Window

from geosoc.core import limits
from geosoc.core.arrays import Float32
from geosoc.core.errors import GeosocError, listing
from geosoc.core.feedback import note
from geosoc.covariates.soil.soilgrids import is_converted, is_soilgrids, open_soilgrids
from geosoc.covariates.source import BlockReader, Job
from geosoc.covariates.user.directions import as_declared
from geosoc.covariates.user.files import Named
from geosoc.covariates.user.overrides import Overrides
from geosoc.covariates.user.strips import decoded_if_needed
from geosoc.grid import parse_crs
from geosoc.io.arrays import ArrayPixels, horizontal_dims
from geosoc.io.fill import StoredLayer
from geosoc.io.projecting import onto_grid
from geosoc.io.rasters import Pixels, Raster, cf, mosaic, netcdf, open_bands, open_dataset
from geosoc.io.rasters.legends import declared_labels, legend_beside, read_legend
from geosoc.io.rasters.raster import ask_for_crs
from geosoc.io.vectors import is_vector
from geosoc.layer import Layer

if TYPE_CHECKING:
    import xarray as xr

Band = tuple[Layer, Pixels]
#: The option that names a raster.
Role = Literal["layer", "classes", "mask"]

_QUICK_PIXELS = 4_000_000
_FEW_VALUES = 50
_RGB = ColorInterp.red, ColorInterp.green, ColorInterp.blue


@dataclass(frozen=True)
class PixelSource:
    """Layers that only need resampling onto the grid."""

    bands: tuple[Band, ...]

    def layers(self) -> Sequence[Layer]:
        """See :class:`geosoc.covariates.source.Source`."""
        return [layer for layer, _ in self.bands]

    def native_grid(self) -> GeoBox:
        """See :class:`geosoc.covariates.source.Source`."""
        return self.bands[0][1].grid

    def prepare(self, job: Job, names: Collection[str]) -> BlockReader:
        """See :class:`geosoc.covariates.source.Source`."""
        layers, pixels = zip(*(band for band in self.bands if band[0].name in names), strict=True)
        return PixelReader(
            tuple(zip(layers, decoded_if_needed(pixels, job), strict=True)), job.grid
        )


@dataclass(frozen=True)
class PixelReader:
    """The block reader of a :class:`PixelSource`."""

    bands: tuple[Band, ...]
    grid: GeoBox

    def __call__(self, window: Window) -> dict[str, Float32]:
        return {
            layer.name: pixels.read(self.grid, window, classes=layer.classes is not None)
            for layer, pixels in self.bands
        }


def quantities(named: Named, overrides: Overrides) -> list[Band]:
    """The bands of a ``--layer``. Those that label their values are classes all the same."""
    first = named.data[0]
    if named.column or (not _is_array(first) and is_vector(first)):
        raise GeosocError(
            f"`--layer` takes rasters, and '{named.name}' has features or a column. For polygons, "
            "use `--classes FILE:COLUMN`."
        )
    bands = raster_bands(named, overrides, "layer")
    if labelled := [layer.name for layer, _ in bands if layer.classes]:
        note(
            f"The values of {listing(labelled)} have labels, so they are taken as classes. For a "
            f"quantity, declare its unit, as in `--unit {labelled[0]}=percent`."
        )
    elif isinstance(first, str) and (sign := _sign_of_classes(first)):
        note(f"'{first}' {sign}. If its values are classes, give it to `--classes`.")
    return bands


def raster_bands(named: Named, overrides: Overrides, role: Role) -> list[Band]:
    """Every band of a raster, of a set of tiles, or of an array."""
    first = named.data[0]
    if _is_array(first):
        return [_array_band(first, named.name, overrides, role)]
    tiles = [_open_bands(file, named.name, named.name, overrides) for file in named.data]
    if len({len(bands) for bands in tiles}) > 1:
        raise GeosocError(f"The files of '{named.name}' differ in their number of bands.")
    check_are_tiles([bands[0] for bands in tiles], named.name)
    source = Path(first.partition("?")[0]).name
    source += f" and {len(tiles) - 1} more" if len(tiles) > 1 else ""
    with open_dataset(first) as dataset:
        maker = _maker(dataset.tags())
        is_picture = dataset.colorinterp[:3] == _RGB and dataset.dtypes[0] == "uint8"
        is_picture = is_picture and not any(dataset.descriptions)
    if role == "classes" and is_picture:
        raise GeosocError(
            f"'{first}' is a picture in red, green and blue, and holds no codes of classes. Export "
            "the map as raw data, and not as a rendered image. If its bands do hold codes, save "
            "each as a file of its own."
        )
    bands = []
    for rasters in map(list, zip(*tiles, strict=True)):
        layer = Layer(rasters[0].name, unit=rasters[0].unit, source=source, **maker)
        if role != "mask":
            labels = partial(_labels, rasters, beside=role == "classes")
            layer = _classified(layer, labels, named.name, overrides, role)
            overrides.opened.append(StoredLayer(layer.name, named.name, rasters, layer.classes))
        pixels = as_declared(mosaic(rasters), layer, overrides, named.name)
        bands.append((overrides.describe(layer, named.name), pixels))
    return bands


def _maker(tags: Mapping[Any, Any]) -> dict[str, Any]:
    """What a map's tags, or an array's attributes, say of the model that predicted it."""
    sites = tags.get("GEOSOC_SITES") or tags.get("GEOSOC_SAMPLES") or tags.get("fitted_sites", "")
    model_id = tags.get("GEOSOC_MODEL_ID") or tags.get("model_id", "")
    return {"model_id": str(model_id), "fitted_sites": str(sites)}


def _array_band(array: "xr.DataArray", name: str, overrides: Overrides, role: Role) -> Band:
    placed = _with_crs(array, name, overrides.get("layer_crs", name))
    pixels, attributes = ArrayPixels.of(placed, name).declaring(overrides.nodata(name)), array.attrs
    layer = Layer(
        name,
        unit=str(attributes.get("units", "")),
        source="an array",
        **_maker(attributes),
    )
    if role != "mask":
        layer = _classified(layer, partial(cf.flag_labels, attributes), name, overrides, role)
        overrides.opened.append(StoredLayer(name, name, [pixels], layer.classes))
    return overrides.describe(layer), as_declared(pixels, layer, overrides, name)


def _with_crs(array: "xr.DataArray", name: str, crs: Any) -> "xr.DataArray":
    """The array in the CRS that the user declares. If it has none at all, that is asked."""
    import rioxarray  # noqa: F401 (It adds .rio to arrays.)

    if crs is None and array.rio.crs is None and (axes := horizontal_dims(array)):
        y, x = (array[axis] for axis in axes)
        if not cf.is_longitude(axes[1], x.attrs):
            crs = ask_for_crs(name, tuple(map(float, (x.min(), y.min(), x.max(), y.max()))))
    return array if crs is None else array.rio.write_crs(parse_crs(crs))


def _classified(
    layer: Layer, labels: Callable[[], dict[int, str]], name: str, overrides: Overrides, role: Role
) -> Layer:
    """The layer as classes, if it is given as such or has labels. A declared measure has none."""
    if role == "classes":
        legend = overrides.get("legend", layer.name, name)
        return replace(layer, classes=labels() if legend is None else read_legend(legend), unit="")
    is_measure = any(overrides.get(o, layer.name, name) for o in ("unit", "scale", "offset"))
    found = {} if is_measure else labels()
    # A single label marks a special value of a quantity.
    return replace(layer, classes=found, unit="") if len(found) > 1 else layer


def _labels(tiles: Sequence[Raster], *, beside: bool) -> dict[int, str]:
    """The labels of all tiles, which must agree. ``beside`` lets a table beside a tile win."""
    labels: dict[int, str] = {}
    for tile in tiles:
        own = (beside and legend_beside(tile.path)) or declared_labels(
            tile.path, tile.band, tile.stamp
        )
        for code, label in own.items():
            if labels.setdefault(code, label) != label:
                raise GeosocError(
                    f"Code {code} is '{label}' in '{tile.path}', and '{labels[code]}' in another "
                    f"tile of '{tile.name}'. Give the tiles the same codes first."
                )
    return labels


def _is_array(data: object) -> bool:
    return hasattr(data, "dims")


def _sign_of_classes(file: str) -> str | None:
    """What suggests that a raster holds classes, where a quick look shows it."""
    with open_dataset(file) as dataset:
        if ColorInterp.palette in dataset.colorinterp:
            return "has a colour table"
        if dataset.dtypes != ("uint8",) or dataset.width * dataset.height > _QUICK_PIXELS:
            return None
        count = np.count_nonzero(np.bincount(dataset.read(1, masked=True).compressed()))
    return f"holds only {count} different whole numbers" if 2 < count <= _FEW_VALUES else None


def _open_bands(file: str, name: str, given: str, overrides: Overrides) -> list[Raster]:
    """``name`` is that of the file or of one of its variables, and ``given`` that of the file."""
    with open_dataset(file) as dataset:
        subdatasets = [] if dataset.count else netcdf.data_variables(dataset)
        variables = {part: re.split("[:/]", part)[-1] for part in subdatasets}
        labels = {
            band: (dataset.descriptions[band - 1] or "").strip()
            for band, colour in enumerate(dataset.colorinterp, 1)
            if colour != ColorInterp.alpha
        }
    if variables:
        return [
            raster
            for variable, own in variables.items()
            for raster in _open_bands(variable, f"{name}_{own}", given, overrides)
        ]
    if not labels:
        raise GeosocError(f"'{file}' holds no raster bands.")
    limits.check(len(labels), limits.LAYERS, f"bands in '{file}'", "Keep only the bands you need.")
    uses = Counter(labels.values())
    names = {b: f"{name}_{text if text and uses[text] == 1 else b}" for b, text in labels.items()}
    if len(names) == 1:
        names = dict.fromkeys(names, name)
    of_tile, rasters = overrides.tile_tags(file), []
    for tags, bands in groupby(names, lambda b: overrides.tags(names[b], name, given) | of_tile):
        if is_soilgrids(file):
            rasters += [_open_soilgrids(file, band, names[band], given, tags) for band in bands]
        else:
            rasters += _open_alike(file, {band: names[band] for band in bands}, given, tags)
    return [raster.declaring(overrides.nodata(raster.name, name, given)) for raster in rasters]


def _open_soilgrids(file: str, band: int, name: str, given: str, tags: dict[str, Any]) -> Raster:
    provided = open_soilgrids(file, band, crs=tags["crs"]).pixels
    if tags["scale"] is None and tags["offset"] is None:
        if not is_converted(provided):
            return replace(provided, name=name)
        note(
            f"'{name}' holds small fractions, so it is taken to be converted already. If it "
            f"has SoilGrids' stored values, add `--scale {name}={provided.scale:g}`."
        )
    return _open_alike(file, {band: name}, given, tags | {"crs": str(provided.grid.crs)})[0]


def _open_alike(file: str, names: dict[int, str], given: str, tags: dict[str, Any]) -> list[Raster]:
    """The bands in ``names``, for all of which the user declares the same ``tags``."""
    rasters = open_bands(file, list(names), name=names, layer=given, **tags)
    if tags["scale"] is None and tags["offset"] is None:
        return rasters
    # The file's unit is that of the values as its own scale gives them.
    return [replace(raster, unit="") for raster in rasters]


def check_are_tiles(rasters: Sequence[Raster], name: str) -> None:
    """Files on top of each other are different layers, and a mosaic would hide all but one."""
    for first, second in pairwise(rasters):
        one = first.grid.extent.geom
        [other] = onto_grid(np.array([second.grid.extent.geom]), second.grid.crs, first.grid)
        if (one & other).area > 0.9 * (one | other).area:
            raise GeosocError(
                f"'{first.path}' and '{second.path}' cover the same ground, so they are not tiles "
                f"of one layer '{name}'. Leave out '{name}=' to make each file a layer."
            )
