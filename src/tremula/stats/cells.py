"""Walking through chunks of cells in compiled code."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import cycle
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.sparse import csr_array

from tremula.stats.kernel import Array, kernel

_Result = TypeVar("_Result")


class Chunk(NamedTuple):
    """Two alleles' sparse rows, each cell's unit, the order in which to visit cells, and room for `join`."""

    layers: tuple[tuple[Array, ...], ...]
    unit: Array
    order: Array
    spread: Array
    genes: Array
    pairs: Array


def arrange(a1: csr_array, a2: csr_array, unit: Array) -> Chunk:
    """Prepare a chunk. Cells are visited unit by unit, which suits the cache, and not at all if it is negative."""
    types = (np.int64, np.int32, np.int32)  # always the same, so that kernels are compiled once
    layers = tuple(
        tuple(
            np.require(array, dtype, ["C", "W"])
            for array, dtype in zip((x.indptr, x.indices, x.data), types, strict=True)
        )
        for x in (a1, a2)
    )
    order = np.argsort(unit, kind="stable")[np.count_nonzero(unit < 0) :]
    room = (np.zeros(a1.shape[1] + 1, dtype) for dtype in (np.uint64, np.uint32, np.uint64))
    return Chunk(layers, unit.astype(np.int64), order, *room)


def feed(adders: Sequence[Callable[..., _Result]], chunks: Iterable[tuple[Any, ...]]) -> list[_Result]:
    """Hand the chunks to the adders in turn, while the next is being read. An adder works on one at a time."""
    with ThreadPoolExecutor(len(adders)) as workers:
        busy: deque[Future[_Result]] = deque()
        results = []
        for chunk, add in zip(chunks, cycle(adders)):
            if len(busy) == len(adders):
                results.append(busy.popleft().result())
            busy.append(workers.submit(add, *chunk))
        return results + [adding.result() for adding in busy]


@kernel
def join(chunk: Chunk, cell: int) -> int:
    """List the genes with reads in the cell in ``chunk.genes``, with their ``chunk.pairs``, and count them.

    Spreading the cell over all genes joins its alleles without a branch, whatever the order of their entries.
    """
    spread, joined, pairs, rows, shift = chunk.spread, chunk.genes, chunk.pairs, np.uint64(0), np.uint64(32)
    for ptr, genes, reads in chunk.layers:
        for i in range(np.uint64(ptr[cell]), np.uint64(ptr[cell + 1])):
            spread[np.uint32(genes[i])] += np.uint64(reads[i]) << shift
        shift = np.uint64(0)
    for ptr, genes, _ in chunk.layers:
        for i in range(np.uint64(ptr[cell]), np.uint64(ptr[cell + 1])):
            gene = np.uint32(genes[i])
            pair = spread[gene]
            joined[rows], pairs[rows], spread[gene] = gene, pair, 0
            rows += np.uint64(pair != 0)
    return int(np.int64(rows))


@kernel
def alleles(pair: int) -> tuple[np.uint32, np.uint32]:
    """The reads of a1 and of a2, which are the two halves of a pair."""
    return np.uint32(np.uint64(pair) >> np.uint64(32)), np.uint32(pair)
