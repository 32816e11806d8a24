"""Maps of a model's mean, uncertainty and applicability for every pixel and depth."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from geosoc.core.arrays import Mask
from geosoc.core.compute import Compute, fingerprint
from geosoc.core.target import Target
from geosoc.forms.own_predict import OwnPredict
from geosoc.io.marks import is_original
from geosoc.io.outputs import Stage
from geosoc.io.regions import Region
from geosoc.maps.matching import identity_tags
from geosoc.models import Model
from geosoc.models.pixels import model_columns, model_inputs
from geosoc.models.ranges import sampled_ranges
from geosoc.models.summaries import BOUNDS, Summary
from geosoc.stack.store import StackSource
from geosoc.tiles.batches import in_parts
from geosoc.tiles.engine import (
    MapFile,
    MapRun,
    MapValues,
    PixelBatch,
    companion,
    make_maps,
    with_styles,
)

#: The names, or the starts of the names, under which a run counts pixels.
OUTSIDE = "outside applicability"
UNSAMPLED = "unsampled class of "
BEYOND = "beyond the sampled range of "


class Judged(NamedTuple):
    """Which maps show how far the land is like the samples."""

    applicability: bool
    dissimilarity: bool


def map_models(
    outputs: Mapping[Model, Path],
    stack: StackSource,
    wanted: tuple[Summary, ...],
    judged: Judged,
    region: Region | None,
    compute: Compute,
    stage: Stage,
) -> MapRun:
    """Map each model's mean, the ``wanted`` summaries, and what is ``judged`` of its land."""
    models = tuple(outputs)
    # Bounds that lay beside another model's mean would be taken for its own.
    usual = (
        file.path for each in outputs.items() for file in _files(*each, BOUNDS, Judged(True, True))
    )
    stage.expect(*filter(is_original, with_styles(usual)))
    return make_maps(
        _Prediction(models, sampled_ranges(models), wanted, judged),
        model_inputs(models, stack),
        [file for each in outputs.items() for file in _files(*each, wanted, judged)],
        key=[*map(model_key, models)],
        region=region,
        compute=compute,
        stage=stage,
    )


def model_key(model: Model) -> str:
    """Differs between any two models whose maps could differ."""
    parts = (model.encoding, model.transform, model.intervals, model.area)
    form = model.form if isinstance(model.form, OwnPredict) else model.form.state()
    return fingerprint(model.location_crs, form, [part.state() for part in parts])


def model_tags(model: Model) -> dict[str, object]:
    """What a map records of the model that made it."""
    return {
        **identity_tags(model),
        "GEOSOC_MODEL": model.record.learner,
        "GEOSOC_TARGET": model.target.name,
        "GEOSOC_SAMPLES": len(model.validation.observed),
        "GEOSOC_SITES": model.site_digest,
        "GEOSOC_INPUTS": ", ".join(model.input_names),
        "GEOSOC_RMSE": f"{model.scores.rmse:.4g}",
        "GEOSOC_R2": f"{model.scores.r2:.3f}",
    }


def target_file(path: Path, target: Target, title: str, kind: str = "soc") -> MapFile:
    """A map of the target's values, in its unit and colours."""
    return MapFile(path, (target.property.name,), target.unit, title, kind, target.property.ramp)


def _files(model: Model, path: Path, wanted: Sequence[Summary], judged: Judged) -> list[MapFile]:
    mean = replace(target_file(path, model.target, model.target.label), tags=model_tags(model))
    applicability = MapFile(
        companion(path, "applicability"),
        ("applicability",),
        title="Area of applicability",
        kind="applicability",
        classes={0: "Outside: unlike the samples", 1: "Inside"},
        colours={0: "#D55E00", 1: "#CFE5F2"},
        tags=mean.tags,
    )
    threshold = f"{model.area.threshold:.3g}"
    dissimilarity = MapFile(
        companion(path, "dissimilarity"),
        ("dissimilarity",),
        title=f"Dissimilarity index (unlike the samples above {threshold})",
        kind="dissimilarity",
        ramp="sequential",
        tags={**mean.tags, "GEOSOC_THRESHOLD": model.area.threshold},
    )
    files = [mean, *(_beside(mean, one, model.target) for one in wanted)]
    return [*files, *compress((applicability, dissimilarity), judged)]


def _beside(mean: MapFile, summary: Summary, target: Target) -> MapFile:
    name, title = summary.name, summary.title(target)
    path, bands = companion(mean.path, name), (f"{mean.bands[0]}_{name}",)
    if summary.is_probability:
        tags = {**mean.tags, "GEOSOC_THRESHOLD": summary.value}
        return MapFile(path, bands, "", title, summary.kind, "sequential", tags=tags)
    ramp = "sequential" if summary.kind == "sd" else mean.ramp
    return MapFile(path, bands, mean.unit, title, name, ramp, tags=mean.tags)


@dataclass(frozen=True)
class _Prediction:
    """The tile engine's function."""

    models: tuple[Model, ...]
    ranges: dict[str, tuple[float, float]]
    wanted: tuple[Summary, ...]
    judged: Judged

    def __call__(self, batch: PixelBatch) -> MapValues:
        return in_parts(self._predict, batch)

    def _predict(self, batch: PixelBatch) -> MapValues:
        bands: list[np.ndarray] = []
        encoding = None
        marked: defaultdict[str, Mask] = defaultdict(lambda: np.zeros(len(batch), bool))
        for name, (low, high) in self.ranges.items():
            marked[BEYOND + name] = (batch.values[name] < low) | (batch.values[name] > high)
        for number, model in enumerate(self.models):
            if encoding != (model.encoding, model.location_crs):
                encoding = model.encoding, model.location_crs
                columns = model_columns(model, batch)
                for name, rows in model.unsampled(columns).items():
                    marked[UNSAMPLED + name] |= rows
            bands.append(mean := model.mean(columns))
            if self.wanted:
                distribution = model.distribution(columns, mean)
                bands += [summary(distribution).astype(np.float32) for summary in self.wanted]
            if self.judged.applicability:
                bands.append(inside := model.applicability(columns))
                marked[f"{OUTSIDE} {number}"] = ~inside
                marked[OUTSIDE] |= ~inside
            if self.judged.dissimilarity:
                bands.append(model.dissimilarity(columns))
        return MapValues(bands, {key: int(np.count_nonzero(rows)) for key, rows in marked.items()})
