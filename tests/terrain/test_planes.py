"""A plane has one slope and one aspect, whatever the CRS, the grid and the holes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geosoc.covariates.terrain.surface import aspect
from geosoc.grid import whole
from geosoc.stack.store import open_stack
from tests.support import utm_grid, write_raster
from tests.terrain.building import TEN_PERCENT, east_north, grid_at, plane, terrain, turn_between

ARC_SECOND = 1 / 3600
PLACES = {
    "degrees at the equator": (20, 0, "EPSG:4326", ARC_SECOND),
    "degrees at 60 N": (20, 60, "EPSG:4326", ARC_SECOND),
    "oblong degrees": (-147, 65, "EPSG:4326", (2 * ARC_SECOND, ARC_SECOND)),
    "rows running north": (20, -35, "EPSG:4326", (ARC_SECOND, -ARC_SECOND)),
    "UTM": (15, 45, "EPSG:32633", 30),
    "the edge of a UTM zone": (18, 60, "EPSG:32633", 30),
    "Web Mercator": (20, 60, "EPSG:3857", 60),
    "feet": (-118, 34, "EPSG:2229", 100),
    "polar stereographic": (60, 68, "EPSG:3413", 30),
    "sheared sinusoidal": (100, 50, "ESRI:54008", 30),
    "axes to the west and south": (15, 50, "EPSG:2065", 30),
    "the antimeridian": (180, -17, "EPSG:32760", 30),
}


def assert_plane(layers, facing):
    known = ~np.isnan(layers["elevation"])
    assert known.any()
    np.testing.assert_allclose(layers["slope"][known], TEN_PERCENT, rtol=0.005)
    assert turn_between(layers["aspect"][known], facing).max() < 0.3
    assert np.isnan(layers["slope"][~known]).all()


@pytest.mark.parametrize("facing", [0, 90, 215])
@pytest.mark.parametrize("place", PLACES)
def test_a_plane_is_right_in_any_crs(tmp_path, place, facing):
    lon, lat, *_ = PLACES[place]
    grid = grid_at(*PLACES[place])
    dem = write_raster(tmp_path / "dem.tif", plane(grid, lon, lat, facing), grid)
    layers = terrain(dem, "default", side=37, unit="m")
    assert not np.isnan(layers["elevation"]).any()
    assert_plane(layers, facing)
    np.testing.assert_allclose(layers["northness"], np.cos(np.radians(facing)), atol=0.005)
    np.testing.assert_allclose(layers["eastness"], np.sin(np.radians(facing)), atol=0.005)
    for name in ("tpi", "plan_curvature", "profile_curvature"):
        np.testing.assert_allclose(layers[name], 0, atol=1e-3 if name == "tpi" else 1e-5)


@pytest.mark.parametrize("facing", [0, 90])
def test_build_stack_leaves_no_seams(tmp_path, cli, facing):
    grid = grid_at(20, 60, "EPSG:4326", ARC_SECOND / 2, (600, 700))
    dem = write_raster(tmp_path / "dem.tif", plane(grid, 20, 60, facing), grid)
    cli("build-stack", "--dem", dem, "--terrain", "slope", "-o", tmp_path / "stack.zarr")
    slope = open_stack(tmp_path / "stack.zarr").read("slope", whole(grid))
    np.testing.assert_allclose(slope, TEN_PERCENT, rtol=0.005)


@pytest.mark.parametrize("metres", [7, 30, 43, 100, 250])
@pytest.mark.parametrize("crs", ["EPSG:32634", "EPSG:3035"])
def test_another_grid_has_no_terraces_ripples_or_flat_rim(tmp_path, crs, metres):
    native = grid_at(20, 60, "EPSG:4326", ARC_SECOND, (61, 127))
    heights = plane(native, 20, 60, 120)
    heights[20:31, 40:75] = heights[:, 100] = np.nan
    dem = write_raster(tmp_path / "dem.tif", heights, native)
    grid = grid_at(20, 60, crs, metres, (2400 // metres,) * 2)
    assert_plane(terrain(dem, "elevation,slope,aspect", grid, side=128), 120)


def test_a_rotated_dem(tmp_path):
    grid = grid_at(15, 45, "EPSG:32633", (20, 30), turn=25)
    dem = write_raster(tmp_path / "dem.tif", plane(grid, 15, 45, 70), grid)
    assert_plane(terrain(dem, "default"), 70)
    assert_plane(terrain(dem, "default", grid_at(15, 45, "EPSG:32633", 30)), 70)


def test_tiles_on_both_sides_of_the_antimeridian(tmp_path):
    for lon in (179.99, -179.99):
        tile = grid_at(lon, -17, "EPSG:4326", ARC_SECOND, (72, 72))
        write_raster(tmp_path / f"{lon}.tif", plane(tile, 180, -17, 90), tile)
    layers = terrain(tmp_path, "default", grid_at(180, -17, "EPSG:32760", 30, (50, 50)))
    assert not np.isnan(layers["elevation"]).any()
    assert_plane(layers, 90)


def test_longitudes_from_0_to_360(tmp_path):
    native = grid_at(-70, 19, "EPSG:4326", ARC_SECOND)
    heights = plane(native, -70, 19, 90)
    dem = write_raster(tmp_path / "dem.tif", heights, native.translate_pix(360 * 3600, 0))
    assert_plane(terrain(dem, "default", native), 90)


@given(st.integers(0, 1000), st.floats(0, 360), st.floats(0, 0.35))
def test_no_rim_is_lost_or_bent_around_holes(tmp_path_factory, seed, facing, share):
    grid = grid_at(15, 45, "EPSG:32633", 30, (24, 24))
    heights = plane(grid, 15, 45, facing)
    holes = np.random.default_rng(seed).random(heights.shape) < share
    heights[holes] = -9999
    dem = write_raster(tmp_path_factory.mktemp("holes") / "dem.tif", heights, grid, nodata=-9999)
    layers = terrain(dem, "default")
    assert all((np.isnan(values) == holes).all() for values in layers.values())
    assert_plane(layers, facing)


def test_a_coarse_dem_gives_a_smooth_slope(tmp_path):
    coarse, fine = (grid_at(15, 45, "EPSG:32633", m, (n, n)) for m, n in ((250, 40), (25, 300)))
    heights = 500 + 100 * np.sin(east_north(coarse, 15, 45)[0] / 1500)
    dem = write_raster(tmp_path / "dem.tif", heights, coarse)
    truth = np.degrees(np.arctan(np.abs(100 / 1500 * np.cos(east_north(fine, 15, 45)[0] / 1500))))
    slope = terrain(dem, "slope", fine)["slope"]
    assert np.abs(np.diff(slope, axis=1)).max() < 1.05 * np.abs(np.diff(truth, axis=1)).max()
    np.testing.assert_allclose(slope[truth > 1], truth[truth > 1], rtol=0.015)


def test_level_ground_has_values(tmp_path):
    dem = write_raster(tmp_path / "dem.tif", np.full((20, 20), 3, "int16"), utm_grid(20, 20))
    layers = terrain(dem, "all")
    assert all(np.isfinite(values).all() for values in layers.values())
    for name in ("slope", "aspect", "northness", "eastness", "plan_curvature", "ls_factor"):
        assert (layers[name] == 0).all()


_RISES = st.just(0.0) | st.floats(1e-9, 1e3) | st.floats(-1e3, -1e-9)


@given(east=_RISES, north=_RISES)
def test_aspect_is_the_bearing_down_any_gradient(east, north):
    found = aspect(*np.float32([[east], [north]]))
    assert 0 <= found[0] <= 360
    assert turn_between(found, np.degrees(np.arctan2(0 - east, 0 - north))) < 2e-4
