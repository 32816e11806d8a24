"""What ``estimate`` and ``change`` return: a table of the region and its strata, and its words."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from geosoc.core.arrays import Index
from geosoc.core.depth import depth_label, depth_path
from geosoc.core.errors import counted
from geosoc.core.json_values import flattened, in_memory, optional
from geosoc.core.target import Target
from geosoc.monitoring import trail
from geosoc.monitoring.design import Design
from geosoc.monitoring.formulas import formula_table
from geosoc.monitoring.site_map import SiteMap, site_map
from geosoc.monitoring.strata_file import read_strata
from geosoc.monitoring.years import picks_year
from geosoc.present.document import (
    MOST_UNFOLDED,
    Block,
    Bullets,
    DataTable,
    Paragraph,
    Picture,
    advice,
)
from geosoc.present.drawn import Lead, Place, ReportedResult
from geosoc.present.figures import shortened
from geosoc.samples.left_out import LeftOut
from geosoc.samples.selection import conditions_of
from geosoc.samples.survey import StockInputs
from geosoc.sampling.estimators import Mean
from geosoc.zones.reading import WHOLE_REGION
from geosoc.zones.table import ZoneTable

ENDS = ("", "_p05", "_p95")
#: A short report lists the strata only if there are no more than this.
_MOST_BRIEF_STRATA = 12
ONLY_SAMPLING = (
    "The interval is that of sampling. It leaves out any bias from the laboratory, the corer or "
    "the season."
)


@dataclass(frozen=True, kw_only=True, eq=False)
class SurveyResult(ReportedResult):
    """A result of a random sample.

    Attributes
    ----------
    statements
        The result in words, the main one first.
    rests_on
        The design and the assumptions, in a few sentences.
    sampled_in
        The year or years of each campaign, or "" where the inputs do not say.
    filled_shares
        For a stock, the share of it that rests on each kind of value that was not measured.
    provenance
        The version, the day, each input's SHA-256 digest, and the options that were given.
    sites, left_out
        The sites that the result rests on, with their values, and the rows that were not used.
    """

    place = Place.SURVEYS
    #: The column of its estimates.
    column: ClassVar[str]
    #: The column of the sites' weights in the region's estimate.
    _weight: ClassVar[str]

    target: Target
    statements: tuple[str, ...]
    rests_on: tuple[str, ...] = optional(())
    sampled_in: tuple[str, ...] = optional(())
    filled_shares: dict[str, float] | None = optional()
    provenance: dict[str, Any] = optional({})
    zones: ZoneTable = flattened()
    caveats: tuple[str, ...] = ()
    sites: pd.DataFrame = in_memory()
    left_out: LeftOut = in_memory(LeftOut())

    @property
    def table(self) -> pd.DataFrame:
        """A row for the whole region, then one for each stratum if there are several."""
        return self.zones.rows

    @property
    def _label(self) -> str:
        """What was estimated, and in which layer of the soil."""
        return self.target.label

    @property
    def _depth(self) -> str:
        return f" at {depth_label(self.target.depth)}" if self.target.depth else ""

    @property
    def _subject(self) -> str:
        """What tells it from results of other data: the column, if no depth does, and the rows."""
        target, where = self.target, self.provenance.get("options", {}).get("where", ())
        picked = ["".join(one) for one in conditions_of(where) if not picks_year(one)]
        is_plain = target.name.casefold() in (
            "",
            target.property.name,
            target.property.label.lower(),
        )
        notes = ([] if is_plain or target.depth else [target.name]) + picked
        return f"{self._depth} ({shortened(', '.join(notes), 48)})" if notes else self._depth

    @property
    def _in_words(self) -> str:
        """The property and its layer, within a sentence."""
        name = self.target.property.title
        name = name[0].lower() + name[1:] if self.target.property.full_name else name
        stones = ", not corrected for stones," if self.target.ignores_stones else ""
        return f"{name}{self._subject}{stones}"

    @property
    def _colours(self) -> tuple[str, str, str]:
        """The label, the unit and the ramp of the sites' values."""
        return self.target.property.label, self.target.symbol, self.target.property.ramp

    @property
    def _total(self) -> str:
        """The region's total with its interval, if it has one."""
        if pd.isna(self.zones.region.get("total_t")):
            return ""
        return (
            f"{self._amount('total{}_t', 'total_se_t')} {self._bounds('total{}_t', 'total_se_t')}"
        )

    @property
    def _area(self) -> str:
        hectares = self.zones.region["area_ha"]
        return "" if pd.isna(hectares) else f"{number(hectares, hectares / 10)} ha"

    @property
    def _region(self) -> pd.Series:
        """The figures that the answer gives."""
        return self.zones.region

    def _figure(self, column: str, se: str = "se") -> str:
        """One of the region's figures. A change has its sign, and so has its total."""
        is_level = self.column == "mean" or column in ("before", "after")
        region = self._region
        return with_minus(number(region[column], region[se], "" if is_level else "+"))

    def _amount(self, pattern: str, se: str = "se") -> str:
        unit = self.target.symbol if se == "se" else self.target.property.total
        return f"{self._figure(pattern.format(''), se)} {unit}"

    def _interval(self, pattern: str, se: str = "se") -> str:
        return " to ".join(self._figure(pattern.format(end), se) for end in ENDS[1:])

    def _bounds(self, pattern: str, se: str = "se") -> str:
        return f"(90 % interval {self._interval(pattern, se)})"

    def _total_figure(self, name: str) -> dict[str, str]:
        """The total as a key figure, if there is one."""
        total = "total{}_t", "total_se_t"
        if not self._total:
            return {}
        return {f"{name} on {self._area} {self._bounds(*total)}": self._amount(*total)}

    @property
    @abstractmethod
    def _answer(self) -> str:
        """See :class:`Lead`."""

    @property
    @abstractmethod
    def _key_figures(self) -> dict[str, str]:
        """See :class:`Lead`."""

    @abstractmethod
    def _site_map(self, sites: pd.DataFrame) -> SiteMap:
        """The map of these rows of the table of sites, which all have coordinates."""

    @cached_property
    def lead(self) -> Lead:
        # A report asks for it many times, and it reads the table of sites.
        # A result of an earlier release has its design only among its statements.
        designs = (text for text in self.statements if "The sites are " in text)
        return Lead(
            target=self.target,
            statement=self._statement,
            answer=self._answer,
            rests_on=self.rests_on or (*designs, ONLY_SAMPLING),
            key_figures=self._key_figures,
            lead_picture=self._sites_picture(self._site_table()),
        )

    @property
    def _statement(self) -> str:
        return f"{self._label}. {self.statements[0]}"

    def brief(self) -> list[Block]:
        return [
            Paragraph(self._answer),
            *self._brief_tables(),
            *self._brief_pictures(),
            Bullets([with_minus(text) for text in self.statements[1:]]),
            formula_table(self._estimators()),
            *trail.input_tables(self.provenance),
        ]

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [Paragraph(self._statement), *self._tables()]
        blocks += map(Paragraph, self.statements[1:])
        if len(self.table) > 1 or len(self._tables()) > 1:
            blocks += self._pictures()
        sites = self._site_table()
        blocks += filter(None, [self._sites_picture(sites)])
        blocks += (replace(table, folded=True, style="record") for table in self._trail(sites))
        if self.output:
            blocks.append(advice(f"The table is in '{self.output / f'{self.kind}.csv'}'."))
        return blocks

    def _pictures(self) -> list[Block]:
        """The figure that the command saved, if it is there."""
        names = (f"{self.kind}.png", depth_path(f"{self.kind}.png", self.target.depth).name)
        caption = f"{self._label}, with 90 % intervals."
        return [picture for name in dict.fromkeys(names) for picture in self._saved(name, caption)]

    def _brief_pictures(self) -> list[Block]:
        return []

    def _trail(self, sites: pd.DataFrame) -> list[DataTable]:
        left_out = self.left_out.to_frame()
        if self.sites is None and self.folder and not sites.empty:
            path = self.folder / f"{self.kind}_left_out.csv"
            left_out = trail.read_stored(path, self.target.depth)
        return [
            formula_table(self._estimators()),
            *trail.input_tables(self.provenance),
            *trail.option_tables(self.provenance),
            *trail.site_tables(sites, f"{self.kind}_sites.csv"),
            *trail.left_out_tables(left_out),
        ]

    def _site_table(self) -> pd.DataFrame:
        """The sites. A stored table counts only if it adds up to this result, and so is its own."""
        if self.sites is not None or self.folder is None:
            return pd.DataFrame() if self.sites is None else self.sites
        sites = trail.read_stored(self.folder / f"{self.kind}_sites.csv", self.target.depth)
        try:
            if self._weight in sites or self.provenance:
                found, wanted = (
                    sites[self._weight] @ sites["value"].fillna(0),
                    self.table[self.column][0],
                )
                is_own = np.isclose(found, wanted, 1e-6, 1e-6)
            else:  # Earlier releases stored no weights.
                is_own = sites["draws"].sum() >= self.table["n"][0]
        except (KeyError, TypeError):
            is_own = False
        return sites if is_own else pd.DataFrame()

    def _mapped(self, sites: pd.DataFrame) -> SiteMap | None:
        """The map of these sites, if any of them has a place and a value."""
        if "longitude" not in sites or "latitude" not in sites:
            return None
        # A visit without coordinates lies where the site's other visits do.
        places = sites[["longitude", "latitude"]].apply(pd.to_numeric, errors="coerce")
        if "group" in sites:
            places = places.fillna(
                places.groupby([sites["group"], sites["site"]]).transform("first")
            )
        placed = sites.assign(**places).dropna(subset=list(places))
        if placed.empty:
            return None
        shown = self._site_map(placed)
        if count := len({*sites["site"]} - {*placed["site"]}) if "site" in sites else 0:
            absent = f"The map lacks {counted(count, 'site')} without coordinates."
            shown = shown._replace(caption=f"{shown.caption} {absent}")
        groups = [group for group in shown.groups if len(group.sites)]
        has_values = any(group.sites["value"].notna().any() for group in groups)
        return shown._replace(groups=groups) if has_values else None

    def _sites_picture(self, sites: pd.DataFrame) -> Picture | None:
        shown = self._mapped(sites)
        return shown and Picture(
            f"{self.kind}_sites", shown.caption, partial(self._draw_map, shown)
        )

    def _draw_map(self, shown: SiteMap) -> Figure:
        strata = self.folder and read_strata(self.folder / f"{self.kind}_strata.geojson")
        return site_map(shown.groups, strata, shown.legend, shown.ramp)

    def write_sites(self, path: Path) -> None:
        """Write the sites as a styled GeoPackage, if they have places."""
        if shown := self._mapped(self._site_table()):
            shown.write_layer(path, "change" if shown.ramp.startswith("diverging") else "value")

    def _estimators(self) -> set[str]:
        """The keys in ``monitoring.formulas`` of what the result was computed with."""
        is_stratified = len(self.table) > 1 and self.table["area_ha"].notna().all()
        used = {"stratified", "satterthwaite"} if is_stratified else {"interval"}
        return used | {"mean"} | ({"total"} if self._total else set())

    def _brief_tables(self) -> list[DataTable]:
        rows = self.table[: None if len(self.table) <= _MOST_BRIEF_STRATA + 1 else 1]
        header, *cells = shown_table(
            rows.drop(columns="change_fixed_depth", errors="ignore"), self.column, self.target
        )
        shown = [["Whole region", *cells[0][1:]], *cells[1:]]
        shown = [[name, *map(with_minus, figures)] for name, *figures in shown]
        strata = " and each stratum" if len(rows) > 1 else ""
        caption = f"{self._label}, for the whole region{strata}. SE is the standard error."
        return [DataTable(caption, header, shown, marked=[0] if strata else [])]

    def _tables(self) -> list[DataTable]:
        header, *rows = shown_table(self.table, self.column, self.target)
        strata = " and each stratum" if len(rows) > 1 else ""
        caption, folded = f"{self._label}, for the whole region{strata}.", len(rows) > MOST_UNFOLDED
        return [DataTable(caption, header, rows, folded=folded, rows_are="strata")]


