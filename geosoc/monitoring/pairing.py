"""Which visits of several campaigns are of one site."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from geosoc.core.arrays import Float64, Index, Mask
from geosoc.core.errors import listing
from geosoc.core.feedback import caveat
from geosoc.core.questions import answer
from geosoc.monitoring.design import (
    MOVED_METRES,
    lonlat,
    metres_apart,
    nearest_places,
)
from geosoc.samples.doubts import ask_unless_confirmed, confirmable
from geosoc.samples.retyped_ids import retyped_positions

#: Ids are doubted if more than this share of their pairs disagree in place or stratum.
_MOST_DISAGREEING = 0.1


def are_paired(shared: int, first: int, second: int) -> bool:
    """Whether two campaigns, with ``first`` and ``second`` sites, are compared in pairs.

    They are paired if the ``shared`` sites are more than half of the smaller campaign's sites.
    """
    return bool(2 * shared > min(first, second))


def link_visits(
    campaigns: Sequence[pd.DataFrame], confirmed: Sequence[str]
) -> tuple[list[Index], bool]:
    """Number the site of each campaign's visits, and say whether every campaign revisits sites.

    A campaign is matched with all earlier sites, by id or else by place. The match is accepted if
    :func:`are_paired` holds for the campaign and the earlier sites. Otherwise all the campaign's
    sites are new.
    """
    known, numbers, revisits = campaigns[0], [np.arange(len(campaigns[0]))], True
    for visits in campaigns[1:]:
        partner = _partners(known, visits, confirmed)
        new = partner < 0
        numbers.append(np.where(new, len(known) + np.cumsum(new) - 1, partner))
        known, revisits = (
            pd.concat([known, visits[new]], ignore_index=True),
            revisits and not new.all(),
        )
    return numbers, revisits


def site_names(visits: pd.DataFrame) -> list[str]:
    """What messages call each visit's site: its name, or else its data row."""
    return [name or f"row {row}" for name, row in zip(visits["name"], visits["row"], strict=True)]


def _partners(known: pd.DataFrame, visits: pd.DataFrame, confirmed: Sequence[str]) -> Index:
    """Each visit's row among the known sites, or -1. Ask if ids and places disagree."""

    def pairs_most(partner: Index) -> bool:
        return are_paired(int(np.sum(partner >= 0)), len(known), len(visits))

    by_id, by_place = _by_id(known, visits), _by_place(known, visits)
    if not pairs_most(by_place):
        by_place[:] = -1
    if not pairs_most(by_id):
        return by_place
    paired, earlier = by_id >= 0, known.iloc[by_id].reset_index(drop=True)
    metres = metres_apart(lonlat(earlier), lonlat(visits))
    moved = paired & (metres > MOVED_METRES + earlier["rounding"] + visits["rounding"]).to_numpy()
    strata = earlier["stratum_key"], visits["stratum_key"]
    differs = ((strata[0] != strata[1]) & (strata[0] != "") & (strata[1] != "")).to_numpy()
    disagree = moved | (paired & differs & np.isnan(metres))
    if disagree.sum() <= max(1, _MOST_DISAGREEING * paired.sum()) or "pairs" in confirmed:
        if disagree.any():
            names = listing(site_names(visits[disagree]))
            caveat(
                "paired-by-id",
                "samples",
                f"Paired by id, though their places or strata disagree: {names}.",
            )
        # A site whose id is blank or mistyped may still be known by its place.
        return np.where(~paired & ~np.isin(by_place, by_id), by_place, by_id)
    if pairs_most(by_place):
        caveat(
            "paired-by-place",
            "samples",
            "The ids name other places than before, so sites are paired by place.",
        )
        return by_place
    if 2 * moved.sum() > paired.sum() and not _are_alike(
        earlier["typical"], visits["typical"], paired
    ):
        caveat(
            "ids-restart",
            "samples",
            "The ids start again at other places, so the sites are taken as new.",
        )
        return by_place
    sign = f"lie over {MOVED_METRES:g} m apart" if moved.any() else "are in different strata"
    finding = (
        f"Of the {paired.sum():,} ids that {visits['table'][0]} shares with an earlier campaign, "
        f"{disagree.sum():,} name sites that {sign}, such as "
        f"{listing(site_names(visits[disagree]), 3)}. The ids may be running numbers."
    )
    new = answer("The campaigns have different sites.", independent=True)
    stake = float(disagree.sum() / paired.sum())
    ask_unless_confirmed(
        confirmable("pairs", finding, "The ids name the same sites.", new, stake=stake), ()
    )
    return by_id


def _are_alike(first: Float64, second: Float64, paired: Mask) -> bool:
    """Whether paired values correlate as revisits do: Spearman's one-sided test, at 0.5 %."""
    first, second = np.asarray(first)[paired], np.asarray(second)[paired]
    if not (np.ptp(first) and np.ptp(second)):
        return False
    return bool(stats.spearmanr(first, second, alternative="greater").pvalue < 0.005)


def _by_id(known: pd.DataFrame, visits: pd.DataFrame) -> Index:
    """Each visit's row among the known sites, or -1. Ids that name several places pair nothing."""
    ours, theirs = (
        each["name"].mask(each["name"].duplicated(keep=False), "").to_numpy(object)
        for each in (known, visits)
    )
    partner, back = retyped_positions(ours, theirs), retyped_positions(theirs, ours)
    unmatched = np.flatnonzero((back >= 0) & (partner[back] < 0))
    partner[back[unmatched]] = unmatched
    return np.where(pd.Series(partner).duplicated(keep=False), -1, partner)


def _by_place(known: pd.DataFrame, visits: pd.DataFrame) -> Index:
    """Each visit's row among the known sites, or -1, by mutual nearest neighbours.

    A pair lies within 100 m plus the coordinates' rounding, and within a third of the median
    spacing of the sites.
    """
    ours, theirs = lonlat(known), lonlat(visits)
    spacing = min(np.median(nearest_places(each, each, 2)[1]) for each in (ours, theirs))
    partner, metres = nearest_places(ours, theirs)
    mutual = nearest_places(theirs, ours)[0][partner] == np.arange(len(visits))
    tolerance = MOVED_METRES + max(known["rounding"].max(), visits["rounding"].max())
    return np.where(
        mutual & (metres <= min(tolerance, spacing / 3)) & np.isfinite(metres), partner, -1
    )
