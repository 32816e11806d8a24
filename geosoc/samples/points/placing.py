"""Where a table's rows lie: the CRS of their coordinates, and their fit to a stack."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyproj
from odc.geo.geobox import GeoBox

from geosoc.core.arrays import Float64, Mask
from geosoc.core.errors import GeosocError
from geosoc.core.feedback import note
from geosoc.core.questions import Answer, Question, answer, ask, correction
from geosoc.core.reasons import Reason
from geosoc.grid import LONLAT, WGS84, crs_name, describe_extent, parse_crs
from geosoc.io.tables import Table
from geosoc.samples.left_out import Problems, first_problem
from geosoc.samples.points.coordinates import (
    IMPOSSIBLE_COORDINATES,
    NO_COORDINATES,
    read_coordinates,
)
from geosoc.samples.points.sexagesimal import as_decimal
from geosoc.samples.points.systems import could_be_degrees, on_grid, with_stated_crs

#: Rows of one name that lie further apart than this are not of one place.
SAME_PLACE_METRES = 100.0
#: Stands for the CRS of coordinates in metres, while the true one is not known.
UNKNOWN_CRS = "+proj=eqc +ellps=WGS84"
#: Points within this distance of the origin may be on a local grid, where 0, 0 is a place.
_LOCAL_METRES = 10_000
OUTSIDE_STACK = Reason("outside-stack", "outside the stack")
_SWAPPED = Reason("swapped-coordinates", "outside the stack, perhaps with x and y swapped")
_OTHER_CRS = Answer("They are in another CRS.", blanks={"crs": "EPSG:CODE"}, replaces=True)


class Points(NamedTuple):
    """The place of each row. Rows that have a problem have NaN."""

    x: Float64
    y: Float64
    crs: str
    problems: Problems

    @property
    def tolerance(self) -> float:
        """How many metres apart the rows of one place may lie, given their rounding."""
        return max(SAME_PLACE_METRES, 1.5 * min(rounding_metres(self.x, self.y, self.crs), 1200))

    def metres(self) -> Float64:
        """Cartesian coordinates in metres, of shape (rows, 3), for distances between near rows."""
        system = parse_crs(self.crs)
        if system.is_geographic:
            return in_space(self.x, self.y)
        scale = system.axis_info[0].unit_conversion_factor
        return np.column_stack([self.x, self.y, np.where(np.isfinite(self.x), 0, np.nan)]) * scale


def in_space(longitude: Float64, latitude: Float64) -> Float64:
    """Geocentric coordinates in metres, of shape (places, 3), on a sphere of WGS 84's radius."""
    lon, lat = np.radians([longitude, latitude])
    ring = np.cos(lat)
    return WGS84.a * np.column_stack([ring * np.cos(lon), ring * np.sin(lon), np.sin(lat)])


def rounding_metres(x: Float64, y: Float64, crs: str) -> float:
    """The step in metres of the last digit that most coordinates have, or 0."""
    known = np.concatenate([x, y])
    known = known[np.isfinite(known)]
    for step in (10.0**power for power in range(4, -8, -1)) if len(known) else ():
        if np.mean(np.abs(known / step - np.round(known / step)) < 1e-4) > 0.9:
            return step * (111_000 if parse_crs(crs).is_geographic else 1)
    return 0.0


def read_points(
    table: Table,
    x: str | None = None,
    y: str | None = None,
    crs: Any = None,
    grid: GeoBox | None = None,
    angles: str | None = "decimal",
) -> Points:
    """The places of :func:`place_rows`."""
    return place_rows(table, x, y, crs, grid, angles)[0]


def place_rows(
    table: Table,
    x: str | None,
    y: str | None,
    crs: Any,
    grid: GeoBox | None,
    angles: str | None = "decimal",
) -> tuple[Points, dict[str, str]]:
    """Find the place of each row, and the role of each column that gives it.

    Parameters
    ----------
    x, y
        Columns of longitude and latitude, or of easting and northing. By default the file's
        geometry is used, or else columns of a usual name.
    crs
        Needed unless the file or a column gives it, or the coordinates are WGS 84 degrees.
    grid
        A stack's grid. Rows beyond it have a problem, and a table that does not fit is refused.
    angles
        The value of ``--angles``. With None, degrees that look like DD.MMSS are asked about.
    """
    declared = None if crs is None else parse_crs(crs)
    found = read_coordinates(table, x, y, declared)
    if found.crs is None:
        found = with_stated_crs(table, found, declared, grid)
    elif declared is not None and not declared.equals(found.crs):
        note(
            f"`--crs {crs_name(declared)}` replaces the CRS of {table.name}, {crs_name(found.crs)}."
        )
        found = found._replace(crs=declared)
    xs, ys, placed = found.x, found.y, found.problems == ""
    described = f"The points in {found.source} of {table.name} span {_span(xs[placed], ys[placed])}"
    doubt = described, grid, {role: column for column, role in reversed(found.roles)}
    system = found.crs or declared or _assumed_crs(xs[placed], ys[placed], *doubt)
    name = system.to_string() if system else UNKNOWN_CRS
    if system and system.is_geographic:
        xs, ys = as_decimal(xs, ys, angles, described)
    if not system or not _fits(xs[placed], ys[placed], name, *doubt):
        # The question is open, and the rest of the table can still be checked.
        return Points(xs, ys, name, found.problems), dict(found.roles)
    # A receiver without a fix writes 0, 0. That lies at sea, or far from any survey in UTM.
    is_null = (xs == 0) & (ys == 0)
    is_null &= system.is_geographic or not (np.hypot(xs, ys)[~is_null] < _LOCAL_METRES).any()
    checks: list[tuple[Mask, Reason | Problems]] = [(~placed, found.problems)]
    checks += [(is_null, NO_COORDINATES)]
    if system.is_geographic:
        _refuse_whole_degrees(xs[placed], ys[placed], described)
    if grid is not None:
        outside = ~on_grid(grid, xs, ys, name)
        swapped = outside & on_grid(grid, ys, xs, name)
        checks += [(swapped, _SWAPPED), (outside, OUTSIDE_STACK)]
    elif system.is_geographic:
        impossible = (np.abs(ys) > 90) | (np.abs(xs) > 360)
        if 2 * impossible.sum() > placed.sum():
            raise GeosocError(
                f"{described}, which are not longitudes and latitudes. Check `--x`, `--y` and "
                "`--crs`."
            )
        checks += [(impossible, IMPOSSIBLE_COORDINATES)]
    problems = first_problem(*checks)
    if system.is_geographic:
        xs = np.where(xs > 180, xs - 360, xs)
    usable = problems == ""
    xs, ys = np.where(usable, [xs, ys], np.nan)
    return Points(xs, ys, name, problems), dict(found.roles)


