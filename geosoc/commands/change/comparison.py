"""The campaigns at one depth: their changes, trends and tables, and the words for them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from geosoc.commands.change.equal_mass import EqualMass, on_equal_mass
from geosoc.commands.change.options import ChangeOptions
from geosoc.commands.change.result import Change
from geosoc.commands.change.timeline import sampled_in
from geosoc.core.arrays import Float64
from geosoc.core.depth import Depth, depth_label
from geosoc.core.errors import counted, listing
from geosoc.core.feedback import caveat, current_run
from geosoc.core.questions import RESULT_TOLERANCE
from geosoc.core.target import SOC_STOCK, Target
from geosoc.monitoring import audit
from geosoc.monitoring.design import UNKNOWN_LAND
from geosoc.monitoring.fieldwork import Fieldwork, VisitValues
from geosoc.monitoring.pairing import site_names
from geosoc.monitoring.panel import Panel
from geosoc.monitoring.result import (
    ENDS,
    ONLY_SAMPLING,
    filling_statement,
    number,
    unit_of_change,
    with_interval,
    zone_table,
)
from geosoc.samples.dates import date_text
from geosoc.sampling.estimators import Mean
from geosoc.zones.reading import WHOLE_REGION
from geosoc.zones.table import ZoneTable

CO2_PER_CARBON = 44 / 12
#: If a larger share of the stock rests on unmeasured densities, compaction counts as unmeasured.
_MOST_UNMEASURED = 0.5
#: From this share of sites that were not revisited, the first page says so.
_NOTABLE_ATTRITION = 0.1
_BY_CHANCE = "In unchanged soil, one survey in ten finds a gain or a loss by chance."


def is_change(mean: Mean) -> bool:
    """Whether the 90 % interval leaves out zero by more than floating-point rounding."""
    low, high = mean.interval
    return low > 1e-9 or high < -1e-9


@dataclass(frozen=True, eq=False)
class CampaignComparison:
    """The campaigns of the project and of any control sites at one depth."""

    work: Fieldwork
    found: VisitValues
    years: Float64
    options: ChangeOptions

    @property
    def target(self) -> Target:
        """What is compared."""
        return self.found.cores.target

    @cached_property
    def equal_mass(self) -> EqualMass | None:
        """The stocks on their reference masses, unless a fixed depth is compared."""
        if not self.options.computes_stock or self.options.fixed_depth:
            return None
        return on_equal_mass(self.work, self.found, self.options.reference_mass)

    @cached_property
    def values(self) -> Float64:
        """The value of each visit that is compared."""
        mass = self.equal_mass
        return self.found.values if mass is None else mass.stocks + mass.adjustment

    @cached_property
    def panels(self) -> list[Panel]:
        """The project's sites, and then any control sites."""
        groups = range(len(self.work.revisited))
        return [Panel.of(self.work, self.values, self.found.draws, bool(at)) for at in groups]

    @property
    def change(self) -> Mean:
        """The region's change from the first campaign to the last, or NaN without any value."""
        if not all(len(panel.visit) for panel in self.panels):
            return Mean(np.nan, np.nan)
        return self._changes(self.values, 0, -1)[0]

    def result(self) -> Change:
        """The tables and their words."""
        design, target, project = self.work.design, self.target, self.panels[0]
        self._check_sites()
        means = self._changes(self.values, 0, -1)
        fixed = self._changes(self.found.values, 0, -1)
        trends = self._net(lambda panel: panel.trends(self.values, self.years))
        table = zone_table(design, project.counts(0, -1)[1:], means, "change", target)
        if target.property.summable:
            table.insert(6, "change_fixed_depth", [mean.value for mean in fixed])
        ends = zip(("before", "after"), (0, -1), project.compared(0, -1), strict=True)
        for name, campaign, rows in ends:
            table[name] = [mean.value for mean in project.means(self.values, campaign, rows)]
        for control in self.panels[1:]:
            own = self._of_control(control.changes(self.values, 0, -1))
            table["control_change"] = [mean.value for mean in own]
        years, sites = float(self.years[-1] - self.years[0]), self._sites()
        table = _with_rates(table, means, trends, target, years)
        figures: dict[str, Any] = self._figures(sites) | {"years": years}
        statements = [
            self._verdict(means[0]),
            *self._amounts(means[0], trends[0], years),
            *self._methods(table.iloc[0], fixed[0], figures),
        ]
        campaigns, heading = self._campaigns(), self._heading(figures)
        return Change(
            target=target,
            heading=heading,
            statements=tuple(statements),
            rests_on=tuple(self._rests_on(figures)),
            sampled_in=sampled_in(self.work, self.options),
            estimators=tuple(self._estimators(trends[0])),
            provenance=audit.provenance(self.options),
            zones=ZoneTable(table if len(design.strata) > 1 else table[:1]),
            campaigns=campaigns,
            caveats=tuple(each.text for each in current_run().caveats),
            sites=sites,
            left_out=self.found.left_out,
            **figures,
        )

    def _of_control(self, zones: list[Mean]) -> list[Mean]:
        """The control sites' estimate for each of the project's zones."""
        is_pooled = self.panels[1].design is UNKNOWN_LAND
        return zones[:1] * (1 + len(self.work.design.strata)) if is_pooled else zones

    def _net(self, estimate: Callable[[Panel], list[Mean]]) -> list[Mean]:
        """The project's estimate less the control's: a difference in differences.

        The two are taken as independent, so their variances add.
        """
        own, *others = map(estimate, self.panels)
        for control in others:
            own = [a - b for a, b in zip(own, self._of_control(control), strict=True)]
        return own

    def _changes(self, values: Float64, first: int, second: int) -> list[Mean]:
        return self._net(lambda panel: panel.changes(values, first, second))

    def _unpaired(self, panel: Panel) -> dict[str, list[str]]:
        """The sites of the first and the last campaign that have no partner in the other."""
        found = {}
        for when, at, used in zip(("before", "after"), (0, -1), panel.compared(0, -1), strict=True):
            visits = np.unique(panel.visit[~used, at])
            found[when] = site_names(self.work.visits.iloc[visits[visits >= 0]])
        return found

    def _check_sites(self) -> None:
        """Refuse strata with too few sites, and name the sites that the change leaves out."""
        names = dict(
            zip(("before", "after"), (self.work.names[0], self.work.names[-1]), strict=True)
        )
        for panel, what in zip(self.panels, ("site", "control site"), strict=False):
            both = "that were sampled both times" if panel.is_paired(0, -1) else "in each campaign"
            for rows in panel.compared(0, -1):
                panel.design.counts(panel.stratum[rows], f"{what}s {both}")
            for when, sites in self._unpaired(panel).items():
                if sites:
                    caveat(
                        "unpaired-sites",
                        "samples",
                        f"The change from the first campaign to the last leaves out "
                        f"{counted(len(sites), what)} of '{names[when]}' that the other lacks: "
                        f"{listing(sites)}.",
                    )

    def _campaigns(self) -> pd.DataFrame:
        """The rows of ``campaigns.csv``."""
        project, zones, parts = self.panels[0], [WHOLE_REGION, *self.work.design.strata], []
        for at, name in enumerate(self.work.names):
            year = np.nan if self.options.years else self.years[at]
            own = project.means(self.values, at)
            part: dict[str, Any] = {
                "campaign": name,
                "zone": zones,
                "n": project.counts(at, at),
                **_columns("mean", own),
            }
            part = {("se" if key == "mean_se" else key): column for key, column in part.items()}
            if self.target.property.summable:
                part["mean_fixed_depth"] = [m.value for m in project.means(self.found.values, at)]
            part |= {"year": year, "date": self._date(year)}
            for control in self.panels[1:]:
                part["control_mean"] = [
                    m.value for m in self._of_control(control.means(self.values, at))
                ]
            for column, earlier in (("change_from_first", 0), ("change_from_previous", at - 1)):
                means, counts = [Mean(np.nan, np.nan)] * len(zones), np.full(len(zones), np.nan)
                if at:
                    means = self._changes(self.values, earlier, at)
                    counts = project.counts(earlier, at)
                part |= _columns(column, means) | {f"{column}_n": pd.array(counts, "Int64")}
            parts.append(pd.DataFrame(part)[: 1 if len(zones) == 2 else None])
        return pd.concat(parts, ignore_index=True)

    def _date(self, year: float) -> str:
        """A campaign's mean date, or its year if that is all that is known."""
        if np.isnan(year):
            return ""
        return date_text(year) if (self.years % 1).any() else f"{year:.0f}"

    def _sites(self) -> pd.DataFrame:
        """The rows of ``change_sites.csv``. Σ change_weight × value is the region's change."""
        visits, count = self.work.visits, len(self.work.visits)
        table = audit.visit_table(self.work, self.found, self.panels)
        table.insert(1, "campaign", np.take(self.work.names, visits["campaign"]))
        table.insert(2, "group", np.where(visits["is_control"], "control", "project"))
        weights, paired = np.zeros(count), np.zeros(count, bool)
        for panel, sign in zip(self.panels, (1, -1), strict=False):
            first, last = panel.compared(0, -1)
            own = panel.weights(-1, last, count) - panel.weights(0, first, count)
            weights, paired = weights + sign * own, paired | ((own != 0) & panel.is_paired(0, -1))
        at = list(table).index("weight") + 1
        table.insert(at, "change_weight", weights)
        table.insert(at + 1, "paired", paired)
        first = pd.Series(np.where(visits["campaign"] == 0, self.values, np.nan))
        change = self.values - first.groupby(visits["site"]).transform("max")
        table["value"] = self.values
        table.insert(list(table).index("value") + 1, "change", change.where(visits["campaign"] > 0))
        if self.target.property.summable:
            table["value_fixed_depth"] = self.found.values
        if mass := self.equal_mass:
            table["mass_t_ha"], table["reference_mass_t_ha"] = mass.own_mass, mass.reference_mass
            table["reference_depth_cm"], table["mass_adjustment"] = mass.bottom, mass.adjustment
        return table

    def _figures(self, sites: pd.DataFrame) -> dict[str, Any]:
        project, weights = self.panels[0], sites["change_weight"].to_numpy()
        figures = {"paired": project.is_paired(0, -1), "unpaired": self._unpaired(project)}
        for control in self.panels[1:]:
            figures["control_unpaired"] = self._unpaired(control)
        if shares := audit.filled_shares(sites, weights):
            figures["filled_shares"] = shares
        if (mass := self.equal_mass) and self.target.depth:
            first = np.where((weights < 0) & (sites["group"] == "project"), -weights, 0)
            figures["reference_mass_t_ha"] = float(np.nansum(first * mass.reference_mass))
            figures["compared_depth"] = self.target.depth[0], float(np.nansum(first * mass.bottom))
        return figures

    def _heading(self, figures: dict[str, Any]) -> str:
        """What was compared. On equivalent soil mass, that is the layer of the first campaign."""
        depth: Depth | None = figures.get("compared_depth")
        if depth is None or self.target.depth is None:
            return self.target.label
        if abs(depth[1] - self.target.depth[1]) <= RESULT_TOLERANCE * np.ptp(self.target.depth):
            return self.target.label
        filled = depth[0], round(depth[1], 1)
        text = (
            f"The reference masses are those of {depth_label(filled)} at the first campaign, on "
            f"average, and not of {depth_label(self.target.depth)}."
        )
        is_shallower = filled[1] < self.target.depth[1]
        advice = "Some cores hold no more. To avoid this, take cores deeper than `--depth`."
        caveat("reference-depth", "stock", text, advice if is_shallower else "")
        return self.target.at(filled).label

    def _verdict(self, mean: Mean) -> str:
        unit = unit_of_change(self.target)
        amount = with_interval(mean, unit, "+")
        if len(self.panels) > 1:
            amount += " beyond that of the control"
        if not is_change(mean):
            return (
                f"No change can be told from noise: the estimate is {amount}, and at that level it "
                f"would have to lie over {number(mean.margin, mean.se)} {unit} from zero."
            )
        return (
            f"There is a {'gain' if mean.value > 0 else 'loss'}: the change is {amount}. The "
            f"interval leaves out zero. {_BY_CHANCE}"
        )

    def _amounts(self, mean: Mean, trend: Mean, years: float) -> Iterator[str]:
        target, hectares, names = self.target, self.work.design.area, self.work.names
        yearly = f"{unit_of_change(target)} a year"
        if np.isfinite(years):
            rate = with_interval(mean * (1 / years), yearly, "+")
            span = f" from {names[0]} to {names[-1]}" if len(names) > 2 else ""
            yield f"Over the {years:.3g} years{span}, that is {rate}."
        if target.property.summable and np.isfinite(hectares):
            total = with_interval(mean * hectares, target.property.total, "+")
            if target.property == SOC_STOCK:
                total += f", or {with_interval(mean * hectares * CO2_PER_CARBON, 't CO₂', '+')}"
            yield f"On all {hectares:,.1f} ha, it is {total}."
        if len(names) > 2 and np.isfinite(trend.se):
            slope = with_interval(trend, yearly, "+")
            yield f"The trend over all {len(names)} campaigns is {slope}."
        elif len(names) > 2:
            yield "No trend is given. It takes each campaign's date, and two sites in each stratum."

    def _methods(self, region: pd.Series, fixed: Mean, figures: dict[str, Any]) -> Iterator[str]:
        unit, design, project = self.target.symbol, self.work.design, self.panels[0]
        if self.equal_mass:
            yield self._mass_statement(fixed, figures)
        elif self.target.property.summable:
            yield "Stocks are compared at fixed depth, so compaction counts as a gain."
        yield from filling_statement(
            figures.get("filled_shares", {}), self.work.survey.stock_inputs
        )
        for control in self.panels[1:]:
            own = number(region["control_change"], region["se"], "+")
            by = f"{own} {unit_of_change(self.target)}"
            text = f"The control sites changed by {by}, which is subtracted."
            if control.design is UNKNOWN_LAND and len(design.strata) > 1:
                text += (
                    " They are pooled, since no column of strata gives each stratum two of them."
                )
            yield text
            names = self.work.visits.groupby("is_control")["name"].agg(set)
            if 2 * len(names[True] & names[False] - {""}) > len(names[True]):
                yield (
                    "The control sites share their names with the project's, but are taken as "
                    "independent of them. If they lie in pairs, the interval is wider than need be."
                )
        yield f"{self._pairing()} {design.statement}"
        yield from self._attrition
        sizes = {*(project.visit >= 0).sum(axis=0), project.compared(0, -1)[0].sum()}
        if project.is_revisited and len(sizes) > 1:
            yield (
                "The campaigns' means are of different sets of sites, so their differences are "
                "not the changes, which compare the same sites."
            )
        deduction = region.get("deduction_percent", np.nan)
        if np.isfinite(deduction) and is_change(self.change):
            effect = "lowers the gain" if region["change"] > 0 else "enlarges the loss"
            after = f"{number(region['change_after_deduction'], region['se'], '+')} {unit}"
            yield f"VM0042's deduction for uncertainty {effect} by {deduction:.1f} %, to {after}."
        yield (
            "The interval leaves out any bias between the campaigns, as from another laboratory, "
            "corer or season. geosoc claims compliance with no standard."
        )

    def _pairing(self) -> str:
        first, last = (int(rows.sum()) for rows in self.panels[0].compared(0, -1))
        if self.panels[0].is_paired(0, -1):
            return f"{first:,} sites were revisited, and are paired."
        return f"The campaigns, of {first:,} and {last:,} sites, are taken as independent."

    @cached_property
    def _attrition(self) -> tuple[str, ...]:
        """How many sites were not revisited, and whether they differed from the others at first.

        The pairs stand for the land only if sites were lost at random. Welch's t test, at 10 %,
        compares the first values of the two groups.
        """
        project = self.panels[0]
        first, is_kept = project.visit[:, 0], project.compared(0, -1)[0]
        kept, lost = (self.values[first[rows]] for rows in (is_kept, (first >= 0) & ~is_kept))
        if len(lost) < _NOTABLE_ATTRITION * (len(kept) + len(lost)):
            return ()
        text = (
            f"The change leaves out {len(lost):,} of the first campaign's "
            f"{len(kept) + len(lost):,} sites, which have no value in the last campaign."
        )
        if is_change(difference := Mean.of(lost) - Mean.of(kept)):
            unit = self.target.symbol
            theirs, ours = (number(part.mean(), difference.se) for part in (lost, kept))
            text += (
                f" At first they averaged {theirs} {unit}, against {ours} {unit} at the revisited "
                "sites. So the change may not hold for the whole land."
            )
        return (text,)

    def _rests_on(self, figures: dict[str, Any]) -> Iterator[str]:
        yield f"{self._pairing()} {self.work.design.summary}"
        yield from self._attrition
        if self.equal_mass and self._measures_compaction(figures):
            yield "Equal masses of soil are compared, so compaction does not count as a gain."
        elif self.target.property.summable:
            yield "Compaction is not allowed for, and would count as a gain."
        yield from filling_statement(
            figures.get("filled_shares", {}), self.work.survey.stock_inputs
        )
        if len(self.panels) == 1:
            yield "There are no control sites, so the survey does not show what caused any change."
        yield f"{ONLY_SAMPLING} {_BY_CHANCE}" if is_change(self.change) else ONLY_SAMPLING

    def _estimators(self, trend: Mean) -> list[str]:
        """The keys in ``monitoring.formulas`` of the changes and the trend."""
        later = range(1, len(self.work.names))
        pairings = (panel.is_paired(0, at) for panel in self.panels for at in later)
        used = {"paired" if is_paired else "independent" for is_paired in pairings}
        if len(later) > 1 and np.isfinite(trend.se):
            used |= {
                "trend-within-sites" if p.is_revisited else "trend-of-means" for p in self.panels
            }
        return sorted(used)

    def _measures_compaction(self, figures: dict[str, Any]) -> bool:
        shares = figures["filled_shares"]
        unmeasured = shares["density_estimated"] + shares["density_borrowed"]
        return self.work.survey.stock_inputs.density == "column" and unmeasured <= _MOST_UNMEASURED

    def _mass_statement(self, fixed: Mean, figures: dict[str, Any]) -> str:
        at_depth = with_interval(fixed, self.target.symbol, "+")
        mass = f"{figures['reference_mass_t_ha']:,.0f} t/ha of fine earth"
        if self.options.reference_mass is None:
            whose = "site" if self.panels[0].is_revisited else "stratum"
            mass = f"each {whose}'s mass at the first campaign, which is {mass} on average"
        if not self._measures_compaction(figures):
            caveat(
                "unmeasured-compaction",
                "stock",
                "Most densities were not measured at the visit, so compaction is not measured.",
            )
            return (
                f"Stocks are compared in {mass}. Those masses are mostly estimated, so they do not "
                f"allow for compaction. At fixed depth the change is {at_depth}."
            )
        return (
            f"Stocks are compared on equivalent soil mass, in {mass}. At fixed depth, where "
            f"compaction counts as a gain, the change is {at_depth}."
        )


def _columns(name: str, means: Sequence[Mean]) -> dict[str, list[float]]:
    """Estimates as columns: their values, standard errors and bounds."""
    rows = [(mean.value, mean.se, *mean.interval) for mean in means]
    ends = ("", "_se", *ENDS[1:])
    return {
        name + end: list(column) for end, column in zip(ends, zip(*rows, strict=True), strict=True)
    }


def _with_rates(
    table: pd.DataFrame, means: Sequence[Mean], trends: Sequence[Mean], target: Target, years: float
) -> pd.DataFrame:
    table["detectable_change"] = [mean.detectable for mean in means]
    for end in ENDS:
        table[f"change_per_year{end}"] = table[f"change{end}"] / years
    if target.property == SOC_STOCK:
        table["change_co2"] = table["change"] * CO2_PER_CARBON
        for end in ENDS:
            table[f"total_co2{end}_t"] = table[f"total{end}_t"] * CO2_PER_CARBON
        table["deduction_percent"] = [mean.deduction for mean in means]
        table["change_after_deduction"] = [mean.after_deduction for mean in means]
    return table.assign(**_columns("trend_per_year", trends))
