"""The results of ``zonal``, and the files that hold them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import geopandas as gpd
import pandas as pd
from matplotlib.figure import Figure

from geosoc.commands.zonal.wording import (
    area_text,
    hectares_text,
    interval_text,
    land_text,
    mass_unit,
    outside_share,
    outside_text,
    samples_cell,
    samples_header,
    span_text,
    totals,
)
from geosoc.core.depth import depth_label, depth_path
from geosoc.core.errors import counted
from geosoc.core.json_values import flattened, in_memory, optional
from geosoc.core.target import Target
from geosoc.io.tables import write_csv
from geosoc.present.document import (
    MOST_UNFOLDED,
    Block,
    DataTable,
    Paragraph,
    Picture,
    advice,
    warnings,
)
from geosoc.present.drawn import Lead, Place, ReportedResult
from geosoc.present.figures import shortened
from geosoc.present.geopackage import Style, write_geopackage
from geosoc.present.means import means_figure
from geosoc.present.numbers import number, percent, series
from geosoc.samples.density_error import density_text
from geosoc.samples.facts import DensityError
from geosoc.zones.other_totals import OtherTotal
from geosoc.zones.statistics import ENDS, MAPPING_ENDS
from geosoc.zones.table import ZoneTable

_MOST_LISTED = 500
_MOST_DRAWN = 25
_MOST_BRIEF = 12
#: A report wraps the name of a zone, and cuts only one that is longer than this.
_MOST_LETTERS = 200
#: A short report passes over a smaller share of the land.
_NOTABLE_SHARE = 0.01


@dataclass(frozen=True)
class VariogramSummary:
    """The variogram of the map's standardised errors, with its practical range in metres."""

    nugget: float
    sill: float
    range_m: float
    samples: int


@dataclass(frozen=True, kw_only=True, eq=False)
class SpanFigures:
    """The figures of one depth, or of a sum of depths.

    Attributes
    ----------
    density_error
        For a stock, the region's error from densities that were not measured, if that is known.
    other_totals
        The region's totals under other answers to the samples' questions, where they lie outside
        its interval.
    """

    target: Target
    variogram: VariogramSummary | None = optional()
    density_error: DensityError | None = optional()
    other_totals: tuple[OtherTotal, ...] = optional(())
    zones: ZoneTable = flattened()

    @property
    def allows_for_density(self) -> bool:
        """Whether the intervals are wider than those of mapping alone."""
        return bool(self.density_error and self.density_error.relative_error)


