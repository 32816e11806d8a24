"""Training with no stack, on covariates that are columns."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import geosoc
from benchmarks.accuracy_simulated import CRS, ROCKS, Landscape
from geosoc import GeosocError
from geosoc.core.questions import OpenQuestions
from geosoc.learning.knndm import among_samples
from tests.support import read_band

SOC = {"target": "soc", "unit": "percent"}
COLUMNS = {"point_covariate": ["rain", "height"], "point_classes": "rock"}
QUICK = {"param": {"n_estimators": 20}}


def table_of(land, pixels):
    values = {name: np.ravel(layer)[pixels].astype("f4") for name, layer in land.layers.items()}
    return land.at(pixels).assign(**values).astype({"rock": int})


@pytest.fixture(scope="module")
def table(land):
    return table_of(land, np.random.default_rng(1).choice(3600, 120, replace=False))


@pytest.fixture(scope="module")
def linear(table):
    return geosoc.train(table, **SOC, **COLUMNS, crs=CRS, model="mlr")


def test_a_table_gives_the_map_of_the_stack_that_it_was_sampled_from(land, table, saved, tmp_path):
    options = {**SOC, **QUICK, "crs": CRS, "cv": "random"}
    geosoc.train(table, None, tmp_path / "soc.geosoc", **COLUMNS, **options)
    geosoc.predict_map(tmp_path / "soc.geosoc", saved / "stack.zarr", tmp_path / "soc.tif")
    on_stack = geosoc.train(table[["x", "y", "soc"]], land.stack(), exclude="idle", **options)
    theirs = on_stack.predict(land.stack())["predicted"]
    np.testing.assert_allclose(read_band(tmp_path / "soc.tif"), theirs, rtol=1e-5)


@pytest.mark.parametrize("located", [True, False])
def test_a_linear_model_is_least_squares_on_the_columns(table, linear, located, tmp_path):
    given = table if located else table.drop(columns=["x", "y"])
    model = linear
    if not located:
        geosoc.train(given, None, tmp_path / "m.geosoc", **SOC, **COLUMNS, model="mlr")
        model = geosoc.load_model(tmp_path / "m.geosoc")
    inputs = pd.get_dummies(table[["rain", "height", "rock"]], columns=["rock"]).astype(float)
    theirs = LinearRegression().fit(inputs, table["soc"]).predict(inputs)
    np.testing.assert_allclose(model.predict(given)["predicted"], theirs, atol=1e-4)
    [assumed] = [caveat.text for caveat in model.caveats if caveat.code == "no-map"]
    assert ("convex hull" if located else "has no coordinates") in assumed
    assert ("kNNDM" in model.validation.folds.description) == located
    assert model.facts.holds_sample_locations == located


@pytest.mark.slow
def test_a_model_without_coordinates_serves_every_command(land, table, saved, cli, tmp_path):
    bare, model = tmp_path / "bare.csv", tmp_path / "soc.geosoc"
    table.drop(columns=["x", "y"]).to_csv(bare, index=False)
    trained = geosoc.train(bare, None, model, **SOC, **COLUMNS, **QUICK)
    assert trained.validation.has_skill
    assert "location" not in trained.input_names
    stack = ["--stack", saved / "stack.zarr"]
    cli("predict-map", model, *stack, "-o", tmp_path / "soc.tif")
    errors = read_band(tmp_path / "soc.tif") - land.soc
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(trained.scores.rmse, rel=0.25)
    cli("shap-map", model, *stack, "-o", tmp_path / "shap.tif")
    new = table_of(land, np.arange(0, 3600, 37))
    assert geosoc.predict_points(model, new, stack=stack[1], crs=CRS).validation.held_out
    refusal = cli("zonal", model, "--map", tmp_path / "soc.tif", "-o", tmp_path / "z", fails=True)
    assert "have no coordinates" in refusal.output
    cli("report", tmp_path, "-o", tmp_path / "report.html")
    assert "The table has no coordinates" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_training_rows_without_coordinates_are_not_scored_as_new(land, table, linear):
    bare = table.drop(columns=["x", "y"])
    assert not geosoc.predict_points(linear, bare).validation.held_out
    new = table_of(land, np.setdiff1d(np.arange(0, 3600, 41), [0])).drop(columns=["x", "y"])
    new = new[~new["soc"].isin(bare["soc"])]
    mixed = geosoc.predict_points(linear, pd.concat([bare[:30], new]))
    assert (mixed.shared, mixed.validation.scores.count) == (30, len(new))


def test_a_glob_takes_no_column_that_has_another_role(table):
    count = len(table)
    export = table.assign(
        **{"system:index": np.arange(count), "id": [f"P{n}" for n in range(count)]},
        fold=np.arange(count) % 4, w=np.linspace(1, 2, count), notes="", cover=["a", "b"] * 60,
    )  # fmt: skip
    options = {**SOC, "crs": CRS, "model": "mlr", "fold_column": "fold", "weight": "w"}
    options["point_classes"] = "rock"
    model = geosoc.train(export, point_covariate="*", exclude="idle", **options)
    assert model.input_names == ("cover", "height", "rain", "rock")
    assert geosoc.train(export, point_covariate="R*,height", **options).input_names == (
        *("height", "rain", "rock"),
    )
    with pytest.raises(GeosocError, match=r"'B\*' matches no column"):
        geosoc.train(export, point_covariate="B*", **options)


def test_a_glob_that_takes_in_a_copy_of_the_target_asks(table):
    leaky = table.assign(humus=(1.724 * table["soc"]).round(1))
    options = {**SOC, "crs": CRS, "model": "mlr", "point_classes": "rock"}
    with pytest.raises(OpenQuestions, match="'humus' has a rank correlation") as stop:
        geosoc.train(leaky, point_covariate="*", **options)
    assert [choice.arguments for choice in stop.value.questions[0].choices] == [
        ["--ignore-column", "humus"],
        ["--point-covariate", "humus"],
    ]
    without = geosoc.train(leaky, point_covariate="*", ignore_column="humus", **options)
    assert "humus" not in without.input_names
    assert geosoc.train(leaky, point_covariate=["*", "humus"], **options).scores.r2 > 0.99


def test_a_layer_that_differs_from_its_column_is_asked_about(land, linear, tmp_path):
    stack = land.stack()
    other = stack.assign(rain=stack["rain"].copy(data=stack["rain"].to_numpy() * 1.2))
    with pytest.raises(OpenQuestions, match=r"above all in 'rain' \(a mean of 8\d\d") as stop:
        geosoc.predict_map(linear, other, tmp_path / "soc.tif")
    assert "height" not in stop.value.questions[0].text
    with pytest.raises(OpenQuestions, match="above all in 'rain'"):
        geosoc.shap_map(linear, other, tmp_path / "shap.tif")
    geosoc.predict_map(linear, other, tmp_path / "soc.tif", extrapolate=True)
    noise = np.random.default_rng(0).normal(0, 5, land.soc.shape).astype("f4")
    nearly = stack.assign(rain=stack["rain"].copy(data=stack["rain"].to_numpy() + noise))
    geosoc.predict_map(linear, nearly, tmp_path / "nearly.tif", mean_only=True)


def test_classes_in_words_match_a_layer_by_label_and_never_by_position(land, table, linear):
    worded = table.assign(rock=table["rock"].map(ROCKS).str.title())
    model = geosoc.train(worded, **SOC, **COLUMNS, crs=CRS, model="mlr")
    theirs = linear.predict(land.stack())["predicted"]
    np.testing.assert_allclose(model.predict(land.stack())["predicted"], theirs, atol=1e-4)
    unlabelled = Landscape()
    unlabelled.classes = {"rock": {code: str(code) for code in ROCKS}}
    with pytest.raises(GeosocError, match="knows the classes of 'rock' as Basalt"):
        model.predict(unlabelled.stack())


def test_a_unit_in_a_header_is_no_part_of_the_layer_s_name(table):
    named = table.rename(columns={"rain": "rain (mm)"})
    model = geosoc.train(named, **SOC, point_covariate="rain*", crs=CRS, model="mlr")
    assert [(layer.name, layer.unit) for layer in model.layers] == [("rain", "mm")]
    np.testing.assert_allclose(model.predict(named)["predicted"], model.sites["fitted"])


def test_clusters_get_spatial_folds_and_copies_share_a_fold(land):
    clustered = land.clustered(150)
    pixels = ((5e6 - clustered["y"]) // 100 * 60 + (clustered["x"] - 5e5) // 100).to_numpy(int)
    table = table_of(land, pixels)
    model = geosoc.train(table, **SOC, **COLUMNS, crs=CRS, model="mlr")
    assert "folds of neighbouring samples" in model.validation.folds.detail
    twice = pd.concat([table, table.assign(soc=table["soc"] * 1.01)]).drop(columns=["x", "y"])
    folds = geosoc.train(twice, **SOC, **COLUMNS, model="mlr").validation.folds.index
    np.testing.assert_array_equal(*folds.reshape(2, -1))


def test_the_stand_in_for_a_map_fills_the_hull_even_of_a_transect():
    points = among_samples(np.array([[0, 0], [900, 0], [0, 900], [10, 10.0]]))
    np.testing.assert_allclose(points.mean(axis=0), 300, atol=15)
    along = among_samples(np.array([[0, 0], [500, 0], [1000.0, 0]]))
    assert np.abs(along[:, 1]).max() <= 2 and along[:, 0].mean() == pytest.approx(500, abs=20)


def test_a_shuffled_target_has_no_skill(table):
    shuffled = table.assign(soc=np.random.default_rng(0).permutation(table["soc"]))
    bare = shuffled.drop(columns=["x", "y"])
    assert not geosoc.train(bare, **SOC, **COLUMNS, **QUICK).validation.has_skill


def test_models_are_compared_without_a_stack(table, linear):
    found = geosoc.compare_models(table, **SOC, **COLUMNS, crs=CRS, model="mlr,pls", select="none")
    assert found.models["mlr"].scores == linear.scores


def test_some_covariates_must_be_given(table):
    with pytest.raises(GeosocError, match="Give the covariates"):
        geosoc.train(table, **SOC, crs=CRS)


def test_codes_of_classes_given_as_a_quantity_are_asked_about(table, linear):
    options = {**SOC, "crs": CRS, "model": "mlr", "point_covariate": "rain,height,rock"}
    with pytest.raises(OpenQuestions, match="'rock' holds only 1, 5, 14, 200") as stop:
        geosoc.train(table, **options)
    assert stop.value.questions[0].choices[0].arguments == ["--point-classes", "rock"]
    assert geosoc.train(table, **options, point_classes="rock").id == linear.id
    assert geosoc.train(table, **options, confirm="quantity").scores.r2 < linear.scores.r2


def test_a_coarse_quantity_or_idle_codes_are_not_asked_about(table):
    coarse = table.assign(rain=(table["rain"] / 100).round(), rock=np.arange(120) % 5)
    geosoc.train(coarse, **SOC, crs=CRS, model="mlr", point_covariate="rain,rock")


def test_no_column_of_many_idle_counts_is_taken_for_codes(table):
    counts = np.random.default_rng(0).poisson(1, (len(table), 200))
    idle = table.join(pd.DataFrame(counts, table.index).add_prefix("count_"))
    model = geosoc.train(idle, **SOC, crs=CRS, model="pls", point_covariate="rain,count_*")
    assert len(model.layers) == 201


def test_zeros_far_from_a_column_s_values_are_asked_about(table):
    lifted = table.assign(height=(table["height"] + 2000).mask(table.index < 3, 0))
    options = {**SOC, **COLUMNS, "crs": CRS, "model": "mlr"}
    with pytest.raises(OpenQuestions, match="'height' is 0 in 3 samples") as stop:
        geosoc.train(lifted, **options)
    [where] = stop.value.questions[0].choices[0].options["where"]
    assert len(geosoc.train(lifted, **options, where=where).sites) == 117
    geosoc.train(table.assign(height=(table["height"] - 300).clip(0)), **options)
