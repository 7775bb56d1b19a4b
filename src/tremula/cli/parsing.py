"""Checking a command line without running it."""

from pathlib import Path

from cyclopts import CycloptsError

from tremula.cli import app, load_commands
from tremula.errors import InputError
from tremula.pipelines.run import paths_in


def files_named(arguments: list[str]) -> set[Path]:
    """The paths in a command line. Raises if the line is not valid."""
    load_commands(arguments)
    try:
        given = dict(app.parse_args(arguments, print_error=False, exit_on_error=False)[1].arguments)
    except CycloptsError as error:
        raise InputError(str(error)) from error
    return set(paths_in(given))
