"""The transcripts that simulated reads are drawn from."""

from typing import NamedTuple

import numpy as np

from tremula.genome.haplotype import apply_variants
from tremula.genome.transcripts import covered, exon_array, lift_exons
from tremula.sim.genomes import Genome
from tremula.stats.kernel import Array


class Templates(NamedTuple):
    """Every transcript of a1, then of a2, end to end and as the reference's forward strand reads them.

    Attributes
    ----------
    offsets, contig, reverse
        For each transcript: where it begins, its contig's number, and whether it is on the reverse strand.
    letters, position, exon
        For each base: its letter, its position on the reference (-1 if inserted), and its exon's number.
    altered
        Whether it is a substitute for the reference's base.
    snps, indels
        How many of each the haplotypes differ by before that base. An indel counts at its leading base.
    """

    offsets: Array
    contig: Array
    reverse: Array
    letters: Array
    position: Array
    exon: Array
    altered: Array
    snps: Array
    indels: Array


def templates_of(genome: Genome) -> Templates:
    """Splice the transcripts of both haplotypes."""
    genes, transcripts, exons = genome.annotation.genes, genome.annotation.transcripts, exon_array(genome.annotation)
    contig = genes["chrom"].map({name: k for k, name in enumerate(genome.sequences)}).to_numpy()
    columns, sizes = [], []
    for haplotype in range(2):
        for k, (name, reference) in enumerate(genome.sequences.items()):
            sequence, chain = apply_variants(reference, genome.variants, name, haplotype)
            lifted = lift_exons(exons[contig[exons["gene"]] == k], chain)
            size = lifted["end"] - lifted["start"]
            bases = covered(lifted["start"], lifted["end"])
            start, end = chain.inverted().lift(bases, bases + 1)
            position, sites = np.where(end > start, start, -1).astype(np.int32), genome.variants.sites[name]
            is_snp = sites.alleles.max(axis=(1, 2)) < 4
            marks = (np.isin(position, sites.position[kind]) for kind in (is_snp, ~is_snp))
            altered = (position >= 0) & (sequence[bases] != reference[position])
            exon = np.repeat(lifted["index"].astype(np.int32), size)
            columns.append((sequence[bases], position, exon, altered, *marks))
            sizes.append(np.add.reduceat(size, np.flatnonzero(np.diff(lifted["transcript"], prepend=-1))))
    letters, position, exon, altered, *marked = map(np.concatenate, zip(*columns, strict=True))
    snps, indels = (np.cumsum(np.append(False, marks), dtype=np.int32) for marks in marked)
    offsets, reverse = np.cumsum(np.concatenate([[0], *sizes])), np.tile(transcripts["strand"] < 0, 2)
    return Templates(
        offsets, np.tile(contig[transcripts["gene"]], 2), reverse, letters, position, exon, altered, snps, indels
    )
