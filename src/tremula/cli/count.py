"""``tremula count``."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import tremula as tr
from tremula.cli.options import (
    Annotations,
    CountsFile,
    Quiet,
)
from tremula.cli.storing import store_counted
from tremula.pipelines.sources import Labels
from tremula.reads.options import Counting


def count(
    *bams: Path,
    out: CountsFile,
    options: Annotated[Counting, Parameter(name="*", group="Counting")] = Counting(),
    labels: Annotations = Labels(),
    quiet: Quiet = False,
) -> None:
    """Count each allele's molecules in alignments, by known variants or on a combined genome.

    Parameters
    ----------
    bams
        BAM, SAM or CRAM files, in any sort order. Without cell barcodes, each is one row.
    """
    store_counted(tr.reads.count, bams, out, options, labels, quiet)


COMMAND = count
