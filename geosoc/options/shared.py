"""Options that many commands have, so that each has one name and one meaning."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass, replace
from typing import TYPE_CHECKING, Any

from geosoc.core.compute import Compute
from geosoc.core.errors import OptionError
from geosoc.core.target import FRACTIONS
from geosoc.options.kinds import (
    Box,
    Flag,
    Input,
    Instance,
    Number,
    Output,
    Pairs,
    Text,
    choice,
    integer,
    several,
)
from geosoc.options.option import Options, argument, option

if TYPE_CHECKING:
    from geosoc.io.vectors import Polygons

STACK = Input("STACK", "stack")
TABLE = Input("TABLE", "table")
AREA = Input("FILE", "area", plain=False)
GLOB = Text("GLOB", "layer")


def model(help: str = "A model file from `geosoc train`.") -> Any:
    """The model that a command applies."""
    return argument(Input("MODEL", "model"), help)


def new_sites(fitted: str, needs: tuple[str, ...] = ()) -> Any:
    """The answer that samples are not the sites that something was ``fitted`` to."""
    text = (
        f"Confirm that the samples are new sites, even if they lie near the sites that {fitted} "
        f"was fitted to."
    )
    return option(Flag(), text, False, needs=needs)


def stack(
    help: str = "The stack of covariates, from `build-stack`.", default: Any = MISSING
) -> Any:
    """``--stack``."""
    return option(STACK, help, default, advanced=False)


def output(kind: Output, help: str, default: Any = MISSING) -> Any:
    """``-o``. Where its default is None, Python may keep the result without writing it."""
    return option(kind, help, default, advanced=False)


def extrapolate() -> Any:
    """``--extrapolate``."""
    help = (
        "Predict even if a covariate lies wholly outside the range of the samples, or differs "
        "from the values that the model learnt from."
    )
    return option(Flag(), help, False)


def iso_code(country: str) -> str:
    """The value of ``--country``, in capitals."""
    if not re.fullmatch("[A-Z]{3}", code := country.strip().upper()):
        raise OptionError(f"`--country` takes an ISO code such as KEN, not '{code}'.")
    return code


def ignore_datum() -> Any:
    """``--ignore-datum``."""
    return option(
        Flag(),
        "Where a CRS has no known datum, go on without a datum shift. Places may then be a few "
        "hundred metres off.",
        False,
    )


@dataclass(frozen=True, kw_only=True)
class OverwriteOptions(Options):
    overwrite: bool = option(
        Flag(),
        "Replace an earlier output of geosoc. The earlier output is kept until the new one is "
        "complete.",
        False,
        advanced=False,
    )


@dataclass(frozen=True, kw_only=True)
class ComputeOptions(OverwriteOptions):
    """How to run. ``compute`` holds ``workers``, ``scheduler`` and ``chunk`` as one value."""

    workers: int | None = option(
        integer(least=1),
        "The number of threads to use. It never changes the result. Default: one for each core.",
        None,
    )
    scheduler: str | None = option(
        Text("ADDRESS"),
        "The address of a Dask scheduler to run on, such as tcp://127.0.0.1:8786. Default: run on "
        "this machine.",
        None,
    )
    chunk: int | None = option(
        integer("PIXELS", 1),
        "The side of one task in pixels, rounded to whole blocks of 512. It never changes the "
        "result. Default: 512.",
        None,
    )
    compute: Compute = option(
        Instance("", Compute),
        "`--workers`, `--scheduler` and `--chunk` as one value, to pass to several functions.",
        Compute(),
        only="python",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        given = {name: getattr(self, name) for name in vars(self.compute) if self.has(name)}
        object.__setattr__(self, "compute", replace(self.compute, **given))


@dataclass(frozen=True, kw_only=True)
class RegionOptions(Options):
    region: Polygons | None = option(
        AREA,
        "The area to cover, as polygons or a raster. Default: the whole extent of the layers.",
        None,
        advanced=False,
    )
    bbox: Sequence[float] | None = option(
        Box(),
        "The area to cover, as west, south, east and north in degrees of longitude and latitude.",
        None,
    )


@dataclass(frozen=True, kw_only=True)
class DistributionOptions(Options):
    """What to derive from the predictive distribution, besides the 90 % bounds."""

    sd: bool = option(
        Flag(),
        "Also give the standard deviation of the predictive distribution, in the model's unit.",
        False,
    )
    quantile: Sequence[float] = option(
        several(Number("P")),
        "Also give this quantile of the predictive distribution, between 0 and 1, such as 0.5 for "
        "the median.",
        (),
    )
    below: Sequence[float] = option(
        several(Number("VALUE")),
        "Also give the probability that a new sample is below this value, in the model's unit.",
        (),
        advanced=False,
    )
    above: Sequence[float] = option(
        several(Number("VALUE")),
        "Also give the probability that a new sample exceeds this value, in the model's unit.",
        (),
    )


@dataclass(frozen=True, kw_only=True)
class ClosureOptions(Options):
    """The answers to doubts about maps of sand, silt and clay."""

    map_unit: Mapping[str, str] = option(
        Pairs("FRACTION=UNIT"),
        "The unit of the map of sand, silt or clay, as in clay=g/kg: percent, g/kg or fraction. "
        "Default: the unit that the map states, or else that of the other two.",
        {},
    )
    zeros: str | None = option(
        choice("real", "missing"),
        "Whether exactly 0 in a map of sand, silt or clay is real or missing. Default: real, with "
        "a question if such pixels do not add up.",
        None,
    )
    confirm: Sequence[str] = option(
        several(choice("fractions", "sums")),
        "Confirm that the maps of sand, silt and clay are right: 'fractions' if one seems to show "
        "another fraction, and 'sums' if they add up to far from 100 %.",
        (),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.map_unit.keys() - set(FRACTIONS):
            raise OptionError(f"`--map-unit` is for sand, silt or clay, not '{name}'.")


@dataclass(frozen=True, kw_only=True)
class SeedOptions(Options):
    seed: int = option(
        integer(least=0, most=2**31 - 1),
        "The seed of the random numbers. The same seed gives the same result.",
        0,
    )


@dataclass(frozen=True, kw_only=True)
class EarthEngineOptions(Options):
    project: str | None = option(
        Text("ID"), "The id of your Google Cloud project that is registered for Earth Engine.", None
    )


def model_map() -> Any:
    return option(
        Input("soc.tif", "raster"),
        "The model's map from `predict-map`, whole or clipped. A resampled or edited copy is "
        "refused.",
    )


def own_stack() -> Any:
    return stack(
        "The stack that the map was made from. Default: look where the map's tag points, then "
        "beside the map and the model.",
        None,
    )
