"""How often the 90 % intervals of ``zonal`` hold the mean of real, densely cored fields.

Run: python -m benchmarks.zonal_fields [DRAWS_PER_FIELD]
"""

import logging
import sys
from collections.abc import Iterator

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr
from odc.geo.geobox import GeoBox
from odc.geo.xr import xr_coords

import geosoc
from benchmarks.harness import DATA, print_table
from geosoc.grid import LONLAT, pixel_centres, pixel_positions

SAMPLES, PIXEL_METRES = 30, 5


def fields() -> Iterator[tuple[str, gpd.GeoDataFrame]]:
    """Each field's cores, with the ``soc`` of their top layer, which is the most skewed."""
    folder = DATA / "monitoring" / "cores"
    layers = pd.read_csv(folder / "measurements.csv").query("sample_depth_min == 0")
    cores = layers.merge(pd.read_csv(folder / "locations.csv"))
    for name, field in cores.groupby("site"):
        points = gpd.points_from_xy(field["X"], field["Y"], crs=LONLAT)
        located = gpd.GeoDataFrame({"soc": field["SOCc"].to_numpy()}, geometry=points)
        yield str(name), located.to_crs(located.estimate_utm_crs())


def stack_of(cores: gpd.GeoDataFrame) -> xr.Dataset:
    """The field's outline on a grid. Its only covariates are easting and northing."""
    outline = cores.union_all().convex_hull.buffer(2 * PIXEL_METRES)
    grid = GeoBox.from_bbox(outline.bounds, str(cores.crs), resolution=PIXEL_METRES)
    x, y = pixel_centres(grid, *np.indices(grid.shape.yx))
    layers = {"east": x - x.min(), "north": y - y.min()}
    inside = shapely.contains_xy(outline, x, y)
    variables = {name: (grid.dimensions, np.where(inside, a, np.nan)) for name, a in layers.items()}
    return xr.Dataset(variables, coords=xr_coords(grid))


def quarters(cores: gpd.GeoDataFrame, grid: GeoBox) -> gpd.GeoDataFrame:
    """Four zones, each made of the pixels of its cores, so that its true ``soc`` is known."""
    x, y = cores.geometry.x, cores.geometry.y
    centres = pixel_centres(grid, *np.floor(pixel_positions(grid, x, y, cores.crs)))
    pixels = shapely.buffer(shapely.points(*centres), PIXEL_METRES / 2, cap_style="square")
    return cores.set_geometry(pixels).dissolve(2 * (x > x.median()) + (y > y.median()), "mean")


def mapped(cores: gpd.GeoDataFrame, seed: int) -> tuple[geosoc.Model, xr.DataArray]:
    """A default model of a random draw of the cores, and its map."""
    stack = stack_of(cores)
    drawn = cores.sample(SAMPLES, random_state=seed)
    model = geosoc.train(drawn, stack, target="soc", unit="percent")
    return model, model.predict(stack)["predicted"].compute()


def judged(cores: gpd.GeoDataFrame, model: geosoc.Model, values: xr.DataArray) -> pd.DataFrame:
    """The field and its quarters: whether each interval ``holds``, and its ``width``."""
    zones = quarters(cores, values.odc.geobox)
    table = geosoc.zonal(model, values, zones=zones.geometry).table
    true = pd.Series([cores["soc"].mean(), *zones["soc"]])
    lower, upper = table["mean_p05"], table["mean_p95"]
    return pd.DataFrame({"holds": true.between(lower, upper), "width": (upper - lower) / true})


def main(draws: int) -> None:
    rows = []
    for name, cores in fields():
        found = pd.concat(judged(cores, *mapped(cores, seed)) for seed in range(draws))
        field, parts = found.loc[[0]].mean(), found.drop(0).mean()
        coverage = f"{field['holds']:.2f}", f"{field['width']:.0%}", f"{parts['holds']:.2f}"
        rows.append([name, len(cores), f"{cores['soc'].skew():.1f}", *coverage])
    print_table(["Field", "Cores", "Skewness", "Whole field", "Width", "Quarters"], rows)


if __name__ == "__main__":
    logging.getLogger("geosoc").setLevel(logging.ERROR)
    main(int(sys.argv[1]) if sys.argv[1:] else 40)
