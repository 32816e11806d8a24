"""The commands that fit, compare and validate mapping models."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from geosoc.commands import shared
from geosoc.commands.samples import (
    UNIT,
    ProfileOptions,
    SampleOptions,
    TableOptions,
    organic_matter,
    samples,
)
from geosoc.commands.shared import (
    GLOB,
    ComputeOptions,
    DistributionOptions,
    OverwriteOptions,
    SeedOptions,
)
from geosoc.core import limits
from geosoc.core.kinds import (
    COLUMN,
    Choice,
    Input,
    Number,
    Output,
    Pairs,
    Several,
    Text,
    choice,
    integer,
    several,
)
from geosoc.core.options import Options, argument, option

if TYPE_CHECKING:
    from pathlib import Path

    from geosoc.core.each_depth import DepthResults
    from geosoc.io.tables import TableSource
    from geosoc.models import DepthModels, Model, ModelSource
    from geosoc.stack.store import StackSource
    from geosoc.workflows.compare_models.results import Comparison
    from geosoc.workflows.predict_points import PointPredictions

LEARNER = Choice("LEARNER", "geosoc.learning.learners:LEARNERS", protocol="fit")
SELECTION = Text("METHODS", words=("significance", "spearman", "vif", "boruta"))


@dataclass(frozen=True)
class Learners(Several):
    """Several learners, whose names may also be joined by commas."""

    def read(self, texts: Sequence[str]) -> tuple[Any, ...]:
        return self.check(texts)

    def check(self, value: Any) -> tuple[Any, ...]:
        # A forest is iterable, yet it is one learner.
        is_list = isinstance(value, Iterable) and not isinstance(value, str)
        given = value if is_list and not hasattr(value, "fit") else [value]
        parts = (one.split(",") if isinstance(one, str) else [one] for one in given)
        return tuple(self.each.check(one) for part in parts for one in part)


def validation_scheme(*words: str) -> Choice:
    """``--cv``: one of these words or, in Python, a scikit-learn splitter."""
    return Choice("|".join(words), words, protocol="split")


def model_output() -> Any:
    """The model file that a command writes."""
    help = "The model. NAME.cv.csv is written beside it."
    return shared.output(Output("NAME.geosoc", "model"), help, None)


@dataclass(frozen=True, kw_only=True)
class LayerOptions(Options):
    include: Sequence[str] = option(several(GLOB), "Use only these layers.", ())
    exclude: Sequence[str] = option(several(GLOB), "Leave these layers out.", ())
    new_sites: bool = shared.new_sites("any layer")


@dataclass(frozen=True, kw_only=True)
class FittingOptions(SeedOptions):
    param: Mapping[str, Any] = option(Pairs("KEY=VALUE"), "Set a parameter of the learner.", {})
    tune: int = option(
        integer("TRIALS", 0, limits.TUNING_TRIALS),
        "Tune the parameters with this many trials, inside each fold.",
        0,
    )
    folds: int = option(integer(), "The number of folds.", 5)
    fold_column: str | None = option(COLUMN, "Use your own folds, named in this column.", None)


@dataclass(frozen=True, kw_only=True)
class StudyOptions(LayerOptions, FittingOptions):
    """The options of a mapping model that hold for any learner."""

    point_covariate: Sequence[str] = option(
        several(COLUMN),
        "Also learn from this column of the samples, such as clay. Only rainfall-map can map such "
        "a model.",
        (),
    )
    point_classes: Sequence[str] = option(
        several(COLUMN), "The same, for a column of classes that are coded as numbers.", ()
    )
    layer_model: Sequence[ModelSource] = option(
        several(Input("MODEL", "model")),
        "The model of a layer that geosoc predicted [default: look beside the stack and the "
        "output].",
        (),
    )
    preset: str = option(
        choice("default", "published"), "Use the parameters of the published study.", "default"
    )
    transform: str = option(
        choice("none", "log1p"),
        "Learn a logarithm, as of 1 + SOC %. Predictions are still means, in the samples' unit.",
        "none",
    )
    screen_sd: float | None = option(
        Number("SD", 1, 1000),
        "Do not fit to samples beyond so many SDs of the mean, such as 2. They are scored.",
        None,
    )
    cv: Any = option(
        validation_scheme("spatial", "random", "holdout"),
        "Folds that mimic the map (kNNDM), random folds, or an 80/20 holdout.",
        "spatial",
    )


@dataclass(frozen=True)
class TrainOptions(SampleOptions, StudyOptions, ComputeOptions):
    r"""Fit and validate a model of SOC or another property.

    The scores come from samples that the model did not see: selection, tuning, fitting and the
    calibration of intervals all run inside each fold.

    Example:
      geosoc train samples.csv --stack stack.zarr --target soc \
        --unit percent --depth 0-30 -o model.geosoc
    """

    result: ClassVar[Model | DepthModels]
    samples: TableSource = samples()
    stack: StackSource = shared.stack()
    output: str | Path | None = model_output()
    _: KW_ONLY
    model: Any = option(LEARNER, "The learner.", "auto")
    select: str = option(
        SELECTION,
        "Select covariates by significance[:0.05], spearman[:0.9], vif[:5] or boruta, or by "
        "several in turn, joined by commas.",
        "none",
    )


@dataclass(frozen=True)
class CompareModelsOptions(SampleOptions, StudyOptions, ComputeOptions):
    r"""Compare learners and sets of covariates.

    All are validated on the same folds. With --preset published and --cv holdout, this is the
    study of the Western Lowlands of Eritrea.

    Give one learner a parameter as in --param rf.max_depth=3.

    Example:
      geosoc compare-models samples.csv --stack stack.zarr \
        --target soc --unit percent -o comparison
    """

    result: ClassVar[Comparison | DepthResults[Comparison]]
    samples: TableSource = samples()
    stack: StackSource = shared.stack()
    output: str | Path | None = shared.output(
        Output("FOLDER", "folder"),
        "The folder for the table, the figures and each learner's best model.",
        None,
    )
    _: KW_ONLY
    model: Sequence[Any] = option(
        Learners(LEARNER.metavar, LEARNER),
        "A learner to compare [default: mlr, pls, cubist, rf, gb and xgboost].",
        (),
    )
    select: Sequence[str] = option(
        several(SELECTION),
        "A set of covariates, selected as by train [default: the significance screen alone, with "
        "spearman:0.9, with spearman:0.7 and with boruta].",
        (),
    )


@dataclass(frozen=True)
class PredictOptions(TableOptions, ProfileOptions, DistributionOptions, OverwriteOptions):
    r"""Predict at points, and validate a model.

    Each point gets the mean, the 90 % bounds, and whether it is inside the area of applicability.
    If the points have observed values, the model is scored against it. Horizons are harmonised to
    the model's depth.

    Example:
      geosoc predict model.geosoc new_sites.csv --stack stack.zarr \
        -o predicted.csv
    """

    result: ClassVar[PointPredictions | DepthResults[PointPredictions]]
    model: ModelSource = shared.model()
    points: TableSource = argument(Input("POINTS", "table"), "A table of the points.")
    output: str | Path | None = shared.output(
        Output("FILE.csv", "table"), "The predictions, beside the points' own columns.", None
    )
    _: KW_ONLY
    stack: StackSource | None = shared.stack(
        "A stack from build-stack. Without it, the points need a column for each input.", None
    )
    target: str | None = option(
        COLUMN, "Observations to validate against [default: a column named as in training].", None
    )
    unit: str | None = option(
        UNIT,
        "The unit of that column [default: as in training, for a column of the same name].",
        None,
    )
    organic_matter: bool = organic_matter()
    new_sites: bool = shared.new_sites("the model")
