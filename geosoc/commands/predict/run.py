"""A model's predictions at the points of a table, and its validation against their values."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from geosoc.commands.predict.options import PredictOptions
from geosoc.commands.predict.result import PointPredictions
from geosoc.core import limits, units
from geosoc.core.arrays import Float64
from geosoc.core.depth import Depth, depth_text
from geosoc.core.errors import GeosocError, listing
from geosoc.core.feedback import note
from geosoc.core.per_depth import PerDepth
from geosoc.core.questions import ask, asking
from geosoc.core.reasons import Reason
from geosoc.core.target import SOC, Target
from geosoc.grid import LONLAT, transform_points
from geosoc.io.outputs import optional_files
from geosoc.io.tables import Table, read_table, write_csv
from geosoc.learning.weights import FEWEST_SCORED
from geosoc.models import DepthModels, Model, load_model
from geosoc.models.points import (
    at_training_places,
    locate_rows,
    predict_rows,
    repeats_training_rows,
    validate_rows,
    with_input_columns,
)
from geosoc.models.ranges import range_question
from geosoc.options.samples import SampleOptions
from geosoc.present.depth_results import DepthResults, result_of
from geosoc.project.rehearsal import Rehearsal
from geosoc.samples.at_depth import at_depths, read_at_depth
from geosoc.samples.depths import depth_columns
from geosoc.samples.left_out import LeftOut, Problems, either, prefixed, write_left_out
from geosoc.samples.points import Points, has_points
from geosoc.samples.purpose import Purpose
from geosoc.samples.reading import read_survey, read_tables
from geosoc.samples.selection import select_rows
from geosoc.stack.store import Stack, open_stack


class _Sites(NamedTuple):
    table: Table
    points: Points | None
    #: In the model's unit, with NaN and a reason in ``unobserved`` where there is none.
    observed: Float64 | None = None
    unobserved: Problems | None = None
    left_out: LeftOut = LeftOut()


def predict_points(options: PredictOptions) -> PointPredictions | DepthResults[PointPredictions]:
    """Predict at the points of a table, and validate the model where they have observations."""
    models = _chosen(load_model(options.model), options.intervals)
    stack = None if options.stack is None else open_stack(options.stack)
    suffixes = (".csv", ".json", ".left_out.csv")
    with optional_files(
        options.output, *suffixes, overwrite=options.overwrite, inputs=options.inputs()
    ) as stage:
        table = read_table(options.points, options.sheet, decimal=options.decimal, suits=has_points)
        limits.check(len(table), limits.SAMPLES, f"rows in {table.name}", "Split the table.")
        with asking():
            read = models.map(lambda m: (m, _read_sites(m, table, stack, options, len(models) > 1)))
        found = read.map(lambda pair: _predict(*pair, stack, options))
        result = result_of(found)
        if stage:
            write_csv(stage.keep(result).table, stage.beside())
            for one, path in found.at_paths(stage.beside(".json")):
                if one.validation:
                    one.write_json(path)
            write_left_out(found.map(lambda one: one.left_out), stage.beside(".left_out.csv"))
    return result


def rehearse(options: PredictOptions, ahead: Rehearsal) -> None:
    """Raise the questions of the observations, read as the project's model will read them."""
    trained = ahead.trained
    if trained is None or trained.stock or len(trained.intervals) > 1:
        return
    if options.stock or options.target:
        return
    of_the_model = ("unit", "organic_matter", "depth")
    own = {name: getattr(options, name) or getattr(trained, name) for name in of_the_model}
    own["confirm"] = _confirmed(options.confirm, trained.organic_matter)
    reading = options.part(SampleOptions, **own, target=trained.target, property=trained.property)
    try:
        tables = read_tables(options.points, reading)
    except GeosocError:  # There are no observations.
        return
    if not tables[-1].missing(reading.target).all():
        with asking():
            columns = [*trained.point_covariate, *trained.point_classes]
            survey = read_survey(tables[0], reading, ahead.stack, Purpose(covariates=columns))
            at_depths(survey, reading)


