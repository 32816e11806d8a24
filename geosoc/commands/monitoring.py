"""The commands that plan a survey, and estimate means, totals and change from it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar

from geosoc.commands import shared
from geosoc.commands.samples import SampleOptions
from geosoc.commands.shared import AREA, GLOB, TABLE, ComputeOptions, SeedOptions
from geosoc.core import limits
from geosoc.core.errors import GeosocError, OptionError, flag, listing
from geosoc.core.kinds import (
    COLUMN,
    Flag,
    Input,
    Number,
    Output,
    Several,
    Text,
    choice,
    integer,
    several,
)
from geosoc.core.options import Options, argument, option

if TYPE_CHECKING:
    from pathlib import Path

    from geosoc.core.each_depth import DepthResults
    from geosoc.io.tables import TableSource
    from geosoc.io.vectors import Polygons
    from geosoc.maps.given_map import MapSource
    from geosoc.models import ModelSource
    from geosoc.monitoring.change import Change
    from geosoc.monitoring.estimate import Estimates
    from geosoc.monitoring.sites import SamplePlan
    from geosoc.stack.store import StackSource

HEAVIEST = "heaviest"

_MASS = Number("T/HA", 1)
_PLAN = Input("sites.gpkg", "file")
_WHERE = several(Text("COLUMN=VALUE", also=(Mapping,)))
_AMOUNT = Number("AMOUNT", 1e-9, 1e9)
#: The options of plan-samples that serve only one purpose.
_ONLY_FOR = {
    "map": ("existing", "candidates"),
    "total": ("strata", "compact", "precision", "detect", "sd", "pilot"),
}


def _legend() -> Any:
    table = Input("TABLE", "table", plain=False)
    return option(table, "The labels of a raster of strata.", None, needs=("strata",))


@dataclass(frozen=True, kw_only=True)
class PlanSamplesOptions(SampleOptions, SeedOptions, ComputeOptions):
    """Choose where to sample, for a map or for a total and its change.

    Sites for a map cover the covariates and the region. Sites for a total are a stratified random
    sample, whose design estimate and change read. Beside sites.gpkg go the field sheet sites.csv,
    sites.gpx for a handheld, and sites.png.

    Examples:
      geosoc plan-samples --stack stack.zarr -n 100 -o sites.gpkg
      geosoc plan-samples --region farm.gpkg --for total --detect 5 --sd 10 -o sites.gpkg
    """

    result: ClassVar[SamplePlan]
    stack: StackSource | None = shared.stack("The covariates, and what is not soil.", None)
    region: Polygons | None = option(
        AREA, "The area to survey [default: the stack's].", None, advanced=False
    )
    n: int | None = option(integer("N", 1, limits.SITES), "How many sites.", None, advanced=False)
    output: str | Path | None = shared.output(
        Output("sites.gpkg", "points"), "The plan. The field sheet goes beside it.", None
    )
    for_: str = option(choice("map", "total"), "What the survey is for.", "map", advanced=False)
    access: Polygons | None = option(
        AREA, "Where one can go: polygons, or a raster of 1 and 0.", None, advanced=False
    )
    spares: int | None = option(
        integer("N", 0, limits.SITES), "How many spares in all [default: a fifth of --n].", None
    )
    existing: TableSource | None = option(
        TABLE, "Earlier samples, whose gaps to fill.", None, advanced=False
    )
    candidates: TableSource | None = option(TABLE, "The only places to choose from.", None)
    strata: Any = option(
        Input("N|LAYER|FILE[:COLUMN]", "area", plain=False, or_layer=True, or_count=True),
        "So many clusters, a class layer of the stack, a raster of classes, or polygons and their "
        "column of names [default: a cluster for every 5 sites, up to 20].",
        None,
        advanced=False,
    )
    legend: Any = _legend()
    compact: bool = option(Flag(), "Cluster strata by location alone, not by covariates.", False)
    precision: float | None = option(
        _AMOUNT,
        "In place of --n: the wanted half-width of the mean's 90 % interval, in its unit.",
        None,
        needs=("sd", "pilot"),
    )
    detect: float | None = option(
        _AMOUNT, "In place of --n: the smallest change to detect.", None, needs=("sd", "pilot")
    )
    sd: float | None = option(
        _AMOUNT,
        "The SD between sites: of their values for --precision, of their changes for --detect.",
        None,
        needs=("precision", "detect"),
    )
    pilot: Sequence[TableSource] = option(
        several(TABLE),
        "Earlier samples that give the SD, and each stratum's. For --detect, two campaigns give "
        "the SD of changes.",
        (),
        needs=("target",),
    )
    campaign: str | None = option(
        COLUMN, "The column that tells the campaigns of --pilot apart.", None, needs=("detect",)
    )
    target: str = option(
        COLUMN,
        "The column of values in --pilot, or the one that --existing samples must have.",
        None,
        needs=("pilot", "existing"),
    )
    include: Sequence[str] = option(several(GLOB), "Use only these layers.", (), needs=("stack",))
    exclude: Sequence[str] = option(several(GLOB), "Leave these layers out.", (), needs=("stack",))

    def __post_init__(self) -> None:
        (SampleOptions if self.has("target") else ComputeOptions).__post_init__(self)
        for purpose, names in _ONLY_FOR.items():
            if purpose != self.for_ and (given := list(filter(self.has, names))):
                raise GeosocError(f"{flag(given[0])} needs --for {purpose}.")
        if sum(map(self.has, ("n", "precision", "detect"))) != 1:
            others = ", or one of --precision and --detect" * (self.for_ == "total")
            raise GeosocError(f"Give the number of sites, as in --n 30{others}.")
        if isinstance(self.strata, int | None) and not (self.has("stack") or self.has("region")):
            raise GeosocError("Say where to sample, with --stack or --region.")


@dataclass(frozen=True, kw_only=True)
class DesignOptions(Options):
    """How the sites were chosen, and on what land."""

    plan: SamplePlan | str | Path | None = option(
        _PLAN, "The plan from plan-samples --for total.", None, advanced=False
    )
    strata: Any = option(
        Input("FILE[:COLUMN]", "area", plain=False, or_layer=True),
        "Without a plan, the strata in which sites were drawn at random: polygons and their "
        "column of names, a raster of classes, a class layer of the stack, or a column of the "
        "samples.",
        None,
        advanced=False,
    )
    stratum_area: str | None = option(
        COLUMN,
        "Where --strata is a column: the column of each stratum's area [default unit: ha].",
        None,
        needs=("strata",),
    )
    with_replacement: bool = option(
        Flag(), "A site that is listed again was drawn again, and counts again.", False
    )
    legend: Any = _legend()
    region: Polygons | None = option(
        AREA, "Without a plan, the area in which sites were drawn at random.", None, advanced=False
    )
    stack: StackSource | None = option(
        shared.STACK, "A stack that says what is not soil, or gives density and stones.", None
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.has("plan") and (others := list(filter(self.has, ("strata", "region")))):
            raise GeosocError(
                f"--plan holds its own strata and region. Leave out {listing(map(flag, others))}."
            )


@dataclass(frozen=True)
class EstimateOptions(DesignOptions, SampleOptions, ComputeOptions):
    r"""Estimate a mean, or a total stock, from a random sample.

    The region and each stratum get a standard error and a 90 % interval, which rest on the design
    and on no model. With --map, it adds the model-assisted mean and scores the map without bias.

    Example:
      geosoc estimate filled.csv --plan sites.gpkg --target soc --unit percent \
        --stock --depth 0-30 --bulk-density density -o baseline
    """

    result: ClassVar[Estimates]
    samples: TableSource = argument(TABLE, "The filled-in field sheet, or any table of samples.")
    output: str | Path | None = shared.output(
        Output("FOLDER", "folder"), "Where estimate.csv goes.", None
    )
    _: KW_ONLY
    map: MapSource | None = option(
        Input("soc.tif", "raster"), "A map of the same property, to use and to score.", None
    )
    model: ModelSource | None = option(
        Input("MODEL", "model"),
        "The map's model, if it was trained on these samples [default: look beside the map].",
        None,
        needs=("map",),
    )
    new_sites: bool = shared.new_sites("the map", needs=("map",))


@dataclass(frozen=True)
class ChangeOptions(DesignOptions, SampleOptions, ComputeOptions):
    r"""Measure the change between campaigns, at revisited or independent sites.

    Give a table for each campaign, in the order of time, or one table and its --campaign column.
    The result has each campaign's mean, the change from the first to the last, and a trend.

    Stocks are compared on equivalent soil mass, so that compaction does not count as a gain. Take
    cores deeper than --depth, such as to 50 cm for 0-30.

    Examples:
      geosoc change 2025.csv 2030.csv --plan sites.gpkg --target soc --unit percent \
        --stock --depth 0-30 --bulk-density density -o change
      geosoc change cores.csv --campaign year --target soc --unit percent -o change
    """

    result: ClassVar[Change | DepthResults[Change]]
    before: TableSource = argument(
        Input("BEFORE", "table"), "The samples of the first campaign, or of all campaigns."
    )
    after: TableSource | None = argument(
        Input("AFTER", "table"), "The samples of the second campaign.", None
    )
    output: str | Path | None = shared.output(
        Output("FOLDER", "folder"), "Where change.csv goes.", None
    )
    _: KW_ONLY
    later: Sequence[TableSource] = argument(
        several(Input("LATER", "table")), "The samples of any later campaigns.", ()
    )
    campaign: str | None = option(
        COLUMN, "The column that tells the campaigns apart, such as a year.", None, advanced=False
    )
    campaign_order: str | None = option(
        Text("NAMES"),
        "The campaigns from first to last, as in old,new. 2018+2019,2023 makes one of two years.",
        None,
    )
    control: Sequence[TableSource] = option(
        Several("BEFORE AFTER", TABLE, 2),
        "Both campaigns at control sites, whose change is subtracted.",
        (),
        advanced=False,
    )
    control_where: Sequence[str] = option(
        several(Text("COLUMN=VALUE")), "The rows of the tables that are control sites.", ()
    )
    date: str | None = option(COLUMN, "The sampling date or year [default: a usual name].", None)
    years: float | None = option(
        Number("YEARS", 0.01, 1000), "The time between two campaigns, in place of dates.", None
    )
    odd_dates: str | None = option(
        choice("skip", "keep"), "What to do with dates that lie years from their campaign.", None
    )
    partial_cores: str | None = option(
        choice("skip", "fill"), "What to do with cores that lack a value within the depth.", None
    )
    independent: bool = option(Flag(), "Pair no sites, whatever their ids and places.", False)
    fixed_depth: bool = option(
        Flag(), "Compare stocks at fixed depth alone.", False, needs=("stock",)
    )
    reference_mass: float | str | None = option(
        Text("T/HA", also=(Real,), words=(HEAVIEST,)),
        "One mass of fine earth in which to compare all stocks, or 'heaviest' for VM0042's rule "
        "[default: the first campaign's mass, for each revisited site or else each stratum].",
        None,
        needs=("stock",),
    )
    before_where: Sequence[Any] = option(_WHERE, "Like --where, for the first campaign.", ())
    after_where: Sequence[Any] = option(_WHERE, "Like --where, for the second campaign.", ())
    after_horizons: TableSource | None = option(
        TABLE, "The second campaign's horizons [default: those of --horizons].", None
    )
    after_plan: SamplePlan | str | Path | None = option(
        _PLAN, "The second campaign's new sites, in the same strata.", None, needs=("plan",)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.reference_mass not in (None, HEAVIEST):
            try:
                mass = _MASS.check(_MASS.parse(str(self.reference_mass)))
            except ValueError as error:
                raise OptionError(f"Cannot use --reference-mass: {error}") from None
            object.__setattr__(self, "reference_mass", mass)
        if self.control and self.control_where:
            raise GeosocError("Give --control or --control-where, not both.")
