"""Layers from a sensor's readings."""

import re

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import griddata
from scipy.spatial import KDTree

import geosoc
from benchmarks.points import DIRECTIONS, error_ratio
from geosoc.commands.build_stack import readings
from geosoc.core.compute import fingerprint
from geosoc.core.errors import GeosocError
from geosoc.covariates.user.files import expand
from geosoc.covariates.user.overrides import Overrides
from geosoc.covariates.user.points import cleaning
from geosoc.covariates.user.points.places import strays_and_spacing
from geosoc.grid import LONLAT, local_metric_crs, pixel_centres, pixel_metres, transform_points
from tests.asked import answered, questions
from tests.support import UTM, layer_of, utm_grid, write_raster

WEST, SOUTH = 500_000, 5_000_000


def tracks(gap=15, step=2.0, angle=0.0, jitter=0.2, side=300):
    """Places along tracks, in metres from a corner. They come track by track."""
    across, along = np.mgrid[0:side:gap, 0:side:step].reshape(2, -1)
    turned = (along + 1j * across) * np.exp(1j * angle)
    noise = np.random.default_rng(0).normal(0, jitter, (len(along), 2))
    return np.column_stack([turned.real, turned.imag]) + noise


def waves(places, noise=0.3):
    errors = np.random.default_rng(1).normal(0, noise, len(places))
    return 30 + 4 * np.sin(places[:, 0] / 40) + 3 * np.cos(places[:, 1] / 30) + errors


def frame(places, values):
    return pd.DataFrame({"x": places[:, 0] + WEST, "y": places[:, 1] + SOUTH, "ec": values})


def centres(stack):
    x, y = pixel_centres(stack.grid, *np.indices(stack.grid.shape.yx), UTM)
    return np.stack([x - WEST, y - SOUTH], axis=-1)


def dropped(stack):
    """The counts that the stack stores, by kind."""
    [text] = (c.text for c in geosoc.open_stack(stack.path).caveats if "readings" in c.code)
    kinds = re.findall(r"([\d,]+) ([a-z][\w ]+)", text.partition("Dropped:")[2].partition(".")[0])
    return {kind: int(count.replace(",", "")) for count, kind in kinds}


@pytest.fixture
def build(tmp_path_factory):
    def run(table, **options):
        options = {"points": {"ec": table}, "layer_crs": {"ec": UTM}} | options
        return geosoc.build_stack(tmp_path_factory.mktemp("points") / "stack.zarr", **options)

    return run


@pytest.fixture(scope="module")
def survey():
    return frame(tracks(), waves(tracks())).round(2)


def test_the_surface_is_scipys_across_tiles_and_blocks(build):
    random = np.random.default_rng(0)
    places = random.permutation(np.mgrid[0:560:4, 0:560:4].reshape(2, -1).T)[:3000]
    places = places + random.uniform(0, 3, places.shape)
    stack = build(frame(places, waves(places, 3)), resolution=1, keep_readings="ec")
    inner = np.s_[50:-50, 50:-50]
    expected = griddata(places, waves(places, 3), centres(stack)[inner])
    np.testing.assert_allclose(layer_of(stack, "ec")[inner], expected, atol=1e-3)


@pytest.mark.parametrize("crs", [UTM, LONLAT, "EPSG:3035"])
def test_a_plane_is_exact_on_any_grid(build, crs):
    places, slopes = tracks(angle=0.4), [0.02, -0.01]
    stack = build(frame(places, 20 + places @ slopes), crs=crs, resolution=5)
    inside = shapely.MultiPoint(places).convex_hull.buffer(-15)
    inside = shapely.contains_xy(inside, *np.moveaxis(centres(stack), -1, 0))
    expected = 20 + centres(stack)[inside] @ slopes
    np.testing.assert_allclose(layer_of(stack, "ec")[inside], expected, atol=1e-3)


