"""A survey's design, whether it is given as a plan, as strata or as a region."""

import re
from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from geosoc.core.arrays import Float64, Index, Mask, Texts
from geosoc.core.compute import Compute
from geosoc.core.errors import GeosocError, counted, listing
from geosoc.core.feedback import caveat
from geosoc.core.reasons import Reason
from geosoc.grid import LONLAT
from geosoc.io.tables.cells import label_key
from geosoc.monitoring.footprint import Footprint
from geosoc.monitoring.outlined import Outlined
from geosoc.monitoring.plan_summary import COVERAGE
from geosoc.monitoring.sampling_frame import SamplingFrame, read_frame
from geosoc.monitoring.sites import MAIN, SPARE, SamplePlan, read_plan
from geosoc.options.monitoring import DesignOptions
from geosoc.samples.points import in_space
from geosoc.samples.retyped_ids import positions, retyped_positions
from geosoc.sampling.estimators import FEWEST_SITES, Mean, weighted
from geosoc.stack.store import open_stack
from geosoc.zones.reading import WHOLE_REGION

#: A sample without a known id belongs to a planned site that lies within this distance.
SAME_SITE_METRES = 30.0
#: A sample that has a site's id counts as moved if it lies farther than this from the site.
MOVED_METRES = 100.0

_FILE_NAME = re.compile(r"(?i)[/\\]|\.(gpkg|shp|(geo)?json|km[lz]|tiff?|vrt|zip|gdb|fgb|img|nc)\b")
_ASSUMED = "The sites are assumed to be a simple random sample of"
_DOUBT = "If they were chosen by hand or for ease of access, the result may be biased."
_NO_RANDOM_SAMPLE = (
    "were chosen to cover the land for a map. They are no random sample, so they give no valid "
    "interval. Use `geosoc train`, `predict-map` and `geosoc zonal`, or draw sites with "
    "`--for total`."
)
_NOT_IN_PLAN = Reason("not-in-plan", "it is no site of the plan")
_UNKNOWN_STRATUM = Reason("unknown-stratum", "it names no known stratum")
_OUTSIDE_STRATA = Reason(
    "outside-strata", f"it lies outside the region or strata or not on soil, or {_UNKNOWN_STRATUM}"
)


class Placed(NamedTuple):
    """Where the visits lie in a design.

    Attributes
    ----------
    stratum, reason
        Each visit's stratum, or -1, and the reason to give for leaving out a visit that has -1.
    names
        With a plan, the name of each visit's planned site.
    """

    stratum: Index
    reason: Reason = _UNKNOWN_STRATUM
    names: Texts | None = None


