"""The one reader of tables, whatever their format, and the one writer of CSV files."""

import os
import zipfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from geosoc.core import limits
from geosoc.core.errors import GeosocError, listing, suggestion
from geosoc.core.feedback import note
from geosoc.io.sidecars import no_sidecars
from geosoc.io.tables.cells import folded, proven_marks, readings, tidy
from geosoc.io.tables.files import delimited_rows, first_bytes, is_unicode, workbook_rows
from geosoc.io.tables.layout import Row, find_layout
from geosoc.io.tables.packed import UnpackedOnDemand, packed_columns
from geosoc.io.tables.table import Table

TableSource: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Table

_WORKBOOKS = {".xlsx", ".xlsm", ".xls"}
_VECTORS = {
    *(".gpkg", ".shp", ".dbf", ".zip", ".gdb", ".sqlite", ".fgb", ".mif"),
    *(".geojson", ".json", ".geojsonl", ".geojsons", ".kml", ".kmz", ".gml", ".gpx"),
}
_DECIMAL_MARKS = {"point": ".", "comma": ","}
_CELLS_INSPECTED = 20_000
_FORMULA_STARTS = ("=", "+", "-", "@")


def read_table(
    source: TableSource,
    sheet: str | None = None,
    *,
    decimal: str | None = None,
    suits: Callable[[Table], bool] | None = None,
    sheet_option: str = "`--sheet`",
) -> Table:
    """Read a table from delimited text, a workbook, a vector file or a DataFrame.

    Parameters
    ----------
    source
        A file or a (Geo)DataFrame. A ``Table`` is returned as it is.
    sheet
        The sheet of a workbook or the layer of a GeoPackage, needed only if several suit.
    decimal
        "point" or "comma", needed only if the file does not show which it uses.
    suits
        Says whether a table has the wanted columns. It picks the sheet, and the header's row.
    sheet_option
        The option that a message should recommend when several sheets suit.
    """
    if decimal is not None and decimal not in _DECIMAL_MARKS:
        raise GeosocError(f"`--decimal` must be 'point' or 'comma', not '{decimal}'.")
    if isinstance(source, Table):
        return source
    if isinstance(source, pd.DataFrame):
        sheets = {"": _from_frame(source, "the table")}
    else:
        sheets = _read_sheets(Path(source), suits)
    if decimal is not None:
        sheets = {key: replace(t, decimal=_DECIMAL_MARKS[decimal]) for key, t in sheets.items()}
    table = sheets[""] if "" in sheets else _pick(sheets, sheet, suits, f"{source}", sheet_option)
    if not len(table):
        raise GeosocError(f"{table.name} has no data rows. It needs a header and rows below it.")
    return table


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write ``frame`` without its index, so that no spreadsheet runs its text as a formula."""
    safe = frame.rename(columns=_defused)
    for at, dtype in enumerate(safe.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(at, safe.iloc[:, at].astype(object).map(_defused))
    text = safe.to_csv(index=False, lineterminator="\n")
    # Excel takes a file for UTF-8 only if it starts with a byte-order mark.
    Path(path).write_text(text, "ascii" if text.isascii() else "utf-8-sig", newline="")


def _defused(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    cell = cell.replace("\r\n", "\n").replace("\r", "\n")
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA_STARTS) and not readings(cell) else cell


def _read_sheets(path: Path, suits: Callable[[Table], bool] | None) -> dict[str, Table]:
    """Each table in a file by its sheet or layer name; a text file's is named ''."""
    suffix = path.suffix.lower()
    if not (path.is_dir() if suffix == ".gdb" else path.is_file()):
        raise GeosocError(f"There is no file {path}. Give the path of a table.")
    limits.check(path.stat().st_size, limits.TABLE_BYTES, f"bytes in {path}", "Split the table.")
    # A .tab file is MapInfo's, or else text with tabs.
    if suffix in _VECTORS or first_bytes(path).lower().startswith(b"!table"):
        return _read_layers(path)
    if suffix in _WORKBOOKS:
        return {
            sheet: replace(
                _from_rows(rows, f"{path.name} (sheet '{sheet}')", None, suits), set_aside=count
            )
            for sheet, (rows, count) in workbook_rows(path).items()
        }
    rows, separator = delimited_rows(path)
    table = _from_rows(rows, path.name, separator, suits)
    return {"": replace(table, is_unicode=is_unicode(path))}


@no_sidecars()
def _read_layers(path: Path) -> dict[str, Table]:
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    from geosoc.io.vectors import gdal_name, list_layers

    source = gdal_name(path)
    if path.suffix.lower() == ".kmz" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            documents = [name for name in archive.namelist() if name.lower().endswith(".kml")]
        if len(documents) == 1:
            # Opened as a KMZ, a lone document loses the attributes of its schema.
            source = f"/vsizip/{path.absolute().as_posix()}/{documents[0]}"
    try:
        layers = [name for name, _ in list_layers(source) if name != "layer_styles"]
        frames = {k: pyogrio.read_dataframe(source, layer=k, on_invalid="fix") for k in layers}
    except (DataSourceError, DataLayerError, UnicodeDecodeError) as error:
        raise GeosocError(f"{path} cannot be read ({error}). Export it again.") from None
    if path.suffix.lower() == ".gpx":
        # GDAL, and so QGIS, writes attributes to GPX under this prefix.
        frames = {k: f.rename(columns=lambda c: c.removeprefix("ogr_")) for k, f in frames.items()}
    return {
        layer: _from_frame(
            frame, f"{path.name} (layer '{layer}')" if len(frames) > 1 else path.name
        )
        for layer, frame in frames.items()
    }


