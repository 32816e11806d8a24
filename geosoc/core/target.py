"""What a model predicts: a property of the soil, in a unit, at a depth."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from geosoc.core import units
from geosoc.core.depth import Depth, depth_label
from geosoc.core.errors import GeosocError
from geosoc.core.json_values import to_json

if TYPE_CHECKING:
    from geosoc.core.arrays import Float64

#: Stands for no limit, since JSON has no infinity.
_VAST = 1e18


@dataclass(frozen=True)
class Property:
    """Something that is measured in soil.

    Attributes
    ----------
    name
        What files and options call it.
    label
        What readers see.
    units
        For each unit that it may come in, how many of the first unit that is.
    valid
        The least and the most that soil can have, in the first unit.
    ramp
        The colours of its maps.
    summable
        Whether it is an amount per hectare, which adds up over land and over depths.
    full_name
        The label written out, where it is an abbreviation.
    ceiling
        What no prediction or bound may exceed, where that is not the valid most.
    implied
        The unit when none is given: the only one, or one that is all but universal.
    usual
        For some units, the medians that mineral soils have. Another suggests a wrong unit.
    headers
        A regular expression for the words by which a column is known to hold it.
    stock
        The property that ``--stock`` makes of it.
    total
        For a stock, the unit of its sum over land.
    """

    name: str
    label: str
    units: Mapping[str, float] = field(hash=False)
    valid: tuple[float, float] = (0, _VAST)
    ramp: str = "sequential"
    summable: bool = False
    full_name: str = ""
    ceiling: float | None = None
    implied: str | None = None
    usual: Mapping[str, tuple[float, float]] = field(default_factory=dict, hash=False)
    headers: str = ""
    stock: "Property | None" = None
    total: str = "t"

    @property
    def title(self) -> str:
        """What heads a page about it."""
        return self.full_name or self.label

    @property
    def logarithm(self) -> str:
        """What a model of the logarithm learns, such as "ln(1 + SOC %)"."""
        unit = units.symbol(next(iter(self.units)))
        what = self.label if unit in ("", self.label) else f"{self.label} {unit}"
        return f"ln({1 - min(self.valid[0], 0):g} + {what})"

    @property
    def to_map(self) -> str:
        """The column in which ``spectra predict`` mixes laboratory values with its predictions."""
        return f"{self.name}_to_map"

    def scale(self, unit: str) -> float:
        """How many of the first unit one ``unit`` is."""
        if unit not in self.units:
            known = " or ".join(f"'{known}'" for known in self.units)
            raise GeosocError(f"The {self.label} unit must be {known}, not '{unit}'.")
        return self.units[unit]

    def unit_spelt(self, text: str) -> str | None:
        """The one of its units that a text means, such as "mg/kg" for "ppm".

        A text such as "tons/acre", which does not say which ton, means none.
        """
        meant = {one.casefold() for one in (text.strip(), *units.named_in(text))}
        found = [unit for unit in self.units if unit.casefold() in meant]
        return found[0] if found and sum(unit.endswith("/acre") for unit in found) < 2 else None


def _stock(name: str, label: str, full_name: str, total: str, ramp: str) -> Property:
    as_co2 = {co2: units.STOCKS[unit] * units.CARBON_IN_CO2 for unit, co2 in units.AS_CO2.items()}
    return Property(
        name,
        label,
        units.STOCKS | (as_co2 if total == "t C" else {}),
        ramp=ramp,
        summable=True,
        full_name=full_name,
        ceiling=20_000,
        total=total,
    )


def _texture(label: str, ramp: str, headers: str) -> Property:
    return Property(
        label.lower(),
        label,
        _SHARE,
        (0, 100),
        ramp,
        full_name=f"{label} content",
        implied=units.PERCENT,
        usual={units.PERCENT: (1, 100), units.G_PER_KG: (50, 1000)},
        headers=headers,
    )


_SHARE = {units.PERCENT: 1, units.G_PER_KG: 0.1, units.FRACTION: 100}
_NUTRIENT = {units.MG_PER_KG: 1, "mg/100g": 10}

SOC_STOCK = _stock("soc-stock", "SOC stock", "Soil organic carbon stock", "t C", "soc")
SOC = Property(
    "soc",
    "SOC",
    _SHARE,
    (0, 60),
    "soc",
    full_name="Soil organic carbon",
    ceiling=100,
    # Percent taken for g/kg is ten times too low, and a fraction taken for percent a hundred times.
    usual={units.PERCENT: (0.08, 8), units.G_PER_KG: (4, 600)},
    headers=r"[st]?o[cm]|c|c?org(anic)?c?|carbon|humus",
    stock=SOC_STOCK,
)
BULK_DENSITY = Property(
    "bulk-density",
    "Bulk density",
    {"g/cm3": 1, "kg/m3": 0.001, "cg/cm3": 0.01, "kN/m3": 1 / 9.80665},
    (0.02, 2.65),
    "density",
    implied="g/cm3",
    headers=r"bl?d|bdod|bldfie|bulk.?dens(ity)?",
)
_KNOWN = (
    SOC,
    Property(
        "ph",
        "pH",
        {"pH": 1},
        (1, 13),
        "ph",
        full_name="Soil pH",
        implied="pH",
        headers=r"ph(i?hox?|i?kcl|h|w|water|aq|ca(cl)?)?",
    ),
    _texture("Clay", "clay", r"clay(tot(al)?)?|clyppt"),
    _texture("Silt", "clay", r"silt(tot(al)?)?|sltppt"),
    _texture("Sand", "sand", r"sand(tot(al)?)?|sndppt"),
    BULK_DENSITY,
    Property(
        "nitrogen",
        "Total N",
        {units.G_PER_KG: 1, units.PERCENT: 10, units.MG_PER_KG: 0.001, units.FRACTION: 1000},
        (0, 60),
        "nutrient",
        full_name="Total nitrogen",
        usual={units.G_PER_KG: (0.25, 10), units.PERCENT: (0.005, 0.7), units.MG_PER_KG: (50, 1e4)},
        headers=r"nitrogen|tn|n.?tot(al)?|tot(al)?.?n",
        stock=_stock("nitrogen-stock", "N stock", "Soil nitrogen stock", "t N", "nutrient"),
    ),
    Property(
        "cec",
        "CEC",
        {"cmolc/kg": 1, "mmolc/kg": 0.1},
        (0, 300),
        "nutrient",
        full_name="Cation exchange capacity",
        implied="cmolc/kg",
        usual={"cmolc/kg": (0.5, 70), "mmolc/kg": (20, 700)},
        headers=r"e?cec(sol)?",
    ),
    Property(
        "phosphorus",
        "Available P",
        _NUTRIENT,
        (0, 10_000),
        "nutrient",
        full_name="Available phosphorus",
        implied=units.MG_PER_KG,
        headers=r"phosphorus|olsen|bray|p2o5",
    ),
    Property(
        "potassium",
        "Available K",
        _NUTRIENT | {"cmolc/kg": 390.98, "mmolc/kg": 39.098},
        (0, 50_000),
        "nutrient",
        full_name="Available potassium",
        usual={units.MG_PER_KG: (10, 2000), "cmolc/kg": (0.02, 5)},
        headers=r"potassium|k2o",
    ),
)

#: The values of ``--property`` that have their own units, limits and words.
PROPERTIES = {known.name: known for known in _KNOWN}
#: The properties that make up the fine earth, and so add up to 100 %.
FRACTIONS = ("sand", "silt", "clay")


def find_property(name: str, unit: str | None = None) -> Property:
    """The known property or stock of this name, or else one that may have any value in ``unit``."""
    stocks = {known.stock.name: known.stock for known in PROPERTIES.values() if known.stock}
    known = (PROPERTIES | stocks).get(re.sub(r"[ _]", "-", name.strip().casefold()))
    return known or _free(name.strip(), (unit or "").strip(), -_VAST)


def _free(name: str, unit: str, least: float) -> Property:
    unit = units.PERCENT if unit == "%" else unit
    return Property(name, name, {unit: 1}, (least, _VAST), implied=unit)


def named_by(header: str) -> Property | None:
    """The first known property that a column's header names."""
    for known in PROPERTIES.values():
        if known.headers and re.search(rf"(?i)(?<![a-z])({known.headers})(?![a-z])", header):
            return known
    return None


