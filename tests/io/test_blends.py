"""Fill that GDAL has blended into a layer is asked about. Long tails of real values are not."""

import numpy as np
import pytest
from affine import Affine
from odc.geo.geobox import GeoBox
from rasterio.warp import Resampling, reproject
from scipy.ndimage import distance_transform_edt, gaussian_filter

from geosoc import GeosocError, build_stack
from tests.asked import answered, questions
from tests.support import UTM, layer_of, utm_grid, write_raster

RANDOM = np.random.default_rng(0)
ROW, COL = np.mgrid[:120, :120]
RADIUS = np.hypot(ROW - 60, COL - 60)


def field(sigma):
    smooth = gaussian_filter(RANDOM.normal(size=ROW.shape), sigma)
    return (smooth - smooth.mean()) / smooth.std()


FIELD, ROUGH = field(7), field(1)
RAIN = 600 + 300 * (FIELD - FIELD.min()) / np.ptp(FIELD)
HOLES = {"lakes": field(4) > 1, "clip": RADIUS > 55, "specks": RANDOM.random(ROW.shape) < 0.01}


def resampled(path, values, method="bilinear", zoom=1, tag=None):
    """Turn a layer by 10°, as a change of CRS does, without telling GDAL of its fill."""
    own, side = utm_grid(*values.shape), round(90 * zoom)
    turn = Affine.translation(22, 8) @ Affine.rotation(10) @ Affine.scale(1 / zoom)
    grid, turned = GeoBox((side, side), own.affine @ turn, UTM), np.zeros((side, side), "float32")
    places = {"src_transform": own.affine, "dst_transform": grid.affine}
    crs = {"src_crs": UTM, "dst_crs": UTM}
    # Versions of GDAL choose different widths for the kernel, unless it is given.
    kernel = {"XSCALE": min(zoom, 1), "YSCALE": min(zoom, 1)}
    reproject(
        values.astype("float32"), turned, resampling=Resampling[method], **places, **crs, **kernel
    )
    return write_raster(path, turned, utm_grid(side, side), nodata=tag)


def smeared(folder, holes="lakes", fill=-9999, **how):
    return resampled(folder / "rain.tif", np.where(HOLES[holes], fill, RAIN), **how)


@pytest.mark.parametrize(
    ("holes", "fill", "how"),
    [
        ("lakes", -9999, {}),
        ("lakes", -9999, {"tag": -9999}),
        ("lakes", -9999, {"method": "cubic"}),
        ("lakes", -9999, {"method": "lanczos"}),
        ("lakes", -9999, {"method": "average", "zoom": 0.4}),
        ("lakes", -9999, {"zoom": 5}),
        ("clip", -32768, {"tag": -32768}),
        ("specks", -9999, {}),
        ("lakes", 32767, {}),
        ("lakes", 65535, {"tag": 65535}),
        ("lakes", -999, {}),
        ("lakes", -3000, {"tag": -3000}),
        ("lakes", 0, {}),
        ("lakes", 0, {"tag": 0}),
    ],
)
@pytest.mark.slow
def test_the_first_answer_takes_out_the_blends(tmp_path, cli, holes, fill, how):
    file = smeared(tmp_path, holes, fill, **how)
    [question] = questions(layer=file)
    assert question.code == "fill" and "blended" in question.text
    values = layer_of(answered(cli, tmp_path, question.choices[0], "--layer", file), "rain")
    how = how | {"tag": None, "method": "nearest"}
    truth = resampled(tmp_path / "true.tif", np.where(HOLES[holes], np.nan, RAIN), **how)
    truth = layer_of(build_stack(tmp_path / "true.zarr", layer=truth), "true")
    assert np.nanmean(values) == pytest.approx(np.nanmean(truth), rel=0.01)
    assert np.nanmin(values) > 450 and np.nanmax(values) < 1050
    assert np.isfinite(values).sum() > 0.65 * np.isfinite(truth).sum()
    for choice in question.choices[1:]:
        kept = layer_of(answered(cli, tmp_path, choice, "--layer", file), "rain")
        assert np.isfinite(kept).sum() >= np.isfinite(values).sum()


@pytest.mark.parametrize("spacing", [5, 7, 12])
@pytest.mark.parametrize("fill", [-9999, -32768, 32767])
def test_blends_are_found_where_gaps_were_many(tmp_path, cli, spacing, fill):
    gaps = (ROW % spacing < 1 + (fill > 0)) | (COL % (2 * spacing) == 0)
    file = resampled(tmp_path / "rain.tif", np.where(gaps, fill, RAIN), tag=fill)
    [question] = questions(layer=file)
    values = layer_of(answered(cli, tmp_path, question.choices[0], "--layer", file), "rain")
    assert np.nanmedian(values) == pytest.approx(np.median(RAIN), rel=0.05)


