"""The house style of figures. They never touch pyplot, so they need no screen."""

import io
import textwrap
import warnings
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import IO

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import Colormap, ListedColormap
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from geosoc.core.errors import shortened
from geosoc.present.colours import PALETTE, ramp_colours

__all__ = [
    "PALETTE",
    "colour_ramp",
    "dot_area",
    "is_drawable",
    "label_rows",
    "new_figure",
    "save_figure",
    "shortened",
    "wrapped",
]

_INK = "#333333"
_FONT = "DejaVu Sans"


class _Figure(Figure):
    """Styles its own axes, so that the user's matplotlib settings stay as they are."""

    def __init__(self, width: float, height: float) -> None:
        super().__init__((width, height), dpi=130, facecolor="white", layout="constrained")
        FigureCanvasAgg(self)
        self._styled: set[Axes] = set()
        self.add_axobserver(lambda figure: self._style_new_axes())

    def draw(self, renderer: RendererBase) -> None:
        """A pair of ``$`` in a user's text stays text, and letters find a font that has them."""
        for text in self.findobj(Text):
            # Logarithmic axes write their ticks as formulas.
            text.set_parse_math(r"\mathdefault" in text.get_text())
            if fonts := {_font_with(letter) for letter in text.get_text()} - {_FONT, None}:
                text.set_fontfamily([_FONT, *sorted(map(str, fonts))])
        with warnings.catch_warnings():
            # A letter that no font has shows as a box. The docs say so.
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        """A notebook shows other figures only once pyplot is loaded."""
        save_figure(self, drawn := io.BytesIO())
        return drawn.getvalue()

    def _style_new_axes(self) -> None:
        for axes in set(self.axes) - self._styled:
            self._styled.add(axes)
            axes.set_prop_cycle(color=PALETTE)
            axes.spines[["top", "right"]].set_visible(False)
            axes.spines[:].set_color("#999999")
            axes.tick_params(color="#999999", labelcolor=_INK, labelsize=9)
            axes.set_axisbelow(True)


def new_figure(width: float = 6.4, height: float = 4.2) -> Figure:
    """An empty figure of this size in inches, which lays itself out."""
    return _Figure(width, height)


def colour_ramp(name: str) -> Colormap:
    """A ramp of :func:`ramp_colours`, for matplotlib."""
    return ListedColormap(ramp_colours(name), name)


def is_drawable(text: str) -> bool:
    """Whether the fonts of this computer have every letter of a text."""
    return all(map(_font_with, text))


@cache
def _font_with(letter: str) -> str | None:
    if letter.isascii() or not letter.isprintable():
        return _FONT
    # The font of last resort has a box for every letter, and those for formulas hold other signs.
    fonts = [f for f in font_manager.fontManager.ttflist if not f.name.startswith(("Last", "cm"))]
    for font in sorted(fonts, key=lambda font: (font.name != _FONT, font.weight != 400, font.name)):
        is_upright = font.style == "normal" and Path(font.fname).is_file()
        if is_upright and FT2Font(font.fname).get_char_index(ord(letter)):
            return font.name
    return None


def save_figure(figure: Figure, path: str | Path | IO[bytes]) -> None:
    """Save a PNG that geosoc knows as its own."""
    # savefig would draw it twice, the first time for the layout alone.
    FigureCanvasAgg(figure).print_png(
        path, metadata={"Software": "Made by geosoc"}, pil_kwargs={"compress_level": 3}
    )


def dot_area(count: int) -> float:
    """A size of dot, in square points, at which so many can be told apart."""
    return min(max(5000 / count, 2), 26)


def wrapped(name: str, width: int, lines: int = 3) -> str:
    """A label in lines of this width. Only a name that needs over ``lines`` of them is cut."""
    found = textwrap.wrap(name, width)
    if len(found) > lines:
        found[lines - 1 :] = [shortened(" ".join(found[lines - 1 :]), width)]
    return "\n".join(found)


def label_rows(axes: Axes, names: Sequence[str], width: int = 52) -> None:
    """Name the rows 0, 1, … of a figure in full, and make it tall enough for labels that wrap."""
    labels = [wrapped(name, width) for name in names]
    lines = max(label.count("\n") for label in labels)
    axes.set_yticks(range(len(labels)), labels, linespacing=1, size=8 if lines else 9)
    figure = axes.get_figure(root=True)
    assert figure is not None
    longest = max(len(line) for label in labels for line in label.split("\n"))
    more = 0.06 * max(longest - 28, 0), 0.06 * lines * len(labels)
    figure.set_size_inches(*figure.get_size_inches() + more)
