"""A step is due when any file changes that its inputs stand on."""

import os

import geopandas as gpd
import numpy as np
import pytest
import rasterio.shutil
import shapely
from rasterio.vrt import WarpedVRT

import geosoc
from geosoc.io.behind import files_behind
from tests.spectra.libraries import library, opus_bytes, saved, with_photos
from tests.support import UTM, layer_of, utm_grid, write_raster, write_vrt

ONES = np.ones((12, 12), "float32")


def done(project):
    return [s.output.name for s in geosoc.run_project(project).steps if s.status == "done"]


def built(project):
    return layer_of(project.parent / "results/stack.zarr", "top")


def build_from(project, text):
    project.write_text(f'[build-stack]\nlayer = ["{text}"]\n')
    assert (done(project), done(project)) == (["stack.zarr"], [])


@pytest.mark.parametrize("text", ["views/top.vrt", "views/*.vrt", "views", "top=views/top.vrt"])
def test_a_raster_behind_three_vrts(project, text):
    folder = project.parent
    (folder / "views").mkdir()
    source = write_raster(folder / "rasters/a & b.tif", ONES)
    write_vrt(folder / "rasters/inner.xml", "a &amp; b.tif", ONES.shape)
    with rasterio.open(folder / "rasters/inner.xml") as inner, WarpedVRT(inner) as warped:
        rasterio.shutil.copy(warped, folder / "warped.vrt", driver="VRT")
    write_vrt(folder / "views/top.vrt", "../warped.vrt", ONES.shape)
    build_from(project, text)
    write_raster(source, 2 * ONES)
    assert done(project) == ["stack.zarr"]
    np.testing.assert_array_equal(built(project), 2)
    write_raster(folder / "rasters/unused.tif", ONES)
    assert done(project) == []


def test_the_header_of_a_raster_behind_two_vrts(project):
    folder = project.parent
    rasterio.shutil.copy(write_raster(folder / "a.tif", ONES), folder / "raw.bil", driver="EHdr")
    write_vrt(folder / "inner.vrt", "raw.bil", ONES.shape)
    write_vrt(folder / "top.vrt", "inner.vrt", ONES.shape)
    build_from(project, "top.vrt")
    header = folder / "raw.hdr"
    header.write_text(header.read_text().replace("FLOAT", "SIGNEDINT"))
    assert done(project) == ["stack.zarr"]
    np.testing.assert_array_equal(built(project), ONES.view("int32"))


def test_a_shapefile_behind_a_virtual_layer(project):
    folder, box = project.parent, shapely.box(*utm_grid(12, 12).boundingbox)
    gpd.GeoDataFrame({"rock": ["tuff"]}, geometry=[box], crs=UTM).to_file(folder / "rocks.shp")
    (folder / "view.vrt").write_text(
        '<OGRVRTDataSource><OGRVRTLayer name="rocks"><SrcDataSource relativeToVRT="1">rocks.shp'
        "</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>"
    )
    project.write_text('[build-stack]\nlayer = "rasters/rain.tif"\nclasses = "top=view.vrt:rock"\n')
    assert (done(project), done(project)) == (["stack.zarr"], [])
    table = folder / "rocks.dbf"
    table.write_bytes(table.read_bytes().replace(b"tuff", b"marl"))
    assert done(project) == ["stack.zarr"]
    stack = geosoc.open_stack(folder / "results/stack.zarr")
    assert list(stack.layers["top"].classes.values()) == ["marl"]


@pytest.mark.parametrize("named", ["scan", "photo"])
def test_a_file_that_a_table_names(project, tmp_path, named):
    folder, frame = project.parent, library(30)
    section = '[spectra.train]\ntable = "scans.csv"\ntarget = "soc"\nunit = "percent"\n'
    section += 'model = "pls"\ncv = "holdout"\n'
    if named == "photo":
        with_photos(frame, folder)
        section, suffix = section + 'photos = "photo"\n', ".png"
    else:
        wavenumbers, suffix = np.linspace(7000, 4200, 51), ".0"
        for name, values in zip(frame["sample_id"], frame.iloc[:, -51:].to_numpy(), strict=True):
            (folder / f"{name}.0").write_bytes(opus_bytes(wavenumbers, values, "r"))
        saved(frame[["sample_id", "soc"]].assign(scan=frame["sample_id"] + suffix), folder)
    project.write_text(section)
    assert done(project) == ["spectra.geosoc"]
    folder = folder.rename(tmp_path / "moved")
    project, first = folder / project.name, folder / f"S0{suffix}"
    os.utime(first, (0, 0))
    assert done(project) == []
    first.write_bytes((folder / f"S1{suffix}").read_bytes())
    assert (done(project), done(project)) == (["spectra.geosoc"], [])
    first.unlink()
    assert geosoc.run_project(project, dry_run=True).steps[0].status == "to do"


def test_the_bands_beside_the_one_file_of_a_scene_that_is_named(project):
    name = project.parent / "LC08_L2SP_169050_20210115_20210307_02_T1"
    bands = {f"SR_B{number}": 10_000 + 500 * number for number in range(1, 8)}
    for band, value in (bands | {"ST_B10": 44_000, "QA_PIXEL": 21_824}).items():
        write_raster(name.with_name(f"{name.name}_{band}.TIF"), (value * ONES).astype("uint16"))
    project.write_text(f'[build-stack]\nlandsat = "{name.name}_QA_PIXEL.TIF"\n')
    assert (done(project), done(project)) == (["stack.zarr"], [])
    write_raster(name.with_name(f"{name.name}_SR_B4.TIF"), (9000 * ONES).astype("uint16"))
    assert done(project) == ["stack.zarr"]


@pytest.mark.parametrize(
    ("source", "file"),
    [
        ('NETCDF:"a.nc":rain', "a.nc"),
        ("NETCDF:a.nc:rain", "a.nc"),
        ("GTIFF_DIR:2:a.tif", "a.tif"),
        ("/vsizip/a.zip/in/b.tif", "a.zip"),
        ("/vsizip/{a.zip}/b.tif", "a.zip"),
        ("/vsigzip/a.tif.gz", "a.tif.gz"),
        ("vrt://a.tif?bands=1", "a.tif"),
        ("grid", "grid/w001001.adf"),
        ("grid/hdr.adf", "grid/w001001.adf"),
    ],
)
def test_every_spelling_of_a_source(tmp_path, source, file):
    (tmp_path / "grid").mkdir()
    for name in (file, "grid/hdr.adf", "other.tif"):
        (tmp_path / name).touch()
    found = files_behind([write_vrt(tmp_path / "top.vrt", source, ONES.shape)])
    assert {path for path in found if path.name != "hdr.adf"} == {tmp_path / file}


def test_a_vrt_that_leads_to_itself_or_to_a_server_ends(tmp_path):
    (tmp_path / "sub").mkdir()
    top = write_vrt(tmp_path / "top.vrt", "sub/../top.vrt", ONES.shape)
    assert {path.resolve() for path in files_behind([top])} <= {top.resolve()}
    remote = write_vrt(tmp_path / "far.vrt", "/vsicurl/http://127.0.0.1:9/a.tif", ONES.shape)
    assert files_behind([remote]) == []
