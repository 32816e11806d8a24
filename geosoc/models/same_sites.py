"""Which places are the sites that a model was fitted to, though their coordinates have changed.

Sites come back rounded, on another datum, or with their cores averaged to one place. Nearness alone
cannot tell them from a dense independent survey, so each reading of the places is tested against
the matches that chance would give.

The test is conditional and local. Each known site has a disc of radius R, which reaches at most
halfway to the next known site. An independent place in that disc is uniform in it, so it lies
within r of the site with the probability (r / R)². That holds however the known sites are spread.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.special import bdtrc

from geosoc.core.arrays import Float64, Mask
from geosoc.grid import WGS84

#: A map that was fitted to a smaller share of the samples than this hardly moves their scores.
MOST_SHARED = 0.05
#: Places this near are the same, whatever the chance.
SAME_PLACE_METRES = 1.0
#: The coarsest rounding that is looked for, and the steps to the four cells beside a cell.
COARSE_DECIMALS = 3
SIDES = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])
#: The level of a test, and of one that follows a search for the best of many shifts.
LEVEL, _LEVEL_AFTER_SEARCH = 1e-6, 1e-9

#: The last is beyond the 79 m by which rounding to three decimals can move a place.
_RADII = 90 / 2.0 ** np.arange(5, -1, -1)
#: A disc is at most so many times as wide as the radius that is tested.
_DISC = 4
#: Places that lie within one of these distances of their mean may be the cores of one site.
_CORE_METRES = (0.0, 10.0, 40.0)
#: A wrong datum moves sites by up to the first. Over a region, they move alike to about the second.
_DATUM_METRES, _DATUM_SPREAD = 400.0, 12.0
_PLACES_SEARCHED, _NEIGHBOURS_SEARCHED = 500, 16

Keys = NDArray[np.uint64]


class SameSites(NamedTuple):
    """For each place, whether it is a known site, and which known site is its own or nearest.

    ``share`` is the share of places that are known sites, less those that coincide by chance.
    """

    seen: Mask
    nearest: NDArray[np.intp]
    share: float


class _Reading(NamedTuple):
    """``excess`` is the number of sites that match, less those that chance would give."""

    excess: float
    seen: Mask
    nearest: NDArray[np.intp]


def same_sites(known: Float64, places: Float64, *, exact: bool = False) -> SameSites:
    """Find known sites among places. Both are longitudes and latitudes, of shape (n, 2).

    With ``exact``, only places within :data:`SAME_PLACE_METRES` of a known site are found.
    """
    seen, nearest = np.zeros(len(places), bool), np.zeros(len(places), np.intp)
    theirs, ours = (np.flatnonzero(np.isfinite(each).all(axis=1)) for each in (known, places))
    if not (len(theirs) and len(ours)):
        return SameSites(seen, nearest, 0.0)
    known, places = known[theirs], places[ours]
    tree = KDTree(in_space(known))
    metres, which = tree.query(in_space(places))
    found = metres <= SAME_PLACE_METRES
    if not (exact or found.all()):
        readings = [*_moved(in_space(known), in_space(places)), *_rounded(known, places)]
        if best := max(readings, key=lambda reading: reading.excess, default=None):
            which, found = np.where(best.seen & ~found, best.nearest, which), found | best.seen
    seen[ours], nearest[ours] = found, theirs[which]
    beside = np.vstack([places + side / 10**COARSE_DECIMALS for side in SIDES])
    chance = np.mean(tree.query(in_space(beside))[0] <= SAME_PLACE_METRES)
    return SameSites(seen, nearest, float(1 - np.mean(~found) / max(1 - chance, 1e-9)))


def in_space(degrees: Float64) -> Float64:
    """Longitudes and latitudes as points on a sphere, in metres."""
    lon, lat = np.radians(degrees.T)
    return WGS84.a * np.c_[np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]


def beyond_chance(hits: int, trials: int, expected: float, *, searched: bool = False) -> bool:
    """Whether there are twice the ``expected`` hits, and too many for a binomial test.

    The factor keeps two surveys of the same small fields from passing for one.
    """
    if not hits or hits < 2 * expected:
        return False
    level = _LEVEL_AFTER_SEARCH if searched else LEVEL
    return bool(bdtrc(hits - 1, trials, max(expected, 0.25) / trials) < level)


def is_coarse(places: Float64) -> bool:
    """Whether most longitudes and latitudes have at most three decimals."""
    cells = places * 10**COARSE_DECIMALS
    return bool(np.mean((np.abs(cells - np.rint(cells)) < 0.02).all(axis=1)) > 0.5)


def cell_keys(places: Float64, decimals: int) -> Keys:
    """A number for each place's cell: its longitude and latitude, rounded."""
    east, north = np.rint(places * 10**decimals).astype(np.int64).T
    east, north = east % (360 * 10**decimals), north + 100 * 10**decimals
    return ((east << 32 | north) << 3 | decimals).astype(np.uint64)  # type: ignore[no-any-return]


