"""Exact SHAP values against ``shap.TreeExplainer`` and Woodelf, with one thread each.

The XGBoost model is fitted to simulated layers. The other is the default model of Macedonia, where
geosoc explains the whole blend and shap only its forest. Woodelf spends seconds preparing each
call, so it gets a whole tile of 512 × 512 pixels.
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shap
from threadpoolctl import threadpool_limits
from woodelf import WoodelfExplainer

import geosoc
from benchmarks import synthetic
from benchmarks.accuracy_cases import CASES
from benchmarks.harness import machine, print_table
from benchmarks.vectors import against, microseconds
from geosoc.core.arrays import Float32
from geosoc.forms.forest import Forest
from geosoc.forms.lowering import lower
from geosoc.stack.sampling import sample, valid_pixel_sample

OUR_PIXELS = 16_384
SHAP_PIXELS = 256


def macedonia(folder: Path) -> tuple[geosoc.Model, Float32]:
    """The default model, and random pixels of its map as columns."""
    case = CASES["macedonia"]
    model = case.train(folder, cv="holdout", fold_column=None)
    stack = geosoc.open_stack(case.stack(folder))
    inputs = stack.inputs(model.layers)
    centres = inputs.centres(*valid_pixel_sample(inputs, OUR_PIXELS), model.location_crs)
    return model, model.encode(sample(inputs, *centres, model.location_crs).values, *centres)


def shap_trees(forest: Forest) -> dict[str, Any]:
    """A forest in the layout that ``shap.TreeExplainer`` takes."""
    trees = []
    for root, size in zip(forest.roots, forest.sizes, strict=True):
        nodes = slice(root, root + size)
        is_split = forest.left[nodes] > 0
        left, value = np.where(is_split, forest.left[nodes] - root, -1), forest.value[nodes]
        trees.append(
            {
                "children_left": left,
                "children_right": left + is_split,
                "children_default": left,
                "features": forest.column[nodes],
                "thresholds": value.astype(float),
                "values": np.where(is_split, 0.0, value.astype(float))[:, None],
                "node_sample_weight": forest.cover[nodes].astype(float),
            }
        )
    return {"trees": trees, "base_offset": forest.base}


def time_peer(
    peer: Callable[[Any], Any], forest: Forest, columns: Float32, deviation: float
) -> tuple[float, float]:
    """The peer's microseconds a pixel, and how far its values are from ours, in SDs."""
    table = pd.DataFrame(columns.T)
    started = time.perf_counter()
    theirs = np.asarray(peer(table))
    seconds = time.perf_counter() - started
    ours, _ = forest.explain(columns[:, :SHAP_PIXELS], np.arange(len(columns)), len(columns))
    return seconds / len(table) * 1e6, np.abs(ours.T - theirs[:SHAP_PIXELS]).max() / deviation


def main() -> None:
    xgboost, pixels = synthetic.xgboost_model(), synthetic.pixels(512, 512)
    boosted, deviation = lower(xgboost), synthetic.samples()[-1].std()
    with tempfile.TemporaryDirectory() as folder:
        model, places = macedonia(Path(folder))
    forest = model.form.parts[0]

    woodelf = partial(WoodelfExplainer(xgboost).shap_values, verbose=False)
    on_boosted = partial(shap.TreeExplainer(xgboost).shap_values, check_additivity=False)
    on_forest = partial(shap.TreeExplainer(shap_trees(forest)).shap_values, check_additivity=False)
    cases = [
        (0, "shap", time_peer(on_boosted, boosted, pixels[:, :SHAP_PIXELS], deviation)),
        (0, "woodelf", time_peer(woodelf, boosted, pixels, deviation)),
        (
            1,
            "shap",
            time_peer(on_forest, forest, places[:, :SHAP_PIXELS], model.validation.observed.std()),
        ),
    ]
    jobs = [
        (boosted, np.arange(synthetic.N_LAYERS), pixels[:, :OUR_PIXELS].copy()),
        (model.form, model.band_of_column, places),
    ]
    times = microseconds(
        [
            (partial(form.explain, band_of_column=bands, n_bands=bands.max() + 1), columns)
            for form, bands, columns in jobs
        ]
    )
    names = ["XGBoost, 500 trees of depth 6", f"Macedonia's default, {len(forest.value):,} nodes"]
    print(f"{machine()}; one thread on both sides; microseconds a pixel\n")
    print_table(
        ["Model", "Peer", "Largest difference / SD", "Peer's time", *times],
        [
            [names[job], peer, f"{gap:.0e}", *against(taken, times, job)]
            for job, peer, (taken, gap) in cases
        ],
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
