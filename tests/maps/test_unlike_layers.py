"""Layers that are unlike those of training, or too like the samples."""

import numpy as np
import pytest

import geosoc
from geosoc.core.questions import OpenQuestions
from geosoc.layer import Layer
from geosoc.training.mapped_layers import lone_layer_caveats
from tests.maps.plain import GRID, RAINFALL, plain_model, plain_samples
from tests.support import write_raster


def stack_of(folder, name, **layers):
    files = {k: write_raster(folder / f"{name}{k}.tif", v, GRID) for k, v in layers.items()}
    return geosoc.build_stack(folder / f"{name}.zarr", layer=files)


def test_a_layer_wholly_beyond_the_samples_is_asked_about_before_the_work(tmp_path, caplog):
    noise = np.random.default_rng(0).normal(size=RAINFALL.shape)
    trained = stack_of(tmp_path, "a", rainfall=RAINFALL, noise=noise)
    model, output = plain_model(stack=trained), tmp_path / "soc.tif"
    other = stack_of(tmp_path, "b", rainfall=RAINFALL / 25.4, noise=noise)
    with pytest.raises(OpenQuestions, match=r"'rainfall' runs from 11\.81") as stop:
        geosoc.predict_map(model, other, output)
    assert stop.value.questions[0].choices[0].arguments == ["--extrapolate"]
    assert not output.exists()
    geosoc.predict_map(model, other, output, mean_only=True, extrapolate=True)
    assert "the layer 'rainfall' lies outside the range" in caplog.text
    overlapping = stack_of(tmp_path, "c", rainfall=RAINFALL + 400, noise=noise)
    geosoc.predict_map(model, overlapping, tmp_path / "wetter.tif", mean_only=True)


def test_a_layer_that_alone_explains_the_samples_gets_a_caveat(tmp_path):
    noise = np.random.default_rng(0).normal(size=RAINFALL.shape)
    stack = stack_of(tmp_path, "a", old_map=RAINFALL, noise=noise)
    model = plain_model(stack=stack, samples=plain_samples(0.05))
    [caveat] = [caveat for caveat in model.caveats if caveat.code == "dominant-layer"]
    assert "'old_map'" in caveat.text


def test_ordinary_covariates_get_no_such_caveat():
    layers, shares = [Layer("a"), Layer("b")], {"a": 0.8, "b": 0.2}
    found = 0
    for seed in range(100):
        a, b, noise = np.random.default_rng(seed).normal(size=(3, 80))
        found += len(lone_layer_caveats(layers, {"a": a, "b": b}, a + b / 2 + noise, shares))
        assert not lone_layer_caveats(layers, {"a": a, "b": a + b / 20}, a + noise / 3, shares)
    assert found <= 1


@pytest.mark.parametrize("change", ["swapped", "scaled", "another year"])
def test_layers_are_compared_with_their_values_in_training(change, tmp_path):
    random = np.random.default_rng(0)
    other, noise = random.normal(size=(2, *RAINFALL.shape)) * RAINFALL.std()
    other += RAINFALL.mean()
    model = plain_model(stack=stack_of(tmp_path, "a", rainfall=RAINFALL, other=other))
    rainfall, other = {
        "swapped": (other, RAINFALL),
        "scaled": (0.6 * RAINFALL, other),
        "another year": (1.1 * RAINFALL + noise / 2, other),
    }[change]
    stack = stack_of(tmp_path, "b", rainfall=rainfall, other=other)
    if change != "another year":
        with pytest.raises(OpenQuestions, match="above all in 'rainfall'") as stop:
            geosoc.predict_map(model, stack, tmp_path / "soc.tif", mean_only=True)
        assert [question.code for question in stop.value.questions] == ["layer-values"]
    go_on = change != "another year"
    geosoc.predict_map(model, stack, tmp_path / "soc.tif", mean_only=True, extrapolate=go_on)
    assert (tmp_path / "soc.tif").exists()


def test_a_layer_of_little_importance_is_asked_about_if_it_lies_far_away(tmp_path):
    faint = np.random.default_rng(0).uniform(1, 2, RAINFALL.shape)
    model = plain_model(stack=stack_of(tmp_path, "a", rainfall=RAINFALL, faint=faint))
    assert model.record.importance["faint"] < 0.02
    other = stack_of(tmp_path, "b", rainfall=RAINFALL, faint=1000 * faint)
    with pytest.raises(OpenQuestions, match="'faint' runs from 1000"):
        geosoc.predict_map(model, other, tmp_path / "soc.tif", mean_only=True)
    beside = stack_of(tmp_path, "c", rainfall=RAINFALL, faint=faint + 1)
    geosoc.predict_map(model, beside, tmp_path / "soc.tif", mean_only=True)


def test_a_rainfall_map_asks_about_rainfall_in_another_unit(tmp_path):
    model = plain_model(stack=stack_of(tmp_path, "a", rainfall=RAINFALL))
    inches = stack_of(tmp_path, "b", rainfall=RAINFALL / 25.4)
    with pytest.raises(OpenQuestions, match=r"'rainfall' runs from 11\.81"):
        geosoc.rainfall_map(model, inches, tmp_path / "rain.tif")
    assert geosoc.rainfall_map(model, inches, tmp_path / "rain.tif", extrapolate=True).held_drier


def test_predict_asks_about_a_column_in_another_unit():
    model, points = plain_model(), plain_samples()[["x", "y"]].assign(square=1000.0)
    options = {"crs": str(GRID.crs)}
    inches = points.assign(rainfall=np.linspace(12, 30, len(points)))
    with pytest.raises(OpenQuestions, match="'rainfall' runs from 12 to 30 at the points"):
        geosoc.predict_points(model, inches, **options)
    assert geosoc.predict_points(model, inches, extrapolate=True, **options).predicted == len(
        points
    )
    wettest = points[:2].assign(rainfall=RAINFALL.max() + 50)
    assert geosoc.predict_points(model, wettest, **options).predicted == 2
