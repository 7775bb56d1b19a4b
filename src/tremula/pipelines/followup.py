"""The commands ``size-factors``, ``pseudobulk``, ``compare``, ``enrich`` and ``motifs``."""

from pathlib import Path

from anndata import AnnData

from tremula import tl
from tremula.annotate.bulk import agreement_tables
from tremula.annotate.enrichment import enrichment_tables
from tremula.annotate.matching import dispersion_tables
from tremula.annotate.motif_changes import motif_tables
from tremula.io.replacing import check_destination, write_output
from tremula.notes import note
from tremula.pipelines.load import load
from tremula.pipelines.questions import Question, Tables
from tremula.pipelines.run import Run, paths_in
from tremula.pipelines.sources import Sources
from tremula.report import followup as report
from tremula.settings.followup import PseudobulkSettings, SizeFactorSettings
from tremula.tl.size_factors import size_factor_table


def _size_factors(counts: AnnData, settings: SizeFactorSettings) -> Tables:
    return {"size_factors": size_factor_table(counts, settings)}


def _expression(counts: AnnData, settings: object) -> Tables:
    return {"expression": tl.expression(counts, **vars(settings))}


SIZE_FACTORS = Question("size-factors", _size_factors, report.size_factor_findings, report.size_factor_page)
EXPRESSION = Question("compare expression", _expression, report.expression_findings, report.expression_page)
BULK = Question("compare bulk", lambda x: agreement_tables(x.cells, x.bulk), report.bulk_findings, report.bulk_page)
DISPERSION = Question(
    "compare dispersion",
    lambda x: dispersion_tables(x.result, x.gene_set, x.coverage),
    report.dispersion_findings,
    report.dispersion_page,
)
ENRICH = Question("enrich", lambda x: enrichment_tables(x.result, x.gmt, x), report.enrich_findings, report.enrich_page)
MOTIFS = Question(
    "motifs", lambda x: motif_tables(x.result, x.reference, x.motifs, x), report.motif_findings, report.motif_page
)


def store_pseudobulk(
    path: Path | None, sources: Sources, settings: PseudobulkSettings, out: Path, run: Run
) -> list[str]:
    """Sum the cells and store the rows. Return a summary."""
    check_destination(out, paths_in([path, sources]))
    counts = load(path, sources, run)
    with run.stage("sum"):
        bulk = tl.pseudobulk(counts, **vars(settings))
        if "sample" not in bulk.obs:
            note(
                "No samples were named, so analyze will take the rows as replicates, and needs two or more in a "
                "group. Name animals, donors or clones with --sample.",
                attention=True,
            )
    bulk.uns["tremula"]["command"] = run.command
    write_output(bulk, out)
    cells = bulk.obs["n_cells"]
    return [f"{cells.sum():,} cells were summed into {bulk.n_obs:,} rows, of {cells.min():,} to {cells.max():,} cells."]
