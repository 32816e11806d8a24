"""Whatever else differs between campaigns does not pass for a change of the soil."""

import numpy as np
import pandas as pd
import pytest

import geosoc
from geosoc import GeosocError
from tests.monitoring.farm import PERCENT
from tests.monitoring.test_campaigns import COUNT, STONY, question_of, soil
from tests.samples.surveys import answered, scattered

CORES = soil(3)
TOP = CORES[CORES.top == 0].drop(columns=["top", "bottom", "stratum"]).reset_index(drop=True)


def after_answer(code, tables, position=0, **options):
    """The region's row once the question is answered. Every answer must go on."""
    question = question_of(*tables, **options)
    assert question.code == code
    found = [geosoc.change(*tables, **answered(one, **options)) for one in question.choices]
    return found[position].table.iloc[0]


def test_a_top_layer_that_the_laboratory_lost_is_no_gain():
    cores = soil(3, bottoms=(5, 30, 50))
    lost = (cores.top == 0) & cores.site.isin(cores.site.unique()[:8])
    before = cores.assign(soc=cores.soc.mask(lost))
    row = after_answer("partial-cores", [before, cores], **STONY)
    assert (row.change, row.n) == (pytest.approx(0, abs=1e-9), COUNT - 8)
    assert geosoc.change(before, before.copy(), **STONY).table.change[0] == pytest.approx(0)


def test_a_layer_that_reaches_below_the_depth_in_one_campaign_is_no_loss():
    before, after = soil(3, bottoms=(30,)), soil(3, bottoms=(45,))
    assert after_answer("campaign-layers", [before, after], **STONY).change < 0
    row = after_answer("campaign-layers", [CORES, soil(3, bottoms=(10, 50))], **STONY)
    assert row.change == pytest.approx(0, abs=1e-6)


def test_single_samples_of_two_depths_cannot_be_compared():
    tables = [TOP.assign(depth="0-30 cm"), TOP.assign(depth="0-15 cm")]
    [choice] = question_of(*tables, **PERCENT).choices
    assert choice.options["confirm"] == ("depth",)
    assert after_answer("campaign-depths", tables, **PERCENT).change == pytest.approx(0)


@pytest.mark.parametrize(
    ("column", "labels"), [("k", ("Walkley-Black", "dry combustion")), ("Labor", ("A", "B"))]
)
def test_another_method_is_asked_about(column, labels):
    tables = [TOP.assign(**{column: label}) for label in labels]
    assert after_answer("campaign-methods", tables, **PERCENT).change == 0
    dated = [
        TOP.assign(lab_date=day, crop=crop)
        for day, crop in (("2020-01-05", "rye"), ("2025-01-05", "oats"))
    ]
    assert geosoc.change(*dated, **PERCENT).table.change[0] == 0


def test_control_sites_that_are_not_named_as_such():
    before = TOP.assign(k=np.resize(["compost", "Control"], COUNT))
    after = before.assign(soc=before.soc + np.resize([0.2, -0.2], COUNT))
    assert after_answer("controls", [before, after], **PERCENT).change == pytest.approx(0.4)


def test_controls_of_other_years():
    project = [TOP.assign(year=2018), TOP.assign(year=2024, soc=TOP.soc + 0.3)]
    control = [TOP.assign(year=2018), TOP.assign(year=2021, soc=TOP.soc + 0.15)]
    row = after_answer("control-dates", project, control=control, **PERCENT)
    assert row.change == pytest.approx(0.15)
    same = [control[0], control[1].assign(year=2024)]
    assert geosoc.change(*project, control=same, **PERCENT).table.change[0] == pytest.approx(0.15)


@pytest.mark.parametrize("as_dates", [False, True])
def test_a_round_that_takes_two_years(as_dates):
    second = (np.arange(COUNT) >= 16).astype(int)
    gain = np.where(second, 0.3, -0.1)
    table = pd.concat(
        [TOP.assign(when=2018 + second), TOP.assign(when=2023 + second, soc=TOP.soc + gain)]
    )
    table["when"] = table.when.astype(str) + "-05-20" * as_dates
    row = after_answer("rounds", [table], campaign="when", **PERCENT)
    assert (row.change, row.n) == (pytest.approx(gain.mean()), COUNT)


