"""Ordinary slips in a table give the right value, or a question whose answers lead to it."""

import numpy as np
import pandas as pd
import pytest

import geosoc
from geosoc import GeosocError
from tests.samples.surveys import answered, horizons, notes, questions, read, scattered

TOP = scattered(60)
STOCK = {"stock": True, "depth": "0-30", "bulk_density": "bd"}


def choose(table, code, position=0, **options):
    """The options that answer a table's only question. Every one of its answers must go on."""
    found = questions(table, **options)
    assert list(found) == [code]
    for choice in found[code].choices:
        assert choice.blanks or code not in questions(table, **answered(choice, **options))
    return answered(found[code].choices[position], **options)


def twice(first, second, column="k", factor=0.7, moved=0.0):
    later = TOP.assign(soc=(factor * TOP.soc).round(3), lon=TOP.lon + moved, **{column: second})
    return pd.concat([TOP.assign(**{column: first}), later], ignore_index=True)


def days(pattern):
    return [pattern.format(day=1 + number % 27) for number in range(len(TOP))]


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize(
    ("column", "first", "second"),
    [
        ("SAMPLEDATE", days("2010-05-{day:02}"), days("2020-05-{day:02}")),
        ("prélevé", days("{day:02}/05/19"), days("{day:02}/05/20")),
        ("kausi", days("{day}.4.2021"), days("{day}.10.2021")),
        ("d", days("201005{day:02}"), days("202005{day:02}")),
        ("年", 2010, 2020),
        ("HZ", "A", "B"),
        ("level", 1, 2),
        ("z", 10 + np.arange(60) / 9, 35 + np.arange(60) / 7),
        ("muestra", TOP.site + "_2010", TOP.site + "_2020"),
        ("muestra", TOP.site + "a", TOP.site + "b"),
        ("no", np.arange(60), 60 + np.arange(60)),
    ],
)
@pytest.mark.slow
def test_two_campaigns_or_depths_under_any_header(column, first, second, named):
    table = twice(first, second, column, moved=4e-5).drop(columns=[] if named else "site")
    [code] = questions(table)
    assert column in questions(table)[code].text
    assert read(table, **choose(table, code)).values == pytest.approx(TOP.soc)
    pooled = read(table, **choose(table, code, -1))
    assert pooled.values == pytest.approx(0.85 * TOP.soc, abs=1e-3)


def test_a_depth_inside_the_name_of_a_site():
    table = twice(TOP.site + "_0-30", TOP.site + "_30-60", "site")
    assert read(table, **choose(table, "mixture")).values == pytest.approx(TOP.soc)


def test_campaigns_and_depths_are_asked_about_together():
    both = pd.concat([twice("a", "b").assign(year=year) for year in (2010, 2020)])
    assert list(questions(both)) == ["campaigns", "mixture"]
    assert list(questions(TOP.assign(soc=TOP.soc * 10, lon=TOP.lon * 1e5))) == ["crs", "unit"]


@pytest.mark.parametrize("seed", range(20))
def test_replicates_and_columns_that_describe_the_site_raise_no_question(seed):
    random, sites = np.random.default_rng(seed), scattered(40, seed)
    classes = np.array(["0-25", "25-50", "50-100", "100-150"])
    sites = sites.assign(
        Gründigkeit=classes[np.digitize(sites.soc, [1.6, 2, 2.5])],
        diagnostic=np.where(sites.soc > 2, "mollic", "ochric"),
        slope=random.choice(["0-2", "2-5", "5-10"], 40),
        clay=(10 * sites.soc).round(),
    )
    cores = sites.merge(
        pd.DataFrame({"rep": ["a", "b"], "day": ["2020-05-03", "2020-05-04"]}), "cross"
    )
    cores = cores.assign(soc=cores.soc * random.normal(1, 0.05, 80), number=range(80))
    samples = read(cores.assign(n=cores.soc / 10), depth="0-30")
    assert samples.values == pytest.approx(cores.groupby("site", sort=False).soc.mean())


