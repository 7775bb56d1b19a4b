"""Variants as the counter needs them: on one axis, each with the room that a read must leave around it."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tremula.errors import InputError
from tremula.genome.contigs import match_contigs
from tremula.genome.fasta import read_fasta
from tremula.genome.variants import Sites, Variants
from tremula.io.tables import read_rows
from tremula.io.vcf.scan import NO_PHASE
from tremula.reads.indel_ends import INDEL, SLACK, IndelEnds, describe
from tremula.reads.lookalikes import find_lookalikes, words_with
from tremula.reads.positions import Axis, Positions, covered
from tremula.stats.kernel import Array, kernel

# `bases` has the BAM codes of a SNP's alleles as bits, and is 0 for an indel, which may lie anywhere in the `span`
# bases that start `SLACK` + 1 after its position. A read counts only with `left` and `right` bases to spare.
SITE = np.dtype([(name, np.uint8) for name in ("bases", "ref", "span", "left", "right")])
_LABEL = np.dtype([("place", np.int64), ("ref", np.int32), ("alt", np.int32)])
LONGEST_INDEL = 10
_LONGEST_REPEAT = 16  # beyond this, polymerases slip too often to trust an indel
_SEED = 14  # bases that an aligner needs beyond an indel to find it, and two more for each of its own
_WINDOW = 100  # about a read's length
_UPPER = 0xDF


class SiteMap(NamedTuple):
    """The sites, and the `hazards`: positions over which one allele's reads are lost, maybe with their mates.

    `alleles` is sites by individuals by a1 and a2: a BAM code, or an indel's change in length. The two are equal
    where the site says nothing. `blocks` is 0 where the phase holds along the chromosome.
    """

    positions: Positions
    table: Array
    alleles: Array
    blocks: Array
    hazards: Positions
    lost_in_pairs: bool
    ends: IndelEnds


class Prepared(NamedTuple):
    """The map; each site's place on the axis in the VCF, and its REF and ALT; and the sites unused, by reason."""

    sites: SiteMap
    labels: Array
    unused: dict[str, int]


class Limits(NamedTuple):
    """Where sites are of use: intervals of the axis, as starts and ends. `crowd` variants in a read lose it.

    The ends of reads are read at indels only if there are `splices`: the sorted places at which exons start or end.
    """

    wanted: tuple[Array, Array] | None
    refused: dict[str, tuple[Array, Array]]
    indels: bool
    crowd: int
    lost_in_pairs: bool
    splices: Array | None


def prepare(variants: Variants, axis: Axis, fasta: Path | None, limits: Limits, threads: int) -> Prepared:
    """Lay out the variants, which must have the axis's contig names. It takes their sites away, to save memory."""
    total, ends = len(variants), {}
    unused, parts, hazards, words, wrong = Counter[str](), {}, [np.empty(0, np.int64)], [], 0
    for name, letters in _contigs(fasta, variants, axis):
        sites, start = variants.sites.pop(name), axis.starts[name]
        if letters is not None:
            shown = np.take(letters, sites.position, mode="clip") & _UPPER
            wrong += int(np.sum((shown != variants.text[variants.offsets[sites.ref]]) & (shown != ord("N"))))
        if sites.position[-1] >= axis.lengths[name]:
            raise InputError(
                f"{variants.source} has a variant at {name}:{sites.position[-1] + 1}, beyond the end of that contig "
                f"in the alignments ({axis.lengths[name]:,}). Use files made for the same genome build."
            )
        rows, parts[start], lost = _lay_out(sites, variants, letters, start, limits, unused)
        if letters is not None:
            hazards.append(lost)
            at, table, alleles, *_ = parts[start]
            others = np.bitwise_or.reduce(alleles, axis=(1, 2)).astype(np.uint8) & table["bases"] & ~table["ref"]
            ends[start] = _indel_ends(sites, variants, letters, start, rows, at, table, limits.splices)
            words.append(words_with(letters, sites.position[rows], others, start))
    if wrong > total / 10:
        raise InputError(
            f"At {wrong:,} of the {total:,} variants of {variants.source}, REF is not what {fasta} has. "
            "Use files made for the same genome build."
        )
    if unused.total() == total:
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in unused.most_common() if count)
        raise InputError(
            f"No variant of {variants.source} can tell the alleles apart ({reasons}). Check the genome build, and "
            "the samples: for a cross of inbred strains, give --parents."
        )
    if fasta:
        hazards.append(find_lookalikes(np.concatenate(words), fasta, axis, threads))
    indels, passed = [np.empty(0, INDEL)], 0
    for start in sorted(ends):
        ends[start]["site"] += passed
        indels.append(ends[start])
        passed += len(parts[start][0])
    columns = list(zip(*(parts.pop(start) for start in sorted(parts)), strict=True))
    at, table, alleles, blocks, labels = (np.concatenate(columns.pop(0)) for _ in range(5))
    dangers = axis.index(np.sort(np.concatenate(hazards)))
    joined = np.concatenate(indels)
    readable = IndelEnds(axis.index(at[joined["site"]]), joined)
    sites_map = SiteMap(axis.index(at), table, alleles, blocks, dangers, limits.lost_in_pairs, readable)
    return Prepared(sites_map, labels, {reason: int(count) for reason, count in unused.items() if count})


