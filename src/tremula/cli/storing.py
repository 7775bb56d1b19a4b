"""What the commands that end in stored COUNTS share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tremula.cli.printing import conclude, working
from tremula.pipelines.sources import Labels, Storing
from tremula.reads.options import Reading


def store(reader: Callable[..., Any], out: Path, storing: Storing, quiet: bool, /, **arguments: Any) -> None:
    """Store ``reader(**arguments)``, and say what it holds."""
    from tremula.pipelines.importing import import_counts

    with working(quiet, storing.threads) as run:
        conclude(import_counts(reader, arguments, out, storing, run), run.notes, out)


def store_counted(
    counter: Callable[..., Any], bams: Sequence[Path], out: Path, options: Reading, labels: Labels, quiet: bool
) -> None:
    """Store what is counted in alignments, and say what it holds."""
    from tremula.pipelines.count import run_count

    with working(quiet) as run:
        conclude(run_count(counter, bams, out, options, labels, run), run.notes, out)