def test_to_name_the_fill_says_nothing_of_its_blends(tmp_path, cli):
    file = smeared(tmp_path)
    [question] = questions(layer=file, nodata={"rain": -9999})
    missing, real = (
        layer_of(answered(cli, tmp_path, choice, "--layer", file), "rain")
        for choice in question.choices
    )
    assert all(choice.replaces for choice in question.choices)
    assert np.nanmin(missing) > 450 and -9999 < np.nanmin(real) < -9000


@pytest.mark.parametrize("fill", [-9999, -32768])
def test_a_dem_gets_one_question(tmp_path, cli, fill):
    file = smeared(tmp_path, fill=fill)
    [question] = questions(dem=file)
    stack = answered(cli, tmp_path, question.choices[0], "--dem", file)
    assert np.nanmin(layer_of(stack, "elevation")) > 450


RIVER = np.abs(ROW - 60 - 15 * np.sin(COL / 15)) < 1
REAL = {
    "flow accumulation": np.where(RIVER, 80 * COL, np.minimum(RANDOM.pareto(0.6, ROW.shape), 9e3)),
    "distance": 150 * distance_transform_edt(~RIVER),
    "population": np.minimum(np.exp(3 + 2 * ROUGH), 9800 + ROUGH),
    "one mountain": 100 + 10 * FIELD + 8000 * np.exp(-((RADIUS / 6) ** 2)),
    "bathymetry": 200 + 30 * FIELD - np.clip(400 * (COL - 90), 0, 7000 + 200 * ROUGH),
    "a trench": 200 + 30 * FIELD - 9500 * np.exp(-(((COL - 95) / 5) ** 2)),
    "a shelf": 50 + 10 * FIELD - np.clip(40 * (COL - 95), 0, None),
    "changes": np.clip(10 * RANDOM.standard_cauchy(ROW.shape), -990 + ROUGH, 990 + ROUGH),
    "cold clouds": np.clip(35_000 + 500 * FIELD - 30_000 * (ROUGH - 1.2).clip(0) * 3, 293, None),
    "water in infrared": np.where(RIVER, 300 + 200 * ROUGH.clip(-1), 3000 + 200 * FIELD),
}


@pytest.mark.parametrize("tag", [None, -9999, 0])
@pytest.mark.parametrize("case", REAL)
def test_long_tails_of_real_values_are_not_taken_for_blends(tmp_path, case, tag):
    values = REAL[case] if tag is None else np.where(HOLES["clip"], tag, REAL[case])
    file = write_raster(tmp_path / "a.tif", values.astype("float32"), nodata=tag)
    assert not [question for question in questions(layer=file) if "blended" in question.text]


def test_a_range_includes_its_ends(tmp_path):
    file = write_raster(tmp_path / "a.tif", COL.astype("uint8"))
    stack = build_stack(tmp_path / "s.zarr", layer=file, nodata={"a": "..2,7,10..12,118.."})
    assert np.flatnonzero(np.isnan(layer_of(stack, "a")[0])).tolist() == [
        *(0, 1, 2, 7, 10, 11, 12, 118, 119)
    ]
    for wrong in ("..", "5..1", "1...5", "a..b"):
        with pytest.raises(GeosocError, match="a range like"):
            questions(layer=file, nodata={"a": wrong})


@pytest.mark.parametrize(
    ("holes", "fill", "years", "dtype"),
    [
        ("lakes", -9999, 3, "f4"),
        ("lakes", -9999, 5, "i2"),
        ("specks", -32768, 12, "f4"),
        ("lakes", 65535, 3, "f4"),
    ],
)
def test_a_mean_that_took_in_fill_is_asked_about(tmp_path, cli, holes, fill, years, dtype):
    mean = np.where(HOLES[holes], RAIN + (fill - RAIN) / years, RAIN).astype(dtype)
    file = write_raster(tmp_path / "rain.tif", mean, utm_grid(120, 120))
    [question] = questions(layer=file)
    missing, real = question.choices
    values = layer_of(answered(cli, tmp_path, missing, "--layer", file), "rain")
    assert np.array_equal(np.isnan(values), HOLES[holes])
    assert not questions(layer=file, nodata=dict([real.options["nodata"][0].split("=")]))


@pytest.mark.parametrize(
    "values",
    [
        np.where(RADIUS < 30, 1800, 200) + 5 * FIELD,
        np.where(ROW == 60, 90_000 + 20 * COL, np.exp(ROUGH)),
        (ROW // 10 + 12 * (COL // 30) + 7000 * (COL >= 90)).astype(float),
    ],
    ids=["plateau", "river", "map units"],
)
def test_real_jumps_are_not_asked_about(tmp_path, values):
    file = write_raster(tmp_path / "v.tif", values.astype("f4"), utm_grid(120, 120))
    assert not questions(layer=file)
