"""Which cores are of one site.

A column of sites declares that, and so do equal coordinates and ``--site-radius``. Cores that only
lie near each other, or that only share a label, may be of one site. That is a doubt.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial import KDTree

from geosoc.core.arrays import Float64, Index, Mask, Texts
from geosoc.core.errors import counted, listing
from geosoc.core.feedback import caveat
from geosoc.core.questions import Answer, answer, matters, relative_change
from geosoc.options.samples import SampleOptions
from geosoc.samples.columns import FEW_LEVELS, Column
from geosoc.samples.doubts import ask_unless_confirmed, confirmable
from geosoc.samples.groups import (
    alone_where,
    extents,
    firsts,
    group_means,
    linked,
    mean_and_error,
    merged,
    numbered,
    shared,
)
from geosoc.samples.points import SAME_PLACE_METRES, rounding_metres
from geosoc.samples.profiles import SITE_HEADERS, Profiles, conventional, written_names

#: The distances in metres at which cores are tried as the cores of one site.
_RADII: tuple[float, ...] = (0, 1, 2, 5, 10, 20, 30, 50, 100)
_CLOSE_METRES = 50
_NEIGHBOURS = 8
#: The least ratio of the distance between sites to the distance between the cores of a site.
_SEPARATION = 3
_FEWEST_SITES, _MOST_CORES = 4, 30
#: Coordinates that are rounded to this many metres or more may put two sites in one place.
_COARSE_METRES = 50
_MOST_UNNAMED = 0.1
#: The significance level of the test against complete spatial randomness.
_SIGNIFICANCE = 1e-4
_APART = "Each counts as a sample of its own."
_NUMBERED_AGAIN = Answer(
    "The names start again. Add the column that tells them apart.", blanks={"site": "COLUMN"}
)


@dataclass(frozen=True, eq=False)
class Sites:
    """The site of each of some cores.

    Attributes
    ----------
    columns
        The columns that name the sites, if any do.
    is_declared
        Whether a column or an option gives the sites, and not equal coordinates alone.
    suspected
        Each core's suspected site: its cluster of near cores, or the cores that share its label.
    is_coarse
        Whether rounding may have put different sites in one place.
    evidence, joining
        What shows the suspected sites, and the answer that makes them the sites.
    are_close
        Whether their cores mostly lie within 50 m, and so are no separate samples even for a map.
    """

    site: Index
    names: Texts
    columns: tuple[str, ...]
    is_declared: bool
    suspected: Index
    is_coarse: bool
    evidence: str = ""
    joining: Answer | None = None
    are_close: bool = False

    @property
    def neighbourhood(self) -> Index:
        """For each core, the group that must share a fold."""
        return self.suspected if self.are_close else self.site


def same_place(metres: Float64) -> Index:
    """Number the distinct places. A row without a place shares it with no other."""
    return alone_where(numbered(*metres.T), np.isnan(metres[:, 0]))


def declared_sites(profiles: Profiles, cores: Index, options: SampleOptions) -> Sites:
    """The sites of these cores, as the table and the options declare them."""
    metres = profiles.points.metres()[cores]
    place = same_place(metres)
    columns = tuple(profiles.by_core(name, "`--site`")[1] for name in options.site)
    if not columns and options.site_radius is None:
        columns = _conventional_columns(profiles, cores, metres, options)
    groupings = [np.arange(len(cores))]
    if columns:
        by_name = _named(profiles, cores, columns)
        groupings += [
            by_name if options.site else _parted(by_name, metres, profiles.points.tolerance)
        ]
    if profiles.id and not columns and options.site_radius is None:
        groupings += [
            _parted(_named(profiles, cores, profiles.id), metres, profiles.points.tolerance)
        ]
    is_declared = bool(columns) or options.site_radius is not None or _has_groups(groupings[-1])
    is_coarse = _are_coarse(profiles, cores, metres, place)
    if options.site_radius is not None:
        groupings += [_within(metres, options.site_radius)]
    elif not columns and not is_coarse:
        groupings += [place]
    site = merged(*groupings)
    names = np.full(len(cores), "", object)
    for at, (table, name, rows) in enumerate(map(profiles.by_core, columns)):
        names = (names + "/" if at else names) + written_names(table, [name])[rows[cores]]
    return Sites(site, names, columns, is_declared, site, is_coarse)


def with_suspected(
    sites: Sites, metres: Float64, columns: Sequence[Column], values: Float64, drawn: bool
) -> Sites:
    """Add the larger sites that nearness suggests or, in a random sample, a column does."""
    centres = group_means(metres, sites.site)
    near, radius = _neighbourhoods(centres)
    if radius is not None and not (sites.columns and sites.is_coarse):
        near = near[sites.site]
        are_close = bool(np.median(extents(metres, near)[near[shared(near)]]) <= _CLOSE_METRES)
        # A column fits if it joins only near cores, and most of them: two sites may lie close.
        most = near.max() + 0.2 * (sites.site.max() - near.max())
        same = (c for c in columns if numbered(c.level, near).max() == c.level.max() <= most)
        if column := min(same, key=lambda c: len(c.labels), default=None):
            joining = answer("They are the cores of one site.", site=column.name)
        else:
            radius = next(r for r in (*_RADII, 200) if r >= radius and _joins(metres, r, near))
            joining = answer("They are the cores of one site.", site_radius=f"{radius:g}")
        apart = f"within {radius:g} m of each other" if radius else "in one place"
        evidence = f"they lie {apart}, and far from the rest"
        return replace(
            sites, suspected=numbered(near), evidence=evidence, joining=joining, are_close=are_close
        )
    for column, group in _labelled_groups(columns) if drawn else ():
        group = merged(sites.site, alone_where(group, group < 0))
        if group.max() < sites.site.max() and _are_sites(group, sites.site, metres, values):
            is_whole = np.array_equal(numbered(column.level), group)
            joining = answer("They are the cores of one site.", site=column.name)
            if not is_whole:
                joining = Answer("Add a column of sites, and name it.", blanks={"site": "COLUMN"})
            evidence = f"they share {'their' if is_whole else 'the start of their'} '{column.name}'"
            return replace(sites, suspected=group, evidence=evidence, joining=joining)
    return sites


def question_sites(
    sites: Sites, metres: Float64, values: Float64, name: str, drawn: bool, options: SampleOptions
) -> None:
    """Ask what a site is, where the answer moves the mean or, in a random sample, its error."""
    count, cores = sites.site.max() + 1, len(sites.site)
    units = sites.site if drawn or sites.is_declared else np.arange(cores)
    columns = listing(map(repr, sites.columns))
    unnamed = np.array([not name.strip("/") for name in sites.names]) & ~shared(sites.site)
    if sites.columns and unnamed.mean() > _MOST_UNNAMED:
        # A spreadsheet's merged cell names only the first of its rows.
        other = numbered(pd.Series(sites.site).mask(unnamed).ffill().fillna(-1).to_numpy())
        others = [sites.joining] if sites.joining and "site_radius" in sites.joining.options else []
        finding = (
            f"In {name}, {unnamed.sum():,} of the {cores:,} cores "
            f"{'has' if unnamed.sum() == 1 else 'have'} no name in {columns}. If "
            "each is of the site above it, as in merged cells, fill the names down."
        )
        confirmation = "Each of them is a site of its own."
    elif options.site:
        if not _overlap(metres, sites.site):
            return
        other, others = _parted(sites.site, metres, SAME_PLACE_METRES), [_NUMBERED_AGAIN]
        finding = f"In {name}, cores with the same {columns} lie further apart than sites do."
        confirmation = "They are of one site all the same."
    elif sites.columns and np.median(np.bincount(sites.site)) > FEW_LEVELS:
        other = np.arange(cores)
        others = [answer("It names fields, and each core is a site.", ignore_column=sites.columns)]
        few = counted(count, "site")
        finding = f"In {name}, {columns} gathers {cores:,} cores into only {few}."
        confirmation = "They are sites."
    elif sites.columns and np.isnan(metres).all() and _start_again(sites.site, values):
        other, others = np.arange(cores), [_NUMBERED_AGAIN]
        finding = (
            f"In {name}, the names in {columns} come back further down, in rows that are not "
            "alike. They may be numbered anew in each farm or block."
        )
        confirmation = "They are of one site all the same."
    elif sites.joining and options.site_radius is None and (drawn or sites.are_close):
        other, others = sites.suspected, [sites.joining]
        finding = _may_be_fewer(units, sites, name)
        confirmation = "Each is a site of its own."
    else:
        if sites.joining and not sites.is_declared:
            caveat(
                "possibly-one-site",
                "samples",
                f"{_may_be_fewer(units, sites, name)} {_APART}",
                f"To join them, give `{' '.join(sites.joining.arguments)}`.",
            )
        return
    (mean, se), (other_mean, other_se) = (
        mean_and_error(group_means(values, g)) for g in (units, other)
    )
    errors = (se, other_se) if drawn else (0, 0)
    # For a map, near samples share a fold. Only their weight in the fit is left in doubt.
    is_noise = not drawn and not sites.columns and abs(mean - other_mean) < se / 2
    if is_noise or not matters(mean, other_mean, *errors):
        if sites.joining and not options.site:
            outcome = "Each counts as a site, which hardly moves the mean." if drawn else _APART
            caveat("sites-doubtful", "samples", f"{finding} {outcome}")
        return
    finding += (
        f" The mean is {mean:.4g} with a standard error of {se:.2g} as the table is read, and "
        f"{other_mean:.4g} with one of {other_se:.2g} otherwise."
    )
    stake = max(relative_change(mean, other_mean), relative_change(*errors))
    question = confirmable("sites", finding, confirmation, *others, stake=stake)
    ask_unless_confirmed(question, options.confirm)


def _may_be_fewer(units: Index, sites: Sites, name: str) -> str:
    return (
        f"The {units.max() + 1:,} samples of {name} may be of only {sites.suspected.max() + 1:,} "
        f"sites: {sites.evidence}."
    )


def _conventional_columns(
    profiles: Profiles, cores: Index, metres: Float64, options: SampleOptions
) -> tuple[str, ...]:
    """The columns whose header declares sites, unless their rows' places show that they are fields.

    Of several, it takes those that give the largest sites. Without places, a site is known by all.
    """
    table = profiles.cores.without_columns(options.ignore_column)
    found = [c for c in conventional(table, SITE_HEADERS) if len(table.distinct(c)[1]) > 1]
    if np.isnan(metres).all():
        return tuple(found[:1] if _is_running(profiles, cores, found) else found)
    compact = {}
    for columns in (*combinations(found, 1), *combinations(found, 2)):
        group = _named(profiles, cores, columns)
        if np.mean((extents(metres, group) <= profiles.points.tolerance)[group]) >= 0.8:
            compact[columns] = group.max()
    return min(compact, key=compact.__getitem__, default=())


def _is_running(profiles: Profiles, cores: Index, columns: Sequence[str]) -> bool:
    """Whether the first column names sites of a few cores, and the others number those cores."""
    if len(columns) < 2:
        return False
    sizes = np.bincount(_named(profiles, cores, columns[:1]))
    return not _has_groups(_named(profiles, cores, columns)) and bool(
        np.median(sizes) <= FEW_LEVELS
    )


def _named(profiles: Profiles, cores: Index, columns: Sequence[str]) -> Index:
    keys = [profiles.keys(name)[cores] for name in columns]
    return alone_where(numbered(*keys), np.all([key == "" for key in keys], axis=0))


def _start_again(site: Index, values: Float64) -> bool:
    """Whether most rows of a site lie apart in the table, and their values are not alike."""
    runs, count = 1 + np.count_nonzero(np.diff(site)), site.max() + 1
    return count > 1 and runs >= 2 * count and not _are_alike(site, values, 0.05)


def _has_groups(group: Index) -> bool:
    return bool(group.max() + 1 < len(group))


def _parted(group: Index, metres: Float64, tolerance: float) -> Index:
    """Split by place each group wider than both ``tolerance`` and half the groups' spacing."""
    sizes = extents(metres, group)
    if (sizes > tolerance).any():
        tolerance = max(
            tolerance, np.nan_to_num(_spacing(group_means(metres, group)) / 2, posinf=0)
        )
    return numbered(group, np.where((sizes > tolerance)[group], same_place(metres), -1))


