"""A map's record of its own pixels: its grid, and a CRC-32 of each block.

GIS programs keep a map's tags through any arithmetic, so the other tags prove nothing. The
checksums are of the values as float32, and hold for a copy in any format or compression.
"""

import base64
import json
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from affine import Affine
from odc.geo.geobox import GeoBox
from rasterio.windows import Window

from geosoc.core.arrays import Float32
from geosoc.grid import blocks, parse_crs

CHECKSUMS_TAG = "GEOSOC_CHECKSUMS"


@dataclass(frozen=True, eq=False)
class Checksums:
    """The checksum of each block of ``grid``. They also cover ``subject``: what the map shows."""

    grid: GeoBox
    subject: str
    by_block: Mapping[Window, int]

    @classmethod
    def of(cls, read: Callable[[Window], Float32], grid: GeoBox, subject: str) -> "Checksums":
        """Read a whole map."""
        return cls(grid, subject, {one: _checksum(read(one), subject) for one in blocks(grid)})

    @classmethod
    def in_tags(cls, tags: Mapping[str, str], subject: str) -> "Checksums | None":
        """Those that a map records, unless it has none or they are damaged."""
        try:
            shape, transform, crs, packed = json.loads(tags[CHECKSUMS_TAG])
            grid = GeoBox(tuple(shape), Affine(*transform), parse_crs(crs))
            numbers = np.frombuffer(base64.b64decode(packed), "<u4").tolist()
            return cls(grid, subject, dict(zip(blocks(grid), numbers, strict=True)))
        except (KeyError, TypeError, ValueError):
            return None

    def as_tags(self) -> dict[str, str]:
        """The inverse of :meth:`in_tags`."""
        packed = base64.b64encode(np.array([*self.by_block.values()], "<u4").tobytes()).decode()
        grid = self.grid
        return {CHECKSUMS_TAG: json.dumps([grid.shape.yx, grid.affine[:6], str(grid.crs), packed])}

    def hold(self, block: Window, values: Float32) -> bool:
        """Whether these are the values of a block of the grid."""
        return self.by_block.get(block) == _checksum(values, self.subject)


def subject_of(model_id: Any, kind: Any, threshold: Any = None) -> str:
    """What a map shows, as a text: its model, its kind, and the threshold of a probability."""
    return f"{model_id} {kind}" + ("" if threshold is None else f" {float(threshold):.10g}")


def subject_in(tags: Mapping[str, Any]) -> str:
    """The subject that a map's tags state."""
    return subject_of(*(tags.get(f"GEOSOC_{key}") for key in ("MODEL_ID", "KIND", "THRESHOLD")))


def _checksum(values: Float32, subject: str) -> int:
    # NaN has many bit patterns, and no map holds an infinity.
    canonical = np.ascontiguousarray(np.fmin(values, np.float32("inf")), "<f4")
    return zlib.crc32(canonical.data, zlib.crc32(subject.encode()))