def read_regions(path: Path, axis: Axis) -> tuple[Array, Array]:
    """The starts and ends of a BED file's regions, on the axis."""
    rows = [row for row in read_rows(path) if row and not row[0].startswith(("#", "track", "browser"))]
    if not rows or not all(len(row) > 2 and row[1].isdecimal() and row[2].isdecimal() for row in rows):
        raise InputError(f"{path} is not a BED file. Each line needs a chromosome, a start and an end.")
    names = match_contigs([row[0] for row in rows], axis.starts, path.name, "the alignments")
    regions = [(names[row[0]], int(row[1]), int(row[2])) for row in rows if row[0] in names]
    ends = np.array([[axis.starts[name] + min(x, axis.lengths[name]) for x in span] for name, *span in regions])
    return ends.min(axis=1), ends.max(axis=1)


def _contigs(fasta: Path | None, variants: Variants, axis: Axis) -> Iterator[tuple[str, Array | None]]:
    """The contigs with variants, with their letters if there is a genome."""
    if fasta is None:
        yield from dict.fromkeys(variants.sites).items()
        return
    missing = set(variants.sites)
    for theirs, letters in read_fasta(fasta):
        if (name := axis.name_of(theirs)) in missing:
            if len(letters) != axis.lengths[name]:
                raise InputError(
                    f"{theirs} has {len(letters):,} bases in {fasta}, but {axis.lengths[name]:,} in the alignments. "
                    "Give the genome that the reads were aligned to."
                )
            missing.remove(name)
            yield name, letters
    if missing:
        raise InputError(f"{fasta} has no contig {min(missing)!r}. Give the genome that the reads were aligned to.")


