"""Bulk density and coarse fragments, as they are given: by a column, layers, a map or a number."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from geosoc.core import units
from geosoc.core.arrays import Float64, Mask
from geosoc.core.errors import GeosocError, counted, listing, suggestion
from geosoc.core.feedback import caveat
from geosoc.core.questions import (
    RESULT_TOLERANCE,
    Answer,
    Question,
    answer,
    ask,
    matters,
    relative_change,
)
from geosoc.core.target import BULK_DENSITY
from geosoc.covariates.soil.soilgrids import depth_in_name
from geosoc.io.rasters import open_raster, values_at
from geosoc.io.tables import Table
from geosoc.io.tables.cells import readings
from geosoc.options.samples import SampleOptions
from geosoc.samples import declarations
from geosoc.samples.columns import Column, conditions_for, few_labelled, read_columns
from geosoc.samples.doubts import ask_unless_confirmed, confirmable
from geosoc.samples.factor_doubts import (
    class_codes,
    fraction_rows,
    rows_in_unit,
    stone_code_question,
    unreadable_question,
)
from geosoc.samples.pedotransfer import estimate_density
from geosoc.samples.profiles import Profiles
from geosoc.samples.row_declarations import BASES, declaring, row_units
from geosoc.samples.row_units import layers_of
from geosoc.samples.spline import Horizons
from geosoc.samples.stone_doubts import MOST_STONES
from geosoc.samples.survey import Survey
from geosoc.samples.unit_columns import with_unit_column
from geosoc.stack.sampling import sample
from geosoc.stack.store import Stack

_MOST_IMPOSSIBLE_SHARE = 0.2
#: Topsoils that are this many times as dense as Adams's function says may have been weighed moist.
#: Real surveys of dry soil reach 1.12.
_MOIST = 1.3
_CLASS = re.compile(r"(\d+(?:[.,]\d+)?) ?%? ?(?:[-–—]|to) ?(\d+(?:[.,]\d+)?) ?%?")


@dataclass(frozen=True)
class _Kind:
    """A factor of the stock besides carbon. ``scales`` convert each unit to the first unit."""

    name: str
    option: str
    unit_keyword: str
    scales: Mapping[str, float]
    least: float
    most: float

    @property
    def row_forms(self) -> tuple[str, ...]:
        """What ``--row-unit`` may say of it."""
        return (*self.scales, *(BASES if self.name == "stones" else ()))

    def unit_in(self, text: str) -> str | None:
        """The one of its units that a header or a cell names."""
        if self.name == "density":
            return next((unit for unit in units.named_in(text) if unit in self.scales), None)
        return units.share_in(text)


_DENSITY = _Kind(
    "density", "`--bulk-density`", "density_unit", BULK_DENSITY.units, *BULK_DENSITY.valid
)
_SHARES = {"percent": 1, "fraction": 100, "permille": 0.1}
_COARSE = _Kind("stones", "`--coarse-fragments`", "coarse_unit", _SHARES, least=0, most=100)
_WATER = _Kind("water", "`--water-content`", "water_unit", _SHARES, least=0, most=3000)


class Factor(NamedTuple):
    """Each layer's density in g/cm³ or stones in percent, with NaN where it is not known.

    Attributes
    ----------
    impossible
        Where the given value was impossible.
    source
        "column", "map", "constant", or '' if none is given.
    header
        The column's header, or the text that states the unit.
    columns
        The columns that it is read from. Stones may be the sum of several.
    unit_columns
        The columns that give its rows' units.
    """

    values: Float64
    impossible: Mask
    source: str = ""
    header: str = ""
    columns: tuple[str, ...] = ()
    unit_columns: tuple[str, ...] = ()

    @classmethod
    def unknown(cls, count: int) -> "Factor":
        """A factor that is not given."""
        return cls(np.full(count, np.nan), np.zeros(count, bool))


def read_density(
    profiles: Profiles,
    options: SampleOptions,
    stack: Stack | None,
    carbon: Float64,
    used: Collection[str],
) -> Factor:
    """The bulk density of the fine earth. ``carbon`` is in percent, and NaN if it is not known."""
    if options.bulk_density in (None, "pedotransfer"):
        return Factor.unknown(len(profiles.layers))
    source = str(options.bulk_density)
    options, found = with_unit_column("density", source, _DENSITY.unit_in, profiles, options, used)
    density = _read(_DENSITY, source, profiles, options, stack)._replace(unit_columns=found)
    if options.water_content is not None:
        return _dried(density, _read(_WATER, options.water_content, profiles, options, stack))
    ratios = density.values / estimate_density("adams", carbon, density.values)[0]
    ratios = ratios[np.isfinite(ratios) & ~(profiles.depths.top >= 30)]
    if declarations.WET.search(density.header):
        sign = "is named like the density of moist soil"
    elif density.header and len(ratios) >= 10 and np.median(ratios) > _MOIST:
        sign = f"is {np.median(ratios):.2g} times what is usual for this much carbon"
        sign += ", as if it were of moist soil or of the particles alone"
    else:
        return density
    finding = f"'{density.header}' {sign}, and a stock needs the density of dry soil."
    moist = Answer("It is moist, and a column has its water.", blanks={"water_content": "COLUMN"})
    question = confirmable("density", finding, "It is the dry mass in each cm³.", moist)
    ask_unless_confirmed(question, options.confirm)
    return density


def _dried(moist: Factor, water: Factor) -> Factor:
    """The dry density ρ / (1 + w), for water w by weight; or ρ − θ, for water θ by volume."""
    share, by_volume = (
        water.values / 100,
        declarations.BY_VOLUME.search(units.spelt_out(water.header)),
    )
    dry = moist.values - share if by_volume else moist.values / (1 + share)
    basis = "the volume" if by_volume else "the dry mass"
    text = f"Bulk density is made dry by a water content, which is read as a share of {basis}."
    caveat("density-dried", "stock", text)
    impossible = moist.impossible | (dry < _DENSITY.least)
    values, columns = np.where(impossible, np.nan, dry), moist.columns + water.columns
    return moist._replace(values=values, impossible=impossible, columns=columns)


def read_dry_share(profiles: Profiles, options: SampleOptions) -> Factor:
    """The dry mass over the moist mass: the dry matter, 1 − water, or 1 / (1 + water per dry)."""
    form, kind = options.moisture_as, replace(_WATER, option="`--target-moisture`")
    name = profiles.by_layer(str(options.target_moisture), kind.option)[1]
    kind = kind if form == "water-per-dry" else replace(kind, most=100)
    given = _read(kind, name, profiles, options, None)
    share = given.values / 100
    dry = share if form == "dry-matter" else 1 - share if form == "water" else 1 / (1 + share)
    if not (dry > 0).any():
        raise GeosocError(f"Column '{name}' ({kind.option}) gives no sample any dry matter.")
    dry = np.where(dry > 0, dry, np.nan)
    text = (
        f"'{options.target}' is converted to dry soil by '{name}', which gives a mean dry matter "
        f"of {np.nanmean(dry):.0%}. A value that has no dry matter beside it counts as missing."
    )
    caveat("target-dried", "samples", text)
    return given._replace(values=dry)


def read_stones(
    profiles: Profiles, options: SampleOptions, stack: Stack | None, used: Collection[str]
) -> tuple[Factor, Mask]:
    """Coarse fragments, and where they are a share of the weight and not of the volume."""
    if options.coarse_fragments is None:
        return Factor.unknown(len(profiles.layers)), np.zeros(len(profiles.layers), bool)
    names = summed_columns(str(options.coarse_fragments), (profiles.layers, profiles.cores))
    read = (_stones_of(name, profiles, options, stack, used) for name in names)
    parts, by_weight = zip(*read, strict=True)
    if len(parts) == 1:
        return parts[0], by_weight[0]
    columns = tuple(part.header for part in parts)
    if len(set(columns)) < len(columns) or (np.array(by_weight) != by_weight[0]).any():
        raise GeosocError(
            f"`--coarse-fragments` cannot add up {listing(map(repr, columns))}. They must be "
            "different columns, and all by volume or all by weight. `--coarse-basis` says which."
        )
    total = pd.DataFrame([part.values for part in parts]).sum(min_count=1).to_numpy()
    impossible = np.any([part.impossible for part in parts], axis=0) | (total > _COARSE.most)
    total = np.where(impossible, np.nan, total)
    of_units = tuple(name for part in parts for name in part.unit_columns)
    return Factor(total, impossible, "column", "+".join(columns), columns, of_units), by_weight[0]


def summed_columns(source: str, tables: Sequence[Table]) -> list[str]:
    """The columns of a sum such as gravel+cobbles, or else the one ``source``."""
    parts = [part.strip() for part in source.split("+")]
    is_sum = all(any(table.has(part) for table in tables) for part in parts)
    return parts if is_sum and not any(source in table.columns for table in tables) else [source]


def _stones_of(
    source: str,
    profiles: Profiles,
    options: SampleOptions,
    stack: Stack | None,
    used: Collection[str],
) -> tuple[Factor, Mask]:
    options, found = with_unit_column("stones", source, _COARSE.unit_in, profiles, options, used)
    stones = _read(_COARSE, source, profiles, options, stack)._replace(unit_columns=found)
    if stones.source != "column":
        return stones, np.full(len(stones.values), options.coarse_basis == "weight")
    table, column, _ = profiles.by_layer(stones.header)
    where, mean = (
        f"Column '{column}' of {table.name}",
        np.nansum(stones.values) / len(stones.values),
    )
    if declarations.FINE_EARTH.match(column):
        caveat(
            "stones-from-fine-earth",
            "stock",
            f"The stones are what '{column}' leaves of the whole.",
        )
        stones, mean = stones._replace(values=100 - stones.values), 100 - mean
    elif mean > MOST_STONES and not declarations.STONES.search(column):
        finding = (
            f"{where} has a mean of {mean:.3g} %, which is more like the share of fine earth than "
            "that of stones. If it is, rename it 'fine earth'."
        )
        question = confirmable("stones", finding, "It is the stones.", code="fine-earth")
        ask_unless_confirmed(question, options.confirm)
    header = f"{column} {table.stated_unit(column)}"
    stated = options.coarse_basis or declarations.stated_basis(header) or ""
    basis = np.full(len(stones.values), stated, object)
    for given in row_units(options, "stones", _COARSE.row_forms):
        if given.unit in BASES:
            basis[layers_of(given, profiles, options)[1]] = given.unit.removeprefix("by-")
    if np.nansum(stones.values[basis == ""]) / len(basis) > 100 * RESULT_TOLERANCE:
        text = (
            f"{where} may give stones by volume or by weight. A share of the weight takes up about "
            "half as much of the volume."
        )
        choices = [answer(f"It is by {one}.", coarse_basis=one) for one in ("weight", "volume")]
        ask(Question("stones-basis", text, tuple(choices)))
    return stones, basis == "weight"


def refuse_blank_columns(surveys: Sequence[Survey], options: SampleOptions) -> None:
    """A column of densities or stones may be blank in some campaigns, but not in all."""
    for name, kind, header in (
        ("density", _DENSITY, options.bulk_density),
        ("stones", _COARSE, options.coarse_fragments),
    ):
        is_column = getattr(surveys[0].stock_inputs, name) == "column"
        if is_column and all(survey.layers[name].isna().all() for survey in surveys):
            raise GeosocError(
                f"Column '{header}' of {surveys[0].layer_table.name} ({kind.option}) has no number "
                "for any sample."
            )


def _read(
    kind: _Kind, source: str, profiles: Profiles, options: SampleOptions, stack: Stack | None
) -> Factor:
    values, origin, header, stated, where = _given(kind, source, profiles, options, stack)
    # In "coarse mass fraction", the fraction is a part of the soil, and no unit.
    stated, name = (re.sub("(?i)mass.?fraction", "", text) for text in (stated, header))
    unit = getattr(options, kind.unit_keyword) or kind.unit_in(stated) or kind.unit_in(name)
    where = f"{where} ({kind.option})"
    usual, columns = next(iter(kind.scales)), (header,) if origin == "column" else ()
    if columns and np.isnan(values).all():
        return Factor.unknown(len(values))._replace(source=origin, header=header, columns=columns)
    if columns and kind.name != "water":
        values = _in_one_unit(kind, values, unit or usual, header, profiles, options)
    given = values[np.isfinite(values)]
    if not len(given):
        raise GeosocError(f"{where} has no number for any sample.")

    def impossible_in(unit: str) -> Mask:
        return (values * kind.scales[unit] < kind.least) | (values * kind.scales[unit] > kind.most)

    def are_many(rows: Mask) -> bool:
        return bool(rows.sum() > max(_MOST_IMPOSSIBLE_SHARE * len(given), min(3, len(given) - 1)))

    fitting = [one for one in kind.scales if not are_many(impossible_in(one))]
    choices = tuple(answer(f"It is in {one}.", **{kind.unit_keyword: one}) for one in fitting)
    highest = np.median(given) if kind.name == "water" else given.max()  # Peat holds over 1 g/g.
    if unit is None and len(codes := class_codes(given)):
        text = (
            f"{where} holds {listing((f'{code:g}' for code in codes), 8)}, as codes of classes or "
            f"ranks do. If they are, give each class's value in {usual} in their place."
        )
        measured = answer(f"They are measured in {usual}.", **{kind.unit_keyword: usual})
        ask(Question(f"{kind.name}-classes", text, (measured,)))
    elif unit is None and kind is not _DENSITY and highest <= 1 and (given % 1).any():
        text = f"{where} runs up to {given.max():g}, which could be percent or a fraction."
        ask(Question(f"{kind.name}-unit", text, choices[:2]))
    elif unit is None and _is_another_unit(kind, stated):
        text = f"{where} says '{stated}', which is none of {listing(kind.scales)}. Convert it."
        as_usual = answer(f"It is in {usual}.", **{kind.unit_keyword: usual})
        ask(Question(f"{kind.name}-unit", text, choices or (as_usual,)))
    elif are_many(impossible := impossible_in(unit or usual)):
        text = (
            f"{where} must be from {kind.least:g} to {kind.most:g} {usual}, but "
            f"{impossible.sum() / len(given):.0%} of its values are not, such as "
            f"{values[impossible][0]:g}."
        )
        if origin == "constant" and not choices:
            raise GeosocError(text)
        confirmation = "Those are errors or codes, and count as missing."
        question = confirmable("left-out", text, confirmation, *choices)
        unit = fitting[0] if ask_unless_confirmed(question, options.confirm) and fitting else unit
    elif unit is None and kind is _COARSE and (origin == "map" or "cfvo" in header.casefold()):
        _question_per_mille(where, float(given.mean()))
    impossible = impossible_in(unit := unit or usual)
    if kind is _COARSE and origin == "column":
        percent = np.where(impossible, np.nan, values * kind.scales[unit])
        if coded := stone_code_question(header, values, percent):
            ask_unless_confirmed(coded, options.confirm)
    values = np.where(impossible, np.nan, values * kind.scales[unit])
    if kind is _COARSE and origin == "column":
        values = _with_open_classes(values, header, profiles, options.open_stones)
    return Factor(values, impossible, origin, header, columns)


def _question_per_mille(where: str, mean: float) -> None:
    """Maps of stones are often in per mille. Up to 100 ‰, their values are possible as percent."""
    if matters(100 - mean / 10, 100 - mean):
        text = (
            f"{where} states no unit, and has a mean of {mean:.3g}. That could be percent, or per "
            "mille, as SoilGrids stores its stones."
        )
        choices = (answer(f"It is in {one}.", coarse_unit=one) for one in ("percent", "permille"))
        ask(
            Question(
                "stones-unit", text, tuple(choices), relative_change(100 - mean / 10, 100 - mean)
            )
        )


def _with_open_classes(
    percent: Float64, header: str, profiles: Profiles, declared: str | None
) -> Float64:
    """The stones, in which a class such as >50 counts as its limit or as its middle up to 100 %."""
    table, column, rows = profiles.by_layer(header)
    is_open = table.where(column, lambda text: text.startswith(">"))[rows] & np.isfinite(percent)
    middles = np.where(is_open, (percent + 100) / 2, percent)
    if declared or not is_open.any():
        return middles if declared == "middle" else percent
    least, most = 100 - np.nanmean([middles, percent], axis=1)
    cell, limit = table.text(column)[rows][is_open][0], percent[is_open][0]
    text = f"'{column}' has an open class, such as '{cell}', in {counted(is_open.sum(), 'row')}."
    if not matters(most, least):
        caveat("open-stones", "stock", f"{text} It counts as its limit.")
        return percent
    text += (
        f" The stock is about {1 - least / most:.0%} lower with its middle than with its limit. "
        "If you know its mean, write that in its place."
    )
    choices = (
        answer(f"Take its middle, {(limit + 100) / 2:g} %.", open_stones="middle"),
        answer(f"Take its limit, {limit:g} %.", open_stones="limit"),
    )
    ask(Question("open-stones", text, choices, float(1 - least / most)))
    return percent


def _is_another_unit(kind: _Kind, stated: str) -> bool:
    """Whether a text that names none of the kind's units names some other unit."""
    if kind is _DENSITY:
        return units.is_unknown_ratio(stated) or "another unit" in units.named_in(stated)
    return bool(units.named_in(stated))


