"""``tremula origin``."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from tremula.cli.options import (
    NoReport,
    Quiet,
    Threads,
)
from tremula.cli.printing import conclude, working
from tremula.reads.origin.options import Bams, Predicting, Training

COMMAND = App(name="origin", help="Tell which parent each read of a hybrid comes from, given two references.")


@COMMAND.command
def train(
    *,
    parent1: Bams,
    parent2: Bams,
    out: Path,
    options: Annotated[Training, Parameter(name="*")] = Training(),
    quiet: Quiet = False,
) -> None:
    """Learn from each parent's own reads how to tell them apart.

    Parameters
    ----------
    parent1
        Two BAMs of parent 1's reads: aligned to parent 1's reference, and to parent 2's.
    parent2
        Two BAMs of parent 2's reads, in the same order.
    out
        The model file to write.
    """
    from tremula.pipelines import origin

    with working(quiet) as run:
        conclude(origin.train(parent1, parent2, out, options, run), run.notes, out)


@COMMAND.command
def predict(
    bam1: Path,
    bam2: Path,
    /,
    *,
    out: Path,
    options: Annotated[Predicting, Parameter(name="*")] = Predicting(),
    no_report: NoReport = False,
    quiet: Quiet = False,
) -> None:
    """Call each read's parent, and count the calls by gene.

    Parameters
    ----------
    bam1
        The reads aligned to parent 1's reference, in any sort order.
    bam2
        The same reads, aligned to parent 2's.
    out
        Folder for the calls, the counts and the report.
    """
    from tremula.pipelines import origin

    with working(quiet) as run:
        conclude(origin.predict((bam1, bam2), out, options, report=not no_report, run=run), run.notes, out)


@COMMAND.command
def evaluate(
    *,
    out: Path,
    model: Path | None = None,
    parent1: Bams | None = None,
    parent2: Bams | None = None,
    concatenated: Bams | None = None,
    threads: Threads = None,
    no_report: NoReport = False,
    quiet: Quiet = False,
) -> None:
    """Measure a model on the reads that its training held out, or on other libraries of the parents.

    Parameters
    ----------
    out
        Folder for the tables and the report.
    model
        From 'tremula origin train'. Without one, the likelihood alone is measured.
    parent1
        Two BAMs of a library of parent 1 that the model was not trained on, as for 'train'.
    parent2
        The same for parent 2.
    concatenated
        Parent 1's and parent 2's reads, aligned to both references joined in that order, as a baseline.
    """
    from tremula.pipelines import origin

    parents = [bams for bams in (parent1, parent2) if bams]
    with working(quiet) as run:
        summary = origin.evaluate(model, out, parents, concatenated, threads=threads, report=not no_report, run=run)
        conclude(summary, run.notes, out)
