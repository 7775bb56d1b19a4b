"""Cells added up by sample, a chunk at a time."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from anndata import AnnData
from scipy.sparse import csr_array

from tremula.counts import ALLELES
from tremula.io.row_blocks import row_blocks
from tremula.io.store import total_of
from tremula.stats.kernel import Array


def summed_molecules(counts: AnnData, row: Array, n_rows: int) -> csr_array:
    """The `sums` of ``X``, or of a1 + a2 where there is none."""
    total = total_of(counts)
    layers = [counts.layers[name] for name in ALLELES] if total is None else [total]
    return summed(layers, row, n_rows, "X")


def summed(layers: list[Any], row: Array, n_rows: int, name: str) -> csr_array:
    """The `sums` of some layers together."""
    return sums(_numbered(row_blocks(layers, name)), row, n_rows)[0]


def _numbered(blocks: Iterable[Any]) -> Iterator[tuple[slice, list[csr_array]]]:
    rows = slice(0, 0)
    for block in blocks:
        yield (rows := slice(rows.stop, rows.stop + block.shape[0])), [csr_array(block)]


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
