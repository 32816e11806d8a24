"""A CRS with no datum gets a caveat, or a question where the shift is several pixels."""

import geopandas as gpd
import numpy as np
import pyproj
import pytest
from affine import Affine
from odc.geo.geobox import GeoBox

from geosoc import build_stack, open_stack
from geosoc.core.feedback import collected_notes
from geosoc.core.questions import OpenQuestions
from geosoc.grid import pixel_centres
from geosoc.io.datums import check_datum
from tests.asked import answered, questions
from tests.support import layer_of, write_raster

BRITISH = (
    "+proj=tmerc +lat_0=49 +lon_0=-2 +k=0.9996012717 +x_0=400000 +y_0=-100000 +ellps=airy +units=m"
)
UTM_30 = {"crs": "EPSG:32630", "resolution": 10}


def eastings(folder, crs=BRITISH, size=10, name="east"):
    grid = GeoBox((60, 60), Affine(size, 0, 532_000, 0, -size, 132_000), crs)
    x = pixel_centres(grid, *np.indices((60, 60)))[0]
    return write_raster(folder / f"{name}.tif", (x - 531_000).astype("float32"), grid), grid


def test_each_answer_works_and_the_first_puts_the_layer_in_its_place(tmp_path, cli):
    file, _ = eastings(tmp_path)
    [question] = questions(layer=file, **UTM_30)
    given = "--layer", file, "--crs", "EPSG:32630", "--resolution", 10
    stack = open_stack(answered(cli, tmp_path, question.choices[0], *given))
    true = pixel_centres(stack.grid, *np.indices(stack.grid.shape), "EPSG:27700")[0] - 531_000
    assert np.nanmedian(np.abs(layer_of(stack, "east") - true)) < 0.1
    assert ["the CRS is EPSG:27700" in caveat.text for caveat in stack.caveats] == [True]
    stack = open_stack(answered(cli, tmp_path, question.choices[-1], *given))
    assert "datum" in stack.caveats[0].text


def test_a_shift_within_a_pixel_is_a_caveat(tmp_path):
    file, _ = eastings(tmp_path, size=250)
    stack = build_stack(tmp_path / "s.zarr", layer=file, crs="EPSG:32630")
    assert ["about 130 m" in caveat.text for caveat in stack.caveats] == [True]


def test_one_crs_throughout_needs_no_word(tmp_path):
    files = [eastings(tmp_path, name=name)[0] for name in "ab"]
    assert not build_stack(tmp_path / "s.zarr", layer=files, resolution=20).caveats


@pytest.mark.parametrize(("own", "theirs"), [(BRITISH, 27700), (27700, BRITISH), (27700, 27700)])
@pytest.mark.slow
def test_the_grid_a_region_polygons_and_masks(tmp_path, own, theirs):
    (file, grid), (other, _) = eastings(tmp_path, own), eastings(tmp_path, theirs, name="other")
    shapes = gpd.GeoDataFrame({"rock": ["a"]}, geometry=[grid.extent.geom], crs=theirs)
    for more in (
        {"region": shapes},
        {"classes": {"rock": shapes}},
        {"mask": {"m": shapes}},
        {"mask": other},
        {"like": other},
        {"dem": other},
    ):
        codes = [question.code for question in questions(layer=file, **more)]
        assert codes == ["datum"] * (own != theirs), more
        assert not questions(layer=file, ignore_datum=True, **more)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("loose", "place", "code"),
    [
        ("+proj=utm +zone=37 +south +a=6378249.145 +rf=293.465", (37, -2), 21037),
        ("+proj=utm +zone=30 +ellps=intl", (-3.7, 40.4), 23030),
        ("+proj=longlat +ellps=bessel", (5.7, 51), 4289),
        ("+proj=tmerc +lon_0=24 +k=0.9996 +x_0=500000 +ellps=GRS80", (23, 39), 2100),
    ],
)
def test_the_likely_crs_is_offered(loose, place, code):
    with pytest.raises(OpenQuestions) as stop:
        check_datum(loose, "EPSG:4326", place, 10, "the samples", "crs")
    assert ["--crs", f"EPSG:{code}"] in [c.arguments for c in stop.value.questions[0].choices]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("crs", "place"),
    [
        ("+proj=laea +lat_0=5 +lon_0=20 +ellps=WGS84", (37, 11)),
        ("+proj=sinu +R=6371007.181", (10, 50)),
        ("+proj=utm +zone=33 +ellps=GRS80", (15, 52)),
        (f"{BRITISH} +towgs84=446.4,-125.2,542.1", (0, 51)),
        ("EPSG:28992", (5.7, 51)),
        ("EPSG:4283", (149, -30)),
        (pyproj.CRS("EPSG:2229+6360").to_wkt(), (-118, 34)),
    ],
)
def test_a_datum_that_is_known_or_conventional_needs_no_word(crs, place):
    with collected_notes() as notes:
        check_datum(crs, "EPSG:4326", place, 1, "the samples", "crs")
    assert not notes


@pytest.mark.parametrize("option", ["--classes", "--mask"])
def test_the_crs_of_polygons_can_be_declared(tmp_path, cli, option):
    file, grid = eastings(tmp_path, 27700)
    shapes = gpd.GeoDataFrame({"rock": ["a"]}, geometry=[grid[:, :30].extent.geom], crs=BRITISH)
    shapes.to_file(tmp_path / "rock.shp")
    (tmp_path / "rock.prj").write_text(pyproj.CRS(BRITISH).to_wkt("WKT1_ESRI"))
    [question] = questions(layer=file, **{option[2:]: tmp_path / "rock.shp"})
    given = "--layer", file, option, tmp_path / "rock.shp"
    stack = answered(cli, tmp_path, question.choices[0], *given)
    assert "EPSG:27700" in question.choices[0].arguments[1]
    name = "rock" if option == "--classes" else "mask_rock"
    np.testing.assert_array_equal(layer_of(stack, name) == 1, np.indices((60, 60))[1] < 30)


def test_where_no_option_declares_the_crs_the_question_says_what_to_do(tmp_path):
    file, grid = eastings(tmp_path, 27700)
    [question] = questions(layer=file, region=gpd.GeoSeries([grid.extent.geom], crs=BRITISH))
    assert "assign it to the file in a GIS" in question.text
