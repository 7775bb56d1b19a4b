"""BAM records as columns, laid out as in section 4.2 of the SAM specification.

Compiled code checks no bounds, so `walk` checks every length. Other kernels may then trust a `Batch`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from tremula.reads.bgzf import Damage
from tremula.stats.kernel import Array, bare_kernel

PAIRED, UNMAPPED, REVERSE, SECOND_MATE = 0x1, 0x4, 0x10, 0x80
SECONDARY, FAILED, DUPLICATE, SUPPLEMENTARY = 0x100, 0x200, 0x400, 0x800
_OF_PAIRS = 0xEA  # flags that mean nothing without PAIRED, and are then cleared
MATCH, INSERTION, DELETION, SKIP, SOFT_CLIP, HARD_CLIP, PADDING = range(7)
# Sets of CIGAR operations, as bits: M = X; then with I S; then with D N.
ALIGNED, ON_READ, ON_CONTIG = 0b110000001, 0b110010011, 0b110001101
BASES = "=ACMGRSVTWYHKDBN"

# Positions are 0-based, and `end` is exclusive. The fields that end in `_at` are offsets into the batch's bytes.
RECORD = np.dtype(
    [(name, np.int64) for name in ("end", "name_at", "cigar_at", "bases_at", "qualities_at", "tags_at", "stop_at")]
    + [(name, np.int32) for name in ("contig", "start", "mate_contig", "mate_start", "insert", "length", "operations")]
    + [("flag", np.uint16), ("mapq", np.uint8), ("name_length", np.uint8)]
)

_FIXED = 32  # bytes of a record between its size and its name
_LARGEST_RECORD = 2**29
_ONES = 0x0101010101010101
_TEXT, _HEX, _ARRAY, _UINT8, _UINT32, _INT8, _INT16, _INT32 = b"ZHBCIcsi"
_LONG_CIGAR = int.from_bytes(b"CG", "little")
_WIDTHS = np.zeros(256, np.int64)
_WIDTHS[list(b"AcCsSiIfd")] = 1, 1, 1, 2, 2, 4, 4, 4, 8
_INTEGERS = np.isin(np.arange(256), list(b"cCsSiI"))
_FAULTS = (
    "",
    "a record's fields do not fit its length",
    "a record lies on a contig that the header does not list",
    "a record has a malformed tag",
    "a record's CIGAR does not fit its sequence",
)


class Batch(NamedTuple):
    """Consecutive records.

    Attributes
    ----------
    data
        Their bytes.
    records
        One `RECORD` each.
    tags
        Records by the tags asked for: the offset of the tag's type, which its value follows, or -1.
    seen
        For each two-byte name, whether a record has that tag.
    """

    data: Array
    records: Array
    tags: Array
    seen: Array

    def text(self, at: int) -> str:
        """The name or the text value that starts at an offset."""
        return self.data[at : text_end(self.data, at, len(self.data))].tobytes().decode(errors="replace")

    def tag_names(self) -> list[str]:
        """Every tag that some record has."""
        return [int(name).to_bytes(2, "little").decode(errors="replace") for name in np.flatnonzero(self.seen)]


def boundaries(data: Array) -> Array:
    """Where each whole record starts, and then where the last one ends."""
    edges = np.empty(len(data) // (4 + _FIXED) + 1, np.int64)
    if (found := _boundaries(data, edges)) < 0:
        raise Damage("a record has an impossible length")
    return edges[: found + 1]


def walk(data: Array, edges: Array, contigs: int, tags: Sequence[str]) -> Batch:
    """Check the records between `edges`, and find their fields."""
    slots = np.full(2**16, -1, np.int8)
    slots[[int.from_bytes(tag.encode(), "little") for tag in tags]] = range(len(tags))
    size = len(edges) - 1
    batch = Batch(data, np.empty(size, RECORD), np.full((size, len(tags)), -1, np.int64), np.zeros(len(slots), bool))
    if fault := _walk(data, edges, contigs, slots, batch.records, batch.tags, batch.seen):
        raise Damage(_FAULTS[fault])
    return batch


@bare_kernel
def byte(data: Array, at: int) -> int:
    # An unsigned index spares the test for a negative one, and lets the compiler fuse neighbouring loads.
    return np.int64(data[np.uint64(at)])  # type: ignore[return-value]


@bare_kernel
def uint16(data: Array, at: int) -> int:
    return byte(data, at) | byte(data, at + 1) << 8


@bare_kernel
def uint32(data: Array, at: int) -> int:
    return uint16(data, at) | uint16(data, at + 2) << 16


@bare_kernel
def uint64(data: Array, at: int) -> int:
    return uint32(data, at) | uint32(data, at + 4) << 32


@bare_kernel
def _signed(value: int, bits: int) -> int:
    return value - (value >> (bits - 1) << bits)


@bare_kernel
def operation(data: Array, cigar_at: int, k: int) -> tuple[int, int]:
    """The kind and length of a CIGAR's operation."""
    word = uint32(data, cigar_at + 4 * k)
    return word & 15, word >> 4


@bare_kernel
def block(data: Array, cigar_at: int, k: int, operations: int) -> tuple[int, int, int]:
    """As `operation`, but a run of M, = and X is one `MATCH`. Also the next operation's number; -1 follows the last."""
    if k >= operations:
        return -1, 0, k
    kind, span = operation(data, cigar_at, k)
    k += 1
    while ALIGNED >> kind & 1 and k < operations:
        following, more = operation(data, cigar_at, k)
        if not ALIGNED >> following & 1 and following != PADDING:
            break
        span, k = span + more * (following != PADDING), k + 1
    return MATCH if ALIGNED >> kind & 1 else kind, span, k


