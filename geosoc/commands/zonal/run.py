"""``zonal``: areas, means and totals of a map by zone, with 90 % intervals."""

import math
from collections.abc import Iterator
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from odc.geo.geobox import GeoBox

from geosoc.commands.zonal.options import ZonalOptions
from geosoc.commands.zonal.result import (
    ExpectedAreas,
    SpanFigures,
    VariogramSummary,
    ZonalStatistics,
)
from geosoc.core.compute import Compute
from geosoc.core.errors import GeosocError, counted, listing
from geosoc.core.feedback import caveat, note
from geosoc.core.per_depth import at_depth
from geosoc.core.questions import matters
from geosoc.core.result import Manifest
from geosoc.covariates.user.classes import check_legend
from geosoc.grid import describe_extent
from geosoc.io.datums import check_datums_on
from geosoc.io.outputs import optional_folder
from geosoc.io.regions import Region, read_region
from geosoc.io.vectors import reproject, split_column
from geosoc.maps.given_map import GivenMap, find_maps, open_map
from geosoc.models import DepthModels, Model, load_model
from geosoc.models.summaries import Summary
from geosoc.present.figures import save_figure
from geosoc.present.maps import PROBABILITIES
from geosoc.samples.facts import DensityError
from geosoc.zones.names import zones_name
from geosoc.zones.other_totals import OtherTotal, reading_ratios
from geosoc.zones.reading import (
    WHOLE_REGION,
    ClassZones,
    PolygonZones,
    Zones,
    read_zones,
    systems_of,
)
from geosoc.zones.sample_counts import sample_counts
from geosoc.zones.spans import DepthMap, DepthSpan, spans
from geosoc.zones.statistics import ENDS, expected_area, zone_areas, zone_mean
from geosoc.zones.sums import REGION, Sums, Totals, ZoneAccumulator, ZoneSums
from geosoc.zones.table import ZoneTable
from geosoc.zones.variogram import ErrorVariogram, residual_variogram, variogram_figure

_ERRORS_LEFT_OUT = (
    "bias that the samples share, from the laboratory or from where they were taken",
    "extrapolation to land unlike the samples",
    "change since sampling",
    "errors in the zones' boundaries or classes",
    "the soil of masked and missing areas",
)
_MOST_NAMED = 3
_NOTHING = ZoneSums(np.array(Totals(), float), np.empty((6, 0)), 1)


def zonal(options: ZonalOptions) -> ZonalStatistics:
    """Sum a map up over its region and zones, with intervals that allow for correlated error."""
    model = load_model(options.model)
    maps = [
        open_map(source, one, options.stack, options.model, also=PROBABILITIES)
        for one, source in find_maps(model, options.map).items()
    ]
    if not (maps[0].model.location_crs or maps[0].event):
        raise GeosocError(
            "The model's samples have no coordinates, so nothing tells how far its errors cancel "
            "over a zone. Train it with `--x` and `--y`."
        )
    accumulator = _accumulator(maps, options)
    inputs = options.inputs()
    inputs += [split_column(options.zones)[0]] if isinstance(options.zones, str | Path) else []
    output = Path(options.output) if options.output else None
    with optional_folder(output, "zonal", overwrite=options.overwrite, inputs=inputs) as stage:
        sums = accumulator.sums(options.compute)
        numbers = _zone_numbers(accumulator.zones, sums, accumulator.grid)
        variograms = _variograms(accumulator, options.compute)
        figures = tuple(_figures(accumulator, sums, numbers, variograms))
        figures = _with_other_totals(figures, accumulator, sums)
        result = _result(model, figures, _shapes(accumulator, numbers), maps[0].event, options)
        _qualify(result.table, maps)
        if stage:
            stage.keep(result).write(stage.folder)
            if variogram := variograms.get(figures.index(result.leading)):
                save_figure(variogram_figure(variogram), stage.folder / "variogram.png")
    return result


def _accumulator(maps: list[GivenMap], options: ZonalOptions) -> ZoneAccumulator:
    grid, stack, event = maps[0].pixels.grid, maps[0].stack, maps[0].event
    if any((given.pixels.grid, given.event) != (grid, event) for given in maps):
        raise GeosocError(
            "The maps of the depths differ in their grids or in what they show. Make them in one "
            "run of predict-map, and clip them all alike."
        )
    if stack is None:
        note(
            "The map's stack is not at hand, so every empty pixel counts as missing, masked or "
            "not. Give it with `--stack`."
        )
    outline = read_region(options.region, None)
    region = outline and _placed(outline, grid)
    zones = None
    if options.zones is not None:
        zones = read_zones(options.zones, options.legend, grid, stack)
    systems = systems_of(zones, [outline] if outline else [], "the zones")
    check_datums_on(grid, systems, options.ignore_datum, "totals")
    if isinstance(zones, PolygonZones) and isinstance(region, PolygonZones):
        zones = zones.cut_to(region)
    # Probabilities do not add up over depths.
    summed = list(spans([given.model for given in maps]))[: len(maps) if event else None]
    return ZoneAccumulator([*map(DepthMap.of, maps)], summed, region, zones, options.seed)


