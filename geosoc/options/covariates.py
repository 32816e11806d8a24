"""The options of ``build-stack`` that say which covariates to build."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from geosoc.options.kinds import Flag, Input, Number, Pairs, Text, choice, integer, several
from geosoc.options.option import Options, option
from geosoc.options.samples import DEPTH
from geosoc.options.shared import EarthEngineOptions

if TYPE_CHECKING:
    from pathlib import Path

    from geosoc.covariates.periods import Listed
    from geosoc.covariates.user.files import Specs
    from geosoc.io.tables import TableSource

_LIST = Text("LIST", also=(Iterable, int))
_NAMES = several(Text("NAMES"))
_FETCHED = (
    *("dem", "climate", "bioclim", "landsat", "sentinel2", "landcover", "soil", "bulk-density"),
    *("coarse-fragments", "modis", "embeddings"),
)


def _files(metavar: str, role: Any, help: str, *, advanced: bool = True) -> Any:
    return option(several(Input(metavar, role, plain=False)), help, (), advanced=advanced)


def by_layer(value: str, help: str) -> Any:
    """An option that is repeated as NAME=VALUE."""
    return option(Pairs(f"NAME={value}"), help, {})


@dataclass(frozen=True, kw_only=True)
class ProviderOptions(EarthEngineOptions):
    """Providers' data: their files, and fetching."""

    dem: Sequence[str | Path] = _files(
        "FILE",
        "raster",
        "A digital elevation model (DEM), or its tiles, from which the terrain layers are derived.",
        advanced=False,
    )
    dem_unit: str | None = option(
        Text("UNIT", words=("m", "dm", "cm", "mm", "km", "ft")),
        "The unit of the DEM's heights. Default: the unit that the file states, or metres.",
        None,
        needs=("dem",),
    )
    terrain: Sequence[str] = option(
        _NAMES,
        "The terrain measures to derive from the DEM, joined by commas, such as slope,twi, or "
        "'all'. Default: 'default', a quick set with elevation and slope.",
        (),
    )
    landsat: Sequence[str | Path] = _files(
        "SCENE",
        "download",
        "Landsat Collection 2 scenes, as folders or .tar files. They give cloud-free median bands "
        "and spectral indices.",
    )
    sentinel2: Sequence[str | Path] = _files(
        "PATH",
        "download",
        "Sentinel-2 Level 2A products, as .SAFE folders or their zips. They give cloud-free "
        "median bands and spectral indices.",
    )
    band: Sequence[str | Path] | Mapping[str, str | Path] = _files(
        "BAND=FILE[:N]",
        "raster",
        "A raster of one band of any sensor, such as blue, green, red, nir or swir1, from which "
        "indices are derived. In red=image.tif:3, the 3 picks a band of the file.",
    )
    months: Listed | None = option(
        _LIST,
        "Use only satellite scenes of these months, as in 1,2,3 or 11-2. Default: all months.",
        None,
    )
    years: Listed | None = option(
        _LIST,
        "Use only satellite scenes of these years, as in 2021-2023. Default: the last 3 whole "
        "years for fetched scenes, and any year for your own files.",
        None,
    )
    max_cloud: float | None = option(
        Number("PERCENT"),
        "Use only satellite scenes with at most this cloud cover, in percent. Default: 30 for "
        "fetched scenes, and no limit for your own files.",
        None,
    )
    bare_soil: bool = option(
        Flag(), "Add bands that are the medians of the satellite observations of bare soil.", False
    )
    bare_frequency: bool = option(
        Flag(),
        "Add a layer with the share of clear satellite observations in which the soil is bare.",
        False,
    )
    climate: Sequence[str | Path] = _files(
        "PATH",
        "download",
        "WorldClim 2.1 or CHELSA 2.1 data, as files, folders or zips. They give rainfall, "
        "temperature and other climate layers.",
    )
    keep_climate: Sequence[str] = option(
        several(Text("months,years", words=("months", "years"))),
        "Keep the climate of single 'months' or 'years' as layers, besides the long-term values.",
        (),
    )
    hwsd: str | Path | None = option(
        Input("RASTER", "raster", plain=False),
        "The raster of mapping units of the Harmonized World Soil Database (HWSD) v2.0. With "
        "`--hwsd-table`, it gives the layer soil_group.",
        None,
        needs=("hwsd_table",),
    )
    hwsd_table: TableSource | None = option(
        Input("FILE", "file", plain=False),
        "The attribute table of the Harmonized World Soil Database v2.0, as a .mdb, SQLite or CSV "
        "file.",
        None,
        needs=("hwsd",),
    )
    fetch: Sequence[str] = option(
        several(Text("NAMES", "words", words=_FETCHED)),
        "The covariates to download, joined by commas. Only Earth Engine serves modis and "
        "embeddings.",
        (),
        advanced=False,
    )
    via: str = option(
        choice("open", "earthengine"),
        "Where to download covariates from: open servers, which need no account, or Google Earth "
        "Engine.",
        "open",
    )
    max_scenes: int | None = option(
        integer(),
        "The most scenes to download for each Landsat path and row, or each Sentinel-2 tile and "
        "orbit. The clearest are taken. Default: 20.",
        None,
    )
    climate_source: str | None = option(
        choice("worldclim", "chelsa"), "The climate product to download. Default: worldclim.", None
    )
    depth: Sequence[float] | str | None = option(
        DEPTH,
        "The depth in cm of the bulk density and coarse fragments that are downloaded from "
        "SoilGrids. Default: 0-30.",
        None,
    )
    ee_image: Mapping[str, str] = by_layer(
        "ASSET[:BAND]",
        "Add a band of any Earth Engine image as a layer of quantities, as stored and unscaled.",
    )
    ee_classes: Mapping[str, str] = by_layer(
        "ASSET[:BAND]", "Add a band of any Earth Engine image as a layer of classes."
    )