@pytest.mark.parametrize("header", ["soil_depth", "depth"])
def test_classes_of_soil_depth_under_a_header_of_depths(header):
    classes = np.array(["0-25", "25-50", "50-100", "100-150"])
    table = TOP.assign(**{header: classes[np.digitize(TOP.soc, [1.6, 2, 2.5])]})
    keep = questions(table, depth="0-30")["depth-column"].choices[0]
    assert read(table, **answered(keep, depth="0-30")).values == pytest.approx(TOP.soc)


def test_ranges_under_any_header_may_be_horizons():
    table = twice("0-10", "10-30", "Tiefe")
    samples = read(table, **choose(table, "mixture", depth="0-30"))
    assert samples.values == pytest.approx(0.8 * TOP.soc, abs=1e-3)


@pytest.mark.parametrize("columns", [{"depth": 20}, {"Profundidad": "0-20"}])
def test_a_sampled_depth_that_is_not_the_one_asked_for(columns):
    assert "sampled-depth" in questions(TOP.assign(**columns), depth="0-30")
    assert not questions(TOP.assign(**columns), depth="0-20")


def test_depths_in_millimetres_or_partly_in_metres():
    table = horizons(*([(0, 100, 3), (100, 300, 1.5)] for _ in range(8)))
    assert read(table, **choose(table, "depth-unit", depth="0-30")).values == pytest.approx([2] * 8)
    table[["top", "bottom"]] /= np.repeat([10, 1000], 8)[:, None]
    assert "depth-unit" in questions(table, depth="0-30")


IN_GRAMS = np.arange(60) % 3 == 0
MIXED = TOP.assign(soc=np.where(IN_GRAMS, 10 * TOP.soc, TOP.soc))


@pytest.mark.parametrize("header", ["unit", "Einheit"])
def test_a_column_of_units_converts_its_rows(header):
    table = MIXED.assign(**{header: np.where(IN_GRAMS, "g kg-1", "%")})
    assert read(table).values == pytest.approx(TOP.soc)
    assert read(table, unit="g/kg").values == pytest.approx(10 * TOP.soc)
    assert read(table.assign(soc=TOP.soc)).values == pytest.approx(TOP.soc)
    assert "unit" in questions(TOP.assign(**{header: "g/kg"}))


def test_units_in_the_cells_convert_them():
    cells = MIXED.soc.round(6).astype(str) + np.where(IN_GRAMS, " g/kg", "%")
    assert read(MIXED.assign(soc=cells)).values == pytest.approx(TOP.soc)


@pytest.mark.parametrize(
    "columns",
    [
        {},
        {"labo": np.where(IN_GRAMS, "B", "A")},
        {"site": np.where(IN_GRAMS, "B-", "A-") + TOP.site},
    ],
)
def test_rows_ten_times_apart_are_asked_about(columns):
    table = MIXED.assign(**columns)
    assert read(table, **choose(table, "unit")).values == pytest.approx(TOP.soc)
    assert read(table, **choose(table, "unit", -1)).values == pytest.approx(MIXED.soc)


@pytest.mark.parametrize("seed", range(20))
def test_a_skewed_survey_is_in_one_unit(seed):
    random = np.random.default_rng(seed)
    soc = random.lognormal(0.7, 0.4 + seed / 40, 40 + 20 * seed).clip(max=55).round(2)
    assert not questions(scattered(len(soc), seed).assign(soc=soc, use=random.choice(3, len(soc))))


def test_a_fraction_becomes_percent():
    table = TOP.rename(columns={"soc": "fraction_carbon"}).assign(fraction_carbon=TOP.soc / 10)
    samples = read(table, **choose(table, "unit", target="fraction_carbon"))
    assert (samples.target.unit, samples.values) == ("percent", pytest.approx(10 * TOP.soc))


