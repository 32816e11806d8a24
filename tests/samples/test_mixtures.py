"""Tables that hold other depths, other campaigns or copies, and good ones that look like them."""

import re

import numpy as np
import pandas as pd
import pytest

from geosoc import GeosocError
from tests.samples.surveys import horizons, read, sites

SOC = np.random.default_rng(0).lognormal(0.7, 0.3, 40).round(3)


@pytest.fixture
def topsoil():
    return sites(soc=SOC)


@pytest.fixture
def profiles():
    return horizons(*([(0, 10, 1.5 * value), (10, 30, 0.75 * value)] for value in SOC))


def joined(table, sites_too=()):
    located = table[["profile", "lon", "lat", *sites_too]].drop_duplicates()
    return {"source": located, "horizons": table.drop(columns=["lon", "lat"]), "depth": "0-30"}


@pytest.mark.parametrize("repeating", [0, 2, 20])
@pytest.mark.parametrize(
    ("column", "upper", "lower"),
    [
        ("depth_cm", 15, 75),
        ("Mid depth (m)", 0.15, 0.75),
        ("bottom_cm", 15, 75),
        ("soil_depth", 15, 75),
        ("depth", "15 cm", "75 cm"),
        ("layer", "surface", "profond"),
        ("Tiefe", 15, 75),
        ("HZ", "Ap", "Bt"),
        ("horizon", "Ap", "Bt"),
        ("Prof", "0-30 cm", "60-90 cm"),
    ],
)
def test_subsoil_does_not_pass_for_topsoil(topsoil, repeating, column, upper, lower):
    subsoil = topsoil[20 - repeating : 40 - repeating].assign(soc=lambda rows: rows.soc / 4)
    table = pd.concat([topsoil[:20].assign(**{column: upper}), subsoil.assign(**{column: lower})])
    with pytest.raises(GeosocError, match=r"(?s)--top and --bottom.*--where") as caught:
        read(table)
    assert re.search(f"'{re.escape(column)}'(, which)? holds {upper}, {lower}", str(caught.value))
    assert read(table, where=f"{column}={upper}").values.tolist() == SOC[:20].tolist()
    assert len(read(table, ignore_column=column, confirm="sites")) == 40


def test_a_column_that_is_called_the_sample_s_depth_needs_no_other_sign(topsoil):
    with pytest.raises(GeosocError, match="come from different depths"):
        read(topsoil.assign(sample_depth=np.linspace(15, 140, 40)))


def test_samples_from_below_the_declared_depth_are_refused(topsoil):
    with pytest.raises(GeosocError, match="do not all lie in 0–30 cm"):
        read(topsoil.assign(depth_cm=75), depth="0-30")


@pytest.mark.parametrize(
    "columns",
    [
        {"depth_cm": 30},
        {"depth": [20, 25, 30, 30] * 10},
        {"depth": np.linspace(15, 140, 40)},
        {"depth_to_bedrock": np.where(SOC > 2, 25, 100)},
        {"slope": ["0-5", "5-15"] * 20, "altitude": ["0-200 m", "200-500 m"] * 20},
        {"rooting": ["0-30 cm", "30-60 cm"] * 20},
        {"horizon": ["Ap", "Ah"] * 20},
        {"year": np.arange(1980, 2020)},
        {"survey": ["north"] * 20 + ["south"] * 20},
    ],
)
def test_columns_that_describe_the_sites_stop_nothing(topsoil, columns):
    assert read(topsoil.assign(**columns), depth="0-30").values.tolist() == SOC.tolist()