def test_every_reading_in_a_large_pixel_counts(build):
    places = np.mgrid[1:300:2, 1:300:2].reshape(2, -1).T
    values = np.random.default_rng(0).normal(30, 5, len(places))
    stack = build(frame(places, values), resolution=50, keep_readings="ec")
    expected = values.reshape(6, 25, 6, 25).mean(axis=(1, 3)).T[::-1]
    np.testing.assert_allclose(layer_of(stack, "ec"), expected, rtol=1e-5)


@pytest.mark.parametrize(("options", "reach"), [({}, 22.5), ({"max_distance": {"ec": 40}}, 40)])
def test_land_far_from_any_reading_is_missing(build, options, reach):
    places = tracks()[np.hypot(*(tracks() - 150).T) > 70]
    stack = build(frame(places, waves(places)), **options)
    distance, missing = KDTree(places).query(centres(stack))[0], np.isnan(layer_of(stack, "ec"))
    assert missing[distance > reach + 3].all() and missing.any()
    assert not missing[distance < reach - 3].any()


@given(st.integers(8, 40), st.sampled_from([0.5, 2, 5]), st.floats(0, 3.2), st.floats(0, 0.7))
def test_the_spacing_is_that_of_the_tracks(gap, step, angle, jitter):
    one = tracks(gap, step, angle, jitter, side=8 * gap)
    is_stray, spacing = strays_and_spacing(np.vstack([one, one + 2000]))
    assert not is_stray.any()
    assert 0.8 * gap < spacing < 1.3 * gap


def test_the_grid_follows_the_readings_unless_a_raster_or_a_region_is_given(
    build, survey, tmp_path, caplog
):
    assert (grid := build(survey).grid).affine.a == 5 and max(grid.shape) <= 62
    assert "so a pixel is 5 m" in caplog.text and "spans the readings" in caplog.text
    coarse = utm_grid(12, 12, north=SOUTH + 330)
    raster = write_raster(tmp_path / "a.tif", np.random.default_rng(0).random((12, 12)), coarse)
    assert build(survey, layer=raster).grid == coarse
    region = gpd.GeoSeries([shapely.box(WEST - 50, SOUTH, WEST + 100, SOUTH + 50)], crs=UTM)
    assert build(survey, region=region).grid.shape == (10, 30)


def test_each_kind_of_fault_is_dropped_and_counted(build, survey):
    faulty = survey.copy()
    faulty.loc[400:429, "ec"] *= 10
    faulty.loc[800:839, "ec"] = 0
    faulty.loc[[1000, 1500], "ec"] += [6, -6]
    faulty.loc[[1200, 1300, 1310], "ec"] = [-9999, np.nan, 77]
    faulty.loc[2000, "x"] += 5000
    faulty.loc[2100:2119, ["x", "y"]] = 0
    faulty.loc[2200, "y"] = np.nan
    stack, clean = build(faulty), build(survey)
    counts = dropped(stack)
    assert 2 <= counts.pop("locally odd") <= 2 + 0.005 * len(survey)
    assert counts == {
        "without a place": 21,
        "without a value": 2,
        "far from all others": 1,
        "of exactly 0": 40,
        "wild": 31,
    }
    assert stack.grid == clean.grid
    assert np.abs(layer_of(stack, "ec") - layer_of(clean, "ec")).max() < 2
    kept = build(faulty, keep_readings="e*", nodata={"ec": 77})
    assert dropped(kept) == {"without a place": 21, "without a value": 3}
    assert kept.grid == clean.grid and kept.statistics["ec"]["maximum"] > 200


def test_a_patch_of_zeros_stays_if_the_user_says_so(build, survey):
    drowned = survey.assign(ec=survey.ec.mask(np.hypot(*(tracks() - 150).T) < 40, 0))
    assert build(drowned).statistics["ec"]["minimum"] > 20
    assert build(drowned, nodata={"ec": "none"}).statistics["ec"]["minimum"] == 0


