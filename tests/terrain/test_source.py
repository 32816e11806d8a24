"""What holds for every measure: blocks, workers, regions, limits and names."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from rasterio.windows import Window

from geosoc.core import limits
from geosoc.core.compute import Compute, fingerprint
from geosoc.core.errors import GeosocError
from geosoc.covariates.source import Job
from geosoc.covariates.terrain import (
    DEFAULT_MEASURES,
    MEASURES,
    flow,
    open_dem,
    reach_metres,
    terrain_source,
)
from geosoc.grid import subgrid, whole
from tests.support import layer_of, utm_grid, write_raster
from tests.terrain.building import grid_at, hills, terrain


@pytest.fixture(scope="module")
def dem(tmp_path_factory):
    heights = hills(150, 170)
    heights[60:75, 50:90] = heights[:, 120] = np.nan
    return write_raster(tmp_path_factory.mktemp("dem") / "dem.tif", heights)


@pytest.fixture(scope="module")
def everything(dem):
    return terrain(dem, "all")


def assert_same(first, second, part=np.s_[:, :]):
    for name, values in second.items():
        np.testing.assert_allclose(values, first[name][part], rtol=1e-3, atol=2e-4, err_msg=name)


def test_blocks_leave_no_seams(dem, everything):
    assert_same(everything, terrain(dem, "all", side=41))


@pytest.mark.parametrize("metres", [11, 40, 95])
def test_on_another_grid_every_measure_covers_the_elevation(dem, metres):
    grid = grid_at(15.03, 45.133, "EPSG:3035", metres, (5500 // metres,) * 2)
    layers = terrain(dem, "all", grid)
    known = ~np.isnan(layers["elevation"])
    assert 0.5 < known.mean() < 1
    assert all((np.isfinite(values) == known).all() for values in layers.values())
    assert set(np.unique(layers["landform"][known])) <= set(range(1, 17))
    assert_same(layers, terrain(dem, "all", grid, side=grid.width // 2 + 1))


def test_the_dem_beyond_the_region_is_used(dem, everything):
    window = Window(31, 22, 70, 90)
    part = terrain(dem, "all", subgrid(utm_grid(150, 170), window))
    assert_same(everything, part, window.toslices())


def test_a_grid_may_reach_far_beyond_the_dem(dem, everything):
    layers = terrain(dem, "all", subgrid(utm_grid(150, 170), Window(-600, -20, 800, 200)))
    assert_same(layers, everything, np.s_[20:170, 600:770])
    assert all(np.isnan(values[:, :600]).all() for values in layers.values())


@pytest.mark.parametrize("name", MEASURES)
def test_a_measure_alone_is_the_same(dem, everything, name):
    np.testing.assert_array_equal(terrain(dem, [name])[name], everything[name])


def test_a_coarser_grid_has_the_terrain_of_the_mean_heights(tmp_path):
    heights = hills(150, 180)
    means = heights.reshape(50, 3, 60, 3).mean(axis=(1, 3), dtype="float64")
    coarse = utm_grid(50, 60, 90)
    layers = terrain(write_raster(tmp_path / "fine.tif", heights), "default", coarse)
    assert_same(terrain(write_raster(tmp_path / "means.tif", means, coarse), "default"), layers)


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (2, 2)])
def test_tiny_dems(tmp_path, shape):
    layers = terrain(write_raster(tmp_path / "dem.tif", hills(*shape)), "all")
    assert all(np.isfinite(values).all() for values in layers.values())


@pytest.mark.parametrize(("crs", "size"), [("EPSG:4326", 2), ("ESRI:54009", 210_000)])
def test_a_dem_of_the_whole_world(tmp_path, crs, size):
    grid = grid_at(0, 0, crs, size, (90, 180))
    layers = terrain(write_raster(tmp_path / "dem.tif", hills(90, 180), grid), "all")
    assert all(np.isfinite(values).all() for values in layers.values())


@pytest.mark.slow
def test_chunks_workers_and_clusters_change_nothing(tmp_path, cli):
    from distributed import LocalCluster

    dem = write_raster(tmp_path / "dem.tif", hills(530, 1100))

    def build(name, *options):
        cli("build-stack", "--dem", dem, "--terrain", "all", "-o", tmp_path / name, *options)
        return np.array([layer_of(tmp_path / name, measure) for measure in MEASURES])

    alone = build("alone.zarr", "--workers", 1)
    assert np.isfinite(alone).all()
    np.testing.assert_array_equal(build("three.zarr", "--workers", 3, "--chunk", 1024), alone)
    with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        on_cluster = build("cluster.zarr", "--scheduler", cluster.scheduler_address)
    np.testing.assert_array_equal(on_cluster, alone)


def test_a_second_run_resumes_and_its_reader_travels(dem, everything, tmp_path, monkeypatch):
    source = terrain_source(open_dem(dem), ["all"])
    assert fingerprint(source) == fingerprint(terrain_source(open_dem(dem), ["all"]))
    job = Job(source.native_grid(), tmp_path, Compute(1))
    source.prepare(job, list(MEASURES))
    monkeypatch.delattr(flow, "Network")
    packed = pickle.dumps(source.prepare(job, list(MEASURES)))
    assert len(packed) < 30_000
    assert_same(everything, pickle.loads(packed)(whole(job.grid)))


def prepare_unreadable(folder, height, width, name):
    """Prepare a measure of a DEM that has a size but cannot be read."""
    grid = utm_grid(height, width, 10, west=400_000)
    source = terrain_source(SimpleNamespace(grid=grid), [name])
    source.prepare(Job(grid, folder, Compute(1)), [name])


def test_too_many_cells_for_flow_are_refused_before_any_is_read(tmp_path):
    message = f"600,000,000 cells.*{limits.FLOW_CELLS:,}.*--resolution.*wetness_index"
    with pytest.raises(GeosocError, match=message):
        prepare_unreadable(tmp_path, 20_000, 30_000, "wetness_index")


def test_the_flow_limit_follows_the_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("distributed.system.MEMORY_LIMIT", 24 * 2**30)
    flow.check_flow_size(max(limits.FLOW_CELLS, 200_000_000), ["ls_factor"])
    monkeypatch.setattr("distributed.system.MEMORY_LIMIT", 4 * 2**30)
    with pytest.raises(GeosocError, match=r"200,000,000 cells.*4\.0 GiB.*ls_factor"):
        prepare_unreadable(tmp_path, 10_000, 20_000, "ls_factor")


def test_a_disk_too_small_for_the_passes_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=10**9))
    with pytest.raises(GeosocError, match=r"needs about 1\.6 GB.*1\.0 GB free"):
        prepare_unreadable(tmp_path, 10_000, 10_000, "landform")


@pytest.mark.parametrize(("measures", "metres"), [("default", 9), ("default", 100), ("all", 30)])
def test_nothing_is_read_beyond_the_stated_reach(tmp_path, measures, metres):
    class Endless:
        grid = utm_grid(1, 100_000, west=-1_000_000)
        furthest = 0

        def read(self, grid, window, method=None, *, classes=False):
            bounds = subgrid(grid, window).boundingbox
            self.furthest = max(self.furthest, 500_000 - bounds.left, bounds.right - 500_900)
            return np.zeros((window.height, window.width), "float32")

    dem, grid = Endless(), utm_grid(1, 900 // metres, metres)
    source = terrain_source(dem, [measures])
    names = [layer.name for layer in source.layers()]
    source.prepare(Job(grid, tmp_path, Compute(1)), names)(whole(grid))
    assert 0 < dem.furthest <= reach_metres([measures], 30, metres)


def test_a_dem_outside_the_grid_is_refused(dem):
    with pytest.raises(GeosocError, match=r"latitude 45\.1.*lies outside.*latitude 9\.9"):
        terrain(dem, "slope", grid_at(15, 10, "EPSG:32633", 30))


def test_choosing_measures(dem):
    def layers(measures):
        return {layer.name: layer for layer in terrain_source(open_dem(dem), measures).layers()}

    assert tuple(layers(None)) == DEFAULT_MEASURES
    assert list(layers(["TWI, Slope", "ls-factor,slope"])) == [
        "slope",
        "wetness_index",
        "ls_factor",
    ]
    assert set(layers(["default,landform"])) == {*DEFAULT_MEASURES, "landform"}
    assert len(layers(["all"])["landform"].classes) == 16
    assert layers(["aspect"])["aspect"].model_input
    assert not layers(None)["aspect"].model_input
    with pytest.raises(GeosocError, match=r"'slop'.*Did you mean 'slope'"):
        layers(["slop"])
