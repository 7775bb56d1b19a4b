"""One axis through all contigs, and quick search along it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tremula.errors import InputError
from tremula.genome.contigs import plain_name
from tremula.reads.bam import Alignments
from tremula.stats.kernel import Array, bare_kernel

_SHIFT = 10
_SPACER = 2**10  # between contigs, so that nothing near the end of one is near the start of the next


class Axis:
    """Where each contig starts."""

    def __init__(self, lengths: Mapping[str, int]) -> None:
        self.lengths = dict(lengths)
        edges = np.cumsum([_SPACER, *(length + _SPACER for length in lengths.values())]).tolist()
        self.starts: dict[str, int] = dict(zip(lengths, edges, strict=False))
        self.size: int = edges[-1]
        self._spellings = {plain_name(name): name for name in lengths}

    def name_of(self, contig: str) -> str:
        """The axis's spelling of a contig, if it has one."""
        return contig if contig in self.starts else self._spellings.get(plain_name(contig), contig)

    def starts_in(self, alignments: Alignments) -> Array:
        """The start of each of a file's contigs."""
        if odd := [name for name, length in alignments.header.contigs.items() if self.lengths.get(name) != length]:
            raise InputError(
                f"{alignments.path} was aligned to another genome than the largest file: see its contig {odd[0]!r}. "
                "Count them apart."
            )
        return np.array([self.starts[name] for name in alignments.header.contigs], np.int64)

    def locate(self, places: Array) -> tuple[Array, Array]:
        """The contig and the 0-based position of places on the axis."""
        starts = np.array(list(self.starts.values()))
        contig = np.searchsorted(starts, places, "right") - 1
        return np.array(list(self.starts), object)[contig], places - starts[contig]

    def index(self, positions: Array) -> "Positions":
        """Prepare sorted positions for `first_from`."""
        firsts = np.searchsorted(positions, np.arange(0, self.size + 1, 1 << _SHIFT))
        return Positions(np.append(positions.astype(np.int64, copy=False), np.iinfo(np.int64).max), firsts)


class Positions(NamedTuple):
    """Sorted positions, then one beyond all; and the first of them in each stretch of the axis."""

    at: Array
    firsts: Array


@bare_kernel
def first_from(at: Array, firsts: Array, position: int) -> int:
    """The number of the first position that is not before the given one."""
    k: int = firsts[min(max(position, 0) >> _SHIFT, len(firsts) - 1)]
    while at[k] < position:
        k += 1
    return k


def covered(positions: Array, starts: Array, ends: Array) -> Array:
    """Whether each position lies in any of some intervals, which may overlap."""
    return np.searchsorted(np.sort(starts), positions, "right") > np.searchsorted(np.sort(ends), positions, "right")


def merged(stretches: Array) -> Array:
    """The union of stretches, as rows of start and end."""
    starts, ends = np.sort(stretches[:, 0]), np.sort(stretches[:, 1])
    apart = starts[1:] > ends[:-1]
    return np.column_stack([np.append(starts[:1], starts[1:][apart]), np.append(ends[:-1][apart], ends[-1:])])
