"""``rainfall-map``: a model's predictions as a quadratic of rainfall, applied to every pixel."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from geosoc.commands.compare_models.result import Comparison
from geosoc.commands.rainfall_map.curves import RainfallCurve, RainfallFit, fit_curve
from geosoc.commands.rainfall_map.options import RainfallMapOptions
from geosoc.commands.rainfall_map.result import CurveSummary, RainfallMaps
from geosoc.core.arrays import Float64
from geosoc.core.depth import parse_range
from geosoc.core.errors import GeosocError, suggestion
from geosoc.core.feedback import note
from geosoc.core.per_depth import PerDepth
from geosoc.core.result import Result
from geosoc.forms.own_predict import cannot_be_saved
from geosoc.grid import LONLAT
from geosoc.io.outputs import Stage, staged
from geosoc.io.regions import read_region
from geosoc.layer import Layer
from geosoc.maps.layer_checks import question_range
from geosoc.maps.prediction import model_tags, target_file
from geosoc.models import Model, ModelSource, models_in
from geosoc.present.depth_results import DepthResults, result_of
from geosoc.present.figures import save_figure
from geosoc.stack.sampling import sample
from geosoc.stack.store import Stack, open_stack
from geosoc.tiles.engine import MapFile, MapValues, PixelBatch, companion, make_maps

_SHARED_TAGS = ("MODEL_ID", "PROPERTY", "TARGET", "DEPTH_CM", "SAMPLES", "SITES")


def rainfall_map(options: RainfallMapOptions) -> RainfallMaps | DepthResults[RainfallMaps]:
    """Fit a quadratic of a model's predictions on rainfall, and map it.

    For a folder of models, the output is the best one's map, and each learner's goes beside it.
    """
    output, stack = Path(options.output), open_stack(options.stack)
    layer, families = _rainfall_layer(stack, options.rainfall), _models(options.model)
    paths = {models[0]: path for models, path in families.at_paths(output)}
    with staged(output, overwrite=options.overwrite, inputs=options.inputs()) as stage:
        if not options.extrapolate:
            question_range([one for models in families for one in models], stack.inputs([layer]))

        def work(models: list[Model]) -> RainfallMaps:
            return _map_curves(models, paths[models[0]], stack, layer, options, stage)

        return stage.keep(result_of(families.map(work)))


def _map_curves(
    models: list[Model],
    output: Path,
    stack: Stack,
    layer: Layer,
    options: RainfallMapOptions,
    stage: Stage,
) -> RainfallMaps:
    figures, picture = map(output.with_suffix, (".json", ".png"))
    stage.expect(figures, picture)
    at_samples = _rainfall_at_samples(models, stack, layer)
    fits = [fit_curve(one, values) for one, values in zip(models, at_samples, strict=True)]
    mapped = [(output, fits[0])]
    if len(fits) > 1:
        mapped += [(companion(output, fit.model.record.learner), fit) for fit in fits]
    curves, tags = tuple(fit.curve for _, fit in mapped), model_tags(models[0])
    files = [_file(path, fit, layer) for path, fit in mapped]
    run = make_maps(
        _Curves(layer.name, curves),
        stack.inputs([layer]),
        files,
        key=repr(curves),
        region=read_region(options.region, options.bbox),
        compute=options.compute,
        tags={f"GEOSOC_{name}": tags[f"GEOSOC_{name}"] for name in _SHARED_TAGS},
        stage=stage,
    )
    curves_made = (
        CurveSummary(
            learner=fit.model.record.learner,
            model_id=fit.model.id,
            map=file.path.name,
            equation=fit.curve.equation,
            coefficients=fit.curve.coefficients,
            r2_predictions=fit.r2_predictions,
            r2_observations=fit.r2_observations,
        )
        for fit, file in zip(fits, files[-len(fits) :], strict=True)
    )
    result = RainfallMaps(
        model_id=models[0].id,
        target=models[0].target,
        layer=layer.name,
        layer_unit=layer.unit,
        samples=len(fits[0].rainfall),
        sampled_range=(curves[0].driest, curves[0].wettest),
        mapped=run.mapped,
        held_drier=int(run.counts["drier"]),
        held_wetter=int(run.counts["wetter"]),
        map=output.name,
        figure=picture.name,
        curves=tuple(curves_made),
        fits=fits,
        run=run,
    )
    result.write_json(stage.draft(figures))
    save_figure(result.plot(), stage.draft(picture))
    return result


def _file(path: Path, fit: RainfallFit, layer: Layer) -> MapFile:
    target = fit.model.target
    title = f"{target.label} from {layer.name}, {fit.model.record.learner}"
    return target_file(path, target, title, "rainfall")


def _rainfall_layer(stack: Stack, name: str) -> Layer:
    if name not in stack.layers:
        raise GeosocError(
            f"There is no layer '{name}' in {stack.name}. Name the layer of rainfall with "
            f"`--rainfall`. {suggestion(name, stack.layers)}"
        )
    if stack.layers[name].classes is not None:
        raise GeosocError(
            f"The layer '{name}' holds classes. Give `--rainfall` a layer of rainfall."
        )
    return stack.layers[name]


def _models(given: ModelSource) -> PerDepth[list[Model]]:
    """The models to map at each depth: one, or those of a comparison."""
    if isinstance(given, Result) or not Path(given).is_dir():
        return models_in(given).map(lambda model: [model])
    parts = (found.parent for found in Path(given).glob("*cm/comparison.json"))
    folders = sorted((parse_range(part.name), part) for part in parts)
    return PerDepth(dict(folders) or {None: Path(given)}).map(_compared)


def _compared(folder: Path) -> list[Model]:
    """The models of a comparison, the best one first."""
    found = Comparison.in_folder(folder)
    if found.best_learner not in found.models:
        raise GeosocError(
            f"{cannot_be_saved(found.best_learner)} Give that model, or another file."
        )
    return list(dict.fromkeys([found.winner, *found.models.values()]))


def _rainfall_at_samples(models: Sequence[Model], stack: Stack, layer: Layer) -> list[Float64]:
    """The values that a model was trained on if it has them, and otherwise the stack's."""
    found = []
    for model in models:
        if own := [used for used in model.layers if used.name == layer.name]:
            stack.inputs(own)  # Refuses rainfall in another unit.
            values = model.covariates[layer.name].to_numpy()
        else:
            place = model.sites["longitude"], model.sites["latitude"], LONLAT
            values = sample(stack.inputs([layer]), *place).values[layer.name]
        found.append(values.astype(np.float64))
    if lacking := max(int(np.isnan(values).sum()) for values in found):
        note(f"{lacking:,} samples have no '{layer.name}' in {stack.name}, and are not fitted.")
    return found


@dataclass(frozen=True)
class _Curves:
    layer: str
    curves: tuple[RainfallCurve, ...]

    def __call__(self, batch: PixelBatch) -> MapValues:
        rainfall, first = batch.values[self.layer], self.curves[0]
        held = {
            "drier": (rainfall < first.driest).sum(),
            "wetter": (rainfall > first.wettest).sum(),
        }
        return MapValues([curve(rainfall) for curve in self.curves], held)