def _chosen(source: Model | DepthModels, depths: tuple[Depth, ...]) -> PerDepth[Model]:
    """The model of each depth, or of those of ``--depth``."""
    if isinstance(source, DepthModels):
        return PerDepth.asked(depths or source.depths).map(lambda depth: source[depth or 0])
    if source.target.depth and depths not in ((), (source.target.depth,)):
        given = ",".join(map(depth_text, depths))
        raise GeosocError(f"The model predicts {source.target.label}, not `--depth {given}`.")
    return PerDepth({None: source})


def _read_sites(
    model: Model, table: Table, stack: Stack | None, options: PredictOptions, several: bool
) -> _Sites:
    target, unit, settings = options.target, options.unit, model.record.settings
    is_stock = model.target.property.summable
    survey = options.part(
        SampleOptions,
        target=target or model.target.name,
        property=settings.get("property") or (SOC if is_stock else model.target.property).name,
        unit=unit or (settings.get("unit", units.PERCENT) if is_stock else model.target.unit),
        depth=model.target.depth or options.depth,
    )
    is_given = survey.as_target().property.summable
    layered = survey.stock or survey.horizons is not None
    has_column = table.has(survey.target) and not table.missing(survey.target).all()
    observing = bool(target or layered or (has_column and (is_given or not is_stock)))
    if observing and several and survey.horizons is None and not depth_columns(table, survey):
        remedy = (
            f"'{survey.target}' has no depths. To validate on it, say which it is with `--depth`."
        )
        if target or survey.stock:
            raise GeosocError(remedy)
        note(remedy)
        observing = False
    elif observing:
        survey = _like_the_model(_ending_like(model, survey, table), model, unit is not None)
    elif has_column:
        note(f"To validate the model on '{survey.target}', add `--stock` and `--bulk-density`.")
    wanted = [one.name for one in model.encoding.inputs if one not in model.layers or not stack]
    if observing and (layered or depth_columns(table, survey)):
        samples = read_at_depth(table, survey, stack, wanted)
        none = np.full(len(samples), "", object)
        located = Points(samples.x, samples.y, samples.crs, none)
        observed = samples.values * _to_model(samples.target, model)
        return _Sites(samples.table, located, observed, none, samples.left_out)
    [chosen], left_out = select_rows([table], survey)
    points = locate_rows(model, chosen, stack, survey.x, survey.y, survey.crs, survey.angles)
    if not observing:
        return _Sites(chosen, points, left_out=left_out)
    # Every row gets its prediction, so the cores of a site are not averaged.
    read = read_survey(table, survey, stack, Purpose(wanted, needs_places=False))
    values = read.layers.set_index("row")["value"].reindex(chosen.rows).to_numpy()
    reasons = {entry.row: Reason(entry.code, entry.reason) for entry in read.left_out.entries}
    problems = np.array([reasons.get(row, "") for row in chosen.rows.tolist()], object)
    return _Sites(chosen, points, values * _to_model(read.target, model), problems, left_out)


def _to_model(given: Target, model: Model) -> float:
    """The factor from the unit of observations to that of the model."""
    return given.property.scale(given.unit) / given.property.scale(model.target.unit)


def _ending_like(model: Model, survey: SampleOptions, table: Table) -> SampleOptions:
    """Unless told otherwise, the profiles of a stock end on rock or continue as in training."""
    if not survey.stock or survey.ends_on_rock or survey.soil_continues:
        return survey
    if survey.horizons is None and not depth_columns(table, survey):
        return survey
    rock, continues = map(model.record.settings.get, ("ends_on_rock", "soil_continues"))
    if isinstance(rock, str) and rock != "all" and not table.has(rock):
        rock = None
    return replace(survey, ends_on_rock=rock, soil_continues=bool(continues))


