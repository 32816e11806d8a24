"""A survey's rows as cores and their layers.

The three layouts of a survey all become this: a row for each core, a row for each layer, or a
table of cores and a table of layers.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from geosoc.core.arrays import Index, Mask, Texts
from geosoc.core.depth import Depth, depth_text
from geosoc.core.errors import GeosocError, counted, listing
from geosoc.core.feedback import caveat, note
from geosoc.core.questions import Answer, Question, answer, ask
from geosoc.core.reasons import Reason
from geosoc.core.target import Target
from geosoc.io.tables import Table
from geosoc.io.tables.cells import label_key
from geosoc.options.samples import SampleOptions
from geosoc.samples.depths import (
    CM_PER_UNIT,
    HorizonDepths,
    continued,
    depth_columns,
    read_depths,
    unit_column,
)
from geosoc.samples.groups import alone_where, extents, firsts, numbered
from geosoc.samples.left_out import either, first_problem, has_code
from geosoc.samples.points import Points
from geosoc.samples.row_declarations import row_units
from geosoc.samples.selection import UNSELECTED, continued_labels

REPEATED = Reason("repeated-row", "it repeats an earlier row")
_REPEATED_SITE = Reason("repeated-site", "it repeats an earlier site")
_NO_SITE = Reason("no-site", "no site has its id")
_NO_HORIZONS = Reason("no-horizons", "no horizon has the site's id")
_CONFLICTING = Reason("conflicting-coordinates", "the profile's rows give different coordinates")

#: Conventional headers of the columns that name sites, and of those that name cores.
SITE_HEADERS = (
    *("siteid", "site", "sitename", "sitecode", "pointid", "point", "plotid", "plot"),
    *("locationid", "pitid", "pit"),
)
_CORE_HEADERS = ("profileid", "profid", "profile", "pedonid", "pedonkey", "pedon", "sourceid")
#: Two tables may each number their rows under these headers, so these never join tables.
_ROW_HEADERS = ("id", "sampleid", "coreid", "sample", "name", "code")
_MOST_AMBIGUOUS_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Profiles:
    """Cores and their layers, with the rows that they were read from.

    Attributes
    ----------
    cores, points
        One row for each core. ``points.problems`` says why a core is unusable.
    layers, depths
        One row for each layer. ``depths.problems`` says why a layer is unusable.
    core
        For each layer, the position of its core, or -1 if it has none.
    depth
        The interval that the samples are to describe.
    id
        The columns of ``cores`` that name each core, if they are known.
    roles
        What each column that was read gave.
    """

    cores: Table
    points: Points
    layers: Table
    depths: HorizonDepths
    core: Index
    depth: Depth | None
    id: tuple[str, ...] = ()
    in_one_table: bool = True
    roles: dict[str, str] = field(default_factory=dict)
    _keys: dict[str, Texts] = field(default_factory=dict)

    @property
    def has_horizons(self) -> bool:
        """False if each core is its own and only layer."""
        return self.layers is not self.cores

    @property
    def columns(self) -> list[str]:
        """The headers of both tables."""
        return list(dict.fromkeys([*self.cores.columns, *self.layers.columns]))

    @property
    def usable(self) -> Mask:
        """The layers that have depths and a usable core."""
        return np.asarray((self.depths.problems == "") & (self.points.problems[self.core] == ""))

    @property
    def copies(self) -> Index:
        """How often each core is written out whole."""
        if not self.in_one_table:
            names = numbered(ids(self.cores, self.id))
            return np.bincount(names)[names]
        is_new = ~has_code(self.depths.problems, "repeated-row")
        distinct = np.bincount(self.core, is_new).astype(np.intp)
        return np.bincount(self.core) // np.maximum(distinct, 1)

    def keys(self, name: str) -> Texts:
        """Each core's key in a column of names, or ''."""
        if name not in self._keys:
            table, column, rows = self.by_core(name)
            self._keys[name] = ids(table, [column])[rows]
        return self._keys[name]

    def by_layer(self, name: str, option: str | None = None) -> tuple[Table, str, Index]:
        """The table that has a column, its name there, and that table's row for each layer."""
        if self.layers.has(name) or not self.cores.has(name):
            return self.layers, self.layers.column(name, option), np.arange(len(self.layers))
        return self.cores, self.cores.column(name, option), self.core

    def by_core(self, name: str, option: str | None = None) -> tuple[Table, str, Index]:
        """As :meth:`by_layer`, with a row for each core: its own row, or else its first layer's."""
        if self.cores.has(name) or not self.layers.has(name):
            return self.cores, self.cores.column(name, option), np.arange(len(self.cores))
        rows = np.zeros(len(self.cores), np.intp)
        joined = np.flatnonzero(self.core >= 0)[::-1]
        rows[self.core[joined]] = joined
        return self.layers, self.layers.column(name, option), rows


