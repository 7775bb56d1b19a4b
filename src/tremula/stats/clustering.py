"""What a sum of cells' reads is worth, given that the reads of one cell tend to show the same allele."""

import numpy as np
from scipy.sparse import csr_array

_IMAGINED_PAIRS, _TELLING_PAIRS = 2, 10


def effective_reads(a1: csr_array, a2: csr_array, unlike: csr_array, squares: csr_array) -> csr_array:
    """The independent reads that each sum is worth (Kish's design effect), by row and gene.

    `unlike` and `squares` are the sums over cells of a1 * a2 and of (a1 + a2) ** 2. A gene's intra-class correlation
    is 1 less the ratio of two chances that a pair of reads differ in allele: from one cell, and from two of one row.

    Examples
    --------
    Four cells have 50 reads each, all of one allele:

    >>> effective_reads(*(csr_array([[x]]) for x in (100, 100, 0, 4 * 50**2))).toarray().round().item()
    4.0
    """
    reads = csr_array(a1 + a2)
    reads.sort_indices()
    gene, n = reads.indices, reads.data.astype(float)
    row = np.arange(reads.shape[0]).repeat(np.diff(reads.indptr))
    first, within, square = (
        x.sorted_indices()[row, gene].astype(float) if n.size else n for x in (a1, unlike, squares)
    )
    pairs, apart = square - n, n * n - square
    expected = np.bincount(gene, pairs * (first * (n - first) - within) / apart.clip(1), reads.shape[1])
    missing = expected - np.bincount(gene, within * (apart > 0), reads.shape[1])
    telling = expected >= _TELLING_PAIRS
    typical = np.median(missing[telling] / expected[telling]) if telling.any() else 0
    correlation = ((missing + _IMAGINED_PAIRS * typical) / (expected + _IMAGINED_PAIRS)).clip(0, 1)
    worth = n / (1 + correlation[gene] * pairs / n.clip(1))
    return csr_array((worth.astype(np.float32), gene, reads.indptr), shape=reads.shape)
