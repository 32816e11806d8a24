"""The range of each covariate at a model's samples, and the doubt about values beyond it."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from geosoc.core.frames import stored_column
from geosoc.core.questions import RESULT_TOLERANCE, Question, answer

if TYPE_CHECKING:
    from geosoc.models.model import Model

Ranges = Mapping[str, tuple[float, float]]
GO_ON = answer("The covariates are right.", extrapolate=True)


def sampled_ranges(models: Sequence["Model"]) -> dict[str, tuple[float, float]]:
    """The least and the greatest value at the samples, for each covariate that is a quantity."""
    values: dict[str, list[np.ndarray]] = {}
    for model in models:
        for name in (layer.name for layer in model.encoding.inputs if layer.classes is None):
            values.setdefault(name, []).append(stored_column(model, "covariates", name))
    return {name: (min(map(np.min, own)), max(map(np.max, own))) for name, own in values.items()}


def range_question(
    models: Sequence["Model"], found: Ranges, where: str, remedy: str, *, only_far: bool = False
) -> Question | None:
    """The question about covariates that, ``where`` they are ``found``, lie wholly out of range.

    A covariate of little importance counts only if the gap is wider than the sampled range. Its
    importance says nothing about values that lie so far away. ``only_far`` treats all like that.
    """
    words, stake = [], 0.0
    for name, (low, high) in sampled_ranges(models).items():
        if name not in found:
            continue
        least, most = found[name]
        share = max(model.record.importance.get(name, 0) for model in models)
        allowed = 0 if share > RESULT_TOLERANCE and not only_far else high - low
        if max(least - high, low - most) > allowed:
            stake += share
            words.append(
                f"'{name}' runs from {least:.4g} to {most:.4g} {where}, and from {low:.4g} to "
                f"{high:.4g} at the model's samples."
            )
    text = f"{' '.join(words)} So every prediction would be extrapolated. {remedy}"
    return Question("layer-range", text, (GO_ON,), min(stake, 1)) if words else None
