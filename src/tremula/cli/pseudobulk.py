"""``tremula pseudobulk``."""

from typing import Annotated

from tremula.cli.options import OPTIONS, Counts, CountsFile, Input, Quiet, Threads
from tremula.cli.printing import conclude, working
from tremula.pipelines.sources import Sources
from tremula.settings.followup import PseudobulkSettings


def pseudobulk(
    counts: Counts = None,
    /,
    *,
    out: CountsFile,
    threads: Threads = None,
    quiet: Quiet = False,
    sources: Input = Sources(),
    settings: Annotated[PseudobulkSettings, OPTIONS] = PseudobulkSettings(),
) -> None:
    """Sum cells by sample and any other columns, into counts that analyze takes as bulk data."""
    from tremula.pipelines.followup import store_pseudobulk

    with working(quiet, threads) as run:
        conclude(store_pseudobulk(counts, sources, settings, out, run), run.notes, out)


COMMAND = pseudobulk
