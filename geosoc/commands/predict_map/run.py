"""``predict-map``: a model's mean, uncertainty and applicability for every pixel and depth."""

from pathlib import Path

from geosoc.commands.predict_map.options import PredictMapOptions
from geosoc.commands.predict_map.result import PredictionMaps
from geosoc.core.errors import GeosocError
from geosoc.core.feedback import caveat
from geosoc.io.outputs import staged
from geosoc.io.regions import read_region
from geosoc.maps.layer_checks import question_layers
from geosoc.maps.prediction import BEYOND, OUTSIDE, UNSAMPLED, Judged, map_models
from geosoc.models import DepthModels, Model, depth_outputs, load_model, models_in
from geosoc.models.ranges import sampled_ranges
from geosoc.models.summaries import BOUNDS, summaries
from geosoc.tiles.run import MapRun


def predict_map(options: PredictMapOptions) -> PredictionMaps:
    """Map a model's mean and, unless told otherwise, its bounds and applicability."""
    model, output = load_model(options.model), Path(options.output)
    outputs, models = depth_outputs(model, output), models_in(model)
    asked = summaries(options, models[0].target)
    wanted = asked if options.mean_only else tuple(dict.fromkeys((*BOUNDS, *asked)))
    if options.dissimilarity and not all(one.encoding.inputs for one in models):
        raise GeosocError(
            "The model has no covariates that could be unlike. Leave out `--dissimilarity`."
        )
    region = read_region(options.region, options.bbox)
    with staged(output, overwrite=options.overwrite, inputs=options.inputs()) as stage:
        judged = Judged(not options.mean_only, options.dissimilarity)
        ranges = sampled_ranges([*models])
        if not options.extrapolate:
            question_layers([*models], options.stack)
        run = map_models(outputs, options.stack, wanted, judged, region, options.compute, stage)
        result = _result(run, model)
        for name, count in result.beyond_range.items():
            if count > run.mapped / 2:
                low, high = ranges[name]
                caveat(
                    "beyond-sampled-range",
                    "map",
                    f"On {count / run.mapped:.0%} of the map, the layer '{name}' lies outside the "
                    f"range of the samples ({low:.4g} to {high:.4g}), so the model's scores do not "
                    "hold there.",
                    "Check that its unit and scale are those of the training stack.",
                )
        return stage.keep(result)


def _result(run: MapRun, model: Model | DepthModels) -> PredictionMaps:
    def by_layer(start: str) -> dict[str, int]:
        counts = run.counts.items()
        return {k.removeprefix(start): int(n) for k, n in counts if k.startswith(start) and n}

    target, outside = models_in(model)[0].target, run.counts.get(OUTSIDE)
    depths = model.depths if isinstance(model, DepthModels) else ()
    each = () if outside is None else range(len(depths))
    return PredictionMaps(
        maps=run.made,
        model_id=model.id,
        target=target.at(None) if depths else target,
        depths=depths,
        outside=None if outside is None else int(outside),
        outside_by_depth=tuple(int(run.counts[f"{OUTSIDE} {number}"]) for number in each),
        unsampled=by_layer(UNSAMPLED),
        beyond_range=by_layer(BEYOND),
        run=run,
    )
