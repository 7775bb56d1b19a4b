"""How many cells have each pair of allele counts, for every gene and unit.

A *unit* is a set of cells that no model tells apart, such as one cell type of one animal. A *block* is
one gene in one unit. Blocks are numbered gene by gene, so arrays over them have the shape (genes, units),
unless genes were pooled in different ways.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from tremula.stats.kernel import Array, in_threads, kernel


@dataclass(frozen=True)
class Tally:
    """In block ``b``, ``cells[i]`` cells have ``a1[i]`` and ``a2[i]`` reads, for ``ptr[b] <= i < ptr[b + 1]``.

    Cells with no reads are left out. A pair may stand more than once in a block.
    """

    shape: tuple[int, ...]
    ptr: Array
    a1: Array
    a2: Array
    cells: Array

    def starts(self, edges: Array) -> Array:
        """By gene and set, the number of its first block, where set ``k`` has the units from ``edges[k]`` on."""
        return np.add.outer(np.arange(self.shape[0]) * self.shape[1], edges[:-1])

    def pool(self, starts: Array) -> "Tally":
        """Merge the blocks from each of `starts` up to the next. The result has the shape of `starts`."""
        return replace(self, shape=starts.shape, ptr=np.append(self.ptr[starts], self.ptr[-1]))

    def take(self, blocks: Array) -> "Tally":
        """Keep the given blocks. The result has the shape of `blocks`."""
        first, sizes = self.ptr[blocks.ravel()], (self.ptr[blocks + 1] - self.ptr[blocks]).ravel()
        ptr = np.concatenate([[0], sizes.cumsum()])
        pairs = np.arange(ptr[-1]) + np.repeat(first - ptr[:-1], sizes)
        return Tally(blocks.shape, ptr, self.a1[pairs], self.a2[pairs], self.cells[pairs])

    def where(self, keep: Array) -> "Tally":
        """Keep the pairs at which `keep` is true."""
        kept_before = np.concatenate([[0], np.cumsum(keep)])
        return Tally(self.shape, kept_before[self.ptr], self.a1[keep], self.a2[keep], self.cells[keep])

    def across_genes(self, genes: Array) -> "Tally":
        """Merge the genes at which `genes`, an array by gene and unit, is true into one."""
        sizes = np.diff(self.ptr)
        unit = np.repeat(np.where(genes, np.arange(self.shape[1]), -1), sizes)
        order = np.argsort(unit, kind="stable")
        ptr = np.searchsorted(unit[order], np.arange(self.shape[1] + 1))
        return Tally((1, self.shape[1]), ptr, self.a1[order], self.a2[order], self.cells[order])

    def count(self, *, reads: int, allele_share: float = 0.5, threads: int = 1) -> tuple[Array, Array, Array]:
        """Cells of each block with at least `reads` reads: all, those of mostly a1 and those of mostly a2.

        "Mostly" is more than `allele_share` of the cell's reads.
        """
        out = np.zeros((3, self.ptr.size - 1), np.int64)
        pairs = (self.ptr, self.a1, self.a2, self.cells)
        in_threads(_count_cells, out.shape[1], threads, *pairs, reads, allele_share, out)
        everything, mostly_a1, mostly_a2 = out.reshape(3, *self.shape)
        return everything, mostly_a1, mostly_a2


def combine(parts: Iterable[tuple[Array, Tally]], shape: tuple[int, int]) -> Tally:
    """One tally from those of different units. Each part is its units' numbers, and its tally of genes by them."""
    parts, sizes = list(parts), np.zeros(shape, np.int64)
    for units, part in parts:
        sizes[:, units] = np.diff(part.ptr).reshape(part.shape)
    ptr = np.append(0, sizes.cumsum())
    out = np.empty((3, ptr[-1]), np.int32)
    for units, part in parts:
        shift = ptr[:-1].reshape(shape)[:, units].ravel() - part.ptr[:-1]
        out[:, np.arange(part.ptr[-1]) + np.repeat(shift, np.diff(part.ptr))] = part.a1, part.a2, part.cells
    return Tally(shape, ptr, *out)


@kernel
def _count_cells(
    start: int,
    stop: int,
    ptr: Array,
    a1: Array,
    a2: Array,
    cells: Array,
    reads: int,
    share: float,
    out: Array,
) -> None:
    for block in range(start, stop):
        for i in range(ptr[block], ptr[block + 1]):
            n = a1[i] + a2[i]
            if n >= reads:
                out[0, block] += cells[i]
                out[1, block] += cells[i] * (a1[i] > share * n)
                out[2, block] += cells[i] * (a2[i] > share * n)
