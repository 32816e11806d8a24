"""Which rasters pass for a model's map, and what zonal says of land outside applicability."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import rasterio.shutil
import rioxarray
import shapely
import xarray as xr
from odc.geo.xr import xr_coords
from rasterio.enums import Resampling

from geosoc import GeosocError, build_stack, export_fao, load_model, predict_map, train, zonal
from geosoc.core.feedback import Caveat
from geosoc.grid import pixel_centres
from tests.maps.plain import relabelled
from tests.support import UTM, read_band, utm_grid, write_raster

GRID = utm_grid(60, 90, size=100.0)
ROWS, COLS = np.indices(GRID.shape.yx)
#: The samples lie west of column 60, and it is far wetter in the east.
RAIN = 500.0 + 5 * COLS + 2000 * (COLS >= 60)
HEIGHT = 300 + 60 * np.sin(ROWS / 6) + np.random.default_rng(0).normal(0, 20, ROWS.shape)
UNSAMPLED = {"x": slice(65, 80), "y": slice(10, 30)}


def fitted(stack, output=None, **options):
    random = np.random.default_rng(1)
    rows, cols = random.integers(60, size=(2, 100))
    soc = RAIN[rows, cols] / 150 + HEIGHT[rows, cols] / 60 + random.normal(0, 0.4, 100) - 7
    x, y = pixel_centres(GRID, rows, cols)
    usual = {"target": "soc", "unit": "percent", "crs": UTM, "depth": "0-30", "cv": "random"}
    return train(pd.DataFrame({"x": x, "y": y, "soc": soc}), stack, output, **usual | options)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    layers = [
        write_raster(home / f"{n}.tif", v, GRID) for n, v in (("rain", RAIN), ("dem", HEIGHT))
    ]
    stack = build_stack(home / "stack.zarr", layer=layers)
    model = fitted(stack, home / "soc.geosoc", model="rf", param={"n_estimators": 20})
    predict_map(model, stack, home / "soc.tif")
    predict_map(fitted(stack, model="mlr"), stack, home / "other.tif", mean_only=True)
    return home


@pytest.fixture(scope="module")
def model(home):
    """A copy that knows no file, so that no stack is found beside it."""
    return replace(load_model(home / "soc.geosoc"))


def array(path):
    with rioxarray.open_rasterio(path) as opened:
        return opened.load()


def warped(method, **options):
    return lambda soc: soc.rio.reproject(4326, resampling=Resampling[method], **options)


def forms(values, tags, path):
    """The values as arrays and as files, with the map's tags and without."""
    for number, attrs in enumerate((tags, {})):
        one = values.drop_attrs(deep=False).assign_attrs(attrs).drop_encoding()
        yield one
        one.rio.to_raster(path / f"{number}.tif", driver=("COG", "GTiff")[number])
        yield path / f"{number}.tif"


def edited(path, row=0, col=0):
    """Raise one pixel of a file by a thousandth, as a GIS does in place."""
    with rasterio.open(path, "r+", IGNORE_COG_LAYOUT_BREAK="YES") as file:
        values = file.read()
        values[0, row, col] *= 1.001
        file.write(values)
    return path


def clip_of(soc):
    return soc.isel(UNSAMPLED)


OWN = {
    "copy": lambda soc: soc,
    "double precision": lambda soc: soc.astype(float),
    "clip": clip_of,
    "masked": lambda soc: soc.where(ROWS > COLS),
    "padded": lambda soc: soc.rio.pad_box(*GRID.pad(3).boundingbox),
    "south first": lambda soc: clip_of(soc).sortby("y"),
}
CHANGED = {
    "difference": lambda soc, home: soc - array(home / "other.tif"),
    "dem": lambda soc, home: array(home / "dem.tif"),
    "scaled": lambda soc, home: soc * 1.001,
    "rounded": lambda soc, home: soc.round(2),
    "one pixel": lambda soc, home: soc.where((ROWS != 59) | (COLS != 89), soc * 1.001),
    "one pixel of a clip": lambda soc, home: clip_of(soc.where(ROWS * COLS != 770, soc * 1.001)),
    "zeros around a clip": lambda soc, home: clip_of(soc.where(ROWS + COLS > 76, 0)),
    "zeros beyond the map": lambda soc, home: OWN["padded"](soc).fillna(0),
    "flipped": lambda soc, home: soc.copy(data=soc.values[:, ::-1, ::-1]),
    "moved by a pixel": lambda soc, home: soc.assign_coords(x=soc.x + 100),
    "moved by half": lambda soc, home: soc.assign_coords(x=soc.x + 50),
    "another zone": lambda soc, home: soc.rio.write_crs(32634),
    "another model's": lambda soc, home: array(home / "other.tif"),
    "nearest": lambda soc, home: warped("nearest")(soc),
    "averaged": lambda soc, home: warped("average", resolution=0.005)(soc),
    "finer": lambda soc, home: soc.rio.reproject(UTM, resolution=50),
}


