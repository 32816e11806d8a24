"""A model applied to the rows of a table, and scored against what was observed there."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from geosoc.core.arrays import Float64, Mask
from geosoc.core.errors import GeosocError, counted, listing
from geosoc.core.feedback import caveat
from geosoc.core.reasons import Reason
from geosoc.grid import LONLAT, pixel_centres, transform_points
from geosoc.io.tables import Table, read_table
from geosoc.learning.folds import UNTESTED, Folds
from geosoc.learning.validation import Validation
from geosoc.models.ranges import Ranges, sampled_ranges
from geosoc.models.same_sites import SAME_PLACE_METRES, same_sites
from geosoc.models.summaries import VARIABLES, summaries, variables
from geosoc.options.shared import DistributionOptions
from geosoc.samples.left_out import Problems, either
from geosoc.samples.point_covariates import column_values, sampling_problems
from geosoc.samples.points import Points, has_points, read_points
from geosoc.stack.sampling import sample
from geosoc.stack.store import Stack, StackSource, open_stack

if TYPE_CHECKING:
    from geosoc.models.model import Model

_ROWS_AT_ONCE = 65_536
_MOST_REPLICATES = 4
_TOO_FAR = Reason("too-far", "too far from the training samples")


class Places(NamedTuple):
    """The rows' coordinates, each of shape (2, rows): in the model's CRS, and in degrees."""

    in_model_crs: Float64
    lonlat: Float64


class RowPredictions(NamedTuple):
    """For each row: the ``VARIABLES``, its place, and the reason if it has no prediction.

    ``ranges`` has each covariate's least and greatest value among the predicted rows.
    """

    table: pd.DataFrame
    places: Places
    problems: Problems
    ranges: Ranges


def predict_frame(
    model: Model,
    frame: pd.DataFrame,
    *,
    stack: StackSource | None = None,
    x: str | None = None,
    y: str | None = None,
    crs: Any = None,
    **asked: Any,
) -> pd.DataFrame:
    """:meth:`Model.predict` for a DataFrame."""
    table, opened = read_table(frame), None if stack is None else open_stack(stack)
    points = locate_rows(model, table, opened, x, y, crs) if opened or model.encoding.axes else None
    found = predict_rows(model, table, points, opened, DistributionOptions(**asked)).table
    return found.astype({"applicable": "boolean"}).set_axis(frame.index)


def locate_rows(
    model: Model,
    table: Table,
    stack: Stack | None,
    x: str | None,
    y: str | None,
    crs: Any,
    angles: str | None = "decimal",
) -> Points | None:
    """The rows' places, unless the table has none and the model needs none."""
    if stack or model.encoding.axes or x or (model.location_crs and has_points(table)):
        return read_points(table, x, y, crs, stack.grid if stack else None, angles)
    return None


def predict_rows(
    model: Model,
    table: Table,
    points: Points | None,
    stack: Stack | None,
    asked: DistributionOptions,
) -> RowPredictions:
    """Apply a model, taking its layers from the stack if there is one, or else from columns."""
    in_table = [layer for layer in model.encoding.inputs if layer not in model.layers or not stack]
    if absent := [layer.name for layer in in_table if not table.has(layer.name)]:
        remedy = "Add them." if set(absent) & set(model.point_covariates) else "Give `--stack`."
        raise GeosocError(
            f"The model needs columns that {table.name} lacks: {listing(absent)}. {remedy}"
        )
    values = {layer.name: column_values(table, layer) for layer in in_table}
    places, found = np.full((2, len(table)), np.nan), None
    crs = model.location_crs or LONLAT
    if stack and points:
        found = sample(stack.inputs(model.layers), points.x, points.y, points.crs)
        values |= found.values
        places[:] = pixel_centres(stack.grid, found.rows, found.cols, crs)
    elif points:
        places[:] = transform_points(points.x, points.y, points.crs, crs)
    problems = sampling_problems(found, values, len(table))
    if points and (stack or model.encoding.axes):
        problems[~np.isfinite(places).all(axis=0)] = _TOO_FAR
        problems = either(points.problems, problems)
    wanted = summaries(asked, model.target)
    names = [*VARIABLES, *(summary.name for summary in wanted)]
    usable, results = np.flatnonzero(problems == ""), np.full((len(names), len(table)), np.nan)
    for start in range(0, len(usable), _ROWS_AT_ONCE):
        rows = usable[start : start + _ROWS_AT_ONCE]
        columns = model.encode(
            {name: all_[rows] for name, all_ in values.items()}, *places[:, rows]
        )
        results[:, rows] = variables(model, columns, wanted)
    predicted = pd.DataFrame(results.T, columns=names).astype({"applicable": "Int8"})
    lonlat = (
        np.array(transform_points(points.x, points.y, points.crs, LONLAT)) if points else places
    )
    quantities = sampled_ranges([model]) if len(usable) else ()
    ranges = {name: (values[name][usable].min(), values[name][usable].max()) for name in quantities}
    return RowPredictions(predicted, Places(places, lonlat), problems, ranges)


