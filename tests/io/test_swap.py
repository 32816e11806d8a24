"""Outputs change places all together, whatever interrupts them."""

import os
import subprocess
import sys

import numpy as np
import pytest
import rasterio
import rasterio.shutil

import geosoc
from geosoc import GeosocError
from geosoc.core.result import Manifest
from geosoc.io import swap
from geosoc.io.outputs import staged, staged_folder
from tests.maps.plain import plain_model, plain_stack

OLD, NEW = {"a": "old", "b": "old", "sub/c": "old"}, {"a": "new", "sub/c": "new", "d": "new"}
KILLED = 9
WRITER = f"""
import os, sys
from pathlib import Path
from geosoc.io.outputs import staged, staged_folder

home, kind, left, rename = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]), os.replace

def replace(source, target):
    global left
    if source != target and (left := left - 1) < 0:
        os._exit({KILLED})
    rename(source, target)

os.replace = replace
files, folder = staged(home / "a", overwrite=True), staged_folder(home, "test", overwrite=True)
with files if kind == "files" else folder as stage:
    for name, text in {NEW}.items():
        stage.draft(home / name).write_text(text)
"""


def write(home, kind, texts, overwrite=True):
    files = staged(home / "a", overwrite=overwrite)
    with files if kind == "files" else staged_folder(home, "test", overwrite=overwrite) as stage:
        for name, text in texts.items():
            stage.draft(home / name).write_text(text)


def contents(home):
    names = [name for name in OLD | NEW if (home / name).exists()]
    return {name: (home / name).read_text() for name in names}


def kill(home, kind, renames):
    """Whether a run was killed after so many renames, and did not finish before."""
    done = subprocess.run([sys.executable, "-c", WRITER, home, kind, str(renames)])
    assert done.returncode in (0, KILLED)
    return done.returncode == KILLED


@pytest.mark.parametrize("kind", ["files", "folder"])
@pytest.mark.parametrize("earlier", [OLD, {}])
@pytest.mark.slow
def test_after_a_kill_at_any_rename_the_next_run_undoes_the_swap(tmp_path, kind, earlier):
    for renames in range(99):
        home = tmp_path / str(renames)
        if earlier:
            write(home, kind, earlier)
        if not kill(home, kind, renames):
            break
        assert "a" not in contents(home) or contents(home) in (earlier, NEW)
        if renames % 2:
            swap.recover(home / "a")
            assert contents(home) == earlier
        write(home, kind, NEW, overwrite=bool(earlier))
        assert contents(home) == NEW
        assert not list(home.glob(".*.partial"))
    assert renames == len(NEW) + 1 + (len(OLD) + 1 if earlier else 0)
    assert contents(home) == NEW


def test_a_kill_while_undoing_loses_nothing(tmp_path):
    write(tmp_path, "files", OLD)
    assert kill(tmp_path, "files", 7)
    for _ in range(3):
        assert kill(tmp_path, "files", 1)
    swap.recover(tmp_path)
    assert contents(tmp_path) == OLD


def test_a_file_that_the_user_saved_after_the_kill_stays(tmp_path):
    assert kill(tmp_path, "files", 3)
    (tmp_path / "d").write_text("field notes")
    swap.recover(tmp_path)
    assert contents(tmp_path) == {"d": "field notes"}


@pytest.fixture
def held(monkeypatch):
    """For each name, how many more renames fail as they do on Windows while a file is open."""
    counts, rename = {}, os.replace

    def replace(source, target):
        if counts.get(name := os.path.basename(source)):  # noqa: PTH119
            counts[name] -= 1
            raise PermissionError(13, "Access is denied")
        rename(source, target)

    monkeypatch.setattr(os, "replace", replace)
    monkeypatch.setattr(swap.time, "sleep", lambda seconds: None)
    return counts


def test_an_open_file_stops_the_run_before_any_work(tmp_path, held):
    write(tmp_path, "files", OLD)
    held["b"] = 99
    with (
        pytest.raises(GeosocError, match=r"b' .*close it"),
        staged(tmp_path / "a", overwrite=True),
    ):
        pytest.fail("The work began.")
    assert contents(tmp_path) == OLD


def test_a_file_that_is_opened_during_the_run_changes_nothing(tmp_path, held):
    write(tmp_path, "folder", OLD)
    held["d"] = 99
    with pytest.raises(GeosocError, match="nothing was changed"):
        write(tmp_path, "folder", NEW)
    assert contents(tmp_path) == OLD


def test_a_virus_scanner_is_waited_for(tmp_path, held):
    held["d"] = 4
    write(tmp_path, "files", NEW)
    assert contents(tmp_path) == NEW


@pytest.mark.parametrize("driver", ["GTiff", "COG"])
def test_a_clip_of_a_map_is_the_users_and_a_copy_is_not(tmp_path, driver):
    model, soc, clip = plain_model(), tmp_path / "soc.tif", tmp_path / "clip.tif"
    geosoc.predict_map(model, plain_stack(), soc, mean_only=True)
    with rasterio.open(soc) as whole, rasterio.MemoryFile() as memory:
        with memory.open(**whole.meta | {"width": 3, "height": 3}) as part:
            part.write(np.ones((1, 3, 3), "float32"))
            part.update_tags(**whole.tags())
        rasterio.shutil.copy(memory.name, clip, driver=driver)
    with pytest.raises(GeosocError, match="did not make it"):
        geosoc.predict_map(model, plain_stack(), clip, overwrite=True)
    clip.write_bytes(soc.read_bytes())
    maps = geosoc.predict_map(model, plain_stack(), clip, overwrite=True)
    stored = Manifest.beside(clip)
    assert (stored.kind, stored.model_id, stored.output) == ("predict-map", model.id, maps.output)
    assert set(stored.paths) == set(tmp_path.glob("clip*"))
