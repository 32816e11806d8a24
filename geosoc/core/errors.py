"""The exception that geosoc raises for a problem the user can fix."""

from collections.abc import Iterable
from difflib import get_close_matches

from geosoc.core.marks import unmarked


class GeosocError(Exception):
    """A problem with the user's input. Its message names the value and the remedy.

    Attributes
    ----------
    command
        The command that raised it, if any. The options that its message marks are that command's.
    """

    command = ""

    @property
    def message(self) -> str:
        """The message with its marks, for a front end to spell or for a longer message."""
        return super().__str__()

    def __str__(self) -> str:
        return unmarked(self.message)


class OptionError(GeosocError, TypeError):
    """An option that does not exist, is missing, or has a value of the wrong kind."""


class NotEnoughDataError(GeosocError):
    """The data do not suffice. Of several depths, this leaves out only the one that lacks them."""


def counted(count: float, noun: str, plural: str = "") -> str:
    """Such as "1 profile" or "2,000 profiles"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def length(metres: float) -> str:
    """Such as "85 m" or "1.2 km"."""
    return f"{metres / 1000:,.1f} km" if metres >= 1000 else f"{metres:.0f} m"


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


def shortened(name: str, width: int = 32) -> str:
    """A name on one line of this width. Its middle is cut, since long names differ at both ends."""
    name, tail = " ".join(name.split()), (width - 1) // 2
    return name if len(name) <= width else f"{name[: width - 1 - tail]}…{name[-tail:]}"
