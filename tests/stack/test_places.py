"""Grids, layers and polygons across the antimeridian, around a pole, and in torn projections."""

import subprocess

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
import xarray as xr
from affine import Affine
from odc.geo.geobox import GeoBox

import geosoc
from geosoc import GeosocError, build_stack
from geosoc.covariates.user import strips
from geosoc.grid import LONLAT, WGS84, pixel_centres, pixel_positions, transform_points, whole
from geosoc.io.rasters import open_raster
from geosoc.io.vectors import read_polygons
from geosoc.longitudes import period_of
from tests.support import layer_of, write_raster

HOMOLOSINE, SINUSOIDAL = "+proj=igh +datum=WGS84", "+proj=sinu +R=6371007.181"
FIJI = shapely.box(178, -18, 182, -16)
FIJI_CUT = shapely.MultiPolygon(
    [shapely.box(178, -18, 180, -16), shapely.box(-180, -18, -178, -16)]
)


def grid_at(west, north, size, height, width, crs=LONLAT):
    return GeoBox((height, width), Affine(size, 0, west, 0, -size, north), crs)


def lonlat(grid):
    return pixel_centres(grid, *np.indices(grid.shape.yx), LONLAT)


def field(grid):
    """A smooth field over the globe, which changes by up to 1 in a degree."""
    lon, lat = np.radians(lonlat(grid))
    with np.errstate(invalid="ignore"):
        return np.float32(500 + 40 * (np.cos(lat) * np.sin(lon) + np.sin(lat)))


def raster(folder, grid, name="rain"):
    return write_raster(folder / f"{name}.tif", field(grid), grid)


def frame(*shapes, crs=LONLAT):
    return gpd.GeoDataFrame({"name": list("abc")[: len(shapes)]}, geometry=list(shapes), crs=crs)


def hectares(shape):
    return abs(WGS84.geometry_area_perimeter(shape.segmentize(0.01))[0]) / 1e4


WORLDS = {
    "from -180": grid_at(-180, 90, 0.5, 360, 720),
    "from 0": grid_at(0, 90, 0.5, 360, 720),
    "with a column twice": grid_at(-180.25, 90.25, 0.5, 361, 721),
    "with no whole number of columns": grid_at(-180.1, 90, 0.49, 367, 736),
    "from east to west": GeoBox((360, 720), Affine(-0.5, 0, 180, 0, -0.5, 90), LONLAT),
    "cylindrical": grid_at(-17_367_530.445, 7_314_540, 36_032.220840584, 406, 964, "EPSG:6933"),
}
GRIDS = {
    "past 180": grid_at(177, -15, 0.1, 20, 60),
    "past -180": grid_at(-183, -15, 0.5, 10, 12),
    "past 360": grid_at(354, 60, 1.5, 8, 8),
    "around the world": grid_at(20, 60, 3, 8, 120),
    "in very large pixels": grid_at(-90, 60, 5, 8, 72),
    "Mercator past its edge": grid_at(19.8e6, -1.7e6, 20_000, 20, 30, "EPSG:3857"),
    "Alaska": grid_at(-2.2e6, 1.2e6, 90_000, 12, 14, "EPSG:3338"),
}


@pytest.mark.parametrize(
    ("crs", "period"),
    [
        (4326, 360),
        (4807, 400),
        (3857, 40_075_016.686),
        (3832, 40_075_016.686),
        (32601, 0),
        (SINUSOIDAL, 0),
        (3413, 0),
    ],
)
def test_the_period_of_a_crs(crs, period):
    assert period_of(pyproj.CRS(crs)) == pytest.approx(period)


@pytest.mark.parametrize("lon", [181.25, -178.75, 541.25])
def test_a_point_has_one_pixel_however_it_is_written(lon):
    assert pixel_positions(GRIDS["past 180"], lon, -16, LONLAT) == pytest.approx((10, 42.5))
    assert pixel_positions(WORLDS["from -180"], lon, -16, LONLAT) == pytest.approx((212, 2.5))
    assert np.floor(pixel_positions(WORLDS["from -180"], 180, -90, LONLAT)).tolist() == [359, 0]


