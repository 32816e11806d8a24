"""Opening rasters with GDAL, so that its failures and warnings reach the user."""

import logging
import os
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import numpy as np
import rasterio
from rasterio import DatasetReader
from rasterio.errors import NotGeoreferencedWarning, RasterioError, RasterioIOError

from geosoc.core.errors import GeosocError
from geosoc.core.feedback import caveat, note
from geosoc.io.behind import raster_files
from geosoc.io.files import data_file, file_on_disk
from geosoc.io.rasters import netcdf, saga
from geosoc.io.reads import will_read

#: Sizes and times of files, so that a fingerprint changes when they do.
Stamp = tuple[tuple[int, int], ...]

_CUT_SHORT = "it is cut short or damaged, so copy or download it again."
# A TIFF's scale and nodata may lie at its end. Where they are cut off, GDAL only warns.
_LOST_TAGS = "IO error during reading of"
# Warnings about sound files, and about the order of axes, which is put right on opening.
_HARMLESS = re.compile(
    r"ExtraSamples|Unknown field with tag|is not a \w+/[XY] dimension|Time or|axis unit degree"
)
# GDAL reads on without something that the file declares.
_IGNORED = re.compile(r"(?i)ignor|not support|unsupported")
# What it may ignore: descriptions, and what is checked or asked for later, such as a lost CRS.
_DISPENSABLE = re.compile(
    r"(?i)exif|\.stx|vertical information|StdParallel1|valid_range|GeoTIFF tags|overview|"
    r"Georeferencing ignored|Unsupported netCDF datatype|"
    r'"(?!Geo|GDAL|SampleFormat|Predictor)[^"]+".*tag ignored'
)
# By default GDAL takes a twentieth of the machine's memory.
_GDAL_CACHE_BYTES = 64 * 2**20
#: How many files a worker thread keeps open.
OPEN_FILES = 12

_thread = threading.local()


@contextmanager
def open_dataset(path: str | Path) -> Iterator[DatasetReader]:
    """Open a raster with rasterio. Refuse one that is cut short, which GDAL may read as zeros."""
    path = str(path)
    will_read(file_on_disk(path))
    with _reading(path):
        with _gdal_warnings() as said:
            dataset = _open(path)
        with dataset:
            if any(_LOST_TAGS in warning for warning in said) or _is_cut_short(dataset, path):
                raise RasterioIOError(_CUT_SHORT)
            _refuse_two_places(dataset)
            for message in _notes(dataset, path, said):
                caveat("raster-warning", "covariates", message)
            yield dataset


def _refuse_two_places(dataset: DatasetReader) -> None:
    """GDAL lets a sidecar's position win over a GeoTIFF's own, though the sidecar may be stale."""
    sidecar = Path(f"{dataset.name}.aux.xml")
    if dataset.driver != "GTiff" or str(sidecar) not in map(os.path.normpath, dataset.files):
        return
    quiet = warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning)
    with quiet, rasterio.open(dataset.name, GEOREF_SOURCES="INTERNAL") as own:
        inner = own.transform
    corners = np.array([[0, dataset.width], [0, dataset.height]])
    pixels = (
        0 if inner.is_identity else np.abs(~inner @ dataset.transform @ corners - corners).max()
    )
    if pixels > 0.5:
        raise GeosocError(
            f"'{dataset.name}' and '{sidecar.name}' beside it give places that lie {pixels:.3g} "
            "pixels apart. If the raster is right, delete the second file. Otherwise export the "
            "raster again, as QGIS shows it."
        )


class _PixelsOnly(DatasetReader):  # type: ignore[misc]
    """A file that is opened again for its pixels. It leaves out work that holds Python's lock."""

    #: rasterio lists those of all bands at every read, but needs them only for a masked array.
    mask_flag_enums = ()

    def read_crs(self) -> None:
        """Looking up the CRS would take nine tenths of the time of opening a GeoTIFF."""


def _reopen(source: str, stamp: Stamp) -> DatasetReader:
    """A server has no stamp, and may need the credentials that ``rasterio.open`` finds."""
    return _PixelsOnly(source) if stamp else rasterio.open(source)