@dataclass(frozen=True, eq=False)
class Design:
    """Strata, in each of which sites were drawn at random.

    Attributes
    ----------
    hectares
        Each stratum's true area, or NaN if it is not given. Strata without areas are only groups
        to report, and the sites are then one simple random sample.
    statement
        The sentences that tell the reader what is known or assumed of the design.
    source
        The plan or frame that gives each sample's stratum, or shows if it lies on the land.
    column
        The samples' column that names the strata, if one does.
    """

    strata: list[str]
    hectares: Float64
    statement: str
    source: SamplePlan | SamplingFrame | None = None
    column: str | None = None

    @property
    def is_weighted(self) -> bool:
        """Whether the strata have areas to weigh them by."""
        return bool(np.isfinite(self.hectares).all())

    @property
    def area(self) -> float:
        """The hectares of all the land, or NaN."""
        if isinstance(self.source, SamplingFrame) and not self.is_weighted:
            return float(self.source.hectares.sum())
        return float(self.hectares.sum())

    @property
    def shares(self) -> Float64:
        """Each stratum's weight W, its share of the area. Without areas, there is one W of 1."""
        return self.hectares / self.hectares.sum() if self.is_weighted else np.ones(1)

    @property
    def summary(self) -> str:
        """The design in a sentence or two, for the first page of a report."""
        if isinstance(self.source, SamplePlan):
            beyond = self.source.strata["inaccessible_ha"].iloc[0]
            return self.statement + (f" {access_caveat(self.area, beyond)}" if beyond else "")
        land = _each_of(len(self.shares))
        return f"{_ASSUMED} {land}. {_DOUBT}"

    def weighted_stratum(self, stratum: Index) -> Index:
        """For each site, the position of its share among :attr:`shares`."""
        return stratum if self.is_weighted else np.zeros_like(stratum)

    def by_zone(self, estimate: Callable[[Mask], Mean], stratum: Index) -> list[Mean]:
        """Apply ``estimate`` to each stratum's sites. The whole region's result comes first."""
        strata = [estimate(stratum == number) for number in range(len(self.strata))]
        whole = weighted(strata, self.shares) if self.is_weighted else estimate(stratum >= 0)
        return [whole, *strata]

    def footprint(self) -> Footprint | Outlined:
        """The land, over which a map is averaged."""
        if self.source is None:
            raise GeosocError("`--map` needs the land: give `--plan`, `--strata` or `--region`.")
        if isinstance(self.source, SamplingFrame):
            return self.source.footprint()
        return self.source.footprint or Outlined(self.source.strata)

    def with_strata_of(self, visits: pd.DataFrame) -> "Design":
        """The design with the strata and areas of the visits' columns, if a column names them."""
        if self.column is None:
            return self
        named = visits[visits["stratum"] != ""]
        keys = [label_key(label) for label in named["stratum"]]
        names = sorted(named["stratum"].groupby(keys).first(), key=natural_order)
        if not any(named["area"]):
            text = (
                f" Column '{self.column}' groups them, but gives no areas to weigh the groups by."
            )
            return replace(
                self,
                strata=names,
                hectares=np.full(len(names), np.nan),
                statement=self.statement + text,
            )
        given = pd.Series(named["area"].to_numpy(), dtype=float)
        areas = given.groupby(positions(names, named["stratum"].to_numpy())).agg(["min", "max"])
        if not (is_clear := (areas["min"] == areas["max"]) & (areas["min"] > 0)).all():
            raise GeosocError(
                "`--stratum-area` must give each stratum one area, but it does not for "
                f"{listing(np.array(names)[~is_clear])}."
            )
        hectares = areas["min"].to_numpy()
        text = f"{_ASSUMED} {_each_of(len(names))} ({hectares.sum():,.1f} ha). {_DOUBT}"
        return replace(self, strata=names, hectares=hectares, statement=text)

    def place(self, visits: pd.DataFrame) -> Placed:
        """Find the stratum of each visit of a ``Survey.visit_table``."""
        if isinstance(self.source, SamplePlan):
            sites = self.source.table
            found = _planned_sites(visits, sites)
            _check_fieldwork(sites, np.unique(found[found >= 0]))
            stratum = pd.Index(self.strata).get_indexer(pd.Index(sites["stratum"]))[found]
            names = sites["site"].to_numpy(object)[found]
            return Placed(np.where(found < 0, -1, stratum), _NOT_IN_PLAN, names)
        _check_without_plan(visits, len(self.strata))
        stratum, reason = self.named_strata(visits), _UNKNOWN_STRATUM
        if len(self.strata) == 1 and self.column is None:
            stratum = np.zeros(len(visits), np.intp)
        lon, lat = lonlat(visits).T
        if self.source and np.isfinite(lon).any():
            codes = self.source.codes_at(self.source.places(lon, lat, LONLAT))
            mapped = self.source.hectares.index.get_indexer(pd.Index(codes))
            stratum = np.where(np.isnan(lon) | (bool(self.column) & (mapped >= 0)), stratum, mapped)
            reason = _OUTSIDE_STRATA
        elif self.source and (stratum < 0).all():
            raise GeosocError(
                f"The sites of {visits['table'].iloc[0]} have no coordinates, so they cannot be "
                "placed in the strata. Add their coordinates, or a column 'stratum' that names "
                "each site's stratum."
            )
        return Placed(stratum, reason)

    def named_strata(self, visits: pd.DataFrame) -> Index:
        """The stratum that each visit's own column names, or -1."""
        return positions(self.strata, visits["stratum"].to_numpy(object))

    def counts(self, stratum: Index, what: str) -> Index:
        """Count the sites of each stratum, and refuse fewer than two. ``what`` is their noun."""
        counts = np.bincount(stratum, minlength=len(self.strata))
        pairs = (
            zip(self.strata, counts, strict=True)
            if self.is_weighted
            else [(WHOLE_REGION, len(stratum))]
        )
        if short := [f"'{name}' has {count}" for name, count in pairs if count < FEWEST_SITES]:
            raise GeosocError(
                f"Each stratum needs at least two {what} for its variance, but {listing(short)}. "
                "Sample spares or further random sites there, or merge strata with `--strata`."
            )
        return counts


