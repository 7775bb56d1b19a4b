"""``tremula simulate``."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from tremula.cli.asking import ask
from tremula.cli.options import (
    Folder,
    Input,
    NoReport,
    Quiet,
)
from tremula.cli.printing import conclude, working
from tremula.pipelines.sources import Sources
from tremula.settings.simulation import PlanSettings, SimulationSettings

COMMAND = App(name="simulate", help="Simulate counts whose truth is known, or plan the size of a study.")
_OPTIONS = Parameter(name="*", group="Simulation")
_Pilot = Annotated[
    Path | None, Parameter(help="Counts to imitate: a .h5ad or .zarr file, or tables with --a1. Or give --depth.")
]


def _given(counts: Path | None, sources: Sources) -> tuple[Path | None, Sources] | None:
    return (counts, sources) if counts or sources != Sources() else None


@COMMAND.default
def simulate(
    counts: _Pilot = None,
    /,
    *,
    out: Annotated[Path, Parameter(help="Folder for counts.h5ad and truth.tsv.")],
    quiet: Quiet = False,
    sources: Input = Sources(),
    settings: Annotated[SimulationSettings, _OPTIONS] = SimulationSettings(),
) -> None:
    """Simulate counts whose truth is known."""
    from tremula.pipelines import simulate as pipeline

    with working(quiet) as run:
        conclude(pipeline.simulate(_given(counts, sources), settings, out, run), run.notes, out / pipeline.COUNTS)


@COMMAND.command
def plan(
    counts: _Pilot = None,
    /,
    *,
    out: Folder,
    no_report: NoReport = False,
    quiet: Quiet = False,
    sources: Input = Sources(),
    settings: Annotated[PlanSettings, _OPTIONS] = PlanSettings(),
) -> None:
    """Find how many cells and animals it takes to detect a shift in allelic ratio."""
    from tremula.pipelines.simulate import PLAN, PLAN_FROM_PILOT

    pilot = _given(counts, sources)
    ask(PLAN_FROM_PILOT if pilot else PLAN, settings, out, no_report, quiet, pilot)
