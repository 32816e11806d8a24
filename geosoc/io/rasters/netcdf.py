"""What GDAL leaves undone for netCDF: the order of the axes, the CRS, and the file's length."""

import math
import re
import warnings
from collections import defaultdict
from contextlib import suppress
from itertools import product
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import rasterio
from rasterio import DatasetReader
from rasterio.dtypes import dtype_rev, typename_fwd
from rasterio.errors import NotGeoreferencedWarning

from geosoc.core import limits
from geosoc.core.arrays import Float64
from geosoc.grid import LONLAT
from geosoc.io.files import variable_in
from geosoc.io.rasters import cf

# GDAL does not list coordinates that have no attributes.
_USUAL_NAMES = ("lon", "lat", "longitude", "latitude", "x", "y", "rlon", "rlat")


class _Axis(NamedTuple):
    #: With its group, as in ``/Grid/lat``.
    path: str
    centres: Float64
    is_longitude: bool

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


def implied_crs(dataset: DatasetReader) -> str | None:
    """Longitude and latitude, where those are the axes of a netCDF file."""
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        axes = _horizontal_axes(dataset) if dataset.driver == "netCDF" else None
    return LONLAT if axes and axes[1].is_longitude else None


def with_y_before_x(dataset: DatasetReader) -> str | None:
    """A VRT of a variable whose last two dimensions are not y and x, as GDAL takes them to be.

    So too for one about a rotated pole, which GDAL does not place.
    """
    if not dataset.count or not (axes := _horizontal_axes(dataset)):
        return None
    y, x = axes
    dims = _dimensions(dataset, y, x)
    names = list(dims)
    crs = dataset.crs.wkt if dataset.crs else _rotated_crs(dataset)
    is_placed = dataset.crs or not crs
    is_in_order = names[-2:] == [y.name, x.name]
    if (is_in_order and is_placed) or [dims.get(a.name) for a in axes] != _shape(y, x):
        return None
    others = [name for name in names if name not in (y.name, x.name)]
    order = ",".join(str(names.index(name)) for name in (*others, y.name, x.name))
    count = math.prod(dims[name] for name in others)
    limits.check(count, limits.LAYERS, f"bands in '{dataset.name}'", "Keep only those you need.")
    # North goes up and east goes right.
    down, right = (-1 if step > 0 else 1 for step in (_step(y), -_step(x)))
    variable = variable_in(dataset.name) or dataset.tags(1)["NETCDF_VARNAME"]
    variable = str(PurePosixPath("/", x.path).parent / variable)
    vrt = _empty_vrt(dataset, y, x, crs or (LONLAT if x.is_longitude else None))
    for index in product(*(range(dims[name]) for name in others)):
        view = ",".join([*map(str, index), f"::{down}", f"::{right}"])
        _add_band(vrt, dataset, variable, order, view)
    return tostring(vrt, "unicode")


def data_variables(dataset: DatasetReader) -> list[str]:
    """A file's subdatasets, less those that only give the others' coordinates or their bounds."""
    if dataset.driver != "netCDF":
        return list(dataset.subdatasets)
    auxiliary = set()
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        for name in dataset.subdatasets:
            with rasterio.open(name) as variable:
                for attributes in _attributes(variable).values():
                    for key in ("coordinates", "bounds", "climatology"):
                        auxiliary.update(attributes.get(key, "").split())
    return [name for name in dataset.subdatasets if re.split("[:/]", name)[-1] not in auxiliary]


def classic_version(file: Path) -> int | None:
    """Which of the formats CDF-1, CDF-2 and CDF-5 a file has, if any."""
    with file.open("rb") as stream:
        magic = stream.read(4)
    return magic[3] if magic in (b"CDF\1", b"CDF\2", b"CDF\5") else None


def is_cut_short(file: Path) -> bool:
    """Whether this is a classic netCDF file that ends before its last value."""
    if classic_version(file):
        from scipy.io import netcdf_file

        try:
            netcdf_file(file, mmap=True).close()
        except ValueError:
            return True
    return False


def _attributes(dataset: DatasetReader) -> dict[str, dict[str, str]]:
    attributes: dict[str, dict[str, str]] = defaultdict(dict)
    for key, text in dataset.tags().items():
        variable, _, attribute = key.partition("#")
        attributes[variable][attribute] = text
    return attributes


def _rotated_crs(dataset: DatasetReader) -> str | None:
    """The CRS of the variable's grid mapping, if that is a rotated pole."""
    mapping = _attributes(dataset)[dataset.tags(1).get("grid_mapping", "")]
    is_rotated = mapping.get("grid_mapping_name") == "rotated_latitude_longitude"
    return cf.mapped_crs(mapping) if is_rotated else None


