"""``tremula genome``."""

from pathlib import Path
from typing import Literal

from tremula.cli.options import (
    Quiet,
)
from tremula.cli.printing import conclude, working
from tremula.reads.aligners.options import Files


def genome(
    *,
    fasta: Path,
    gtf: Path,
    vcf: Files,
    out: Path,
    parents: tuple[str, str] | None = None,
    vcf_sample: str | None = None,
    sex: Literal["female", "male"] | None = None,
    maternal: str | None = None,
    snps_only: bool = False,
    masked: bool = False,
    bed: Files = (),
    threads: int | None = None,
    quiet: Quiet = False,
) -> None:
    """Build a diploid reference: both haplotypes, with their genes and transcripts.

    Parameters
    ----------
    fasta
        The reference genome.
    gtf
        Its genes, as GTF or GFF3.
    vcf
        The variants, in one or more files.
    out
        Folder for the reference.
    parents
        Two inbred samples of the VCF, which become a1 and a2. REF is the reference itself.
    vcf_sample
        Or one phased sample.
    sex
        A female gets no Y; a male gets one X and one Y.
    maternal
        The mother: a parent's name, a1 or a2. The mitochondria and a male's X are hers alone.
    snps_only
        Leave out indels.
    masked
        Also write the reference with N at each SNP between the haplotypes.
    bed
        Regions to lift over to both haplotypes, in one or more files.
    threads
        Threads to use; by default, one for each core.
    """
    from tremula.pipelines.genome import build_reference, summary

    with working(quiet) as run:
        built = build_reference(
            fasta, gtf, vcf, out, parents=parents, vcf_sample=vcf_sample, sex=sex, maternal=maternal,
            snps_only=snps_only, masked=masked, bed=bed, threads=threads, run=run,
        )  # fmt: skip
        conclude(summary(built), run.notes, out)


COMMAND = genome