def test_density_that_only_the_first_campaign_measured():
    after = CORES.assign(soc=1.1 * CORES.soc)
    measured = geosoc.change(CORES, after, **STONY).table.change[0]
    blank = after.assign(density=np.nan)
    assert geosoc.change(CORES, blank, **STONY).table.change[0] == pytest.approx(measured)
    with pytest.raises(GeosocError, match="no number for any sample"):
        geosoc.change(CORES.assign(density=np.nan), blank, **STONY)


def test_stones_that_only_one_of_two_independent_campaigns_recorded():
    tables = [CORES.assign(stones=np.nan), CORES]
    row = after_answer("campaign-stones", tables, independent=True, **STONY)
    assert row.change == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("header", "size"),
    [("acres", 0.40468564224), ("area (km²)", 100), ("area_m2", 1e-4), ("surface", 1)],
)
def test_areas_are_in_the_unit_of_their_header(header, size):
    strata = np.resize(["a", "b"], COUNT)
    table = TOP.assign(k=strata, **{header: np.where(strata == "a", 30, 10) / size})
    found = geosoc.estimate(table, strata="k", stratum_area=header, **PERCENT)
    assert found.table.area_ha.tolist() == pytest.approx([40, 30, 10])


@pytest.mark.parametrize("blank", [False, True])
def test_stones_by_weight_and_later_by_volume(blank):
    volume = CORES.stones / 100
    weight = 100 * volume * 2.65 / (volume * 2.65 + (1 - volume) * CORES.density)
    bare, kept = CORES.drop(columns="stones"), ~(blank & (CORES.index % 4 == 0))
    tables = [
        bare.assign(**{"stones (wt%)": weight}),
        bare.assign(**{"stones (vol%)": CORES.stones.where(kept)}),
    ]
    for ordered in (tables, tables[::-1]):
        assert geosoc.change(*ordered, **STONY).table.change_fixed_depth[0] == pytest.approx(
            0, abs=1e-9
        )


@pytest.mark.parametrize("factor", [10, 0.1])
def test_a_decimal_point_that_slipped_at_one_visit(factor):
    slipped = TOP.assign(soc=TOP.soc * np.where(TOP.index == 4, factor, 1))
    assert "Data row 5" in question_of(TOP, slipped, **PERCENT).text
    row = after_answer("visit-slips", [TOP, slipped], **PERCENT)
    assert row.change == pytest.approx((factor - 1) * TOP.soc[4] / COUNT)


def test_files_whose_years_run_backwards(tmp_path):
    files = [tmp_path / f"soil_{year}.csv" for year in (2018, 2015)]
    for file, gain in zip(files, (0.2, 0), strict=True):
        TOP.assign(soc=TOP.soc + gain).to_csv(file, index=False)
    assert after_answer("campaign-order", files, **PERCENT).change == pytest.approx(-0.2)
    assert geosoc.change(*files[::-1], **PERCENT).table.change[0] == pytest.approx(0.2)


def test_controls_under_two_labels():
    before = TOP.assign(k=np.resize(["compost", "control", "compost", "ctrl"], COUNT))
    after = before.assign(soc=before.soc + np.resize([0.2, -0.2], COUNT))
    row = after_answer("controls", [before, after], control_where="k=control", **PERCENT)
    assert row.change == pytest.approx(0.4)


def test_stones_in_percent_and_later_as_a_fraction():
    later = CORES.assign(stones=CORES.stones / 100)
    assert question_of(CORES, later, coarse_unit="percent", **STONY).code == "campaign-stones"
    one_stony = CORES.assign(stones=np.where(CORES.site == "P3", 70, 0))
    assert geosoc.change(CORES.assign(stones=0), one_stony, **STONY).table.n[0] == COUNT
    stated = later.rename(columns={"stones": "stones (fraction)"})
    assert geosoc.change(CORES, stated, **STONY).table.change[0] == pytest.approx(0, abs=1e-9)


