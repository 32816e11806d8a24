"""The campaigns that ``change`` is given, each read as a survey."""

import glob
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, groupby
from pathlib import Path

import numpy as np
import pandas as pd

from geosoc.commands.change.options import ChangeOptions
from geosoc.core.errors import GeosocError, counted, listing
from geosoc.core.feedback import caveat
from geosoc.core.questions import Answer, Question, answer, ask, asking
from geosoc.io.tables import Table, TableSource
from geosoc.io.tables.cells import folded, is_date, label_key, readings
from geosoc.monitoring.design import natural_order
from geosoc.monitoring.fieldwork import Campaign, campaign_title, naming
from geosoc.options.samples import SampleOptions
from geosoc.samples.dates import DATE_HEADERS, date_readings, seasons
from geosoc.samples.factors import refuse_blank_columns
from geosoc.samples.profiles import conventional
from geosoc.samples.purpose import Purpose
from geosoc.samples.reading import read_survey, read_tables
from geosoc.samples.selection import Condition, conditions_of, continued_labels, select_rows
from geosoc.samples.survey import Survey

#: A gap of this many years (three months) between dates starts a new campaign.
_GAP_YEARS = 0.25
_MOST_CAMPAIGNS = 100
#: Conventional names of two campaigns, in their order.
_ORDERED = (("before", "after"), ("pre", "post"))


@dataclass(frozen=True, eq=False)
class _Part:
    """The rows of some tables that are one campaign."""

    name: str
    source: tuple[TableSource, TableSource | None]
    tables: list[Table]
    only: list[list[Condition]]


def read_campaigns(
    options: ChangeOptions, purpose: Purpose, has_own_filters: bool
) -> list[Campaign]:
    """Read each campaign, and then each one's control sites. Call it within ``asking``.

    ``has_own_filters`` says that the command has ``--before-where`` and ``--after-where``.
    """
    reading = options.part(SampleOptions)
    sources = [s for s in (options.before, options.after, *options.later) if s is not None]
    parts = _parts(sources, options, reading)
    controls = _parts(options.control, options, reading) if options.control else []
    if options.control and len(controls) != len(parts):
        raise GeosocError(
            f"`--control` gives {counted(len(controls), 'campaign')} for the project's "
            f"{len(parts)}. Put the control sites in the project's tables, and name them with "
            "`--control-where`."
        )
    if options.control_where:
        marked = [Condition.read(text, "`--control-where`") for text in options.control_where]
        if any(one.sign != "=" or one.column != marked[0].column for one in marked):
            raise GeosocError("`--control-where` must be like treatment=control, with one column.")
        controls = [replace(part, only=[*part.only, marked]) for part in parts]
        others = [one._replace(sign="!=") for one in marked]
        parts = [replace(part, only=[*part.only, others]) for part in parts]
    found, rows = [], []
    for is_control, some in ((False, parts), (True, controls)):
        own = replace(purpose, planned=False, lacks_areas=False) if is_control else purpose
        for number, part in enumerate(some):
            table, *horizons = part.tables
            given = replace(reading, horizons=next(iter(horizons), None))
            stack = None if is_control else options.stack
            with naming(campaign_title(part.name, is_control)), asking() as gathered:
                known = len(gathered)
                survey = read_survey(
                    table, given, stack, replace(own, only=part.only, is_campaign=len(parts) > 1)
                )
                if has_own_filters and len(sources) == len(parts) == 2 and not is_control:
                    gathered[known:] = (_for_one_table(one, number) for one in gathered[known:])
            found.append(Campaign(number, part.name, survey, is_control))
            rows.append((is_control, part.source[-1] if horizons else part.source[0], survey))
    if len(parts) < 2:
        raise GeosocError(
            f"{parts[0].tables[0].name} is one campaign. Give a table for each campaign, or name "
            "the column that tells them apart with `--campaign`."
        )
    _refuse_same_rows(rows)
    refuse_blank_columns([campaign.survey for campaign in found], reading)
    return found