def _overlap(metres: Float64, site: Index) -> bool:
    """Whether over 5 % of the cores are in sites wider than 100 m and twice the sites' spacing."""
    widest = max(SAME_PLACE_METRES, 2 * _spacing(group_means(metres, site)))
    return bool(np.mean((extents(metres, site) > widest)[site]) > 0.05)


def _are_coarse(profiles: Profiles, cores: Index, metres: Float64, place: Index) -> bool:
    """Whether rounding may have put different sites in one place.

    It would not give nearly every place the same number of cores.
    """
    sizes = np.bincount(place)
    if not _has_groups(place) or np.mean(sizes == max(np.median(sizes), 2)) >= 0.98:
        return False
    step = rounding_metres(profiles.points.x[cores], profiles.points.y[cores], profiles.points.crs)
    return step >= min(_COARSE_METRES, _spacing(metres[firsts(place)]) / _SEPARATION)


def _spacing(places: Float64) -> float:
    """The median distance from a place to its nearest neighbour."""
    places = places[np.isfinite(places[:, 0])]
    if len(places) < 2:
        return np.inf
    some = places[:: max(len(places) // 2000, 1)]
    return float(np.median(KDTree(places).query(some, [2])[0]))


def _near_pairs(metres: Float64, radius: float) -> tuple[Index, Index, Float64]:
    """Pairs of rows within ``radius``, and their distances.

    Only each place's nearest few neighbours are paired, which is enough to connect a site.
    """
    known = np.flatnonzero(np.isfinite(metres[:, 0]))
    place = numbered(*metres[known].T)
    heads = known[firsts(place)]
    tree = KDTree(metres[heads])
    distance, nearest = tree.query(tree.data, _NEIGHBOURS, distance_upper_bound=radius + 1e-6)
    found = np.isfinite(distance)
    first = np.concatenate([known, heads[np.nonzero(found)[0]]])
    second = np.concatenate([heads[place], heads[nearest[found]]])
    return first, second, np.concatenate([np.zeros(len(known)), distance[found]])


def _within(metres: Float64, radius: float) -> Index:
    """Single-linkage clusters: rows that a chain of steps no longer than ``radius`` joins."""
    if np.isnan(metres).all():
        return np.arange(len(metres))
    return linked(len(metres), *_near_pairs(metres, radius)[:2])


def _joins(metres: Float64, radius: float, group: Index) -> bool:
    return radius >= 2 * _RADII[-1] or _within(metres, radius).max() <= numbered(group).max()


def _neighbourhoods(places: Float64) -> tuple[Index, float | None]:
    """Tight clusters of places and their radius, if there are more of them than chance gives.

    The clusters are those of single linkage at each radius r. Under complete spatial randomness, n
    places with a median nearest-neighbour distance s have a Poisson number of pairs within r, with
    mean n ln 2 (r / s)² / 2. The number of joins is tested against that distribution.

    The radius with the greatest excess of joins is chosen. A smaller radius is preferred if it has
    90 % of that excess, and the next such radius joins no more places.
    """
    count = len(places)
    tried: list[tuple[float, float, Index]] = []
    if np.isfinite(places[:, 0]).sum() <= _FEWEST_SITES:
        return np.arange(count), None
    first, second, distance = _near_pairs(places, _RADII[-1])
    for radius in _RADII:
        close = (distance <= radius + 1e-6) & (first != second)
        if not close.any():
            continue
        group = linked(count, first[close], second[close])
        sizes = np.bincount(group)
        if len(sizes) < _FEWEST_SITES or np.median(sizes[group]) > _MOST_CORES:
            break
        spacing = _spacing(group_means(places, group))
        by_chance = len(sizes) * np.log(2) * (radius / spacing) ** 2 / 2
        excess = count - len(sizes) - by_chance
        size = np.quantile(extents(places, group)[group], 0.9)
        is_tight = max(radius, size / 2) <= spacing / _SEPARATION and size <= 2 * SAME_PLACE_METRES
        if (
            is_tight
            and excess > 1
            and stats.poisson.sf(count - len(sizes) - 1, by_chance) < _SIGNIFICANCE
        ):
            tried.append((excess, radius, group))
    most = max((excess for excess, *_ in tried), default=0)
    enough = [(group, radius) for excess, radius, group in tried if excess >= 0.9 * most]
    for (group, radius), (wider, _) in pairwise(enough):
        if wider.max() == group.max():
            return group, radius
    return next(
        ((g, radius) for excess, radius, g in tried if excess == most), (np.arange(count), None)
    )


def _labelled_groups(columns: Sequence[Column]) -> Iterator[tuple[Column, Index]]:
    """The groupings by each column that could name sites, and by the start of any id."""
    for column in columns:
        is_measured = column.numbers is not None and bool(np.nansum(column.numbers % 1))
        if len(column.labels) > _FEWEST_SITES and not is_measured and column.dates is None:
            yield column, column.level
            if column.numbers is None and re.search(r"\d", column.labels[0]):
                yield column, column.stems()


def _are_sites(group: Index, site: Index, metres: Float64, values: Float64) -> bool:
    """Whether groups are many and small, and their cores are alike or lie in one place.

    Being alike is the F test of a one-way analysis of variance. Plots that are numbered within each
    farm, and are no more alike than any others, are sites of their own. Without coordinates, most
    groups must also be of one size, which a class such as land use would not give.
    """
    sizes = np.bincount(group[firsts(site)])
    if len(sizes) <= _FEWEST_SITES or not 2 <= np.median(sizes) <= _MOST_CORES:
        return False
    if np.isfinite(metres).any():
        size = np.quantile(extents(metres, group)[sizes > 1], 0.75)
        if size > _spacing(group_means(metres, group)) * 2 / _SEPARATION:
            return False
        return bool(size <= SAME_PLACE_METRES) or _are_alike(group, values, 0.05)
    if np.mean(sizes == np.median(sizes)) < 0.7 or np.median(sizes) > len(sizes):
        return False
    return _are_alike(group, values, 0.001)


def _are_alike(group: Index, values: Float64, significance: float) -> bool:
    known: Mask = np.isfinite(values)
    parts = [part for _, part in pd.Series(values[known]).groupby(group[known])]
    return bool(np.ptp(values[known]) and stats.f_oneway(*parts[:2000]).pvalue < significance)
