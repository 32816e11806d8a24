"""The coordinates in a table: its geometry, or columns of numbers, angles or geometry as text.

People write angles as 41°30'15"N, N 41 30.25, 41:30:15 or 41.5 S, or over several columns.
"""

import re
import unicodedata
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyproj
import shapely

from geosoc.core.arrays import Float64
from geosoc.core.errors import GeosocError, listing
from geosoc.core.reasons import Reason
from geosoc.grid import parse_crs
from geosoc.io.tables import Table
from geosoc.io.tables.cells import readings
from geosoc.samples.left_out import Problems, first_problem

IMPOSSIBLE_COORDINATES = Reason("impossible-coordinates", "coordinates are impossible")
NO_COORDINATES = Reason("no-coordinates", "coordinates are missing")
_UNREADABLE = Reason("unreadable-coordinates", "coordinates are not readable")
_NOT_A_POINT = Reason("not-a-point", "its geometry is not one point")

_GEOGRAPHIC = [
    ("longitudine|longitude?|long?|lng", "latitudine|latitude?|lat"),
    ("lae?nge(?:ngrad)?", "breite(?:ngrad)?"),
]
_PROJECTED = [
    ("x", "y"),
    ("eastings?|east|este|rechtswert|utme", "northings?|north|norte|hochwert|utmn"),
    ("s1", "s2"),
]
_AFFIX = (
    r"(?:gps|wgs|gda|nad|etrs|utm|coord(?:inate|enada|onnee)?s?|point|site|sample"
    r"|dec(?:imal)?|deg(?:rees)?|dd|dms|m|\d{2,5})*"
)
_GEOMETRY_COLUMNS = ("wkt", "geometry", "geom", "wkt_geom", "the_geom", ".geo")
_SRID = re.compile(r"(?i)^SRID=(\d+);")

_HEADER_HEMISPHERE = re.compile(r"(?i)[\s_(\[°]+([NSEW])(?:orth|outh|ast|est)?[)\]]?$")

# The endings of the names of columns that make up one angle.
_DEGREES = re.compile(r"(?i)[\W_]*(degrees?|deg|d)\W*$")
_MINUTES = ("minutes", "minute", "min", "m")
_SECONDS = ("seconds", "second", "sec", "s")
_HEMISPHERE = ("hemisphere", "hem", "direction", "dir", "ref", "ns", "ew")
_PARTS = (_MINUTES, _SECONDS, _HEMISPHERE)
_LETTER = re.compile(r"(?i)[NSEWO]?|north|south|east|west")

_PART = r"\d+(?:[.,]\d+)?"
_ANGLE = re.compile(
    rf"""(?P<before>[NSEWO])?\s*(?P<sign>[-+−–])?\s*
    (?P<degrees>{_PART})
    (?:(?:\s*(?:[°º˚⁰d:-]|deg|(?-i:o))\s*|\s+)(?P<minutes>{_PART})
       (?:(?:\s*(?:['′’‘´`m:-]|min)\s*|\s+)(?P<seconds>{_PART}))?)?
    \s*(?P<mark>[°º˚⁰d]|deg|['′’‘´`]{{1,2}}|["″”“]|min|m|sec)?
    \s*(?P<after>[NSEWO]|NORTH|SOUTH|EAST|WEST)?""",
    re.VERBOSE | re.IGNORECASE,
)
# In 41d30m15s the last letter means seconds, not south.
_SECONDS_LETTER = re.compile(r"(?i:(m\s*[\d.,]+\s*))(?:s|S(?=\s*[NSEW]))")


class Coordinates(NamedTuple):
    """Each row's x and y as written, what messages call their source, and its own CRS.

    ``roles`` has the columns that they were read from, each with what it gave.
    """

    x: Float64
    y: Float64
    problems: Problems
    source: str
    crs: pyproj.CRS | None = None
    roles: tuple[tuple[str, str], ...] = ()


class Angle(NamedTuple):
    """Signed decimal degrees, and the letter N, S, E, W or O if the text has one."""

    degrees: float
    hemisphere: str


def has_points(table: Table, x: str | None = None, y: str | None = None) -> bool:
    """Whether a table has the columns ``x`` and ``y``, or else geometry or usual coordinates."""
    if x and y:
        return table.has(x, y)
    in_columns = any(usual_pairs(table, None)) or any(map(table.has, _GEOMETRY_COLUMNS))
    return table.geometry is not None or in_columns


