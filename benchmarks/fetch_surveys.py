"""Fetch the four public surveys of docs/accuracy.md into the folder named by GEOSOC_TEST_DATA.

Run ``python -m benchmarks.fetch_surveys [--case NAME]...``. All surveys but macedonia are published
as R data files, which need ``pip install rdata``. Every address is pinned to a commit. This script
has been run only against a stand-in server, and never against GitHub.
"""

import argparse
import hashlib
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import rasterio
import rasterio.warp
import requests

from benchmarks.accuracy_cases import CASES
from geosoc.core.units import ORGANIC_MATTER_FACTOR

GITHUB = "https://raw.githubusercontent.com"
NODATA = -9999


class FetchError(Exception):
    """A failure whose message tells the user what to do."""


class Source(NamedTuple):
    """A file's place in the survey's folder, and its ``owner/repository/commit/path`` on GitHub."""

    target: str
    address: str
    sha256: str | None = None


class Survey(NamedTuple):
    credit: str
    terms: str
    sources: Sequence[Source]
    #: Writes the rasters that need converting, and returns the samples as x, y and soc in percent.
    convert: Callable[[Path], pd.DataFrame]
    #: The ``fingerprint`` of the table on which the published figures were measured.
    fingerprint: str


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Yield a draft to write. It takes the name ``path`` only when it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.part")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def download(source: Source, folder: Path, server: str) -> bool:
    """Download a file unless it is already whole. Returns whether it was downloaded."""

    def is_right(content: bytes) -> bool:
        return source.sha256 in (None, hashlib.sha256(content).hexdigest())

    path, url = folder / source.target, f"{server}/{source.address}"
    if path.exists() and is_right(path.read_bytes()):
        return False
    try:
        reply = requests.get(url, timeout=60)
        reply.raise_for_status()
    except requests.RequestException as error:
        remedy = "Run the script again, or save the file by hand as"
        raise FetchError(f"{url} could not be fetched: {error}\n{remedy} {path}.") from error
    if not is_right(reply.content):
        raise FetchError(f"{url} was not saved, because its SHA-256 is not {source.sha256}.")
    with whole(path) as draft:
        draft.write_bytes(reply.content)
    return True


def read_r(folder: Path, name: str) -> Any:
    """The R object ``name``, from the downloaded file of that name."""
    try:
        import rdata
    except ImportError as error:
        raise FetchError("This survey is in R's format. Run 'pip install rdata' first.") from error
    with warnings.catch_warnings(action="ignore"):  # A tibble is read as a plain data frame.
        return rdata.read_rda(folder / "sources" / f"{name}.rda", default_encoding="latin1")[name]


def write_grids(folder: Path, cells: pd.DataFrame, size: float, crs: str) -> None:
    """Write each column of a table of cell centres ``x``, ``y`` as a raster.

    A factor is written as R's codes, which start at 1.
    """
    x, y = cells["x"].to_numpy(float), cells["y"].to_numpy(float)
    rows, columns = np.rint([(y.max() - y) / size, (x - x.min()) / size]).astype(int)
    transform = rasterio.Affine(size, 0, x.min() - size / 2, 0, -size, y.max() + size / 2)
    for name, values in cells.drop(columns=["x", "y"]).items():
        is_factor = isinstance(values.dtype, pd.CategoricalDtype)
        nodata, dtype = (0, "uint8") if is_factor else (NODATA, "float32")
        grid = np.full((rows.max() + 1, columns.max() + 1), nodata, dtype)
        grid[rows, columns] = values.cat.codes + 1 if is_factor else values.fillna(nodata)
        profile = {"crs": crs, "transform": transform, "nodata": nodata, "dtype": dtype}
        with (
            whole(folder / f"{name.replace('.', '_')}.tif") as draft,
            rasterio.open(draft, "w", "GTiff", *grid.shape[::-1], count=1, **profile) as raster,
        ):
            raster.write(grid, 1)


def macedonia(folder: Path) -> pd.DataFrame:
    """The cookbook's SOC at 0–30 cm, up to 60 %. Land cover 5 is water, and becomes no data."""
    with rasterio.open(folder / "sources" / "LCEE10.tif") as raster:
        cover, profile = raster.read(1, masked=True).astype("float32"), raster.profile
    profile.update(dtype="float32", nodata=NODATA)
    with (
        whole(folder / "rasters" / "LCEE10.tif") as draft,
        rasterio.open(draft, "w", **profile) as raster,
    ):
        raster.write(np.ma.masked_equal(cover, 5).filled(NODATA), 1)
    points = pd.read_csv(folder / "points" / "dataproc.csv")
    return points.rename(columns=str.lower).query("soc <= 60")


def xuancheng(folder: Path) -> pd.DataFrame:
    """SOC of the A horizon, from organic matter in g/kg."""
    layers = ["dem", "plan.curvature", "profile.curvature", "slope", "twi"]
    cells = read_r(folder, "grdXuancheng").rename(columns={"s1": "x", "s2": "y"})
    cells = cells[["x", "y", *layers, "temperature", "precipitation"]]
    write_grids(folder / "rasters", cells, 200, CASES["xuancheng"].crs)
    points = read_r(folder, "sampleXuancheng").rename(columns={"s1": "x", "s2": "y"})
    return points.assign(soc=points["SOM_A_hori"] / 10 / ORGANIC_MATTER_FACTOR)