def _for_one_table(question: Question, number: int) -> Question:
    """The question, with answers that pick one campaign's rows from that table alone."""
    name = ("before_where", "after_where")[number]
    choices = (
        replace(one, options={name: one.options["where"]}) if "where" in one.options else one
        for one in question.choices
    )
    return replace(question, choices=tuple(choices)) if question.code == "campaigns" else question


def _parts(
    sources: Sequence[TableSource], options: ChangeOptions, reading: SampleOptions
) -> list[_Part]:
    """The campaigns of some tables, in the order of time."""
    later = options.horizons if options.after_horizons is None else options.after_horizons
    wheres = [options.before_where, *[options.after_where] * (len(sources) - 1)]
    stems = [Path(s).stem if isinstance(s, str | os.PathLike) else "" for s in sources]
    parts = []
    for number, (source, where) in enumerate(zip(sources, wheres, strict=True)):
        horizons = later if number else options.horizons
        only = conditions_of(where)
        name = ("before", "after")[number] if len(sources) == 2 else f"campaign {number + 1}"
        name = stems[number] if all(stems) and len(set(stems)) == len(stems) else name
        name = only[0].value if len(only) == 1 and only[0].sign == "=" else name
        tables = read_tables(source, replace(reading, horizons=horizons))
        parts.append(_Part(name, (source, horizons), tables, [only]))
    if len(parts) == 2 and _is_same(*(part.source[0] for part in parts)):
        # A table that is given twice, with nothing to tell its rows apart, holds both campaigns.
        is_whole = not any(wheres) and options.after_horizons is None
        if options.campaign or is_whole:
            del parts[1]
    column = options.campaign
    if column is None and len(parts) == 1:
        column = campaign_column(parts[0].tables)
    if column is None:
        return parts
    split = [one for part in parts for one in _split(part, column, options, reading)]
    if len({label_key(part.name) for part in split}) < len(split):
        raise GeosocError(
            f"Several tables hold the same campaign of '{column}'. Join them into one."
        )
    return split


def campaign_column(tables: Sequence[Table]) -> str | None:
    """A column of several years or campaigns, under a conventional header."""
    for table in tables:
        for name in conventional(table, ("campaign", *DATE_HEADERS)):
            labels = set(table.labels(name)) - {""}
            if len(labels) > 1 and not any(map(is_date, labels)):
                return name
    return None


def _split(part: _Part, name: str, options: ChangeOptions, reading: SampleOptions) -> list[_Part]:
    """A table's campaigns by a column. Dates that lie near each other are one campaign."""
    tables = select_rows(part.tables, reading, part.only)[0]
    table = next((table for table in tables if table.has(name)), tables[0])
    column = table.column(name, "`--campaign`")
    labels = continued_labels(table, column, reading)
    if blank := int(np.sum(labels == "")):
        caveat(
            "blank-campaign",
            "samples",
            f"'{column}' is blank in {counted(blank, 'row')}, which no campaign includes.",
        )
    names = list(dict.fromkeys(labels[labels != ""]))
    if not names:
        raise GeosocError(f"Column '{column}' of {table.name} is blank, so it names no campaign.")
    dates = date_readings(np.array(names, object))[0]
    if any(map(is_date, names)) and np.isfinite(dates).mean() > 0.5:
        _, starts, conditions = seasons(column, dates, _GAP_YEARS)
        years = [start[:4] for start in starts]
        names = years if len(set(years)) == len(years) else starts
        lists = [conditions_of(each) for each in conditions]
    else:
        names = _in_order(names, labels, table, column, options)
        lists = [[Condition(column, "=", glob.escape(label))] for label in names]
    if len(names) > _MOST_CAMPAIGNS:
        raise GeosocError(f"'{column}' gives {len(names):,} campaigns. Check `--campaign`.")
    rounds = _rounds(dict(zip(names, lists, strict=True)), options.campaign_order or "")
    return [replace(part, name=label, only=[*part.only, only]) for label, only in rounds.items()]


