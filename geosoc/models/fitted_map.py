"""Whether a map was fitted to some samples, judged from its values alone.

A map that has seen a sample is drawn towards that sample's value, so the sample's pixel is a peak
or a pit in it. A good covariate may follow the samples just as closely, but it does not know where
they are: their pixels are like any others nearby. So closeness alone is no evidence.

A pixel's anomaly is its value less the mean of four pixels at some distance from it. The test is a
permutation test, stratified by site (Pitman 1937): the size of the anomaly at the site's own pixel
is compared with its sizes at 24 pixels of a lattice around the site. The anomalies must also follow
the samples' values. No step depends on the map's unit, and a logarithm or rounding matters little.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from odc.geo.geobox import GeoBox
from scipy.stats import rankdata

from geosoc.core.arrays import Float32, Float64
from geosoc.grid import pixel_centres

#: The distances that are tried, in pixels.
_SPACINGS = np.array([1, 3, 9])
_LATTICE = np.arange(-3, 4)
_FEWEST_SITES, _MOST_SITES, _FEWEST_CONTROLS = 15, 1000, 8
#: The least rank correlation with the samples: of the map's values, and of its anomalies.
_FOLLOWS = 0.5
#: The least ratio of the sites' anomalies to the others, and its least standard score.
_RATIO, _SCORE = 1.2, 3.7


def seems_fitted(
    read: Callable[[Float64, Float64], Float32],
    grid: GeoBox,
    pixels: tuple[NDArray[np.intp], NDArray[np.intp]],
    mapped: Float32 | Float64,
    observed: Sequence[Float64],
) -> bool:
    """Whether a map has peaks and pits at the sites that follow the values observed there.

    Parameters
    ----------
    read
        Gives the map's values at x and y in the CRS of its ``grid``.
    pixels, mapped
        The row and the column of each site, and the map's value there.
    observed
        The sites' values at each depth, with NaN where a site has none.
    """
    close = [one for one in observed if abs(_rank_correlation(mapped, one)) > _FOLLOWS]
    if not close:
        return False
    sites, site = np.unique(np.transpose(pixels), axis=0, return_inverse=True)
    some = slice(None, None, -(-len(sites) // _MOST_SITES))
    steps = _SPACINGS[:, None, None, None] * _LATTICE
    rows, cols = np.broadcast_arrays(
        sites[some, 0, None, None] + steps.swapaxes(2, 3), sites[some, 1, None, None] + steps
    )
    lattices = read(*pixel_centres(grid, rows.ravel(), cols.ravel())).reshape(rows.shape)
    means = [_site_means(one, site.ravel())[some] for one in close]
    return any(_is_drawn_to(one, lattice.astype(float)) for lattice in lattices for one in means)


def _is_drawn_to(observed: Float64, lattice: Float64) -> bool:
    """``lattice`` has the map's values around each site, with the shape (sites, 7, 7)."""
    inner = slice(1, -1)
    beside = lattice[:, :-2, inner] + lattice[:, 2:, inner]
    beside = (beside + lattice[:, inner, :-2] + lattice[:, inner, 2:]) / 4
    anomalies = (lattice[:, inner, inner] - beside).reshape(len(lattice), -1)
    own, sizes = anomalies.shape[1] // 2, np.abs(anomalies)
    # On a plane, the anomalies are only the rounding of float32.
    sizes[sizes < 1e-6 * np.abs(lattice[:, 3, 3, None])] = 0
    usable = np.isfinite(anomalies[:, own] + observed) & (np.nansum(sizes, axis=1) > 0)
    usable &= np.isfinite(sizes).sum(axis=1) > _FEWEST_CONTROLS
    if usable.sum() < _FEWEST_SITES:
        return False
    # If the site's pixel is like the others, its ratio has the mean 1 and the variance of its row.
    ratios = sizes[usable] / np.nanmean(sizes[usable], axis=1, keepdims=True)
    excess, variance = np.sum(ratios[:, own] - 1), np.nanvar(ratios, axis=1).sum()
    if ratios[:, own].mean() < _RATIO or excess <= _SCORE * np.sqrt(variance):
        return False
    around, ranks = rankdata(beside[usable, 2, 2]), rankdata(observed[usable])
    design = np.c_[np.ones(len(around)), around]
    unexplained = ranks - design @ np.linalg.lstsq(design, ranks)[0]
    return abs(_rank_correlation(anomalies[usable, own], unexplained)) > _FOLLOWS


def _site_means(values: Float64, site: NDArray[np.intp]) -> Float64:
    with np.errstate(invalid="ignore"):
        return np.bincount(site, np.nan_to_num(values)) / np.bincount(site, np.isfinite(values))


def _rank_correlation(first: Float32 | Float64, second: Float64) -> float:
    """Spearman's, or 0 if there are too few pairs or one of the two does not vary."""
    known = np.isfinite(first + second)
    if known.sum() < _FEWEST_SITES or not (np.ptp(first[known]) and np.ptp(second[known])):
        return 0.0
    return float(np.corrcoef(rankdata(first[known]), rankdata(second[known]))[0, 1])
