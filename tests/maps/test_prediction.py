"""predict-map: its pixels are the model's predictions, and its files are what QGIS needs."""

import json
import shutil
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
import xarray as xr
from rio_cogeo.cogeo import cog_validate

from geosoc import Compute, GeosocError, build_stack, load_model, open_stack, predict_map, train
from geosoc.layer import Layer
from geosoc.stack.inputs import match_layers
from tests.headless_qgis import in_qgis
from tests.maps.scene import SHAPE, make_scene, predicted_by_table, write_layers
from tests.support import UTM, read_band, write_raster

ENDINGS = ("", "_p05", "_p95", "_applicability")


@pytest.fixture(scope="module")
def scene(tmp_path_factory, cli):
    folder = tmp_path_factory.mktemp("a scène")
    make_scene(folder)
    words = [folder / "soc.geosoc", "--stack", folder / "stack.zarr", "-o", folder / "soc.tif"]
    (folder / "printed.txt").write_text(cli("predict-map", *words).stdout, encoding="utf-8")
    return folder


def remap(scene, output, stack=None, **options):
    return predict_map(scene / "soc.geosoc", stack or scene / "stack.zarr", output, **options)


def test_pixels_equal_the_tables_predictions(scene):
    expected = predicted_by_table(load_model(scene / "soc.geosoc"), scene / "stack.zarr")
    for ending, truth in zip(ENDINGS, expected, strict=False):
        np.testing.assert_array_equal(read_band(scene / f"soc{ending}.tif"), truth)


def test_every_output_masks_the_union_and_the_costliest_layer_is_named(scene):
    holes = ~np.isfinite([read_band(scene / f"{n}.tif") for n in ("rain", "height", "kind")])
    for ending in ENDINGS:
        np.testing.assert_array_equal(np.isnan(read_band(scene / f"soc{ending}.tif")), holes.any(0))
    printed = (scene / "printed.txt").read_text(encoding="utf-8")
    assert "228 pixels that lack rain (200), height (50), kind (3)" in printed


def test_an_unsampled_class_is_predicted_counted_and_flagged(scene):
    assert np.isfinite(read_band(scene / "soc.tif")[:, 1030:]).all()
    applicability = read_band(scene / "soc_applicability.tif")
    assert (applicability[:, 1030:] == 0).all()
    assert np.nanmean(applicability[:, :1030]) > 0.7
    assert "no sample has: kind (15,900)" in (scene / "printed.txt").read_text(encoding="utf-8")


@pytest.mark.parametrize("compute", [Compute(workers=1, chunk=700), Compute(workers=4, chunk=1500)])
def test_workers_and_chunks_change_nothing(scene, tmp_path, compute):
    remap(scene, tmp_path / "soc.tif", compute=compute)
    for name in (f"soc{ending}.tif" for ending in ENDINGS):
        np.testing.assert_array_equal(read_band(tmp_path / name), read_band(scene / name))
        assert (tmp_path / name).stat().st_size == pytest.approx(
            (scene / name).stat().st_size, 0.02
        )


def test_layers_match_by_name(scene, tmp_path):
    layers = write_layers(tmp_path)
    build_stack(tmp_path / "reversed.zarr", **layers | {"layer": layers["layer"][::-1]})
    remap(scene, tmp_path / "soc.tif", tmp_path / "reversed.zarr", mean_only=True)
    np.testing.assert_array_equal(read_band(tmp_path / "soc.tif"), read_band(scene / "soc.tif"))
    dataset = xr.open_zarr(scene / "stack.zarr")
    with pytest.raises(GeosocError, match=r"lacks: rain.*Did you mean 'Rain'"):
        remap(
            scene,
            tmp_path / "a.tif",
            dataset.rename(rain="Rain").assign(Rain=dataset.rain.drop_attrs()),
        )


def test_another_unit_is_refused_naming_both(scene, tmp_path):
    build_stack(tmp_path / "s.zarr", **write_layers(tmp_path, (200, 200)), unit={"rain": "cm"})
    with pytest.raises(GeosocError, match=r"'rain' in mm, but .* has it in cm"):
        remap(scene, tmp_path / "soc.tif", tmp_path / "s.zarr")


