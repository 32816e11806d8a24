"""Values that were computed and not measured: logarithms, and gaps that were filled with means."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from geosoc.core.arrays import Float64, Mask
from geosoc.core.errors import counted, listing
from geosoc.core.questions import Answer, Question, answer, correction, matters, relative_change
from geosoc.samples.columns import Column, few_labelled
from geosoc.samples.doubts import confirmable
from geosoc.samples.groups import mean_and_error

_TRANSFORMED = re.compile(
    r"(?<![A-Za-z])(?i:ln|log|sqrt|box.?cox|z.?score|(standard|normal)i[sz]ed)(?![a-z])"
)
_TRANSFORMS = {"logarithm": np.log, "logarithm of one more than": np.log1p, "square root": np.sqrt}
_FEWEST_ROWS = 8
#: Filled-in values tie this many times as often as rounding explains.
_EXCESS_TIES = 5


def transformed_question(name: str, written: Float64, columns: Sequence[Column]) -> Question | None:
    """The question if the target is named like a transform, or is that of another column.

    It is one if a line through the transformed column leaves a hundredth of the residual variance
    of a line through the column itself.
    """
    confirmation = f"'{name}' holds the measured values."
    for column in columns:
        numbers = column.numbers
        if numbers is None or (both := np.isfinite(written) & (numbers > 0)).sum() < _FEWEST_ROWS:
            continue
        own, other = written[both], numbers[both]
        if min(len(np.unique(own)), len(np.unique(other))) < _FEWEST_ROWS:
            continue
        straight = 1 - np.corrcoef(own, other)[0, 1] ** 2
        for words, transform in _TRANSFORMS.items():
            curved = 1 - np.corrcoef(own, transform(other))[0, 1] ** 2
            if curved < min(straight / 100, 1e-3) and straight > 1e-3:
                finding = f"'{name}' follows the {words} of '{column.name}'."
                original = correction(f"'{column.name}' was measured.", target=column.name)
                return confirmable("measured", finding, confirmation, original, code="transformed")
    if not (found := _TRANSFORMED.search(name)):
        return None
    finding = f"By the '{found[0]}' in its name, '{name}' may hold transformed values."
    back = Answer("Give a column of the measured values.", blanks={"target": "NAME"}, replaces=True)
    return confirmable("measured", finding, confirmation, back, code="transformed")


def filled_in_question(name: str, values: Float64, columns: Sequence[Column]) -> Question | None:
    """The question if many sites share a few ordinary values, as when gaps were filled by means.

    ``values`` and ``columns`` have one row for each site. The suspects are the sites of one label,
    or else those of the commonest value. Such values would make errors and intervals too small.
    """
    known = np.isfinite(values)
    if known.sum() < 2 * _FEWEST_ROWS:
        return None
    commonest = pd.Series(values).mode()[0]
    suspects = [
        (column.condition(level), column.level == level)
        for column in few_labelled(columns)
        for level in range(len(column.labels))
    ]
    suspects.append((f"{name}={commonest:.12g}", values == commonest))
    for condition, rows in suspects:
        if not _are_filled_in(values[rows & known], values[~rows & known]):
            continue
        (mean, se), (other, other_se) = mean_and_error(values), mean_and_error(values[~rows])
        if matters(mean, other, se, other_se):
            finding = _finding(name, values, rows & known, condition)
            without = answer("They were filled in.", where=condition.replace("=", "!=", 1))
            stake = max(relative_change(mean, other), relative_change(se, other_se))
            said = "They were measured."
            return confirmable("measured", finding, said, without, stake=stake, code="filled-in")
    return None


def _finding(name: str, values: Float64, rows: Mask, condition: str) -> str:
    common = pd.Series(values[rows]).value_counts().index
    return (
        f"The {rows.sum():,} sites with {condition} hold only {counted(len(common), 'value')} of "
        f"'{name}' ({listing((f'{one:g}' for one in common), 4)}). They may be means that were "
        "filled in, which would make the errors look too small."
    )


def _are_filled_in(own: Float64, others: Float64) -> bool:
    """Whether some values are ordinary among the ``others``, and tie more than rounding explains.

    Two values of a normal distribution that is rounded to steps of h tie with probability
    h / (2 √π σ). If there is only one value, its count is set against n h / (√(2π) σ).
    """
    distinct, counts = np.unique(own, return_counts=True)
    if len(own) < max(_FEWEST_ROWS, 4 * len(distinct)):
        return False
    # Among only a few different values, no tie stands out.
    if len(np.unique(others)) < _FEWEST_ROWS:
        return False
    low, high = np.quantile(others, [0.1, 0.9])
    if not low < np.median(own) < high:
        return False
    if len(distinct) == 1:
        # A laboratory that gives two significant digits rounds large values more coarsely.
        count, step = len(own) + len(others), _step(np.append(others[others > own[0]], own))
        return bool(len(own) * _spread(others) > _EXCESS_TIES * count * step / np.sqrt(2 * np.pi))
    ties = np.sum(counts * (counts - 1)) / (len(own) * (len(own) - 1))
    spread = _spread(own) or _spread(others)
    return bool(ties * spread > _EXCESS_TIES * _step(own) / (2 * np.sqrt(np.pi)))


def _spread(values: Float64) -> float:
    """The standard deviation, or its estimate from the quartiles if that is less."""
    return float(min(values.std(), np.ptp(np.quantile(values, [0.25, 0.75])) / 1.349))


def _step(values: Float64) -> float:
    """The step to which most values were rounded, in this unit or before they were converted."""
    distinct, counts = np.unique(values, return_counts=True)
    # A step of another unit shows as the usual gap between the values that come back.
    gaps = np.diff(distinct[counts > 1])
    if len(gaps) >= _FEWEST_ROWS and np.mean(np.abs(gaps / np.median(gaps) - 1) < 0.25) > 0.5:
        return float(np.median(gaps))
    steps = (10.0**power for power in range(2, -7, -1))
    fitting = (s for s in steps if np.mean(np.abs(values / s - np.round(values / s)) < 1e-6) > 0.7)
    return next(fitting, 0.0)
