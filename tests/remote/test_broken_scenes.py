"""A file that stays broken costs its scene everywhere. An outage costs none."""

import pytest
from rasterio import MemoryFile

from geosoc import GeosocError
from geosoc.covariates.remote import network
from tests.covariates.downloads import assert_same_pixels, built
from tests.remote.server import SECRET
from tests.remote.world import AREA, SCENES

OPTIONS = AREA | {"years": 2021, "months": "1-3", "max_cloud": 30, "omit": "[bghiostm]*,nd[wms]i"}
FIRST, SECOND, THIRD = (SCENES[at][0] for at in (0, 1, 3))


def fetched(folder):
    return built(folder, **OPTIONS, fetch="landsat")


def local(folder, world, *names):
    return built(folder, **OPTIONS, landsat=[world.folder / "landsat" / name for name in names])


def spoil(server, folder, band, change):
    path = f"/landsat/{SECOND}/{SECOND}_{band}.TIF"
    content = server.files.pop(path).read_bytes()
    if change:
        server.files[path] = folder / "spoilt"
        server.files[path].write_bytes(change(content))


@pytest.mark.parametrize(
    ("band", "change"),
    [
        ("SR_B4", None),
        ("QA_PIXEL", lambda content: b"<html>Service unavailable</html>"),
        ("SR_B5", lambda content: content[:100]),
        # What is cut off lies outside the region, and the scene is left out all the same.
        ("SR_B5", lambda content: content[:-1000]),
    ],
    ids=["absent", "a page", "half a header", "cut short"],
)
@pytest.mark.slow
def test_a_broken_file_costs_its_whole_scene(server, world, tmp_path, caplog, band, change):
    spoil(server, tmp_path, band, change)
    stack = fetched(tmp_path)
    assert_same_pixels(stack, local(tmp_path, world, FIRST, THIRD))
    [caveat] = stack.manifest.caveats
    assert "lacks 1 of its 3 scenes" in caveat.text
    assert f"{SECOND}_{band}.TIF" in caveat.text
    assert stack.layers["red"].source.endswith("of 2 scenes")
    assert SECRET not in caplog.text


def test_damage_inside_a_file_stops_one_run_only(server, world, tmp_path):
    def garbled(content):
        with MemoryFile() as memory, MemoryFile(content) as plain, plain.open() as band:
            with memory.open(**band.profile | {"compress": "deflate"}) as packed:
                packed.write(band.read())
            content = bytearray(memory.read())
            with memory.open() as packed:
                first_tile = int(packed.get_tag_item("BLOCK_OFFSET_0_0", "TIFF", 1))
        content[first_tile : first_tile + 100] = bytes(100)
        return content

    spoil(server, tmp_path, "SR_B4", garbled)
    with pytest.raises(GeosocError, match="run the command again"):
        fetched(tmp_path)
    assert_same_pixels(fetched(tmp_path), local(tmp_path, world, FIRST, THIRD))


@pytest.mark.parametrize("how", [404, "page"])
def test_a_file_that_is_back_after_a_pause_costs_nothing(server, world, monkeypatch, tmp_path, how):
    server.fail(f"{SECOND}_SR_B4", how)
    monkeypatch.setattr(network, "pause", lambda failures: server.faults.clear())
    stack = fetched(tmp_path)
    assert_same_pixels(stack, local(tmp_path, world, FIRST, SECOND, THIRD))
    assert not stack.manifest.caveats


@pytest.mark.parametrize("how", [503, 403, "cut"])
def test_a_server_that_fails_on_one_file_stops_the_run(server, tmp_path, how):
    server.fail(f"{SECOND}_SR_B4", how)
    with pytest.raises(GeosocError, match=f"Cannot fetch .*{SECOND}_SR_B4"):
        fetched(tmp_path)


def test_an_outage_that_begins_half_way_stops_the_run(server, monkeypatch, tmp_path):
    server.fail(SECOND, "page")
    monkeypatch.setattr(network, "pause", lambda failures: server.fail("^/landsat", "page"))
    with pytest.raises(GeosocError, match=f"Cannot fetch .*{FIRST}"):
        fetched(tmp_path)