def _lay_out(
    sites: Sites, variants: Variants, letters: Array | None, start: int, limits: Limits, unused: Counter[str]
) -> tuple[Array, tuple[Array, ...], Array]:
    """One contig: the rows kept, their columns for `prepare`, and the hazards."""
    table, alleles = np.zeros(len(sites.position), SITE), np.zeros(sites.alleles.shape, np.int8)
    at, differ, awkward = sites.position.astype(np.int64), np.zeros(len(table), bool), np.zeros(len(table), bool)
    genome = np.empty(0, np.uint8) if letters is None else letters
    breaks = _describe(sites, variants.text, variants.offsets, genome, at, table, alleles, differ, awkward)
    place, indel = start + sites.position.astype(np.int64), table["bases"] == 0

    hazards = [start + breaks]
    for first, second in sites.alleles.transpose(1, 2, 0) if letters is not None else ():
        own = place[first != second]
        crowded = np.flatnonzero(own[limits.crowd - 1 :] - own[: max(len(own) + 1 - limits.crowd, 0)] < _WINDOW)
        hazards.append(own[crowded + limits.crowd // 2])

    wanted = covered(place, *limits.wanted) if limits.wanted else np.ones(len(place), bool)
    reasons = {
        "outside the genes": ~wanted,
        **{reason: covered(place, *regions) for reason, regions in limits.refused.items()},
        "indels, which need --fasta" if letters is None else "indels": indel & (letters is None or not limits.indels),
        "long, complex, repetitive or crowded indels": indel & awkward,
        "SNPs at an indel": awkward,
    }
    unused["the same on both haplotypes"] += int(np.count_nonzero(~differ))
    for reason, marks in reasons.items():
        unused[reason] += int(np.count_nonzero(marks & differ))
        differ &= ~marks
    alleles[~differ] = 0
    # A SNP that says nothing may still explain a clip.
    rows = np.flatnonzero(wanted & (differ | ~indel))
    rows = rows[np.argsort(at[rows], kind="stable")]
    other = sites.alleles[rows].reshape(len(rows), 2 * sites.alleles.shape[1])
    alt = np.where(other == sites.ref[rows, None], -1, other).max(axis=1)
    labels = np.rec.fromarrays([place[rows], sites.ref[rows], alt], _LABEL)
    return rows, (start + at[rows], table[rows], alleles[rows], _blocks(sites)[rows], labels), np.concatenate(hazards)


def _indel_ends(
    sites: Sites, variants: Variants, letters: Array, start: int, rows: Array, at: Array, table: Array,
    splices: Array | None,
) -> Array:  # fmt: skip
    """The `INDEL`s among the sites kept: those with one ALT, clear of other variants and of the edges of exons."""
    if splices is None:
        return np.empty(0, INDEL)
    site = np.flatnonzero(table["bases"] == 0)
    own, first = sites.take(rows[site]), at[site] - start + 1 + SLACK
    stop, called = first + table["span"][site], own.alleles.reshape(len(site), 2 * own.alleles.shape[1])
    others = np.where(called == own.ref[:, None], -1, called)
    alt = others.max(axis=1)
    plain = ((others < 0) | (others == alt[:, None])).all(axis=1) & (first >= 2) & (stop + 2 <= len(letters))
    plain &= np.searchsorted(sites.position, stop + 2) - np.searchsorted(sites.position, first - 2) == 1
    plain &= np.searchsorted(splices, at[site]) == np.searchsorted(splices, start + stop + SLACK + 1)
    indels, site = np.zeros(np.count_nonzero(plain), INDEL), site[plain]
    indels["site"], indels["change"] = site, (variants.lengths(alt) - variants.lengths(own.ref))[plain]
    for name in ("span", "left", "right"):
        indels[name] = table[name][site]
    describe(indels, letters, first[plain], own.position[plain], alt[plain], variants.text, variants.offsets)
    shown = indels["shown"]
    return indels.compress((shown[:, :, 0, 0] != shown[:, :, 1, 0]).all(axis=1) & shown.all(axis=(1, 2, 3)))


def _blocks(sites: Sites) -> Array:
    """Phase sets and unphased sites, numbered from 1; but 0 for an individual's only phase set on the contig."""
    blocks = np.zeros(sites.phase_set.shape, np.int32)
    for k, sets in enumerate(sites.phase_set.T if sites.phase_set.any() else ()):
        phased = np.flatnonzero((sets != NO_PHASE) & (sites.alleles[:, k, 0] != sites.alleles[:, k, 1]))
        _, firsts, numbers = np.unique(sets[phased], return_index=True, return_inverse=True)
        blocks[:, k] = -1 - np.arange(len(sets))  # negative numbers stand alone
        blocks[phased, k] = 1 + phased[firsts][numbers] if len(firsts) > 1 else 0
    return blocks


@kernel
def _describe(
    sites: Sites, text: Array, offsets: Array, genome: Array, at: Array, table: Array, alleles: Array, differ: Array,
    awkward: Array,
) -> Array:  # fmt: skip
    """Fill the last five. Return the ends of the heterozygous indels that are too long to be aligned surely."""
    breaks = [0][:0]
    for s in range(len(at)):
        ref, highest = sites.ref[s], sites.ref[s]
        for k in range(alleles.shape[1]):
            differ[s] |= sites.alleles[s, k, 0] != sites.alleles[s, k, 1]
            highest = max(highest, sites.alleles[s, k, 0], sites.alleles[s, k, 1])
        if highest <= 3:
            table[s].bases = table[s].ref = 1 << ref
            for k in range(alleles.shape[1]):
                for h in range(2 * (sites.alleles[s, k, 0] >= 0)):
                    alleles[s, k, h] = 1 << sites.alleles[s, k, h]
                    table[s].bases |= alleles[s, k, h]

    for s in range(len(at)):
        if table[s].bases:
            continue
        position, ref = sites.position[s], sites.ref[s]
        size = offsets[ref + 1] - offsets[ref]
        first, stop, longest = position + 1, position + size, 0
        for k in range(alleles.shape[1]):
            for h in range(2 * (sites.alleles[s, k, 0] >= 0)):
                allele = sites.alleles[s, k, h]
                change = offsets[allele + 1] - offsets[allele] - size
                alleles[s, k, h], longest = max(-127, min(change, 127)), max(longest, abs(change))
                awkward[s] |= change == 0 and allele != ref
                unit = text[offsets[allele if change > 0 else ref] + 1 :][: abs(change)]
                first = min(first, position + 1 - _run(genome, position, -1, unit))
                stop = max(stop, position + 1 + _run(genome, position + 1, 1, unit))
        awkward[s] |= longest > LONGEST_INDEL or stop - first > _LONGEST_REPEAT
        if longest > LONGEST_INDEL and differ[s]:
            breaks.append(position)
            breaks.append(position + size)
        room = _SEED + 2 * min(longest, 30)
        at[s], table[s].span = first - 1 - SLACK, min(stop - first, 255)
        table[s].left, table[s].right = room - SLACK, min(SLACK + stop - first + longest + room, 255)
        for step in (-1, 1):
            n = s + step
            while 0 <= n < len(at) and first - room < sites.position[n] < stop + room:
                there = sites.position[n]
                if table[n].bases == 0 or first - 2 <= there < stop + 2:
                    awkward[n] = True
                    awkward[s] |= table[n].bases == 0
                elif there < first:
                    table[n].left = max(table[n].left, room - (first - there))
                else:
                    table[n].right = max(table[n].right, room - (there - stop))
                n += step
    return np.array(breaks, np.int64)


@kernel
def _run(genome: Array, position: int, step: int, unit: Array) -> int:
    """How many bases from `position` on repeat an indel's own, so that it could as well lie there."""
    run = 0
    while len(unit) and 0 <= position + step * run < len(genome) and run < _WINDOW:
        if genome[position + step * run] & _UPPER != unit[(run if step > 0 else -1 - run) % len(unit)]:
            break
        run += 1
    return run
