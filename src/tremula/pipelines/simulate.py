"""``simulate`` and ``simulate plan``."""

from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from tremula.io import write
from tremula.io.outputs import check_folder, result_folder, write_table
from tremula.pipelines.load import load
from tremula.pipelines.questions import Question
from tremula.pipelines.run import Run, paths_in
from tremula.pipelines.sources import Sources
from tremula.report import planning
from tremula.settings.simulation import SimulationSettings
from tremula.tl.planning import plan_tables
from tremula.tl.simulation import simulated

COUNTS, TRUTH = "counts.h5ad", "truth.tsv"
PLAN_FROM_PILOT = Question("simulate plan", plan_tables, planning.findings, planning.page)
PLAN = replace(PLAN_FROM_PILOT, tables=partial(plan_tables, None))


def simulate(pilot: tuple[Path | None, Sources] | None, settings: SimulationSettings, out: Path, run: Run) -> list[str]:
    """Write simulated counts and their truth, and say what they hold."""
    given = paths_in(pilot)
    check_folder(out, [COUNTS, TRUTH], given, command="simulate")
    imitated = load(*pilot, run) if pilot else None
    with run.stage("simulating"):
        counts = simulated(imitated, settings)
    record = {"options": asdict(settings), "seed": settings.seed}
    with result_folder(out, lambda: record | run.record(), given, command="simulate") as folder, run.stage("write"):
        write(counts, folder / COUNTS)
        write_table(counts.var.rename_axis("gene").reset_index(), folder / TRUTH)
    affected = counts.var["affected"] if "affected" in counts.var else counts.var["truth"] != "balanced"
    lines = [
        f"Simulated {counts.n_obs:,} cells and {counts.n_vars:,} genes, {affected.sum():,} of them with an effect."
    ]
    return lines + [
        f"To compare its groups, analyze with --by {name}." for name in counts.obs.filter(["stage", "cell_type"])
    ]
