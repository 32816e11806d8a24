"""The result of ``change``."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from geosoc.commands.change.figure import change_figure
from geosoc.core.depth import Depth, depth_label
from geosoc.core.json_values import optional
from geosoc.monitoring.result import (
    SurveyResult,
    number,
    shown_campaigns,
    unit_of_change,
    with_minus,
)
from geosoc.monitoring.site_map import SiteGroup, SiteMap
from geosoc.present.document import Block, DataTable
from geosoc.present.figures import shortened

#: The first and the last campaign, in the tables' columns and wherever they have no other names.
_UNNAMED = ("before", "after")


@dataclass(frozen=True, kw_only=True, eq=False)
class Change(SurveyResult):
    """The change between campaigns, from :func:`geosoc.change`.

    Attributes
    ----------
    heading
        What was compared, and in which layer of the soil.
    paired
        Whether the first and the last campaign are compared at revisited sites.
    estimators
        Whether its changes are "paired" or "independent", and the kind of any trend.
    unpaired, control_unpaired
        The sites of the campaigns "before" and "after" that have no partner in the other.
    reference_mass_t_ha, compared_depth
        On equivalent soil mass: the mean reference mass, and the layer that it filled at first.
    years
        The time from the first campaign to the last, if it is known.
    campaigns
        A row for each campaign and zone, with its mean and its changes.
    """

    column = "change"
    _weight = "change_weight"

    kind: str = "change"
    heading: str = ""
    paired: bool
    estimators: tuple[str, ...] = optional(())
    unpaired: dict[str, list[str]]
    control_unpaired: dict[str, list[str]] | None = optional()
    reference_mass_t_ha: float | None = optional()
    compared_depth: Depth | None = optional()
    years: float = math.nan
    campaigns: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def verdict(self) -> str:
        """Whether a change from the first campaign to the last can be told from noise."""
        return self.statements[0]

    @property
    def _label(self) -> str:
        return self.heading or self.target.label

    @property
    def _depth(self) -> str:
        """The layer that the heading names, which on equivalent soil mass may be another."""
        if self.compared_depth is None or self._label == self.target.label:
            return super()._depth
        top, bottom = self.compared_depth
        return f" at {depth_label((top, round(bottom, 1)))}"

    @property
    def _region_campaigns(self) -> pd.DataFrame:
        return self.campaigns[self.campaigns["zone"] == self.campaigns["zone"].iloc[0]]

    @property
    def _names(self) -> list[str]:
        """What to call the campaigns: their years if those differ, or else their dates or names."""
        if self.campaigns.empty:
            return list(_UNNAMED)
        dates, names = (self._region_campaigns[name].fillna("") for name in ("date", "campaign"))
        for texts in (list(self.sampled_in), list(dates)):
            if all(texts) and len(set(texts)) == len(names):
                return texts
        pairs = zip(names, self.sampled_in or [""] * len(names), strict=True)
        return [
            shortened(name, 24) + ("" if years in name else f" ({years})") for name, years in pairs
        ]

    @property
    def _when(self) -> str:
        first, *_, last = self._names
        if (first, last) != _UNNAMED:
            return f" from {first} to {last}"
        if math.isnan(self.years):
            return ""
        return f" over {self.years:.3g} year{'' if f'{self.years:.3g}' == '1' else 's'}"

    @property
    def title(self) -> str:
        count = len(self._names)
        campaigns = f", in {count} campaigns" if count > 2 else ""
        return f"Change in {self.target.property.label}{self._subject}{self._when}{campaigns}"

    @property
    def _direction(self) -> int:
        """1 for a gain, −1 for a loss, and 0 if the 90 % interval holds zero."""
        region = self.zones.region
        return int(region["change_p05"] > 1e-9) - int(region["change_p95"] < -1e-9)

    @property
    def _unit(self) -> str:
        return unit_of_change(self.target)

    @property
    def _answer(self) -> str:
        land, unit = f" on {self._area}" if self._area else "", self.target.symbol
        net = " beyond that of the control sites" if "control_change" in self.table else ""
        total = f", or {self._total} in all" if self._total else ""
        verdict = (
            "No gain or loss can be told from the noise of sampling",
            "That is a gain, because the whole interval lies above zero",
            "That is a loss, because the whole interval lies below zero",
        )[self._direction]
        first, *_, last = self._names
        before, after = (f"{self._figure(name)} {unit}" for name in _UNNAMED)
        levels = f"from {before} in {first} to {after} in {last}"
        if (first, last) == _UNNAMED:
            levels = f"from {before} to {after}{self._when}"
        if self.paired:
            levels += f", at {self.table['n'][0]:,} revisited sites"
        return (
            f"The mean {self._in_words}{land} went {levels}. The change{net} is "
            f"{self._figure('change')} {self._unit} {self._bounds('change{}')}{total}. {verdict}."
        )

    @property
    def _key_figures(self) -> dict[str, str]:
        first, *_, last = self._names
        ends = _UNNAMED if (first, last) == _UNNAMED else (f"in {first}", f"in {last}")
        name = "Change beyond the control's" if "control_change" in self.table else "Change"
        change = f"{name}{self._depth} in {self._unit} {self._bounds('change{}')}"
        means = {
            f"Mean {when}": f"{self._figure(column)} {self.target.symbol}"
            for when, column in zip(ends, _UNNAMED, strict=True)
        }
        return {change: self._figure("change")} | self._total_figure("Total change") | means

    def _site_map(self, sites: pd.DataFrame) -> SiteMap:
        """Pairs show their changes, and the sites of independent campaigns show their values."""
        first, *_, last = self._names
        controls = sites[:0]
        if "change_weight" in sites:
            # A row for each site, as earlier releases stored it.
            names = self._region_campaigns["campaign"].iloc[[0, -1]]
            own = sites["campaign"].str.removeprefix("'")
            ends = {
                when: sites["value"].where(own == name.removeprefix("'"))
                for when, name in zip(_UNNAMED, names, strict=True)
            }
            sites = sites.assign(**ends).groupby(["group", "site"], as_index=False).first()
            controls, sites = (sites[sites["group"] == name] for name in ("control", "project"))
        if not self.paired:
            ends = {
                name: sites.assign(value=sites[name]).dropna(subset="value") for name in _UNNAMED
            }
            groups = [
                SiteGroup(f"Sites, {first}", "o", ends["before"]),
                SiteGroup(f"Sites, {last}", "s", ends["after"]),
                SiteGroup("Control site", "x", controls.assign(value=np.nan)),
            ]
            caption = f"The sampled sites, coloured by their {self._in_words.rstrip(',')}."
            return SiteMap(groups, caption, *self._colours)
        sites, controls = (s.assign(value=s["after"] - s["before"]) for s in (sites, controls))
        groups = [
            SiteGroup("Revisited site", "o", sites.dropna(subset="value")),
            SiteGroup("Control site", "^", controls.dropna(subset="value")),
            SiteGroup("Site without a pair", "x", sites[sites["value"].isna()]),
        ]
        caption = (
            f"The sampled sites, coloured by their change in {self._in_words}{self._when}".rstrip(
                ","
            )
            + ". Blue is a gain, and red is a loss."
        )
        return SiteMap(groups, caption, "Change", self._unit, "diverging_r")

    def _estimators(self) -> set[str]:
        used = super()._estimators() | {
            *(self.estimators or ["paired" if self.paired else "independent"])
        }
        region = self.zones.region
        if "control_change" in region:
            used.add("control")
        if used & {"control", "independent"}:
            used = used - {"interval"} | {"satterthwaite"}
        if self.reference_mass_t_ha is not None:
            used.add("soil-mass")
        if self._direction and pd.notna(region.get("deduction_percent")):
            used.add("deduction")
        return used

    def _brief_tables(self) -> list[DataTable]:
        """The zones with their means before and after, and the campaigns if they add to that."""
        [zones], names, se = super()._brief_tables(), self._names, self.zones.region["se"]
        means = {"before": names[0], "after": names[-1], "control_change": "Control's change"}
        means = {column: name for column, name in means.items() if column in self.table}
        header = [f"{name[:1].upper()}{name[1:]} ({self.target.symbol})" for name in means.values()]
        added = [header] + [
            [with_minus(number(row[c], se, "" if c in _UNNAMED else "+")) for c in means]
            for row in self.table[: len(zones.rows)].to_dict("records")
        ]
        # Independent campaigns each have their own number of sites, which the text gives.
        kept = 2 if self.paired else 1
        header, *rows = (
            [*line[:kept], *more, *line[2:]]
            for line, more in zip([zones.header, *zones.rows], added, strict=True)
        )
        sites = "the revisited sites" if self.paired else "each campaign"
        caption = f"{self._label}: the means of {sites}, and the change. SE is its standard error."
        tables = [replace(zones, caption=caption, header=header, rows=rows)]
        sizes = set() if self.campaigns.empty else set(self._region_campaigns["n"])
        if len(names) > 2 or (self.paired and sizes - {self.table["n"][0]}):
            header, *rows = (row[:-1] for row in shown_campaigns(self.campaigns, self.target))
            rows = [
                [name, *map(with_minus, row[1:])] for name, row in zip(names, rows, strict=True)
            ]
            header[-1] = "Change from the first"
            caption = f"{self._label}, at all the sites of each campaign, with 90 % intervals."
            tables.append(DataTable(caption, header, rows))
        return tables

    def _brief_pictures(self) -> list[Block]:
        """The course over time, if there are more than two campaigns."""
        return self._pictures() if len(self._names) > 2 else []

    def _tables(self) -> list[DataTable]:
        if self.campaigns.empty:
            return super()._tables()
        header, *rows = shown_campaigns(self.campaigns, self.target)
        caption = f"{self._label}, in each campaign, with 90 % intervals."
        return [*super()._tables(), DataTable(caption, header, rows)]

    def plot(self) -> Figure:
        """The campaigns' means and changes with their 90 % intervals, and each site's line."""
        if self.sites is None:
            return super().plot()
        return change_figure(
            self.campaigns, self.sites, self.table, self.heading, self.target.symbol
        )
