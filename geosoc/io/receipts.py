"""A second copy of a manifest's list of files, which travels inside the result's figures.

Mail, cloud drives and ``cp *`` drop hidden files, and a table has no room for a mark. So each
figure carries the names and digests of the files that were written with it, in a text chunk
(PNG specification, section 11.3.4). A copy then still shows which tables are geosoc's, and which
have been edited.
"""

import glob
import json
import struct
import zlib
from contextlib import suppress
from pathlib import Path

from geosoc.core.result import Manifest
from geosoc.io.marks import made_by_geosoc

#: The signature and the header chunk, which the receipt follows.
_HEADER_BYTES = 33
_CHUNK = b"tEXtgeosoc files\x00"


def write_receipts(manifest: Manifest, drafts: Path) -> None:
    """Put the manifest's list of files into each of its figures in the folder ``drafts``."""
    chunk = _CHUNK + json.dumps({manifest.path.name: dict(manifest.files)}).encode()
    packed = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    for figure in (drafts / name for name in manifest.files if name.endswith(".png")):
        if made_by_geosoc(figure):
            content = figure.read_bytes()
            figure.write_bytes(content[:_HEADER_BYTES] + packed + content[_HEADER_BYTES:])


def read_receipt(manifest: Manifest) -> dict[str, str]:
    """The files of a manifest that is lost, if one of its figures is still there."""
    stem = "" if manifest.main == "." else glob.escape(Path(manifest.main).stem)
    home = manifest.path.parent
    for figure in sorted([*home.glob(f"{stem}*.png"), *home.glob(f"{stem}_files/*.png")]):
        with suppress(OSError, ValueError, LookupError, TypeError), figure.open("rb") as file:
            size = int.from_bytes(file.read(_HEADER_BYTES + 4)[_HEADER_BYTES:])
            if file.read(len(_CHUNK)) == _CHUNK:
                files = dict(json.loads(file.read(size + 4 - len(_CHUNK)))[manifest.path.name])
                # A figure that was copied from another result does not speak for this folder.
                if figure.relative_to(home).as_posix() in files:
                    return files
    return {}
