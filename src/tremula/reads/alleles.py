"""Which allele a read shows at each variant that it covers.

An aligner clips or misplaces the end of a read more often when that end has the allele that the genome lacks.
Each rule here either undoes that, or leaves out the same reads of both alleles.
"""

from collections.abc import Callable

import numpy as np

from tremula.reads import fates, records
from tremula.reads.hashing import mix
from tremula.reads.indel_ends import SLACK, sight_ends
from tremula.reads.positions import first_from
from tremula.reads.records import ON_CONTIG, ON_READ, Batch, base, block, byte, operation
from tremula.reads.screening import Screened
from tremula.reads.sites import SiteMap
from tremula.stats.kernel import Array, bare_kernel

# What one record shows at one site: allele 0 (a1), 1 (a2) or `NEITHER`.
SIGHTING = np.dtype([(name, np.int32) for name in ("record", "site", "allele", "quality")])
NEITHER = 2

_OVERHANG = 8  # a shorter end beyond a splice junction is clipped if it has a mismatch
_RUN = 10  # how far a clip is believed beyond a variant that explains it
_ANCHOR = 10  # aligned bases that an indel needs on each side, short of a splice junction
_BEST = 40  # the quality of a base that has none, and the most that one base can weigh


def sight(batch: Batch, screened: Screened, starts: Array, sites: SiteMap, min_quality: int, read_clips: bool) -> Array:
    """The `SIGHTING`s of the records that count, in order. Those that touch a hazard become `BIASED` instead."""
    if len(sites.hazards.at) > 1:
        _mark_biased(batch, screened.fate, starts, *sites.hazards, sites.lost_in_pairs)
    found = _collected(_sight, batch, screened, starts, sites, min_quality, read_clips)
    if read_clips and len(sites.ends.table):
        more = _collected(sight_ends, batch, screened, starts, sites.ends, sites.alleles, min_quality)
        more["quality"] = more["quality"].clip(1, _BEST)
        found = np.concatenate([found, more])
        found = found.take(np.argsort(found["record"], kind="stable"))
    return found


def _collected(fill: Callable[..., int], batch: Batch, *arguments: object) -> Array:
    room = 2 * len(batch.records)
    while (found := fill(batch, *arguments, out := np.empty(room, SIGHTING))) < 0:
        room *= 4
    return out[:found]


@bare_kernel
def _mark_biased(batch: Batch, fate: Array, starts: Array, hazards: Array, bins: Array, in_pairs: bool) -> None:
    data = batch.data
    for i in range(len(fate)):
        record, touches = batch.records[i], False
        if fate[i] != fates.COUNTED:
            continue
        position = starts[record.contig] + record.start
        for k in range(record.operations):
            kind, span = operation(data, record.cigar_at, k)
            if kind != records.SKIP and kind != records.INSERTION and (ON_READ | ON_CONTIG) >> kind & 1:
                leading = kind == records.SOFT_CLIP and position == starts[record.contig] + record.start
                first = position - span * leading
                touches |= hazards[first_from(hazards, bins, first)] < first + span
            position += span * (ON_CONTIG >> kind & 1)
        if in_pairs and record.flag & records.PAIRED and record.mate_contig == record.contig:
            first = starts[record.contig] + record.mate_start
            touches |= hazards[first_from(hazards, bins, first)] < first + record.length
        if touches:
            fate[i] = fates.BIASED


@bare_kernel
def _explained(
    data: Array, bases_at: int, at: Array, table: Array, site: int, position: int, offset: int, step: int, clip: int
) -> int:
    """How many bases of a clip to read, going by `step` from `position` and `offset`. It must start at a SNP."""
    believed = 0
    while 0 <= site < len(table):
        distance = (at[site] - position) * step
        if distance >= clip or distance > believed + _RUN * (believed > 0) or table[site].bases == 0:
            break
        if not table[site].bases & base(data, bases_at, offset + distance * step):
            break
        believed, site = distance + 1, site + step
    return believed


@bare_kernel
def _net_change(data: Array, cigar_at: int, operations: int, position: int, first: int, last: int) -> int:
    """Bases inserted less bases deleted between two positions; absurd unless the read is aligned well beyond."""
    change, start = 0, position
    for k in range(operations):
        kind, span = operation(data, cigar_at, k)
        if kind == records.SKIP:
            if position > first:
                break
            start = position + span
        elif kind == records.INSERTION and first - SLACK <= position <= last + SLACK:
            change += span
        elif kind == records.DELETION and first - SLACK <= position + span and position <= last + SLACK:
            change -= span
        position += span * (ON_CONTIG >> kind & 1)
    return change if start + _ANCHOR <= first and last + _ANCHOR <= position else 2**31


