"""``tremula compare``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import App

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
from tremula.pipelines.sources import Sources
from tremula.settings.followup import ExpressionSettings

COMMAND = App(name="compare", help="Set results beside bulk data, total expression or a matched background.")


@dataclass(frozen=True)
class _Bulk:
    cells: Path
    bulk: Path


@dataclass(frozen=True)
class _Dispersion:
    result: Path
    gene_set: Path
    coverage: Path | None = None


@COMMAND.command
def bulk(
    cells: Path,
    bulk: Path,
    /,
    *,
    out: Folder,
    no_report: NoReport = False,
    threads: Threads = None,
    quiet: Quiet = False,
) -> None:
    """Compare the calls, ratios and dispersions of single cells with those of bulk data or a pseudobulk.

    Parameters
    ----------
    cells
        The imbalance.tsv of the cells, or its folder.
    bulk
        The same for the bulk data.
    """
    from tremula.pipelines.followup import BULK

    request = _Bulk(*(_table(path, "imbalance.tsv") for path in (cells, bulk)))
    ask(BULK, request, out, no_report, quiet, threads=threads)


@COMMAND.command
def expression(
    counts: Counts = None,
    /,
    *,
    out: Folder,
    no_report: NoReport = False,
    quiet: Quiet = False,
    sources: Input = Sources(),
    settings: Annotated[ExpressionSettings, OPTIONS],
) -> None:
    """Set each gene's change in allelic ratio between two groups beside its change in total expression."""
    from tremula.pipelines.followup import EXPRESSION

    ask(EXPRESSION, settings, out, no_report, quiet, (counts, sources))


@COMMAND.command
def dispersion(
    result: Path,
    /,
    *,
    gene_set: Path,
    out: Folder,
    coverage: Path | None = None,
    no_report: NoReport = False,
    threads: Threads = None,
    quiet: Quiet = False,
) -> None:
    """Compare the dispersion of a gene set with that of genes matched on expression and number of cells.

    Parameters
    ----------
    result
        A variance.tsv, or its folder.
    gene_set
        A list of IDs or symbols, such as housekeeping genes; or a .gmt file of several sets.
    coverage
        Table with gene, n_reads and n_cells to match on. By default the imbalance.tsv beside the result.
    """
    from tremula.pipelines.followup import DISPERSION

    request = _Dispersion(_table(result, "variance.tsv"), gene_set, coverage)
    ask(DISPERSION, request, out, no_report, quiet, threads=threads)


def _table(path: Path, name: str) -> Path:
    return path / name if path.is_dir() else path
