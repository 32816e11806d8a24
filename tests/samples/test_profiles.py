import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import CubicSpline

import geosoc
from geosoc import GeosocError
from tests.samples.surveys import answered, horizons, notes, questions, read, reasons, sites

FULL = [(0, 10, 3.0), (10, 30, 1.5), (30, 60, 0.5)]
OTHER = [(0, 15, 4.0), (15, 30, 2.0)]


def value(profile, **options):
    samples = read(horizons(profile, FULL), **{"depth": "0-30"} | options)
    assert samples.rows[0] == 1
    return samples.values[0], " ".join(notes(samples))


@pytest.fixture
def table():
    return horizons(FULL, OTHER)


def assert_is_harmonised(samples):
    assert samples.values == pytest.approx([2, 3])
    assert samples.x == pytest.approx([15.011, 15.012])
    assert samples.target.depth == (0, 30)


def test_one_table_with_or_without_ids(table):
    for frame in (table, table.drop(columns="profile"), table.rename(columns={"profile": "site"})):
        samples = read(frame, depth="0-30")
        assert_is_harmonised(samples)
        assert samples.rows.tolist() == [1, 4]


def test_an_id_for_each_horizon_does_not_split_profiles(table):
    assert_is_harmonised(read(table.drop(columns="profile").assign(id=range(5)), depth="0-30"))


@pytest.mark.parametrize("blank", [["lon", "lat"], ["profile", "lon", "lat"]])
def test_a_site_written_only_beside_its_first_horizon(table, blank):
    table.loc[[1, 2, 4], blank] = None
    assert_is_harmonised(read(table, depth="0-30"))
    assert_is_harmonised(read(table.drop(columns="profile"), depth="0-30"))


def test_depths_as_ranges_or_in_other_units(table):
    ranges = table.assign(depth=table.top.astype(str) + "–" + table.bottom.astype(str) + " cm")
    assert_is_harmonised(read(ranges.drop(columns=["top", "bottom"]), depth=(0, 30)))
    metres = table.assign(top=table.top / 100, bottom=np.float32(table.bottom / 100))
    assert_is_harmonised(read(metres, depth="0-30", depth_unit="m"))
    for names in (("Upper depth (m)", "Lower depth (m)"), ("top_m", "bottom_m")):
        named = metres.rename(columns=dict(zip(("top", "bottom"), names, strict=True)))
        assert_is_harmonised(read(named, depth="0-30"))
    with pytest.raises(GeosocError, match=r"(?s)only 0\.6.*--depth-unit m"):
        read(metres, depth="0-30")


def test_sites_and_horizons_join_whatever_the_spelling_of_ids(table):
    located = pd.DataFrame({"Code": ["007", "b 2", "lone"], "lon": [15.011, 15.012, 15], "lat": 45})
    layers = table[["top", "bottom", "soc"]].assign(code=[7, 7, 7, "B 2", "B 2"])
    layers.loc[5] = 0, 30, 9, "stray"
    samples = read(located, horizons=layers[::-1], id="code", depth="0-30")
    assert_is_harmonised(samples)
    assert reasons(samples) == {1: "horizon: no site has its id", 3: "no horizon has the site's id"}
    with pytest.raises(GeosocError, match=r"--id.*Code"):
        read(located, horizons=layers, depth="0-30")
    with pytest.raises(GeosocError, match="No 'code'"):
        read(located.assign(Code=[1, 2, 3]), horizons=layers, id="code", depth="0-30")


def test_one_workbook_can_hold_both_tables(table, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "survey.xlsx") as book:
        table.drop(columns=["lon", "lat"]).to_excel(book, sheet_name="Lab", index=False)
        table.iloc[[0, 3], :3].to_excel(book, sheet_name="Field", index=False)
    assert_is_harmonised(read(path, horizons=path, depth="0-30"))


def test_an_id_at_two_places_is_left_out(table):
    located = pd.DataFrame(
        {"profile": ["P1", "P1", "P2", "P2"], "lon": [15, 16, 15, 15], "lat": 45}
    )
    samples = read(located, horizons=table, depth="0-30")
    assert samples.rows.tolist() == [3]
    assert samples.left_out_counts == {
        "several sites share its id": 2,
        "it repeats an earlier site": 1,
    }
    table.loc[1, "lon"] = 16
    assert reasons(read(table, depth="0-30")) == {
        1: "the profile's rows give different coordinates"
    }


def test_a_gap_is_bridged():
    found, said = value([(0, 10, 3), (20, 30, 1)])
    assert found == pytest.approx(2)
    assert "In 1 profile, the spline bridges a gap" in said


def test_overlaps_and_replicates_are_averaged():
    found, said = value([(0, 20, 4), (10, 30, 1)])
    assert found == pytest.approx((4 + 2.5 + 1) / 3)
    assert "overlapping" in said
    assert value([(0, 30, 4), (0, 30, 2)])[0] == pytest.approx(3)


