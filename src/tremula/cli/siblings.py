"""``tremula siblings``."""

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
from tremula.settings.siblings import (
    FamilySettings,
    IdentitySettings,
    PenetranceSettings,
    PowerSettings,
    SiblingSettings,
)

COMMAND = App(name="siblings", help="Allelic ratios that differ between identical twins, quadruplets or clones.")


@COMMAND.command
def test(
    counts: Counts = None,
    /,
    *,
    out: Folder,
    no_report: NoReport = False,
    quiet: Quiet = False,
    sources: Input = Sources(),
    settings: Annotated[SiblingSettings, OPTIONS] = SiblingSettings(),
) -> None:
    """Test whether siblings differ in each SNP's ratio, and whether the differences last."""
    from tremula.pipelines.siblings import TEST

    ask(TEST, settings, out, no_report, quiet, (counts, sources))


@COMMAND.command
def identity(
    counts: Counts = None,
    /,
    *,
    out: Folder,
    no_report: NoReport = False,
    quiet: Quiet = False,
    sources: Input = Sources(),
    settings: Annotated[IdentitySettings, OPTIONS] = IdentitySettings(),
) -> None:
    """Recognise siblings at a held-out time from their ratios at the others."""
    from tremula.pipelines.siblings import IDENTITY

    ask(IDENTITY, settings, out, no_report, quiet, (counts, sources))


@COMMAND.command
def correlation(
    counts: Counts = None,
    /,
    *,
    out: Folder,
    no_report: NoReport = False,
    quiet: Quiet = False,
    sources: Input = Sources(),
    settings: Annotated[FamilySettings, OPTIONS] = FamilySettings(),
) -> None:
    """Correlate samples' expression, to see families and mislabelled samples."""
    from tremula.pipelines.siblings import CORRELATION

    ask(CORRELATION, settings, out, no_report, quiet, (counts, sources))


@COMMAND.command
def power(
    *,
    out: Folder,
    no_report: NoReport = False,
    quiet: Quiet = False,
    settings: Annotated[PowerSettings, OPTIONS] = PowerSettings(),
) -> None:
    """Simulate the power to find canalized SNPs, by coverage, founder cells and families."""
    from tremula.pipelines.siblings import POWER

    ask(POWER, settings, out, no_report, quiet)


@COMMAND.command
def penetrance(
    *,
    out: Folder,
    no_report: NoReport = False,
    threads: Threads = None,
    quiet: Quiet = False,
    settings: Annotated[PenetranceSettings, OPTIONS] = PenetranceSettings(),
) -> None:
    """Model disease in carriers whose founder cells favoured the harmful allele."""
    from tremula.pipelines.siblings import PENETRANCE

    ask(PENETRANCE, settings, out, no_report, quiet, threads=threads)
