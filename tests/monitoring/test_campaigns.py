"""``change`` invents no result, follows any number of campaigns, and can be audited."""

import hashlib
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import geosoc
from geosoc import GeosocError, OpenQuestions
from geosoc.sampling.estimators import slope_of_means, within_site_slope
from geosoc.zones.reading import WHOLE_REGION
from tests.monitoring.farm import FARM, FIELDS, PERCENT, STOCK, filled, samples
from tests.samples.surveys import answered

COUNT = 24
STONY = STOCK | {"coarse_fragments": "stones"}
DESIGNS = st.sampled_from(["revisited", "independent", "stratified", "controlled"])
SEEDS = st.integers(0, 10_000)
few = settings(max_examples=16)


def soil(seed, count=COUNT, bottoms=(10, 30, 50), packing=1.0):
    """Cores whose carbon falls as exp(−depth / 40 cm). ``packing`` makes that same soil denser."""
    random = np.random.default_rng(seed)
    east, surface = np.linspace(100, 2900, count), random.uniform(1.5, 4, count)
    density = packing * (1.5 - 0.1 * surface + random.normal(0, 0.05, count))
    sites = samples(east, surface, stones=random.uniform(0, 20, count), density=density)
    sites["stratum"] = np.where(east < 1000, "west", "east")
    cores = sites.merge(pd.DataFrame({"top": [0, *bottoms[:-1]], "bottom": bottoms}), "cross")
    upper, lower = cores.top * packing / 40, cores.bottom * packing / 40
    return cores.assign(soc=cores.soc * (np.exp(-upper) - np.exp(-lower)) / (lower - upper))


def compared(design, before, after, **options):
    own = {"independent": {"independent": True}, "stratified": {"strata": FIELDS}}.get(design, {})
    if design == "controlled":
        control = soil(1, 8).assign(
            site=lambda rows: "C" + rows.site, latitude=lambda rows: rows.latitude + 1
        )
        own = {"control": [control, control.copy()]}
    return geosoc.change(before, after, **STONY | own | options)


def region(*given, **options):
    return compared(*given, **options).table.iloc[0]


def question_of(*tables, **options):
    with pytest.raises(OpenQuestions) as raised:
        geosoc.change(*tables, **options)
    return raised.value.questions[0]


@few
@given(SEEDS, DESIGNS, st.booleans())
@pytest.mark.slow
def test_the_same_soil_has_not_changed_whatever_is_blank(seed, design, has_replicates):
    random, cores = np.random.default_rng(seed), soil(seed)
    if has_replicates:
        cores = pd.concat([cores, soil(seed + 1)], ignore_index=True)
    before, after = (
        cores.assign(
            **{
                name: cores[name].mask(random.random(len(cores)) < 0.4)
                for name in ("density", "stones")
            }
        )
        for _ in range(2)
    )
    # Independent campaigns cannot lend each other a density, but share one function.
    after = before.copy() if design == "independent" else after
    found = region(design, before, after, confirm="replicates", blank_stones="none")
    assert [found["change"], found["change_fixed_depth"]] == pytest.approx([0, 0], abs=1e-9)


@few
@given(SEEDS, DESIGNS, st.sampled_from(["0-30", "0-20", "10-30"]))
@pytest.mark.slow
def test_without_a_change_of_density_equal_mass_is_fixed_depth(seed, design, depth):
    before = soil(seed)
    found = region(design, before, before.assign(soc=before.soc * 1.1), depth=depth)
    assert found["change"] == pytest.approx(found["change_fixed_depth"], rel=0.02)


@few
@given(SEEDS, DESIGNS, st.sampled_from([0.92, 1.08]), st.sampled_from([(10, 30, 50), (10, 30)]))
@pytest.mark.slow
def test_compaction_alone_is_no_change(seed, design, factor, bottoms):
    before = soil(seed, bottoms=bottoms)
    found = region(design, before, soil(seed, bottoms=bottoms, packing=factor))
    assert abs(found["change"]) < 0.015 * found["before"] < abs(found["change_fixed_depth"])