@contextmanager
def kept_open(path: str, stamp: Stamp, vrt: str = "") -> Iterator[DatasetReader]:
    """Open a raster again, or the ``vrt`` that stands in for it.

    A worker thread keeps its last few files open.
    """
    with _reading(path), rasterio.Env(GDAL_CACHEMAX=_GDAL_CACHE_BYTES):
        if is_worker() and not hasattr(_thread, "open"):
            _thread.open = lru_cache(OPEN_FILES)(_reopen)
        dataset = (_thread.open if is_worker() else _reopen)(vrt or path, stamp)
        try:
            with _gdal_warnings() as said:
                yield dataset
            # What is wrong with a TIFF's tags was said on opening it.
            said = [warning for warning in said if not re.search("TIFF(ReadDir|Fetch)", warning)]
            messages = _notes(dataset, path, said)
        finally:
            if not is_worker():
                dataset.close()
    for message in messages:
        note(message)


def scaling_of(dataset: DatasetReader, band: int) -> tuple[float, float]:
    """The scale and offset that a file declares for a band."""
    own = dataset.scales[band - 1], dataset.offsets[band - 1]
    return (saga.scaling(dataset) or own) if dataset.driver == "SAGA" and own == (1, 0) else own


def is_worker() -> bool:
    """Whether this thread may keep things for its next task. The main thread outlives a run."""
    return threading.current_thread() is not threading.main_thread()


def stamp_of(dataset: DatasetReader, path: str) -> Stamp:
    """The stamp of a raster's local files."""
    names = dataset.files or [path]
    listed = (Path(name) if os.path.isdir(name) else file_on_disk(name) for name in names)  # noqa: PTH112
    files = raster_files([file for file in listed if file])
    return tuple((file.stat().st_size, file.stat().st_mtime_ns) for file in files)


def _open(path: str) -> DatasetReader:
    file = file_on_disk(path)
    # GDAL does not recognise it, and SciPy cannot check its length.
    if file and netcdf.classic_version(file) == 5:
        raise RasterioIOError("it has netCDF's format CDF-5. Convert it with nccopy -k nc4.")
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        dataset = rasterio.open(data_file(file) if file and file == Path(path) else path)
        if dataset.driver == "netCDF" and (transposed := netcdf.with_y_before_x(dataset)):
            dataset.close()
            return rasterio.open(transposed)
    return dataset


def _is_cut_short(dataset: DatasetReader, path: str) -> bool:
    """Whether an ENVI or classic netCDF file is shorter than its header says."""
    if not (file := file_on_disk(path)) or "/vsi" in path[:13]:
        return False
    if dataset.driver != "ENVI":
        return netcdf.is_cut_short(file)
    header = dataset.tags(ns="ENVI")
    cells = dataset.count * dataset.height * dataset.width
    needed = int(header.get("header_offset", 0)) + cells * np.dtype(dataset.dtypes[0]).itemsize
    return header.get("file_compression") != "1" and data_file(file).stat().st_size < needed


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except RasterioError as error:
        _thread.__dict__.pop("open", None)
        # A signed address carries its token after the question mark.
        shown, _, token = path.partition("?")
        reason = str(error.__cause__ or error).replace(f"?{token}", "")
        if "IReadBlock failed" in reason:
            reason = f"{_CUT_SHORT} ({reason})"
        unreadable = UnreadableRaster(f"Cannot read the raster '{shown}': {reason}")
        unreadable.reason = reason
        raise unreadable from None


class UnreadableRaster(GeosocError):
    """GDAL cannot read a file, for the ``reason`` that it gives."""

    reason = ""


@contextmanager
def _gdal_warnings() -> Iterator[list[str]]:
    """What GDAL warns of on this thread."""
    _thread.said = []
    try:
        yield _thread.said
    finally:
        _thread.said = None


def _overhear(record: logging.LogRecord) -> bool:
    if record.levelno == logging.WARNING and (said := getattr(_thread, "said", None)) is not None:
        said.append(re.sub(r"^CPLE_\w+( in |:)", "", record.getMessage()))
    return True


def _notes(dataset: DatasetReader, path: str, said: list[str]) -> list[str]:
    """The warnings to pass on. One that says that GDAL ignores part of the file refuses the file.

    Only local files count: a server's warnings are about retries, and may hold a token.
    """
    worth = [warning for warning in said if not _HARMLESS.search(warning) and file_on_disk(path)]
    if worth and dataset.driver == "SAGA" and saga.scaling(dataset):
        worth = [warning for warning in worth if "ZFACTOR" not in warning]
    for warning in worth:
        if _IGNORED.search(warning) and not _DISPENSABLE.search(warning):
            raise RasterioIOError(
                f"GDAL ignores something that it declares ({warning.strip()}), so its values or "
                "its place may be wrong. Save it as a GeoTIFF from the program that made it."
            )
    return [f"GDAL warns about '{path}': {warning}" for warning in worth[:3]]


for _name in ("rasterio._env", "rasterio._err"):
    logging.getLogger(_name).addFilter(_overhear)
