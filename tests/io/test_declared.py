"""What a raster's format declares is honoured: axes, masks, labels. So are GDAL's warnings."""

import shutil
from contextlib import nullcontext
from itertools import permutations

import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
import rasterio.shutil
import xarray as xr
from rasterio.enums import ColorInterp

from geosoc import GeosocError, build_stack, export_layers
from geosoc.grid import pixel_centres, whole
from geosoc.io.rasters import open_raster
from geosoc.io.rasters.legends import declared_labels
from tests.support import layer_of, write_raster

CODES = np.tile(np.repeat(np.uint8([1, 2, 3]), 4), (12, 1))
LABELS = {1: "Forêt", 2: "Pasture & <hay>", 3: "Crops"}
ESCAPED = {1: "Forêt", 2: "Pasture &amp; &lt;hay&gt;", 3: "Crops"}


def pixels(path, band=1):
    raster = open_raster(path, band)
    return raster.read_native(whole(raster.grid))


def rain(lats, attributes=True):
    lon, lat = ({"units": f"degrees_{way}"} if attributes else {} for way in ("east", "north"))
    coords = {"time": [0, 1], "lat": ("lat", lats, lat), "lon": ("lon", [10.0, 12, 14, 16], lon)}
    cube = xr.Dataset(coords=coords)
    values = (cube.time * 5000 + cube.lat + cube.lon * 100).drop_attrs(deep=False)
    return cube.assign(rain=values.assign_attrs(units="mm"))


@pytest.mark.parametrize("order", list(permutations(["time", "lat", "lon"])), ids="-".join)
@pytest.mark.parametrize("lats", [[40.0, 42, 44], [46.0, 44, 42, 40]], ids=["up", "down, square"])
def test_netcdf_axes_in_any_order(tmp_path, order, lats):
    packing = {"rain": {"dtype": "int16", "scale_factor": 0.5, "_FillValue": -1}}
    cube = rain(lats).transpose(*order)
    cube.rain.attrs["valid_range"] = np.int16([12_200, 30_000])
    cube.where(cube.lon < 16).to_netcdf(tmp_path / "rain.nc", encoding=packing)
    raster = open_raster(tmp_path / "rain.nc", 2)
    lon, lat = pixel_centres(raster.grid, *np.indices(raster.grid.shape))
    assert (raster.grid.crs, raster.unit, sorted(set(lat.flat))) == (
        "EPSG:4326",
        "mm",
        sorted(lats),
    )
    expected = np.where((lon > 10) & (lon < 16), 5000 + lat + 100 * lon, np.nan)
    np.testing.assert_array_equal(pixels(tmp_path / "rain.nc", 2), expected)


def test_several_variables_with_bare_coordinates(tmp_path):
    cube = rain([40.0, 42, 44], attributes=False).isel(time=0, drop=True)
    cube.assign(twice=2 * cube.rain).transpose("lon", "lat").to_netcdf(tmp_path / "c.nc")
    stack = build_stack(tmp_path / "s.zarr", layer=tmp_path / "c.nc")
    np.testing.assert_array_equal(layer_of(stack, "c_twice"), 2 * cube.rain[::-1])


def test_cf_flags_and_missing_values(tmp_path):
    cube = rain([42.0, 40]).isel(time=0, drop=True)
    attributes = {"flag_values": [1, 2], "flag_meanings": "open_water forest", "missing_value": 9}
    cube["rain"] = ("lat", "lon"), np.int16([[1, 2, 9, -1]] * 2), attributes | {"_FillValue": -1}
    cube.dump_to_store(store := xr.backends.ScipyDataStore(str(tmp_path / "cover.nc"), "w"))
    store.close()
    stack = build_stack(tmp_path / "s.zarr", layer=tmp_path / "cover.nc")
    assert stack.layer("cover").classes == {1: "open water", 2: "forest"}
    np.testing.assert_array_equal(layer_of(stack, "cover")[0], [1, 2, np.nan, np.nan])


def test_a_cdf5_file_is_named_and_never_read_unchecked(tmp_path):
    (tmp_path / "a.nc").write_bytes(b"CDF\5" + bytes(44))
    with pytest.raises(GeosocError, match=r"CDF-5.*nccopy"):
        open_raster(tmp_path / "a.nc")


@pytest.mark.parametrize(
    ("dtype", "count", "nodata"), [("float32", 1, None), ("uint16", 5, None), ("uint8", 3, 200)]
)
def test_an_alpha_band_masks_any_raster(tmp_path, dtype, count, nodata):
    bands = np.array([CODES] * count + [255 * (CODES > 1)], dtype)
    colours = [ColorInterp.gray, *[ColorInterp.undefined] * (count - 1), ColorInterp.alpha]
    file = write_raster(tmp_path / "a.tif", bands, nodata=nodata, photometric="minisblack")
    with rasterio.open(file, "r+") as dataset:
        dataset.colorinterp = colours
    np.testing.assert_array_equal(pixels(file, count), np.where(CODES > 1, CODES, np.nan))


@pytest.mark.parametrize("internal", [True, False])
def test_a_mask_counts_beside_nodata(tmp_path, internal):
    file = write_raster(tmp_path / "a.tif", CODES.astype("float32"), nodata=3)
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=internal), rasterio.open(file, "r+") as dataset:
        dataset.write_mask(CODES > 1)
    np.testing.assert_array_equal(pixels(file), np.where(CODES == 2, 2, np.nan))


