"""``check-samples``, and the covariates of ``read_samples``."""

import json

import numpy as np
import pandas as pd
import pytest

import geosoc
from geosoc.samples.figures import oddness
from geosoc.samples.spline import Horizons
from tests.samples.surveys import GRID, horizons, memory_stack
from tests.support import write_raster

OPTIONS = ["--target", "soc", "--unit", "percent", "--depth", "0-30"]
EAST = np.tile(np.arange(20, dtype="f4"), (10, 1))


@pytest.fixture
def table():
    pits = ([(0, 10, 1.5 * soc, 10), (10, 30, 0.75 * soc, 40)] for soc in (1, 2, 3, np.nan))
    found = horizons(*pits, columns=["soc", "clay"])
    return found.assign(lon=15.02 + found.index // 2 * 0.03, owner="=Ann", code="007")


def test_it_shows_how_a_table_is_read(table, cli, tmp_path):
    table.to_csv(tmp_path / "s.csv", index=False)
    geosoc.build_stack(tmp_path / "s.zarr", layer=write_raster(tmp_path / "east.tif", EAST, GRID))
    given = [tmp_path / "s.csv", *OPTIONS, "--stack", tmp_path / "s.zarr", "-o", tmp_path / "out"]
    found = json.loads(cli("check-samples", *given, "--json").stdout)
    assert found["questions"] == []
    assert found["columns"] == {
        **{"profile": "id", "lon": "x", "lat": "y", "top": "top", "bottom": "bottom"},
        **{"soc": "target", "clay": "not used", "owner": "not used", "code": "not used"},
    }
    assert [found[what] for what in ("sites", "visits", "cores", "layers")] == [3, 3, 3, 6]
    assert sum(found["left_out"].values()) == 3
    written = pd.read_csv(tmp_path / "out" / "samples.csv", dtype={"code": str})
    assert written[["soc", "east", "clay"]].to_numpy() == pytest.approx(
        np.array([[1, 1, 30], [2, 3, 30], [3, 6, 30]])
    )
    assert written.loc[0, ["id", "longitude", "owner", "code"]].tolist() == [
        "P1",
        15.02,
        "'=Ann",
        "007",
    ]
    assert {path.stem for path in (tmp_path / "out").glob("*.png")} == {
        "places",
        "distribution",
        "profiles",
    }


def test_its_questions_are_those_of_train_and_each_answer_serves(table, cli, tmp_path):
    table.assign(soc=10 * table.soc).to_csv(path := tmp_path / "s.csv", index=False)
    given = ["check-samples", path, *OPTIONS[:2], *OPTIONS[4:], "-o", tmp_path / "out", "--json"]
    [question] = json.loads(cli(*given, "--unit", "percent", fails=True).stdout)["questions"]
    assert not (tmp_path / "out" / "samples.csv").exists()
    for choice in question["choices"]:
        unit = [] if choice["replaces"] else ["--unit", "percent"]
        assert not json.loads(cli(*given, *unit, *choice["arguments"], "--overwrite").stdout)[
            "questions"
        ]
    asked = cli("estimate", path, *OPTIONS, "-o", tmp_path / "e", "--json", fails=True)
    assert json.loads(asked.stdout)["questions"] == [question]


def test_read_samples_gives_covariates_and_keeps_other_columns(table):
    stack = memory_stack(east=np.where(EAST == 6, np.nan, EAST), clay=5)
    frame = geosoc.read_samples(table, stack=stack, target="soc", unit="percent", depth="0-30")
    np.testing.assert_array_equal(frame["east"], [1, 3, np.nan])
    assert frame.loc[0, ["clay", "clay_input", "owner"]].tolist() == [5, 30, "=Ann"]


def test_the_oddest_profile_comes_first():
    values = np.tile([3.0, 1.5, 0.6], 30) * np.random.default_rng(0).normal(1, 0.1, 90)
    values[7 * 3 + 2] = 9
    ends = np.tile([0, 10, 30], 30), np.tile([10, 30, 60], 30)
    assert oddness(Horizons(np.arange(30).repeat(3), *ends, values)).idxmax() == 7