@bare_kernel
def _sight(
    batch: Batch, screened: Screened, starts: Array, sites: SiteMap, min_quality: int, read_clips: bool, out: Array
) -> int:
    data, (at, bins), table, alleles, found = batch.data, sites.positions, sites.table, sites.alleles, 0
    for i in range(len(batch.records)):
        record, donor = batch.records[i], screened.donor[i]
        if screened.fate[i] != fates.COUNTED or record.length == 0:
            continue
        origin = starts[record.contig] + record.start
        if at[first_from(at, bins, origin - 1)] > origin + record.end - record.start:
            continue
        position, offset, before, left = origin, 0, -1, 0
        kind, span, k = block(data, record.cigar_at, 0, record.operations)
        while kind >= 0:
            after, right, k = block(data, record.cigar_at, k, record.operations)
            if kind == records.MATCH:
                first, stop = position, position + span
                if read_clips and before == records.SOFT_CLIP:
                    site = first_from(at, bins, first) - 1
                    first -= _explained(data, record.bases_at, at, table, site, first - 1, offset - 1, -1, left)
                if read_clips and after == records.SOFT_CLIP:
                    site = first_from(at, bins, stop)
                    stop += _explained(data, record.bases_at, at, table, site, stop, offset + span, 1, right)
                if (before == records.SKIP and record.length - offset < _OVERHANG) or (
                    after == records.SKIP and offset + span < _OVERHANG
                ):
                    stop = first
                site = first_from(at, bins, first) - 1
                while at[site + 1] < stop:
                    site += 1
                    this, here = table[site], offset + at[site] - position
                    a1, a2 = alleles[site, donor, 0], alleles[site, donor, 1]
                    if a1 == a2 or here < this.left or record.length - 1 - here < this.right:
                        continue
                    quality = min(byte(data, record.qualities_at + here), _BEST)
                    if quality < min_quality:
                        continue
                    if this.bases:
                        shown = base(data, record.bases_at, here)
                        shown = shown or this.ref  # "=" stands for the genome's base
                    else:
                        inner = at[site] + 1 + SLACK
                        shown = _net_change(data, record.cigar_at, record.operations, origin, inner, inner + this.span)
                        if shown == 2**31:
                            continue
                    if found == len(out):
                        return -1
                    out[found].record, out[found].site, out[found].quality = i, site, max(quality, 1)
                    out[found].allele = 0 if shown == a1 else 1 if shown == a2 else NEITHER
                    found += 1
            position += span * (ON_CONTIG >> kind & 1)
            offset += span * (ON_READ >> kind & 1)
            before, left, kind, span = kind, span, after, right
    return found


@bare_kernel
def cast_votes(
    sightings: Array, screened: Screened, gene: Array, blocks: Array, by_gene: bool, votes: Array, voters: Array
) -> int:
    """Fill `votes` and their records' numbers, and settle the fates. By gene, every read has a vote in block 0."""
    fate, found, s = screened.fate, 0, 0
    for i in range(len(fate)):
        if fate[i] < fates.COUNTED:
            continue
        whole = found
        if by_gene:
            votes[found].column = gene[i]
            found += 1
        elif fate[i] == fates.COUNTED and (s == len(sightings) or sightings[s].record != i):
            fate[i] = fates.NO_VARIANT
        while s < len(sightings) and sightings[s].record == i:
            seen = sightings[s]
            phase = blocks[seen.site, screened.donor[i]] if by_gene else 0
            vote = votes[whole if by_gene and phase == 0 else found]
            if phase or not by_gene:
                vote.column, vote.block = gene[i] if by_gene else seen.site, phase
                found += 1
            vote.a1 += seen.quality * (seen.allele == 0)
            vote.a2 += seen.quality * (seen.allele == 1)
            if seen.allele != NEITHER:
                fate[i] = fates.ALLELIC
            s += 1
        for k in range(whole, found):
            votes[k].cell, votes[k].molecule, voters[k] = screened.cell[i], screened.molecule[i], i
    return found


@bare_kernel
def add_depth(sightings: Array, screened: Screened, gene: Array, depth: Array, shown: Array) -> None:
    """Add to each site's and individual's `DEPTH`. `shown` counts only the first reads of each, so that a few
    deep sites cannot pass for a wrong genome build.
    """
    for seen in sightings:
        i = seen.record
        entry = depth[seen.site, screened.donor[i]]
        shown[seen.allele] += entry.reads[0] + entry.reads[1] + entry.reads[2] < 10
        entry.reads[seen.allele] += 1
        entry.molecules |= 1 << (mix(screened.cell[i] ^ screened.molecule[i]) & 31)
        entry.gene = max(entry.gene, gene[i])
