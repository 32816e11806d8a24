"""Time and memory of ``geosoc check-samples`` on large tables. All is simulated.

Run: python -m benchmarks.samples_speed [ROWS]

The target is under 10 s for 100,000 rows. Each table has unused columns, which are searched for
signs of depths, campaigns and units.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.harness import GEOSOC, machine, print_table, usage

ROWS = 100_000
_TOPSOIL = pd.DataFrame({"share": [1.0]})
_HORIZONS = pd.DataFrame(
    {"top": [0, 10, 25, 50], "bottom": [10, 25, 50, 100], "share": [1.2, 0.9, 0.5, 0.2]}
)
_STOCK = "--stock --depth 0-30 --bulk-density density --coarse-fragments stones"
#: The layers of each site, and the options that read them.
TABLES = {"A row for each site": (_TOPSOIL, ""), "Four horizons, to stocks": (_HORIZONS, _STOCK)}


def survey(rows: int, layers: pd.DataFrame) -> pd.DataFrame:
    """Sites at random over a continent, sampled in one summer. A third of densities are blank."""
    random, count = np.random.default_rng(0), rows // len(layers)
    sites = pd.DataFrame(
        {
            "site": [f"S{number:06}" for number in range(count)],
            "longitude": random.uniform(0, 25, count).round(6),
            "latitude": random.uniform(42, 55, count).round(6),
            "date": np.datetime64("2024-06-01") + random.integers(90, size=count),
            "land_use": random.choice(["crops", "grass", "forest"], count),
            "laboratory": random.choice(list("ABCDE"), count),
            "soc": random.lognormal(0.7, 0.5, count),
        }
    )
    table = sites.merge(layers, how="cross")
    count = len(table)
    return (
        table.assign(
            soc=(table["soc"] * table["share"] * random.lognormal(0, 0.1, count)).round(2),
            density=np.where(random.random(count) < 1 / 3, np.nan, random.normal(1.3, 0.1, count)),
            stones=random.integers(30, size=count),
            ph=random.normal(6.5, 0.6, count).round(1),
        )
        .round({"density": 2})
        .drop(columns="share")
    )


def measure(name: str, rows: int, folder: Path) -> list[str]:
    """A row of the table, from the quicker of two whole commands."""
    layers, options = TABLES[name]
    survey(rows, layers).to_csv(folder / "samples.csv", index=False)
    words = f"check-samples samples.csv --target soc --unit percent {options}".split()
    taken = min(usage([*GEOSOC, *words], folder) for _ in range(2))
    return [name, f"{taken.wall:.1f}", f"{taken.cpu:.1f}", f"{taken.peak_gb:.2f}"]


def main(rows: int) -> None:
    with TemporaryDirectory() as folder:
        found = [measure(name, rows, Path(folder)) for name in TABLES]
    print(f"{machine()}: {rows:,} rows")
    print_table(["Table", "Seconds", "CPU seconds", "Peak GB"], found)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else ROWS)
