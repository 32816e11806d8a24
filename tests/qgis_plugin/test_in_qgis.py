"""The plugin's zip in a fresh profile of real QGIS."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock

import geosoc
from geosoc.options.table import COMMANDS
from qgis_plugin.build import ROOT
from tests.carbon import cell
from tests.qgis_plugin.profile import PREFIX, Profile
from tests.support import read_band, write_raster

pytestmark = pytest.mark.slow

AWKWARD = 'Zoë\'s "field" & $plots'
SURVEY = {"target": "om", "unit": "percent", "organic_matter": True}


def wheels_in(folder):
    """uv, and geosoc's libraries in the versions that the command line has here."""
    if named := os.environ.get("GEOSOC_TEST_WHEELS"):
        return Path(named)
    pins = ROOT / "constraints.txt"
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "-c", pins, "-w", folder / "wheels"]
    subprocess.run([*pip, "uv", *settings["project"]["dependencies"]], check=True)
    return folder / "wheels"


def polluted(folder):
    """What other programs leave in an environment, each enough to break a careless child."""
    (folder / "stray").mkdir(exist_ok=True)
    (folder / "stray" / "rasterio.py").write_text("raise ImportError('the wrong rasterio')")
    stray = ("VIRTUAL_ENV", "GDAL_DRIVER_PATH", "SSL_CERT_FILE")
    return dict.fromkeys(stray, str(folder / "gone")) | {
        "PYTHONPATH": f"{folder / 'stray'}:{PREFIX / 'share' / 'qgis' / 'python'}",
        "PIP_REQUIRE_VIRTUALENV": "1",
    }


@pytest.fixture(scope="session")
def qgis(folder):
    profile = Profile(folder / "José's profile")
    with FileLock(folder / "lock"):
        if not profile.home.exists():
            wheels = wheels_in(folder)
            offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": wheels.as_uri(), "UV_OFFLINE": "1"}
            offline["UV_PYTHON"] = os.path.realpath(sys.executable)
            profile.install(folder / "geosoc_qgis.zip")
            said = profile.run("set-up", variables=offline | polluted(folder))
            assert said.index("300 MB") < said.index("Getting uv") < said.index("geosoc is ready")
    return profile


@pytest.fixture(scope="session")
def meuse(qgis, folder, cli):
    """The survey under an awkward name, mapped through qgis_process in a polluted environment."""
    data = folder / AWKWARD
    with FileLock(folder / "lock"):
        if not data.exists():
            cli("demo", "meuse", "--data-only", "-o", data)
            how = {"variables": polluted(folder)}
            stack, model = data / "stack.zarr", data / "soc.geosoc"
            rasters = [data / "river_distance.tif", data / "image_band2.tif"]
            covariates = {"dem": data / "dem.tif", "terrain": "elevation;slope", "layer": rasters}
            qgis.run("build-stack", **covariates, classes=data / "soil.tif", output=stack, **how)
            samples = {"samples": data / "samples.csv", "crs": "EPSG:28992", **SURVEY}
            qgis.run("train", **samples, stack=stack, output=model, **how)
            qgis.run("predict-map", model=model, stack=stack, output=data / "soc.tif", **how)
    return data


def test_the_pixels_are_those_of_the_command_line(meuse, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "sample_data" / "meuse", tmp_path / "meuse"))
    for line in (
        "build-stack --dem dem.tif --terrain elevation,slope --layer river_distance.tif "
        "--layer image_band2.tif --classes soil.tif -o stack.zarr",
        "train samples.csv --stack stack.zarr --crs EPSG:28992 --target om --unit percent "
        "--organic-matter -o soc.geosoc",
        "predict-map soc.geosoc --stack stack.zarr -o soc.tif",
    ):
        cli(*line.split())
    for name in ("soc.tif", "soc_p05.tif", "soc_p95.tif", "soc_applicability.tif"):
        np.testing.assert_array_equal(read_band(meuse / name), read_band(name))
    assert np.nanstd(read_band("soc.tif")) > 0.5


def test_every_option_of_every_command_is_a_parameter(qgis):
    found = qgis.python("""
        result = {
            algorithm.name(): {p.name(): p.type() for p in algorithm.parameterDefinitions()}
            for algorithm in registry.providerById("geosoc").algorithms()
        }
    """)
    for name, command in COMMANDS.items():
        assert found[name.replace(" ", "-")].keys() >= {
            k.replace("-", "_") for k in command.options
        }
    kinds = {"samples": "source", "target": "field", "unit": "enum", "crs": "crs"}
    assert found["train"].items() >= kinds.items()
    assert found["build-stack"].items() >= {"layer": "multilayer", "bbox": "extent"}.items()


