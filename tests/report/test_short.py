"""The short report: what leads it, what it leaves to the annex, and how long it prints."""

import re
import subprocess
from pathlib import Path

import docx
import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import geosoc
from geosoc.core.errors import GeosocError
from geosoc.present.document import Bullets, DataTable, Gallery, Paragraph, Picture
from geosoc.present.numbers import number
from geosoc.report.limits import MOVE_A_FIGURE
from geosoc.report.side_by_side import side_by_side
from tests.monitoring.farm import FARM, PERCENT, samples
from tests.report.names import TEXT
from tests.report.pages import parsed
from tests.support import UTM, read_band, utm_grid, write_raster

pytestmark = pytest.mark.slow

HECTARES = 20 * 24 * 30**2 / 10_000


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """Simulated profiles, mapped as two depths of SOC and as a stock, which is summed."""
    folder, random = tmp_path_factory.mktemp("job"), np.random.default_rng(0)
    rain = random.uniform(300, 900, (20, 24)).astype("float32")
    layer = {"rain": write_raster(folder / "rain.tif", rain)}
    stack = geosoc.build_stack((results := folder / "results") / "stack.zarr", layer=layer)
    rows, cols = np.divmod(random.permutation(rain.size)[:80], 24)
    x, y = utm_grid(20, 24).affine @ (cols + 0.5, rows + 0.5)
    soc = rain[rows, cols] / 300 + random.normal(0, 0.1, 80)
    top = pd.DataFrame({"id": range(80), "x": x, "y": y, "soc": soc, "top": 0, "bottom": 10})
    table = pd.concat([top, top.assign(soc=soc / 2, top=10, bottom=30)])
    options = {"target": "soc", "unit": "percent", "crs": UTM, "model": "mlr", "folds": 2}
    model = geosoc.train(table, stack, results / "soc.geosoc", depth="0-5,5-30", **options)
    geosoc.predict_map(model, stack, results / "soc.tif", below=1.5)
    options |= {"depth": "0-30", "stock": True, "bulk_density": 1.2}
    stock = geosoc.train(table, stack, results / "stock.geosoc", **options)
    geosoc.predict_map(stock, stack, results / "stock.tif")
    geosoc.zonal(stock, results / "stock.tif", results / "zonal")
    geosoc.make_report(results, folder / "sent/report.html", word=True)
    return folder


def words(page, selector):
    return [" ".join(found.text.split()) for found in page.select(selector)]


def report_on(paths, folder, **options):
    return parsed(geosoc.make_report(paths, folder / "report.html", **options).page)


def test_the_first_page_gives_the_total_its_map_its_error_and_what_it_rests_on(job):
    page, results = parsed(job / "sent/report.html"), job / "results"
    [answer] = words(page, ".answer")
    figures = re.search(r"is (\S+) t .* (\S+) to (\S+)\)", answer.replace(",", "")).groups()
    total, low, high = map(float, figures)
    assert total == pytest.approx(read_band(results / "stock.tif").mean() * HECTARES, 0.005)
    assert low < total < high
    assert "SOC stock at 0–30 cm" in words(page, ".opening figcaption")[0]
    error = geosoc.load_model(results / "stock.geosoc").record.land.map_rmse
    assert f"typical error (RMSE) over the land{number(error)} t/ha" in words(page, ".key div")
    assert "bulk densities that were not measured" in page.select_one("main > section").text
    assert [title.split(" ", 1)[1] for title in words(page, "h2")] == [
        "Where the map is uncertain",
        "Probabilities",
        "Other properties and depths",
        "What qualifies the answer",
        "Methods",
        "References",
    ]


def test_without_a_stock_the_thickest_topsoil_leads_unless_another_map_is_chosen(job, tmp_path):
    paths = [job / "results/soc.geosoc", job / "results/soc.tif"]
    for chosen, depth in (("", "5-30"), ("soc_0-5cm", "0-5")):
        page = report_on(paths, tmp_path / depth, lead_map=chosen)
        mean, at = read_band(job / f"results/soc_{depth}cm.tif").mean(), depth.replace("-", "–")
        assert f"at {at} cm averages {number(mean)} %" in words(page, ".answer")[0]
        assert f"SOC at {at} cm" in words(page, ".opening figcaption")[0]
    with pytest.raises(GeosocError, match=r"names 'soc_0-5\.tif', which is no model's map"):
        report_on(paths, tmp_path, lead_map="soc_0-5.tif")


def test_options_and_advice_are_left_to_the_annex_which_is_linked(job):
    short, annex = (parsed(job / f"sent/{name}.html") for name in ("report", "report_annex"))
    assert "--bulk-density pedotransfer" in annex.main.text
    assert "Bulk density is taken as 1.2 g/cm³ throughout" in short.main.text
    assert not re.search(r"--[a-z]|data rows?|\.tif|\.csv", short.main.text)
    links = [page.select_one(".other a")["href"] for page in (short, annex)]
    assert links == ["./report_annex.html", "./report.html"]


