"""A result is one typed value: its JSON gives it back, and all its drawings show the same."""

import inspect
import json
import math
import pydoc
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st

import geosoc
from geosoc.core.feedback import Caveat
from geosoc.core.json_values import (
    NOT_THAT_SHAPE,
    derived,
    flattened,
    from_json,
    in_memory,
    optional,
    renamed,
    strict_json,
    to_json,
)
from geosoc.core.result import Manifest
from geosoc.options.docstrings import result_type
from geosoc.options.table import COMMANDS
from geosoc.present.document import DataTable, leaves
from geosoc.present.html import as_html
from geosoc.report.results import read_result
from tests.report.conftest import copy, results  # noqa: F401 (a folder with a result of most kinds)


@dataclass(frozen=True)
class Inner:
    size: int


@dataclass(frozen=True, kw_only=True)
class Outer:
    name: str = renamed("title")
    inner: Inner | None = flattened(None)
    span: tuple[float, float] | None = optional()
    share: float | None = optional()
    files: dict[int, list[Path]]
    model: object = in_memory()

    @derived
    def count(self):
        return len(self.files)


NUMBERS = st.floats(allow_nan=False, allow_infinity=False)
PATHS = st.lists(st.sampled_from([Path("a.tif"), Path("é/b c.csv")]))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.builds(
        Outer,
        name=st.text(),
        inner=st.none() | st.builds(Inner, st.integers()),
        span=st.none() | st.tuples(NUMBERS, NUMBERS),
        share=st.none() | NUMBERS,
        files=st.dictionaries(st.integers(), PATHS, max_size=3),
        model=st.none(),
    )
)
def test_a_typed_value_comes_back_from_its_json(value):
    assert from_json(Outer, json.loads(strict_json(value))) == value


def test_each_declaration_shapes_the_keys():
    value = Outer(name="a", inner=Inner(np.int64(2)), share=math.nan, files={1: []}, model=object())
    stored = {"title": "a", "size": 2, "share": None, "files": {"1": []}, "count": 1}
    assert to_json(value) == stored
    assert math.isnan(from_json(Outer, stored | {"from a later version": 1}).share)
    for damage in ({"title": None}, {"files": []}, {"size": "many"}, {"span": [1]}):
        with pytest.raises(NOT_THAT_SHAPE):
            from_json(Outer, stored | damage)


def test_a_table_is_a_list_of_rows_with_null_for_what_is_missing():
    table = pd.DataFrame({"zone": ["a", "b"], "n": [1, 2], "mean": [np.inf, 0.5]})
    rows = [{"zone": "a", "n": 1, "mean": None}, {"zone": "b", "n": 2, "mean": 0.5}]
    assert json.loads(strict_json(table)) == rows
    pd.testing.assert_frame_equal(from_json(pd.DataFrame, rows), table.replace(np.inf, np.nan))


def test_a_caveat_of_a_version_without_codes_keeps_its_depth():
    old = Caveat.from_json({"about": "depth", "text": "5–15 cm: Few profiles."})
    assert (old.code, old.depth, old.text) == ("", (5, 15), "5–15 cm: Few profiles.")
    assert Caveat.from_json({"about": "map", "text": "Mind: this."}).depth is None
    new = Caveat("few", "depth", "Give `--depth 0-30`.").at((5.0, 15.0))
    back = Caveat.from_json(to_json(new))
    assert (back.code, back.text, back.message) == (
        "few",
        "5–15 cm: Give --depth 0-30.",
        new.message,
    )


@pytest.mark.slow
def test_the_terminal_a_notebook_and_the_report_show_the_same_tables(copy):  # noqa: F811
    model, stack = geosoc.load_model(copy / "soc.geosoc"), copy / "stack.zarr"
    sites = model.training[["longitude", "latitude"]].assign(soc=model.training["observed"])
    soc, later = {"target": "soc", "unit": "percent"}, sites.assign(soc=sites["soc"] * 1.1)
    learners = {"model": "mlr,pls", "select": "none", "folds": 2}
    made = [
        geosoc.zonal(model, copy / "soc.tif", copy / "rocks", zones="rock"),
        geosoc.predict_points(model, sites, copy / "points.csv", stack=stack),
        geosoc.compare_models(sites, stack, copy / "compared", **soc, **learners),
        geosoc.plan_samples(
            output=copy / "sites.gpkg", stack=stack, for_="total", strata="rock", n=9
        ),
        geosoc.estimate(sites, copy / "estimate", **soc),
        geosoc.change(sites, later, copy / "change", **soc, years=5),
    ]
    page = geosoc.make_report(copy, copy / "report.html", overwrite=True).annex

    def rows_of(html):
        rows = BeautifulSoup(html, "html.parser")("tr")
        return [[cell.text.replace("\xa0", " ") for cell in row("td")] for row in rows]

    in_report = rows_of(page.read_text(encoding="utf-8"))
    for result in made:
        stored = read_result(Manifest.read(result.manifest.path))
        assert (stored.as_dict(), stored.summary()) == (result.as_dict(), result.summary())
        lines = [line.split() for line in result.summary().splitlines()]
        in_notebook = rows_of(result._repr_html_())
        tables = [block for block in leaves(result.blocks()) if isinstance(block, DataTable)]
        assert tables
        for style, row in ((table.style, list(row)) for table in tables for row in table.rows):
            assert " ".join(row).split() in lines or style == "record"
            assert row in in_report
            assert row in in_notebook


