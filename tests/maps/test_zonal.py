"""zonal: its areas and sums against geometry, and its files."""

import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from affine import Affine
from hypothesis import given, settings
from hypothesis import strategies as st
from odc.geo.geobox import GeoBox
from odc.geo.xr import wrap_xr
from pyproj import Geod

from geosoc import Compute, GeosocError, build_stack, load_model, predict_map, zonal
from tests.headless_qgis import in_qgis
from tests.maps.plain import (
    COLS,
    GRID,
    RAINFALL,
    ROWS,
    carbon,
    plain_model,
    plain_samples,
    plain_stack,
    relabelled,
    summed,
)
from tests.support import UTM, utm_grid, write_raster

#: On its central meridian, UTM shrinks lengths by 0.9996.
HECTARES = 1 / 0.9996**2
NAMES = ['=West & "co" <1>', "Île/est"]
LAKE, HOLE = (ROWS < 5) & (COLS < 4), (ROWS >= 38) & (COLS >= 55)


def box(left, top, right, bottom):
    """A rectangle in columns and rows of the plain."""
    return shapely.box(*GRID.affine @ (left, bottom), *GRID.affine @ (right, top))


def frame(*shapes, crs=UTM, **columns):
    return gpd.GeoDataFrame(columns, geometry=list(shapes), crs=crs)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A stack with a lake and a hole, a model of stocks, its map, and two districts."""
    folder = tmp_path_factory.mktemp("zones à part")
    layers = [
        write_raster(folder / "rainfall.tif", np.where(HOLE, np.nan, RAINFALL), GRID),
        write_raster(folder / "square.tif", RAINFALL**2 / 1000, GRID),
    ]
    cover = write_raster(
        folder / "cover.tif", np.where(LAKE, 3, 1 + (COLS >= 30)).astype("u1"), GRID
    )
    stack = build_stack(
        folder / "stack.zarr", layer=layers, classes=cover, not_soil={"cover": ["3"]}
    )
    model = plain_model(folder / "stock.geosoc", stack, exclude="cover", stock=True, bulk_density=1)
    predict_map(model, stack, folder / "stock.tif")
    districts = frame(box(0, 0, 20.5, 40), box(20.5, 0, 60, 40), name=NAMES, code=[7, 8])
    districts.to_crs(4326).to_file(folder / "districts.gpkg")
    return folder


@pytest.fixture(scope="module")
def model():
    return relabelled(plain_model(), "t/ha")


def table(folder, **options):
    return zonal(folder / "stock.geosoc", folder / "stock.tif", **options).table.set_index("zone")


@pytest.fixture(scope="module")
def written(cli, folder):
    words = ["--map", folder / "stock.tif", "--zones", f"{folder / 'districts.gpkg'}:NAME"]
    return cli("zonal", folder / "stock.geosoc", *words, "-o", folder / "out").stdout


def test_areas_means_and_totals_count_parts_of_pixels(folder, written):
    found = pd.read_csv(folder / "out/zonal.csv")
    west = np.clip(20.5 - COLS, 0, 1)
    for share, (_, zone) in zip(
        [np.ones_like(west), west, 1 - west], found.iterrows(), strict=True
    ):
        areas = [HECTARES * share[part].sum() for part in (~LAKE & ~HOLE, LAKE, HOLE)]
        assert zone[["mapped_ha", "masked_ha", "missing_ha"]].tolist() == pytest.approx(
            areas, abs=0.3
        )
        total = HECTARES * (30 * carbon(RAINFALL) * share)[~LAKE & ~HOLE].sum()
        assert (zone.total_t, zone["mean"]) == pytest.approx((total, total / areas[0]), rel=3e-4)
        assert zone.total_p05_t < zone.total_t < zone.total_p95_t
    assert found.zone[1:].tolist() == [f"'{NAMES[0]}", NAMES[1]]
    assert "They leave out" in " ".join(written.split())
    facts = json.loads((folder / "out/zonal.json").read_bytes())
    assert any("bulk density" in error for error in facts["errors_left_out"])


def test_the_geopackage_opens_styled_in_qgis(folder, written):
    code = """
        layer = QgsVectorLayer(arguments[0] + "|layername=zones", "zones")
        names = [feature["zone"] for feature in layer.getFeatures()]
        result = [names, layer.renderer().classAttribute(), render([layer]) > 2]
    """
    assert in_qgis(code, folder / "out/zonal.gpkg") == [NAMES, "mean", True]


def test_classes_of_a_raster_or_of_the_stack_are_zones(folder, tmp_path):
    legend = pd.DataFrame({"code": [1, 2, 3], "label": ["Crop", "Grass", "Lake"]})
    found = table(folder, zones=folder / "cover.tif", legend=legend, output=tmp_path / "out")
    assert (found.mapped_ha[1:] / HECTARES).tolist() == pytest.approx([1180, 1190, 0])
    assert found.masked_ha["Lake"] == pytest.approx(20 * HECTARES)
    assert np.isnan(found["mean"]["Lake"])
    np.testing.assert_array_equal(table(folder, zones="cover").total_t, found.total_t)
    shapes = gpd.read_file(tmp_path / "out/zonal.gpkg", layer="zones")
    assert (shapes.area / 1e4).tolist() == pytest.approx([1180, 1190, 0])


def test_finer_classes_share_a_pixel(folder, tmp_path):
    stripes = np.where(np.indices((160, 240))[1] % 4, 50, 10).astype("u1")
    found = table(folder, zones=write_raster(tmp_path / "z.tif", stripes, utm_grid(160, 240, 25.0)))
    assert (found.total_t / found.total_t.iloc[0])[["10", "50"]].tolist() == pytest.approx(
        [0.25, 0.75]
    )


def test_polygons_may_overlap_repeat_a_name_and_reach_beyond_the_map(folder):
    shapes = box(10, 10, 20, 20), box(30, 10, 40, 20), box(15, 10, 25, 20), box(50, 10, 70, 20)
    zones = frame(*shapes, box(200, 0, 210, 10), name=["a", "A ", "b", "edge", "far"])
    found = table(folder, zones=zones)[1:]
    assert (found.mapped_ha / HECTARES).tolist() == pytest.approx([200, 100, 100, 0], rel=1e-4)
    assert (found.missing_ha / HECTARES).tolist() == pytest.approx([0, 0, 100, 100], rel=1e-3)


def test_zones_are_cut_to_a_region(folder):
    region = frame(box(10, 10, 40.5, 20))
    for zones, areas in ((f"{folder}/districts.gpkg:code", [105, 200]), ("cover", [200, 105])):
        found = table(folder, zones=zones, region=region).area_ha / HECTARES
        assert found.tolist() == pytest.approx([305, *areas], rel=1e-3)


def test_what_a_map_s_own_region_left_out_is_not_missing(folder, tmp_path, caplog):
    corner = frame(box(10, 10, 30, 30) - box(20, 20, 30, 30))
    predict_map(folder / "stock.geosoc", folder / "stack.zarr", tmp_path / "m.tif", region=corner)
    [whole] = zonal(folder / "stock.geosoc", tmp_path / "m.tif").table.itertuples()
    assert (whole.mapped_ha, whole.missing_ha) == pytest.approx((300 * HECTARES, 0))
    assert "region=" in caplog.text


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(("crs", "size"), [(4326, 0.01), (3857, 2000.0), (2263, 3000.0)])
def test_areas_are_true_in_any_crs(model, crs, size):
    place = (-74, 41) if crs == 2263 else (15, 60)
    west, north = gpd.GeoSeries([shapely.Point(place)], crs=4326).to_crs(crs)[0].coords[0]
    grid = GeoBox((90, 70), Affine(size, 0, west, 0, -size, north), crs)
    circle = frame(grid.extent.centroid.geom.buffer(25 * size), crs=crs)
    found = summed(model, wrap_xr(np.full(grid.shape.yx, 50.0), grid), zones=circle).table
    for shape, total in zip((grid.extent.geom, circle.geometry[0]), found.total_t, strict=True):
        outline = gpd.GeoSeries([shape.segmentize(size)], crs=crs).to_crs(4326)[0]
        area = abs(Geod(ellps="WGS84").geometry_area_perimeter(outline)[0])
        assert total == pytest.approx(50 * area / 1e4, rel=1e-4)


@settings(max_examples=8)
@given(st.floats(0.5, 59.5), st.floats(0.5, 59.5))
def test_the_two_sides_of_any_line_add_up_to_the_region(model, top, bottom):
    corners = [GRID.affine @ corner for corner in ((0, 0), (top, 0), (bottom, 40), (0, 40))]
    sides = frame(west := shapely.Polygon(corners), box(0, 0, 60, 40) - west)
    found = summed(model, wrap_xr(RAINFALL, GRID), zones=sides).table
    assert found.total_t[1:].sum() == pytest.approx(found.total_t[0], rel=1e-6)
    assert found.area_ha[1] == pytest.approx(20 * (top + bottom) * HECTARES, rel=1e-4)


def test_results_do_not_depend_on_chunks_or_workers(model):
    grid = utm_grid(530, 1040, 10.0)
    values = wrap_xr(np.random.default_rng(0).uniform(10, 90, grid.shape.yx), grid)
    zones = frame(box(3, 3, 70, 52.5).buffer(-40))
    one, other = (
        summed(model, values, zones=zones, compute=compute).table
        for compute in (Compute(1), Compute(2, chunk=2000))
    )
    pd.testing.assert_frame_equal(one, other, rtol=1e-10)


def test_concentrations_have_no_total(model):
    found = summed(relabelled(model, "g/kg"), wrap_xr(RAINFALL, GRID))
    assert "total_t" not in found.table
    assert "Total" not in found.summary()


def test_doubtful_zones_are_refused(folder, tmp_path):
    cases = {
        f"{folder}/districts.gpkg:nome": "Did you mean 'name'",
        f"{folder}/cover.tif:name": "legend=",
        "covr": "Did you mean 'cover'",
        write_raster(tmp_path / "z.tif", RAINFALL / 7, GRID): "not a class code",
        write_raster(tmp_path / "far.tif", 1.0 * COLS, utm_grid(40, 60, west=1e5)): "No zone lies",
    }
    for zones, message in cases.items():
        with pytest.raises(GeosocError, match=message):
            table(folder, zones=zones, output=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_on_a_large_map_computed_applicability_is_sampled_but_small_zones_are_exact(monkeypatch):
    model, zones = plain_model(), frame(box(2, 0, 12, 10), box(20, 0, 60, 40))
    values = model.predict(plain_stack())["predicted"].compute()
    exact = zonal(model, values, zones=zones, stack=plain_stack()).table.outside_applicability_ha
    monkeypatch.setattr("geosoc.zones.sums._LARGE_MAP", 1000)
    monkeypatch.setattr("geosoc.zones.sums._CHECKED", 600)
    found = zonal(model, values, zones=zones, stack=plain_stack()).table.outside_applicability_ha
    assert found[1] == exact[1] > 0
    assert found[0] != exact[0]
    assert found.tolist() == pytest.approx(exact.tolist(), rel=0.2)


def test_bounds_stay_within_what_soil_can_have():
    model = plain_model(samples=plain_samples(noise=0.2))
    values = wrap_xr(np.where(COLS < 30, 0.01, 59.99), GRID)
    found = summed(model, values, zones=frame(box(0, 0, 1, 1), box(59, 0, 60, 1))).table
    assert (found.mean_p05[1], found.mean_p95[2]) == (0, 60)


def test_zones_whose_crs_has_no_datum_are_asked_about(folder):
    loose = "+proj=utm +zone=33 +ellps=bessel"
    zones = frame(box(10, 10, 20, 20), name=["a"]).to_crs(loose)
    with pytest.raises(GeosocError, match="the zones has no known datum"):
        table(folder, zones=zones)
    assert table(folder, zones=zones, ignore_datum=True).mapped_ha["a"] > 0


def test_samples_are_counted_in_each_zone(folder, tmp_path):
    sites = load_model(folder / "stock.geosoc").sites
    points = gpd.GeoSeries.from_xy(sites.longitude, sites.latitude, crs=4326).to_crs(UTM)

    def within(*sides):
        return points.within(box(*sides)).sum()

    districts = table(folder, zones=frame(box(0, 0, 20, 40), box(20, 0, 60, 40), name=NAMES))
    assert districts.samples.tolist() == [
        len(sites),
        within(0, 0, 20, 40),
        within(20, 0, 60, 40),
    ]
    north = write_raster(tmp_path / "north.tif", (ROWS < 20).astype("u1"), GRID)
    for region in (frame(box(0, 0, 60, 20)), north):
        covers = table(folder, zones="cover", region=region)
        assert covers.samples.tolist() == [
            *(within(0, 0, 60, 20), within(0, 0, 30, 20), within(30, 0, 60, 20), 0)
        ]
