"""The campaigns of a random sample as one survey, with each visit in its stratum."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from geosoc.core.arrays import Float64, Index, Mask
from geosoc.core.depth import Depth
from geosoc.core.errors import counted, listing
from geosoc.core.feedback import Caveat, caveat, collected_notes, note
from geosoc.core.questions import answer, matters, relative_change
from geosoc.core.reasons import Reason, ReasonCode
from geosoc.io.tables.cells import label_key
from geosoc.monitoring.design import Design, Placed
from geosoc.monitoring.pairing import link_visits, site_names
from geosoc.monitoring.sites import SamplePlan
from geosoc.options.monitoring import RandomSampleOptions
from geosoc.options.samples import SampleOptions
from geosoc.samples.blank_factors import with_blanks_filled
from geosoc.samples.core_values import CoreValues, core_values
from geosoc.samples.doubts import ask_unless_confirmed, confirmable
from geosoc.samples.groups import firsts, mean_and_error, numbered
from geosoc.samples.left_out import LeftOut, LeftOutRow, either, first_problem
from geosoc.samples.points.coordinates import NO_COORDINATES
from geosoc.samples.purpose import Purpose
from geosoc.samples.survey import Survey

#: A row left out for these reasons is blank.
_BLANK: tuple[ReasonCode, ...] = (
    "no-value",
    "zero-as-missing",
    "no-usable-horizon",
    "no-horizons",
    "no-depth",
)
#: A row left out for these reasons is not lost: it is in another campaign, or it is a duplicate.
_NOT_LOST: tuple[ReasonCode, ...] = ("repeated-row", "repeated-site", "not-selected")
#: geosoc asks before it leaves out a larger share of the sites for want of coordinates.
_MOST_UNPLACED = 0.05
_PARTIAL = Reason("partial-core", "a part of the depth has no value")


@dataclass(frozen=True, eq=False)
class Campaign:
    """One campaign's survey, of the project's sites or of the control sites.

    Attributes
    ----------
    number, name
        Its position in time, from 0, and the name that results show.
    """

    number: int
    name: str
    survey: Survey
    is_control: bool = False

    @property
    def title(self) -> str:
        """The label at the start of the campaign's caveats."""
        return campaign_title(self.name, self.is_control)


def campaign_title(name: str, is_control: bool) -> str:
    """The label at the start of a campaign's caveats."""
    return f"Control sites, {name}" if is_control else name[:1].upper() + name[1:]


def purpose_of(design: Design, options: RandomSampleOptions) -> Purpose:
    """What the code that reads samples must know about a random sample of this design."""
    return Purpose(
        drawn=True,
        planned=isinstance(design.source, SamplePlan),
        stratum=design.column,
        area=options.stratum_area,
        area_unit=options.area_unit,
        lacks_areas=len(design.strata) == 1 and not (options.plan or options.stratum_area),
        lacks_land=design.source is None,
    )