def _horizontal_axes(dataset: DatasetReader) -> tuple[_Axis, _Axis] | None:
    attributes = _attributes(dataset)
    for names in (list(attributes), _USUAL_NAMES):
        centres = {}
        for name in (name for name in names if cf.horizontal_axis(name, attributes[name])):
            variable = f'NETCDF:"{dataset.files[0]}":{name}'
            with suppress(rasterio.RasterioIOError), rasterio.open(variable) as coordinate:
                if coordinate.height == 1 < coordinate.width:
                    scale, offset = coordinate.scales[0], coordinate.offsets[0]
                    centres[name] = coordinate.read(1)[0].astype(np.float64) * scale + offset
        if found := cf.horizontal_axes({name: attributes[name] for name in centres}):
            y, x = (_Axis(n, centres[n], cf.is_longitude(n, attributes[n])) for n in found)
            return y, x
    return None


def _dimensions(dataset: DatasetReader, y: _Axis, x: _Axis) -> dict[str, int]:
    """Each dimension's length, in the order stored. GDAL names all but the last two."""
    tags = dataset.tags()
    leading = filter(None, tags.get("NETCDF_DIM_EXTRA", "").strip("{}").split(","))
    dims = {n: int(tags[f"NETCDF_DIM_{n}_DEF"].strip("{}").split(",")[0]) for n in leading}
    last = ["#rows", "#columns"]
    match [axis for axis in (y, x) if axis.name not in dims]:
        case [_, _]:
            last = [x.name, y.name] if _is_swapped(dataset, y, x) else [y.name, x.name]
        case [axis]:
            last[dataset.height != len(axis.centres)] = axis.name
    return dims | dict(zip(last, dataset.shape, strict=True))


def _is_swapped(dataset: DatasetReader, y: _Axis, x: _Axis) -> bool:
    """Whether GDAL's columns run along y: told by their number, or else by their coordinates."""
    if dataset.height != dataset.width:
        return dataset.width == len(y.centres)
    first, last = (dataset.transform @ (col, 0) for col in (0.5, dataset.width - 0.5))
    along_y, along_x = (np.allclose(a.centres[[0, -1]], [first[0], last[0]]) for a in (y, x))
    return bool(along_y and not along_x)


def _shape(y: _Axis, x: _Axis) -> list[int]:
    return [len(y.centres), len(x.centres)]


def _step(axis: _Axis) -> float:
    return float(axis.centres[-1] - axis.centres[0]) / (len(axis.centres) - 1)


def _empty_vrt(dataset: DatasetReader, y: _Axis, x: _Axis, crs: str | None) -> Element:
    for axis in (y, x):
        cf.check_even(axis.centres, f"The axis '{axis.name}' of '{dataset.name}'")
    rows, cols = _shape(y, x)
    height, width = abs(_step(y)), abs(_step(x))
    transform = (x.centres.min() - width / 2, width, 0, y.centres.max() + height / 2, 0, -height)
    vrt = Element("VRTDataset", rasterXSize=str(cols), rasterYSize=str(rows))
    SubElement(vrt, "GeoTransform").text = ",".join(map(str, transform))
    if crs:
        SubElement(vrt, "SRS").text = crs
    return vrt


def _add_band(vrt: Element, dataset: DatasetReader, variable: str, order: str, view: str) -> None:
    kind = typename_fwd[dtype_rev[dataset.dtypes[0]]]
    number = len(vrt.findall("VRTRasterBand")) + 1
    band = SubElement(vrt, "VRTRasterBand", dataType=kind, band=str(number))
    declared = {"NoDataValue": dataset.nodata, "Scale": dataset.scales[0]}
    for tag, value in (declared | {"Offset": dataset.offsets[0]}).items():
        if value is not None:
            SubElement(band, tag).text = repr(value)
    metadata = SubElement(band, "Metadata")
    for key, text in dataset.tags(1).items():
        SubElement(metadata, "MDI", key=key).text = text
    file = dataset.files[0]
    file = file if "/vsi" in file else str(Path(file).absolute())
    array = SubElement(SubElement(band, "ArraySource"), "DerivedArray")
    source = SubElement(array, "SingleSourceArray")
    SubElement(source, "SourceFilename").text = file
    SubElement(source, "SourceArray").text = variable
    SubElement(SubElement(array, "Step"), "Transpose", newOrder=order)
    SubElement(SubElement(array, "Step"), "View", expr=f"[{view}]")
