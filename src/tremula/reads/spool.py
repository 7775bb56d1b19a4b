"""Collation in bounded memory: rows wait on disk, and come back in parts that keep related rows together."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import IO, TypeVar

import numpy as np

from tremula.reads.bgzf import in_order
from tremula.stats.kernel import Array, bare_kernel

BUCKETS = 1024
RUN = 2**18  # rows that are held in memory
PART = 2**15  # rows that are worked on at once, unless one bucket has more
_Result = TypeVar("_Result")


class Spool:
    """Rows of one structured type, made of whole 8-byte words."""

    def __init__(self, file: IO[bytes], dtype: np.dtype[np.void]) -> None:
        self._file, self._dtype = file, dtype
        self._waiting: list[tuple[Array, Array]] = []
        self._held = self._written = 0
        self._edges: list[Array] = []  # for each run on disk, the row at which each bucket starts

    def add(self, rows: Array, keys: Array) -> None:
        """Rows with equal `keys`, which must be well mixed in their lowest bits, will come back together."""
        buckets = (keys & (BUCKETS - 1)).astype(np.int16, copy=False)
        self._waiting.append((rows.view(np.int64).reshape(len(rows), self._dtype.itemsize // 8), buckets))
        self._held += len(rows)
        if self._held >= RUN:
            self._write()

    def map(self, function: Callable[[Array], _Result], threads: int) -> Iterator[_Result]:
        """Call `function` on parts that each hold whole buckets. Within one, rows keep their order."""
        self._write()
        with ThreadPoolExecutor(threads) as pool:
            yield from in_order(function, self._parts(), pool, threads)

    def _write(self) -> None:
        edges = np.zeros(BUCKETS + 1, np.int64)
        for _, buckets in self._waiting:
            edges[1:] += np.bincount(buckets, minlength=BUCKETS)
        edges = np.cumsum(edges)
        self._edges.append(self._written + edges)
        run = np.empty((self._held, self._dtype.itemsize // 8), np.int64)
        for words, buckets in self._waiting:
            _scatter(words, buckets, edges, run)
        self._file.write(run.data)
        self._waiting, self._held, self._written = [], 0, self._written + len(run)

    def _parts(self) -> Iterator[Array]:
        edges = np.array(self._edges)
        before, first = (edges - edges[:, :1]).sum(axis=0).tolist(), 0
        for last in range(1, BUCKETS + 1):
            size = before[last] - before[first]
            if size >= PART or (size and last == BUCKETS):
                part, filled = np.empty(size, self._dtype), 0
                for start, stop in edges[:, [first, last]].tolist():
                    self._file.seek(start * self._dtype.itemsize)
                    self._file.readinto(part[filled : filled + stop - start].view(np.uint8))  # type: ignore[attr-defined]
                    filled += stop - start
                yield part
                first = last


@bare_kernel
def _scatter(words: Array, buckets: Array, places: Array, run: Array) -> None:
    for i in range(len(words)):
        for k in range(words.shape[1]):
            run[places[buckets[i]], k] = words[i, k]
        places[buckets[i]] += 1
