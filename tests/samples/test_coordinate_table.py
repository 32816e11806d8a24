"""``--coordinates`` gives what a join by hand gives, whatever the second file looks like."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

import geosoc
from geosoc import GeosocError
from tests.samples.surveys import notes, read

RANDOM = np.random.default_rng(0)
PLACES = pd.DataFrame(
    {
        "site": [f"P{number}" for number in range(30)],
        "lon": RANDOM.uniform(15, 16, 30).round(5),
        "lat": RANDOM.uniform(45, 46, 30).round(5),
    }
)
RESULTS = (
    PLACES[["site"]].assign(soc=RANDOM.uniform(1, 3, 30).round(2)).sample(frac=1, random_state=0)
)
JOINED = RESULTS.merge(PLACES, on="site")


def saved(folder, form):
    if form == "layer":
        points = gpd.points_from_xy(PLACES.lon, PLACES.lat, crs=4326)
        gpd.GeoDataFrame(PLACES[["site"]], geometry=points).to_file(folder / "gps.gpkg")
        return folder / "gps.gpkg"
    if form == "workbook":
        with pd.ExcelWriter(folder / "gps.xlsx") as book:
            RESULTS.to_excel(book, sheet_name="laboratory", index=False)
            PLACES.to_excel(book, sheet_name="field", index=False)
        return folder / "gps.xlsx"
    table = {
        "other case": PLACES.assign(site=PLACES.site.str.lower() + " "),
        "repeated rows": pd.concat([PLACES, PLACES[:5]]),
    }.get(form, PLACES)
    marks = {"sep": ";", "decimal": ","} if form == "decimal commas" else {}
    table.to_csv(folder / "gps.csv", index=False, **marks)
    return folder / "gps.csv"


@pytest.mark.parametrize(
    "form", ["plain", "decimal commas", "other case", "repeated rows", "layer", "workbook"]
)
def test_each_sample_gets_its_own_place(tmp_path, form):
    RESULTS.to_csv(tmp_path / "results.csv", index=False)
    samples = read(tmp_path / "results.csv", coordinates=saved(tmp_path, form))
    found = np.column_stack([samples.x, samples.y, samples.values])
    np.testing.assert_allclose(found, JOINED[["lon", "lat", "soc"]])


@pytest.mark.parametrize("form", ["plain", "layer"])
def test_a_site_without_a_place_is_named_and_left_out(tmp_path, form):
    results = pd.concat([RESULTS, pd.DataFrame({"site": ["Q1"], "soc": [2.0]})])
    samples = read(results, coordinates=saved(tmp_path, form))
    assert len(samples) == 30 and len(samples.left_out) == 1
    [caveat] = [text for text in notes(samples) if "Q1" in text]
    assert caveat.startswith("gps.")


@pytest.mark.parametrize(
    ("results", "places", "message"),
    [
        (JOINED, PLACES, "coordinates of its own"),
        (RESULTS, pd.concat([PLACES, PLACES[:1].assign(lon=15.5)]), "several different rows.*P0"),
        (RESULTS, PLACES.assign(site=PLACES.site + "x"), "No 'site' of"),
        (RESULTS, PLACES.rename(columns={"site": "Ort"}), "Name the column that joins"),
        (RESULTS, PLACES.rename(columns={"lon": "a", "lat": "b"}), "Name their columns"),
    ],
)
def test_an_unclear_join_is_refused(results, places, message):
    with pytest.raises(GeosocError, match=message):
        read(results, coordinates=places)


def test_a_change_is_that_of_the_joined_table():
    later = RESULTS.assign(year=2030, soc=RESULTS.soc + RANDOM.normal(0.2, 0.1, 30).round(2))
    visits = pd.concat([RESULTS.assign(year=2025), later])
    options = {"campaign": "year", "target": "soc", "unit": "percent"}
    apart = geosoc.change(visits, coordinates=PLACES, **options)
    joined = geosoc.change(visits.merge(PLACES, on="site", how="left"), **options)
    pd.testing.assert_frame_equal(apart.table, joined.table)
    pd.testing.assert_frame_equal(apart.sites, joined.sites)
