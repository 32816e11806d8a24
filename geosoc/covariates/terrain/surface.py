"""Measures of a cell and its eight neighbours."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from rasterio.windows import Window

from geosoc.core.arrays import Float32
from geosoc.covariates.terrain.cells import STEPS, fit_plane, shifted
from geosoc.covariates.terrain.ground import Ground, distances
from geosoc.grid import padded

#: Gives heights for any window of the lattice, with NaN where there are none.
Heights = Callable[[Window], Float32]

#: Gives measures by name for a surface.
Measurer = Callable[["Surface"], dict[str, Float32]]

#: Cells that are read around a window.
MARGIN = 2

_WIDE_STEPS = np.argwhere(np.ones((2 * MARGIN + 1,) * 2)) - MARGIN


class Surface:
    """A window of terrain. Each measure has a value wherever there is a height."""

    def __init__(self, heights: Heights, ground: Ground, window: Window) -> None:
        self.ground, self.window = ground, window
        self._padded = heights(padded(window, MARGIN))
        self.heights: Float32 = shifted(self._padded, MARGIN)

    @cached_property
    def rise(self) -> Float32:
        """How much higher each neighbour is. A missing one lies on the plane through the rest."""
        rise = np.empty((8, *self.heights.shape), np.float32)
        for step, out in zip(STEPS, rise, strict=True):
            np.subtract(shifted(self._padded, MARGIN, *step), self.heights, out=out)
        if np.isnan(self._padded).any():
            rows, cols = np.nonzero(np.isnan(rise).any(axis=0) & ~np.isnan(self.heights))
            rim = rise[:, rows, cols]
            plane = fit_plane(STEPS[:, :1], STEPS[:, 1:], rim)
            lone = plane[2] == 0
            down, right = _WIDE_STEPS[:, :1], _WIDE_STEPS[:, 1:]
            wide = self._padded[rows[lone] + MARGIN + down, cols[lone] + MARGIN + right]
            plane[:, lone] = fit_plane(down, right, wide - self.heights[rows[lone], cols[lone]])
            rise[:, rows, cols] = np.where(np.isnan(rim), STEPS @ plane[:2], rim)
        return rise

    @cached_property
    def strides(self) -> Float32:
        """Metres east and north, per column and per row."""
        return self.ground.strides(self.window)

    @cached_property
    def distances(self) -> Float32:
        """Metres to the first four neighbours."""
        return distances(self.strides)

    @cached_property
    def _cells_per_metre(self) -> Float32:
        return self.ground.cells_per_metre(self.window)

    def _on_ground(self, per_col: Float32, per_row: Float32) -> Float32:
        on_ground: Float32 = self._cells_per_metre[0] * per_col
        on_ground += self._cells_per_metre[1] * per_row
        return on_ground

    @cached_property
    def gradient(self) -> Float32:
        """Rise per metre east and per metre north, by Horn's (1981) weights."""
        nw, n, ne, w, e, sw, s, se = self.rise
        falling, rising = se - nw, ne - sw
        return self._on_ground(
            (falling + rising + 2 * (e - w)) / 8, (falling - rising + 2 * (s - n)) / 8
        )

    @cached_property
    def steepness(self) -> Float32:
        """The tangent of the slope."""
        return _lengths(*self.gradient)

    def slope(self) -> Float32:
        """In degrees."""
        return np.arctan(self.steepness) * np.float32(180 / np.pi)

    def hillshade(self) -> Float32:
        """From 1 to 255, under a sun in the north-west at 45°."""
        east, north = self.gradient
        light = (0.5**0.5 + (east - north) / 2) / np.sqrt(1 + self.steepness**2)
        return 1 + 254 * np.maximum(light, 0)

    def tpi(self) -> Float32:
        """Height above the neighbours' mean."""
        return self.rise.sum(axis=0) / -8

    def tri(self) -> Float32:
        """Riley's root of the summed squares of the rises."""
        return np.sqrt(np.einsum("k...,k...->...", self.rise, self.rise))

    def roughness(self) -> Float32:
        """The range of the nine heights."""
        return self.rise.max(axis=0, initial=0) - self.rise.min(axis=0, initial=0)

    def local_curvature(self) -> Float32:
        """The sum of the gradients down to the neighbours."""
        return -((self.rise[:4] + self.rise[:3:-1]) / self.distances).sum(axis=0)

    def profile_curvature(self) -> Float32:
        """Convexity down the slope."""
        return self._convexity(*self._uphill)

    def plan_curvature(self) -> Float32:
        """Convexity along the contour."""
        east, north = self._uphill
        return self._convexity(-north, east)

    @cached_property
    def _uphill(self) -> tuple[Float32, Float32]:
        _, n, _, w, e, _, s, _ = self.rise
        return unit_vectors(*self._on_ground(e - w, s - n))

    def _convexity(self, east: Float32, north: Float32) -> Float32:
        """Minus the second derivative in a direction, after Zevenbergen and Thorne (1987)."""
        nw, n, ne, w, e, sw, s, se = self.rise
        cols, rows = self._cells_per_metre[:, 0] * east + self._cells_per_metre[:, 1] * north
        return (ne + sw - nw - se) / 2 * cols * rows - (e + w) * cols**2 - (n + s) * rows**2


def _lengths(east: Float32, north: Float32) -> Float32:
    return np.sqrt(east**2 + north**2)


def unit_vectors(east: Float32, north: Float32) -> tuple[Float32, Float32]:
    """Scale vectors to length 1, leaving those of length 0."""
    lengths = np.maximum(_lengths(east, north), np.float32(1e-18))
    return np.divide(east, lengths), np.divide(north, lengths)


def aspect(east: Float32, north: Float32) -> Float32:
    """The direction down a gradient, in degrees clockwise from north. Level ground has 0."""
    # Without AVX-512, arctan2 is seven times slower than the arctangent of a small number. So we
    # take half the angle to the nearest diagonal.
    across, along = np.abs(east), np.maximum(np.abs(north), np.float32(1e-18))
    half = np.arctan((along - across) / (2**0.5 * _lengths(across, along) + along + across))
    from_east = 45 + half * np.float32(360 / np.pi)
    # Subtracting from zero turns -0 into 0, whose angle is 0 and not 180.
    degrees: Float32 = np.copysign(90 - np.copysign(from_east, 0 - north), 0 - east)
    return np.abs(degrees + (degrees < -1e-4) * np.float32(360))
