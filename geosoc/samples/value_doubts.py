"""Doubts about the measured values: their unit, and numbers that may be codes."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from geosoc.core import units
from geosoc.core.arrays import Float64, Index, Mask
from geosoc.core.errors import GeosocError, counted, listing
from geosoc.core.feedback import caveat
from geosoc.core.questions import Answer, Question, answer, correction, matters, relative_change
from geosoc.core.target import PROPERTIES, SOC, Target
from geosoc.io.tables import Table
from geosoc.samples import declarations
from geosoc.samples.columns import FEW_LEVELS, Column, few_labelled
from geosoc.samples.doubts import confirmable
from geosoc.samples.groups import are_ranks, mean_and_error
from geosoc.samples.row_units import ORGANIC_MATTER
from geosoc.samples.values import TargetValues, statements

#: Up to this number of odd values are no sign of a wrong unit or of a code.
_FEW = 3
#: The most columns among which two parts of the target are looked for.
_MOST_PARTS = 30
_MOST_IMPOSSIBLE_SHARE = 0.05
#: Groups may be in different units if their medians are ten times apart, within this factor.
_NEAR_TENFOLD = 2
#: Clay or silt with a higher median than this percentage may be a sand's, in g/kg.
_HEAVY = 42
_CARBON_IN_CARBONATE = 0.12
_NO_CARBONATES = "It is organic carbon, or there are no carbonates."


def check_values(table: Table, given: Target, read: TargetValues, organic_matter: bool) -> None:
    """Check the laboratory values of a table of spectra, which is no survey.

    A wrong unit is refused. A header or a median that only hints at one gives a caveat.
    """
    impossible = impossible_question(table, read, given.unit, organic_matter)
    if wrong := header_question(table, given) or impossible:
        raise GeosocError(replace(wrong, choices=wrong.choices[:-1]).message)
    if hint := carbon_question(given, organic_matter):
        caveat("possibly-not-carbon", "samples", f"{hint.text} Check `--organic-matter`.")
    if hint := median_question(read.values, read.target, given.unit):
        caveat("unusual-values", "samples", f"{hint.text} Check `--unit`.")


def header_question(table: Table, target: Target) -> Question | None:
    """The question if a header, a row of units or the cells state another unit than ``--unit``."""
    meant, measured = set(units.named_in(target.unit)), target.property
    for text, stated in statements(table, target.name):
        says = "has a unit in its name" if text == target.name else f"says '{text}'"
        start = f"column '{target.name}' of {table.name} {says}, which is"
        if meant and (stated or units.is_unknown_ratio(text)) and meant.isdisjoint(stated):
            known = [*measured.units, *(measured.stock.units if measured.stock else ())]
            choices = [correction(f"It is in {u}.", unit=u) for u in stated if u in known]
            said = [u for u in stated if u in known] or stated[:1] or ["an unknown unit"]
            finding = f"`--unit` is {target.unit}, but {start} {' or '.join(said)}."
            if any(unit.startswith("us-ton") for unit in stated):
                finding += " A US ton is 2,000 pounds, and a tonne is 1,000 kg."
            if not choices:
                choices = [Answer(f"Convert the column by hand, to {' or '.join(known)}.")]
            return confirmable("unit", finding, f"It is in {target.unit}.", *choices)
    return None


def states_unit(table: Table, target: Target) -> bool:
    """Whether the header, a row of units or the cells state a unit."""
    return any(stated for _, stated in statements(table, target.name))


def carbon_question(target: Target, organic_matter: bool) -> Question | None:
    """The question if a column of carbon or of organic matter is named like something else."""
    is_carbon = target.property in (SOC, SOC.stock)
    if is_carbon and units.NAMES_CO2.search(target.name):
        # A header that states its whole unit gets the question about units.
        if {target.unit, *units.named_in(target.name)} & {*units.AS_CO2.values()}:
            return None
        finding, choices = f"'{target.name}' is named like carbon dioxide.", []
        if target.unit in units.AS_CO2:
            choices.append(correction("It is carbon dioxide.", unit=units.AS_CO2[target.unit]))
        else:
            finding += " If it is, multiply it by 12 / 44."
        stake = 1 - units.CARBON_IN_CO2
        return confirmable("carbon", finding, "It is carbon.", *choices, stake=stake)
    if is_carbon and not organic_matter and declarations.TOTAL_CARBON.match(target.name):
        finding = (
            f"'{target.name}' is named like total carbon, which includes that of carbonates. If "
            "the soil has any, subtract the inorganic carbon, which is 12 % of the CaCO₃."
        )
        return confirmable("carbon", finding, _NO_CARBONATES)
    if organic_matter and _names_carbon(target):
        finding = f"'{target.name}' is named like carbon, but `--organic-matter` would lower it."
        carbon = Answer("It is carbon, so take `--organic-matter` away.")
        said = "It is organic matter."
        return confirmable("matter", finding, said, carbon, stake=0.42, code="carbon")
    if organic_matter or not is_carbon or not declarations.ORGANIC_MATTER.search(target.name):
        return None
    finding = f"'{target.name}' is named like organic matter, which holds 58 % of carbon."
    matter = answer("It is organic matter.", organic_matter=True)
    return confirmable("carbon", finding, "It is carbon.", matter, stake=0.42)


def _names_carbon(target: Target) -> bool:
    """Whether a user's header names carbon. The columns of ``spectra predict`` are no user's."""
    header = target.name
    is_predicted = header in ("predicted", target.property.to_map)
    names_matter = declarations.ORGANIC_MATTER.search(header)
    return bool(declarations.CARBON.search(header)) and not (names_matter or is_predicted)


def state_carbon(target: Target, organic_matter: bool) -> None:
    """Say that a column is read as carbon, if its header does not. Its values cannot tell."""
    words = declarations.CARBON, declarations.ORGANIC_MATTER
    is_named = any(one.search(target.name) for one in words) or "CO2" in target.unit
    if target.property in (SOC, SOC.stock) and not (organic_matter or is_named):
        caveat(
            "taken-as-carbon",
            "samples",
            f"'{target.name}' is taken to be organic carbon. If it is organic matter, add "
            "`--organic-matter`.",
        )


def matter_question(
    values: Float64, columns: Sequence[Column], target: Target, organic_matter: bool
) -> Question | None:
    """The question if another column shows that all or some of the values are organic matter."""
    if organic_matter or target.property not in (SOC, SOC.stock):
        return None
    for column in columns:
        if (others := column.numbers) is not None:
            both = (values > 0) & (others > 0)
            ratios = np.quantile(values[both] / others[both], [0.1, 0.9]) if both.sum() > 9 else [0]
            # One of the two may be in percent, and the other in g/kg.
            factors = units.ORGANIC_MATTER_FACTOR * np.array([1, 10, 0.1])
            fitting = [one for one in factors if np.allclose(ratios, one, rtol=0.03)]
            if fitting and np.ptp(values[both]):
                finding = (
                    f"'{target.name}' is {fitting[0]:.3g} times '{column.name}', as organic matter "
                    "is of carbon."
                )
                despite_name = {"confirm": "matter"} if _names_carbon(target) else {}
                matter = answer("It is organic matter.", organic_matter=True, **despite_name)
                return confirmable("carbon", finding, "It is carbon.", matter, stake=0.42)
        elif len(column.labels) <= FEW_LEVELS:
            named = matter_labels(column)
            rows = np.isin(column.level, named) & np.isfinite(values)
            if not rows.any():
                continue
            carbon = np.where(rows, values / units.ORGANIC_MATTER_FACTOR, values)
            mean, other = float(np.nanmean(values)), float(np.nanmean(carbon))
            if matters(other, mean):
                finding = (
                    f"Column '{column.name}' of {column.table.name} says "
                    f"'{column.labels[named[0]]}' for {counted(rows.sum(), 'sample')}. The mean is "
                    f"{other:.3g} if they hold organic matter, and {mean:.3g} if all hold carbon."
                )
                conditions = [f"{column.condition(at)}:{ORGANIC_MATTER}" for at in named]
                matter = answer("Those rows hold organic matter.", row_unit=conditions)
                stake = relative_change(other, mean)
                return confirmable("carbon", finding, "All hold carbon.", matter, stake=stake)
    return None


def total_question(values: Float64, columns: Sequence[Column], target: Target) -> Question | None:
    """The question if the values are the sum of two other columns, as total carbon is.

    Organic carbon is also the sum of its fractions, so a header that says organic is believed.
    """
    if target.property != SOC or re.search("(?i)org|(?<![a-z])[st]?oc", target.name):
        return None
    parts = [
        (column.name, numbers)
        for column in columns
        if (numbers := column.numbers) is not None and np.mean(numbers <= 1.02 * values) > 0.8
    ]
    mean = float(np.nanmean(values))
    for pair in combinations(parts[:_MOST_PARTS], 2):
        means = [float(np.nanmean(numbers)) for _, numbers in pair]
        is_sum = np.isclose(pair[0][1] + pair[1][1], values, rtol=0.02, atol=0.011)
        if is_sum.sum() > max(9, 0.8 * len(values)) and matters(mean, max(means)):
            finding = (
                f"'{target.name}' is the sum of '{pair[0][0]}' and '{pair[1][0]}', as total carbon "
                "is of organic and inorganic carbon."
            )
            named = (name for name, _ in pair)
            choices = (
                correction(f"'{name}' is the organic carbon.", target=name) for name in named
            )
            stake = relative_change(mean, max(means))
            return confirmable("carbon", finding, "It is all organic.", *choices, stake=stake)
    found = (_carbonate_question(values, column, target) for column in columns)
    return next(filter(None, found), None)


def _carbonate_question(values: Float64, column: Column, target: Target) -> Question | None:
    """The question if the values hold the carbon of a column of CaCO₃, or of inorganic carbon.

    They then rise by 0.12 or by 1 for each unit of it: the least-squares slope is significant at
    0.1 %, and is 0.6 to 1.2 times that. They also stay above that share of it. Clay and the
    exchange capacity may give such a slope, but not that bound. Nitrogen gives no intercept. Any
    covariate may fit by chance, so unless the header says CaCO₃, the correlation must exceed 0.75
    and the slope must lie within 3 standard errors of that share.
    """
    if column.numbers is None or (both := (values >= 0) & (column.numbers >= 0)).sum() < 10:
        return None
    total, part = values[both], column.numbers[both]
    low, high = np.quantile(part, [0.1, 0.9])
    if not (high > 2 * low and np.ptp(total)):
        return None
    stated, is_named = set(units.named_in(column.name)), "caco" in column.name.casefold()
    if stated and stated.isdisjoint(SOC.units):
        return None
    is_g_per_kg = part.max() > 100 or units.G_PER_KG in stated
    scale = SOC.scale(units.G_PER_KG if is_g_per_kg else units.PERCENT) / SOC.scale(target.unit)
    line = stats.linregress(part, total)
    for share, what in ((_CARBON_IN_CARBONATE, "CaCO₃"), (1, "inorganic carbon")):
        organic = total - share * scale * part
        if (
            0.6 < line.slope / (share * scale) < 1.2
            and line.pvalue < 0.001
            and (
                is_named
                or (line.rvalue > 0.75 and abs(line.slope - share * scale) < 3 * line.stderr)
            )
            and np.mean(organic > 0) >= 0.95
            and line.intercept > max(organic.mean() / 2, 4 * line.intercept_stderr)
            and (share < 1 or high > 4 * low)
            and matters(total.mean(), organic.mean())
        ):
            finding = (
                f"'{target.name}' rises by {line.slope:.2g} for each unit of '{column.name}', as "
                f"total carbon does with {what}. If it is total carbon, subtract "
                f"{share * scale:g} times that column. The mean is {total.mean():.3g} as it is, "
                f"and {organic.mean():.3g} then."
            )
            stake = relative_change(total.mean(), organic.mean())
            return confirmable("carbon", finding, _NO_CARBONATES, stake=stake)
    return None


def matter_labels(column: Column) -> list[int]:
    """The positions of a column's labels that name organic matter."""
    return [at for at, label in enumerate(column.labels) if _names_matter(label)]


