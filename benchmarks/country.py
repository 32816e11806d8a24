"""A simulated country, as the files that its mapper would download. It serves only for timing.

At size 1 its bounds hold 100 million pixels of 30 m. Each raster has its provider's data type,
layout and compression, without the overviews, which nothing reads.
"""

import math
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
from affine import Affine
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox
from rasterio.warp import transform_bounds
from rasterio.windows import Window

from benchmarks.synthetic import field

CRS, METRES = "EPSG:32637", 30
N_SAMPLES, N_DISTRICTS, N_DATES, N_LAYERS = 4_000, 80, 10, 12

#: Gives a raster's values at every pair of some rows and columns.
Painter = Callable[[NDArray[np.intp], NDArray[np.intp]], NDArray[Any]]
Writing = Callable[[], None]

_WEST, _SOUTH = 360_000, 900_000
_ROWS_AT_ONCE = 1024
# The mean reflectance of each Landsat band, and how it answers to green cover.
_REFLECTANCE = {2: (0.06, -0.01), 3: (0.09, -0.01), 4: (0.11, -0.025), 5: (0.27, 0.04)}
_REFLECTANCE |= {6: (0.25, -0.03), 7: (0.17, -0.03)}
_CLEAR, _CLOUD, _FILL = 21824, 22280, 1
# A scene's image is 185 km wide and tilted. Neighbours lie 150 km apart, and so overlap.
_SCENE_SHARE, _TILT = 185 / 300, math.radians(12)


def _tiled(side: int, predictor: int) -> dict[str, Any]:
    tiles = {"tiled": True, "blockxsize": side, "blockysize": side}
    return tiles | {"compress": "deflate", "zlevel": 1, "predictor": predictor}


_STRIPS = {"compress": "lzw"}