def test_widgets_give_defaults_when_untouched_and_else_what_was_entered(qgis):
    entered = {
        "fetch": ["dem", "soil"],
        "via": "earthengine",
        "scale": ["rain", "0.1"],
        "crs": "EPSG:28992",
        "bbox": "5,6,50,51 [EPSG:4326]",
        "resolution": 30,
    }
    found = qgis.python(
        """
        from geosoc_qgis.parameters import Values
        from qgis.gui import QgsGui, QgsProcessingGui
        context, result = QgsProcessingContext(), {}

        def typed(algorithm, entered):
            values, widgets = {}, QgsGui.processingGuiRegistry()
            fields = [f for f in algorithm.fields if not f.option.required]
            for parameter in (algorithm.parameterDefinition(field.name) for field in fields):
                wrapper = widgets.createParameterWidgetWrapper(parameter, QgsProcessingGui.Standard)
                widget, name = wrapper.createWrappedWidget(context), parameter.name()
                if name in entered:
                    wrapper.setParameterValue(entered[name], context)
                values[name] = wrapper.parameterValue()
                assert parameter.checkValueIsAcceptable(values[name]), (name, values[name])
            return Values(algorithm.parameterDefinition, values, context).typed(fields, Path())

        for algorithm in registry.providerById("geosoc").algorithms():
            result[algorithm.command.name] = typed(algorithm, {})
        result["entered"] = typed(registry.algorithmById("geosoc:build-stack"), given)
        """,
        **entered,
    )
    for name, command in COMMANDS.items():
        for key, texts in found[name].items():
            assert command.options[key].kind.read(texts) == command.options[key].default, key
    options = COMMANDS["build-stack"].read(found["entered"] | {"output": ["stack.zarr"]})
    expected = {"fetch": ("dem", "soil"), "scale": {"rain": "0.1"}, "bbox": (5, 50, 6, 51)}
    assert {name: getattr(options, name) for name in entered} == entered | expected


def test_scenarios_take_layers_and_typed_numbers(qgis, tmp_path):
    stock = write_raster(tmp_path / "stock.tif", np.full((4, 4), 48.4, "float32"))
    typed = {f"{name}_other": ",".join(map(str, values)) for name, values in cell.MONTHS.items()}
    clay = write_raster(tmp_path / "clay.tif", np.full((4, 4), 7.8, "float32"))
    qgis.run("sequestration", stock_map=stock, clay=clay, **typed, output=tmp_path / "out")
    np.testing.assert_allclose(read_band(tmp_path / "out/carbon_input.tif"), 1.280464, rtol=1e-6)


def test_a_mistake_names_the_field(qgis, meuse, tmp_path):
    given = {"samples": meuse / "samples.csv", "stack": meuse / "stack.zarr", **SURVEY}
    said = qgis.run("train", **given, output=tmp_path / "m.geosoc", fails=True)
    assert "“CRS” = EPSG:28992" in said
    assert "--crs" not in said
    assert "Traceback" not in said


def test_only_the_plugins_own_build_of_geosoc_is_taken(qgis, folder, tmp_path):
    other = Profile(tmp_path).install(folder / "geosoc_qgis.zip")
    assert "not set up yet" in other.run("doctor", fails=True)
    other.run("set-up", existing=next(qgis.folder.glob("geosoc/env-*/bin/geosoc")))
    table = other.folder / "python" / "plugins" / "geosoc_qgis" / "commands.json"
    table.write_text(json.dumps(json.loads(table.read_bytes()) | {"digest": "another"}))
    assert "but another build" in other.run("doctor", fails=True)


