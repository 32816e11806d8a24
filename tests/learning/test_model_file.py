import io
import json
import subprocess
import sys
import zipfile
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest

from geosoc import GeosocError, load_model, save_model
from geosoc.core import limits
from geosoc.core.json_values import strict_json
from geosoc.io.archive import VERSION
from geosoc.learning.learners import installed
from tests.support import places

MANIFEST = "manifest.json"
ODD = [
    None,
    True,
    -1,
    0,
    3,
    2**70,
    1e308,
    float("nan"),
    "",
    "x",
    [],
    [[]],
    [-1, 2**40],
    {},
    {"a": 1},
]


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewritten(members, path, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def is_refused(path):
    """Whether the file is refused by name. If not, all that commands do with a model must work."""
    try:
        model = load_model(path)
    except GeosocError as error:
        assert path.name in str(error)
        return True
    columns = model.training_columns()
    assert not np.isnan(model.estimate(columns)).any()
    assert len(model.applicability(columns)) == len(model.training)
    assert model.summary() and strict_json(model.as_dict())
    if model.form.explains_exactly(model.band_of_column):
        model.form.explain(columns[:, :2], model.band_of_column, len(model.input_names))
    return False


@pytest.fixture(
    scope="module",
    params=[
        "auto",
        *(pytest.param(n, marks=pytest.mark.slow) for n in installed(["cubist", "pls"])),
    ],
)
def small(request, land, samples, tmp_path_factory):
    path = tmp_path_factory.mktemp("small") / "small.geosoc"
    param = {"auto": {"n_estimators": 2}, "cubist": {"n_committees": 2}}.get(request.param)
    land.train(samples[:30], path, model=request.param, param=param, depth="0-30", cv="holdout")
    return path


def test_a_file_holds_json_and_plain_arrays_and_saves_again_unchanged(saved, tmp_path):
    members = members_of(saved / "soc.geosoc")
    manifest = json.loads(members.pop(MANIFEST), parse_constant=pytest.fail)
    assert manifest["target"] == {
        "name": "soc",
        "unit": "percent",
        "depth": [0, 30],
        "property": "soc",
    }
    assert manifest["record"]["settings"]["seed"] == 0
    assert "scikit-learn" in manifest["record"]["versions"]
    assert all(np.load(io.BytesIO(data)).dtype.kind in "iuf" for data in members.values())
    save_model(load_model(saved / "soc.geosoc"), tmp_path / "again.geosoc")
    assert members_of(tmp_path / "again.geosoc") == members_of(saved / "soc.geosoc")


def test_only_the_columns_that_were_used_are_shared(land, samples, tmp_path):
    model = land.train(samples.assign(farmer="Ngozi"), tmp_path / "m.geosoc", model="mlr")
    stored = b"".join(members_of(tmp_path / "m.geosoc").values())
    assert b"Ngozi" not in stored and b"farmer" not in stored
    assert "holds the samples' locations" in model.summary()


@pytest.mark.slow
def test_predicting_imports_no_learning_library(saved):
    script = (
        "import sys, geosoc\n"
        "geosoc.predict_points('soc.geosoc', 'samples.csv', stack='stack.zarr', crs=32633)\n"
        "print({'sklearn', 'xgboost', 'cubist', 'optuna', 'boruta'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=saved, capture_output=True, check=True
    )
    assert done.stdout.strip() == b"set()"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": VERSION + 1}, f"format version {VERSION + 1}.*Upgrade geosoc"),
        ({"kind": "spectra"}, "is a spectra model"),
        ({"format": "other"}, "not a geosoc model"),
    ],
)
def test_a_newer_or_another_kind_of_model_is_refused_by_name(change, words, saved, tmp_path):
    members = members_of(saved / "soc.geosoc")
    members[MANIFEST] = json.dumps(json.loads(members[MANIFEST]) | change)
    with pytest.raises(GeosocError, match=words):
        load_model(rewritten(members, tmp_path / "m.geosoc"))


@pytest.mark.parametrize("limit", ["MODEL_BYTES", "MANIFEST_BYTES"])
def test_a_file_that_unpacks_beyond_a_limit_is_refused(limit, saved, monkeypatch):
    monkeypatch.setattr(limits, limit, 1000)
    with pytest.raises(GeosocError, match=r"soc\.geosoc.*the limit is 1,000"):
        load_model(saved / "soc.geosoc")