def no_usable_horizon(target: Target) -> Reason:
    """The reason for a core in which no horizon has both depths and a value."""
    return Reason("no-usable-horizon", f"no horizon has usable depths and {target.property.label}")


def naming_columns(table: Table, id: Sequence[str] = ()) -> tuple[str, ...]:
    """The columns of ``--id``, or else the conventional id column with the most names."""
    if id:
        return tuple(table.column(name, "`--id`") for name in id)
    found = conventional(table, (*_CORE_HEADERS, *SITE_HEADERS, *_ROW_HEADERS))
    return tuple(sorted(found, key=lambda column: -len(table.distinct(column)[1]))[:1])


def profile_columns(table: Table, options: SampleOptions) -> list[str]:
    """The columns that name profiles and sites: by the options, or by conventional headers."""
    visible = table.without_columns(options.ignore_column)
    given = [name for name in (*options.id, *options.site) if table.has(name)]
    return [
        *given,
        *conventional(visible, SITE_HEADERS if options.id else _CORE_HEADERS + SITE_HEADERS),
    ]


def conventional(table: Table, headers: Sequence[str]) -> list[str]:
    """The columns that have one of these headers."""
    found = (column for name in headers for column in table.matches(name))
    return list(dict.fromkeys(column for column in found if column not in table.repeated))


def written_names(table: Table, columns: Sequence[str]) -> Texts:
    """What the user calls each row, such as "P7" or "north/P7"; '' without such columns."""
    names = table.text(columns[0]) if columns else np.full(len(table), "", object)
    for column in columns[1:]:
        names = names + "/" + table.text(column)
    return names


def ids(table: Table, columns: Sequence[str], depths: HorizonDepths | None = None) -> Texts:
    """One key for each row, or ''. With ``depths``, blank cells continue a profile."""
    keys, is_named = np.full(len(table), "", object), np.zeros(len(table), bool)
    for column in columns:
        which, labels = pd.factorize(table.labels(column))
        part = np.array([label_key(label) for label in labels], dtype=object)[which]
        part = part if depths is None else part[continued(part == "", depths)]
        keys, is_named = keys + "\n" + part, is_named | (part != "")
    return np.where(is_named, keys, "")


def read_profiles(
    tables: Sequence[Table], all_cores: Table, points: Points, options: SampleOptions
) -> Profiles:
    """Read one table, or one of cores and one of layers. ``--where`` kept them of ``all_cores``."""
    table, *others = tables
    columns = depth_columns(tables[-1], options)
    if columns is None:
        if others or options.ends_on_rock in (True, "all") or options.depth_unit:
            apart = f" If it has no depths, give it first, and {table.name} as `--coordinates`."
            raise GeosocError(
                f"{tables[-1].name} has no depth columns of a usual name among "
                f"{listing(tables[-1].columns, 20)}. Name them with `--top` and `--bottom`."
                + (apart if others else "")
            )
        return _single(table, points, options)
    by_row, declaring = _depth_units(tables[-1], options)
    depths = read_depths(tables[-1], columns, options.depth_unit, options.target, by_row)
    depth = options.interval or _only_interval(tables[-1], depths)
    if others:
        profiles = _joined(table, points, others[0], all_cores, depths, depth, options)
    else:
        profiles = _grouped(table, points, depths, depth, options)
    repeats = pd.Series(numbered(profiles.core, *tables[-1].cells.values())).duplicated()
    problems = either(profiles.depths.problems, first_problem((repeats.to_numpy(), REPEATED)))
    roles = dict.fromkeys(declaring, "unit of depths") | dict.fromkeys(profiles.id, "id")
    roles |= (
        {columns[0]: "depth"}
        if len(set(columns)) == 1
        else {columns[0]: "top", columns[1]: "bottom"}
    )
    return replace(profiles, depths=profiles.depths._replace(problems=problems), roles=roles)


