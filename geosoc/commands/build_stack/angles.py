"""Directions, such as aspect, in a raster that would be resampled as a plain quantity."""

from collections.abc import Sequence

import numpy as np

from geosoc.core.arrays import Float32
from geosoc.core.questions import Question, answer
from geosoc.covariates.user.directions import TURNS
from geosoc.io.fill import StoredLayer

_FEWEST_WRAPS = 20


def directions_question(layer: StoredLayer, parts: Sequence[Float32]) -> Question | None:
    """Ask if a layer spans one full turn, and wraps around on the ground.

    In any other quantity, the larger a step between neighbours is, the rarer it is. Between
    directions, steps of over 0.9 turns are commoner than those of 0.6 to 0.7 turns.
    """
    first = layer.tiles[0]
    some = np.concatenate([part[::3, ::3].ravel() for part in parts])
    some = some[np.isfinite(some) & ~np.isin(some, layer.conventional)]
    if len(some) < _FEWEST_WRAPS:
        return None
    low, high = np.quantile(some, [0.001, 0.999])
    span = (high - low) * abs(first.scale)
    unit = next((unit for unit, turn in TURNS.items() if 0.95 < span / turn < 1.02), None)
    if unit is None:
        return None
    steps = np.concatenate(
        [np.abs(np.diff(part, axis=a)).ravel() for part in parts for a in (0, 1)]
    )
    turns = steps * abs(first.scale) / TURNS[unit]
    wraps = np.sum((turns > 0.9) & (turns < 1.02))
    if wraps < max(_FEWEST_WRAPS, np.sum((turns > 0.6) & (turns < 0.7))):
        return None
    text = (
        f"'{layer.name}' spans a full turn in {unit}, and jumps from one end to the other between "
        "neighbours, as aspect does. It must be resampled, and a plain mean would turn north into "
        "south."
    )
    choices = (
        answer("They are directions.", directions=f"{layer.name}={unit}"),
        answer("They are another quantity.", directions=f"{layer.name}=no"),
    )
    return Question("layer-directions", text, choices)