def test_layers_count_as_they_are_shown(qgis, meuse, tmp_path):
    qgis.python(
        """
        meuse, out = Path(given["meuse"]), Path(given["out"])
        kind = "Point?crs=EPSG:28992&field=fid:int&field=é o'm:double"
        layer = QgsVectorLayer(kind, "a/b", "memory")
        for row in (meuse / "samples.csv").read_text().splitlines()[1:]:
            x, y, om = (float(cell or 0) for cell in row.split(",")[:3])
            feature = QgsFeature(layer.fields())
            feature.setGeometry(QgsGeometry.fromPointXY(QgsPointXY(x, y)))
            feature.setAttributes([7, om])
            layer.dataProvider().addFeature(feature)
        shapefile = str(out / "file.shp")
        write = QgsVectorFileWriter.writeAsVectorFormat
        write(layer, shapefile, "UTF-8", driverName="ESRI Shapefile")
        filtered = QgsVectorLayer(shapefile, "filtered")
        filtered.setSubsetString('''"é o'm" > 10''')
        project.addMapLayers([layer, filtered])
        layer.selectByIds([1, 2, 3])
        selected = QgsProcessingFeatureSourceDefinition(layer.id(), True)
        model = {"model": str(meuse / "soc.geosoc"), "stack": str(meuse / "stack.zarr")}
        for name, points in ("memory", layer), ("filtered", filtered.id()), ("selected", selected):
            result = processing.run(
                "geosoc:predict", {**model, "points": points, "output": str(out / f"{name}.csv")}
            )
        """,
        meuse=meuse,
        out=tmp_path,
    )
    om = pd.read_csv(meuse / "samples.csv")["om"].fillna(0)
    for name, expected in ("memory", om), ("filtered", om[om > 10]), ("selected", om[:3]):
        assert pd.read_csv(tmp_path / f"{name}.csv")["é o'm"].tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("own", "uses_own", "missing"), [(None, True, [1]), (2, True, [1, 2]), (2, False, [1])]
)
def test_a_raster_lacks_what_qgis_shows_as_no_data(qgis, tmp_path, own, uses_own, missing):
    values = np.random.default_rng(0).integers(1, 200, (40, 40)).astype("int16")
    qgis.python(
        """
        layer = project.addMapLayer(QgsRasterLayer(given["file"], "rain"))
        layer.dataProvider().setUserNoDataValue(1, [QgsRasterRange(1, 1)])
        layer.dataProvider().setUseSourceNoDataValue(1, given["uses_own"] == "True")
        values = {"layer": [layer.id()], "output": given["to"]}
        result = processing.run("geosoc:build-stack", values)
        """,
        file=write_raster(tmp_path / "rain.tif", values, nodata=own),
        uses_own=str(uses_own),
        to=tmp_path / "stack.zarr",
    )
    found = geosoc.open_stack(tmp_path / "stack.zarr")["rain"]
    np.testing.assert_array_equal(found, np.where(np.isin(values, missing), np.nan, values))


def test_a_raster_with_added_no_data_keeps_its_legend(qgis, tmp_path):
    codes = np.repeat([1, 2, 3, 4], 400).reshape(40, 40).astype("uint8")
    (tmp_path / "cover_legend.csv").write_text("code,label\n1,Cloud\n2,Crop\n3,Grass\n4,Forest\n")
    qgis.python(
        """
        layer = project.addMapLayer(QgsRasterLayer(given["file"], "cover"))
        layer.dataProvider().setUserNoDataValue(1, [QgsRasterRange(1, 1)])
        values = {"classes": [layer.id()], "output": given["to"]}
        result = processing.run("geosoc:build-stack", values)
        """,
        file=write_raster(tmp_path / "cover.tif", codes),
        to=tmp_path / "stack.zarr",
    )
    assert geosoc.open_stack(tmp_path / "stack.zarr").layers["cover"].classes[4] == "Forest"


def test_a_selection_of_a_file_with_decimal_commas_keeps_its_numbers(qgis, tmp_path):
    """QGIS reads 2,1 and 2,10 as one number, so this column reaches geosoc as text."""
    cells = ["2,1", "2,10", "1,234", "3", "2,75", "1,9"]
    rows = (f"15,{at}1;45,{at}2;{cell}" for at, cell in enumerate(cells))
    (tmp_path / "soc.csv").write_text("\n".join(["lon;lat;soc", *rows]))
    qgis.python(
        """
        address = "?delimiter=;&decimalPoint=,&xField=lon&yField=lat&crs=EPSG:4326"
        layer = QgsVectorLayer(Path(given["file"]).as_uri() + address, "soc", "delimitedtext")
        project.addMapLayer(layer).selectAll()
        values = {"target": "soc", "unit": "percent", "output": given["to"]}
        values["samples"] = QgsProcessingFeatureSourceDefinition(layer.id(), True)
        result = processing.run("geosoc:check-samples", values)
        """,
        file=tmp_path / "soc.csv",
        to=tmp_path / "checked",
    )
    found = pd.read_csv(tmp_path / "checked" / "samples.csv")
    assert found["soc"].tolist() == [float(cell.replace(",", ".")) for cell in cells]


