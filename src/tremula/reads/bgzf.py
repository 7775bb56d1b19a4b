"""BGZF, the compression of BAM files: a series of small gzip members, which inflate independently."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from itertools import pairwise
from typing import IO, NamedTuple, TypeVar

import deflate
import numpy as np

from tremula.stats.kernel import Array, bare_kernel, kernel

MAGIC = b"\x1f\x8b\x08\x04"
LARGEST_BLOCK = 2**16
ROOM = 2**12  # for the start of a record that the last group cut short, so that the rest need not be copied
_HEADER, _FOOTER = 12, 8
_MAGIC_NUMBER, _SIZE_FIELD = (int.from_bytes(text, "little") for text in (MAGIC, b"BC\2\0"))
_FAULTS = (
    "",
    "a compressed block does not start where it should",
    "a compressed block does not give its size",
    "a compressed block has an impossible size",
)
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Damage(Exception):
    """The bytes break the format. The message completes the sentence "The file is damaged: ..."."""


def in_order(
    function: Callable[[_Item], _Result], items: Iterable[_Item], pool: Executor, ahead: int
) -> Iterator[_Result]:
    """``pool.map`` that takes only `ahead` items in advance, so that memory stays constant."""
    waiting: deque[Future[_Result]] = deque()
    for item in items:
        waiting.append(pool.submit(function, item))
        if len(waiting) > ahead:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


class Group(NamedTuple):
    """Consecutive blocks: their `edges` in `data`, and the `bounds` of their contents."""

    data: memoryview
    edges: list[int]
    bounds: list[int]


NO_BLOCKS = Group(memoryview(b""), [0], [0])


def groups(stream: IO[bytes], size: int) -> Iterator[Group]:
    """Whole blocks, in groups that inflate to about `size` bytes. The last block must be the empty one."""
    rest, ended = np.empty(0, np.uint8), False
    while True:
        data = np.empty(len(rest) + size, np.uint8)
        data[: len(rest)] = rest
        if not (more := stream.readinto(data[len(rest) :].data)):  # type: ignore[attr-defined]
            break
        data = data[: len(rest) + more]
        edges, bounds, fault = _find_blocks(data)
        if fault:
            raise Damage(_FAULTS[fault])
        rest, blocks = data[edges[-1] :], len(edges) - 1
        if blocks:
            ended, step = bounds[-1] == bounds[-2], math.ceil(blocks / max(round(bounds[-1] / size), 1))
            for first in range(0, blocks, step):
                yield Group(data.data, *(x[first : first + step + 1].tolist() for x in (edges, bounds)))
    if len(rest) or not ended:
        raise Damage("it ends before its end-of-file block")


def inflate(group: Group) -> Array:
    """`ROOM` spare bytes, and then the contents of blocks, each checked against its checksum."""
    data, edges, bounds = group
    contents = np.empty(ROOM + bounds[-1] - bounds[0], np.uint8)
    view, shift = contents.data, ROOM - bounds[0]
    try:
        for (start, stop), (first, last) in zip(pairwise(edges), pairwise(bounds), strict=True):
            view[first + shift : last + shift] = deflate.gzip_decompress(data[start:stop], LARGEST_BLOCK)
    except (deflate.DeflateError, ValueError) as error:
        raise Damage("a compressed block fails its checksum") from error
    return contents


@bare_kernel
def _number(data: Array, at: int, width: int) -> int:
    value = 0
    for k in range(width):
        value |= int(data[at + k]) << 8 * k
    return value


@kernel
def _find_blocks(data: Array) -> tuple[Array, Array, int]:
    """The edges of the whole blocks, those of their contents, and a place in `_FAULTS`."""
    edges, bounds, fault = [0], [0], 0
    while not fault and edges[-1] + _HEADER <= len(data):
        at = edges[-1]
        field, length = at + _HEADER, 0
        stop = field + _number(data, at + 10, 2)
        fault = int(_number(data, at, 4) != _MAGIC_NUMBER)
        if fault or stop > len(data):
            break
        while field + 6 <= stop and not length:
            if _number(data, field, 4) == _SIZE_FIELD:
                length = _number(data, field + 4, 2) + 1
            field += 4 + _number(data, field + 2, 2)
        fault = 2 * (length <= stop - at + _FOOTER)
        if fault or at + length > len(data):
            break
        inflated = _number(data, at + length - 4, 4)
        fault = 3 * (inflated > LARGEST_BLOCK)
        edges.append(at + length)
        bounds.append(bounds[-1] + inflated)
    return np.array(edges), np.array(bounds), fault
