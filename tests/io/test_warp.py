"""Warping, against GDAL's exact warp and against projecting every pixel."""

import numpy as np
import pytest
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from odc.geo.geobox import GeoBox
from rasterio.enums import Resampling
from rasterio.io import MemoryFile
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from geosoc.grid import pixel_centres, pixel_positions, transform_points, whole
from geosoc.io.warp import coarsening, native_positions, resampling, warp

HOMOLOSINE = "+proj=igh +datum=WGS84"


def grid_at(west, north, size, side, crs):
    return GeoBox((side, side), Affine(size, 0, west, 0, -size, north), crs)


ARCSECONDS = grid_at(16.99, 50.01, 1 / 3600, 400, "EPSG:4326")
WORLD = GeoBox((720, 1440), Affine(0.25, 0, -180, 0, -0.25, 90), "EPSG:4326")
BREAKS = {
    "antimeridian": (WORLD, grid_at(2_800_000, -1_500_000, 7000, 150, "EPSG:3832")),
    "pole": (WORLD, grid_at(-503_000, 498_000, 7000, 150, "EPSG:3413")),
    "rim": (WORLD, grid_at(-7e6, 7e6, 90_000, 150, "+proj=ortho +lat_0=30 +datum=WGS84")),
    "to an interruption": (WORLD, grid_at(-5_000_000, 900_000, 7000, 150, HOMOLOSINE)),
    "from an interruption": (
        GeoBox((700, 1600), Affine(25e3, 0, -2e7, 0, -25e3, 8.75e6), HOMOLOSINE),
        grid_at(-45, 48, 0.07, 150, "EPSG:4326"),
    ),
}


