"""``tremula motifs``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from tremula.cli.asking import ask
from tremula.cli.options import (
    OPTIONS,
    Folder,
    NoReport,
    Quiet,
)
from tremula.settings.followup import MotifSettings


@dataclass(frozen=True, kw_only=True)
class _Request(MotifSettings):
    result: Path | None = None
    reference: Path
    motifs: Path


def motifs(
    result: Path | None = None,
    /,
    *,
    reference: Path,
    motifs: Path,
    out: Folder,
    no_report: NoReport = False,
    quiet: Quiet = False,
    settings: Annotated[MotifSettings, OPTIONS] = MotifSettings(),
) -> None:
    """Find the motif sites that differ between each gene's two promoters, and relate them to allelic bias.

    Parameters
    ----------
    result
        An imbalance.tsv whose a1 is the reference's a1. Without it, the sites of all genes are listed.
    reference
        The folder that 'tremula genome' wrote.
    motifs
        Motifs in MEME or JASPAR format.
    """
    from tremula.pipelines.followup import MOTIFS

    ask(MOTIFS, _Request(result=result, reference=reference, motifs=motifs, **vars(settings)), out, no_report, quiet)


COMMAND = motifs
