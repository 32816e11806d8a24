"""Cubist's rules against its own predict, and the inputs that trouble the library."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from geosoc import GeosocError
from geosoc.forms.lowering import lower
from geosoc.forms.lowering.cubist import SafeCubist
from tests.forms.cases import columns_of, survey

Cubist = pytest.importorskip("cubist").Cubist
pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")

TABLE, SOC = survey()
UNSEEN = np.vstack([survey(300, 1)[0], 4 * TABLE[:20], -4 * TABLE[:20]])


def around_cuts(rules):
    """Rows with values exactly on cuts, and one float32 step to either side."""
    random, columns = np.random.default_rng(0), columns_of(TABLE)
    tests = np.isfinite(rules.up_to)
    for column in np.unique(rules.column[tests]):
        on = random.choice(rules.up_to[tests & (rules.column == column)], len(TABLE))
        steps = [on, np.nextafter(on, np.inf), np.nextafter(on, -np.inf)]
        columns[column] = np.choose(random.integers(3, size=len(on)), steps)
    # Cubist reads the steps beside zero as missing.
    return np.where(np.abs(columns) < 1e-30, 0, columns).T.astype(float)


@pytest.mark.parametrize(
    ("settings", "target"),
    [
        ({"n_committees": 1}, SOC),
        ({"n_committees": 10, "unbiased": True}, SOC),
        ({"n_committees": 20, "n_rules": 2}, 10 * SOC),
        ({"n_committees": 3, "extrapolation": 1.0}, SOC),
        ({"n_committees": 3, "extrapolation": 1.0}, -SOC),
        ({"n_committees": 3, "extrapolation": 0.0}, np.log(SOC)),
    ],
)
def test_rules_equal_cubist_even_on_cuts_and_beyond_the_samples(settings, target):
    model = Cubist(**settings, random_state=0).fit(TABLE, target)
    rules = lower(model)
    for table in UNSEEN, around_cuts(rules):
        assert_allclose(rules.predict(table.T), model.predict(table), 0, 2e-5 * target.std())


def test_rules_equal_cubist_after_a_change_of_units():
    model = SafeCubist(n_committees=5, random_state=0).fit(TABLE, SOC)
    assert (model.shift != 0).any() and (model.scale != 1).any()
    rules = lower(model)
    for table in UNSEEN, around_cuts(rules):
        expected = model.cubist.predict(model.transform(table))
        assert_allclose(rules.predict(table.T), expected, 0, 2e-5 * SOC.std())


@pytest.mark.parametrize(("size", "offset"), [(1, 0), (1e-4, 0), (1e-12, 0), (1e30, 0), (100, 5e6)])
def test_cubist_finds_a_slope_in_any_unit(size, offset):
    plain = np.random.default_rng(0).normal(size=(100, 2))
    table, target = np.float32(plain * size + offset), 5 + plain @ [1, 0.5]
    rules = lower(SafeCubist(n_committees=1).fit(table.astype(float), target))
    assert np.std(rules.predict(table.T) - target) < 0.02


def test_neighbours_are_refused():
    with pytest.raises(GeosocError, match="neighbors=3"):
        lower(Cubist(neighbors=3).fit(TABLE, SOC))


def fit_awkward_tables(count):
    """Fit as ``train`` does, many times in one process: a second fault is what crashes Cubist."""
    from geosoc.learning.learners import LEARNERS

    for seed in range(count):
        random = np.random.default_rng(seed)
        plain = random.normal(size=(3, random.choice([2, 3, 10, 60])))
        first = np.arange(plain.shape[1]) == 0
        decaying = 10.0 ** -random.integers(0, 60, plain.shape[1])
        kinds = [plain[0], 3e38 * np.tanh(plain[1]), 1e-41 * plain[1], decaying, plain[2] > 1]
        kinds += [np.where(first, -3.4e38, plain[2]), 5e6 + plain[2], 0 * decaying + 3e38]
        columns = np.float32(random.choice(kinds, random.integers(1, 6)))
        target = random.choice([np.exp(plain[0]), 5.0 * first, decaying, 3 + 1e-9 * plain[1]])
        settings = {"n_committees": int(random.choice([1, 5])), "unbiased": bool(seed % 2)}
        assert np.isfinite(
            LEARNERS["cubist"].fit(columns, target, settings, 0).predict(columns)
        ).all()


@pytest.mark.slow
def test_no_table_crashes_or_hangs_the_interpreter():
    code = "from tests.forms.test_cubist import fit_awkward_tables as fit; fit(100)"
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", code], cwd=root, capture_output=True, timeout=600)
    assert done.returncode == 0, done.stderr.decode()
