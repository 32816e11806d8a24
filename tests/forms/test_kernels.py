"""Each kernel against a plain evaluation. test_compiling.py repeats these on other processors."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from geosoc.forms.forest import LEAF, Forest
from tests.forms.cases import random_columns, random_forest, shapley, small_forms, walk

FORMS = small_forms()
SEEDS = st.integers(0, 2**32)
each_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@pytest.mark.parametrize("depth", [0, 1, 4, 6, 7, 11])
@given(seed=SEEDS, n_rows=st.sampled_from([1, 63, 512, 513, 1100]))
def test_forests_equal_a_walk_down_each_tree(depth, seed, n_rows):
    random = np.random.default_rng(seed)
    n_columns = int(random.integers(1, 12))
    forest = random_forest(random, n_columns, 3, depth)
    columns = random_columns(random, n_columns, n_rows)
    # Sorted rows, like neighbouring pixels, leave most thresholds outside a block's range.
    columns[::2].sort(axis=1)
    assert_allclose(forest.predict(columns), walk(forest, columns), atol=1e-5)


@pytest.mark.parametrize("depth", [6, 7, 10])
def test_every_row_may_have_a_leaf_of_its_own(depth):
    count = 2**depth
    levels = [(np.arange(2**level) + 0.5) * (count >> level) - 1 for level in range(depth)]
    column = np.repeat([0, LEAF], [count - 1, count])
    value = np.concatenate([*levels, np.arange(count)])
    forest = Forest(1, 0.0, np.array([len(value)]), column, value, np.ones(len(value)))
    rows = np.random.default_rng(0).permutation(count)
    assert_array_equal(forest.predict(rows[None]), rows)


@given(seed=SEEDS, spanned=st.integers(0, 140) | st.integers(0, 2100))
def test_stumps_count_the_thresholds_below_a_row_however_many_its_block_spans(seed, spanned):
    random, count = np.random.default_rng(seed), 2000
    column = np.tile([0, LEAF, LEAF], count)
    value = np.column_stack([np.arange(count), np.zeros(count), np.ones(count)]).ravel()
    forest = Forest(1, 0.0, np.full(count, 3), column, value, np.ones(len(value)))
    rows = random.integers(-10, count) + random.integers(2 * spanned + 1, size=600) / 2
    assert_array_equal(forest.predict(rows[None]), np.searchsorted(np.arange(count), rows))


@given(seed=SEEDS, depth=st.integers(0, 8))
def test_forest_shap_equals_the_definition(seed, depth):
    random = np.random.default_rng(seed)
    forest, columns = random_forest(random, 4, 3, depth, 0.7), random_columns(random, 4, 70)
    values, base = forest.explain(columns, np.arange(4), 4)
    assert_allclose(values, shapley(lambda known: walk(forest, columns, known), 4), atol=2e-5)
    assert_allclose(base, walk(forest, columns, ()), atol=1e-5)


def test_rules_average_within_a_committee_and_then_over_committees():
    rows = [[-2, 0.5, 0], [-1, 5, 0], [0, -5, 0], [1, 0, 1], [1, 0, 100]]
    first, second = np.array([1.5, 2, (0 + 3) / 2, 3, 3]), np.array([0, 0, 0, 12, 99])
    assert_allclose(FORMS["rules"].predict(np.transpose(rows)), 1 + (first + second) / 2)


@pytest.mark.parametrize(
    ("shape", "bump"),
    [
        ("gaussian", lambda r: np.exp(-r * r)),
        ("exponential", lambda r: np.exp(-r)),
        ("matern", lambda r: (1 + r) * np.exp(-r)),
    ],
)
def test_kernels_equal_their_formula_near_and_far(shape, bump):
    form = replace(FORMS["kernel"], shape=shape)
    columns = np.float32(np.random.default_rng(0).normal(size=(3, 99)) * np.geomspace(0.1, 1e6, 99))
    distance = np.linalg.norm((columns[form.used].T[:, None] - form.knots) * form.scale, axis=2)
    assert_allclose(form.predict(columns), form.base + bump(distance) @ form.weights, atol=1e-13)


@each_form
def test_a_rows_result_does_not_depend_on_its_batch(form):
    random = np.random.default_rng(0)
    columns, some = np.float32(random.normal(size=(3, 1500))), random.permutation(1500)
    bands = np.zeros(3, int)
    for rows in some, some[:77], some[:1], some[:0]:
        assert_array_equal(form.predict(columns[:, rows]), form.predict(columns)[rows])
        if form.explains_exactly(bands):
            whole = form.explain(columns, bands, 1)[0]
            assert_array_equal(form.explain(columns[:, rows], bands, 1)[0], whole[:, rows])


@each_form
def test_values_that_are_not_finite_leave_the_other_rows_alone(form):
    columns = random_columns(np.random.default_rng(0), 3, 1100)
    spoilt = columns.copy()
    spoilt[:, :64], spoilt[:, 512:1024], spoilt[0, 64:66] = np.nan, np.nan, [np.inf, -np.inf]
    sound = np.isfinite(spoilt).all(axis=0)
    with np.errstate(invalid="ignore"):
        assert_array_equal(form.predict(spoilt)[sound], form.predict(columns)[sound])


@each_form
def test_forms_serve_many_threads_and_travel_without_their_tables(form):
    batches = [random_columns(np.random.default_rng(seed), 3, 3000) for seed in range(8)]
    expected = [form.predict(batch) for batch in batches]
    assert len(pickle.dumps(form)) == len(pickle.dumps(replace(form)))
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal([*pool.map(pickle.loads(pickle.dumps(form)).predict, batches)], expected)
