"""``tremula enrich``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from tremula.cli.asking import ask
from tremula.cli.options import (
    OPTIONS,
    Folder,
    NoReport,
    Quiet,
    Threads,
)
from tremula.settings.followup import EnrichSettings


@dataclass(frozen=True, kw_only=True)
class _Request(EnrichSettings):
    result: Path
    gmt: Path


def enrich(
    result: Path,
    /,
    *,
    gmt: Path,
    out: Folder,
    no_report: NoReport = False,
    threads: Threads = None,
    quiet: Quiet = False,
    settings: Annotated[EnrichSettings, OPTIONS] = EnrichSettings(),
) -> None:
    """Find the gene sets that hold more significant genes than their expression would explain.

    Parameters
    ----------
    result
        Any table with gene and fdr, such as imbalance.tsv. Keep the genes that are not significant in it.
    gmt
        Gene sets, by ID or symbol, as from MSigDB or Enrichr.
    """
    from tremula.pipelines.followup import ENRICH

    ask(ENRICH, _Request(result=result, gmt=gmt, **vars(settings)), out, no_report, quiet, threads=threads)


COMMAND = enrich