@dataclass(frozen=True)
class Country:
    """The files in ``folder``, for ``size`` times 100 million pixels."""

    folder: Path
    size: float

    @property
    def side(self) -> int:
        """The width and height of its bounds, in pixels."""
        return round(10_000 * math.sqrt(self.size))

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east and north, in metres."""
        return _WEST, _SOUTH, _WEST + self.side * METRES, _SOUTH + self.side * METRES

    def write(self) -> None:
        """Write every file, unless an earlier run has."""
        if (self.folder / "samples.csv").exists():
            return
        shutil.rmtree(self.folder, ignore_errors=True)
        for name in ("dem", "landsat", "layers", "climate"):
            (self.folder / name).mkdir(parents=True)
        border = self._write_polygons()
        writings = [self._write_land_cover, *self._layers(), *self._dem(), *self._climate()]
        writings += [partial(self._write_scenes, day) for day in range(N_DATES)]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda write: write(), writings))
        self._write_samples(border)

    def _in_degrees(self, cells_a_degree: int) -> GeoBox:
        west, south, east, north = transform_bounds(CRS, "EPSG:4326", *self.bounds)
        around = west - 0.02, south - 0.02, east + 0.02, north + 0.02
        return GeoBox.from_bbox(around, "EPSG:4326", resolution=1 / cells_a_degree)

    def _dem(self) -> Iterator[Writing]:
        """Tiles of up to one degree, as Copernicus stores them."""

        def heights(top: int, left: int, rows: Any, cols: Any) -> Any:
            rows, cols = rows + top, cols + left
            ranges = np.float32(400 * np.sin(rows / 900)[:, None] * np.cos(cols / 1300))
            return 1500 + ranges + 40 * field(26, rows, cols)

        grid = self._in_degrees(3600)
        for top, left in product(range(0, grid.height, 3600), range(0, grid.width, 3600)):
            tile = grid[top : min(top + 3600, grid.height), left : min(left + 3600, grid.width)]
            path, paint = self.folder / "dem" / f"{top}_{left}.tif", partial(heights, top, left)
            yield partial(write_raster, path, tile, paint, "float32", _tiled(1024, 3))

    def _layers(self) -> Iterator[Writing]:
        """Layers of 1″: a third each as tiled floats, tiled integers and integers in strips."""
        forms = [("float32", _tiled(512, 3)), ("int16", _tiled(256, 2)), ("int16", _STRIPS)]
        for number in range(N_LAYERS):
            dtype, layout = forms[number % len(forms)]
            path = self.folder / "layers" / f"layer_{number:02}.tif"
            paint = scaled(2 * number + 3, 500, 100)
            yield partial(write_raster, path, self._in_degrees(3600), paint, dtype, layout, -9999)

    def _climate(self) -> Iterator[Writing]:
        """WorldClim's months, in strips that go around the Earth, over the country's latitudes."""
        _, south, _, north = self._in_degrees(120).boundingbox
        grid = GeoBox.from_bbox((-180, south, 180, north), "EPSG:4326", resolution=1 / 120)
        for month in range(1, 13):
            for name, paint, dtype in (
                ("prec", scaled(26 - month % 3, 60 + 5 * month, 10), "int16"),
                ("tavg", scaled(23 - month % 3, 15 + month / 2, 2), "float32"),
            ):
                path = self.folder / "climate" / f"wc2.1_30s_{name}_{month:02}.tif"
                yield partial(write_raster, path, grid, paint, dtype, _STRIPS, -32768)

    def _write_land_cover(self) -> None:
        def classes(rows: Any, cols: Any) -> Any:
            cover = field(24, rows, cols)
            return 10 + 10 * sum((cover > edge).view(np.uint8) for edge in (-1, -0.4, 0.3, 1.8))

        grid = self._in_degrees(12_000)
        write_raster(self.folder / "land_cover.tif", grid, classes, "uint8", _tiled(1024, 1), 0)

    def _write_scenes(self, day: int) -> None:
        """Two paths of two rows. The four scenes are copies of one, moved to their places."""
        half = self.side * _SCENE_SHARE / 2
        side = round(2 * half * (math.cos(_TILT) + math.sin(_TILT)))
        # No two days' scenes start at the same pixel.
        shift = day * self.side // 1000

        def imaged(rows: Any, cols: Any) -> Any:
            down, right = np.float32(rows - side / 2)[:, None], np.float32(cols - side / 2)
            cos, sin = math.cos(_TILT), math.sin(_TILT)
            return (abs(down * cos - right * sin) < half) & (abs(down * sin + right * cos) < half)

        def quality(rows: Any, cols: Any) -> Any:
            cloudy = field(26, rows + 97 * day, cols + 211 * day) > 0.9
            return np.where(imaged(rows, cols), np.where(cloudy, _CLOUD, _CLEAR), _FILL)

        def stored(band: int, rows: Any, cols: Any) -> Any:
            mean, response = _REFLECTANCE[band]
            of_the_day = field(band, rows + 53 * day, cols + 131 * day)
            values = mean + response * field(14, rows, cols + shift) + 0.008 * of_the_day
            return (values + 0.2) / 0.0000275 * imaged(rows, cols)

        files = {f"SR_B{band}": (partial(stored, band), 0) for band in _REFLECTANCE}
        for ending, (paint, nodata) in (files | {"QA_PIXEL": (quality, _FILL)}).items():
            first = None
            for path, row in product((0, 1), repeat=2):
                taken = date(2021, 1, 5) + timedelta(16 * day + 7 * path)
                name = f"LC08_L2SP_{169 - path}0{53 + row}_{taken:%Y%m%d}_20220101_02_T1"
                file = self.folder / "landsat" / name / f"{name}_{ending}.TIF"
                file.parent.mkdir(exist_ok=True)
                left = (1 + 2 * path) * self.side // 4 - side // 2 + shift
                top = (3 - 2 * row) * self.side // 4 + side // 2
                x, y = _WEST + left * METRES - 15, _SOUTH + top * METRES + 15
                grid = GeoBox((side, side), Affine(METRES, 0, x, 0, -METRES, y), CRS)
                if first is None:
                    write_raster(first := file, grid, paint, "uint16", _tiled(256, 2), nodata)
                else:
                    with rasterio.open(shutil.copy(first, file), "r+") as copy:
                        copy.transform = grid.affine

    def _write_polygons(self) -> shapely.Polygon:
        """A border with a vertex every 10 m, districts, and 50,000 rock bodies at full size."""
        random, box = np.random.default_rng(0), shapely.box(*self.bounds)
        angles = np.linspace(0, 2 * np.pi, 10 * self.side, endpoint=False)
        waves = np.arange(len(angles) // 2 + 1)
        bends = np.fft.irfft(np.exp(2j * np.pi * random.random(len(waves))) / (waves + 8) ** 1.3)
        ring = np.column_stack([np.cos(angles), np.sin(angles)])
        ring *= ((1 + 0.02 * bends / bends.std()) / (ring**8).sum(axis=1) ** (1 / 8))[:, None]
        ring = (ring - ring.min(axis=0)) / np.ptp(ring, axis=0)
        border = shapely.Polygon(self.bounds[:2] + ring * self.side * METRES)

        def cells(seeds: Any) -> gpd.GeoSeries:
            parts = shapely.voronoi_polygons(shapely.multipoints(seeds), extend_to=box).geoms
            return gpd.GeoSeries(list(parts), crs=CRS).intersection(box).segmentize(100)

        rocks = cells(self._points(border, max(round(50_000 * self.size), 20), seed=1))
        kinds = [f"rock {kind}" for kind in random.integers(12, size=len(rocks))]
        districts = cells(self._points(border, N_DISTRICTS, seed=2)).intersection(border)
        names = [f"District {number}" for number in range(N_DISTRICTS)]
        gpd.GeoDataFrame({"rock": kinds}, geometry=rocks).to_file(self.folder / "geology.gpkg")
        gpd.GeoDataFrame({"name": names}, geometry=districts).to_file(self.folder / "zones.gpkg")
        gpd.GeoSeries([border], crs=CRS).to_file(self.folder / "border.gpkg")
        return border

    def _points(self, border: shapely.Polygon, count: int, seed: int) -> Any:
        corners = self.bounds[:2], self.bounds[2:]
        points = np.random.default_rng(seed).uniform(*corners, (2 * count, 2))
        shapely.prepare(border)
        return points[shapely.contains_xy(border, *points.T)][:count]

    def _write_samples(self, border: shapely.Polygon) -> None:
        """Carbon follows four of the 1″ layers, with noise."""
        places = gpd.points_from_xy(*self._points(border, N_SAMPLES, seed=3).T, crs=CRS)
        places = places.to_crs("EPSG:4326")
        cols, rows = np.array(~self._in_degrees(3600).affine @ (places.x, places.y), np.intp)
        a, b, c, d = (field(layer, rows, cols).diagonal() for layer in (25, 19, 13, 7))
        signal = 0.6 * a + np.sin(1.5 * b) + 0.5 * c * d
        soc = np.exp(0.5 + 0.3 * signal + np.random.default_rng(4).normal(0, 0.2, N_SAMPLES))
        table = pd.DataFrame({"longitude": places.x, "latitude": places.y, "soc": soc.round(2)})
        table.to_csv(self.folder / "samples.csv", index=False)


def scaled(layer: int, mean: float, deviation: float) -> Painter:
    return lambda rows, cols: mean + deviation * field(layer, rows, cols)


def write_raster(
    path: Path,
    grid: GeoBox,
    paint: Painter,
    dtype: str,
    layout: dict[str, Any],
    nodata: float | None = None,
) -> None:
    place = {"width": grid.width, "height": grid.height, "transform": grid.affine}
    band = {"count": 1, "dtype": dtype, "nodata": nodata}
    with rasterio.open(path, "w", crs=str(grid.crs), **place, **band, **layout) as file:
        for top in range(0, grid.height, _ROWS_AT_ONCE):
            rows = np.arange(top, min(top + _ROWS_AT_ONCE, grid.height))
            values = paint(rows, np.arange(grid.width)).astype(dtype)
            file.write(values, 1, window=Window(0, top, grid.width, len(rows)))
