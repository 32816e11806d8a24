"""Soil samples with their covariates and their folds, for training and for comparing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from geosoc.core.arrays import Float32, Mask
from geosoc.core.compute import Compute
from geosoc.core.depth import depth_text
from geosoc.core.errors import GeosocError, counted, listing
from geosoc.core.feedback import Caveat, note
from geosoc.core.per_depth import PerDepth
from geosoc.core.questions import asking
from geosoc.core.reasons import Reason
from geosoc.forms.form import Form
from geosoc.forms.own_predict import OwnPredict
from geosoc.grid import LONLAT, transform_points
from geosoc.io.tables import TableSource
from geosoc.learning.applicability import Applicability
from geosoc.learning.features import Encoding, Measurements, importance
from geosoc.learning.learner import Learner
from geosoc.learning.learners import LEARNERS, OwnLearner
from geosoc.learning.recipe import (
    CovariateRecipe,
    CrossValidation,
    Recipe,
    Trained,
    TrainingSet,
    run_fits,
)
from geosoc.learning.selection import Selection, describe_steps, read_steps
from geosoc.models import Model
from geosoc.models.model import new_id
from geosoc.options.fitting import ColumnOptions, MappingOptions, StudyOptions
from geosoc.options.samples import SampleOptions
from geosoc.samples.at_depth import Samples, at_depths
from geosoc.samples.left_out import LeftOut
from geosoc.samples.purpose import Purpose
from geosoc.samples.reading import read_survey, read_tables
from geosoc.samples.survey import UNUSED, Survey
from geosoc.stack.store import Stack, open_stack
from geosoc.training.columns import CovariateColumns
from geosoc.training.fitting import make_record
from geosoc.training.mapped_layers import lone_layer_caveats
from geosoc.training.placing import Placed, on_stack, positions_in, without_stack
from geosoc.training.quality import (
    ERROR_SD,
    is_mixed,
    quality_of,
    scored_error_caveats,
    scored_rows,
)

_ROWS_TO_TRY = 1000


def recipe_of(
    options: StudyOptions, learner: Learner, param: Mapping[str, Any], select: str
) -> Recipe[CovariateRecipe]:
    """The recipe of one learner and one chain of selection."""
    return Recipe(
        CovariateRecipe(learner.axes),
        read_steps(select),
        learner,
        options.transform,
        learner.read(param, options.preset),
        options.tune,
        options.seed,
        options.screen_sd,
    )


@dataclass(frozen=True, eq=False)
class Study:
    """The samples that have every candidate covariate, on which any recipe can be validated.

    Attributes
    ----------
    sites
        ``Model.sites``, without the fitted values.
    mapped
        The map's own values at the samples, for each layer whose values in ``data`` are
        out-of-fold predictions.
    placed
        What all depths share.
    """

    samples: Samples
    data: TrainingSet
    sites: pd.DataFrame
    placed: Placed
    point_covariates: tuple[str, ...]
    settings: dict[str, Any]
    mapped: dict[str, Float32]

    def can_save(self, recipe: Recipe[CovariateRecipe]) -> bool:
        """Whether the recipe's model will have a form. One small fit tells that before the work."""
        if not isinstance(recipe.learner, OwnLearner):
            return True
        self.check_suits(recipe)
        data = self.data
        rows = np.random.default_rng(0).permutation(len(data.observed))[:_ROWS_TO_TRY]
        encoding = Encoding.fit(data.layers, data.measurements.covariates)
        columns = encoding.columns(data.measurements.take(rows))
        weights = data.quality.weight[rows] if data.quality else None

        def fit(learner: Learner) -> Form:
            try:
                named = learner.for_columns(encoding)
                return named.fit(columns, data.observed[rows], {}, recipe.seed, weights)
            except (ValueError, KeyError) as error:
                raise GeosocError(
                    f"{learner.name} cannot be fitted to the columns "
                    f"{listing(encoding.column_names)}: {error}"
                ) from error

        return not isinstance(run_fits(Compute(), fit, [recipe.learner], "Trying")[0], OwnPredict)

    def validation(
        self, recipe: Recipe[CovariateRecipe], selections: Sequence[Selection] = ()
    ) -> CrossValidation:
        """The work of validating a recipe, and of fitting it to all samples."""
        self.check_suits(recipe)
        return CrossValidation(recipe, self.data, selections)

    def model(self, recipe: Recipe[CovariateRecipe], trained: Trained) -> Model:
        """The model that the recipe's :meth:`validation` has trained."""
        data = self.data
        predictor, usable = trained.predictor, recipe.usable(data.observed)
        encoding = predictor.features.encoding
        columns, covariates = encoding.columns(data.measurements), encoding.without_location()
        shares = importance(predictor.form, encoding, columns, recipe.seed)
        as_mapped = replace(
            data.measurements, covariates={**data.measurements.covariates, **self.mapped}
        )
        fitted = predictor.estimate(encoding.columns(as_mapped))
        area = Applicability.fit(
            columns[: covariates.n_columns],
            covariates.column_weights(shares),
            data.folds,
            covariates.is_class,
            usable,
        )
        learner = recipe.learner
        # An estimator's title spells out its parameters.
        given = learner.name if learner.name in LEARNERS else learner.title
        used = {"model": given, "param": recipe.fixed}
        by_input = dict(zip(encoding.groups, shares.tolist(), strict=True))
        of_stack, land = self.placed.layers, self.placed.land
        record = make_record(
            learner.name,
            trained,
            self.settings | used | {"select": describe_steps(recipe.selection or ())},
            by_input,
            self.placed.unused,
            self.samples.left_out_counts,
            *_screening_caveats(usable, recipe.screen),
            *scored_error_caveats(self.samples, trained.validation),
            *lone_layer_caveats(of_stack, data.measurements.covariates, data.observed, by_input),
        )
        record = replace(
            record,
            survey=self.samples.facts,
            pixel_metres=self.placed.pixel_metres,
            land=land.scores(trained, data.measurements) if land else None,
            variogram=trained.variogram,
        )
        names = covariates.names
        return Model(
            **vars(predictor),
            id=new_id(data.target, trained.validation, fitted),
            target=data.target,
            location_crs=self.placed.crs,
            point_covariates=tuple(name for name in names if name in self.point_covariates),
            area=area,
            sites=self.sites.assign(fitted=fitted.mean, **self.samples.readings),
            covariates=pd.DataFrame(data.measurements.covariates, self.sites.index, list(names)),
            validation=trained.validation,
            record=record,
        )

    def check_suits(self, recipe: Recipe[CovariateRecipe]) -> None:
        """Refuse a learner that would have nothing to learn from."""
        if not self.data.layers and not recipe.features.axes:
            raise GeosocError(
                f"The stack has no covariates, and '{recipe.learner.name}' does not use location. "
                "Train with `--model auto`, or add layers with `geosoc build-stack` and `--add`."
            )

    def left_out(self, recipe: Recipe[CovariateRecipe]) -> LeftOut:
        """The rows that were not used, and those that the screen kept from the fit."""
        reason = Reason("screened", "beyond --screen-sd: scored, but not fitted to")
        return self.samples.without(~recipe.usable(self.data.observed), reason).left_out