@pytest.mark.parametrize(
    ("column", "first", "second"),
    [
        ("SampleYear", 2010, 2020),
        ("sampled", "2010-05-03", "2020-04-28"),
        ("date", "2020-04-03", "2020-10-28"),
        ("campaign", "I", "II"),
        ("status", "baseline", "resampled"),
    ],
)
@pytest.mark.slow
def test_two_campaigns_are_refused_in_every_layout(topsoil, profiles, column, first, second):
    def twice(table):
        later = table.assign(soc=table.soc + 1, **{column: second})
        return pd.concat([table.assign(**{column: first}), later], ignore_index=True)

    moved = twice(topsoil)
    moved.loc[40:, "lon"] += 0.00005
    for given in (
        {"source": moved},
        {"source": twice(profiles), "depth": "0-30"},
        joined(twice(profiles)),
        joined(twice(profiles), [column]),
    ):
        with pytest.raises(GeosocError, match=f"(?s)'{column}'.*--where"):
            read(**given)
        assert read(**given, where={column: second}).values == pytest.approx(SOC + 1)
        assert read(**given, where=f"{column}!={second}").values == pytest.approx(SOC)
        assert read(**given, ignore_column=column).values.mean() == pytest.approx(SOC.mean() + 0.5)


def test_profiles_laid_over_each_other_are_averaged_only_as_replicates(profiles):
    both = pd.concat([profiles.assign(k="a"), profiles.assign(k="b", soc=profiles.soc + 1)])
    with pytest.raises(GeosocError, match="column 'k', which holds a, b"):
        read(both, depth="0-30")
    assert read(both, depth="0-30", ignore_column="k").values == pytest.approx(SOC + 0.5)
    both.loc[both.k == "b", "soc"] += np.tile([-0.5, -0.5, -1.5, -1.5], 20)
    assert read(both, depth="0-30", where="soc>0").values[::2] == pytest.approx(SOC[::2] + 0.25)


def test_where_joins_its_conditions_and_lists_the_other_rows():
    table = sites(
        soc=[1, 2, 3, 4],
        use=["Crop", "crop", "grass", "town"],
        day=["2020-05-01", "2021-05-01"] * 2,
    )
    samples = read(table, where=["use=crop", "use=grass", "day=2020*"])
    assert samples.values.tolist() == [1, 3]
    assert samples.left_out_counts == {"not kept by --where": 2}
    with pytest.raises(GeosocError, match=r"keeps no row.*Crop, grass, town"):
        read(table, where="use=forest")
    with pytest.raises(GeosocError, match=r"no column 'us' \(--where\)"):
        read(table, where="us=crop")


def test_where_follows_a_value_written_only_beside_the_first_horizon(profiles):
    profiles["year"] = ["2010", "", "2020", ""] * 20
    assert read(profiles, depth="0-30", where="year=2020").values == pytest.approx(SOC[1::2])


def test_exact_repeats_count_once(topsoil, profiles):
    four = pd.concat([profiles] * 4)
    for given in (
        {"source": pd.concat([topsoil] * 4)},
        {"source": pd.concat([topsoil] * 4).assign(fid=range(160))},
        {"source": pd.concat([topsoil, topsoil[:1]])},
        {"source": four, "depth": "0-30"},
        {"source": four.drop(columns="profile"), "depth": "0-30"},
        {"source": pd.concat([profiles, profiles[:1]]).drop(columns="profile"), "depth": "0-30"},
        joined(four),
    ):
        samples = read(**given)
        assert samples.values == pytest.approx(SOC)
        assert "repeats an earlier row" in str(samples.left_out)


def test_field_duplicates_are_samples_and_those_that_agree_count_once(topsoil):
    second = topsoil.assign(soc=np.append(SOC[:2], SOC[2:] + [0.1, -0.1] * 19))
    both = pd.concat([topsoil, second]).assign(sample_id=range(80), year=2020, depth=30)
    assert read(both).ids.tolist() == [str(n) for n in range(80) if n not in (40, 41)]


@pytest.mark.parametrize("seed", range(5))
def test_chance_neighbours_in_a_small_field_are_no_revisits(seed):
    """The field is about 100 m across, so that many sites lie near one of the other day."""
    random = np.random.default_rng(seed)
    lon, lat = random.random((2, 300)) / 1000 + [[15.01], [45.1]]
    days = ["2020-05-03", "2020-05-04", "2020-05-05"] * 100
    field = sites(soc=random.lognormal(0.7, 0.3, 300), lon=lon, lat=lat, date=days)
    assert len(read(field)) == 300
    again = field.assign(soc=field.soc + 1, date="2020-10-28")
    with pytest.raises(GeosocError, match="several campaigns"):
        read(pd.concat([field, again]))
