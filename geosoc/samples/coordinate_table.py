"""``--coordinates``: the sites' places from a second table, such as a GPS receiver's."""

from dataclasses import replace

import numpy as np
import pandas as pd

from geosoc.core.errors import GeosocError, counted, listing
from geosoc.core.feedback import caveat
from geosoc.io.tables import Table, read_table
from geosoc.options.samples import SampleOptions
from geosoc.samples.groups import numbered
from geosoc.samples.points import has_points
from geosoc.samples.profiles import ids, shared_id, written_names


def with_coordinates(samples: Table, options: SampleOptions) -> Table:
    """The samples with the columns that only the table of coordinates has, as by a left join."""
    assert options.coordinates is not None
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
    given = (names for names in (options.id, options.site) if names and places.has(*names))
    key = next(given, None) or shared_id(samples, places, "`--site`")
    rows = _rows_of(samples, places, tuple(key))
    added = [name for name in places.columns if not samples.has(name)]
    return replace(
        samples,
        cells={**samples.cells, **{name: _cells(places, name, rows, samples) for name in added}},
        geometry=None
        if places.geometry is None
        else places.geometry.reset_index(drop=True).reindex(rows),
        units=places.units | samples.units,
        repeated=samples.repeated | (places.repeated & {*added}),
    )


def _rows_of(samples: Table, places: Table, key: tuple[str, ...]) -> np.ndarray:
    """Each sample's row in the table of coordinates, or -1."""
    wanted, names, columns = ids(samples, key), ids(places, key), listing(map(repr, key))
    shapes = [] if places.geometry is None else [places.geometry.to_wkb().to_numpy()]
    content = pd.Series(numbered(*places.cells.values(), *shapes))
    distinct = pd.Series(np.arange(len(places)), names)[(names != "") & ~content.duplicated().array]
    distinct = distinct[distinct.index.isin(wanted)]
    if len(repeated := distinct[distinct.index.duplicated()]):
        raise GeosocError(
            f"{places.name} has several different rows for the same {columns}: "
            f"{listing(dict.fromkeys(written_names(places, key)[repeated]), 3)}. Keep one row for "
            "each site, or repeat `--site` for the column that tells them apart."
        )
    if distinct.empty:
        ours, theirs = (dict.fromkeys(written_names(table, key)) for table in (samples, places))
        raise GeosocError(
            f"No {columns} of {samples.name} ({listing(ours, 3)}) is among those of "
            f"{places.name} ({listing(theirs, 3)}). Check `--site`."
        )
    rows: np.ndarray = distinct.reindex(wanted, fill_value=-1).to_numpy()
    if absent := dict.fromkeys(written_names(samples, key)[(rows < 0) & (wanted != "")]):
        caveat(
            "not-in-coordinates",
            "samples",
            f"{places.name} lacks {counted(len(absent), 'site')} of {samples.name}, so their "
            f"places are unknown: {listing(absent, 6)}.",
        )
    return rows


def _cells(places: Table, name: str, rows: np.ndarray, samples: Table) -> np.ndarray:
    """A column for these rows. Numbers are read first if the two files' decimal marks differ."""
    cells = places.cells[name]
    if places.decimal != samples.decimal and name not in places.repeated:
        numbers = places.numbers(name)
        cells = np.where(np.isfinite(numbers), numbers.astype(object), cells)
    return np.append(cells, "" if cells.dtype == object else np.nan)[rows]
