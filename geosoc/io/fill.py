"""Values that may be fill which a raster does not declare, such as the zeros around a clip.

Fill is one exact value, at an end of a layer's range and apart from the other values. A true zero
can look the same, as in a map of peat depth. So this module only finds suspects, and the user
decides. The tests are heuristics of geosoc's own.
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property, partial
from typing import Any

import numpy as np
from odc.geo.geobox import GeoBox
from rasterio.windows import Window

from geosoc.core.arrays import Float32
from geosoc.core.feedback import collected_notes
from geosoc.grid import BLOCK, overlap, tiles_of, whole
from geosoc.io.arrays import ArrayPixels
from geosoc.io.blends import USUAL_FILL, Blends, find_blends, find_cluster
from geosoc.io.rasters import Pixels, Raster, mosaic
from geosoc.io.rasters.decoding import Layout
from geosoc.io.rasters.raster import Nodata, Span, conventional_fill, is_among
from geosoc.io.warp import native_window

# Such as 0, -1, 99, -999.9, -8888, -3000, 255 and 32767.
_CODE = re.compile(r"0|-1|-?9[9.]+|-?(\d)\1{2,}|-\d+00|-?(12[78]|249|25[0-5]|3276\d|6553\d)")
_NO_DATA = re.compile(r"(?i)no[ _]?data|background|fill( value)?|unclassified|missing|n/?a")
_READ_WHOLE = 1024**2
#: The least and the most windows along each side of a larger raster.
_WINDOWS = 6, 16
_MOST_VALUES = 2**14
_MOST_SUSPECTS = 8
#: A layer with no more distinct values than this is discrete: scores, counts or map units.
_FEW_VALUES = 16
_FEWEST_PIXELS = 8
#: The patchiness of a line of pixels is 0.5, and that of a square of 6 by 6 is 0.71.
_PATCHY, _SOLID = 0.45, 0.7


@dataclass(frozen=True)
class Suspect:
    """A stored value that may be fill, and the range, mean and SD of the other values."""

    value: float
    low: float
    high: float
    mean: float
    deviation: float

    def __str__(self) -> str:
        return _shown(self.value)

    @property
    def stored(self) -> tuple[float | Span, ...]:
        """The stored values in doubt."""
        return (self.value,)

    @property
    def declaration(self) -> str:
        """The value of ``--nodata`` that says that they are missing."""
        return _shown(self.value)

    @property
    def is_remote(self) -> bool:
        """Whether its distance from the other values is greater than their range."""
        return max(self.low - self.value, self.value - self.high) > self.high - self.low


@dataclass(frozen=True)
class Blended(Suspect):
    """Values that may be blends of measurements with fill. ``value`` is their mean."""

    blends: Blends

    def __str__(self) -> str:
        ends = (("up to", self.blends.below), ("from", self.blends.above))
        said = (f"{word} {_shown(end)}" for word, end in ends if math.isfinite(end))
        return f"each value {' or '.join(said)}"

    @property
    def stored(self) -> tuple[float | Span, ...]:
        """The stored values in doubt."""
        return Span(-math.inf, self.blends.below), Span(self.blends.above, math.inf)

    @property
    def declaration(self) -> str:
        """The value of ``--nodata`` that says that they are missing."""
        ends = (("..{}", self.blends.below), ("{}..", self.blends.above))
        return ",".join(form.format(_shown(end)) for form, end in ends if math.isfinite(end))


@dataclass(frozen=True)
class StoredLayer:
    """One of the user's rasters, before it is put on the grid.

    Attributes
    ----------
    name, given
        What ``--nodata`` calls this band, and what it calls all bands of the file.
    classes
        For a layer of classes, the labels that are known.
    is_band
        Whether it is a band of reflectance.
    """

    name: str
    given: str
    tiles: Sequence[Raster] | Sequence[ArrayPixels]
    classes: Mapping[int, str] | None = None
    is_dem: bool = False
    is_band: bool = False

    def is_among(self, names: Iterable[str]) -> bool:
        """Whether one of an option's names or globs means this layer."""
        return any(fnmatchcase(own, name) for name in names for own in (self.name, self.given))

    @cached_property
    def stored(self) -> Pixels:
        """The values as they are stored, of which only the declared ones are missing."""
        return self._stored()

    def _stored(self, chunk: tuple[int, int] | None = None, count: int = 1) -> Pixels:
        """Files are decoded in ``count`` pieces of ``chunk``, or else as a build decodes them."""
        if isinstance(first := self.tiles[0], ArrayPixels):
            return replace(first, scale=1, offset=0)
        plain: dict[str, Any] = {"scale": 1, "offset": 0, "finds_fill": False}

        def layout_of(tile: Raster) -> Layout:
            return tile.layout.for_sample(tile.band, chunk, count) if chunk else tile.layout

        return mosaic(
            [
                replace(tile, layout=layout_of(tile), **plain)
                for tile in self.tiles
                if isinstance(tile, Raster)
            ]
        )

    @property
    def conventional(self) -> tuple[float, ...]:
        """The codes, such as -9999, that reading takes as missing unless the user says not."""
        rasters = (tile for tile in self.tiles if isinstance(tile, Raster) and tile.finds_fill)
        return tuple({code for tile in rasters for code in conventional_fill(tile.dtype)})

    def nodata_if_real(self, grid: GeoBox, suspects: Sequence[Suspect]) -> str:
        """The value of ``--nodata`` that says that the suspects are real, and changes no more."""
        real, none = {suspect.value for suspect in suspects}, Nodata(none=True)
        if not real.intersection(self.conventional):
            return "real"
        sample = self._sample(grid)
        kept = {code for code in self.conventional if sample and sample.count(code)} - real
        for tile in self.tiles:
            dtype = tile.dtype if isinstance(tile, Raster) else tile.array.dtype
            if tile.nodata is not None and none.tag(tile.nodata, dtype) is None:
                kept.add(tile.nodata)
            kept.update(tile.also_missing)
        blends = ["real"] if any(isinstance(suspect, Blended) for suspect in suspects) else []
        return ",".join(["none", *map(_shown, sorted(kept)), *blends])

    def suspects(
        self, grid: GeoBox, look: Callable[[list[Float32]], object] | None = None
    ) -> list[Suspect]:
        """The values in doubt, in the part of the layer that lies under ``grid``.

        ``look`` is shown the windows of stored values, so that another check need not read them.
        """
        sample = self._sample(grid) if look else None
        if look and sample:
            look([part for _, part in sample.parts])
        declared = self.tiles[0].declared
        # A declared fill value leaves its blends in doubt. A range, "real" or "none" settles them.
        if declared is not None and (not declared or any(isinstance(v, Span) for v in declared)):
            return []
        if (declared and self.classes is not None) or not (sample := sample or self._sample(grid)):
            return []
        found: list[Suspect] = []
        for code in self.conventional:
            # Such a code is in doubt only where measurements come near it.
            if sample.low <= code <= sample.high and sample.count(code):
                sample = sample.without(code)
                others = sample.values[~np.isin(sample.values, self.conventional)]
                if len(np.unique(others[np.abs(others - code) < abs(code) / 10])) > _FEW_VALUES:
                    found.append(_described(code, others))
        if declared and (blended := self._blended(sample, []) or self._cluster(sample, grid)):
            return [*blended]
        cluster = self._cluster(sample, grid)
        while len(found) < _MOST_SUSPECTS and (suspect := self._next_suspect(sample)):
            found.append(suspect)
            sample = sample.without(suspect.value)
        if declared:
            # A product may have a family of codes, of which the user has named only one.
            return [one for one in found if one.is_remote and one.value not in self.conventional]
        if blended := self._blended(sample, [suspect.value for suspect in found]) or cluster:
            # The fill itself stays a suspect of its own, unless it is missing by convention.
            own = {blended[0].blends.fill} - set(self.conventional)
            covered = partial(is_among, values=blended[0].stored)
            found = [one for one in found if one.value in own or not covered(np.array(one.value))]
        return [*sorted(found, key=lambda suspect: suspect.value), *blended]

    @cached_property
    def untagged(self) -> "StoredLayer":
        """The layer as it would be without its nodata tag."""
        tiles: list[Any] = [replace(tile, nodata=None) for tile in self.tiles]
        return replace(self, tiles=tiles)

    def nodata_if_tag_is_real(self, grid: GeoBox) -> str | None:
        """The value of ``--nodata`` that undoes the file's tag, if that looks like a real value.

        It does if the other values come right up to it, and they fade towards it on the ground or
        it is scattered among them. A frame or a sea is solid, and meets ordinary values abruptly.
        """
        first = self.tiles[0]
        tag = first.nodata
        if tag is None or self.classes is not None or Nodata(none=True).tag(tag, "f4") is not None:
            return None
        if tag in (first.declared or ()) or not (sample := self.untagged._sample(grid)):
            return None
        codes = [code for code in self.conventional if code != tag and sample.count(code)]
        distances = np.abs(sample.values[~np.isin(sample.values, [tag, *codes])] - tag)
        beside, steps = np.abs(sample.beside(tag) - tag), np.unique(distances)
        if len(beside) < _FEWEST_PIXELS or len(steps) < 3:
            return None
        gap, median, far = np.quantile(distances, [0.002, 0.5, 0.95])
        is_against = gap <= max(far / 20, np.median(np.diff(steps)))
        fades = np.median(beside) - gap < 0.4 * (median - gap)
        is_real = is_against and (fades or sample.patchiness(tag) < _PATCHY)
        return ",".join(["none", *map(_shown, sorted(codes))]) if is_real else None

    def _blended(self, sample: "_Sample", suspected: Sequence[float]) -> list[Blended]:
        """Blends with a value that is suspected, declared or usual as fill, if there are any."""
        if self.classes is not None or not sample.low < sample.high:
            return []
        first = self.tiles[0]
        known = (*(first.declared or ()), first.nodata, *first.also_missing)
        # In a DEM, a real coast slopes to a sea of 0 just as a blend would, so 0 is not tried.
        own = [v for v in known if isinstance(v, int | float) and (v or not self.is_dem)]
        # Blends close the gap that would make 0 a suspect.
        own += [0.0] if sample.low == 0 and not self.is_dem else []
        parts = [part for _, part in sample.parts]
        span = sample.high - sample.low
        for fill in dict.fromkeys([*suspected, *own, *USUAL_FILL]):
            # Blends come at least halfway to their fill.
            is_near = sample.low - span < fill < sample.high + span
            if is_near and (blends := find_blends(parts, sample.values, fill)):
                return [Blended(**vars(_described(blends.mean, blends.clean)), blends=blends)]
        return []

    def _cluster(self, sample: "_Sample", grid: GeoBox) -> list[Blended]:
        found = self.classes is None and find_cluster([p for _, p in sample.parts], sample.values)
        # Cloud, snow and mountains are high too.
        if not found or ((self.is_band or self.is_dem) and 0 < found.mean < 9000):
            return []
        # A gap that lies only between whole tiles comes from their scales, which the seams show.
        singles = (self.tiles[at : at + 1] for at in range(len(self.tiles)))
        tiles = (replace(self, tiles=single)._sample(grid) for single in singles)
        limits = found.below, found.above
        if not any(one and one.low < limit < one.high for one in tiles for limit in limits):
            return []
        return [Blended(**vars(_described(found.mean, found.clean)), blends=found)]

    def _sample(self, grid: GeoBox) -> "_Sample | None":
        native, first = self.stored.grid, self.tiles[0]
        if not (area := native_window(native, grid, whole(grid))):
            return None
        if area.height * area.width <= _READ_WHOLE:
            pixels, windows = self.stored, tiles_of(area)
        else:
            rows, cols = first.layout.block if isinstance(first, Raster) else (BLOCK, BLOCK)
            chunk = rows * math.ceil(4 / rows), cols
            windows = _windows(area, *chunk)
            pixels = self._stored(chunk, len(windows))
        read = getattr(pixels, "read_native", None) or partial(
            pixels.read, native, method="nearest"
        )
        # Huge values are reported when the layer is made.
        with collected_notes():
            return _Sample(area, [(window, read(window)) for window in windows])

    def _next_suspect(self, sample: "_Sample") -> Suspect | None:
        if not sample.low < sample.high:
            return None
        # A few strays may lie beyond a code.
        distinct, counts = np.unique(sample.values, return_counts=True)
        commonest = float(distinct[counts.argmax()])
        codes = [commonest] if _CODE.fullmatch(_shown(commonest)) else []
        for value in dict.fromkeys((sample.low, sample.high, 0.0, *codes)):
            is_code = bool(_CODE.fullmatch(_shown(value)))
            count, first = sample.count(value), self.tiles[0]
            if self.is_band and not is_code and 0 < value * first.scale + first.offset <= 1:
                continue  # Cloud and snow are bright, and lie far from the land's values.
            if count >= _FEWEST_PIXELS or (count and is_code and value):
                others = sample.values[sample.values != value]
                if is_code and abs(value) > 100:
                    # Codes may come as a family, such as MODIS's 249 to 255.
                    rest = others[np.abs(others - value) > _MOST_SUSPECTS]
                    if len(np.unique(rest)) > _FEW_VALUES and _described(value, rest).is_remote:
                        others = rest
                if self._is_apart(suspect := _described(value, others), is_code, others, sample):
                    return suspect
        return None

    def _is_apart(
        self, suspect: Suspect, is_code: bool, others: Float32, sample: "_Sample"
    ) -> bool:
        value = suspect.value
        distinct, counts = np.unique(others, return_counts=True)
        is_end = not suspect.low < value < suspect.high
        if self.classes:
            if (label := self.classes.get(int(value))) is not None:
                return bool(_NO_DATA.fullmatch(label))
            if is_code and np.isin(distinct, list(self.classes)).mean() > 0.5:
                return True
        if len(distinct) == 1 and 0 in (value, distinct[0]) and min(value, distinct[0]) >= 0:
            # Zero and one other value make a mask.
            return self.is_dem and value == 0
        if is_code and suspect.is_remote and (self.is_dem or abs(value) > 1):
            return True
        if self.classes is not None or len(distinct) <= _FEW_VALUES:
            return is_code and is_end and _is_apart_from_few(value, distinct, sample)
        # In a layer of measurements, no value is much commoner than the rest.
        share = sample.count(value) / sample.known
        is_common = share > counts.max() / len(others) or (suspect.is_remote and share > 0.005)
        is_outer = is_end or not 0.25 < np.mean(others < value) < 0.75
        return bool((is_common or (is_code and is_end)) and is_outer) and _is_apart_from_many(
            suspect, others, sample
        )