def utm(size):
    return grid_at(642_000, 5_542_000, size, 6000 // size, "EPSG:32633")


def holed(values):
    values = values.astype(np.float32)
    values[100:140, 150:230] = values[::37, ::29] = np.nan
    return values


NOISE = holed(np.random.default_rng(0).random((400, 400)))
CLASSES = holed(np.random.default_rng(1).integers(1, 5, (400, 400)))


def warped(values, native, grid, method, window=None):
    return warp(lambda part: values[part.toslices()], native, grid, window or whole(grid), method)


def by_gdal(values, native, grid, method):
    across, down = (span if span > 1.05 else 1 for span in coarsening(native, grid))
    layout = {"count": 1, "dtype": "float32", "nodata": np.nan, "crs": str(native.crs)}
    place = {"crs": str(grid.crs), "transform": grid.affine}
    exact = {"tolerance": 1e-9, "XSCALE": 1 / across, "YSCALE": 1 / down}
    with MemoryFile() as file:
        with file.open("GTiff", *native.shape.xy, transform=native.affine, **layout) as dataset:
            dataset.write(values, 1)
        options = {"width": grid.width, "height": grid.height, "resampling": Resampling[method]}
        with file.open() as dataset, WarpedVRT(dataset, **place, **exact, **options) as result:
            return result.read(1)


@pytest.mark.parametrize(
    ("method", "size"),
    [("nearest", 30), ("bilinear", 15), ("bilinear", 25), ("cubic", 15), ("average", 100)],
)
def test_equals_gdal_with_missing_values(method, size):
    ours, theirs = (how(NOISE, ARCSECONDS, utm(size), method) for how in (warped, by_gdal))
    assert 0 < np.isnan(ours).mean() < 0.5
    # GDAL gives too much weight to the outermost pixels in a box that overhangs them.
    inner = np.s_[4:, 8:] if method == "average" else np.s_[:]
    np.testing.assert_allclose(ours[inner], theirs[inner], atol=1e-4)


def test_the_commonest_class_covers_most_by_gdals_average():
    grid = utm(100)
    present = [np.where(np.isnan(CLASSES), CLASSES, code == CLASSES) for code in range(1, 5)]
    shares = np.array([by_gdal(mask, ARCSECONDS, grid, "average") for mask in present])[:, 4:, 8:]
    ours = warped(CLASSES, ARCSECONDS, grid, "mode")[4:, 8:]
    np.testing.assert_array_equal(np.isnan(ours), np.isnan(shares[0]))
    chosen = np.take_along_axis(shares, np.nan_to_num(ours, nan=1).astype(int)[None] - 1, 0)[0]
    np.testing.assert_allclose(chosen, shares.max(axis=0), atol=1e-4)


@pytest.mark.parametrize("method", ["nearest", "average", "mode"])
def test_whole_blocks_of_pixels_equal_gdals_with_their_ties(method):
    native, grid = grid_at(5e5, 5e6, 10, 400, "EPSG:32633"), grid_at(5e5, 5e6, 40, 100, 32633)
    ours, theirs = (how(CLASSES, native, grid, method) for how in (warped, by_gdal))
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize("place", BREAKS)
def test_positions_hold_where_a_projection_breaks(place):
    native, grid = BREAKS[place]
    centres = pixel_centres(grid, *np.indices(grid.shape.yx))
    exact = np.array(pixel_positions(native, *centres, grid.crs))
    exact[~np.isfinite(exact)] = np.nan
    np.testing.assert_allclose(native_positions(native, grid, whole(grid)), exact, 0, 1e-3)


@pytest.mark.parametrize("method", ["bilinear", "average"])
@pytest.mark.parametrize("place", BREAKS)
@pytest.mark.slow
def test_no_value_comes_from_across_a_break(place, method, monkeypatch):
    def field(grid, down=0, right=0):
        rows, cols = np.indices(grid.shape.yx)
        lon, lat = np.radians(pixel_centres(grid, rows + down, cols + right, "EPSG:4326"))
        with np.errstate(invalid="ignore"):
            return (np.cos(lon) * np.cos(lat) + np.sin(lat)).astype(np.float32)

    native, grid = BREAKS[place]
    monkeypatch.setattr(resampling, "_MOST_NATIVE_PIXELS", 20_000)
    ours, truth = warped(field(native), native, grid, method), field(grid)
    if method == "average":  # On the rim of a globe, a pixel's mean is far from its middle's.
        steps = (np.arange(8) + 0.5) / 8 - 0.5
        parts = np.ma.masked_invalid([field(grid, d, r) for d in steps for r in steps])
        truth = np.where(np.isnan(truth), np.nan, parts.mean(axis=0).filled(np.nan))
    assert np.isnan(ours[np.isnan(truth)]).all()
    assert np.isnan(ours[~np.isnan(truth)]).mean() < 0.01
    assert np.nanmax(np.abs(ours - truth)) < 0.02


@given(
    method=st.sampled_from(["nearest", "bilinear", "cubic", "average", "mode"]),
    corner=st.tuples(st.integers(0, 70), st.integers(0, 70)),
    sides=st.tuples(st.integers(1, 50), st.integers(1, 50)),
)
def test_a_pixel_is_the_same_in_any_window(method, corner, sides):
    grid, window = utm(50), Window(*corner, *sides)
    np.testing.assert_array_equal(
        warped(CLASSES, ARCSECONDS, grid, method, window),
        warped(CLASSES, ARCSECONDS, grid, method)[window.toslices()],
    )


def around(lon, lat, crs, size, side, turn=0):
    x, y = map(float, transform_points(lon, lat, "EPSG:4326", crs))
    centred = Affine.scale(size, -size) @ Affine.translation(-side / 2, -side / 2)
    return GeoBox((side, side), Affine.translation(x, y) @ Affine.rotation(turn) @ centred, crs)


def supersampled(values, native, grid, side=60):
    """The values under ``side`` by ``side`` points in each pixel, along the last axis."""
    rows, cols = (np.indices(np.multiply(grid.shape.yx, side)) + 0.5) / side
    x, y = transform_points(*grid.affine @ (cols, rows), grid.crs, native.crs)
    cols, rows = np.floor(~native.affine @ (x, y)).astype(int)
    inside = (rows >= 0) & (rows < native.height) & (cols >= 0) & (cols < native.width)
    under = np.where(inside, values[rows * inside, cols * inside], np.nan)
    under = under.reshape(grid.height, side, grid.width, side).swapaxes(1, 2)
    return np.ma.masked_invalid(under.reshape(*grid.shape.yx, -1))


SINUSOIDAL = "+proj=sinu +R=6371007.181"
DEGREES = GeoBox((60, 360), Affine(1, 0, -180, 0, -0.25, 90), "EPSG:4326")
ASLANT = {
    "MODIS in Kansas": (around(-95, 40, SINUSOIDAL, 250, 200), around(-95, 40, 32615, 1500, 12)),
    "MODIS in Siberia": (around(150, 66, SINUSOIDAL, 500, 200), around(150, 66, 32656, 700, 12)),
    "Homolosine": (around(135, 48, HOMOLOSINE, 250, 200), around(135, 48, 4326, 0.01, 12)),
    "the next zone": (around(18, 60, 32633, 30, 200), around(18, 60, 32634, 200, 12)),
    "the antimeridian": (DEGREES, around(180, 80, 3413, 60_000, 12)),
    **{
        f"turned by {turn}, past the edge": (
            around(15, 45, 32633, 10, 60, turn),
            around(15.001, 45, 32633, 47, 12),
        )
        for turn in (4, 45, 90, 160)
    },
}


@pytest.mark.parametrize("place", ASLANT)
def test_sheared_and_turned_pixels_are_coarsened_by_area(place):
    native, grid = ASLANT[place]
    noise, classes = (values[: native.height, : native.width] for values in (NOISE, CLASSES))
    under = supersampled(noise, native, grid)
    well_covered = under.count(axis=2) > 1000
    ours = warped(noise, native, grid, None)
    assert np.isfinite(ours[under.count(axis=2) > 0]).all()
    np.testing.assert_allclose(ours[well_covered], under.mean(axis=2)[well_covered], atol=0.012)
    under, ours = supersampled(classes, native, grid), warped(classes, native, grid, "mode")
    shares = np.ma.array([(under == code).mean(axis=2) for code in range(1, 5)])
    chosen = (under == ours[..., None]).mean(axis=2)
    assert (shares.max(axis=0) - chosen)[well_covered].max() < 0.02


@pytest.mark.parametrize("method", ["average", "mode"])
def test_shares_that_are_too_many_to_keep_give_the_same_pixels(method, monkeypatch):
    native, grid = ASLANT["MODIS in Kansas"]
    kept = warped(CLASSES, native, grid, method)
    for name, value in {
        "_KEPT_SHARES": 0,
        "_SHARES_AT_ONCE": 900,
        "_MOST_NATIVE_PIXELS": 3000,
    }.items():
        monkeypatch.setattr(resampling, name, value)
    window = Window(0, 0, 12, 11)
    np.testing.assert_array_equal(warped(CLASSES, native, grid, method, window), kept[:11])


@pytest.mark.parametrize("side", [11, 12], ids=["in a pixel", "on a corner"])
@pytest.mark.parametrize("method", ["average", "bilinear", "nearest"])
@pytest.mark.parametrize(("lat", "crs"), [(90, 3413), (-90, 3031)])
def test_the_pixels_around_a_pole_have_their_values(lat, crs, method, side):
    grid = around(0, lat, crs, 100_000, side)
    lon, lats = np.radians(pixel_centres(WORLD, *np.indices(WORLD.shape.yx)))
    field = (100 * np.cos(lats) * np.cos(lon - 1)).astype("f4")
    truth = supersampled(field, WORLD, grid).mean(axis=2)
    error = np.abs(warped(field, WORLD, grid, method) - truth.filled(np.nan)).max()
    assert error < (0.02 if method == "average" else 0.3)


@given(
    corner=st.tuples(st.integers(0, 6), st.integers(0, 6)),
    method=st.sampled_from(["average", "mode"]),
)
def test_a_sheared_pixel_is_the_same_in_any_window(corner, method):
    (native, grid), window = ASLANT["MODIS in Kansas"], Window(*corner, 5, 6)
    np.testing.assert_array_equal(
        warped(CLASSES, native, grid, method, window),
        warped(CLASSES, native, grid, method)[window.toslices()],
    )