#: The design of a simple random sample whose land and area are not given.
UNKNOWN_LAND = Design(
    [WHOLE_REGION], np.array([np.nan]), f"{_ASSUMED} the land, whose area is not given. {_DOUBT}"
)


def read_design(options: DesignOptions, compute: Compute, ignore_datum: bool) -> Design:
    """The design that the options give."""
    if options.plan is not None:
        return planned_design(options.plan)
    stack = None if options.stack is None else open_stack(options.stack)
    column = strata_column(options, stack.layers if stack else ())
    strata = None if column else options.strata
    if options.stratum_area and not column:
        raise GeosocError("`--stratum-area` is for strata that a column of the samples names.")
    if strata is None and options.region is None and stack is None:
        return replace(UNKNOWN_LAND, column=column)
    layers = stack.covariates if stack else []
    needed = stack.inputs(layers) if stack else None
    land = read_frame(
        stack, needed, [options.region], strata, options.legend, compute, ignore_datum
    )
    hectares = land.hectares.to_numpy()
    soil = " of soil that has every layer" if stack else ", all taken for soil"
    text = f"{_ASSUMED} {_each_of(len(hectares))} ({hectares.sum():,.1f} ha{soil}). {_DOUBT}"
    return Design(land.names, hectares, text, land, column)


def _each_of(strata: int) -> str:
    return "the region" if strata == 1 else f"each of {strata:,} strata"


def strata_column(options: DesignOptions, layers: Container[str]) -> str | None:
    """``--strata``, if it is neither a file nor a layer of the stack, and so names a column."""
    given = options.strata
    if not isinstance(given, str) or given in layers or _FILE_NAME.search(given):
        return None
    return None if Path(given).exists() else given


def natural_order(name: str) -> list[tuple[float, str]]:
    """A key by which "field 2" comes before "field 10"."""
    parts = re.findall(r"\d+|\D+", name.casefold())
    return [(int(part), "") if part.isdecimal() else (np.inf, part) for part in parts]


def planned_design(source: SamplePlan | str | Path) -> Design:
    """The design that a plan records."""
    plan = read_plan(source)
    if plan.design == COVERAGE:
        raise GeosocError(f"The sites of this coverage plan {_NO_RANDOM_SAMPLE}")
    strata, hectares = plan.strata, plan.strata["area_ha"].to_numpy()
    if beyond := strata["inaccessible_ha"].iloc[0]:
        caveat("inaccessible-land", "totals", access_caveat(hectares.sum(), beyond))
    text = (
        f"The sites are a stratified random sample of {hectares.sum():,.1f} ha, as planned with "
        f"seed {strata['seed'].iloc[0]}."
    )
    return Design(strata["stratum"].tolist(), hectares, text, plan)


def access_caveat(hectares: float, beyond: float) -> str:
    """The caveat that estimates apply only to the accessible land."""
    return (
        f"Estimates speak only for the {hectares:,.1f} ha that are accessible. They say nothing of "
        f"the other {beyond:,.1f} ha ({beyond / (hectares + beyond):.0%} of the land)."
    )


def lonlat(visits: pd.DataFrame) -> Float64:
    """Longitudes and latitudes, of shape (visits, 2). They are NaN where the table has none."""
    return np.asarray(visits[["longitude", "latitude"]], np.float64)


def metres_apart(first: Float64, second: Float64) -> Float64:
    """The distance between each pair of longitudes and latitudes, or NaN."""
    return np.asarray(np.linalg.norm(in_space(*first.T) - in_space(*second.T), axis=1))


