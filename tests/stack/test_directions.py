"""A layer of directions is asked about if it must be resampled, and then averaged as vectors."""

import numpy as np
import pytest
import rasterio
from scipy.ndimage import gaussian_filter
from scipy.stats import circmean

from geosoc import GeosocError
from tests.asked import answered, questions
from tests.support import layer_of, utm_grid, write_raster

RANDOM = np.random.default_rng(0)
RELIEF = gaussian_filter(RANDOM.normal(size=(120, 120)), 3)
ASPECT = np.arctan2(*np.gradient(RELIEF))
FINE = utm_grid(120, 120, size=30.0)


def saved(folder, values, name="exposicion"):
    like = write_raster(folder / "like.tif", RELIEF[:30, :30], utm_grid(30, 30, size=120.0))
    return write_raster(folder / f"{name}.tif", values.astype("float32"), FINE), like


@pytest.mark.parametrize(
    ("turn", "values"),
    [(360, np.degrees(ASPECT) % 360), (360, np.degrees(ASPECT)), (2 * np.pi, ASPECT % (2 * np.pi))],
    ids=["0 to 360", "-180 to 180", "radians"],
)
def test_directions_get_their_circular_mean(cli, tmp_path, turn, values):
    file, like = saved(tmp_path, values)
    [question] = questions(layer=file, like=like)
    assert question.code == "layer-directions"
    circular, plain = (
        layer_of(answered(cli, tmp_path, choice, "--layer", file, "--like", like), "exposicion")
        for choice in question.choices
    )
    cells = values.reshape(30, 4, 30, 4)
    apart = (circular - circmean(cells, turn, axis=(1, 3))) / turn
    np.testing.assert_allclose(apart - apart.round(), 0, atol=1e-4)
    np.testing.assert_allclose(plain, cells.mean(axis=(1, 3)), atol=1e-3)


def test_directions_that_are_copied_need_no_answer(tmp_path):
    assert not questions(layer=saved(tmp_path, np.degrees(ASPECT) % 360)[0])


@pytest.mark.parametrize(
    "values",
    [RELIEF, RANDOM.random(RELIEF.shape), np.cos(ASPECT)],
    ids=["smooth", "noise", "cosine"],
)
def test_another_quantity_of_that_range_is_not_asked_about(tmp_path, values):
    file, like = saved(tmp_path, 360 * (values - values.min()) / np.ptp(values))
    assert "layer-directions" not in [one.code for one in questions(layer=file, like=like)]


def test_no_real_raster_of_another_quantity_is_asked_about(data):
    files = sorted(data.glob("cases/*/rasters*/*.tif"))
    asked = {
        file.stem
        for file in files
        if "layer-directions" in [one.code for one in questions(layer=file, resolution=1234)]
    }
    assert len(files) > 50 and not asked


@pytest.mark.parametrize("role", ["layer", "dem"])
def test_integers_that_have_overflowed_are_refused(tmp_path, role):
    heights = (40_000 * (RELIEF - RELIEF.min()) / np.ptp(RELIEF)).astype("uint16")
    with rasterio.open(
        file := write_raster(tmp_path / "a.tif", heights.view("int16")), "r+"
    ) as tif:
        tif.scales = [0.01]
    with pytest.raises(GeosocError, match="overflowed"):
        questions(**{role: file})


def test_fill_at_both_ends_of_a_type_is_no_overflow(tmp_path):
    values = np.select([RELIEF > 0.1, RELIEF > 0.08], [32767, -32768], 1000 + 999 * RELIEF)
    [question] = questions(layer=write_raster(tmp_path / "a.tif", values.astype("int16")))
    assert question.code == "fill"
