"""``tremula align``."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from tremula.cli.options import (
    Quiet,
)
from tremula.cli.printing import conclude, working
from tremula.reads.aligners.options import Aligning


def align(*, options: Annotated[Aligning, Parameter(name="*")] = Aligning(), out: Path, quiet: Quiet = False) -> None:
    """Align one library with STAR, HISAT2, Bowtie 2 or Bowtie, building the index if need be.

    Parameters
    ----------
    out
        The BAM to write. For x.bam, the preset two-reference writes x.a1.bam and x.a2.bam.
    """
    from tremula.pipelines import align as pipeline

    with working(quiet) as run:
        if options.index_only:
            conclude([], run.notes, pipeline.build_index(options, out, run)[-1])
        else:
            results = pipeline.align(options, out, run)
            conclude(map(str, results), run.notes, results[-1].bam)


COMMAND = align
