"""The options that say where counts and annotations come from. Loading this module costs nothing."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators


@dataclass(frozen=True, kw_only=True)
class Labels:
    """What the cells, genes and alleles are.

    Parameters
    ----------
    cells
        Table of cell annotations, joined by name.
    genes
        Table of gene annotations, such as symbol and chrom, joined by name; or a GTF.
    cell_key
        The column of --cells that holds the names, where several could.
    gene_key
        The column of --genes that holds the names, where several could.
    alleles
        What a1 and a2 are called, such as B6 CAST.
    """

    cells: Path | None = None
    genes: Path | None = None
    cell_key: str | None = None
    gene_key: str | None = None
    alleles: tuple[str, str] | None = None


@dataclass(frozen=True, kw_only=True)
class Tables:
    """Two tables of counts.

    Parameters
    ----------
    a1
        Table of allele 1's counts, with genes in rows: CSV, TSV, xlsx, mtx, rds or rda.
    a2
        Table of allele 2's counts.
    total
        Table of a1 + a2, in place of --a2.
    fractional
        Accept counts that are not whole, such as shares of multi-mapping reads.
    cells_in_rows
        The tables have cells in rows and genes in columns.
    all_counts
        A column that is the same in both tables holds counts, as of a sample with one allele, and no annotation.
    gene_names
        For mtx: the file of gene names, if it is not features.tsv or genes.tsv beside it.
    cell_names
        For mtx: the file of cell names, if it is not barcodes.tsv or cells.tsv beside it.
    """

    a1: Path | None = None
    a2: Path | None = None
    total: Path | None = None
    fractional: bool = False
    cells_in_rows: bool = False
    all_counts: bool = False
    gene_names: Path | None = None
    cell_names: Path | None = None


@dataclass(frozen=True, kw_only=True)
class Sources(Labels, Tables):
    """Count tables and annotations."""


@dataclass(frozen=True, kw_only=True)
class Genotyping:
    """Whose genotypes apply to counts by SNP.

    Parameters
    ----------
    vcf
        Genotypes. a1 is then the first haplotype, and homozygous sites hold no counts. Without them a1 is REF.
    vcf_sample
        The sample of the VCF that the cells come from.
    parents
        In place of --vcf-sample, the two inbred parents; a1 is the first. REF is the reference itself.
    phased_only
        Leave out the counts at sites with no phase.
    """

    vcf: Path | None = None
    vcf_sample: str | None = None
    parents: tuple[str, str] | None = None
    phased_only: bool = False


@dataclass(frozen=True, kw_only=True)
class Storing(Labels):
    """What an import records besides the counts.

    Parameters
    ----------
    molecules
        What was counted, where the files do not say.
    phased
        Whether a1 is the same haplotype in every gene and sample, where you know better than the files.
    threads
        The most threads to use. Results do not depend on it.
    """

    molecules: Literal["umis", "reads"] | None = None
    phased: Annotated[bool | None, Parameter(negative="--unphased")] = None
    threads: Annotated[int | None, Parameter(group="Parameters", validator=validators.Number(gte=1))] = None


@dataclass(frozen=True, kw_only=True)
class SnpStoring(Storing):
    """The same for counts by SNP, which may be stored by gene.

    Parameters
    ----------
    gtf
        Store counts by these genes: summed over distant SNPs where the phase is known, or else at the best-covered.
    best_snp
        With --gtf, use each gene's best-covered SNP even where the phase is known.
    """

    gtf: Path | None = None
    best_snp: bool = False
