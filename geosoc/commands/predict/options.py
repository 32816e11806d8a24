"""The options of ``predict``."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, ClassVar

from geosoc.options import shared
from geosoc.options.kinds import COLUMN, Input, Output
from geosoc.options.links import ON_MODEL, Link, Phase
from geosoc.options.option import argument, option
from geosoc.options.samples import UNIT, ProfileOptions, TableOptions, organic_matter
from geosoc.options.shared import DistributionOptions, OverwriteOptions

if TYPE_CHECKING:
    from pathlib import Path

    from geosoc.commands.predict.result import PointPredictions
    from geosoc.io.tables import TableSource
    from geosoc.models import ModelSource
    from geosoc.present.depth_results import DepthResults
    from geosoc.stack.store import StackSource


@dataclass(frozen=True)
class PredictOptions(TableOptions, ProfileOptions, DistributionOptions, OverwriteOptions):
    r"""Predict at points, and validate a model.

    Each point gets the predicted mean, the bounds of the 90 % prediction interval, and whether it
    is inside the area of applicability. If the points have observed values, the model is scored
    against them. Horizons are harmonised to the model's depth.

    Example:
      geosoc predict model.geosoc new_sites.csv --stack stack.zarr \
        -o predicted.csv

    Returns:
      A table of the points and their predictions, and the scores if there are observed values. A
      model of several depths gives one result for each.

    In Python:
      >>> found = geosoc.predict_points(
      ...     "lowlands/results/soc.geosoc", "lowlands/validation.csv",
      ...     stack="lowlands/results/stack.zarr",
      ... )
      >>> found.table[["lower", "predicted", "upper"]].mean().round(1).to_dict()
      {'lower': 0.2, 'predicted': 0.3, 'upper': 0.5}
    """

    subject = "models"
    page = "models"
    tags = "points, validation, accuracy"
    links = (Link(Phase.MODELS, "predictions.csv", ON_MODEL, rehearsed=True),)
    result: ClassVar[PointPredictions | DepthResults[PointPredictions]]

    model: ModelSource = shared.model()
    points: TableSource = argument(
        Input("POINTS", "table"),
        "The table of points to predict at. It may hold observed values, to validate the model.",
    )
    output: str | Path | None = shared.output(
        Output("FILE.csv", "table"),
        "The CSV file to write, with the predictions beside the points' own columns.",
        None,
    )
    _: KW_ONLY
    stack: StackSource | None = shared.stack(
        "The stack that gives the covariates at the points. Without it, the table needs a column "
        "for each input of the model.",
        None,
    )
    target: str | None = option(
        COLUMN,
        "The column of observed values to validate against. Default: a column with the name of "
        "the model's target column.",
        None,
    )
    unit: str | None = option(
        UNIT,
        "The unit of the observed values, such as percent or g/kg. Default: the unit in training, "
        "if the column has the same name as in training.",
        None,
    )
    organic_matter: bool = organic_matter()
    new_sites: bool = shared.new_sites("the model")
    extrapolate: bool = shared.extrapolate()
