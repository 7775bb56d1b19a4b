"""``tremula run``."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from tremula.cli.options import (
    Quiet,
)
from tremula.cli.printing import conclude, working
from tremula.errors import InputError
from tremula.pipelines.workflow.options import Workflow


def run(
    sheet: Path | None = None,
    /,
    *snakemake: str,
    out: Path | None = None,
    init: bool = False,
    dry_run: bool = False,
    profile: str | None = None,
    executor: str | None = None,
    threads: int | None = None,
    quiet: Quiet = False,
    options: Annotated[Workflow, Parameter(name="*")] = Workflow(),
) -> None:
    """Go from a sample sheet of FASTQ or BAM files to a report, on this machine or a cluster.

    Parameters
    ----------
    sheet
        A table with the columns sample, and r1 and r2 or bam. Its other columns describe the samples.
    snakemake
        After --, options for Snakemake itself.
    out
        Folder for everything. The same command resumes an unfinished run there.
    init
        Only write a commented example, to SHEET or to samples.csv.
    dry_run
        Check everything and list the commands, but run none.
    profile
        A Snakemake profile.
    executor
        A Snakemake executor, such as slurm.
    threads
        The cores to use on this machine, by default all; or the most for each job on a cluster.
    """
    from tremula.cli.parsing import files_named
    from tremula.pipelines.results import REPORT
    from tremula.pipelines.workflow import launch, steps

    if init:
        launch.write_example(sheet := sheet or Path("samples.csv"))
        return conclude([], [], sheet)
    if not (sheet and out):
        raise InputError("Give a sample sheet and --out. 'tremula run --init' writes an example.")
    with working(quiet):
        plan = launch.make_plan(sheet, out, options, files_named)
        if not quiet:
            print(f"{len(plan.experiment.samples):,} samples take the route {plan.experiment.route}.", flush=True)
        engine = [*steps.words(profile=profile, executor=executor), *snakemake]
        launch.launch(plan, out, threads=threads, dry_run=dry_run, quiet=quiet, engine=engine)
        if not dry_run and (found := launch.outcome(plan, out)):
            conclude(*found, out / steps.RESULTS / REPORT)
    return None


COMMAND = run