def test_classes_match_by_label_where_codes_differ():
    trained = Layer("rock", classes={1: "Basalt", 2: "Granite", 3: "Schist"})
    elsewhere = replace(trained, classes={1: "Andesite", 2: "basalt", 3: "Schist"})
    assert match_layers([trained], {"rock": elsewhere}, "it") == {"rock": {1: 4, 2: 1}}
    unlabelled = replace(trained, classes={1: "1", 3: "3"})
    assert match_layers([trained], {"rock": unlabelled}, "it") == {"rock": {}}
    with pytest.raises(GeosocError, match="--classes"):
        match_layers([trained], {"rock": Layer("rock")}, "it")


def test_a_region_is_a_piece_of_the_whole_map(scene, tmp_path):
    disc = shapely.Point(500_000 + 510 * 30, 5_000_000 - 300 * 30).buffer(3000)
    gpd.GeoSeries([disc], crs=UTM).to_crs(4326).to_file(tmp_path / "farm.geojson")
    remap(scene, tmp_path / "soc.tif", region=tmp_path / "farm.geojson", mean_only=True)
    piece, same = read_band(tmp_path / "soc.tif"), read_band(scene / "soc.tif")[200:400, 410:610]
    assert np.isfinite(piece).mean() == pytest.approx(np.pi / 4, abs=0.01)
    np.testing.assert_array_equal(piece[np.isfinite(piece)], same[np.isfinite(piece)])
    with pytest.raises(GeosocError, match="lies outside the stack"):
        remap(scene, tmp_path / "far.tif", bbox=(45, 15, 46, 16))


def test_masked_pixels_are_nodata_and_counted(scene, tmp_path):
    shutil.copytree(scene / "stack.zarr", tmp_path / "s.zarr")
    build_stack(tmp_path / "s.zarr", add=True, not_soil={"kind": "200"})
    made = remap(scene, tmp_path / "soc.tif", tmp_path / "s.zarr", mean_only=True)
    assert np.isnan(read_band(tmp_path / "soc.tif")[:, 1030:]).all()
    assert (made.run.masked, made.unsampled) == (15_900, {})


@pytest.mark.parametrize("ending", ENDINGS)
def test_files_are_valid_cogs_with_exact_statistics(scene, ending):
    path = scene / f"soc{ending}.tif"
    assert cog_validate(path, strict=True, quiet=True) == (True, [], [])
    values = read_band(path).astype("float64")
    with rasterio.open(path) as file:
        tags, provenance = file.tags(1), file.tags()
        assert file.descriptions[0]
        assert file.units[0] == (None if ending == "_applicability" else "percent")
    names = {"MINIMUM": np.nanmin, "MAXIMUM": np.nanmax, "MEAN": np.nanmean, "STDDEV": np.nanstd}
    for name, statistic in names.items():
        assert float(tags[f"STATISTICS_{name}"]) == pytest.approx(statistic(values), rel=1e-9)
    assert (provenance["GEOSOC_DEPTH_CM"], provenance["GEOSOC_STACK"]) == ("0-30", "stack.zarr")


def test_qgis_opens_styles_and_renders_maps_and_layers(scene, tmp_path, cli):
    label = 'Löss <b> & "clay"\x07'
    kinds = write_raster(tmp_path / "k.tif", np.indices((9, 9))[0] % 2)
    build_stack(
        tmp_path / "s.zarr", classes=kinds, legend={"k": {1: label}}, nodata={"k": "none"}, crs=4326
    )
    cli("export", tmp_path / "s.zarr", "-o", tmp_path / "out")
    paths = [scene / f"soc{ending}.tif" for ending in ENDINGS]
    paths += [tmp_path / "out" / "k.tif", scene / "stack.zarr" / "rain", tmp_path / "s.zarr" / "k"]
    code = """
        result = []
        for path in arguments:
            layer = QgsRasterLayer(path, "map")
            legend = [(text, colour.name()) for text, colour in layer.legendSymbologyItems()]
            facts = layer.isValid(), layer.crs().authid(), layer.renderer().type()
            result.append([facts, legend, render([layer]), layer.extent().xMinimum()])
    """
    *maps, applicability, classes, rain, degrees = in_qgis(code, *paths)
    for facts, legend, colours, _ in maps:
        assert facts == [True, UTM, "singlebandpseudocolor"]
        assert (len(legend), legend[-1][1]) == (9, "#662506")
        assert colours > 50
    assert applicability[0] == [True, UTM, "paletted"]
    assert [colour for _, colour in applicability[1]] == ["#d55e00", "#cfe5f2"]
    assert [text for text, _ in classes[1]] == ["0", label[:-1] + " "]
    assert (rain[0][:2], rain[3]) == ([True, UTM], 500_000)
    assert rain[2] > 50
    assert (degrees[0][:2], degrees[3]) == ([True, "EPSG:4326"], pytest.approx(15, abs=0.01))