def _in_one_unit(
    kind: _Kind, values: Float64, unit: str, header: str, profiles: Profiles, options: SampleOptions
) -> Float64:
    """A column's values in ``unit``, by ``--row-unit``. Odd rows raise a question."""
    sizes = np.full(len(values), float(kind.scales[unit]))
    parts = summed_columns(str(options.coarse_fragments), (profiles.layers, profiles.cores))
    for given in row_units(options, kind.name, kind.row_forms):
        if given.unit in BASES:
            continue
        name, rows = layers_of(given, profiles, options)
        if name == header or name not in parts:  # A limit on one part of a sum is for that part.
            sizes[rows] = kind.scales[given.unit]
    if count := int(np.sum(np.isfinite(values) & (sizes != kind.scales[unit]))):
        text = f"As declared, '{header}' has {counted(count, 'value')} in another unit than {unit}."
        caveat("units-converted", "stock", f"{text} They are converted.")
    scaled = values * sizes
    found = _odd_rows(kind, scaled, unit, header, profiles)
    if found:
        odd, other, conditions = found
        rest = ~odd & (values > 0)
        finding = (
            f"'{header}' may be in two units. Its median is {np.median(values[odd]):.3g} in "
            f"{counted(odd.sum(), 'row')}, and {np.median(values[rest]):.3g} in the others."
        )
        declared = answer(
            f"Those rows are in {other}.", row_unit=declaring(conditions, kind.name, other)
        )
        if not conditions:
            blank = declaring(["COLUMN=VALUE"], kind.name, other)[0]
            declared = Answer(declared.text, blanks={"row_unit": blank})
        if scaled[odd].max() > kind.most or scaled[odd].min() < kind.least:
            word, confirmation = "left-out", "Those are errors or codes, and count as missing."
        else:
            word, confirmation = "stones", f"All are in {unit}."
        stake, code = float(odd.mean()), f"mixed-{kind.name}"
        question = confirmable(word, finding, confirmation, declared, stake=stake, code=code)
        if ask_unless_confirmed(question, options.confirm):
            sizes[odd] = kind.scales[other]
    return np.where(sizes == kind.scales[unit], values, values * sizes / kind.scales[unit])


