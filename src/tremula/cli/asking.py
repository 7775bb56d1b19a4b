"""What the commands that answer with a folder of tables share."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tremula.cli.printing import conclude, working
from tremula.errors import InputError
from tremula.pipelines.sources import Sources

if TYPE_CHECKING:
    from tremula.pipelines.questions import Question


def ask(
    question: "Question",
    settings: object,
    out: Path,
    no_report: bool,
    quiet: bool,
    counts: tuple[Path | None, Sources] | None = None,
    threads: int | None = None,
) -> None:
    """Answer a question into a folder, and print the findings."""
    from tremula.pipelines.results import REPORT

    with working(quiet, threads) as run:
        findings = question.answer(settings, out, run, counts, report=not no_report)
        conclude(findings, run.notes, out if no_report else out / REPORT)


def chosen_block(block: str | None, join: Sequence[Path] | None) -> tuple[int, int] | None:
    """The I and N of ``--block``, if a command is split that way."""
    from tremula.io.blocks import parse_block

    if block and join:
        raise InputError("Give either --block, to do a part, or --join, once all blocks are done.")
    return None if block is None else parse_block(block)
