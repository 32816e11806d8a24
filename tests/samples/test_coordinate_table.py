"""``--coordinates`` gives what a join by hand gives, whatever the second file looks like."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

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
        "retyped": PLACES.assign(site=[f"P-{number:03}" for number in range(30)]),
        "named as by a receiver": PLACES.rename(columns={"site": "Name"}),
        "repeated rows": pd.concat([PLACES, PLACES[:5]]),
    }.get(form, PLACES)
    marks = {"sep": ";", "decimal": ","} if form == "decimal commas" else {}
    table.to_csv(folder / "gps.csv", index=False, **marks)
    return folder / "gps.csv"


@pytest.mark.parametrize(
    "form",
    [
        "plain",
        "decimal commas",
        "other case",
        "retyped",
        "named as by a receiver",
        "repeated rows",
        "layer",
        "workbook",
    ],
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
        (RESULTS, PLACES.rename(columns={"site": "Ort"}), "no column 'site' that joins"),
        (
            RESULTS.assign(site=range(30)),
            PLACES[["lon", "lat"]].assign(name=range(30)),
            "same header",
        ),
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


LATER = RESULTS.assign(year=2030, soc=RESULTS.soc + 0.5 + RANDOM.normal(0, 0.1, 30).round(2))
VISITS = pd.concat([RESULTS.assign(year=2025), LATER])
CHANGE = {"campaign": "year", "target": "soc", "unit": "percent"}


def test_the_day_on_which_a_point_was_marked_is_no_date_of_sampling():
    assert geosoc.change(VISITS, coordinates=PLACES.assign(date="2014-11-03"), **CHANGE).years == 5


@pytest.mark.parametrize("header", ["year", "Runde"])
def test_dates_that_contradict_the_campaigns_are_asked_about(header):
    visits, options = VISITS.rename(columns={"year": header}), CHANGE | {"campaign": header}
    analysed = visits.assign(date=np.repeat(["2029-03-01", "2031-03-01"], 30))
    with pytest.raises(geosoc.OpenQuestions) as stop:
        geosoc.change(analysed, **options)
    assert [question.code for question in stop.value.questions] == ["two-dates"]
    assert geosoc.change(analysed, ignore_column="date", **options).years == 5
    assert geosoc.change(analysed, confirm="dates", **options).years == pytest.approx(2, abs=0.01)
    winter = visits.assign(date=np.repeat(["2026-01-10", "2030-07-10"], 30))
    assert geosoc.change(winter, **options).years == pytest.approx(4.5, abs=0.01)


def test_sites_without_a_place_are_kept_in_a_region_and_asked_about_in_strata():
    halves = [shapely.box(15, 45, 15.5, 46), shapely.box(15.5, 45, 16, 46)]
    land = gpd.GeoDataFrame({"name": ["west", "east"]}, geometry=halves, crs=4326)
    no_fix = PLACES.assign(**{k: PLACES[k].mask(PLACES.index < 3, 0) for k in ("lon", "lat")})
    assert geosoc.change(VISITS, coordinates=no_fix, region=land, **CHANGE).table["n"][0] == 30
    with pytest.raises(geosoc.OpenQuestions, match=r"3 of the 30 sites .* have no coordinates"):
        geosoc.change(VISITS, coordinates=no_fix, strata=land, **CHANGE)
    rest = geosoc.change(VISITS, coordinates=no_fix, strata=land, confirm="left-out", **CHANGE)
    assert rest.table["n"][0] == 27
    assert {entry.code for entry in rest.left_out.entries} == {"no-coordinates"}
