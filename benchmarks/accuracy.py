"""The accuracy of ``train`` on four real surveys, and the honesty of its validation.

Run ``python -m benchmarks.accuracy [PART]... [--case NAME]...``. The default part is ``peer``.
"""

import argparse
import logging
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

import geosoc
from benchmarks.accuracy_cases import CASES, PEER_BRIER, Case
from benchmarks.accuracy_simulated import Landscape
from benchmarks.harness import print_table
from geosoc.core.depth import depth_label

SELECTIONS = ("none", "significance", "spearman", "vif", "boruta")
SHUFFLES = 5
SUBSETS = 8
LANDSCAPES = 20
ENDS = ("soil_continues", "ends_on_rock")


def peer(cases: Sequence[Case], work: Path) -> None:
    """Default settings against the standard workflow, on the same folds."""
    rows, ratios = [], []
    for case in cases:
        ours, theirs = case.train(work).scores, case.peer
        ratios.append([ours.rmse / theirs.rmse, ours.interval_score / theirs.interval_score])
        values = [ours.r2, ours.rmse, theirs.rmse, ratios[-1][0], ours.coverage, theirs.coverage]
        values += [ours.interval_score, theirs.interval_score, ratios[-1][1]]
        rows.append([case.name, f"{ours.count:,}", *(f"{value:.3f}" for value in values)])
    rmse, intervals = (f"{ratio:.3f}" for ratio in gmean(ratios))
    header = ["Survey", "Rows", "R²", "RMSE", "Peer's", "Ratio", "Coverage", "Peer's"]
    header += ["Interval score", "Peer's", "Ratio"]
    print_table(header, [*rows, ["Geometric mean", *[""] * 4, rmse, *[""] * 4, intervals]])


def probabilities(cases: Sequence[Case], work: Path) -> None:
    """Brier scores on macedonia's fold 5, trained without it, against the standard workflow."""
    case = CASES["macedonia"]
    samples = case.samples()
    is_tested = samples["fold"] == 5
    model, tested = case.train(work, samples[~is_tested]), samples[is_tested]
    found = model.predict(tested, stack=case.stack(work), crs=case.crs, below=[*PEER_BRIER])
    rows = []
    for value, theirs in PEER_BRIER.items():
        predicted, is_below = found[f"below_{value:g}"], tested["soc"] < value
        ours = ((predicted - is_below) ** 2).mean()
        shares = (f"{share.mean():.3f}" for share in (is_below, predicted))
        rows.append(
            [f"{value:g} %", *shares, f"{ours:.4f}", f"{theirs:.4f}", f"{ours / theirs:.3f}"]
        )
    header = ["SOC below", "Share of samples", "Mean probability", "Brier score", "Peer's", "Ratio"]
    print_table(header, rows)


def depths(cases: Sequence[Case], work: Path) -> None:
    """Default settings at the standard depths, from macedonia's horizons."""
    case, rows = CASES["macedonia"], []
    sites, horizons = (case.folder / "points" / f"{n}.csv" for n in ("site-level", "horizons"))
    for model in case.train(work, sites, horizons=horizons, depth="standard", fold_column=None):
        found = model.scores
        values = found.r2, found.rmse, found.coverage, 2 * np.sqrt(0.9 * 0.1 / found.count)
        depth = depth_label(model.target.depth)
        rows.append([depth, f"{found.count:,}", *(f"{value:.3f}" for value in values)])
    print_table(["Depth", "Profiles", "R²", "RMSE", "Coverage", "Two standard errors"], rows)


def profiles(cases: Sequence[Case], work: Path) -> None:
    """Macedonia's horizons at 0–30 cm: SOC beside that of FAO's cookbook, and then the stocks."""
    folder = CASES["macedonia"].folder / "points"
    read = partial(geosoc.read_samples, folder / "site-level.csv", horizons=folder / "horizons.csv")
    read = partial(read, target="soc", unit="percent", depth="0-30")
    theirs = pd.read_csv(folder / "dataproc.csv", index_col="id")["SOC"]
    gaps = (read().set_index("ProfID")["soc"] - theirs).dropna().abs()
    print(f"Nine in ten of {len(gaps):,} profiles lie within {gaps.quantile(0.9):.3f} points.\n")
    stock, rows = partial(read, stock=True, bulk_density="BLD", coarse_fragments="CRF"), []
    for function in ("fitted", "adams"):
        found = [stock(pedotransfer=function, **{end: True}) for end in ENDS]
        filling = next(text for text in found[0].attrs["caveats"] if "is filled for" in text)
        means = (f"{each['stock'].mean():.1f} t/ha of {len(each):,}" for each in found)
        rows.append([function, *means, filling])
    print_table(["Function", *ENDS, "Densities"], rows)


