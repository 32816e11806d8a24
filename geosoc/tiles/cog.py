"""The sink of maps: scratch tiles, which are then joined into Cloud Optimized GeoTIFFs."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox
from rasterio._err import CPLE_BaseError
from rasterio.enums import Resampling
from rasterio.errors import RasterioError
from rasterio.windows import Window

from geosoc.core.arrays import Float32
from geosoc.core.errors import GeosocError
from geosoc.core.version import __version__
from geosoc.grid import BLOCK, moved
from geosoc.io.marks import GRID_TAG, grid_stamp
from geosoc.present.colours import class_colours
from geosoc.tiles.checksums import Checksums, subject_in
from geosoc.tiles.files import MapFile
from geosoc.tiles.runner import BlockRecord, Statistics
from geosoc.tiles.store import TileStore

_SETTINGS = {"GDAL_CACHEMAX": 64 * 2**20, "COG_TMP_COMPRESSION": "NONE"}
_SAMPLE_SIZE = 200_000
_STRETCH_PERCENTILES = (2, 98)


@dataclass(frozen=True)
class CogSink:
    """Keeps the blocks of ``files``, each named by its number, in the type that it will have."""

    folder: Path
    files: Sequence[MapFile]
    #: The part of the grid that is mapped.
    window: Window

    def write(self, name: str, block: Window, values: Float32) -> None:
        """See :class:`geosoc.tiles.runner.Sink`."""
        store = self._store(int(name))
        if not np.isnan(store.nodata):
            values = np.where(np.isnan(values), store.nodata, values)
        store.write(block, values)

    def holds(self, name: str, block: Window) -> bool:
        """See :class:`geosoc.tiles.runner.Sink`."""
        return self._store(int(name)).holds(block)

    def tiles(
        self, number: int, records: Iterable[BlockRecord]
    ) -> Iterator[tuple[Window, NDArray[Any]]]:
        """One file's blocks that hold pixels, each with its place in the map."""
        store = self._store(number)
        for block in (record.window for record in records if record.statistics):
            yield moved(block, -self.window.row_off, -self.window.col_off), store.read(block)

    def _store(self, number: int) -> TileStore:
        file, naming = self.files[number], f"{{top}}_{{left}}_{number}.npy"
        (dtype, nodata), bands = file.storage, (len(file.bands),)
        return TileStore(self.folder, self.window, bands, naming=naming, dtype=dtype, nodata=nodata)


def write_cog(
    path: Path,
    file: MapFile,
    grid: GeoBox,
    tiles: Iterable[tuple[Window, NDArray[Any]]],
    statistics: Sequence[Statistics],
    tags: Mapping[str, object],
    threads: int,
) -> None:
    """Write ``tiles``, and nodata elsewhere, with overviews and with the tags that styles read."""
    plain = path.with_name(f"plain_{path.name}")
    try:
        with rasterio.Env(**_SETTINGS, GDAL_NUM_THREADS=str(threads)):
            with _create(plain, file, grid) as dataset:
                sample = _fill(dataset, tiles, statistics[0].count)
                _describe(dataset, file, tags)
                if dataset.count == 1 and "GEOSOC_MODEL_ID" in dataset.tags():
                    dataset.update_tags(**_checksums(dataset, grid).as_tags())
                for band, found in enumerate(statistics):
                    dataset.update_tags(band + 1, **_band_tags(file, found, sample[band], grid))
                if dataset.count > 1:
                    _add_overviews(dataset, file)
            rasterio.shutil.copy(plain, path, **_cog_options(file))
            _check_whole(path)
    except (RasterioError, CPLE_BaseError) as error:
        raise GeosocError(
            f"Cannot write '{file.path}': {error.__cause__ or error}. If the disk is full, free "
            "some space and run the command again to resume."
        ) from error
    finally:
        plain.unlink(missing_ok=True)


def _create(path: Path, file: MapFile, grid: GeoBox) -> rasterio.io.DatasetWriter:
    dtype, nodata = file.storage
    return rasterio.open(
        path,
        "w+",
        driver="GTiff",
        width=grid.width,
        height=grid.height,
        count=len(file.bands),
        dtype=dtype,
        nodata=nodata,
        crs=str(grid.crs),
        transform=grid.affine,
        tiled=True,
        blockxsize=BLOCK,
        blockysize=BLOCK,
        interleave="band",
        photometric="minisblack",
        sparse_ok=True,
        bigtiff="if_safer",
    )