@pytest.mark.parametrize("angle", np.linspace(0, np.pi / 2, 7))
def test_a_patch_stays_and_a_run_along_one_track_goes(angle):
    places = tracks(angle=angle)
    patch, run = np.hypot(*(tracks() - 200).T) < 30, np.arange(len(places)) // 50 == 13
    found = cleaning.wild(places, waves(places) + 200 * (patch | run), 15)
    assert found[run].all() and found[patch].mean() < 0.05
    assert not found[~patch & ~run].any()


@pytest.mark.parametrize(
    "draw",
    [
        lambda random, places: random.normal(30, 3, len(places)),
        lambda random, places: random.normal(0, 3, len(places)).round(1),
        lambda random, places: random.normal(10, 0.3, len(places)).round(),
        lambda random, places: random.poisson(3, len(places)).astype(float),
        lambda random, places: np.full(len(places), 7.0),
    ],
    ids=["normal", "about 0", "quantised", "counts", "constant"],
)
@pytest.mark.parametrize("repeats", [1, 20])
def test_clean_readings_lose_almost_none(draw, repeats):
    places = np.repeat(tracks(step=repeats / 2), repeats, axis=0)
    values = draw(np.random.default_rng(0), places)
    assert not cleaning.false_zeros(values).any()
    assert np.mean(cleaning.wild(places, values, 15) | cleaning.locally_odd(places, values)) < 0.01


def test_cleaning_does_not_lower_a_layer_of_skewed_readings(build):
    """The values, and with them the noise, span a factor of 100."""
    table = frame(tracks(step=0.5), np.exp(waves(tracks(step=0.5), 0.1) / 3))
    cleaned, whole = (build(table, keep_readings=names).statistics["ec"] for names in ([], "ec"))
    assert cleaned["mean"] == pytest.approx(whole["mean"], rel=0.005)
    assert cleaned["maximum"] == pytest.approx(whole["maximum"], rel=0.02)


def test_neither_rows_order_nor_workers_have_an_effect(build, survey):
    halted = pd.concat([survey, survey.iloc[[70] * 500].assign(ec=np.linspace(29, 37, 500))])
    first = build(halted, resolution=0.5, workers=1)
    second = build(halted.sample(frac=1, random_state=0), resolution=0.5, workers=2, chunk=1024)
    np.testing.assert_array_equal(layer_of(first, "ec"), layer_of(second, "ec"))


def test_an_interrupted_build_is_known_by_its_readings(survey):
    def key(table):
        overrides = Overrides(layer_crs={"ec": UTM})
        return fingerprint(readings.point_sources(expand({"ec": table}, ""), overrides))

    assert key(survey) == key(survey[::-1]) != key(survey.assign(ec=survey.ec + 1))


def test_every_kind_of_table_gives_the_same_layer(build, survey, tmp_path):
    # No reading lies on the edge of a pixel, where rounding would decide its side.
    survey = survey[:600] + 0.003
    expected = layer_of(build(survey), "ec")
    lon, lat = transform_points(survey.x, survey.y, UTM, LONLAT)
    degrees = pd.DataFrame({"Longitude": lon, "Latitude": lat, "EC (mS/m)": survey.ec})
    degrees.to_csv(tmp_path / "a.csv", sep=";", decimal=",", index=False)
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        degrees[:50].to_excel(book, sheet_name="April", index=False)
        degrees.to_excel(book, sheet_name="May", index=False)
    layer = gpd.GeoDataFrame(
        survey[["ec"]], geometry=gpd.points_from_xy(survey.x, survey.y, crs=UTM)
    )
    layer.to_file(tmp_path / "a.gpkg")
    layer.set_crs(32634, allow_override=True).to_file(tmp_path / "wrong.shp")
    for name, unit in ("a.csv:ec", "mS/m"), ("a.xlsx|layername=May:ec", "mS/m"), ("a.gpkg", ""):
        stack = build(f"{tmp_path}/{name}", layer_crs={})
        np.testing.assert_allclose(layer_of(stack, "ec"), expected, atol=1e-3)
        assert stack.layers["ec"].unit == unit
    np.testing.assert_array_equal(layer_of(build(tmp_path / "wrong.shp"), "ec"), expected)


