"""Whatever else differs between campaigns does not pass for a change of the soil."""

import numpy as np
import pandas as pd
import pytest

import geosoc
from geosoc import GeosocError
from tests.monitoring.farm import PERCENT
from tests.monitoring.test_campaigns import COUNT, STONY, question_of, soil
from tests.samples.surveys import answered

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
