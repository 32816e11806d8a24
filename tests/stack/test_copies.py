"""A stack that has lost its hidden files."""

import numpy as np
import pytest
import xarray as xr
from numcodecs import Zstd

from geosoc import GeosocError, build_stack, open_stack
from tests.support import layer_of, without_hidden_files, write_raster

VALUES = np.arange(3 * 600, dtype="float32").reshape(3, 600)


@pytest.fixture
def rain(tmp_path):
    return write_raster(tmp_path / "rain.tif", VALUES)


@pytest.mark.parametrize("lost", ["**/.z*", ".z*", ".zattrs", "*/.zarray", "rain/.zattrs"])
def test_the_cause_is_named_and_the_stack_is_replaced(tmp_path, rain, lost):
    path = build_stack(tmp_path / "s.zarr", layer=rain).path
    for hidden in list(path.glob(lost)):
        hidden.unlink()
    with pytest.raises(GeosocError, match="lacks hidden files"):
        open_stack(path)
    with pytest.raises(GeosocError, match="lacks hidden files"):
        build_stack(path, layer={"more": rain}, add=True)
    with pytest.raises(GeosocError, match="overwrite"):
        build_stack(path, layer=rain)
    build_stack(path, layer=rain, scale={"rain": 2}, overwrite=True)
    np.testing.assert_array_equal(layer_of(open_stack(path), "rain"), 2 * VALUES)


@pytest.mark.parametrize("own", ["notes.txt", "rain/notes.txt"])
def test_a_file_of_the_user_s_in_such_a_stack_stays(tmp_path, rain, own):
    path = without_hidden_files(build_stack(tmp_path / "s.zarr", layer=rain).path)
    (path / own).write_text("mine")
    with pytest.raises(GeosocError, match="holds files that geosoc did not make"):
        build_stack(path, layer=rain, overwrite=True)


def test_another_program_s_zarr_of_the_same_layout_stays(tmp_path, rain):
    data = xr.open_zarr(build_stack(tmp_path / "s.zarr", layer=rain).path).load()
    encoding = {name: {"compressors": Zstd()} for name in data.variables}
    encoding["rain"]["chunks"] = (512, 512)
    data.to_zarr(tmp_path / "own.zarr", zarr_format=2, encoding=encoding)
    with pytest.raises(GeosocError, match="is not a stack"):
        build_stack(without_hidden_files(tmp_path / "own.zarr"), layer=rain, overwrite=True)
