"""``--coordinates``: the sites' places from a second table, such as a GPS receiver's."""

from dataclasses import replace

import numpy as np
import pandas as pd

from geosoc.core.arrays import Index
from geosoc.core.errors import GeosocError, counted, listing
from geosoc.core.feedback import caveat
from geosoc.io.tables import Table, read_table
from geosoc.options.samples import SampleOptions
from geosoc.samples.dates import DATE_HEADERS
from geosoc.samples.groups import numbered
from geosoc.samples.points import has_points
from geosoc.samples.profiles import SITE_HEADERS, conventional, ids, naming_columns, written_names
from geosoc.samples.retyped_ids import retyped_positions

_Key = tuple[str, ...]


def with_coordinates(samples: Table, options: SampleOptions) -> Table:
    """The samples with the columns that only the table of coordinates has, as by a left join.

    Its dates stay behind, since they may tell when a point was marked, and not when it was sampled.
    """
    if options.coordinates is None or samples.placed_by:
        return samples
    if has_points(samples, options.x, options.y):
        raise GeosocError(
            f"{samples.name} has coordinates of its own. Delete them, or leave out `--coordinates`."
        )
    places = read_table(
        options.coordinates,
        options.coordinates_sheet,
        decimal=options.decimal,
        suits=lambda table: has_points(table, options.x, options.y),
        sheet_option="`--coordinates-sheet`",
    )
    if not has_points(places, options.x, options.y):
        raise GeosocError(
            f"{places.name} has no coordinates that geosoc knows among "
            f"{listing(places.columns, 20)}. Name their columns with `--x` and `--y`."
        )
    ours, theirs = _keys(samples, places, options)
    rows = _rows_of(samples, ours, places, theirs)
    behind = {*theirs, *conventional(places, DATE_HEADERS)}
    added = [name for name in places.columns if not (samples.has(name) or name in behind)]
    shapes = places.geometry
    return replace(
        samples,
        cells={**samples.cells, **{name: _cells(places, name, rows, samples) for name in added}},
        geometry=None if shapes is None else shapes.reset_index(drop=True).reindex(rows),
        units=places.units | samples.units,
        repeated=samples.repeated | (places.repeated & {*added}),
        placed_by=places.name,
    )


def _keys(samples: Table, places: Table, options: SampleOptions) -> tuple[_Key, _Key]:
    """The columns that name the sites in each table.

    A GPS file calls its column "name". Plain numbers there may be the receiver's own, so they join
    only under the samples' header.
    """
    given = [tuple(names) for names in (options.id, options.site) if names]
    usual = [(name,) for name in (*naming_columns(samples), *conventional(samples, SITE_HEADERS))]
    keys = [key for key in given or usual if samples.has(*key)]
    if shared := next((key for key in keys if places.has(*key)), None):
        return shared, tuple(map(places.column, shared))
    named = conventional(places, (*SITE_HEADERS, "name"))
    if keys and len(keys[-1]) == len(named) == 1 and not places.is_numeric(named[0]):
        return keys[-1], (named[0],)
    for name in (*options.id, *options.site):
        samples.column(name, "`--site`")
    lacking = f"no column {listing(map(repr, keys[-1]))}" if keys else "no column of usual names"
    raise GeosocError(
        f"{places.name} has {lacking} that joins it to {samples.name}. Its columns are "
        f"{listing(places.columns, 20)}. Give the sites' names the same header in both tables, and "
        "name it with `--site`."
    )


def _rows_of(samples: Table, ours: _Key, places: Table, theirs: _Key) -> Index:
    """Each sample's row in the table of coordinates, or -1. Ids may have been retyped."""
    wanted, names = ids(samples, ours), ids(places, theirs)
    shapes = [] if places.geometry is None else [places.geometry.to_wkb().to_numpy()]
    content = pd.Series(numbered(*places.cells.values(), *shapes))
    kept = np.flatnonzero((names != "") & ~content.duplicated().to_numpy())
    which, distinct = pd.factorize(wanted)
    known = pd.Series(kept, names[kept])
    first = known[~known.index.duplicated()]
    found = retyped_positions(first.index.to_numpy(object), distinct)
    rows: Index = np.append(first.to_numpy(), -1)[found][which]
    if (rows < 0).all():
        own, other = (
            dict.fromkeys(written_names(*pair)) for pair in ((samples, ours), (places, theirs))
        )
        raise GeosocError(
            f"No {listing(map(repr, ours))} of {samples.name} ({listing(own, 3)}) is among those "
            f"of {places.name} ({listing(other, 3)}). Check `--site`."
        )
    repeated = known[known.index.duplicated() & known.index.isin(names[rows[rows >= 0]])]
    if len(repeated):
        raise GeosocError(
            f"{places.name} has several different rows for the same {listing(map(repr, theirs))}: "
            f"{listing(dict.fromkeys(written_names(places, theirs)[repeated]), 3)}. Keep one row "
            "for each site, or repeat `--site` for the column that tells them apart."
        )
    if absent := dict.fromkeys(written_names(samples, ours)[(rows < 0) & (wanted != "")]):
        caveat(
            "not-in-coordinates",
            "samples",
            f"{places.name} lacks {counted(len(absent), 'site')} of {samples.name}, so their "
            f"places are unknown: {listing(absent, 6)}.",
        )
    return rows


def _cells(places: Table, name: str, rows: Index, samples: Table) -> np.ndarray:
    """A column for these rows. Numbers are read first if the two files' decimal marks differ."""
    cells = places.cells[name]
    if places.decimal != samples.decimal and name not in places.repeated:
        numbers = places.numbers(name)
        cells = np.where(np.isfinite(numbers), numbers.astype(object), cells)
    return np.append(cells, "" if cells.dtype == object else np.nan)[rows]
