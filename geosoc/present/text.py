"""Blocks as text for a terminal. It shows no pictures."""

from collections.abc import Callable, Container, Iterable, Sequence
from textwrap import fill

from geosoc.core.errors import shortened
from geosoc.core.marks import unmarked
from geosoc.present.document import Block, Bullets, DataTable, Paragraph, Section

_WIDTH = 100
_MOST_ROWS, _NAME_WIDTH = 31, 60


def as_text(
    blocks: Iterable[Block], spell: Callable[[str], str] = unmarked, shown: Container[str] = ()
) -> str:
    """Draw blocks with an empty line between them.

    ``spell`` gives the front end's words for marked options. A warning that is among the notes
    ``shown`` already is not repeated.
    """
    parts = []
    for block in blocks:
        if isinstance(block, Section):
            parts.append(f"--- {block.title} ---\n{as_text(block.blocks, spell, shown)}")
        elif isinstance(block, Paragraph):
            text = spell(block.text)
            parts.append(text if block.style == "advice" else _wrapped(text))
        elif isinstance(block, Bullets):
            items = (text for text in map(spell, block.items) if text not in shown)
            lines = [_wrapped(text, "  - ") for text in items]
            parts.append("\n".join(filter(None, [block.heading, *lines])) if lines else "")
        elif isinstance(block, DataTable) and block.style != "record":
            parts.append(_table(block))
    return "\n\n".join(filter(None, parts))


def _wrapped(text: str, start: str = "") -> str:
    """A number keeps its percent sign, and a path or an option stays whole."""
    joined = text.replace(" %", "\0%")
    lines = fill(
        joined,
        _WIDTH,
        initial_indent=start,
        subsequent_indent=" " * len(start),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return lines.replace("\0", " ")


def _table(table: DataTable) -> str:
    rows = table.rows[:_MOST_ROWS] if table.rows_are else table.rows
    if table.rows_are:
        rows = [[shortened(name, _NAME_WIDTH), *rest] for name, *rest in rows]
    lines = [_wrapped(table.caption), _columns([*filter(None, [table.header]), *rows], table.align)]
    if more := len(table.rows) - len(rows) + table.more:
        lines.append(f"and {more:,} more {table.rows_are}")
    return "\n".join(filter(None, lines))


def _columns(rows: Sequence[Sequence[str]], align: str) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{align[at : at + 1] or align[-1]}{width}" for at, width in enumerate(widths)]
    return "\n".join("  ".join(map(format, row, formats)).rstrip() for row in rows)