@pytest.fixture(params=["the stack", "the whole map"])
def evidence(request, home, tmp_path):
    """What a clip in ``tmp_path`` is compared with, as options."""
    if request.param == "the stack":
        return {"stack": home / "stack.zarr"}
    shutil.copy(home / "soc.tif", tmp_path / "whole.tif")
    return {}


def forms_with(evidence, *arguments):
    """An array lies in no folder, so only a stack can speak for it."""
    return [one for one in forms(*arguments) if evidence or isinstance(one, Path)]


@pytest.mark.parametrize("change", OWN.values(), ids=OWN)
@pytest.mark.slow
def test_own_pixels_serve_with_or_without_tags(home, model, tmp_path, change, evidence):
    soc = array(home / "soc.tif")
    for given in forms_with(evidence, change(soc), soc.attrs, tmp_path):
        found = zonal(model, given, **evidence).table["mean"][0]
        assert found == pytest.approx(float(change(soc).mean()), 1e-5)


@pytest.mark.parametrize("change", CHANGED.values(), ids=CHANGED)
@pytest.mark.slow
def test_other_pixels_are_refused_with_or_without_tags(home, model, tmp_path, change, evidence):
    soc = array(home / "soc.tif")
    for given in forms(change(soc, home), soc.attrs, tmp_path):
        with pytest.raises(GeosocError, match="not this model's map"):
            zonal(model, given, **evidence)


def test_alone_a_whole_copy_serves_and_a_clip_needs_its_stack(home, model, tmp_path):
    soc = array(home / "soc.tif")
    rasterio.shutil.copy(home / "soc.tif", tmp_path / "copy.tif", driver="GTiff", compress="lzw")
    for given in (tmp_path / "copy.tif", soc.drop_encoding()):
        assert zonal(model, given).table["mean"][0] == pytest.approx(float(soc.mean()))
    with pytest.raises(GeosocError, match=r"nothing to compare.*stack="):
        zonal(model, clip_of(soc).drop_encoding())
    # The stack is found beside the model's file, or beside the file that an array was read from.
    zonal(home / "soc.geosoc", clip_of(soc).drop_encoding())
    zonal(model, clip_of(soc))


def test_an_edited_map_speaks_for_no_clip(home, model, tmp_path):
    whole = edited(shutil.copy(home / "soc.tif", tmp_path), 11, 70)
    clip_of(array(whole)).rio.to_raster(tmp_path / "clip.tif")
    for given in (whole, tmp_path / "clip.tif"):
        with pytest.raises(GeosocError, match="not this model's map"):
            zonal(model, given)


def test_the_bounds_beside_a_map_are_checked_too(home, model, tmp_path):
    for ending in ("", "_p05", "_p95", "_applicability"):
        clip = array(home / f"soc{ending}.tif").isel(x=slice(5, 25))
        clip.rio.to_raster(tmp_path / f"clip{ending}.tif")
    zonal(model, tmp_path / "clip.tif", stack=home / "stack.zarr")
    edited(tmp_path / "clip_p95.tif")
    with pytest.raises(GeosocError, match=r"clip_p95.tif' is not this model's map.*move it"):
        zonal(model, tmp_path / "clip.tif", stack=home / "stack.zarr")


@pytest.mark.parametrize("block", range(3))
def test_every_block_is_checked_where_a_region_cuts_across_blocks(model, tmp_path, block):
    grid, stock = utm_grid(4, 1400, size=100.0), relabelled(model, "t/ha")
    random = np.random.default_rng(0).uniform(500, 800, grid.shape.yx)
    layers = {"rain": (grid.dimensions, random), "dem": (grid.dimensions, random / 2)}
    stack, path = xr.Dataset(layers, coords=xr_coords(grid)), tmp_path / "long.tif"
    region = gpd.GeoSeries([shapely.box(*grid[:, 100:].boundingbox)], crs=UTM)
    predict_map(stock, stack, path, region=region, sd=True)
    fao = {"product": "gsocmap", "country": "SVN"}
    zonal(stock, path)
    export_fao(stock, path, tmp_path / "whole", **fao)
    edited(path, 2, 512 * block + 7)
    with pytest.raises(GeosocError, match="not this model's map"):
        zonal(stock, path)
    with pytest.raises(GeosocError, match="not this model's map"):
        export_fao(stock, path, tmp_path / "edited", **fao)


def test_a_prediction_in_memory_serves_until_it_is_changed(home):
    model = fitted(home / "stack.zarr", model="pls")
    with xr.open_zarr(home / "stack.zarr") as layers:
        clip = model.predict(layers)["predicted"].compute().where(ROWS > COLS)
    assert zonal(model, clip).table["mean"][0] == pytest.approx(float(clip.mean()))
    with pytest.raises(GeosocError, match="not the model's predictions"):
        zonal(model, clip.fillna(0))


