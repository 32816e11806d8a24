"""Indices, and bands that are plain rasters."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geosoc import GeosocError
from geosoc.covariates.optical.indices import INDICES, REFLECTIVE, indices
from tests.asked import answered, questions
from tests.covariates.downloads import built, values
from tests.support import layer_of, utm_grid, write_raster


def band_file(path, value, dtype="float32", **options):
    return write_raster(path, np.full((4, 4), value, dtype), **options)


def test_indices_follow_their_published_formulas():
    b, g, r, n, s1, s2 = 0.05, 0.09, 0.13, 0.31, 0.37, 0.23
    expected = {
        "ndvi": (n - r) / (n + r),
        "osavi": (n - r) / (n + r + 0.16),
        "msavi2": (2 * n + 1 - ((2 * n + 1) ** 2 - 8 * (n - r)) ** 0.5) / 2,
        "ndwi": (g - n) / (g + n),
        "ndsi": (s1 - g) / (s1 + g),
        "soci": b / (r * g),
        "ndmi": (n - s1) / (n + s1),
        "br2": (s1 - s2) / (s1 + s2),
        "bi2": ((r**2 + g**2 + n**2) / 2) ** 0.5,
        "hbsi": ((s2 + g) - (n + b)) / ((s2 + g) + (n + b)),
        "ipvi": n / (n + r),
        "bsi": ((s1 + r) - (n + b)) / ((s1 + r) + (n + b)),
        "br": (n - s2) / (n + s2),
        "ci": (r - g) / (r + g),
        "hi": (2 * r - g - b) / (g - b),
    }
    bands = dict(zip(REFLECTIVE[1:], np.float32([b, g, r, n, s1, s2]), strict=True))
    assert indices(INDICES, bands) == pytest.approx(expected, rel=1e-5)


@given(st.lists(st.sampled_from([0, 0.5, -0.1]) | st.floats(-0.2, 1.6), min_size=7, max_size=7))
def test_indices_are_finite_where_bands_are_and_missing_where_they_are_not(numbers):
    bands = {b: np.float32([x, np.nan]) for b, x in zip(REFLECTIVE, numbers, strict=True)}
    for name in INDICES:
        known, absent = indices([name], bands)[name]
        assert np.isfinite(known) and np.isnan(absent)
    assert -1 <= indices(["ndvi"], bands)["ndvi"][0] <= 1


def test_named_bands_give_the_indices_that_they_allow(tmp_path):
    red, nir = band_file(tmp_path / "r.tif", 0.075), band_file(tmp_path / "n.tif", 0.35)
    stack = built(tmp_path, band=[f"Red={red}", f"NIR={nir}"])
    assert list(stack.layers) == ["red", "nir", "ndvi", "osavi", "msavi2", "ipvi"]
    assert values(stack, "ndvi") == pytest.approx(0.275 / 0.425)
    ndvi = stack.layers["ndvi"]
    assert (ndvi.group, ndvi.source, ndvi.licence) == ("imagery", "n.tif; r.tif", "")


def test_stored_numbers_need_a_declared_scale(tmp_path):
    red = write_raster(tmp_path / "r.tif", np.uint16([[0, 10000], [10000, 10000]]))
    with pytest.raises(GeosocError, match=r"r\.tif' holds values from 10000.*scale=..red"):
        built(tmp_path, band={"red": red})
    stack = built(tmp_path, band={"red": red}, scale={"red": 0.0000275}, offset={"*": -0.2})
    np.testing.assert_allclose(values(stack, "red")[0], [np.nan, 0.075], 1e-6)


def test_zero_kelvin_around_a_clipped_export_is_missing(tmp_path):
    inside = np.random.default_rng(0).uniform(290, 310, (30, 30)).astype("float32")
    stack = built(tmp_path, band={"thermal": write_raster(tmp_path / "b.tif", np.pad(inside, 8))})
    expected = np.pad(inside, 8, constant_values=np.nan)
    np.testing.assert_array_equal(values(stack, "thermal"), expected)


def test_a_files_own_scale_is_applied_once(tmp_path):
    red = band_file(tmp_path / "r.tif", 750, "int16", tags={"scales": [0.0001]})
    assert values(built(tmp_path, band={"red": red}), "red") == pytest.approx(0.075)


def test_bands_of_one_file_go_by_number_or_description(tmp_path):
    pixels = np.float32([0.1, 0.2, 0.3])[:, None, None] * np.ones((4, 4), "float32")
    image = write_raster(tmp_path / "i.tif", pixels, tags={"descriptions": ["Red", "B5", ""]})
    stack = built(tmp_path, band=[f"red={image}", f"nir={image}:b5", f"blue={image}:3"])
    assert [values(stack, b)[0, 0] for b in ("red", "nir", "blue")] == pytest.approx(
        [0.1, 0.2, 0.3]
    )
    with pytest.raises(GeosocError, match="3 bands, none called 'green'"):
        built(tmp_path, band=[f"green={image}"])


def test_tiles_of_a_band_are_joined(tmp_path):
    for at in range(2):
        band_file(
            tmp_path / f"t{at}.tif", 0.25 * (at + 1), grid=utm_grid(4, 4, west=5e5 + 120 * at)
        )
    stack = built(tmp_path, band=f"red={tmp_path}/t*.tif")
    assert values(stack, "red")[0].tolist() == [0.25] * 4 + [0.5] * 4


@pytest.mark.parametrize(
    ("band", "value", "message"),
    [
        ("thermal", 25, "cannot be kelvin.*thermal.: 273.15"),
        ("red", 12.5, "from 12.5 to 12.5, which cannot be reflectance"),
        ("swir", 0.1, "'swir' is no band. Did you mean"),
    ],
)
def test_refusals_name_their_cause(tmp_path, band, value, message):
    with pytest.raises(GeosocError, match=message):
        built(tmp_path, band={band: band_file(tmp_path / "b.tif", value)})


@pytest.mark.parametrize("scale", [(), ("--scale", "red=0.0001")])
def test_one_answer_unpacks_a_cloudy_sentinel2_image(tmp_path, cli, scale):
    stored = np.linspace(1200, 17_400, 400).reshape(20, 20).astype("uint16")
    file = write_raster(tmp_path / "T29UNU_20221005T115411_B04_60m.tif", stored)
    [question] = questions(band={"red": file}, scale={"red": 0.0001} if scale else {})
    stack = answered(cli, tmp_path, question.choices[0], "--band", f"red={file}", *scale)
    np.testing.assert_allclose(layer_of(stack, "red"), (stored - 1000) / 10_000, 1e-6)


def test_a_refusal_does_not_advise_what_was_given(tmp_path):
    file = band_file(tmp_path / "b.tif", 17_000, "uint16")
    with pytest.raises(GeosocError, match=r"Sentinel-2 from baseline 04\.00") as refusal:
        built(tmp_path, band={"red": file}, scale={"red": 0.0001})
    assert "× 10,000" not in str(refusal.value)