def _rounds(kept: dict[str, list[Condition]], order: str) -> dict[str, list[Condition]]:
    """Make one campaign of the neighbours that ``--campaign-order`` joins with a plus sign."""
    groups = [set(_members(text)) for text in order.split(",")]

    def round_of(name: str) -> object:
        return next((at for at, group in enumerate(groups) if label_key(name) in group), name)

    found = {}
    for _, group in groupby(kept, round_of):
        names = list(group)
        # Dates keep only the earliest lower bound and the latest upper bound.
        own = [c for name in names for c in kept[name] if c.sign == "="]
        own += [c for c in kept[names[0]] if c.sign == ">="]
        found["+".join(names)] = own + [c for c in kept[names[-1]] if c.sign == "<"]
    return found


def _members(text: str) -> list[str]:
    return [label_key(name) for name in (text, *text.split("+"))]


def _in_order(
    names: list[str], labels: np.ndarray, table: Table, column: str, options: ChangeOptions
) -> list[str]:
    """The campaigns by ``--campaign-order``, by their numbers, or by their dates."""
    if options.campaign_order:
        wanted = [key for text in options.campaign_order.split(",") for key in _members(text)]
        if unlisted := [name for name in names if label_key(name) not in wanted]:
            raise GeosocError(f"`--campaign-order` lacks {listing(unlisted)} of '{column}'.")
        return sorted(names, key=lambda name: wanted.index(label_key(name)))
    if all(map(readings, names)):
        return sorted(names, key=lambda name: min(readings(name).values()))
    if dated := options.date or next(iter(conventional(table, DATE_HEADERS)), None):
        years = (
            pd.Series(date_readings(table.text(dated), serials=True)[0]).groupby(labels).median()
        )
        if years[names].notna().all() and years[names].is_unique:
            return sorted(names, key=years.__getitem__)
    words = [[word for _, word in natural_order(name)] for name in names]
    is_numbered = all(each == words[0] and each.count("") == 1 for each in words)
    if is_numbered or len(names) < 2:
        return sorted(names, key=natural_order)
    for order in _ORDERED:
        if set(map(folded, names)) == set(order):
            return sorted(names, key=lambda name: order.index(folded(name)))
    text = f"Nothing shows in which order the campaigns of '{column}' came: {listing(names)}."
    choices = [
        answer(f"{each[0]} came first.", campaign_order=",".join(each))
        for each in (names, names[::-1])
    ]
    if len(names) > 2:
        choices.append(Answer("They came in another order.", blanks={"campaign_order": "NAMES"}))
    ask(Question("campaign-order", text, tuple(choices), 2.0))
    return names


def _is_same(first: TableSource | None, second: TableSource | None) -> bool:
    if isinstance(first, str | os.PathLike) and isinstance(second, str | os.PathLike):
        return Path(first).resolve() == Path(second).resolve()
    return first is second


def _refuse_same_rows(read: Sequence[tuple[bool, TableSource | None, Survey]]) -> None:
    """Refuse campaigns that share rows, which would give a change of 0 that nobody measured."""
    for (ours, source, first), (theirs, other, second) in combinations(read, 2):
        if ours != theirs:
            continue
        shared = np.intersect1d(first.layers["row"], second.layers["row"])
        if _is_same(source, other) and len(shared):
            raise GeosocError(
                f"Two campaigns share {counted(len(shared), 'row')} of {first.layer_table.name}, "
                "and rows cannot be compared with themselves. Give the table once, and name the "
                "column that tells its campaigns apart with `--campaign`."
            )
        earlier, later = (one.layers[["value", "density"]] for one in (first, second))
        if earlier.equals(later):
            text = "Two campaigns hold the very same values."
            caveat(
                "equal-campaigns",
                "samples",
                f"{text} If one is a copy of the other, no change was measured.",
            )
