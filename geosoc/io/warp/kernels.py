"""The compiled loops of a warp.

A pixel's footprint on the native pixels is found once, and serves every layer. It has two rows:

- ``cells``: the flat index of its first native pixel, its number of rows and of columns, and the
  index of the pixel under its centre, or -1.
- ``offsets``: how far down and right of its centre the first pixel's centre lies, then how far down
  and across a pixel's centre may lie before it has no weight.

As in GDAL, missing pixels have no weight, and interpolation needs a value under the centre.
"""

import math
from typing import Any

import numpy as np

from geosoc.core.arrays import Float32, Float64
from geosoc.forms.compiling import compiled, inlined
from geosoc.forms.simd import load, load_where, repeat, total, where
from geosoc.io.warp.coverage import Cells, slot_of

Pair = tuple[float, float]

# A position that is a rounding error away from a pixel's edge lies on it.
_HAIR = 1e-6
_LANES = 8
_ZERO, _ONE, _NAN, _ENDLESS = np.array([0, 1, np.nan, np.inf], np.float32)
_STEPS = np.arange(_LANES, dtype=np.float32)


@compiled
def interpolate(nodes: Float64, weights: Float64, top: int, left: int, out: Float64) -> None:
    """Fill ``out`` with cubics through a lattice, from pixel ``top, left`` of its second cell."""
    step = weights.shape[1]
    for field in range(out.shape[0]):
        for row in range(out.shape[1]):
            above, down = divmod(row + top, step)
            line = out[field, row]
            a = b = c = d = 0.0
            for node in range(nodes.shape[2]):
                a, b, c, d = b, c, d, 0.0
                for tap in range(4):
                    d += weights[tap, down] * nodes[field, above + tap, node]
                start = (node - 3) * step - left
                for col in range(max(start, 0), min(start + step, len(line))):
                    at = np.uintp(col - start)
                    near = b * weights[1, at] + c * weights[2, at]
                    line[np.uintp(col)] = near + (a * weights[0, at] + d * weights[3, at])


@compiled
def footprints(
    positions: Float64, corner: Pair, shape: Pair, radius: Pair, cells: Cells, offsets: Float32
) -> None:
    """Place pixels on native ones of this ``shape``, whose first lies at ``corner``.

    ``positions`` are boxes, or centres around which a kernel has this ``radius``.
    """
    height, width = shape
    for at in range(len(cells)):
        row, col = positions[0, at] - corner[0], positions[1, at] - corner[1]
        down, across = radius[0] - 0.5, radius[1] - 0.5
        if len(positions) > 2:
            down, across = positions[2, at], positions[3, at]
        if math.isnan(row):
            row = col = -2 - abs(down) - abs(across)
        top, rows = _touched(row, down, height)
        left, cols = _touched(col, across, width)
        y, x = np.floor(row + _HAIR), np.floor(col + _HAIR)
        cells[at, 0], cells[at, 1], cells[at, 2] = top * width + left, rows, cols
        cells[at, 3] = y * width + x if 0 <= y < height and 0 <= x < width else -1
        offsets[at, 0], offsets[at, 1] = top + 0.5 - row, left + 0.5 - col
        offsets[at, 2], offsets[at, 3] = down + 0.5, across + 0.5


@inlined
def _touched(centre: float, half: float, size: float) -> Pair:
    """The first pixel that lies partly within ``half`` of a position, and how many do."""
    first, end = np.floor(centre - half + _HAIR), np.ceil(centre + half - _HAIR)
    start = min(max(first, 0.0), size)
    return start, max(min(max(end, first + 1), size) - start, 0.0)


@inlined
def _value(pixels: Float32, index: int) -> Any:
    return pixels.flat[index] if index >= 0 else _NAN


@inlined
def _sums(
    pixels: Float32, cells: Cells, offsets: Float32, at: int, cap: float, own: float, matches: bool
) -> Pair:
    """The weighted sum of a footprint's differences from ``own``, or of its matches with it.

    Then the sum of the weights. They fall evenly from the centre: with a ``cap`` of 1 they are
    shares of a box, and with none they are bilinear. Differences round less than values would.
    """
    steps: Any = load(_STEPS, 0, _LANES)
    sums = weights = repeat(_ZERO, _LANES)
    for done in range(0, cells[at, 2], _LANES):
        x = steps + done + offsets[at, 1]
        of_cols = offsets[at, 3] - where(x < 0, 0 - x, x)
        of_cols, wanted = where(of_cols < cap, of_cols, cap), steps < cells[at, 2] - done
        index, row, rows = cells[at, 0] + done, _ZERO, np.float32(cells[at, 1])
        while row < rows:
            term = load_where(pixels, index, wanted) - own
            is_known = term <= term
            if matches:
                term = where(term * term > 0, _ZERO, _ONE)
            weight = of_cols * min(offsets[at, 2] - abs(offsets[at, 0] + row), cap)
            sums = where(is_known, sums + weight * term, sums)
            weights = where(is_known, weights + weight, weights)
            index, row = index + pixels.shape[1], row + _ONE
    return total(sums), total(weights)


