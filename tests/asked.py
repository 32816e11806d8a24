"""The questions of ``build-stack``, and builds that answer them."""

from geosoc.commands.stacks import BuildStackOptions
from geosoc.core.questions import OpenQuestions
from geosoc.stack.build import check_stack


def questions(output="unwritten.zarr", **options):
    try:
        check_stack(BuildStackOptions(output, **options))
    except OpenQuestions as stop:
        return stop.questions
    return ()


def answered(cli, folder, choice, *words):
    """The stack that a command line gives once the choice is added to it."""
    cli("build-stack", *words, *choice.arguments, "-o", folder / "answered.zarr", "--overwrite")
    return folder / "answered.zarr"
