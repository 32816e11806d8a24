"""What qualifies a figure stands beside it, and a total under its own model's verdict."""

import json
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import geosoc
from geosoc.core.feedback import Caveat
from geosoc.core.result import Manifest
from geosoc.core.target import Property, Target
from geosoc.present.document import Bullets, Opening, Section
from geosoc.present.drawn import Place
from geosoc.report.caveats import caveat_box
from geosoc.report.findings import find_outputs
from geosoc.report.first_page import first_page
from geosoc.report.outline import default_title, outline
from geosoc.zones.table import ZoneTable
from tests.report.names import LAYER
from tests.support import UTM, utm_grid

STOCK = "SOC stock at 0–30 cm (t/ha), not corrected for stones"


def sections_of(*paths):
    return outline(find_outputs(paths), [])


def places_of(words, blocks, title=""):
    """The titles of the sections in which a box of caveats has these words."""
    places = []
    for block in blocks:
        if isinstance(block, Section):
            places += places_of(words, block.blocks, f"{title}/{block.title}".strip("/"))
        elif isinstance(block, Bullets) and any(words in item for item in block.items):
            places.append(title or "opening")
    return places


def add_caveat(manifest, about, **changes):
    changed = replace(manifest, caveats=(Caveat("doubt", about, "Mind this."),), **changes)
    manifest.path.write_text(changed.text(), encoding="utf-8")


@pytest.fixture(scope="module")
def stocks(results, tmp_path_factory):
    """A stock's model, map and total, from profiles without densities, a third of them shallow."""
    folder, random = tmp_path_factory.mktemp("stocks"), np.random.default_rng(2)
    x, y = utm_grid(20, 24).affine @ random.uniform(0, 20, (2, 60))
    upper = pd.DataFrame({"id": range(60), "x": x, "y": y, "top": 0, "bottom": 20})
    horizons = pd.concat([upper, upper[20:].assign(top=20, bottom=50)])
    horizons["soc"] = random.uniform(1, 3, len(horizons))
    options = {"target": "soc", "unit": "percent", "crs": UTM, "model": "mlr", "folds": 2}
    options |= {"depth": "0-30", "stock": True, "bulk_density": "pedotransfer", "id": "id"}
    stack = results / "stack.zarr"
    model = geosoc.train(horizons, stack, folder / "stock.geosoc", ends_on_rock=True, **options)
    geosoc.zonal(model, geosoc.predict_map(model, stack, folder / "stock.tif"), folder / "totals")
    return folder


@pytest.mark.parametrize("words", ["taken to end on rock", "Bulk density is filled"])
@pytest.mark.slow
def test_a_stock_s_assumptions_stand_beside_its_total(results, stocks, words):
    places = places_of(words, sections_of(results, stocks))
    assert places == ["opening", "All models", f"Totals of the region, of {STOCK}"]
    assert not places_of(words, sections_of(results))


def test_a_total_stands_under_its_own_model_s_verdict(results, stocks):
    found = find_outputs([results, stocks])
    stock = outline(found, [])[0].blocks[0]
    found.choose("soc.tif")
    carbon = outline(found, [])[0].blocks[0]
    assert isinstance(stock, Opening)
    assert "well supported" in carbon.verdict.headline
    assert not any("in all" in meaning for meaning in carbon.figures)
    assert stock.verdict.headline.startswith("Do not rely")
    [total] = (figure for meaning, figure in stock.figures.items() if "in all" in meaning)
    tonnes = pd.read_csv(stocks / "totals/zonal.csv")["total_t"][0]
    assert float(total.removesuffix(" t").replace(",", "")) == pytest.approx(tonnes, rel=0.005)


def test_the_first_page_of_a_stock_says_what_lies_below_shallow_profiles(stocks):
    page = first_page(find_outputs([stocks / "stock.geosoc", stocks / "stock.tif"]))
    assert places_of("taken to end on rock", page.blocks) == ["opening"]


