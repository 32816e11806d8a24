"""The CF conventions: what attributes say about a variable's axes, classes and missing values.

Attributes come from xarray as numbers and arrays, and from GDAL as text such as ``{1,2}``.
"""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pyproj

from geosoc.core.arrays import Float64
from geosoc.core.errors import GeosocError

Attributes = Mapping[Any, Any]

_LONLAT = {
    "X": re.compile(r"(?i)lon|long|longitude|degrees?_?e(ast)?"),
    "Y": re.compile(r"(?i)lat|latitude|degrees?_?n(orth)?"),
}
_PLANE = {
    "X": re.compile(r"(?i)x|easting|projection_x_coordinate|rlon|grid_longitude"),
    "Y": re.compile(r"(?i)y|northing|projection_y_coordinate|rlat|grid_latitude"),
}
# Coordinates in single precision stray this far from their lattice.
_UNEVEN_PIXELS = 0.25


def horizontal_axis(name: Any, attributes: Attributes) -> str | None:
    """Which of "X" and "Y" a coordinate is, if either."""
    says = partial(_says, name=name, attributes=attributes)
    return next((axis for axis in "XY" if says(_LONLAT[axis]) or says(_PLANE[axis])), None)


def horizontal_axes(coordinates: Mapping[Any, Attributes]) -> tuple[Any, Any] | None:
    """The names of the y and x coordinates, whatever their order in storage."""
    names = {horizontal_axis(name, attributes): name for name, attributes in coordinates.items()}
    return (names["Y"], names["X"]) if {"X", "Y"} <= set(names) else None


def is_longitude(name: Any, attributes: Attributes) -> bool:
    """Whether a coordinate is in degrees east, which places a file that names no CRS."""
    is_rotated = attributes.get("standard_name") == "grid_longitude" or name == "rlon"
    return _says(_LONLAT["X"], name, attributes) and not is_rotated


def mapped_crs(mapping: Attributes) -> str | None:
    """The CRS that the attributes of a grid mapping describe, as WKT, if they describe one."""
    stated = dict(mapping)
    for key, text in mapping.items():
        if re.fullmatch(r"[-+.,{}\deE]+", str(text)) and (numbers := _numbers(mapping, key)):
            stated[key] = numbers if len(numbers) > 1 else numbers[0]
    try:
        return pyproj.CRS.from_cf(stated).to_wkt()
    except (pyproj.exceptions.CRSError, KeyError):
        return None


def check_even(centres: Float64, what: str) -> None:
    """Refuse coordinates that are not those of a regular grid."""
    even, step = np.linspace(centres[0], centres[-1], len(centres), retstep=True)
    if np.abs(centres - even).max() > _UNEVEN_PIXELS * abs(step):
        raise GeosocError(
            f"{what} is not evenly spaced. Sort it, or resample the data to a regular grid."
        )


def flag_labels(attributes: Attributes) -> dict[int, str]:
    """Label by code, if the variable holds classes."""
    if "flag_masks" in attributes or _is_quantity(attributes):
        return {}
    codes = [int(code) for code in _numbers(attributes, "flag_values")]
    meanings = attributes.get("flag_meanings", "")
    words = meanings.split() if isinstance(meanings, str) else list(meanings)
    labels = words if len(words) == len(codes) else codes
    return {code: str(label).replace("_", " ") for code, label in zip(codes, labels, strict=True)}


def missing_values(attributes: Attributes) -> tuple[float, ...]:
    """Stored values that are no data. The flags of a quantity, such as "cloud", are among them."""
    flags = _numbers(attributes, "flag_values") if _is_quantity(attributes) else ()
    return (*_numbers(attributes, "missing_value"), *flags)


def valid_range(attributes: Attributes) -> tuple[float, float]:
    """The least and the greatest stored value that is data."""
    both = _numbers(attributes, "valid_range")
    low, high = (_numbers(attributes, key) or both for key in ("valid_min", "valid_max"))
    return min(low, default=-np.inf), max(high, default=np.inf)


def _says(pattern: re.Pattern[str], name: Any, attributes: Attributes) -> bool:
    stated = (attributes.get(key) for key in ("axis", "standard_name", "units"))
    words = (str(name).rpartition("/")[2], *stated)
    return any(pattern.fullmatch(str(word)) for word in words)


def _is_quantity(attributes: Attributes) -> bool:
    unitless = ("", "1", "-", "none", "n/a", "class", "classes", "category", "flag", "unitless")
    return str(attributes.get("units", "")).casefold() not in (*unitless, "dimensionless")


def _numbers(attributes: Attributes, key: str) -> tuple[float, ...]:
    found = attributes.get(key, ())
    if isinstance(found, str):
        found = re.findall(r"-?\d+\.?\d*(?:[eE][-+]?\d+)?", found)
    return tuple(float(number) for number in np.ravel(found))