@pytest.mark.parametrize(
    ("crs", "middle"),
    [(LONLAT, (15, 45)), (LONLAT, (180, -17)), ("EPSG:3857", (15, 60)), ("EPSG:2264", (-79, 35))],
)
def test_distances_are_true_metres_in_any_crs(build, crs, middle):
    x, y = transform_points(*(tracks() - 150).T, local_metric_crs(*middle), crs)
    table = pd.DataFrame({"x": x, "y": y, "ec": waves(tracks())})
    table.loc[:2, ["x", "y"]] = 0
    stack = build(table, layer_crs={"ec": crs})
    assert pixel_metres(stack.grid) == pytest.approx((5, 5), rel=0.01)
    assert max(stack.grid.shape) < 66 and sum(dropped(stack).values()) in range(3, 6)


def test_columns_of_one_table_are_read_once_and_take_the_options_of_layers(
    cli, survey, tmp_path, monkeypatch
):
    survey.assign(deep=survey.ec).to_csv(table := tmp_path / "a.csv", index=False)
    reads, read_table = [], readings.read_table
    monkeypatch.setattr(
        readings, "read_table", lambda *a, **k: reads.append(a) or read_table(*a, **k)
    )
    options = [
        "--scale",
        "deep=2",
        "--offset",
        "deep=1",
        "--unit",
        "deep=dS/m",
        "--group",
        "deep=soil",
    ]
    points = "--points", f"top={table}:ec", "--points", f"{table}:deep", "--layer-crs", f"top={UTM}"
    cli("build-stack", *points, *options, "-o", stack := tmp_path / "stack.zarr")
    assert len(reads) == 1
    np.testing.assert_allclose(layer_of(stack, "deep"), 2 * layer_of(stack, "top") + 1, rtol=1e-6)
    deep = geosoc.open_stack(stack).layers["deep"]
    assert (deep.unit, deep.group, deep.source) == ("dS/m", "soil", "a.csv, column deep")
    assert "'deep' is interpolated from" in cli("info", stack).output


def test_a_projected_table_is_asked_for_its_crs(cli, survey, tmp_path):
    survey.to_csv(table := tmp_path / "a.csv", index=False)
    [question] = questions(points=f"ec={table}:ec", scale={"ec": 2})
    [choice] = question.choices
    assert (question.code, choice.arguments) == ("layer-crs", ["--layer-crs", "ec=EPSG:CODE"])
    choice = type(choice)("", {"layer_crs": (f"ec={UTM}",)})
    assert "ec" in geosoc.open_stack(answered(cli, tmp_path, choice, "--points", f"{table}:ec"))


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda t: t[:9], {}, "9 numbers with a place"),
        (lambda t: t.assign(ec="high"), {}, "0 numbers with a place"),
        (lambda t: t.assign(y=SOUTH), {}, "on one line"),
        (lambda t: t.assign(x=WEST, y=SOUTH), {}, "too few places"),
        (lambda t: t.rename(columns={"x": "a"}), {}, "no coordinates among a, y, ec"),
        (lambda t: t.rename(columns={"ec": "a"}).assign(b=1), {}, "Say which column"),
        (lambda t: t, {"layer_crs": {"ec": LONLAT}}, "not longitudes.*layer_crs"),
        (lambda t: t, {"max_distance": {"ec": 0}}, "cannot be '0'"),
        (lambda t: t, {"keep_readings": "eca"}, "names 'eca'"),
        (lambda t: t, {"bbox": (10, 40, 10.01, 40.01)}, "no values in the stack's area"),
        (lambda t: t.to_numpy(), {}, "takes one table"),
    ],
)
def test_mistakes_are_named(build, survey, spoil, options, message):
    with pytest.raises(GeosocError, match=message):
        build(spoil(survey), **options)