def test_clay_with_no_unit_is_judged_by_its_fellows():
    clay, options = 20 + 20 * TOP.soc, {"target": "clay", "property": "clay", "unit": None}
    assert choose(TOP.assign(clay=clay), "unit", **options)["unit"] == "g/kg"
    assert "unit" in questions(TOP.assign(clay=clay / 2, a=100, b=900 - clay / 2), **options)
    heavy = TOP.assign(clay=clay, a=(100 - clay) / 3, b=(100 - clay) * 2 / 3)
    heavy.loc[:1, ["clay", "a", "b"]] = 0
    samples = read(heavy, **options)
    assert samples.values == pytest.approx(clay[2:])
    assert samples.left_out_counts == {"sand, silt and clay are all 0": 2}


def test_codes_are_no_quantity():
    table = TOP.assign(soil=np.arange(60) % 4 + 1)
    for options in ({"property": "soil type", "unit": None}, {}):
        assert "no classes" in questions(table, target="soil", **options)["quantity"].text
    assert "quantity" in questions(table.assign(soc=table.soil))
    assert "quantity" in questions(table.assign(soc=table.soc.rank()), unit="g/kg")
    assert not questions(
        table.assign(**{"soc (%)": table.soil}).drop(columns="soc"), target="soc (%)"
    )


def test_a_code_for_missing_values_and_cells_that_cannot_be_read():
    coded = TOP.assign(soc=np.where(np.arange(60) < 2, 99, 10 * TOP.soc))
    assert read(coded, **choose(coded, "extremes", unit="g/kg")).values == pytest.approx(
        10 * TOP.soc[2:]
    )
    censored = TOP.assign(soc=np.where(TOP.soc > 2.5, ">2.5", TOP.soc.astype(str)))
    assert "'>2.5'" in questions(censored)["left-out"].text


@pytest.mark.parametrize("header", ["gravel (% w/w)", "frag_wt_pct", "stones (g/100g)"])
def test_stones_by_weight_become_a_volume(header):
    table = TOP.assign(soc=2, bd=1.3, **{header: 40})
    assert read(table, coarse_fragments=header, **STOCK).values == pytest.approx(
        [58.775] * 60, 1e-4
    )


def test_a_basis_or_a_unit_that_is_not_known_is_asked_about():
    table = TOP.assign(soc=2, **{"bd": 1.3, "kivet (paino-%)": 40, "bd (oz/in3)": 0.75})
    options = choose(table, "stones-basis", coarse_fragments="kivet (paino-%)", **STOCK)
    assert read(table, **options).values[0] == pytest.approx(58.775, 1e-4)
    assert "density-unit" in questions(table, **STOCK | {"bulk_density": "bd (oz/in3)"})


def test_stones_are_not_left_out_in_silence():
    table = TOP.assign(soc=2, bd=1.3, coarse_sand=30)
    assert read(table, **STOCK).target.label.endswith("not corrected for stones")
    table = table.assign(CRF=10)
    corrected = read(table, **choose(table, "stones", **STOCK))
    assert (corrected.values[0], corrected.target.ignores_stones) == (pytest.approx(70.2), False)
    assert read(table, **choose(table, "stones", -1, **STOCK)).target.ignores_stones
    assert not questions(table.assign(CRF=1.5), **STOCK)


@pytest.mark.parametrize(("unit", "size"), [("t/ha", 1), ("kg/m2", 10), ("Mg C ha-1", 1)])
def test_published_stocks_are_taken_as_they_are(unit, size):
    options = {"unit": unit, "depth": "0-30"}
    assert read(TOP.assign(soc=60 / size), **options).values == pytest.approx([60] * 60)
    layered = horizons([(0, 10, 25 / size), (10, 30, 35 / size), (30, 60, 20 / size)])
    cumulative = horizons([(0, 5, 15 / size), (0, 30, 60 / size), (0, 100, 90 / size)])
    for table in (layered, cumulative):
        samples = read(table, **options)
        assert (samples.values, samples.target.unit) == (pytest.approx([60]), "t/ha")


