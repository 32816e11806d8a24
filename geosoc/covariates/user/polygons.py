"""A layer of classes drawn from polygons."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import shapely
from rasterio.windows import Window

from geosoc.core.arrays import Float32
from geosoc.covariates.source import BlockReader, Job
from geosoc.io.projecting import near, project
from geosoc.io.rasterizing import Edges
from geosoc.io.vectors import digest
from geosoc.layer import Layer

if TYPE_CHECKING:
    import geopandas as gpd


@dataclass(frozen=True, eq=False)
class PolygonSource:
    """Gives a pixel the code of the smallest polygon that holds its centre.

    Attributes
    ----------
    shapes
        The polygons, indexed by their codes.
    outside
        The value of a pixel in no polygon.
    """

    layer: Layer
    shapes: "gpd.GeoSeries"
    outside: float = np.nan

    def __dask_tokenize__(self) -> object:
        return repr(self.layer), digest(self.shapes), self.outside

    def layers(self) -> Sequence[Layer]:
        """See :class:`geosoc.covariates.source.Source`."""
        return [self.layer]

    def native_grid(self) -> None:
        """Polygons have none."""

    def prepare(self, job: Job, names: Collection[str]) -> BlockReader:
        """See :class:`geosoc.covariates.source.Source`."""
        import geopandas as gpd

        own, crs = self.shapes.to_numpy(), self.shapes.crs
        placed = project(near(own, crs, job.grid), crs, job.grid.crs)
        shapes = gpd.GeoSeries(placed, self.shapes.index, str(job.grid.crs))
        largest_first = shapes.iloc[np.argsort(-shapely.area(placed), kind="stable")]
        return _Reader(self.layer.name, Edges.of(largest_first, job.grid), self.outside)


@dataclass(frozen=True, eq=False)
class _Reader:
    name: str
    edges: Edges
    outside: float

    def __call__(self, window: Window) -> dict[str, Float32]:
        return {self.name: self.edges.burn(window, self.outside)}