def _is_apart_from_few(value: float, distinct: Float32, sample: "_Sample") -> bool:
    """Whether a value that lies in patches stands apart in a discrete layer.

    It does if it is at least three median steps from the nearest other value, or if it frames the
    area, as around a clip, and borders on several other values.
    """
    if len(distinct) < 2 or sample.patchiness(value) < _PATCHY:
        return False
    if np.abs(distinct - value).min() >= 3 * np.median(np.diff(distinct)):
        return True
    beside = np.unique(sample.beside(value), return_counts=True)[1]
    cuts_across = beside.sum() >= _FEWEST_PIXELS and beside.max() < 0.9 * beside.sum()
    return bool(cuts_across and sample.is_framed_by(value))


def _is_apart_from_many(suspect: Suspect, others: Float32, sample: "_Sample") -> bool:
    """Whether a value stands apart in a continuous layer.

    It does if a gap separates it from all other values, or from its neighbours on the ground.

    Measurements fade towards a true zero. Beside fill, they are much as they are elsewhere.
    """
    value = suspect.value
    distances = np.abs(others - value)
    gap, near, lower, median, upper, far = np.quantile(
        distances, [0.002, 0.02, 0.25, 0.5, 0.75, 0.95]
    )
    # The first step of a distance or a count is no gap, since the next steps are as large.
    if gap > far / 10 and len(np.unique(distances[distances < 2 * gap])) > _FEW_VALUES / 2:
        # Beyond a wide gap, even lines and single pixels are codes, as for rivers.
        return bool(value and gap > far / 3) or sample.patchiness(value) > _PATCHY
    is_framed = sample.is_framed_by(value)
    # Resampling blends fill into the rim of a clip, which closes the gap to the bulk of the values.
    if is_framed and lower > 3 * (upper - lower):
        return sample.patchiness(value) > _SOLID
    # Where measurements come right down to 0, it is in doubt only if it frames them as a clip does.
    if value == 0 and near < far / 20 and not is_framed:
        return False
    beside = np.abs(sample.beside(value) - value)
    is_abrupt = len(beside) >= _FEWEST_PIXELS and np.median(beside) > 0.4 * median
    return bool(is_abrupt) and sample.patchiness(value) > _SOLID


