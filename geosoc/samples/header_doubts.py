"""What the name of the target, the density or the stones says besides its unit: a basis, a depth.

Only the words that change nothing are listed. So any other word, in any language, is asked about.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from geosoc.core import units
from geosoc.core.depth import Depth, depth_label, depth_text
from geosoc.core.errors import listing
from geosoc.core.questions import Answer, Question, answer, correction
from geosoc.core.target import Target
from geosoc.options.samples import SampleOptions
from geosoc.samples import declarations
from geosoc.samples.columns import FEW_LEVELS, Column
from geosoc.samples.depths import CM_PER_UNIT
from geosoc.samples.doubts import confirmable
from geosoc.samples.factors import Factor
from geosoc.samples.profiles import Profiles

_NUMBER = r"(\d+(?:[.,]\d+)?)"
_LENGTH = re.compile(
    rf"(?<![\d<>/])(?<!\d[.,])(?<![<>/] )(?:{_NUMBER} ?(?:cm)? ?(?:[-–—_]|to|\.\.?) ?)?{_NUMBER}"
    r"[ _]?(?:(cm|mm|m|in)(?:ch(?:es)?)?(?![a-z]|-?\d)|(?![.,]?\d|[ _]?[a-zμ°%](?![a-z])))"
)
_PER_DEPTH = re.compile(r"(?:ha|m.?2|acre)(?:.?-1)?\W*(?:/|per\b)\W*(cm|mm|m|in|inch)\b(?!.?\d)")
_AMOUNT = re.compile(r"(?:[(\[]\s*|_)(k?g|grams?|cm3|ml)\s*[)\]]?$")
_MOIST = {
    "dry-matter": "its dry matter",
    "water": "its water, as a share of the moist mass",
    "water-per-dry": "its water, as a share of the dry mass",
}


def header_questions(
    profiles: Profiles, target: Target, density: Factor, stones: Factor, options: SampleOptions
) -> Iterator[Question | None]:
    """The questions about each column, file or layer from which a value is computed."""
    for keyword, columns, source in (
        ("target", (target.name,), ""),
        ("bulk_density", density.columns[:1], density.source),
        ("coarse_fragments", stones.columns, stones.source),
    ):
        if source == "map":
            name = Path(str(getattr(options, keyword))).name
            yield _depth_question(name, keyword, False, profiles, options)
        for column in columns:
            table = profiles.by_layer(column)[0]
            header = f"{column} ({table.units[column]})" if table.units.get(column) else column
            yield _depth_question(header, keyword, table is profiles.layers, profiles, options)
            yield _basis_question(header, keyword, len(columns) > 1, target, options)


def moist_rows_question(columns: Sequence[Column]) -> Question | None:
    """The question if a column's labels say that some values are shares of moist soil."""
    for column in (one for one in columns if len(one.labels) <= FEW_LEVELS):
        if moist := [label for label in column.labels if declarations.WET_BASIS.search(label)]:
            finding = (
                f"Column '{column.name}' of {column.table.name} labels some rows {moist[0]!r}. "
                "geosoc needs shares of dry soil. Give those rows their water in a column, and the "
                "dry rows 0."
            )
            other = answer("The labels are not of the target.", ignore_column=column.name)
            return Question("basis", finding, (*_moist_answers(), other))
    return None


def _moist_answers() -> Iterator[Answer]:
    for form, text in _MOIST.items():
        text = f"It is of moist soil, and a column has {text}."
        yield Answer(text, {"moisture_as": (form,)}, {"target_moisture": "COLUMN"})