@dataclass(frozen=True, kw_only=True, eq=False)
class ZonalStatistics(ReportedResult):
    """Areas, means and totals by zone, from :func:`geosoc.zonal`.

    Attributes
    ----------
    verdict, model_caveats
        How far to trust the model, and what qualifies it.
    errors_left_out
        What the intervals do not allow for.
    zones_name, region_name
        What this set of zones is called, and the region if one was given.
    leading
        The figures that stand for the result. Of several depths, they are those of the thickest
        layer that starts at the top.
    depths
        Of several depths: the figures of each, and then of each sum of depths.
    shapes
        The geometry of the whole region, then of each zone.
    marked_caveats
        The model's caveats with the marks of their options, for a front end to spell.
    """

    place = Place.ZONES

    kind: str = "zonal"
    model_id: str
    verdict: str = ""
    model_caveats: tuple[str, ...] = ()
    errors_left_out: tuple[str, ...]
    zones_name: str = optional("")
    region_name: str = optional("")
    leading: SpanFigures = flattened()
    depths: tuple[SpanFigures, ...] = optional(())
    shapes: gpd.GeoSeries | None = in_memory()
    marked_caveats: tuple[str, ...] = in_memory(())

    @property
    def spans(self) -> tuple[SpanFigures, ...]:
        """The figures of each depth and sum of depths, or of the only depth."""
        return self.depths or (self.leading,)

    @cached_property
    def table(self) -> pd.DataFrame:
        """The region's row, then the zones', for each span. Means are of mapped areas."""
        return pd.concat([span.zones.rows for span in self.spans], ignore_index=True)

    @property
    def title(self) -> str:
        what = "Totals" if self.leading.target.property.summable else "Means"
        return f"{what} {self._by_zone or 'of the region'}{self._within}"

    def with_labels(self, label: Callable[[str], str]) -> Self:
        labelled = replace(self, zones_name=label(self.zones_name))
        if self.manifest:
            labelled.stored_as(self.manifest)
        return labelled

    @property
    def _within(self) -> str:
        return f" within {self.region_name}" if self.region_name else ""

    @property
    def _by_zone(self) -> str:
        name = f": {self.zones_name}" if self.zones_name else ""
        return f"by zone{name}" if len(self.leading.zones.rows) > 1 else ""

    @property
    def lead(self) -> Lead:
        return Lead(
            target=self.leading.target,
            answer=self._answer(),
            rests_on=self._rests_on(),
            covers=("shallow-profiles",) if self.leading.other_totals else (),
            hectares=self.leading.zones.region["mapped_ha"],
            key_figures=self._key_figures(),
            outside=outside_share(self.leading.zones.region),
            inherits=("depth", "stock", "map", "totals"),
        )

    def brief(self) -> list[Block]:
        span, target, region = self.leading, self.leading.target, self.leading.zones.region
        if not self._by_zone:
            return [Paragraph(self._answer(), cites=["zonal-errors"])]
        header, caption = [f"Mean ({target.symbol})", "90 % interval"], f"{target.label}."
        if target.property.summable:
            header.insert(1, f"Total ({_total_unit(span)})")
            header[-1] += " of the total"
        if taken := series(one.taken for one in span.other_totals):
            caption += f" The figures hold if {taken}."

        def cells(zone: pd.Series) -> list[str]:
            if not target.property.summable:
                return [number(zone["mean"]), span_text(zone["mean_p05"], zone["mean_p95"])]
            (total, low, high), _ = totals(zone, region)
            return [number(zone["mean"]), number(total), span_text(low, high)]

        return [replace(self._brief_table(caption, header, cells), cites=["zonal-errors"])]

    def blocks(self) -> list[Block]:
        others = (span for span in self.depths if span.target != self.leading.target)
        blocks: list[Block] = [
            self._statement(),
            self._meaning(),
            *self._density(),
            *warnings(self.marked_caveats or self.model_caveats),
            self._zone_table(self.leading),
            *(replace(self._zone_table(span), folded=True) for span in others),
        ]
        if len(mapped := self._mapped_zones()) > 1:
            which = "Each zone's mean" if len(mapped) <= _MOST_DRAWN else "The largest zones' means"
            caption = (
                f"{which}, with its 90 % interval. The line marks the mean of the whole region."
            )
            name = f"{self.folder.name if self.folder else 'zonal'}_means"
            blocks.append(Picture(name, caption, self.plot))
        return [*blocks, *self._where()]

    def plot(self) -> Figure:
        """The means of the largest zones with their intervals, or else that of the region."""
        rows, zones = self.leading.zones.rows, self._mapped_zones()
        shown = zones.nlargest(_MOST_DRAWN, "mapped_ha") if len(zones) else rows[:1]
        return self._figure(shown, rows.iloc[0])

    def write(self, folder: Path) -> None:
        """Write the CSV, JSON and GeoPackage files."""
        assert self.shapes is not None
        write_csv(self.table, folder / "zonal.csv")
        self.write_json(folder / "zonal.json")
        layers, left_out = {}, "; ".join(self.errors_left_out)
        for span in self.spans:
            frame = span.zones.rows.assign(errors_left_out=left_out, geometry=self.shapes.array)
            depth = None if span is self.leading else span.target.depth
            for name, rows in (("zones", frame[1:]), ("region", frame[:1])):
                if len(rows):
                    layers[depth_path(name, depth).name] = gpd.GeoDataFrame(rows), self._styles()
        write_geopackage(folder / "zonal.gpkg", layers)

    def _mapped_zones(self) -> pd.DataFrame:
        zones = self.leading.zones.rows[1:]
        return zones[zones["mapped_ha"] > 0]

    def _figure(self, zones: pd.DataFrame, region: pd.Series) -> Figure:
        return means_figure(zones, region["mean"], self.leading.target.label)

    def _statement(self) -> Paragraph:
        target, region = self.leading.target, self.leading.zones.region
        words = [
            f"{target.label}." if self.depths else "",
            f"Over the {area_text(region, 'mapped_ha')} ha that are mapped, the mean is "
            f"{number(region['mean'])} {target.symbol} "
            f"({interval_text(region['mean_p05'], region['mean_p95'])}).",
        ]
        if target.property.summable:
            (total, low, high), mass = totals(region, region)
            words.append(
                f"The {target.property.label} is {number(total)} {mass} in all "
                f"({interval_text(low, high)})."
            )
            words += self._other_totals(self.leading)
        if (outside := outside_share(region)) > 0:
            words.append(
                f"Of that land, {percent(outside)} lies outside the area of applicability, where "
                "the model's scores and these intervals do not hold."
            )
        return Paragraph(" ".join(filter(None, [*words, self.verdict])))

    def _meaning(self) -> Paragraph:
        words = [
            "The intervals allow for the map's errors and for their correlation in space (Wadoux "
            "and Heuvelink 2023)."
        ]
        if variogram := self.leading.variogram:
            words.append(
                f"They take {percent(1 - variogram.nugget / variogram.sill)} of the error variance "
                f"as correlated, over about {number(variogram.range_m / 1000, 2)} km."
            )
        words.append(f"They leave out: {'; '.join(self.errors_left_out)}.")
        return Paragraph(" ".join(words), cites=["zonal-errors"])

    def _density(self) -> list[Block]:
        span, region = self.leading, self.leading.zones.region
        if not (span.density_error and span.allows_for_density):
            return []
        text, (tonnes, mass) = density_text(span.density_error), mass_unit(region)
        low, high = (region[f"total{end}_t"] / tonnes for end in MAPPING_ENDS)
        if math.isfinite(low):
            text += f" By the error of mapping alone, the total is {span_text(low, high)} {mass}."
        return [Paragraph(text, cites=["density-functions"])]

    def _other_totals(self, span: SpanFigures) -> list[str]:
        """What the total assumes, and each other answer that moves it out of its interval."""
        if not span.other_totals:
            return []
        tonnes, mass = mass_unit(span.zones.region)
        return [f"That holds if {series(one.taken for one in span.other_totals)}."] + [
            f"If {one.other}, the total is about {number(one.total_t / tonnes)} {mass}."
            for one in span.other_totals
        ]

    def _answer(self) -> str:
        span, target, region = self.leading, self.leading.target, self.leading.zones.region
        land, what = land_text(region["mapped_ha"]), target.property.title
        what = what[0].lower() + what[1:] if what[1:2].islower() else what
        what += f" at {depth_label(target.depth)}" if target.depth else ""
        mean = f"{number(region['mean'])} {target.symbol}"
        land = f"{land} that are mapped{self._within}"
        if not target.property.summable:
            interval = interval_text(region["mean_p05"], region["mean_p95"])
            return f"Over the {land}, the mean {what} is {mean} ({interval})."
        (total, low, high), mass = totals(region, region)
        answer = (
            f"Over the {land}, the {what} is {number(total)} {mass} "
            f"({interval_text(low, high)}), or {mean} on average."
        )
        return " ".join([answer, *self._other_totals(span)])

    def _rests_on(self) -> tuple[str, ...]:
        span, words = self.leading, []
        if self.region_name:
            words.append(f"It is for the land{self._within} alone, whatever else the map shows.")
        if span.variogram:
            words.append(
                f"It rests on a map made from {counted(span.variogram.samples, 'soil sample')}, "
                "and describes the soil as it was when they were taken."
            )
        if span.density_error and span.allows_for_density:
            words.append(density_text(span.density_error))
        elif span.target.property.summable and not span.density_error:
            words.append("The interval allows for the error of mapping, not that of bulk density.")
        if span.target.ignores_stones:
            words.append("The stock is not corrected for stones, so it is too high in stony soil.")
        words += self._land_left_out()
        return (*words, "Any bias of the laboratory, or in the choice of sites, is not included.")

    def _land_left_out(self) -> list[str]:
        region, words = self.leading.zones.region, []
        if (outside := outside_share(region)) >= _NOTABLE_SHARE:
            words.append(
                f"Of the mapped land, {percent(outside)} is unlike the sampled land, and the "
                "map's error there is unknown."
            )
        if region["missing_ha"] >= _NOTABLE_SHARE * region["area_ha"]:
            missing = land_text(region["missing_ha"])
            whole = f" of {self.region_name}" if self.region_name else ""
            words.append(f"It leaves out {missing}{whole}, which have no value.")
        return words

    def _key_figures(self) -> dict[str, str]:
        """The whole region's mean, or its stock beside any other, under what each means."""
        span, target, region = self.leading, self.leading.target, self.leading.zones.region
        depth = f" at {depth_label(target.depth)}" if self.depths and target.depth else ""
        if not target.property.summable:
            interval = interval_text(region["mean_p05"], region["mean_p95"])
            mean = f"{number(region['mean'])} {target.symbol}"
            return {f"mean {target.property.label}{depth}; {interval}": mean}
        taken = series(one.taken for one in span.other_totals)
        parts = [f"{target.property.label} in all{depth}{taken and f', if {taken}'}"]
        (total, low, high), mass = totals(region, region)
        if math.isfinite(low):
            alone = f"{span_text(low, high)} by the error of mapping alone"
            parts.append(interval_text(low, high) if span.allows_for_density else alone)
        if (outside := outside_share(region)) > 0:
            parts.append(f"{percent(outside)} of its land is unlike the samples")
        return {"; ".join(parts): f"{number(total)} {mass}"} | {
            f"if {one.other}": f"{number(one.total_t / mass_unit(region)[0])} {mass}"
            for one in span.other_totals
        }

    def _brief_table(
        self, caption: str, header: list[str], cells: Callable[[pd.Series], list[str]]
    ) -> DataTable:
        """The whole region and its largest zones, at the leading depth."""
        zones, region = self._mapped_zones(), self.leading.zones.region
        shown = zones.nlargest(_MOST_BRIEF, "mapped_ha")
        if len(zones) > len(shown):
            share = percent(min(shown["mapped_ha"].sum() / zones["mapped_ha"].sum(), 1))
            caption += (
                f" These {len(shown)} of the {len(zones):,} mapped zones have {share} of the area."
            )
        named = [("Whole region", region), *((zone["zone"], zone) for _, zone in shown.iterrows())]
        rows = []
        for name, zone in named:
            mark = " *" if outside_share(zone) > 0.5 else ""
            rows.append(
                [
                    shortened(name, _MOST_LETTERS) + mark,
                    hectares_text(zone["mapped_ha"]),
                    *cells(zone),
                    *samples_cell(zone),
                ]
            )
        if any(outside_share(zone) > 0.5 for _, zone in named):
            caption += " * Most of this land is unlike the sampled land, so its error is unknown."
        header = ["Zone", "Mapped (ha)", *header, *samples_header(region)]
        return DataTable(caption, header, rows, marked=[0])

    def _zone_table(self, span: SpanFigures) -> DataTable:
        target, region, rows = span.target, span.zones.region, []
        header = ["Zone", "Mapped (ha)", "Masked (ha)", "Missing (ha)", f"Mean ({target.symbol})"]
        header.append("90 % interval")
        if target.property.summable:
            header += [f"Total ({_total_unit(span)})", "90 % interval"]
        if has_outside := "outside_applicability_ha" in region:
            header.append("Outside applicability")
        for _, zone in _listed(span).iterrows():
            areas = (area_text(zone, f"{part}_ha") for part in ("mapped", "masked", "missing"))
            row = [shortened(zone["zone"], _MOST_LETTERS), *areas, number(zone["mean"])]
            row.append(span_text(zone["mean_p05"], zone["mean_p95"]))
            if target.property.summable:
                (total, low, high), _ = totals(zone, region)
                row += [number(total), span_text(low, high)]
            row += [outside_text(zone)] if has_outside else []
            rows.append(row + samples_cell(zone))
        caption = f"{target.label}. Masked land is not soil; missing land has no prediction."
        for one in span.other_totals:
            other = number(one.total_t / mass_unit(region)[0])
            caption += f" If {one.other}, the whole total is about {other} {_total_unit(span)}."
        return _of_zones(caption, header, rows, span)

    def _where(self) -> list[Block]:
        if self.folder is None:
            return []
        return [advice(f"The table is in '{self.folder / 'zonal.csv'}' and in zonal.gpkg.")]

    def _styles(self) -> list[Style]:
        target = self.leading.target
        ramp, total = target.property.ramp, target.property.total
        label = target.property.label
        mean = Style("mean", ramp, target.symbol, f"mean {label} ({target.symbol})")
        totals = [Style("total_t", ramp, total, f"total ({total})")]
        return [mean, *totals] if target.property.summable else [mean]