def read_coordinates(
    table: Table, x: str | None, y: str | None, crs: pyproj.CRS | None
) -> Coordinates:
    """Read columns ``x`` and ``y``, or else the geometry, or else columns of a usual name."""
    if (x is None) != (y is None):
        raise GeosocError("Give both `--x` and `--y`, or neither.")
    if x is None or y is None:
        if table.geometry is not None:
            shapes, own = np.asarray(table.geometry.array), table.geometry.crs
            if _is_one_point(shapes).any() or not any(usual_pairs(table, crs)):
                usable = own is not None and (own.is_geographic or own.is_projected)
                return _of_shapes(table, shapes, "the geometry", own.to_2d() if usable else None)
        if not any(usual_pairs(table, crs)) and (column := table.find(_GEOMETRY_COLUMNS)):
            return _of_written_shapes(table, column)._replace(roles=((column, "geometry"),))
        x, y = _usual_pair(table, crs)
    x, y = table.column(x, "`--x`"), table.column(y, "`--y`")
    if x == y:
        raise GeosocError(f"`--x` and `--y` both name column '{x}' of {table.name}.")
    xs, ys = _read_axis(table, x, "EW"), _read_axis(table, y, "NS")
    empty, unread = np.zeros(len(table), bool), table.take(np.isnan(xs + ys))
    empty[np.isnan(xs + ys)] = unread.missing(x) | unread.missing(y)
    if not np.isfinite(xs + ys).any():
        first = np.argmin(empty)
        raise GeosocError(
            f"No row of {table.name} has a point in columns '{x}' and '{y}', which hold such as "
            f"'{table.text(x)[first]}' and '{table.text(y)[first]}'. Write numbers, or angles "
            "like 41°30'15\"N, or name other columns with `--x` and `--y`."
        )
    problems = first_problem((empty, NO_COORDINATES), (np.isnan(xs + ys), _UNREADABLE))
    roles = [
        (part, role)
        for column, role in ((x, "x"), (y, "y"))
        for part in (column, *(_companion(table, column, e) for e in _PARTS))
        if part
    ]
    return Coordinates(xs, ys, problems, f"columns '{x}' and '{y}'", roles=tuple(roles))


def rough_metres(table: Table, x: str | None, y: str | None) -> Float64:
    """Each row's place, of shape (rows, 2): good enough to tell far from near, with no CRS."""
    if x is None and table.geometry is None and not table.find(_GEOMETRY_COLUMNS):
        x, y = next(chain.from_iterable(usual_pairs(table, None)), (None, None))
        if x is None:
            return np.full((len(table), 2), np.nan)
    places = np.column_stack(read_coordinates(table, x, y, None)[:2])
    return places if (np.abs(places) > 360).any() else places * 111_000


def parse_angle(text: str) -> Angle | None:
    """Read degrees, minutes and seconds, or give None for a text that is not an angle."""
    found = _ANGLE.fullmatch(_SECONDS_LETTER.sub(r'\1"', text.strip()))
    if not found or (found["before"] and found["after"]):
        return None
    given = [found[part] for part in ("degrees", "minutes", "seconds") if found[part]]
    parts = [float(part.replace(",", ".")) for part in given]
    hemisphere = (found["before"] or found["after"] or "")[:1].upper()
    minus = found["sign"] not in (None, "+")
    # Rounding can give 60 seconds, so that much is let through.
    malformed = any(part > 60 for part in parts[1:]) or not all(map(str.isdigit, given[:-1]))
    if malformed or (minus and hemisphere in ("N", "E")):
        return None
    degrees = sum(part / 60**place for place, part in enumerate(parts))
    return Angle(-degrees if minus or hemisphere in ("S", "W") else degrees, hemisphere)


def _is_one_point(shapes: np.ndarray) -> np.ndarray:
    return np.asarray(
        (shapely.get_dimensions(shapes) == 0) & (shapely.get_num_coordinates(shapes) == 1)
    )


def _of_shapes(
    table: Table, shapes: np.ndarray, source: str, crs: pyproj.CRS | None
) -> Coordinates:
    empty, single = shapely.is_missing(shapes) | shapely.is_empty(shapes), _is_one_point(shapes)
    if not single.any():
        kinds = listing(sorted({shape.geom_type for shape in shapes[~empty]})) or "nothing readable"
        raise GeosocError(
            f"{table.name} has no single points: {source} holds {kinds}. Save one point for each "
            "sample, such as its centroid, or name columns of coordinates with `--x` and `--y`."
        )
    x, y = np.full((2, len(shapes)), np.nan)
    x[single], y[single] = shapely.get_coordinates(shapes[single]).T
    problems = first_problem((empty, NO_COORDINATES), (~single, _NOT_A_POINT))
    return Coordinates(x, y, problems, source, crs)


def _of_written_shapes(table: Table, column: str) -> Coordinates:
    """WKT, as QGIS exports it; EWKT or hexadecimal WKB, as PostGIS does; or GeoJSON."""
    texts = table.text(column)
    shapes = shapely.from_wkt([_SRID.sub("", text) for text in texts], on_invalid="ignore")
    for read, start in ((shapely.from_geojson, "{"), (shapely.from_wkb, "0")):
        written = np.array([text.startswith(start) for text in texts])
        shapes[written] = read(texts[written], on_invalid="ignore")
    codes = {int(found[1]) for found in map(_SRID.match, texts) if found}
    codes |= {code for code in shapely.get_srid(shapes).tolist() if code > 0}
    if len(codes) > 1:
        raise GeosocError(
            f"Column '{column}' of {table.name} mixes the SRIDs {listing(sorted(codes))}. "
            "Export the points in one CRS."
        )
    return _of_shapes(table, shapes, f"column '{column}'", parse_crs(*codes) if codes else None)


