"""``tremula size-factors``."""

from typing import Annotated

from tremula.cli.asking import ask
from tremula.cli.options import (
    OPTIONS,
    Counts,
    Folder,
    Input,
    NoReport,
    Quiet,
)
from tremula.pipelines.sources import Sources
from tremula.settings.followup import SizeFactorSettings


def size_factors(
    counts: Counts = None,
    /,
    *,
    out: Folder,
    no_report: NoReport = False,
    quiet: Quiet = False,
    sources: Input = Sources(),
    settings: Annotated[SizeFactorSettings, OPTIONS] = SizeFactorSettings(),
) -> None:
    """Estimate each cell's or sample's size factor, as scran or DESeq2 does."""
    from tremula.pipelines.followup import SIZE_FACTORS

    ask(SIZE_FACTORS, settings, out, no_report, quiet, (counts, sources))


COMMAND = size_factors
