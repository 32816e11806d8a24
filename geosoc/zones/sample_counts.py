"""How many of a model's samples lie in each zone."""

from collections import Counter

import numpy as np
import pandas as pd
import shapely
from odc.geo.geobox import GeoBox

from geosoc.core.arrays import Index, Mask
from geosoc.grid import BLOCK, LONLAT, blocks, pixel_positions
from geosoc.io.rasters.raster import values_at
from geosoc.io.regions import Region
from geosoc.zones.reading import PolygonZones, Zones
from geosoc.zones.sums import REGION


def sample_counts(
    sites: pd.DataFrame, grid: GeoBox, region: PolygonZones | Region | None, zones: Zones | None
) -> Counter[int]:
    """The number of sites on the map in each zone and in ``REGION``, by their own coordinates."""
    lon, lat = sites["longitude"].to_numpy(), sites["latitude"].to_numpy()
    rows, cols = pixel_positions(grid, lon, lat, LONLAT)
    kept = np.flatnonzero((rows >= 0) & (rows < grid.height) & (cols >= 0) & (cols < grid.width))
    points = shapely.points(cols, rows)
    if isinstance(region, PolygonZones):
        kept = kept[np.unique(_pairs(region, points[kept])[1])]
    elif region is not None:
        kept = kept[_inside(region, grid, rows[kept].astype(np.intp), cols[kept].astype(np.intp))]
    counts = Counter({REGION: len(kept)})
    if isinstance(zones, PolygonZones):
        counts.update(_pairs(zones, points[kept])[0].tolist())
    elif zones is not None:
        codes = values_at(zones.pixels, lon[kept], lat[kept], LONLAT)
        counts.update(codes[np.isfinite(codes)].astype(int).tolist())
    return counts


def _pairs(zones: PolygonZones, points: np.ndarray) -> tuple[Index, Index]:
    """Each zone's number and the position of each point in it. Zones may overlap."""
    which, at = shapely.STRtree(points).query(zones.on_grid.array, "intersects")
    return zones.on_grid.index.to_numpy()[which], at


def _inside(region: Region, grid: GeoBox, rows: Index, cols: Index) -> Mask:
    """Which pixels lie in a region that is a raster. Only the blocks under them are read."""
    inside = np.zeros(len(rows), bool)
    for block in blocks(grid):
        here = (rows // BLOCK == block.row_off // BLOCK) & (cols // BLOCK == block.col_off // BLOCK)
        if here.any():
            inside[here] = region.inside(grid, block)[rows[here] % BLOCK, cols[here] % BLOCK]
    return inside
