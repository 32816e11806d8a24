"""A small simulated plain of 1 ha pixels, whose carbon is a known quadratic of rainfall."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
import xarray as xr
from odc.geo.xr import xr_coords

from geosoc import open_stack, train, zonal
from geosoc.core.target import SOC, SOC_STOCK, Target
from geosoc.grid import pixel_centres
from tests.support import UTM, utm_grid

GRID = utm_grid(40, 60, size=100.0)
ROWS, COLS = np.indices(GRID.shape.yx)
RAINFALL = 300.0 + 10 * COLS
COEFFICIENTS = (0.5, -0.001, 4e-6)


def carbon(rainfall):
    return np.polynomial.polynomial.polyval(rainfall, COEFFICIENTS)


def plain_stack(rain_unit="mm", **layers):
    layers = {"rainfall": RAINFALL, "square": RAINFALL**2 / 1000} | layers
    variables = {name: (GRID.dimensions, values) for name, values in layers.items()}
    dataset = xr.Dataset(variables, coords=xr_coords(GRID))
    dataset["rainfall"].attrs["units"] = rain_unit
    return open_stack(dataset)


def plain_samples(noise=0.1):
    """Two samples in each of columns 10 to 49, as far above the quadratic as below it."""
    random, cols = np.random.default_rng(0), np.arange(10, 50).repeat(2)
    x, y = pixel_centres(GRID, random.integers(0, 20, 80) + [0, 20] * 40, cols)
    soc = carbon(RAINFALL[0, cols]) + np.outer(random.normal(0, noise, 40), [1, -1]).ravel()
    return pd.DataFrame({"x": x, "y": y, "soc": soc, "rain": RAINFALL[0, cols]})


def plain_model(output=None, stack=None, samples=None, **options):
    """A linear model, which recovers the quadratic exactly."""
    usual = {"target": "soc", "unit": "percent", "crs": UTM, "depth": "0-30", "model": "mlr"}
    samples = plain_samples() if samples is None else samples
    return train(samples, stack or plain_stack(), output, cv="random", **usual | options)


def summed(model, values, **options):
    """zonal on made-up values, which it would refuse as not the model's."""
    with patch("geosoc.maps.own_pixels.OwnPixels._check"):
        return zonal(model, values, **options)


def relabelled(model, unit="percent", depth=(0, 30)):
    """The same model, said to be of another unit or depth."""
    return replace(model, target=Target(SOC_STOCK if unit == "t/ha" else SOC, unit, depth, "soc"))
