import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from odc.geo.geobox import GeoBox
from pyproj import Transformer

from geosoc import GeosocError
from geosoc.io.tables import read_table
from geosoc.samples.points import read_points
from geosoc.samples.points.coordinates import parse_angle
from geosoc.stack.sampling import sample
from tests.samples.surveys import GRID, memory_stack, read, reasons, sites
from tests.support import UTM


def points(columns, **options):
    return read_points(read_table(pd.DataFrame(columns)), **options)


def in_utm(frame):
    moved = gpd.points_from_xy(frame.lon, frame.lat, crs=4326).to_crs(UTM)
    return pd.DataFrame({"easting": moved.x, "northing": moved.y, "soc": frame.soc})


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ("X", "Y"),
        ("Longitude", "Latitude"),
        ("lng", "lat"),
        ("Long (°E)", "Lat (°N)"),
        ("decimalLongitude", "decimalLatitude"),
        ("LONGDA94", "LATGDA94"),
        ("POINT_X", "POINT_Y"),
        ("x_coord", "y_coord"),
        ("GPS lon_dd", "GPS lat_dd"),
        ("Länge", "Breite"),
        ("Longitud", "Latitud"),
        ("UTM_E", "UTM_N"),
        ("s1", "s2"),
    ],
)
def test_usual_names_are_found_in_any_order(x, y):
    found = points({y: [45.0], "later": [3], x: [15.0]})
    assert (found.x, found.y, found.crs) == ([15], [45], "EPSG:4326")


def test_row_numbers_that_r_calls_x_are_not_coordinates():
    assert points({"X": [1], "x": [15.0], "y": [45.0]}).x == [15]


def test_the_crs_chooses_between_degrees_and_metres():
    both = {"x": [5e5], "y": [5e6], "lon": [15.0], "lat": [45.0]}
    assert points(both).x == [15]
    assert points(both, crs=UTM).x == [5e5]


def test_unusual_or_competing_names_are_asked_for():
    with pytest.raises(GeosocError, match=r"among a, b.*--x and --y"):
        points({"a": [1], "b": [2]})
    with pytest.raises(GeosocError, match="gps_x and gps_y, site_x and site_y"):
        points({"gps_x": [1], "gps_y": [2], "site_x": [1], "site_y": [2]})


@pytest.mark.parametrize(
    ("text", "degrees"),
    [
        ("41°30'36\"N", 41.51),
        ("41° 30′ 36″ S", -41.51),
        ("41º30’36’’w", -41.51),
        ("N 41 30.6", 41.51),
        ("S41°30,6'", -41.51),
        ("41:30:36", 41.51),
        ("41-30-36 E", 41.51),
        ("41d30m36s", 41.51),
        ("41d30m36sS", -41.51),
        ("41 30 36 S", -41.51),
        ("-0°30'00\"", -0.5),
        ("41,51 S", -41.51),
        ("41.51°", 41.51),
    ],
)
def test_degrees_minutes_and_seconds(text, degrees):
    assert parse_angle(text).degrees == pytest.approx(degrees)


@pytest.mark.parametrize("text", ["41°75'00\"N", "-41°30'N", "N 41 S", "41.5°30'", "near", ""])
def test_what_is_not_an_angle(text):
    assert parse_angle(text) is None


@given(st.floats(-179, 179))
def test_any_longitude_survives_being_written_in_seconds(degrees):
    minutes, seconds = divmod(abs(degrees) * 3600, 60)
    text = f"{minutes // 60:.0f}°{minutes % 60:02.0f}'{seconds:.4f}\"{'EW'[degrees < 0]}"
    assert points({"lon": [text], "lat": [5]}).x[0] == pytest.approx(degrees, abs=1e-7)


def test_a_hemisphere_in_the_header_gives_the_sign():
    found = points({"Longitude (°W)": [70.5, -70.5], "Latitude S": ["12°30'", "12°30'N"]})
    assert (found.x.tolist(), found.y.tolist()) == ([-70.5, -70.5], [-12.5, 12.5])


@pytest.mark.parametrize(
    ("text", "message"), [("45°N", "not a longitude"), ("3°O", "Ost or Ouest")]
)
def test_a_doubtful_hemisphere_is_refused(text, message):
    with pytest.raises(GeosocError, match=message):
        points({"lon": [text], "lat": ["45°"]})


