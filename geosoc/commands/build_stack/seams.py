"""Tiles of one layer that differ by a factor or an offset, which shows where they meet."""

from collections.abc import Iterator, Sequence
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from odc.geo.geobox import GeoBox

from geosoc.core.arrays import Float64, Mask
from geosoc.core.questions import Question, answer
from geosoc.grid import pixel_centres, pixel_metres, pixel_positions
from geosoc.io.fill import StoredLayer
from geosoc.io.projecting import onto_grid
from geosoc.io.rasters import Raster, values_at
from geosoc.io.rasters.raster import is_placed

_POINTS_ON_A_SIDE, _FEWEST_PAIRS = 48, 12
#: At a step, this share of the pixels are over this many times their neighbour across the seam.
_MOSTLY, _LEAST_RATIO = 0.8, 2.5
#: Or they exceed it by over this many times the usual difference between neighbours in a tile.
_LEAST_RISE = 4
#: The steps in rows and in columns to a pixel itself and to its four neighbours.
_CROSS = np.array([[0, -1, 1, 0, 0], [0, 0, 0, -1, 1]])


class _Step(NamedTuple):
    """The ``high`` tile holds ``size`` times the values of the ``low`` one, or that much more."""

    high: int
    low: int
    size: float
    is_offset: bool


def seam_question(layer: StoredLayer, grid: GeoBox, declared: set[str]) -> Question | None:
    """The question about a step within ``grid``, unless ``declared`` names both its tiles."""
    tiles = [tile for tile in layer.tiles if isinstance(tile, Raster) and is_placed(tile.grid)]
    if len(tiles) < 2 or layer.classes is not None:
        return None
    names = [Path(tile.path).name for tile in tiles]
    is_declared = [bool({name, t.path} & declared) for name, t in zip(names, tiles, strict=True)]
    names = names if len(set(names)) == len(names) else [tile.path for tile in tiles]
    alike, steps = np.eye(len(tiles), dtype=bool), []
    for one, other in _neighbours(tiles, grid):
        if (pairs := _pairs(tiles[one], tiles[other], grid)) is None:
            continue
        if (step := _step(one, other, *pairs)) is None:
            alike[one, other] = True
        elif not (is_declared[one] and is_declared[other]):
            steps.append(step)
    if not steps:
        return None
    from scipy.sparse.csgraph import connected_components

    (high, low, size, is_offset), group = steps[0], connected_components(alike, directed=False)[1]
    text = (
        f"The tiles of '{layer.name}' may be on different scales: where they meet, '{names[high]}' "
        f"holds {size:.4g} {'more than' if is_offset else 'times'} the values of '{names[low]}'."
    )

    def scaled(which: Mask, factor: float) -> list[str]:
        return [f"{names[at]}={tiles[at].scale * factor:.9g}" for at in np.flatnonzero(which)]

    choices, power = [], 10.0 ** round(np.log10(size))
    for right, wrong, sign in (
        ((low, high, -1), (high, low, 1)) if group[high] != group[low] else ()
    ):
        said, moved = f"'{names[right]}' is right", group == group[wrong]
        if is_offset:
            offsets = [
                f"{names[at]}={tiles[at].offset + sign * size:.7g}" for at in np.flatnonzero(moved)
            ]
            choices.append(answer(f"{said}, and the seam gives the offset.", offset=offsets))
        elif 2 / 3 < size / power < 3 / 2:
            choices.append(answer(f"{said}.", scale=scaled(moved, power**sign)))
    if is_offset or not choices:
        text += " You can give a tile its own scale or offset, as in `--scale FILE=0.3048`."
    at_steps = np.isin(np.arange(len(tiles)), [step[:2] for step in steps])
    choices.append(answer("The step is real.", scale=scaled(at_steps, 1)))
    return Question("tile-scales", text, tuple(choices))