@pytest.mark.parametrize("carbon", [None, 0])
def test_bedrock_holds_no_carbon(carbon):
    pit = [(0, 10, 3, 1.2, "A"), (10, 20, 2, 1.3, "Bw"), (20, 60, carbon, None, "2R")]
    table = horizons(pit, pit, [(0, 50, carbon, None, "R")], columns=["soc", "bd", "HZ"])
    assert read(table, **STOCK).values == pytest.approx([62, 62, 0])
    assert read(table, depth="0-30").values == pytest.approx([2.5, 2.5])


@pytest.mark.parametrize("options", [{}, {"ends_on_rock": True}])
def test_a_blank_last_horizon_may_be_rock(options):
    pit = [(0, 10, 3, 1.2), (10, 20, 2, 1.3), (20, 60, None, None)]
    table = horizons(pit, pit, columns=["soc", "bd"])
    rock = questions(table, **STOCK, **options)["blank-horizons"].choices[0]
    assert read(table, **answered(rock, **STOCK, **options)).values == pytest.approx([62, 62])
    assert read(table, blank_horizons="soil", **STOCK, **options).values[0] > 80


@pytest.mark.parametrize("bottom", ["40+", ">40", "40+ cm"])
def test_an_open_bottom_is_read(bottom):
    table = horizons([(0, 15, 3), (15, 20, 2), (20, bottom, 0.5)])
    assert read(table, depth="0-40").values == pytest.approx([1.625])
    ranges = TOP[:1].merge(
        pd.DataFrame({"depth": ["0-15", "15-20", "20+"], "c": [3, 2, 0.5]}), "cross"
    )
    assert read(ranges, target="c", depth="0-30").values == pytest.approx([2])


def test_a_thin_layer_stays_near_the_horizon_that_holds_it():
    table = horizons([(0, 12, 2.54), (12, 30, 12.1)], [(0, 10, 40), (10, 40, 2), (40, 80, 1)])
    assert 0.7 * 2.54 <= read(table, depth="0-5", confirm="unit").values[0] <= 2.54
    assert read(table[2:], depth="30-40", confirm="unit").values[0] >= 0.5


def test_counts_of_early_ends_are_of_the_profiles_used_and_add_up():
    pits = [[(0, end, soc, 1.2)] for end in (20, 25, 30) for soc in (2, 3, None)]
    table = horizons(*pits, columns=["soc", "bd"])
    table["rock"] = np.where(table.bottom == 20, "yes", "no")
    [early] = [text for text in notes(read(table, ends_on_rock="rock", **STOCK)) if "end" in text]
    assert early.startswith("4 of 6 profiles end above 30 cm")
    assert "2 are taken to end on rock. Below the other 2" in early


def test_where_compares_numbers_and_dates():
    table = TOP[:4].assign(day=["20/03/19", "01/04/20", "20/11/20", "20/03/21"], n=[1, 5, 10, 20])
    for where, rows in (
        ("day=2020", [2, 3]),
        ("day!=2020", [1, 4]),
        ("day>=2020-11-20", [3, 4]),
        (["n>1", "n<=10"], [2, 3]),
    ):
        assert read(table, where=where).rows.tolist() == rows
    with pytest.raises(GeosocError, match="cannot be compared"):
        read(table, where="n>many")


def test_python_spells_answers_as_keywords():
    with pytest.raises(geosoc.OpenQuestions, match='replicates: ignore_column="k"') as raised:
        geosoc.read_samples(twice("a", "b"), target="soc", unit="percent")
    assert 'where="k=a"' in str(raised.value)
    assert raised.value.questions[0].stake == pytest.approx(0.15 / 0.85, 0.01)


@pytest.mark.parametrize("header", ["Гумус, %", "materia_organica", "MO", "有机质", "próchnica"])
def test_organic_matter_under_its_name_in_other_languages(header):
    table = TOP.drop(columns="soc").assign(**{header: 1.724 * TOP.soc})
    options = choose(table, "carbon", target=header)
    assert read(table, **options).values == pytest.approx(TOP.soc)