@dataclass(frozen=True, kw_only=True)
class OwnLayerOptions(Options):
    """The user's own layers. Python may give a dict of files, DataArrays or DataFrames."""

    layer: Specs = _files(
        "[NAME=]FILE_OR_GLOB",
        "raster",
        "Your own rasters of quantities, such as rainfall. A layer is named after its file, "
        "unless you give it a name.",
        advanced=False,
    )
    classes: Specs = _files(
        "[NAME=]FILE[:COLUMN]",
        "area",
        "Your own layers of classes: a raster of class codes, or polygons and their column of "
        "classes, as in geology.gpkg:rock.",
        advanced=False,
    )
    points: Specs = _files(
        "[NAME=]TABLE:COLUMN",
        "table",
        "A sensor's readings, such as conductivity, gamma or yield: a table with coordinates, and "
        "its column. Faulty readings are dropped and counted, and the rest are interpolated.",
        advanced=False,
    )
    keep_readings: Sequence[str] = option(
        _NAMES,
        "Layers of `--points` from which no reading is dropped as faulty, as names or globs "
        "joined by commas.",
        (),
    )
    readings_where: Sequence[str] = option(
        several(Text("NAME:COLUMN=VALUE")),
        "For a named layer of `--points`, use only the rows that meet a condition, as in "
        "ec:depth=30 or yield:year=2024. Default: all rows.",
        (),
    )
    max_distance: Mapping[str, float | str] = by_layer(
        "METRES",
        "For a named layer of `--points`, the distance from a reading beyond which land is "
        "missing. Default: 1.5 times the spacing of the tracks.",
    )
    legend: Mapping[str, Any] = option(
        Pairs("NAME=TABLE[:COLUMN]", Input("TABLE", "table", plain=False)),
        "For a named layer of classes, a table with a column of codes and a column of labels. "
        "Default: FILE_legend.csv beside the raster, or the raster's own labels.",
        {},
    )
    scale: Mapping[str, float | str] = by_layer(
        "FACTOR",
        "For a named layer, the scale in: value = stored × scale + offset. The name may be a "
        "glob, or the file of one tile. Default: the file's own scale, or 1.",
    )
    offset: Mapping[str, float | str] = by_layer(
        "NUMBER",
        "For a named layer, the offset in: value = stored × scale + offset. The name may be a "
        "glob. Default: the file's own offset, or 0.",
    )
    unit: Mapping[str, str] = by_layer(
        "UNIT",
        "For a named layer, the unit of its values after scaling. The name may be a glob. "
        "Default: the file's own unit.",
    )
    directions: Mapping[str, str] = by_layer(
        "UNIT",
        "For a named layer of directions, such as aspect, their unit: degrees or radians. They "
        "are then resampled by their circular mean. 'no' says that the layer holds no directions.",
    )
    nodata: Mapping[str, float | str] = by_layer(
        "VALUE",
        "For a named layer, stored values or ranges that mean missing besides the file's nodata "
        "tag, as in 0,250..255. 'real' says that no further value is missing, and 'none' also "
        "drops a wrong tag.",
    )
    layer_crs: Mapping[str, Any] = by_layer(
        "CRS",
        "For a named layer, the CRS to use where the file has none or a wrong one. The name may "
        "be a glob.",
    )
    group: Mapping[str, str] = by_layer(
        "GROUP",
        "For a named layer, the group in which its importance and SHAP values are summed: "
        "terrain, climate, landsat, sentinel2, imagery, embeddings, soil or user.",
    )
    mask: Specs = _files(
        "FILE",
        "area",
        "Land that is not soil, and is left out of every map: polygons, or the pixels of a raster "
        "that are not 0.",
    )


@dataclass(frozen=True, kw_only=True)
class CovariateOptions(ProviderOptions, OwnLayerOptions):
    """Which covariates to build."""

    omit: Sequence[str] = option(
        _NAMES,
        "Derived layers to leave out of the stack, as names or globs joined by commas, such as "
        "hi,bio*.",
        (),
    )
