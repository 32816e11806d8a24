"""From sections to an HTML file that holds its own figures, and those figures as PNG files."""

import base64
import io
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image, ImageDraw, ImageFont, ImageOps, PngImagePlugin

from geosoc.core.errors import GeosocError
from geosoc.core.feedback import track
from geosoc.core.version import __version__
from geosoc.io.outputs import file_stem
from geosoc.present.document import Picture, Section, pictures
from geosoc.present.html import templates

#: A larger figure goes into the page as WebP, so that a report stays small enough to mail.
_LARGEST_PNG = 100_000
_LARGEST_SHOWN = (1800, 12_000)
_COMPRESSING_THREADS = 2
_LABEL_HEIGHT = 24


class Heading(NamedTuple):
    """What stands at the top of the page. ``byline`` says who made it."""

    title: str
    subtitle: str
    byline: str
    label: str


@dataclass(frozen=True)
class SavedFigure:
    """A picture's PNG file, and the address and size of its copy within a page."""

    path: Path
    address: str
    size: tuple[int, int]


def save_figures(
    folder: Path, short: Sequence[Section], annex: Sequence[Section], label: str
) -> dict[Picture, SavedFigure]:
    """Draw each picture once, into a file that is named by its number in the report or annex."""
    stems = {picture: f"{number:02}" for number, picture in enumerate(pictures(annex), 1)}
    stems |= {picture: f"main_{number}" for number, picture in enumerate(pictures(short), 1)}
    saving: dict[Picture, Future[SavedFigure]] = {}
    # Matplotlib holds Python's lock, but compressing does not. So that goes on beside the drawing.
    with ThreadPoolExecutor(_COMPRESSING_THREADS) as pool:
        for picture in track(list(stems), "Drawing figures"):
            name = f"{stems[picture]}_{file_stem(picture.name).replace(' ', '_')}.png"
            saving[picture] = pool.submit(_saved, _drawn(picture), folder / name, label)
    return {picture: future.result() for picture, future in saving.items()}


def write_page(
    path: Path,
    sections: Sequence[Section],
    heading: Heading,
    figures: Mapping[Picture, SavedFigure],
    *,
    is_short: bool,
    other: str,
) -> None:
    """Write the short report or the annex, with a link to the file named ``other``."""
    embedded = {
        picture: {"number": number, **vars(figures[picture])}
        for number, picture in enumerate(pictures(sections), 1)
    }
    template = templates(Path(__file__).parent).get_template("page.html.j2")
    html = template.render(
        sections=sections,
        **heading._asdict(),
        embedded=embedded,
        next_table=count(1).__next__,
        is_short=is_short,
        other=other,
        version=__version__,
        today=date.today(),
    )
    path.write_text(html, encoding="utf-8", errors="replace")


def _saved(image: Image.Image, path: Path, label: str) -> SavedFigure:
    data, form = _png(image), "png"
    path.write_bytes(_png(_labelled(image, label)) if label else data)
    if len(data) > _LARGEST_PNG:
        image.thumbnail(_LARGEST_SHOWN)
        image.save(smaller := io.BytesIO(), form := "webp", quality=88, method=2)
        data = smaller.getvalue()
    address = f"data:image/{form};base64,{base64.b64encode(data).decode()}"
    return SavedFigure(path, address, image.size)


def _drawn(picture: Picture) -> Image.Image:
    if not isinstance(picture.source, Path):
        (canvas := FigureCanvasAgg(picture.source())).draw()
        return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    try:
        with Image.open(picture.source) as image:
            return image.convert("RGB")
    except OSError:
        raise GeosocError(f"'{picture.source}' is not a whole picture. Make it again.") from None


def _png(image: Image.Image) -> bytes:
    mark = PngImagePlugin.PngInfo()
    mark.add_text("Software", "Made by geosoc")
    image.save(data := io.BytesIO(), "png", dpi=(130, 130), compress_level=3, pnginfo=mark)
    return data.getvalue()


def _labelled(image: Image.Image, label: str) -> Image.Image:
    """A figure that travels without its report still says that it is simulated, or a draft."""
    image = ImageOps.expand(image, (0, _LABEL_HEIGHT, 0, 0), "white")
    font = ImageFont.truetype(font_manager.findfont("DejaVu Sans:bold"), 15)
    ImageDraw.Draw(image).text((8, 4), " ".join(label.split()), "#A84300", font)
    return image