@compiled
def nearest(pixels: Float32, cells: Cells, offsets: Float32, out: Float32) -> None:
    """The pixel under each centre."""
    for at in range(len(out)):
        out[at] = _value(pixels, cells[at, 3])


@inlined
def _between_four(pixels: Float32, cells: Cells, offsets: Float32, at: int) -> Any:
    """The usual footprint, which needs no weighing: NaN for any other, or if a pixel is missing."""
    if cells[at, 1] != 2 or cells[at, 2] != 2 or offsets[at, 2] != 1 or offsets[at, 3] != 1:
        return _NAN
    above = cells[at, 0]
    below = above + pixels.shape[1]
    upper = pixels.flat[above] - offsets[at, 1] * (pixels.flat[above + 1] - pixels.flat[above])
    lower = pixels.flat[below] - offsets[at, 1] * (pixels.flat[below + 1] - pixels.flat[below])
    return upper - offsets[at, 0] * (lower - upper)


@compiled
def bilinear(pixels: Float32, cells: Cells, offsets: Float32, out: Float32) -> None:
    """Linear interpolation down and across."""
    for at in range(len(out)):
        out[at] = _between_four(pixels, cells, offsets, at)
        if math.isnan(out[at]):
            own = _value(pixels, cells[at, 3])
            difference, weight = _sums(pixels, cells, offsets, at, _ENDLESS, own, False)
            out[at] = own + difference / weight


@compiled
def average(pixels: Float32, cells: Cells, offsets: Float32, out: Float32) -> None:
    """The mean over each box, by area."""
    for at in range(len(out)):
        own = _value(pixels, cells[at, 3])
        own = _ZERO if math.isnan(own) else own
        difference, area = _sums(pixels, cells, offsets, at, _ONE, own, False)
        out[at] = own + difference / area


@inlined
def _spline(x: float) -> float:
    """Catmull and Rom's."""
    return (1.5 * x - 2.5) * x * x + 1 if x < 1 else ((2.5 - 0.5 * x) * x - 4) * x + 2


@compiled
def cubic(pixels: Float32, cells: Cells, offsets: Float32, out: Float32) -> None:
    """Cubic convolution, which gives way to bilinear beside a missing pixel or the edge."""
    for at in range(len(out)):
        rows, cols, top, left = cells[at, 1], cells[at, 2], offsets[at, 0], offsets[at, 1]
        down, across, own = offsets[at, 2], offsets[at, 3], _value(pixels, cells[at, 3])
        curved = curved_weights = straight = straight_weights = 0.0
        for r in range(rows):
            for c in range(cols):
                y, x = 2 * abs(top + r) / down, 2 * abs(left + c) / across
                term = _value(pixels, cells[at, 0] + r * pixels.shape[1] + c) - own
                weight = _spline(y) * _spline(x)
                curved, curved_weights = curved + weight * term, curved_weights + weight
                if max(y, x) < 1 and not math.isnan(term):
                    weight = (1 - y) * (1 - x)
                    straight, straight_weights = straight + weight * term, straight_weights + weight
        is_cut = min(min(1 - top, top + rows) - down, min(1 - left, left + cols) - across) < -1e-4
        if is_cut or math.isnan(curved):
            curved, curved_weights = straight, straight_weights
        out[at] = own + curved / curved_weights


def mode(pixels: Float32, cells: Cells, offsets: Float32, out: Float32) -> None:
    """The class that covers most of each box. Of equals, the first to get there wins."""
    _mode(pixels, cells, offsets, np.empty((2, (cells[:, 1] * cells[:, 2]).max() + 1)), out)


@compiled
def _mode(pixels: Float32, cells: Cells, offsets: Float32, tally: Float64, out: Float32) -> None:
    for at in range(len(out)):
        # Most often the class at the centre or at a corner has a clear majority.
        first, rows, cols = cells[at, 0], cells[at, 1], cells[at, 2]
        last, tried = first + (rows - 1) * pixels.shape[1] + cols - 1, _NAN
        for index in (np.intp(cells[at, 3]), np.intp(first), last):
            out[at] = own = _value(pixels, index) if rows and cols else _NAN
            if own != tried:
                own_area, area = _sums(pixels, cells, offsets, at, _ONE, own, True)
                if own_area > 0.501 * area:
                    break
            tried = own
        else:
            out[at] = _commonest(pixels, cells, offsets, at, tally)


@inlined
def _commonest(pixels: Float32, cells: Cells, offsets: Float32, at: int, tally: Float64) -> Any:
    classes, areas = tally[0], tally[1]
    count, slot, most, commonest = 0, 0, -1.0, _NAN
    for r in range(cells[at, 1]):
        height = min(offsets[at, 2] - abs(offsets[at, 0] + r), 1)
        for c in range(cells[at, 2]):
            value = _value(pixels, cells[at, 0] + r * pixels.shape[1] + c)
            if math.isnan(value):
                continue
            if not count or classes[slot] != value:
                slot, count = slot_of(value, classes, areas, count)
            areas[slot] += height * min(offsets[at, 3] - abs(offsets[at, 1] + c), 1)
            if areas[slot] > most + _HAIR:
                most, commonest = areas[slot], value
    return commonest


GATHER = {method.__name__: method for method in (nearest, bilinear, cubic, average, mode)}
