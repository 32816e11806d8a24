"""Longitude is periodic: 181° E is 179° W. This module is the one place that knows it.

A *turn* is one way around the Earth. The *period* of a CRS is how far x moves in one turn: 360 in
degrees, and the width of the world in a cylindrical projection such as Mercator's. In any other
CRS it is 0, and then the functions here leave everything where it is.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np
import pyproj
from numpy.typing import ArrayLike

from geosoc.core.arrays import Float64

# Things that span nearly all longitudes stay as they are written, unless moving them saves this
# share of a turn. So a map of the world is not cut at the Bering Strait.
_LEAST_SAVING = 1 / 12


def period_of(crs: Any) -> float:
    """How far x moves in one turn around the Earth, or 0 if x is not periodic."""
    return _period(str(crs))


@lru_cache(maxsize=256)
def _period(text: str) -> float:
    crs = pyproj.CRS.from_user_input(text)
    crs = crs.source_crs if crs.is_bound and crs.source_crs else crs
    if crs.is_geographic:
        return round(math.tau / crs.axis_info[0].unit_conversion_factor, 6)
    try:
        project = pyproj.Proj(crs)
    except pyproj.exceptions.ProjError:
        return 0.0
    # In a cylindrical projection, x moves by equal steps along every parallel, and y does not move.
    x, y = project(*np.meshgrid(np.arange(-170.0, 180, 45), [-50.0, 10, 60]))
    if not np.isfinite([x, y]).all():
        return 0.0
    steps = np.diff(x)
    period = 8 * abs(float(np.median(steps)))
    errors = nearest_turn(steps - np.median(steps), 0, period), np.diff(y)
    return period if np.abs(errors).max() < 1e-9 * period else 0.0


def nearest_turn(x: ArrayLike, middle: ArrayLike, period: float) -> Float64:
    """Move x by whole turns to within half a turn of ``middle``. A tie goes west."""
    x = np.asarray(x, np.float64)
    if not period:
        return x
    turns = np.floor((x - np.asarray(middle)) / period + 0.5)
    return x - period * np.where(np.isfinite(turns), turns, 0)


def unwrapped(x: Float64, period: float) -> Float64:
    """Remove the jumps of whole turns from x along a line, or over a lattice, of nearby places."""
    if not period:
        return x
    for axis in range(x.ndim):
        with np.errstate(invalid="ignore"):
            jumps = np.round(np.diff(x, axis=axis, prepend=x.take([0], axis)) / period)
        x = x - period * np.where(np.isfinite(jumps), jumps, 0).cumsum(axis)
    return x


def shifts_onto(span: tuple[float, float], target: tuple[float, float], period: float) -> Float64:
    """Each shift by whole turns that makes a span of x overlap another, the smallest first."""
    (west, east), (low, high) = span, target
    if not period:
        return np.zeros(int(west < high and east > low))
    turns = range(math.floor((low - east) / period) + 1, math.ceil((high - west) / period))
    return period * np.array(sorted(turns, key=abs), np.float64)


def shifts_together(wests: Float64, easts: Float64, period: float) -> Float64:
    """The shift by whole turns for each span of x that puts them all on the shortest arc.

    That arc is the circle less its widest gap. Spans that already lie on it are not moved.
    """
    none = np.zeros(len(wests))
    if not (period and len(wests)) or not period / 2 < easts.max() - wests.min() < np.inf:
        return none
    starts = nearest_turn(wests, 0, period)
    order = np.argsort(starts)
    ends = (starts + easts - wests)[order]
    reached = np.maximum(np.maximum.accumulate(ends), ends.max() - period)
    gaps = np.append(starts[order[1:]], starts[order[0]] + period) - reached
    if period - gaps.max() > easts.max() - wests.min() - _LEAST_SAVING * period:
        return none
    first = starts[order[(gaps.argmax() + 1) % len(order)]]
    return period * np.round((starts + period * (starts < first) - wests) / period)


def bounds_of_lattice(x: Float64, y: Float64, period: float) -> Float64:
    """The least x and y, then the greatest, of the area that a projected lattice of points spans.

    They are NaN if no point has a place. Where the projection tears the lattice, as at a pole or an
    interruption, the extremes lie between its points, so the bounds are widened by two steps.
    """
    known = np.isfinite(x) & np.isfinite(y)
    if not known.any():
        return np.full(4, np.nan)
    places = np.where(known, [unwrapped(x, period), y], np.nan)
    low, high = np.nanmin(places, axis=(1, 2)), np.nanmax(places, axis=(1, 2))
    margin = np.zeros(2)
    for axis in (1, 2):
        steps = np.abs(np.diff(places, axis=axis)).reshape(2, -1)
        if (steps := steps[:, ~np.isnan(steps[0])]).size:
            lengths = np.hypot(*steps)
            if not known.all() or lengths.max() > 4 * np.median(lengths):
                margin = np.maximum(margin, 2 * np.median(steps, axis=1))
    return np.concatenate([low - margin, high + margin])