@bare_kernel
def clips(data: Array, cigar_at: int, operations: int) -> tuple[int, int, int, int]:
    """Bases clipped on the left, on the right, and hard on the left; and the read's whole length."""
    before = after = hidden = used = 0
    for k in range(operations):
        kind, span = operation(data, cigar_at, k)
        if kind in (SOFT_CLIP, HARD_CLIP):
            before, after = (before, after + span) if used else (before + span, after)
            hidden += span * (kind == HARD_CLIP and not used)
        else:
            used += span * (ON_READ >> kind & 1)
    return before, after, hidden, before + used + after


@bare_kernel
def base(data: Array, bases_at: int, k: int) -> int:
    """A read's base, as its place in `BASES`."""
    return byte(data, bases_at + (k >> 1)) >> (4 - 4 * (k & 1)) & 15


@bare_kernel
def integer_tag(data: Array, at: int, otherwise: int) -> int:
    """The value of a tag, if it is there and is an integer."""
    if at < 0 or not _INTEGERS[byte(data, at)]:
        return otherwise
    kind = byte(data, at)
    width = _WIDTHS[kind]
    value = byte(data, at + 1) if width == 1 else uint16(data, at + 1) if width == 2 else uint32(data, at + 1)
    return _signed(value, 8 * width) if kind in (_INT8, _INT16, _INT32) else value


@bare_kernel
def text_tag(data: Array, at: int) -> tuple[int, int]:
    """Where the value of a tag starts and stops. It is empty unless the tag is there and is text."""
    if at < 0 or byte(data, at) != _TEXT:
        return 0, 0
    return at + 1, text_end(data, at + 1, len(data))


@bare_kernel
def _nuls(word: int) -> int:
    """0 if none of a word's eight bytes is NUL. Otherwise the lowest bit that is set lies in the first that is."""
    x, ones = np.uint64(word), np.uint64(_ONES)
    return np.int64((x - ones) & ~x & ones << np.uint64(7))  # type: ignore[return-value]


@bare_kernel
def text_end(data: Array, at: int, stop: int) -> int:
    """The first NUL, or `stop`. Eight bytes are tested at once, for tags are most of a single-cell record."""
    nuls = 0
    while at + 8 <= stop:
        nuls = _nuls(uint64(data, at))
        if nuls:
            at += trailing_zeros(nuls) >> 3
            break
        at += 8
    while not nuls and at < stop and byte(data, at):
        at += 1
    return at


@bare_kernel
def _boundaries(data: Array, edges: Array) -> int:
    at = found = edges[0] = 0
    while at + 4 <= len(data):
        size = uint32(data, at)
        if not _FIXED <= size <= _LARGEST_RECORD:
            return -1
        at += 4 + size
        if at > len(data):
            break
        found += 1
        edges[found] = at
    return found


@bare_kernel
def _walk(data: Array, edges: Array, contigs: int, slots: Array, records: Array, tags: Array, seen: Array) -> int:
    for i in range(len(records)):
        at, stop, record = edges[i] + 4, edges[i + 1], records[i]
        name_length, operations, length = byte(data, at + 8), uint16(data, at + 12), uint32(data, at + 16)
        cigar_at = at + _FIXED + name_length
        bases_at = cigar_at + 4 * operations
        tags_at = bases_at + (length + 1) // 2 + length
        if tags_at > stop or name_length == 0 or byte(data, cigar_at - 1):
            return 1
        record.contig, record.start = uint32(data, at), uint32(data, at + 4)
        record.mapq, record.flag = byte(data, at + 9), uint16(data, at + 14)
        if not record.flag & PAIRED:
            record.flag &= 0xFFFF - _OF_PAIRS
        record.mate_contig, record.mate_start = uint32(data, at + 20), uint32(data, at + 24)
        record.insert, record.length = uint32(data, at + 28), length
        record.name_at, record.name_length = at + _FIXED, name_length - 1
        record.bases_at, record.qualities_at = bases_at, tags_at - length
        record.tags_at, record.stop_at = tags_at, stop
        if not (-1 <= record.contig < contigs and -1 <= record.mate_contig < contigs and record.start >= -1):
            return 2

        all_clipped = operations > 0 and uint32(data, cigar_at) == length << 4 | SOFT_CLIP
        at = tags_at
        while at < stop:
            if at + 4 > stop:
                return 3
            name, kind, end = uint16(data, at), byte(data, at + 2), stop + 1
            if kind == _UINT8:  # the commonest; a branch that is predicted costs less than a look-up
                end = at + 4
            elif kind in (_TEXT, _HEX):
                end = text_end(data, at + 3, stop) + 1
            elif _WIDTHS[kind]:
                end = at + 3 + _WIDTHS[kind]
            elif kind == _ARRAY and at + 8 <= stop and _WIDTHS[byte(data, at + 3)]:
                end = at + 8 + _WIDTHS[byte(data, at + 3)] * uint32(data, at + 4)
            if end > stop:
                return 3
            seen[name], slot = True, byte(slots, name)
            if slot >= 0 and tags[i, slot] < 0:
                tags[i, slot] = at + 2
            if name == _LONG_CIGAR and all_clipped and uint16(data, at + 2) == _ARRAY | _UINT32 << 8:
                cigar_at, operations = at + 8, uint32(data, at + 4)
            at = end

        on_read = on_contig = 0
        for k in range(operations):
            kind, span = operation(data, cigar_at, k)
            if kind > 8:
                return 4
            on_read += span * (ON_READ >> kind & 1)
            on_contig += span * (ON_CONTIG >> kind & 1)
        if length and operations and on_read != length and not record.flag & UNMAPPED:
            return 4
        record.cigar_at, record.operations, record.end = cigar_at, operations, record.start + on_contig
    return 0