@pytest.mark.slow
@few
@given(
    SEEDS,
    DESIGNS,
    st.sampled_from([{"soc": 30, "density": 0.15}, {"stones": 90}, {"density": 0.13}]),
)
def test_one_odd_core_moves_only_its_own_share(seed, design, odd):
    before = soil(seed)
    after = soil(seed, packing=1.05).eval("soc = soc * 1.1")
    usual, own = compared(design, before, after), after.site == "P20"
    after.loc[own, list(odd)] = list(odd.values())
    found = compared(design, before, after)
    visit = found.sites.query("site.str.startswith('P20') and campaign == 'after'").iloc[0]
    its_stocks = max(visit["value"], visit["value_fixed_depth"], *usual.sites["value"])
    moved = found.table["change"][0] - usual.table["change"][0]
    assert abs(moved) <= visit["change_weight"] * its_stocks


@pytest.mark.slow
@few
@given(SEEDS, DESIGNS)
def test_swapping_turns_the_sign_and_shuffling_or_repeating_changes_nothing(seed, design):
    before = soil(seed)
    after = soil(seed, packing=1.03).eval("soc = soc * 1.1")
    found = region(design, before, after)[["change", "se"]].tolist()
    assert region(design, after, before)["change"] == pytest.approx(-found[0], rel=0.05)
    mixed = after.sample(frac=1, random_state=seed)
    again = pd.concat([before, before[before.site == "P3"]])
    for tables in ((before, mixed), (pd.concat([before, before]), after)):
        assert region(design, *tables)[["change", "se"]].tolist() == pytest.approx(found)
    assert region(design, again, after, confirm="replicates")["change"] == pytest.approx(found[0])


@few
@given(SEEDS, DESIGNS, st.sampled_from(["0-30", "0-20"]))
@pytest.mark.slow
def test_the_first_campaign_s_mean_is_that_of_estimate(seed, design, depth):
    before = soil(seed)
    found = compared(design, before, soil(seed, packing=1.05)[:-9], depth=depth).campaigns
    strata = {"strata": FIELDS} if design == "stratified" else {}
    alone = geosoc.estimate(before, **STONY | strata | {"depth": depth})
    assert found["mean"][0] == pytest.approx(alone.table["mean"][0])


@pytest.mark.parametrize("slope", [within_site_slope, slope_of_means])
def test_a_trend_is_found_in_a_tenth_of_surveys_that_have_none(slope):
    random, years, findings = np.random.default_rng(0), np.array([0, 3, 6, 9.0]), []
    for _ in range(2000):
        values = random.normal(0, 3, (30, 1)) + random.normal(0, 1, (30, 4))
        values[12:, 2:] = np.nan
        low, high = slope(values, years).interval
        findings.append(low > 0 or high < 0)
    # The standard error of the rate is 0.007.
    assert 0.075 < np.mean(findings) < 0.125


def test_trends_against_least_squares():
    values, years = np.random.default_rng(0).normal(0, 1, (9, 4)), np.array([0, 2, 6, 9.0])
    slopes = np.polyfit(years, values.T, 1)[0]
    test = stats.ttest_1samp(slopes, 0).confidence_interval(0.9)
    assert within_site_slope(values, years).interval == pytest.approx(tuple(test))
    assert slope_of_means(values, years).se == pytest.approx(stats.sem(slopes))
    values[:3, 1], values[5:, 3] = np.nan, np.nan
    site, visit = np.nonzero(np.isfinite(values))
    fit = np.linalg.lstsq(np.column_stack([years[visit], np.eye(9)[site]]), values[site, visit])[0]
    assert within_site_slope(values, years).value == pytest.approx(fit[0])


def over_years():
    """Carbon rises by 2 % of its first value each year. A third of the sites miss 2021."""
    first = soil(0)
    years = [
        first.assign(year=y, soc=first.soc * (1 + 0.02 * (y - 2015)))
        for y in (2015, 2018, 2021, 2025)
    ]
    years[2] = years[2][first.index >= 24]
    return years


