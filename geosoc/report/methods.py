"""The closing sections: a methods paragraph, settings, versions, and credits."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PureWindowsPath
from typing import Any

from geosoc.core import units
from geosoc.core.errors import counted, listing
from geosoc.core.marks import flag
from geosoc.core.target import Target
from geosoc.grid import describe_grid
from geosoc.layer import Layer
from geosoc.learning.learners import LEARNERS
from geosoc.learning.selection import read_steps
from geosoc.learning.validation import Validation
from geosoc.models import Model
from geosoc.models.record import Record
from geosoc.present.document import Block, Bullets, DataTable, Paragraph, Section
from geosoc.present.numbers import fixed, number, percent, probability, series
from geosoc.present.scores import between
from geosoc.report.findings import ModelOutputs

_NON_COMMERCIAL = re.compile(r"(?i)non[- ]?commercial|\bNC\b")
_NO_TERMS = "Not recorded"
_NOT_SETTINGS = ("sample_notes", "sample_facts", "pixel_metres", "param")
_SELECTIONS = {
    "significance": "a Spearman significance screen at p = {}",
    "spearman": "pruning at |ρ| = {}",
    "vif": "stepwise removal down to a variance inflation factor of {}",
    "boruta": "Boruta",
}
_GROUPS = {"landsat": "Landsat", "sentinel2": "Sentinel-2", "user": "other"}


def paragraph(outputs: ModelOutputs[Model]) -> Paragraph:
    """How a mapping model and its maps were made, in words that can go into a paper."""
    model = outputs.model
    sentences = [
        *samples_sentences(model.target, model.record, len(model.sites)),
        *_covariate_sentences(model),
        *_learner_sentences(model),
        validation_sentence(model.validation, model.target),
        *_land_sentences(model),
        "The 90 % prediction intervals are conformal bounds, calibrated on out-of-fold errors and "
        "scaled by a forest fitted to their size.",
    ]
    if info := outputs.map():
        sentences.append(f"The map has {describe_grid(info.grid)}.")
    cites = list(cited_methods(model.record))
    if model.record.land and len(model.record.land.levels) > 1:
        cites.append("post-stratification")
    if outputs.map("applicability"):
        cites.append("applicability")
        sentences.append("The area of applicability follows Meyer and Pebesma (2021).")
    return Paragraph(" ".join([*sentences, software_sentence(model.record)]), cites=cites)


def cited_methods(record: Record) -> Iterator[str]:
    """The keys of the references for the methods by which a model was made."""
    settings = record.settings
    if record.survey.harmonised:
        yield "spline"
    if record.learner in ("rf", "cnn-rf"):
        yield "random-forest"
    selections = [method for method, _ in read_steps(settings.get("select", "none"))]
    if "boruta" in (*selections, str(settings.get("bands")).partition(":")[0]):
        yield "boruta"
    if settings.get("error_sd"):
        yield "measurement-error"
    if settings.get("cv") == "spatial" and not settings.get("fold_column"):
        yield "knndm"


def samples_sentences(target: Target, record: Record, count: int) -> list[str]:
    """What was modelled, and from what."""
    settings, survey = record.settings, record.survey
    sentences = [f"{target.label} was modelled from {count:,} samples."]
    if settings.get("organic_matter"):
        sentences.append(f"Organic matter was divided by {units.ORGANIC_MATTER_FACTOR}.")
    if survey.harmonised:
        sentences.append("Horizons were harmonised to that depth by an equal-area spline.")
    if survey.continued:
        sentences.append(
            f"Soil was taken to continue below {counted(survey.continued, 'shallow profile')}."
        )
    if survey.on_rock:
        sentences.append(
            f"The soil was taken to end on rock below {counted(survey.on_rock, 'shallow profile')}."
        )
    if target.property.summable:
        stones = "and coarse fragments" if settings.get("coarse_fragments") else "with no stones"
        sentences.append(
            f"Each profile's stock was computed from its content, bulk density {stones}, and the "
            "stock was modelled directly."
        )
        if constant := survey.density_constant:
            sentences.append(f"Bulk density was not measured, but taken as {constant:g} g/cm³.")
        if share := survey.density_filled_share:
            sentences.append(
                f"Missing densities ({percent(share)}) were filled by {survey.pedotransfer}."
            )
    return sentences


def _covariate_sentences(model: Model) -> list[str]:
    groups = [_GROUPS.get(layer.group, layer.group) for layer in model.layers]
    counts = [f"{groups.count(group)} {group}" for group in dict.fromkeys(groups)]
    if model.point_covariates:
        counts.append(f"{len(model.point_covariates)} known only at the samples")
    if not (inputs := len(model.encoding.inputs)):
        return ["The model has no covariates, and uses location alone."]
    kinds = "" if counts == [f"{inputs} other"] else f" ({series(counts)})"
    sentences = [f"The model has {counted(inputs, 'covariate')}{kinds}."]
    if how := selection_words(model.record):
        sentences.append(f"They were selected by {how}, inside each fold.")
    return sentences


def selection_words(record: Record) -> str:
    """A model's ``--select`` in words, or "" if it selected nothing."""
    steps = read_steps(record.settings.get("select", "none"))
    return ", then ".join(_SELECTIONS[method].format(f"{at:g}") for method, at in steps)


