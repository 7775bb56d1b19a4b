"""A read's alignments to both haplotypes, and what they say together."""

from pathlib import Path

import numpy as np

from tremula.errors import InputError
from tremula.reads import fates
from tremula.reads.genes import NONE, SEVERAL
from tremula.reads.hashing import table_size
from tremula.reads.molecules import VOTE
from tremula.reads.records import Batch, clips, integer_tag
from tremula.reads.screening import Screened, hash_read
from tremula.stats.kernel import Array, bare_kernel, kernel

TAGS = ("AS", "NM", "NH", "XS")  # after those of `screen`
# One alignment. `reported` is how many the aligner says that the read has, or 0 if it does not say.
# One that is `extra` begins in an insertion, and so counts for neither allele.
HIT = np.dtype(
    [(name, np.int64) for name in ("read", "cell", "molecule")]
    + [(name, np.int32) for name in ("gene", "score", "reported")]
    + [("clipped", np.uint8), ("haplotype", np.int8), ("primary", np.bool_), ("extra", np.bool_)]
)

_MISMATCH = 2  # the least that one costs; STAR's scores can differ by 1 for the length of an intron alone
_ENOUGH = 200  # reads, among which some would surely fit both haplotypes
_WEIGHT = 30  # a read's vote, as a base quality
_ABSENT = -(2**31)
_UNSET = -3


def list_hits(
    batch: Batch, screened: Screened, gene: Array, rows: Array, haplotypes: Array, extra: Array, min_mapq: int
) -> Array:
    """The `HIT`s of the records that count, and of the secondary ones. `gene` numbers copies of genes."""
    hits = np.empty(len(gene), HIT)
    return hits[: _list_hits(batch, screened, gene, rows, haplotypes, extra, min_mapq, hits)]


def check_ties(path: Path, account: Array, tied: bool) -> None:
    """Raise if many reads were counted, and none is known to fit in two places."""
    if account[fates.COUNTED] >= _ENOUGH and not (tied or account[fates.SECONDARY]):
        raise InputError(
            f"{path} has one alignment a read, and no NH or XS tag to say whether the other haplotype "
            "fits as well. Have the aligner report all best alignments."
        )


def resolve(hits: Array, telling: Array) -> tuple[Array, Array]:
    """The votes and the fates of the reads whose alignments are all among `hits`.

    A read counts if its best alignments are in one gene, and for an allele if they are on one haplotype of a gene
    that is `telling`.
    """
    votes, fate = np.zeros(len(hits), VOTE), np.empty(len(hits), np.uint8)
    voters, reads = _resolve(hits, telling, votes, fate)
    return votes[:voters], fate[:reads]


@bare_kernel
def _list_hits(
    batch: Batch,
    screened: Screened,
    gene: Array,
    rows: Array,
    haplotypes: Array,
    extra: Array,
    min_mapq: int,
    hits: Array,
) -> int:
    data, tags, found = batch.data, batch.tags, 0
    for i in range(len(gene)):
        if screened.fate[i] != fates.COUNTED and screened.fate[i] != fates.SECONDARY:
            continue
        record, hit = batch.records[i], hits[found]
        found += 1
        hit.read = hash_read(data, record.name_at, record.name_length, record.flag)
        hit.cell, hit.molecule, hit.primary = screened.cell[i], screened.molecule[i], screened.fate[i] == fates.COUNTED
        hit.gene, hit.haplotype = (rows[gene[i]], haplotypes[gene[i]]) if gene[i] >= 0 else (gene[i], gene[i])
        hit.score = integer_tag(data, tags[i, 3], -_MISMATCH * integer_tag(data, tags[i, 4], 0))
        runner_up = integer_tag(data, tags[i, 6], _ABSENT)
        if runner_up != _ABSENT:
            otherwise = 2 if hit.score - runner_up < _MISMATCH else 1
        else:
            otherwise = 2 if record.mapq < min_mapq else 0
        before, after, _, _ = clips(data, record.cigar_at, record.operations)
        hit.reported, hit.clipped, hit.extra = (
            integer_tag(data, tags[i, 5], otherwise),
            min(before + after, 255),
            extra[i],
        )
    return found


@kernel
def rank(hits: Array) -> tuple[Array, Array, Array]:
    """For each hit, its read's first hit; for each of those, the read's hits; and whether a hit is among the best."""
    size = len(hits)
    slots = np.full(table_size(size), -1, np.int32)
    first, best, seen = np.empty(size, np.int32), np.arange(size), np.zeros(size, np.int32)
    for i in range(size):
        at = hits[i].read >> 20 & (len(slots) - 1)
        while slots[at] >= 0 and hits[slots[at]].read != hits[i].read:
            at = (at + 1) & (len(slots) - 1)
        if slots[at] < 0:
            slots[at] = i
        first[i] = read = slots[at]
        seen[read] += 1
        if (hits[i].score, hits[best[read]].clipped) > (hits[best[read]].score, hits[i].clipped):
            best[read] = i
    tied = np.empty(size, np.bool_)
    for i in range(size):
        leader = hits[best[first[i]]]
        behind = leader.score - hits[i].score
        # A mismatch at a read's last base is clipped, and so costs only 1.
        tied[i] = behind < _MISMATCH and not (behind > 0 and hits[i].clipped > leader.clipped)
    return first, seen, tied


@kernel
def _resolve(hits: Array, telling: Array, votes: Array, fate: Array) -> tuple[int, int]:
    size, (first, seen, tied) = len(hits), rank(hits)
    gene, fitting = np.full(size, _UNSET, np.int32), np.zeros(size, np.int8)
    for i in range(size):
        if tied[i]:
            hit, read = hits[i], first[i]
            gene[read] = SEVERAL if gene[read] != _UNSET and gene[read] != hit.gene else hit.gene
            fitting[read] |= 3 if hit.extra else 1 << max(hit.haplotype, 0)

    voters = reads = 0
    for i in range(size):
        hit, read = hits[i], first[i]
        if not hit.primary:
            continue
        unseen = hit.reported > seen[read]  # alignments that the file leaves out may be as good
        if gene[read] == NONE:
            fate[reads] = fates.NO_GENE
        elif gene[read] == SEVERAL or (unseen and hit.reported > 2):
            fate[reads] = fates.SEVERAL_GENES
        else:
            sides = 0 if unseen or not telling[gene[read]] else fitting[read]
            vote = votes[voters]
            vote.cell, vote.molecule, vote.column = hit.cell, hit.molecule, gene[read]
            vote.a1, vote.a2 = _WEIGHT * (sides == 1), _WEIGHT * (sides == 2)
            fate[reads] = fates.ALLELIC if vote.a1 or vote.a2 else fates.COUNTED
            voters += 1
        reads += 1
    return voters, reads
