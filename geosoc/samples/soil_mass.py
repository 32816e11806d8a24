"""Stocks on equivalent soil mass, which compaction and loosening do not change."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import PchipInterpolator

from geosoc.core.arrays import Float64


@dataclass(frozen=True, eq=False)
class MassCurve:
    """A core's cumulative fine earth and stock in t/ha, at each boundary of its layers."""

    depths: Float64
    masses: Float64
    stocks: Float64
    on_rock: bool = False

    @classmethod
    def of(
        cls, top: Float64, bottom: Float64, mass: Float64, stock: Float64, on_rock: bool = False
    ) -> "MassCurve":
        """From layers in order, with their amounts per cm. Those beside a gap each fill half."""
        depths = np.concatenate([top[:1], (bottom[:-1] + top[1:]) / 2, bottom[-1:]])
        masses, stocks = (np.append(0, np.cumsum(each * np.diff(depths))) for each in (mass, stock))
        return cls(depths, masses, stocks, on_rock)

    def mass_above(self, depth: float) -> float:
        """The fine earth above a depth."""
        return float(np.interp(depth, self.depths, self.masses))

    def stock_in(self, mass: float) -> float:
        """The stock in so much of the uppermost fine earth, by a monotone spline."""
        if mass >= self.masses[-1]:
            return float(self.stocks[-1])
        return float(self._spline(mass)) if mass else 0.0

    @cached_property
    def _spline(self) -> PchipInterpolator:
        # A layer of nothing but stones adds no mass.
        masses, first = np.unique(self.masses, return_index=True)
        return PchipInterpolator(masses, self.stocks[first])


def heaviest(cores: Iterable[MassCurve], depth: float) -> float:
    """The greatest mass above a depth, which is the reference if every core holds as much."""
    return max(core.mass_above(depth) for core in cores)


def common_mass(cores: Iterable[MassCurve]) -> float:
    """The greatest mass that can be read from every core. One on rock holds all that there is."""
    return min((float(core.masses[-1]) for core in cores if not core.on_rock), default=np.inf)