def _learner_sentences(model: Model) -> list[str]:
    record = model.record
    title = LEARNERS[record.learner].title if record.learner in LEARNERS else record.learner
    sentences = [f"The learner was {title}."]
    sentences += filter(None, [record.variogram_sentence(model.target.symbol)])
    if column := record.settings.get("error_sd"):
        sentences.append(
            f"Each sample was weighted by the inverse of its residual variance, which includes its "
            f"measurement error (column '{column}'; Takoutsing et al. 2022)."
        )
    if column := record.settings.get("weight"):
        sentences.append(f"The fit used the weights in column '{column}'.")
    if trials := record.settings.get("tune"):
        sentences.append(f"It was tuned by TPE with {trials} trials, inside each fold.")
    if record.settings.get("transform") == "log1p":
        sentences.append("It learnt the logarithm, and was back-transformed to the mean.")
    if limit := record.settings.get("screen_sd"):
        sentences.append(f"Samples beyond ±{limit:g} SD were scored, but not fitted to.")
    return sentences


def validation_sentence(validation: Validation, target: Target) -> str:
    """How a model was validated, and its scores."""
    scores = validation.scores
    sentence = (
        f"Validation by {validation.folds.description} gave an RMSE of {number(scores.rmse)} "
        f"{target.symbol} at the samples{between(validation.rmse_interval)}, an R² of "
        f"{fixed(scores.r2)}{between(validation.r2_interval, fixed)} and a concordance of "
        f"{fixed(scores.concordance)}."
    )
    return (
        f"{sentence} A one-sided paired t test of the squared errors against those of predicting "
        f"the mean gave p {probability(validation.skill_p)}. Standard errors come from a jackknife "
        "over sites."
    )


def _land_sentences(model: Model) -> list[str]:
    land = model.record.land
    if not land or len(land.levels) == 1:
        return []
    return [
        "Over all the land that the covariates cover, the RMSE is estimated at "
        f"{number(land.map_rmse)} {model.target.symbol} by post-stratification (Holt and Smith "
        f"1979): the mean squared errors in {len(land.levels)} levels of prediction were weighted "
        "by each level's area."
    ]


def software_sentence(record: Record) -> str:
    """The versions and the seed with which a model was fitted."""
    others = series(f"{name} {v}" for name, v in record.versions.items() if name != "geosoc")
    return (
        f"The work was done with geosoc {record.versions.get('geosoc', '')} ({others}) and the "
        f"random seed {record.settings.get('seed', 0)}."
    )


def settings_table(record: Record, name: str) -> DataTable:
    """The options that a model was trained with, and its learner's parameters."""
    settings = dict(record.settings)
    for table in filter(settings.get, ("horizons", "coordinates")):
        # A report is sent on, and a folder's name is nothing to its readers.
        settings[table] = PureWindowsPath(settings[table]).name
    rows = [
        [flag(key), _shown(value)]
        for key, value in settings.items()
        if key not in _NOT_SETTINGS and (value or key == "seed")
    ]
    rows += [[key, _shown(value)] for key, value in record.parameters.items()]
    caption = f"The options and parameters of {name}."
    return DataTable(caption, ["Setting", "Value"], rows, "<", folded=True)


def _shown(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_shown, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def restricted(layers: Iterable[Layer]) -> list[Paragraph]:
    """A warning, if any of the layers is for non-commercial use only."""
    names = dict.fromkeys(k.source or k.name for k in layers if _NON_COMMERCIAL.search(k.licence))
    if not names:
        return []
    text = (
        f"Non-commercial terms: these results draw on {series(names)}, whose terms do not allow "
        "commercial use. Read those terms before you sell the results or use them for carbon "
        "credits."
    )
    return [Paragraph(text, "warning")]


def credits(
    layers: Sequence[Layer], extra: Sequence[str], name_layers: bool = True
) -> list[Section]:
    """Where the covariates came from, and on what terms. ``extra`` are the user's own credits."""
    by_terms = defaultdict(list)
    for layer in layers:
        known = layer.licence or layer.dates
        by_terms[layer.source if known else "", layer.dates, layer.licence].append(layer)
    rows = [
        [
            listing(dict.fromkeys(k.source or k.name for k in alike))
            + (f" ({dates})" if dates else ""),
            licence or _NO_TERMS,
            listing(dict.fromkeys(k.name for k in alike)),
        ]
        for (_, dates, licence), alike in by_terms.items()
    ]
    blocks: list[Block] = [Bullets(extra, "own")] if extra else []
    if not name_layers:
        sources = [f"{source}: {terms}" for source, terms, _ in rows if terms != _NO_TERMS]
        blocks += [Bullets(sources)] if sources else []
    elif rows:
        header = ["Source", "Terms", "Layers"]
        blocks += [
            DataTable("The data behind these results.", header, rows, "<"),
            *restricted(layers),
        ]
    return [Section("Data and credits", blocks)] if blocks else []