def read_for_model(
    source: TableSource,
    options: SampleOptions,
    given: ColumnOptions,
    stack: Stack | None,
    fold: str | None = None,
) -> tuple[Survey, list[str]]:
    """A survey with the columns that a model reads, and the names of those that are no covariates.

    The table that ``spectra predict`` writes brings its own measurement errors.
    """
    wanted, error_sd = [], given.error_sd
    if is_mixed(options.as_target()):
        wanted, source = [options.target, "observed", "predicted"], read_tables(source, options)[0]
        if not error_sd and source.without_columns(options.ignore_column).has(ERROR_SD):
            error_sd = ERROR_SD
    covariates = [*given.point_covariate, *given.point_classes]
    purpose = Purpose(wanted, covariates, fold, error_sd, given.weight)
    survey = read_survey(
        source, options, stack, replace(purpose, needs_places=stack is not None or not covariates)
    )
    is_scanned = options.target in ("predicted", "observed") and "unlike_training" in survey.roles
    if options.organic_matter and (wanted or is_scanned):
        raise GeosocError(
            f"'{options.target}' comes from `geosoc spectra predict`, which has already turned any "
            "organic matter into carbon. Leave out `--organic-matter`."
        )
    if survey.roles.get(ERROR_SD) == UNUSED and "unlike_training" not in survey.roles:
        note(f"If column '{ERROR_SD}' holds the samples' errors, add `--error-sd {ERROR_SD}`.")
    return survey, [*wanted, *filter(None, [fold])]


