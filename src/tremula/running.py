"""``tremula run`` from Python. Its steps are commands, so it stands above the command line."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tremula.cli.parsing import files_named
from tremula.io.tools.files import as_paths
from tremula.notes import note
from tremula.pipelines.workflow.launch import launch, make_plan, outcome
from tremula.pipelines.workflow.options import Workflow
from tremula.pipelines.workflow.steps import words


def run(
    sheet: str | Path,
    out: str | Path,
    *,
    threads: int | None = None,
    dry_run: bool = False,
    profile: str | None = None,
    executor: str | None = None,
    snakemake: Sequence[str] = (),
    **options: Any,
) -> list[str]:
    """Go from a sample sheet to a report in the folder `out`, and return the findings.

    Parameters
    ----------
    sheet
        A table with the columns ``sample``, and ``r1`` and ``r2`` or ``bam``.
    out
        Folder for everything. The same call resumes an unfinished run there.
    threads
        The cores to use on this machine, by default all; or the most for each job on a cluster.
    dry_run
        Check everything and list the commands, but run none.
    profile, executor
        Snakemake's, such as ``executor="slurm"``.
    snakemake
        Further options for Snakemake itself.
    **options
        Those of ``tremula run``, such as ``fasta`` and ``analyze_options``.

    Examples
    --------
    >>> run("absent.csv", "analysis", reference="b6_cast")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    tremula.errors.InputError: absent.csv ...
    """
    for name in ("fasta", "gtf", "vcf"):
        options[name] = tuple(as_paths(options[name])) if options.get(name) else ()
    for name in ("reference", "orthologues", "whitelist", "cells"):
        options[name] = Path(options[name]) if options.get(name) else None
    plan = make_plan(Path(sheet), Path(out), Workflow(**options), files_named)
    engine = [*words(profile=profile, executor=executor), *snakemake]
    launch(plan, Path(out), threads=threads, dry_run=dry_run, quiet=not dry_run, engine=engine)
    findings, notes = (None if dry_run else outcome(plan, Path(out))) or ([], [])
    for said in notes:
        note(said.text, attention=said.attention)
    return findings
