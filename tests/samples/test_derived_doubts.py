"""Logarithms, filled-in means and design weights are asked about. Measurements are not."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from odc.geo.geobox import GeoBox

import geosoc
from tests.samples.surveys import answered, memory_stack, questions, read


def survey(seed=0, count=200, decimals=2):
    random = np.random.default_rng(seed)
    kind = random.integers(0, 5, count)
    return pd.DataFrame(
        {
            "lon": random.uniform(15, 16, count),
            "lat": random.uniform(45, 46, count),
            "soc": random.lognormal(0.6 + 0.06 * kind, 0.3).round(decimals),
            "suelo": np.array([*"ABCDE"])[kind],
            "origen": random.choice(["uno", "dos"], count, p=[0.7, 0.3]),
        }
    )


@pytest.mark.parametrize("header", ["ln_SOC", "logSOC", "sqrt(soc)", "SOC.log10"])
def test_a_target_that_is_named_like_a_transform_is_asked_about(header):
    table = survey().rename(columns={"soc": header})
    assert [*questions(table, target=header)] == ["transformed"]
    assert len(read(table, target=header, confirm="measured")) == 200


@pytest.mark.parametrize("transform", [np.log, np.log1p, np.sqrt])
def test_the_transform_of_another_column_is_asked_about(transform):
    table = survey().rename(columns={"soc": "wert"})
    table["soc"] = transform(10 * table["wert"] if transform is np.log else table["wert"]).round(3)
    original, _ = questions(table)["transformed"].choices
    assert original.options == {"target": ("wert",)}
    assert "transformed" not in questions(table, target="wert")


@pytest.mark.parametrize("how", ["means of classes", "one mean", "one mean, with no label"])
def test_filled_in_means_are_asked_about_and_can_be_left_out(how):
    table = survey()
    is_gap = table["origen"] == "dos"
    means = (
        table.groupby("suelo")["soc"].transform("mean") if "classes" in how else table.soc.mean()
    )
    table["soc"] = table["soc"].mask(is_gap, np.round(means, 2))
    table = table.drop(columns="origen") if "label" in how else table
    without, measured = questions(table)["filled-in"].choices
    kept = read(table, **answered(without)).values
    assert len(kept) == pytest.approx((~is_gap).sum(), abs=3)
    assert len(read(table, **answered(measured))) == 200


@pytest.mark.parametrize("rounding", ["2", "1", "0", "one laboratory", "converted"])
def test_rounded_measurements_are_not_taken_for_means(rounding):
    for seed in range(6):
        table = survey(seed, 150 + 150 * seed, int(rounding) if rounding.isdigit() else 2)
        coarse = table["soc"].round(1)
        if rounding == "converted":
            coarse = ((1.724 * table["soc"]).round(1) / 1.724).round(2)
        table["soc"] = table["soc"].mask(table["origen"] == "dos", coarse)
        assert "filled-in" not in questions(table)


def test_design_weights_are_asked_about_under_any_header():
    table, options = survey().drop(columns="origen"), {"target": "soc", "unit": "percent"}
    weighted = table.assign(
        poids=table["suelo"].map(dict(zip("ABCDE", [900, 400, 90, 60, 30], strict=True)))
    )
    with pytest.raises(geosoc.OpenQuestions) as stop:
        geosoc.estimate(weighted, **options)
    assert [question.code for question in stop.value.questions] == ["stratum-area"]
    areas = weighted.assign(poids=weighted.groupby("suelo")["poids"].transform("sum"))
    found = geosoc.estimate(areas, strata="suelo", stratum_area="poids", area_unit="ha", **options)
    assert found.table["mean"][0] == pytest.approx(np.average(table.soc, weights=weighted.poids))
    codes = table.assign(code=pd.factorize(table["suelo"])[0] + 1)
    assert geosoc.estimate(codes, **options).table["n"][0] == 200


def test_a_unit_weight_is_converted_to_a_density():
    table = survey().assign(**{"Dry unit weight (kN/m3)": 1.3 * 9.80665})
    stock = {"stock": True, "depth": "0-30", "bulk_density": "Dry unit weight (kN/m3)"}
    np.testing.assert_allclose(read(table, **stock).values, table.soc * 1.3 * 30)


def test_rows_on_a_moist_basis_are_asked_about_and_can_be_dried():
    dry = survey()
    water = np.where(dry["origen"] == "dos", 25.0, 0)
    basis = np.where(water > 0, "fresh weight", "dry matter")
    table = dry.assign(soc=dry["soc"] * (1 - water / 100), origen=basis, water=water)
    assert "basis" in questions(table)
    dried = read(table, target_moisture="water", moisture_as="water")
    np.testing.assert_allclose(dried.values, dry["soc"])
    assert not questions(dry.assign(origen=np.where(water > 0, "wet", "dry")))


@pytest.mark.parametrize(("header", "asked"), [("C (t/ha/cm)", True), ("C (t/ha, 30 cm)", False)])
def test_a_stock_for_each_centimetre_is_asked_about(header, asked):
    table = survey().assign(soc=lambda table: 20 * table["soc"]).rename(columns={"soc": header})
    found = questions(table, target=header, unit="t/ha", depth="0-30")
    assert ["layer's thickness" in one.text for one in found.values()] == [True] * asked


def test_many_swapped_coordinates_are_asked_about():
    table, grid = survey(), GeoBox.from_bbox((14.9, 44.9, 16.1, 46.1), "EPSG:4326", resolution=0.01)
    for count, codes in ((30, ["left-out"]), (1, [])):
        swapped = table.copy()
        swapped.loc[: count - 1, ["lon", "lat"]] = table[["lat", "lon"]][:count].to_numpy()
        assert [*questions(swapped, stack=memory_stack(grid))] == codes


@pytest.mark.parametrize("split", ["soc", "bd"])
def test_a_quantity_in_two_columns_is_asked_about(split):
    table = survey().assign(bd=np.random.default_rng(1).uniform(1, 1.5, 200).round(2))
    stock, is_other = {"stock": True, "depth": "0-30", "bulk_density": "bd"}, table.origen == "dos"
    gaps = table.assign(**{split: table[split].mask(is_other)})
    assert "split-column" not in questions(gaps.assign(ph=table["bd"] * 5), **stock)
    two = gaps.assign(zweite=table[split].where(is_other))
    assert "split-column" in questions(two, **stock)
    assert "split-column" not in questions(two, ignore_column="zweite", **stock)


@pytest.mark.parametrize("how", ["hidden", "struck through", "plain"])
def test_rows_that_a_workbook_sets_aside_are_asked_about(tmp_path, how):
    survey().to_excel(file := tmp_path / "soc.xlsx", index=False)
    book = openpyxl.load_workbook(file)
    for number in (5, 6, 7, 300):
        book.active.row_dimensions[number].hidden = how == "hidden"
        book.active.cell(number, 1).font = openpyxl.styles.Font(strike=how == "struck through")
    book.save(file)
    assert ["has 3 rows" in one.text for one in questions(file).values()] == [True] * (
        how != "plain"
    )
    assert len(read(file, confirm="hidden")) == 200


@pytest.mark.parametrize(("header", "asked"), [("Stein (g)", True), ("Stein (g/100 g)", False)])
def test_stones_in_grams_are_asked_about(header, asked):
    table = survey().assign(**{header: np.random.default_rng(1).uniform(0, 40, 200).round(1)})
    stock = {"stock": True, "depth": "0-30", "bulk_density": 1.3, "coarse_basis": "weight"}
    assert ("basis" in questions(table, coarse_fragments=header, **stock)) == asked