def _names_matter(label: str) -> bool:
    """Whether a label only names organic matter. MO is also a state, and mull a humus form."""
    label = re.sub(r"\d+ ?[°º]? ?C\b", "", label)  # The temperature of ignition is no carbon.
    found = "".join(match[0] for match in declarations.ORGANIC_MATTER.finditer(label))
    if declarations.CARBON.search(label) or found.casefold() in ("mo", "mull"):
        return False
    return 2 * len(found) > len(re.sub(r"\(.*\)|[\W\d_]", "", label))


def impossible_question(
    table: Table, read: TargetValues, unit: str, organic_matter: bool
) -> Question | None:
    """The question if too many values are impossible in ``unit`` for that unit to be right."""
    target, given = read.target, np.isfinite(read.given)
    impossible, measured = given & np.isnan(read.values), read.target.property
    count = int(impossible.sum())
    are_few = count <= max(_FEW, _MOST_IMPOSSIBLE_SHARE * given.sum()) and count < given.sum()
    if are_few and not (unit == measured.implied and _run_past(read.given[given], target)):
        return None
    smaller = (other for other, size in measured.units.items() if size < measured.scale(unit))
    choices = [correction(f"They are in {other}.", unit=other) for other in smaller]
    choices = [] if measured.summable else choices  # No stock is too large to be possible.
    if measured == SOC and not organic_matter:
        choices.append(answer("They are organic matter.", organic_matter=True))
    finding = (
        f"{count:,} of the {given.sum():,} values of '{target.name}' in {table.name} "
        f"{'is' if count == 1 else 'are'} impossible in {unit}, such as "
        f"{listing(table.text(target.name)[impossible][:3])}."
    )
    confirmation = "They are errors or codes, and are to be left out."
    return confirmable("left-out", finding, confirmation, *choices, stake=count / given.sum())