@pytest.mark.parametrize("folder", ["maps_without_sites", "maps_without_checksums"])
def test_maps_of_earlier_releases_serve_whole_or_clipped(folder, tmp_path):
    stored = Path(__file__).parents[1] / "formats" / "version_1"
    model = replace(load_model(stored / "auto.geosoc"))
    path = shutil.copytree(stored / folder, tmp_path / "maps") / "soc.tif"
    soc = array(path)
    assert zonal(model, path).table["mean"][0] == pytest.approx(float(soc.mean()))
    soc[:, 2:9, 4:].rio.to_raster(clip := path.with_name("clip.tif"))
    zonal(model, clip)
    soc.where(soc < soc.max(), soc * 1.001).rio.to_raster(tmp_path / "cog.tif", driver="COG")
    for given in (tmp_path / "cog.tif", edited(path, 5, 5), clip):
        with pytest.raises(GeosocError, match="not this model's map"):
            zonal(model, given)
    zonal(model, clip, stack=stored / "stack.zarr")


@pytest.mark.parametrize("tag", [{"GEOSOC_DEPTH_CM": "0-100"}, {"GEOSOC_PROPERTY": "clay"}])
def test_the_same_values_of_another_target_are_another_model_s(home, model, tag):
    with pytest.raises(GeosocError, match="another model"):
        zonal(model, array(home / "soc.tif").assign_attrs(tag))


def test_a_layer_beyond_the_samples_is_named_and_its_map_serves_until_edited(model, tmp_path):
    layers = {"rain": (GRID.dimensions, RAIN / 10), "dem": (GRID.dimensions, HEIGHT)}
    stack, path = xr.Dataset(layers, coords=xr_coords(GRID)), tmp_path / "dry.tif"
    [named] = predict_map(model, stack, path, mean_only=True, extrapolate=True).manifest.caveats
    assert "On 100% of the map, the layer 'rain'" in named.text
    assert named in zonal(model, path, tmp_path / "out").manifest.caveats
    assert zonal(model, path, stack=stack).table.mean_p05.isna().all()
    with rasterio.open(path, "r+", IGNORE_COG_LAYOUT_BREAK="YES") as file:
        file.write(file.read() + 1)
    with pytest.raises(GeosocError, match="not this model's map"):
        zonal(model, path)


@pytest.fixture(scope="module")
def sides():
    shapes = [shapely.box(*part.boundingbox) for part in (GRID[:, :60], GRID[:, 60:])]
    return gpd.GeoDataFrame({"name": ["west", "east"]}, geometry=shapes, crs=UTM)


def test_land_outside_applicability_stands_in_every_output(home, model, sides, tmp_path):
    record = replace(model.record, caveats=(Caveat("doubt", "depth", "Few profiles are deep."),))
    result = zonal(replace(model, record=record), home / "soc.tif", tmp_path, zones=sides)
    outside = read_band(home / "soc_applicability.tif") == 0
    true = np.array([outside.sum(), outside[:, :60].sum(), 1800]) / 0.9996**2
    facts = json.loads((tmp_path / "zonal.json").read_bytes())
    for table in (
        pd.read_csv(tmp_path / "zonal.csv")[1:],
        gpd.read_file(tmp_path / "zonal.gpkg", layer="zones"),
        pd.DataFrame(facts["zones"]),
    ):
        np.testing.assert_allclose(table.outside_applicability_ha, true[1:], rtol=1e-4)
        assert table.mean_p05.isna().tolist() == table.mean_p95.isna().tolist() == [False, True]
    assert facts["region"]["outside_applicability_ha"] == pytest.approx(true[0], rel=1e-4)
    assert ["No interval is given for east" in c.text for c in result.manifest.caveats] == [True]
    above, below = " ".join(result.summary().split()).split("Zone")
    assert model.validation.verdict() in above
    assert "Few profiles are deep." in above
    assert f"{result.table['mean'][2]:#.3g} – 100 %" in below
    assert [label.get_text() for label in result.plot().axes[0].get_yticklabels()] == [
        "west",
        "east",
    ]


def test_without_its_companion_applicability_is_computed_or_unknown(home, model, sides, tmp_path):
    def outside(given, **options):
        return zonal(model, given, zones=sides, **options).table.outside_applicability_ha

    stack, true = home / "stack.zarr", outside(home / "soc.tif")
    made = predict_map(model, stack, tmp_path / "mean.tif", mean_only=True)
    assert made.manifest.caveats == ()
    np.testing.assert_allclose(made.plot().axes[0].images[0].get_array(), read_band(made.output))
    np.testing.assert_allclose(outside(made), true)
    south_first = array(home / "soc.tif").sortby("y")
    np.testing.assert_allclose(outside(south_first, stack=stack), true)
    (tmp_path / "far/away").mkdir(parents=True)
    alone = zonal(model, shutil.copy(home / "soc.tif", tmp_path / "far/away"), tmp_path / "out")
    assert alone.table.outside_applicability_ha.isna().all()
    assert "unknown" in alone.summary()
    assert "is unknown" in alone.manifest.caveats[0].text