def test_ids_that_qgis_reads_as_one_number_stay_apart(qgis, meuse, tmp_path):
    table = pd.read_csv(meuse / "samples.csv")[:12][["x", "y", "om"]]
    table = table.assign(plot=[f"1.{number}" for number in range(1, 13)], code=range(12))
    table.to_csv(tmp_path / "plots.csv", index=False)
    qgis.python(
        """
        address = Path(given["file"]).as_uri() + "?type=csv&xField=x&yField=y&crs=EPSG:28992"
        layer = project.addMapLayer(QgsVectorLayer(address, "plots", "delimitedtext"))
        layer.setSubsetString("code != 4")
        meuse = Path(given["meuse"])
        model = {"model": str(meuse / "soc.geosoc"), "stack": str(meuse / "stack.zarr")}
        result = processing.run("geosoc:predict", {**model, "points": layer, "output": given["to"]})
        """,
        file=tmp_path / "plots.csv",
        meuse=meuse,
        to=tmp_path / "found.csv",
    )
    found = pd.read_csv(tmp_path / "found.csv", dtype={"plot": str})
    assert (
        found[["plot", "om"]].to_numpy().tolist()
        == table.drop(4)[["plot", "om"]].to_numpy().tolist()
    )


def test_a_layer_of_points_and_its_column_give_a_layer_of_the_stack(qgis, tmp_path):
    qgis.python(
        """
        layer = QgsVectorLayer("Point?crs=EPSG:32633&field=ec:double&field=n:int", "a", "memory")
        for number in range(100):
            feature, (row, col) = QgsFeature(layer.fields()), divmod(number, 10)
            feature.setGeometry(QgsGeometry.fromPointXY(QgsPointXY(5e5 + 9 * col, 5e6 + 9 * row)))
            feature.setAttributes([20.0 + row, number])
            layer.dataProvider().addFeature(feature)
        values = {"points": [project.addMapLayer(layer).id()], "points_column": "ec", **given}
        result = processing.run("geosoc:build-stack", values)
        """,
        output=tmp_path / "stack.zarr",
    )
    found = geosoc.open_stack(tmp_path / "stack.zarr").statistics["ec"]
    assert (found["minimum"], found["maximum"]) == pytest.approx((20, 29), abs=0.3)


def test_selected_polygons_are_zones_named_by_their_column(qgis, meuse, tmp_path):
    found = qgis.python(
        """
        layer = QgsVectorLayer("Polygon?crs=EPSG:28992&field=farm:string", "farms", "memory")
        for name, south in ("Süd", 330000), ("Mitte", 331000), ("Nord", 332000):
            feature = QgsFeature(layer.fields())
            box = QgsRectangle(178000, south, 182000, south + 1000)
            feature.setGeometry(QgsGeometry.fromRect(box))
            feature.setAttributes([name])
            layer.dataProvider().addFeature(feature)
        project.addMapLayer(layer).selectByIds([1, 3])
        values = {"zones": layer.id(), "zones_selected": True, "zones_column": "farm", **given}
        as_dialog("geosoc:zonal", values)
        [group] = project.layerTreeRoot().findGroups()
        result = [node.layer().renderer().type() for node in group.findLayers()]
        """,
        model=meuse / "soc.geosoc",
        map=meuse / "soc.tif",
        output=tmp_path,
    )
    zones = set(pd.read_csv(tmp_path / "zonal.csv")["zone"])
    assert zones & {"Süd", "Mitte", "Nord"} == {"Süd", "Nord"}
    assert set(found) == {"graduatedSymbol"}


