"""One folder and one entry in the registry make a command of every front end."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from bs4 import BeautifulSoup

import geosoc
from qgis_plugin.geosoc_qgis.table import Table
from tests.support import utm_grid, write_raster

ENTRY = """
from geosoc.commands.count_pixels.options import CountPixelsOptions
count_pixels = command("count-pixels", CountPixelsOptions, "count_pixels")
"""
PROJECT = """
[build-stack]
layer = ["rain.tif"]
[count-pixels]
least = 4
[report]
"""
IN_PYTHON = """
import inspect, json, geosoc
from geosoc_cli.dialogs import described
found = geosoc.count_pixels("results/stack.zarr", "own", least=9)
shown = [found.counts, inspect.getdoc(geosoc.count_pixels), found._repr_html_(), described()]
print(json.dumps(shown))
"""


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    """Runs Python on a copy of geosoc with the toy command, in a project that has run."""
    home = tmp_path_factory.mktemp("extended")
    package = shutil.copytree(Path(geosoc.__file__).parent, home / "source" / "geosoc")
    shutil.copytree(Path(__file__).with_name("toy_command"), package / "commands" / "count_pixels")
    with (package / "registry.py").open("a", encoding="utf-8") as registry:
        registry.write(ENTRY)
    write_raster(home / "rain.tif", np.arange(1.0, 13).reshape(3, 4), utm_grid(3, 4))
    (home / "project.toml").write_text(PROJECT, encoding="utf-8")
    path = os.pathsep.join(filter(None, [str(package.parent), os.environ.get("PYTHONPATH")]))

    def run(*words):
        done = subprocess.run(
            [sys.executable, *words],
            cwd=home,
            env=os.environ | {"PYTHONPATH": path, "PYTHONUTF8": "1"},
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == 0, done.stderr
        return done

    run.home, run.project = home, run("-m", "geosoc_cli", "run", "project.toml")
    return run


@pytest.mark.slow
def test_it_is_a_step_of_a_project_and_a_section_of_its_report(extended):
    assert "Pixels that equal 'least' are not counted." in extended.project.stderr
    stored = json.loads((extended.home / "results/counts/counts.json").read_bytes())
    assert stored["counts"] == {"rain": 8}
    page = BeautifulSoup((extended.home / "results/report_annex.html").read_bytes(), "html.parser")
    [section] = (one for one in page("section") if one.h2 and "Pixel counts" in one.h2.text)
    assert [cell.text for cell in section("td")] == ["rain", "8"]
    assert "are not counted" in section.ul.text


def test_it_is_in_the_command_line(extended):
    assert "count-pixels" in extended("-m", "geosoc_cli", "--help").stdout
    words = ["count-pixels", "--stack", "results/stack.zarr", "--least", "10", "-o", "typed"]
    done = extended("-m", "geosoc_cli", *words)
    assert done.stdout.splitlines() == ["Pixels above 10.", "Layer  Pixels", "rain        2"]
    assert done.stderr == "Note: Pixels that equal --least are not counted.\n"


def test_it_is_in_python_a_notebook_and_the_plugin_s_table(extended):
    done = extended("-c", IN_PYTHON)
    counts, help, html, table = json.loads(done.stdout)
    assert counts == {"rain": 3}
    assert "equal least= are" in done.stderr
    assert "least : float, default 0" in help
    assert [cell.text for cell in BeautifulSoup(html, "html.parser")("td")] == ["rain", "3"]
    dialog = Table.parse(json.dumps(table)).commands["count-pixels"]
    assert (dialog.subject, dialog.options["least"].kind) == ("stacks", "number")
