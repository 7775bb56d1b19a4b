"""Counts by SNP, gathered into genes without counting a molecule twice."""

from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import coo_array, csr_array

from tremula.counts import ALLELES, check_counts, make_counts, record_of
from tremula.errors import InputError
from tremula.genome.annotation import Annotation, read_annotation
from tremula.genome.contigs import match_contigs
from tremula.genome.transcripts import covered, distinct_stretches, exon_array
from tremula.notes import note
from tremula.stats.kernel import Array, kernel

_NO_GENE, _SEVERAL = -1, -2


def counts_by_gene(counts: AnnData, gtf: str | Path, *, best_snp: bool = False, spacing: int = 1000) -> AnnData:
    """Turn COUNTS by SNP into COUNTS by gene, from the SNPs in the exons of exactly one gene.

    Where a1 is one haplotype across SNPs, each cell's counts are summed over SNPs that lie far apart, taking the
    best-covered first. Otherwise a gene has the counts of its best-covered SNP, chosen for each ``obs["sample"]``
    if the samples are different individuals. Choices depend only on a1 + a2, so they favour neither allele.

    Parameters
    ----------
    counts
        With ``var["chrom"]`` and a 1-based ``var["pos"]``, as the importers of SNP counts write them.
    best_snp
        Use one SNP a gene, even where the phase is known.
    spacing
        The least distance, along the exons, between SNPs that are summed. It should exceed what one molecule's reads
        can span; 0 sums them all, and so overstates the evidence.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "genes.gtf"
    >>> _ = path.write_text('1\\t.\\texon\\t1\\t5000\\t.\\t+\\t.\\tgene_id "G"; transcript_id "T";')
    >>> sites = pd.DataFrame({"chrom": "1", "pos": [100, 120, 4000]}, index=["1:100", "1:120", "1:4000"])
    >>> counts_by_gene(make_counts([[3, 4, 1]], [[1, 1, 0]], var=sites), path).layers["a1"].toarray()
    array([[5]])
    """
    check_counts(counts)
    if not {"chrom", "pos"} <= set(counts.var):
        raise InputError("These counts are not by SNP: var has no 'chrom' and 'pos'. Import counts of SNPs.")
    annotation, record = read_annotation(gtf), record_of(counts)
    gene, place = _locate(counts.var, annotation)
    a1, a2 = (csr_array(counts.layers[name]) for name in ALLELES)
    total = (a1 + a2).tocoo()
    inside = (gene[total.col] >= 0) & (total.data > 0)
    cell, site, depth = total.row[inside], total.col[inside], total.data[inside].astype(float)
    if not len(cell):
        raise InputError(f"No SNP with counts lies in an exon of {gtf}. Use a GTF made for the same genome build.")

    phased = bool(record.get("phased_across_features", True))
    same_individual = bool(record.get("phased_across_samples", True))
    if phased and not best_snp:
        order = np.lexsort((place[site], -depth, gene[site], cell))
        kept = order[_spaced(cell[order], gene[site[order]], place[site[order]], spacing)]
        how = f"SNPs at least {spacing:,} bases apart were summed"
    else:
        donors = counts.obs["sample"] if "sample" in counts.obs and not same_individual else np.zeros(counts.n_obs)
        kept = _at_best_site(pd.factorize(donors)[0][cell], gene[site], site, depth)
        how = "Each gene has the counts of its best-covered SNP" + ("" if phased else ", as the phase is not whole")
    cell, site = cell[kept], site[kept]
    rows, column = np.unique(gene[site], return_inverse=True)
    first, second = (coo_array((layer[cell, site], (cell, column)), (counts.n_obs, len(rows))) for layer in (a1, a2))
    var = annotation.genes[["symbol", "chrom"]].iloc[rows].rename_axis(None)
    result = make_counts(
        first, second, obs=counts.obs.copy(), var=var.assign(n_snps=np.bincount(gene[np.unique(site)])[rows])
    )
    result.uns["tremula"].update(record)
    note(
        f"Of {counts.n_vars:,} SNPs, {(gene == _NO_GENE).sum():,} lie in no exon and {(gene == _SEVERAL).sum():,} in "
        f"those of several genes. {how}, which keeps {depth[kept].sum() / depth.sum():.0%} of the other SNPs' counts."
    )
    return result


def _locate(sites: pd.DataFrame, annotation: Annotation) -> tuple[Array, Array]:
    """Each site's gene, and its place on a line on which all genes' exons lie end to end."""
    names = match_contigs(sites["chrom"].unique(), annotation.genes["chrom"].unique(), "the counts", annotation.source)
    contigs = pd.Index(list(names.values()))
    owner, start, end, _ = distinct_stretches(exon_array(annotation))
    offset = contigs.get_indexer(annotation.genes["chrom"].to_numpy()[owner]).astype(np.int64) << 32
    keys = (
        (contigs.get_indexer(sites["chrom"].astype(str).map(names)).astype(np.int64) << 32)
        + sites["pos"].to_numpy()
        - 1
    )
    order = np.flatnonzero(keys >= 0)[np.argsort(keys[keys >= 0], kind="stable")]
    left, right = (np.searchsorted(keys[order], offset + bound) for bound in (start, end))
    site, stretch = order[covered(left, right)], np.repeat(np.arange(len(left)), right - left)
    gene, place = np.full(len(sites), _NO_GENE), np.zeros(len(sites), np.int64)
    gene[site], place[site] = owner[stretch], keys[site] + (np.cumsum(end - start) - end - offset)[stretch]
    gene[np.bincount(site, minlength=len(sites)) > 1] = _SEVERAL
    return gene, place


def _at_best_site(donor: Array, gene: Array, site: Array, depth: Array) -> Array:
    """The entries at the site where each donor's gene has most counts."""
    entries = pd.DataFrame({"donor": donor, "gene": gene, "site": site, "depth": depth})
    best = entries.groupby(["donor", "gene", "site"])["depth"].sum().sort_values(ascending=False, kind="stable")
    chosen = best.index.to_frame(index=False).drop_duplicates(["donor", "gene"])
    return np.asarray(entries.reset_index().merge(chosen)["index"])


@kernel
def _spaced(cell: Array, gene: Array, place: Array, spacing: int) -> Array:
    """Keep each entry that is far from all kept before it in its cell and gene."""
    kept, taken, n = np.ones(len(cell), np.bool_), np.empty(len(cell), np.int64), 0
    for i in range(len(cell) if spacing > 0 else 0):
        if i and (cell[i] != cell[i - 1] or gene[i] != gene[i - 1]):
            n = 0
        for k in range(n):
            kept[i] &= abs(place[i] - taken[k]) >= spacing
        if kept[i]:
            taken[n], n = place[i], n + 1
    return kept
