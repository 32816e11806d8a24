"""What the header of a SAGA grid says of its values, and GDAL leaves out."""

import zipfile
from pathlib import Path

from rasterio import DatasetReader
from rasterio.errors import RasterioIOError

from geosoc.io.files import file_on_disk


def scaling(dataset: DatasetReader) -> tuple[float, float] | None:
    """``Z_FACTOR`` and ``Z_OFFSET``, or None if the header lies where only GDAL can read it."""
    if (text := _header(dataset)) is None:
        return None
    lines = (line.partition("=") for line in text.decode("latin-1").splitlines())
    said = {key.strip().upper(): value.strip().replace(",", ".") for key, _, value in lines}
    try:
        return float(said.get("Z_FACTOR") or 1) or 1, float(said.get("Z_OFFSET") or 0)
    except ValueError:
        raise RasterioIOError("the Z_FACTOR or Z_OFFSET in its header is no number.") from None


def _header(dataset: DatasetReader) -> bytes | None:
    for name in dataset.files:
        if name.lower().endswith(".sgrd") and Path(name).is_file():
            return Path(name).read_bytes()
    archive = file_on_disk(dataset.name)
    if not (archive and zipfile.is_zipfile(archive)):
        return None
    with zipfile.ZipFile(archive) as opened:
        headers = [name for name in opened.namelist() if name.lower().endswith(".sgrd")]
        own = [name for name in headers if dataset.name[:-4].endswith(f"/{name[:-4]}")]
        found = sorted(own, key=len) or headers
        return opened.read(found[-1]) if own or len(headers) == 1 else None
