"""Values that wrap around: directions such as aspect, and integers that have overflowed."""

from collections.abc import Sequence

import numpy as np

from geosoc.core.arrays import Float32
from geosoc.core.errors import GeosocError
from geosoc.core.questions import Question, answer
from geosoc.covariates.user.directions import TURNS
from geosoc.io.fill import StoredLayer
from geosoc.io.rasters import Raster

_FEWEST_WRAPS = 20
_INT16_SPAN = 2**16


def directions_question(layer: StoredLayer, parts: Sequence[Float32]) -> Question | None:
    """Ask if a layer spans one full turn, and wraps around on the ground."""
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
    if not _wraps(parts, TURNS[unit] / abs(first.scale)):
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


def may_overflow(layer: StoredLayer) -> bool:
    """Whether a layer is a quantity that is stored in 16 bits."""
    first = layer.tiles[0]
    return layer.classes is None and isinstance(first, Raster) and first.dtype.endswith("int16")


def refuse_overflow(layer: StoredLayer, parts: Sequence[Float32]) -> None:
    """Refuse 16-bit integers that run up to one end of their type, and go on from the other."""
    low, high = (
        end.reduce([end.reduce(part, None) for part in parts]) for end in (np.fmin, np.fmax)
    )
    if not high - low > 0.95 * _INT16_SPAN:
        return
    # Fill lies at the very ends of the type.
    inner = [np.where((part > low + 2) & (part < high - 2), part, np.nan) for part in parts]
    if _wraps(inner, _INT16_SPAN):
        raise GeosocError(
            f"The values of '{layer.name}' rise to one end of the range of 16-bit integers, and go "
            "on from the other end. They have overflowed. Export the original again, as Float32."
        )


def _wraps(parts: Sequence[Float32], turn: float) -> bool:
    """Whether steps of over 0.9 turns between neighbours are commoner than those of 0.6 to 0.7.

    In a quantity that does not wrap around, the larger a step is, the rarer it is.
    """
    steps = [np.abs(np.diff(part, axis=axis)).ravel() for part in parts for axis in (0, 1)]
    turns = np.concatenate(steps) / turn
    wraps = np.sum((turns > 0.9) & (turns < 1.02))
    return bool(wraps >= max(_FEWEST_WRAPS, np.sum((turns > 0.6) & (turns < 0.7))))