def test_the_annex_has_one_section_of_each_kind_for_all_models(job):
    annex = parsed(job / "sent/report_annex.html")
    titles = [title.split(" ", 1)[1] for title in words(annex, "h2")]
    assert len(titles) == len(set(titles))
    accuracy = annex("h2")[titles.index("Accuracy")].parent
    models = [name for name in words(accuracy.table, "td:first-child") if name]
    assert models == ["SOC at 0–5 cm (%)", "SOC at 5–30 cm (%)"]
    assert any(name.startswith("SOC stock") for name in words(accuracy, "td:first-child"))


def test_side_by_side_keeps_every_sentence_row_and_figure():
    def blocks(name):
        table = DataTable("Scores.", ["RMSE"], [[name]])
        figure = Picture(f"{name}_fit", "Fit.", print)
        return [Paragraph("For all."), Paragraph(f"Only {name}."), table, figure]

    shared, own, table, gallery = side_by_side({"A": blocks("a"), "B": blocks("b")})
    assert (shared, own) == (Paragraph("For all."), Bullets(["A: Only a.", "B: Only b."], cites=[]))
    assert (table.header, table.rows) == (["Model", "RMSE"], [["A", "a"], ["B", "b"]])
    assert isinstance(gallery, Gallery)
    assert [picture.caption for picture in gallery.pictures] == ["A. Fit.", "B. Fit."]


def test_every_caveat_that_the_short_report_waits_for_is_raised_somewhere():
    files = (
        path for path in Path(geosoc.__file__).parent.rglob("*.py") if path.name != "limits.py"
    )
    source = "".join(path.read_text(encoding="utf-8") for path in files)
    assert [code for code in MOVE_A_FIGURE if f'"{code}"' not in source] == []


def test_the_word_document_says_what_the_page_says(job):
    page, document = parsed(job / "sent/report.html"), docx.Document(job / "sent/report.docx")
    styled = [(one.style.name, " ".join(one.text.split())) for one in document.paragraphs]
    assert ("Answer", words(page, ".answer")[0]) in styled
    titles = [text for style, text in styled if style == "Heading 1"]
    assert titles == [title.split(" ", 1)[1] for title in words(page, "h2")]
    assert set(words(page, "section li")) <= {text for _, text in styled}
    assert len(document.inline_shapes) == len(page("img")) == 4


def test_a_document_alone_is_written_again_until_it_is_edited(job, tmp_path):
    path, model = tmp_path / "report.docx", job / "results/stock.geosoc"
    for _ in range(2):
        assert geosoc.make_report(model, path, overwrite=True).document == path
    assert sorted(file.name for file in tmp_path.glob("*.html")) == ["report_annex.html"]
    document = docx.Document(path)
    document.add_paragraph("My own words.")
    document.save(path)
    with pytest.raises(GeosocError, match=r"report\.docx"):
        geosoc.make_report(model, path, overwrite=True)
    assert docx.Document(path).paragraphs[-1].text == "My own words."


def test_paragraphs_of_a_user_stay_text(job, tmp_path):
    own = [f"{TEXT}\nand `no-till`, `--stock`", "Second.\n\n Third."]
    options = {"paragraph": own, "paragraph_title": "<b>Foreword</b>", "word": True}
    page = report_on(job / "results/stock.geosoc", tmp_path, **options)
    wanted = [f"{TEXT} and `no-till`, `--stock`", "Second.", "Third."]
    assert (words(page, ".own"), words(page, "h2")[0]) == (wanted, "1 <b>Foreword</b>")
    texts = [one.text for one in docx.Document(tmp_path / "report.docx").paragraphs]
    assert texts[texts.index("<b>Foreword</b>") + 1 :][:3] == wanted


def test_a_change_leads_an_estimate_and_comparisons_state_their_formulas_once(tmp_path):
    before = samples([200, 500, 800, 1500, 2000, 2500], [1.0, 3, 2, 4, 5, 9]).assign(year=2015)
    options = PERCENT | {"region": FARM}
    geosoc.estimate(before, tmp_path / "all/a", **options)
    for year, gains in ((2018, [1, 2, 1, 2, 1, 2]), (2021, [1, -1, 1, -1, 2, -2])):
        both = pd.concat(
            [before, before.assign(year=year, soc=before["soc"] + np.divide(gains, 10))]
        )
        geosoc.change(both, output=tmp_path / f"all/c{year}", campaign="year", **options)
    page = report_on(tmp_path / "all", tmp_path / "mixed")
    assert "in 2018, at 6 revisited sites. The change is +0.150" in words(page, ".answer")[0]
    assert "This report has 3 estimates from surveys" in page.main.text
    page = report_on(tmp_path / "all/c*", tmp_path / "changes")
    assert words(page, "h2")[:3] == [
        "1 Change in SOC from 2015 to 2018",
        "2 Change in SOC from 2015 to 2021",
        "3 Methods",
    ]
    assert page.main.text.count("The formulas that were used") == 1


