"""The median of many images, by a sorting network that runs on many pixels at once."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from geosoc.core.arrays import Float32, Mask
from geosoc.forms.compiling import compiled
from geosoc.forms.simd import load, repeat, scratch, store, where
from geosoc.grid import within

_LANES = 64
# Vectors compare signed integers, so a stored number is kept this much lower.
_BIAS = 2**15


class Images:
    """One band of ``count`` images of a window. The least value of their type means missing.

    If they are ``stored``, they hold a provider's 16-bit numbers with 0 for missing, and so take
    half the memory and time.
    """

    def __init__(self, count: int, window: Window, *, stored: bool) -> None:
        self._window, self._bias = window, np.float32(_BIAS * stored)
        self._missing = np.int16(-_BIAS) if stored else np.finfo(np.float32).min
        shape = max(count, 1), window.height, window.width + -window.width % _LANES
        self._pixels = np.full(shape, self._missing)

    def put(self, image: int, part: Window, values: Float32, mask: Mask) -> None:
        """Set the pixels of a part that are in a mask. NaN is missing."""
        top, left = (int(span.start) for span in within(part, self._window))
        values = np.ascontiguousarray(values)
        _put(values, mask, self._bias, self._missing, self._pixels[image], top, left)

    def median(self, scale: float = 1, offset: float = 0) -> Float32:
        """Each pixel's median over the images that have it, scaled."""
        count, *shape = self._pixels.shape
        middle, ranked = np.empty(shape, np.float32), scratch((count + 2, _LANES), self._missing)
        scaling = float(self._bias), float(scale), float(offset)
        _median(self._pixels, self._missing, _network(count), scaling, ranked, middle.reshape(-1))
        return middle[:, : self._window.width]


@cache
def _network(count: int) -> NDArray[np.intp]:
    """The pairs that Batcher's odd-even merge sort compares, in their order."""
    pairs = [
        (low, low + gap)
        for power in range(count.bit_length())
        for gap in (1 << below for below in range(power, -1, -1))
        for start in range(gap % (1 << power), count - gap, 2 * gap)
        for low in range(start, min(start + gap, count - gap))
        if low >> (power + 1) == (low + gap) >> (power + 1)
    ]
    return np.array(pairs, np.intp).reshape(-1, 2)


@compiled
def _put(
    values: Float32, mask: Mask, bias: float, missing: Any, image: NDArray[Any], top: int, left: int
) -> None:
    for row in range(values.shape[0]):
        line = image[top + row, left:]
        for col in range(values.shape[1]):
            value = values[row, col] - bias
            value = value if value > missing else np.float32(missing)
            line[col] = value if mask[row, col] else np.float32(line[col])


@compiled
def _median(
    images: NDArray[Any],
    missing: Any,
    network: NDArray[np.intp],
    scaling: tuple[float, float, float],
    ranked: NDArray[Any],
    middle: Float32,
) -> None:
    count, (bias, scale, offset) = len(images), scaling
    for start in range(0, len(middle), _LANES):
        # Missing values sort first, and each moves the middle half a rank up.
        twice_middle = repeat(np.int16(count - 1), _LANES)
        for image in range(count):
            values = load(images, image * len(middle) + start, _LANES)
            twice_middle = where(values > missing, twice_middle, twice_middle + 1)
            store(ranked, image * _LANES, values)
        for pair in range(len(network)):
            first, second = network[pair, 0] * _LANES, network[pair, 1] * _LANES
            a, b = load(ranked, first, _LANES), load(ranked, second, _LANES)
            store(ranked, first, where(a < b, a, b))
            store(ranked, second, where(a < b, b, a))
        lower = upper = load(ranked, 0, _LANES)
        for rank in range(count):
            values = load(ranked, rank * _LANES, _LANES)
            lower = where(twice_middle < 2 * rank, lower, values)
            upper = where(twice_middle < 2 * rank - 1, upper, values)
        store(ranked, count * _LANES, lower)
        store(ranked, (count + 1) * _LANES, upper)
        out = middle[start : start + _LANES]
        for lane in range(_LANES):
            mean = (np.float64(ranked[count, lane]) + np.float64(ranked[count + 1, lane])) / 2
            out[lane] = (mean + bias) * scale + offset if ranked[count, lane] > missing else np.nan