def median_question(values: Float64, target: Target, unit: str) -> Question | None:
    """The question if the median is outside the usual range of mineral soils.

    ``values`` were given in ``unit``, and are now in the target's unit.
    """
    measured, median = target.property, float(np.nanmedian(values))
    low, high = measured.usual.get(target.unit, target.valid)
    if target.depth and target.depth[0] >= 30:  # Subsoil is poorer.
        low /= 3
    if low <= median <= high or not measured.usual or median <= 0:
        return None
    first, (lowest, highest) = next(iter(measured.usual.items()))
    as_given = median * measured.scale(target.unit) / measured.scale(unit)
    choices = [
        correction(f"The values are in {other}.", unit=other)
        for other, size in measured.units.items()
        if other != unit and lowest <= as_given * size / measured.scale(first) <= highest
    ]
    finding = (
        f"The median of '{target.name}' is {median:.3g} {target.symbol} {measured.label}, which is "
        "unusual for mineral soils."
    )
    is_rich = measured == SOC and median > high
    confirmation = "These are organic soils." if is_rich else f"The values are in {unit}."
    return confirmable("unit", finding, confirmation, *choices, stake=0.9)


def texture_question(values: Float64, target: Target, total: float | None) -> Question | None:
    """The question if clay, silt or sand with no unit looks like g/kg.

    ``total`` is the usual sum of the three, if it is known.
    """
    median = float(np.nanmedian(values))
    if total is not None and total > 500:
        sign = f"with two other columns it adds up to {total:.0f}"
    elif total is None and median > _HEAVY and target.property.name != "sand":
        sign = f"its median of {median:.3g} is usual in g/kg and high in percent"
    else:
        return None
    choices = tuple(answer(f"It is in {u}.", unit=u) for u in (units.G_PER_KG, units.PERCENT))
    return Question("unit", f"'{target.name}' states no unit, and {sign}.", choices, 0.9)


