"""Doubts whether a stack's layers are the quantities that a model learnt from."""

from collections.abc import Mapping, Sequence

import numpy as np

from geosoc.core.errors import listing
from geosoc.core.frames import pd, stored_column
from geosoc.core.questions import Question, ask, asking, matters
from geosoc.grid import LONLAT
from geosoc.layer import FROM_COLUMN
from geosoc.learning.weights import FEWEST_SCORED
from geosoc.models import Model
from geosoc.models.pixels import model_inputs
from geosoc.models.ranges import GO_ON, range_question
from geosoc.stack.inputs import StackInputs
from geosoc.stack.sampling import sample
from geosoc.stack.store import StackSource

_REMEDY = "If a layer has another unit, scale or name than in training, build the stack again."
_FEW_SITES, _MOST_SITES = 3, 500


def question_range(models: Sequence[Model], inputs: StackInputs) -> None:
    """Ask if one of these layers lies wholly outside the range of the models' samples."""
    with asking():
        if question := _beyond_range(models, inputs):
            ask(question)


def question_layers(models: Sequence[Model], stack: StackSource) -> None:
    """Ask about layers that the models depend on, and that do not fit their samples."""
    inputs = model_inputs(models, stack)
    with asking():
        if question := _beyond_range(models, inputs) or _unlike_values(models[0], inputs):
            ask(question)


def _beyond_range(models: Sequence[Model], inputs: StackInputs) -> Question | None:
    known = inputs.statistics.items()
    found = {name: (own["minimum"], own["maximum"]) for name, own in known if own and own["count"]}
    return range_question(models, found, "in the stack", _REMEDY)


def _unlike_values(model: Model, inputs: StackInputs) -> Question | None:
    """Do the layers give the model's samples the same predictions as in training?

    A difference d between the two predictions makes the RMSE about √(RMSE² + mean d²). A model that
    learnt from a stack is meant to map other years and other grids, so one of its layers must also
    look like another quantity.
    """
    if not (model.location_crs and model.layers):
        return None
    from_table = any(layer.source == FROM_COLUMN for layer in model.layers)
    if not from_table and _is_of_training(model, inputs):
        return None
    sites = model.sites.sample(min(len(model.sites), _MOST_SITES), random_state=0)
    found = sample(inputs, sites["longitude"], sites["latitude"], LONLAT)
    known = np.isfinite([*found.values.values()]).all(axis=0)
    if known.sum() < FEWEST_SCORED:
        return None
    sites, names = sites[known], [layer.name for layer in model.layers]
    columns = {name: model.covariates[name].to_numpy()[sites.index] for name in names}
    layers = {name: found.values[name][known] for name in names}
    doubted = names if from_table else _other_quantities(model, columns, layers)
    if not doubted:
        return None

    def predicted(*of_stack: str) -> np.ndarray:
        values = columns | {name: layers[name] for name in of_stack}
        return model.mean(model.encode(values, sites["x"].to_numpy(), sites["y"].to_numpy()))

    trained, rmse = predicted(), model.scores.rmse
    shifts = predicted(*doubted) - trained
    # A shift of the mean counts only as far as chance among these sites cannot explain it.
    shift = max(abs(shifts.mean()) - 2 * shifts.std() / np.sqrt(len(shifts)), 0)
    distance = float(np.sqrt(np.mean(shifts**2)))
    if not matters(trained.mean(), trained.mean() + shift, rmse, np.hypot(rmse, distance)):
        return None
    effects = pd.Series({name: np.mean((predicted(name) - trained) ** 2) for name in doubted})
    worst = effects[effects >= effects.max() / 4].sort_values(ascending=False).index
    described = (
        f"'{name}' (a mean of {layers[name].mean():.4g} in the stack, and "
        f"{columns[name].mean():.4g} in training)"
        if name not in model.encoding.codes
        else f"'{name}'"
        for name in worst
    )
    text = (
        "At the model's own samples, the stack differs from the values that the model learnt "
        f"from, above all in {listing(described, 3)}. That moves the predictions by "
        f"{distance:.2g} {model.target.symbol}, beside an RMSE of {rmse:.2g}. {_REMEDY}"
    )
    text += " Or train with `--stack`." if from_table else " Check the order of a file's bands too."
    return Question("layer-values", text, (GO_ON,), min(distance / abs(trained.mean()), 1))


def _is_of_training(model: Model, inputs: StackInputs) -> bool:
    """Whether a few sites have the values of training. Reading at many sites would take long."""
    x, y = (stored_column(model, "sites", axis) for axis in ("longitude", "latitude"))
    few = np.linspace(0, len(x) - 1, _FEW_SITES).astype(int)
    return all(
        np.allclose(values, stored_column(model, "covariates", name)[few], atol=0)
        for name, values in sample(inputs, x[few], y[few], LONLAT).values.items()
        if name not in model.encoding.codes
    )


def _other_quantities(
    model: Model, trained: Mapping[str, np.ndarray], now: Mapping[str, np.ndarray]
) -> list[str]:
    """The layers whose values at the samples are not those of training, beyond a change of year.

    Another layer follows the old values and lies twice as near to them, as when bands are swapped.
    Or the values no longer rise with the old ones, or their spread has changed by a factor of 1.5.
    """
    names, found = [name for name in now if name not in model.encoding.codes], []
    # Terrain changes with the size of the pixels, which has a note of its own.
    terrain = [layer.name for layer in model.layers if layer.group == "terrain"]
    for name in (name for name in names if name not in terrain):
        old, new = trained[name].astype(float), now[name].astype(float)
        distances = {other: np.mean(np.abs(now[other] - old)) for other in names}
        nearer = (other for other in names if 2 * distances[other] < distances[name])
        is_swapped = any(_correlation(old, now[other]) > 0.5 for other in nearer)
        is_scaled = not old.std() / 1.5 <= new.std() <= old.std() * 1.5
        if is_swapped or is_scaled or (old.std() and _correlation(old, new) < 0.2):
            found.append(name)
    return found


def _correlation(one: np.ndarray, other: np.ndarray) -> float:
    return float(np.corrcoef(one, other)[0, 1]) if one.std() and other.std() else 0.0
