"""What the parents' reads show at each place of one reference, fold by fold."""

from collections.abc import Sequence
from functools import partial
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np

from tremula.reads.hashing import mix
from tremula.reads.origin.collation import FOLDS, keys_of, shuffled
from tremula.reads.origin.differences import MARGIN, Reads, is_base
from tremula.reads.origin.library import Library
from tremula.reads.positions import merged
from tremula.reads.records import ALIGNED, ON_CONTIG, block
from tremula.reads.spool import Spool
from tremula.stats.kernel import Array, kernel

TOP_QUALITY = 35  # beyond it, errors are those of reverse transcription and alignment
# `size` is a stretch's length, a mismatch's base or a gap's length. `group` is the parent times `FOLDS` plus the fold.
_PIECE = np.dtype(
    [("place", np.int64), ("size", np.int32)] + [(name, np.uint8) for name in ("kind", "group", "quality", "reference")]
)
_BASES, _UNBROKEN, _MISMATCH, _GAP = range(4)
_WINDOW = 12  # bits of a place
_RARE = 0.1  # the share of a parent's reads below which an allele is an error
_ENOUGH, _DEEP = 3, 12


class Pileup(NamedTuple):
    """Sites at which some parent may differ from the reference.

    Attributes
    ----------
    reference, other
        The reference's base and the commonest other one. For a gap, 0 and its length.
    reads
        By site, parent and fold: reads with the reference's allele, reads with the other, and their summed quality.
    shared
        Whether both parents have enough reads at a site to learn rates from.
    shared_bases
        How many places there are like that.
    errors
        By parent: stray mismatches, and the bases that they were found among.
    covered
        The start, end, parent and fold of stretches that have reads.
    """

    places: Array
    reference: Array
    other: Array
    reads: Array
    shared: Array
    shared_bases: Array
    errors: Array
    covered: Array


def pile_up(parents: Sequence[Library], side: int, seed: int) -> Pileup:
    def cut(parent: int, reads: Reads) -> tuple[Array, Array]:
        groups = parent * FOLDS + shuffled(keys_of(reads.data, reads.records), seed) % FOLDS
        windows = (reads.records["length"] >> _WINDOW) + 2 * reads.records["operations"]
        room = 2 * int(windows.sum()) + len(reads.differences)
        return _pieces(reads, groups, np.zeros(room, _PIECE))

    with TemporaryFile() as file:
        spool = Spool(file, _PIECE)
        for parent, library in enumerate(parents):
            for pieces, keys in library.map(side, partial(cut, parent)):
                spool.add(pieces, keys)
        parts = list(spool.map(_tally, parents[0].threads))
    joined = Pileup(*map(np.concatenate, zip(*parts, strict=True)))
    return joined._replace(shared_bases=joined.shared_bases.sum(), errors=joined.errors.sum(0))


def _depth(pieces: Array, places: Array) -> Array:
    starts, ends = np.sort(pieces["place"]), np.sort(pieces["place"] + pieces["size"])
    return np.asarray(np.searchsorted(starts, places, "right") - np.searchsorted(ends, places, "right"))


def _tally(pieces: Array) -> Pileup:
    kinds = np.minimum(pieces["kind"], _MISMATCH).astype(int) * 2 * FOLDS + pieces["group"]
    order = np.argsort(kinds.astype(np.uint8), kind="stable")
    *stretches, events = np.split(pieces.take(order), np.searchsorted(kinds[order], np.arange(1, 4 * FOLDS + 1)))
    sites, site = np.unique(2 * events["place"] + (events["kind"] == _GAP), return_inverse=True)
    places, is_gap = sites >> 1, sites & 1 == 1

    # The other allele is the one with the highest summed quality.
    alleles, allele = np.unique(site << 8 | events["size"] + 128, return_inverse=True)
    ranked = alleles[np.lexsort([np.bincount(allele, events["quality"]), alleles >> 8])]
    other = (ranked[np.diff(ranked >> 8, append=-1) != 0] & 255) - 128
    reference = np.zeros(len(sites), np.int8)
    reference[site] = events["reference"]

    def by_group(weights: Array | None) -> Array:
        return np.bincount(site * 2 * FOLDS + events["group"], weights, len(sites) * 2 * FOLDS).reshape(-1, 2, FOLDS)

    depth = np.zeros((len(sites), 2 * FOLDS))
    for group in range(2 * FOLDS):
        depth[~is_gap, group] = _depth(stretches[group], places[~is_gap])
        depth[is_gap, group] = _depth(stretches[2 * FOLDS + group], places[is_gap])
    differing, is_other = by_group(None), events["size"] == other[site]
    matching = depth.reshape(-1, 2, FOLDS) - differing * ~is_gap[:, None, None]
    reads = np.stack([matching, by_group(is_other), by_group(is_other * events["quality"])], axis=3)
    total = (matching + differing).sum(2)
    kept = (reads[..., 1].sum(2) > _RARE * total).any(1)

    parents = [np.concatenate(stretches[first : first + FOLDS]) for first in (0, FOLDS)]
    cuts = np.sort(np.concatenate([x for each in parents for x in (each["place"], each["place"] + each["size"])]))
    deep, lengths = np.array([_depth(each, cuts[:-1]) for each in parents]), np.diff(cuts)
    stray = (differing.sum(2) * (total >= _DEEP))[~kept & ~is_gap].sum(0)
    covered = []
    for group, each in enumerate(stretches[: 2 * FOLDS]):
        union = merged(np.column_stack([each["place"], each["place"] + each["size"]]))
        covered.append(np.column_stack([union, np.tile(divmod(group, FOLDS), (len(union), 1))]))
    return Pileup(
        places[kept],
        reference[kept],
        other[kept].astype(np.int8),
        reads[kept].astype(np.float32),
        total[kept].min(1) >= _ENOUGH,
        np.array([lengths[deep.min(0) >= _ENOUGH].sum()]),
        np.column_stack([stray, (deep * (deep >= _DEEP)) @ lengths])[None],
        np.concatenate(covered),
    )


@kernel
def _pieces(reads: Reads, groups: Array, pieces: Array) -> tuple[Array, Array]:
    """Stretches are cut at the edges of windows, so that all that bears on a place has one key."""
    data, records, _, places, differences, firsts = reads
    size = 0
    for i in range(len(records)):
        place, first, k = places[i], size, 0
        while places[i] >= 0 and k < records[i].operations:
            kind, span, k = block(data, records[i].cigar_at, k, records[i].operations)
            if ALIGNED >> kind & 1:
                for what in (_BASES, _UNBROKEN):
                    start, end = place + what * MARGIN, place + span - what * MARGIN
                    while start < end:
                        stop = min(end, (start >> _WINDOW) + 1 << _WINDOW)
                        pieces[size].place, pieces[size].size, pieces[size].kind = start, stop - start, what
                        start, size = stop, size + 1
            place += span * (ON_CONTIG >> kind & 1)
        for d in range(firsts[i], firsts[i + 1]):
            found, piece = differences[d], pieces[size]
            piece.place, piece.kind, piece.reference = found.place, _GAP if found.gap else _MISMATCH, found.reference
            piece.size = min(max(found.gap, -127), 127) if found.gap else found.read
            piece.quality = min(found.quality, TOP_QUALITY) if found.gap or is_base(found.read) else 0
            size += 1
        for k in range(first, size):
            pieces[k].group = groups[i]
    keys = np.empty(size, np.int64)
    for k in range(size):
        keys[k] = mix(pieces[k].place >> _WINDOW)
    return pieces[:size], keys
