"""Every question that a survey's values can raise, in the order in which they are asked.

The tests themselves are in ``sites``, ``mixtures`` and the modules named ``*_doubts``. This module
gives each test its rows, and skips the tests that a fault already in question would mislead.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from odc.geo.geobox import GeoBox

from geosoc.core.arrays import Float64, Index
from geosoc.core.errors import counted
from geosoc.core.feedback import caveat
from geosoc.core.questions import Answer, Question, asking
from geosoc.core.reasons import Reason, ReasonCode
from geosoc.core.target import FRACTIONS, SOC, Target
from geosoc.options.samples import SampleOptions
from geosoc.samples import depth_doubts, derived_doubts, row_doubts, value_doubts
from geosoc.samples.columns import Column, read_columns
from geosoc.samples.date_doubts import rounds_question, years_question
from geosoc.samples.depth_units import depth_unit_question
from geosoc.samples.doubts import ask_unless_confirmed, confirmable
from geosoc.samples.factors import Factor
from geosoc.samples.groups import firsts, merged, numbered
from geosoc.samples.header_doubts import moist_rows_question
from geosoc.samples.left_out import Problems, has_code
from geosoc.samples.level_doubts import levels_question
from geosoc.samples.mixtures import Mixtures
from geosoc.samples.place_doubts import far_sites_question, second_places_question
from geosoc.samples.points import Points
from geosoc.samples.profiles import Profiles
from geosoc.samples.purpose import Purpose
from geosoc.samples.rock import soil_depth_question
from geosoc.samples.row_declarations import row_units
from geosoc.samples.row_units import ORGANIC_MATTER
from geosoc.samples.sites import Sites, question_sites, same_place, with_suspected
from geosoc.samples.split_columns import split_question
from geosoc.samples.stone_doubts import other_stones_question, possible_stones, stones_question
from geosoc.samples.survey import FOR_THE_MODEL
from geosoc.samples.values import TargetValues

#: The tests use each core's mean over this thickness of topsoil, in cm.
_TOPSOIL = 30.0
#: Layers are of a like depth if their tops lie between the same two of these, in cm.
_LIKE_DEPTHS = (5, 30, 60)
#: These reasons to leave out a row are no sign that its depths were misread.
_NO_DOUBT: tuple[ReasonCode, ...] = ("repeated-row", "no-site", "not-selected", "above-surface")
_MISPLACED: tuple[ReasonCode, ...] = (
    "swapped-coordinates",
    "unreadable-coordinates",
    "impossible-coordinates",
)


class Structure(NamedTuple):
    """What the values show of how the rows belong together.

    Attributes
    ----------
    is_mixed
        Whether it is an open question if the rows of a site are replicates.
    campaign
        Each core's campaign, while that is an open question. Otherwise all are 0.
    """

    sites: Sites
    is_mixed: bool
    campaign: Index
    possible_depths: dict[str, float]


@dataclass(frozen=True, eq=False)
class Evidence:
    """A survey's rows, with the values that were read and the roles that columns have so far.

    Attributes
    ----------
    given
        The target in the unit that the user gave.
    ignored
        The columns of ``--ignore-column``.
    texture_total
        For clay, silt or sand: the usual sum of the three, if the table has them all.
    """

    profiles: Profiles
    read: TargetValues
    given: Target
    roles: Mapping[str, str]
    ignored: Collection[str]
    options: SampleOptions
    texture_total: float | None
    _columns: dict[bytes, list[Column]] = field(default_factory=dict)

    def question_cells(self, problems: Problems) -> bool:
        """Ask about the target's header and cells. True says that its unit is in question."""
        profiles, read, options = self.profiles, self.read, self.options
        table, depths = profiles.layers, profiles.depths
        is_open = self._ask(value_doubts.header_question(table, self.given))
        self._ask(value_doubts.carbon_question(self.given, options.organic_matter))
        value_doubts.state_carbon(self.given, options.organic_matter)
        self._ask(value_doubts.classes_question(table, read.target, read.given))
        self._ask(value_doubts.extreme_question(table, read.values, profiles.core, read.target))
        for depth in (options.intervals or [None]) if options.zeros is None else ():
            inside = problems == ""
            if depth and profiles.has_horizons:
                inside &= (depths.top < depth[1]) & (depths.bottom > depth[0])
            self._ask(value_doubts.zeros_question(read.values[inside], read.target, table.name))
        worded = has_code(read.problems, "not-a-number")
        worded[worded] = table.take(worded).where(self.given.name, re.compile(r"\d").search)
        has_value = np.isfinite(read.values)
        # Horizons may be of more sites than are listed. Ids fail to match if sites lack them too.
        are_unmatched = np.mean(has_code(profiles.points.problems, "no-horizons")) > 0.05
        has_bad_depths = (depths.problems != "") & ~has_code(depths.problems, *_NO_DOUBT)
        has_no_site = has_code(depths.problems, "no-site")
        for rows, share, cells in (
            (worded, 0.02, table.cells[self.given.name]),
            (has_value & has_bad_depths, 0.02, depths.written),
            (has_value & has_no_site & are_unmatched, 0.05, depths.written),
        ):
            if rows.sum() > max(1, share * np.sum(problems == "")):
                cell, reason = str(cells[rows][0]), problems[rows][0]
                finding = (
                    f"{counted(rows.sum(), 'row')} of {table.name} would be left out, such as data "
                    f"row {table.rows[rows][0]} with '{cell}': {reason}. {_remedy(cell, reason)}"
                )
                self._ask(confirmable("left-out", finding, "Leave them out.", stake=rows.mean()))
        self._question_misplaced()
        for each in dict.fromkeys((profiles.cores, table)):
            if each.set_aside:
                finding = (
                    f"{each.name} has {counted(each.set_aside, 'row')} that are hidden, filtered "
                    "out or struck through. geosoc reads every row."
                )
                delete = Answer(
                    "They are rejected. Delete them, or copy the others to a new sheet."
                )
                self._ask(confirmable("hidden", finding, "They count.", delete, code="hidden-rows"))
        return is_open

    def _question_misplaced(self) -> None:
        """Ask before many samples are left out for coordinates that could be mended."""
        table, problems = self.profiles.cores, self.profiles.points.problems
        rows = has_code(problems, *_MISPLACED)
        if rows.sum() > max(1, 0.02 * len(rows)):
            finding = (
                f"{counted(rows.sum(), 'sample')} of {table.name} would be left out, such as data "
                f"row {table.rows[rows][0]}: {problems[rows][0]}. Correct their coordinates, so "
                "that they count."
            )
            self._ask(confirmable("left-out", finding, "Leave them out.", stake=rows.mean()))

    def question_structure(
        self, sites: Sites, cores: Index, measured: Index, purpose: Purpose
    ) -> Structure:
        """Ask how the ``measured`` layers of the usable ``cores`` belong together."""
        profiles, options, values = self.profiles, self.options, self.read.values
        core = np.searchsorted(cores, profiles.core[measured])
        metres = profiles.points.metres()[cores]
        typical, heads = self._topsoil(values, measured, core, len(cores))
        sites = with_suspected(sites, metres, self.columns(heads), typical, purpose.drawn)
        is_settled = "sites" in options.confirm or options.site_radius is not None
        known = merged(sites.site, same_place(metres))
        near = (known if is_settled else merged(sites.suspected, known))[core]
        top = self._holding(measured, near, profiles.depth[0] if profiles.depth else 0)
        rows, group = measured[top], numbered(near[top])
        is_mixed, campaign = False, np.zeros(len(cores), np.intp)
        if group.max() + 1 < len(group):
            # Rows that differ in a column of the model are kept apart, and so are not pooled.
            others = [name for name in profiles.columns if self.roles.get(name) != FOR_THE_MODEL]
            group = numbered(group, *(c.level for c in read_columns(profiles, rows, others)))
            joining = None if options.site or purpose.planned else sites.joining
            only_near = bool(near.max() < known.max())
            found = Mixtures(
                group,
                values[rows],
                profiles,
                joining,
                only_near,
                purpose.compares and not purpose.is_campaign,
                options,
            )
            is_mixed, campaign[core[top]] = found.question(self.columns(rows), self.ignored)
        if not (purpose.planned or is_mixed):
            question_sites(sites, metres, typical, profiles.cores.name, purpose.drawn, options)
        written = profiles.layers.numbers(self.given.name)[heads]
        self._ask(row_doubts.means_question(written, typical, known, self._unused(heads)))
        name, once = self.given.name, firsts(numbered(known))
        self._ask(derived_doubts.transformed_question(name, written, self._unused(heads)))
        if not options.target_moisture and self.read.target.property.stock:
            self._ask(moist_rows_question(self._unused(measured)))
        by_site = [column.take(once) for column in self._unused(heads)]
        self._ask(derived_doubts.filled_in_question(name, written[once], by_site))
        if purpose.lacks_land:
            every = partial(read_columns, profiles, heads, [self.given.name])
            self._ask(far_sites_question(metres, typical, known, every, profiles.cores.name))
        is_one_survey = not (is_mixed or purpose.compares or "replicates" in options.confirm)
        unused, dated = self._unused(heads), None
        if is_one_survey:
            dated = years_question(unused, typical, metres, purpose.drawn)
            self._ask(dated := dated or rounds_question(unused, typical))
        possible = {}
        if profiles.has_horizons:
            depth_doubts.question_horizons(profiles, measured, near, values[measured], options)
            if options.depth_unit is None:
                self._ask(depth_unit_question(profiles, measured, self._unused(measured)))
        elif not is_mixed:
            is_asked = depth_doubts.question_sampled_depth(
                unused, typical, profiles.depth, options.computes_stock
            )
            possible = depth_doubts.possible_depths(unused)
            is_carbon = self.read.target.property in (SOC, SOC.stock)
            if is_carbon and is_one_survey and not (is_asked or dated):
                labels = self._across_strata(unused, cores, purpose.stratum or "stratum")
                self._ask(levels_question(labels, typical, metres, options.organic_matter))
        return Structure(sites, is_mixed, campaign, possible)

    def question_slips(self, rows: Index) -> None:
        """Ask about a slipped decimal mark. Layers are compared with others of their depth."""
        profiles, measured = self.profiles, self.read.target.property
        if not (measured.stock or measured.summable):
            return  # Nutrients and salts have true hot spots.
        weights, top = np.ones(len(rows)), np.zeros(len(rows))
        if profiles.has_horizons and profiles.depth:
            ends = np.ravel([profiles.depth, *self.options.intervals])
            top, bottom = profiles.depths.top[rows], profiles.depths.bottom[rows]
            weights = bottom.clip(max=ends.max()) - top.clip(min=ends.min())
            rows, top, weights = (one[weights > 0] for one in (rows, top, weights))
        values, odd = self.read.values[rows], np.zeros(len(rows), bool)
        silent = [name for name, role in self.roles.items() if role != "bulk density"]
        for at in pd.Series(top).groupby(np.digitize(top, _LIKE_DEPTHS)).indices.values():
            columns = partial(read_columns, profiles, rows[at], silent)
            odd[at] = row_doubts.slipped(values[at], columns)
        if odd.any():
            table, core = profiles.layers.take(rows), numbered(profiles.core[rows])
            self._ask(row_doubts.slip_question(table, self.given.name, odd, values, weights, core))

    def question_split_columns(self, names: Sequence[str]) -> None:
        """Ask about an unused column that fills the blanks of one of these columns."""
        rows = np.flatnonzero(self.profiles.depths.problems == "")
        for name in names:
            table, column, at = self.profiles.by_layer(name)
            if (is_blank := table.missing(column)[at[rows]]).any():
                unused = [one for one in self._unused(rows) if one.name not in self.roles]
                self._ask(split_question(column, is_blank, unused))

    def question_stones(self, rows: Index, stones: Factor) -> None:
        """Ask about the unused columns of these layers, if a stock may lack stones."""
        options, depths = self.options, self.profiles.depths
        if not options.computes_stock or stones.source not in ("", "column"):
            return
        top, bottom = depths.top[rows], depths.bottom[rows]
        inside = ~(top >= max((end for _, end in options.intervals), default=np.inf))
        columns = [column for column in self._unused(rows) if column.name not in self.roles]
        possible = possible_stones(columns, self.read.values[rows], (top, bottom), inside)
        if named := stones.columns:
            self._ask(other_stones_question(possible, named, stones.values[rows], columns, inside))
        else:
            self._ask(stones_question(possible, columns))

    def question_soil_depth(self, rows: Index) -> None:
        """Ask about the unused columns of these layers, if a stock may reach into rock."""
        given = self.profiles, rows, self.read.values[rows], self.options
        for column in self.columns(rows) if self.options.computes_stock else ():
            if column.name in self.roles or not (question := soil_depth_question(column, *given)):
                continue
            rock, *_, unused = question.choices
            if column.name in self.ignored:
                caveat("answered-soil-depth", "samples", f"{question.text} Answered: {unused.text}")
                continue
            with asking() as gathered:
                # If the column is in question as the depth of sampling, that gains this answer.
                for at, other in enumerate(gathered):
                    *choices, last = other.choices
                    if other.code == "sampled-depth" and last.options == unused.options:
                        gathered[at] = replace(other, choices=(*choices, rock, last))
                        break
                else:
                    self._ask(question)

    def question_places(self, rows: Index, grid: GeoBox | None) -> None:
        """Ask about a second pair of coordinates, unless the user has named the pair to read."""
        if self.options.x is None:
            heads = rows[firsts(self.profiles.core[rows])]
            x, y, crs, problems = self.profiles.points
            cores = self.profiles.core[heads]
            points = Points(x[cores], y[cores], crs, problems[cores])
            self._ask(second_places_question(self._unused(heads), points, grid))

    def question_unit(self, rows: Index, is_mixed: bool) -> None:
        """Ask about the unit by the layers that hold a number, impossible ones included."""
        profiles, options, target, given = self.profiles, self.options, self.read.target, self.given
        core, table = numbered(profiles.core[rows]), profiles.layers
        values, heads = self._topsoil(self.read.given, rows, core, core.max() + 1)
        as_given = values * target.property.scale(target.unit) / target.property.scale(given.unit)
        as_written = given.unit == target.unit and not (
            options.organic_matter or profiles.has_horizons
        )
        columns, own = self._unused(heads), replace(target, unit=given.unit)
        if not any(text.endswith(ORGANIC_MATTER) for text in options.row_unit):
            self._ask(value_doubts.matter_question(as_given, columns, own, options.organic_matter))
        self._ask(value_doubts.total_question(as_given, columns, own))
        if not is_mixed and self._ask(
            value_doubts.groups_question(as_given, columns, own, as_written)
        ):
            return
        if self._ask(
            value_doubts.impossible_question(table, self.read, given.unit, options.organic_matter)
        ):
            return
        has_column = "unit" in self.roles.values() and not any(row_units(options))
        is_stated = has_column or value_doubts.states_unit(table, target)
        if options.unit is None and target.property.name in FRACTIONS and not is_stated:
            self._ask(value_doubts.texture_question(values, target, self.texture_total))
        elif unusual := value_doubts.median_question(values, target, given.unit):
            # There is no doubt if the table states the same unit, or if no other unit would fit.
            if is_stated or len(unusual.choices) == 1:
                caveat("unusual-values", "samples", unusual.text)
            else:
                self._ask(unusual)

    def columns(self, rows: Index) -> list[Column]:
        """The columns that may be evidence, at these layers: those with no role, and names."""
        if (key := rows.tobytes()) not in self._columns:
            without = [name for name, role in self.roles.items() if role not in ("id", "site")]
            self._columns[key] = read_columns(self.profiles, rows, without)
        return self._columns[key]

    def _unused(self, rows: Index) -> list[Column]:
        return [column for column in self.columns(rows) if column.name not in self.ignored]

    def _across_strata(self, columns: list[Column], cores: Index, stratum: str) -> list[Column]:
        """The columns that do not merely follow the strata, which are meant to differ."""
        if len(self.profiles.cores.matches(stratum)) != 1:
            return columns
        strata = numbered(self.profiles.keys(stratum)[cores])
        return [column for column in columns if numbered(strata, column.level).max() > strata.max()]

    def _ask(self, question: Question | None) -> bool:
        return question is not None and ask_unless_confirmed(question, self.options.confirm)

    def _holding(self, rows: Index, group: Index, depth: float) -> Index:
        """The positions of those rows that hold ``depth``, or else the top of their group."""
        if not self.profiles.has_horizons:
            return np.arange(len(rows))
        top, bottom = self.profiles.depths.top[rows], self.profiles.depths.bottom[rows]
        level = np.maximum(pd.Series(top).groupby(group).transform("min").to_numpy(), depth)
        found = np.flatnonzero((top <= level) & (bottom > level))
        return found if len(found) else self._holding(rows, group, 0)

    def _topsoil(
        self, values: Float64, rows: Index, core: Index, count: int
    ) -> tuple[Float64, Index]:
        """Each core's thickness-weighted mean over its top 30 cm, or NaN; and its first layer."""
        weights, heads = np.ones(len(rows)), np.full(count, rows[0])
        uppermost = self._holding(rows, core, 0)
        uppermost = uppermost[firsts(core[uppermost])]
        heads[core[uppermost]] = rows[uppermost]
        if self.profiles.has_horizons:
            top, bottom = self.profiles.depths.top, self.profiles.depths.bottom
            weights = (np.minimum(bottom[rows], top[heads[core]] + _TOPSOIL) - top[rows]).clip(0)
        sums, total = (np.bincount(core, each, count) for each in (weights * values[rows], weights))
        return np.divide(sums, total, out=np.full(count, np.nan), where=total > 0), heads


def _remedy(cell: str, reason: Reason) -> str:
    """What to do about the rows that would be left out, of which this is the first."""
    if reason.code == "inverted-depths":
        return (
            "If the second number is a thickness, add the top to it. If the rows are litter above "
            "the mineral soil, leave them out. Otherwise correct the cells."
        )
    if cell.lstrip().startswith((">", "≥")):
        return "These are the highest values, so the mean is too low without them. Give numbers."
    return "Correct those cells, so that the rows count."
