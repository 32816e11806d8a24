"""A site counts once, and no harmless change to a table gives another result."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import geosoc
from geosoc import OpenQuestions
from tests.samples.surveys import answered, memory_stack, read, scattered
from tests.support import utm_grid

PERCENT = {"target": "soc", "unit": "percent"}


def cored(seed=0, cores=4, metres=3.0, count=40):
    """Sites with several cores, each with a GPS fix and a running number of its own."""
    random, sites = np.random.default_rng(seed), scattered(count, seed)
    rows = sites.loc[sites.index.repeat(cores)].reset_index(drop=True)
    rows[["lon", "lat"]] += random.normal(0, metres / 1e5, (len(rows), 2))
    soc = (rows.soc * random.normal(1, 0.05, len(rows))).round(3)
    return rows.assign(soc=soc, sample_id=np.arange(len(rows)))


def estimated(table, **options):
    return geosoc.estimate(table, **PERCENT | options).table.loc[0, ["n", "mean", "se"]].tolist()


def truth(table):
    means = table.groupby("site").soc.mean()
    return pytest.approx([len(means), means.mean(), means.sem()])


def question_of(table, **options):
    with pytest.raises(OpenQuestions) as raised:
        estimated(table, **options)
    [question] = raised.value.questions
    return question


def test_declared_sites_count_once():
    table, same_fix = cored(), cored(metres=0)
    assert estimated(table) == truth(table)
    assert estimated(table.drop(columns=["lon", "lat"])) == truth(table)
    assert estimated(table.rename(columns={"site": "k"}), site="k") == truth(table)
    assert estimated(table.rename(columns={"site": "k"}), id="k") == truth(table)
    assert estimated(table.drop(columns="site"), site_radius=20) == truth(table)
    assert estimated(same_fix.drop(columns="site")) == truth(same_fix)


@pytest.mark.parametrize(
    ("metres", "change"),
    [
        (3, lambda table: table.drop(columns="site")),
        (3, lambda table: table.rename(columns={"site": "parcela"})),
        (3, lambda table: table.assign(site=table.sample_id)),
        (80, lambda table: table.rename(columns={"site": "parcela"})),
        (3, lambda table: table.rename(columns={"site": "parcela"}).drop(columns=["lon", "lat"])),
    ],
)
def test_sites_that_are_not_declared_are_asked_about(metres, change):
    table = cored(metres=metres)
    joining, apart = question_of(change(table)).choices
    assert estimated(change(table), **answered(joining)) == truth(table)
    assert estimated(change(table), **answered(apart))[0] == 160


def test_cores_in_layers_with_fixes_and_numbers_of_their_own():
    layers = pd.DataFrame({"top": [0, 10], "bottom": [10, 30], "share": [1.5, 0.75]})
    table = cored()
    rows = table.assign(core=table.sample_id % 4).merge(layers, "cross").eval("soc = soc * share")
    for dropped in (["sample_id"], ["sample_id", "lon", "lat"], ["core"]):
        assert estimated(rows.drop(columns=dropped), depth="0-30") == truth(table)


def test_duplicates_that_happen_to_agree_weigh_no_more():
    table = cored(cores=2, metres=0).drop(columns="sample_id")
    table.loc[1:19:2, "soc"] = table.soc[0:19:2].to_numpy()
    assert estimated(table) == truth(table)


def test_a_header_of_sites_over_the_names_of_fields():
    fields = scattered(40).assign(site=["north", "south"] * 20)
    assert estimated(fields)[0] == 40
    unplaced = fields.drop(columns=["lon", "lat"]).assign(id=range(40))
    assert estimated(unplaced, **answered(question_of(unplaced).choices[0]))[0] == 40
    assert (
        "further apart than sites"
        in question_of(fields.assign(k=np.arange(40) % 10), site="k").text
    )


@pytest.mark.parametrize("seed", range(30))
def test_random_sites_are_never_taken_for_cores(seed):
    """The fields are 80 m to 8 km across, so that some sites lie near each other by chance."""
    table = scattered(20 + 7 * seed, seed, degrees=0.1 / 10 ** (seed % 3)).drop(columns="site")
    assert estimated(table)[0] == len(table)


def test_a_model_learns_from_sites_and_keeps_near_cores_in_one_fold():
    table = cored(metres=8)
    assert read(table).values == pytest.approx(table.groupby("site", sort=False).soc.mean())
    grid = utm_grid(1300, 900, 10.0, 499_500.0, 4_995_000.0)
    stack = memory_stack(grid, noise=np.random.default_rng(0).random(grid.shape.yx))
    model = geosoc.train(table.drop(columns="site"), stack, model="mlr", cv="random", **PERCENT)
    assert (model.training.groupby(table.site)["fold"].nunique() == 1).all()


def renamed(table, random):
    names = ["date", "depth", "unit", "year", "Tiefe", "层", "lab", "horizon"]
    return table.rename(columns={"note": names[random.integers(len(names))]})


def shuffled(table, random):
    return table.sample(frac=1, random_state=random)


def repeated(table, random):
    again = table[np.isin(table.index // 2 // table.attrs["cores"], random.choice(30, 8))]
    return pd.concat([table, again.assign(sample_id=again.sample_id + 1000 * random.integers(2))])


def rounded(table, random):
    return table.round(dict.fromkeys(["lon", "lat"], int(random.integers(2, 6))))


@settings(max_examples=120)
@given(
    st.integers(0, 1000),
    st.sampled_from([renamed, shuffled, repeated, rounded]),
    st.sampled_from([(1, 0), (3, 0), (3, 3)]),
    st.booleans(),
)
@pytest.mark.slow
def test_a_harmless_change_gives_the_same_result_or_a_question(seed, change, layout, is_named):
    random, cores = np.random.default_rng(seed), cored(seed, *layout, count=30)
    cores["note"] = random.choice(["wet", "dry", "stony"], 30).repeat(layout[0])
    layers = pd.DataFrame({"top": [0, 10], "bottom": [10, 30], "share": [1.5, 0.75]})
    table = cores.merge(layers, "cross").eval("soc = soc * share").drop(columns="share")
    table = table if is_named else table.drop(columns="site")
    table.attrs["cores"] = layout[0]
    try:
        found = estimated(change(table, random), depth="0-30")
    except OpenQuestions:
        assert not is_named or change is rounded or change is repeated
    else:
        assert found == truth(cores)


def test_a_column_of_sites_is_offered_though_two_sites_lie_close():
    plots = scattered(30).rename(columns={"site": "Parcela"})
    plots.loc[1, ["lon", "lat"]] = plots.loc[0, ["lon", "lat"]] + 0.0001
    cores = plots.loc[plots.index.repeat(3)].reset_index(drop=True)
    cores["lat"] += np.tile([0, 0.0002, 0.0004], 30)
    with pytest.raises(OpenQuestions) as stop:
        geosoc.estimate(cores, target="soc", unit="percent")
    assert stop.value.questions[0].choices[0].arguments == ["--site", "Parcela"]


@pytest.mark.parametrize("name", ["site", "id"])
def test_a_site_keeps_the_place_of_a_row_that_is_not_selected(name):
    top = scattered(30).rename(columns={"site": name}).assign(Couche="surface")
    deep = top.assign(Couche="profondeur", soc=top.soc / 2, lon=np.nan, lat=np.nan)
    samples = read(pd.concat([top, deep]).sort_index(kind="stable"), where=["Couche=profondeur"])
    np.testing.assert_allclose([samples.x, samples.y, samples.values], [top.lon, top.lat, deep.soc])