@dataclass(frozen=True)
class _Sample:
    """Windows of a raster's ``area``, each with its values."""

    area: Window
    parts: Sequence[tuple[Window, Float32]]

    @cached_property
    def low(self) -> float:
        return float(np.fmin.reduce([np.fmin.reduce(part, None) for _, part in self.parts]))

    @cached_property
    def high(self) -> float:
        return float(np.fmax.reduce([np.fmax.reduce(part, None) for _, part in self.parts]))

    @cached_property
    def known(self) -> int:
        return sum(part.size - int(np.count_nonzero(np.isnan(part))) for _, part in self.parts)

    @cached_property
    def values(self) -> Float32:
        """Values from all over the sample, with its least and its greatest."""
        # An odd step does not keep hitting the same columns of tiles, whose width is even.
        step = self.known // _MOST_VALUES | 1
        values = np.concatenate([part.ravel()[::step] for _, part in self.parts])
        values = np.append(values, np.array([self.low, self.high], np.float32))
        return values[~np.isnan(values)]

    def is_framed_by(self, value: float) -> bool:
        """Whether the value fills most of the edge of the area."""
        lines = []
        for window, part in self.parts:
            ends = zip(window.toranges(), self.area.toranges(), (part, part.T), strict=True)
            lines += [
                rows[at] for own, outer, rows in ends for at in (0, -1) if own[at] == outer[at]
            ]
        edge = np.concatenate(lines)
        return bool(np.sum(edge == value) > 2 / 3 * np.sum(~np.isnan(edge)))

    def count(self, value: float) -> int:
        return sum(int(np.count_nonzero(part == value)) for _, part in self.parts)

    def without(self, value: float) -> "_Sample":
        parts = [(w, np.where(part == value, np.float32(np.nan), part)) for w, part in self.parts]
        return _Sample(self.area, parts)

    def beside(self, value: float) -> Float32:
        """The other values that lie next to this one, in a row or a column."""
        found = []
        for one, other in self._pairs():
            is_one, is_other = one == value, other == value
            found += [other[is_one & ~is_other], one[is_other & ~is_one]]
        values = np.concatenate(found)
        return values[~np.isnan(values)]

    def patchiness(self, value: float) -> float:
        """A join-count ratio: of the neighbouring pairs with the value, the share with it twice."""
        both = sum(int(np.count_nonzero((a == value) & (b == value))) for a, b in self._pairs())
        return both / max(both + len(self.beside(value)), 1)

    def _pairs(self) -> list[tuple[Float32, Float32]]:
        return [(rows[:-1], rows[1:]) for _, part in self.parts for rows in (part, part.T)]


def _windows(area: Window, height: int, width: int) -> list[Window]:
    """An even lattice of a file's own tiles or strips, which reaches the edges of the area."""
    rows, cols = (
        range(start // side, (end - 1) // side + 1)
        for (start, end), side in zip(area.toranges(), (height, width), strict=True)
    )
    side = int(np.clip(math.sqrt(len(rows) * len(cols)) / 4, *_WINDOWS))
    across = min(len(cols), max(side, side**2 // len(rows)))
    lattice = [
        Window(col * width, row * height, width, height)
        for row in _spread(rows, side**2 // across)
        for col in _spread(cols, across)
    ]
    return [part for window in lattice if (part := overlap(window, area))]


def _spread(numbers: range, count: int) -> list[int]:
    return sorted({round(at) for at in np.linspace(numbers[0], numbers[-1], count)})


def _described(value: float, others: Float32) -> Suspect:
    wide = others.astype(np.float64)
    return Suspect(value, *map(float, (wide.min(), wide.max(), wide.mean(), wide.std())))


def _shown(value: float) -> str:
    """The shortest text that gives this float32 again. Adding 0.0 turns −0 into 0."""
    return np.format_float_positional(np.float32(value + 0.0), trim="-")