def test_organic_matter_that_only_the_column_of_carbon_gives_away():
    table = TOP.assign(soc=(1.724 * TOP.soc).round(2), k=TOP.soc)
    assert read(table, **choose(table, "carbon")).values == pytest.approx(TOP.soc, abs=0.01)
    assert not questions(table, target="k")


def test_some_rows_are_organic_matter_as_a_column_says():
    is_matter = np.arange(60) % 3 == 0
    table = TOP.assign(
        soc=np.where(is_matter, 1.724, 1) * TOP.soc,
        k=np.where(is_matter, "Materia orgánica", "Carbono orgánico"),
    )
    assert read(table, **choose(table, "carbon")).values == pytest.approx(TOP.soc)
    assert not questions(TOP.assign(state=np.where(is_matter, "MO", "KS")))
    assert not questions(TOP.assign(soil=np.where(is_matter, "Humus-rich gley soil", "Podzol")))


@pytest.mark.parametrize(("header", "cell"), [("Derinlik (cm)", 20), ("bis", 20), ("z", "20 cm")])
def test_one_depth_for_all_under_any_header(header, cell):
    table = TOP.assign(bd=1.0, **{header: cell})
    stocks = read(table, **choose(table, "sampled-depth", **STOCK)).values
    assert stocks == pytest.approx(20 * TOP.soc)
    assert not questions(table, **STOCK | {"depth": "0-20"})
    assert not questions(
        TOP.assign(bd=1.0, cores=5, **{"radius (m)": 10, "Tmax (°C)": 20}), **STOCK
    )


def test_subsoil_alone_is_no_topsoil():
    assert "sampled-depth" in questions(TOP.assign(bd=1.0, Profondeur="> 20 cm"), **STOCK)


@pytest.mark.parametrize("header", ["abondance_eg", "щебень", "砾石含量", ">2mm", "pierrosité"])
def test_stones_under_any_header(header):
    table = TOP.assign(bd=1.0, **{header: 17.0 + np.arange(60) % 7})
    stocks = read(table, **choose(table, "stones", **STOCK)).values
    assert stocks == pytest.approx(30 * TOP.soc * (1 - table[header] / 100))


@pytest.mark.parametrize(
    "labels", [("BZE I (1989)", "BZE II (2007)"), (1989, 2007), ("3.5.1989", "17.6.2007")]
)
def test_two_campaigns_at_different_sites_of_the_same_land(labels):
    later = np.arange(60) % 2 == 1
    table = TOP.assign(k=np.take(labels, later.astype(int)), soc=np.where(later, 1.5, 1) * TOP.soc)
    assert read(table, **choose(table, "years", 1)).values == pytest.approx(table.soc[later])
    assert not questions(table.assign(soc=TOP.soc))
    # A survey may take a district each year.
    assert not questions(table.assign(lat=TOP.lat + later))
    with pytest.raises(geosoc.OpenQuestions, match="years apart"):
        dated = TOP.assign(year=np.where(later, 2007, 1989))
        geosoc.estimate(dated, target="soc", unit="percent")


def test_dates_are_compared_with_a_whole_year_and_never_in_a_guessed_order():
    table = TOP.assign(d=np.resize(["2020-06-03", "2020-09-04", "2021-02-05"], 60))
    assert [len(read(table, where=text)) for text in ("d<=2020", "d>2020")] == [40, 20]
    table = TOP.assign(d=np.resize(["03/06/2020", "04/09/2020"], 60))
    with pytest.raises(GeosocError, match="day or the month"):
        read(table, where="d<2020-07-01")


@pytest.mark.parametrize("header", ["SOC_tons_ac", "SOC_t_ac", "soc_tons_per_acre", "C lb/acre"])
def test_a_stock_by_the_acre_is_not_one_by_the_hectare(header):
    table = TOP.drop(columns="soc").assign(**{header: 12 * TOP.soc})
    assert "unit" in questions(table, target=header, unit="t/ha", depth="0-30")