def groups_question(
    values: Float64, columns: Sequence[Column], target: Target, by_value: bool
) -> Question | None:
    """The question if the cores fall into two groups, ten or a hundred times apart.

    A column may tell the groups apart. ``by_value`` says that a threshold can do that too.
    """
    known = values > 0
    if len(target.property.units) < 2 or known.sum() < 2 * _FEW:
        return None
    logarithms = np.log10(np.where(known, values, np.nan))
    for column in few_labelled(columns):
        medians = pd.Series(logarithms).groupby(column.level).median().dropna().sort_values()
        if len(medians) < 2:
            continue
        cut = int(np.argmax(np.diff(medians))) + 1
        low, high = medians.index[:cut], medians.index[cut:]
        is_high = np.isin(column.level, high)
        if factor := _factor_between(logarithms[known & ~is_high], logarithms[known & is_high]):
            sides = [[column.condition(at) for at in side if at >= 0] for side in (low, high)]
            richer = listing(column.labels[at] if at >= 0 else "a blank" for at in high)
            where = f"where {column.title} holds {richer}"
            return _groups_question(values, is_high, factor, sides, where, target)
    if (mixture := _two_modes(logarithms[known])) is None:
        return None
    threshold, factor = float(f"{10 ** mixture[0]:.2g}"), mixture[1]
    sides = [[f"{target.name}{sign}{threshold:g}"] if by_value else [] for sign in ("<=", ">")]
    where = f"above {threshold:g}"
    return _groups_question(values, values > threshold, factor, sides, where, target)


