"""Composites of scenes whose right values are known."""

import math
import shutil
import tarfile

import numpy as np
import pytest
from affine import Affine
from odc.geo.geobox import GeoBox

from geosoc import Compute, GeosocError
from geosoc.grid import pixel_centres
from tests.covariates.downloads import (
    CLEAR,
    CLEAR_TM,
    CLOUD,
    FIELD,
    FILL,
    SHADOW,
    WATER,
    assert_same_pixels,
    built,
    product,
    reflectance,
    values,
    write_scene,
    zipped,
)
from tests.support import utm_grid

BANDS = ["coastal", "blue", "green", "red", "nir", "swir1", "swir2", "thermal"]
SOIL = FIELD | {"SR_B4": 15000, "SR_B5": 17000, "SR_B6": 20000, "SR_B7": 19000}


def test_level_2_is_scaled_before_indices_and_fill_is_masked_first(tmp_path):
    red = np.full((6, 8), 10000)
    red[0, 0] = 0
    stack = built(tmp_path, landsat=write_scene(tmp_path, bands=FIELD | {"SR_B4": red}))
    expected = {"red": 0.075, "nir": 0.35, "ndvi": 0.275 / 0.425, "thermal": 299.39288}
    assert {name: values(stack, name)[3, 3] for name in expected} == pytest.approx(expected)
    assert np.isnan([values(stack, name)[0, 0] for name in ("red", "ndvi")]).all()
    assert list(stack.layers)[:8] == BANDS
    assert len(stack.layers) == 8 + 15 + 1
    assert [n for n, layer in stack.layers.items() if not layer.model_input] == [
        "clear_observations"
    ]
    assert stack.layers["ndvi"].dates == "2021-01-15"
    assert "U.S. Geological Survey" in stack.layers["ndvi"].licence


@pytest.mark.parametrize("sensor", ["LT04", "LT05", "LE07"])
def test_older_satellites_number_their_bands_otherwise(tmp_path, sensor):
    bands = {f"SR_B{n}": 9000 + 1000 * n for n in (1, 2, 3, 4, 5, 7)} | {"ST_B6": 44000}
    scene = write_scene(tmp_path, product("19900115", sensor), bands, CLEAR_TM)
    stack = built(tmp_path, landsat=scene)
    found = [values(stack, band)[0, 0] for band in BANDS[1:]]
    assert found == pytest.approx([*reflectance([10e3, 11e3, 12e3, 13e3, 14e3, 16e3]), 299.39288])
    assert "coastal" not in stack.layers


def test_each_obscuring_flag_masks_and_water_does_not(tmp_path):
    quality = [CLEAR, WATER, FILL, 21762, 54596, CLOUD, SHADOW, 30048]
    stack = built(tmp_path, landsat=write_scene(tmp_path, quality=quality))
    assert values(stack, "clear_observations")[0].tolist() == [1, 1, 0, 0, 0, 0, 0, 0]
    assert np.isnan(values(stack, "nir")[0]).tolist() == [False] * 2 + [True] * 6


@pytest.mark.filterwarnings("ignore:All-NaN")
def test_the_composite_is_numpys_median_and_indices_follow_it(tmp_path):
    random, grid = np.random.default_rng(0), utm_grid(20, 530)
    red, nir = random.integers(8000, 30000, (2, 5, 20, 530))
    clear = random.random(red.shape) < 0.6
    for day in range(5):
        bands, quality = {"SR_B4": red[day], "SR_B5": nir[day]}, np.where(clear[day], CLEAR, CLOUD)
        write_scene(tmp_path / "all", product(f"2021010{day + 1}"), bands, quality, grid)
    stack = built(tmp_path, landsat=tmp_path / "all")
    red, nir = (np.nanmedian(np.where(clear, reflectance(b), np.nan), axis=0) for b in (red, nir))
    np.testing.assert_allclose(values(stack, "red"), red, atol=1e-6)
    np.testing.assert_allclose(values(stack, "ndvi"), (nir - red) / (nir + red), atol=1e-5)
    np.testing.assert_array_equal(values(stack, "clear_observations"), clear.sum(axis=0))
    other = built(tmp_path, landsat=tmp_path / "all", compute=Compute(workers=2, chunk=1024))
    assert_same_pixels(stack, other)


def test_scenes_of_two_utm_zones_join_without_a_gap(tmp_path):
    def truth(grid):
        lon, lat = pixel_centres(grid, *np.indices(grid.shape.yx), "EPSG:4326")
        return 0.3 + 2 * (lon - 18) + (lat - 45)

    for place, crs, west in (("190028", 32633, 733_005), ("189028", 32634, 262_995)):
        grid = GeoBox((150, 130), Affine(30, 0, west, 0, -30, 4_990_005), crs)
        stored = np.round((truth(grid) + 0.2) / 0.0000275).astype(int)
        write_scene(tmp_path / "all", product(place=place), {"SR_B4": stored}, grid=grid)
    stack = built(
        tmp_path, landsat=tmp_path / "all", bbox=(17.97, 44.99, 18.03, 45.01), resolution=30
    )
    inner = np.s_[8:-8, 8:-8]
    np.testing.assert_allclose(values(stack, "red")[inner], truth(stack.grid)[inner], atol=1e-3)
    assert set(values(stack, "clear_observations")[inner].flat) == {1, 2}
    assert (
        np.ptp(built(tmp_path, landsat=tmp_path / "all").grid.geographic_extent.boundingbox.range_x)
        > 0.09
    )


