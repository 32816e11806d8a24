import numpy as np
import pytest
from affine import Affine
from odc.geo.geobox import GeoBox
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.cluster import kmeans_plusplus
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern

from benchmarks.accuracy_simulated import Landscape
from geosoc.forms.lowering import lower
from geosoc.learning import kriging, learner, recipe
from geosoc.learning.extra_trees import ExtraTrees
from geosoc.learning.kriging import Kriging, Trend, Variogram
from geosoc.learning.learner import Learner
from geosoc.learning.learners import LEARNERS
from geosoc.learning.scores import score

FEW = {"n_estimators": 30}


def scattered(count, seed=0):
    """Columns of two covariates, east and north; and a target."""
    random = np.random.default_rng(seed)
    columns = random.uniform(0, 1000, (4, count)).astype("float32")
    target = np.sin(columns[2] / 150) * np.cos(columns[3] / 200) + columns[0] / 500
    return columns, target + random.normal(0, 0.2, count)


def test_kriging_equals_a_gaussian_process():
    (columns, target), new = scattered(80), scattered(50, 1)[0]
    columns[:2] = 7
    process = GaussianProcessRegressor(
        Matern(300, nu=0.5) + ConstantKernel(), alpha=0.2, optimizer=None
    )
    theirs = process.fit(columns[2:].T, target - target.mean()).predict(new[2:].T) + target.mean()
    ours = Kriging(columns, 2, target, 0).form(Variogram(300, 0.2, 1)).predict(new)
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_the_variogram_is_the_one_of_greatest_likelihood():
    columns, target = scattered(60)
    made = Kriging(columns, 2, target, 0)
    terms, residual = made.trend.terms(columns), target - target.mean()
    spatial = Matern(300, nu=0.5)(made.places) + 1
    ours, theirs = [], []
    for deviance, (_, nugget, trend) in made._deviances(300):
        shape = spatial + trend * terms @ terms.T + nugget * np.eye(60)
        sill = residual @ np.linalg.solve(shape, residual) / 60
        theirs.append(-2 * stats.multivariate_normal.logpdf(residual, cov=sill * shape))
        ours.append(deviance)
    assert np.ptp(np.subtract(ours, theirs)) < 0.01


def test_capped_knots_stay_near_exact_kriging(monkeypatch):
    (columns, target), new = scattered(400), scattered(200, 1)[0]
    exact = Kriging(columns, 2, target, 0).form(Variogram(500, 0.2, 1))
    monkeypatch.setattr(kriging, "_KNOTS", 150)
    capped = Kriging(columns, 2, target, 0).form(Variogram(500, 0.2, 1))
    assert len(capped.parts[0].knots) == 150
    assert score(exact.predict(new), capped.predict(new)).r2 > 0.99


def test_the_trend_is_linear_and_levels_off_beyond_the_samples():
    columns, slopes = scattered(300)[0], np.array([1.0, -2, 0.5, 0])
    trend = Trend.of(columns)
    form, line = trend.form(slopes, columns), trend.terms(columns) @ slopes
    np.testing.assert_allclose(form.predict(columns), line, atol=0.01 * np.ptp(line))
    assert form.predict(np.full((4, 1), 1e30)) == form.predict(np.full((4, 1), 1000))


def test_contributions_are_exact_and_location_is_one_of_them(land, model):
    columns = land.columns(model)[:, ::20]
    assert model.input_names == ("height", "idle", "rain", "rock", "location")
    values, base = model.form.explain(columns, model.band_of_column, 5)
    np.testing.assert_allclose(values.sum(axis=0) + base, model.predict(columns), atol=1e-4)
    assert values.std(axis=1).argmin() == 1
    assert list(model.record.importance)[-1] == "idle"


def test_no_direction_shows_in_a_map_made_from_location_alone():
    land = Landscape(80)
    land.layers = {"flat": np.ones((80, 80))}
    land.soc = 3 + 0.5 * land.field(0.1) + 0.2 * land.field(0)
    model = land.train(land.spread(100), cv="holdout")
    surface = model.predict(land.columns(model)).reshape(80, 80)
    # Splits along east and north alone leave the mixed derivative near zero, and the others not.
    along = [np.abs(np.diff(surface, 2, axis)).mean() for axis in (0, 1)]
    assert np.abs(np.diff(np.diff(surface, axis=0))).mean() > 0.5 * max(along)
    assert max(along) < 0.05 * surface.std()


