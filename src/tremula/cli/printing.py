"""What a command prints. Each does its work inside ``with working(quiet) as run``, and ends with `conclude`."""

import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path

from tremula import progress
from tremula.io.threads import at_most
from tremula.notes import Note
from tremula.pipelines.run import Run

command_line: ContextVar[tuple[str, ...]] = ContextVar("command_line", default=())
_quiet = ContextVar("quiet", default=False)


@contextmanager
def working(quiet: bool, threads: int | None = None) -> Iterator[Run]:
    """Begin the record of a run. Progress bars and `conclude`'s summary show inside the block, unless `quiet`.

    `threads` is for commands that start no threads of their own, and limits those of libraries.
    """
    with ExitStack() as stack, progress.shown(not quiet), at_most(threads):
        stack.callback(_quiet.reset, _quiet.set(quiet))
        yield Run(command=shlex.join(["tremula", *command_line.get()]))


def conclude(summary: Iterable[str], notes: Iterable[Note], written: Path) -> None:
    """Print the findings, the notes, and where to look next.

    A quiet command prints only the notes that need attention, and those to standard error.
    """
    if _quiet.get():
        for note in notes:
            if note.attention:
                print("Attention:", note.text, file=sys.stderr)
        return
    for line in summary:
        print(line)
    for note in notes:
        print("Attention:" if note.attention else "Note:", note.text)
    print(f"Wrote {written}")
