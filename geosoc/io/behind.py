"""The files that an input stands on: its side files, and the sources of VRTs to any depth."""

import html
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

_VRT = re.compile(rb"<(VRTDataset|OGRVRTDataSource)\b")
# GDAL reads VRTs that are not strict XML, so no XML parser is used.
_SOURCE = re.compile(r"(?i)<(?:SourceFilename|SourceDataset|SrcDataSource)\b([^>]*)>([^<]+)")
_IS_RELATIVE = re.compile(r"""(?i)relativeToVRT\s*=\s*["']?(1|true|yes)""")
# What GDAL's names put around a path: vrt://a.tif?bands=1, /vsizip/{a.zip}/b, NETCDF:"a.nc":rain.
_BEFORE_PATH = re.compile(r"^(vrt://|/vsi(zip|tar|gzip)/\{?|\w{2,}:(?!//)(\d+:)?)+")
_AFTER_PATH = re.compile(r"[}?]|(?<!^\w):")
#: GDAL looks for the mark of a VRT in so many first bytes, whatever the file's name.
_HEAD = 1024


def files_behind(paths: Iterable[Path]) -> list[Path]:
    """The other files that GDAL or geosoc may read for these, in a fixed order.

    Side files are known by their names: ``a.dbf`` and ``a.prj`` for ``a.shp``, ``a.tif.aux.xml``
    and ``a_legend.csv`` for ``a.tif``.
    """
    given = set(paths)
    return sorted(_with_side_files(given | _sources_of(given)) - given)


def raster_files(listed: Sequence[Path]) -> list[Path]:
    """All files of a raster, given those that GDAL lists: it stops at a VRT's direct sources."""
    own = [file for path in listed for file in _files_of(path)]
    return list(dict.fromkeys([*own, *sorted(_with_side_files(_sources_of(listed)))]))


def _with_side_files(files: set[Path]) -> set[Path]:
    by_stem = cache(_files_by_stem)
    return files.union(*(by_stem(file.parent).get(file.stem.casefold(), ()) for file in files))


def _sources_of(paths: Iterable[Path]) -> set[Path]:
    """The local files that any VRTs among ``paths`` read, directly or through other VRTs."""
    found: set[Path] = set()
    waiting, seen = sorted(paths), set[Path]()
    while waiting:
        path = waiting.pop()
        # A VRT may lead back to itself, under ever longer names.
        if (sources := list(_sources(path))) and path.resolve() not in seen:
            seen.add(path.resolve())
            found.update(file for source in sources for file in _files_of(source))
            waiting += sources
    return found


def _sources(path: Path) -> Iterator[Path]:
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD)
            text = os.fsdecode(head + file.read()) if _VRT.search(head) else ""
    except (OSError, UnicodeError):
        return
    folder = (path.resolve() if path.is_symlink() else path).parent
    for attributes, name in dict.fromkeys(_SOURCE.findall(text)):
        start = folder if _IS_RELATIVE.search(attributes) else Path()
        if source := _on_disk(html.unescape(name.strip()), start):
            yield source


def _on_disk(name: str, start: Path) -> Path | None:
    """The file, folder or archive that GDAL opens for a source's name."""
    bare = name.split('"')[1] if name.count('"') > 1 else name
    bare = _BEFORE_PATH.sub("", bare)
    for text in filter(None, (name, bare, _AFTER_PATH.split(bare)[0])):
        path = start / text
        if os.path.exists(path):  # noqa: PTH110 (Path.exists raises for names that are too long.)
            return path
        if archive := next(filter(os.path.isfile, path.parents), None):
            return archive
    return None


def _files_of(source: Path) -> list[Path]:
    """A source may be a folder, as a Zarr array and an ArcInfo grid are."""
    folder = source.parent if source.suffix.lower() == ".adf" else source
    return list(filter(Path.is_file, folder.rglob("*"))) if folder.is_dir() else [source]


def _files_by_stem(folder: Path) -> dict[str, list[Path]]:
    """A folder's files, under the stem of each file that they could be a side file of."""
    stems: dict[str, list[Path]] = {}
    with suppress(OSError), os.scandir(folder) as entries:
        for name in (entry.name for entry in entries if entry.is_file()):
            for end in re.finditer(r"(?i)(?<=.)(?=(_legend)?\.)", name):
                stems.setdefault(name[: end.start()].casefold(), []).append(folder / name)
    return stems
