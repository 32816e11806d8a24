"""The table of commands, from which every front end is made. It imports nothing heavy."""

from geosoc.commands import maps, models, monitoring, projects, samples, spectra, stacks
from geosoc.commands.table import COMMANDS as COMMANDS
from geosoc.commands.table import Command as Command
from geosoc.commands.table import command, python_function

demo = command("demo", projects.DemoOptions, "project.demo:demo")
build_stack = command("build-stack", stacks.BuildStackOptions, "stack.build:build_stack")
check_samples = command(
    "check-samples", samples.CheckSamplesOptions, "workflows.check_samples:check_samples"
)
train = command("train", models.TrainOptions, "workflows.train:train")
predict_map = command("predict-map", maps.PredictMapOptions, "maps.prediction:predict_map")
shap_map = command("shap-map", maps.ShapMapOptions, "maps.shap.workflow:shap_map")
rainfall_map = command("rainfall-map", maps.RainfallMapOptions, "maps.rainfall:rainfall_map")
compare_models = command(
    "compare-models", models.CompareModelsOptions, "workflows.compare_models:compare_models"
)
compare_soilgrids = command(
    "compare-soilgrids", maps.CompareSoilGridsOptions, "maps.soilgrids.workflow:compare_soilgrids"
)
zonal = command("zonal", maps.ZonalOptions, "maps.zonal.workflow:zonal")
export_fao = command("export-fao", maps.ExportFaoOptions, "maps.fao:export_fao")
predict_points = command(
    "predict", models.PredictOptions, "workflows.predict_points:predict_points"
)
plan_samples = command(
    "plan-samples", monitoring.PlanSamplesOptions, "monitoring.plan:plan_samples"
)
estimate = command("estimate", monitoring.EstimateOptions, "monitoring.estimate:estimate")
change = command("change", monitoring.ChangeOptions, "monitoring.change:change")
make_report = command("report", projects.ReportOptions, "report.report:make_report")
train_spectra = command(
    "spectra train", spectra.TrainSpectraOptions, "workflows.spectra.train:train_spectra"
)
predict_spectra = command(
    "spectra predict", spectra.PredictSpectraOptions, "workflows.spectra.predict:predict_spectra"
)
explain_spectra = command(
    "spectra explain", spectra.ExplainSpectraOptions, "workflows.spectra.explain:explain_spectra"
)
compare_sources = command(
    "spectra compare-sources",
    spectra.CompareSourcesOptions,
    "workflows.spectra.compare:compare_sources",
)
compare_bands = command(
    "spectra compare-bands", spectra.CompareBandsOptions, "workflows.spectra.compare:compare_bands"
)
init_project = command("init", projects.InitOptions, "project.starter:init_project")
run_project = command("run", projects.RunOptions, "project.run:run_project")
describe = command("info", projects.InfoOptions, "info:describe")
export_layers = command("export", stacks.ExportOptions, "stack.export:export_layers")
diagnose = command("doctor", projects.DoctorOptions, "doctor:diagnose")

plan_fetch = python_function(stacks.PlanFetchOptions, "stack.dry_run:plan_fetch")
read_samples = python_function(samples.ReadSamplesOptions, "workflows.check_samples:read_samples")
read_spectra = python_function(spectra.ReadSpectraOptions, "spectra.scans:read_spectra")
