"""Strata and their areas, where columns of the samples give them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import product

import numpy as np
import pandas as pd

from geosoc.core.arrays import Float64, Index, Texts
from geosoc.core.errors import GeosocError, listing
from geosoc.core.feedback import caveat
from geosoc.core.questions import Answer, Question, answer, ask, matters
from geosoc.core.units import HECTARES_PER_ACRE
from geosoc.io.tables import Table
from geosoc.io.tables.cells import label_key
from geosoc.samples.doubts import ask_unless_confirmed, confirmable
from geosoc.samples.profiles import Profiles

#: Areas matter if the total variation distance ½ Σ |area share − sample share| is above this.
_MOST_SHIFTED = 0.05
#: A column with more different cells than this is not taken for strata, unless it is named so.
_MOST_STRATA = 30
#: Each unit's size in hectares, and its spellings.
_UNITS = {
    "ha": (1, r"hectare|(?<![a-z])ha(?![a-z])"),
    "acre": (HECTARES_PER_ACRE, r"acre|(?<![a-z])ac(?![a-z])"),
    "km2": (100, r"km\W?[2²]|sq\w*\W?_?k(m|ilo)"),
    "m2": (1e-4, r"(?<![a-z])(m\W?[2²]|sq\w*\W?_?m(et\w+)?)(?![a-z])"),
}
#: Areas with no stated unit are hectares if they are within this factor of the sites' extent.
_FITS_EXTENT = 25


def hectares(table: Table, column: str, unit: str | None, metres: Float64) -> Float64:
    """A column of areas in ``unit``, or else in the unit that its header or a row of units states.

    With neither, the sites' places in ``metres`` show whether hectares are plausible.
    """
    stated = f"{table.stated_unit(column)} {column}".casefold()
    spelt = (name for name, (_, pattern) in _UNITS.items() if re.search(pattern, stated))
    if (unit := unit or next(spelt, None)) is None and not _question_column(table, column):
        _question_unit(column, float(np.nansum(np.unique(table.numbers(column)))), metres)
    size = _UNITS[unit or "ha"][0]
    if size != 1:
        caveat(
            "areas-converted",
            "totals",
            f"The areas of '{column}' are converted at {size:g} ha each.",
        )
    return table.numbers(column) * size


def _question_column(table: Table, areas: str) -> bool:
    """Ask about a column whose cells are units of area. True says that there is one."""
    for name in (name for name in table.columns if name not in table.repeated):
        texts = [text for text in table.distinct(name)[1][:10] if text]
        found = [
            next((u for u, (_, p) in _UNITS.items() if re.fullmatch(f"({p})s?", t.casefold())), "")
            for t in texts
        ]
        if all(found) and (others := sorted(set(found) - {"ha"})):
            text = f"'{areas}' states no unit, and column '{name}' holds {listing(texts)}."
            if len(set(found)) > 1:
                text, others = f"{text} If those are its units, bring the areas to one.", []
            choices = (answer(f"All areas are in {u}.", area_unit=u) for u in (*others, "ha"))
            ask(Question("area-unit", text, tuple(choices)))
            return True
    return False


def _question_unit(column: str, total: float, metres: Float64) -> None:
    """Compare the strata's ``total`` with the sites' extent.

    That extent is the area of a rectangle with the sites' variances along their two principal axes,
    which is 12 σ₁ σ₂. Sites without places, or on one line, show nothing.
    """
    placed = metres[np.isfinite(metres).all(axis=1)]
    if len(placed) < 4 or total <= 0:
        return
    _, narrow, wide = np.sqrt(np.linalg.eigvalsh(np.cov(placed.T)).clip(0))
    extent = 12 * narrow * wide / 10_000
    if narrow <= wide / 100 or 1 / _FITS_EXTENT < total / extent < _FITS_EXTENT:
        return
    text = (
        f"'{column}' states no unit. As hectares, the strata cover {total:,.6g} ha, while the "
        f"sites are spread over about {float(f'{extent:.2g}'):,g} ha."
    )
    likeliest = sorted(_UNITS, key=lambda unit: abs(np.log(total * _UNITS[unit][0] / extent)))
    choices = tuple(answer(f"The areas are in {unit}.", area_unit=unit) for unit in likeliest)
    ask(Question("area-unit", text, choices, 0.99))


def question_spellings(strata: Texts, confirmed: Sequence[str]) -> None:
    """Ask about names of strata that differ only in their hyphens, dots or spaces."""
    spellings: dict[str, list[str]] = {}
    for name in dict.fromkeys(strata):
        key = re.sub(r"(?<=[^\W\d])[\s._-]+(?=\w)|(?<=\d)[\s._-]+(?=[^\W\d])", "", name.casefold())
        spellings.setdefault(key, []).append(name)
    for names in (names for names in spellings.values() if len({*map(label_key, names)}) > 1):
        finding = f"The strata {listing(map(repr, names))} may be one. If so, write it in one way."
        ask_unless_confirmed(
            confirmable("strata", finding, "They are different strata."), confirmed
        )


def question_areas(
    profiles: Profiles, cores: Index, values: Float64, stratum: str | None, unused: Sequence[str]
) -> None:
    """Ask whether a column with one positive number for each stratum holds areas or weights.

    Without a column of ``stratum``, any column of a few words may name strata. It is asked about
    only if its weights would move the mean of the ``values``. Small whole numbers are taken for
    codes of the strata, and are not asked about.
    """
    numbers, labels = {}, [stratum] if stratum else []
    for name in unused:
        with suppress(GeosocError):
            table, name, rows = profiles.by_core(name)
            if not stratum and len(table.distinct(name)[1]) > _MOST_STRATA:
                continue
            if table.is_numeric(name):
                numbers[name] = table.numbers(name)[rows[cores]]
            labels += [] if stratum else [name]
    asked = set()
    for name, label in product(numbers, labels):
        if name == label or name in asked:
            continue
        strata = pd.Series(profiles.keys(label)[cores]).replace("", None)
        if (shares := _area_shares(numbers[name], strata)) is None:
            continue
        own, means = strata.value_counts(normalize=True), pd.Series(values).groupby(strata).mean()
        shifted = float(max((one - own).abs().sum() / 2 for one in shares))
        moves = any(matters((own * means).sum(), (one * means).sum()) for one in shares)
        are_words = label not in numbers or _are_codes(pd.Series(numbers[label]).dropna().unique())
        if shifted > _MOST_SHIFTED and (stratum or (moves and are_words)):
            text = (
                f"Column '{name}' of {profiles.cores.name} has one number for each '{label}'. If "
                "those are the strata's areas or weights, the sites must not all weigh the same."
            )
            choices = (
                answer("They are the areas.", strata=label, stratum_area=name),
                Answer(
                    "They are each site's weight. Multiply it by the number of sites in its "
                    "stratum, and give those products as the areas."
                ),
                answer("They are neither.", ignore_column=name),
            )
            ask(Question("stratum-area", text, choices, shifted))
            asked.add(name)


def _area_shares(numbers: Float64, strata: pd.Series) -> list[pd.Series] | None:
    """The strata's shares of the land if these numbers are areas, and if they are weights."""
    ends = pd.Series(numbers).groupby(strata).agg(["min", "max", "size"])
    areas = ends["min"]
    if areas.nunique() < 2 or _are_codes(areas.to_numpy()) or ends["size"].max() < 2:
        return None
    if not ((areas > 0) & (areas == ends["max"])).all():
        return None
    return [each / each.sum() for each in (areas, areas * ends["size"])]


def _are_codes(numbers: Float64) -> bool:
    return bool(not (numbers % 1).any() and numbers.max(initial=0) <= len(numbers) + 1)
