"""The allele of an indel in a read that ends too near it for the aligner to have found it.

Counted from the read's long side, the first base at which the alleles differ is as good as a SNP, however the
aligner treated the end. Equally many reads of either allele are so placed.
"""

from typing import NamedTuple

import numpy as np

from tremula.reads import fates, records
from tremula.reads.positions import Positions, first_from
from tremula.reads.records import ON_CONTIG, ON_READ, Batch, base, block, byte
from tremula.reads.screening import Screened
from tremula.stats.kernel import Array, bare_kernel

# An indel with two alleles, in a repeat that has `span` bases in the genome and `shared` in the shorter allele.
# `shown` has the BAM codes of the first two bases beyond those: going right and left, for REF and ALT.
# Reads with `left` and `right` bases around the anchor are judged by their CIGAR instead.
INDEL = np.dtype(
    [("site", np.int32), ("change", np.int8)]
    + [(name, np.uint8) for name in ("span", "shared", "left", "right")]
    + [("shown", np.uint8, (2, 2, 2))]
)
SLACK = 4  # how far outside its repeat an aligner may put an indel; the anchors lie just beyond
_REACH = 64  # more than lies between two anchors
_CODES = np.zeros(256, np.uint8)
_CODES[list(b"ACGTacgt")] = 2 * [1, 2, 4, 8]


class IndelEnds(NamedTuple):
    """Each `INDEL`, and its left anchor on the axis."""

    anchors: Positions
    table: Array


@bare_kernel
def describe(
    indels: Array, genome: Array, firsts: Array, positions: Array, alts: Array, text: Array, offsets: Array
) -> None:
    """Fill `shared` and `shown`, given where each repeat starts, and the position and ALT of each in the VCF."""
    for s in range(len(indels)):
        indel, first, position = indels[s], firsts[s], positions[s]
        allele, stop = text[offsets[alts[s]] : offsets[alts[s] + 1]], first + indel.span
        indel.shared = shared = indel.span + min(indel.change, 0)
        for k in range(2):
            indel.shown[0, 0, k] = _CODES[genome[first + shared + k]]
            indel.shown[1, 0, k] = _CODES[genome[stop - 1 - shared - k]]
            for side, at in enumerate((first + shared + k, stop + indel.change - 1 - shared - k)):
                inside = position <= at < position + len(allele)
                letter = allele[at - position] if inside else genome[at if at < position else at - indel.change]
                indel.shown[side, 1, k] = _CODES[letter]


@bare_kernel
def _read_off(data: Array, record: Array, indel: Array, side: int, at: int) -> int:
    """0 if the bases from `at` outwards are REF's, 1 if ALT's, and else -1."""
    found, step, length = -1, 1 - 2 * side, int(record["length"])
    for allele in range(2 * (0 <= at < length)):
        fits = True
        for k in range(1 + (0 <= at + step < length)):
            fits &= base(data, int(record["bases_at"]), at + k * step) == indel["shown"][side, allele, k]
        found = allele if fits else found
    return found


@bare_kernel
def sight_ends(
    batch: Batch, screened: Screened, starts: Array, ends: IndelEnds, alleles: Array, least: int, out: Array
) -> int:
    """Fill `out` with sightings whose base has `least` quality. Return their number, or -1 if they do not fit."""
    data, (anchors, bins), found = batch.data, ends.anchors, 0
    for i in range(len(batch.records)):
        record = batch.records[i]
        if screened.fate[i] != fates.COUNTED:
            continue
        position, offset, clip = starts[record.contig] + record.start, 0, 0
        kind, span, k = block(data, record.cigar_at, 0, record.operations)
        while kind >= 0:
            after, right, k = block(data, record.cigar_at, k, record.operations)
            first, stop = position - clip, position + span + right * (after == records.SOFT_CLIP)
            s = first_from(anchors, bins, first - _REACH) if kind == records.MATCH else len(anchors) - 1
            while anchors[s] < stop:
                indel, anchor, s = ends.table[s], anchors[s], s + 1
                other, reach = anchor + 2 * SLACK + 1 + indel.span, SLACK + 1 + indel.shared
                here, there = offset + anchor - position, offset + other - position
                if record.length <= indel.left + indel.right + abs(indel.change):
                    continue
                if first <= anchor and here >= record.length - indel.right:
                    side, at = 0, here + reach
                elif first <= other < stop and there < indel.left + SLACK + reach:
                    side, at = 1, there - reach
                else:
                    continue
                which, pair = _read_off(data, record, indel, side, at), alleles[indel.site, screened.donor[i]]
                if which >= 0 and pair[0] != pair[1] and byte(data, record.qualities_at + at) >= least:
                    if found == len(out):
                        return -1
                    seen, found = out[found], found + 1
                    seen.record, seen.site, seen.allele = i, indel.site, pair[1] == which * indel.change
                    seen.quality = byte(data, record.qualities_at + at)
            position += span * (ON_CONTIG >> kind & 1)
            offset += span * (ON_READ >> kind & 1)
            clip, kind, span = span * (kind == records.SOFT_CLIP), after, right
    return found
