"""The doubts about a stack's files that depend on its grid: fill, seams, codes and datums."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from affine import Affine
from odc.geo.geobox import GeoBox

from geosoc.commands.build_stack.angles import directions_question, may_overflow, refuse_overflow
from geosoc.commands.build_stack.codes import codes_in, codes_question, may_be_codes
from geosoc.commands.build_stack.options import BuildStackOptions
from geosoc.commands.build_stack.seams import seam_question
from geosoc.core.arrays import Float32, Mask
from geosoc.core.errors import listing
from geosoc.core.feedback import caveat, collected_notes
from geosoc.core.questions import RESULT_TOLERANCE, Question, answer, ask, asking
from geosoc.covariates.providers import fetches
from geosoc.covariates.request import Request
from geosoc.covariates.source import Job
from geosoc.covariates.user.polygons import PolygonSource
from geosoc.covariates.user.rasters import PixelSource
from geosoc.grid import LONLAT, blocks, missing, pixel_metres, whole
from geosoc.io.datums import check_datum, is_ballpark, lacks_datum, middle_of
from geosoc.io.fill import Blended, StoredLayer, Suspect
from geosoc.io.rasters.raster import is_among, is_placed
from geosoc.io.regions import Region
from geosoc.io.warp import aligned_shift
from geosoc.layer import Layer
from geosoc.stack.classes import named_codes
from geosoc.stack.folder import Chunks, Entry

_THINNED_SIDE = 768


@dataclass(frozen=True)
class Doubts:
    """A build's local files on its ``grid``. ``kept`` are the layers that ``--add`` leaves."""

    options: BuildStackOptions
    request: Request
    grid: GeoBox
    region: Region | None
    kept: Sequence[Entry]

    def check_fill(self) -> None:
        """Ask about suspect values that would reach the map, nodata tags, codes and directions."""
        layers = self.request.stored_layers()
        with self.options.compute.pool() as pool:
            found = list(pool.map(self._inspected, layers))
        area = _MappedArea(self.grid, self)
        asked: dict[tuple[str, tuple[str, ...]], list[_Finding]] = defaultdict(list)
        small = []
        for layer, (suspects, kind) in zip(layers, found, strict=True):
            if kind:
                ask(kind)
            if suspects:
                own = area if is_placed(layer.stored.grid) else _MappedArea(layer.stored.grid)
                finding = own.finding(layer, suspects)
                if finding.stake > RESULT_TOLERANCE or finding.is_gross:
                    asked[layer.given, tuple(map(str, suspects))].append(finding)
                elif finding.share and layer.classes is None:
                    small.append(finding)
        if small:
            kept = (f"{' and '.join(map(str, f.suspects))} in '{f.layer.name}'" for f in small)
            caveat(
                "possible-fill",
                "covariates",
                f"These values may be undeclared fill: {listing(kept, 8)}. They are kept, since "
                f"none covers over {100 * max(f.share for f in small):.2g} % of the map. Declare "
                "them missing or real with `--nodata`.",
            )
        with asking() as gathered:
            for (given, _), findings in asked.items():
                if findings[0].layer.is_dem:
                    # Opening the DEM asks only about values that are no heights at all.
                    # It takes blends with such a value for heights in another unit.
                    codes = ("fill", "dem-unit") if findings[0].blended else ("fill",)
                    gathered[:] = [question for question in gathered if question.code not in codes]
                is_all = len(findings) == sum(layer.given == given for layer in layers)
                named = {given if is_all else f.layer.name: f for f in reversed(findings)}
                if_real = {
                    name: f.layer.nodata_if_real(self._grid_for(f.layer), f.suspects)
                    for name, f in reversed(named.items())
                }
                question = _fill_question(findings, if_real)
                declared = findings[0].layer.tiles[0].declared
                ask(self._amending(question, declared) if declared else question)
        # A file takes one --nodata, so its tag is asked about once its fill is settled.
        in_doubt = {given for given, _ in asked}
        if is_placed(self.grid):
            self._check_tags([layer for layer in layers if layer.given not in in_doubt], area)

    def _inspected(self, layer: StoredLayer) -> tuple[list[Suspect], Question | None]:
        """A layer's suspects and any doubt about its kind of values, from one reading of it."""
        options, windows = self.options, list[Float32]()
        is_open = may_be_codes(layer, [*options.unit, *options.scale, *options.offset])
        may_turn = self._may_be_directions(layer)
        look = windows.extend if is_open or may_turn or may_overflow(layer) else None
        suspects = layer.suspects(self._grid_for(layer), look)
        if windows and may_overflow(layer):
            refuse_overflow(layer, windows)
        if windows and may_turn and (question := directions_question(layer, windows)):
            return suspects, question
        codes = codes_in(windows, layer.conventional) if windows and is_open else []
        return suspects, codes_question(layer, codes, options.layer) if codes else None

    def _may_be_directions(self, layer: StoredLayer) -> bool:
        """Whether it is a quantity that is resampled, and that ``--directions`` does not name."""
        is_known = layer.classes is not None or layer.is_dem or layer.is_band
        is_copied = aligned_shift(layer.stored.grid, self._grid_for(layer)) is not None
        return not (is_known or is_copied or layer.is_among(self.options.directions))

    def _check_tags(self, layers: Sequence[StoredLayer], area: "_MappedArea") -> None:
        """Ask about nodata tags that look like real values, and that alone remove much land."""
        files: dict[str, list[tuple[StoredLayer, str]]] = defaultdict(list)
        for layer in (layer for layer in layers if is_placed(layer.stored.grid)):
            if if_real := layer.nodata_if_tag_is_real(self.grid):
                files[layer.given].append((layer, if_real))
        shares = area.lost_to_tags([layer for bands in files.values() for layer, _ in bands])
        for given, bands in files.items():
            layer, if_real = max(bands, key=lambda band: shares[band[0].name])
            if (share := shares[layer.name]) > RESULT_TOLERANCE:
                tag, declared = f"{layer.tiles[0].nodata:.9g}", layer.tiles[0].declared
                text = (
                    f"The file of '{layer.name}' declares {tag} as nodata, which removes "
                    f"{share:.0%} of the map. But its other values come right up to {tag}, as if "
                    "that were a measurement too."
                )
                choices = (
                    answer(f"{tag} is real.", nodata=f"{given}={if_real}"),
                    answer(f"{tag} marks missing pixels.", nodata=f"{given}={tag}"),
                )
                question = Question("nodata-tag", text, choices, share)
                ask(self._amending(question, declared) if declared else question)

    def _amending(self, question: Question, declared: Sequence[object]) -> Question:
        """The question, with answers that add to what ``--nodata`` says already."""
        given = {
            name: ",".join(map(str, said)) if isinstance(said, list | tuple) else said
            for name, said in self.options.nodata.items()
        }
        choices, by_glob = [], ",".join(map(str, declared))
        for choice in question.choices:
            pairs = (pair.rpartition("=") for pair in choice.options["nodata"])
            own = {name: f"{given.get(name, by_glob)},{more}" for name, _, more in pairs}
            nodata = tuple(f"{name}={said}" for name, said in (given | own).items())
            choices.append(replace(choice, options={"nodata": nodata}, replaces=True))
        return replace(question, choices=tuple(choices))

    def check_seams(self) -> None:
        """Ask about tiles of one layer that seem to be on different scales."""
        for layer in self.request.stored_layers() if is_placed(self.grid) else ():
            if question := seam_question(
                layer, self.grid, {*self.options.scale, *self.options.offset}
            ):
                ask(question)

    def check_datums(self) -> None:
        """Look at each CRS that has no known datum and must be matched with another."""
        grid, options = self.grid, self.options
        # By CRS: what has it, with the size of its pixels and its name for --layer-crs.
        users: dict[str, list[tuple[str, GeoBox, str]]] = defaultdict(list, {str(grid.crs): []})
        for layer in self.request.stored_layers():
            for tile in layer.tiles:
                if is_placed(tile.grid):
                    users[str(tile.grid.crs)].append((f"'{layer.given}'", tile.grid, layer.given))
        for source in self.request.local_sources():
            if isinstance(source, PolygonSource):
                name = source.layer.name
                users[str(source.shapes.crs)].append((f"'{name}'", grid, name))
            elif (native := source.native_grid()) is not None and is_placed(native):
                users.setdefault(str(native.crs), [(f"'{source.layers()[0].name}'", native, "")])
        if self.region and options.region is not None:
            users[str(self.region.outline.crs)].append(("the region", grid, ""))
        if fetches(options):
            users.setdefault(LONLAT, [])
        if len(users) < 2 or not is_placed(grid) or (place := middle_of(grid)) is None:
            return
        for crs in (crs for crs in users if lacks_datum(crs, place)):
            if other := next((each for each in users if is_ballpark(crs, each, place)), None):
                labels, grids, names = zip(*users[crs] or [("the grid", grid, "")], strict=True)
                finest = min(max(pixel_metres(each)) for each in set(grids))
                named = list(dict.fromkeys(filter(None, names)))
                check_datum(
                    crs,
                    other,
                    place,
                    max(finest, *pixel_metres(grid)),
                    listing(dict.fromkeys(labels), 4),
                    "layer_crs" if named else None,
                    names=named,
                    ignored=options.ignore_datum,
                )

    def _grid_for(self, layer: StoredLayer) -> GeoBox:
        """The grid on which to judge a layer: its own, if its CRS is still to be declared."""
        return self.grid if is_placed(layer.stored.grid) else layer.stored.grid