@pytest.mark.parametrize("place", GRIDS)
@pytest.mark.parametrize("world", WORLDS)
def test_a_global_layer_has_no_seam_on_any_grid(tmp_path, world, place):
    layer, grid = open_raster(raster(tmp_path, WORLDS[world])), GRIDS[place]
    values = layer.read(grid, whole(grid))
    # Holding the last column's value up to the seam would be off by 0.1.
    np.testing.assert_allclose(values, field(grid), atol=0.04)


@pytest.mark.parametrize("world", ["from -180", "from 0"])
@pytest.mark.parametrize(
    ("area", "west"),
    [
        ({"bbox": (178, -18, -178, -16)}, 178),
        ({"bbox": (178, -18, 182, -16)}, 178),
        ({"region": frame(FIJI_CUT)}, 178),
        ({"bbox": (-3, 50, 1, 52)}, -3),
        ({"bbox": (-102, 50, -98, 52)}, -102),
    ],
)
def test_a_region_is_cut_from_a_global_layer_in_one_piece(tmp_path, world, area, west):
    stack = build_stack(tmp_path / "s.zarr", layer=raster(tmp_path, WORLDS[world]), **area)
    assert (stack.grid.shape.yx, stack.grid.affine.c) == ((4, 8), west)
    np.testing.assert_allclose(layer_of(stack, "rain"), field(stack.grid), atol=1e-4)


def test_a_region_of_nearly_all_the_world_keeps_the_usual_map(tmp_path):
    land = frame(shapely.box(-180, 60, -169, 70), shapely.box(-168, -50, 180, 70))
    stack = build_stack(
        tmp_path / "s.zarr", layer=raster(tmp_path, WORLDS["from -180"]), region=land
    )
    assert stack.grid.boundingbox.range_x == (-180, 180)


@pytest.mark.parametrize("bbox", [(23, 40, 20, 42), (20, 40, 20, 42)])
def test_a_box_with_its_sides_swapped_is_not_taken_around_the_world(tmp_path, bbox):
    with pytest.raises(GeosocError, match=r"west edge first.*east edge as 380"):
        build_stack(tmp_path / "s.zarr", layer=raster(tmp_path, GRIDS["past 360"]), bbox=bbox)


def test_a_region_on_the_far_side_of_the_earth_lies_outside(tmp_path):
    with pytest.raises(GeosocError, match="lies outside"):
        build_stack(
            tmp_path / "s.zarr", layer=raster(tmp_path, GRIDS["past 180"]), bbox=(-1, -17, 1, -16)
        )


@pytest.mark.parametrize("crs", [None, "EPSG:3460", "EPSG:4326", "EPSG:3857"])
def test_a_new_grid_across_the_antimeridian_is_as_small_as_its_region(tmp_path, crs):
    layer = raster(tmp_path, WORLDS["from -180"])
    stack = build_stack(
        tmp_path / "s.zarr", layer=layer, region=frame(FIJI_CUT), crs=crs, resolution=10_000
    )
    lon, lat = lonlat(stack.grid)
    assert stack.grid.width < 50
    inside = shapely.contains_xy(FIJI, lon % 360, lat)
    np.testing.assert_array_equal(np.isfinite(layer_of(stack, "rain")), inside)


@pytest.mark.parametrize("sizes", [(0.1, 0.1), (0.1, 0.125)])
def test_tiles_on_both_sides_make_one_small_grid(tmp_path, sizes):
    for west, size in zip((-180, 179), sizes, strict=True):
        raster(tmp_path, grid_at(west, -16, size, round(1 / size), round(1 / size)), f"t{west}")
    stack = build_stack(tmp_path / "s.zarr", layer=f"rain={tmp_path}/t*.tif")
    assert stack.grid.boundingbox.range_x == pytest.approx((179, 181))
    np.testing.assert_allclose(layer_of(stack, "rain"), field(stack.grid), atol=0.04)