def zone_table(
    design: Design, counts: Index, means: Sequence[Mean], column: str, target: Target
) -> pd.DataFrame:
    """The estimates of the region and then of each stratum, with their totals for a stock."""
    table = pd.DataFrame({"zone": [WHOLE_REGION, *design.strata], "n": [counts.sum(), *counts]})
    table[column], table["se"] = [mean.value for mean in means], [mean.se for mean in means]
    table[[f"{column}_p05", f"{column}_p95"]] = [mean.interval for mean in means]
    table["degrees_of_freedom"] = [
        mean.degrees_of_freedom if mean.variance else np.nan for mean in means
    ]
    table["area_ha"] = [design.area, *design.hectares]
    if target.property.summable:
        table["total_t"], table["total_se_t"] = (
            table[n] * table["area_ha"] for n in (column, "se")
        )
        for end in ENDS[1:]:
            table[f"total{end}_t"] = table[column + end] * table["area_ha"]
    return table


def shown_table(table: pd.DataFrame, column: str, target: Target) -> list[list[str]]:
    """A header and rows for readers."""
    se, sign = table["se"][0], "+" if column == "change" else ""
    unit = unit_of_change(target) if column == "change" else target.symbol

    def cells(name: str, error: float = se, sign: str = sign) -> list[str]:
        return [number(value, error, sign) for value in table[name]]

    bounds = zip(cells(f"{column}_p05"), cells(f"{column}_p95"), strict=True)
    shown = {
        "Zone": [shortened(zone, 40) for zone in table["zone"]],
        "Sites": [f"{count:,}" for count in table["n"]],
        f"{column.capitalize()} ({unit})": cells(column),
        "SE": cells("se", sign=""),
        "90 % interval": [f"{low} to {high}" for low, high in bounds],
    }
    if "change_fixed_depth" in table:
        shown["At fixed depth"] = cells("change_fixed_depth")
    if pd.notna(table["area_ha"][0]):
        shown["Area (ha)"] = cells("area_ha", table["area_ha"][0] / 100, "")
        if "total_t" in table:
            shown[f"Total ({target.property.total})"] = cells("total_t", table["total_se_t"][0])
    return [list(shown), *map(list, zip(*shown.values(), strict=True))]