def zeros_question(values: Float64, target: Target, name: str) -> Question | None:
    """The question if zeros may stand for blanks.

    Zeros that were measured have many small values beside them, or values that run down to them
    without thinning out. Those that were typed into empty cells stand apart.
    """
    count, others = int(np.sum(values == 0)), values[values > 0]
    if not count or len(others) < _FEW or (values < 0).any():
        return None
    mean = float(np.nanmean(values))
    errors = mean_and_error(others)[1], mean_and_error(values)[1]
    if not matters(others.mean(), mean, *errors) or (
        count < _FEW and others.min() < np.median(others) / 4
    ):
        return None
    lowest, following = np.histogram(others, np.median(others) * np.array([0, 1, 2]) / 8)[0]
    if lowest >= max(_FEW, following / 2, 0.03 * len(others)):
        return None
    # Values that are rounded to 0.1 come no closer to 0 than that.
    step = np.diff(np.unique(others)).min(initial=np.median(others) / 2)
    if np.sum(others <= max(np.median(others) / 4, 1.5 * step)) >= count / 2:
        return None
    text = (
        f"{count:,} of the {count + len(others):,} values of '{target.name}' in {name} "
        f"{'is' if count == 1 else 'are'} exactly 0, and few others come near it. The mean is "
        f"{mean:.3g} with the zeros and {others.mean():.3g} without."
    )
    choices = (
        answer("They stand for missing values.", zeros="missing"),
        answer("They were measured.", zeros="real"),
    )
    return Question("zeros", text, choices, relative_change(others.mean(), mean))