def test_tiles_around_the_world_stay_as_they_are_written(tmp_path):
    for west in (-180, -60, 60):
        raster(tmp_path, grid_at(west, 30, 10, 6, 12), f"t{west}")
    stack = build_stack(tmp_path / "s.zarr", layer=f"rain={tmp_path}/t*.tif")
    assert stack.grid == grid_at(-180, 30, 10, 6, 36)


@pytest.mark.parametrize(
    "grid",
    [GRIDS["past 180"], GRIDS["Alaska"], grid_at(-490e3, 510e3, 40e3, 25, 25, "EPSG:3413")],
    ids=["degrees", "projected", "pole"],
)
def test_climate_and_terrain_from_global_files_have_no_gap(tmp_path, grid):
    world = WORLDS["from -180"]
    climate, dem = raster(tmp_path, world, "wc2.1_10m_bio_12"), raster(tmp_path, world, "dem")
    like = raster(tmp_path, grid, "like")
    stack = build_stack(tmp_path / "s.zarr", climate=climate, dem=dem, dem_unit="m", like=like)
    for name in ("rainfall", "elevation"):
        np.testing.assert_allclose(layer_of(stack, name), field(grid), atol=0.15)
    assert all(np.isfinite(layer_of(stack, name)).all() for name in stack.layers)


def test_strips_that_are_decoded_first_come_around(tmp_path, monkeypatch):
    monkeypatch.setattr(strips, "CACHE_BYTES", 1000)
    like = raster(tmp_path, grid := grid_at(175, -15, 0.01, 3, 1100), "like")
    stack = build_stack(tmp_path / "s.zarr", layer=raster(tmp_path, WORLDS["from -180"]), like=like)
    np.testing.assert_allclose(layer_of(stack, "rain"), field(grid), atol=0.01)


CAP = shapely.Point(100e3, 50e3).buffer(900e3) - shapely.Point(0, 0).buffer(300e3)
ISLAND = shapely.Point(2.1e6, 4.0e6).buffer(150e3) - shapely.Point(2.13e6, 4.0e6).buffer(60e3)
BURNT = {
    "a ring around a pole, in degrees": (CAP, 3413, grid_at(-180, 90, 1, 15, 360)),
    "a cap, from 0 to 360": (CAP.convex_hull, 3031, grid_at(0, -75, 1, 15, 360)),
    "a cap, cylindrical": (CAP.convex_hull, 3413, grid_at(-17.36e6, 7.34e6, 40e3, 5, 868, 6933)),
    "a band in degrees, at a pole": (
        shapely.box(-180, -90, 180, -84),
        4326,
        grid_at(-1e6, 1e6, 41e3, 49, 49, 3031),
    ),
    "a sector, at a pole": (
        shapely.box(150, 83, 250, 90),
        4326,
        grid_at(-1e6, 1e6, 41e3, 49, 49, 3413),
    ),
    "an island, past 180": (ISLAND, 3460, grid_at(177, -14, 0.1, 50, 60)),
    "an island, on a world map": (ISLAND, 3460, grid_at(-180, -14, 0.25, 20, 1440)),
    "unbroken, on a world map": (FIJI, 4326, grid_at(-180, -14, 0.25, 20, 1440)),
    "unbroken, sinusoidal": (FIJI, 4326, grid_at(-19.3e6, -1.7e6, 25e3, 16, 1544, SINUSOIDAL)),
    "an island, Homolosine": (ISLAND, 3460, grid_at(-20e6, -1.6e6, 25e3, 24, 1600, HOMOLOSINE)),
    "across an interruption": (
        shapely.box(-55, 60, -25, 70),
        4326,
        grid_at(-9e6, 8e6, 30e3, 50, 330, HOMOLOSINE),
    ),
    "all the world, in UTM": (
        shapely.box(-180, -90, 180, -17),
        4326,
        grid_at(7e5, 8.2e6, 5e3, 40, 50, 32760),
    ),
}


