"""A user's table: columns found by name, and cells read as numbers, labels or text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from geosoc.core.errors import GeosocError, counted, listing, suggestion
from geosoc.io.tables import cells as table_cells
from geosoc.io.tables.cells import as_text, folded, is_date, is_missing

if TYPE_CHECKING:
    from geopandas import GeoSeries

_ROUNDED_ID = re.compile(r"\d[.,]\d{1,5}E\+[1-9]\d")
_WHOLE_NUMBER = re.compile(r"^(-?\d+)[.,]0{1,2}$")
_SERIAL_DATE = re.compile(r"[34]\d{4}")
_BRACKETED = re.compile(r"\s*[(\[]([^()\[\]]*)[)\]]\s*$")


def _letters(name: str) -> str:
    """A name without accents and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFD", folded(name))))


#: Ways to match a name, from strict to loose. The first that matches any column decides.
_MATCHERS: tuple[Callable[[str], str], ...] = (
    table_cells.tidy,
    folded,
    _letters,
    lambda name: _letters(_BRACKETED.sub("", name)),
)


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of cells. Every method finds a column whatever its case and spacing.

    Attributes
    ----------
    name
        What messages call the table. It has no folder, since caveats are stored and sent on.
    cells
        Each column as the file stores it: text, numbers or both.
    rows
        The 1-based data row of each row. Titles, the header and empty rows do not count.
    decimal
        The decimal mark that the file as a whole uses, or None if it does not show one.
    geometry
        Each row's geometry, with its CRS, if the file has any.
    units
        The cells of a row of units below the header, by column.
    repeated
        Names that head several columns with different content.
    is_unicode
        False for a text file that is neither UTF-8 nor UTF-16, whose letters may be misread.
    set_aside
        The number of a sheet's rows that are hidden or struck through. They are read like the rest.
    placed_by
        The name of another table whose coordinates have been joined to this one.
    """

    name: str
    cells: Mapping[str, NDArray[Any]]
    rows: NDArray[np.int64]
    decimal: str | None = "."
    geometry: "GeoSeries | None" = None
    units: dict[str, str] = field(default_factory=dict)
    repeated: frozenset[str] = frozenset()
    is_unicode: bool = True
    set_aside: int = 0
    placed_by: str = ""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def columns(self) -> list[str]:
        """The column names, in the file's order and spelling."""
        return list(self.cells)

    @cached_property
    def _indexes(self) -> list[dict[str, list[str]]]:
        indexes: list[dict[str, list[str]]] = [{} for _ in _MATCHERS]
        for key, index in zip(_MATCHERS, indexes, strict=True):
            for column in self.cells:
                index.setdefault(key(column), []).append(column)
        return indexes

    def matches(self, name: str) -> list[str]:
        """The columns that ``name`` may mean: usually one or none."""
        if name in self.cells:
            return [name]
        # A unit that the caller spelt out must not be ignored, so it stays in the last key.
        keys = [key(name) for key in (*_MATCHERS[:-1], _letters)]
        found = (index.get(key) for key, index in zip(keys, self._indexes, strict=True) if key)
        return next(filter(None, found), [])

    def has(self, *names: str) -> bool:
        """Whether there is a column for each of ``names``."""
        return all(map(self.matches, names))

    def find(self, names: Iterable[str]) -> str | None:
        """The column for the first of ``names`` that the table has, if any."""
        return next((self.column(name) for name in names if self.has(name)), None)

    def column(self, name: str, option: str | None = None) -> str:
        """The table's own spelling of ``name``, which the user gave with ``option``."""
        found = self.matches(name)
        given = f" ({option})" if option else ""
        if not found:
            advice = suggestion(name, self.cells)
            if not (self.is_unicode or name.isascii()):
                advice += (
                    " The likely cause is its encoding: the file is not UTF-8, and is read as "
                    "Windows-1252. Save it as CSV (UTF-8) or as .xlsx."
                )
            raise GeosocError(f"{self.name} has no column '{name}'{given}. {advice}")
        if len(found) > 1:
            raise GeosocError(
                f"In {self.name}, '{name}'{given} could be any of {listing(found)}. "
                "Spell the name exactly."
            )
        if found[0] in self.repeated:
            raise GeosocError(
                f"{self.name} has several different columns named '{found[0]}'{given}. "
                "Rename or remove all but one."
            )
        return found[0]

    def stated_unit(self, name: str) -> str:
        """A column's unit from a row of units or from brackets in its name, or ''."""
        column = self.column(name)
        bracketed = _BRACKETED.search(column)
        return self.units.get(column, bracketed[1] if bracketed else "").strip("()[] ")

    def bare_name(self, name: str) -> str:
        """A column's name without its unit in brackets, if that still means this column alone."""
        column = self.column(name)
        bare = _BRACKETED.sub("", column)
        return bare if self.matches(bare) == [column] else column

    def text(self, name: str) -> NDArray[np.object_]:
        """A column's cells as strings, without stray spaces; '' where a cell is empty."""
        which, texts = self.distinct(name)
        return texts[which]

    def distinct(self, name: str) -> tuple[NDArray[np.intp], NDArray[np.object_]]:
        """For each row, the position of its text among the distinct texts; and those texts."""
        which, cells = pd.factorize(self.cells[self.column(name)], use_na_sentinel=False)
        return which, np.array([as_text(cell) for cell in cells], dtype=object)

    def where(self, name: str, test: Callable[[str], object]) -> NDArray[np.bool_]:
        """The rows whose text passes a test, which runs once for each distinct text."""
        which, texts = self.distinct(name)
        return np.array([bool(test(text)) for text in texts], dtype=bool)[which]

    def missing(self, name: str) -> NDArray[np.bool_]:
        """Where a column is empty or holds a word such as NA."""
        if (cells := self.cells[self.column(name)]).dtype != object:
            return np.asarray(np.isnan(cells))
        return self.where(name, is_missing)

    def labels(self, name: str, *, literal: bool = False) -> NDArray[np.object_]:
        """A column of classes or identifiers, with '' for missing; ``literal`` keeps NA a label.

        Labels that differ only in case or spacing take their commonest spelling, and
        12.0 is 12. Compare the labels of two tables by :func:`table_cells.folded`.
        """
        which, written = self.distinct(name)
        texts = [_WHOLE_NUMBER.sub(r"\1", text) for text in written]
        key = {text: folded(text).rstrip(".") for text in texts}
        spelling: dict[str, str] = {}
        counts = Counter[str]()
        for text, count in zip(texts, np.bincount(which).tolist(), strict=True):
            counts[text] += count
        for text in sorted(counts, key=lambda text: (-counts[text], len(text.encode()))):
            if counts[text] > 1 and _ROUNDED_ID.fullmatch(text):
                raise GeosocError(
                    f"Column '{self.column(name)}' of {self.name} holds {text} in several rows. "
                    "A spreadsheet has rounded long numbers: export the column again, as text."
                )
            spelling.setdefault(key[text], "" if is_missing(text) and not literal else text)
        return np.array([spelling[key[text]] for text in texts], dtype=object)[which]

    def numbers(self, name: str) -> NDArray[np.float64]:
        """A column as numbers, with NaN for missing cells, codes such as -9999, and text."""
        column = self.column(name)
        cells = self.cells[column]
        if cells.dtype != object:
            numbers = cells.astype(np.float64)
        elif set(map(type, texts := cells.tolist())) == {str}:
            numbers = self.parse(texts, column)
        else:
            is_text = np.array([isinstance(cell, str) for cell in cells], dtype=bool)
            numbers = np.where(is_text, np.nan, cells).astype(np.float64)
            numbers[is_text] = self.parse(cells[is_text].tolist(), column)
        return table_cells.without_missing_codes(numbers)

    def refuse_dates(self, name: str, typed: str) -> None:
        """Stop if a spreadsheet has made a date of a cell that was ``typed`` like 5-15 or 1.5."""
        texts = self.text(name)
        # Where the cells are no numbers, one such as 45427 is a date that has lost its format.
        serials = not table_cells.readings(typed)
        dated = {t for t in set(texts) if is_date(t) or (serials and _SERIAL_DATE.fullmatch(t))}
        if dates := [at for at, text in enumerate(texts) if text in dated]:
            raise GeosocError(
                f"In {self.name}, data row {self.rows[dates[0]]} of column '{self.column(name)}' "
                f"holds the date '{texts[dates[0]]}', and the column has "
                f"{counted(len(dates), 'date')} in all. A spreadsheet turns entries like {typed} "
                "into dates: format the column as text, and enter those cells again."
            )

    def parse(self, texts: Sequence[str], column: str) -> NDArray[np.float64]:
        """Read texts that were taken from ``column`` as numbers, by this file's decimal mark."""
        try:
            return table_cells.parse_numbers(texts, self.decimal)
        except table_cells.AmbiguousNumber as ambiguous:
            text = str(ambiguous)
            low, high = sorted(table_cells.readings(text).values(), key=abs)
            raise GeosocError(
                f"In column '{column}' of {self.name}, '{text}' could be {low:g} or {high:g}, and "
                "the file does not show which. Give `--decimal point` or `--decimal comma`."
            ) from None

    def matrix(self, names: Sequence[str]) -> NDArray[np.float64]:
        """Several columns as numbers, of shape (rows, columns)."""
        matrix = np.empty((len(self), len(names)))
        for at, name in enumerate(names):
            matrix[:, at] = self.numbers(name)
        return matrix

    def is_numeric(self, name: str) -> bool:
        """Whether most of a column's filled cells are numbers."""
        numbers = np.isfinite(self.numbers(name))
        return bool(
            numbers.all() or numbers.sum() > np.sum(~self.only(name).take(~numbers).missing(name))
        )

    def take(self, which: NDArray[Any]) -> "Table":
        """The rows picked by a mask or by positions. They keep their row numbers."""
        return replace(
            self,
            cells={name: cells[which] for name, cells in self.cells.items()},
            rows=self.rows[which],
            geometry=None if self.geometry is None else self.geometry.iloc[which],
        )

    def only(self, name: str) -> "Table":
        """The table with no other column than this one."""
        column = self.column(name)
        return replace(self, cells={column: self.cells[column]}, geometry=None)

    def without_columns(self, names: Iterable[str]) -> "Table":
        """The table as if it lacked these columns."""
        dropped = {column for name in names for column in self.matches(name)}
        return replace(self, cells={c: self.cells[c] for c in self.cells if c not in dropped})

    def to_frame(self) -> pd.DataFrame:
        """The cells as the file stores them, indexed by data row."""
        return pd.DataFrame(dict(self.cells), index=pd.Index(self.rows, name="row"))
