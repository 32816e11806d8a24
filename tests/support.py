"""Small files and grids for tests."""

import numpy as np
import rasterio
from affine import Affine
from odc.geo.geobox import GeoBox

from geosoc import open_stack
from geosoc.grid import whole

UTM = "EPSG:32633"


def utm_grid(height, width, size=30.0, west=500_000.0, north=5_000_000.0):
    return GeoBox((height, width), Affine(size, 0, west, 0, -size, north), UTM)


def write_raster(path, values, grid=None, *, nodata=None, tags=None, **profile):
    """Write one band or several. ``tags`` sets attributes such as ``scales`` or ``units``."""
    bands = np.asarray(values).reshape(-1, *np.shape(values)[-2:])
    grid = utm_grid(*bands.shape[1:]) if grid is None else grid
    profile = {"driver": "GTiff", "crs": grid.crs and str(grid.crs), "nodata": nodata} | profile
    size = {"count": len(bands), "height": grid.height, "width": grid.width}
    with rasterio.open(
        path, "w", dtype=bands.dtype, transform=grid.affine, **size, **profile
    ) as file:
        file.write(bands)
        for name, value in (tags or {}).items():
            setattr(file, name, value)
    return path


def read_band(path, band=1):
    """A band as floats, with NaN for nodata."""
    with rasterio.open(path) as file:
        return file.read(band, masked=True).astype("float32").filled(np.nan)


def layer_of(stack, name):
    """A whole layer of a stack."""
    opened = open_stack(stack)
    return opened.read(name, whole(opened.grid))


def places(value, most=None, path=()):
    """The path to every value in nested JSON, down to the first ``most`` items of each list."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value))[:most]:
            yield (*path, key)
            yield from places(value[key], most, (*path, key))


def write_vrt(path, source, shape):
    """A VRT on the usual grid of one float32 source, which is named from the VRT's folder."""
    transform = ",".join(map(str, utm_grid(*shape).affine.to_gdal()))
    path.write_text(
        f'<VRTDataset rasterXSize="{shape[1]}" rasterYSize="{shape[0]}"><SRS>{UTM}</SRS>'
        f'<GeoTransform>{transform}</GeoTransform><VRTRasterBand dataType="Float32" band="1">'
        f'<SimpleSource><SourceFilename relativeToVRT="1">{source}</SourceFilename></SimpleSource>'
        "</VRTRasterBand></VRTDataset>",
        encoding="utf-8",
    )
    return path


def without_hidden_files(folder):
    """Leave a folder as it arrives by mail or from a cloud drive."""
    for hidden in [path for path in folder.rglob(".*") if path.is_file()]:
        hidden.unlink()
    return folder