def test_any_number_of_campaigns_as_tables_or_by_a_column(cli, tmp_path):
    years, paths = over_years(), [tmp_path / f"{number}.csv" for number in range(5)]
    for table, path in zip([*years, pd.concat(years[::-1])], paths, strict=True):
        table.to_csv(path, index=False)
    words = [
        "--target",
        "soc",
        "--unit",
        "percent",
        "--depth",
        "0-10,10-30",
        "--strata",
        "stratum",
        "--overwrite",
        "-o",
    ]
    tables = []
    for named in (paths[:4], [paths[4], "--campaign", "year"]):
        cli("change", *named, *words, tmp_path / "out")
        tables.append(pd.read_csv(tmp_path / "out" / "campaigns.csv").drop(columns="campaign"))
    pd.testing.assert_frame_equal(*tables)
    top = tables[0].query("top == 0 and zone == @WHOLE_REGION")
    first = years[0].query("top == 0").soc
    assert top["n"].tolist() == [24, 24, 16, 24]
    assert top["change_from_first"][1:].tolist() == pytest.approx(
        [0.06 * first.mean(), 0.12 * first[8:].mean(), 0.2 * first.mean()]
    )
    assert top["change_from_previous"].iloc[-1] == pytest.approx(0.08 * first[8:].mean())
    change = pd.read_csv(tmp_path / "out" / "change.csv").query("top == 0")
    assert change["zone"].tolist() == [WHOLE_REGION, "east", "west"]
    assert change["trend_per_year"].iloc[1] == pytest.approx(0.02 * first[8:].mean())
    cli("report", tmp_path / "out", "-o", tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count(
        "from 2015 to 2025, that"
    ) == 2


def test_campaigns_by_dates_words_and_control_rows():
    early, late = over_years()[:2]
    gain = geosoc.change(early, late, **STONY).table["change"][0]
    dated = pd.concat(
        [late.assign(k="03/05/2018"), early.assign(k=["30/12/2014", "05/01/2015"] * 36)]
    )
    assert geosoc.change(dated.drop(columns="year"), campaign="k", **STONY).table["change"][
        0
    ] == pytest.approx(gain)
    worded = pd.concat([late.assign(k="follow-up"), early.assign(k="start")])
    assert geosoc.change(worded, campaign="k", **STONY).table["change"][0] == pytest.approx(gain)
    worded = worded.drop(columns="year")
    options = answered(question_of(worded, **STONY).choices[0], **STONY)
    options = answered(question_of(worded, **options).choices[1], **options)
    assert geosoc.change(worded, **options).table["change"][0] == pytest.approx(gain)
    both = pd.concat([early, late]).assign(
        plot=lambda rows: np.where(rows.stratum == "west", "control", "treated")
    )
    found = geosoc.change(both.rename(columns={"plot": "k"}), control_where="k=control", **STONY)
    parts = (geosoc.change(both[both.stratum == name], **STONY).table for name in ("east", "west"))
    assert found.table["change"][0] == pytest.approx(
        np.subtract(*(part["change"][0] for part in parts))
    )


def test_strata_from_a_column_weigh_by_their_areas():
    early = over_years()[0].assign(ha=lambda rows: np.where(rows.stratum == "west", 200, 400))
    by_column = geosoc.estimate(early, strata="stratum", stratum_area="ha", **STONY).table
    by_polygons = geosoc.estimate(early, strata=FIELDS, **STONY).table
    assert by_column.loc[0, ["mean", "se"]].tolist() == pytest.approx(
        by_polygons.loc[0, ["mean", "se"]].tolist()
    )
    assert by_column["total_t"][0] == pytest.approx(600 * by_column["mean"][0])
    with pytest.raises(GeosocError, match="one area"):
        geosoc.estimate(early.assign(ha=range(72)), strata="stratum", stratum_area="ha", **STONY)


@pytest.mark.parametrize("design", ["revisited", "independent", "stratified", "controlled"])
def test_the_headline_follows_from_the_file_of_sites_alone(design, tmp_path):
    before, after = (
        soil(0),
        soil(1)[6:].assign(density=lambda rows: rows.density.mask(rows.top > 0)),
    )
    found = compared(design, before, after, output=tmp_path).table.iloc[0]
    sites = pd.read_csv(tmp_path / "change_sites.csv").query("change_weight != 0")
    sites["part"] = sites["change_weight"] * sites["value"]
    sites["unit"] = sites["campaign"].mask(sites["paired"], "both")
    by_site = sites.groupby(["group", "stratum", "unit", "site"])["part"].sum()
    variances = by_site.groupby(["group", "stratum", "unit"]).agg(
        lambda parts: len(parts) * parts.var()
    )
    assert [by_site.sum(), variances.sum() ** 0.5] == pytest.approx(
        found[["change", "se"]].tolist()
    )
    filled_in = sites.query("group == 'project' and campaign == 'after'")
    assert (
        filled_in["density_estimated" if design == "independent" else "density_borrowed"].min()
        > 0.4
    )


def test_an_estimate_follows_from_its_file_of_sites_and_records_its_inputs(tmp_path):
    soil(0).to_csv(path := tmp_path / "cores.csv", index=False)
    found = geosoc.estimate(path, tmp_path, strata=FIELDS, **STONY).table.iloc[0]
    sites = pd.read_csv(tmp_path / "estimate_sites.csv").eval("part = weight * value")
    variances = sites.groupby("stratum")["part"].agg(lambda parts: len(parts) * parts.var())
    assert [sites["part"].sum(), variances.sum() ** 0.5] == pytest.approx(
        found[["mean", "se"]].tolist()
    )
    record = json.loads((tmp_path / "estimate.json").read_text(encoding="utf-8"))["provenance"]
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    assert record["inputs"][0] == {"option": "samples", "name": "cores.csv", "sha256": digest}
    assert record["options"]["coarse_fragments"] == "stones"


def test_estimated_densities_are_not_called_equivalent_soil_mass():
    before = soil(0)
    after = before.assign(soc=before.soc * 1.1)
    assert "on equivalent soil mass" in " ".join(geosoc.change(before, after, **STONY).statements)
    tables = [each.assign(density=each.density.mask(each.top > 0)) for each in (before, after)]
    with pytest.raises(geosoc.OpenQuestions, match="only beside each profile's first horizon"):
        geosoc.change(*tables, **STONY)
    found = geosoc.change(*tables, **STONY, blank_density="missing")
    words, share = " ".join(found.statements), found.filled_shares["density_estimated"]
    assert "equivalent soil mass" not in words
    assert 0.5 < share < 0.67
    assert f"{share:.0%} on densities from a pedotransfer function" in words


def test_one_reference_mass_names_the_cores_that_do_not_reach_it():
    before = soil(0)
    after = before.assign(density=before.density.mask(before.site == "P7", 0.3))
    with pytest.raises(GeosocError, match="cores of 1 visit hold: P7"):
        geosoc.change(before, after, reference_mass="heaviest", **STONY)
    found = geosoc.change(before, before.copy(), reference_mass="heaviest", **STONY)
    assert found.reference_mass_t_ha == pytest.approx(found.sites["mass_t_ha"].max())


def test_cores_to_20_cm_and_later_to_30():
    deep = soil(0, bottoms=(10, 20, 30))
    short, options = deep[deep.bottom <= 20], PERCENT | {"depth": "0-30"}
    offer = question_of(short, deep, **options).choices[0]
    assert geosoc.change(short, deep, **answered(offer, **options)).table["change"][
        0
    ] == pytest.approx(0)
    on_mass = geosoc.change(short, deep, soil_continues=True, **STONY)
    assert on_mass.table["change"][0] == pytest.approx(0, abs=1e-9)
    assert on_mass.summary().startswith("SOC stock at 0–20 cm")
    top = deep[deep.top == 0].drop(columns=["top", "bottom"])
    assert (
        question_of(top.assign(Tiefe=20), top.assign(Tiefe=30), **PERCENT).code == "campaign-depths"
    )


def test_rows_are_not_compared_with_themselves(tmp_path):
    pd.concat(over_years()[:2]).to_csv(path := tmp_path / "both.csv", index=False)
    with pytest.raises(GeosocError, match="compared with themselves"):
        geosoc.change(path, path, before_where="year=2018", after_where="year=2018", **STONY)
    with pytest.raises(GeosocError, match="campaign"):
        geosoc.change(path, path, where="year=2018", **STONY)
    assert geosoc.change(path, path, **STONY).years == 3
    assert geosoc.change(path, path, campaign="year", **STONY).years == 3


def test_running_ids_in_other_strata_pair_nothing_unasked():
    def campaign(low):
        stratum = np.where(np.arange(30) < low, "west", "east")
        soc = np.where(stratum == "west", 1.5, 4) + np.tile([-0.1, 0.1], 15)
        return pd.DataFrame({"id": np.arange(30), "stratum": stratum, "soc": soc})

    options = PERCENT | {"strata": FIELDS}
    choice = question_of(campaign(20), campaign(10), **options).choices[0]
    found = geosoc.change(campaign(20), campaign(10), **answered(choice, **options))
    assert found.table["change"][0] == pytest.approx(0)


@pytest.mark.parametrize(
    "retyped",
    [
        lambda sheet: sheet.assign(longitude=sheet.longitude.mask(sheet.index % 2 == 0)),
        lambda sheet: sheet.round({"longitude": 2, "latitude": 2}),
        lambda sheet: sheet[["soc"]].assign(site=sheet.site.str.replace("S0+", "S", regex=True)),
        lambda sheet: sheet[["soc"]].assign(site=sheet.site.str[1:].astype(int)),
    ],
)
def test_a_field_sheet_is_matched_however_it_was_retyped(retyped):
    plan = geosoc.plan_samples(region=FARM, strata=FIELDS, n=15, for_="total")
    sheet = filled(plan.table)
    whole = geosoc.estimate(sheet, plan=plan, **PERCENT).table
    pd.testing.assert_frame_equal(
        geosoc.estimate(retyped(sheet), plan=plan, **PERCENT).table, whole
    )
    later = retyped(sheet.assign(soc=sheet.soc + 1))
    for design in ({"plan": plan}, {}):
        found = geosoc.change(sheet, later, **design, **PERCENT).table
        assert found.loc[0, ["n", "change", "se"]].tolist() == pytest.approx([15, 1, 0])


def test_zeros_for_unused_spares_are_asked_about():
    plan = geosoc.plan_samples(region=FARM, n=60, spares=1, strata=1, for_="total")
    with pytest.raises(OpenQuestions, match="exactly 0"):
        geosoc.estimate(
            filled(plan.table).fillna(0).eval("soc = soc + 2 * (soc > 0)"), plan=plan, **PERCENT
        )


@pytest.mark.parametrize("slip", ["1899-12-30", "2052-03-01"])
def test_one_odd_date_is_asked_about(slip):
    early = samples(np.linspace(100, 2900, 30), np.linspace(1, 3, 30), date="2020-03-01")
    late = early.assign(soc=early.soc + 1, date=[slip, *["2025-03-01"] * 29])
    skip = question_of(early, late, **PERCENT).choices[0]
    assert geosoc.change(early, late, **answered(skip, **PERCENT)).years == pytest.approx(5, 0.001)


def test_the_verdict_speaks_at_one_level():
    early = samples(np.linspace(100, 2900, 10), np.linspace(1, 3, 10))
    gains = 0.25 + stats.zscore(np.arange(10.0), ddof=1) * 10**0.5 / 10
    found = geosoc.change(early, early.assign(soc=early.soc + gains), **PERCENT)
    assert found.table["change"][0] < found.table["detectable_change"][0]
    assert found.verdict.startswith("There is a gain")
    assert "detect" not in found.summary()


def test_a_pilot_of_two_campaigns_gives_the_sd_of_changes():
    early = samples(np.linspace(100, 2900, 30), np.linspace(1, 7, 30), year=2020)
    late = early.assign(soc=early.soc + stats.zscore(np.cos(np.arange(30)), ddof=1) / 5, year=2025)
    given = {"region": FARM, "for_": "total", "detect": 0.1, "spares": 0, **PERCENT}
    # An SD of twice the change to detect takes 45 sites.
    assert len(geosoc.plan_samples(pilot=[early, late], **given).table) == 45
    assert len(geosoc.plan_samples(pilot=pd.concat([early, late]), **given).table) == 45
    renamed = pd.concat([early, late]).rename(columns={"year": "vuosi"})
    with pytest.raises(OpenQuestions, match='campaign="vuosi"'):
        geosoc.plan_samples(pilot=renamed, **given)
    assert len(geosoc.plan_samples(pilot=renamed, campaign="vuosi", **given).table) == 45


def test_the_ranch_s_stocks_raise_no_question(data):
    table, read = data / "monitoring" / "ranch" / "TOKA_soil_main.csv", {"target": "carbonA"}
    stock = {"stock": True, "depth": "0-10", "bulk_density": "bulk.dens.gcm3"}
    found = geosoc.change(table, campaign="SampleYear", **read, unit="percent", **stock)
    assert found.table["change"][0] == pytest.approx(-3.5, abs=0.05)


def test_the_ranch_through_all_its_years(data):
    table = data / "monitoring" / "ranch" / "TOKA_soil_main.csv"
    found = geosoc.change(table, campaign="SampleYear", target="carbonA", unit="percent").campaigns
    wide = pd.read_csv(table).pivot(index="Point", columns="SampleYear", values="carbonA")
    assert found["mean"].tolist() == pytest.approx(wide.mean().tolist())
    assert found["change_from_previous"][1:].tolist() == pytest.approx(
        wide.diff(axis=1).mean()[1:].tolist()
    )
