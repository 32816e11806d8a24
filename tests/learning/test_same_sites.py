"""Sites that come back with other coordinates are known, and independent surveys are not."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from odc.geo.xr import xr_coords

import geosoc
from geosoc.core.questions import OpenQuestions
from geosoc.grid import LONLAT, transform_points
from geosoc.models.same_sites import MOST_SHARED, same_sites
from geosoc.models.site_digest import _parsed, shared_sites, site_digest
from tests.monitoring.farm import PERCENT, polygons
from tests.support import UTM, utm_grid

GRID = utm_grid(60, 60, size=100.0)
CORNER = np.array(GRID.boundingbox[:2])


def degrees(metres, crs=UTM):
    return np.column_stack(transform_points(*(CORNER + metres).T, crs, LONLAT))


def scattered(count, side, seed):
    return np.random.default_rng(seed).uniform(0, side, (count, 2))


def lattice(spacing):
    return np.indices((15, 15)).reshape(2, -1).T * float(spacing)


def on_fields(side, seed):
    """Ten places on each of the same 30 fields."""
    return scattered(30, 20_000, 0).repeat(10, axis=0) + scattered(300, side, seed)


SITES = 300 + scattered(100, 5400, 1)
CORES = SITES[:, None] + scattered(400, 30, 2).reshape(100, 4, 2) - 15
#: The places that a model was fitted to, those that come back, and the row of each among the first.
OWN, ROWS = degrees(SITES), np.arange(100)
RETURNED = {
    "5 decimals": (OWN, OWN.round(5), ROWS),
    "4 decimals": (OWN, OWN.round(4), ROWS),
    "3 decimals": (OWN, OWN.round(3), ROWS),
    "fitted to 3 decimals": (OWN.round(3), OWN, ROWS),
    "cut to 4 decimals": (OWN, np.floor(OWN * 1e4) / 1e4, ROWS),
    "metres": (OWN, degrees(SITES.round()), ROWS),
    "a shift of 3 m": (OWN, degrees(SITES + np.array([2.3, -1.9])), ROWS),
    "ED50": (OWN, degrees(SITES, "EPSG:23033"), ROWS),
    "a rounded subset": (OWN, OWN[:20].round(3), ROWS[:20]),
    "averaged cores": (degrees(CORES.reshape(-1, 2)), degrees(CORES.mean(axis=1)), 4 * ROWS),
    "their cores": (degrees(CORES.mean(axis=1)), degrees(CORES.reshape(-1, 2)), ROWS.repeat(4)),
}
INDEPENDENT = {
    "sparse": (SITES, scattered(100, 6000, 3)),
    "dense": (SITES, scattered(5000, 6000, 3)),
    "both dense": (scattered(1500, 1000, 3), scattered(1500, 1000, 4)),
    "grids between each other": (lattice(200), lattice(200) + np.array([60, 70])),
    "the same fields of 1 ha": (on_fields(100, 1), on_fields(100, 2)),
    "the same fields of 4 ha": (on_fields(200, 1), on_fields(200, 2)),
}


@pytest.mark.parametrize(("known", "places", "rows"), RETURNED.values(), ids=RETURNED)
def test_sites_that_come_back_are_known(known, places, rows):
    found = same_sites(known, places)
    assert found.seen.all()
    assert np.mean(found.nearest == rows) > 0.9
    assert shared_sites(site_digest(*known.T), *places.T) > MOST_SHARED


@pytest.mark.parametrize("decimals", [9, 4, 3])
@pytest.mark.parametrize(("first", "second"), INDEPENDENT.values(), ids=INDEPENDENT)
def test_an_independent_survey_is_not_taken_for_them(first, second, decimals):
    known, places = degrees(first), degrees(second).round(decimals)
    assert same_sites(known, places).seen.mean() < 0.02
    assert shared_sites(site_digest(*known.T), *places.T) == 0


def test_nor_is_one_that_shares_rounded_coordinates_by_chance():
    known, places = (degrees(scattered(800, 6000, seed)).round(3) for seed in (1, 2))
    assert same_sites(known, places).seen.mean() > 2 * MOST_SHARED
    assert same_sites(known, places).share < MOST_SHARED
    assert shared_sites(site_digest(*known.T), *places.T) == 0


def test_old_sites_are_picked_out_from_among_new_ones():
    places = np.vstack([OWN[:15].round(4), degrees(scattered(200, 6000, 5)), [[np.nan, np.nan]]])
    seen = same_sites(OWN, places).seen
    assert seen[:15].all() and seen[15:].sum() <= 2


def test_a_digest_locates_no_site():
    """An eighth of any cells pass, and hundreds of places to the metre for each true site."""
    digest, anywhere = _parsed(site_digest(*OWN.T)), degrees(scattered(200_000, 6000, 6))
    assert digest._count(anywhere, (3,)).rate > 0.1
    assert digest._count(anywhere, (3, 4, 5)).rate * 6000**2 / len(OWN) > 500


def test_the_digest_of_an_earlier_release_finds_what_it_can():
    stored = Path(__file__).parents[1] / "formats" / "version_1"
    sites = geosoc.load_model(stored / "auto.geosoc").sites[["longitude", "latitude"]].to_numpy()
    with rasterio.open(stored / "maps_without_checksums" / "soc.tif") as file:
        digest = file.tags()["GEOSOC_SITES"]
    for places in (sites, sites.round(4), sites + 3e-5):
        assert shared_sites(digest, *places.T) > MOST_SHARED
    assert shared_sites(digest, *sites.round(3).T) is None
    assert shared_sites(digest, *(sites + 0.01).T) == 0


def survey(places, seed=0):
    """Pure noise, which only a map of the same samples can predict."""
    soc = np.random.default_rng(seed).uniform(1, 5, len(places))
    return pd.DataFrame({"longitude": places[:, 0], "latitude": places[:, 1], "soc": soc})


OTHERS = survey(degrees(scattered(300, 6000, 7)), 1)
FITTING = {"model": "mlr", "cv": "random", **PERCENT}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """An overfitted model, its map, and a stack of that map. The folder ``away`` has no model."""
    home = tmp_path_factory.mktemp("same")
    noise = np.random.default_rng(0).random(GRID.shape.yx)
    stack = xr.Dataset({"noise": (GRID.dimensions, noise)}, coords=xr_coords(GRID))
    forest = {"model": "rf", "param": {"n_estimators": 20, "min_samples_leaf": 1}}
    model = geosoc.train(survey(OWN), stack, home / "old.geosoc", **FITTING | forest)
    geosoc.predict_map(model, stack, home / "old.tif", mean_only=True)
    (home / "away").mkdir()
    shutil.copy(home / "old.tif", home / "away")
    for folder in (home, home / "away"):
        geosoc.build_stack(folder / "stack.zarr", layer=folder / "old.tif")
    return home, model, stack


MOVED = pytest.mark.parametrize("case", ["4 decimals", "3 decimals", "ED50"])


@MOVED
@pytest.mark.parametrize("folder", [".", "away"])
def test_train_asks_about_their_map_and_each_answer_works(home, case, folder):
    table, stack = survey(RETURNED[case][1]), home[0] / folder / "stack.zarr"
    with pytest.raises(OpenQuestions) as stop:
        geosoc.train(table, stack, **FITTING)
    [question] = stop.value.questions
    assert question.choices[0].arguments == ["--exclude", "old"]
    assert question.choices[-1].arguments == ["--new-sites"]
    caveats = geosoc.train(table, stack, new_sites=True, **FITTING).caveats
    assert any("declared to be new" in caveat.text for caveat in caveats)


@pytest.mark.parametrize("folder", [".", "away"])
def test_train_takes_the_map_of_another_survey(home, folder):
    model = geosoc.train(OTHERS, home[0] / folder / "stack.zarr", **FITTING)
    assert not any("'old'" in caveat.text for caveat in model.caveats)


@MOVED
def test_predict_does_not_score_them_as_held_out(home, case):
    _, model, stack = home
    table = survey(RETURNED[case][1])
    found = geosoc.predict_points(model, table, stack=stack)
    assert (found.shared, found.validation.held_out) == (100, False)
    alone = geosoc.predict_points(model, OTHERS, stack=stack)
    assert alone.validation.held_out and alone.shared < 15
    declared = geosoc.predict_points(model, table, stack=stack, new_sites=True)
    assert declared.validation.held_out and declared.shared < 100


@MOVED
@pytest.mark.slow
def test_estimate_does_not_take_the_fit_for_the_map_s_error(home, case):
    folder, model, _ = home
    table, land = survey(RETURNED[case][1]), polygons(land=GRID.extent.geom)

    def rmse(table, where, **options):
        given = {"region": land, "map": where / "old.tif", **PERCENT, **options}
        return geosoc.estimate(table, **given).map_rmse

    assert rmse(table, folder) == pytest.approx(model.scores.rmse, 0.03)
    with pytest.raises(OpenQuestions, match="flatter"):
        rmse(table, folder / "away")
    assert rmse(table, folder / "away", model=model) == rmse(table, folder)
    if case == "4 decimals":  # Declared to be new, the sites get the map's own flattering values.
        for where in (folder, folder / "away"):
            assert rmse(table, where, new_sites=True) < 0.6 * model.scores.rmse
    assert rmse(OTHERS, folder / "away") == rmse(OTHERS, folder)


def test_held_out_predictions_stand_in_only_for_the_model_s_own_pixels(home, tmp_path):
    folder, model, _ = home
    path = shutil.copy(folder / "old.tif", tmp_path)
    with rasterio.open(path, "r+", IGNORE_COG_LAYOUT_BREAK="YES") as file:
        file.write(file.read() * 1.3)
    given = {"region": polygons(land=GRID.extent.geom), "map": path, "model": model, **PERCENT}
    with pytest.raises(geosoc.GeosocError, match="not this model's map"):
        geosoc.estimate(survey(OWN), **given)
    assert geosoc.estimate(OTHERS, **given).map_bias > 0.5
