"""Spatial folds by k-fold nearest-neighbour distance matching (Linnenbrink et al. 2024).

A map is used at its pixels, so a test sample should lie as far from the training samples as a
pixel lies from the nearest sample. Samples are clustered at many scales, each clustering is
dealt into folds, and the folds whose distances best match the map's are taken.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from scipy.cluster import hierarchy
from scipy.spatial import KDTree
from sklearn.model_selection import BaseCrossValidator

from geosoc.core.arrays import Float64
from geosoc.core.errors import GeosocError, length
from geosoc.learning.folds import FEWEST_GROUPS, Folds, Rows, random_folds

_CLUSTERINGS = 40
_LARGEST_FOLD = 0.5
# Ward's method needs memory for all pairs. Of more sites than this, a random subset is clustered,
# and every other site joins the cluster of the nearest site in the subset.
_WARD_POINTS = 2500

#: The number of pixels sampled to represent a map.
MAP_PIXELS = 4000


class KNNDM(BaseCrossValidator):
    """Spatial folds that mimic a map, as a scikit-learn splitter.

    Samples at one place share a fold. As ``cv=`` of :func:`geosoc.train` it takes its coordinates
    from the samples, and its prediction points from the stack.

    Parameters
    ----------
    n_splits : int, default 5
        The number of folds.
    coordinates : array of shape (samples, 2), optional
        The samples' eastings and northings. Default: ``X`` itself.
    prediction_points : array of shape (points, 2), optional
        Places that represent the map, in the samples' projected CRS. Default: a random sample of
        the rectangle around the samples.
    random_state : int, default 0
        The seed of the random numbers.

    Examples
    --------
    This reads the files of ``geosoc.demo("meuse", "meuse")``.

    >>> import geosoc
    >>> import pandas as pd
    >>> places = pd.read_csv("meuse/samples.csv")[["x", "y"]].to_numpy()
    >>> tested = [test for _, test in geosoc.KNNDM(5).split(places)]
    >>> len(tested), sum(map(len, tested))
    (5, 155)
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        coordinates: ArrayLike | None = None,
        prediction_points: ArrayLike | None = None,
        random_state: int = 0,
    ) -> None:
        self.n_splits, self.random_state = n_splits, random_state
        self.coordinates, self.prediction_points = coordinates, prediction_points

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return self.n_splits

    def _iter_test_indices(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Rows]:
        places = np.asarray(X if self.coordinates is None else self.coordinates, float)
        if places.shape != (len(X), 2):
            raise GeosocError(
                f"KNNDM needs an easting and a northing for each of the {len(X):,} samples, not "
                f"an array of shape {places.shape}. Give them as coordinates=."
            )
        if self.prediction_points is None:
            random = np.random.default_rng(self.random_state)
            pixels = random.uniform(places.min(axis=0), places.max(axis=0), (MAP_PIXELS, 2))
        else:
            pixels = np.asarray(self.prediction_points, float)
        sites = np.unique(places, axis=0, return_inverse=True)[1]
        folds = spatial_folds(places, sites, pixels, self.n_splits, self.random_state)
        return (test for _, test in folds.splits())


def spatial_folds(
    places: Float64,
    groups: ArrayLike,
    pixels: Float64,
    count: int = 5,
    seed: int = 0,
    land: str = "pixel",
) -> Folds:
    """Folds whose test-to-train distances resemble those from ``pixels`` to the samples.

    A one-sided Kolmogorov–Smirnov test at 5 % asks whether samples are nearer to each other than
    pixels are to samples. If they are not, the folds are random. Otherwise the folds with the least
    Wasserstein distance between the two distributions of distances are taken. Unlike in the paper,
    the random folds stay among the candidates.

    ``places`` and ``pixels`` have shape (points, 2), in metres. The samples of a group share one
    place. ``land`` is what the description calls one of the ``pixels``.
    """
    random = random_folds(groups, count, seed)
    first = np.unique(random.groups, return_index=True)[1]
    sites, best = places[first], random.index[first]
    tree = KDTree(sites)
    pixel_to_sample = tree.query(pixels)[0]
    sample_to_sample = tree.query(sites, k=2)[0][:, 1]

    def mismatch(fold: Rows) -> float:
        return float(stats.wasserstein_distance(_test_distances(sites, fold), pixel_to_sample))

    test = stats.ks_2samp(sample_to_sample, pixel_to_sample, alternative="greater", method="asymp")
    if test.pvalue < 0.05:
        best = min([best, *_candidates(sites, count, seed)], key=mismatch)
    is_random = np.array_equal(best, random.index[first])
    chosen = "random folds" if is_random else "folds of neighbouring samples"
    detail = (
        f"For these samples, kNNDM chose {chosen}. The nearest training "
        f"sample is typically {length(np.median(_test_distances(sites, best)))} from a test "
        f"sample, and {length(np.median(pixel_to_sample))} from a {land}."
    )
    description = f"{count} {'random' if is_random else 'spatial'} folds (kNNDM)"
    return Folds(best[random.groups], random.labels, random.groups, description, detail)


def among_samples(places: Float64, seed: int = 0) -> Float64:
    """Random points that stand in for a map: they lie in the convex hull of the samples."""
    import geopandas as gpd
    import shapely

    hull = shapely.multipoints(places).convex_hull
    # The margin gives an area to samples that lie on one line.
    land = gpd.GeoSeries([hull.buffer(hull.length / 1000 or 1)])
    return shapely.get_coordinates(land.sample_points(MAP_PIXELS, rng=seed).to_numpy())


def _candidates(sites: Float64, count: int, seed: int) -> Iterator[Rows]:
    """Each site's fold, for Ward clusterings with more and more clusters.

    A clustering is skipped if it leaves a fold empty, or puts over half of the sites in one fold.
    """
    centred = sites - sites.mean(axis=0)
    first_component = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    points = sites[np.sort(np.random.default_rng(seed).permutation(len(sites))[:_WARD_POINTS])]
    nearest = KDTree(points).query(sites)[1]
    merges = hierarchy.ward(points)
    cluster_counts = np.geomspace(count, max(len(points) - 2, count), _CLUSTERINGS).round()
    for clusters in np.unique(cluster_counts):
        labels = hierarchy.fcluster(merges, clusters, "maxclust")[nearest]
        fold = _merge_clusters(np.unique(labels, return_inverse=True)[1], first_component, count)
        sizes = np.bincount(fold, minlength=count)
        if sizes.min() and sizes.max() <= min(
            _LARGEST_FOLD * len(fold) + 1, len(fold) - FEWEST_GROUPS
        ):
            yield fold


def _merge_clusters(cluster: Rows, first_component: Float64, count: int) -> Rows:
    """Give each large cluster its own fold, and share the small ones among the other folds.

    The small clusters are assigned in turn, in their order along the first principal component of
    the coordinates. Neighbouring clusters thus fall in different folds.
    """
    sizes = np.bincount(cluster)
    order = np.argsort(np.bincount(cluster, first_component) / sizes, kind="stable")
    large = order[sizes[order] >= len(cluster) / count][: count - 1]
    small = order[~np.isin(order, large)]
    fold = np.empty(len(sizes), np.intp)
    fold[large] = np.arange(len(large))
    fold[small] = len(large) + np.arange(len(small)) % (count - len(large))
    return fold[cluster]


def _test_distances(sites: Float64, fold: Rows) -> Float64:
    return np.concatenate(
        [KDTree(sites[fold != k]).query(sites[fold == k])[0] for k in np.unique(fold)]
    )