@pytest.mark.slow
def test_every_result_of_the_demos_comes_back_from_its_json(tmp_path):
    project = geosoc.demo("lowlands", tmp_path / "lowlands")
    made = [project, *(step.result for step in project.steps)]
    assert len({type(result) for result in made}) > 8
    for result in made:
        stored = json.loads(strict_json(result.facts))
        assert to_json(from_json(type(result.facts), stored)) == stored


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_the_type_of_each_result_is_public_and_documented(command):
    for name in result_type(command.group).replace("[", " | ").replace("]", "").split(" | "):
        assert name in geosoc.__all__
        assert issubclass(getattr(geosoc, name), geosoc.Result)
        assert inspect.getdoc(getattr(geosoc, name)).endswith(".")


def test_tab_offers_what_a_user_needs_and_no_internals(results):  # noqa: F811
    model, stack = (
        geosoc.load_model(results / "soc.geosoc"),
        geosoc.open_stack(results / "stack.zarr"),
    )
    assert {"predict", "scores", "training", "record", "summary", "plot"} <= set(dir(model))
    assert not {"form", "encode", "state", "features", "blocks", "area"} & set(dir(model))
    assert not {"bands", "inputs", "masked"} & set(dir(stack))
    for result in (model, stack):
        assert all(hasattr(result, name) for name in dir(result))


def test_a_stack_gives_a_layer_as_xarray_does(results):  # noqa: F811
    stack = geosoc.open_stack(results / "stack.zarr")
    whole = xr.open_zarr(stack.path, consolidated=False, decode_coords="all")
    assert "rock" in stack
    assert list(stack) == list(stack.layers)
    layer = stack["rock"]
    np.testing.assert_array_equal(layer, whole["rock"])
    assert (layer.rio.crs, layer.rio.transform()) == (whole.rio.crs, whole.rio.transform())
    assert geosoc.open_stack(layer.to_dataset()).layers == {"rock": stack.layers["rock"]}
    with pytest.raises(geosoc.GeosocError, match="Did you mean 'rock'"):
        stack["rocks"]


def test_a_caveat_is_printed_once_and_few_samples_get_one(cli, results, tmp_path):  # noqa: F811
    sites = geosoc.load_model(results / "soc.geosoc").training
    text = "the 90 % intervals are expected to hold only about 85 %"
    for count, times in ((12, 1), (19, 0)):
        table = sites[["longitude", "latitude"]].assign(soc=sites["observed"])[:count]
        table.to_csv(tmp_path / "few.csv", index=False)
        options = ["--stack", results / "stack.zarr", "--target", "soc", "--unit", "percent"]
        output = tmp_path / f"{count}.geosoc"
        done = cli("train", tmp_path / "few.csv", *options, "--model", "mlr", "-o", output)
        assert " ".join(done.output.split()).count(text) == times
        assert " ".join(cli("info", output).stdout.split()).count(text) == times


def test_a_user_s_own_text_is_never_taken_for_a_mark(results, tmp_path):  # noqa: F811
    table = pd.DataFrame({"longitude": [5.0], "latitude": [52.0], "soc": [1.0]})
    with pytest.raises(geosoc.GeosocError, match="'a `--depth` b'"):
        geosoc.read_samples(table, target="a `--depth` b", unit="percent")
    zone = DataTable("", ["Zone"], [["`--depth` {x}"]])
    assert BeautifulSoup(as_html([zone]), "html.parser").td.text == "`--depth` {x}"


@pytest.mark.parametrize("given", [{"detect": 5}, {"detect": 5, "sd": -1}])
def test_an_option_is_spelt_as_its_own_command_takes_it(results, given):  # noqa: F811
    with pytest.raises(geosoc.GeosocError, match=r"sd=(?!True)"):
        geosoc.plan_samples(stack=results / "stack.zarr", for_="total", **given)


def test_help_of_a_class_and_repr_are_short(results):  # noqa: F811
    shown = pydoc.render_doc(geosoc.Model, renderer=pydoc.plaintext)
    assert "predict(" in shown
    assert not re.search(r"\b(encode|state|blocks|stored_as)\(", shown)
    zones = geosoc.zonal(results / "soc.geosoc", results / "soc.tif")
    assert repr(zones) == "<ZonalStatistics>"
    assert list(geosoc.open_stack(results / "stack.zarr")[["rock"]]) == ["rock"]
