"""Cells added up by sample, a chunk at a time."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from anndata import AnnData
from scipy.sparse import csr_array

from tremula.counts import ALLELES
from tremula.io.chunks import CHUNK_ENTRIES, by_rows
from tremula.io.store import total_of
from tremula.stats.kernel import Array


def summed_molecules(counts: AnnData, row: Array, n_rows: int) -> csr_array:
    """The `sums` of ``X``, or of a1 + a2 where there is none."""
    total = total_of(counts)
    layers = [counts.layers[name] for name in ALLELES] if total is None else [total]
    first, *rest = (sums(_pieces(by_rows(layer)), row, n_rows)[0] for layer in layers)
    return sum(rest, first)


def _pieces(matrix: Any) -> Iterator[tuple[slice, list[csr_array]]]:
    """Rows of a matrix, each time about as many entries as in a chunk of counts."""
    rows, size = slice(0, 0), max(1, CHUNK_ENTRIES // matrix.shape[1])
    while rows.stop < matrix.shape[0]:
        rows = slice(rows.stop, min(rows.stop + size, matrix.shape[0]))
        piece = csr_array(matrix[rows])
        if hasattr(matrix, "format"):
            size = int(np.clip(size * CHUNK_ENTRIES / (piece.nnz + 1), 1, 4 * size))
        yield rows, [piece]


def sums(pieces: Iterable[tuple[slice, list[csr_array]]], row: Array, n_rows: int) -> list[csr_array]:
    """Add up each kind of matrix by its cells' `row`, or -1. Partial sums join when alike in size, to copy less."""
    chosen = np.flatnonzero(row >= 0)
    adder = csr_array((np.ones(chosen.size, np.int64), (chosen, row[chosen])), shape=(row.size, n_rows))
    partial: list[list[csr_array]] = []
    for rows, matrices in pieces:
        spread = adder[rows].T.tocsr()
        partial.append([spread @ matrix for matrix in matrices])
        while len(partial) > 1 and (rows.stop == row.size or partial[-2][0].nnz <= 2 * partial[-1][0].nnz):
            partial.append([one + other for one, other in zip(partial.pop(), partial.pop(), strict=True)])
    return partial[0]