def _basis_question(
    header: str, keyword: str, is_summed: bool, target: Target, options: SampleOptions
) -> Question | None:
    """The question if brackets, or what follows a % sign, hold more than is known to be idle."""
    plain = units.spelt_out(header)
    said = " ".join(re.findall(r"[(\[][^)\]]*|(?<=.)%.*", plain))
    word, basis, choices = "basis", "the dry fine earth (under 2 mm)", list[Answer]()
    if keyword == "target":
        if options.target_moisture or not (target.property.stock or target.property.summable):
            return None
        said += " ".join(["", *(found[0] for found in declarations.WET.finditer(plain))])
        if not target.property.summable:
            choices += _moist_answers()
        elif per_depth := _PER_DEPTH.search(plain):
            finding = (
                f"'{header}' is named like a stock for each {per_depth[1]} of depth. Multiply it "
                f"by the layer's thickness in {per_depth[1]}, to give the stock of the layer."
            )
            return confirmable(word, finding, "It is the stock of the whole layer.", code="basis")
    elif keyword == "bulk_density":
        if options.water_content or declarations.WET.search(header):
            return None  # The reader of densities deals with these.
        word, text = "density", "It is moist, and a column has its water."
        choices.append(Answer(text, blanks={"water_content": "COLUMN"}))
    else:
        if amount := _AMOUNT.search(plain):
            finding = (
                f"'{header}' is named like an amount in {amount[1]}, and not like a share. Divide "
                "it by the mass or the volume of the whole sample."
            )
            return confirmable(word, finding, "It is a share already.", code="basis")
        if not declarations.stated_basis(header):
            return None  # The reader of stones asks about these.
        basis = "all stones over 2 mm, in the whole soil"
        sizes = r"\d[-–\d., ]*[cm]m" if is_summed else r"(?<![<\d.,])2 ?([-–] ?\d\d+ ?)?mm"
        said = declarations.STONES.sub(
            " ", declarations.BY_VOLUME.sub(" ", re.sub(sizes, "", said))
        )
    said = _LENGTH.sub(lambda m: "" if m[3] != "mm" else m[0], units.without_units(said))
    rest = re.findall(r"[^\W\d_]+", declarations.IDLE.sub(" ", said))
    # An unknown unit has a question of its own.
    if not rest or any(map(units.is_unknown_ratio, re.split(r"[()\[\]]", plain))):
        return None
    finding = (
        f"'{header}' says more than its unit: {listing(map(repr, dict.fromkeys(rest)))}. geosoc "
        f"needs values of {basis}. Convert those that are on another basis."
    )
    return confirmable(
        word,
        finding,
        f"'{header}' is of {basis}, and those words change nothing.",
        *choices,
        code="basis",
    )


def _depth_question(
    name: str, keyword: str, is_by_layer: bool, profiles: Profiles, options: SampleOptions
) -> Question | None:
    """The question if a name states another depth than the one for which its values are used."""
    top, bottom = profiles.depths.top[profiles.usable], profiles.depths.bottom[profiles.usable]
    if len(top) and not (np.ptp(top) or np.ptp(bottom)):
        depth = float(top[0]), float(bottom[0])
    elif is_by_layer or not options.intervals:
        return None
    else:
        depth = options.intervals[0][0], max(end for _, end in options.intervals)
    is_stock = keyword == "target" and options.as_target().property.summable
    stated = list(_depths_in(name, keyword, is_stock, depth))
    if not stated or any(np.allclose(one, depth, atol=0.1 * np.ptp(depth)) for one in stated):
        return None
    finding = (
        f"'{name}' is named like a value of {depth_label(stated[0])}, but would be used for "
        f"{depth_label(depth)}."
    )
    choices = [Answer("Use values of the right depth.", blanks={keyword: "NAME"}, replaces=True)]
    if keyword == "target" and not profiles.has_horizons:
        choices.append(correction("Use the depth in its name.", depth=depth_text(stated[0])))
    confirmation = f"'{name}' holds for {depth_label(depth)}."
    return confirmable("depth", finding, confirmation, *choices, code="named-depth")


def _depths_in(name: str, keyword: str, is_stock: bool, depth: Depth) -> Iterator[Depth]:
    """The depths in names such as SOCS_100cm, bd_0_10 and "stock to 1 m"."""
    plain = units.without_units(name)
    for first, last, unit in _LENGTH.findall(plain):
        if unit == "m" and "." not in last and f"{first}.{last}" in plain:
            first, last = "", f"{first}.{last}"  # 0.3 m is one number, and 0.30cm is R's 0-30cm.
        scale = CM_PER_UNIT[unit or "cm"]
        top, bottom = (scale * float(end.replace(",", ".") or 0) for end in (first, last))
        is_round = not (top % 5 or bottom % 5)
        if unit == "mm" or (unit == "m" and keyword != "target"):
            is_depth = first == "0" and bottom >= 5  # Sieves and pixels have such sizes too.
        elif keyword == "coarse_fragments":
            is_depth = is_round and (first == "0" or (unit and bottom >= 30))  # So have stones.
        else:
            is_depth = unit or (is_round if first else is_stock and bottom in (30, 50, 100, 200))
        if is_depth and top < bottom <= 300:
            # One number is a bottom. A density may also be measured in the middle.
            is_middle = keyword != "target" and bottom == np.mean(depth)
            is_own = not first and (is_middle or (bottom == depth[1] and not is_stock))
            yield depth if is_own else (top, bottom)