def _fill(
    dataset: rasterio.io.DatasetWriter, tiles: Iterable[tuple[Window, NDArray[Any]]], count: int
) -> NDArray[Any]:
    """Write the tiles, and return an even sample of each band's pixels."""
    # An odd step does not fall into line with the tiles' columns.
    step = count * dataset.count // (8 * _SAMPLE_SIZE) | count // _SAMPLE_SIZE | 1
    samples = []
    for window, pixels in tiles:
        dataset.write(pixels, window=window)
        sample = pixels.reshape(len(pixels), -1)[:, ::step]
        samples.append(sample[:, ~np.isnan(sample).all(axis=0)])
    return np.hstack(samples)


def _describe(
    dataset: rasterio.io.DatasetWriter, file: MapFile, tags: Mapping[str, object]
) -> None:
    dataset.descriptions = file.bands
    dataset.units = (file.unit,) * dataset.count
    own = {"GEOSOC_KIND": file.kind, "GEOSOC_TITLE": file.title, "GEOSOC_RAMP": file.ramp}
    own[GRID_TAG] = grid_stamp(dataset)
    if file.classes is not None:
        codes = sorted(file.classes)
        colours = dict(zip(codes, class_colours(len(codes)), strict=True)) | (file.colours or {})
        own["GEOSOC_CLASSES"] = json.dumps([(c, file.classes[c], colours[c]) for c in codes])
    software = f"Made by geosoc {__version__}"
    dataset.update_tags(TIFFTAG_SOFTWARE=software, **own, **{**tags, **file.tags})


def _checksums(dataset: rasterio.io.DatasetWriter, grid: GeoBox) -> Checksums:
    def read(block: Window) -> Float32:
        stored = dataset.read(1, window=block)
        if stored.dtype == np.float32:
            return stored  # type: ignore[no-any-return]
        return np.where(stored == dataset.nodata, np.float32("nan"), stored.astype(np.float32))

    return Checksums.of(read, grid, subject_in(dataset.tags()))


def _band_tags(
    file: MapFile, found: Statistics, sample: NDArray[Any], grid: GeoBox
) -> dict[str, object]:
    if not found.count:
        return {}
    tags: dict[str, object] = {
        "STATISTICS_MINIMUM": found.minimum,
        "STATISTICS_MAXIMUM": found.maximum,
        "STATISTICS_MEAN": found.mean,
        "STATISTICS_STDDEV": found.deviation,
        "STATISTICS_VALID_PERCENT": 100 * found.count / (grid.width * grid.height),
    }
    if file.classes is None:
        known = sample[~np.isnan(sample) & ((sample != 0) | file.stretches_zeros)]
        stretch = np.percentile(known, _STRETCH_PERCENTILES).tolist() if known.size else [0, 0]
        if stretch[0] == stretch[1]:
            stretch = [found.minimum, found.maximum]
        tags["GEOSOC_STRETCH"] = json.dumps(stretch)
    return tags


def _add_overviews(dataset: rasterio.io.DatasetWriter, file: MapFile) -> None:
    """Band by band. The COG driver would take all bands at once, in much more time and memory.

    A single band is left to that driver, since rasterio holds Python's lock in this call.
    """
    halvings = ((max(dataset.shape) - 1) // BLOCK).bit_length()
    if factors := [2 << halving for halving in range(halvings)]:
        dataset.build_overviews(factors, _overview_method(file))


def _overview_method(file: MapFile) -> Resampling:
    return Resampling.average if file.classes is None else Resampling.mode


def _cog_options(file: MapFile) -> dict[str, object]:
    return {
        "driver": "COG",
        "blocksize": BLOCK,
        "overview_resampling": _overview_method(file).name,
        "compress": "deflate",
        # Higher levels take twice as long, and save about 2 % on float pixels.
        "level": 1,
        "predictor": "yes" if file.classes is None else "no",
        "bigtiff": "if_safer",
    }


def _check_whole(path: Path) -> None:
    """GDAL may only log a failure of its last writes, which are the last tile's."""
    with rasterio.open(path) as dataset:
        dataset.read(window=Window(dataset.width - 1, dataset.height - 1, 1, 1))