def _region_name(region: object) -> str:
    if isinstance(region, str | Path) and Path(region).suffix[1:2].isalpha():
        return f"'{zones_name(str(region))}'"
    return "" if region is None else "the chosen region"


def _placed(region: Region, grid: GeoBox) -> PolygonZones | Region:
    region.window_in(grid, "the map")
    if region.raster is not None:
        return region
    joined = {"zone": [WHOLE_REGION], "geometry": [region.outline.union_all()]}
    return PolygonZones.of(gpd.GeoDataFrame(joined, crs=region.outline.crs), grid)


def _zone_numbers(zones: Zones | None, sums: Sums, grid: GeoBox) -> list[int]:
    met = sorted({zone for (_, zone), found in sums.items() if found.totals.any()} - {REGION})
    if zones is not None and not met:
        raise GeosocError(
            f"No zone lies on the map, which spans {describe_extent(grid)}. Check the zones' CRS."
        )
    if isinstance(zones, ClassZones):
        check_legend(zones.labels, met, "the zones")
    return list(range(len(zones.frame))) if isinstance(zones, PolygonZones) else met


def _variograms(accumulator: ZoneAccumulator, compute: Compute) -> dict[int, ErrorVariogram]:
    """The variogram of each span's errors, by its position. A map of probabilities needs none."""
    if accumulator.maps[0].given.event:
        return {}
    residuals = [span.residuals for span in accumulator.spans]
    fit = partial(residual_variogram, seed=accumulator.seed)
    return dict(enumerate(compute.run(fit, residuals, "Fitting variograms")))


def _result(
    model: Model | DepthModels,
    figures: tuple[SpanFigures, ...],
    shapes: gpd.GeoSeries,
    event: Summary | None,
    options: ZonalOptions,
) -> ZonalStatistics:
    if isinstance(model, DepthModels):
        verdicts = (one.validation.verdict() for one in model)
        verdict = " ".join(map(at_depth, model.depths, verdicts))
        for span in figures:
            span.zones.rows.insert(1, "top", span.target.depth and span.target.depth[0])
            span.zones.rows.insert(2, "bottom", span.target.depth and span.target.depth[1])
    else:
        verdict = model.validation.verdict()
    depths = [span.target.depth or (0, 0) for span in figures]
    thickest_from_top = min(depths, key=lambda depth: (depth[0], -depth[1]))
    errors, leading = list(_ERRORS_LEFT_OUT), figures[depths.index(thickest_from_top)]
    if leading.allows_for_density:
        errors.insert(1, "bias in measured bulk density, coarse fragments and soil depth")
    elif leading.target.property.summable:
        errors.insert(1, "bias in bulk density, coarse fragments and soil depth")
    is_named = isinstance(options.zones, str | Path)
    found: dict[str, Any] = {
        "model_id": model.id,
        "verdict": verdict,
        "model_caveats": tuple(each.text for each in model.caveats),
        "errors_left_out": tuple(errors),
        "leading": leading,
        "zones_name": options.zones_title or (zones_name(str(options.zones)) if is_named else ""),
        "region_name": _region_name(options.region),
        "depths": figures if len(figures) > 1 else (),
        "shapes": shapes,
        "marked_caveats": tuple(each.message for each in model.caveats),
    }
    if event:
        return ExpectedAreas(**found, side=event.kind, threshold=event.value)
    return ZonalStatistics(**found)


def _figures(
    accumulator: ZoneAccumulator,
    sums: Sums,
    numbers: list[int],
    variograms: dict[int, ErrorVariogram],
) -> Iterator[SpanFigures]:
    region, zones, given = accumulator.region, accumulator.zones, accumulator.maps[0].given
    names = {REGION: WHOLE_REGION} | {zone: zones.name(zone) for zone in numbers if zones}
    whole_areas = {REGION: region.beyond_grid.get(0)} if isinstance(region, PolygonZones) else {}
    if isinstance(zones, PolygonZones) and not isinstance(region, Region):
        whole_areas |= zones.beyond_grid
    counts = [
        sample_counts(depth.given.model.sites, accumulator.grid, region, zones)
        for depth in accumulator.maps
    ]
    for at, span in enumerate(accumulator.spans):
        rows, variogram, target = [], variograms.get(at), span.target
        for zone, name in names.items():
            own = sums.get((at, zone), _NOTHING)
            row = {"zone": name, **zone_areas(Totals(*own.totals), whole_areas.get(zone))}
            if variogram is None:
                row |= expected_area(Totals(*own.totals))
            else:
                error = _density_error(accumulator, span, sums, zone)
                shared, crs = error.relative_error if error else 0, given.model.location_crs
                row |= zone_mean(own, variogram, target, accumulator.grid, crs, shared)
            rows.append(row | {"samples": min(counts[depth][zone] for depth in span.factors)})
        summary = error = None
        if variogram:
            figures = variogram.nugget, variogram.sill, variogram.practical_range
            summary = VariogramSummary(*figures, variogram.samples)
            error = _density_error(accumulator, span, sums, REGION)
        table = ZoneTable(pd.DataFrame(rows))
        yield SpanFigures(target=target, variogram=summary, density_error=error, zones=table)