@dataclass(frozen=True)
class _Finding:
    """A layer's suspects, and the ``share`` of the mapped pixels that they would reach."""

    layer: StoredLayer
    suspects: Sequence[Suspect]
    share: float

    @property
    def stake(self) -> float:
        """The share, or the relative shift of the layer's mean if that is more; at most 1.

        The shift is share × |suspect − mean| / max(|mean|, SD), with the other values' mean and SD.
        """
        if self.layer.classes is not None:
            return self.share
        moves = (
            abs(s.value - s.mean) / (max(abs(s.mean), s.deviation) or 1) for s in self.suspects
        )
        return min(self.share * max(1, *moves), 1)

    @property
    def is_gross(self) -> bool:
        """Whether even a few pixels do harm: they mislead a regression, or divert a DEM's flow."""
        is_remote = self.layer.classes is None and any(s.is_remote for s in self.suspects)
        return self.share > 0 and (is_remote or self.layer.is_dem)

    @property
    def blended(self) -> Blended | None:
        """The suspect that stands for blends with fill, if there is one."""
        return next((one for one in self.suspects if isinstance(one, Blended)), None)

    def __str__(self) -> str:
        values, share = " and ".join(map(str, self.suspects)), f"{100 * self.share:.2g} %"
        low, high = max(s.low for s in self.suspects), min(s.high for s in self.suspects)
        if (blended := self.blended) and math.isnan(blended.blends.fill):
            return (
                f"'{self.layer.name}' holds values around {blended.value:.4g}, far from all its "
                f"others ({low:.6g} to {high:.6g}), as when a mean of several layers has taken in "
                f"the fill of one. In doubt is {values}, which would reach {share} of the map."
            )
        if blended:
            return (
                f"'{self.layer.name}' holds values that run from its usual ones ({low:.6g} to "
                f"{high:.6g}) towards {blended.blends.fill:g}, as when a resampling has blended "
                f"fill into the pixels around it. In doubt is {values}, which would reach {share} "
                "of the map. It is best to resample the original again, with its nodata declared."
            )
        return (
            f"'{self.layer.name}' holds {values}, which its file does not declare as nodata, and "
            f"which would reach {'all' if self.share > 0.99 else share} of the map. Its other "
            f"stored values run from {low:.6g} to {high:.6g}."
        )


