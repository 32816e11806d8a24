"""The test of skill and the scores' intervals, against SciPy and against known truths."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarks.accuracy_simulated import Landscape
from geosoc.core.json_values import from_json, to_json
from geosoc.learning.folds import Folds
from geosoc.learning.significance import r2_bounds, rmse_bounds, smaller_errors_p
from geosoc.learning.validation import Validation, ValidationSummary
from geosoc.present.scores import certainty


def draw(random, count):
    """Skewed observations, and their true conditional means."""
    signal, noise = random.normal(0, 0.4, (2, count))
    return np.exp(signal + noise), np.exp(signal + 0.08)


def validation(observed, predicted, groups=None):
    count = len(observed)
    groups = np.arange(count) if groups is None else groups
    folds = Folds(np.zeros(count, int), ("1",), groups, "a test")
    mean = np.full(count, observed.mean())
    return Validation(observed, predicted, predicted - 1, predicted + 1, mean, folds)


def test_with_one_sample_for_each_site_it_is_scipy_s_paired_t_test():
    own, rival = np.random.default_rng(0).normal(0, [[1], [1.3]], (2, 40))
    expected = stats.ttest_rel(own**2, rival**2, alternative="less").pvalue
    assert smaller_errors_p(own, rival, np.arange(40)) == pytest.approx(expected)


def test_repeated_cores_of_a_site_add_no_certainty():
    observed, predicted = draw(np.random.default_rng(1), 12)
    once = validation(observed, predicted)
    repeated = observed.repeat(20), predicted.repeat(20)
    sites = validation(*repeated, np.arange(12).repeat(20))
    assert sites.skill_p == pytest.approx(once.skill_p)
    assert sites.rmse_interval == pytest.approx(once.rmse_interval)
    assert sites.r2_interval == pytest.approx(once.r2_interval)
    assert not sites.has_skill and sites.summarised().is_inconclusive
    assert "could be chance" in sites.verdict()
    assert validation(*repeated).has_skill


def test_a_gain_that_is_certain_but_tiny_is_no_skill():
    signal, noise = np.random.default_rng(0).normal(0, [[0.15], [1]], (2, 20_000))
    found = validation(signal + noise, signal)
    assert found.skill_p < 0.001
    assert not found.has_skill and not found.summarised().is_inconclusive


@pytest.mark.parametrize(("count", "least"), [(25, 0.8), (150, 0.86)])
def test_the_intervals_hold_the_true_scores(count, least):
    variance, mse = np.exp(0.32) * np.expm1(0.32), np.exp(0.48) * np.expm1(0.16)
    random, groups, held = np.random.default_rng(0), np.arange(count), []
    for _ in range(1000):
        observed, predicted = draw(random, count)
        low, high = rmse_bounds(predicted - observed, groups)
        worst, best = r2_bounds(observed, predicted, groups)
        held.append([low < mse**0.5 < high, worst < 1 - mse / variance < best])
    assert all(least <= share <= 0.94 for share in np.mean(held, axis=0))


@pytest.mark.parametrize(
    ("observed", "predicted"),
    [([1.0], [2.0]), ([1.0, 2], [2.0, 2]), (range(9), range(9)), ([1] * 9, [2] * 9)],
)
def test_too_few_samples_or_no_variation_give_no_interval(observed, predicted):
    found = validation(np.array(observed, float), np.array(predicted, float)).summarised()
    assert found.r2_interval is None and 0 <= found.skill_p <= 1
    assert not certainty(found, "percent")


def test_a_summary_of_an_earlier_release_claims_no_test():
    summary = validation(*draw(np.random.default_rng(0), 100)).summarised()
    old = replace(summary, rmse_interval=None, r2_interval=None, skill_p=None)
    assert "skill_p" not in to_json(old)
    assert certainty(summary, "percent")
    assert not certainty(from_json(ValidationSummary, to_json(old)), "percent")


@pytest.mark.parametrize(
    ("learner", "shuffles"),
    [
        ("mlr", 20),
        pytest.param("mlr", 200, marks=pytest.mark.slow),
        pytest.param("auto", 200, marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_at_most_one_in_twenty_shuffles_of_25_cores_has_skill(learner, shuffles):
    found = 0
    for seed in range(shuffles):
        land = Landscape(side=30, seed=seed)
        cores = land.spread(25)
        cores["soc"] = land.random.permutation(cores["soc"])
        found += land.train(cores, model=learner, workers=1).validation.has_skill
    assert found <= shuffles / 20