def test_campaigns_whose_columns_state_different_units():
    tables = [TOP.assign(unit="%"), TOP.assign(unit="g/kg", soc=10 * TOP.soc)]
    with pytest.raises(geosoc.OpenQuestions) as raised:
        geosoc.change(*tables, **PERCENT)
    [choice] = (one for one in raised.value.questions[0].choices if "row_unit" in one.options)
    assert geosoc.change(*tables, **answered(choice, **PERCENT)).table.change[0] == pytest.approx(0)


def test_areas_of_strata_that_the_table_holds_are_not_passed_over():
    is_rich = np.arange(COUNT) % 2 == 1
    table = TOP.assign(stratum=np.where(is_rich, "wet", "dry"), soc=TOP.soc + 3 * is_rich)
    with pytest.raises(geosoc.OpenQuestions) as raised:
        geosoc.estimate(table.assign(k=np.where(is_rich, 11, 99)), **PERCENT)
    options = answered(raised.value.questions[0].choices[0], **PERCENT)
    found = geosoc.estimate(table.assign(k=np.where(is_rich, 11, 99)), **options)
    assert found.table["mean"][0] == pytest.approx(np.average(table.soc, weights=9 - 8 * is_rich))
    coded = geosoc.estimate(table.assign(k=1 + is_rich), **PERCENT)
    assert coded.table["mean"][0] == pytest.approx(table.soc.mean())


def test_a_blank_column_of_campaigns_is_named():
    with pytest.raises(GeosocError, match=r"'k' .* is blank"):
        geosoc.change(TOP.assign(k=""), campaign="k", **PERCENT)


@pytest.mark.parametrize("options", [{}, {"strata": "field"}])
def test_a_field_that_was_not_sampled_again_is_no_gain(options):
    def fields(seed, *numbers):
        parts = (scattered(20, seed + n, 0.02).assign(field=f"F{n}") for n in numbers)
        every = pd.concat(
            one.assign(lat=one.lat + n / 10) for n, one in zip(numbers, parts, strict=True)
        )
        return every.drop(columns="site")

    tables = fields(0, 0, 1, 2), fields(10, 0, 1)
    assert question_of(*tables, **PERCENT | options).code == "campaign-land"
    assert geosoc.change(*tables, where="field!=F2", **PERCENT | options).table.n[0] == 40


def test_revisits_whose_fixes_are_forty_metres_off_are_paired():
    later = TOP.assign(site=TOP.site + "_b", latitude=TOP.latitude + 0.00036, soc=TOP.soc + 0.1)
    row = geosoc.change(TOP.assign(site="x" + TOP.site), later, **PERCENT).table.iloc[0]
    assert (row.change, row.se) == pytest.approx((0.1, 0), abs=1e-9)


def test_campaigns_that_are_named_by_month_and_year():
    table = pd.concat([TOP.assign(k="Nov-15"), TOP.assign(k="Mar-18", soc=TOP.soc + 0.1)])
    assert after_answer("campaign-order", [table], campaign="k", **PERCENT).change == pytest.approx(
        0.1
    )


def test_a_later_table_that_still_holds_the_first_campaign():
    first = TOP.assign(year=2015)
    tables = [first, pd.concat([first, TOP.assign(year=2018, soc=TOP.soc + 0.1)])]
    choice = question_of(*tables, **PERCENT).choices[1]
    assert choice.arguments == ["--after-where", "year=2018"]
    assert geosoc.change(*tables, **answered(choice, **PERCENT)).table.change[0] == pytest.approx(
        0.1
    )


def test_each_table_s_depths_are_in_the_unit_of_its_column():
    inches = CORES.assign(top=CORES.top / 2.54, bottom=CORES.bottom / 2.54, depth_unit="in")
    found = geosoc.change(CORES.assign(depth_unit="cm"), inches, **STONY)
    assert found.table.change[0] == pytest.approx(0, abs=1e-9)


def test_a_stratum_that_is_written_in_two_ways():
    table = TOP.assign(k=np.resize(["IL-BR", "IL BR", "1-1", "11"], COUNT))
    with pytest.raises(geosoc.OpenQuestions) as raised:
        geosoc.estimate(table, strata="k", **PERCENT)
    assert [question.text[:27] for question in raised.value.questions] == [
        "The strata 'IL-BR', 'IL BR'"
    ]
