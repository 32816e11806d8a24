"""The exception that geosoc raises for a problem the user can fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class GeosocError(Exception):
    """A problem with the user's input. Its message names the value and the remedy.

    The message names options as ``--depth 0-30``, and each front end respells them.
    """


class OptionError(GeosocError, TypeError):
    """An option that does not exist, is missing, or has a value of the wrong kind."""


class NotEnoughDataError(GeosocError):
    """The data do not suffice. Of several depths, this leaves out only the one that lacks them."""


def flag(keyword: str) -> str:
    """A keyword as it is typed on the command line: ``--dem-unit`` for ``dem_unit``.

    One that Python reserves, such as ``for_``, loses its last underscore.
    """
    return "--" + keyword.removesuffix("_").replace("_", "-")


def counted(count: float, noun: str, plural: str = "") -> str:
    """Such as "1 profile" or "2,000 profiles"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listing(values: Iterable[object], most: int = 12) -> str:
    """Join values for a message, cutting a long list short."""
    names = [str(value) for value in values]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def suggestion(name: str, choices: Iterable[str]) -> str:
    """Say which of ``choices`` a mistyped name may have meant, or else list them."""
    folded = {choice.casefold(): choice for choice in choices}
    begun = [choice for choice in folded if choice.startswith(name.casefold())]
    close = begun if len(begun) == 1 else get_close_matches(name.casefold(), folded, n=1)
    if close:
        return f"Did you mean '{folded[close[0]]}'?"
    return f"Choose from: {listing(folded.values(), 30) or 'nothing'}."
