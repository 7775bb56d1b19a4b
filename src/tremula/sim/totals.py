"""Informative reads of each cell and gene, before they are split between the alleles."""

from typing import Literal, NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from tremula.counts import MOST_READS
from tremula.stats.kernel import Array

Depth = Literal["droplet", "smartseq", "bulk"]
Seed = int | np.random.Generator


class _Protocol(NamedTuple):
    median_reads: float  # of a gene in a cell
    gene_spread: float  # standard deviations of the log
    cell_spread: float
    shape: float  # of the negative binomial
    theta: float  # allelic dispersion of a gene with the median expression


_PROTOCOLS = {
    "droplet": _Protocol(0.5, 1.2, 0.45, 2.0, 0.06),
    "smartseq": _Protocol(25.0, 1.5, 0.5, 0.6, 0.3),
    "bulk": _Protocol(300.0, 1.5, 0.25, 15.0, 0.01),
}


def totals(n_cells: int, n_genes: int, depth: Depth = "droplet", *, scale: float = 1.0, seed: Seed = 0) -> csr_array:
    """Draw negative binomial totals (cells by genes) at a protocol's usual depth, times `scale`.

    Examples
    --------
    >>> totals(6, 100, "bulk").shape
    (6, 100)
    """
    rng, protocol = np.random.default_rng(seed), _PROTOCOLS[depth]
    genes = scale * protocol.median_reads * rng.lognormal(0, protocol.gene_spread, n_genes)
    cells = rng.lognormal(0, protocol.cell_spread, n_cells)
    pieces = []
    for rows in _pieces(n_cells, n_genes):
        rate = rng.gamma(protocol.shape, np.outer(cells[rows], genes) / protocol.shape)
        pieces.append(_stored(rng.poisson(rate)))
    return vstack(pieces, format="csr")


def usual_theta(depth: Depth) -> float:
    """The allelic dispersion of a gene with the median expression."""
    return _PROTOCOLS[depth].theta


def resequenced(reads: csr_array, scale: float, *, seed: Seed = 0) -> csr_array:
    """The totals that the same cells would have at `scale` times their depth.

    Fewer reads are a random subset. Further reads are drawn at each cell's own rate, which is inferred from its
    count under a negative binomial with a size for each cell and a shape for each gene.

    Examples
    --------
    >>> reads = totals(300, 200)
    >>> round(resequenced(reads, 3).sum() / reads.sum())
    3
    """
    rng = np.random.default_rng(seed)
    if scale == 1:
        return reads
    if scale < 1:
        fewer = reads.copy()
        fewer.data = rng.binomial(reads.data, scale).astype(np.int32)
        fewer.eliminate_zeros()
        return fewer
    genes, cells = reads.sum(0, dtype=float), reads.sum(1, dtype=float) / reads.sum(dtype=float)
    # E[x(x - 1)] = mean^2 (1 + 1 / shape)
    pairs = reads.astype(float).power(2).sum(0) - genes
    shape = 1 / np.maximum(pairs / np.maximum(genes**2 * (cells**2).sum(), 1e-300) - 1, 1e-4)
    pieces = []
    for rows in _pieces(*reads.shape):
        seen, mean = reads[rows].toarray(), np.outer(cells[rows], genes)
        pieces.append(_stored(seen + rng.poisson((scale - 1) * rng.gamma(shape + seen, mean / (shape + mean)))))
    return vstack(pieces, format="csr")


def _pieces(n_cells: int, n_genes: int) -> list[Array]:
    return np.array_split(np.arange(n_cells), 1 + n_cells * n_genes // 2**22)


def _stored(reads: Array) -> csr_array:
    return csr_array(np.minimum(reads, MOST_READS).astype(np.int32))
