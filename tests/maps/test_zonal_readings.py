"""A total shows what it rests on: estimated densities, and the answers to questions."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import geosoc
from geosoc.commands.zonal.result import ZonalStatistics
from geosoc.core.json_values import from_json
from geosoc.grid import pixel_centres
from geosoc.present.text import as_text
from tests.maps.plain import COLS, GRID, ROWS, plain_model, plain_stack, summed

#: Hills lie in stripes over 40 % of the land. Their soil is 15 cm deep, and twice as rich.
HILLS = COLS % 5 < 2
CARBON = np.where(HILLS, 4.0, 2.0)
STACK = {"hills": HILLS * 1.0}


def survey(hill_end=15):
    """A tenth of the profiles are on hills. On rock, they have the same stock as the others."""
    random = np.random.default_rng(0)
    chances = np.where(HILLS, 1, 6).ravel()
    cells = random.choice(HILLS.size, 200, replace=False, p=chances / chances.sum())
    x, y = pixel_centres(GRID, ROWS.ravel()[cells], COLS.ravel()[cells])
    return pd.DataFrame(
        {
            "profile": [f"P{cell}" for cell in cells],
            "x": x,
            "y": y,
            "top": 0,
            "bottom": np.where(HILLS.ravel()[cells], hill_end, 30),
            "soc": CARBON.ravel()[cells] * random.normal(1, 0.03, 200),
            "bd": random.normal(1.2, 0.02, 200),
        }
    )


def totalled(table, path=None, zones=None, **options):
    stack = plain_stack(**STACK)
    model = plain_model(path, stack, table, stock=True, **{"bulk_density": "bd"} | options)
    model = geosoc.load_model(path) if path else model
    return geosoc.zonal(model, model.predict(stack)["predicted"], stack=stack, zones=zones)


def true_total(depth):
    return np.sum(CARBON * 1.2 * depth)


@pytest.mark.parametrize("answer", ["ends_on_rock", "soil_continues"])
def test_the_other_answer_is_weighted_to_the_land_and_not_to_the_samples(answer, tmp_path):
    found = totalled(survey(), tmp_path / "stock.geosoc", **{answer: True})
    truths = [true_total(np.where(HILLS, 15, 30)), true_total(30)]
    taken, other = truths if answer == "ends_on_rock" else truths[::-1]
    assert found.table["total_t"][0] == pytest.approx(taken, 0.02)
    [stored] = found.as_dict()["other_totals"]
    assert (stored["question"], stored["total_t"]) == ("rock", pytest.approx(other, 0.03))
    again = from_json(ZonalStatistics, json.loads(json.dumps(found.as_dict())))
    assert again.lead == found.lead
    first, second = found.lead.key_figures.values()
    for text in (found.lead.answer, " ".join(found.summary().split())):
        assert first in text
        assert f"If {stored['other']}, the total is about {second}." in text


def test_measured_densities_and_deep_profiles_change_nothing():
    found = totalled(survey(hill_end=30), ends_on_rock=True)
    [row] = found.table.itertuples()
    assert (row.mean_p05, row.total_p95_t) == (row.mean_mapping_p05, row.total_mapping_p95_t)
    assert "other_totals" not in found.as_dict()
    assert len(found.lead.key_figures) == 1
    assert "densit" not in " ".join(found.lead.rests_on)


def test_an_answer_that_stays_within_the_interval_is_not_shown():
    assert totalled(survey(27), ends_on_rock=True).leading.other_totals
    found = totalled(survey(27), ends_on_rock=True, bulk_density="pedotransfer")
    assert not found.leading.other_totals


def test_profiles_that_declare_their_rock_have_no_other_reading():
    table = survey()
    rock = table.query("bottom == 15").assign(top=15, bottom=40, soc=np.nan, horizon="R")
    for declared, answer in (
        (pd.concat([table.assign(horizon="A"), rock]), True),
        (table.assign(rock=np.where(table["bottom"] == 15, "yes", "no")), "rock"),
    ):
        assert not totalled(declared, ends_on_rock=answer).leading.other_totals


def test_stones_by_weight_give_the_closed_form():
    table = survey(30).assign(stones=np.linspace(39.9, 40.1, 200))
    found = totalled(table, coarse_fragments="stones", coarse_basis="volume")
    volume = 0.4 * 1.2 / (0.4 * 1.2 + 0.6 * 2.65)
    [other] = found.leading.other_totals
    assert other.total_t == pytest.approx(true_total(30) * (1 - volume), 0.02)


def test_zeros_that_were_taken_as_real_are_left_out_of_the_other_total():
    table = survey(30)
    table.loc[::5, "soc"] = 0
    [other] = totalled(table, zeros="real").leading.other_totals
    assert other.total_t == pytest.approx(true_total(30), 0.05)


def test_blank_last_horizons_have_both_totals():
    table = survey()
    blank = table.query("bottom == 15").assign(top=15, bottom=30, soc=np.nan)
    [other] = totalled(pd.concat([table, blank]), blank_horizons="rock").leading.other_totals
    assert other.question == "blank-horizons"
    assert other.total_t == pytest.approx(true_total(30), 0.03)


def test_the_error_of_density_widens_every_zone_and_sum_of_depths():
    zones = plain_stack(strip=COLS // 4)["strip"]
    found = totalled(survey(30), zones=zones, bulk_density="pedotransfer", depth="0-10,10-30")
    table = found.table
    shared = 1.6449 * 0.12 * table["total_t"]
    for end in ("p05", "p95"):
        alone, whole = (table[f"total{k}_{end}_t"] - table["total_t"] for k in ("_mapping", ""))
        np.testing.assert_allclose(whole, np.sign(alone) * np.hypot(alone, shared), 1e-4)
    assert "standard error of 12 %" in " ".join(found.lead.rests_on)
    [brief] = found.brief()
    assert (len(brief.rows), len(brief.header)) == (13, 6)
    assert "0–30 cm" in brief.caption
    assert "12 of the 15 mapped zones" in brief.caption


def test_of_many_zones_the_summary_lists_the_largest():
    zones = plain_stack(strip=np.minimum(COLS, 39))["strip"]
    found = totalled(survey(30), zones=zones)
    [region, first, *_] = found.summary().partition("Samples\n")[2].splitlines()
    assert (region.startswith("(whole region)"), first.split()[0]) == (True, "39")
    assert "and 10 more zones" in found.summary()


def test_the_other_totals_of_depths_add_up():
    found = totalled(survey(), ends_on_rock=True, depth="0-10,10-30")
    top, _, whole = found.depths
    assert not top.other_totals
    assert whole.other_totals[0].total_t == pytest.approx(true_total(30), 0.03)


def test_an_older_model_claims_only_the_error_of_mapping():
    stack = plain_stack(**STACK)
    model = plain_model(None, stack, survey(30), stock=True, bulk_density=1.2)
    facts = replace(model.record.survey, density_error=None)
    older = replace(model, record=replace(model.record, survey=facts))
    found = summed(older, model.predict(stack)["predicted"])
    assert found.table["mean_p05"][0] == found.table["mean_mapping_p05"][0]
    assert "not that of bulk density" in " ".join(found.lead.rests_on)
    assert "bias in bulk density" in as_text(found.blocks()).replace("\n", " ")