def beside(file, xml):
    text = f'<PAMDataset><PAMRasterBand band="1">{xml}</PAMRasterBand></PAMDataset>'
    file.with_name(f"{file.name}.aux.xml").write_text(text, encoding="utf-8")
    return file


def category_names(file):
    names = "".join(f"<Category>{name}</Category>" for name in ["", *ESCAPED.values()])
    return beside(file, f"<CategoryNames>{names}</CategoryNames>")


def attribute_table(file, fields=(("Count", 0, 1), ("DN", 0, 5), ("Cover", 2, 2))):
    field = "<FieldDefn><Name>{}</Name><Type>{}</Type><Usage>{}</Usage></FieldDefn>"
    rows = "".join(f"<Row><F>48</F><F>{c}</F><F>{n}</F></Row>" for c, n in ESCAPED.items())
    table = "".join(field.format(*parts) for parts in fields) + rows
    for at in range(3):
        table = table.replace("<Row>", f'<Row index="{at}">', 1)
    return beside(file, f"<GDALRasterAttributeTable>{table}</GDALRasterAttributeTable>")


def vat(file, **columns):
    table = pd.DataFrame(
        {"Value": list(LABELS), "Count": 48} | (columns or {"Use": LABELS.values()})
    )
    pyogrio.write_dataframe(table, f"{file}.vat.dbf")
    return file


@pytest.mark.parametrize("declare", [category_names, attribute_table, vat])
def test_labels_are_read_wherever_they_are_declared(tmp_path, declare):
    assert declared_labels(str(declare(write_raster(tmp_path / "a.tif", CODES)))) == LABELS


def test_a_table_of_counts_or_ranges_makes_no_classes(tmp_path):
    counted = vat(write_raster(tmp_path / "a.tif", CODES), Area=1.5)
    ranges = (("Low", 0, 3), ("High", 0, 4), ("Name", 2, 2))
    ranged = attribute_table(write_raster(tmp_path / "b.tif", CODES), ranges)
    assert declared_labels(str(counted)) == declared_labels(str(ranged)) == {}


def test_a_labelled_layer_is_classes_unless_it_is_given_a_unit(tmp_path):
    file = category_names(write_raster(tmp_path / "a.tif", CODES))
    stack = build_stack(tmp_path / "s.zarr", layer={"a": file, "b": file}, unit={"b": "m"})
    assert (stack.layer("a").classes, stack.layer("b").classes) == (LABELS, None)
    export_layers(stack, tmp_path / "layers", include="a")
    assert build_stack(tmp_path / "t.zarr", layer=tmp_path / "layers").layer("a").classes == LABELS


def test_a_warning_of_gdal_reaches_the_user_once(tmp_path, cli):
    file = write_raster(tmp_path / "a.tif", [CODES, CODES + 1])
    assert "GDAL" not in cli("build-stack", "--layer", file, "-o", tmp_path / "s.zarr").stderr
    # The first two tags change places, which the TIFF format forbids.
    data = file.read_bytes()
    at = int.from_bytes(data[4:8], "little") + 2
    file.write_bytes(data[:at] + data[at + 12 : at + 24] + data[at : at + 12] + data[at + 24 :])
    said = cli("build-stack", "--layer", file, "-o", tmp_path / "t.zarr").stderr
    assert said.count("not sorted") == said.count("GDAL warns about") == 1


def saga_grid(folder, **header):
    write_raster(folder / "a.sdat", np.int16([[500, 600, -32767]]), driver="SAGA", nodata=-32767)
    lines = (folder / "a.sgrd").read_text().splitlines()
    lines = [line for line in lines if line.split()[0] not in header]
    lines += [f"{key}\t= {value}" for key, value in header.items()]
    (folder / "a.sgrd").write_text("\n".join(lines) + "\n")
    return folder / "a.sdat"


@pytest.mark.parametrize(("factor", "offset"), [(0.01, 0), (1, 20), (0.5, -3)])
def test_the_factor_and_offset_of_a_saga_grid_are_applied(tmp_path, caplog, factor, offset):
    (tmp_path / "grid").mkdir()
    file = saga_grid(tmp_path / "grid", Z_FACTOR=factor, Z_OFFSET=offset)
    archive = shutil.make_archive(tmp_path / "all", "zip", file.parent)
    packed = shutil.copyfile(archive, tmp_path / "a.sg-grd-z")
    for path in (file, file.with_suffix(".sgrd"), f"/vsizip/{archive}/a.sdat", packed):
        expected = np.array([[500, 600, np.nan]]) * factor + offset
        np.testing.assert_allclose(pixels(path), expected, rtol=1e-6)
    assert "GDAL warns" not in caplog.text


@pytest.mark.parametrize("factor", [1, 0.01])
def test_what_gdal_ignores_behind_a_vrt_is_refused(tmp_path, factor):
    rasterio.shutil.copy(saga_grid(tmp_path, Z_FACTOR=factor), tmp_path / "a.vrt", driver="VRT")
    with pytest.raises(GeosocError, match="ZFACTOR") if factor != 1 else nullcontext():
        assert pixels(tmp_path / "a.vrt")[0, 0] == 500