def _odd_rows(
    kind: _Kind, scaled: Float64, unit: str, header: str, profiles: Profiles
) -> tuple[Mask, str, list[str]] | None:
    """The rows that seem to be in another unit, that unit, and the conditions that they meet."""

    @cache
    def columns() -> list[Column]:
        found = read_columns(profiles, np.arange(len(scaled)), [header, *profiles.roles])
        return [*few_labelled(found)]

    size, valid = kind.scales[unit], (kind.least, kind.most)
    impossible = (scaled < kind.least) | (scaled > kind.most)
    for other in (other for other in kind.scales if other != unit):
        odd = rows_in_unit(scaled, impossible, kind.scales[other] / size, valid)
        is_smaller = kind.scales[other] < size
        limit = f">{kind.most / size:g}" if is_smaller else f"<{kind.least / size:g}"
        if kind is _COARSE and (unit, other) == ("percent", "fraction"):
            odd = fraction_rows(np.where(impossible, np.nan, scaled), profiles.core, columns)
            limit = "<1" if np.array_equal(odd, (scaled > 0) & (scaled < 1)) else ""
        if not odd.any():
            continue
        rest = (scaled > (1 if kind is _COARSE else 0)) & ~odd & ~impossible
        if kind is _COARSE and (unit, other) == ("percent", "permille"):
            # Up to 100 ‰ is possible as percent, so no limit finds all those rows.
            labelled = (c for c in columns() if _is_mostly(odd, rest, c))
            return odd, other, conditions_for(labelled, odd, np.zeros(len(odd), bool))
        return (
            odd,
            other,
            conditions_for(columns(), odd, rest) or ([header + limit] if limit else []),
        )
    return None