@dataclass(frozen=True, eq=False)
class Fieldwork:
    """All campaigns as one survey, with a table of its visits.

    Attributes
    ----------
    visits
        ``Survey.visit_table``, with each visit's ``stratum_number`` and ``is_control``. A site
        keeps the stratum of its first visit. A control site without a stratum has -1.
    names
        Each campaign's name, as results show it.
    revisited
        For the project's sites and then any control sites: whether every campaign revisits them.
    """

    survey: Survey
    design: Design
    visits: pd.DataFrame
    names: list[str]
    revisited: list[bool]

    @classmethod
    def of(
        cls,
        campaigns: Sequence[Campaign],
        designs: Sequence[Design],
        options: RandomSampleOptions,
    ) -> "Fieldwork":
        """Place each campaign by its design, link the visits of each site, and join them all.

        The last of the ``designs`` serves all later campaigns.
        """
        tables = [campaign.survey.visit_table() for campaign in campaigns]
        own = [t for c, t in zip(campaigns, tables, strict=True) if not c.is_control]
        designs = [design.with_strata_of(pd.concat(own)) for design in designs]
        surveys, merged = [], []
        frames: list[pd.DataFrame] = []
        for campaign, table in zip(campaigns, tables, strict=True):
            with naming(campaign.title if len(campaigns) > 1 else ""):
                design = designs[min(campaign.number, len(designs) - 1)]
                survey, visit, frame = _placed(campaign, table, design, options.confirm)
            surveys.append(survey)
            merged.append(visit + sum(map(len, frames)))
            frames.append(frame)
        sites: list[Index] = []
        revisited = []
        for is_control in sorted({campaign.is_control for campaign in campaigns}):
            some = [f for c, f in zip(campaigns, frames, strict=True) if c.is_control == is_control]
            numbers = list(
                np.split(np.arange(sum(map(len, some))), np.cumsum([*map(len, some)])[:-1])
            )
            is_linked = False
            if not (
                getattr(options, "independent", False) or (len(designs) > 1 and not is_control)
            ):
                with naming("Control sites" if is_control else ""):
                    numbers, is_linked = link_visits(some, options.confirm)
            start = max((each.max() + 1 for each in sites), default=0)
            sites += [each + start for each in numbers]
            revisited.append(is_linked)
        visit, site = np.concatenate(merged), np.concatenate(sites)
        survey = Survey.joined(surveys, [c.number for c in campaigns], visit, site[visit])
        survey = with_blanks_filled(survey, options)
        visits = pd.concat(frames, ignore_index=True).assign(site=site)
        visits["stratum_number"] = visits["stratum_number"].to_numpy()[firsts(site)][site]
        visits["site_name"] = (
            visits["name"].mask(visits["name"] == "").groupby(site).transform("first")
        )
        names = [campaign.name for campaign in campaigns if not campaign.is_control]
        return cls(survey, designs[0], visits.fillna({"site_name": ""}), names, revisited)

    def at_depth(self, depth: Depth | None, options: RandomSampleOptions) -> "VisitValues":
        """Each visit's value: the mean of its cores."""
        survey = self.survey
        cores = core_values(survey, depth, options.part(SampleOptions))
        if getattr(options, "partial_cores", None) == "skip":
            partial = first_problem((cores.bridged, _PARTIAL))
            cores = replace(cores, problems=either(partial, cores.problems))
        usable, visit = cores.problems == "", survey.visit_of_core
        values = survey.core_means(np.where(usable, cores.values, np.nan), visit)
        counts = np.bincount(visit, usable * survey.cores["replicates"]).astype(np.intp)
        distinct = (
            pd.Series(np.where(usable, cores.values.round(9), np.nan)).groupby(visit).nunique()
        )
        if several := int(np.sum(distinct > 1)):
            what = "site" if len(self.names) == 1 else "visit"
            caveat(
                "cores-averaged",
                "samples",
                f"At {counted(several, what)}, several cores are averaged.",
            )
        listed = np.bincount(visit, survey.cores["copies"] * usable) // np.maximum(distinct, 1)
        draws = self._draws(np.asarray(listed, np.intp).clip(1), values, bool(several), options)
        lost, reasons = survey.cores[~usable], cores.problems[~usable]
        rows = zip(lost["table"], lost["row"], reasons, lost["quoted"], strict=True)
        left_out = LeftOut(tuple(LeftOutRow.of(*row) for row in rows))
        if left_out:
            caveat("cores-left-out", "samples", left_out.sentence)
        entries = survey.left_out.without(*_NOT_LOST).entries
        return VisitValues(cores, values, counts, draws, LeftOut((*entries, *left_out.entries)))

    def _draws(
        self, listed: Index, values: Float64, has_replicates: bool, options: RandomSampleOptions
    ) -> Index:
        """How often each visit's site counts. It is once, unless it was drawn with replacement."""
        site, once = self.visits["site"].to_numpy(), np.ones(len(listed), np.intp)
        # A table that is pasted twice is not a larger sample, so a common factor is divided out.
        batch = numbered(self.visits["campaign"].to_numpy(), self.visits["is_control"].to_numpy())
        listed = listed // pd.Series(listed).groupby(batch).transform(np.gcd.reduce).to_numpy()
        again = (
            f"The tables list {counted(len(np.unique(site[listed > 1])), 'site')} more than once."
        )
        if isinstance(self.design.source, SamplePlan) or (listed == 1).all():
            return once
        if options.with_replacement:
            caveat(
                "repeated-draws",
                "samples",
                f"{again} Each counts that often, as `--with-replacement` says.",
            )
            return np.asarray(listed[firsts(site)][site])
        (mean, se), (other, other_se) = (mean_and_error(values.repeat(n)) for n in (once, listed))
        if has_replicates or not matters(mean, other, se, other_se):
            caveat("repeated-sites", "samples", f"{again} Each counts once.")
            return once
        finding = f"{again} The mean is {mean:.4g} if each counts once, and {other:.4g} otherwise."
        drawn = answer("They were drawn again, and count again.", with_replacement=True)
        stake = relative_change(mean, other)
        question = confirmable(
            "replicates", finding, "They are duplicates, and count once.", drawn, stake=stake
        )
        ask_unless_confirmed(question, options.confirm)
        return once


