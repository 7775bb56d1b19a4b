"""The ``tremula`` command. A module here adds its ``COMMAND``, and imports nothing heavy until that runs."""

import gc
import logging
import sys
from collections.abc import Sequence
from importlib import import_module
from pkgutil import iter_modules

from cyclopts import App, Parameter

from tremula import __version__
from tremula.cli.printing import command_line
from tremula.errors import TremulaError

app = App(
    name="tremula",
    help="Allele-specific expression: which copy of a gene is expressed, in which cells, and how surely.",
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=(), allow_leading_hyphen=False),
    result_action="return_none",
)
_unloaded = {module.name for module in iter_modules(__path__)}


def load_commands(arguments: Sequence[str]) -> None:
    """Add commands until the one that `arguments` name is among them, starting with the module of that name."""
    wanted = {word.replace("-", "_") for word in arguments[:1]}
    for name in sorted(_unloaded, key=lambda name: (name not in wanted, name)):
        if arguments and not arguments[0].startswith("-") and arguments[0] in app:
            return
        _unloaded.remove(name)
        if command := getattr(import_module(f"{__name__}.{name}"), "COMMAND", None):
            app.command(command)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A mistake in the input ends with one message and no traceback."""
    logging.getLogger("tremula").addHandler(logging.NullHandler())  # commands print their notes at the end
    command_line.set(tuple(sys.argv[1:] if arguments is None else arguments))
    load_commands(command_line.get())
    try:
        app(arguments)
    except (TremulaError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)


def program() -> None:
    """`main` as a whole process, in which searching the libraries' many objects for garbage is wasted time."""
    gc.set_threshold(200_000)
    try:
        main()
    finally:
        gc.freeze()
