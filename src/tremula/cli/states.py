"""``tremula states``."""

from typing import Annotated

from tremula.cli.asking import chosen_block
from tremula.cli.options import OPTIONS, Block, Counts, Folder, Input, Join, NoReport, Quiet
from tremula.cli.printing import conclude, working
from tremula.pipelines.run import paths_in
from tremula.pipelines.sources import Sources
from tremula.settings.states import StateSettings


def states(
    counts: Counts = None,
    /,
    *,
    out: Folder,
    no_report: NoReport = False,
    quiet: Quiet = False,
    sources: Input = Sources(),
    settings: Annotated[StateSettings, OPTIONS] = StateSettings(),
    block: Block = None,
    join: Join = None,
) -> None:
    """Estimate which allele of each gene each cell expresses, and test whether the two burst independently.

    Parameters
    ----------
    block
        I/N: fit only the Ith of N blocks of genes, and store that for --join.
    """
    from tremula.pipelines.load import load
    from tremula.pipelines.results import REPORT
    from tremula.pipelines.states import check_output, run_block, run_states

    part = chosen_block(block, join)
    check_output(out, settings, paths_in([counts, join, sources]), report=not no_report, block=bool(part))
    with working(quiet) as run:
        run.inputs |= {"join": join} if join else {}
        loaded = load(counts, sources, run)
        if part:
            n_genes = run_block(loaded, settings, run, part, out)
            conclude([f"Fitted the {n_genes:,} genes of block {block}."], run.notes, out)
        else:
            results = run_states(loaded, settings, run, join or ())
            results.write(out, report=not no_report)
            conclude(results.summary(), run.notes, out if no_report else out / REPORT)


COMMAND = states
