"""Spectral indices of reflectance bands, wherever the bands come from."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from inspect import signature

import numpy as np
from odc.geo.geobox import GeoBox
from rasterio.windows import Window

from geosoc.core.arrays import Float32
from geosoc.covariates.source import BlockReader, Job, Source
from geosoc.layer import Layer

REFLECTIVE = ("coastal", "blue", "green", "red", "nir", "swir1", "swir2")
BANDS = (*REFLECTIVE, "thermal")


def _ratio(top: Float32, bottom: Float32, least: float = 1e-4) -> Float32:
    """A denominator under ``least``, a few steps of Landsat's scale, is noise: it is held there."""
    ratio: Float32 = np.divide(top, bottom.clip(least, np.inf))
    return ratio


def _hue(red: Float32, green: Float32, blue: Float32) -> Float32:
    hue = _ratio(2 * red - green - blue, np.abs(green - blue), least=1e-3)
    return np.where(green < blue, -hue, hue)


def _contrast(first: Float32, second: Float32) -> Float32:
    return _ratio(first - second, first + second)


#: Each formula's parameters name the bands that it needs.
INDICES: dict[str, Callable[..., Float32]] = {
    "ndvi": lambda nir, red: _contrast(nir, red),
    "osavi": lambda nir, red: (nir - red) / (nir + red + 0.16),
    # The root's usual form, (2 nir + 1)² − 8 (nir − red), can round to below zero.
    "msavi2": lambda nir, red: nir + 0.5 - np.sqrt((nir - 0.5) ** 2 + 2 * red),
    "ipvi": lambda nir, red: np.divide(_contrast(nir, red) + 1, 2),
    "ndwi": lambda green, nir: _contrast(green, nir),
    "ndmi": lambda nir, swir1: _contrast(nir, swir1),
    "ndsi": lambda swir1, green: _contrast(swir1, green),
    "bsi": lambda swir1, red, nir, blue: _contrast(swir1 + red, nir + blue),
    "hbsi": lambda swir2, green, nir, blue: _contrast(swir2 + green, nir + blue),
    "br": lambda nir, swir2: _contrast(nir, swir2),
    "br2": lambda swir1, swir2: _contrast(swir1, swir2),
    "bi2": lambda red, green, nir: np.sqrt((red**2 + green**2 + nir**2) / 2),
    "ci": lambda red, green: _contrast(red, green),
    "hi": _hue,
    "soci": lambda blue, red, green: _ratio(blue, red * green),
}
_NEEDS = {name: tuple(signature(formula).parameters) for name, formula in INDICES.items()}


def indices(names: Collection[str], bands: Mapping[str, Float32]) -> dict[str, Float32]:
    """Some indices. Negative reflectance, an artefact of atmospheric correction, counts as zero."""
    positive = {band: bands[band].clip(0, np.inf) for band in needed_for(names)}
    return {name: INDICES[name](*map(positive.get, _NEEDS[name])) for name in names}


def needed_for(names: Iterable[str]) -> tuple[str, ...]:
    """What must be read to give the layers ``names``: an index stands for its bands."""
    return tuple(dict.fromkeys(need for name in names for need in _NEEDS.get(name, (name,))))


@dataclass(frozen=True)
class WithIndices:
    """A source of bands with every index that they allow, and ``prefix`` before every name."""

    bands: Source
    prefix: str = ""

    def layers(self) -> Sequence[Layer]:
        """The bands, their indices, and then the source's other layers."""
        own = list(self.bands.layers())
        named = {layer.name: layer for layer in own}
        made = [
            _index_layer(name, [named[band] for band in needs])
            for name, needs in _NEEDS.items()
            if named.keys() >= set(needs)
        ]
        after = max(at for at, layer in enumerate(own, 1) if layer.name in BANDS)
        return [replace(n, name=self.prefix + n.name) for n in own[:after] + made + own[after:]]

    def native_grid(self) -> GeoBox | None:
        """That of the bands."""
        return self.bands.native_grid()

    def prepare(self, job: Job, names: Collection[str]) -> BlockReader:
        """Indices follow from the bands once those are on the grid."""
        plain = tuple(name.removeprefix(self.prefix) for name in names)
        return partial(self._read, self.bands.prepare(job, needed_for(plain)), self.prefix, plain)

    @staticmethod
    def _read(
        read: BlockReader, prefix: str, names: tuple[str, ...], window: Window
    ) -> dict[str, Float32]:
        bands = read(window)
        found = {**bands, **indices(INDICES.keys() & names, bands)}
        return {prefix + name: found[name] for name in names}


def _index_layer(name: str, bands: list[Layer]) -> Layer:
    source = "; ".join(dict.fromkeys(band.source for band in bands))
    model_input = all(band.model_input for band in bands)
    return replace(bands[0], name=name, unit="", source=source, model_input=model_input)
