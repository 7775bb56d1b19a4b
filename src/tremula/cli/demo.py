"""``tremula demo``."""

from pathlib import Path

from tremula.cli.options import (
    Quiet,
)
from tremula.cli.printing import conclude, working


def demo(*, out: Path, reads: bool = False, seed: int = 0, threads: int | None = None, quiet: Quiet = False) -> None:
    """Analyse a simulated experiment: three cell types of a female F1 hybrid.

    Parameters
    ----------
    out
        Folder for the tables and the report.
    reads
        Start from simulated 10x reads of two cell types: build the reference, align with STAR, and count.
    seed
        Seed of the simulation.
    threads
        Threads to use; by default, one for each core.
    """
    from tremula.pipelines.analyze import run_analysis
    from tremula.pipelines.results import REPORT, check_output
    from tremula.settings import Settings
    from tremula.sim import experiment

    settings = Settings(by="cell_type", seed=seed, threads=threads)
    check_output(out, settings)
    with working(quiet) as run:
        run.inputs["counts"] = "simulated"
        if reads:
            from tremula.pipelines.demo import counts_from_reads

        results = run_analysis(counts_from_reads(seed, threads, run) if reads else experiment(seed=seed), settings, run)
        results.write(out)
        conclude(results.summary(), results.run.notes, out / REPORT)


COMMAND = demo