def test_no_cloud_is_blended_into_a_coarser_grid(tmp_path):
    cloudy = np.indices((60, 60)).sum(axis=0) % 3 == 0
    bands, quality = {"SR_B4": np.where(cloudy, 50000, 10000)}, np.where(cloudy, CLOUD, CLEAR)
    scene = write_scene(tmp_path, bands=bands, quality=quality, grid=utm_grid(60, 60))
    red = values(built(tmp_path, landsat=scene, resolution=100, crs="EPSG:3035"), "red")
    assert [np.nanmin(red), np.nanmax(red)] == pytest.approx([0.075, 0.075])


def test_one_overpass_and_one_reprocessed_scene_count_once(tmp_path):
    for name in (product(), product(place="190029")):
        write_scene(tmp_path / "all", name)
    write_scene(tmp_path / "all", product().replace("20230101", "20210120"), {"SR_B4": 30000})
    stack = built(tmp_path, landsat=tmp_path / "all")
    assert (values(stack, "clear_observations") == 1).all()
    assert values(stack, "red") == pytest.approx(0.075)


@pytest.mark.parametrize(
    ("options", "red"),
    [
        ({"months": "11-2"}, 11000),
        ({"months": ["July"]}, 20000),
        ({"years": 2022}, 20000),
        ({"max_cloud": 10}, 10000),
    ],
)
def test_filters_pick_scenes(tmp_path, options, red):
    for day, stored, cloud in (
        ("20210115", 10000, 5),
        ("20211215", 12000, 20),
        ("20220715", 20000, 40),
    ):
        mtl = {"IMAGE_ATTRIBUTES": {"CLOUD_COVER": cloud}}
        write_scene(tmp_path / "all", product(day), {"SR_B4": stored}, mtl=mtl)
    stack = built(tmp_path, landsat=tmp_path / "all", **options)
    assert values(stack, "red") == pytest.approx(reflectance(red))


def test_bare_soil_layers_use_only_bare_observations_of_land(tmp_path):
    write_scene(tmp_path / "all", product("20210101"), SOIL, [CLEAR] * 6 + [WATER, CLOUD])
    for day in ("20210501", "20210601", "20210701"):
        write_scene(tmp_path / "all", product(day))
    stack = built(tmp_path, landsat=tmp_path / "all", bare_soil=True, bare_frequency=True)
    assert values(stack, "bare_frequency")[0].tolist() == [0.25] * 6 + [0, 0]
    np.testing.assert_allclose(values(stack, "bare_red")[0], [0.2125] * 6 + [np.nan] * 2, 1e-6)
    assert values(stack, "red") == pytest.approx(0.075)


def test_a_scene_without_a_thermal_band_is_fine(tmp_path, caplog):
    reflective = {band: stored for band, stored in FIELD.items() if band != "ST_B10"}
    write_scene(tmp_path / "all", product(level="L2SR"), reflective)
    assert "thermal" not in built(tmp_path, landsat=tmp_path / "all").layers
    write_scene(tmp_path / "all", product("20210201", place="189028"), grid=utm_grid(6, 4))
    assert not built(tmp_path, landsat=tmp_path / "all").layers["thermal"].model_input
    assert "'thermal' is missing from" in caplog.text
    write_scene(tmp_path / "all", product("20210301"))
    assert built(tmp_path, landsat=tmp_path / "all").layers["thermal"].model_input


def test_omit_leaves_out_derived_layers(tmp_path):
    scene = write_scene(tmp_path, bands=FIELD | {"ST_B10": 0})
    stack = built(tmp_path, landsat=scene, omit=["thermal,SWIR*", "red"])
    assert {"thermal", "swir1", "swir2", "red"}.isdisjoint(stack.layers)
    assert values(stack, "ndvi") == pytest.approx(0.275 / 0.425)
    with pytest.raises(GeosocError, match=r"'termal'.*Did you mean 'thermal'"):
        built(tmp_path, landsat=scene, omit="termal")


def test_bands_already_in_reflectance_are_not_scaled_twice(tmp_path):
    scene = write_scene(tmp_path, bands={"SR_B4": 0.075, "SR_B5": 20000.0, "ST_B10": 300.5})
    stack = built(tmp_path, landsat=scene)
    found = [values(stack, band)[0, 0] for band in ("red", "nir", "thermal")]
    assert found == pytest.approx([0.075, 0.35, 300.5])


def test_saturation_is_a_value_and_not_a_fill(tmp_path, caplog):
    stack = built(tmp_path, landsat=write_scene(tmp_path, bands={"ST_B10": 65535}))
    assert values(stack, "thermal") == pytest.approx(372.99994)
    assert "--nodata" not in caplog.text


