"""Bases that only one haplotype has.

Each is one more place for a read of that allele to start, and every such read shows the allele. Without them, the
places on the two haplotypes pair up, and equal expression gives equal evidence.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from tremula.genome.haplotype import SUFFIXES
from tremula.genome.reference import Reference
from tremula.genome.transcripts import covered
from tremula.reads.genes import spans
from tremula.reads.positions import Axis, Positions, first_from, merged
from tremula.reads.records import PAIRED, Batch
from tremula.stats.kernel import Array, bare_kernel


class Insertions(NamedTuple):
    """Their starts and ends in turn; and each contig's start on that axis, and whether it runs against the genome."""

    edges: Positions
    starts: Array
    backward: Array

    def of(self, contigs: Array) -> "Insertions":
        """For a file that has these of the contigs, in this order."""
        return Insertions(self.edges, self.starts[contigs], self.backward[contigs])

    def begun_in(self, batch: Batch) -> Array:
        """Whether the first base of each record, in the genome's direction, is inserted; or that of its mate.

        Aligners choose between haplotypes for a pair as a whole, so the mate would carry the same evidence.
        """
        found = np.zeros(len(batch.records), bool)
        _begun_in(batch.records, *self.edges, self.starts, self.backward, found)
        return found


def unknown(contigs: int) -> Insertions:
    return Insertions(Axis({}).index(np.empty(0, np.int64)), np.zeros(contigs, np.int64), np.zeros(contigs, bool))


def in_genome(reference: Reference, axis: Axis) -> Insertions:
    """`axis` has the reference's contigs."""
    stretches = merged(np.concatenate([np.empty((0, 2), np.int64), *_stretches(reference, axis)]))
    return Insertions(
        axis.index(stretches.ravel()), np.array([*axis.starts.values()]), np.zeros(len(axis.starts), bool)
    )


def in_transcripts(reference: Reference, names: pd.Index) -> Insertions:
    """With the contigs of the diploid transcriptome in the order of `names`."""
    axis, annotation = Axis(reference.contigs["length"].to_dict()), reference.annotation()
    begin, stop = in_genome(reference, axis).edges.at[:-1].reshape(-1, 2).T
    (_, start, end), transcript = spans(annotation, axis, exons=True), annotation.exons["transcript"].to_numpy()
    first, last = np.searchsorted(stop, start, "right"), np.searchsorted(begin, end)
    exon, stretch = np.repeat(np.arange(len(start)), last - first), covered(first, last)
    # The transcripts lie end to end, each in the genome's direction.
    offsets = np.cumsum(np.append(0, end - start))
    edges = np.column_stack([np.maximum(begin[stretch], start[exon]), np.minimum(stop[stretch], end[exon])])
    edges += (offsets[:-1] - start)[exon, None]
    rows = annotation.transcripts.index.get_indexer(names)
    backward = annotation.transcripts["strand"].to_numpy()[rows] < 0
    starts = offsets[np.searchsorted(transcript, rows + backward)]
    return Insertions(Axis({"": offsets[-1]}).index(edges.ravel()), starts, backward)


def _stretches(reference: Reference, axis: Axis) -> Iterator[Array]:
    """What each haplotype has gained, and what the other has lost."""
    chains = reference.chains()
    for suffix, own, other in zip(SUFFIXES, chains, chains[::-1], strict=True):
        for contig in own.keys() & other.keys():
            for start, end in (own[contig].inverted().gaps(), own[contig].lift(*other[contig].gaps())):
                yield axis.starts[contig + suffix] + np.column_stack([start, end])[end > start]


@bare_kernel
def _begun_in(records: Array, edges: Array, bins: Array, starts: Array, backward: Array, found: Array) -> None:
    for i in range(len(records)):
        record = records[i]
        if record.contig >= 0:
            place = starts[record.contig] + (-record.end if backward[record.contig] else record.start)
            found[i] = first_from(edges, bins, place + 1) & 1
            if record.flag & PAIRED and record.mate_contig == record.contig:
                mate = (
                    -(record.mate_start + record.end - record.start) if backward[record.contig] else record.mate_start
                )
                found[i] |= first_from(edges, bins, starts[record.contig] + mate + 1) & 1