@dataclass(frozen=True, kw_only=True, eq=False)
class ExpectedAreas(ZonalStatistics):
    """What :func:`geosoc.zonal` gives for a map of the probability of lying past a threshold.

    Attributes
    ----------
    side
        "below" or "above" the ``threshold``.
    """

    place = Place.EXPECTED_AREAS

    kind: str = "expected areas"
    side: str
    threshold: float

    @property
    def title(self) -> str:
        by_zone = f", {self._by_zone}" if self.zones_name else ""
        return f"Expected area with {self._event(self.leading)}{by_zone}{self._within}"

    @property
    def lead(self) -> Lead:
        region = self.leading.zones.region
        meaning = f"of the mapped land is expected to have {self._plain_event()}"
        method = (
            "That area is the sum of each pixel's area times its probability. It has no interval."
        )
        return Lead(
            answer=self._answer(),
            rests_on=(method, *self._land_left_out()),
            key_figures={meaning: percent(region["expected_share"])},
        )

    def brief(self) -> list[Block]:
        words = [self._answer()]
        if others := [span for span in self.depths if span.target != self.leading.target]:
            shares = series(
                f"{percent(span.zones.region['expected_share'])} at {depth_label(depth)}"
                for span in others
                if (depth := span.target.depth)
            )
            words.append(f"The share is {shares}.")
        if not self._by_zone:
            return [Paragraph(" ".join(words))]
        table = self._brief_table(
            f"Land that is expected to have {self._plain_event()}.",
            ["Expected (ha)", "Share"],
            lambda zone: [hectares_text(zone["expected_ha"]), percent(zone["expected_share"])],
        )
        return [Paragraph(" ".join(words)), table]

    def _answer(self) -> str:
        region = self.leading.zones.region
        return (
            f"Of the {land_text(region['mapped_ha'])} that are mapped, about "
            f"{land_text(region['expected_ha'])} ({percent(region['expected_share'])}) are "
            f"expected to have {self._plain_event()}."
        )

    def _plain_event(self) -> str:
        """Such as "SOC below 1.5 % at 0–30 cm"."""
        target = self.leading.target
        unit = "" if target.unit in ("", target.property.label) else f" {target.symbol}"
        depth = f" at {depth_label(target.depth)}" if target.depth else ""
        return f"{target.property.label} {self.side} {self.threshold:g}{unit}{depth}"

    def blocks(self) -> list[Block]:
        share = percent(self.leading.zones.region["expected_share"])
        statement = (
            f"Of the mapped land, {share} is expected to have {self._event(self.leading)}. That "
            "is the sum of each pixel's area times its probability. It has no interval, and leaves "
            f"out: {'; '.join(self.errors_left_out)}. {self.verdict}"
        )
        tables = map(self._zone_table, self.spans)
        return [
            Paragraph(statement),
            *warnings(self.marked_caveats or self.model_caveats),
            *tables,
            *self._where(),
        ]

    def _event(self, span: SpanFigures) -> str:
        return f"{span.target.label} {self.side} {self.threshold:g}"

    def _zone_table(self, span: SpanFigures) -> DataTable:
        rows = [
            [
                shortened(zone["zone"], _MOST_LETTERS),
                *(
                    area_text(zone, f"{part}_ha")
                    for part in ("mapped", "masked", "missing", "expected")
                ),
                *(percent(zone["expected_share"]), outside_text(zone), *samples_cell(zone)),
            ]
            for _, zone in _listed(span).iterrows()
        ]
        header = ["Zone", "Mapped (ha)", "Masked (ha)", "Missing (ha)", "Expected (ha)", "Share"]
        header.append("Outside applicability")
        return _of_zones(f"Land with {self._event(span)}.", header, rows, span)

    def _figure(self, zones: pd.DataFrame, region: pd.Series) -> Figure:
        shares = zones.assign(**{f"mean{end}": zones["expected_share"] for end in ENDS})
        label = f"Expected share of land with {self._event(self.leading)}"
        return means_figure(shares, region["expected_share"], label)

    def _styles(self) -> list[Style]:
        return [
            Style("expected_share", "sequential", title="expected share"),
            Style("expected_ha", "sequential", "ha", "expected area (ha)"),
        ]


def _total_unit(span: SpanFigures) -> str:
    """Such as "Mt C"."""
    return mass_unit(span.zones.region)[1].removesuffix("t") + span.target.property.total


def _listed(span: SpanFigures) -> pd.DataFrame:
    """The region, and then its zones. Of many zones, the largest come first."""
    region, zones = span.zones.rows[:1], span.zones.rows[1:]
    if len(zones) > MOST_UNFOLDED:
        zones = zones.nlargest(_MOST_LISTED, "mapped_ha")
    return pd.concat([region, zones])


def _of_zones(
    caption: str, header: list[str], rows: list[list[str]], span: SpanFigures
) -> DataTable:
    count, header = len(span.zones.rows) - 1, header + samples_header(span.zones.region)
    if count > _MOST_LISTED:
        caption += f" These are the largest of the {count:,} zones in zonal.csv."
    elif count > MOST_UNFOLDED:
        caption += " The largest zones come first."
    folded, more = count > MOST_UNFOLDED, count + 1 - len(rows)
    return DataTable(caption, header, rows, marked=[0], folded=folded, rows_are="zones", more=more)