@pytest.mark.parametrize("header", ["date", "k"])
def test_campaigns_that_a_spreadsheet_dated_by_its_count_of_days(header):
    later = np.arange(60) % 2 == 1
    days = np.where(later, 44660, 40280) + np.arange(60) % 9
    table = TOP.assign(soc=np.where(later, 1.5, 1) * TOP.soc, **{header: days})
    assert read(table, **choose(table, "years", 1)).values == pytest.approx(table.soc[later])


def test_depths_that_look_like_inches():
    layers = pd.DataFrame({"top": [0, 6, 12], "bottom": [6, 12, 24], "share": [1, 1, 0.2]})
    table = TOP.merge(layers, "cross").assign(soc=lambda rows: rows.soc * rows.share, bd=1)
    table, stock = table.drop(columns="share"), STOCK | {"depth": "0-30.48"}
    [question] = [one for one in questions(table, **stock).values() if one.code == "depth-unit"]
    found = read(table, **answered(question.choices[0], **stock))
    assert found.values == pytest.approx(30.48 * TOP.soc)
    marked = table.rename(columns={"top": 'Beg"', "bottom": 'End"'})
    assert read(marked, top='Beg"', bottom='End"', **stock).values == pytest.approx(found.values)


def test_a_code_with_a_decimal_is_left_out_by_its_answer():
    table = TOP.assign(soc=TOP.soc.mask(TOP.index < 4, 38).map(str))
    assert read(table, **choose(table, "extremes")).values == pytest.approx(TOP.soc[4:])


def test_a_buried_peat_does_not_move_the_topsoil():
    cover = [(0, 10, 2.4), (10, 18, 2.0)]
    table = horizons([*cover, (18, 40, 20), (40, 70, 1)], cover, cover)
    over_peat, alone, _ = read(table, depth="0-5").values
    assert over_peat == pytest.approx(alone)


def test_samples_that_each_start_at_the_surface():
    layers = [(0, 10, 3.0, 1.0, 5), (10, 30, 1.5, 1.3, 20), (30, 60, 0.5, 1.5, 30)]
    top, bottom, soc, density, stones = np.array(layers).T
    fine = (bottom - top) * (1 - stones / 100)
    means = (
        np.cumsum(soc * density * fine) / np.cumsum(density * fine),
        np.cumsum(density * fine) / np.cumsum(fine),
        100 - 100 * np.cumsum(fine) / bottom,
    )
    table = horizons(
        *[[*zip([0] * 3, bottom, *means, strict=True)]] * 3, columns=("soc", "bd", "cf")
    )
    for depth, rows in (("0-30", slice(2)), ("10-60", slice(1, 3))):
        found = read(table, coarse_fragments="cf", **STOCK | {"depth": depth})
        assert found.values == pytest.approx([np.sum((soc * density * fine)[rows])] * 3)


def test_stocks_that_are_running_totals():
    layers = pd.DataFrame({"top": [0, 10, 20], "bottom": [10, 20, 30], "share": [10, 18, 24]})
    table = TOP.merge(layers, "cross").assign(soc=lambda rows: rows.soc * rows.pop("share"))
    given = {"unit": "t/ha", "depth": "0-30"}
    table = table.drop(columns="share", errors="ignore")
    assert read(table, **choose(table, "running-totals", **given)).values == pytest.approx(
        24 * TOP.soc
    )
    # Thicker layers hold more, and that is no sign.
    thick = table.assign(top=np.resize([0, 10, 30], 180), bottom=np.resize([10, 30, 100], 180))
    assert not questions(thick, **given)


def test_the_density_of_moist_soil_is_asked_about():
    table = TOP.assign(**{"Bulk density, wet (g/cm3)": 1.6})
    choose(table, "density", **STOCK | {"bulk_density": "Bulk density, wet (g/cm3)"})


def test_stones_as_what_the_fine_earth_leaves():
    table = TOP.assign(bd=1.0, **{"Fine earth (vol %)": 71 + np.arange(60) % 20})
    stocks = read(table, **choose(table, "stones", **STOCK)).values
    assert stocks == pytest.approx(30 * TOP.soc * table["Fine earth (vol %)"] / 100)


