"""The rows of delimited text files and of workbooks, before any meaning is given to them."""

import codecs
import csv
import io
import re
import warnings
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from geosoc.core.errors import GeosocError
from geosoc.io.tables.cells import tidy
from geosoc.io.tables.layout import Row, is_number
from geosoc.io.tables.packed import compact

_SEPARATORS = "\t;|,"
_LINES_INSPECTED = 40
_LINE = re.compile(r".*\n|.+")
_UNTIDY = re.compile(r"[^!-&(-~]")
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19]")
_MOST_CONTROL_SHARE = 0.01
#: What a file is, by its first bytes.
_SIGNATURES: dict[bytes | tuple[bytes, ...], str] = {
    b"\n\n\xfe\xfe": "a Bruker OPUS file",
    (b"II*\0", b"MM\0*", b"II+\0"): "a TIFF raster",
    (b"\x89PNG", b"\xff\xd8\xff"): "a picture",
    (b"\x89HDF", b"CDF\1", b"CDF\2"): "a netCDF or HDF file",
    b"%PDF": "a PDF document",
    b"PK\3\4": "a zip archive or an office document",
    b"\xd0\xcf\x11\xe0": "a Microsoft Office document",
    b"\0\1\0\0Standard": "an Access database",
    b"SQLite format": "an SQLite database",
    b"PAR1\x15": "a Parquet file",
    b"\x1f\x8b": "a compressed file, such as .gz or R's .rds",
    (b"<?xml", b"\xef\xbb\xbf<?xml", b"<!DOCTYPE", b"<html"): "an XML or HTML document",
}
_HIDDEN_ROW = re.compile(rb'<(?:\w+:)?row(?=[^>]* hidden="(?:1|true)")[^>]* r="(\d+)"')


def read_text(path: Path) -> str:
    """A text file's content, whether saved as UTF-8, UTF-16 or Windows-1252."""
    from bs4 import UnicodeDammit

    return UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""


def is_unicode(path: Path) -> bool:
    """Whether a text file starts as UTF-8 or UTF-16, and so needs no guess at its encoding."""
    start = first_bytes(path)
    is_utf8 = "\ufffd" not in start.decode(errors="replace")[:-1]
    return is_utf8 or start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def first_bytes(path: Path) -> bytes:
    """Enough of a file to show its format."""
    with path.open("rb") as file:
        return file.read(65_536)


def delimited_rows(path: Path) -> tuple[list[Row], str]:
    """The rows of a CSV or similar file, and the separator that it uses."""
    if kind := _other_kind(first_bytes(path)):
        raise GeosocError(
            f"{path} is {kind}, not a text table. Export its data as CSV (UTF-8) or as .xlsx."
        )
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n")
    try:
        separator = _separator(_lines(text))
        rows = [_tidy_row(row) for row in _split(_lines(text), separator)]
    except csv.Error as error:
        raise GeosocError(f"{path} is not a readable table: {error}. Check its quotes.") from None
    if len(rows) < sum(1 for _ in _lines(text)):
        _refuse_open_quotes(rows, separator, path)
    return rows, separator


def _lines(text: str) -> Iterator[str]:
    return (found[0] for found in _LINE.finditer(text) if not found[0].startswith("```"))


def _other_kind(start: bytes) -> str | None:
    """What a file is, if its first bytes show that it is no text table."""
    for signatures, kind in _SIGNATURES.items():
        if start.startswith(signatures):
            return kind
    start = start.rstrip(b"\0")
    is_binary = len(_CONTROL.findall(start)) > 1 + _MOST_CONTROL_SHARE * len(start)
    is_utf16 = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return "a binary file" if is_binary and not is_utf16 else None


