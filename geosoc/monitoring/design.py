"""A survey's design, whether it is given as a plan, as strata or as a region."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial import KDTree

from geosoc.commands.monitoring import DesignOptions
from geosoc.core.arrays import Float64
from geosoc.core.compute import Compute
from geosoc.core.errors import GeosocError, listing
from geosoc.core.feedback import caveat
from geosoc.grid import LONLAT, WGS84, transform_points
from geosoc.io.tables.cells import label_key
from geosoc.maps.zonal.result import WHOLE_REGION
from geosoc.monitoring.estimators import FEWEST_SITES, Index
from geosoc.monitoring.footprint import Footprint
from geosoc.monitoring.land import Land, read_land
from geosoc.monitoring.outlined import Outlined
from geosoc.monitoring.sites import COVERAGE, MAIN, SPARE, SamplePlan, read_plan
from geosoc.samples.profiles import NOWHERE
from geosoc.samples.survey import Samples
from geosoc.stack.store import open_stack

#: A sample without a known id is that of a site this near.
SAME_SITE_METRES = 30.0
#: One that has a site's id but lies farther from it than this is not that site's.
MOVED_METRES = 100.0

_NO_RANDOM_SAMPLE = (
    "were chosen to cover the land for a map. They are no random sample, so no honest interval "
    "follows from them. Use train, predict-map and zonal, or draw sites with --for total."
)


class Placed(NamedTuple):
    """Each sample's stratum, or -1 with the ``reason`` why it has none, and any name in a plan."""

    stratum: Index
    reason: str = ""
    names: NDArray[np.object_] | None = None


@dataclass(frozen=True, eq=False)
class Design:
    """Strata, in each of which sites were drawn at random.

    Attributes
    ----------
    hectares
        Each stratum's true area, or NaN if no land was given.
    statement
        What is known or assumed of the design.
    source
        What tells each sample's stratum.
    """

    strata: list[str]
    hectares: Float64
    statement: str
    source: SamplePlan | Land | None = None

    @property
    def shares(self) -> Float64:
        """Each stratum's share of the area."""
        return self.hectares / self.hectares.sum() if self.source else np.ones(1)

    def footprint(self) -> Footprint | Outlined:
        """The land, over which a map is averaged."""
        if self.source is None:
            raise GeosocError("--map needs the land: give --plan, --strata or --region.")
        if isinstance(self.source, Land):
            return self.source.footprint()
        return self.source.footprint or Outlined(self.source.strata)

    def place(self, samples: Samples) -> Placed:
        """Find each sample's stratum."""
        if isinstance(self.source, SamplePlan):
            sites = self.source.table
            found = _planned_sites(samples, sites)
            _check_fieldwork(sites, np.unique(found[found >= 0]))
            stratum = pd.Index(self.strata).get_indexer(pd.Index(sites["stratum"]))[found]
            names = sites["site"].to_numpy(object)[found]
            return Placed(np.where(found < 0, -1, stratum), "it is no site of the plan", names)
        _check_without_plan(samples, len(self.strata))
        if self.source and samples.crs != NOWHERE:
            codes = self.source.codes_at(self.source.places(samples.x, samples.y, samples.crs))
            stratum = self.source.hectares.index.get_indexer(pd.Index(codes))
            return Placed(stratum, "it lies outside the region or strata, or not on soil")
        if len(self.strata) == 1:
            return Placed(np.zeros(len(samples), np.intp))
        return Placed(self.named_strata(samples), "it has no place, and names no known 'stratum'")

    def named_strata(self, samples: Samples) -> Index:
        """The stratum that each sample's own column names, or -1."""
        if not samples.table.has("stratum"):
            return np.full(len(samples), -1)
        return positions(self.strata, samples.table.labels("stratum", literal=True))

    def counts(self, stratum: Index, what: str) -> Index:
        """How many of ``what`` each stratum has, which must be enough for a variance."""
        counts = np.bincount(stratum, minlength=len(self.strata))
        pairs = zip(self.strata, counts, strict=True)
        if short := [f"'{name}' has {count}" for name, count in pairs if count < FEWEST_SITES]:
            raise GeosocError(
                f"Each stratum needs at least two {what} for its variance, but {listing(short)}. "
                "Sample spares or further random sites there, or merge strata with --strata."
            )
        return counts


def read_design(options: DesignOptions, compute: Compute) -> Design:
    """The design that the options give."""
    if options.plan is not None:
        return planned_design(options.plan)
    assumed = "The sites are assumed to be a simple random sample of"
    doubt = "If they were chosen by hand or for ease of access, the result may be biased."
    if options.strata is None and options.region is None and options.stack is None:
        text = f"{assumed} the land, whose area is not given. {doubt}"
        return Design([WHOLE_REGION], np.array([np.nan]), text)
    stack = None if options.stack is None else open_stack(options.stack)
    layers = [layer for layer in stack.layers.values() if layer.model_input] if stack else []
    needed = stack.inputs(layers) if stack else None
    land = read_land(stack, needed, [options.region], options.strata, options.legend, compute)
    hectares = land.hectares.to_numpy()
    whole = "the region" if len(hectares) == 1 else f"each of {len(hectares):,} strata"
    soil = " of soil that has every layer" if stack else ", all taken for soil"
    text = f"{assumed} {whole} ({hectares.sum():,.1f} ha{soil}). {doubt}"
    return Design(land.names, hectares, text, land)