def _depth_shares(span: DepthSpan, sums: Sums, zone: int) -> dict[int, float]:
    """Each depth's share of a zone's stock over a span, by the position of its map."""
    amounts = {at: Totals(*sums.get((at, zone), _NOTHING).totals).amount for at in span.factors}
    whole = sum(amounts.values())
    return {at: amount / whole if whole else 1 / len(amounts) for at, amount in amounts.items()}


def _density_error(
    accumulator: ZoneAccumulator, span: DepthSpan, sums: Sums, zone: int
) -> DensityError | None:
    """The error of a span's stock. One function fills all depths, so their errors add up."""
    shares = _depth_shares(span, sums, zone)
    errors = {at: accumulator.maps[at].given.model.record.survey.density_error for at in shares}
    parts = [np.multiply(astuple(one), shares[at]) for at, one in errors.items() if one]
    return DensityError(*np.sum(parts, axis=0).tolist()) if parts else None


def _with_other_totals(
    figures: tuple[SpanFigures, ...], accumulator: ZoneAccumulator, sums: Sums
) -> tuple[SpanFigures, ...]:
    """Add the region's totals under other readings of the samples, if they leave its interval."""
    if accumulator.maps[0].given.event:
        return figures
    ratios = [
        reading_ratios(depth.given, sums.get((at, REGION), _NOTHING), accumulator.seed)
        for at, depth in enumerate(accumulator.maps)
    ]

    def others(span: DepthSpan, region: pd.Series) -> Iterator[OtherTotal]:
        shares = _depth_shares(span, sums, REGION)
        for reading in dict.fromkeys(reading for at in shares for reading in ratios[at]):
            ratio = sum(share * ratios[at].get(reading, 1) for at, share in shares.items())
            mean, low, high = (region[f"mean{end}"] for end in ENDS)
            if not low <= ratio * mean <= high if math.isfinite(low) else matters(1, ratio):
                total = ratio * region["total_t"]
                yield OtherTotal(**vars(reading), mean=ratio * mean, total_t=total)

    return tuple(
        replace(own, other_totals=tuple(others(span, own.zones.region)))
        for own, span in zip(figures, accumulator.spans, strict=True)
    )


def _shapes(accumulator: ZoneAccumulator, numbers: list[int]) -> gpd.GeoSeries:
    """The region's outline or else the map's, then the zones'."""
    grid, zones = accumulator.grid, accumulator.zones
    outline = gpd.GeoSeries([grid.extent.geom], crs=str(grid.crs))
    if isinstance(accumulator.region, PolygonZones):
        outline = accumulator.region.frame.geometry
    if zones is None:
        return outline
    if isinstance(zones, PolygonZones):
        shapes = zones.frame.geometry
    else:
        shapes = zones.outlines(numbers, accumulator.maps[0].given.pixels)
    outline = reproject(outline.to_frame("geometry"), shapes.crs).geometry
    return gpd.GeoSeries([*outline, *shapes], crs=shapes.crs)


def _qualify(table: pd.DataFrame, maps: list[GivenMap]) -> None:
    """Say what qualifies the figures: the map's own caveats, and land outside applicability."""
    manifests = [Manifest.beside(given.info.path) for given in maps if given.info]
    for inherited in dict.fromkeys(each for manifest in manifests for each in manifest.caveats):
        note(inherited)
    mapped = table[table["mapped_ha"] > 0]
    if mapped["outside_applicability_ha"].isna().any():
        caveat(
            "applicability-unknown",
            "totals",
            "How much land lies outside the area of applicability is unknown, and the intervals "
            "do not hold there.",
            "Keep the map of applicability beside the map, or give `--stack`.",
        )
    if "mean" in table and len(names := mapped["zone"][mapped["mean_p05"].isna()].unique()):
        which = listing(names) if len(names) <= _MOST_NAMED else counted(len(names), "zone")
        caveat(
            "no-interval",
            "totals",
            f"No interval is given for {which}: most of that land lies outside the area "
            "of applicability, where the model's errors are unknown.",
        )
