"""The options of ``rainfall-map``."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, ClassVar

from geosoc.options import shared
from geosoc.options.kinds import Output, Text
from geosoc.options.links import COMPARISON, MODEL, ON_STACK, Link, Phase
from geosoc.options.option import option
from geosoc.options.shared import ComputeOptions, RegionOptions

if TYPE_CHECKING:
    from pathlib import Path

    from geosoc.commands.rainfall_map.result import RainfallMaps
    from geosoc.models import ModelSource
    from geosoc.present.depth_results import DepthResults
    from geosoc.stack.store import StackSource


@dataclass(frozen=True)
class RainfallMapOptions(RegionOptions, ComputeOptions):
    """Map predictions as a quadratic function of rainfall.

    The curve is fitted to the model's predictions at the samples, so this can map a model whose
    covariates are known only there. Beyond the sampled range of rainfall, the curve is held at its
    end value.

    Examples:
      geosoc rainfall-map soc.geosoc --stack stack.zarr -o soc_rainfall.tif
      geosoc rainfall-map comparison --stack stack.zarr -o soc_rainfall.tif

    Returns:
      The maps that were written, and each curve's equation and R². A model of several depths gives
      one result for each.

    In Python:
      >>> maps = geosoc.rainfall_map(
      ...     "lowlands/results/soc.geosoc", "lowlands/results/stack.zarr", "rain.tif"
      ... )
      >>> maps.output.name
      'rain.tif'
    """

    subject = "maps"
    page = "comparisons"
    tags = "precipitation, climate, curve"
    links = (Link(Phase.MAPS, "soc_rainfall.tif", {"model": (COMPARISON, MODEL), **ON_STACK}),)
    result: ClassVar[RainfallMaps | DepthResults[RainfallMaps]]

    model: ModelSource = shared.model(
        "A model from `geosoc train`, or a folder from `compare-models`, which gives a map for "
        "each learner."
    )
    stack: StackSource = shared.stack()
    output: str | Path = shared.output(
        Output("soc_rainfall.tif", "map"),
        "The GeoTIFF to write. The curve's equation and its plot go beside it.",
    )
    _: KW_ONLY
    rainfall: str = option(
        Text("LAYER", "layer"),
        "The name of the stack's layer of rainfall.",
        "rainfall",
        advanced=False,
    )
    extrapolate: bool = shared.extrapolate()
