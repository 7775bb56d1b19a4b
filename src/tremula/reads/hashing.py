"""Names as 64-bit numbers. Two of a billion names in one gene and cell would be needed for a likely collision."""

import numpy as np

from tremula.reads.records import byte, uint64
from tremula.stats.kernel import Array, bare_kernel


@bare_kernel
def mix(value: int) -> int:
    """The finalizer of SplitMix64: one to one, and every bit depends on all."""
    x = np.uint64(value)
    x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64(x ^ x >> np.uint64(31))  # type: ignore[return-value]


@bare_kernel
def hash_text(data: Array, start: int, stop: int) -> int:
    """A negative number, so that it is never taken for an empty slot or for packed bases."""
    value = mix(stop - start)
    while start + 8 <= stop:
        value = mix(value ^ uint64(data, start))
        start += 8
    tail = 0
    for at in range(start, stop):
        tail = tail << 8 | byte(data, at)
    return mix(value ^ tail) | -(1 << 63)


@bare_kernel
def table_size(entries: int) -> int:
    """A power of two that leaves at least half of the slots empty."""
    size = 16
    while size < 2 * entries:
        size *= 2
    return size