def samples_to_learn(
    given: MappingOptions, stack: Stack | None
) -> tuple[PerDepth[Samples], CovariateColumns]:
    """The samples of each depth. Every question about their tables is asked here, at once."""
    options = given.part(SampleOptions)
    with asking():
        survey, others = read_for_model(given.samples, options, given, stack, given.fold_column)
        columns = CovariateColumns.of(survey, given, given.stack is None, given.exclude)
        samples = at_depths(survey, options, [*columns.names, *others])
        columns.question(samples[0], options.confirm)
    return samples, columns


def read_studies(given: MappingOptions) -> PerDepth[Study]:
    """Read the samples of each depth, join them to any stack, and divide their sites into folds."""
    stack = None if given.stack is None else open_stack(given.stack)
    for known in stack.caveats if stack else ():
        note(known)
    surveys, columns = samples_to_learn(given, stack)
    if stack is None:
        placed = without_stack(surveys, columns, given)
    else:
        placed = on_stack(surveys, columns, stack, given)
    sites, (x, y) = placed.sites, placed.places.T
    longitude, latitude = (
        transform_points(sites.x, sites.y, sites.crs, LONLAT) if placed.crs else (x, y)
    )
    described = {"row": sites.rows, "x": x, "y": y, "longitude": longitude, "latitude": latitude}
    table = pd.DataFrame(described | ({} if sites.ids is None else {"id": sites.ids}))
    survey, options = given.part(SampleOptions), given.part(StudyOptions)
    settings = survey.as_dict() | options.as_dict() | {"unit": survey.as_target().unit}
    settings["error_sd"] = columns.error_sd
    if not placed.crs and settings["cv"] == "spatial":
        settings["cv"] = "random"

    def study(samples: Samples) -> Study:
        at, depth = positions_in(samples, sites), samples.target.depth
        # The columns become layers only now, so that rows left out add no class or spelling.
        own = columns.layers(samples.table)
        covariates = {name: pixels[at] for name, pixels in placed.values.items()}
        covariates |= columns.values(samples.table)
        data = TrainingSet(
            samples.target,
            samples.values,
            Measurements(len(samples), covariates, *((x[at], y[at]) if placed.crs else ())),
            tuple(sorted([*placed.layers, *own], key=lambda layer: layer.name)),
            placed.folds.take(at, scored_rows(samples)),
            quality_of(samples),
        )
        return Study(
            samples,
            data,
            table.iloc[at].reset_index(drop=True),
            placed,
            () if columns.stand_for_layers else columns.names,
            settings | {"depth": depth and depth_text(depth)},
            {name: pixels[at] for name, pixels in placed.mapped.items()},
        )

    return placed.surveys.map(study)


def _screening_caveats(usable: Mask, screen: float | None) -> list[Caveat]:
    if usable.all():
        return []
    text = (
        f"The model is not fitted to {counted(int(np.sum(~usable)), 'sample')} beyond ±{screen:g} "
        "SD of the mean. The scores still include such samples."
    )
    return [Caveat("screened-samples", "scores", text)]
