"""DEM files as users have them."""

import gzip
import shutil
import subprocess
import zipfile

import numpy as np
import pytest
from rasterio.merge import merge

from geosoc import open_stack
from geosoc.core.errors import GeosocError
from geosoc.core.questions import OpenQuestions
from geosoc.covariates.terrain import open_dem
from geosoc.covariates.terrain.dem import dem_files
from geosoc.grid import whole
from tests.support import layer_of, read_band, utm_grid, write_raster
from tests.terrain.building import TEN_PERCENT, grid_at, hills, plane, terrain

HEIGHTS = hills(40, 60)


def heights_of(paths, **options):
    dem = open_dem(paths, **options)
    return dem.read(dem.grid, whole(dem.grid))


@pytest.fixture
def tiles(tmp_path):
    """Two tiles in folders of their own, among the other files of a download."""
    folder = tmp_path / "tiles [2024]"
    for name, left in (("west", 0), ("east", 30)):
        (folder / name).mkdir(parents=True)
        grid = utm_grid(40, 30, west=500_000 + 30 * left)
        write_raster(folder / name / f"{name}_DEM.tif", HEIGHTS[:, left : left + 30], grid)
        write_raster(folder / name / f"{name}_A_WBM.tif", np.ones((40, 30), "uint8"), grid)
        (folder / name / f"{name}.xml").write_text("<metadata/>")
        (folder / name / f"._{name}_DEM.tif").write_bytes(b"\0\5\26\7")
    return folder


def test_tiles_in_a_folder_join_without_a_seam(tiles, tmp_path):
    whole_dem = terrain(write_raster(tmp_path / "whole.tif", HEIGHTS), "default")
    for name, values in terrain(tiles, "default").items():
        np.testing.assert_array_equal(values, whole_dem[name])


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_tiles_in_an_archive(tiles, tmp_path, kind):
    archive = shutil.make_archive(tmp_path / "download", kind, tiles)
    np.testing.assert_array_equal(heights_of(archive), HEIGHTS)


@pytest.mark.parametrize("pattern", ["*/*/*.tif", "*/*/*", "*/*st"])
def test_tiles_by_pattern(tiles, tmp_path, pattern):
    np.testing.assert_array_equal(heights_of(tmp_path / pattern), HEIGHTS)


def test_the_finer_tile_wins(tmp_path):
    write_raster(tmp_path / "a.tif", np.full((20, 30), 90, "float32"), utm_grid(20, 30, 120))
    write_raster(tmp_path / "b.tif", HEIGHTS)
    heights = heights_of(tmp_path)
    np.testing.assert_array_equal(heights[:40, :60], HEIGHTS)
    assert (heights[50:80, 70:120] == 90).all()


def test_a_finer_tile_elsewhere_changes_nothing(tmp_path):
    coarse = write_raster(tmp_path / "coarse.tif", HEIGHTS, utm_grid(40, 60, 90))
    write_raster(tmp_path / "fine.tif", HEIGHTS, utm_grid(40, 60, west=520_000))
    grid = utm_grid(100, 100)
    alone = terrain(coarse, "default", grid)
    for name, values in terrain(tmp_path, "default", grid).items():
        np.testing.assert_allclose(values, alone[name], atol=1e-4)


def test_tiles_of_two_widths_join_without_ripples(tmp_path):
    """Copernicus cells widen from 1 to 1.5 seconds at 50° N."""
    north = grid_at(8, 50.005, "EPSG:4326", (1.5 / 3600, 1 / 3600), (36, 60))
    south = grid_at(8, 49.995, "EPSG:4326", 1 / 3600, (36, 90))
    for name, grid in (("a.tif", north), ("b.tif", south)):
        write_raster(tmp_path / name, plane(grid, 8, 50, 110), grid)
    layers = terrain(tmp_path, "slope,tpi")
    assert layers["slope"].shape[1] < 93
    np.testing.assert_allclose(layers["slope"][3:-3, 4:-4], TEN_PERCENT, rtol=0.005)
    np.testing.assert_allclose(layers["tpi"][3:-3, 4:-4], 0, atol=0.01)


def test_a_folder_of_other_layers_is_not_a_mosaic(tmp_path):
    write_raster(tmp_path / "aspect.tif", HEIGHTS % 360)
    write_raster(tmp_path / "dem.tif", HEIGHTS)
    with pytest.raises(GeosocError, match=r"aspect\.tif.*dem\.tif.*not tiles of one DEM"):
        open_dem(tmp_path)