def _step(one: int, other: int, ours: Float64, theirs: Float64, usual: Float64) -> _Step | None:
    """The step between two tiles. A factor widens the values' spread, and an offset does not."""
    ratios, rises = np.abs(ours / theirs), ours - theirs
    ratio, rise, near = float(np.median(ratios)), float(np.median(rises)), np.isfinite(usual)
    is_steep = np.sign(rise) * rises[near] > _LEAST_RISE * usual[near]
    if max(np.mean(ratios > _LEAST_RATIO), np.mean(ratios < 1 / _LEAST_RATIO)) < _MOSTLY:
        if near.sum() < _FEWEST_PAIRS or is_steep.mean() < _MOSTLY:
            return None
    elif np.log(ours.std() / theirs.std()) / np.log(ratio) > 0.5:
        return _Step(one, other, ratio, False) if ratio > 1 else _Step(other, one, 1 / ratio, False)
    return _Step(one, other, rise, True) if rise > 0 else _Step(other, one, -rise, True)


def _neighbours(tiles: Sequence[Raster], grid: GeoBox) -> Iterator[tuple[int, int]]:
    """Each pair of tiles that touch or overlap."""
    outlines = [
        onto_grid(np.array([t.grid.pad(1).extent.geom]), t.grid.crs, grid)[0] for t in tiles
    ]
    boxes = shapely.envelope(outlines)
    pairs = shapely.STRtree(boxes).query(boxes).T.tolist()
    return ((one, other) for one, other in sorted(pairs) if one < other)


def _pairs(one: Raster, other: Raster, grid: GeoBox) -> tuple[Float64, Float64, Float64] | None:
    """The values of both tiles where they meet, and the usual difference between neighbours.

    Both are read on a mesh over the ground that they share, which is one pixel wider all round.
    A value is compared with the other tile's at the same point, or else at a point next to it.
    The usual difference is NaN for a pair that lies over a pixel apart, and where neighbours are
    equal along one axis, as in a layer that was resampled from larger pixels.
    """
    crs, extent, axes = one.grid.crs, other.grid.extent, []
    outline = np.transpose(extent.segmented(extent.exterior.length / 40).exterior.points)
    ends = pixel_positions(one.grid, outline[0], outline[1], other.grid.crs)
    for positions, size in zip(ends, one.grid.shape.yx, strict=True):
        first = max(np.floor(np.nanmin(positions) + 1e-6) - 1, -1)
        last = min(np.ceil(np.nanmax(positions) - 1e-6), size)
        if not first <= last:
            return None
        axes.append(np.unique(np.linspace(first, last, _POINTS_ON_A_SIDE).round()))
    mesh = np.array(np.meshgrid(*axes, indexing="ij"))
    x, y = pixel_centres(one.grid, *(mesh[:, None] + _CROSS[..., None, None]))
    wanted = _is_on(grid, x, y, crs)
    ours, theirs = np.full((2, *x.shape), np.nan)
    for values, tile in ((ours, one), (theirs, other)):
        values[wanted] = values_at(tile, x[wanted], y[wanted], crs)
    along_axes = np.abs(ours[1:] - ours[0]).reshape(2, -1)
    coarser = max(max(pixel_metres(other.grid)) / min(pixel_metres(one.grid)), 1)
    typical = coarser * np.max([np.median(d[d > 0]) if any(d > 0) else np.nan for d in along_axes])
    ours, theirs = ours[0], reduce(_filled, theirs)
    usual = np.where(np.isnan(theirs), np.nan, typical)
    around = np.pad(theirs, 1, constant_values=np.nan)
    beside = around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]
    theirs = reduce(_filled, beside, theirs)
    both = np.abs(ours * theirs) > 0
    varies = min(len(np.unique(ours[both])), len(np.unique(theirs[both]))) > 1
    return (
        (ours[both], theirs[both], usual[both]) if both.sum() >= _FEWEST_PAIRS and varies else None
    )


def _filled(values: Float64, others: Float64) -> Float64:
    return np.where(np.isnan(values), others, values)


def _is_on(grid: GeoBox, x: Float64, y: Float64, crs: object) -> Mask:
    rows, cols = pixel_positions(grid, x, y, crs)
    return np.asarray((rows >= 0) & (rows <= grid.height) & (cols >= 0) & (cols <= grid.width))
