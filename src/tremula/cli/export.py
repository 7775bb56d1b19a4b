"""``tremula export``."""

from pathlib import Path

from tremula.cli.options import (
    Quiet,
    Threads,
)
from tremula.cli.printing import conclude, working


def export(counts: Path, /, *, out: Path, threads: Threads = None, quiet: Quiet = False) -> None:
    """Write counts as MatrixMarket, with their names and annotations, for R and other tools.

    Parameters
    ----------
    counts
        A .h5ad or .zarr file with the layers a1 and a2.
    out
        Folder for the matrices.
    """
    from tremula.pipelines.importing import export_counts

    with working(quiet):
        conclude(export_counts(counts, out, threads), [], out)


COMMAND = export