def _like_the_model(survey: SampleOptions, model: Model, has_unit: bool) -> SampleOptions:
    """The options that read observations of the very thing that the model predicts."""
    target, settings = model.target, model.record.settings
    if (survey.stock or survey.as_target().property.summable) != target.property.summable:
        remedy = "Leave `--stock` out." if survey.stock else "Add `--stock` and `--bulk-density`."
        raise GeosocError(f"The model predicts {target.label}. {remedy}")
    measured = survey.as_target().property
    has_unit = has_unit or len(measured.units) == 1
    if survey.target.casefold() != target.name.casefold():
        if has_unit:
            return survey
        choices = " or ".join(f"`--unit {unit}`" for unit in measured.units)
        raise GeosocError(f"Give the unit of '{survey.target}': {choices}.")
    organic_matter = survey.organic_matter or bool(settings.get("organic_matter"))
    unit = survey.unit if has_unit else str(settings.get("unit"))
    if not has_unit or organic_matter != survey.organic_matter:
        advice = "" if has_unit else " Otherwise give `--unit`."
        carbon = f"organic {'matter' if organic_matter else 'carbon'}"
        what = carbon if measured == SOC else measured.label
        note(f"Column '{survey.target}' is read as in training: {what} in {unit}.{advice}")
    confirm = _confirmed(survey.confirm, bool(settings.get("organic_matter")))
    return replace(survey, unit=unit, organic_matter=organic_matter, confirm=confirm)


def _confirmed(words: Sequence[str], was_organic_matter: bool) -> tuple[str, ...]:
    """A column that was organic matter in training is so again, whatever its name."""
    return (*words, "matter") if was_organic_matter else tuple(words)


def _predict(
    model: Model, sites: _Sites, stack: Stack | None, options: PredictOptions
) -> PointPredictions:
    frame, places, problems, ranges = predict_rows(model, sites.table, sites.points, stack, options)
    if not (predicted := problems == "").any():
        reasons = listing(f"{reason} ({count:,})" for reason, count in Counter(problems).items())
        raise GeosocError(f"No point of {sites.table.name} can be predicted: {reasons}.")
    if not options.extrapolate:
        # A few points may well lie beside the samples' range.
        is_few, where = predicted.sum() < FEWEST_SCORED, f"at the points of {sites.table.name}"
        remedy = "Check that its unit and scale are those of training."
        if question := range_question([model], ranges, where, remedy, only_far=is_few):
            ask(question)
    frame.insert(0, "row", sites.table.rows)
    validation, shared = None, 0
    if sites.observed is not None and sites.unobserved is not None:
        observed = sites.unobserved == ""
        trained_on = at_training_places(model, places, options.new_sites)
        frame["observed"] = sites.observed
        trained_on |= repeats_training_rows(model, frame, places)
        problems = either(problems, prefixed(sites.unobserved, "not validated: "))
        validation = validate_rows(model, frame, trained_on, sites.table.name, places)
        shared = int(np.sum(predicted & observed & trained_on))
    frame["problem"] = texts = [str(reason) for reason in problems]
    return PointPredictions(
        kind="validation" if validation else "predictions",
        model_id=model.id,
        target=model.target,
        unit=model.target.unit,
        points=len(frame),
        predicted=int(frame["predicted"].notna().sum()),
        outside_applicability=int((frame["applicable"] == 0).sum()),
        problems=dict(Counter(filter(None, texts))) | sites.left_out.counts,
        shared=shared,
        validation=validation.summarised() if validation else None,
        table=_with_inputs(frame, sites),
        left_out=sites.left_out,
    )


def _with_inputs(frame: pd.DataFrame, sites: _Sites) -> pd.DataFrame:
    """Append the place of any geometry, and the input's own columns."""
    table, points = sites.table, sites.points
    if table.geometry is not None and points:
        frame["longitude"], frame["latitude"] = transform_points(
            points.x, points.y, points.crs, LONLAT
        )
    return with_input_columns(frame, table)
