"""``estimate``: the mean and total of a random sample, and what it says of a map."""

import numpy as np
import pandas as pd

from geosoc.commands.monitoring import EstimateOptions
from geosoc.commands.samples import SampleOptions
from geosoc.core.arrays import Float64
from geosoc.core.feedback import caveat, current_run
from geosoc.core.target import Target
from geosoc.io.outputs import optional_folder
from geosoc.monitoring.assisting_map import read_assisting_map
from geosoc.monitoring.campaign import Campaign
from geosoc.monitoring.design import Design, read_design
from geosoc.monitoring.estimators import Index, Mean, stratified_mean, stratum_means, weighted
from geosoc.monitoring.result import SurveyResult, number, with_interval, zone_table
from geosoc.samples.survey import read_survey

#: Cochran's rule: Student's interval holds for more sites than this times the squared skewness.
_SITES_PER_SKEWNESS = 25


class Estimates(SurveyResult):
    """The result of :func:`geosoc.estimate`."""

    kind, column = "estimate", "mean"


def estimate(options: EstimateOptions) -> Estimates:
    """Estimate the mean, and for a stock the total, of the region and each stratum."""
    inputs = options.inputs()
    with optional_folder(
        options.output, "estimate", overwrite=options.overwrite, inputs=inputs
    ) as stage:
        result = _estimates(options, read_design(options, options.compute))
        if stage:
            stage.keep(result).write(stage.folder)
    return result


def _estimates(options: EstimateOptions, design: Design) -> Estimates:
    samples = read_survey(options.samples, options.part(SampleOptions), options.stack, drawn=True)
    campaign, target = Campaign.of(samples, design.place(samples)), samples.target
    sites = campaign.sites.assign(value=campaign.by_site(campaign.samples.values))
    values, stratum = (sites[name].to_numpy()[campaign.drawn] for name in ("value", "stratum"))
    counts = design.counts(stratum, "sites")
    means = stratum_means(values, stratum, len(counts))
    mean = weighted(means, design.shares)
    _check_skewness(values - np.take([each.value for each in means], stratum))
    table = zone_table(design, counts, [mean, *means], "mean", target)
    statements = [f"The mean is {_with_total(mean, design, target)}.", design.statement]
    figures: dict[str, float] = {}
    if options.map is not None:
        assisting = read_assisting_map(options, design, campaign)
        sites["map"] = assisting.at_sites
        mapped = assisting.at_sites[campaign.drawn]
        figures, more = _assisted(values, mapped, assisting.mean, stratum, design, target)
        table, statements = table.join(pd.DataFrame([figures])), statements + more
    statements.append(
        "The interval is that of sampling. It leaves out any bias that the samples share, from "
        "the laboratory or the way of coring."
    )
    return Estimates(
        target,
        table if len(counts) > 1 else table[:1],
        sites.assign(stratum=np.take(design.strata, sites["stratum"])),
        tuple(statements),
        figures,
        tuple(current_run().caveats),
        campaign.left_out,
    )


def _with_total(mean: Mean, design: Design, target: Target) -> str:
    words, hectares = with_interval(mean, target.symbol), float(design.hectares.sum())
    if target.property.summable and np.isfinite(hectares):
        words += f", and the total {with_interval(mean * hectares, target.property.total)}"
    return words


def _check_skewness(deviations: Float64) -> None:
    skewness = np.mean(deviations**3) / (np.std(deviations) ** 3 or 1)
    if len(deviations) < _SITES_PER_SKEWNESS * skewness**2 and np.std(deviations) > 1e-9:
        caveat(
            "totals",
            f"A few sites stand far from the rest (skewness {skewness:.1f}), so the 90 % interval "
            "holds somewhat less often than that. More sites, or a stratum for such spots, help.",
        )


def _assisted(
    values: Float64,
    mapped: Float64,
    map_mean: float,
    stratum: Index,
    design: Design,
    target: Target,
) -> tuple[dict[str, float], list[str]]:
    """The model-assisted mean and the map's scores, as figures and in words."""
    errors, shares = mapped - values, design.shares
    # A map whose gaps are filled with its mean keeps that mean, so the estimate stays unbiased.
    filled = np.where(np.isnan(errors), map_mean - values, errors)
    assisted = Mean(map_mean) - stratified_mean(filled, stratum, shares)
    on_map = stratified_mean(np.isfinite(errors) * 1.0, stratum, shares).value
    bias, squared = (
        stratified_mean(np.nan_to_num(each), stratum, shares).value / on_map
        for each in (errors, errors**2)
    )
    bias_se = stratified_mean(np.nan_to_num(errors - bias), stratum, shares) * (1 / on_map)
    low, high = assisted.interval
    figures = {
        "assisted_mean": assisted.value,
        "assisted_se": assisted.se,
        "assisted_p05": low,
        "assisted_p95": high,
        "map_mean": map_mean,
        "map_bias": bias,
        "map_bias_se": bias_se.se,
        "map_rmse": squared**0.5,
    }
    if target.property.summable:
        figures["assisted_total_t"] = assisted.value * design.hectares.sum()
    return figures, [
        f"With the map's help (model-assisted), the mean is {_with_total(assisted, design, target)}"
        ". Choose between the two before seeing them.",
        f"The map's own mean is {number(map_mean, assisted.se)} {target.symbol}. Its RMSE is "
        f"{squared**0.5:.3g} {target.symbol}, and its bias (map less samples) is "
        f"{with_interval(Mean(bias) + bias_se, target.symbol, '+')}.",
    ]
