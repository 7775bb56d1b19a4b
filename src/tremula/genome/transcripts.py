"""Genes on a haplotype: their exons, their spliced sequences and their lines in a GTF."""

import numpy as np
import pyarrow as pa

from tremula.genome.annotation import Annotation
from tremula.genome.fasta import COMPLEMENT
from tremula.genome.haplotype import Chain
from tremula.genome.text import filled, joined
from tremula.stats.kernel import Array


def exon_array(annotation: Annotation) -> Array:
    """The exons as one structured array, with their row numbers in ``index``. On a small contig, pandas is too slow."""
    return np.asarray(annotation.exons.to_records())


def lift_exons(exons: Array, chain: Chain) -> Array:
    """One contig's exons on a haplotype, without those that it has lost.

    Introns keep their first and last bases, which are the splice sites. So bases inserted between an exon and an
    intron join the exon, while those inserted just outside a transcript stay outside.
    """
    start, end = chain.lift(exons["start"], exons["end"])
    exons, first, last = exons[end > start], start[end > start], end[end > start]
    left = np.flatnonzero(exons["transcript"][1:] == exons["transcript"][:-1])
    last[left] = chain.before(exons["end"][left])
    first[left + 1] = np.maximum(chain.after(exons["start"][left + 1]), np.minimum(last[left], first[left + 1]))
    exons["start"], exons["end"] = first, last
    return exons


def covered(start: Array, end: Array) -> Array:
    """Every position of some intervals, in their order.

    Examples
    --------
    >>> covered(np.array([2, 9]), np.array([4, 10]))
    array([2, 3, 9])
    """
    size = end - start
    return np.asarray(np.repeat(end - np.cumsum(size), size) + np.arange(size.sum()))


def distinct_stretches(exons: Array) -> tuple[Array, Array, Array, Array]:
    """What each exon adds to its gene's earlier ones: its gene, start and end, and whether a gap precedes it."""
    exons = exons[np.lexsort([exons["start"], exons["gene"]])]
    gene = exons["gene"].astype(np.int64)
    end = np.maximum.accumulate(gene << 32 | exons["end"]) & 0xFFFFFFFF
    earlier = np.where(np.diff(gene, prepend=-1) == 0, np.roll(end, 1), -1)
    start = np.maximum(exons["start"], earlier)
    return gene, start, end, start > earlier


def spliced(sequence: Array, exons: Array, strands: Array) -> dict[int, Array]:
    """By number, the letters of each transcript that has `exons` on this contig, in capitals, from its 5' end."""
    start, end = exons["start"], exons["end"]
    rows, firsts = np.unique(exons["transcript"], return_index=True)
    pieces = np.split(sequence[covered(start, end)] & 0xDF, np.cumsum(np.append(0, end - start))[firsts])[1:]
    return {
        row: COMPLEMENT[piece[::-1]] if strands[row] < 0 else piece
        for row, piece in zip(rows.tolist(), pieces, strict=True)
    }


def gtf_lines(annotation: Annotation, suffix: str = "") -> bytes:
    """Gene, transcript and exon lines. `suffix` ends the name of each contig, gene and transcript."""
    genes, transcripts, exons = annotation.genes, annotation.transcripts, annotation.exons
    if genes.empty:
        return b""
    symbols = genes["symbol"].str.replace(r'[";\s]', "_", regex=True)
    kinds = genes["biotype"].where(genes["biotype"] == "", ' gene_biotype "' + genes["biotype"] + '";')
    chrom, ids = filled("{}{}", genes["chrom"], suffix), filled('gene_id "{}{}";', genes.index, suffix)
    about = filled(' gene_name "{}{}";{}\n', symbols, suffix, kinds)
    owner, parent = transcripts["gene"].to_numpy(), exons["transcript"].to_numpy()
    of_transcript = filled('{} transcript_id "{}{}";{}', ids.take(owner), transcripts.index, suffix, about.take(owner))
    levels = (
        ("gene", genes, np.arange(len(genes)), np.full(len(genes), -1), filled("{}{}", ids, about)),
        ("transcript", transcripts, owner, np.arange(len(owner)), of_transcript),
        (
            "exon",
            exons.assign(strand=transcripts["strand"].to_numpy()[parent]),
            owner[parent],
            parent,
            of_transcript.take(parent),
        ),
    )
    texts = []
    for kind, table, gene, _, attributes in levels:
        strand = pa.array(["-", ".", "+"]).take(table["strand"].to_numpy() + 1)
        columns = chrom.take(gene), kind, table["start"] + 1, table["end"], strand, attributes
        texts.append(filled("{}\ttremula\t{}\t{}\t{}\t.\t{}\t.\t{}", *columns))
    order = np.lexsort([np.concatenate([level[k] for level in levels]) for k in (3, 2)])
    return joined(pa.concat_arrays(texts).take(order))
