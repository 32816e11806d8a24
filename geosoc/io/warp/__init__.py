"""Resampling of a window of any grid from pixels on their native grid."""

from geosoc.io.warp.positions import (
    aligned_shift,
    coarsening,
    covering,
    interpolated,
    native_positions,
    native_window,
)
from geosoc.io.warp.resampling import NativeReader, warp

__all__ = [
    "NativeReader",
    "aligned_shift",
    "coarsening",
    "covering",
    "interpolated",
    "native_positions",
    "native_window",
    "warp",
]