def extreme_question(table: Table, values: Float64, core: Index, target: Target) -> Question | None:
    """The question if several cores share one value over twice any other, as with the code 99."""
    is_top = values == np.nanmax(values, initial=-np.inf)
    others = values[np.isfinite(values) & ~is_top]
    if (
        len(set(core[is_top])) < 2
        or len(np.unique(others)) < 10
        or not np.nanmax(values) > 2 * others.max() > 0
    ):
        return None
    if not matters(others.mean(), mean := float(np.nanmean(values))):
        return None
    code = table.text(target.name)[is_top][0]
    finding = (
        f"{is_top.sum():,} values of '{target.name}' in {table.name} are exactly {code}, over "
        f"twice any other. The mean is {mean:.3g} with them and {others.mean():.3g} without."
    )
    missing = answer("It is a code for a missing value.", where=f"{target.name}!={code}")
    stake = relative_change(others.mean(), mean)
    return confirmable("extremes", finding, "They were measured.", missing, stake=stake)


def classes_question(table: Table, target: Target, values: Float64) -> Question | None:
    """The question if the values are a few whole numbers, as codes of classes are, or ranks."""
    known = values[np.isfinite(values)]
    codes, measured = np.unique(known), target.property
    are_few = 1 < len(codes) <= min(2 * FEW_LEVELS, len(known) / 4) and not (codes % 1).any()
    if not (are_few or are_ranks(known)):
        return None
    if measured.name in PROPERTIES or measured.summable:
        if states_unit(table, target) or (are_few and (codes[0] > 1 or codes[-1] > 2 * len(codes))):
            return None
    elif target.unit and units.named_in(target.unit):
        return None
    finding = (
        f"'{target.name}' in {table.name} holds only the numbers "
        f"{listing((f'{code:g}' for code in codes), 8)}, as codes or ranks do. geosoc maps "
        "quantities, and no classes: a mean of codes has no meaning."
    )
    return confirmable("quantity", finding, "They are measured quantities.")


def fractions_total(table: Table, column: str, values: Float64) -> tuple[float, Mask] | None:
    """If two other columns make up a whole with this one: their usual sum, and where all are 0."""
    rows = np.flatnonzero(values > 0)[:200]
    some = table.take(rows)
    others: dict[str, Float64] = {}
    for name in (name for name in table.columns if name != column and name not in table.repeated):
        try:
            numbers = some.numbers(name)
        except GeosocError:
            continue
        if np.mean((numbers >= 0) & (numbers <= 1000)) > 0.8 and len(others) < 60:
            others[name] = numbers
    for at, (first, ours) in enumerate(others.items()):
        for second, theirs in list(others.items())[at + 1 :]:
            sums = values[rows] + ours + theirs
            for whole in (100, 1000):
                if len(rows) and np.mean(np.abs(sums - whole) <= 0.05 * whole) > 0.75:
                    parts = np.nan_to_num(table.matrix([first, second]))
                    return whole, (values == 0) & ~parts.any(axis=1)
    return None


def _run_past(values: Float64, target: Target) -> bool:
    """Whether the values' upper tail runs on smoothly past the greatest possible value.

    A sandy soil's clay in g/kg does so when it is read as percent. Values from 1.03 to 1.5 times
    the limit count: rounding errors lie nearer to the limit, and codes such as 999 further from it.
    """
    below, _, beyond = np.histogram(values / target.valid[1], [0.8, 1, 1.03, 1.5])[0]
    return bool(max(2, len(values) / 200) <= beyond <= below)


def _factor_between(low: Float64, high: Float64) -> int:
    """10 or 100, if two groups of logarithms lie that far apart and hardly overlap; else 0."""
    if min(len(low), len(high)) < _FEW:
        return 0
    gap = float(np.median(high) - np.median(low))
    ranks = stats.rankdata(np.concatenate([high, low]))[: len(high)]
    # The Mann–Whitney U / (n₁n₂): the probability that a row of the high group exceeds a low one.
    separation = (ranks.mean() - (len(high) + 1) / 2) / len(low)
    is_near = round(gap) in (1, 2) and abs(gap - round(gap)) <= np.log10(_NEAR_TENFOLD)
    return 10 ** round(gap) if is_near and separation >= 0.93 else 0


