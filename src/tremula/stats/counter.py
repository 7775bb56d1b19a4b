"""The pass that makes a tally. Pairs with few reads are counted in a table; the others are listed, then sorted."""

import math
from collections.abc import Iterable
from itertools import chain

import numpy as np
from numba import int64
from scipy.sparse import csr_array

from tremula.stats.cells import Chunk, alleles, arrange, feed, join
from tremula.stats.kernel import Array, in_threads, kernel
from tremula.stats.tally import Tally

_TABLE_BYTES = 2**27
_MOST_TABLES = 3  # one thread reads no faster than these count
_TABLED_SHARE = 0.998
_LONGEST_LIST = 2**22
_TILE = 64  # genes read from the table at a time, for the cache's sake


def tally(
    chunks: Iterable[tuple[csr_array, csr_array, Array]],
    n_genes: int,
    n_units: int,
    threads: int = 1,
    most_cells: int = 2**31,
) -> tuple[Tally, Array]:
    """Tally chunks of cells in one pass. Chunks are counted while the next is being read.

    A chunk is the two alleles' counts (cells by genes, non-negative int32) and each cell's unit, which is
    negative for a cell to leave out. No unit has over `most_cells`. Also returns each cell's reads of the two
    alleles. A block's pairs are ordered by their sum and then by a1, however they were counted.

    Examples
    --------
    >>> a1, a2 = csr_array(np.int32([[1], [1], [9]])), csr_array(np.int32([[0], [0], [2]]))
    >>> result, _ = tally([(a1, a2, np.zeros(3, int))], n_genes=1, n_units=1)
    >>> result.a1.tolist(), result.a2.tolist(), result.cells.tolist()
    ([1, 9], [0, 2], [2, 1])
    """
    rest = iter(chunks)
    first = next(rest)
    dtype = np.dtype(np.uint16 if most_cells < 2**16 else np.uint32)
    # Clearing and reading a table costs more than it saves once a block has more slots than cells.
    slots = min(_TABLE_BYTES // (dtype.itemsize * n_genes * n_units), most_cells)
    usual = np.quantile(np.append((first[0] + first[1]).data[:100_000], 0), _TABLED_SHARE)
    reads = max(min(int(usual) + 2, (math.isqrt(8 * slots + 1) - 3) // 2), 0)
    counters = [_Counter(n_genes, n_units, reads, dtype) for _ in range(min(threads, _MOST_TABLES))]
    cell_reads = feed([counter.add for counter in counters], chain([first], rest))
    while len(counters) > 1:
        counters[0].absorb(counters.pop())
    return counters[0].result(threads), np.concatenate(cell_reads)


class _Counter:
    """A pair of n reads has the slot n (n + 1) / 2 + a1. Slot 0 takes what does not belong in the table."""

    def __init__(self, n_genes: int, n_units: int, reads: int, dtype: np.dtype) -> None:
        self.reads = reads
        # Genes run fastest, so that the few common pairs of one unit stay in the processor's cache.
        self.table = np.zeros((n_units, (reads + 1) * (reads + 2) // 2, n_genes), dtype)
        self.deep: csr_array | None = None
        self.listed: list[Array] = []
        self.n_listed = 0

    def add(self, a1: csr_array, a2: csr_array, unit: Array) -> Array:
        cell_reads, listed = np.zeros((unit.size, 2), np.int64), np.empty((a1.nnz + a2.nnz, 2), np.int64)
        n = _add_cells(arrange(a1, a2, unit), self.reads, self.table, listed, cell_reads)
        self.listed.append(listed[:n].copy())
        self.n_listed += n
        if self.n_listed > max(_LONGEST_LIST, 0 if self.deep is None else self.deep.nnz):
            self._sort_listed()
        return cell_reads

    def absorb(self, other: "_Counter") -> None:
        self.table[:, 1:] += other.table[:, 1:]
        self.listed += other.listed
        if other.deep is not None:
            self.deep = other.deep if self.deep is None else self.deep + other.deep

    def _sort_listed(self) -> csr_array:
        block, pair = np.concatenate([np.empty((0, 2), np.int64), *self.listed]).T
        self.listed, self.n_listed = [], 0
        shape = self.table.shape[0] * self.table.shape[2], 2**62
        more = csr_array((np.ones(block.size, np.int32), (block, pair)), shape=shape)
        self.deep = more if self.deep is None else self.deep + more
        return self.deep

    def result(self, threads: int) -> Tally:
        (n_units, _, n_genes), listed = self.table.shape, self._sort_listed()
        deep = (np.asarray(listed.indptr, np.int64), np.asarray(listed.indices, np.int64), listed.data)
        sizes = np.diff(deep[0]).reshape(n_genes, n_units)
        for unit, counts in enumerate(self.table):
            sizes[:, unit] += (counts[1:] > 0).sum(0, np.int32)
        ptr = np.concatenate([[0], sizes.cumsum()])
        out = np.empty((3, ptr[-1]), np.int32)
        in_threads(_gather, n_genes, threads, self.table, self.reads, *deep, ptr, out)
        return Tally((n_genes, n_units), ptr, *out)


@kernel
def _add_cells(chunk: Chunk, most_reads: int, table: Array, listed: Array, cell_reads: Array) -> int:
    """Each step has its own loop, so that the first runs on vectors and the second waits for nothing."""
    genes, pairs, n_genes, n_listed = chunk.genes, chunk.pairs, np.uint32(table.shape[2]), 0
    tables, place, most = table.reshape(len(table), -1), np.empty(genes.size, np.uint32), np.uint32(most_reads)
    for cell in chunk.order:
        unit, size = chunk.unit[cell], np.uint64(join(chunk, cell))
        total_a1 = total_a2 = n_deep = int64(0)
        for i in range(size):
            a1, a2 = alleles(pairs[i])
            n = np.uint32(a1 + a2)
            slot = np.uint32((np.uint32(n * (n + np.uint32(1))) >> np.uint32(1)) + a1) if n <= most else np.uint32(0)
            place[i] = np.uint32(slot * n_genes) + genes[i]
            total_a1, total_a2, n_deep = total_a1 + int64(a1), total_a2 + int64(a2), n_deep + int64(n > most)
        counts = tables[unit]
        for i in range(size):
            counts[place[i]] += 1
        for i in range(size if n_deep else np.uint64(0)):
            if place[i] < n_genes:
                a1, a2 = alleles(pairs[i])
                listed[n_listed, 0] = int64(genes[i]) * len(table) + unit
                listed[n_listed, 1] = (int64(a1) + int64(a2)) << 31 | int64(a1)
                n_listed += 1
        cell_reads[cell, 0], cell_reads[cell, 1] = total_a1, total_a2
    return n_listed


@kernel
def _gather(
    start: int, stop: int, table: Array, most_reads: int, deep_ptr: Array, deep_pair: Array, deep_cells: Array,
    ptr: Array, out: Array,
) -> None:  # fmt: skip
    n_units = table.shape[0]
    for first in range(start, stop, _TILE):
        for unit in range(n_units):
            for gene in range(first, min(first + _TILE, stop)):
                block = gene * n_units + unit
                end, shallow_end, slot = ptr[block], ptr[block + 1] - deep_ptr[block + 1] + deep_ptr[block], 1
                for n in range(1, most_reads + 1):
                    if end == shallow_end:
                        break
                    for a1 in range(n + 1):
                        cells = table[unit, slot + a1, gene]
                        if cells:
                            out[0, end], out[1, end], out[2, end] = a1, n - a1, cells
                            end += 1
                    slot += n + 1
                for i in range(deep_ptr[block], deep_ptr[block + 1]):
                    n, a1 = deep_pair[i] >> 31, deep_pair[i] & 0x7FFFFFFF
                    out[0, end], out[1, end], out[2, end] = a1, n - a1, deep_cells[i]
                    end += 1