def at_training_places(model: Model, places: Places, new_sites: bool = False) -> Mask:
    """Which places are the sites of training samples, or lie in their pixels.

    Sites with rounded or shifted coordinates are recognised too, unless ``new_sites`` is set.
    """
    centres, is_known = places.in_model_crs.T, np.isfinite(places.in_model_crs).all(axis=0)
    same = np.zeros(len(centres), bool)
    if not model.location_crs:
        return same
    tree = scipy.spatial.KDTree(model.sites[["x", "y"]])
    same[is_known] = tree.query(centres[is_known])[0] < SAME_PLACE_METRES
    known = model.sites[["longitude", "latitude"]].to_numpy()
    same |= same_sites(known, places.lonlat.T, exact=True).seen
    if new_sites or same.all():
        return same
    if (moved := same_sites(known, places.lonlat.T).seen & ~same).any():
        caveat(
            "moved-training-sites",
            "scores",
            f"Taken for training sites: {counted(int(np.sum(same | moved)), 'point')}, of which "
            f"{moved.sum():,} only by rounded or shifted coordinates. Chance would not put so many "
            "so near to those sites. If they are other sites, add `--new-sites`.",
        )
    return same | moved


def repeats_training_rows(model: Model, predictions: pd.DataFrame, places: Places) -> Mask:
    """Where places cannot tell: the rows with a training sample's observation and fitted value.

    A fitted value that many samples share, as those of one class do, identifies none of them.
    """
    fitted = model.sites["fitted"]
    own = np.column_stack([model.validation.observed, fitted])
    own = own[fitted.groupby(fitted).transform("size") <= _MOST_REPLICATES]
    rows = predictions[["observed", "predicted"]].to_numpy(float)
    asked = np.isfinite(rows).all(axis=1)
    if model.location_crs:
        asked &= ~np.isfinite(places.in_model_crs).all(axis=0)
    same = np.zeros(len(rows), bool)
    same[asked] = (
        scipy.spatial.KDTree(own).query(rows[asked])[0] < 1e-5 * model.validation.observed.std()
    )
    return same


def validate_rows(
    model: Model,
    predictions: pd.DataFrame,
    trained_on: Mask,
    source: str,
    places: Places | None = None,
) -> Validation | None:
    """Score the rows that have ``observed`` and ``predicted``, if any have.

    Rows that the model was ``trained_on`` are scored only if there are no other rows. The
    validation is then marked as not held out. Rows that share one of the ``places`` count as one
    site in the test of skill.
    """
    observed, mean, lower, upper = predictions[["observed", *VARIABLES[:3]]].to_numpy(float).T
    known = np.isfinite(observed + mean)
    if not known.any():
        return None
    held_out = bool((known & ~trained_on).any())
    index = np.where(known & ~trained_on if held_out else known, 0, UNTESTED)
    sites = np.arange(len(index))
    if places is not None:
        located = np.isfinite(places.in_model_crs).all(axis=0)
        same = np.unique(places.in_model_crs[:, located], axis=1, return_inverse=True)[1]
        sites[located] = len(sites) + same.ravel()
    folds = Folds(index, ("test",), sites, f"comparison with {source}")
    baseline = np.full(len(index), model.validation.observed.mean())
    return Validation(observed, mean, lower, upper, baseline, folds, held_out)


def with_input_columns(frame: pd.DataFrame, table: Table) -> pd.DataFrame:
    """Append a table's own columns to the results for its rows, with decimal points."""
    columns: dict[str, Any] = dict(frame.items())
    for name, cells in table.cells.items():
        if table.decimal == "," and name not in table.repeated and table.is_numeric(name):
            numbers = table.numbers(name)
            # A cell of digits alone may be an id, so it keeps its leading zeros and all its digits.
            kept = np.isnan(numbers) | np.strings.isdigit(table.text(name).astype(str))
            cells = np.where(kept, cells, [f"{number:.15g}" for number in numbers])
        while name in columns:
            name += "_input"
        columns[name] = cells
    return pd.DataFrame(columns)