@dataclass(frozen=True, eq=False)
class VisitValues:
    """The visits at one fixed depth.

    Attributes
    ----------
    values
        Each visit's value, or NaN if none of its cores has one.
    counts, draws
        The number of cores in each visit's mean, and how often its site counts.
    left_out
        The rows that were left out. Rows of other campaigns are not listed.
    """

    cores: CoreValues
    values: Float64
    counts: Index
    draws: Index
    left_out: LeftOut


def _placed(
    campaign: Campaign, visits: pd.DataFrame, design: Design, confirmed: Sequence[str]
) -> tuple[Survey, Index, pd.DataFrame]:
    """Place a campaign's visits in the design, and leave out those that lie in no stratum.

    It returns the remaining survey, a number for each of its visits, and a table with a row for
    each number. Visits share a number if a plan has them as one site.
    """
    survey = campaign.survey
    placed = Placed(design.named_strata(visits)) if campaign.is_control else design.place(visits)
    kept: Mask = (placed.stratum >= 0) | campaign.is_control
    unplaced = ~kept & visits["longitude"].isna().to_numpy() & (placed.names is None)
    unplaced &= (visits["stratum"] == "").to_numpy() & (design.source is not None)
    if unplaced.sum() > max(1, _MOST_UNPLACED * len(visits)):
        names = listing(site_names(visits[unplaced]), 6)
        finding = (
            f"{unplaced.sum():,} of the {len(visits):,} sites of {visits['table'].iloc[0]} have no "
            f"coordinates, so their strata are unknown: {names}. Give their coordinates, so that "
            "they count."
        )
        question = confirmable("left-out", finding, "Leave them out.", stake=unplaced.mean())
        ask_unless_confirmed(question, confirmed)
    problems = first_problem((unplaced, NO_COORDINATES), (~kept, placed.reason))
    survey = survey.without_visits(problems)
    _state_left_out(survey.left_out, is_planned=placed.names is not None)
    layers = survey.layers.dropna(subset="value")
    typical = layers["value"].groupby(survey.visit_of_core[layers["core"]]).max()
    visits = visits[kept].reset_index(drop=True)
    named = [label_key(name) for name in visits["stratum"]]
    visits = visits.assign(
        campaign=campaign.number,
        is_control=campaign.is_control,
        stratum_number=placed.stratum[kept],
        stratum_key=named
        if len(design.strata) == 1 or campaign.is_control
        else placed.stratum[kept].astype(str),
        typical=typical.reindex(visits.index, fill_value=0),
    )
    number = np.arange(len(visits))
    if placed.names is not None:
        visits, number = visits.assign(name=placed.names[kept]), numbered(placed.names[kept])
    return survey, number, visits.iloc[firsts(number)].reset_index(drop=True)


def _state_left_out(left_out: LeftOut, is_planned: bool) -> None:
    """Give the caveat about rows that were left out.

    With a plan, blank rows are not listed. They are unused spares or missed sites, which have their
    own caveat.
    """
    if lost := left_out.without(*_NOT_LOST, *(_BLANK if is_planned else ())):
        caveat("visits-left-out", "samples", lost.sentence)


@contextmanager
def naming(title: str) -> Iterator[None]:
    """Say which campaign each caveat of a block is about."""
    with collected_notes() as notes:
        yield
    for each in notes:
        note(each.labelled(title) if isinstance(each, Caveat) and title else each)
