"""The error that stocks share from densities that were not measured, against a known truth."""

import numpy as np
import pytest

from tests.samples.surveys import horizons, read, sites

STOCK = {"stock": True, "depth": "0-30", "confirm": ["density"]}


def adams(carbon, mineral=1.64):
    return 100 / (1.724 * carbon / 0.244 + (100 - 1.724 * carbon) / mineral)


def error_of(table, **options):
    return read(table, **STOCK | {"bulk_density": "bd"} | options).facts.density_error


def test_measured_densities_add_no_error():
    carbon = np.linspace(1, 4, 40)
    assert vars(error_of(sites(soc=carbon, bd=np.linspace(1.5, 1, 40)))) == {
        "relative_error": 0,
        "unmeasured_share": 0,
        "checked_share": 0,
    }


def test_unchecked_densities_count_by_their_share_of_the_stock_within_the_depth():
    table = horizons(*[[(0, 20, 2, 1.2), (20, 90, 1, np.nan)]] * 3, columns=("soc", "bd"))
    filled = 10 * adams(1)
    found = error_of(table, blank_density="missing")
    assert found.unmeasured_share == pytest.approx(filled / (filled + 20 * 2 * 1.2))
    assert found.relative_error == pytest.approx(0.12 * found.unmeasured_share)


def test_a_constant_is_more_doubtful_in_peat():
    mineral, peat = (sites(soc=np.linspace(1, 1.01, 9) * level) for level in (2, 7))
    assert error_of(mineral, bulk_density=adams(2)).relative_error == pytest.approx(0.12, 0.01)
    expected = np.hypot(0.12, adams(7) / adams(2) - 1)
    assert error_of(peat, bulk_density=adams(2)).relative_error == pytest.approx(expected, 0.01)


def test_a_known_bias_is_found():
    carbon = np.repeat(np.linspace(1, 4, 60), 2)
    is_gap = np.arange(120) % 2 == 1
    table = sites(soc=carbon, bd=np.where(is_gap, np.nan, 0.8 * adams(carbon)))
    found = error_of(table, pedotransfer="adams")
    assert found.relative_error == pytest.approx(0.2 / 1.8, 1e-3)
    assert found.checked_share == pytest.approx(found.unmeasured_share)


def test_soil_richer_than_any_that_was_measured_is_not_checked():
    carbon = np.append(np.linspace(1, 2, 60), np.linspace(4, 6, 60))
    found = error_of(sites(soc=carbon, bd=np.where(carbon < 3, adams(carbon), np.nan)))
    assert found.checked_share == 0
    assert found.relative_error == pytest.approx(0.12 * found.unmeasured_share)


@pytest.mark.parametrize("measured", [0, 40])
@pytest.mark.slow
def test_intervals_hold_the_true_stock_of_simulated_surveys(measured):
    """Each survey's densities lie off the function by a factor of its own, and scatter."""
    random, scores = np.random.default_rng(0), []
    for _ in range(80):
        carbon = random.lognormal(0.7, 0.3, 160)
        density = adams(carbon, 1.64) * random.normal(1, 0.12) * random.normal(1, 0.1, 160)
        table = sites(soc=carbon, bd=np.where(np.arange(160) < measured, density, np.nan))
        samples = read(table, **STOCK, bulk_density="bd" if measured else "pedotransfer")
        off = np.mean(carbon * density * 30) / samples.values.mean() - 1
        scores.append(off / samples.facts.density_error.relative_error)
    assert 0.83 <= np.mean(np.abs(scores) < 1.645) <= 0.99
    assert 0.65 < np.sqrt(np.mean(np.square(scores))) < 1.2