def test_level_1_of_landsat_7_takes_the_low_gain_thermal_band(tmp_path):
    mtl = {
        "IMAGE_ATTRIBUTES": {"SUN_ELEVATION": 30},
        "LEVEL1_RADIOMETRIC_RESCALING": {
            "REFLECTANCE_MULT_BAND_3": 0.002,
            "REFLECTANCE_ADD_BAND_3": -0.01,
            "RADIANCE_MULT_BAND_6_VCID_1": 0.067,
            "RADIANCE_ADD_BAND_6_VCID_1": -0.067,
        },
        "LEVEL1_THERMAL_CONSTANTS": {
            "K1_CONSTANT_BAND_6_VCID_1": 666.09,
            "K2_CONSTANT_BAND_6_VCID_1": 1282.71,
        },
    }
    bands = {"B3": 55, "B6_VCID_1": 141, "B6_VCID_2": 9}
    scene = write_scene(
        tmp_path, product("20010101", "LE07", level="L1TP"), bands, CLEAR_TM, mtl=mtl
    )
    stack = built(tmp_path, landsat=scene)
    assert values(stack, "red") == pytest.approx(0.2)
    assert values(stack, "thermal") == pytest.approx(1282.71 / math.log(666.09 / 9.38 + 1))
    assert stack.layers["red"].unit == "TOA reflectance"


def test_folders_archives_and_single_files_give_one_result(tmp_path):
    scene = write_scene(tmp_path / "mes données [1]", mtl={"IMAGE_ATTRIBUTES": {"CLOUD_COVER": 1}})
    files, forms = sorted(scene.iterdir()), [scene.parent, next(scene.glob("*MTL.txt"))]
    for name, mode, inside in (("a.tar", "w", "."), ("b.tar.gz", "w:gz", scene.name)):
        with tarfile.open(scene.parent.with_name(name), mode) as archive:
            archive.add(scene, inside)
        forms.append(tmp_path / name)
    forms += [zipped(tmp_path / "ç d.zip", files), str(tmp_path / "*.tar"), [scene, scene], files]
    plain = built(tmp_path, landsat=scene)
    for form in forms:
        assert_same_pixels(built(tmp_path, landsat=form), plain)


def _without(ending):
    return lambda scene: next(scene.glob(f"*{ending}")).unlink()


def _also(name):
    return lambda scene: write_scene(scene.parent, name, {"B4": 9000})


def _cut(scene):
    file = next(scene.glob("*B4.TIF"))
    file.write_bytes(file.read_bytes()[:-20])


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (_also(product("20210202", level="L1TP")), {}, "L1TP.* is Level 1.*L2SP.* is Level 2"),
        (_also(product("20220202", level="L1TP")), {"years": 2022}, "Level 1 scene needs .*_MTL"),
        (_also(product().replace("_02_", "_01_")), {}, "Collection 1"),
        (_also(product(sensor="LM05")), {}, "MSS"),
        (_also(product("20210231")), {}, "impossible date 20210231"),
        (_without("QA_PIXEL.TIF"), {}, "no LC08.*_QA_PIXEL.TIF"),
        (_cut, {}, "Cannot read the raster .*SR_B4.TIF"),
        (None, {"months": "6-8"}, "matches months=.6-8.. The scenes date from 2021-01-15"),
        (None, {"months": "13"}, "not '13'"),
        (None, {"max_cloud": 10}, "max_cloud= needs LC08.*_MTL.txt"),
        (None, {"max_cloud": 120}, "not 120"),
        (None, {"bbox": (-70, -30, -69.99, -29.99), "resolution": 30}, "No Landsat scene reaches"),
    ],
)
def test_refusals_name_their_cause(tmp_path, spoil, options, message):
    scene = write_scene(tmp_path / "all")
    if spoil:
        spoil(scene)
    with pytest.raises(GeosocError, match=message):
        built(tmp_path, landsat=tmp_path / "all", **options)
    assert not list(tmp_path.glob("*.zarr"))


def test_a_tar_that_was_cut_short_is_refused(tmp_path):
    with tarfile.open(tmp_path / "scene.tar", "w") as archive:
        archive.add(write_scene(tmp_path, grid=utm_grid(100, 100)), ".")
    whole = (tmp_path / "scene.tar").read_bytes()
    (tmp_path / "scene.tar").write_bytes(whole[: len(whole) // 2])
    with pytest.raises(GeosocError, match=r"scene\.tar.*Download it again"):
        built(tmp_path, landsat=tmp_path / "scene.tar")


def test_the_composite_waits_on_disk_and_counts_against_free_space(tmp_path, monkeypatch):
    scene, usage = write_scene(tmp_path), shutil.disk_usage(tmp_path)
    # 48 pixels of 4 bytes: in the stack's 24 layers, and in 8 bands and a count beside it.
    needed = 48 * 4 * (24 + 9)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=needed - 1))
    with pytest.raises(GeosocError, match=r"\.zarr' needs about 6\.3 kB"):
        built(tmp_path, landsat=scene)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=needed))
    assert len(built(tmp_path, landsat=scene).layers) == 24