def test_bad_paths_are_named(tmp_path):
    with pytest.raises(GeosocError, match="holds no DEM tile"):
        open_dem(tmp_path)
    with pytest.raises(GeosocError, match=r"absent\.tif"):
        open_dem(tmp_path / "absent.tif")
    (tmp_path / "cut.zip").write_bytes(b"PK\3\4")
    with pytest.raises(GeosocError, match=r"cut\.zip.*Download it again"):
        open_dem(tmp_path / "cut.zip")


def test_a_picture_is_not_a_dem(tmp_path):
    picture = write_raster(tmp_path / "relief.tif", np.ones((3, 8, 8), "uint8"))
    with pytest.raises(GeosocError, match=r"relief\.tif.*colour picture"):
        open_dem(picture)


@pytest.mark.parametrize(
    ("unit", "metres"),
    [("km", 1000), ("cm", 0.01), ("Feet", 0.3048), ("US survey foot", 0.3048), ("metre", 1)],
)
def test_units_declared_or_tagged(tmp_path, unit, metres):
    plain = write_raster(tmp_path / "plain.tif", HEIGHTS / metres)
    tagged = write_raster(tmp_path / "tagged.tif", HEIGHTS / metres, tags={"units": [unit]})
    np.testing.assert_allclose(heights_of(plain, unit=unit), HEIGHTS, rtol=1e-5)
    np.testing.assert_allclose(heights_of(tagged), HEIGHTS, rtol=1e-5)


def test_a_declared_unit_beats_the_tag_and_follows_the_scale(tmp_path):
    tags = {"units": ["m"], "scales": [0.5], "offsets": [100]}
    dem = write_raster(tmp_path / "dem.tif", HEIGHTS, tags=tags)
    np.testing.assert_allclose(heights_of(dem, unit="ft"), (HEIGHTS / 2 + 100) * 0.3048, rtol=1e-6)
    with pytest.raises(GeosocError, match="'yards' is not a unit"):
        open_dem(dem, unit="yards")


def test_a_crs_in_feet(tmp_path):
    grid = grid_at(-118, 34, "EPSG:2229", 100, HEIGHTS.shape)
    vertical = write_raster(tmp_path / "vertical.tif", HEIGHTS, grid, crs="EPSG:2229+6360")
    np.testing.assert_allclose(heights_of(vertical), HEIGHTS * 0.3048, rtol=1e-5)
    plain = write_raster(tmp_path / "a.tif", HEIGHTS, grid)
    with pytest.raises(OpenQuestions, match="--dem-unit ft"):
        open_dem(plain)
    np.testing.assert_array_equal(heights_of(plain, unit="m"), HEIGHTS)


@pytest.mark.parametrize(
    ("heights", "unit", "remedy"),
    [
        (HEIGHTS / 1000, None, "--dem-unit km"),
        (HEIGHTS * 100, None, "--dem-unit cm"),
        ((HEIGHTS - 450) * 50 % 8000, None, "steeper than 45"),
        (HEIGHTS, "km", "no place on Earth"),
        (np.where(HEIGHTS > 495, 32767, HEIGHTS), "m", "--nodata dem=32767"),
        (np.where(HEIGHTS > 495, -999, HEIGHTS), None, "--nodata dem=-999"),
    ],
)
def test_implausible_heights_stop_the_run(tmp_path, heights, unit, remedy):
    with pytest.raises(GeosocError, match=rf"(?s)dem\.tif.*{remedy}"):
        open_dem(write_raster(tmp_path / "dem.tif", heights), unit=unit)


def test_one_bad_cell_anywhere_stops_the_run(tmp_path):
    heights = np.full((3, 1000), 200, "int16")
    heights[1, 100] = 9999
    dem = write_raster(tmp_path / "dem.tif", heights)
    with pytest.raises(GeosocError, match="--nodata dem=9999"):
        terrain(dem, "slope")
    assert np.nanmax(terrain(dem, "slope", nodata=9999)["slope"]) == 0


@pytest.mark.parametrize(
    ("heights", "unit"),
    [((HEIGHTS - 500) / 10, None), ((HEIGHTS - 500) * 4 - 400, None), (HEIGHTS / 1000, "m")],
    ids=["polder", "below the sea", "confirmed"],
)
def test_low_land_is_plausible(tmp_path, heights, unit):
    dem = write_raster(tmp_path / "dem.tif", heights)
    np.testing.assert_array_equal(heights_of(dem, unit=unit), heights)