def _depth_units(table: Table, options: SampleOptions) -> tuple[Texts, list[str]]:
    """The unit of each row's depths by ``--row-unit`` or '', and the columns of such units."""
    found, columns = np.full(len(table), "", object), []
    for given in row_units(options, "depths", CM_PER_UNIT):
        columns.append(name := table.column(given.condition.column, "`--row-unit`"))
        found[given.condition.met_by(continued_labels(table, name, options), table)] = given.unit
    if count := int(np.sum(found != "")):
        text = f"As declared, the depths of {counted(count, 'row')} have a unit of their own."
        caveat("units-converted", "depth", text)
    return found, [*columns, *filter(None, [unit_column(table)])]


def _single(table: Table, points: Points, options: SampleOptions) -> Profiles:
    """One table with a row for each core."""
    id, depth = tuple(table.column(name, "`--id`") for name in options.id), options.interval
    top, bottom = (np.full(len(table), end) for end in depth or (np.nan, np.nan))
    blank = np.full(len(table), "", dtype=object)
    depths = HorizonDepths(top, bottom, blank, blank, np.zeros(len(table), bool))
    roles = dict.fromkeys(id, "id")
    return Profiles(table, points, table, depths, np.arange(len(table)), depth, id, roles=roles)


def _only_interval(table: Table, depths: HorizonDepths) -> Depth:
    usable = depths.problems == ""
    found = np.unique(np.column_stack([depths.top, depths.bottom])[usable], axis=0).tolist()
    if len(found) > 1:
        text = (
            f"The rows of {table.name} come from different depths "
            f"({listing((f'{top:g}–{bottom:g}' for top, bottom in found), 4)})."
        )
        usual = found[0][0], max(found[0][1], min(30, found[-1][1]))
        choices = (
            answer("Harmonise them to this depth.", depth=depth_text(usual)),
            Answer("Harmonise them to another.", blanks={"depth": "TOP-BOTTOM"}),
        )
        ask(Question("which-depth", text, choices))
        return usual
    return found[0][0], found[0][1]


def _grouped(
    table: Table, points: Points, depths: HorizonDepths, depth: Depth, options: SampleOptions
) -> Profiles:
    """One table with a row for each layer."""
    visible = table.without_columns(options.ignore_column)
    id = naming_columns(table, options.id) if options.id else ()
    id = id or tuple(conventional(visible, _CORE_HEADERS)[:1])
    sites = [table.column(name, "`--site`") for name in options.site]
    sites = sites or conventional(visible, SITE_HEADERS)
    if not (id or sites):
        rows = conventional(visible, _ROW_HEADERS[:3])
        sites = [name for name in rows if 2 * len(table.distinct(name)[1]) <= len(table)]
    core = _core_numbers(table, points, depths, [*id, *sites], is_named=bool(id))
    # A core is known by its first row that has coordinates, good ones if possible.
    order = np.lexsort((np.isnan(points.x), points.problems != "", core))
    heads = order[firsts(core[order])]
    scattered = extents(points.metres(), core) > points.tolerance
    apart = first_problem((scattered, _CONFLICTING))
    problems = either(points.problems[heads], apart)
    located = Points(points.x[heads], points.y[heads], points.crs, problems)
    return Profiles(table.take(heads), located, table, depths, core, depth, id)


def _core_numbers(
    table: Table, points: Points, depths: HorizonDepths, columns: Sequence[str], is_named: bool
) -> Index:
    """Number the cores by the names in ``columns``, and by their places."""
    names = ids(table, columns, depths)
    unplaced = np.isnan(points.x)
    is_blank = (points.problems == "") | has_code(points.problems, "no-coordinates")
    above = continued(unplaced & is_blank, depths)
    place = numbered(points.x, points.y)[above]
    core = numbered(names, np.where(names == "", alone_where(place, unplaced)[above], -1))
    # One name at several places is several cores, if they each start from the top.
    at_top = depths.top == pd.Series(depths.top).groupby(core).transform("min").to_numpy()
    places = pd.DataFrame({"all": place, "tops": np.where(at_top, place, np.nan)})
    counts = places[~unplaced[above]].groupby(core[~unplaced[above]]).nunique()
    counts = counts.reindex(range(core.max() + 1), fill_value=0)
    # Without an id, a name whose rows lie far apart is the name of a field.
    telling = np.where((at_top | (not is_named))[:, None], points.metres(), np.nan)
    far = extents(telling, core) > points.tolerance
    several = (2 * counts["tops"] > counts["all"]).to_numpy() | far
    core = numbered(core, np.where(several[core], place, -1))
    if is_named:
        return core
    # Without an id, samples of one place and one depth are cores of their own.
    layers = pd.Series(numbered(depths.top, depths.bottom)).groupby(core).transform("nunique")
    return numbered(core, np.where(layers == 1, numbered(*table.cells.values()), -1))


