"""The exact share of each pixel that lies within an outline, and resampling by those shares.

The method is the accumulation of signed areas, as in font rasterisers: each edge adds its rise to
all that lies to its right, and the edges that run the other way take that away again.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geosoc.core.arrays import Float32, Float64
from geosoc.forms.compiling import compiled, inlined
from geosoc.forms.simd import load, load_where, repeat, total, where

Cells = NDArray[np.int32]

# A share this small is a rounding error.
_HAIR = 1e-6
_LANES = 8
_ZERO, _ONE, _NAN = np.array([0, 1, np.nan], np.float32)
_STEPS = np.arange(_LANES, dtype=np.float32)


@inlined
def _share_to_the_right(west: float, east: float) -> float:
    """How much of the width from 0 to 1 lies, on average, to the right of a piece of an edge."""
    if west == east:
        return min(max(1 - west, 0.0), 1.0)
    enters, leaves = min(max(0.0, west), east), min(max(1.0, west), east)
    return (enters - west + (leaves - enters) * (1 - (enters + leaves) / 2)) / (east - west)


@inlined
def _add_edge(
    steps: Float64, height: int, width: int, x: float, y: float, next_x: float, next_y: float
) -> None:
    """Add to ``steps``, a flat box of pixels, how an edge changes the share along each row."""
    if y == next_y or min(x, next_x) >= width:
        return
    slope, sign = (next_x - x) / (next_y - y), math.copysign(1, y - next_y)
    high, low = max(min(y, next_y), 0), min(max(y, next_y), height)
    for row in range(math.floor(high), math.ceil(low)):
        start, end = max(high, row), min(low, row + 1)
        one, other = x + (start - y) * slope, x + (end - y) * slope
        west, east, rise, before = min(one, other), max(one, other), sign * (end - start), 0.0
        last = max(math.floor(east) + 1, 0)
        for col in range(max(math.floor(west), 0), min(last, width)):
            beyond = _share_to_the_right(west - col, east - col)
            steps[np.uintp(row * width + col)] += rise * (beyond - before)
            before = beyond
        if last < width:
            steps[np.uintp(row * width + last)] += rise * (1 - before)


@compiled
def outline_shares(edges: Float64, top: int, left: int, width: int, shares: Float64) -> None:
    """Fill ``shares``, a flat box of zeros, from the x and y of each edge's start and end."""
    height = len(shares) // width
    for at in range(len(edges)):
        x, y = edges[at, 0] - left, edges[at, 1] - top
        _add_edge(shares, height, width, x, y, edges[at, 2] - left, edges[at, 3] - top)
    for row in range(height):
        for index in range(row * width + 1, (row + 1) * width):
            shares[index] += shares[index - 1]


