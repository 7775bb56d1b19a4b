"""From reads to molecules, each with one vote."""

import numpy as np

from tremula.reads.hashing import mix, table_size
from tremula.reads.spool import BUCKETS
from tremula.stats.kernel import Array, bare_kernel, kernel

# One read in one column: the summed quality of its bases for each allele. `molecule` is a packed UMI or a hash.
# `block` is 0, or else numbers a set of variants whose phase is known only among themselves.
VOTE = np.dtype(
    [("cell", np.int64), ("molecule", np.int64)] + [(name, np.int32) for name in ("column", "block", "a1", "a2")]
)
# The molecules of one cell, column and block. Those whose reads disagree are `outvoted` or `undecided`.
TALLY = np.dtype(
    [("cell", np.int64)]
    + [(name, np.int32) for name in ("column", "block", "total", "a1", "a2", "outvoted", "undecided", "merged")]
)

_HALF = 0x3333333333333333  # every other base of a packed UMI
_LEAD = 10  # Phred points by which an allele must lead the other, besides having half as much support again


@kernel
def buckets_of(votes: Array, spread: int) -> Array:
    """A bucket for each cell and column, or ``spread + 1`` of them where one alone could outgrow memory."""
    buckets = np.empty(len(votes), np.int16)
    for i in range(len(votes)):
        vote = votes[i]
        buckets[i] = (mix(vote.cell ^ vote.column) ^ vote.molecule & spread) & (BUCKETS - 1)
    return buckets


def tally(votes: Array, merge_umis: bool) -> Array:
    """Count the molecules among `votes`, which must hold every read of each, and which are overwritten."""
    slots, reads = np.full(table_size(len(votes)), -1, np.int32), np.zeros(len(votes), np.int64)
    molecules = votes[: _join_reads(votes, slots, reads)]
    if merge_umis:
        _merge_umis(molecules, slots, reads)
    slots.fill(-1)
    tallies = np.zeros(len(molecules), TALLY)
    return tallies[: _count(molecules, reads, slots, tallies)]


def label(votes: Array, merge_umis: bool) -> Array:
    """A number below ``len(votes)`` for each vote, shared by those of one molecule."""
    slots, reads = np.full(table_size(len(votes)), -1, np.int32), np.zeros(len(votes), np.int64)
    molecules = votes.copy()
    molecules = molecules[: _join_reads(molecules, slots, reads)]
    own = _find(votes, molecules, slots)
    return _merge_umis(molecules, slots, reads)[own] if merge_umis else own


@kernel
def _find(votes: Array, molecules: Array, slots: Array) -> Array:
    own = np.empty(len(votes), np.int64)
    for i in range(len(votes)):
        vote = votes[i]
        own[i] = slots[_slot(molecules, slots, vote.cell, vote.column, vote.block, vote.molecule)]
    return own


@bare_kernel
def _slot(votes: Array, slots: Array, cell: int, column: int, block: int, molecule: int) -> int:
    """The slot that points to this molecule, or the empty one that would."""
    at = mix(mix(molecule) ^ cell ^ column << 32 ^ block) & (len(slots) - 1)
    while slots[at] >= 0:
        other = votes[slots[at]]
        if other.molecule == molecule and other.cell == cell and other.column == column and other.block == block:
            break
        at = (at + 1) & (len(slots) - 1)
    return at


@bare_kernel
def _join_reads(votes: Array, slots: Array, reads: Array) -> int:
    found = 0
    for i in range(len(votes)):
        vote = votes[i]
        at = _slot(votes, slots, vote.cell, vote.column, vote.block, vote.molecule)
        if slots[at] < 0:
            slots[at], votes[found] = found, vote
            found += 1
        else:
            votes[slots[at]].a1 += vote.a1
            votes[slots[at]].a2 += vote.a2
        reads[slots[at]] += 1
    return found


@bare_kernel
def _hash_half(vote: Array, mask: int) -> int:
    return mix(mix(vote["molecule"] & mask ^ mask) ^ vote["cell"] ^ vote["column"] << 32 ^ vote["block"])


@kernel
def _merge_umis(molecules: Array, slots: Array, reads: Array) -> Array:
    """The directional rule of UMI-tools: a UMI with n reads joins a neighbour with at least 2n - 1.

    Return the molecule that each ends up in.
    """
    # Neighbours agree in the half of the UMI where they do not differ. Most molecules share neither half with any.
    parent, sharing = np.arange(len(molecules)), np.zeros(16 * len(slots), np.uint8)
    for this in molecules:
        for mask in (_HALF, ~_HALF):
            at = _hash_half(this, mask) & (len(sharing) - 1)
            sharing[at] = min(sharing[at] + 1, 2)
    for i in range(len(molecules)):
        this, shift, open_bits = molecules[i], 0, 0
        for mask in (_HALF, ~_HALF):
            open_bits |= ~mask * (sharing[_hash_half(this, mask) & (len(sharing) - 1)] > 1)
        while open_bits and this.molecule >> shift > 1:  # a packed UMI has a leading 1; a hashed one is negative
            for change in range(1, 4 * (open_bits >> shift & 1)):
                j = slots[_slot(molecules, slots, this.cell, this.column, this.block, this.molecule ^ change << shift)]
                if j >= 0 and reads[j] >= 2 * reads[i] - 1:
                    best = parent[i]
                    if (reads[j], molecules[j].molecule) > (reads[best], molecules[best].molecule):
                        parent[i] = j
            shift += 2
    for i in range(len(molecules)):
        root = i
        while parent[root] != root:
            root = parent[root]
        if root != i:
            molecules[root].a1 += molecules[i].a1
            molecules[root].a2 += molecules[i].a2
            reads[i], parent[i] = 0, root
    return parent


@bare_kernel
def _count(molecules: Array, reads: Array, slots: Array, tallies: Array) -> int:
    found = 0
    for i in range(len(molecules)):
        this = molecules[i]
        at = mix(this.cell ^ this.column << 32 ^ this.block) & (len(slots) - 1)
        while slots[at] >= 0:
            entry = tallies[slots[at]]
            if entry.cell == this.cell and entry.column == this.column and entry.block == this.block:
                break
            at = (at + 1) & (len(slots) - 1)
        if slots[at] < 0:
            slots[at] = found
            found += 1
        entry = tallies[slots[at]]
        entry.cell, entry.column, entry.block = this.cell, this.column, this.block
        if reads[i] == 0:
            entry.merged += 1
            continue
        entry.total += 1
        most, least = max(this.a1, this.a2), min(this.a1, this.a2)
        if least and (most - least < _LEAD or 2 * most < 3 * least):
            entry.undecided += 1
        else:
            entry.a1 += this.a1 > this.a2
            entry.a2 += this.a2 > this.a1
            entry.outvoted += least > 0
    return found
