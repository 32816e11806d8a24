"""A basis or a depth in the name of the target, the density or the stones."""

import numpy as np
import pytest

from tests.samples.surveys import answered, horizons, memory_stack, notes, questions, read
from tests.samples.test_doubts import STOCK, TOP, choose

PLAIN = TOP.assign(bd=1.2, stones=np.linspace(3, 20, len(TOP)), stock=30 * TOP.soc)
DRY = np.linspace(0.72, 0.86, len(TOP))


def renamed(column, header):
    """A table with one column under another header, and the options that read it."""
    keyword = {"bd": "bulk_density", "stones": "coarse_fragments"}.get(column, "target")
    options = {"unit": "t/ha", "depth": "0-30"} if column == "stock" else STOCK
    options = options | ({} if column == "stock" else {"coarse_fragments": "stones"})
    return PLAIN.rename(columns={column: header}), options | {keyword: header}


@pytest.mark.parametrize(
    ("code", "column", "headers"),
    [
        ("basis", "soc", "TOC (% as received);Corg [% FM];C (%, 鲜重);C % ash-free;TOC_wet"),
        ("basis", "soc", "SOC (% whole soil);SOC (%, <0.5 mm);SOC (%) (tal cual)"),
        ("basis", "bd", "BD (g/cm³, naturfuktig);BD (g/cm3, <20 mm)"),
        ("basis", "stones", "stones (vol %, >20 mm);stones (vol % of surface)"),
        ("named-depth", "stock", "SOCS_100cm;ocs100;stock 0-1 m;stock_0_100;stock to 0.5 m"),
        ("named-depth", "soc", "soc_0.10cm;SOC (%, 0–10 cm);soc 0-6 in;soc_30_60;soc_0-7.5cm"),
        ("named-depth", "bd", "BD_5cm;bd0_10;bd 0-100 mm"),
        ("named-depth", "stones", "stones_0-100cm (vol %)"),
    ],
)
@pytest.mark.slow
def test_a_name_that_says_more_is_asked_about(code, column, headers):
    for header in headers.split(";"):
        table, options = renamed(column, header)
        assert "Answered" in " ".join(notes(read(table, **choose(table, code, -1, **options))))


@pytest.mark.parametrize(
    ("column", "headers"),
    [
        ("soc", "SOC (% w/w);Corg (% TS);TOC (% dry weight);SOC (g/100 g soil);SOC (% C, <2 mm)"),
        ("soc", "SOC (%, 0-30 cm);soc_30cm;soc 0-12 in;soc_2015_2020;soc_10;Carbon (SOC)"),
        ("stock", "SOCS_30cm;stock (Mg C ha⁻¹);stock 0-0.3 m;stock_20;stock (t/ha, 0-300 mm)"),
        ("bd", "BD (g cm-3);BD (Mg/m³, oven-dry);bd_15cm;bd 100 cm3;bd_105C;bd (g/ml)"),
        ("stones", "stones (vol %, >2 mm);gravel (2-75 mm, % v/v);stones (cm3/cm3 %)"),
    ],
)
def test_a_name_that_changes_nothing_is_not(column, headers):
    for header in headers.split(";"):
        table, options = renamed(column, header)
        assert not {"basis", "named-depth"} & set(questions(table, **options)), header


@pytest.mark.parametrize(("at", "cells"), [(0, DRY), (1, 1 - DRY), (2, 1 / DRY - 1)])
def test_a_moist_target_is_converted(at, cells):
    table = TOP.drop(columns="soc").assign(**{"C (% FM)": TOP.soc * DRY, "x1": 100 * cells})
    choice = questions(table, target="C (% FM)")["basis"].choices[at]
    options = answered(choice, target="C (% FM)", target_moisture="x1")
    assert read(table, **options).values == pytest.approx(TOP.soc)


def test_a_layer_of_one_depth_does_not_serve_deeper_horizons_in_silence():
    table = horizons(*[[(0, 10, 2 + n / 7), (10, 30, 1 + n / 9)] for n in range(6)])
    stack = memory_stack(**{"bdod_0-5cm": 1.1, "bdod_5-30cm": 1.3})
    for layers, asked in (("bdod_0-5cm", ["named-depth"]), ("bdod_*", [])):
        assert list(questions(table, stack=stack, **STOCK | {"bulk_density": layers})) == asked
