"""The commands that stand around the others: projects, the report, and looking at things."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, ClassVar

from geosoc.commands import shared
from geosoc.commands.shared import ComputeOptions, EarthEngineOptions, OverwriteOptions
from geosoc.core.kinds import Flag, Input, Output, Pairs, Text, choice, several
from geosoc.core.options import Options, argument, option

if TYPE_CHECKING:
    from pathlib import Path

    from geosoc.core.result import Result
    from geosoc.doctor import Diagnosis
    from geosoc.project.run import ProjectRun
    from geosoc.project.starter import Starter
    from geosoc.report.report import Report


@dataclass(frozen=True)
class DemoOptions(ComputeOptions):
    """Map sample data, and print the commands.

    Example:
      geosoc demo meuse -o meuse
    """

    result: ClassVar[ProjectRun]
    name: str = argument(
        choice("meuse", "lowlands"),
        "meuse is a small real survey. lowlands is a simulated region that shows every output.",
        "meuse",
    )
    output: str | Path | None = shared.output(
        Output("FOLDER", "folder", optional=True),
        "Where the data and results go [default: geosoc-demo-NAME].",
        None,
    )
    _: KW_ONLY
    data_only: bool = option(Flag(), "Write the data and the project file, and stop.", False)


@dataclass(frozen=True)
class InitOptions(Options):
    """Write a project file to start from.

    Example:
      geosoc init -o survey/project.toml
    """

    result: ClassVar[Starter]
    output: str | Path = shared.output(
        Output("PROJECT.toml", "file", optional=True), "The file to write.", "project.toml"
    )


@dataclass(frozen=True)
class RunOptions(ComputeOptions):
    """Run the whole chain from one project file.

    Only the steps whose inputs changed are redone. Start a project file with geosoc init, or
    copy that of a demo.

    Example:
      geosoc run project.toml
    """

    result: ClassVar[ProjectRun]
    project: str | Path = argument(
        Input("PROJECT", "file"), "A TOML file with a section for each command."
    )
    _: KW_ONLY
    dry_run: bool = option(Flag(), "Check the file and list the steps that would run.", False)
    redo: bool = option(Flag(), "Run every step, changed or not. A drawn plan is kept.", False)
    redraw: bool = option(
        Flag(), "Draw the plan of sites anew. Its ids will then name other places.", False
    )
    overwrite: bool = option(Flag(), "Also replace outputs that this project did not make.", False)


@dataclass(frozen=True)
class ReportOptions(OverwriteOptions):
    """Write an HTML report and a QGIS project.

    They cover whatever outputs exist.

    Example:
      geosoc report results -o results/report.html
    """

    result: ClassVar[Report]
    paths: Sequence[str | Path | Result] = argument(
        several(Input("PATHS", "results", plain=False)),
        "Folders of outputs, or models, maps and stacks one by one or as globs.",
    )
    output: str | Path = shared.output(
        Output("NAME.html", "report"), "The report. NAME.qgs and NAME_files/ are written beside it."
    )
    _: KW_ONLY
    title: str = option(Text("TEXT"), "The title [default: the property].", "", advanced=False)
    author: str = option(Text("TEXT"), "Who signs the report.", "")
    institute: str = option(Text("TEXT"), "The institute that publishes it.", "")
    period: str = option(Text("TEXT"), "When the samples were taken, such as 2015-2019.", "")
    layer_label: Mapping[str, str] = option(
        Pairs("NAME=TEXT"), "What to call a layer, in any script.", {}
    )
    label: str = option(
        Text("TEXT"), "Words such as 'Draft' to head the report and every figure.", ""
    )
    credit: Sequence[str] = option(
        several(Text("TEXT")), "A credit of your own, such as for the samples.", ()
    )
    leave_out: Sequence[str | Path] = option(
        several(Input("PATH", "results", plain=False)), "A file or folder to pass over.", ()
    )


@dataclass(frozen=True)
class InfoOptions(Options):
    """Describe a stack, a model or a map.

    Example:
      geosoc info stack.zarr
    """

    result: ClassVar[Result]
    path: str | Path | Result = argument(Input("PATH", "results"), "A stack, a model or a map.")


@dataclass(frozen=True, kw_only=True)
class DoctorOptions(EarthEngineOptions):
    """Check the installation and the data sources.

    The command ends with an error if any check fails.

    Example:
      geosoc doctor --online
    """

    result: ClassVar[Diagnosis]
    online: bool = option(
        Flag(), "Also read one value from each source of --fetch.", False, advanced=False
    )