def test_overwriting_needs_leave_and_leaves_no_stale_companion(scene, tmp_path):
    small = {"bbox": (15.01, 45.1, 15.02, 45.11)}
    remap(scene, tmp_path / "soc.tif", **small)
    with pytest.raises(GeosocError, match="Add overwrite=True"):
        remap(scene, tmp_path / "soc.tif", **small)
    remap(scene, tmp_path / "soc.tif", mean_only=True, overwrite=True, **small)
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["soc.qml", "soc.tif"]
    with pytest.raises(GeosocError, match="geosoc did not make it"):
        remap(scene, scene / "rain.tif", overwrite=True)
    with pytest.raises(GeosocError, match=r"soc\.png' must end in \.tif"):
        remap(scene, tmp_path / "soc.png")


def test_info_describes_a_map_and_a_model(scene, cli):
    described = json.loads(cli("info", scene / "soc.tif", "--json").stdout)
    assert (described["unit"], described["provenance"]["model"]) == ("percent", "rf")
    assert f"{SHAPE[1]:,} × {SHAPE[0]} pixels" in cli("info", scene / "soc.tif").stdout
    assert "locations" in cli("info", scene / "soc.geosoc").stdout
    assert (
        "rain.tif.txt"
        in cli("info", shutil.copy(scene / "rain.tif", scene / "rain.tif.txt"), fails=True).stderr
    )


CASES = {
    "macedonia": ("EPSG:4326", ["Soil_map", "LCEE10"], "rf"),
    "xuancheng": ("EPSG:32650", ["Geo_Xuancheng"], "auto"),
    "amhara": ("+proj=laea +lat_0=5 +lon_0=20 +ellps=WGS84", [], "gb"),
    "edgeroi": ("EPSG:4283", ["PMTGEO5", "LNUABS6"], "xgboost"),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_the_three_commands_map_real_surveys(data, tmp_path, cli, case):
    crs, classes, learner = CASES[case]
    folder, stack, model = data / "cases" / case, tmp_path / "s.zarr", tmp_path / "soc.geosoc"
    named = [word for name in classes for word in ("--classes", f"{folder}/rasters*/{name}.tif")]
    cli("build-stack", "--layer", f"{folder}/rasters*/*.tif", *named, "-o", stack)
    survey = [folder / "benchmark.csv", "--target", "soc", "--unit", "percent", "--crs", crs]
    quick = ["--param", "n_estimators=30"] if learner == "rf" else []
    cli("train", *survey, "--stack", stack, "--model", learner, *quick, "-o", model)
    cli("predict-map", model, "--stack", stack, "-o", tmp_path / "soc.tif")
    trained = load_model(model)
    assert trained.scores.r2 > 0
    assert sum(layer.classes is not None for layer in open_stack(stack).layers.values()) == len(
        classes
    )
    np.testing.assert_array_equal(
        read_band(tmp_path / "soc.tif"), predicted_by_table(trained, stack)[0]
    )


@pytest.mark.parametrize(("resolution", "noted"), [(30, False), (90, True)])
def test_terrain_of_another_pixel_size_is_noted(tmp_path, caplog, resolution, noted):
    random = np.random.default_rng(0)
    dem = write_raster(tmp_path / "dem.tif", random.uniform(100, 110, (30, 30)))
    x, y = random.uniform(0, 900, (2, 40))
    samples = pd.DataFrame({"x": 500_000 + x, "y": 5_000_000 - y, "soc": 1 + x / 900})
    stack = build_stack(tmp_path / "a.zarr", dem=dem, terrain="slope")
    model = train(samples, stack, target="soc", unit="percent", crs=UTM, model="mlr", cv="random")
    other = build_stack(tmp_path / "b.zarr", dem=dem, terrain="slope", resolution=resolution)
    predict_map(model, other, tmp_path / "soc.tif", mean_only=True)
    assert ("trained on pixels of 30 m, and these are 90 m" in caplog.text) == noted