@pytest.mark.parametrize(("rows", "leaves"), [(100, 256), (10_000, 625), (1_000_000, 1024)])
def test_trees_are_bounded_in_size(rows, leaves):
    auto = LEARNERS["auto"]
    assert (
        auto.build(auto.complete({}), np.empty((rows, 1)), 0).get_params()["max_leaf_nodes"]
        == leaves
    )


def skewed(land):
    land.soc = np.minimum(land.soc**3 / 5, 58)


def peat(land):
    land.soc = np.where(
        land.layers["rock"] == 200, np.clip(35 + 8 * land.field(0), 15, 58), land.soc
    )


def zeros(land):
    land.soc = np.maximum(land.soc - 2, 0)


def many_classes(land):
    land.layers["unit"] = np.arange(60)[:, None] // 4 * 15 + np.arange(60) // 4
    land.classes["unit"] = {code: str(code) for code in range(225)}


def more_layers_than_samples(land):
    land.layers |= {f"noise_{number}": land.field(0.01) for number in range(160)}


def degrees_across_the_date_line(land):
    land.grid = GeoBox((60, 60), Affine(0.01, 0, 179.7, 0, -0.01, 66), "EPSG:4326")


@pytest.mark.parametrize(
    "change",
    [skewed, peat, zeros, many_classes, more_layers_than_samples, degrees_across_the_date_line],
)
@pytest.mark.slow
def test_unusual_surveys_give_a_useful_map_and_honest_bounds(change):
    land = Landscape(seed=1)
    change(land)
    model = land.train(land.spread(150), param=FEW, cv="holdout")
    estimate = model.estimate(land.columns(model))
    true = score(land.soc.ravel(), *estimate)
    assert true.r2 > 0.4
    assert 0.85 < true.coverage < 0.98
    assert np.mean(estimate.mean == 0) < np.mean(land.soc == 0) + 0.02


def test_an_inner_fold_by_subtraction_is_kriging_of_its_own_rows():
    (columns, target), known = scattered(90), np.arange(90) % 3 > 0
    columns[:2] = 7
    weights, variogram = np.linspace(0.2, 1, 90), Variogram(300, 0.2, 1)
    whole = Kriging(columns, 2, target, 0).weighted(weights)
    own = Kriging(columns[:, known], 2, target[known], 0).weighted(weights[known])
    ours = whole.from_some(variogram, known, columns[:, ~known])
    np.testing.assert_allclose(ours, own.form(variogram).predict(columns[:, ~known]), atol=1e-3)


def test_knots_are_distinct_places_that_lie_apart():
    places = np.random.default_rng(0).normal(size=(3000, 2)) ** 3
    knots = kriging._knots(places, 0)
    assert len(np.unique(knots, axis=0)) == 512
    theirs = kmeans_plusplus(places, 512, random_state=0, n_local_trials=1)[0]
    ours, theirs = (cdist(places, k, "sqeuclidean").min(axis=1).mean() for k in (knots, theirs))
    assert ours == pytest.approx(theirs, rel=0.2)


def test_the_trees_are_those_of_scikit_learn_s_forest():
    columns, target = scattered(200)
    settings = {"max_features": 0.5, "max_leaf_nodes": 30, "min_samples_leaf": 3}
    theirs = ExtraTreesRegressor(9, random_state=4, **settings).fit(columns.T, target)
    ours = lower(ExtraTrees(9, 4, **settings).fit(columns.T, target))
    np.testing.assert_allclose(ours.predict(columns), theirs.predict(columns.T), atol=1e-5)


def test_folds_share_their_forests_and_that_changes_nothing(land, samples, monkeypatch):
    fits, fit = [], Learner.fit
    monkeypatch.setattr(Learner, "fit", lambda *given: fits.append(1) or fit(*given))
    monkeypatch.setattr(learner, "_MANY_ROWS", 0)
    shared = land.train(samples, param={"n_estimators": 5})
    assert len(fits) == 16
    monkeypatch.setattr(recipe, "SharedFits", lambda: None)
    assert land.train(samples, param={"n_estimators": 5}).id == shared.id
    assert len(fits) == 16 + 31