def _span(x: Float64, y: Float64) -> str:
    return f"x {x.min():.7g} to {x.max():.7g} and y {y.min():.7g} to {y.max():.7g}"


def _assumed_crs(
    x: Float64, y: Float64, described: str, grid: GeoBox | None, columns: Mapping[str, str]
) -> pyproj.CRS | None:
    if np.mean(could_be_degrees(x, y)) > 0.5:
        return parse_crs(LONLAT)
    text = f"{described}, which are not degrees, and no CRS is given."
    choices: list[Answer] = []
    if grid is not None:
        advice, choices = _better_reading(x, y, None, grid, columns)
        text = f"{text} {_stack_extent(grid)} {advice}".strip()
    ask(
        Question(
            "crs", text, (*choices, replace(_OTHER_CRS, text="Give their CRS.", replaces=False))
        )
    )
    return None


def _refuse_whole_degrees(x: Float64, y: Float64, described: str) -> None:
    """Many rows that share whole degrees have lost their minutes."""
    places = np.column_stack([x, y])
    if len(x) >= 10 and not (places % 1).any() and len(np.unique(places, axis=0)) < len(x):
        raise GeosocError(
            f"{described} in whole degrees, which may be 100 km off. If minutes and seconds have "
            "columns of their own, name the columns like lat_deg, lat_min and lat_sec."
        )


def _fits(
    x: Float64,
    y: Float64,
    crs: str,
    described: str,
    grid: GeoBox | None,
    columns: Mapping[str, str],
) -> bool:
    """Ask about points that miss the stack, or that clearly fit it better when swapped."""
    if grid is None:
        return True
    fit, swapped = on_grid(grid, x, y, crs).mean(), on_grid(grid, y, x, crs).mean()
    if fit > 0 and (swapped < 0.9 or fit > 0.8 * swapped):
        return True
    advice, choices = _better_reading(x, y, crs, grid, columns)
    share = f"only {fit:.0%} of them lie" if fit else "none of them lies"
    text = (
        f"{described} in {crs_name(crs)}, and {share} on the stack. {_stack_extent(grid)} "
        f"{advice or 'Check `--x`, `--y` and `--crs`.'}"
    )
    ask(Question("crs", text, (*choices, _OTHER_CRS), float(1 - fit)))
    return False


def _stack_extent(grid: GeoBox) -> str:
    west, south, east, north = grid.boundingbox
    span = _span(np.array([west, east]), np.array([south, north]))
    own = "" if parse_crs(str(grid.crs)).is_geographic else f" ({span} in {crs_name(grid.crs)})"
    return f"The stack spans {describe_extent(grid)}{own}."


def _better_reading(
    x: Float64, y: Float64, crs: str | None, grid: GeoBox, columns: Mapping[str, str]
) -> tuple[str, list[Answer]]:
    """Advice on the correction that puts most points on the grid, and any answer that makes it.

    It tries swapped axes, reversed signs, the grid's CRS, degrees and the local UTM zone.
    """
    swap = "x and y swapped: exchange the columns with `--x` and `--y`"
    swapped = {"x": columns["y"], "y": columns["x"]} if "x" in columns else {}
    trials: list[tuple[float, str, dict[str, str]]] = [(0.0, "", {})]
    if crs is not None:
        trials += [(on_grid(grid, y, x, crs).mean(), swap, swapped)]
        for sign, letter in (((-1, 1), "x"), ((1, -1), "y"), ((-1, -1), "x and y")):
            fit = on_grid(grid, sign[0] * x, sign[1] * y, crs).mean()
            trials += [(fit, f"the sign of {letter} reversed: west and south are negative", {})]
    for other in (grid.crs, LONLAT, grid.footprint(LONLAT).centroid.to_crs("utm").crs):
        name = _as_typed(other)
        option = f'`--crs "{name}"`' if " " in name else f"`--crs {name}`"
        trials += [(on_grid(grid, x, y, other).mean(), option, {"crs": name})]
        both = {"crs": name} | swapped if swapped else {}
        trials += [(on_grid(grid, y, x, other).mean(), f"{option} and {swap}", both)]
    fit, remedy, options = max(trials, key=lambda trial: trial[0])
    choices = [(correction if crs else answer)("Read them so.", **options)] if options else []
    return remedy and f"{fit:.0%} of the points would fit with {remedy}.", choices


def _as_typed(crs: Any) -> str:
    parsed = parse_crs(str(crs))
    with warnings.catch_warnings(action="ignore"):
        return crs_name(parsed) if parsed.to_authority() else str(parsed.to_proj4())
