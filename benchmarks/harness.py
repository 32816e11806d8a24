"""What every benchmark shares: the data folder, timing and printing."""

import compileall
import io
import os
import platform
import re
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

DATA = Path(os.environ.get("GEOSOC_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
GEOSOC = [sys.executable, "-m", "geosoc_cli"]

_PACKAGES = {"geosoc": "geosoc", "geosoc_cli": "cli", "geosoc_sample_data": "sample_data"}


def machine() -> str:
    """The processor, its widest vector instructions and the number of cores."""
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    name = re.search(r"model name\s*: (.*)", text)
    vectors = next((flag for flag in ("avx512bw", "avx2", "asimd") if flag in text), "unknown SIMD")
    return f"{name[1] if name else platform.processor()}, {vectors}, {os.cpu_count()} cores"


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of several wall times, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


class Usage(NamedTuple):
    """What a program took: wall and CPU seconds, and its peak memory in GB."""

    wall: float
    cpu: float
    peak_gb: float

    @classmethod
    def in_turn(cls, programs: Sequence["Usage"]) -> "Usage":
        """What several take, one after another."""
        walls, cpus, peaks = zip(*programs, strict=True)
        return cls(sum(walls), sum(cpus), max(peaks))

    def __str__(self) -> str:
        return f"{self.wall:.1f} s, {self.cpu:.1f} CPU s, {self.peak_gb:.2f} GB"


def best_of(repeats: int, *runs: Callable[[], Usage]) -> list[Usage]:
    """Each run's quickest time. They take turns, so that a busy spell slows all of them."""
    return [
        min(times) for times in zip(*([run() for run in runs] for _ in range(repeats)), strict=True)
    ]


def usage(command: Sequence[object], folder: Path | None = None) -> Usage:
    """Run a program in ``folder``, under GNU time."""
    _compile(Path(__file__).parents[1])
    os.sync()  # What an earlier program wrote is not this one's to wait for.
    words = ["/usr/bin/time", "--format=%e %U %S %M", *map(str, command)]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    wall, user, system, kibibytes = map(float, done.stderr.splitlines()[-1].split())
    return Usage(wall, user + system, kibibytes * 1024 / 1e9)


@cache
def _compile(tree: Path) -> None:
    """Give a clone its bytecode, as installing would."""
    for place in _PACKAGES.values():
        compileall.compile_dir(tree / place, quiet=1)


def run_measured(command: Sequence[object]) -> tuple[float, float]:
    """Run a program. Returns its wall seconds and peak memory in GB."""
    wall, _, peak_gb = usage(command)
    return wall, peak_gb


def other_geosoc(version: str, folder: Path) -> list[str]:
    """The command that runs another geosoc: a clone's folder, or a revision put in ``folder``."""
    tree = Path(version).resolve()
    if not tree.is_dir():
        tree, repository = folder / version, Path(__file__).parents[1]
        if not tree.exists():
            archive = subprocess.check_output(["git", "-C", repository, "archive", version])
            with tarfile.open(fileobj=io.BytesIO(archive)) as files:
                files.extractall(tree, filter="data")
    _compile(tree)
    packages = Path(tempfile.mkdtemp(prefix="packages_", dir=folder))
    for name, place in _PACKAGES.items():
        (packages / name).symlink_to(tree / place)
    return ["env", f"PYTHONPATH={packages}", *GEOSOC]


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print a Markdown table."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
