"""Which files a piece of work has read, for those that no option names.

A table may name scans and photos, and one file of a scene stands for the files beside it. Only
the code that reads them knows which they are, so it says so here, as a compiler does for make.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_read: ContextVar[set[Path] | None] = ContextVar("read", default=None)


@contextmanager
def files_read() -> Iterator[set[Path]]:
    """Gather the files that a block reads on this thread."""
    files: set[Path] = set()
    token = _read.set(files)
    try:
        yield files
    finally:
        _read.reset(token)


def will_read(*files: Path | None) -> None:
    """Say that the work depends on these files."""
    if (gathered := _read.get()) is not None:
        gathered.update(file.absolute() for file in files if file)
