"""``tremula merge``."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from tremula.cli.options import CountsFile, Quiet, StoringOptions
from tremula.cli.printing import conclude, working
from tremula.pipelines.sources import Storing


def merge(
    *counts: Path,
    samples: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    sheet: Path | None = None,
    out: CountsFile,
    storing: StoringOptions = Storing(),
    quiet: Quiet = False,
) -> None:
    """Merge the counts of several samples into one file, with each cell's sample.

    Parameters
    ----------
    counts
        The .h5ad or .zarr files.
    samples
        A name for each file. By default a file keeps the samples that it has, or else is named after itself.
    sheet
        In place of both, a table of libraries: the columns counts (a file), library and sample, and annotations.
    """
    from tremula.pipelines.merging import merge_files

    with working(quiet, storing.threads) as run:
        conclude(merge_files(counts, samples, sheet, out, storing, run), run.notes, out)


COMMAND = merge
