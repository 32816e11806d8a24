"""The audit trail of an estimate: every site and visit, and the inputs and options."""

import datetime
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from geosoc.core.arrays import Float64
from geosoc.core.version import __version__
from geosoc.io.behind import files_behind
from geosoc.monitoring.design import UNKNOWN_LAND
from geosoc.monitoring.fieldwork import Fieldwork, VisitValues
from geosoc.monitoring.panel import Panel
from geosoc.monitoring.sites import SamplePlan
from geosoc.options.option import Options, declared

#: The columns that say what share of a visit's stock rests on values that were filled in.
FILLED = ("density_estimated", "density_borrowed", "stones_borrowed", "stones_missing")


def visit_table(work: Fieldwork, found: VisitValues, panels: list[Panel]) -> pd.DataFrame:
    """A row for each visit, with its ``weight`` in its campaign's mean and what was filled in."""
    visits, design, count = work.visits, work.design, len(work.visits)
    labels = np.array([*design.strata, ""], object)[visits["stratum_number"]]
    stratum, share = np.full(count, "", object), np.full(count, np.nan)
    weight = np.zeros(count)
    for panel in panels:
        own = panel.design.weighted_stratum(panel.stratum)
        names = panel.design.strata if panel.design.is_weighted else UNKNOWN_LAND.strata
        for campaign, at in enumerate(panel.visit.T):
            weight += panel.weights(campaign, at >= 0, count)
            stratum[at[at >= 0]] = np.take(names, own[at >= 0])
            share[at[at >= 0]] = panel.design.shares[own[at >= 0]]
    # Sites are told apart by their names alone, so one that lacks or shares its name gets a number.
    names, site = visits["site_name"], visits["site"]
    is_plain = (names != "") & (
        site.groupby([visits["is_control"], names]).transform("nunique") == 1
    )
    table = pd.DataFrame(
        {
            "site": names.where(is_plain, names + "#" + (site + 1).astype(str)),
            "longitude": visits["longitude"],
            "latitude": visits["latitude"],
            "table": visits["table"].to_numpy(),
            "row": visits["row"],
            "date": visits["date"],
            "stratum": stratum,
            **({"zone": labels} if design.column and not design.is_weighted else {}),
            "stratum_share": share,
            "draws": found.draws,
            "weight": weight,
            "cores": found.counts,
            "value": found.values,
        }
    )
    if isinstance(design.source, SamplePlan):
        # A field sheet may give only the sites' ids, and then their places are the planned ones.
        planned = design.source.table.drop_duplicates("site").set_index("site")
        ids = visits["name"].where(~visits["is_control"] & (visits["campaign"] == 0))
        for axis in ("longitude", "latitude"):
            table[axis] = table[axis].fillna(ids.map(planned[axis]).astype(float))
    return table.assign(**dict(_soil(work, found)))


def _soil(work: Fieldwork, found: VisitValues) -> Iterator[tuple[str, Float64]]:
    """For a stock: each visit's density, stones and mass, and the shares that are filled."""
    survey, density, depth = work.survey, found.cores.density, found.cores.target.depth
    if density is None or depth is None:
        return
    core = survey.layers["core"].to_numpy()
    inside = np.minimum(survey.layers["bottom"], depth[1]) - np.maximum(
        survey.layers["top"], depth[0]
    )
    used = np.isfinite(density.values) & (found.cores.problems == "")[core]
    cm = np.where(used, inside.clip(lower=0), 0)

    def total(values: Any) -> np.ndarray:
        return np.bincount(survey.visit_of_core[core], np.nan_to_num(values * cm), len(work.visits))

    filled = density.density_estimated, density.density_borrowed, density.stones_borrowed
    with np.errstate(invalid="ignore", divide="ignore"):
        yield "bulk_density", total(density.density) / total(1)
        yield "stones_percent", total(density.stones) / total(1)
        yield "mass_t_ha", total(density.fine_earth) / found.counts
        for name, rows in zip(FILLED, (*filled, density.stones_unknown), strict=True):
            yield name, total(rows * density.values) / total(density.values)


def filled_shares(table: pd.DataFrame, weights: Float64) -> dict[str, float]:
    """For each kind of filled-in value, the share of the weighted stocks that depends on it."""
    stocks = np.nan_to_num(np.abs(weights) * table["value"])
    kinds = (name for name in FILLED if name in table)
    return {name: float(np.nansum(stocks * table[name]) / (stocks.sum() or 1)) for name in kinds}


def provenance(options: Options) -> dict[str, Any]:
    """The version, the day, each input's name and SHA-256 digest, and the given options."""
    inputs = [
        {"option": known.key, "name": name, "sha256": digest}
        for known in declared(type(options)).values()
        for given in known.inputs(getattr(options, known.name))
        for name, digest in _digests(given)
    ]
    given = {name: value for name, value in options.as_dict().items() if options.has(name)}
    return {
        "geosoc": __version__,
        "computed_on": datetime.date.today().isoformat(),
        "inputs": inputs,
        "options": {name: value for name, value in given.items() if name != "compute"},
    }


def _digests(given: Any) -> Iterator[tuple[str, str | None]]:
    """Each file's name and digest. A stack's is of its metadata, and an object's of its table."""
    if not isinstance(given, str | os.PathLike):
        table = given if isinstance(given, pd.DataFrame) else getattr(given, "table", None)
        text = table.to_csv(index=False).encode() if isinstance(table, pd.DataFrame) else None
        yield f"a {type(given).__name__}", text and hashlib.sha256(text).hexdigest()  # type: ignore[misc]
        return
    whole = os.fspath(given)
    for path in map(Path, (whole, whole.rpartition(":")[0] or whole)):
        parts = files_behind([path]) if path.suffix.lower() in (".shp", ".vrt") else []
        if (main := path / ".zmetadata" if path.is_dir() else path).is_file():
            for name, file in ((path.name, main), *((part.name, part) for part in parts)):
                with file.open("rb") as stream:
                    yield name, hashlib.file_digest(stream, "sha256").hexdigest()
            return