def selection(cases: Sequence[Case], work: Path) -> None:
    """RMSE over the peer's, for each method of selection."""
    rows = []
    for select in SELECTIONS:
        ratios = [case.train(work, select=select).scores.rmse / case.peer.rmse for case in cases]
        rows.append([select, *(f"{ratio:.3f}" for ratio in [*ratios, gmean(ratios)])])
    print_table(["--select", *(case.name for case in cases), "Geometric mean"], rows)


def subsets(cases: Sequence[Case], work: Path) -> None:
    """RMSE with Boruta over RMSE without, trained on 100 random rows and scored on the rest."""

    def rmse(case: Case, select: str, seed: int) -> float:
        samples = case.samples().sample(frac=1, random_state=seed)
        model = case.train(work, samples[:100], select=select, fold_column=None, cv="holdout")
        found = geosoc.predict_points(model, samples[100:], stack=case.stack(work), crs=case.crs)
        return found.validation.scores.rmse

    ratios = [[rmse(c, "boruta", n) / rmse(c, "none", n) for n in range(SUBSETS)] for c in cases]
    row = [f"{ratio:.3f}" for ratio in [*gmean(ratios, axis=1), gmean(ratios, axis=None)]]
    print_table([*(case.name for case in cases), "Geometric mean"], [row])


def shuffled(cases: Sequence[Case], work: Path) -> None:
    """Mean R² when the target is shuffled. Anything above zero would be a leak."""

    def r2(case: Case, select: str, seed: int) -> float:
        samples = case.samples()
        samples["soc"] = np.random.default_rng(seed).permutation(samples["soc"])
        return case.train(work, samples, select=select).scores.r2

    def mean_r2(case: Case, select: str) -> str:
        return f"{np.mean([r2(case, select, seed) for seed in range(SHUFFLES)]):.3f}"

    rows = [[case.name, *(mean_r2(case, select) for select in SELECTIONS)] for case in cases]
    print_table(["Survey", *SELECTIONS], rows)


def clustered(cases: Sequence[Case], work: Path) -> None:
    """Each kind of fold's RMSE against the true RMSE of the map, on simulated landscapes."""
    rows = []
    for design in (Landscape.clustered, Landscape.spread):
        found: dict[str, list[tuple[float, float]]] = {"spatial": [], "random": []}
        for seed in range(LANDSCAPES):
            land = Landscape(150, seed)
            samples, truth = design(land, 150), land.soc.ravel()
            for cv, results in found.items():
                model = land.train(samples, cv=cv)
                mean, lower, upper = model.estimate(land.columns(model))
                ratio = model.scores.rmse / np.sqrt(np.mean((mean - truth) ** 2))
                results.append((ratio, np.mean((lower <= truth) & (truth <= upper))))
        for cv, results in found.items():
            ratios, coverage = np.transpose(results)
            values = gmean(ratios), np.abs(ratios - 1).mean(), coverage.mean()
            rows.append([design.__name__, cv, *(f"{value:.2f}" for value in values)])
    header = ["Samples", "--cv", "Reported over true RMSE", "Mean miss", "Coverage of the map"]
    print_table(header, rows)


PARTS = {
    part.__name__: part
    for part in (peer, probabilities, depths, profiles, selection, subsets, shuffled, clustered)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--case", action="append", choices=CASES)
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    logging.getLogger("geosoc").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as temporary:
        for part in [PARTS[name] for name in given.parts or ["peer"]]:
            print(f"\n{part.__doc__}\n")
            part([CASES[name] for name in given.case or CASES], Path(temporary))