@pytest.mark.parametrize("case", BURNT)
def test_polygons_cover_the_pixels_whose_centres_they_hold(tmp_path, case):
    shape, crs, grid = BURNT[case]
    like = write_raster(tmp_path / "like.tif", np.ones(grid.shape.yx, "f4"), grid)
    stack = build_stack(tmp_path / "s.zarr", like=like, classes={"zone": frame(shape, crs=crs)})
    lon, lat = lonlat(grid)
    # Some projections give a place to points that lie beyond the edge of their map.
    x = transform_points(lon, lat, LONLAT, grid.crs)[0]
    on_earth = np.isclose(x, pixel_centres(grid, *np.indices(grid.shape.yx))[0], atol=10)
    on_earth |= grid.crs.geographic
    x, y = transform_points(lon[on_earth], lat[on_earth], LONLAT, f"EPSG:{crs}")
    inside = shapely.contains_xy(shape, x, y) | shapely.contains_xy(shape, x + 360, y) & (
        crs == 4326
    )
    assert inside.sum() > 50
    assert (np.isfinite(layer_of(stack, "zone"))[on_earth] != inside).sum() <= 0.002 * inside.sum()


def test_an_edge_from_179_to_minus_179_runs_the_short_way_unless_it_bounds_a_band(caplog):
    [island] = read_polygons(frame(shapely.box(178, -18, -178, -16))).geometry
    assert island.equals(FIJI_CUT)
    assert "the short way." in caplog.text
    for band in (shapely.box(-179, -60, 179, 80), shapely.box(-180, 50, 180, 51)):
        assert read_polygons(frame(band)).geometry[0].equals(band)
    assert caplog.text.count("taken to run the long way") == 1
    [cap] = read_polygons(frame(CAP.convex_hull.segmentize(5e3), crs=3413).to_crs(LONLAT)).geometry
    assert cap.bounds[::2] == (-180, 180)
    assert cap.bounds[3] == 90


@pytest.mark.parametrize("shape", [FIJI, FIJI_CUT], ids=["unbroken", "cut"])
@pytest.mark.parametrize(
    "grid", [None, grid_at(177, -15, 0.1, 40, 60), grid_at(-180, -15, 0.5, 8, 720)]
)
def test_a_plan_covers_both_sides_and_its_sheet_comes_back(tmp_path, shape, grid, caplog):
    stack = grid and build_stack(tmp_path / "s.zarr", layer=raster(tmp_path, grid))
    halves = frame(shapely.box(177, -17, 183, -15), shapely.box(-183, -19, -177, -17))
    plan = geosoc.plan_samples(stack=stack, region=frame(shape), strata=halves, n=40, for_="total")
    assert plan.strata["area_ha"].sum() == pytest.approx(hectares(FIJI), rel=1e-4)
    sheet = plan.table[plan.table["role"] == "main"].assign(soc=np.linspace(1, 3, 40))
    assert sheet["longitude"].abs().between(178, 180).all()
    assert 10 < (sheet["longitude"] < 0).sum() < 30
    for land in ({"plan": plan}, {"region": frame(shape)}):
        table = geosoc.estimate(sheet, target="soc", unit="percent", **land).table
        assert (table["n"][0], table["area_ha"][0]) == pytest.approx((40, hectares(FIJI)), rel=1e-3)
    assert "reach beyond" not in caplog.text


def test_a_zone_across_the_seam_of_a_global_map_is_whole(tmp_path):
    stack = build_stack(tmp_path / "s.zarr", layer=raster(tmp_path, grid_at(-180, 0, 1, 30, 360)))
    lon, lat, rain = (values.ravel()[::151] for values in (*lonlat(stack.grid), field(stack.grid)))
    samples = pd.DataFrame(
        {"longitude": lon % 360, "latitude": lat, "soc": rain / 20 - 21 + lat % 0.3}
    )
    model = geosoc.train(
        samples, stack=stack, target="soc", unit="percent", model="mlr", cv="random"
    )
    geosoc.predict_map(model, stack=stack, output=tmp_path / "map.tif")
    zones = frame(FIJI, FIJI_CUT, shapely.box(-182, -18, -178, -16))
    table = geosoc.zonal(model, map=tmp_path / "map.tif", zones=zones).table[1:]
    assert table["mapped_ha"].tolist() == pytest.approx([hectares(FIJI)] * 3, rel=1e-3)
    assert table["missing_ha"].tolist() == pytest.approx([0] * 3, abs=1)
    assert np.ptp(table["mean"]) < 1e-9


