"""Codes of classes in a raster that is given as a quantity."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from geosoc import GeosocError
from geosoc.stack.store import open_stack
from tests.asked import answered, questions
from tests.support import write_raster

FIELD = gaussian_filter(np.random.default_rng(0).normal(size=(120, 120)), 5)
FIELD /= FIELD.std()
CORINE = np.array([211, 311, 231, 412, 243], "int16")[np.digitize(FIELD, [-1, -0.3, 0.3, 1])]


def test_codes_are_asked_about_and_both_answers_go_on(cli, tmp_path):
    write_raster(tmp_path / "clc.tif", CORINE)
    layer = f"{tmp_path}/*.tif"
    [question] = questions(layer=layer)
    assert question.code == "layer-classes"
    as_classes, as_quantity = (
        open_stack(answered(cli, tmp_path, choice, "--layer", layer)).layers["clc"].classes
        for choice in question.choices
    )
    assert sorted(as_classes) == [211, 231, 243, 311, 412]
    assert as_quantity is None


@pytest.mark.parametrize(
    "values",
    [
        (12 + 2 * FIELD).round(),
        50 * (16 + 2 * FIELD).round(),
        np.random.default_rng(0).integers(20, 30, (15, 15)).repeat(8, 0).repeat(8, 1),
    ],
    ids=["rounded", "in steps of 50", "enlarged"],
)
def test_a_quantity_of_whole_numbers_is_not(values, tmp_path):
    assert not questions(layer=write_raster(tmp_path / "heat.tif", values.astype("int16")))


def test_of_the_real_rasters_only_classes_are_asked_about(data):
    files = sorted(data.glob("cases/*/rasters*/*.tif"))
    asked = {
        file.stem
        for file in files
        if "layer-classes" in [question.code for question in questions(layer=file)]
    }
    assert len(files) > 50
    assert {"Soil_map", "Geo_Xuancheng"} <= asked
    assert asked <= {"Soil_map", "Geo_Xuancheng", "LCEE10", "LNUABS6", "PMTGEO5"}


def test_a_rendered_picture_is_refused_as_classes(tmp_path):
    colours = np.array([[250, 200, 30], [20, 120, 40], [90, 90, 90]], "uint8")
    picture = np.moveaxis(colours[np.digitize(FIELD, [-0.5, 0.5])], -1, 0)
    with pytest.raises(GeosocError, match="a picture in red, green and blue"):
        questions(classes=write_raster(tmp_path / "soil.tif", picture))
