"""Fill that an earlier resampling has blended into the values around it.

A resampling that does not know the fill value F gives (1 − w) × value + w × F, with weights w from
0 to 1. So a thin rim of pixels runs from the layer's own values all the way to F. Here, a pixel's
weight is estimated as (pixel − median) / (F − median).

A long tail of real values differs in its place on the ground: it neither lines the missing pixels,
nor stands alone beyond an empty stretch of values.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geosoc.core.arrays import Float32, Mask

#: Codes whose blends are looked for in any layer.
USUAL_FILL = (-999.0, -9999.0, -32768.0, -99999.0, 9999.0, 32767.0, 65535.0)

_FEWEST_PIXELS = 8
#: Cubic and Lanczos kernels overshoot to about this weight.
_MOST_WEIGHT = 1.35
#: Steps in weight from pixel to pixel: of a rim, and of one that was enlarged a hundred times.
_STEEP, _GENTLE = 0.2, 0.01


class Blends(NamedTuple):
    """The ``fill``, the mean of its blends, and the ``clean`` values, which lie away from both.

    Values under ``below`` or over ``above`` are taken for blends. One of the two may be infinite.
    The fill is NaN if it is not known.
    """

    fill: float
    mean: float
    below: float
    above: float
    clean: Float32


def find_blends(parts: Sequence[Float32], values: Float32, fill: float) -> Blends | None:
    """Look for blends with ``fill`` in windows of a layer.

    ``values`` is a sample of the windows that includes their least and their greatest value.
    Where gaps were many, blends reach into the quartiles. So for a large code, the search is
    repeated with the quartiles of the quarter of the values that lies furthest from it.
    """
    if not (values := values[values != fill]).size:
        return None
    found = _blends(parts, values, fill, np.quantile(values, [0.25, 0.5, 0.75]))
    if found or abs(fill) < 999:
        return found
    furthest = np.array([0.25, 0.5, 0.75]) / 4 + (0.75 if fill < 0 else 0)
    return _blends(parts, values, fill, np.quantile(values, furthest))


def _blends(
    parts: Sequence[Float32], values: Float32, fill: float, quartiles: np.ndarray
) -> Blends | None:
    """The blends between ``fill`` and the clean values that have these ``quartiles``.

    A ramp is a pixel whose weight lies between a least weight and 0.98. The least weight is
    6 IQR / |fill − median|, kept within 0.1 and 0.5. A void is a pixel that is missing or is fill.
    The ramps are blends if over 80 % of them line the voids and some come close to the fill, or if
    they are steep, isolated dips towards a large negative code.
    """
    lower, median, upper = map(float, quartiles)
    to_fill = fill - median
    if not abs(to_fill) > 3 * (upper - lower):
        return None
    extreme = float(values.max() if to_fill > 0 else values.min())
    if not 0.5 < (extreme - median) / to_fill < _MOST_WEIGHT or extreme > fill / 2 > fill:
        return None
    least = float(np.clip(6 * (upper - lower) / abs(to_fill), 0.1, 0.5))
    weights = [(part - np.float32(median)) / np.float32(to_fill) for part in parts]
    ramps = [(weight > least) & (weight < 0.98) for weight in weights]
    if (count := sum(map(np.count_nonzero, ramps))) < _FEWEST_PIXELS:
        return None
    # A real tail, as of a curvature or a change, may be mirrored on the other side.
    if abs(fill) >= 999 and sum(np.sum(weight < -2 * least) for weight in weights) > count / 5:
        return None
    step = float(np.median(np.concatenate(list(map(_steps, weights, ramps)))))
    is_remote = least < 0.5 and abs(fill) >= 999
    if step < (_GENTLE if is_remote else _STEEP):
        return None
    width = math.ceil(1 / step)
    voids = [~(weight < 0.999) for weight in weights]
    lining = sum(
        np.sum(ramp & _near(void, width + 1)) for ramp, void in zip(ramps, voids, strict=True)
    )
    arriving = sum(
        np.sum(_near(void, 1) & ~void & (weight > 0.8))
        for weight, void in zip(weights, voids, strict=True)
    )
    # Between close gaps, few pixels lie further than one pixel from a blend.
    for distance in (width + 1, 1) if is_remote else (width + 1,):
        away = [~_near(~(weight <= least), distance) for weight in weights]
        clean = np.concatenate([part[mask] for part, mask in zip(parts, away, strict=True)])
        if len(clean) >= _FEWEST_PIXELS:
            break
    else:
        return None
    is_rim = lining > 0.8 * count and arriving >= _FEWEST_PIXELS
    # Single pixels of fill leave no void. No measurement has such dips towards a negative code.
    stands_alone = np.sum((clean - median) / to_fill > least / 2) < count / 4
    if not (is_rim or (is_remote and fill < 0 and step > _STEEP and stands_alone)):
        return None
    return _bounded(fill, np.concatenate([part.ravel() for part in parts]), clean)


def find_cluster(parts: Sequence[Float32], values: Float32) -> Blends | None:
    """Look for varied values beyond a wide gap, as a mean of layers leaves where one had fill.

    Below −100, the gap must be twice the range of the other values. Real layers jump upwards too,
    at a cliff or a river. So high values must lie over 3,000 and ten ranges away, in solid patches
    that vary from pixel to pixel.
    """
    for sign, least, ranges in ((-1, 100, 2), (1, 3000, 10)):
        steps = np.unique(sign * values).astype(float)
        is_gap = (steps[1:] > least) & (np.diff(steps) > ranges * (steps[:-1] - steps[:1]))
        # Each side needs more distinct values than a family of codes has.
        is_gap[:_FEWEST_PIXELS] = is_gap[-_FEWEST_PIXELS:] = False
        if not is_gap.any():
            continue
        near, far = steps[is_gap.argmax() :][:2]
        limit = round((near + far) / 2, -math.floor(math.log10((far - near) / 2)))
        pairs = [(rows[:-1], rows[1:]) for part in parts for rows in (part, part.T)]
        varied = sum(np.sum((a > limit) & (b > limit) & (a != b)) for a, b in pairs)
        if sign < 0 or varied > 0.7 * sum(np.sum((a > limit) | (b > limit)) for a, b in pairs):
            beyond = sign * values > limit
            below, above = (-limit, math.inf) if sign < 0 else (-math.inf, limit)
            return Blends(math.nan, float(values[beyond].mean()), below, above, values[~beyond])
    return None


def _bounded(fill: float, values: Float32, clean: Float32) -> Blends | None:
    """The blends, with limits a little beyond the clean values.

    The side away from the fill gets a limit only if the resampling has overshot there.
    """
    low, high = map(float, np.quantile(clean, [0.001, 0.999]))
    gap = max(low - fill, fill - high)
    if gap <= 0:
        return None
    margin = min(high - low, gap) / 4 or gap / 1000
    digits = 1 - math.floor(math.log10(margin))
    below, above = round(low - margin, digits), round(high + margin, digits)
    under, over = values[values <= below], values[values >= above]
    blends = under if fill < low else over
    if not len(blends):
        return None
    if fill < low and len(over) < len(blends) / 10 + 10 * np.sum(clean >= above):
        above = math.inf
    if fill > high and len(under) < len(blends) / 10 + 10 * np.sum(clean <= below):
        below = -math.inf
    clean = clean[(clean > below) & (clean < above)]
    return Blends(fill, float(blends.mean(dtype=float)), below, above, clean)


def _steps(weights: Float32, where: Mask) -> Float32:
    """The largest difference between each of some pixels and its four neighbours."""
    rows, cols = np.nonzero(where)
    padded = np.pad(weights, 1, mode="edge")
    sides = [padded[rows + down, cols + right] for down, right in ((0, 1), (2, 1), (1, 0), (1, 2))]
    steps: Float32 = np.nan_to_num(np.abs(sides - weights[where])).max(axis=0)
    return steps


def _near(mask: Mask, pixels: int) -> Mask:
    from scipy.ndimage import maximum_filter

    return np.asarray(maximum_filter(mask, 2 * pixels + 1))