@pytest.mark.parametrize("world", [name for name, grid in WORLDS.items() if grid.affine.a > 0])
def test_the_terrain_of_a_global_dem_has_no_gap(tmp_path, world):
    band = WORLDS[world][100:112, :]
    stack = build_stack(
        tmp_path / "s.zarr", dem=raster(tmp_path, band), dem_unit="m", terrain="elevation,slope,twi"
    )
    known = np.isfinite(layer_of(stack, "elevation"))
    assert known.all()
    assert all(np.isfinite(layer_of(stack, name))[known].all() for name in stack.layers)


def test_tiles_in_degrees_and_in_utm_across_the_antimeridian(tmp_path):
    raster(tmp_path, grid_at(178, -16, 0.05, 20, 30), "t1")
    raster(tmp_path, grid_at(740e3, 8.23e6, 5e3, 22, 40, "EPSG:32760"), "t2")
    stack = build_stack(tmp_path / "s.zarr", layer=f"rain={tmp_path}/t*.tif")
    assert stack.grid.boundingbox.range_x == pytest.approx((178, 181.15), abs=0.06)
    np.testing.assert_allclose(
        layer_of(stack, "rain")[3:15, :60], field(stack.grid)[3:15, :60], atol=0.03
    )


def test_a_region_around_a_pole_gets_a_grid_around_it(tmp_path):
    layer = raster(tmp_path, WORLDS["from 0"])
    stack = build_stack(tmp_path / "s.zarr", layer=layer, bbox=(-180, 80, 180, 90), resolution=1e5)
    inside = lonlat(stack.grid)[1] > 80
    assert stack.grid.shape.yx == (24, 24)
    np.testing.assert_allclose(
        layer_of(stack, "rain"), np.where(inside, field(stack.grid), np.nan), atol=0.05
    )


@pytest.mark.parametrize("options", [{}, {"resolution": 60_000}, {"crs": "EPSG:3413"}])
def test_a_layer_whose_middle_lies_in_an_interruption(tmp_path, options):
    native = grid_at(-8.6e6, 7.6e6, 20_000, 50, 450, HOMOLOSINE)
    stack = build_stack(tmp_path / "s.zarr", layer=raster(tmp_path, native), **options)
    values = layer_of(stack, "rain")
    x, y = pixel_centres(stack.grid, *np.indices(stack.grid.shape.yx), HOMOLOSINE)
    on_layer = shapely.contains_xy(native.extent.geom, x, y) & np.isfinite(field(stack.grid))
    assert np.isfinite(values[on_layer]).mean() > 0.99
    assert np.ptp(lonlat(stack.grid)[0][on_layer]) > 35
    assert np.nanmax(np.abs(values - field(stack.grid))[on_layer]) < 0.3


def test_a_model_and_its_totals_on_a_grid_with_an_interruption(tmp_path):
    grid = grid_at(-8.6e6, 7.6e6, 40_000, 25, 225, HOMOLOSINE)
    stack = build_stack(tmp_path / "s.zarr", layer=raster(tmp_path, grid))
    on_earth = np.isfinite(field(grid))
    lon, lat, rain = (values[on_earth][::40] for values in (*lonlat(grid), field(grid)))
    samples = pd.DataFrame({"longitude": lon, "latitude": lat, "soc": rain / 10 - 48 + lat % 0.1})
    model = geosoc.train(
        samples, stack=stack, target="soc", unit="percent", model="mlr", cv="random"
    )
    geosoc.predict_map(model, stack=stack, output=tmp_path / "map.tif")
    greenland = shapely.box(-60, 62, -20, 68)
    table = geosoc.zonal(model, map=tmp_path / "map.tif", zones=frame(greenland)).table
    assert table["mapped_ha"][0] == pytest.approx(on_earth.sum() * 400**2, rel=0.02)
    assert table["area_ha"][1] == pytest.approx(hectares(greenland), rel=0.02)