def test_topsoil_and_subsoil_in_another_language():
    is_deep = np.arange(60) % 3 == 0
    table = TOP.assign(k=np.where(is_deep, "Unterboden", "Oberboden"), soc=TOP.soc / (1 + is_deep))
    assert read(table, **choose(table, "two-levels")).values == pytest.approx(TOP.soc[~is_deep])
    table = table.assign(k=np.where(is_deep, "subsoil", "topsoil"))
    assert read(table, **choose(table, "sampled-depth")).values == pytest.approx(TOP.soc[~is_deep])


def test_one_depth_in_inches_with_no_unit():
    table = TOP.assign(**{"E Depth": 8})
    assert choose(table, "sampled-depth", 1, depth="0-30")["depth"] == ("0-20.32",)
    assert not questions(table, depth="0-20")


def test_sites_whose_names_are_in_merged_cells():
    cores = TOP.loc[TOP.index.repeat(4)].reset_index(drop=True)
    step = cores.index % 4
    table = cores.assign(
        site=cores.site.mask(step > 0), lon=cores.lon + step * 1e-4, soc=cores.soc + step / 99
    )
    with pytest.raises(geosoc.OpenQuestions, match="merged cells") as raised:
        geosoc.estimate(table, target="soc", unit="percent", site="site")
    options = answered(
        raised.value.questions[0].choices[0], target="soc", unit="percent", site="site"
    )
    assert geosoc.estimate(table, **options).table.n[0] == 60


def test_a_last_horizon_with_no_value_and_an_open_bottom():
    def stock(symbol, **options):
        profile = [(0, 17, 2.0, 1.0, "A"), (17, "17+", None, None, symbol)]
        table = horizons(*[profile] * 5, columns=("soc", "bd", "k"))
        return questions(table, **STOCK | options) or read(table, **STOCK | options).values[0]

    assert stock("2R (limestone)") == pytest.approx(34)
    assert stock("скала", ends_on_rock=True, blank_horizons="rock") == pytest.approx(34)
    assert "blank-horizons" in stock("скала", ends_on_rock=True)


def test_other_ways_to_write_a_method_a_unit_and_a_length():
    is_matter = np.arange(60) % 3 == 0
    assert "carbon" in questions(TOP.assign(k=np.where(is_matter, "LOI 360C", "TOC Dumas")))
    assert "unit" in questions(TOP.assign(Corg_promille=TOP.soc), target="Corg_promille")
    short = TOP.assign(bd=1.0, **{"Core length (in)": np.where(is_matter, 12, 8)})
    assert read(short, **choose(short, "sampled-depth", **STOCK)).values == pytest.approx(
        20.32 * TOP.soc
    )


def test_random_sites_with_columns_that_describe_them_raise_no_question():
    for seed in range(40):
        limed = np.resize([2012, 2016, 2021], 60)
        table = scattered(60, seed, degrees=0.05).assign(soc=TOP.soc, limed=limed)
        assert geosoc.estimate(table, target="soc", unit="percent").table.n[0] == 60


def test_campaigns_that_are_named_in_words():
    table = TOP.assign(k=np.resize(["Baseline", "resurvey"], 60))
    assert read(table, **choose(table, "years")).values == pytest.approx(TOP.soc[::2])
    assert not questions(TOP.assign(k=np.resize(["mull", "moder"], 60)))


def test_a_stock_of_carbon_dioxide_is_not_one_of_carbon():
    table = TOP.assign(SOC_tCO2e_ha=100 * TOP.soc)
    choose(table, "unit", target="SOC_tCO2e_ha", unit="t/ha", depth="0-30")


def test_cores_that_are_half_as_long_as_the_depth():
    table = TOP.assign(bd=1.0, **{"Core length (cm)": np.resize([15, 15, 15, 30], 60)})
    stocks = read(table, **choose(table, "sampled-depth", **STOCK)).values
    assert stocks == pytest.approx(15 * TOP.soc)
    assert not questions(TOP.assign(bd=1.0, **{"midpoint (cm)": 15}), **STOCK)
