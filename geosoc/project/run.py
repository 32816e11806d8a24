"""Running a project file."""

import time
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from geosoc.commands import COMMANDS
from geosoc.commands.projects import RunOptions
from geosoc.core.compute import Compute
from geosoc.core.errors import GeosocError
from geosoc.core.feedback import collected_notes, logger, note, text_table
from geosoc.core.result import Result
from geosoc.io.reads import files_read
from geosoc.io.swap import locked
from geosoc.project import typed
from geosoc.project.chain import HOW_TO_RUN, PLAN, REPORT
from geosoc.project.changes import STATE_FILE, History
from geosoc.project.drawn import is_drawn, keep_plan
from geosoc.project.plan import Step, as_keys, plan, stopped
from geosoc.project.project_file import Project, read_project

DONE, CURRENT, KEPT, DUE = "done", "up to date", "kept", "to do"
_NO_RECORD = (
    f" The project has no record of earlier runs. That is the hidden file {STATE_FILE}, which a "
    "copy of a folder may lack. Run once with --overwrite to make geosoc's outputs again."
)


@dataclass(frozen=True)
class StepRun:
    """What became of one step.

    Attributes
    ----------
    line
        Its command line, to be typed in the project file's folder.
    status
        "done", "up to date" or, in a dry run, "to do". A drawn plan that would be due is "kept".
    result
        What the command returned, if it ran.
    """

    command: str
    line: str
    output: Path
    status: str
    seconds: float = 0.0
    result: Result | None = field(default=None, repr=False)

    def as_dict(self) -> dict[str, Any]:
        """The same facts, with the result as the command prints it."""
        facts = {name: value for name, value in vars(self).items() if name != "result"}
        return facts | {"printed": f"{self.result.summary()}\n" if self.result else ""}


@dataclass(frozen=True)
class ProjectRun(Result):
    """The steps of a project, in order. Paths start from where the run was started."""

    project: Path
    steps: tuple[StepRun, ...]

    @property
    def output(self) -> Path:
        return self.steps[0].output.parent

    def summary(self) -> str:
        """The commands, what became of each, and what to open."""
        lines = []
        if shown := [step.line for step in self.steps if step.status in (DONE, DUE)]:
            if self.project.parent != Path():
                shown.insert(0, typed.shell_line(["cd", str(self.project.parent)]))
            lines += [
                f"The commands of '{self.project}':",
                "",
                *(typed.wrapped(s, "  ") for s in shown),
                "",
            ]
        rows = [
            (s.command, s.output, f"{s.seconds:.1f} s" if s.status == DONE else s.status)
            for s in self.steps
        ]
        lines.append(text_table(rows, "<<>"))
        last = self.steps[-1]
        if last.output.name == REPORT and last.status != DUE:
            lines += ["", f"Read '{last.output}' in a browser."]
            if last.output.with_suffix(".qgs").exists():
                lines.append(f"Open '{last.output.with_suffix('.qgs')}' in QGIS.")
        return "\n".join(lines)

    def as_dict(self) -> dict[str, Any]:
        """The facts of :meth:`summary`."""
        return {"project": self.project, "steps": [step.as_dict() for step in self.steps]}


def run_project(options: RunOptions) -> ProjectRun:
    """Run the steps of a project file whose settings or input files have changed."""
    path = Path(options.project)
    if not path.is_file():
        raise GeosocError(f"'{path}' is not a file. Start a project file with: geosoc init")
    project = read_project(path)
    _set_compute(project, options.compute)
    if all(step.output.name != PLAN for step in plan(project, {})) and options.redraw:
        raise GeosocError(f"--redraw draws a plan anew, but '{path}' has no [plan-samples].")
    with nullcontext() if options.dry_run else locked(project.folder / project.output / STATE_FILE):
        history = History(project)
        steps = plan(project, history.files)
        with collected_notes() as notes:
            runs = _take_all(steps, project, history, replace(options, dry_run=True))
        if due := [name for name, run in runs.items() if run.status == DUE]:
            from geosoc.project.questions import ask_first

            ask_first(project, steps, due, options.dry_run)
        for message in notes if options.dry_run else ():
            note(message)
        if not options.dry_run:
            runs = _take_all(steps, project, history, options)
    return ProjectRun(path, tuple(runs.values()))


def _take_all(
    steps: list[Step], project: Project, history: History, options: RunOptions
) -> dict[str, StepRun]:
    runs: dict[str, StepRun] = {}
    for step in steps:
        waits = any(runs[before].status == DUE for before in step.after)
        runs[step.output.name] = _take(step, project, history, options, waits)
    return runs


def _take(
    step: Step, project: Project, history: History, options: RunOptions, waits: bool
) -> StepRun:
    """Run a step if it is due. It ``waits`` if a dry run has found an earlier step due."""
    name = step.output.name
    run = StepRun(step.command, step.line, project.folder / step.output, DUE)
    redraw = name == PLAN and options.redraw
    if name == PLAN and not redraw and is_drawn(run.output, history):
        is_current = keep_plan(step, run.output, history, options, waits)
        return replace(run, status=CURRENT if is_current else KEPT)
    inputs = history.inputs(step)
    if not (options.redo or redraw or waits) and history.is_current(step, inputs):
        return replace(run, status=CURRENT)
    if options.dry_run:
        return run
    overwrite = options.overwrite or redraw or name in history.files
    may_be_copy = history.is_new and not overwrite and run.output.exists()
    start = time.perf_counter()
    history.begin(step)
    with files_read() as read:
        result = _run(step, project, overwrite, _NO_RECORD if may_be_copy else "")
    history.record(step, inputs, result, read)
    return replace(run, status=DONE, seconds=time.perf_counter() - start, result=result)


def _set_compute(project: Project, compute: Compute) -> None:
    for key in HOW_TO_RUN:
        if value := getattr(compute, key):
            project.shared[key] = [str(value)]
            for values in project.sections.values():
                values.pop(key, None)


def _run(step: Step, project: Project, overwrite: bool, advice: str) -> Result:
    logger.info("\n$ %s", typed.wrapped(step.line))
    try:
        result = COMMANDS[step.command].run(step.options(project.folder, overwrite), as_keys)
    except GeosocError as error:
        raise stopped(step, project, error, advice) from error
    logger.info("%s", result.summary())
    return result
