"""SHAP values against the shap package and against their definition."""

from itertools import product

import numpy as np
import pytest
import shap
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from xgboost import XGBRegressor

from geosoc.forms.blend import Blend
from geosoc.forms.explanation import explain, reference_rows, rescale
from geosoc.forms.forest import LEAF, Forest
from geosoc.forms.lowering import lower
from tests.forms.cases import columns_of, random_columns, shapley, small_forms, survey

TABLE, SOC = survey()
TRAINING, ROWS = columns_of(TABLE), columns_of(survey(80, 1)[0])
EACH = np.arange(6)


@pytest.mark.parametrize(
    "model",
    [
        RandomForestRegressor(10, random_state=0),
        ExtraTreesRegressor(10, min_samples_leaf=3, max_leaf_nodes=64, random_state=0),
        GradientBoostingRegressor(n_estimators=30, subsample=0.7, random_state=0),
        XGBRegressor(n_estimators=40, max_depth=6, subsample=0.8, n_jobs=1),
    ],
    ids=lambda model: type(model).__name__,
)
def test_forests_equal_tree_explainer(model):
    values, base = lower(model.fit(TABLE, SOC)).explain(ROWS, EACH, 6)
    expected = shap.TreeExplainer(model)(ROWS.T)
    assert_allclose(values.T, expected.values, 0, 1e-5 * SOC.std())
    assert_allclose(base, expected.base_values, 0, 1e-5 * SOC.std())


def wide_forest(n_trees, **parameters):
    """Long paths through many columns, and training rows, which reach every leaf."""
    random = np.random.default_rng(0)
    table = np.float32(random.lognormal(size=(600, 40)))
    target = table[:, :10].sum(axis=1) + random.normal(size=600)
    return ExtraTreesRegressor(n_trees, random_state=0, **parameters).fit(table, target), table


@pytest.mark.parametrize("leaves", [64, 256, None])
def test_long_paths_equal_tree_explainer(leaves):
    model, table = wide_forest(3, max_leaf_nodes=leaves)
    values, _ = lower(model).explain(table.T, np.arange(40), 40)
    expected = shap.TreeExplainer(model).shap_values(table)
    assert_allclose(values.T, expected, 0, 1e-5 * model.predict(table).std())


@pytest.mark.parametrize(("low", "high"), [(0.3, 0.7), (0.01, 0.99), (0.7, 0.95), (0.99, 1)])
@pytest.mark.parametrize("depth", [9, 11, 13])
def test_the_rule_integrates_a_leafs_weight_for_every_row(low, high, depth):
    shares = np.random.default_rng(depth).uniform(low, high, depth)
    reach = np.cumprod([1, *shares])
    # One path that goes left through all columns, with a leaf on the right of each split.
    column = [0, *np.column_stack([[*range(1, depth), LEAF], [LEAF] * depth]).ravel()]
    cover = [1, *np.column_stack([reach[1:], -np.diff(reach)]).ravel()]
    value = np.arange(len(column)) == len(column) - 2
    forest = Forest(depth, 0.0, *map(np.array, ([len(column)], column, 1.0 * value, cover)))
    passes = np.array([*product([0, 1], repeat=depth)]).T
    # Gauss–Legendre quadrature has no error with this many points.
    t, weights = np.polynomial.legendre.leggauss(depth)
    factors = (1 + t) / 2 * passes[..., None] + (1 - t) / 2 * shares[:, None, None]
    expected = (passes - shares[:, None]) * (factors.prod(axis=0) / factors @ weights / 2)
    assert_allclose(forest.explain(1 - passes, np.arange(depth), depth)[0], expected, 0, 1e-5)


def sparse_forest(n_columns, n_trees):
    random = np.random.default_rng(0)
    table = np.eye(n_columns)[random.permutation(2 * n_columns) % n_columns]
    target = table @ random.lognormal(size=n_columns)
    model = ExtraTreesRegressor(n_trees, random_state=0).fit(table, target)
    rows = np.vstack([table[:40], 0 * table[:1], random.random((10, n_columns)) < 0.1])
    return model, rows, target.std()