def test_geometry_and_well_known_text():
    shapes = [
        shapely.Point(15, 45, 9),
        shapely.MultiPoint([(16, 46)]),
        None,
        shapely.box(0, 0, 1, 1),
    ]
    tables = (
        gpd.GeoDataFrame(geometry=shapes, crs=4326),
        pd.DataFrame({"WKT": shapely.to_wkt(shapes)}),
    )
    for table in tables:
        found = read_points(read_table(table))
        np.testing.assert_array_equal(found.y, [45, 46, np.nan, np.nan])
        assert (found.problems != "").tolist() == [False, False, True, True]


def test_the_same_points_in_degrees_and_in_utm_take_the_same_pixels():
    frame, stack = sites(soc=np.arange(50.0)), memory_stack(cell=np.arange(200).reshape(10, 20))
    inputs = stack.inputs(list(stack.layers.values()))
    both = read(frame, stack, unit="g/kg"), read(in_utm(frame), stack, crs=UTM, unit="g/kg")
    first, second = (sample(inputs, s.x, s.y, s.crs).values["cell"] for s in both)
    assert len(set(first)) > 3
    np.testing.assert_array_equal(first, second)


def test_swapped_coordinates_fail_with_both_extents_and_the_remedy():
    message = r"x 45\.1 to 45\.1002 and y 15\.01.*longitude 15\.000 to 15\.254.*x and y swapped"
    with pytest.raises(GeosocError, match=message):
        read(sites(soc=[1, 2]), memory_stack(), x="lat", y="lon")


def test_a_swap_is_caught_where_some_points_fit_either_way():
    grid = GeoBox.from_bbox((28, 22, 34, 31), "EPSG:4326", resolution=0.5)
    swapped = {"lat": np.linspace(33, 28.5, 20), "lon": np.linspace(23, 30, 20)}
    with pytest.raises(GeosocError, match=r"only \d+% of them.*100% of the points.*swapped"):
        points(swapped, grid=grid)


def test_metres_without_a_crs_fail_with_both_extents_and_the_remedy():
    message = r"x 500786.*no CRS.*longitude 15\.000.*x 500000 to 520000.*--crs EPSG:32633\.\n"
    with pytest.raises(GeosocError, match=message):
        read(in_utm(sites(soc=[1, 2])), memory_stack())
    with pytest.raises(GeosocError, match="--crs EPSG:32633 and x and y swapped"):
        read(in_utm(sites(soc=[1, 2])), memory_stack(), x="northing", y="easting")


def test_no_swap_is_suggested_where_it_would_not_fit():
    with pytest.raises(GeosocError, match="none of them") as caught:
        points({"lon": [100.0], "lat": [10.0]}, grid=GRID)
    assert "swap" not in str(caught.value)


def test_a_forgotten_minus_sign_is_named():
    grid = GeoBox.from_bbox((36, -2, 38, -1), "EPSG:4326", resolution=0.5)
    with pytest.raises(GeosocError, match="sign of y reversed"):
        points({"lon": [37.0], "lat": [1.5]}, grid=grid)


def test_points_beyond_each_edge_are_dropped_and_listed(tmp_path):
    cells = [(5, 5), (0, 0), (19, 9)]
    cells += [(c, 5) for c in (-1, -2, 20, 21)] + [(5, r) for r in (-1, -2, 10, 11)]
    x, y = GRID.affine @ tuple(np.transpose(cells) + 0.5)
    samples = read(pd.DataFrame({"x": x, "y": y, "soc": 1.0}), memory_stack(), crs=UTM)
    assert samples.rows.tolist() == [1, 2, 3]
    samples.write_left_out(tmp_path / "out.csv")
    listed = pd.read_csv(tmp_path / "out.csv")
    assert listed.row.tolist() == list(range(4, 12))
    assert set(listed.reason) == {"outside the stack"}


def test_each_bad_row_has_its_own_reason():
    columns = {"lon": [15.1, 15.11, 45.1, "", "by the oak"], "lat": [45.1, 45.1, 15.1, 45.1, 45.1]}
    assert reasons(
        read(pd.DataFrame(columns | {"soc": 1}), memory_stack(), confirm="left-out")
    ) == {
        3: "outside the stack, perhaps with x and y swapped",
        4: "coordinates are missing",
        5: "coordinates are not readable",
    }


@pytest.mark.parametrize(
    "header", [("{}_deg", "{}_min", "{}_sec"), ("{}", "{} minutes", "{} seconds")]
)
def test_degrees_minutes_and_seconds_in_columns_of_their_own(header):
    parts = {"lon": [["-0", "36"], [30, 45], [36, ""]], "lat": [[41, 41], [15, 0], [0, 18]]}
    columns = {
        h.format(axis): c for axis in parts for h, c in zip(header, parts[axis], strict=True)
    }
    found = points(columns | {"lat_dir": ["S", "north"]})
    np.testing.assert_allclose([found.x, found.y], [[-0.51, 36.75], [-41.25, 41.005]])