def planned_design(source: SamplePlan | str | Path) -> Design:
    """The design that a plan records."""
    plan = read_plan(source)
    if plan.design == COVERAGE:
        raise GeosocError(f"The sites of this coverage plan {_NO_RANDOM_SAMPLE}")
    strata, hectares = plan.strata, plan.strata["area_ha"].to_numpy()
    if beyond := strata["inaccessible_ha"].iloc[0]:
        caveat("totals", access_caveat(hectares.sum(), beyond))
    text = (
        f"The sites are a stratified random sample of {hectares.sum():,.1f} ha, as planned with "
        f"seed {strata['seed'].iloc[0]}."
    )
    return Design(strata["stratum"].tolist(), hectares, text, plan)


def access_caveat(hectares: float, beyond: float) -> str:
    """What an access mask does to an estimate."""
    return (
        f"Estimates speak only for the {hectares:,.1f} ha that are accessible. They say nothing of "
        f"the other {beyond:,.1f} ha ({beyond / (hectares + beyond):.0%} of the land)."
    )


def positions(known: "list[str] | np.ndarray", names: np.ndarray) -> Index:
    """Where each name stands among the ``known``, or -1, however a spreadsheet has respelt it."""
    exact = {name: at for at, name in enumerate(known) if name}
    loose = {label_key(name): at for name, at in exact.items()}
    return np.array([exact.get(name, loose.get(label_key(name), -1)) for name in names], np.intp)


def lonlat(samples: Samples) -> Float64:
    """Longitudes and latitudes, of shape (samples, 2). They are NaN if the table has none."""
    places = np.column_stack(transform_points(samples.x, samples.y, samples.crs, LONLAT))
    return places * np.nan if samples.crs == NOWHERE else places


def metres_apart(first: Float64, second: Float64) -> Float64:
    """The distance between each pair of longitudes and latitudes."""
    return np.asarray(WGS84.inv(*first.T.tolist(), *second.T.tolist())[2])


def nearest_places(known: Float64, places: Float64, rank: int = 1) -> tuple[Index, Float64]:
    """The nearest, or second nearest, of some longitudes and latitudes, and its metres."""

    def in_space(degrees: Float64) -> Float64:
        lon, lat = np.radians(degrees.T)
        return WGS84.a * np.c_[np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]

    metres, which = KDTree(in_space(known)).query(in_space(places), [rank])
    return which[:, 0], metres[:, 0]


def _planned_sites(samples: Samples, sites: pd.DataFrame) -> Index:
    """Each sample's row of the plan, or -1: by its id or, failing that, by its place."""
    table, planned = samples.table, sites[["longitude", "latitude"]].to_numpy()
    own = [table.text("site")] if table.has("site") else []
    ids = (positions(sites["site"].tolist(), n) for n in [*own, samples.ids] if n is not None)
    found = max(ids, key=lambda at: np.sum(at >= 0), default=np.full(len(samples), -1))
    if samples.crs != NOWHERE:
        moved = (found >= 0) & (metres_apart(planned[found], lonlat(samples)) > MOVED_METRES)
        if 2 * moved.sum() > np.sum(found >= 0):
            found[:] = -1  # Another plan's sites have the same ids.
        elif moved.any():
            caveat(
                "samples",
                f"Sampled over {MOVED_METRES:g} m from where they were drawn, and counted all the "
                f"same: {listing(sites['site'].iloc[np.unique(found[moved])])}.",
            )
        near, metres = nearest_places(planned, lonlat(samples))
        found = np.where((found < 0) & (metres <= SAME_SITE_METRES), near, found)
    if 2 * np.sum(found >= 0) < min(len(samples), np.sum(sites["role"] == MAIN)):
        raise GeosocError(
            f"Only {np.sum(found >= 0):,} of the {len(samples):,} samples of {table.name} are "
            "sites of the plan, by their ids and places. Check that it is their plan, and --crs."
        )
    return found


def _check_fieldwork(sites: pd.DataFrame, sampled: Index) -> None:
    """Say which sites were missed, and which spares were taken out of turn."""
    sites = sites.assign(done=np.isin(np.arange(len(sites)), sampled))
    main, spares = sites[sites["role"] == MAIN], sites[sites["role"] == SPARE]
    if not main["done"].all():
        missed, used = main["site"][~main["done"]], spares["site"][spares["done"]]
        caveat(
            "samples",
            f"{len(missed):,} planned site(s) were missed ({listing(missed)}), and "
            + (f"{len(used):,} spare(s) stand in ({listing(used)}). " if len(used) else "")
            + ("" if len(used) else "no spare stands in. ")
            + "The land that could not be sampled is assumed to be like the rest of its stratum.",
        )
    in_turn = spares.groupby("stratum")["done"].cummin()
    if len(early := spares["site"][spares["done"] & ~in_turn]):
        caveat(
            "samples",
            f"Spares were taken out of their drawn order: {listing(early)}. If they were picked "
            "for convenience, the sample is less than random.",
        )


def _check_without_plan(samples: Samples, strata: int) -> None:
    """A field sheet shows that its sites are no simple random sample."""
    named = set(samples.table.labels("stratum")) - {""} if samples.table.has("stratum") else set()
    if named == {COVERAGE}:
        raise GeosocError(f"The sites of {samples.table.name} {_NO_RANDOM_SAMPLE}")
    if len(named) > 1 and strata == 1:
        caveat(
            "samples",
            f"The column 'stratum' names {len(named):,} strata, but their areas are not given, so "
            "all sites weigh the same. If they were drawn by stratum, give --plan or --strata.",
        )
