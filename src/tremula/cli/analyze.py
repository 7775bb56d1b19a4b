"""``tremula analyze``."""

from typing import Annotated

from tremula.cli.asking import chosen_block
from tremula.cli.options import OPTIONS, Block, Counts, Folder, Input, Join, NoReport, Quiet
from tremula.cli.printing import conclude, working
from tremula.pipelines.run import paths_in
from tremula.pipelines.sources import Sources
from tremula.settings import Settings


def analyze(
    counts: Counts = None,
    /,
    *,
    out: Folder,
    no_report: NoReport = False,
    quiet: Quiet = False,
    sources: Input = Sources(),
    settings: Annotated[Settings, OPTIONS] = Settings(),
    block: Block = None,
    join: Join = None,
) -> None:
    """Test every gene for imbalance, unusual variance, monoallelic expression and differences between groups.

    Parameters
    ----------
    block
        I/N: only tally the Ith of N sets of samples, and store that for --join.
    """
    from tremula.pipelines.analyze import run_analysis, run_block
    from tremula.pipelines.load import load
    from tremula.pipelines.results import REPORT, check_output

    part = chosen_block(block, join)
    with working(quiet) as run:
        run.inputs |= {"join": join} if join else {}
        if part:
            n_cells = run_block(load(counts, sources, run), settings, run, part, out)
            conclude([f"Tallied the {n_cells:,} cells of block {block}."], run.notes, out)
            return
        check_output(out, settings, report=not no_report, inputs=paths_in([counts, join, sources]))
        results = run_analysis(load(counts, sources, run), settings, run, join or ())
        results.write(out, report=not no_report)
        conclude(results.summary(), run.notes, out if no_report else out / REPORT)


COMMAND = analyze
