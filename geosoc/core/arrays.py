"""The types of array that geosoc passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Float32 = NDArray[np.float32]
Float64 = NDArray[np.float64]
Mask = NDArray[np.bool_]
Index = NDArray[np.intp]
Texts = NDArray[np.object_]


def checked_array(value: Any, shape: tuple[int | None, ...], what: str) -> np.ndarray:
    """Return a stored array if it has this shape (None is any length) and fits float32."""
    if not isinstance(value, np.ndarray) or value.ndim != len(shape):
        raise ValueError(f"{what} is not an array of {len(shape)} dimensions")
    if any(wanted not in (None, found) for wanted, found in zip(shape, value.shape, strict=True)):
        raise ValueError(f"{what} has shape {value.shape}")
    if not (np.abs(value, dtype=float) <= np.finfo(np.float32).max).all():
        raise ValueError(f"{what} is not finite")
    return value