POLE = {
    "grid_mapping_name": "rotated_latitude_longitude",
    "grid_north_pole_latitude": 39.25,
    "grid_north_pole_longitude": -162.0,
}


@pytest.mark.parametrize(
    "form", ["CORDEX", "no 2-D coordinates", "x first", "two variables", "bare axes", "array"]
)
def test_a_netcdf_file_about_a_rotated_pole(tmp_path, form, caplog):
    native = grid_at(-10, 3, 0.11, 60, 70, pyproj.CRS.from_cf(POLE).to_wkt())
    axes, (lon, lat) = ("rlat", "rlon"), lonlat(native)
    rlon, rlat = pixel_centres(native, *np.indices(native.shape.yx))
    coordinates = {
        "rlon": ("rlon", rlon[0], {"standard_name": "grid_longitude", "units": "degrees"}),
        "rlat": ("rlat", rlat[:, 0], {"standard_name": "grid_latitude", "units": "degrees"}),
        "lon": (axes, lon, {"standard_name": "longitude", "units": "degrees_east"}),
        "lat": (axes, lat, {"standard_name": "latitude", "units": "degrees_north"}),
    }
    variables = {"pr": (axes, field(native), {"grid_mapping": "pole"}), "pole": ((), 0, POLE)}
    cube = xr.Dataset(variables, coordinates).sortby("rlat")
    cube = {
        "no 2-D coordinates": cube.drop_vars(["lon", "lat"]),
        "x first": cube.transpose("rlon", "rlat"),
        "two variables": cube.assign(tas=cube.pr),
        "bare axes": cube.assign_coords(rlon=cube.rlon.to_numpy(), rlat=cube.rlat.to_numpy()),
    }.get(form, cube)
    cube.to_netcdf(tmp_path / "rain.nc")
    layer = {"rain": cube.set_coords("pole").pr} if form == "array" else tmp_path / "rain.nc"
    stack = build_stack(tmp_path / "s.zarr", layer=layer)
    assert stack.grid.crs.projected
    assert list(stack.layers) == (["rain_pr", "rain_tas"] if "two" in form else ["rain"])
    values = layer_of(stack, next(iter(stack.layers)))
    assert np.isfinite(values).sum() == pytest.approx(60 * 70, rel=0.02)
    assert np.nanmedian(np.abs(values - field(stack.grid))) < 1e-3
    assert "GDAL warns" not in caplog.text


@pytest.mark.filterwarnings("ignore:Measured")
@pytest.mark.parametrize(
    "kind", ["GEOMETRY", "GEOMETRYZ", "GEOMETRYZM", "GEOMETRYCOLLECTION", "MULTISURFACE"]
)
def test_polygons_in_a_layer_of_any_type(tmp_path, program, kind):
    frame(FIJI, FIJI_CUT).to_file(tmp_path / "a.geojson")
    command = [program("ogr2ogr"), "-nlt", kind, tmp_path / "a.gpkg", tmp_path / "a.geojson"]
    subprocess.run(command, check=True, capture_output=True)
    assert shapely.area(read_polygons(tmp_path / "a.gpkg").geometry.array).tolist() == [8, 8]


def test_polygons_among_points_and_lines_and_within_collections(tmp_path):
    point, line = shapely.Point(179, -17), shapely.LineString([(170, -10), (175, -20)])
    nested = shapely.GeometryCollection([line, shapely.GeometryCollection([FIJI_CUT, point])])
    frame(point, line).to_file(tmp_path / "a.gpkg", layer="tracks")
    frame(point, nested, line).to_file(tmp_path / "a.gpkg", layer="mixed")
    layer = raster(tmp_path, GRIDS["past 180"])
    stack = build_stack(tmp_path / "s.zarr", layer=layer, region=tmp_path / "a.gpkg")
    assert stack.statistics["rain"]["count"] == 400