def _is_mostly(odd: Mask, rest: Mask, column: Column) -> bool:
    """Whether the labels of the ``odd`` rows are mostly theirs, and leave other rows."""
    shares_label = np.isin(column.level[rest], column.level[odd])
    return bool(shares_label.sum() < odd.sum() and shares_label.mean() < 0.5)


def _given(
    kind: _Kind, name: str, profiles: Profiles, options: SampleOptions, stack: Stack | None
) -> tuple[Float64, str, str, str, str]:
    """The values as given, their kind of source, any column, any stated unit, and their name."""
    if constant := readings(name):
        value = constant.get(".", constant.get(","))
        return np.full(len(profiles.layers), value), "constant", "", name, f"The value {name}"
    if profiles.layers.has(name) or profiles.cores.has(name):
        table, column, rows = profiles.by_layer(name, kind.option)
        stated, where = table.stated_unit(column) or column, f"Column '{column}' of {table.name}"
        numbers = _numbers(table, column)
        # A column without any number gets a message of its own.
        if np.isfinite(numbers).any() and (question := unreadable_question(table, column, numbers)):
            ask_unless_confirmed(question, options.confirm)
        return numbers[rows], "column", column, stated, where
    if name.lower().endswith((".tif", ".tiff")):
        raster, (x, y, crs, _) = open_raster(name), profiles.points
        values = values_at(raster, x, y, crs)[profiles.core].astype(np.float64)
        return values, "map", "", raster.unit or _share_in_name(kind, Path(name).stem), name
    layers = list(stack.layers) if stack else []
    matched = [name] if name in layers else [n for n in layers if fnmatchcase(n, name)]
    if stack is None or not matched:
        choices = [*profiles.columns, *layers]
        raise GeosocError(
            f"{kind.option} '{name}' is not a number, a column of {profiles.layers.name} or a "
            f"layer of the stack. {suggestion(name, choices)}"
        )
    values = _of_layers(kind, matched, profiles, stack)
    stated = stack.layers[matched[0]].unit or _share_in_name(kind, matched[0])
    return values, "map", "", stated, f"Layer '{name}'"