def crowding(sites: Float64) -> float:
    """The share of sites that have another site in their coarse cell. Cores are not counted.

    An independent site on the same fields would share a cell with one of them as often.
    """
    group = _cores_joined(in_space(sites), _CORE_METRES[-1])[1]
    keys = cell_keys(sites[np.unique(group, return_index=True)[1]], COARSE_DECIMALS)
    return float(1 - np.sum(np.unique(keys, return_counts=True)[1] == 1) / len(keys))


def _moved(known: Float64, places: Float64) -> Iterator[_Reading]:
    """The readings in which sites have moved by a little each, after any shift that they share."""
    for reach in _CORE_METRES:
        (sites, core), (own, site) = _cores_joined(known, reach), _cores_joined(places, reach)
        tree, first_core = KDTree(sites), np.unique(core, return_index=True)[1]
        room = tree.query(sites, [2])[0][:, 0] / 2
        for shift in (np.zeros(3), *_common_shift(tree, own)):
            metres, which = tree.query(own - shift)
            for radius in _RADII:
                # Places beside one site may be its cores, so each site gives only one trial.
                inside = np.flatnonzero(metres <= np.minimum(room[which], _DISC * radius))
                trials = inside[np.unique(which[inside], return_index=True)[1]]
                trials = trials[room[which[trials]] > 1.5 * radius]
                chance = np.sum(np.maximum(radius / room[which[trials]], 1 / _DISC) ** 2)
                hits = int(np.sum(metres[trials] <= radius))
                if beyond_chance(hits, len(trials), chance, searched=bool(shift.any())):
                    # The radius that fits best can miss the few sites that moved farthest.
                    seen = metres <= min(2 * radius, _RADII[-1])
                    excess = (hits - chance) / hits * np.sum(metres[site] <= radius)
                    yield _Reading(excess, seen[site], first_core[which][site])


def _cores_joined(points: Float64, reach: float) -> tuple[Float64, NDArray[np.intp]]:
    """The mean of each tight group of points, found by single linkage, and each point's group."""
    distinct, back = np.unique(points, axis=0, return_inverse=True)
    if not reach:
        return distinct, back
    count = len(distinct)
    metres, which = KDTree(distinct).query(distinct, 9, distance_upper_bound=reach)
    links = np.nonzero(np.isfinite(metres))[0], which[np.isfinite(metres)]
    group = connected_components(coo_array((np.ones(len(links[0])), links), (count, count)))[1]
    is_far = np.linalg.norm(distinct - _means(distinct, group)[group], axis=1) > reach
    group = np.where(np.isin(group, group[is_far]), count + np.arange(count), group)
    group = np.unique(group, return_inverse=True)[1]
    return _means(distinct, group), group[back]


def _means(points: Float64, group: NDArray[np.intp]) -> Float64:
    return np.transpose([np.bincount(group, axis) / np.bincount(group) for axis in points.T])


def _common_shift(known: KDTree, places: Float64) -> list[Float64]:
    """The commonest step from a known site to a place, if it stands out from all other steps.

    Two regular grids share many steps, and so give none.
    """
    places = places[:: -(-len(places) // _PLACES_SEARCHED)]
    which = known.query(places, np.arange(min(_NEIGHBOURS_SEARCHED, known.n)) + 1)[1]
    steps = (places[:, None] - known.data[which]).reshape(-1, 3)
    alike = KDTree(steps).query_ball_point(steps, _DATUM_SPREAD, return_length=True)
    best = np.argmax(alike * (np.linalg.norm(steps, axis=1) <= _DATUM_METRES))
    apart = np.linalg.norm(steps - steps[best], axis=1)
    rival = alike[apart > 3 * _DATUM_SPREAD].max(initial=0)
    if alike[best] < 2 * rival or np.linalg.norm(steps[best]) > _DATUM_METRES:
        return []
    return [np.median(steps[apart <= _DATUM_SPREAD], axis=0)]


def _rounded(known: Float64, places: Float64) -> Iterator[_Reading]:
    """The reading in which one survey is the other, rounded more coarsely than its sites lie apart.

    Chance is that of a match in the four cells beside each place's own, or among the known sites.
    """
    if not (is_coarse(known) or is_coarse(places)):
        return
    theirs, first = np.unique(cell_keys(known, COARSE_DECIMALS), return_index=True)
    ours, one = np.unique(cell_keys(places, COARSE_DECIMALS), return_index=True)
    beside = [
        cell_keys(places[one] + side / 10**COARSE_DECIMALS, COARSE_DECIMALS) for side in SIDES
    ]
    hits, chance = int(np.isin(ours, theirs).sum()), np.isin(beside, theirs).sum() / len(SIDES)
    if beyond_chance(hits, len(ours), max(chance, crowding(known) * len(ours))):
        keys = cell_keys(places, COARSE_DECIMALS)
        seen, at = np.isin(keys, theirs), np.searchsorted(theirs, keys).clip(max=len(theirs) - 1)
        # Equal coordinates are firmer evidence than nearness, so no chance is taken off.
        yield _Reading(float(seen.sum()), seen, first[at])
