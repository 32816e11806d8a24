"""Predictions for new scans, in a table that ``geosoc train`` can read."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from geosoc.commands.spectra import PredictSpectraOptions
from geosoc.core import units
from geosoc.core.arrays import Float64
from geosoc.core.errors import GeosocError
from geosoc.core.feedback import collected_notes, note
from geosoc.core.result import Result
from geosoc.io.outputs import optional_files
from geosoc.io.tables import Table, write_csv
from geosoc.learning.scores import Scores
from geosoc.learning.validation import Validation
from geosoc.models.points import training_rows_line, validate_rows, with_input_columns
from geosoc.present.predictions import predictions_figure
from geosoc.samples.left_out import LeftOut
from geosoc.samples.value_doubts import check_values
from geosoc.samples.values import read_values, stated_unit
from geosoc.spectra.model import SpectralModel, load_spectral_model
from geosoc.workflows.spectra.library import locate

#: Percent and g/kg differ tenfold, which no error of a model does.
_SAME_UNIT_RATIO = 4


@dataclass(frozen=True, eq=False)
class SpectralPredictions(Result):
    """What :func:`predict_spectra` found.

    Attributes
    ----------
    table
        For each sample: its first ``row``, ``predicted``, ``lower``, ``upper``, whether it is
        ``unlike_training``, any ``observed`` value, ``soc_to_map``, and the input's other columns.
        ``soc_to_map`` is the observation if there is one, or else the prediction unless flagged.
        For another property it is named after that, as ``clay_to_map`` is.
    validation, shared
        The comparison with any observations, and how many of those the model was trained on.
    """

    model: SpectralModel
    table: pd.DataFrame
    validation: Validation | None
    shared: int
    left_out: LeftOut

    @property
    def scores(self) -> Scores | None:
        """The scores on the samples that have observations, if two or more are scored."""
        validation = self.validation
        return validation.scores if validation and len(validation.tested) > 1 else None

    def plot(self) -> Figure:
        """Predicted against observed or, without observations, the predictions' intervals."""
        return predictions_figure(self.table, self.model.target.label)

    def summary(self) -> str:
        """The counts and, with observations, the scores."""
        facts, predicted = self.as_dict(), self.table["predicted"]
        lines = [
            f"Predicted {self.model.target.label} for {facts['samples']:,} samples: "
            f"{predicted.min():.3g} to {predicted.max():.3g}, median {predicted.median():.3g}.",
            f"{facts['unlike_training']:,} of them are flagged as unlike the training samples.",
        ]
        if self.left_out:
            lines.append(f"Rows left out: {self.left_out}.")
        if self.validation and self.scores:
            lines += ["", self.validation.summary(self.model.target.symbol)]
            lines += training_rows_line(self.shared, self.validation, "are training samples")
        if not self.model.validation.has_skill:
            lines.append(self.model.validation.verdict())
        return "\n".join(lines)

    def as_dict(self) -> dict[str, Any]:
        """The facts of :meth:`summary`."""
        return {
            "model_id": self.model.id,
            "unit": self.model.target.unit,
            "samples": len(self.table),
            "unlike_training": int(self.table["unlike_training"].sum()),
            "left_out": self.left_out.counts,
            "shared_with_training": self.shared,
            "held_out": self.validation and self.validation.held_out,
            "scores": self.scores and self.scores.as_dict(),
        }


def predict_spectra(options: PredictSpectraOptions) -> SpectralPredictions:
    """Predict with a 90 % interval, and flag spectra unlike the training set.

    A column named like the model's target is read as that one was, unless it states its unit.
    """
    model, suffixes = load_spectral_model(options.model), (".csv", ".left_out.csv")
    with optional_files(
        options.output, *suffixes, overwrite=options.overwrite, inputs=options.inputs()
    ) as stage:
        found = _predict(model, options)
        if stage:
            write_csv(stage.keep(found).table, stage.beside())
            found.left_out.write(stage.beside(".left_out.csv"))
    return found


def _predict(model: SpectralModel, options: PredictSpectraOptions) -> SpectralPredictions:
    scans, frame = model.predict_scans(options.table, options)
    unlike, trained_on = ~frame.pop("applicable"), frame.pop("trained_on").to_numpy()
    if unlike.mean() > 0.5:
        quantity = "absorbance" if scans.given_as_absorbance else "reflectance"
        note(
            f"Most samples of {scans.table.name} are unlike the training samples. They were read "
            f"as {quantity}; check that, and that instrument and soil preparation are the same."
        )
    frame.insert(0, "row", scans.table.rows)
    frame["unlike_training"] = unlike.astype(int)
    to_map, validation, shared = frame["predicted"].mask(unlike), None, 0
    if (observed := _observed(model, scans.table, frame["predicted"].to_numpy())) is not None:
        frame["observed"] = observed
        to_map, shared = (
            frame["observed"].fillna(to_map),
            int(frame["observed"][trained_on].count()),
        )
        validation = validate_rows(model, frame, trained_on, scans.table.name)
    frame[model.target.property.to_map] = to_map
    if scans.table.geometry is not None:
        frame["longitude"], frame["latitude"] = locate(scans.table, options, None)
    table = with_input_columns(frame, scans.table)
    return SpectralPredictions(model, table, validation, shared, scans.left_out)


def _observed(model: SpectralModel, table: Table, predicted: Float64) -> Float64 | None:
    """Observations in the model's unit. They will be mapped beside the predictions."""
    name, unit, measured = model.target.name, model.target.unit, model.target.property
    if not table.has(name) or np.isnan(table.numbers(name)).all():
        return None
    stated = stated_unit(table, name, measured)
    organic_matter = bool(model.record.settings.get("organic_matter"))
    headers = " or ".join(f"'{name} ({units.symbol(known)})'" for known in measured.units)
    advice = f"Head it {headers} to state its unit, or rename it to skip it."
    try:
        given = replace(model.target, unit=stated or unit)
        given = replace(given, name=table.column(name))
        read = read_values(table, given, organic_matter)
        with collected_notes():
            check_values(table, given, read, organic_matter)
    except GeosocError:
        raise GeosocError(
            f"Column '{table.column(name)}' of {table.name} cannot be {measured.label} in "
            f"{stated or unit}. {advice}"
        ) from None
    observed = read.values * measured.scale(read.target.unit) / measured.scale(unit)
    if stated:
        return observed
    both = (observed > 0) & (predicted > 0)
    ratio = np.median(observed[both] / predicted[both]) if both.sum() >= 3 else 1
    if len(measured.units) > 1 and not 1 / _SAME_UNIT_RATIO < ratio < _SAME_UNIT_RATIO:
        raise GeosocError(
            f"The values of '{table.column(name)}' in {table.name} are about {ratio:.2g} times "
            f"the predictions, which are in {unit}. Is it in another unit? {advice}"
        )
    return observed
