"""The published networks: the CNN, the 1B-CNN and the 3B-CNN."""

import logging
import re
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from geosoc import (
    Compute,
    GeosocError,
    compare_bands,
    compare_sources,
    explain_spectra,
    load_spectral_model,
    predict_spectra,
    train_spectra,
)
from geosoc.spectra.methods import METHODS
from geosoc.spectra.networks import Schedule
from tests.spectra.libraries import SOC, library, with_photos

torch = pytest.importorskip("torch")

from geosoc.spectra.architectures import outer_product, unfilled  # noqa: E402
from geosoc.spectra.network_training import Training  # noqa: E402

BRIEF = {"cv": "holdout", "param": {"epochs": 25, "batch": 16}, **SOC}


def cnn_layout(views, bands):
    defaults = {name: known.default for name, known in METHODS["cnn"].network.items()}
    return METHODS["cnn"].layout([[views, bands]], defaults)


def on_noise(epochs, patience, rate=1e-3):
    random = np.random.default_rng(0)
    spectra, target = random.standard_normal((60, 1, 12)), 5 + random.standard_normal(60)
    schedule = Schedule(epochs, patience, rate, 20, False)
    training = Training(cnn_layout(1, 12), schedule, [spectra], target, np.arange(40), 0, "cpu")
    return training, spectra, target


def test_the_layers_are_the_published_ones():
    def shapes(layout):
        return [tuple(w.shape) for n, w in unfilled(layout).named_parameters() if "weight" in n]

    convolutions = [(64, 1, 7), (32, 64, 5), (16, 32, 3), (8, 16, 3)]
    assert shapes(cnn_layout(1, 600)) == [*convolutions, (128, 8 * 150), (1, 128)]
    branch = [(64, 1, 3), (128, 64, 3), (256, 128, 3), (512, 256, 3)]
    three = shapes({"shapes": [[1, 15], [1, 6], [1, 12]]})
    assert [shape for shape in three if len(shape) == 3] == 3 * branch


def test_trilinear_pooling_is_the_outer_product():
    vectors = np.random.default_rng(0).standard_normal((3, 5, 4))
    expected = np.einsum("ni,nj,nk->nijk", *np.dstack([vectors, np.ones((3, 5))]))
    np.testing.assert_allclose(outer_product(list(torch.tensor(vectors))), expected.reshape(5, -1))


def test_early_stopping_keeps_the_best_epoch(caplog):
    training, spectra, target = on_noise(2000, 5)
    with caplog.at_level(logging.INFO, "geosoc"):
        network, epoch, error = training.stop_early(np.arange(40, 60))
    assert int(re.search(rf"epoch {epoch} of (\d+)", caplog.text)[1]) <= epoch + 5
    weights = network.weights
    predicted = network.features([spectra]) @ weights["output.weight"][0] + weights["output.bias"]
    assert error == pytest.approx(np.mean((predicted - target)[40:] ** 2) ** 0.5, rel=1e-5)


def test_a_network_stops_when_its_run_is_abandoned():
    started = threading.Event()

    def task(endless):
        if endless:
            started.set()
            on_noise(1, 1)[0].run(10**9)
        started.wait()
        raise GeosocError("The other fold failed.")

    with pytest.raises(GeosocError, match="other fold"):
        Compute(2).run(task, [True, False], "Fitting")


@pytest.mark.slow
def test_a_hybrid_is_stored_and_explained(tmp_path):
    frame, path = library(100, rain=1.0), tmp_path / "hybrid.geosoc"
    model = train_spectra(frame, path, model="cnn-xgboost", covariates="rain", **BRIEF)
    assert model.log_scores.r2 > 0.7
    assert model.activations.shape == (2, 51)
    fitted = predict_spectra(load_spectral_model(path), frame).table["predicted"]
    found = explain_spectra(path)
    assert found.exact
    assert list(found.shap) == [*(f"CNN feature {n}" for n in range(1, 129)), "rain"]
    np.testing.assert_allclose(found.base + found.shap.sum(axis=1), fitted, rtol=1e-3)