def test_a_model_chains_algorithms(qgis, meuse, tmp_path):
    qgis.python(
        """
        Source, meuse = QgsProcessingModelChildParameterSource, Path(given["meuse"])
        model = QgsProcessingModelAlgorithm("chain")

        def add(name, **values):
            child = QgsProcessingModelChildAlgorithm(f"geosoc:{name}")
            child.setChildId(name)
            for key, value in values.items():
                value = value if isinstance(value, Source) else Source.fromStaticValue(value)
                child.addParameterSources(key, [value])
            model.addChildAlgorithm(child)
            return Source.fromChildOutput(name, "output")

        stack = add("build-stack", layer=[str(meuse / "river_distance.tif")])
        samples = {"samples": str(meuse / "samples.csv"), "crs": "EPSG:28992", **given["survey"]}
        fitted = add("train", **samples, stack=stack, model="mlr", folds=3)
        add("predict-map", model=fitted, stack=stack)
        output = QgsProcessingModelOutput("map")
        output.setChildId("predict-map")
        output.setChildOutputName("output")
        model.childAlgorithm("predict-map").setModelOutputs({"map": output})
        model.updateDestinationParameters()
        [destination] = model.destinationParameterDefinitions()
        result = processing.run(model, {destination.name(): given["map"]}) and True
        """,
        meuse=meuse,
        survey=SURVEY,
        map=tmp_path / "map.tif",
    )
    both = np.array([read_band(tmp_path / "map.tif").ravel(), read_band(meuse / "soc.tif").ravel()])
    assert np.corrcoef(both[:, np.isfinite(both).all(axis=0)])[0, 1] > 0.5


def test_maps_load_as_a_styled_group_and_are_closed_before_they_are_replaced(qgis, meuse, tmp_path):
    found = qgis.python(
        """
        meuse = Path(given["meuse"])
        output = QgsProcessingOutputLayerDefinition(given["map"], project)
        values = {"model": str(meuse / "soc.geosoc"), "stack": str(meuse / "stack.zarr")}
        as_dialog("geosoc:predict-map", {**values, "output": output})
        own = project.addMapLayer(QgsRasterLayer(given["map"], "own"))
        own.setOpacity(0.5)
        own.dataProvider().block(1, own.extent(), 9, 9)

        def held():
            files = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
            return [file for file in files if file.startswith(given["map"][:-4])]

        result, feedback = {"before": held(), "during": []}, Feedback()
        feedback.progressChanged.connect(lambda _: result["during"].append(held()))
        as_dialog("geosoc:predict-map", {**values, "output": output, "overwrite": True}, feedback)
        [group] = project.layerTreeRoot().findGroups()
        nodes = group.findLayers()
        result["layers"] = {n.name(): [n.layer().renderer().type(), n.isVisible()] for n in nodes}
        result["own"] = [own.isValid(), own.opacity(), len(project.mapLayers())]
        """,
        meuse=meuse,
        map=tmp_path / "soc.tif",
    )
    assert found["before"]
    assert found["during"][0] == []
    assert found["layers"] == {
        "SOC (%)": ["singlebandpseudocolor", True],
        "SOC (%), 5th percentile": ["singlebandpseudocolor", False],
        "SOC (%), 95th percentile": ["singlebandpseudocolor", False],
        "Area of applicability": ["paletted", False],
    }
    assert found["own"] == [True, 0.5, 5]


def test_a_cancelled_job_goes_on_to_a_map_and_a_report(qgis, meuse, tmp_path):
    found = qgis.python(
        """
        from qgis.PyQt.QtGui import QDesktopServices
        meuse, result = Path(given["meuse"]), {"opened": []}
        QDesktopServices.openUrl = lambda url: result["opened"].append(url.toLocalFile())
        values = {"samples": str(meuse / "samples.csv"), "crs": "EPSG:28992", **given["survey"]}
        values |= {"layer": [str(meuse / "river_distance.tif")], "output": given["folder"]}

        class Impatient(Feedback):
            def pushConsoleInfo(self, text):
                if "geosoc train" in text:
                    self.cancel()

        as_dialog("geosoc:map-soil-carbon", values, Impatient())
        result["left"] = sorted(path.name for path in Path(given["folder"]).glob("results/s*"))
        tasks = Path("/proc/self/task").glob("*/children")
        result["children"] = "".join(task.read_text() for task in tasks)
        result |= as_dialog("geosoc:map-soil-carbon", values, feedback := Feedback())
        result["summary"] = feedback.last_said
        nodes = project.layerTreeRoot().findLayers()
        result["shown"] = [Path(node.layer().source()).name for node in nodes if node.isVisible()]
        result["valid"] = all(node.layer().isValid() for node in nodes)
        """,
        meuse=meuse,
        survey=SURVEY,
        folder=tmp_path / AWKWARD,
    )
    assert (found["left"], found["children"]) == (["stack.zarr", "stack_layers.png"], "")
    assert re.search(r"(?m)^build-stack .* up to date$", found["summary"])
    assert found["opened"] == [found["report"]]
    assert Path(found["map"]).name == "soc.tif"
    assert found["shown"] == ["soc.tif"]
    assert found["valid"]