def _fill_question(findings: Sequence[_Finding], if_real: Mapping[str, str]) -> Question:
    """One question for the bands of a file. ``if_real`` has the ``--nodata`` that keeps each."""
    worst = max(findings, key=lambda finding: finding.stake)
    others = [f"'{finding.layer.name}'" for finding in findings if finding is not worst]
    values = [str(suspect) for suspect in worst.suspects]
    choices, every = [], list(worst.suspects)
    for some in [every] if len(every) == 1 else [every, *([one] for one in every)]:
        words = [one.declaration for one in some]
        is_part = len(some) < len(every)
        if is_part and not any(isinstance(one, Blended) for one in some):
            words.append("real")
        said = f"{' and '.join(map(str, some))} {'marks' if len(some) == 1 else 'mark'}"
        nodata = [f"{name}={','.join(words)}" for name in if_real]
        rest = ", and the rest are real" if is_part else ""
        choices.append(answer(f"{said.capitalize()} missing pixels{rest}.", nodata=nodata))
    real = [f"{name}={value}" for name, value in if_real.items()]
    said = f"{' and '.join(values)} {'is' if len(values) == 1 else 'are'} real"
    choices.append(answer(f"{said.capitalize()}.", nodata=real))
    also = f" The same holds for {listing(others, 4)}." if others else ""
    return Question("fill", f"{worst}{also} Is that fill?", tuple(choices), worst.stake)