def assert_one_prediction(model, trained):
    """Training scans get what the trees fitted, and no scan's result depends on its company."""
    scans = pd.concat([trained, library(30, seed=1)], ignore_index=True)
    together = model.predict(scans)
    fitted = model.estimate(model.training_columns()).mean
    np.testing.assert_array_equal(together["predicted"][: len(trained)], fitted)
    for rows in ([0], [45], range(3, 60, 7), range(69, -1, -1)):
        some = model.predict(scans.iloc[list(rows)])
        pd.testing.assert_frame_equal(some, together.iloc[list(rows)], rtol=1e-12)
    for compute in (Compute(1, chunk=1), Compute(2, chunk=7)):
        table = predict_spectra(model, scans, id="none", compute=compute).table
        np.testing.assert_array_equal(table["predicted"], together["predicted"])


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_hybrid_gives_one_prediction(version):
    """The releases of those formats trained these on ``library(40)``, in float32."""
    path = Path(__file__).parent / f"format_{version}" / "cnn-xgboost.geosoc"
    assert_one_prediction(load_spectral_model(path), library(40))


@pytest.mark.parametrize("name", ["cnn-xgboost", "cnn-rf"])
def test_a_new_hybrid_gives_one_prediction(name):
    brief = BRIEF | {"param": {"epochs": 3, "n_estimators": 20}}
    model = train_spectra(library(40), model=name, covariates="rain", **brief)
    assert_one_prediction(model, library(40))


def test_a_network_s_features_do_not_depend_on_the_batch():
    training, spectra, _ = on_noise(1, 1)
    network = training.run(1)
    alone = np.vstack([network.features([scan[None]]) for scan in spectra])
    np.testing.assert_allclose(alone, network.features([spectra]), rtol=0, atol=1e-14)


def test_mistakes():
    with pytest.raises(GeosocError, match="3b-cnn needs photos="):
        train_spectra(library(), model="3b-cnn", **SOC)
    absent = "mps" if torch.cuda.is_available() else "cuda"
    with pytest.raises(GeosocError, match=f"no '{absent}' device"):
        train_spectra(library(), model="cnn", device=absent, **SOC)
    with pytest.raises(GeosocError, match="diverged"):
        on_noise(3, 3, rate=1e30)[0].stop_early(np.arange(40, 60))


@pytest.mark.slow
def test_a_tuned_network_is_the_same_on_any_number_of_workers(tmp_path):
    options = BRIEF | {"model": "cnn-rf", "tune": 2, "param": {"epochs": 3, "n_estimators": 20}}
    for workers in (1, 2):
        path = tmp_path / f"{workers}.geosoc"
        model = train_spectra(library(), path, compute=Compute(workers), **options)
    assert (tmp_path / "1.geosoc").read_bytes() == (tmp_path / "2.geosoc").read_bytes()
    assert 1e-4 <= model.record.parameters["rate"] <= 1e-3


@pytest.mark.slow
def test_hybrids_add_covariates_to_the_network():
    models = ["cnn", "cnn-rf", "cnn-xgboost"]
    found = compare_sources(library(150, rain=1.0), model=models, covariates="rain", **BRIEF)
    cnn, forest, boosted = found.table["log_r2"]
    assert 0.2 < cnn < forest
    assert boosted > cnn + 0.2


@pytest.mark.slow
def test_three_branches_recover_what_only_the_photos_show(tmp_path):
    table = with_photos(library(134, hidden=1.5), tmp_path)
    found = compare_bands(table, photos="photo", model="3b-cnn", bands="ccm", **BRIEF)
    scores = dict(found.table[["model", "log_r2"]].to_numpy())
    assert scores["1b-cnn"] < 0.5 < 0.85 < scores["3b-cnn"]


@pytest.mark.slow
def test_three_branches_are_stored_and_drawn(tmp_path):
    table, path = with_photos(library(40), tmp_path), tmp_path / "3b.geosoc"
    train_spectra(table, path, model="3b-cnn", photos="photo", **BRIEF | {"param": {"epochs": 2}})
    found = explain_spectra(path, tmp_path / "why", layer="first")
    weights = found.model.features.network.weights
    colour = [weights[f"branches.2.0.{layer}.weight"].ravel() for layer in (0, 3, 6, 9)]
    norm = np.linalg.norm(np.concatenate(colour).astype(float))
    assert found.as_dict()["branch_importance"]["colour"] == pytest.approx(norm)
    assert {"activation.png", "branches.png"} <= {file.name for file in tmp_path.glob("why/*")}
    assert len(predict_spectra(path, table).table) == 40
