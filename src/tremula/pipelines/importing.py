"""From other tools' files to stored COUNTS, and back."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from anndata import AnnData

from tremula import io
from tremula.counts import ALLELES, allele_names, record_of
from tremula.errors import InputError
from tremula.io.lines import check_file
from tremula.io.replacing import check_destination, write_output
from tremula.io.row_blocks import row_blocks
from tremula.pipelines.load import check_labels, label
from tremula.pipelines.run import Run, paths_in
from tremula.pipelines.sources import Labels, SnpStoring, Storing


def import_counts(
    reader: Callable[..., AnnData], arguments: dict[str, Any], out: Path, storing: Storing, run: Run
) -> list[str]:
    """Store what ``reader(**arguments)`` reads, as `storing` describes it. Return a summary."""
    check_destination(out, paths_in([arguments, storing]))
    check_labels(storing)
    gtf, best_snp = (storing.gtf, storing.best_snp) if isinstance(storing, SnpStoring) else (None, False)
    if best_snp and not gtf:
        raise InputError("--best-snp chooses among the SNPs of a gene. Give the genes with --gtf.")
    if gtf:
        check_file(gtf)
    with run.stage("read"):
        counts = reader(**arguments)
        # A reader that is told the alleles uses them to find its counts, and names them itself.
        label(counts, replace(storing, alleles=None if "alleles" in arguments else storing.alleles, genes=None))
    set_record(counts, storing, run.command)
    with run.stage("annotate"):
        if gtf:
            from tremula.genome import counts_by_gene

            counts = counts_by_gene(counts, gtf, best_snp=best_snp)
        label(counts, Labels(genes=storing.genes, gene_key=storing.gene_key))
    write_output(counts, out)
    return summary(counts)


def set_record(counts: AnnData, storing: Storing, command: str) -> None:
    record = counts.uns["tremula"]
    record["command"] = command
    if storing.molecules:
        record["molecules"] = storing.molecules
    if storing.phased is not None:
        record["phased_across_features"] = record["phased_across_samples"] = storing.phased
        record.pop("individual", None)


def export_counts(path: Path, out: Path, threads: int | None) -> list[str]:
    """Write stored COUNTS as MatrixMarket. Return a summary."""
    counts = io.read(path, backed=True)
    io.write_matrix_market(counts, out, inputs=[path], threads=threads)
    layers = (row_blocks([counts.layers[name]], str(path)) for name in ALLELES)
    return summary(counts, [sum(block.data.sum(dtype=float) for block in blocks) for blocks in layers])[:1]


def summary(counts: AnnData, sums: Sequence[float] = ()) -> list[str]:
    """What was counted, and what a1 means. `sums` are those of a1 and a2, if their layers are not at hand."""
    (a1, a2), record = allele_names(counts), record_of(counts)
    first, second = map(round, sums or [float(counts.layers[name].sum(dtype=float)) for name in ("a1", "a2")])
    molecules = {"umis": "UMIs", "reads": "reads"}.get(record.get("molecules", ""), "counts")
    samples = f" in {counts.obs['sample'].nunique():,} sample(s)" if "sample" in counts.obs else ""
    phase = {
        (True, True): "the same haplotype in every gene and sample",
        (True, False): "the same haplotype across genes, but not across samples",
        (False, True): "the same haplotype across samples, but not across genes",
        (False, False): "a haplotype that may differ between genes and between samples",
    }[bool(record.get("phased_across_features", True)), bool(record.get("phased_across_samples", True))]
    return [
        f"{counts.n_obs:,} cells{samples} by {counts.n_vars:,} genes or SNPs, "
        f"with {first:,} {molecules} of {a1} and {second:,} of {a2}.",
        f"{a1} is taken to be {phase}. If that is wrong, add --phased or --unphased.",
    ]
