"""A zone's figures in words and in the cells of tables."""

import math

import pandas as pd

from geosoc.present.numbers import fixed, number, percent
from geosoc.zones.statistics import ENDS


def outside_share(zone: pd.Series) -> float:
    """The share of the mapped land that lies outside the area of applicability."""
    return zone.get("outside_applicability_ha", math.nan) / (zone["mapped_ha"] or math.nan)


def outside_text(zone: pd.Series) -> str:
    """:func:`outside_share` as a cell."""
    share = outside_share(zone)
    return "unknown" if zone["mapped_ha"] and math.isnan(share) else percent(share)


def samples_header(region: pd.Series) -> list[str]:
    """The header of :func:`samples_cell`."""
    return ["Samples"] if "samples" in region else []


def samples_cell(zone: pd.Series) -> list[str]:
    """The number of samples in a zone, or no cell for a stored result that lacks it."""
    return [f"{zone['samples']:,}"] if "samples" in zone else []


def mass_unit(region: pd.Series) -> tuple[float, str]:
    """The unit of mass that suits the whole region's total: its size in tonnes, and its symbol."""
    units = ((1e6, "Mt"), (1e3, "kt"))
    return next((unit for unit in units if region["total_t"] >= 10 * unit[0]), (1, "t"))


def totals(zone: pd.Series, region: pd.Series) -> tuple[list[float], str]:
    """A zone's total and its bounds, in the unit of mass that suits the whole region."""
    tonnes, mass = mass_unit(region)
    return [zone[f"total{end}_t"] / tonnes for end in ENDS], mass


def area_text(zone: pd.Series, column: str) -> str:
    """One of a zone's areas, in hectares."""
    return fixed(zone[column], 0 if zone["area_ha"] >= 100 else 2)


def hectares_text(hectares: float) -> str:
    """An area for a short report's table: in whole hectares, unless it is small."""
    return number(hectares, 2) if 0 < hectares < 10 else fixed(hectares, 0)


def land_text(hectares: float) -> str:
    """An area for a sentence, with its unit."""
    return f"{number(hectares / 100)} km²" if hectares >= 100_000 else f"{number(hectares)} ha"


def span_text(low: float, high: float) -> str:
    """Two bounds as a cell."""
    return f"{number(low)} to {number(high)}" if math.isfinite(low) else "–"


def interval_text(low: float, high: float) -> str:
    """Two bounds for a sentence."""
    return f"90 % interval {span_text(low, high)}" if math.isfinite(low) else "with no interval"