def _share_in_name(kind: _Kind, name: str) -> str:
    """The unit that a map of stones has in its name, as in stones_pct, or ''."""
    return (kind is _COARSE and units.share_in(name)) or ""


def _numbers(table: Table, column: str) -> Float64:
    """A column's numbers. A class counts as its middle: 15-40 as 27.5, and <2 as 1. >80 is 80."""
    table.refuse_dates(column, "1.5")
    values, texts = table.numbers(column), table.text(column)
    for sign, share in (("<", 0.5), (">", 1)):
        bounded = table.where(column, lambda text, sign=sign: text.startswith(sign))  # type: ignore[misc]
        values[bounded] = share * table.parse([t[1:].strip() for t in texts[bounded]], column)
    classes = table.where(column, _CLASS.fullmatch)
    ends = [end for text in texts[classes] for end in _CLASS.findall(text)[0]]
    low, high = table.parse(ends, column).reshape(-1, 2).T
    values[classes] = np.where(low < high, (low + high) / 2, np.nan)
    return values


def _of_layers(kind: _Kind, names: list[str], profiles: Profiles, stack: Stack) -> Float64:
    """Each horizon's value from layers of the stack.

    One layer serves every depth. Several layers, named like bdod_0-5cm, are averaged over each
    horizon, weighted by the thickness that they share with it.
    """
    layers = [stack.layers[name] for name in names]
    if any(layer.classes is not None for layer in layers):
        raise GeosocError(f"{kind.option} needs a quantity, but {listing(names)} holds classes.")
    points = profiles.points
    at_sites = sample(stack.inputs(layers), points.x, points.y, points.crs).values
    if len(names) == 1:
        return at_sites[names[0]][profiles.core].astype(np.float64)
    depths = [depth for depth in map(depth_in_name, names) if depth]
    if len(set(depths)) < len(names) or len({layer.unit for layer in layers}) > 1:
        raise GeosocError(
            f"{kind.option} matches several layers: {listing(names)}. Name one, or only layers "
            "of one unit whose names give different depths, like bdod_0-5cm_mean."
        )
    count = len(profiles.cores)
    top, bottom = np.repeat(np.transpose(depths), count, axis=1)
    values = np.concatenate([at_sites[name] for name in names], dtype=np.float64)
    slabs = Horizons(np.tile(np.arange(count), len(names)), top, bottom, values)
    own = profiles.depths
    return slabs.averaged_over(Horizons(profiles.core, own.top, own.bottom, own.top))
