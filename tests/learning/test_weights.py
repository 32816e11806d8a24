"""Samples of unequal quality."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.cross_decomposition import PLSRegression
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern
from sklearn.linear_model import LinearRegression

import geosoc
from geosoc import GeosocError
from geosoc.learning.kriging import Kriging, Variogram
from geosoc.learning.learners import LEARNERS
from geosoc.learning.weights import laboratory_rows
from geosoc.options.fitting import ColumnOptions
from geosoc.options.samples import SampleOptions
from geosoc.samples.at_depth import at_depths
from geosoc.training.study import read_for_model

SURVEY = {"target": "soc", "unit": "g/kg", "point_covariate": "a,b"}
#: The SD of what the covariates do not explain, in a laboratory value.
NOISE = 0.3


def simulated(count, seed=0):
    random = np.random.default_rng(seed)
    a, b, noise = random.normal(size=(3, count))
    return pd.DataFrame({"a": a, "b": b, "soc": 8 + a + 0.5 * b + NOISE * noise})


def roughened(error_sd, seed=0):
    table = simulated(len(error_sd), seed)
    errors = np.random.default_rng(seed + 1).normal(0, error_sd)
    return table.assign(soc=table["soc"] + errors, sd=error_sd)


def on_new_samples(model):
    """The RMSE, the bias and the coverage on laboratory values."""
    new = simulated(4000, 99)
    found = model.predict(new)
    errors = found["predicted"] - new["soc"]
    inside = new["soc"].between(found["lower"], found["upper"])
    return np.sqrt(np.mean(errors**2)), errors.mean(), inside.mean()


def test_plain_weights_give_weighted_least_squares():
    table = simulated(60).assign(w=np.random.default_rng(3).lognormal(size=60))
    model = geosoc.train(table, **SURVEY, model="mlr", weight="w")
    theirs = LinearRegression().fit(table[["a", "b"]], table["soc"], table["w"])
    np.testing.assert_allclose(model.sites["fitted"], theirs.predict(table[["a", "b"]]), atol=1e-5)
    assert model.scores.count == 60


def test_weighted_pls_equals_pls_of_repeated_rows():
    random = np.random.default_rng(0)
    table, counts = random.normal(size=(40, 5)).astype("f4"), random.integers(1, 5, 40)
    target = table @ np.arange(5) + random.normal(size=40)
    ours = LEARNERS["pls"].fit(table.T, target, {"n_components": 2}, 0, counts.astype(float))
    theirs = PLSRegression(2).fit(table.repeat(counts, 0).astype(float), target.repeat(counts))
    np.testing.assert_allclose(ours.predict(table.T), theirs.predict(table), atol=1e-5)


def scattered(count):
    random = np.random.default_rng(0)
    columns = np.vstack([np.zeros(count), random.uniform(0, 1000, (2, count))]).astype("f4")
    return columns, np.sin(columns[1] / 200.0, dtype=float) + random.normal(0, 0.3, count)


def test_an_error_is_added_to_its_sample_s_nugget():
    (columns, target), errors = scattered(70), np.tile([0, 0.9], 35)
    weights = 0.2 / (0.2 + errors)
    ours = Kriging(columns, 2, target, 0).weighted(weights).form(Variogram(300, 0.2, 1))
    kernel, mean = Matern(300, nu=0.5) + ConstantKernel(), np.average(target, weights=weights)
    process = GaussianProcessRegressor(kernel, alpha=0.2 + errors, optimizer=None)
    theirs = process.fit(columns[1:].T, target - mean).predict(columns[1:].T) + mean
    np.testing.assert_allclose(ours.predict(columns), theirs, atol=1e-3)


def test_weightings_are_compared_by_their_likelihood():
    columns, target = scattered(50)
    ours, theirs = [], []
    for rough in (1, 0.5, 0.1):
        weights = np.tile([1, rough], 25)
        made = Kriging(columns, 2, target, 0).weighted(weights)
        deviance, variogram = min(made._deviances(300))
        shape = Matern(300, nu=0.5)(made.places) + 1 + np.diag(variogram.nugget / weights)
        residual = target - made.mean
        sill = residual @ np.linalg.solve(shape, residual) / 50
        assert made.in_units(variogram).partial_sill == pytest.approx(sill, rel=1e-3)
        theirs.append(-2 * stats.multivariate_normal.logpdf(residual, cov=sill * shape))
        ours.append(deviance)
    assert np.ptp(np.subtract(ours, theirs)) < 0.01


@pytest.mark.parametrize("learner", ["auto", "mlr", "pls", "cubist", "rf", "gb", "xgboost", "svr"])
@pytest.mark.slow
def test_every_learner_all_but_ignores_useless_samples(learner):
    table = simulated(120).assign(sd=np.repeat([0, 30.0], 60))
    table.loc[60:, "soc"] = np.random.default_rng(0).uniform(1, 30, 60)
    trees = {"n_estimators": 10} if learner in ("auto", "rf") else {}
    few = {"n_committees": 1} if learner == "cubist" else {}
    if learner in ("gb", "xgboost"):
        few = {"n_estimators": 15, "learning_rate": 0.25}
    options = {**SURVEY, "model": learner, "param": trees | few, "folds": 3}
    weighted = on_new_samples(geosoc.train(table, **options, error_sd="sd"))[0]
    alone = on_new_samples(geosoc.train(table[:60], **options))[0]
    assert weighted < 1.3 * alone


def test_scores_and_intervals_are_those_of_a_laboratory_value():
    table = roughened(np.repeat([0, 1.5], [200, 400]))
    model = geosoc.train(table, **SURVEY, model="mlr", error_sd="sd")
    assert model.scores.count == 200
    assert model.scores.rmse == pytest.approx(NOISE, rel=0.1)
    assert on_new_samples(model)[2] == pytest.approx(0.9, abs=0.04)
    assert "400 values of 'soc' have a measurement error" in model.summary()
    assert geosoc.train(table, **SURVEY, model="mlr").scores.rmse > 3 * NOISE


def test_the_weights_are_near_those_of_generalised_least_squares():
    table = roughened(np.repeat([0, 0.6], [100, 300]))
    model = geosoc.train(table, **SURVEY, model="mlr", error_sd="sd")
    inputs = table[["a", "b"]]

    def distance(weight):
        fit = LinearRegression().fit(inputs, table["soc"], np.where(table["sd"], weight, 1))
        return np.abs(model.sites["fitted"] - fit.predict(inputs)).mean()

    unexplained = (table["soc"] - table["a"] - table["b"] / 2)[:100].var()
    found = min(np.linspace(0.01, 1, 100), key=distance)
    assert found == pytest.approx(unexplained / (unexplained + 0.6**2), rel=0.1)


def test_errors_that_are_a_share_of_the_value_do_not_bias_the_map():
    table = simulated(3000)
    table.loc[30:, "soc"] *= np.random.default_rng(5).lognormal(-(0.25**2) / 2, 0.25, 2970)
    table["sd"] = np.where(table.index < 30, 0, 0.25 * table["soc"])
    model = geosoc.train(table, **SURVEY, model="mlr", error_sd="sd")
    # Weights of 1 / sd² would give a bias of −2 × 0.25² × 8 = −1.
    assert abs(on_new_samples(model)[1]) < 0.08


def test_equal_errors_and_weights_change_nothing_but_the_caveats():
    table = roughened(np.full(100, 0.6)).assign(w=7)
    plain, declared = (
        geosoc.train(table, **SURVEY, model="mlr", **options)
        for options in ({}, {"error_sd": "sd", "weight": "w"})
    )
    assert declared.id == plain.id
    [caveat] = [caveat for caveat in declared.caveats if caveat.code == "rough-scores"]
    assert f"would be about {np.sqrt(plain.scores.rmse**2 - 0.36):.2g} g/kg" in caveat.text


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(10, 80), st.booleans(), st.floats(3, 20), st.integers(0, 99))
def test_the_precise_method_is_scored_whatever_its_values(count, is_share, factor, seed):
    values = np.random.default_rng(seed).uniform(5, 8, 150)
    is_precise = np.arange(150) < count
    errors = np.where(is_precise, 0.1, 0.1 * factor) * (values / 5 if is_share else 1)
    found = laboratory_rows(errors, values)
    assert found[is_precise].all()
    assert found[~is_precise].mean() <= (0.5 if factor < 4 else 0)


def read(table, **options):
    columns = ColumnOptions(error_sd="sd", weight="w" if "w" in table else None)
    reading = SampleOptions(target="soc", **options)
    return at_depths(read_for_model(table, reading, columns, None)[0], reading)[0]


def placed(**columns):
    table = pd.DataFrame(columns)
    return table.assign(longitude=15 + table.get("site", table.index) / 100, latitude=45.0)


def test_an_error_is_converted_as_its_value_is():
    table = placed(soc=[20, 40, 0.0], sd=[2, None, 3], bd=1.2)
    matter = read(table, unit="g/kg", organic_matter=True, confirm="matter", zeros="real")
    np.testing.assert_allclose(matter.error_sd, np.array([2, 0, 3]) / 1.724)
    stock = read(table[:2], unit="g/kg", stock=True, depth="0-30", bulk_density="bd")
    np.testing.assert_allclose([stock.values[0], stock.error_sd[0]], [72, 7.2])


def test_layers_share_their_error_and_cores_average_theirs():
    layers = placed(
        site=[1, 1, 2, 2], top=[0, 10] * 2, bottom=[10, 30] * 2, soc=2.0, sd=[3, 0.6] * 2
    )
    np.testing.assert_allclose(read(layers, unit="percent", depth="0-30").error_sd, 1.4)
    cores = placed(site=[1, 1, 1, 1, 2], soc=[2, 2.2, 2.1, 2.3, 3], sd=0.4)
    np.testing.assert_allclose(read(cores, unit="percent", site="site").error_sd, [0.2, 0.4])


def test_a_scan_is_not_averaged_with_its_site_s_laboratory_value():
    sites = np.arange(12).repeat(2)
    table = placed(site=sites, soc=2 + sites / 10 + np.tile([0, 0.05], 12), sd=[0, 0.5] * 12)
    samples = read(table, unit="percent", site="site")
    np.testing.assert_allclose(samples.values[samples.laboratory], table["soc"][::2])
    assert len(samples) == 24


def test_a_row_without_weight_is_left_out_and_counted():
    samples = read(placed(soc=[1, 2, 3.0], sd=0, w=[0, None, 2]), unit="percent")
    assert samples.left_out_counts == {"its weight is 0 or blank": 2}


@pytest.mark.parametrize("cell", ["10%", "±0.3", "-0.2", "-9999", "rough"])
def test_text_does_not_pass_for_a_laboratory_value(cell):
    with pytest.raises(GeosocError, match="data row 2 of column 'sd'"):
        read(placed(soc=[1, 2, 3.0], sd=["0.1", cell, "NA"]), unit="percent")
    assert len(read(placed(soc=[1, 2, 3.0], sd=["0.1", "", "NA"]), unit="percent")) == 3


def test_an_error_in_another_unit_is_refused():
    with pytest.raises(GeosocError, match="in the unit of the target"):
        read(placed(**{"soc": [10, 20.0], "sd (%)": 5}), unit="g/kg")
    assert read(placed(**{"soc": [10, 20.0], "sd (g/kg)": 5}), unit="g/kg").error_sd[0] == 5
    assert read(placed(**{"soc": [10, 20.0], "sd (g kg-1)": 5}), unit="g/kg").error_sd[0] == 5
    table = placed(soc=[1, 2.0], sd_g_kg=5)
    with pytest.raises(GeosocError, match="is in g/kg"):
        read_for_model(
            table,
            SampleOptions(target="soc", unit="percent"),
            ColumnOptions(error_sd="sd_g_kg"),
            None,
        )