def test_a_total_without_its_model_still_has_its_verdict_and_caveats(results, stocks):
    assert places_of("end on rock", sections_of(stocks / "totals")) == ["Totals of the region"]
    assert "no skill" in sections_of(stocks / "totals")[1].blocks[0].text
    assert "The model explains" in sections_of(results / "zonal")[1].blocks[0].text


def test_a_total_gives_its_share_outside_applicability_and_may_lack_an_interval(stocks):
    [zonal] = find_outputs([stocks]).mapping[0].at(Place.ZONES)

    def shown(share, **bounds):
        rows = zonal.table.assign(
            outside_applicability_ha=share * zonal.table["mapped_ha"], **bounds
        )
        changed = replace(zonal, leading=replace(zonal.leading, zones=ZoneTable(rows)))
        words, *_, table = changed.blocks()
        return f"{words.text} {changed.lead.key_figures}", table.rows[0]

    words, row = shown(0.6, **dict.fromkeys(("mean_p05", "total_p05_t"), math.nan))
    assert words.count("60 %") == 2
    assert "with no interval" in words
    assert (row[5], *row[7:9]) == ("–", "–", "60 %")
    words, row = shown(0, total_p05_t=1, total_p95_t=2)
    assert "SOC stock in all; 90 % interval 1.00 to 2.00" in words
    assert "unlike the samples'" not in words
    assert row[-2] == "0 %"


@pytest.mark.parametrize(
    ("output", "about", "places"),
    [
        ("soc.geosoc", "samples", ["The samples"]),
        ("soc.geosoc", "depth", ["opening", "Means by zone: z", "The samples"]),
        ("soc.geosoc", "scores", ["opening", "Accuracy"]),
        ("soc.geosoc", "covariates", ["Maps"]),
        ("soc.tif", "map", ["opening", "Means by zone: z", "Maps"]),
        ("zonal/zonal", "totals", ["Means by zone: z"]),
    ],
)
@pytest.mark.slow
def test_a_run_s_caveat_stands_beside_what_it_is_about(copy, output, about, places):
    add_caveat(Manifest.beside(copy / output), about)
    assert places_of("Mind this.", sections_of(copy)) == places


def test_a_stack_s_caveat_stands_beside_the_map_made_from_it(results, tmp_path):
    inputs, model = results.parent, results / "soc.geosoc"
    sources = {"layer": {LAYER: inputs / "rain.tif"}, "classes": {"rock": inputs / "rock.tif"}}
    sources["legend"] = {"rock": inputs / "rock.csv"}
    fine = geosoc.build_stack(tmp_path / "fine.zarr", resolution=10, **sources)
    maps = geosoc.predict_map(model, fine, tmp_path / "fine.tif", mean_only=True)
    places = places_of("no true detail below 30 m", sections_of(model, maps.output))
    assert places == ["opening", "Maps", "The covariates"]
    assert not places_of("no true detail", sections_of(results))


def test_the_caveat_of_another_model_s_map_is_not_taken_for_this_one_s(copy):
    add_caveat(Manifest.beside(copy / "soc.tif"), "map", model_id="another")
    assert not places_of("Mind this.", sections_of(copy))


def test_a_caveat_names_files_without_their_folders():
    text = r"'/home/ana/my data/dem.tif' and 'C:\Users\ana\rain.tif' are not in 'g/kg'."
    [box] = caveat_box([Caveat("doubt", "covariates", text)])
    assert box.items == ["'dem.tif' and 'rain.tif' are not in 'g/kg'."]


def test_another_property_is_not_called_carbon(results):
    found = find_outputs([results / "soc.geosoc"])
    [outputs] = found.mapping
    assert "% SOC" in json.dumps(outline(found, []), default=_plain)
    clay = Target(Property("clay", "Clay", {"percent": 1}), "percent")
    found.mapping = [replace(outputs, model=replace(outputs.model, target=clay))]
    words = json.dumps(outline(found, []), default=_plain)
    assert "% Clay" in words
    assert "SOC" not in words
    assert "carbon" not in words.lower()
    assert default_title(found) == "Clay"


def _plain(block):
    return {} if callable(block) else getattr(block, "__dict__", "")
