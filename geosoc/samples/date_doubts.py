"""Doubts about when samples were taken: campaigns that lie years apart, and dates that disagree."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial import KDTree

from geosoc.core.arrays import Float64, Index
from geosoc.core.errors import listing
from geosoc.core.questions import Question, answer, matters, relative_change
from geosoc.samples.columns import FEW_LEVELS, Column
from geosoc.samples.dates import DATE_HEADERS, YEAR_IN_TEXT, date_readings, seasons
from geosoc.samples.declarations import FIRST_ROUND, LATER_ROUND
from geosoc.samples.doubts import confirmable
from geosoc.samples.profiles import Profiles, conventional
from geosoc.samples.selection import Condition

#: Samples are of two campaigns if this many years pass with no sample at all.
_GAP_YEARS = 1.9
#: A campaign has at least this share of the samples. Fewer may be slips of the date.
_LEAST_SHARE = 0.1
#: A database of old surveys has more campaigns than this, and is mapped as a whole.
_MOST_FOR_A_MAP = 3
_SIGNIFICANCE = 0.05
#: Two columns disagree if most rows differ by more years than this. A season may span New Year.
_MOST_YEARS_APART = 1


def two_dates(
    profiles: Profiles, columns: Sequence[str], only: Sequence[Sequence[Condition]]
) -> Question | None:
    """The question if the first of the ``columns`` of dates gives other years than another does.

    The column by whose year ``only`` picks a campaign counts as a column of dates too.
    """

    def years(name: str) -> Float64:
        table, column, rows = profiles.by_core(name)
        return np.floor(date_readings(table.text(column), serials=True)[0][rows])

    picking = (one.column for each in only for one in each if YEAR_IN_TEXT.fullmatch(one.value))
    used, *others = dict.fromkeys([*columns, *picking])
    for other in others:
        apart = np.abs(years(used) - years(other))
        if np.sum(apart > _MOST_YEARS_APART) > np.sum(apart <= _MOST_YEARS_APART):
            finding = (
                f"In {profiles.cores.name}, the columns '{used}' and '{other}' give different "
                "years. The date of sampling gives the year of a result, and the change per year."
            )
            ignoring = answer(f"'{other}' says when the soil was sampled.", ignore_column=used)
            return confirmable("dates", finding, f"'{used}' says so.", ignoring, code="two-dates")
    return None


def years_question(
    columns: Sequence[Column], values: Float64, metres: Float64, drawn: bool
) -> Question | None:
    """The question about a column that parts the cores into campaigns which lie years apart.

    A random sample describes one time, so for it a declared date is enough. For a map, the
    campaigns must also cover the same land and differ in value by the Kruskal–Wallis test, because
    a survey may well sample one district each year.
    """
    declared = [
        c for c in columns if c.dates is not None and c.name in conventional(c.table, DATE_HEADERS)
    ]
    columns = declared or columns
    for column in (*columns, *(part for whole in columns for part in whole.parts())):
        years = _years(column)
        if years is None or not np.isfinite(years).any():
            continue
        part, _, keep = seasons(column.name, years, _GAP_YEARS)
        counts = np.bincount(part[part >= 0])
        large = np.flatnonzero(counts >= max(3, _LEAST_SHARE * len(part)))
        if len(large) < 2:
            continue
        groups = [values[(part == at) & np.isfinite(values)] for at in large]
        mean, means = float(np.nanmean(values)), [float(group.mean()) for group in groups]
        stake = max(relative_change(mean, one) for one in means)
        is_large = any(matters(mean, one) for one in means)
        is_real = is_large and stats.kruskal(*groups).pvalue < _SIGNIFICANCE
        if drawn:
            # A plain year under another header often describes the site, as that of liming does.
            is_year = not np.nansum(years % 1) and column.numbers is not None
            is_doubtful = bool(declared) or (is_real if is_year else is_large)
        else:
            is_doubtful = is_real and len(counts) <= _MOST_FOR_A_MAP and share_land(part, metres)
        if not is_doubtful:
            continue
        if column.globs is not None or (column.dates is None and column.numbers is None):
            keep = [
                (*map(column.condition, np.unique(column.level[part == at])),)
                for at in range(len(counts))
            ]
        names = [_span(years[part == at]) for at in large]
        text = (
            f"{column.table.name} may hold campaigns that lie years apart, by {column.title}: "
            f"{listing(names)}. Their means are {listing(f'{one:.3g}' for one in means)}."
        )
        choices = [
            answer(f"Keep only {name}.", where=keep[at])
            for name, at in zip(names, large, strict=True)
        ]
        pooled = answer("Pool them.", confirm="campaigns")
        if column.globs is None:
            choices.append(answer("It is not the date of sampling.", ignore_column=column.name))
        return Question("years", text, (*choices, pooled), stake)
    return None


def rounds_question(columns: Sequence[Column], values: Float64) -> Question | None:
    """The question about a column whose labels name a first and a later campaign in words."""
    for column in (column for column in columns if len(column.labels) <= _MOST_FOR_A_MAP):
        if all(any(map(words.fullmatch, column.labels)) for words in (FIRST_ROUND, LATER_ROUND)):
            means = pd.Series(values).groupby(column.level).mean().drop(-1, errors="ignore")
            text = (
                f"{column.table.name} may hold several campaigns, by {column.title}: "
                f"{listing(column.labels)}. Their means are {listing(f'{m:.3g}' for m in means)}."
            )
            choices = (
                answer(f"Keep only {label}.", where=column.condition(at))
                for at, label in enumerate(column.labels)
            )
            return Question("years", text, (*choices, answer("Pool them.", confirm="campaigns")))
    return None


def _years(column: Column) -> Float64 | None:
    """Each row's date, or else the one year that its label names, as in "Inventory II (2007)"."""
    if column.dates is None and column.numbers is not None:
        return _from_day_counts(column)
    if column.dates is not None or len(column.labels) > FEW_LEVELS:
        return column.dates
    found = [YEAR_IN_TEXT.findall(label) for label in column.labels]
    return np.array([*(float(each[0]) if each else np.nan for each in found), np.nan])[column.level]


def _from_day_counts(column: Column) -> Float64 | None:
    """A spreadsheet's counts of days, such as 44660, if they fall into a few seasons."""
    if not all(label.isdigit() and len(label) == 5 for label in column.labels):
        return None
    years = date_readings(column.labels, serials=True)[0]
    if np.isnan(years).any():
        return None
    spans = pd.Series(years).groupby(seasons("", years, _GAP_YEARS)[0]).agg(np.ptp)
    are_seasons = len(spans) <= _MOST_FOR_A_MAP and spans.max() < _GAP_YEARS
    return np.append(years, np.nan)[column.level] if are_seasons else None


def _span(years: Float64) -> str:
    return "–".join(dict.fromkeys(f"{np.floor(year):.0f}" for year in (years.min(), years.max())))


def share_land(part: Index, metres: Float64) -> bool:
    """Whether the groups in ``part`` are mixed in space, by a nearest-neighbour join count.

    If groups with shares p are mixed at random, a core's nearest neighbour is of another group with
    probability 1 − Σp². The groups share the land if at least half of that is observed.
    """
    known = (part >= 0) & np.isfinite(metres[:, 0])
    if known.sum() < 2:
        return True
    part, places = part[known], metres[known]
    nearest = KDTree(places).query(places, [2])[1][:, 0]
    by_chance = 1 - np.sum(pd.Series(part).value_counts(normalize=True) ** 2)
    return bool(np.mean(part[nearest] != part) >= by_chance / 2)
