"""The record of rows that were not used, so that none is dropped silently."""

from collections import Counter
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from geosoc.core.errors import counted, listing
from geosoc.core.per_depth import PerDepth
from geosoc.core.reasons import Reason, ReasonCode
from geosoc.io.tables import Table, write_csv

#: For each row, the :class:`Reason` why it cannot be used, or "" if it can.
Problems = NDArray[np.object_]


class LeftOutRow(NamedTuple):
    """One row, by its table and 1-based data row, with the cell that was at fault.

    ``reason`` is a plain text for the reader, and ``code`` is its kind.
    """

    table: str
    row: int
    reason: str
    value: str
    code: ReasonCode

    @classmethod
    def of(cls, table: str, row: int, reason: Reason, value: str) -> "LeftOutRow":
        """A row of the table that messages call ``table``."""
        return cls(table, int(row), str(reason), value, _code(reason))


@dataclass(frozen=True)
class LeftOut:
    """Rows that were not used, each with its reason."""

    entries: tuple[LeftOutRow, ...] = ()

    def __len__(self) -> int:
        return len(self.entries)

    def plus(
        self,
        table: Table,
        problems: Problems,
        quoted: str | NDArray[np.object_] | None = None,
    ) -> "LeftOut":
        """Add the rows that have a problem. ``quoted`` is a column, or a text for every row."""
        faulty = problems != ""
        if not isinstance(quoted, np.ndarray):
            quoted = table.text(quoted) if quoted else np.full(len(table), "", object)
        rows = zip(table.rows[faulty].tolist(), problems[faulty], quoted[faulty], strict=True)
        return LeftOut((*self.entries, *(LeftOutRow.of(table.name, *row) for row in rows)))

    def without(self, *codes: ReasonCode) -> "LeftOut":
        """The rows whose reason has none of these codes."""
        return LeftOut(tuple(entry for entry in self.entries if entry.code not in codes))

    @property
    def counts(self) -> dict[str, int]:
        """The number of rows by reason, commonest first."""
        return dict(Counter(entry.reason for entry in self.entries).most_common())

    def __str__(self) -> str:
        return listing(f"{reason} ({count:,})" for reason, count in self.counts.items())

    @property
    def sentence(self) -> str:
        """How many rows are left out, and why."""
        return f"{counted(len(self), 'row')} {'is' if len(self) == 1 else 'are'} left out: {self}."

    def to_frame(self) -> pd.DataFrame:
        """The rows in order."""
        return pd.DataFrame(sorted(self.entries), columns=LeftOutRow._fields)

    def write(self, path: str | PathLike[str]) -> None:
        """List the rows in a CSV file, unless there are none."""
        if self.entries:
            write_csv(self.to_frame(), path)


def write_left_out(lists: PerDepth[LeftOut], path: Path) -> None:
    """List each depth's rows in one CSV file, unless there are none."""
    if some := {depth: rows for depth, rows in lists.by_depth.items() if rows}:
        table = PerDepth(some).joined(LeftOut.to_frame)
        write_csv(table[[*table.columns.drop("code"), "code"]], path)


def first_problem(*checks: tuple[NDArray[np.bool_], Reason | Problems]) -> Problems:
    """For each row, the reason of the first check whose mask is true there."""
    problems = np.full(len(checks[0][0]), "", dtype=object)
    for failed, reason in reversed(checks):
        problems[failed] = reason if isinstance(reason, str) else reason[failed]
    return problems


def either(first: Problems, second: Problems) -> Problems:
    """For each row, its problem in ``first``, or else the one in ``second``."""
    return np.where(first != "", first, second)


def prefixed(problems: Problems, prefix: str) -> Problems:
    """The problems with ``prefix`` before each reason."""
    return np.array([reason and reason.prefixed(prefix) for reason in problems], object)


def has_code(problems: Problems, *codes: ReasonCode) -> NDArray[np.bool_]:
    """The rows whose reason has one of these codes."""
    found: NDArray[np.bool_] = problems != ""
    found[found] = [_code(reason) in codes for reason in problems[found]]
    return found


def _code(reason: Reason) -> ReasonCode:
    if not isinstance(reason, Reason):
        raise TypeError(f"The reason '{reason}' has no code. Make it a Reason.")
    return reason.code