def _split(lines: Iterable[str], separator: str) -> Any:
    if separator == " ":
        lines = map(str.strip, lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _tidy_row(row: list[str]) -> Row:
    return compact([tidy(cell) for cell in row] if _UNTIDY.search("".join(row)) else list(row))


def _separator(lines: Iterable[str]) -> str:
    """Of the separators that split most lines, the one that leaves most cells as numbers."""
    filled = list(islice(filter(str.strip, lines), 2 * _LINES_INSPECTED))
    inspected = [line[:2000] for line in filled[len(filled) // 2 :]]
    numbers = {}
    for separator in _SEPARATORS:
        rows = list(_split(inspected, separator))
        if 2 * sum(len(row) > 1 for row in rows) >= len(rows) > 0:
            numbers[separator] = sum(is_number(cell.strip()) for row in rows for cell in row)
    if numbers:
        return max(numbers, key=numbers.__getitem__)
    return " " if all(len(line.split()) > 1 for line in inspected) else ","


def _refuse_open_quotes(rows: list[Row], separator: str, path: Path) -> None:
    """Refuse a quote that is not closed, which would join the rows after it into one cell."""
    separators = max(max(map(len, rows)) - 1, 1)
    for row in rows:
        for cell in row:
            if "\n" in cell and cell.count(separator) >= separators:
                raise GeosocError(
                    f'In {path}, the quote before "{cell.splitlines()[0][:60]} is not closed on '
                    "its line, so that it takes in the rows below. Close or remove it."
                )


class Sheet(NamedTuple):
    """A sheet's rows, and the number of filled ones that are hidden or struck through."""

    rows: list[Row]
    set_aside: int


def workbook_rows(path: Path) -> dict[str, Sheet]:
    """The rows of each sheet of an Excel workbook."""
    try:
        return _xls_rows(path) if path.suffix.lower() == ".xls" else _xlsx_rows(path)
    except Exception as error:  # Both libraries raise whatever their parsers meet.
        raise GeosocError(
            f"{path} is not a readable Excel workbook ({error}). Save it again, or as CSV."
        ) from None


def _xlsx_rows(path: Path) -> dict[str, Sheet]:
    import openpyxl

    sheets = {}
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            # Some programs record a wrong size, which would cut rows off.
            sheet.reset_dimensions()
            # A sheet that is opened only for reading does not give its rows' attributes.
            with sheet._get_source() as xml:
                tags = _HIDDEN_ROW.findall(xml.read())
            hidden, rows, set_aside = {int(number) for number in tags}, list[Row](), 0
            for number, row in enumerate(sheet.rows, 1):
                rows.append([_shown(cell.value, cell.number_format) for cell in row])
                if filled := [cell for cell in row if cell.value is not None]:
                    set_aside += bool(number in hidden or filled[0].font.strike)
            sheets[sheet.title] = Sheet(_even(rows), set_aside)
    return sheets


def _xls_rows(path: Path) -> dict[str, Sheet]:
    import xlrd

    book = xlrd.open_workbook(path, formatting_info=True, logfile=io.StringIO())
    formats = [book.format_map[style.format_key].format_str for style in book.xf_list]

    def shown(cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return str(xlrd.xldate_as_datetime(cell.value, book.datemode))
        is_error = cell.ctype == xlrd.XL_CELL_ERROR
        return "" if is_error else _shown(cell.value, formats[cell.xf_index])

    def read(sheet: Any) -> Sheet:
        rows: list[Row] = [list(map(shown, row)) for row in sheet.get_rows()]
        hidden = (at for at, row in sheet.rowinfo_map.items() if row.hidden and at < len(rows))
        return Sheet(rows, sum(any(cell != "" for cell in rows[at]) for at in hidden))

    return {sheet.name: read(sheet) for sheet in book.sheets()}


def _even(rows: list[Row]) -> list[Row]:
    width = max(map(len, rows), default=0)
    return [[*row, *[""] * (width - len(row))] for row in rows]


def _shown(value: Any, number_format: str | None) -> Any:
    """A cell as its author sees it: Excel stores 1.2 % as 0.012."""
    if value is None:
        return ""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return tidy(str(value))
    if "%" in re.sub(r'"[^"]*"|\\.', "", number_format or ""):
        return float(f"{100 * value:.15g}")
    return value
