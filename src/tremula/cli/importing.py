"""``tremula import``."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

import tremula as tr
from tremula.cli.options import (
    CountsFile,
    Quiet,
    StoringOptions,
)
from tremula.cli.storing import store
from tremula.errors import InputError
from tremula.pipelines.sources import Genotyping, SnpStoring, Storing, Tables

app = App(name="import", help="Turn other tools' counts into one .h5ad or .zarr file.")

Columns = Annotated[list[str], Parameter(consume_multiple=True)]
GenotypeOptions = Annotated[Genotyping, Parameter(name="*", group="Genotypes")]
SnpOptions = Annotated[SnpStoring, Parameter(name="*", group="Annotations")]


@app.command
def tables(
    *,
    out: CountsFile,
    files: Annotated[Tables, Parameter(name="*", group="Tables")] = Tables(),
    storing: StoringOptions = Storing(),
    quiet: Quiet = False,
) -> None:
    """Two tables with genes in rows: CSV, TSV, xlsx, MatrixMarket, rds or rda."""
    if not files.a1:
        raise InputError("Give allele 1's table with --a1, and either --a2 or --total.")
    store(tr.io.read_tables, out, storing, quiet, **asdict(files))


@app.command
def long(
    table: Path,
    /,
    *,
    cell: Columns,
    gene: Columns,
    a1: str,
    a2: str | None = None,
    total: str | None = None,
    sample: str | None = None,
    fractional: bool = False,
    out: CountsFile,
    storing: StoringOptions = Storing(),
    quiet: Quiet = False,
) -> None:
    """A table with one row for each cell and gene or SNP.

    Parameters
    ----------
    table
        CSV, TSV, xlsx, rds or rda.
    cell
        The column that names the cell; or several, such as individual time.
    gene
        The column that names the gene or SNP; or several, such as chrom pos.
    a1
        The column of allele 1's counts.
    a2
        The column of allele 2's counts.
    total
        The column of a1 + a2, in place of --a2.
    sample
        The column that names replicates.
    fractional
        Accept counts that are not whole, such as shares of multi-mapping reads.
    """
    columns = {"cell": cell, "gene": gene, "a1": a1, "a2": a2, "total": total, "sample": sample}
    store(tr.io.read_long, out, storing, quiet, path=table, fractional=fractional, **columns)


@app.command(alias="cellranger")
def starsolo(
    folder: Path,
    /,
    *,
    barcodes: Path | None = None,
    out: CountsFile,
    storing: StoringOptions = Storing(),
    quiet: Quiet = False,
) -> None:
    """STARsolo or Cell Ranger on a combined genome. --alleles gives the prefixes or suffixes of the gene IDs.

    Parameters
    ----------
    folder
        The folder with matrix.mtx, or the one above the filtered matrix.
    barcodes
        A list of the cells to keep, for an unfiltered matrix.
    """
    alleles = storing.alleles or ("a1", "a2")
    store(tr.io.read_starsolo, out, storing, quiet, folder=folder, alleles=alleles, barcodes=barcodes)


@app.command(alias="cellsnp-lite")
def cellsnp(
    folder: Path,
    /,
    *,
    out: CountsFile,
    genotypes: GenotypeOptions = Genotyping(),
    storing: SnpOptions = SnpStoring(),
    quiet: Quiet = False,
) -> None:
    """cellsnp-lite's output folder.

    Parameters
    ----------
    folder
        The folder with cellSNP.tag.AD.mtx.
    """
    store(tr.io.read_cellsnp, out, storing, quiet, folder=folder, **asdict(genotypes))


@app.command
def vartrix(
    *,
    alt: Path,
    ref: Path | None = None,
    barcodes: Path,
    variants: Path,
    out: CountsFile,
    genotypes: GenotypeOptions = Genotyping(),
    storing: SnpOptions = SnpStoring(),
    quiet: Quiet = False,
) -> None:
    """The two matrices of vartrix's coverage mode.

    Parameters
    ----------
    alt
        Its --out-matrix.
    ref
        Its --ref-matrix.
    barcodes
        Its --cell-barcodes.
    variants
        Its --vcf, or its --out-variants.
    """
    files = {"alt": alt, "ref": ref, "barcodes": barcodes, "variants": variants}
    store(tr.io.read_vartrix, out, storing, quiet, **files, **asdict(genotypes))


@app.command
def asereadcounter(
    *tables: Path,
    out: CountsFile,
    genotypes: GenotypeOptions = Genotyping(),
    storing: SnpOptions = SnpStoring(),
    quiet: Quiet = False,
) -> None:
    """GATK ASEReadCounter's tables.

    Parameters
    ----------
    tables
        One for each sample, which is named after it.
    """
    store(tr.io.read_asereadcounter, out, storing, quiet, tables=tables, **asdict(genotypes))


@app.command
def phaser(
    *tables: Path, phased_only: bool = False, out: CountsFile, storing: StoringOptions = Storing(), quiet: Quiet = False
) -> None:
    """The tables of phASER Gene AE.

    Parameters
    ----------
    tables
        One for each individual.
    phased_only
        Leave out the counts whose gw_phased is 0, so that a1 compares across genes.
    """
    store(tr.io.read_phaser, out, storing, quiet, tables=tables, phased_only=phased_only)


@app.command(alias="smartseq3")
def zumis(*, a1: Path, a2: Path, out: CountsFile, storing: StoringOptions = Storing(), quiet: Quiet = False) -> None:
    """The allele-level tables of zUMIs and Smart-seq3.

    Parameters
    ----------
    a1
        One allele's direct UMIs or reads.
    a2
        The other allele's.
    """
    store(tr.io.read_zumis, out, storing, quiet, a1=a1, a2=a2)


@app.command(alias="gbrs")
def emase(*tables: Path, out: CountsFile, storing: StoringOptions = Storing(), quiet: Quiet = False) -> None:
    """EMASE's or GBRS's tables. --alleles chooses two haplotypes, if there are more.

    Parameters
    ----------
    tables
        Each sample's alignment_counts. Its expected_read_counts are found beside them.
    """
    store(tr.io.read_emase, out, storing, quiet, tables=tables, alleles=storing.alleles)


@app.command(alias="loom")
def scbase(
    loom: Path,
    /,
    *,
    fractional: bool = False,
    out: CountsFile,
    storing: StoringOptions = Storing(),
    quiet: Quiet = False,
) -> None:
    """scBASE's loom file. --alleles names the two haplotypes' layers.

    Parameters
    ----------
    loom
        The file, with genes in rows.
    fractional
        Accept counts that are not whole, such as shares of multi-mapping reads.
    """
    store(tr.io.read_scbase, out, storing, quiet, path=loom, alleles=storing.alleles, fractional=fractional)


@app.command
def wasp2(
    h5ad: Path,
    /,
    *,
    out: CountsFile,
    genotypes: GenotypeOptions = Genotyping(),
    storing: SnpOptions = SnpStoring(),
    quiet: Quiet = False,
) -> None:
    """WASP2's single-cell counts.

    Parameters
    ----------
    h5ad
        The file of count-variants-sc. Its own genotypes are used unless --vcf is given.
    """
    store(tr.io.read_wasp2, out, storing, quiet, path=h5ad, **asdict(genotypes))


COMMAND = app
