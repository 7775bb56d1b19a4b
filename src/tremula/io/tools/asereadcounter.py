"""GATK's ASEReadCounter: one table for each sample, with the reads of each allele at each site."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
from anndata import AnnData

from tremula.io.long_table import names_of, pivot, read_stack
from tremula.io.names import first_rows
from tremula.io.sites import as_positions, site_counts, site_table
from tremula.io.tools.files import Paths, as_paths, sample_names
from tremula.io.vcf.genotypes import read_genotypes
from tremula.notes import note

_SITE = {"chrom": "contig", "pos": "position", "ref": "refAllele", "alt": "altAllele"}
_COUNTS = ("refCount", "altCount")


def read_asereadcounter(
    tables: Paths,
    *,
    vcf: str | Path | None = None,
    vcf_sample: str | None = None,
    parents: tuple[str, str] | None = None,
    phased_only: bool = False,
) -> AnnData:
    """Read ASEReadCounter's tables as one row each, named after its file. Sites are named ``chrom:pos``.

    Parameters
    ----------
    vcf, vcf_sample, parents, phased_only
        As for `read_cellsnp`.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "liver.csv"
    >>> _ = path.write_text("contig,position,refAllele,altAllele,refCount,altCount\\nX,70,A,G,5,2\\n")
    >>> int(read_asereadcounter(path).to_df("a2").loc["liver", "X:70"])
    2
    """
    paths = as_paths(tables)
    frame, source = read_stack(paths, list(_SITE.values()), _COUNTS)
    cells = pd.Categorical.from_codes(frame["file"], sample_names(paths))
    written = frame["position"].cat
    frame["position"] = pd.Categorical(as_positions(list(written.categories), source).astype(str)[written.codes])
    sites = names_of(frame, list(_SITE.values()), ":", source)
    var = site_table({name: frame[column].iloc[first_rows(sites.codes)] for name, column in _SITE.items()}, source)
    ref, alt = (replace(matrix, var=var) for matrix in pivot(frame, cells, sites, _COUNTS, source))
    note("The counts are by SNP. Do not add up a gene's SNPs: a read that covers two would count twice.")
    genotypes = read_genotypes(vcf, ref, vcf_sample, parents)
    counts = site_counts(
        ref, alt, genotypes, phased_only=phased_only, molecules="reads", command="tremula.io.read_asereadcounter"
    )
    if genotypes is None and len(paths) > 1:  # so that REF is not pooled as if it were one haplotype
        counts.obs["sample"] = pd.Categorical(counts.obs_names)
    return counts
