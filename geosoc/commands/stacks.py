"""The commands that build and export stacks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from geosoc.commands import shared
from geosoc.commands.covariates import CovariateOptions, by_layer
from geosoc.commands.shared import GLOB, STACK, ComputeOptions, RegionOptions
from geosoc.core.kinds import CRS, Flag, Input, Number, Output, integer, several
from geosoc.core.options import argument, option

if TYPE_CHECKING:
    from pathlib import Path

    from geosoc.stack.classes import NotSoil
    from geosoc.stack.dry_run import FetchPlan
    from geosoc.stack.export import Exported
    from geosoc.stack.store import Stack, StackSource


@dataclass(frozen=True, kw_only=True)
class GridOptions(RegionOptions):
    crs: Any = option(CRS, "CRS of the grid, such as EPSG:32633.", None)
    resolution: float | None = option(Number("METRES"), "Size of a pixel.", None, advanced=False)
    like: Any = option(Input("RASTER", "raster", plain=False), "Use this raster's grid.", None)


@dataclass(frozen=True)
class BuildStackOptions(GridOptions, CovariateOptions, ComputeOptions):
    r"""Put covariates on one grid.

    With no grid option, the grid is the DEM's, or else the finest layer's. A contact sheet of all
    layers is saved beside the stack: look at it. An interrupted build resumes when you run it
    again.

    Examples:
      geosoc build-stack --dem dem.tif --layer "rasters/*.tif" \
          --classes geology.gpkg:rock -o stack.zarr
      geosoc build-stack --region area.gpkg --resolution 30 \
          --fetch dem,climate,landsat,soil --months 11-2 -o stack.zarr
    """

    result: ClassVar[Stack]
    output: str | Path = shared.output(Output("STACK.zarr", "stack"), "The stack to make.")
    _: KW_ONLY
    add: bool = option(Flag(), "Add layers to the existing stack, on its grid.", False)
    dry_run: bool = option(
        Flag(), "Only list the scenes and the download's size.", False, only="typed"
    )
    not_soil: NotSoil = by_layer("CLASSES", "Classes to mask, joined by commas, or 'none'.")
    fill_gaps: int = option(integer("PIXELS", 0), "Fill gaps up to this far from a value.", 0)
    ignore_datum: bool = shared.ignore_datum()


@dataclass(frozen=True, kw_only=True)
class PlanFetchOptions(GridOptions, CovariateOptions):
    """List the tiles and scenes that a stack would fetch, with their approximate size.

    It asks the catalogues, and reads no pixels.
    """

    result: ClassVar[FetchPlan]
    add_to: str | Path | None = option(STACK, "A stack whose grid to use.", None)


@dataclass(frozen=True)
class ExportOptions(RegionOptions, ComputeOptions):
    """Write a stack's layers as styled GeoTIFFs.

    Example:
      geosoc export stack.zarr --include slope --include "*_curvature" -o layers
    """

    result: ClassVar[Exported]
    stack: StackSource = argument(STACK, "A stack from build-stack.")
    output: str | Path = shared.output(Output("FOLDER", "folder"), "Where the GeoTIFFs go.")
    _: KW_ONLY
    include: Sequence[str] = option(
        several(GLOB), "Layers to write [default: all].", (), advanced=False
    )
