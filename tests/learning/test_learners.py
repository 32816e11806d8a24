import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from benchmarks.accuracy_simulated import Landscape
from geosoc import GeosocError, load_model
from geosoc.learning import learners
from geosoc.learning.folds import random_folds
from geosoc.learning.learners import LEARNERS, installed
from geosoc.learning.task import Task
from geosoc.learning.tuning import tune

NAMES = installed(LEARNERS)
TREES = {"n_estimators": 20}
FEW = {"auto": TREES, "rf": TREES, "cubist": {"n_committees": 3}}
FEW |= dict.fromkeys(("gb", "xgboost"), TREES | {"learning_rate": 0.2})


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("preset", ["default", "published"])
@pytest.mark.parametrize("name", [name for name in NAMES if name != "auto"])
def test_a_form_predicts_what_its_library_does(name, preset, land, model):
    learner, columns, pixels = LEARNERS[name], model.training_columns(), land.columns(model)
    parameters = learner.complete(learner.read(FEW.get(name, {}), preset))
    target, table = model.validation.observed, columns.T.astype(float)
    fitted, rows = learner.build(parameters, table, 0).fit(table, target), pixels.T.astype(float)
    theirs = (
        fitted.cubist.predict(fitted.transform(rows)) if name == "cubist" else fitted.predict(rows)
    )
    ours = learner.fit(columns, target, parameters, 0).predict(pixels)
    np.testing.assert_allclose(ours, theirs, atol=2e-4)


def test_mlr_is_ordinary_least_squares(land, samples):
    model = land.train(samples, model="mlr")
    theirs = LinearRegression().fit(model.training_columns().T.astype(float), samples["soc"])
    pixels = land.columns(model)
    np.testing.assert_allclose(model.predict(pixels), theirs.predict(pixels.T).clip(0), atol=1e-4)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.slow
def test_every_learner_has_skill_and_intervals_that_survive_its_file(name, land, samples, tmp_path):
    model = land.train(samples, tmp_path / "m.geosoc", model=name, param=FEW.get(name))
    pixels, truth = land.columns(model), land.soc.ravel()
    mean, lower, upper = estimate = load_model(tmp_path / "m.geosoc").estimate(pixels)
    np.testing.assert_array_equal(estimate, model.estimate(pixels))
    assert model.validation.has_skill
    assert ((lower >= 0) & (lower <= mean) & (mean <= upper)).all()
    assert 0.83 < np.mean((lower <= truth) & (truth <= upper)) < 0.98
    assert np.std(upper - lower) > 0.05 * np.mean(upper - lower)


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (n != "auto")) for n in NAMES]
)
def test_ten_samples_and_hostile_layers_are_enough(name):
    land = Landscape(30)
    rain, idle = land.layers["rain"], land.layers["idle"]
    land.layers |= {"flat": 0 * rain, "twin": rain, "huge": rain * 1e30, "tiny": idle * 1e-30}
    land.layers |= {"outcome": idle > 1, "sample Error": 1 / idle, "location": rain > 700}
    land.soc = np.maximum(land.soc - 2, 0)
    model = land.train(land.spread(10), model=name, param=FEW.get(name), zeros="real")
    assert np.isfinite(model.estimate(land.columns(model))).all()
    assert len(set(model.input_names)) == len(model.input_names)


@pytest.mark.slow
@pytest.mark.skipif("cubist" not in NAMES, reason="cubist has no build for this computer")
def test_no_table_makes_cubist_end_the_interpreter():
    script = Path(__file__).with_name("odd_tables.py")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout.strip()) == (0, "300 fitted"), done.stderr


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", NAMES)
def test_every_permitted_parameter_gives_a_model(name, model):
    learner, columns = LEARNERS[name], model.training_columns()[:, :20]
    task = Task(columns, model.validation.observed[:20], random_folds(np.arange(20), 2))
    for key, known in learner.parameters.items():
        values = [1] if key == "n_estimators" else [*(known.permitted or ()), *known.words]
        for value in values:
            tuned = learner.tune(task, learner.read(FEW.get(name, {}) | {key: value}))
            assert np.isfinite([tuned.form().predict(columns), tuned.held_out()]).all(), (
                key,
                value,
            )


def test_a_missing_cubist_is_explained(monkeypatch, land, samples):
    monkeypatch.setattr(learners, "find_spec", lambda name: None)
    with pytest.raises(GeosocError, match="cubist package is not installed"):
        land.train(samples, model="cubist")


def test_the_published_preset_yields_to_a_parameter():
    read = LEARNERS["xgboost"].read({"Max_Depth": "2"}, "published")
    published = {"learning_rate": 0.07, "subsample": 0.7, "colsample_bytree": 0.9}
    assert read.items() >= (published | {"max_depth": 2}).items()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"model": "xgb"}, "'xgb'.*xgboost"),
        ({"param": {"n_estimator": 5}}, "'n_estimator'.*'n_estimators'"),
        ({"param": {"n_estimators": "1e9"}}, "from 1 to 10000, not '1e9'"),
        ({"param": {"min_samples_leaf": "2.5"}}, "whole number.*'2.5'"),
        ({"param": {"kriging_weight": "nan"}}, "'nan'"),
        ({"preset": "paper"}, "'paper'"),
        ({"transform": "log"}, "'log'.*'log1p'"),
        ({"tune": 10**6}, "1000000"),
        ({"screen_sd": 0}, "not 0"),
        ({"cv": "loo"}, "'loo'"),
        ({"fold": 3}, "'fold'.*'folds'"),
    ],
)
def test_a_wrong_setting_is_named(options, words, land, samples):
    with pytest.raises(GeosocError, match=words):
        land.train(samples, **options)


def test_tuning_nears_the_best_and_never_worsens_the_start():
    def error(tried):
        return np.log(tried["rate"] / 0.05) ** 2 + abs(tried["depth"] - 3)

    space, best = {"rate": (1e-4, 1.0), "depth": (1, 8)}, {"rate": 0.05, "depth": 3}
    assert error(tune(error, space, {"rate": 1.0, "depth": 8}, 40, 0)) < 0.5
    assert tune(error, space, best, 5, 0) == best


def test_tuning_leaves_given_parameters_alone(land, samples):
    options = {"model": "xgboost", "param": {"n_estimators": 8}, "cv": "holdout"}
    plain, tuned = (land.train(samples, tune=trials, **options) for trials in (0, 6))
    assert tuned.record.parameters["n_estimators"] == 8
    assert tuned.scores.rmse < 0.9 * plain.scores.rmse
