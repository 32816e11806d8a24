"""The units of soil properties as people write them, and the comparison of layers' units."""

import re
import unicodedata

PERCENT = "percent"
G_PER_KG = "g/kg"
MG_PER_KG = "mg/kg"
FRACTION = "fraction"
STOCK = "t/ha"
#: A metric tonne and a short ton of 2,000 pounds. A header's "tons/acre" may be either.
TONNE_PER_ACRE, US_TON_PER_ACRE = "tonne/acre", "us-ton/acre"
HECTARES_PER_ACRE, _KG_PER_POUND = 0.40468564224, 0.45359237
#: The size of each unit of stocks, in t/ha.
STOCKS = {
    STOCK: 1,
    "kg/m2": 10,
    "g/m2": 0.01,
    "kg/ha": 0.001,
    TONNE_PER_ACRE: 1 / HECTARES_PER_ACRE,
    US_TON_PER_ACRE: 2 * _KG_PER_POUND / HECTARES_PER_ACRE,
    "kg/acre": 0.001 / HECTARES_PER_ACRE,
    "lb/acre": 0.001 * _KG_PER_POUND / HECTARES_PER_ACRE,
}
#: The units in which carbon is also given as carbon dioxide, with their names then.
AS_CO2 = {
    unit: unit.replace("/", "-CO2/") for unit in (STOCK, "kg/m2", TONNE_PER_ACRE, US_TON_PER_ACRE)
}
CARBON_IN_CO2 = 12 / 44
NAMES_CO2 = re.compile("(?i)co[2₂]")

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
_ANOTHER = "another unit"
_ACRE = rf"{_PER}ac(res?)?"
_CO2 = re.compile(r"[ _-]?co2([ _-]?eq?(?![a-z]))?")
_IN_LABORATORIES = {
    PERCENT: r"pct|perc(ent(age)?)?|g ?/ ?100 ?g|dag ?/ ?kg",
    G_PER_KG: rf"g{_PER}kg|mg ?[cn]? ?/ ?g|p(er|ro|our|or).?mil+e?",
    MG_PER_KG: rf"mg{_PER}kg|ppm|[uμ]g ?/ ?g",
    "mg/100g": rf"mg{_PER}100 ?g",
    "cmolc/kg": rf"cmol[ (+)c_]*{_PER}kg|meq?{_PER}100 ?g",
    "mmolc/kg": rf"(mmol[ (+)c_]*|meq){_PER}kg",
    "g/cm3": rf"g{_PER}(cm.?3|cc|ml)|kg{_PER}(dm.?3|l)|(t|mg){_PER}m.?3",
    "kg/m3": rf"kg{_PER}m.?3",
    "cg/cm3": rf"cg{_PER}cm.?3",
    "kN/m3": rf"kn{_PER}m.?3",
    FRACTION: r"\Afraction[ _]?(of[ _]?)?(organic|carbon|s?o?c(?![a-z]))\w*|(mass[ _]?)fraction"
    r"|\Afraction\Z|g ?[cn]? ?/ ?g|kg ?[cn]? ?/ ?kg|g g-1|kg kg-1",
    STOCK: rf"(t|mg|tonnes?|tons?){_PER}ha",
    "kg/m2": rf"kg{_PER}m.?2",
    "g/m2": rf"g{_PER}m.?2",
    "kg/ha": rf"kg{_PER}ha",
    US_TON_PER_ACRE: rf"(?<!metric.)(t|tons?){_ACRE}",
    TONNE_PER_ACRE: rf"(?<!us.)(?<!short.)(m?t|mg|tons?|tonnes?){_ACRE}",
    "kg/acre": rf"kg{_ACRE}",
    "lb/acre": rf"(lbs?|pounds?){_ACRE}",
    _ANOTHER: rf"[cd]g ?[cn]? ?/ ?kg|g{_PER}cm.?2|lbs?{_PER}ft.?3|per.?acre"
    # Per volume of soil, in a unit that is none of a density above.
    rf"|(m?g|[cm]?molc?|meq)({_PER}dm.?3|[ /_]+(per.?)?l)|mg{_PER}(cm.?3|ml)|g{_PER}m.?3",
}
_SIGNS = str.maketrans({"%": " percent ", "‰": " g/kg "})
_SYMBOLS = {PERCENT: "%", "g/cm3": "g/cm³", "kg/m3": "kg/m³", "cg/cm3": "cg/cm³"}
_BETWEEN = r"(?:[ _.]*/[ _.]*|[ _.]+(?:per[ _.]+)?)"
_MASS = r"(?:100[ _]?)?k?g"
_RATIOS = [
    re.compile(rf"(?<![a-z])({above}){_BETWEEN}({below})(?![a-z]|{_BETWEEN}{_MASS}(?![a-z]))")
    for above, below in (
        ("(?:da|[kmcduμ])?g", _MASS),
        ("[cd]?m3", "(?:100[ _]?)?[cd]?m3"),
        *((letter, letter) for letter in "wvm"),
    )
]
_JOINED = re.compile(r"(?<=[a-z])(?=pct|percent|permil|kg\W?m-?3|cg\W?cm-?3)")
#: The ways to name a share of the mass and of the volume, by the share's unit.
_SHARES = {
    PERCENT: (PERCENT, "cm3/100cm3"),
    "permille": (G_PER_KG, "cm3/dm3|dm3/m3"),
    FRACTION: (FRACTION, r"([cd]?m3)/\1"),
}