def test_one_table_has_one_crs(build, survey):
    with pytest.raises(GeosocError, match="one table"):
        build(None, points={"ec": survey, "b": survey}, layer_crs={"ec": UTM, "b": "EPSG:32634"})


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize(("column", "every"), [("CE30", 2), ("CE90", 4)])
@pytest.mark.parametrize("sds", [(2, 5), (5, 20)])
def test_wild_readings_in_a_real_field_cost_little(data, column, direction, every, sds):
    wheat = pd.read_csv(data / "farm" / "wheat_sensors.csv")
    assert error_ratio(wheat, column, direction, every, sds) <= 1.5


def test_a_real_harvest_loses_its_zeros_and_its_impossible_yields(build, data):
    stack = build(f"{data}/farm/barley_yield.csv:Yield", layer_crs={"ec": "EPSG:32720"})
    assert dropped(stack)["of exactly 0"] == 199
    # The readings reach 485 t/ha. R's paar drops 1,721 of them, and 964 of those for their place.
    assert sum(dropped(stack).values()) < 1721 and stack.statistics["ec"]["maximum"] < 10


@pytest.mark.parametrize("code", [999.9, -1, 19])
def test_a_fault_code_on_neighbouring_tracks_is_dropped(build, survey, code):
    is_faulty = survey["y"].between(SOUTH + 85, SOUTH + 125) & (survey["x"] < WEST + 100)
    stack = build(survey.assign(ec=survey["ec"].mask(is_faulty, code)))
    assert f"{is_faulty.sum()} of exactly {code:g}" in " ".join(one.text for one in stack.caveats)
    assert 22 < np.nanmin(layer_of(stack, "ec")) < np.nanmax(layer_of(stack, "ec")) < 38


@pytest.mark.parametrize("decimals", [0, 1, 2])
def test_rounding_and_saturation_make_no_fault_code(decimals):
    values = np.random.default_rng(0).lognormal(3, 0.6, 20_000).round(decimals)
    assert cleaning.fault_codes(values) == []
    assert cleaning.fault_codes(values.clip(None, np.quantile(values, 0.98))) == []


def test_two_surveys_of_the_same_land_are_asked_about(cli, build, survey, tmp_path):
    deep = survey.assign(ec=(2 * waves(tracks()[:, ::-1])).round(2), depth=90)
    pd.concat([survey.assign(depth=30), deep]).to_csv(file := tmp_path / "both.csv", index=False)
    [question] = questions(points=f"ec={file}:ec", layer_crs={"ec": UTM})
    assert question.code == "mixed-readings"
    words = "--points", f"ec={file}:ec", "--layer-crs", f"ec={UTM}"
    shallow = layer_of(answered(cli, tmp_path, question.choices[0], *words), "ec")
    np.testing.assert_array_equal(shallow, layer_of(build(survey), "ec"))
    answered(cli, tmp_path, question.choices[-1], *words)


def test_passes_halves_and_repeats_that_agree_are_not_asked_about(survey):
    track = ((survey["y"] - SOUTH) / 15).round()
    labelled = survey.assign(heading=track % 2, day=track // 7, run=1)
    again = labelled.assign(ec=waves(tracks(), 0.4).round(2), run=2)
    assert not questions(points={"ec": pd.concat([labelled, again])}, layer_crs={"ec": UTM})


def test_a_unit_that_contradicts_the_header_needs_its_factor(build, survey):
    table = survey.rename(columns={"ec": "ec (dS/m)"})
    with pytest.raises(GeosocError, match="is in dS/m, and unit= says mS/m"):
        build(table, unit={"ec": "mS/m"})
    scaled = build(table, unit={"ec": "mS/m"}, scale={"ec": 100})
    np.testing.assert_allclose(layer_of(scaled, "ec"), 100 * layer_of(build(table), "ec"), 1e-5)