def test_a_model_too_large_to_open_is_not_written(model, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MODEL_BYTES", 1000)
    with pytest.raises(GeosocError, match="the limit is 1,000"):
        save_model(model, tmp_path / "m.geosoc")
    assert not list(tmp_path.iterdir())


def test_pickles_false_sizes_and_deep_nesting_are_refused(saved, tmp_path):
    members, claim = members_of(saved / "soc.geosoc"), io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    np.lib.format.write_array_header_1_0(claim, header)
    for change in (
        {"arrays/0.npy": npy(np.array([print], object))},
        {"arrays/0.npy": claim.getvalue()},
        {MANIFEST: "[" * 100_000},
    ):
        assert is_refused(rewritten(members | change, tmp_path / "m.geosoc"))
    assert is_refused(rewritten(members, tmp_path / "m.geosoc", zipfile.ZIP_BZIP2))


def test_a_file_that_is_no_model_gets_one_message(cli, saved, tmp_path):
    (tmp_path / "empty.geosoc").touch()
    for path in (tmp_path / "empty.geosoc", saved / "samples.csv", saved / "stack.zarr"):
        words = ["predict", path, saved / "samples.csv", "-o", tmp_path / "out.csv"]
        assert path.name in cli(*words, fails=True).stderr


def test_damaged_bytes_are_refused_or_change_nothing(small, tmp_path):
    whole, random, path = small.read_bytes(), np.random.default_rng(0), tmp_path / "m.geosoc"
    for at in random.integers(0, len(whole), 150):
        path.write_bytes(whole[:at])
        assert is_refused(path)
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        if not is_refused(path):
            save_model(load_model(path), path)
            assert members_of(path) == members_of(small)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_any_edit_of_the_manifest_is_refused_or_usable(small, tmp_path):
    members, random, outcomes = members_of(small), np.random.default_rng(0), set()
    for *parents, key in list(places(json.loads(members[MANIFEST]))) * 2:
        manifest, pick = json.loads(members[MANIFEST]), random.integers(len(ODD) + 1)
        holder = reduce(getitem, parents, manifest)
        if pick == len(ODD):
            del holder[key]
        else:
            holder[key] = ODD[pick]
        edited = members | {MANIFEST: json.dumps(manifest)}
        outcomes.add(is_refused(rewritten(edited, tmp_path / "m.geosoc")))
    assert outcomes == {True, False}


def spoiled(array, random):
    """The array in other shapes and types, and with single wild values."""
    yield from (array[:0], array[:-1], array[None], array[::-1], array.astype(bool))
    for wild in (-1, -2, 64, 2**31 - 1, 2**40, np.nan, np.inf, 1e300):
        copy = array.astype(np.result_type(array, np.array(wild)))
        copy.flat[random.integers(array.size)] = wild
        yield copy


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_any_edit_of_an_array_is_refused_or_usable(small, tmp_path):
    members, random, outcomes = members_of(small), np.random.default_rng(0), set()
    for name in sorted(set(members) - {MANIFEST}):
        for array in spoiled(np.load(io.BytesIO(members[name])), random):
            edited = members | {name: npy(array)}
            outcomes.add(is_refused(rewritten(edited, tmp_path / "m.geosoc")))
    assert outcomes == {True, False}


def test_a_model_knows_its_file(saved, land, samples, tmp_path):
    assert load_model(saved / "soc.geosoc").output == saved / "soc.geosoc"
    model = land.train(samples, model="mlr")
    assert model.output is None
    save_model(model, tmp_path / "m.geosoc")
    assert model.output == load_model(tmp_path / "m.geosoc").output == tmp_path / "m.geosoc"


def test_a_failed_save_leaves_the_earlier_file_whole(model, tmp_path, monkeypatch):
    save_model(load_model(model.output), path := tmp_path / "m.geosoc")
    before, write = path.read_bytes(), Path.write_bytes

    def fill_the_disk(file, data):
        write(file, data[:100])
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        save_model(model, path)
    assert path.read_bytes() == before


def test_an_id_covers_the_target_the_folds_and_the_intervals(land, samples):
    usual = {"model": "mlr", "depth": "0-30", "cv": "random"}
    changes = [{}, {"depth": "0-100"}, {"cv": "holdout"}, {"seed": 1}]
    first, *others = (land.train(samples, **usual | change) for change in changes)
    assert all(other.sites["fitted"].equals(first.sites["fitted"]) for other in others)
    assert len({model.id for model in (first, *others)}) == len(changes)
    assert land.train(samples, **usual).id == first.id


def test_what_training_warned_of_is_stored_with_the_model(land, samples, tmp_path):
    table = samples.rename(columns={"soc": "humus"})
    land.train(
        table, tmp_path / "m.geosoc", model="mlr", target="humus", screen_sd=1, confirm="carbon"
    )
    model = load_model(tmp_path / "m.geosoc")
    doubt, screen = model.caveats
    assert "Answered: It is carbon" in doubt.text and "Answered: It is carbon" in model.summary()
    assert screen.about == "scores" and "beyond ±1 SD" in screen.text
    assert model.record.pixel_metres == pytest.approx(100, 0.01)
