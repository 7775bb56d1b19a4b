"""``tremula xci``."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from tremula.cli.asking import ask
from tremula.cli.options import (
    OPTIONS,
    Counts,
    Folder,
    Input,
    NoReport,
    Quiet,
    Threads,
)
from tremula.cli.printing import conclude, working
from tremula.errors import InputError
from tremula.pipelines.sources import Sources
from tremula.settings.xci import CellSettings, SkewSettings

COMMAND = App(name="xci", help="X inactivation: skew in individuals, the active X of cells, and genes that escape.")


@COMMAND.command
def skew(
    counts: Counts = None,
    /,
    *,
    out: Folder,
    no_report: NoReport = False,
    quiet: Quiet = False,
    sources: Input = Sources(),
    settings: Annotated[SkewSettings, OPTIONS] = SkewSettings(),
) -> None:
    """Estimate each individual's skew, and the number of cells that chose an X."""
    from tremula.pipelines.xci import SKEW

    ask(SKEW, settings, out, no_report, quiet, (counts, sources))


@COMMAND.command
def cells(
    counts: Counts = None,
    /,
    *,
    out: Folder,
    no_report: NoReport = False,
    quiet: Quiet = False,
    sources: Input = Sources(),
    settings: Annotated[CellSettings, OPTIONS] = CellSettings(),
) -> None:
    """Call each cell's active X, and test each gene for escape."""
    from tremula.pipelines.xci import CELLS

    ask(CELLS, settings, out, no_report, quiet, (counts, sources))


@COMMAND.command
def scaffolds(
    chains: Annotated[list[Path], Parameter(help="UCSC chain files between your assembly and species with a known X.")],
    /,
    *,
    out: Path,
    min_share: float = 0.9,
    x_name: str = "X",
    threads: Threads = None,
    quiet: Quiet = False,
) -> None:
    """List the scaffolds of an assembly that align to the X of other species, for --x-scaffolds.

    Parameters
    ----------
    out
        The table to write. It must not exist yet.
    min_share
        The share of a scaffold's aligned bases that must lie on the X, in every file that has the scaffold.
    x_name
        What the other species' X is called, with or without chr.
    """
    from tremula.genome.synteny import x_scaffolds
    from tremula.io.outputs import staged, write_table

    if out.exists():
        raise InputError(f"{out} exists already. Remove it, or choose another --out.")
    with working(quiet, threads):
        table = x_scaffolds(chains, min_share=min_share, x_name=x_name)
        with staged(out) as path:
            write_table(table, path)
        conclude([f"{len(table):,} scaffolds, of {table['length'].sum() / 1e6:,.1f} Mb, lie on the X."], [], out)