@dataclass(frozen=True)
class Target:
    """A property in one of its units.

    Attributes
    ----------
    depth
        Top and bottom in cm, or None if none was declared.
    name
        The column of the samples that the values came from.
    ignores_stones
        Whether it is a stock that was computed with no coarse fragments. Its label says so.
    """

    property: Property
    unit: str
    depth: Depth | None = None
    name: str = ""
    ignores_stones: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        self.property.scale(self.unit)

    @cached_property
    def symbol(self) -> str:
        """The unit as it is printed after a number."""
        return units.symbol(self.unit) or "units"

    @cached_property
    def label(self) -> str:
        """Such as "SOC at 0–30 cm (%)"."""
        depth = f" at {depth_label(self.depth)}" if self.depth else ""
        unit = "" if self.unit in ("", self.property.label) else f" ({self.symbol})"
        stones = ", not corrected for stones" if self.ignores_stones else ""
        return f"{self.property.label}{depth}{unit}{stones}"

    @cached_property
    def valid(self) -> tuple[float, float]:
        """The least and the most that soil can have, in this unit."""
        least, most = (bound / self.property.scale(self.unit) for bound in self.property.valid)
        return least, most

    def at(self, depth: Depth | None) -> "Target":
        """The same at another depth, or at none in particular."""
        return replace(self, depth=depth)

    def bounded_by(self, values: "Float64") -> "Target":
        """This target, with a floor for a property that has none of its own.

        It is 0 unless some value is negative, and then too far below them all to matter.
        """
        if self.property.valid[0] > -_VAST:
            return self
        known = values[values > -_VAST]
        lowest, highest = float(known.min(initial=0)), float(known.max(initial=0))
        least = lowest and 2 * lowest - highest
        return replace(self, property=_free(self.property.name, self.unit, least))

    def as_dict(self) -> dict[str, Any]:
        """The target as plain JSON values, which describe in full a property that is not known."""
        plain: dict[str, Any] = {"name": self.name, "unit": self.unit, "depth": self.depth}
        if self.ignores_stones:
            plain["ignores_stones"] = True
        measured = self.property
        is_free = measured.name not in PROPERTIES and not measured.summable
        return (
            plain | {"property": measured.name} | ({"least": measured.valid[0]} if is_free else {})
        )

    def to_json(self) -> dict[str, Any]:
        """:meth:`as_dict`, with a list for the depth."""
        return to_json(self.as_dict())

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Target":
        """The checked inverse of :meth:`as_dict`. Models of format 1 name no property."""
        unit, depth = stored["unit"], stored.get("depth")
        carbon = SOC_STOCK if unit in SOC_STOCK.units else SOC
        name = str(stored.get("property", carbon.name))
        is_free = "least" in stored
        found = _free(name, unit, float(stored["least"])) if is_free else find_property(name, unit)
        if unit not in found.units:
            raise ValueError(f"its unit is {unit!r}")
        if depth is not None:
            top, bottom = map(float, depth)
            depth = top, bottom
        return cls(found, unit, depth, str(stored["name"]), bool(stored.get("ignores_stones")))