@compiled
def outline_pixels(
    centres: Float64, nodes: Float64, around: float, error: float, fields: Float64
) -> None:
    """Fill the ``fields`` of :func:`place_outlines` from the positions of centres and corners.

    Columns come around after ``around``, unless that is 0. A pixel is NaN if its centre is off the
    mean of its corners by over ``error`` times its half size.
    """
    for row in range(centres.shape[1]):
        for col in range(centres.shape[2]):
            is_flat = True
            for axis in range(2):
                centre, half, total = centres[axis, row, col], 0.0, 0.0
                for corner in range(4):
                    offset = nodes[axis, row + corner // 2, col + (corner + 1) // 2 % 2] - centre
                    if axis and 0 < around < 2 * abs(offset):
                        offset -= math.copysign(around, offset)
                    fields[4 + 4 * axis + corner, row, col] = centre + offset
                    half, total = max(half, abs(offset)), total + offset
                fields[axis, row, col], fields[2 + axis, row, col] = centre, half
                is_flat = is_flat and abs(total) <= 4 * error * half
            for field in range(0 if is_flat else len(fields)):
                fields[field, row, col] = np.nan


@compiled
def place_outlines(
    positions: Float64,
    corner: tuple[float, float],
    shape: tuple[float, float],
    cells: Cells,
    corners: Float32,
) -> None:
    """Place quadrilaterals on native pixels of this ``shape``, whose first lies at ``corner``.

    ``positions`` are centres, half heights and widths, four corners' rows, and their columns.
    ``cells`` gets the flat index of the box around each, and its number of rows and of columns.
    ``corners`` gets the rows and columns within that box.
    """
    for at in range(len(cells)):
        cells[at, 0] = cells[at, 1] = cells[at, 2] = 0
        if math.isnan(positions[0, at]):
            continue
        for axis in range(2):
            low, high = np.inf, -np.inf
            for field in range(4 + 4 * axis, 8 + 4 * axis):
                low, high = min(low, positions[field, at]), max(high, positions[field, at])
            first = min(max(np.floor(low) - corner[axis], 0.0), shape[axis])
            end = min(max(np.ceil(high) - corner[axis], 0.0), shape[axis])
            cells[at, 0] += int(first * (1 if axis else shape[1]))
            cells[at, 1 + axis] = end - first
            for field in range(4 * axis, 4 * axis + 4):
                corners[at, field] = positions[4 + field, at] - (corner[axis] + first)


@compiled
def _weigh(cells: Cells, corners: Float32, steps: Float64, shares: Float32) -> None:
    start = 0
    for at in range(len(cells)):
        rows, cols = cells[at, 1], cells[at, 2]
        for one in range(4):
            other = (one + 1) % 4
            x, y = np.float64(corners[at, 4 + one]), np.float64(corners[at, one])
            next_x, next_y = np.float64(corners[at, 4 + other]), np.float64(corners[at, other])
            _add_edge(steps, rows, cols, x, y, next_x, next_y)
        for row in range(rows):
            share = 0.0
            for index in range(row * cols, (row + 1) * cols):
                share, steps[np.uintp(index)] = share + steps[np.uintp(index)], 0
                shares[np.uintp(start + index)] = abs(share) if abs(share) > _HAIR else 0
        start += rows * cols


def shares_of(cells: Cells, corners: Float32) -> Float32:
    """The share of each native pixel in each quadrilateral's box, box after box."""
    sizes = cells[:, 1] * cells[:, 2]
    shares = np.empty(sizes.sum(), np.float32)
    _weigh(cells, corners, np.zeros(sizes.max()), shares)
    return shares


@inlined
def _middle(pixels: Float32, cells: Cells, at: int) -> Any:
    index = cells[at, 0] + cells[at, 1] // 2 * pixels.shape[1] + cells[at, 2] // 2
    return pixels.flat[index] if cells[at, 1] and cells[at, 2] else _NAN


@inlined
def _sums(
    pixels: Float32, cells: Cells, shares: Float32, at: int, start: int, own: float, matches: bool
) -> tuple[float, float]:
    """The sum by area of a box's differences from ``own``, or of its matches; then the area."""
    lanes: Any = load(_STEPS, 0, _LANES)
    sums = areas = repeat(_ZERO, _LANES)
    for done in range(0, cells[at, 2], _LANES):
        wanted = lanes < cells[at, 2] - done
        for row in range(cells[at, 1]):
            term = load_where(pixels, cells[at, 0] + row * pixels.shape[1] + done, wanted) - own
            share = load_where(shares, start + row * cells[at, 2] + done, wanted)
            is_known = term <= term
            if matches:
                term = where(term * term > 0, _ZERO, _ONE)
            sums = where(is_known, sums + share * term, sums)
            areas = where(is_known, areas + share, areas)
    return total(sums), total(areas)


@compiled
def average(pixels: Float32, cells: Cells, shares: Float32, out: Float32) -> None:
    """The mean over each quadrilateral, by area."""
    start = 0
    for at in range(len(out)):
        own = _middle(pixels, cells, at)
        own = _ZERO if math.isnan(own) else own
        difference, area = _sums(pixels, cells, shares, at, start, own, False)
        out[at] = own + difference / area
        start += cells[at, 1] * cells[at, 2]


def mode(pixels: Float32, cells: Cells, shares: Float32, out: Float32) -> None:
    """The class that covers most of each quadrilateral. Of equals, the first to get there wins."""
    _mode(pixels, cells, shares, *np.empty((2, (cells[:, 1] * cells[:, 2]).max() + 1)), out)


@compiled
def _mode(
    pixels: Float32, cells: Cells, shares: Float32, classes: Float64, areas: Float64, out: Float32
) -> None:
    end = 0
    for at in range(len(out)):
        start, end = end, end + cells[at, 1] * cells[at, 2]
        out[at] = _middle(pixels, cells, at)
        own_area, area = _sums(pixels, cells, shares, at, start, out[at], True)
        if own_area > 0.501 * area:
            continue
        count, slot, most, out[at] = 0, 0, 0.0, np.nan
        for row in range(cells[at, 1]):
            for col in range(cells[at, 2]):
                share = shares[start + row * cells[at, 2] + col]
                value = pixels.flat[cells[at, 0] + row * pixels.shape[1] + col]
                if not share or math.isnan(value):
                    continue
                if not count or classes[slot] != value:
                    slot, count = slot_of(value, classes, areas, count)
                areas[slot] += share
                if areas[slot] > most + _HAIR:
                    most, out[at] = areas[slot], value


@inlined
def slot_of(value: float, classes: Float64, areas: Float64, count: int) -> tuple[int, int]:
    """Where a class is in a tally of ``count`` classes, and their count once it is among them."""
    slot, classes[count], areas[count] = 0, value, 0
    while classes[slot] != value:
        slot += 1
    return slot, max(count, slot + 1)


GATHER = {"average": average, "mode": mode}