def amhara(folder: Path) -> pd.DataFrame:
    """SOC of the topsoil, from organic matter in percent."""
    cells = read_r(folder, "grdAmhara").rename(columns={"s1": "x", "s2": "y"})
    cells = cells[["x", "y", "dem", "evi", "lst", "rfl_NIR", "rfl_red"]]
    write_grids(folder / "rasters", cells, 1000, CASES["amhara"].crs)
    points = read_r(folder, "sampleAmhara").rename(columns={"s1": "x", "s2": "y"})
    return points.assign(soc=points["SOM"] / ORGANIC_MATTER_FACTOR)


def edgeroi(folder: Path) -> pd.DataFrame:
    """The mean SOC of the measured horizons, weighted by their thickness within 0–30 cm."""
    layers = ["DEMSRT5", "TWISRT5", "PMTGEO5", "EV1MOD5", "EV2MOD5", "EV3MOD5"]
    cells = read_r(folder, "edgeroi.grids")[["x", "y", *layers]]
    write_grids(folder / "rasters_250m", cells, 250, "EPSG:28355")
    cells = read_r(folder, "edgeroi.grids100")[["x", "y", "LNUABS6"]]
    write_grids(folder / "rasters_100m", cells, 100, "EPSG:28355")
    tables = read_r(folder, "edgeroi")
    sites, horizons = tables["sites"], tables["horizons"].dropna(subset="ORCDRC")
    thickness = (horizons["LHDICM"].clip(upper=30) - horizons["UHDICM"]).clip(lower=0)
    site = horizons["SOURCEID"].astype(str)
    carbon = (thickness * horizons["ORCDRC"] / 10).groupby(site).sum()
    soc = sites["SOURCEID"].astype(str).map(carbon / thickness.groupby(site).sum())
    return pd.DataFrame({"x": sites["LONGDA94"], "y": sites["LATGDA94"], "soc": soc})


def benchmark_table(points: pd.DataFrame, folder: Path, crs: str) -> pd.DataFrame:
    """The samples that have a value in every raster, dealt into five random folds.

    Samples at one place share a fold.
    """
    table = points[["x", "y", "soc"]].dropna()
    for file in sorted(folder.glob("rasters*/*.tif")):
        x, y = table["x"].tolist(), table["y"].tolist()
        with rasterio.open(file) as raster:
            places = zip(*rasterio.warp.transform(crs, raster.crs, x, y), strict=True)
            table = table.loc[[cell.count() > 0 for cell in raster.sample(places, masked=True)]]
    place = table.round(6).groupby(["x", "y"]).ngroup()
    return table.assign(fold=np.random.default_rng(0).permutation(place.nunique())[place] % 5 + 1)


def fingerprint(table: pd.DataFrame) -> str:
    """A short digest of a table's rows and folds, in single precision to ignore rounding."""
    return hashlib.sha256(table.to_numpy("<f4").tobytes()).hexdigest()[:16]


def fetch(name: str, folder: Path, server: str) -> None:
    """Fetch one survey, make its benchmark.csv, and compare that with the published table."""
    survey, path = SURVEYS[name], folder / "benchmark.csv"
    print(f"\n{name}\n  Credit: {survey.credit}\n  Terms: {survey.terms}", flush=True)
    count = sum(download(source, folder, server) for source in survey.sources)
    print(f"  Files fetched: {count}. Files already whole: {len(survey.sources) - count}.")
    if count or not path.exists():
        try:
            table = benchmark_table(survey.convert(folder), folder, CASES[name].crs)
        except (KeyError, ValueError, NotImplementedError, rasterio.RasterioIOError) as error:
            remedy = "Delete that folder and run the script again."
            raise FetchError(f"A file in {folder} cannot be read: {error!r}\n{remedy}") from error
        with whole(path) as draft:
            table.to_csv(draft, index=False)
    table = pd.read_csv(path)
    if fingerprint(table) == survey.fingerprint:
        print(f"  The {len(table):,} samples and their folds match the published table.")
    else:
        print(
            f"  The {len(table):,} samples or their folds DIFFER from the published table, which"
            f" has {CASES[name].peer.rows:,}.\n  Your scores will differ too, and the peer's"
            " recorded scores are not for your folds."
        )


_COOKBOOK = "FAO-SID/SOC-Mapping-Cookbook"
_COVARIATES = [
    *("B04CHE3", "B07CHE3", "B13CHE3", "B14CHE3", "PRSCHE3", "TMDMOD3", "TMNMOD3"),
    *("DEMENV5", "SLPMRG5", "TPIMRG5", "TWIMRG5", "VBFMRG5", "VDPMRG5"),
    *(f"P{month:02}CHE3" for month in range(1, 13)),
    *(f"{band}L{year}" for band in ("RED", "NIR", "SW1", "SW2") for year in ("00", "14")),
]
_SSWR = "DickBrus/sswr/9240f7e3fa2b7df07041a94ad54711f102fc7929/data"
_GRIDS = "Envirometrix/PredictiveSoilMapping/efc335d7171e75f40d6ab44ff81a889c74957a8a/extdata"
_ITHIR = "brendo1001/ithir_github"
_ITHIR_CHECK = f"{_ITHIR}/599135f158f7b18bae3637626e0f15db569f9945/ithir.Rcheck"


