"""The options that say how to read a survey."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

from geosoc.core.depth import Depth, depth_text, read_depths
from geosoc.core.errors import GeosocError, OptionError, listing
from geosoc.core.target import PROPERTIES, SOC, SOC_STOCK, Target, find_property, named_by
from geosoc.core.units import named_in
from geosoc.options.kinds import (
    COLUMN,
    CRS,
    Choice,
    Flag,
    Input,
    Number,
    Several,
    Text,
    choice,
    several,
)
from geosoc.options.option import Options, argument, option
from geosoc.options.shared import ignore_datum

if TYPE_CHECKING:
    from geosoc.io.tables import TableSource

UNIT = Text("UNIT", words=(*SOC.units, *SOC_STOCK.units))
DEPTH = Text("TOP-BOTTOM", also=(Sequence,))
_HORIZONS = Input("TABLE", "table", columns=("target", "top", "bottom"))
_SOURCE = Text("SOURCE", "column", also=(Real,))
#: What ``--confirm`` can confirm.
CONFIRMABLE = (
    *("unit", "carbon", "quantity", "extremes", "depth", "replicates", "sites", "left-out"),
    *("pairs", "campaigns", "dates", "stones", "density", "strata", "places", "basis", "matter"),
    *("measured", "hidden"),
)


@dataclass(frozen=True)
class Depths(Several):
    """Several depths. Two numbers are one depth, and an array has a row for each."""

    def check(self, value: Any) -> tuple[Any, ...]:
        value = value.tolist() if hasattr(value, "tolist") else value
        is_pair = isinstance(value, Sequence) and all(isinstance(end, Real) for end in value)
        return tuple(super().check([value] if is_pair and value else value))


def organic_matter() -> Any:
    """``--organic-matter``."""
    help = (
        "The target column holds organic matter, which is divided by 1.724 to give organic carbon."
    )
    return option(Flag(), help, False, advanced=False)


@dataclass(frozen=True, kw_only=True)
class TargetOptions(Options):
    """The column to learn."""

    target: str = option(
        COLUMN, "The column that holds the measured values, such as soil organic carbon (SOC)."
    )
    property: str | None = option(
        Text("NAME", words=tuple(PROPERTIES)),
        "The soil property that the target column holds. A name of your own works too. Default: "
        "soc.",
        None,
        advanced=False,
    )
    unit: str | None = option(
        UNIT,
        "The unit of the target column, such as percent, g/kg or fraction, or for stocks "
        "t/ha, kg/m2, us-ton/acre or t-CO2/ha. It is required for SOC, nitrogen and potassium.",
        None,
        advanced=False,
    )
    organic_matter: bool = organic_matter()

    def __post_init__(self) -> None:
        super().__post_init__()
        named = named_by(self.target)
        if self.property is None and named and named != SOC:
            raise GeosocError(
                f"The column '{self.target}' is named like {named.label}, yet would be read as "
                f"SOC. Give `--property {named.name}` or, if it does hold SOC, `--property soc`."
            )
        target = self.as_target()
        if self.organic_matter and target.property not in (SOC, SOC_STOCK):
            raise GeosocError(f"`--organic-matter` is for SOC, not for {target.property.label}.")
        if self.unit is not None:
            object.__setattr__(self, "unit", target.unit)

    def as_target(self) -> Target:
        """What the column holds."""
        measured = find_property((self.property or "").strip() or SOC.name, self.unit)
        named = [self.unit, *named_in(self.unit)] if self.unit else []
        if measured.stock and any(map(measured.stock.unit_spelt, named)):
            measured = measured.stock
        unit = measured.unit_spelt(self.unit) if self.unit else measured.implied
        if unit is None:
            fault = f"'{self.unit}' is not one of its values" if self.unit else "it needs a value"
            choices = " or ".join(measured.units)
            raise OptionError(f"Cannot use `--unit`: {fault}. {measured.label} is in {choices}.")
        return Target(measured, unit, name=self.target)


@dataclass(frozen=True, kw_only=True)
class TableOptions(Options):
    """What a table of points may not show by itself."""

    x: str | None = option(
        COLUMN,
        "The column of longitudes or eastings. Default: a column with a usual name, such as lon "
        "or x.",
        None,
    )
    y: str | None = option(
        COLUMN,
        "The column of latitudes or northings. Default: a column with a usual name, such as lat "
        "or y.",
        None,
    )
    crs: Any = option(
        CRS,
        "The CRS of the table's coordinates, such as EPSG:32633. Default: the file's own CRS, or "
        "degrees of WGS 84.",
        None,
        advanced=False,
    )
    sheet: str | None = option(
        Text("NAME"),
        "The sheet of a workbook, or the layer of a GeoPackage, to read. It is needed only if "
        "several have the wanted columns.",
        None,
    )
    decimal: str | None = option(
        choice("point", "comma"),
        "The table's decimal mark. It is needed only if the file does not show what 1,234 means.",
        None,
    )


@dataclass(frozen=True, kw_only=True)
class ProfileOptions(Options):
    """Which rows count, and how horizons become one value, or one stock, for each profile."""

    where: Sequence[Any] = option(
        several(Text("COLUMN=VALUE", also=(Mapping,))),
        "Keep only the rows that meet a condition, such as year=2020, lab=A*, use!=urban or "
        "clay<40. A column of dates may be compared with a year.",
        (),
    )
    ignore_column: Sequence[str] = option(
        several(COLUMN),
        "Read the table as if it lacked this column. For example, ignore a column of years to "
        "pool the campaigns.",
        (),
    )
    site: Sequence[str] = option(
        several(COLUMN),
        "The column that names each site. The cores of one site are averaged, and count once. "
        "Default: a column named like site, point, plot or pit.",
        (),
    )
    site_radius: float | None = option(
        Number("METRES", 0, 10_000),
        "Join cores into one site if they lie within this distance of each other, in metres "
        "(single linkage).",
        None,
    )
    confirm: Sequence[str] = option(
        several(Choice("DOUBT", CONFIRMABLE)),
        "Answer one of geosoc's questions by confirming that the table is right as it was read. "
        "The result records this as a caveat.",
        (),
    )
    ignore_datum: bool = ignore_datum()
    angles: str | None = option(
        choice("decimal", "dd.mmss", "dd.mm"),
        "What a coordinate such as 50.1234 means: decimal degrees, 50°12'34\" or 50°12.34'. "
        "Default: decimal, with a question if the digits look like minutes.",
        None,
    )
    row_unit: Sequence[str] = option(
        several(Text("COLUMN=VALUE:UNIT")),
        "The unit of the rows that meet a condition, where it differs from `--unit`, as in "
        "lab=B:g/kg or lab=B:organic-matter. For other columns, write crew=B:stones-in-fraction, "
        "crew=B:stones-by-weight, crew=B:density-in-kg/m3 or crew=B:depths-in-mm.",
        (),
    )
    zeros: str | None = option(
        choice("real", "missing"),
        "Whether a measured value of exactly 0 is real or missing. Default: real, with a question "
        "if it matters.",
        None,
    )
    depth: str | Sequence[Any] = option(
        Depths(DEPTH.metavar, DEPTH),
        "The depth in cm, such as 0-30, to which horizons are harmonised or, without horizons, at "
        "which the samples were taken. Where a command takes several depths, write 0-5,5-15 or "
        "standard.",
        (),
        advanced=False,
    )
    horizons: TableSource | None = option(
        _HORIZONS,
        "A separate table with a row for each horizon, which is joined to the sites by `--id`.",
        None,
    )
    horizons_sheet: str | None = option(
        Text("NAME"),
        "The sheet of a workbook, or the layer of a GeoPackage, that holds the horizons.",
        None,
    )
    id: Sequence[str] = option(
        several(COLUMN),
        "The column that names each profile, or several columns that do so together. Default: a "
        "column with a usual name, such as profile_id.",
        (),
    )
    top: str | None = option(
        COLUMN,
        "The column with the depth of each horizon's top. Default: a column with a usual name, "
        "such as top or upper_depth.",
        None,
        needs=("bottom",),
    )
    bottom: str | None = option(
        COLUMN,
        "The column with the depth of each horizon's bottom. Default: a column with a usual name, "
        "such as bottom or lower_depth. Without `--top`, each horizon starts where the one above "
        "it ends.",
        None,
    )
    depth_unit: str | None = option(
        choice("cm", "m", "mm", "dm", "in", "ft"),
        "The unit of the horizons' depths. Default: the unit that the table states, or cm.",
        None,
    )
    ends_on_rock: str | bool | None = option(
        Text("[COLUMN]", "column", also=(bool,), implied="all"),
        "Profiles end on rock, with no soil below their last horizon. This holds for all profiles "
        "or, if you name a column, for those with 'yes' in it. A column of depths says where each "
        "core's soil ends, and is blank where no rock was met.",
        None,
    )
    soil_continues: bool = option(
        Flag(),
        "The soil continues below each profile's last horizon, with the value at the profile's "
        "end.",
        False,
    )
    blank_horizons: str | None = option(
        choice("soil", "rock"),
        "Whether a profile's last horizons are soil or rock, if they have depths and no value. "
        "Default: ask, if it matters.",
        None,
    )
    stock: bool = option(
        Flag(),
        "Convert concentrations of SOC or nitrogen to stocks in t/ha over `--depth`. This needs "
        "`--bulk-density`.",
        False,
    )
    bulk_density: str | float | None = option(
        _SOURCE,
        "The bulk density of the fine earth, for stocks: a column, a layer of the stack, a number "
        "in g/cm3, or 'pedotransfer' to estimate it from carbon.",
        None,
        needs=("stock",),
    )
    water_content: str | None = option(
        COLUMN,
        "For a bulk density of moist soil, the column of its water content: a share of the dry "
        "mass, or of the volume if the header says so. Default: the density is of dry soil.",
        None,
        needs=("bulk_density",),
    )
    target_moisture: str | None = option(
        COLUMN,
        "For a target that is a share of moist soil, as in 'as received', the column of its dry "
        "matter or its water. Default: the target is a share of dry soil.",
        None,
        needs=("moisture_as",),
    )
    moisture_as: str | None = option(
        choice("dry-matter", "water", "water-per-dry"),
        "What `--target-moisture` holds: dry matter or water as a share of the moist mass, or "
        "water as a share of the dry mass.",
        None,
        needs=("target_moisture",),
    )
    water_unit: str | None = option(
        choice("percent", "fraction", "permille"),
        "The unit of `--water-content` and `--target-moisture`. Default: the unit that the header "
        "states, or percent.",
        None,
    )
    coarse_fragments: str | float | None = option(
        _SOURCE,
        "The share of stones, for stocks: a column, a sum of columns such as gravel+cobbles, a "
        "layer of the stack, or a number in percent. Default: no correction for stones.",
        None,
        needs=("stock",),
    )
    blank_stones: str | None = option(
        choice("none", "above", "mean"),
        "What a blank in the column of stones means: no stones, the share in the horizon above, or "
        "the mean of the other rows. Default: none, with a question if it matters.",
        None,
        needs=("stock",),
    )
    open_stones: str | None = option(
        choice("limit", "middle"),
        "What an open class of stones such as >50 counts as: its limit, or the middle between "
        "that and 100 %. Default: the limit, with a question if it matters.",
        None,
        needs=("stock",),
    )
    blank_density: str | None = option(
        choice("missing", "above"),
        "What a blank in the column of bulk density means: a missing value, or the density of the "
        "horizon above. Default: missing, with a question if only first horizons have one.",
        None,
        needs=("stock",),
    )
    density_unit: str | None = option(
        choice("g/cm3", "kg/m3", "cg/cm3", "kN/m3"),
        "The unit of the bulk density. Default: the unit that its header or layer states, or "
        "g/cm3.",
        None,
        needs=("stock",),
    )
    coarse_unit: str | None = option(
        choice("percent", "fraction", "permille"),
        "The unit of the coarse fragments. Default: the unit that their header or layer states, "
        "or percent.",
        None,
        needs=("stock",),
    )
    layer_stocks: str | None = option(
        choice("own", "cumulative"),
        "For a table of stocks, whether each value is its layer's own stock, or the sum from the "
        "surface to the layer's bottom. Default: own, with a question if they look like sums.",
        None,
    )
    coarse_basis: str | None = option(
        choice("volume", "weight"),
        "Whether the coarse fragments are a share of the soil's volume or of its weight. Default: "
        "as their header says, or volume.",
        None,
        needs=("stock",),
    )
    pedotransfer: str | None = option(
        choice("adams", "alexander", "manrique-jones", "fitted"),
        "The function that estimates a missing bulk density from carbon. Default: fitted if the "
        "table has 20 or more densities, and otherwise adams.",
        None,
    )

    @property
    def intervals(self) -> tuple[Depth, ...]:
        """Each ``depth`` as two numbers, from the top down."""
        return read_depths(self.depth)

    @property
    def interval(self) -> Depth | None:
        """The ``depth`` of a command that takes no more than one."""
        if len(found := self.intervals) > 1:
            raise GeosocError(f"This takes one `--depth`, not {listing(map(depth_text, found))}.")
        return found[0] if found else None


@dataclass(frozen=True, kw_only=True)
class SampleOptions(TargetOptions, TableOptions, ProfileOptions):
    """How to read a survey."""

    coordinates: TableSource | None = option(
        Input("TABLE", "table", columns=("x", "y")),
        "A separate table or layer with each site's coordinates. It is joined to the samples by "
        "`--site` or `--id`. Its other columns come along, except its dates.",
        None,
    )
    coordinates_sheet: str | None = option(
        Text("NAME"),
        "The sheet of a workbook, or the layer of a GeoPackage, that holds the coordinates.",
        None,
        needs=("coordinates",),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        measured = self.as_target().property
        if not self.intervals and (self.stock or measured.summable):
            raise GeosocError("A stock needs its depth. Give it as in `--depth 0-30`.")
        if self.ends_on_rock in (True, "all") and self.soil_continues:
            raise GeosocError("Give `--ends-on-rock` or `--soil-continues`, not both.")
        if measured.summable:
            if self.has("bulk_density") or self.has("coarse_fragments"):
                raise GeosocError(
                    f"A column in {self.unit} holds stocks already. Leave out `--bulk-density` "
                    "and `--coarse-fragments`, or give the column of concentrations."
                )
            return
        if self.stock and measured.stock is None:
            stocked = " or ".join(name for name, known in PROPERTIES.items() if known.stock)
            raise GeosocError(f"`--stock` is for `--property {stocked}`, not for {measured.label}.")
        if measured != SOC and (self.pedotransfer or self.bulk_density == "pedotransfer"):
            raise GeosocError(f"A pedotransfer function needs SOC, not {measured.label}.")
        if self.stock and self.bulk_density is None:
            raise GeosocError(
                "`--stock` needs `--bulk-density`: a column, a layer, a number in g/cm3, or "
                "'pedotransfer' to estimate it from the carbon."
            )

    @property
    def computes_stock(self) -> bool:
        """Whether a stock is computed from a concentration, and not read as it is."""
        return self.stock and not self.as_target().property.summable


def samples() -> Any:
    """The survey that a command reads."""
    help = "The table of soil samples: a CSV, Excel, GeoPackage, Shapefile or GeoJSON file."
    return argument(Input("SAMPLES", "table"), help)
