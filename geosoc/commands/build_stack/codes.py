"""Codes of classes in a raster that is given as a quantity."""

from collections.abc import Collection, Sequence

import numpy as np

from geosoc.core.arrays import Float32
from geosoc.core.errors import listing
from geosoc.core.questions import Answer, Question, answer
from geosoc.covariates.user.files import Specs, expand
from geosoc.io.fill import StoredLayer
from geosoc.io.rasters import Raster

_MOST_CODES = 100
#: In real maps of classes, 67 to 98 % of the neighbours are equal, and most maps have 49 to 98 % of
#: jumps at their borders. Real quantities with such patches have up to 24 %.
_PATCHES, _JUMPS, _FEWEST_BORDERS = 0.6, 0.4, 100


def may_be_codes(layer: StoredLayer, declared: Collection[str]) -> bool:
    """Whether nothing says what a layer is. ``declared`` has the names with a unit or a scale."""
    first = layer.tiles[0]
    if layer.classes is not None or layer.is_dem or layer.is_band or not isinstance(first, Raster):
        return False
    return not (layer.is_among(declared) or first.unit or first.scale != 1)


def codes_in(parts: Sequence[Float32], fill: Sequence[float]) -> list[int]:
    """A raster's values, if they are a few whole numbers in patches, which meet in no order.

    A rounded quantity has patches too, but each borders on the next higher and lower values. At a
    jump, the values on the two sides of a border are not next to each other in rank.
    """
    some = np.unique(np.concatenate([part[::17, ::17].ravel() for part in parts]))
    if len(some) > _MOST_CODES or (some[np.isfinite(some)] % 1).any():
        return []
    ones, others = (np.concatenate(side) for side in zip(*map(_neighbours, parts), strict=True))
    # Fill makes jumps too, and has a question of its own.
    known = np.isfinite(ones + others) & ~np.isin([ones, others], [0, *fill]).any(0)
    border = known & (ones != others)
    if not _FEWEST_BORDERS <= border.sum() <= (1 - _PATCHES) * known.sum():
        return []
    codes, ranks = np.unique([ones[border], others[border]], return_inverse=True)
    jumps = np.abs(np.diff(ranks.reshape(2, -1), axis=0)) > 1
    are_codes = len(codes) <= _MOST_CODES and not (codes % 1).any() and jumps.mean() > _JUMPS
    return codes.astype(int).tolist() if are_codes else []


def _neighbours(part: Float32) -> tuple[Float32, Float32]:
    """Each pair of neighbours. Rows and columns that only repeat, as in an enlarged raster, go."""
    for _ in range(2):
        part = part[np.append(True, (np.abs(np.diff(part, axis=0)) > 0).any(axis=1))].T
    return np.append(part[:-1], part[:, :-1]), np.append(part[1:], part[:, 1:])


def codes_question(layer: StoredLayer, codes: list[int], given: Specs) -> Question:
    """The question about a layer of ``--layer`` that holds such ``codes``."""
    text = (
        f"'{layer.name}' holds only {len(codes)} different whole numbers, {listing(codes, 6)}, in "
        "patches that meet in no order, as the codes of classes do. As a quantity, they would be "
        "averaged, and a model would take their order for a meaning."
    )
    classes = Answer("They are classes. Give the file to `--classes`, and not to `--layer`.")
    for named in expand(given, "`--layer`"):
        if named.matched and named.name == layer.given:
            classes = answer("They are classes.", classes=named.data)
    quantity = answer("They are a quantity.", scale=f"{layer.name}=1")
    return Question("layer-classes", text, (classes, quantity))