def _files(folder: str, place: str, *names: str) -> list[Source]:
    """Files that keep their names, and have no known checksum."""
    return [Source(f"{folder}/{name}", f"{place}/{name}") for name in names]


def _ithir(place: str, *layers: str) -> list[Source]:
    names = (f"edgeroiCovariates_{layer}.tif" for layer in layers)
    return _files("rasters_90m", f"{place}/extdata", *names)


_MACEDONIA = [
    Source(
        "points/horizons.csv",
        f"{_COOKBOOK}/f94e7727d8e4b2658f973dd2e28a1f2c0f7d96a9/data/horizons.csv",
        "78e7995dae767f9ea763d803459fb056c1ec0681e211fbf643a749692c818921",
    ),
    Source(
        "points/site-level.csv",
        f"{_COOKBOOK}/7264ff20abb9b9225192612c494c05a2dedef632/data/site-level.csv",
        "ec0676ef63cf4e31b079c5aae083460fdac6f8174d8ecb6ed13ac071670525f8",
    ),
    *_files("points", f"{_COOKBOOK}/f94e7727d8e4b2658f973dd2e28a1f2c0f7d96a9/data", "dataproc.csv"),
    *_files("sources", f"{_COOKBOOK}/461901c58fce9952d6dae2d5cfc68582a547d6b8/covs", "LCEE10.tif"),
    *_files(
        "rasters",
        f"{_COOKBOOK}/5b9c97a9d00b9fd20fb2d247c8c8829e16b6ae95/covs",
        *(f"{name}.tif" for name in _COVARIATES),
    ),
    *_files(
        "rasters",
        "FAO-SID/Digital-Soil-Mapping/cff09975bb39af72bf6c4e70cccea7740002f81f/02-Outputs",
        "Soil_map.tif",
    ),
]
_XUANCHENG = [
    *_files("sources", _SSWR, "sampleXuancheng.rda", "grdXuancheng.rda"),
    *_files(
        "rasters",
        "DickBrus/SpatialSamplingwithR/fe5fe8631f3abf65d955fb6b80fab20011433866/data",
        "Geo_Xuancheng.tif",
    ),
]
_EDGEROI = [
    *_files(
        "sources",
        "Envirometrix/landmap/c901a3d1a88f773dcecd25064c82b48ebda60584/data",
        "edgeroi.rda",
    ),
    *_files("sources", _GRIDS, "edgeroi.grids.rda", "edgeroi.grids100.rda"),
    *_ithir(f"{_ITHIR_CHECK}/ithir", "elevation", "twi"),
    *_ithir(f"{_ITHIR_CHECK}/00_pkg_src/ithir/inst", "landsat_b3", "radK"),
    *_ithir(f"{_ITHIR}/7d8eddb2aac1a5083ad4a9581e3a9337ab52ce2b/inst", "landsat_b4"),
]

SURVEYS = {
    "macedonia": Survey(
        "Macedonian Soil Information System; covariates by ISRIC",
        "Non-commercial use only",
        _MACEDONIA,
        macedonia,
        "8bda1e4958745ac4",
    ),
    "xuancheng": Survey(
        "Lin Yang and A-Xing Zhu", "CC BY 4.0", _XUANCHENG, xuancheng, "c5f194c720380283"
    ),
    "amhara": Survey(
        "Ethiopian Agricultural Transformation Agency",
        "CC BY 4.0",
        _files("sources", _SSWR, "sampleAmhara.rda", "grdAmhara.rda"),
        amhara,
        "b9f0d6b65fe2d79d",
    ),
    "edgeroi": Survey(
        "CSIRO Division of Soils (McGarry, Ward and McBratney 1989)",
        "GPL, CC BY-SA 4.0",
        _EDGEROI,
        edgeroi,
        "355022f25afa1385",
    ),
}

LIMITS = """
The rasters have no checksums, so they may differ from those behind the published figures.
The cores, spectra, farm fields and provider files of the other benchmarks are not fetched."""


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", action="append", choices=SURVEYS, help="fetch only this survey")
    parser.add_argument("--server", default=GITHUB, help="a mirror of %(default)s")
    given = parser.parse_args(words)
    if not (data := os.environ.get("GEOSOC_TEST_DATA")):
        sys.exit("Set GEOSOC_TEST_DATA to the folder that is to hold the surveys.")
    failed = []
    for name in given.case or SURVEYS:
        try:
            fetch(name, Path(data) / "cases" / name, given.server.rstrip("/"))
        except (FetchError, OSError) as error:
            print(error, file=sys.stderr)
            failed.append(name)
    print(LIMITS)
    if failed:
        sys.exit(f"These surveys are not complete: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
