"""The commands that make maps, and those that read them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from geosoc.commands import shared
from geosoc.commands.shared import (
    AREA,
    ComputeOptions,
    DistributionOptions,
    RegionOptions,
    SeedOptions,
)
from geosoc.core.errors import OptionError
from geosoc.core.kinds import Flag, Input, Output, Pairs, Text, choice, integer, several
from geosoc.core.options import option

if TYPE_CHECKING:
    from pathlib import Path

    from geosoc.core.each_depth import DepthResults
    from geosoc.io.vectors import Polygons
    from geosoc.maps.fao import FaoExport
    from geosoc.maps.given_map import MapSource
    from geosoc.maps.prediction import PredictionMaps
    from geosoc.maps.rainfall import RainfallMaps
    from geosoc.maps.shap.workflow import ShapMaps
    from geosoc.maps.soilgrids.workflow import SoilGridsComparison
    from geosoc.maps.zonal.result import ZonalStatistics
    from geosoc.models import ModelSource
    from geosoc.stack.store import StackSource


def _model_map() -> Any:
    return option(Input("soc.tif", "raster"), "The model's map, or a clip that keeps its pixels.")


def _own_stack() -> Any:
    return shared.stack("The stack that the map was made from [default: look for it].", None)


@dataclass(frozen=True)
class PredictMapOptions(DistributionOptions, RegionOptions, ComputeOptions):
    """Map a model's predictions, styled for QGIS.

    Beside soc.tif go soc_p05.tif and soc_p95.tif, which bound the 90 % interval, and
    soc_applicability.tif, which shows where the land is unlike the samples. A model of several
    depths gives soc_0-5cm.tif and so on. An interrupted run resumes when you run it again.

    Examples:
      geosoc predict-map soc.geosoc --stack stack.zarr -o soc.tif
      geosoc predict-map soc.geosoc --stack stack.zarr --sd --below 1.5 -o soc.tif
    """

    result: ClassVar[PredictionMaps]
    model: ModelSource = shared.model()
    stack: StackSource = shared.stack()
    output: str | Path = shared.output(Output("soc.tif", "map"), "The map to make.")
    _: KW_ONLY
    mean_only: bool = option(Flag(), "Make neither the bounds nor applicability.", False)


@dataclass(frozen=True)
class ShapMapOptions(RegionOptions, ComputeOptions):
    """Map how much each input raises or lowers the prediction.

    shap.tif has a band of SHAP values for each input, and a base band; together they add up to
    the map from predict-map. Beside it go shap_groups.tif, shap_dominant.tif and the figure
    shap.png. The values are exact, except for Cubist and SVR. An interrupted run resumes when you
    run it again.

    Example:
      geosoc shap-map soc.geosoc --stack stack.zarr -o shap.tif
    """

    result: ClassVar[ShapMaps | DepthResults[ShapMaps]]
    model: ModelSource = shared.model()
    stack: StackSource = shared.stack()
    output: str | Path = shared.output(Output("shap.tif", "map"), "The map to make.")
    _: KW_ONLY
    every: int | None = option(
        integer(),
        "Explain one pixel in N x N, on a coarser grid "
        "[default: 1 up to 10 million pixels, or 25,000 for Cubist and SVR; then enough to leave "
        "that many].",
        None,
    )


@dataclass(frozen=True)
class RainfallMapOptions(RegionOptions, ComputeOptions):
    """Map predictions as a quadratic of rainfall.

    This also maps a model whose covariates are known only at the samples. Beyond the sampled
    rainfall, the curve is held at its end value.

    Examples:
      geosoc rainfall-map soc.geosoc --stack stack.zarr -o soc_rainfall.tif
      geosoc rainfall-map comparison --stack stack.zarr -o soc_rainfall.tif
    """

    result: ClassVar[RainfallMaps | DepthResults[RainfallMaps]]
    model: ModelSource = shared.model(
        "A model, or a folder from compare-models, which gives a map for each learner."
    )
    stack: StackSource = shared.stack()
    output: str | Path = shared.output(
        Output("soc_rainfall.tif", "map"), "The map to make. Its equation and plot go beside it."
    )
    _: KW_ONLY
    rainfall: str = option(
        Text("LAYER", "layer"), "The rainfall layer.", "rainfall", advanced=False
    )


@dataclass(frozen=True)
class CompareSoilGridsOptions(ComputeOptions):
    r"""Compare a model and its map with SoilGrids 2.0.

    SoilGrids' depth intervals are weighted to match the model's depth, and must cover it.
    Without --soilgrids, this downloads what it needs from ISRIC.

    Example:
      geosoc compare-soilgrids soc.geosoc --map soc.tif -o soilgrids \
        --soilgrids "downloads/soc_*cm_mean.tif"
    """

    result: ClassVar[SoilGridsComparison | DepthResults[SoilGridsComparison]]
    model: ModelSource = shared.model()
    map: MapSource = _model_map()
    output: str | Path = shared.output(
        Output("FOLDER", "folder"), "Where the maps, tables and figures go."
    )
    _: KW_ONLY
    soilgrids: Sequence[str | Path] = option(
        several(Input("FILE", "raster", plain=False)),
        "SoilGrids files as downloaded, or a folder or glob of them [default: fetch from ISRIC].",
        (),
        advanced=False,
    )
    stack: StackSource | None = _own_stack()


@dataclass(frozen=True)
class ZonalOptions(SeedOptions, ComputeOptions):
    """Give areas, means and total stocks by zone.

    Areas are true areas, with parts of pixels. The 90 % intervals allow for errors that are
    correlated in space. A zone that lies mostly outside the area of applicability gets none.
    A model of several depths gives each depth, and their sums from the top down. A map of a
    probability gives the expected area.

    Examples:
      geosoc zonal stock.geosoc --map stock.tif --zones districts.gpkg:name -o districts
      geosoc zonal soc.geosoc --map soc.tif --zones land_cover.tif -o by_cover
      geosoc zonal soc.geosoc --map soc_below_1.5.tif --zones districts.gpkg:name -o poor
    """

    result: ClassVar[ZonalStatistics]
    model: ModelSource = shared.model()
    map: MapSource = _model_map()
    output: str | Path | None = shared.output(
        Output("FOLDER", "folder"), "Where zonal.csv and zonal.gpkg go.", None
    )
    _: KW_ONLY
    zones: Any = option(
        Input("FILE[:COLUMN]", "area", plain=False, or_layer=True),
        "Polygons and their column of names, a raster of classes, or a class layer of the stack.",
        None,
        advanced=False,
    )
    legend: Any = option(
        Input("TABLE", "table", plain=False), "The labels of a raster's classes.", None
    )
    region: Polygons | None = option(
        AREA, "The area to sum up [default: where the stack has data].", None
    )
    stack: StackSource | None = _own_stack()
    ignore_datum: bool = shared.ignore_datum()


@dataclass(frozen=True)
class ExportFaoOptions(ComputeOptions):
    r"""Export a map and its SD for FAO's GSOCmap or GSNmap.

    The files have the product's grid, units and names, and a metadata sheet goes beside them.
    Adjoining depths are joined into those of the product.

    Example:
      geosoc export-fao stock.geosoc --map stock.tif \
        --product gsocmap --country MKD -o fao
    """

    result: ClassVar[FaoExport]
    model: ModelSource = shared.model()
    map: MapSource = _model_map()
    output: str | Path = shared.output(Output("FOLDER", "folder"), "Where the files go.")
    _: KW_ONLY
    product: str = option(
        choice("gsocmap", "gsnmap"), "GSOCmap takes the SOC stock, and GSNmap the properties."
    )
    country: str = option(Text("ISO3"), "The country's code of three letters.")
    cropland: Polygons | None = option(
        AREA, "Keep only these polygons, or a raster's cells that are not 0.", None, advanced=False
    )
    metadata: Mapping[str, Any] = option(
        Pairs("FIELD=TEXT"), "A line for the sheet, such as Institute=... or Contact=....", {}
    )
    stack: StackSource | None = _own_stack()

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "country", self.country.strip().upper())
        if not re.fullmatch("[A-Z]{3}", self.country):
            raise OptionError(f"--country takes an ISO code such as KEN, not '{self.country}'.")