def spelt_out(text: str) -> str:
    """A text in lower case, with a slash in each ratio, so that "g_kg" becomes "g/kg"."""
    plain = _JOINED.sub(" ", unicodedata.normalize("NFKC", text).casefold().replace("−", "-"))
    for ratio in _RATIOS:
        plain = ratio.sub(lambda m: f"{m[1]}/{re.sub('[ _]', '', m[2])}", plain)
    return plain


def share_in(text: str) -> str | None:
    """The unit of a share of the mass or the volume that a text names, such as "permille"."""
    plain, named = spelt_out(text), named_in(text)
    for share, (of_mass, of_volume) in _SHARES.items():
        if of_mass in named or re.search(rf"(?<![a-z])(?:{of_volume})", plain):
            return share
    return None


def named_in(text: str) -> list[str]:
    """The units of a laboratory that a text such as a column's header names."""
    spellings = _IN_LABORATORIES.items()
    plain, is_co2 = _CO2.subn("", spelt_out(text).translate(_SIGNS))
    found = [u for u, spelt in spellings if re.search(rf"(?<![a-z])({spelt})(?![a-z])", plain)]
    return [AS_CO2.get(u, _ANOTHER) if is_co2 and u in STOCKS else u for u in found]


def without_units(text: str) -> str:
    """A text in lower case, with a space in the place of each unit that :func:`named_in` knows."""
    spelt = "|".join(_IN_LABORATORIES.values())
    return re.sub(rf"(?<![a-z])({spelt})(?![a-z])", " ", _CO2.sub("", spelt_out(text)))


def is_unknown_ratio(text: str) -> bool:
    """Whether a text looks like a unit, such as "oz/yd3", yet names none that is known."""
    return bool(re.fullmatch(r"[^\W\d]{1,4} ?/ ?\d* ?[^\W\d]{1,4}\d?", text)) and not (
        named_in(text) or text.casefold() in ("w/w", "m/m", "v/v")
    )


def squared(symbol: str) -> str:
    """The unit of a variance, such as "%²" or "(g/kg)²"."""
    return f"{symbol}²" if len(symbol) == 1 else f"({symbol or 'units'})²"


def symbol(unit: str) -> str:
    """The unit as it is printed after a number."""
    return _SYMBOLS.get(unit, unit)


def canonical(unit: str) -> str:
    """One spelling for each common unit, so that 'Metres' compares equal to 'm'."""
    folded = unit.strip().casefold()
    return _CANONICAL.get(folded, folded)
