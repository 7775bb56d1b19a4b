"""phASER Gene AE: the reads of each haplotype, by gene and BAM."""

from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData

from tremula.errors import InputError
from tremula.io.layout import plain
from tremula.io.long_table import names_of, pivot, read_stack
from tremula.io.matrix import named, pair_up
from tremula.io.names import first_rows
from tremula.io.tools.files import Paths, as_paths, sample_names
from tremula.notes import note

_FEATURE = ("name", "contig", "start", "stop")
_COUNTS = ("aCount", "bCount")


def read_phaser(tables: Paths, *, phased_only: bool = False) -> AnnData:
    """Read tables of ``phaser_gene_ae``, one for each individual, as one row for each BAM.

    With several tables, ``obs["sample"]`` is the individual. ``var["phased"]`` marks the genes in which a1 is the
    genome-wide haplotype A in every row.

    Parameters
    ----------
    phased_only
        Leave out the counts whose ``gw_phased`` is 0, so that a1 compares across genes.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "gene_ae.txt"
    >>> _ = path.write_text("contig,start,stop,name,aCount,bCount,gw_phased,bam\\nX,10,90,XIST,9,1,1,liver\\n")
    >>> int(read_phaser(path).to_df("a1").loc["liver", "XIST"])
    9
    """
    paths = as_paths(tables)
    frame, source = read_stack(paths, [*_FEATURE, "gw_phased", "bam"], _COUNTS)
    genes, cells = names_of(frame, _FEATURE, ":", source), names_of(frame, ["bam"], "", source)
    if len(paths) > 1:
        frame["individual"] = pd.Categorical.from_codes(frame["file"], sample_names(paths))
        if frame.groupby("bam", observed=True)["file"].nunique().max() > 1:
            cells = names_of(frame, ["individual", "bam"], "_", source)
    flags = frame["gw_phased"].map(lambda text: plain(text.removesuffix(".0")))
    if len(odd := flags[~flags.isin(["0", "1", "nan", "na", ""])]):
        raise InputError(f"{source} has {odd.iloc[0]!r} for gw_phased, where phASER writes 0 or 1. Correct it.")
    unphased = (flags != "1") & (frame["aCount"] + frame["bCount"] > 0)
    if phased_only:
        frame.loc[unphased, list(_COUNTS)] = 0
    if unphased.any():
        note(
            f"{unphased.sum():,} rows have no genome-wide phase, so their A and B do not compare across genes. "
            + ("Their counts were left out." if phased_only else "--phased-only leaves out their counts.")
        )
    features = frame.iloc[first_rows(genes.codes)]
    var = named(features["name"]).assign(
        chrom=features["contig"].array, phased=~np.isin(np.arange(len(features)), genes.codes[unphased])
    )
    a1, a2 = (replace(matrix, var=var) for matrix in pivot(frame, cells, genes, _COUNTS, source))
    phased = phased_only or not unphased.any()
    counts = pair_up(
        a1,
        a2,
        alleles=("A", "B"),
        molecules="reads",
        phased_across_features=phased,
        # Without genome-wide phase, each BAM may have its counts from another block.
        phased_across_samples=phased and len(paths) == 1,
        command="tremula.io.read_phaser",
    )
    if len(paths) > 1:
        counts.obs["sample"] = frame["individual"].iloc[first_rows(cells.codes)].array
    else:
        counts.uns["tremula"]["individual"] = str(paths[0].resolve())
    return counts