def _pick(
    sheets: dict[str, Table],
    wanted: str | None,
    suits: Callable[[Table], bool] | None,
    file: str,
    option: str,
) -> Table:
    if wanted is not None:
        for name, table in sheets.items():
            if folded(name) == folded(wanted):
                return table
        raise GeosocError(f"{file} has no sheet or layer '{wanted}'. {suggestion(wanted, sheets)}")
    names = list(sheets)
    for test in (len, suits, _holds_data):
        names = [name for name in names if test and test(sheets[name])] or names
    if not names:
        raise GeosocError(f"{file} holds no table. Export it again.")
    if len(names) > 1:
        raise GeosocError(
            f"{file} has several sheets or layers that could be meant: {listing(names)}. "
            f"Name one with {option}."
        )
    return sheets[names[0]]


def _holds_data(table: Table) -> bool:
    """Tell a table from a sheet of notes."""
    distinct = [name for name in table.columns if name not in table.repeated]
    guessing = replace(table, decimal=".")
    return len(table.columns) > 1 and any(map(guessing.is_numeric, distinct))


def _from_rows(
    rows: list[Row], name: str, separator: str | None, suits: Callable[[Table], bool] | None
) -> Table:
    def is_wanted(header: list[str]) -> bool:
        columns = {column: np.empty(0, object) for column in header if column}
        return suits is not None and suits(Table(name, columns, np.empty(0, np.int64)))

    layout = find_layout(rows, name, is_wanted)
    if layout.summary_rows == 1:
        note(f"The last row of {name} holds totals or means, not data.")
    elif layout.summary_rows:
        note(f"The last {layout.summary_rows} rows of {name} hold totals or means, not data.")
    for row in layout.other_orders:
        note(
            f"Data row {row} of {name} is a header with the columns in another order. The rows "
            "below it are read by that header."
        )
    rows.clear()  # Only the layout holds them now, so that they can be freed.
    shape = len(layout.body), len(layout.header)
    packed = packed_columns(layout.body)
    columns = packed or [*np.array(layout.body, dtype=object).reshape(shape).T]
    cells, repeated = _named(layout.header, columns)
    marks = proven_marks(_some_texts([layout.header, *columns]))
    if separator == "," and marks != {","}:
        marks = {"."}
    return Table(
        name,
        UnpackedOnDemand(cells) if packed else cells,
        np.arange(1, shape[0] + 1),
        decimal=marks.pop() if len(marks) == 1 else None,
        units={c: unit for c, unit in zip(layout.header, layout.units, strict=True) if unit},
        repeated=repeated,
    )


def _some_texts(columns: Sequence[Any]) -> Iterable[str]:
    """The first texts of every column, which are enough to show the file's decimal mark."""
    depth = max(_CELLS_INSPECTED // len(columns), 5)
    return (cell for column in columns for cell in column[:depth] if isinstance(cell, str))


def _from_frame(frame: pd.DataFrame, name: str) -> Table:
    geometry_column = getattr(frame, "active_geometry_name", None)
    geometry = None if geometry_column is None else frame.geometry.reset_index(drop=True)
    columns = [(label, column) for label, column in frame.items() if column.dtype != "geometry"]
    cells, repeated = _named(
        [tidy(str(label)) for label, _ in columns], [_stored(column) for _, column in columns]
    )
    return Table(name, cells, np.arange(1, len(frame) + 1), geometry=geometry, repeated=repeated)


def _stored(column: pd.Series) -> NDArray[Any]:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        return column.to_numpy(copy=True)
    cells = column.astype(object).where(column.notna(), "")
    return np.array(
        [c if type(c) in (int, float) else tidy(str(c)) for c in cells], dtype=object
    ).reshape(len(column))


def _named(
    header: Sequence[str], columns: Iterable[Any]
) -> tuple[dict[str, NDArray[Any]], frozenset[str]]:
    """Columns by name, and the names that head several different ones."""
    cells: dict[str, NDArray[Any]] = {}
    repeated = set()
    for number, (name, column) in enumerate(zip(header, columns, strict=True), 1):
        name = " ".join(name.split())
        if not name and all(cell == "" for cell in column):
            continue
        first = cells.setdefault(name or f"column {number}", column)
        if first is not column and not pd.Series(first[:]).equals(pd.Series(column[:])):
            repeated.add(name)
    return cells, frozenset(repeated)


def column_names(path: Path, sheet: str | None = None) -> list[str]:
    """The columns of one sheet of a file, or else of all its sheets that hold data."""
    sheets = _read_sheets(path, None)
    tables = [table for name, table in sheets.items() if folded(name) == folded(sheet or "")]
    tables = tables or [*filter(_holds_data, sheets.values())] or [*sheets.values()]
    return list(dict.fromkeys(name for table in tables for name in table.columns))