def test_one_horizon_is_constant():
    assert value([(0, 50, 2.5)])[0] == pytest.approx(2.5)


@pytest.mark.parametrize("bad", [(30, 30, 9), (40, 20, 9)])
def test_a_horizon_whose_bottom_is_not_below_its_top_is_left_out(bad):
    samples = read(horizons([(0, 30, 2), bad], FULL), depth="0-30")
    assert samples.values == pytest.approx([2, 2])
    assert reasons(samples) == {2: "horizon: bottom is not below top"}


def test_litter_above_the_surface_is_left_out():
    assert value([(-5, 0, 45), (0, 30, 2)])[0] == pytest.approx(2)


def test_profiles_that_end_at_20_cm_serve_0_to_30_only_if_the_user_says_so():
    table = horizons([(0, 20, 2)], [(0, 10, 3), (10, 20, 2)])
    offer = questions(table, depth="0-30")["short-profiles"].choices[0]
    assert (offer.options, offer.replaces) == ({"depth": ("0-20",)}, True)
    assert read(table, depth="0-20").values == pytest.approx([2, 2.5])
    samples = read(table, depth="0-30", soil_continues=True)
    assert samples.values == pytest.approx([2, (3 + 2 + 1.75) / 3])
    assert "2 of 2 profiles end above 30 cm" in notes(samples)[0]


@pytest.mark.parametrize("depth", ["60-100", "0-100"])
def test_profiles_that_end_at_40_cm_are_refused_for_greater_depths(depth):
    with pytest.raises(GeosocError, match=r"do not cover \d+–100 cm.*40 cm"):
        read(horizons([(0, 40, 2)], [(0, 10, 3), (10, 40, 2)]), depth=depth)


def test_single_profiles_that_miss_the_depth_are_listed():
    table = horizons([(0, 100, 1)], [(0, 40, 2)], [(80, 120, 1)], [(0, 65, 1)])
    assert reasons(read(table, depth="60-100")) == {
        2: "the profile does not reach 60–100 cm",
        3: "SOC starts too deep for 60–100 cm",
        4: "too little of 60–100 cm is measured",
    }


def test_mixed_depths_need_a_depth_and_a_common_one_declares_itself(table):
    with pytest.raises(GeosocError, match=r"(?s)different depths \(0–10, 0–15.*--depth"):
        read(table)
    samples = read(sites(soc=[1, 2, "NA"], top=0, bottom=20).assign(lon=15, lat=45))
    assert (samples.target.depth, samples.values.tolist()) == ((0, 20), [1, 2])
    assert samples.left_out_counts == {"SOC is missing": 1}


def test_horizons_with_unrecognised_depths_do_not_pass_for_topsoil(table):
    table = table.rename(columns={"top": "Tiefe oben", "bottom": "Tiefe unten"})
    with pytest.raises(GeosocError, match=r"look like horizons.*--top and --bottom"):
        read(table, depth="0-30")
    assert_is_harmonised(read(table, depth="0-30", top="tiefe oben", bottom="tiefe unten"))


def test_depths_that_count_downwards_as_negatives_are_read(table):
    assert_is_harmonised(read(table.assign(top=-table.top, bottom=-table.bottom), depth="0-30"))
    with_litter = horizons([(4, 0, 45), (0, -10, 3), (-10, -30, 1.5)])
    assert read(with_litter, depth="0-30").values == pytest.approx([2])
    with pytest.raises(GeosocError, match="counted downwards"):
        read(table.assign(top=table.bottom, bottom=table.top), depth="0-30")


@pytest.mark.parametrize("depth", ["30", "30-0", "-5-30", "top", (0, 10, 30)])
def test_a_malformed_depth_is_refused(depth):
    with pytest.raises(GeosocError, match="--depth must be"):
        read(sites(soc=[1]), depth=depth)


def test_other_columns_are_brought_to_the_depth(table):
    table = table.assign(clay=[10, 40, 90, 20, None], texture=list("abcdd"), fold=[3, 3, 3, 7, 7])
    found = read(table, depth="0-30", columns=["Clay", "texture", "fold"]).table
    assert found.numbers("clay").tolist() == [30, 20]
    assert found.labels("texture").tolist() == ["b", "d"]
    assert found.labels("fold").tolist() == ["3", "7"]


@pytest.mark.parametrize(
    ("column", "ranges"),
    [
        ("depth", ["0-0.1 m", "0.1-0.3 m"]),
        ("Sampling depth", ["0 - 100mm", "100 - 300mm"]),
        ("Depth (m)", ["0-0,1", "0,1-0,3"]),
        ("layer", ["0 to 10 cm", "10 cm to 0.3 m"]),
        ("depth", ['0-3.937"', "3.937-11.811 inches"]),
        ("depth_ft", ["0-0.3281", "0.3281-0.98425"]),
    ],
)
def test_ranges_in_any_unit_place_their_rows(column, ranges):
    table = horizons(FULL[:2]).drop(columns=["top", "bottom"]).assign(**{column: ranges})
    samples = read(table, depth="0-30")
    assert (samples.values, samples.facts.continued) == (pytest.approx([2]), 0)


