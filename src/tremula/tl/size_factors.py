"""How deeply each cell or sample was sequenced, net of the genes that differ between them."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_array, vstack

from tremula.counts import ALLELES, check_counts, check_values
from tremula.errors import DesignError
from tremula.io.row_blocks import row_blocks
from tremula.io.store import total_of
from tremula.notes import note
from tremula.settings import Settings
from tremula.settings.followup import SizeFactorSettings
from tremula.stats.kernel import Array, available_threads
from tremula.stats.size_factors import median_ratio, pooling
from tremula.tl.annotations import column, labels, selected

METHODS = ("scran", "deseq2")


def size_factors(counts: AnnData, **options: Any) -> pd.Series:
    """Each row's size factor, from all of its molecules (``X``). A row with none has NaN.

    Parameters
    ----------
    counts
        Cells or samples by genes.
    **options
        See `tremula.settings.followup.SizeFactorSettings`.

    Examples
    --------
    >>> import tremula as tr
    >>> counts = tr.make_counts([[1, 5], [4, 20]], [[0, 5], [0, 20]])
    >>> tr.tl.size_factors(counts, method="deseq2").round(3).tolist()
    [0.5, 2.0]
    """
    table = size_factor_table(counts, SizeFactorSettings(**options))
    return table["size_factor"].set_axis(pd.Index(table["cell"]).rename(counts.obs_names.name))


def size_factor_table(counts: AnnData, settings: SizeFactorSettings) -> pd.DataFrame:
    check_counts(counts)
    by, threads = settings.by, settings.threads or available_threads()
    # Cells with no label form a cluster of their own.
    cluster = labels(column(counts.obs, by, "by"), "by").codes if by else np.zeros(counts.n_obs, int)
    reads, names = all_molecules(counts), counts.obs_names
    if settings.where:
        kept = selected(counts.obs, Settings(where=settings.where))
        reads, names, cluster = reads[kept], names[kept], cluster[kept]
    factors = estimate(reads, settings.method, cluster, settings.expressed_cells, threads)
    return pd.DataFrame({"cell": names, "n_reads": reads.sum(1), "size_factor": factors})


def all_molecules(counts: AnnData) -> csr_array:
    """``X`` in memory, or a1 + a2 where there is none."""
    if (total := total_of(counts)) is None:
        note("The counts have no X, so a1 + a2 stands for all molecules.")
    layers = [counts.layers[name] for name in ALLELES] if total is None else [total]
    reads = csr_array(vstack(list(row_blocks(layers, "X")), format="csr"))
    check_values(reads, counts.obs_names, counts.var_names, "X")
    return reads


def estimate(reads: csr_array, method: str, cluster: Array, expressed_cells: int, threads: int) -> Array:
    """Size factors of the rows that have reads, and NaN for the others."""
    if expressed_cells:
        reads = reads[:, np.bincount(reads.indices[reads.data > 1], minlength=reads.shape[1]) >= expressed_cells]
    filled, factors = reads.sum(1) > 0, np.full(reads.shape[0], np.nan)
    if not filled.any():
        raise DesignError("No cell has reads of an expressed gene, so there are no size factors.")
    if not filled.all():
        note(f"{(~filled).sum():,} cells have no reads of the genes used, and so no size factor.")
        reads, cluster = reads[filled], cluster[filled]
    if method == "deseq2":
        factors[filled] = median_ratio(reads)
        if np.isnan(factors).all():
            raise DesignError("The median of ratios needs genes with reads in every row. For single cells, use scran.")
        return factors
    factors[filled], failed = pooling(reads, cluster, threads)
    if failed.any():
        note(
            f"Pooling gave {failed.sum():,} cells no positive size factor, so theirs follow their library size. "
            "They may be poor cells, or unlike the rest of their cluster.",
            attention=True,
        )
    return factors