def _two_modes(logarithms: Float64) -> tuple[float, int] | None:
    """The threshold and the factor between two modes of values, if they are 10 or 100 times apart.

    A mixture of two normal distributions, with one SD and with means 1 or 2 apart, is fitted to the
    base-10 logarithms by the EM algorithm. The threshold is where both components are equally
    probable. The values must have a dip there. The mixture's log-likelihood must exceed that of one
    normal distribution by 3, and that of one skew-normal distribution by 2.
    """
    some = (
        np.quantile(logarithms, np.linspace(0, 1, 2000)) if len(logarithms) > 2000 else logarithms
    )
    if np.ptp(some) < 0.7:
        return None
    for step in (1, 2):
        for share in (0.1, 0.5, 0.9):
            centre, sd = some.mean() - share * step, 0.25
            for _ in range(40):
                parts = np.exp(-0.5 * ((some - centre - [[0], [step]]) / sd) ** 2) / sd
                parts = parts * [[1 - share], [share]] + 1e-300
                high = parts[1] / parts.sum(axis=0)
                share, centre = float(high.mean()), float(np.mean(some - high * step))
                residuals = some - centre
                variance = np.mean((1 - high) * residuals**2 + high * (residuals - step) ** 2)
                sd = max(float(np.sqrt(variance)), 0.02)
            if sd > 0.33 * step or min(share, 1 - share) * len(some) < _FEW - 0.5:
                continue
            middle = centre + step / 2 + sd**2 / step * np.log((1 - share) / share)
            nearby = np.mean(np.abs(some - [[middle], [centre], [centre + step]]) < 0.15, axis=1)
            log_likelihood = np.log(parts.sum(axis=0) / np.sqrt(2 * np.pi)).sum()
            if (
                nearby[0] > 0.7 * nearby[1:].min()
                or log_likelihood < stats.norm.logpdf(some, some.mean(), some.std()).sum() + 3
            ):
                continue
            gap = np.median(some[some > middle]) - np.median(some[some <= middle])
            # With no column to show them, the groups must be very nearly a step apart.
            if abs(gap - step) > np.log10(1.6):
                continue
            if log_likelihood > stats.skewnorm.logpdf(some, *stats.skewnorm.fit(some)).sum() + 2:
                return float(middle), 10**step
    return None


def _groups_question(
    values: Float64, is_high: Mask, factor: int, sides: list[list[str]], where: str, target: Target
) -> Question | None:
    measured, size = target.property, target.property.scale(target.unit)
    mean, alike = map(
        float, np.nanmean([values, np.where(is_high, values / factor, values)], axis=1)
    )
    if not matters(alike, mean):
        return None
    choices: list[Answer] = []
    for conditions, ratio, which in zip(sides, (factor, 1 / factor), ("low", "high"), strict=True):
        for unit in (unit for unit, own in measured.units.items() if np.isclose(own, size * ratio)):
            given = answer(
                f"The {which} ones are in {unit}.", row_unit=[f"{c}:{unit}" for c in conditions]
            )
            blank = replace(given, options={}, blanks={"row_unit": f"COLUMN=VALUE:{unit}"})
            choices.append(given if conditions else blank)
    if not choices:
        return None
    low, high = (np.nanmedian(values[side]) for side in (~is_high, is_high))
    finding = (
        f"The values of '{target.name}' fall into two groups, as if they were in two units. The "
        f"median is {high:.3g} for the {np.sum(is_high):,} samples {where}, and {low:.3g} for the "
        f"other {np.sum(~is_high):,}."
    )
    confirmation = f"All are in {target.unit}, and the soils differ, as organic soils do."
    return confirmable("unit", finding, confirmation, *choices, stake=relative_change(alike, mean))