def test_it_prints_on_few_pages_with_the_whole_answer_on_the_first(job, tmp_path, program):
    flags = ["--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={tmp_path / 'user'}"]
    flags += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]

    def pages(page):
        printing = f"--print-to-pdf={tmp_path / 'report.pdf'}", page.as_uri()
        subprocess.run([program("chromium"), *flags, *printing], capture_output=True, check=True)
        text = subprocess.check_output([program("pdftotext"), tmp_path / "report.pdf", "-"])
        return text.decode().split("\f")[:-1]

    first, *others = pages(job / "sent/report.html")
    assert len(others) < 4
    assert "Any bias of the laboratory" in first
    one_map = [job / "results/stock.geosoc", job / "results/stock.tif"]
    assert len(pages(geosoc.make_report(one_map, tmp_path / "one.html").page)) <= 3


def test_the_total_of_the_whole_map_leads_that_of_a_part_which_is_named(job, tmp_path):
    results, (west, south, _, north) = job / "results", utm_grid(20, 24).boundingbox
    gpd.GeoSeries([shapely.box(west, south, west + 180, north)], crs=UTM).to_file(
        region := tmp_path / "west.gpkg"
    )
    model, stock = results / "stock.geosoc", results / "stock.tif"
    geosoc.zonal(model, stock, tmp_path / "a", region=region)
    page = report_on([model, stock, tmp_path / "a"], tmp_path / "part")
    assert "10.8 ha that are mapped within 'west'" in words(page, ".answer")[0]
    page = report_on([tmp_path / "a", results], tmp_path / "both")
    assert words(page, ".answer") == words(parsed(job / "sent/report.html"), ".answer")
    assert "1 Totals of the region within 'west'" in words(page, "h2")


def test_a_mean_of_several_depths_says_which_depth_each_score_is_of(job, tmp_path):
    paths = [job / "results/soc.geosoc", job / "results/soc.tif"]
    geosoc.zonal(*paths, tmp_path / "zonal")
    page = report_on([*paths, tmp_path / "zonal"], tmp_path)
    assert "at 0–30 cm is" in words(page, ".answer")[0]
    assert "typical error (RMSE) over the land, for 5–30 cm" in words(page, ".key dt")
    assert words(page, ".headline")[0].startswith("5–30 cm: ")
    assert "also draws on the maps of 0–5 cm: " in words(page, ".verdict li")[-1]


def test_another_model_s_means_have_its_name_and_its_verdict(job, tmp_path):
    results, random = job / "results", np.random.default_rng(1)
    x, y = utm_grid(20, 24).affine @ random.uniform(0, 20, (2, 60))
    noise = pd.DataFrame({"x": x, "y": y, "soc": random.uniform(1, 3, 60)})
    options = {"target": "soc", "unit": "percent", "crs": UTM, "model": "mlr", "depth": "5-30"}
    model = geosoc.train(noise, results / "stack.zarr", tmp_path / "a.geosoc", **options)
    maps = geosoc.predict_map(model, results / "stack.zarr", tmp_path / "a.tif")
    geosoc.zonal(model, maps, tmp_path / "zonal")
    page = report_on([tmp_path, results / "soc.geosoc", results / "soc.tif"], tmp_path / "sent")
    assert "Do not rely" not in page.select_one(".verdict").text
    assert words(page, "h2")[0] == "1 Means of the region, of SOC at 5–30 cm (%), model 'a'"
    assert "Do not rely on it" in page.select_one("#part-1 .warning").text


def test_a_survey_beside_a_model_stands_apart_with_its_own_assumptions(job, tmp_path):
    cores = samples([200, 500, 800, 1500, 2000, 2500], [1.0, 3, 2, 4, 5, 9])
    options = {"stock": True, "bulk_density": "pedotransfer", "depth": "0-30", "region": FARM}
    result = geosoc.estimate(cores, tmp_path / "estimate", **PERCENT | options)
    mean, upper = result.table["mean"][0], result.table["mean_p95"][0]
    margin = np.hypot(upper - mean, 1.645 * 0.12 * mean)
    assert result.with_density_p95 == pytest.approx(mean + margin, 1e-3)
    alone = report_on(tmp_path / "estimate", tmp_path / "alone")
    assert f"to {mean + margin:.0f})" in words(alone, ".answer")[0]
    page = report_on([job / "results", tmp_path / "estimate"], tmp_path / "both")
    assert words(page, "main > section .list-heading")[:2] == [
        "What this rests on",
        "Other results, whose sections say what they rest on",
    ]
    assert "100% on densities from a pedotransfer function" in page.main.text