def shown_campaigns(campaigns: pd.DataFrame, target: Target) -> list[list[str]]:
    """A header, and a row for each campaign of the whole region."""
    region = campaigns[campaigns["zone"] == campaigns["zone"].iloc[0]]
    rows = [
        ["Campaign", "Sites", f"Mean ({target.symbol})", "From the first", "From the one before"]
    ]
    for _, row in region.iterrows():
        cells = [shortened(str(row["campaign"]), 24), f"{row['n']:,}"]
        for name, sign in (("mean", ""), ("change_from_first", "+"), ("change_from_previous", "+")):
            value, low, high = (number(row[name + end], region["se"].min(), sign) for end in ENDS)
            cells.append("" if pd.isna(row[name]) else f"{value} ({low} to {high})")
        rows.append(cells)
    return rows


def filling_statement(shares: Mapping[str, float], inputs: StockInputs) -> Iterator[str]:
    """How much of a stock rests on values that were not measured, if any does."""
    kinds = {
        "density_estimated": "densities from a pedotransfer function",
        "density_borrowed": "densities from another visit to the site",
        "stones_borrowed": "stones from another visit to the site",
        **({"stones_missing": "stones that are blank and count as none"} if inputs.stones else {}),
    }
    parts = [f"{shares[kind]:.0%} on {text}" for kind, text in kinds.items() if shares.get(kind)]
    if shares and inputs.density in ("constant", "map"):
        parts.insert(0, f"all of it on a {inputs.density} of density")
    if parts:
        yield f"The stock rests on values that were not measured: {', and '.join(parts)}."


def unit_of_change(target: Target) -> str:
    """The unit of a difference. "−0.2 %" could be taken for a share of the first value."""
    return "percentage points" if target.symbol == "%" else target.symbol


def with_minus(text: str) -> str:
    """The text with a minus sign, in place of a hyphen, before each negative number."""
    return re.sub(r"(?<![^\s(])-(?=\d)", "−", text)


def with_interval(mean: Mean, unit: str, sign: str = "") -> str:
    """Such as "48.2 t/ha (90 % interval 45.1 to 51.3)"."""
    value, low, high = (number(each, mean.se, sign) for each in (mean.value, *mean.interval))
    return f"{value} {unit} (90 % interval {low} to {high})"


def number(value: float, se: float, sign: str = "") -> str:
    """A value to the decimals that show two digits of its standard error."""
    if value is None or np.isnan(value):
        return "–"
    size = se if se > 1e-9 else abs(value) / 100 or 1
    return f"{value:{sign}z,.{int(np.clip(1 - np.floor(np.log10(size)), 0, 6))}f}"
