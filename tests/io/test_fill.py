"""A value that may be fill is asked about. Nothing is removed on a guess."""

import geopandas as gpd
import numpy as np
import pytest
import rioxarray
import shapely
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from hypothesis.strategies import integers
from scipy.ndimage import distance_transform_edt, gaussian_filter, uniform_filter

from benchmarks.accuracy_cases import CASES
from geosoc import GeosocError, build_stack, open_stack
from tests.asked import answered, questions
from tests.support import UTM, layer_of, read_band, utm_grid, write_raster

ROW, COL = np.mgrid[:80, :80]
RADIUS = np.hypot(ROW - 40, COL - 40)
OUTSIDE, WEST = RADIUS > 37, COL < 25
NOISE = np.random.default_rng(0).random(ROW.shape)
SMOOTH = gaussian_filter(NOISE, 5)
FIELD = (SMOOTH - SMOOTH.mean()) / SMOOTH.std()
KINDS = 1 + (ROW // 20 + COL // 20) % 4
HOLE = RADIUS < 15

FILLED = {
    "mountains": ("dem", 900 + 150 * FIELD, OUTSIDE, 0),
    "a plateau": ("dem", 900 + 0 * FIELD, OUTSIDE, 0),
    "a plain": ("dem", 15 + 2 * FIELD, OUTSIDE, 0),
    "a volcano": ("dem", 1000 - 22 * RADIUS, OUTSIDE, 0),
    "one side": ("dem", 400 + 50 * FIELD, WEST, 0),
    "one row": ("dem", 400 + 50 * FIELD, ROW == 79, 0),
    "a void": ("dem", 400 + 50 * FIELD, RADIUS < 6, 0),
    "reflectance": ("layer", 300 + 3000 * NOISE, OUTSIDE, 0),
    "clouds too": ("layer", 0.2 + 0.03 * FIELD, OUTSIDE | (FIELD > 1.8), 0),
    "the edge of a scene": ("layer", 2500 + 300 * FIELD, ROW > 2 * COL, 0),
    "both signs": ("layer", 3 + 4 * FIELD, OUTSIDE, 0),
    "cover": ("layer", np.round(50 + 12 * FIELD), OUTSIDE, 255),
    "classes": ("classes", KINDS, OUTSIDE, 0),
    "classes in 255": ("classes", KINDS, HOLE, 255),
    "a low step": ("dem", 5 + 0.2 * COL + NOISE, WEST, 0),
    "a polder": ("dem", 0.15 * COL**2 - 3, OUTSIDE, 0),
    "away from the corners": ("layer", 700 + 90 * FIELD, HOLE, 0),
    "32767": ("layer", 700 + 90 * FIELD, HOLE, 32767),
    "32767 in heights": ("dem", 700 + 90 * FIELD, HOLE, 32767),
    "9999": ("layer", 9000 * NOISE, HOLE, 9999),
    "-3000": ("layer", 3500 + 1800 * FIELD, HOLE, -3000),
    "specks": ("layer", 700 + 90 * FIELD, NOISE > 0.999, 9999),
    "a fraction": ("layer", 12 + FIELD, WEST, -999.9),
    "scaled fill": ("layer", 0.2 + 0.03 * FIELD, WEST, -0.2),
    "few values": ("layer", 5 + KINDS / 2, HOLE, 0),
    "scores": ("layer", KINDS, OUTSIDE, 0),
    "a mask": ("layer", WEST, HOLE, 255),
    "one value": ("layer", 7 + 0 * FIELD, HOLE, -99),
}
REAL = {
    "a beach": ("dem", np.maximum(0, 3 * (COL - 25) + 5 * FIELD)),
    "cliffs and bays": ("dem", ~WEST * np.minimum(60 + NOISE, (COL - 24) * (1 + 60 * (ROW < 50)))),
    "an island": ("dem", np.maximum(0, 25 * (33 - RADIUS) + 20 * FIELD).round()),
    "an island as a layer": ("layer", np.maximum(0, 25 * (33 - RADIUS))),
    "a coast as a layer": ("layer", np.where(WEST, 0, 3 + 2 * (COL - 25) + NOISE)),
    "a desert": ("layer", np.maximum(0, 200 * FIELD)),
    "dry days": ("layer", np.where(NOISE < 0.3, 0, 40 + 5 * FIELD)),
    "distance": ("layer", 30 * distance_transform_edt(~OUTSIDE)),
    "distance to a river": ("layer", 30 * distance_transform_edt(ROW != COL)),
    "a mask": ("layer", ~OUTSIDE),
    "flats": ("layer", np.where(WEST, 0, 8 * np.abs(FIELD))),
    "tree cover": ("layer", np.where(FIELD > 0, np.ceil(100 * NOISE), 0)),
    "a mask of 255": ("layer", 255 * WEST),
    "saturation": ("layer", np.minimum(100, 80 + 25 * FIELD)),
    "map units": ("layer", np.choose(KINDS - 1, [12, 15, 18, 45])),
    "a heavy tail": ("layer", np.floor(np.exp(3 * FIELD))),
    "curvature": ("layer", np.where(HOLE, 0, FIELD)),
    "flood zones": ("classes", np.digitize(RADIUS, [35, 20, 10], right=True).astype(int) % 4),
    "class 0": ("classes", KINDS - 1),
}


def filled(folder, case="away from the corners", **profile):
    _, values, where, fill = FILLED[case]
    return write_raster(
        folder / "a.tif", np.where(where, fill, values).astype("float32"), **profile
    )


@pytest.mark.parametrize("tag", [None, -32768, 12345])
@pytest.mark.parametrize("case", FILLED)
def test_fill_is_asked_about_under_any_tag(tmp_path, case, tag):
    option, _, _, fill = FILLED[case]
    [question] = questions(**{option: filled(tmp_path, case, nodata=tag)})
    name = "dem" if option == "dem" else "a"
    assert question.code == "fill"
    assert question.choices[0].arguments == ["--nodata", f"{name}={fill}"]


@pytest.mark.parametrize("case", REAL)
def test_values_that_fade_or_are_ordinary_raise_no_question(tmp_path, case):
    option, values = REAL[case][0], REAL[case][1].astype("float32")
    assert not questions(**{option: write_raster(tmp_path / "a.tif", values)})


@pytest.mark.parametrize("tag", [None, -32768, 255])
@pytest.mark.parametrize("dtype", ["int16", "float64"])
def test_both_answers_work_and_keep_the_files_own_nodata(tmp_path, cli, tag, dtype):
    peat = np.where(HOLE, 120 + 80 * NOISE, 0).astype(dtype)
    peat[0] = tag or -9999
    file = write_raster(tmp_path / "peat.tif", peat, nodata=tag)
    [question] = questions(layer=file)
    assert question.stake == pytest.approx((peat == 0).sum() / (ROW > 0).sum())
    for choice, missing in zip(question.choices, (~HOLE, ROW == 0), strict=True):
        stack = answered(cli, tmp_path, choice, "--layer", file)
        np.testing.assert_array_equal(
            layer_of(stack, "peat"), np.float32(np.where(missing, np.nan, peat))
        )
        assert any("As declared for 'peat'" in caveat.text for caveat in open_stack(stack).caveats)


@pytest.mark.parametrize(("dtype", "fill"), [("int32", 2**31 - 1), ("float64", -999.9)])
def test_the_answer_names_the_stored_value(tmp_path, cli, dtype, fill):
    stored = np.where(HOLE, fill, 700 + 90 * FIELD).astype(dtype)
    file = write_raster(tmp_path / "a.tif", stored, tags={"scales": [0.1], "offsets": [5]})
    stack = answered(cli, tmp_path, questions(layer=file)[0].choices[0], "--layer", file)
    np.testing.assert_array_equal(np.isnan(layer_of(stack, "a")), HOLE)


def test_two_fill_values_are_one_question(tmp_path, cli):
    values = np.select([OUTSIDE, HOLE], [0, 32767], 700 + 90 * FIELD).astype("int16")
    file = write_raster(tmp_path / "a.tif", values)
    [question] = questions(layer=file)
    for choice, missing in zip(question.choices, (OUTSIDE | HOLE, OUTSIDE, HOLE, 0), strict=True):
        stack = answered(cli, tmp_path, choice, "--layer", file)
        np.testing.assert_array_equal(np.isnan(layer_of(stack, "a")), missing)
    assert [q.choices[0].arguments[1] for q in questions(dem=file)] == ["dem=0,32767"]


def test_a_family_of_codes_and_a_blended_rim(tmp_path):
    leaves = np.select([COL < 9, COL < 20, COL < 24], [255, 254, 250], 70 * NOISE).astype("uint8")
    blended = uniform_filter(~OUTSIDE * (900 + 30 * FIELD), 3).round(2)
    for values, fill in ((leaves, "a=250,254,255"), (blended, "a=0,..818")):
        [question] = questions(layer=write_raster(tmp_path / "a.tif", values))
        assert question.choices[0].arguments == ["--nodata", fill]


def test_a_conventional_code_among_measurements_is_asked_about(tmp_path, cli):
    values = np.minimum(65535, 60_000 + 5000 * FIELD).astype("uint16")
    file = write_raster(tmp_path / "a.tif", values)
    stack = answered(cli, tmp_path, questions(layer=file)[0].choices[1], "--layer", file)
    np.testing.assert_array_equal(layer_of(stack, "a"), values)
    assert not questions(layer=write_raster(file, np.where(values == 65535, values, values // 9)))


def test_none_undoes_a_wrong_tag(tmp_path):
    file = write_raster(tmp_path / "a.tif", np.float32([[0, 1, 2]]), nodata=0)
    for said, expected in (
        ("none", [0, 1, 2]),
        ("none,2", [0, 1, np.nan]),
        (2, [np.nan, 1, np.nan]),
    ):
        stack = build_stack(tmp_path / "s.zarr", layer=file, nodata={"a": said}, overwrite=True)
        np.testing.assert_array_equal(layer_of(stack, "a"), [expected])


def test_a_misspelt_answer_is_named(tmp_path):
    with pytest.raises(GeosocError, match="names 'aa'"):
        questions(layer=filled(tmp_path), nodata={"aa": 0})


def test_a_small_patch_is_kept_with_a_caveat(tmp_path):
    values = np.where(RADIUS < 5, 0, 300 + 3000 * NOISE).astype("float32")
    stack = build_stack(tmp_path / "s.zarr", layer=write_raster(tmp_path / "a.tif", values))
    np.testing.assert_array_equal(layer_of(stack, "a"), values)
    assert ["0 in 'a'" in caveat.text for caveat in stack.caveats] == [True]


@pytest.mark.parametrize("covered", [True, False])
def test_pixels_that_are_not_mapped_anyway_raise_no_question(tmp_path, covered):
    file, out = filled(tmp_path), HOLE & (covered | (COL < 40))
    inside = write_raster(tmp_path / "b.tif", np.where(out, np.nan, 1 + NOISE), nodata=np.nan)
    flags = write_raster(tmp_path / "c.tif", 1 + out.astype("uint8"))
    mask = write_raster(tmp_path / "d.tif", out.astype("uint8"))
    right = 501_200 + 600 * covered
    land = utm_grid(80, 80).extent.geom - shapely.box(500_600, 4_998_200, right, 4_999_400)
    polygons = gpd.GeoDataFrame({"rock": ["lime"]}, geometry=[land], crs=UTM)
    stack = build_stack(tmp_path / "s.zarr", layer=inside).path
    for options in (
        {"region": inside},
        {"region": polygons},
        {"layer": [file, inside]},
        {"classes": {"rock": polygons}},
        {"classes": flags, "not_soil": {"c": "2"}},
        {"mask": mask},
        {"add": True, "output": stack},
    ):
        assert len(questions(**{"layer": file} | options)) == (not covered), options


def test_fill_of_a_dem_matters_where_it_makes_cliffs_in_the_region(tmp_path, cli):
    dem = write_raster(tmp_path / "dem.tif", np.where(OUTSIDE, 0, 900 + 3 * COL).astype("int16"))
    region = write_raster(tmp_path / "region.tif", (RADIUS < 33).astype("uint8"))
    assert not questions(dem=dem, region=region)
    [question] = questions(dem=dem, region=write_raster(region, (~OUTSIDE).astype("uint8")))
    stack = answered(cli, tmp_path, question.choices[0], "--dem", dem, "--terrain", "slope")
    slope = layer_of(stack, "slope")
    np.testing.assert_array_equal(np.isnan(slope), OUTSIDE)
    assert np.nanmax(slope) == pytest.approx(np.degrees(np.arctan(0.1)), rel=0.01)


@pytest.mark.parametrize("layout", [{}, {"tiled": True}, {"driver": "COG"}])
def test_a_large_file_is_sampled_all_over(tmp_path, layout):
    row, col = np.ogrid[:2100, :2300]
    values = (500 + row // 9 + col // 7).astype("int16")
    assert not questions(layer=write_raster(tmp_path / "a.tif", values, **layout))
    patch = np.hypot(row - 700, col - 1400) < 300
    [question] = questions(layer=write_raster(tmp_path / "b.tif", values * ~patch, **layout))
    assert question.stake == pytest.approx(patch.mean(), rel=0.02)


def test_a_tile_of_nothing_but_fill_and_a_collar_over_its_neighbour(tmp_path, cli):
    heights = (700 + 50 * FIELD).astype("int16")
    for name, left, values in (("a", 0, heights * (COL < 60)), ("b", 40, heights), ("c", 120, 0)):
        grid = utm_grid(80, 80, west=500_000 + 30 * left)
        write_raster(tmp_path / f"{name}.tif", values + 0 * heights, grid)
    tiles = f"x={tmp_path}/*.tif"
    stack = answered(cli, tmp_path, questions(layer=tiles)[0].choices[0], "--layer", tiles)
    expected = np.hstack([heights[:, :60], heights[:, 20:], np.full((80, 80), np.nan)])
    np.testing.assert_array_equal(layer_of(stack, "x"), expected)
    assert len(questions(dem=tmp_path / "*.tif")) == 1


def test_the_bands_of_a_file_share_a_question(tmp_path):
    clipped, desert = ~OUTSIDE * (700 + 90 * FIELD), REAL["a desert"][1]
    for bands, named in (
        ([clipped] * 2, ("a=0",)),
        ([clipped, desert, clipped], ("a_1=0", "a_3=0")),
    ):
        [question] = questions(layer=write_raster(tmp_path / "a.tif", bands))
        assert question.choices[0].options == {"nodata": named}


def test_a_band_of_reflectance(tmp_path, cli):
    file = write_raster(tmp_path / "a.tif", (~OUTSIDE * (9000 + 300 * FIELD)).astype("uint16"))
    [question] = questions(band=f"red={file}", scale={"red": 1e-4})
    given = "--band", f"red={file}", "--scale", "red=0.0001"
    red = layer_of(answered(cli, tmp_path, question.choices[0], *given), "red")
    np.testing.assert_array_equal(np.isnan(red), OUTSIDE)
    cloudy = write_raster(
        tmp_path / "b.tif", np.where(HOLE, 6500, 900 + 90 * FIELD).astype("uint16")
    )
    assert not questions(band=f"red={cloudy}", scale={"red": 1e-4})
    # With Landsat's offset, 0 would be a reflectance of -0.2.
    assert not questions(band=f"red={file}", scale={"red": 2.75e-5}, offset={"red": -0.2})


def test_a_legend_says_whether_class_0_is_real(tmp_path):
    file = write_raster(tmp_path / "a.tif", (KINDS * ~WEST).astype("uint8"))
    labels = dict(enumerate("abcd", 1))
    for zero, asked in (({}, 1), ({0: "No data"}, 1), ({0: "Water"}, 0)):
        assert len(questions(classes=file, legend={"a": labels | zero})) == asked


@given(arrays("int16", array_shapes(min_dims=2, max_dims=2, max_side=12), elements=integers(0, 1)))
def test_a_mask_never_raises_a_question(tmp_path_factory, values):
    assert not questions(layer=write_raster(tmp_path_factory.mktemp("few") / "a.tif", values))


def test_an_array_is_judged_like_its_file(tmp_path):
    file = filled(tmp_path)
    with rioxarray.open_rasterio(file) as array:
        assert questions(layer={"a": array}) == questions(layer=file) != ()
        stack = build_stack(tmp_path / "s.zarr", layer={"a": array}, nodata={"a": 0})
    np.testing.assert_array_equal(np.isnan(layer_of(stack, "a")), HOLE)


def test_all_questions_come_together_and_nothing_is_written(tmp_path, cli):
    dem = write_raster(tmp_path / "dem.tif", 0.9 + 0.01 * FIELD)
    lost = write_raster(tmp_path / "lost.tif", np.where(WEST, 9999, 50 + FIELD), crs=None)
    layers = [filled(tmp_path), lost]
    asked = questions(dem=dem, layer=layers)
    assert [question.code for question in asked] == ["dem-unit", "layer-crs", "fill", "fill"]
    words = ["build-stack", "--dem", dem, "--layer", layers[0], "--layer", lost]
    words += ["-o", tmp_path / "s.zarr"]
    assert "There are 4 questions" in cli(*words, fails=True).stderr
    assert len(list(tmp_path.iterdir())) == 3
    cli(*words, *(w.replace("EPSG:CODE", UTM) for q in asked for w in q.choices[0].arguments))
    np.testing.assert_allclose(layer_of(tmp_path / "s.zarr", "elevation"), 900 + 10 * FIELD, 1e-5)
    np.testing.assert_array_equal(np.isnan(layer_of(tmp_path / "s.zarr", "lost")), WEST)


def test_an_array_with_no_crs_is_asked_about(tmp_path):
    file = write_raster(tmp_path / "a.tif", FIELD, crs=None)
    with rioxarray.open_rasterio(file) as array:
        assert [question.code for question in questions(layer={"a": array})] == ["layer-crs"]
        assert not questions(layer={"a": array}, layer_crs={"a": UTM})


@pytest.mark.parametrize("case", CASES)
def test_real_rasters_raise_no_question(data, case):
    files = sorted(data.glob(f"cases/{case}/rasters*/*.tif"))
    classes = [file for file in files if file.stem in CASES[case].classes]
    assert not questions(layer=[file for file in files if file not in classes], classes=classes)


@pytest.mark.parametrize("name", ["macedonia/rasters/DEMENV5", "xuancheng/rasters/dem"])
def test_a_real_dem_in_a_collar_of_zeros_is_asked_about(data, tmp_path, name):
    heights = read_band(data / f"cases/{name}.tif")
    row, col = np.indices(heights.shape) / np.reshape(heights.shape, (2, 1, 1))
    heights[np.hypot(row - 0.5, col - 0.5) > 0.45] = 0
    assert len(questions(layer=write_raster(tmp_path / "a.tif", heights))) == 1


def test_a_code_in_lines_of_one_pixel(tmp_path, cli):
    is_river = np.indices(FIELD.shape).sum(axis=0) % 23 == 0
    cover = np.where(is_river, 200, 50 + 10 * FIELD).astype("uint8")
    file = write_raster(tmp_path / "a.tif", cover, nodata=253)
    stack = answered(cli, tmp_path, questions(layer=file)[0].choices[0], "--layer", file)
    np.testing.assert_array_equal(np.isnan(layer_of(stack, "a")), is_river)


def test_naming_one_code_of_a_family_does_not_pass_the_others(tmp_path):
    values = np.select([OUTSIDE, HOLE], [32766, 32761], 700 + 90 * FIELD).astype("int16")
    file = write_raster(tmp_path / "a.tif", values)
    [question] = questions(layer=file, nodata={"a": 32761})
    assert [one.arguments[1] for one in question.choices] == ["a=32761,32766", "a=32761,real"]
    assert not questions(layer=file, nodata={"a": "32761,real"})