def nearest_places(known: Float64, places: Float64, rank: int = 1) -> tuple[Index, Float64]:
    """For each of ``places``: the position of its nearest ``known`` place, and the metres to it.

    Both are longitudes and latitudes. ``rank`` 2 gives the second nearest. A place without
    coordinates is infinitely far from all others.
    """
    ours, theirs = (np.flatnonzero(np.isfinite(each[:, 0])) for each in (known, places))
    which, metres = np.zeros(len(places), np.intp), np.full(len(places), np.inf)
    if len(ours) >= rank:
        far, at = KDTree(in_space(*known[ours].T)).query(in_space(*places[theirs].T), [rank])
        which[theirs], metres[theirs] = ours[at[:, 0]], far[:, 0]
    return which, metres


def _planned_sites(visits: pd.DataFrame, sites: pd.DataFrame) -> Index:
    """Each visit's row of the plan, or -1: by its id or, failing that, by its place."""
    planned, places = lonlat(sites), lonlat(visits)
    known = sites["site"].to_numpy(object)
    ids = (retyped_positions(known, visits[name].to_numpy(object)) for name in ("name", "id"))
    found = max(ids, key=lambda at: np.sum(at >= 0))
    metres = np.where(found < 0, np.nan, metres_apart(planned[found], places))
    moved = metres > MOVED_METRES + visits["rounding"]
    stated = positions(sites["stratum"].unique(), visits["stratum"].to_numpy(object))
    differs = (stated >= 0) & (found >= 0) & (stated != pd.factorize(sites["stratum"])[0][found])
    if 2 * moved.sum() > np.isfinite(metres).sum() or 4 * differs.sum() > np.sum(found >= 0):
        found[:] = -1  # The ids are running numbers, or they belong to another plan.
    elif moved.any():
        caveat(
            "moved-sites",
            "samples",
            f"Sampled over {MOVED_METRES:g} m from where they were drawn, and counted all the "
            f"same: {listing(known[np.unique(found[moved])])}.",
        )
    near, metres = nearest_places(planned, places)
    found = np.where((found < 0) & (metres <= SAME_SITE_METRES), near, found)
    if 2 * np.sum(found >= 0) < min(len(visits), np.sum(sites["role"] == MAIN)):
        raise GeosocError(
            f"Only {np.sum(found >= 0):,} of the {len(visits):,} samples of {visits['table'][0]} "
            "are sites of the plan, by their ids and places. Check that it is their plan, and "
            "`--crs`."
        )
    return found


def _check_fieldwork(sites: pd.DataFrame, sampled: Index) -> None:
    """Say which sites were missed, and which spares were taken out of turn."""
    sites = sites.assign(done=np.isin(np.arange(len(sites)), sampled))
    main, spares = sites[sites["role"] == MAIN], sites[sites["role"] == SPARE]
    if not main["done"].all():
        missed, used = main["site"][~main["done"]], spares["site"][spares["done"]]
        caveat(
            "missed-sites",
            "samples",
            f"The survey missed {counted(len(missed), 'planned site')} ({listing(missed)}), and "
            f"took {counted(len(used), 'spare')}{f' ({listing(used)})' if len(used) else ''}. "
            "The land that could not be sampled is assumed to be like the rest of its stratum.",
        )
    in_turn = spares.groupby("stratum")["done"].cummin()
    if len(early := spares["site"][spares["done"] & ~in_turn]):
        caveat(
            "spares-out-of-order",
            "samples",
            f"Spares were taken out of their drawn order: {listing(early)}. If they were picked "
            "for convenience, the sample is not fully random.",
        )


def _check_without_plan(visits: pd.DataFrame, strata: int) -> None:
    """Without a plan, refuse a coverage sample, and warn of strata that have no areas."""
    named = set(visits["stratum"]) - {""}
    if named == {COVERAGE}:
        raise GeosocError(f"The sites of {visits['table'][0]} {_NO_RANDOM_SAMPLE}")
    if len(named) > 1 and strata == 1:
        caveat(
            "strata-without-areas",
            "samples",
            f"The column 'stratum' names {len(named):,} strata, but their areas are not given, so "
            "all sites weigh the same.",
            "If they were drawn by stratum, give `--plan` or `--strata`.",
        )