def test_columns_that_only_look_like_parts_of_an_angle_are_left_alone():
    found = points({"lon": [3], "lat": [4], "lat_min": [3], "lat_max": [5], "lon_ref": ["GPS"]})
    assert (found.x, found.y) == (3, 4)


def test_many_rows_in_whole_degrees_are_refused():
    with pytest.raises(GeosocError, match="whole degrees"):
        points({"lon": [36, 37] * 5, "column 2": range(10), "lat": [15] * 10})


def test_the_letter_o_is_a_degree_sign_and_a_bad_angle_is_shown():
    assert parse_angle("36o45'00'' E").degrees == 36.75
    with pytest.raises(GeosocError, match=r"36\.49\.35"):
        points({"lon": ["36.49.35"], "lat": ["15.1.2"]})


def in_zones(places, **columns):
    """Eastings and northings of (longitude, latitude, EPSG code)."""
    moved = [Transformer.from_crs(4326, c, always_xy=True).transform(x, y) for x, y, c in places]
    return dict(zip(("easting", "northing"), np.transpose(moved), strict=True)) | columns


UGANDA = [(29.8, 0.5, 32635), (31.0, 1.0, 32636), (30.5, -1.0, 32736)]
TURKEY = [(29.5, 37.0, 32635), (30.5, 38.0, 32636), (31.0, 41.0, 32636)]
AUSTRALIA = [(149.5, -30.0, 28355), (150.5, -30.5, 28356)]


@pytest.mark.parametrize(
    ("places", "columns", "crs"),
    [
        (UGANDA, {"utm_zone": ["35N", "36 n", "36S"]}, 32636),
        (UGANDA, {"Zone": ["35N", "36N", "36M"]}, None),
        (UGANDA, {"zone": [35, 36, 36], "hemisphere": ["North", "N", "South"]}, None),
        (UGANDA, {"EPSG": [32635, 32636, 32736]}, None),
        (TURKEY, {"UTM Zone": ["35S", "36S", "36T"]}, 32635),
        (AUSTRALIA, {"zone": [55, 56]}, 28355),
    ],
)
def test_each_row_is_placed_by_its_own_zone(places, columns, crs):
    found = points(in_zones(places, **columns), crs=crs)
    assert found.crs == "EPSG:4326"
    np.testing.assert_allclose([found.x, found.y], np.transpose(places)[:2], atol=1e-4)


def test_the_stack_says_in_which_hemisphere_bare_zones_lie():
    grid = GeoBox.from_bbox((149, -31, 151, -29), "EPSG:4326", resolution=0.5)
    found = points(in_zones(AUSTRALIA, zone=[55, 56]), grid=grid)
    assert found.y == pytest.approx([-30, -30.5], abs=1e-4)


@pytest.mark.parametrize(
    "columns", [{"zone": [1, 2, 3]}, {"zone": list("ABC")}, {"utm_zone": [35, 36, 36]}]
)
def test_zones_that_the_coordinates_are_not_in_move_nothing(columns):
    table = in_zones([(x, y, 32636) for x, y, _ in TURKEY], **columns)
    found = points(table, crs=32636)
    assert (found.crs, found.x.tolist()) == ("EPSG:32636", table["easting"].tolist())


@pytest.mark.parametrize(
    ("column", "text", "crs"),
    [
        ("geom", "SRID=32633;POINT(15 45)", UTM),
        (
            "geom",
            shapely.to_wkb(shapely.set_srid(shapely.Point(15, 45), 32633), True, include_srid=True),
            UTM,
        ),
        (".geo", '{"type":"Point","coordinates":[15,45]}', "EPSG:4326"),
        ("wkt", "GEOMETRYCOLLECTION (POINT (15 45))", "EPSG:4326"),
    ],
)
def test_geometry_as_databases_and_earth_engine_write_it(column, text, crs):
    found = points({column: [text], "soc": [1]})
    assert (found.x, found.y, found.crs) == ([15], [45], crs)


def test_plots_saved_as_polygons_are_named():
    plots = gpd.GeoDataFrame({"soc": [1]}, geometry=[shapely.box(15, 45, 15.1, 45.1)], crs=4326)
    with pytest.raises(GeosocError, match=r"holds Polygon.*centroid"):
        read(plots)
    assert read(plots.assign(lon=15.05, lat=45.05)).x == [15.05]