def _joined(
    cores: Table,
    points: Points,
    layers: Table,
    all_cores: Table,
    depths: HorizonDepths,
    depth: Depth,
    options: SampleOptions,
) -> Profiles:
    """A table of cores and a table of layers."""
    for name in options.id:
        layers.column(name, "`--id`")
    id = naming_columns(cores, options.id) if options.id else _shared_id(cores, layers)
    id = _telling_apart(id, cores, points, layers, depths)
    names, owners = ids(cores, id), ids(layers, id, depths)
    heads = firsts(numbered(names))
    found = pd.Index(names[heads], object).get_indexer(pd.Index(owners, object))
    core = np.where((found < 0) | (owners == ""), -1, heads[found])
    if (core < 0).all():
        theirs, ours = (dict.fromkeys(written_names(table, id)) for table in (layers, cores))
        raise GeosocError(
            f"No {listing(map(repr, options.id or id))} of {layers.name} ({listing(theirs, 3)}) "
            f"is among those of {cores.name} ({listing(ours, 3)}). Check `--id`."
        )
    ambiguous = _scattered(names, points, points.tolerance)
    problems = first_problem(
        (names == "", Reason("no-id", "the site has no id")),
        (points.problems != "", points.problems),
        (ambiguous, Reason("ambiguous-id", "several sites share its id")),
        (pd.Series(names).duplicated().to_numpy(), _REPEATED_SITE),
        (~np.isin(np.arange(len(cores)), core), _NO_HORIZONS),
    )
    known = names if len(all_cores) == len(cores) else ids(all_cores, id)
    elsewhere = pd.Series(owners).isin(known).to_numpy()
    orphans = first_problem(((core < 0) & elsewhere, UNSELECTED), (core < 0, _NO_SITE))
    written = np.where(core < 0, written_names(layers, id), depths.written)
    depths = depths._replace(problems=either(orphans, depths.problems), written=written)
    points = points._replace(problems=problems)
    return Profiles(cores, points, layers, depths, core, depth, id, in_one_table=False)


def _shared_id(cores: Table, layers: Table) -> tuple[str, ...]:
    """The first column of a conventional header that both tables have."""
    found = [name for name in _CORE_HEADERS + SITE_HEADERS if cores.has(name) and layers.has(name)]
    if not found:
        common = [column for column in cores.columns if layers.has(column)]
        raise GeosocError(
            f"Name the column that joins {layers.name} to {cores.name} with `--id`. The columns "
            f"that they share are: {listing(common) or 'none'}."
        )
    return (cores.column(found[0]),)


def _telling_apart(
    id: tuple[str, ...], cores: Table, points: Points, layers: Table, depths: HorizonDepths
) -> tuple[str, ...]:
    """The id, with the further column that it needs where it starts again in each survey."""
    names = ids(cores, id)
    ambiguous = _scattered(names, points, 0)
    if not ambiguous.any():
        return id
    joining = pd.Series(ids(layers, id, depths)).isin(names).sum()
    for column in (c for c in cores.columns if c not in id and layers.has(c)):
        longer = ids(cores, [column, *id])
        joined = pd.Series(ids(layers, [column, *id], depths)).isin(longer).sum()
        if 2 * _scattered(longer, points, 0).sum() < ambiguous.sum() and joined > 0.9 * joining:
            words = " ".join(f'`--id "{name}"`' for name in (column, *id))
            note(f"{listing(map(repr, id))} repeats, so the tables are joined as by {words}.")
            return column, *id
    ambiguous = _scattered(names, points, points.tolerance)
    if ambiguous.sum() > max(3, _MOST_AMBIGUOUS_SHARE * len(cores)):
        raise GeosocError(
            f"{ambiguous.sum():,} of the {len(cores):,} sites of {cores.name} share their "
            f"{listing(map(repr, id))} with a site at another place. Add the column that tells "
            "them apart, such as the survey, to both tables, and repeat `--id` for it."
        )
    return id


def _scattered(names: Texts, points: Points, metres: float) -> Mask:
    """The rows whose name is shared by rows that spread over more than ``metres``."""
    group = numbered(names)
    return np.asarray((extents(points.metres(), group) > metres)[group] & (names != ""))
