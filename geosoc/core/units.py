"""The units of soil properties as people write them, and the comparison of layers' units."""

import re
import unicodedata

PERCENT = "percent"
G_PER_KG = "g/kg"
MG_PER_KG = "mg/kg"
FRACTION = "fraction"
STOCK = "t/ha"

#: Organic matter per unit of organic carbon (van Bemmelen's factor).
ORGANIC_MATTER_FACTOR = 1.724

_SPELLINGS = {
    "m": ("meter", "meters", "metre", "metres"),
    "cm": ("centimeter", "centimeters", "centimetre", "centimetres"),
    "mm": ("millimeter", "millimeters", "millimetre", "millimetres"),
    "km": ("kilometer", "kilometers", "kilometre", "kilometres"),
    "ft": ("foot", "feet"),
    "°c": ("degc", "deg c", "celsius", "degrees celsius", "degree_celsius"),
    "k": ("kelvin",),
    "degrees": ("degree", "deg", "°"),
    "percent": ("%",),
}
_CANONICAL = {other: unit for unit, others in _SPELLINGS.items() for other in others}

# Per an amount: a slash, a word or a space, after any symbol of the element.
_PER = r" ?[cnpk]?[ /_.·]*(per.?)?"
_IN_LABORATORIES = {
    PERCENT: r"pct|perc(ent)?|g ?/ ?100 ?g|dag ?/ ?kg",
    G_PER_KG: rf"g{_PER}kg|mg ?[cn]? ?/ ?g|p(er|ro|our|or).?mil+e?",
    MG_PER_KG: rf"mg{_PER}kg|ppm|[uμ]g ?/ ?g",
    "mg/100g": rf"mg{_PER}100 ?g",
    "cmolc/kg": rf"cmol[ (+)c_]*{_PER}kg|meq?{_PER}100 ?g",
    "mmolc/kg": rf"(mmol[ (+)c_]*|meq){_PER}kg",
    "g/cm3": rf"g{_PER}(cm.?3|cc)|kg{_PER}dm.?3|(t|mg){_PER}m.?3",
    "kg/m3": rf"kg{_PER}m.?3",
    "cg/cm3": rf"cg{_PER}cm.?3",
    FRACTION: r"\Afraction[ _]?(of[ _]?)?(organic|carbon|s?o?c(?![a-z]))\w*|(mass[ _]?)fraction"
    r"|\Afraction\Z|g ?[cn]? ?/ ?g|kg ?[cn]? ?/ ?kg|g g-1|kg kg-1",
    STOCK: rf"(t|mg|tonnes?|tons?){_PER}ha",
    "kg/m2": rf"kg{_PER}m.?2",
    "another unit": rf"[cd]g ?[cn]? ?/ ?kg|kg{_PER}ha|g{_PER}c?m.?2|lbs?{_PER}ft.?3"
    rf"|(lbs?|kg|mg|t|tons?|tonnes?){_PER}ac(res?)?|per.?acre",
}
_SIGNS = str.maketrans({"%": " percent ", "‰": " g/kg "})
_SYMBOLS = {PERCENT: "%", "g/cm3": "g/cm³", "kg/m3": "kg/m³", "cg/cm3": "cg/cm³"}


def named_in(text: str) -> list[str]:
    """The units of a laboratory that a text such as a column's header names."""
    plain = unicodedata.normalize("NFKC", text).casefold().translate(_SIGNS)
    spellings = _IN_LABORATORIES.items()
    plain = plain.replace("−", "-")
    return [unit for unit, spelt in spellings if re.search(rf"(?<![a-z])({spelt})(?![a-z])", plain)]


def is_unknown_ratio(text: str) -> bool:
    """Whether a text looks like a unit, such as "oz/yd3", yet names none that is known."""
    return bool(re.fullmatch(r"[^\W\d]{1,4} ?/ ?\d* ?[^\W\d]{1,4}\d?", text)) and not (
        named_in(text) or text.casefold() in ("w/w", "m/m", "v/v")
    )


def symbol(unit: str) -> str:
    """The unit as it is printed after a number."""
    return _SYMBOLS.get(unit, unit)


def canonical(unit: str) -> str:
    """One spelling for each common unit, so that 'Metres' compares equal to 'm'."""
    folded = unit.strip().casefold()
    return _CANONICAL.get(folded, folded)
