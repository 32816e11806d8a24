"""The one reader of surveys. It gives each column its role, and asks about every doubt."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from geosoc.core import limits
from geosoc.core.arrays import Float64, Index, Mask, Texts
from geosoc.core.errors import NotEnoughDataError, counted, listing
from geosoc.core.feedback import caveat
from geosoc.core.questions import asking
from geosoc.core.reasons import Reason
from geosoc.core.target import FRACTIONS, SOC
from geosoc.grid import LONLAT, pixel_metres
from geosoc.io.datums import check_datum, middle_of
from geosoc.io.tables import Table, TableSource, read_table
from geosoc.options.samples import SampleOptions
from geosoc.samples.areas import hectares, question_areas, question_spellings
from geosoc.samples.blank_factors import question_blanks, with_blanks_filled
from geosoc.samples.coordinate_table import with_coordinates
from geosoc.samples.cumulative import as_increments, with_running_totals
from geosoc.samples.date_doubts import two_dates
from geosoc.samples.dates import DATE_HEADERS
from geosoc.samples.depths import OPEN_THICKNESS
from geosoc.samples.doubts import ask_unless_confirmed
from geosoc.samples.evidence import Evidence, Structure
from geosoc.samples.factor_doubts import density_basis_question
from geosoc.samples.factors import read_density, read_dry_share, read_stones, refuse_blank_columns
from geosoc.samples.groups import firsts, numbered
from geosoc.samples.header_doubts import header_questions
from geosoc.samples.left_out import LeftOut, Problems, either, first_problem, has_code, prefixed
from geosoc.samples.point_covariates import could_be_covariate, globbed, is_glob, split_names
from geosoc.samples.points import UNKNOWN_CRS, Points, has_points, place_rows
from geosoc.samples.points.coordinates import usual_pairs
from geosoc.samples.profiles import (
    REPEATED,
    SITE_HEADERS,
    conventional,
    ids,
    naming_columns,
    no_usable_horizon,
    read_profiles,
    written_names,
)
from geosoc.samples.purpose import Purpose
from geosoc.samples.quality import read_errors, read_weights
from geosoc.samples.rock import IS_ROCK, core_ends, rock_depths, rock_layers
from geosoc.samples.row_units import unit_sizes
from geosoc.samples.selection import conditions_of, select_rows
from geosoc.samples.sites import declared_sites
from geosoc.samples.survey import ERROR_ROLE, FOR_THE_MODEL, UNUSED, StockInputs, Survey
from geosoc.samples.tops import with_tops
from geosoc.samples.value_doubts import fractions_total
from geosoc.samples.values import TargetValues, checked_values, read_numbers
from geosoc.stack.store import Stack, StackSource, open_stack

_IMPOSSIBLE_STONES = Reason("impossible-stones", "coarse fragments are impossible: not 0 to 100 %")
_FOR_A_MAP = Purpose()
_OPTIONS = {"date": "`--date`", "stratum": "`--strata`", "area": "`--stratum-area`"}


def read_survey(
    source: TableSource,
    options: SampleOptions,
    stack: StackSource | None = None,
    purpose: Purpose = _FOR_A_MAP,
) -> Survey:
    """Read a table of samples, with any table of horizons.

    Parameters
    ----------
    source
        A text table, workbook, GIS file or (Geo)DataFrame.
    stack
        If given, the points are checked against its extent, and its layers may supply bulk
        density and coarse fragments.

    Raises
    ------
    OpenQuestions
        With every doubt that moves the result, unless the caller gathers those by ``asking``.
    """
    with asking():
        opened = None if stack is None else open_stack(stack)
        survey = _Reader(read_tables(source, options), options, opened, purpose).survey()
        if not purpose.is_campaign:
            refuse_blank_columns([survey], options)
            question_blanks(survey, options)
        return survey


def read_tables(source: TableSource, options: SampleOptions) -> list[Table]:
    """The table of samples with any ``--coordinates`` joined, and that of horizons if given."""
    depths = [name for name in (options.top, options.bottom) if name]

    def holds_target(table: Table) -> bool:
        return table.has(options.target, *options.id, *depths)

    def holds_sites(table: Table) -> bool:
        apart = options.horizons is not None
        is_located = options.coordinates is not None or has_points(table, options.x, options.y)
        return is_located and (table.has(*options.id) if apart else holds_target(table))

    tables = [read_table(source, options.sheet, decimal=options.decimal, suits=holds_sites)]
    if options.horizons is not None:
        tables.append(
            read_table(
                options.horizons,
                options.horizons_sheet,
                decimal=options.decimal,
                suits=holds_target,
                sheet_option="`--horizons-sheet`",
            )
        )
    limits.check(len(tables[0]), limits.SAMPLES, f"rows in {tables[0].name}", "Thin them out.")
    tables[-1].column(options.target, "`--target`")
    tables[0] = with_coordinates(tables[0], options)
    if options.bottom is not None and options.top is None:
        tables[-1] = with_tops(tables[-1], options)
    return tables


def _placing_rows(table: Table, kept: Table, options: SampleOptions) -> Table:
    """The row that gives each ``kept`` row its place: its own, or its site's only row with one.

    People write a place only beside a site's first row, which ``--where`` may leave out.
    """
    visible = table.without_columns(options.ignore_column)
    x = options.x or next((pairs[0][0] for pairs in usual_pairs(visible, None) if pairs), None)
    if len(kept) == len(table) or x is None or not table.has(x, *options.site):
        return kept
    names = options.site or conventional(visible, SITE_HEADERS)
    site = ids(table, names or naming_columns(visible, options.id))
    is_kept = np.isin(table.rows, kept.rows)
    placed = pd.Series(np.arange(len(table))).mask(table.missing(x) | (site == "")).groupby(site)
    only = placed.transform("first").where(placed.transform("count") == 1)
    rows = only.where(only.isin(np.flatnonzero(~is_kept))).fillna(only.index.to_series())
    return table.take(rows.to_numpy(np.intp)[is_kept])


class _Reader:
    """One reading of a survey's tables. ``roles`` grows as columns are given theirs."""

    def __init__(
        self, given: list[Table], options: SampleOptions, stack: Stack | None, purpose: Purpose
    ) -> None:
        self.options, self.stack, self.purpose = options, stack, purpose
        self.roles: dict[str, str] = {}
        tables, self.unselected = select_rows(given, options, purpose.only)
        topmost = replace(options, depth=options.intervals[:1])
        points = self._points(_placing_rows(given[0], tables[0], options))
        self.profiles = profiles = read_profiles(tables, given[0], points, topmost)
        self.roles |= profiles.roles
        name = profiles.layers.column(options.target)
        self.given_target = replace(options.as_target(), depth=profiles.depth, name=name)
        self.roles[name] = "target"
        for role in ("stratum", "area", "fold"):
            column = getattr(purpose, role)
            self.roles |= dict.fromkeys(self._matches(column) if column else (), role)
        for column in purpose.columns:
            self.roles |= {found: FOR_THE_MODEL for found in self._matches(column) if found != name}

    def survey(self) -> Survey:
        profiles, options = self.profiles, self.options
        read = self._values()
        quality = self._quality(read)
        self._mark_covariates()
        measures = read.target.property
        percent = (
            measures.scale(read.target.unit) / SOC.scale("percent") if measures == SOC else np.nan
        )
        density = read_density(profiles, options, self.stack, read.values * percent, self.roles)
        self.roles |= dict.fromkeys(density.unit_columns, "unit of density")
        stones, by_weight = read_stones(profiles, options, self.stack, self.roles)
        self.roles |= dict.fromkeys(stones.unit_columns, "unit of stones")
        if density.source == stones.source == "column":
            given = density.values, stones.values, read.values * percent, profiles.core
            if question := density_basis_question(density.header, *given):
                ask_unless_confirmed(question, options.confirm)
        named = header_questions(profiles, self.given_target, density, stones, options)
        for question in filter(None, named):
            ask_unless_confirmed(question, options.confirm)
        if self._ignored:
            ignored = listing(map(repr, sorted(self._ignored)))
            caveat(
                "columns-ignored", "samples", f"As declared, the table is read without {ignored}."
            )
        self.roles |= dict.fromkeys(density.columns, "bulk density")
        self.roles |= dict.fromkeys(stones.columns, "coarse fragments")
        is_blank = np.isnan(read.given)
        is_empty, top = is_blank | (read.given == 0), profiles.depths.top
        rock, roles = rock_layers(profiles, is_empty, stones.values, self.roles)
        soil = rock_depths(profiles, is_empty, options)
        rock |= profiles.has_horizons & profiles.usable & (top >= soil[profiles.core])
        ends, more = core_ends(profiles, rock, soil, is_blank, options)
        self.roles |= roles | more
        own = first_problem(
            (rock, IS_ROCK),
            (read.problems != "", read.problems),
            (stones.impossible, _IMPOSSIBLE_STONES),
        )
        problems = either(profiles.depths.problems, own)
        measured = profiles.usable & (problems == "")
        is_bare = ends["on_rock"].to_numpy() & (ends["end"].to_numpy() == 0)
        is_bare &= options.stock or read.target.property.summable
        cores, left_out = self._usable_cores(measured, is_bare, problems)
        position = np.full(len(profiles.cores) + 1, -1)
        position[cores] = np.arange(len(cores))
        core = position[profiles.core]
        sites = declared_sites(profiles, cores, options) if len(cores) else None
        self.roles |= dict.fromkeys(sites.columns if sites else (), "site")
        total = self._fractions[0] if self._fractions else None
        evidence = Evidence(
            profiles, read, self.given_target, self.roles, self._ignored, options, total
        )
        unit_is_open, structure = evidence.question_cells(problems), None
        evidence.question_split_columns(
            [self.given_target.name, *density.columns[:1], *stones.columns[:1]]
        )
        if sites and (used := np.flatnonzero(measured & (core >= 0))).size:
            structure = evidence.question_structure(sites, cores, used, self.purpose)
            evidence.question_slips(used)
            evidence.question_stones(used, stones)
            evidence.question_soil_depth(used)
            evidence.question_places(used, self.stack.grid if self.stack else None)
        numbers = np.flatnonzero(profiles.usable & ~rock & ~is_blank & ~self._repeats)
        if len(numbers) and not unit_is_open:
            evidence.question_unit(numbers, is_mixed=bool(structure and structure.is_mixed))
        if structure is None:
            # The rows of the other campaigns are not at fault.
            lost = left_out.without("not-selected") if self.purpose.only else left_out
            raise NotEnoughDataError(f"No sample of {profiles.cores.name} is usable: {lost}.")
        rows = np.flatnonzero(profiles.usable & ~rock & (core >= 0))
        layers = pd.DataFrame(
            {
                "core": core[rows],
                "top": top[rows],
                "bottom": soil[profiles.core].clip(top, profiles.depths.bottom)[rows],
                "value": np.where(measured, read.values, np.nan)[rows],
                "density": density.values[rows],
                "stones": stones.values[rows],
                "by_weight": by_weight[rows],
                "odd_density": density.impossible[rows],
                "table": profiles.layers.name,
                "row": profiles.layers.rows[rows],
                **{name: values[rows] for name, values in quality.items()},
            }
        )
        if profiles.has_horizons and read.target.property.summable:
            layers = with_running_totals(layers, read.target, options.layer_stocks)
        elif profiles.has_horizons:
            layers = as_increments(layers, read.target)
        if count := int(profiles.depths.is_open[rows].sum()):
            caveat(
                "open-bottom",
                "depth",
                f"The bottom of {counted(count, 'horizon')} is open, as in 40+. The soil is taken "
                f"to go on. With no number but its top, a horizon is {OPEN_THICKNESS:g} cm thick.",
            )
        survey = self._assembled(read, layers, ends.iloc[cores], cores, structure)
        survey = replace(
            survey,
            layer_table=profiles.layers.take(rows),
            stock_inputs=StockInputs(density.source, stones.source),
            left_out=left_out,
        )
        # A campaign's mean must wait for the values of the sites' other visits.
        waits = self.purpose.is_campaign and options.blank_stones == "mean"
        return with_blanks_filled(survey, replace(options, blank_stones=None) if waits else options)

    def _matches(self, name: str) -> list[str]:
        return [*self.profiles.layers.matches(name), *self.profiles.cores.matches(name)]

    def _quality(self, read: TargetValues) -> dict[str, Float64]:
        """Each layer's ``error_sd`` and ``weight``, if they are given."""
        found, target = {}, self.given_target
        if name := self.purpose.error_sd:
            given = self.profiles, name, target.name, target.unit, read.values
            column, found["error_sd"] = read_errors(*given)
            self.roles[column] = ERROR_ROLE
        if name := self.purpose.weight:
            column, found["weight"] = read_weights(self.profiles, name)
            self.roles[column] = "weight"
        return found

    def _mark_covariates(self) -> None:
        """Give the model its columns. A glob takes those that have no other role."""
        profiles, roles = self.profiles, self._all_roles()
        free = [name for name, role in roles.items() if role == UNUSED]
        for pattern in split_names(self.purpose.covariates, self._matches):
            if is_glob(pattern) and pattern not in roles:
                matched = globbed(pattern, free)
                found = [
                    name for name in matched if could_be_covariate(*profiles.by_core(name)[:2])
                ]
            else:
                found = [name for name in self._matches(pattern) if roles.get(name) != "target"]
            self.roles |= dict.fromkeys(found, FOR_THE_MODEL)

    @cached_property
    def _ignored(self) -> set[str]:
        return {column for name in self.options.ignore_column for column in self._matches(name)}

    def _points(self, table: Table) -> Points:
        """The rows' places. In a random sample, a row that has a name needs none."""
        options, purpose = self.options, self.purpose
        visible = table.without_columns(options.ignore_column)
        named = purpose.drawn and bool(options.site or naming_columns(visible, options.id))
        is_optional = named or not purpose.needs_places
        if is_optional and not (options.x or options.y or has_points(visible)):
            x, y = np.full((2, len(table)), np.nan)
            return Points(x, y, LONLAT, np.full(len(table), "", object))
        grid = self.stack.grid if self.stack else None
        named_as_given = replace(visible, name=table.placed_by or table.name)
        points, self.roles = place_rows(
            named_as_given, options.x, options.y, options.crs, grid, options.angles
        )
        if grid is not None and points.crs != UNKNOWN_CRS and (place := middle_of(grid)):
            where = points.crs, grid.crs, place, max(pixel_metres(grid))
            check_datum(*where, "the samples", "crs", ignored=options.ignore_datum, topic="samples")
        if is_optional:
            points.problems[has_code(points.problems, "no-coordinates")] = ""
        return points

    def _values(self) -> TargetValues:
        """The target's column, with the units and the blanks that are declared."""
        profiles, options, target = self.profiles, self.options, self.given_target
        numbers, sizes = read_numbers(profiles.layers, target)
        if options.target_moisture:
            dry = read_dry_share(profiles, options)
            numbers, self.roles[dry.header] = numbers / dry.values, "moisture"
        sizes, roles = unit_sizes(profiles, numbers, sizes, target, self.roles, options)
        self.roles |= roles
        read = checked_values(profiles.layers, target, numbers, sizes, options.organic_matter)
        blank = (read.given == 0) & (options.zeros == "missing")
        reason = Reason(
            "zero-as-missing", f"{target.property.label} is 0, which --zeros says is missing"
        )
        if self._fractions and options.zeros != "missing":
            blank, reason = (
                self._fractions[1],
                Reason("zero-texture", "sand, silt and clay are all 0"),
            )
        values, given = np.where(blank, np.nan, [read.values, read.given])
        problems = either(first_problem((blank, reason)), read.problems)
        return TargetValues(values, problems, read.target.bounded_by(values), given)

    @cached_property
    def _fractions(self) -> tuple[float, Mask] | None:
        table, target = self.profiles.layers, self.given_target
        if target.property.name not in FRACTIONS:
            return None
        return fractions_total(table, target.name, table.numbers(target.name))

    def _usable_cores(
        self, measured: Mask, is_bare: Mask, problems: Problems
    ) -> tuple[Index, LeftOut]:
        """The cores that have a place and a value, and the list of every other row."""
        profiles, target = self.profiles, self.given_target
        core, own = profiles.core, np.full(len(profiles.cores), "", object)
        quoted, depths = self._quoted.copy(), profiles.depths
        cells = np.where(depths.problems != "", depths.written, profiles.layers.text(target.name))
        if profiles.in_one_table:
            # A row that is a whole core is listed once, as a core.
            alone = (np.bincount(core)[core] == 1) & (problems != "") & ~is_bare[core]
            own[core[alone]], quoted[core[alone]] = problems[alone], cells[alone]
            problems = np.where(alone, "", problems)
        empty = ~np.isin(np.arange(len(own)), core[measured]) & ~is_bare
        own[empty & (own == "")] = no_usable_horizon(target)
        own = either(profiles.points.problems, own)
        if not profiles.has_horizons:
            own[self._repeats & (own == "")] = REPEATED
        left_out = self.unselected.plus(profiles.layers, prefixed(problems, "horizon: "), cells)
        return np.flatnonzero(own == ""), left_out.plus(profiles.cores, own, quoted)

    @cached_property
    def _repeats(self) -> Mask:
        """In a table without horizons, the rows that copy an earlier one in every cell."""
        if self.profiles.has_horizons:
            return np.zeros(len(self.profiles.layers), bool)
        return pd.Series(self._contents).duplicated().to_numpy()

    @cached_property
    def _contents(self) -> Index:
        points = self.profiles.points
        return numbered(points.x, points.y, *self.profiles.cores.cells.values())

    @cached_property
    def _names(self) -> Texts:
        table = self.profiles.cores.without_columns(self._ignored)
        return written_names(self.profiles.cores, self.profiles.id or naming_columns(table))

    @property
    def _quoted(self) -> Texts:
        profiles = self.profiles
        return self._names if profiles.has_horizons else profiles.cores.text(self.given_target.name)

    def _assembled(
        self,
        read: TargetValues,
        layers: pd.DataFrame,
        ends: pd.DataFrame,
        cores: Index,
        structure: Structure,
    ) -> Survey:
        profiles, table = self.profiles, self.profiles.cores.take(cores)
        sites, campaign = structure.sites, structure.campaign
        visit = numbered(sites.site, campaign)
        copies = (
            profiles.copies
            if profiles.has_horizons
            else np.bincount(self._contents)[self._contents]
        )
        rows = layers[layers["value"].notna()]
        at_top = rows["top"] == rows.groupby("core")["top"].transform("min")
        own: dict[str, Any] = {
            "visit": visit,
            "replicates": np.bincount(rows["core"][at_top], minlength=len(cores)).clip(1),
            "name": self._names[cores],
            "x": profiles.points.x[cores],
            "y": profiles.points.y[cores],
            "copies": copies[cores],
            "table": table.name,
            "row": table.rows,
            "quoted": self._quoted[cores],
        }
        visits: dict[str, Any] = {
            "site": sites.site[firsts(visit)],
            "campaign": campaign[firsts(visit)],
        }
        for role, name, headers in (
            ("date", self.purpose.date, DATE_HEADERS),
            ("stratum", self.purpose.stratum, ("stratum",)),
            ("area", self.purpose.area, ()),
        ):
            visits[role] = self._labels(role, name, headers)[cores][firsts(visit)]
        if self.purpose.stratum:
            question_spellings(visits["stratum"], self.options.confirm)
        if self.purpose.lacks_areas:
            named = (name for name, role in self.roles.items() if role == "stratum")
            stratum = next(named) if any(visits["stratum"]) else None
            unused = [c for c in profiles.columns if c not in {*self.roles, *self._ignored}]
            typical = (
                rows["value"].groupby(visit[rows["core"]]).mean().reindex(range(visit.max() + 1))
            )
            question_areas(profiles, cores[firsts(visit)], typical.to_numpy(), stratum, unused)
        names = np.where(sites.names == "", own["name"], sites.names)[firsts(sites.site)]
        return Survey(
            read.target,
            profiles.points.crs,
            layers,
            pd.DataFrame(own).join(ends.reset_index(drop=True)),
            pd.DataFrame(visits),
            pd.DataFrame({"name": names, "neighbourhood": sites.neighbourhood[firsts(sites.site)]}),
            profiles.has_horizons,
            profiles.in_one_table,
            sites.is_declared,
            table,
            profiles.layers,
            self._all_roles(),
            possible_depths=structure.possible_depths,
        )

    def _labels(self, role: str, name: str | None, headers: Sequence[str]) -> Texts:
        """Each core's cell in the column of a role, which only a random sample has."""
        profiles = self.profiles
        tables = (t.without_columns(self._ignored) for t in (profiles.cores, profiles.layers))
        names = [name] if name else [c for table in tables for c in conventional(table, headers)]
        if not (names and self.purpose.drawn):
            return np.full(len(profiles.cores), "", object)
        if role == "date" and not name and (doubt := two_dates(profiles, names, self.purpose.only)):
            ask_unless_confirmed(doubt, self.options.confirm)
        name = names[0]
        table, column, rows = profiles.by_core(name, _OPTIONS[role])
        self.roles[column] = role
        if role == "area":
            areas = hectares(table, column, self.purpose.area_unit, profiles.points.metres())
            return np.array([f"{one:.12g}" for one in areas], object)[rows]
        return table.labels(column, literal=role == "stratum")[rows]

    def _all_roles(self) -> dict[str, str]:
        profiles = self.profiles
        others = dict.fromkeys(naming_columns(profiles.cores), "id") if not profiles.id else {}
        for condition in conditions_of(self.options.where):
            others |= dict.fromkeys(self._matches(condition.column), "selects rows")
        roles = others | dict.fromkeys(self._ignored, "ignored") | self.roles
        return {name: roles.get(name, UNUSED) for name in profiles.columns}
