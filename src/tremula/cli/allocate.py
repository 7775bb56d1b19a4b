"""``tremula allocate``."""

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
from tremula.reads.options import Allocating


def allocate(
    *bams: Path,
    out: CountsFile,
    options: Annotated[Allocating, Parameter(name="*", group="Transcriptome")] = Allocating(),
    labels: Annotations = Labels(),
    quiet: Quiet = False,
) -> None:
    """Share multi-mapping reads among the genes, alleles and isoforms of a diploid transcriptome.

    Parameters
    ----------
    bams
        BAM, SAM or CRAM files, in any sort order. Without cell barcodes, each is one row.
    """
    store_counted(tr.reads.allocate, bams, out, options, labels, quiet)


COMMAND = allocate
