"""The compositor's median against NumPy's."""

import numpy as np
import pytest
from rasterio.windows import Window

from geosoc.covariates.optical.median import Images

WINDOW = Window(7, 5, 71, 23)


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("depth", [*range(1, 20), 31, 32, 33, 100])
def test_the_median_of_any_depth_ignores_missing_and_masked_values(depth, stored):
    random, shape = np.random.default_rng(depth), (depth, WINDOW.height, WINDOW.width)
    values = random.integers(1, 2**16, shape) if stored else random.normal(size=shape).round(1)
    values = values.astype(np.float32)
    values[random.random(shape) < random.random(shape[1:]) * 1.2 - 0.1] = np.nan
    masks = random.random(shape) < 0.9
    images = Images(depth, WINDOW, stored=stored)
    for image in range(depth):
        images.put(image, WINDOW, values[image], masks[image])
    known = np.ma.masked_invalid(np.where(masks, values, np.nan).astype(float))
    expected = np.ma.median(known, axis=0).filled(np.nan) * 2.75e-5 - 0.2
    np.testing.assert_allclose(images.median(2.75e-5, -0.2), expected, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("stored", [False, True])
def test_a_part_replaces_only_its_own_masked_pixels(stored):
    images, part = Images(1, WINDOW, stored=stored), Window(9, 6, 3, 1)
    images.put(0, part, np.float32([[1, 2, 3]]), np.array([[True, True, True]]))
    images.put(0, part, np.float32([[np.nan, 9, 65535]]), np.array([[True, False, True]]))
    expected = np.full((WINDOW.height, WINDOW.width), np.nan)
    expected[1, 3:5] = 2, 65535
    np.testing.assert_array_equal(images.median(), expected)


def test_no_image_gives_no_median():
    assert np.isnan(Images(0, Window(0, 0, 3, 2), stored=False).median()).sum() == 6