def test_tops_and_bottoms_with_their_unit_in_each_cell(table):
    written = table.assign(
        top=[f"{10 * cm} mm" for cm in table.top], bottom=table.bottom.map("{}cm".format)
    )
    assert_is_harmonised(read(written, depth="0-30"))


@pytest.mark.parametrize("date", ["15-May", "May-15", "15. Mai", "5/15/2024", "2024-05-15", 45427])
def test_a_range_that_a_spreadsheet_made_a_date_of_is_refused(date):
    table = sites(soc=[6, 2, 1], depth=["0-5", date, "15-30"], profile="P1")
    with pytest.raises(GeosocError, match=f"row 2 of column 'depth' holds the date '{date}'"):
        read(table, depth="0-30")


def test_an_unreadable_depth_is_listed_with_its_own_cell():
    table = sites(soc=[6, 2, 1], depth=["0-30", "30-60", "deep"], profile="P1").assign(
        lon=15, lat=45
    )
    assert [entry.value for entry in read(table, depth="0-30").left_out.entries] == ["deep"]


@pytest.fixture
def two_surveys():
    """Six profiles, whose names start again in the second survey."""
    table = horizons(*([(0, 10, 3 * n), (10, 30, 1.5 * n)] for n in range(1, 7)))
    names = {"survey": np.repeat(["north", "south"], 6), "pit": np.tile(np.repeat([1, 2, 3], 2), 2)}
    return table.drop(columns="profile").assign(**names)


@pytest.mark.parametrize("id", [["survey", "pit"], "pit"])
def test_ids_that_repeat_across_surveys(two_surveys, id):
    located = two_surveys[["survey", "pit", "lon", "lat"]].drop_duplicates()
    layers = two_surveys.drop(columns=["lon", "lat"])
    joined = read(located, horizons=layers, id=id, depth="0-30")
    assert joined.ids[[0, 3]].tolist() == ["north/1", "south/1"]
    for samples in (joined, read(two_surveys, id=id, depth="0-30")):
        assert samples.values == pytest.approx([2, 4, 6, 8, 10, 12])
    with pytest.raises(GeosocError, match=r"6 of the 6 sites.*repeat --id"):
        read(located, horizons=layers.drop(columns="survey"), id="pit", depth="0-30")


def test_thick_peat_stays_within_what_the_survey_measured_and_keeps_its_mean():
    ordinary = [(0, 20, 3), (20, 60, 1)]
    table = horizons([(0, 90, 44), (90, 130, 1)], ordinary)
    assert [
        read(table, depth=(top, top + 30), confirm="unit").values[0] for top in (0, 30, 60)
    ] == pytest.approx([44] * 3)
    # Cumulative mass is the natural cubic spline through the horizons' own.
    mass = CubicSpline([0, 20, 60], [0, 60, 100], bc_type="natural")
    assert read(table, depth="0-30", confirm="unit").values[1] == pytest.approx(mass(30) / 30)


def test_samples_come_as_a_geodataframe_with_the_user_s_ids(table):
    table.loc[5] = "P3", 15.013, 45.1, 0, 30, None
    frame = geosoc.read_samples(table, target="soc", unit="percent", depth="0-30")
    assert frame["id"].tolist() == ["P1", "P2"]
    assert frame["soc"].tolist() == pytest.approx([2, 3])
    assert (frame.crs, frame.geometry.x.tolist()) == ("EPSG:4326", pytest.approx([15.011, 15.012]))
    assert frame.attrs["caveats"][-1] == "1 row is left out: SOC is missing (1)."


def partly_short(fall, short=9):
    """Of 20 profiles, some end at 15 cm. The others have ``fall`` times their carbon below."""
    tops = np.random.default_rng(0).lognormal(0.6, 0.3, 20)
    layers = ([(0, 15, top), (15, 30, fall * top)] for top in tops)
    return horizons(*(one[: 1 if at < short else 2] for at, one in enumerate(layers))), tops


@pytest.mark.parametrize("short", [3, 9])
def test_short_profiles_are_asked_about_if_the_full_ones_show_a_bias(short):
    table, tops = partly_short(0.5, short)
    question = questions(table, depth="0-30")["short-profiles"]
    assert f"about {0.75 * tops.mean():.3g} %" in question.text
    shallower, anyway, _ = (answered(one, depth="0-30") for one in question.choices)
    assert read(table, **shallower).values == pytest.approx(tops, rel=0.03)
    assert any("as the full profiles do" in text for text in notes(read(table, **anyway)))
    stock = questions(table, depth="0-30", stock=True, bulk_density=1.2)["rock"]
    assert stock.choices[-1].arguments == ["--depth", "0-15"]


def test_short_profiles_are_not_asked_about_if_the_full_ones_are_uniform():
    assert not questions(partly_short(0.97)[0], depth="0-30")
