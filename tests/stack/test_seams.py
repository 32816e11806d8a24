"""Tiles of one layer on different scales."""

from contextlib import nullcontext

import numpy as np
import pytest
from affine import Affine
from scipy.ndimage import gaussian_filter

from geosoc import GeosocError
from tests.asked import answered, questions
from tests.support import layer_of, utm_grid, write_raster


def field(seed, smoothing=4):
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(40, 60)), smoothing)
    return (noise / noise.std()).astype(np.float32)


def tiles(folder, values, factors):
    for at, factor in enumerate(factors):
        grid = utm_grid(40, 20, west=500_000 + 600 * at)
        write_raster(folder / f"t{at}.tif", values[:, 20 * at : 20 * at + 20] * factor, grid)
    return f"heat={folder}/t?.tif"


@pytest.mark.parametrize("factors", [(1, 10, 10), (1, 1, 100), (0.1, 1, 1)])
@pytest.mark.parametrize("mean", [9, -20])
def test_a_step_of_a_power_of_ten_is_asked_about(factors, mean, cli, tmp_path):
    truth = mean + field(1)
    layer = tiles(tmp_path, truth, factors)
    [question] = questions(layer=layer)
    assert question.code == "tile-scales"
    stack = answered(cli, tmp_path, question.choices[min(factors) < 1], "--layer", layer)
    np.testing.assert_allclose(layer_of(stack, "heat"), truth, 1e-5)
    stack = answered(cli, tmp_path, question.choices[2], "--layer", layer)
    np.testing.assert_allclose(layer_of(stack, "heat"), truth * np.repeat(factors, 20), 1e-5)


def test_a_patch_of_blended_fill_within_one_tile_is_no_seam(tmp_path):
    values = 9 + field(1)
    values[5:20, 24:36] = (11 * values[5:20, 24:36] - 9999) / 12
    [question] = questions(layer=tiles(tmp_path, values, (1, 1, 1)))
    assert "Is that fill?" in question.text


def test_feet_beside_metres_are_asked_about(tmp_path):
    layer = tiles(tmp_path, 50 + field(2), (1, 1, 3.28084))
    assert [question.code for question in questions(layer=layer)] == ["tile-scales"]
    assert not questions(layer=layer, scale={"t2.tif": 0.3048})


def test_tiles_that_are_cut_along_a_border_are_compared_there(tmp_path):
    values, (rows, cols) = 9 + field(3), np.indices((40, 60))
    is_west = cols < 20 + rows / 2
    write_raster(tmp_path / "t0.tif", np.where(is_west, values, np.nan)[:, :45], utm_grid(40, 45))
    east = np.where(is_west, np.nan, 10 * values)[:, 15:]
    write_raster(tmp_path / "t1.tif", east, utm_grid(40, 45, west=500_450))
    assert [one.code for one in questions(layer=f"heat={tmp_path}/t?.tif")] == ["tile-scales"]
    assert not questions(layer=f"heat={tmp_path}/t?.tif", scale={"t1.tif": 0.1})


@pytest.mark.parametrize("seed", range(12))
def test_tiles_of_one_field_have_no_step(seed, tmp_path):
    values = field(seed, (0, 1, 4)[seed % 3])
    assert not questions(layer=tiles(tmp_path, np.exp(2 * values) if seed % 2 else values, [1] * 3))


@pytest.mark.parametrize(("mean", "offset"), [(25, 273.15), (-5, 273.15), (400, -6), (0, 4)])
def test_a_step_by_an_offset_is_asked_about(mean, offset, cli, tmp_path):
    truth = mean + field(4)
    given = truth + np.repeat(np.float32([0, 0, offset]), 20)
    layer = tiles(tmp_path, given, [1] * 3)
    [question] = questions(layer=layer)
    stack = answered(cli, tmp_path, question.choices[offset < 0], "--layer", layer)
    np.testing.assert_allclose(layer_of(stack, "heat"), truth, atol=0.25)
    stack = answered(cli, tmp_path, question.choices[2], "--layer", layer)
    np.testing.assert_allclose(layer_of(stack, "heat"), given, 1e-5)


@pytest.mark.parametrize("block", [1, 4])
def test_a_steep_slope_across_the_seam_is_no_step(block, tmp_path):
    values = (500 + 9 * np.arange(60, dtype=np.float32) + field(5))[::block, ::block]
    values = values.repeat(block, 0).repeat(block, 1)
    assert not questions(layer=tiles(tmp_path, values, [1] * 3))


@pytest.mark.parametrize(
    ("option", "name", "truth", "offset"),
    [("dem", "elevation", 300 + 5 * field(6), 45), ("band", "red", 0.2 + field(6) / 100, 0.1)],
)
def test_tiles_of_a_dem_or_a_band_are_compared(option, name, truth, offset, cli, tmp_path):
    files = ("red=" if option == "band" else "") + f"{tmp_path}/t?.tif"
    tiles(tmp_path, truth, [1] * 3)
    assert not questions(**{option: files})
    tiles(tmp_path, truth + np.repeat(np.float32([0, 0, offset]), 20), [1] * 3)
    [question] = questions(**{option: files})
    stack = answered(cli, tmp_path, question.choices[0], f"--{option}", files)
    np.testing.assert_allclose(layer_of(stack, name), truth, atol=offset / 30)
    answered(cli, tmp_path, question.choices[-1], f"--{option}", files)


def test_a_dem_s_tile_in_feet_is_asked_about(tmp_path):
    tiles(tmp_path, 300 + field(7), (1, 1, 3.28084))
    assert [one.code for one in questions(dem=f"{tmp_path}/t?.tif")] == ["tile-scales"]
    assert not questions(dem=f"{tmp_path}/t?.tif", scale={"t2.tif": 0.3048})


def test_a_sidecar_that_moves_a_raster_is_refused(tmp_path):
    grid = utm_grid(20, 20)
    file = write_raster(tmp_path / "dem.tif", np.random.default_rng(0).random((20, 20)), grid)
    for pixels in (0, 10):
        place = ", ".join(map(str, (grid.affine @ Affine.translation(pixels, 0)).to_gdal()))
        sidecar = f"<PAMDataset><GeoTransform>{place}</GeoTransform></PAMDataset>"
        (tmp_path / "dem.tif.aux.xml").write_text(sidecar)
        with pytest.raises(GeosocError, match="10 pixels apart") if pixels else nullcontext():
            assert not questions(layer=file)