@dataclass(frozen=True)
class _MappedArea:
    """The pixels that would be mapped, on a grid thinned to every ``step``-th row and column."""

    grid: GeoBox
    doubts: Doubts | None = None
    _read: dict[int, Float32] = field(default_factory=dict)

    @cached_property
    def step(self) -> int:
        return math.ceil(max(self.grid.shape) / _THINNED_SIDE)

    @cached_property
    def thinned(self) -> GeoBox:
        """Its pixels have the centres of every ``step``-th pixel of the grid, from the first."""
        shape = math.ceil(self.grid.height / self.step), math.ceil(self.grid.width / self.step)
        shift = Affine.translation(*[(1 - self.step) / 2] * 2)
        return GeoBox(shape, self.grid.affine @ shift @ Affine.scale(self.step), self.grid.crs)

    def finding(self, layer: StoredLayer, suspects: Sequence[Suspect]) -> _Finding:
        """How much of the map a layer's suspects would reach."""
        found = is_among(self._stored(layer), tuple(v for one in suspects for v in one.stored))
        reached = self._reached(layer, found, any(suspect.is_remote for suspect in suspects))
        if not reached[self._in_region].any():
            return _Finding(layer, suspects, 0)
        # A conventional code is itself missing, until the user says that it is real.
        is_code = any(suspect.value in layer.conventional for suspect in suspects)
        mapped = self._mapped | (found & self._in_region & is_code)
        return _Finding(layer, suspects, float(reached[mapped].mean()) if mapped.any() else 0)

    def lost_to_tags(self, layers: Sequence[StoredLayer]) -> dict[str, float]:
        """The share of the map that each layer's tag removes, of land that another input covers."""
        if not (layers and (doubts := self.doubts)):
            return {}
        known = [~np.isnan(values) for layer, values in self._layers(doubts) if layer.model_input]
        is_outlined = len(known) == 1 and doubts.options.region is not None
        covered = np.any(known, axis=0) | is_outlined | bool(fetches(doubts.options))
        untagged = {id(layer): self._stored(layer.untagged) for layer in layers}
        mapped = replace(self, _read=self._read | untagged)._mapped
        return {
            layer.name: np.sum(np.isnan(self._stored(layer)) & mapped & covered)
            / max(mapped.sum(), 1)
            for layer in layers
        }

    def _reached(self, layer: StoredLayer, found: Mask, is_remote: bool) -> Float32:
        """The share of each thinned pixel that the suspects spoil, which is 1 at the suspects.

        They also spoil pixels around them: through a DEM's slopes, and where resampling blends in
        a value that lies far from the others.
        """
        from scipy.ndimage import maximum_filter

        native, pixels = layer.stored.grid, float(layer.is_dem)
        if is_remote and layer.classes is None and aligned_shift(native, self.grid) is None:
            pixels = (pixels + 0.5) * max(
                max(pixel_metres(native)) / max(pixel_metres(self.grid)), 1
            )
        if not pixels:
            return found.astype(np.float32)
        steps = math.ceil(pixels / self.step)
        around = maximum_filter(found, 2 * steps + 1) * pixels / (steps * self.step)
        return np.where(found, 1, around).astype(np.float32)

    def _stored(self, layer: StoredLayer) -> Float32:
        if id(layer) not in self._read:
            with collected_notes():
                values = layer.stored.read(self.thinned, whole(self.thinned), "nearest")
            self._read[id(layer)] = values
        return self._read[id(layer)]

    @cached_property
    def _in_region(self) -> Mask:
        region = self.doubts and self.doubts.region
        if not region:
            return np.ones(self.thinned.shape.yx, bool)
        return region.to_crs(self.grid.crs).inside(self.thinned, whole(self.thinned))

    @cached_property
    def _mapped(self) -> Mask:
        """In the region, with a value in every layer, and not masked."""
        mapped = self._in_region.copy()
        if doubts := self.doubts:
            for layer, values in self._layers(doubts):
                codes = layer.not_soil
                if (given := doubts.options.not_soil.get(layer.name)) and layer.classes is not None:
                    present = np.unique(values[~np.isnan(values)]).astype(int).tolist()
                    labels = {code: str(code) for code in present} | layer.classes
                    codes = named_codes(layer.name, labels, given, strict=False)
                mapped &= ~np.isin(values, codes)
                # An empty layer stops the build with a message of its own.
                if layer.model_input and not np.isnan(values).all():
                    mapped &= ~np.isnan(values)
        return mapped

    def _layers(self, doubts: Doubts) -> Iterator[tuple[Layer, Float32]]:
        """The user's layers and masks, and those that the stack has already."""
        grid, window, compute = self.thinned, whole(self.thinned), doubts.options.compute
        stored = [k for k in doubts.request.stored_layers() if is_placed(k.stored.grid)]
        with compute.pool() as pool:
            for each, values in zip(stored, pool.map(self._stored, stored), strict=True):
                classes = None if each.classes is None else dict(each.classes)
                known = np.where(np.isin(values, each.conventional), np.float32(np.nan), values)
                yield Layer(each.name, classes=classes), known
        for source in doubts.request.local_sources():
            if isinstance(source, PolygonSource):
                name = source.layer.name
                yield source.layer, source.prepare(Job(grid, Path(), compute), [name])(window)[name]
            elif isinstance(source, PixelSource) and is_placed(source.native_grid()):
                masks = (band for band in source.bands if band[0].not_soil)
                yield from ((layer, pixels.read(grid, window)) for layer, pixels in masks)
        for entry in doubts.kept:
            yield entry.layer, self._thin(Chunks(Path(doubts.options.output) / entry.key))

    def _thin(self, chunks: Chunks) -> Float32:
        values, step = missing(whole(self.thinned)), self.step
        for block in blocks(self.grid):
            part = chunks.read(block)[-block.row_off % step :: step, -block.col_off % step :: step]
            top, left = math.ceil(block.row_off / step), math.ceil(block.col_off / step)
            values[top : top + part.shape[0], left : left + part.shape[1]] = part
        return values
