"""Which gene a read belongs to."""

from typing import NamedTuple

import numpy as np

from tremula.genome.annotation import Annotation
from tremula.reads import fates
from tremula.reads.positions import Axis, Positions, first_from
from tremula.reads.records import ALIGNED, ON_CONTIG, REVERSE, SECOND_MATE, Batch, operation
from tremula.stats.kernel import Array, bare_kernel

NONE, SEVERAL = -1, -2


class GeneMap(NamedTuple):
    """The axis, cut wherever an exon or a gene starts or ends.

    The piece that ends at cut ``k`` has ``members[firsts[k]:firsts[k + 1]]``: twice a gene's number, plus 1 in
    its exons.
    """

    cuts: Positions
    firsts: Array
    members: Array
    strands: Array


def spans(annotation: Annotation, axis: Axis, *, exons: bool) -> tuple[Array, Array, Array]:
    """The gene, start and end of every exon, or else of every gene."""
    table = annotation.exons if exons else annotation.genes
    gene = table["gene"].to_numpy(np.int64) if exons else np.arange(len(table))
    chrom = annotation.genes["chrom"]
    offset, length = (chrom.map(values).to_numpy(np.int64)[gene] for values in (axis.starts, axis.lengths))
    return (
        gene,
        offset + np.minimum(table["start"].to_numpy(), length),
        offset + np.minimum(table["end"].to_numpy(), length),
    )


def map_genes(annotation: Annotation, axis: Axis, introns: bool) -> GeneMap:
    kinds = [spans(annotation, axis, exons=exons) for exons in (True, False)[: 1 + introns]]
    gene, start, end = (np.concatenate(columns) for columns in zip(*kinds, strict=True))
    member = 2 * gene + (np.arange(len(gene)) < len(annotation.exons))
    cuts = _distinct(np.concatenate([start, end]))
    first, last = np.searchsorted(cuts, start), np.searchsorted(cuts, end)
    sizes = last - first
    piece = np.arange(sizes.sum()) + np.repeat(first + 1 - (np.cumsum(sizes) - sizes), sizes)
    pairs = _distinct(piece << 32 | np.repeat(member, sizes))
    pairs = pairs[np.append(pairs[1:] >> 1 != pairs[:-1] >> 1, True)[: len(pairs)]]  # an exon stands for its gene
    firsts = np.searchsorted(pairs >> 32, np.arange(len(cuts) + 2))
    strands = annotation.genes["strand"].to_numpy(np.int8, copy=True)
    return GeneMap(axis.index(cuts), firsts, pairs.astype(np.int32), strands)


def whole_contigs(axis: Axis, gene: Array) -> GeneMap:
    """The map of a transcriptome, given the gene of each contig."""
    cuts = np.array([*axis.starts.values(), axis.size])
    firsts = np.clip(np.arange(len(cuts) + 2) - 1, 0, len(gene))
    return GeneMap(axis.index(cuts), firsts, (2 * gene + 1).astype(np.int32), np.ones(gene.max() + 1, np.int8))


def _distinct(values: Array) -> Array:
    values = np.sort(values)
    return values.compress(np.diff(values, prepend=-1) != 0)


@bare_kernel
def strand_of(flag: int) -> int:
    """The strand of a fragment's first read."""
    return 1 if bool(flag & REVERSE) == bool(flag & SECOND_MATE) else -1


def assign(batch: Batch, fate: Array, starts: Array, genes: GeneMap, strand: int) -> Array:
    """For each record still counted, the gene that holds at least half of its aligned bases.

    Of several, the one with most bases in exons wins, and then the one with most bases. `strand` is 1 if first
    reads run with their gene, -1 if against it, and 0 if either.
    """
    found = np.full(len(fate), NONE, np.int32)
    _assign(batch, fate, starts, genes, strand, found, np.zeros((3, len(genes.strands)), np.int32))
    return found


@bare_kernel
def _assign(batch: Batch, fate: Array, starts: Array, genes: GeneMap, strand: int, found: Array, room: Array) -> None:
    data, (cuts, bins), firsts, members, strands = batch.data, genes.cuts, genes.firsts, genes.members, genes.strands
    inside, exonic, touched = room[0], room[1], room[2]
    for i in range(len(fate)):
        if fate[i] != fates.COUNTED:
            continue
        record = batch.records[i]
        position, wrong = starts[record.contig] + record.start, -strand * strand_of(record.flag)
        aligned = candidates = 0
        for k in range(record.operations):
            kind, span = operation(data, record.cigar_at, k)
            if ALIGNED >> kind & 1:
                aligned += span
                at, piece = position, first_from(cuts, bins, position + 1)
                while at < position + span:
                    bases = min(cuts[piece], position + span) - at
                    for m in range(firsts[piece], firsts[piece + 1]):
                        gene = members[m] >> 1
                        if wrong == 0 or strands[gene] != wrong:
                            if inside[gene] == 0:
                                touched[candidates] = gene
                                candidates += 1
                            inside[gene] += bases
                            exonic[gene] += bases * (members[m] & 1)
                    at, piece = at + bases, piece + 1
            position += span * (ON_CONTIG >> kind & 1)
        best = 0
        for k in range(candidates):
            gene = touched[k]
            score = (exonic[gene] << 32) + inside[gene]
            if 2 * inside[gene] >= aligned and score >= best:
                found[i], best = gene if score > best else SEVERAL, score
            inside[gene] = exonic[gene] = 0
