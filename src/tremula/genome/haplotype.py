"""A contig with its variants applied, and the chain that carries positions over to it."""

from typing import NamedTuple

import numpy as np

from tremula.genome.variants import Sites, Variants
from tremula.stats.kernel import Array, kernel

SUFFIXES = ("_a1", "_a2")
_LOWER_CASE = 0x20


class Chain(NamedTuple):
    """The stretches without indels that the reference and a haplotype share, and the length of each contig."""

    start: Array
    lifted_start: Array
    size: Array
    length: int
    lifted_length: int

    def lift(self, start: Array, end: Array) -> tuple[Array, Array]:
        """Each interval on the haplotype, from its first surviving base to its last; empty if none survives.

        Examples
        --------
        >>> deletion = Chain(np.array([0, 8]), np.array([0, 5]), np.array([5, 12]), 20, 17)
        >>> deletion.lift(np.array([2, 6]), np.array([10, 7]))
        (array([2, 5]), array([7, 5]))
        """
        first = self.before(start)
        return first, np.maximum(self.after(end), first)

    def before(self, position: Array) -> Array:
        """Where the first surviving base from `position` on begins."""
        block = np.minimum(np.searchsorted(self.start + self.size, position, "right"), len(self.size) - 1)
        return self._within(block, position)

    def after(self, position: Array) -> Array:
        """Where the last surviving base short of `position` ends."""
        return self._within(np.maximum(np.searchsorted(self.start, position) - 1, 0), position)

    def _within(self, block: Array, position: Array) -> Array:
        return np.asarray(self.lifted_start[block] + np.clip(position - self.start[block], 0, self.size[block]))

    def gaps(self) -> tuple[Array, Array]:
        """The starts and ends of the reference's stretches that the haplotype lacks."""
        start, end = (self.start + self.size)[:-1], self.start[1:]
        return start[end > start], end[end > start]

    def inverted(self) -> "Chain":
        """The way back to the reference."""
        return Chain(self.lifted_start, self.start, self.size, self.lifted_length, self.length)


def apply_variants(sequence: Array, variants: Variants, contig: str, haplotype: int) -> tuple[Array, Chain]:
    """A contig's letters on haplotype 0 or 1 of the first individual. Soft-masked stretches stay in lower case."""
    sites = variants.sites.get(contig)
    if sites is None or not (changed := (sites.alleles[:, 0, haplotype] != sites.ref)).any():
        origin = np.zeros(1, np.int64)
        return sequence, Chain(origin, origin, origin + len(sequence), len(sequence), len(sequence))
    position, ref, allele = sites.position[changed], sites.ref[changed], sites.alleles[:, 0, haplotype][changed]
    if (position + variants.lengths(ref)).max() > len(sequence):
        raise ValueError(f"A variant lies beyond the end of {contig}.")
    growth = variants.lengths(allele) - variants.lengths(ref)
    edited, blocks = np.empty(len(sequence) + growth.sum(), np.uint8), np.empty((np.sum(growth != 0) + 1, 3), np.int64)
    _apply(sequence, position, ref, allele, variants.text, variants.offsets, edited, blocks)
    start, lifted_start, size = blocks[blocks[:, 2] > 0].T.copy()
    return edited, Chain(start, lifted_start, size, len(sequence), len(edited))


@kernel
def _copy(source: Array, start: int, stop: int, target: Array, at: int) -> int:
    piece, place = source[start:stop], target[at:]
    for i in range(len(piece)):
        place[i] = piece[i]
    return at + len(piece)


@kernel
def _apply(
    sequence: Array, position: Array, ref: Array, allele: Array, text: Array, offsets: Array, out: Array, blocks: Array
) -> None:
    read = written = n = 0
    blocks[0, 0] = blocks[0, 1] = 0
    for i in range(len(position)):
        old, new = text[offsets[ref[i]] : offsets[ref[i] + 1]], text[offsets[allele[i]] : offsets[allele[i] + 1]]
        shared = int(position[i] < read)  # an indel's leading base, which the variant before it has dealt with
        written = _copy(sequence, read, position[i], out, written)
        for k in range(shared, len(new)):
            out[written] = new[k] | (sequence[position[i]] & _LOWER_CASE)
            written += 1
        read = position[i] + len(old)
        if len(old) != len(new):
            # The gap goes as far left as the alleles allow, but after the leading base.
            shorter, tail = min(len(old), len(new)), 0
            while tail < shorter - (old[0] == new[0]) and old[-1 - tail] == new[-1 - tail]:
                tail += 1
            blocks[n, 2] = position[i] + shorter - tail - blocks[n, 0]
            n += 1
            blocks[n, 0], blocks[n, 1] = read - tail, written - tail
    _copy(sequence, read, len(sequence), out, written)
    blocks[n, 2] = len(sequence) - blocks[n, 0]


def agrees(sequence: Array, sites: Sites, variants: Variants) -> Array:
    """Whether the contig has each site's REF at its position."""
    found = np.zeros(len(sites.position), bool)
    _agrees(sequence, sites.position, sites.ref, variants.text, variants.offsets, found)
    return found


@kernel
def _agrees(sequence: Array, position: Array, ref: Array, text: Array, offsets: Array, found: Array) -> None:
    for i in range(len(position)):
        start, length = offsets[ref[i]], offsets[ref[i] + 1] - offsets[ref[i]]
        if position[i] >= 0 and position[i] + length <= len(sequence):
            same = 0
            for k in range(length):
                same += sequence[position[i] + k] | _LOWER_CASE == text[start + k] | _LOWER_CASE
            found[i] = same == length