def test_very_deep_trees_on_sparse_indicators_still_add_up():
    model, rows, deviation = sparse_forest(300, 3)
    forest = lower(model)
    assert forest.depth > 250
    values, base = forest.explain(rows.T, np.arange(300), 300)
    assert_allclose(base + values.sum(axis=0), model.predict(rows), 0, 1e-4 * deviation)


def test_deep_trees_on_sparse_indicators_equal_tree_explainer():
    model, rows, deviation = sparse_forest(24, 5)
    values, _ = lower(model).explain(rows.T, np.arange(24), 24)
    assert_allclose(values.T, shap.TreeExplainer(model).shap_values(rows), 0, 1e-4 * deviation)


def test_a_linear_form_equals_linear_explainer():
    model = LinearRegression().fit(TABLE, SOC)
    values, base = lower(model, TRAINING).explain(ROWS, EACH, 6)
    expected = shap.LinearExplainer(model, shap.maskers.Independent(TABLE, len(TABLE)))(ROWS.T)
    assert_allclose(values.T, expected.values, atol=1e-6)
    assert_allclose(base, expected.base_values)


def test_a_blend_sums_its_parts_by_band_with_kriging_in_one():
    forms, columns = small_forms(), random_columns(np.random.default_rng(0), 3, 50)
    forest, kernel = forms["deep"], forms["kernel"].centred_on(columns)
    blend, bands = Blend((forest, kernel), (0.6, 0.4)), np.array([1, 0, 1])
    assert blend.explains_exactly(bands) and not blend.explains_exactly(np.arange(3))
    values, base = blend.explain(columns, bands, 2)
    (a, b, c), _ = forest.explain(columns, np.arange(3), 3)
    surface = kernel.predict(columns)
    assert_allclose(values, [0.6 * b, 0.6 * (a + c) + 0.4 * (surface - surface.mean())], atol=1e-5)
    assert_allclose(base + values.sum(axis=0), blend.predict(columns), atol=1e-5)


@pytest.fixture(scope="module")
def estimated():
    form = lower(make_pipeline(StandardScaler(), SVR(C=3)).fit(TABLE, SOC))
    bands, references = np.array([0, 1, 2, 3, 3, 4]), reference_rows(TRAINING)
    return form, bands, lambda rows, **more: explain(form, rows, bands, 5, references, **more)


@pytest.mark.slow
def test_an_estimate_adds_up_and_is_near_the_values_over_all_training_rows(estimated):
    form, bands, estimate = estimated
    rows = ROWS[:, :30]

    def worth(known):
        mixed = np.where(np.isin(bands, known)[:, None, None], rows[..., None], TRAINING[:, None])
        return form.predict(mixed.reshape(6, -1)).reshape(30, -1).mean(axis=1)

    (values, base), exact = estimate(rows), shapley(worth, 5)
    assert_allclose(base + values.sum(axis=0), form.predict(rows), atol=1e-5)
    assert np.std(values - exact) < 0.15 * np.std(exact)


def test_an_estimate_depends_on_neither_threads_nor_other_rows(estimated):
    *_, estimate = estimated
    assert_array_equal(estimate(ROWS[:, 5:9], threads=4)[0], estimate(ROWS)[0][:, 5:9])


def test_an_estimate_leaves_numpys_global_generator_alone(estimated):
    *_, estimate = estimated
    before = np.random.get_state()  # noqa: NPY002
    estimate(ROWS[:, :1], threads=2)
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002


@pytest.mark.parametrize("backward", [np.expm1, lambda raw: raw.clip(0, 2)], ids=["log", "clip"])
@given(seed=st.integers(0, 2**32), base=st.floats(0, 2))
def test_rescaled_values_add_up_and_keep_their_proportions(backward, seed, base):
    values = np.float32(np.random.default_rng(seed).normal(0, 0.5, (3, 50)))
    values[:, 0], values[:, 1] = 0, [0.5, -0.5, 0]
    scaled, new_base = rescale(values, base, backward)
    expected = backward(base + values.sum(axis=0, dtype=float))
    assert_allclose(new_base + scaled.sum(axis=0), expected, 1e-5, 1e-5)
    assert (scaled * values >= 0).all()
    assert_allclose(scaled[0] * values[1], scaled[1] * values[0], 1e-5)