def test_one_cell_of_sea_floor_is_no_fill_value(tmp_path):
    heights = HEIGHTS.copy()
    heights[0, 0] = -637
    np.testing.assert_array_equal(heights_of(write_raster(tmp_path / "dem.tif", heights)), heights)


def test_an_undeclared_fill_value_is_a_hole_and_is_named_once(tmp_path, cli):
    grid = utm_grid(200, 200)
    heights = plane(grid, 15.04, 45.13, 90)
    heights[::7, ::9] = -9999
    dem, stack = write_raster(tmp_path / "dem.tif", heights), tmp_path / "stack.zarr"
    assert cli("build-stack", "--dem", dem, "-o", stack).output.count("--nodata dem=-9999") == 1
    expected = np.where(heights == -9999, np.nan, TEN_PERCENT)
    np.testing.assert_allclose(layer_of(stack, "slope"), expected, rtol=0.005)


def test_amhara_is_in_kilometres(data):
    dem = data / "cases/amhara/rasters/dem.tif"
    with pytest.raises(GeosocError, match="--dem-unit km"):
        open_dem(dem)
    np.testing.assert_allclose(heights_of(dem, unit="km"), read_band(dem) * 1000, rtol=1e-6)


def test_srtm_tiles_plain_zipped_and_gzipped(data, tmp_path):
    folder = data / "providers/dem/srtm3"
    west = (folder / "N00E010.hgt").read_bytes()
    east = zipfile.Path(folder / "N00E011.hgt.zip", "N00E011.hgt").read_bytes()
    first, second = (np.frombuffer(tile, ">i2").reshape(1201, 1201) for tile in (west, east))
    np.testing.assert_array_equal(heights_of(folder), np.hstack([first, second[:, 1:]]))
    (tmp_path / "N00E010.hgt.gz").write_bytes(gzip.compress(west, 1))
    np.testing.assert_array_equal(heights_of(tmp_path), first)


@pytest.mark.parametrize(
    "name",
    [
        "providers/dem/NASADEM_HGT_n18w072.tif",
        "providers/dem/copernicus_glo30_crops/fairbanks_tile_0.tif",
        "cases/xuancheng/rasters/dem.tif",
    ],
)
def test_real_dems_give_every_measure_wherever_they_have_a_height(data, name):
    layers, heights = terrain(data / name, "all"), read_band(data / name)
    np.testing.assert_array_equal(layers["elevation"], heights)
    assert all((np.isfinite(values) == np.isfinite(heights)).all() for values in layers.values())


def test_the_los_angeles_pieces_form_one_dem(data):
    pieces = sorted((data / "providers/dem/copernicus_glo30_crops").glob("los_angeles*"))
    np.testing.assert_array_equal(heights_of(pieces), merge(pieces)[0][0])


@pytest.mark.parametrize(
    ("pattern", "metres"),
    [("srtm3", 300), ("NASADEM*", 360), ("cop*/los*", 90), ("cop*/fair*", 90)],
)
def test_provider_dems_build_on_a_metric_grid(data, cli, program, tmp_path, pattern, metres):
    """gdalwarp averages other cells than geosoc merges, so the slopes are alike but not equal."""
    given, stack = data / "providers/dem" / pattern, tmp_path / "stack.zarr"
    cli("build-stack", "--dem", given, "--resolution", metres, "-o", stack)
    grid = open_stack(stack).grid
    warped = write_raster(tmp_path / "warped.tif", np.full(grid.shape, np.nan, "float32"), grid)
    average = ["-q", "-r", "average", "-et", "0"]
    subprocess.run([program("gdalwarp"), *average, *dem_files([given]), warped], check=True)
    subprocess.run([program("gdaldem"), "slope", "-q", warped, tmp_path / "slope.tif"], check=True)
    theirs = read_band(tmp_path / "slope.tif")
    known = ~np.isnan(theirs) & ~np.isnan(read_band(warped))
    heights, slope = (layer_of(stack, name)[known] for name in ("elevation", "slope"))
    assert np.median(np.abs(heights - read_band(warped)[known])) < 0.01
    assert np.corrcoef(slope, theirs[known])[0, 1] > 0.95
    assert slope.mean() == pytest.approx(theirs[known].mean(), rel=0.08)