def usual_pairs(table: Table, crs: pyproj.CRS | None) -> Iterator[list[tuple[str, str]]]:
    """For each usual kind of name in turn, the pairs of columns that are named so."""
    keys = {column: _key(column) for column in table.columns}
    projected = crs is not None and crs.is_projected
    for words in _PROJECTED + _GEOGRAPHIC if projected else _GEOGRAPHIC + _PROJECTED:
        patterns = (re.compile(f"({_AFFIX})(?:{word})({_AFFIX})") for word in words)
        across, up = (
            {column: found.groups() for column, key in keys.items() if (found := p.fullmatch(key))}
            for p in patterns
        )
        pairs = [(x, y) for x in across for y in up if across[x] == up[y]]
        # R adds a column X of row numbers to a table that has x and y.
        alike = [(x, y) for x, y in pairs if x.islower() == y.islower()] or pairs
        yield [(x, y) for x, y in alike if across[x] == ("", "")] or alike


def _key(column: str) -> str:
    bare = re.sub(r"[(\[].*", "", _HEADER_HEMISPHERE.sub("", column))
    if bare.casefold() == "utm":
        bare = column
    return "".join(filter(str.isalnum, unicodedata.normalize("NFD", bare.casefold())))


def _usual_pair(table: Table, crs: pyproj.CRS | None) -> tuple[str, str]:
    pairs = next(filter(None, usual_pairs(table, crs)), [])
    if len(pairs) == 1:
        return pairs[0]
    if pairs:
        raise GeosocError(
            f"{table.name} has several pairs of coordinate columns: "
            f"{listing(' and '.join(pair) for pair in pairs)}. Name one with `--x` and `--y`."
        )
    raise GeosocError(
        f"{table.name} has no coordinate columns of a usual name among "
        f"{listing(table.columns, 20)}. Name them with `--x` and `--y`."
    )


def _read_axis(table: Table, column: str, hemispheres: str) -> Float64:
    """A column of numbers or of angles. ``hemispheres`` has the positive, then the negative."""
    values, texts = table.numbers(column), table.text(column)
    unsigned = ~np.signbit(values)
    for row in np.flatnonzero(np.isnan(values)):
        angle = None if readings(texts[row]) else parse_angle(texts[row])
        if angle is not None:
            _check_hemisphere(table, column, texts[row], angle.hemisphere, hemispheres)
            values[row] = angle.degrees
            unsigned[row] = not (np.signbit(angle.degrees) or angle.hemisphere)
    if not (values % 1 > 0).any():
        values += np.copysign(_minutes_and_seconds(table, column), values)
    stated = _HEADER_HEMISPHERE.search(f"{column} {table.units.get(column, '')}".strip())
    letters = np.full(len(table), stated[1].upper() if stated else "")
    beside = _companion(table, column, _HEMISPHERE)
    if beside and all(map(_LETTER.fullmatch, words := table.labels(beside))):
        letters = np.array([word[:1].upper() for word in words])
        for letter in np.unique(letters):
            _check_hemisphere(table, beside, letter, letter, hemispheres)
    return np.where(unsigned & (letters == hemispheres[1]), -values, values)


def _companion(table: Table, column: str, endings: tuple[str, ...]) -> str | None:
    """The column such as ``lat_min`` that goes with ``lat_deg`` or ``lat``."""
    stems = filter(None, (column, _DEGREES.sub("", column)))
    return table.find(f"{stem}_{ending}" for stem in stems for ending in endings)


def _minutes_and_seconds(table: Table, column: str) -> Float64:
    """What further columns add to one of whole degrees."""
    minutes = _companion(table, column, _MINUTES)
    if minutes is None or _companion(table, column, ("max",)):
        return np.zeros(len(table))
    seconds = _companion(table, column, _SECONDS)
    parts = np.abs(table.matrix([minutes, seconds] if seconds else [minutes]))
    if np.mean(parts > 60) > 0.5:
        return np.zeros(len(table))  # In x_m, the m is metres.
    if seconds:
        parts[table.text(seconds) == "", 1] = 0
    return np.where(parts > 60, np.nan, parts) @ [1 / 60, 1 / 3600][: parts.shape[1]]


def _check_hemisphere(table: Table, column: str, text: str, letter: str, allowed: str) -> None:
    where = f"Column '{column}' of {table.name} holds {text}"
    if letter == "O":
        raise GeosocError(f"{where}, in which O may mean Ost or Ouest. Write E or W.")
    if letter not in allowed:
        axis = "longitude" if allowed == "EW" else "latitude"
        raise GeosocError(f"{where}, which is not a {axis}. Are `--x` and `--y` swapped?")
