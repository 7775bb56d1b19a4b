"""Counting reads that were aligned to both haplotypes at once, by which of them fits better."""

import re
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
from anndata import AnnData

from tremula.errors import InputError, listing
from tremula.genome.reference import GENOME, NO_VARIANT, Reference, read_reference
from tremula.notes import note
from tremula.reads import fates
from tremula.reads.bam import Alignments
from tremula.reads.genes import GeneMap, assign, map_genes
from tremula.reads.heterozygotes import flag_lone_variants
from tremula.reads.hits import HIT, TAGS, check_ties, list_hits, resolve
from tremula.reads.insertions import Insertions, in_genome
from tremula.reads.library import survey
from tremula.reads.options import Counting
from tremula.reads.positions import Axis
from tremula.reads.provenance import check_sequence
from tremula.reads.records import Batch
from tremula.reads.samples import Sample, Source, Table, opened
from tremula.reads.screening import screen
from tremula.reads.spool import Spool
from tremula.stats.kernel import Array


def count_by_haplotype(
    sources: list[Source], first: Alignments, folder: Path, options: Counting, threads: int
) -> AnnData:
    reference = read_reference(folder)
    axis, annotation, var = Axis(reference.contigs["length"].to_dict()), reference.annotation(), reference.genes
    genes = map_genes(annotation, axis, options.introns)
    rows, haplotypes = (annotation.genes[name].to_numpy(np.int32, copy=True) for name in ("row", "haplotype"))
    telling = (var["comparable"] & ((var["status"] != NO_VARIANT) | options.introns)).to_numpy(bool, copy=True)
    table = Table(survey(first, options, _starts(first, axis, reference), genes, threads, diploid=True), threads)
    if (folder / GENOME).is_file():  # counting needs only its index
        check_sequence(first, folder / GENOME)
    insertions = in_genome(reference, axis)
    for source, alignments in opened(sources, first, options.fasta):
        own = insertions._replace(starts=_starts(alignments, axis, reference))
        with table.sample(source) as sample:
            _count(alignments, sample, own, genes, (rows, haplotypes), telling, options, threads)
    counts = table.counts(
        table.take_entries(),
        var.drop(columns="comparable").rename_axis(None),
        [],
        alleles=reference.alleles,
        phased_across_features=reference.phased_across_features,
    )
    counts.uns["tremula"]["bias_protected"] = _is_protected(first, reference)
    flag_lone_variants(counts)
    if lone := int((~var["comparable"]).sum()):
        note(f"{lone:,} genes lie on one haplotype only. Their molecules are counted, but for neither allele.")
    return counts


def _is_protected(alignments: Alignments, reference: Reference) -> bool:
    """Whether balanced reads give balanced counts. If not, say what would help."""
    gapless = re.search(r"(?m)^@PG.*--score(Del|Ins)Open\s+-\d{3}", alignments.header.text)
    if not gapless or reference.genes["n_indels"].any():
        return True
    note(
        "The counts are not protected from reference bias: the genes of this genome have no indels and the aligner "
        "allowed none, so reads that have one were lost. Build the genome with indels, or use the preset combined.",
        attention=True,
    )
    return False


def _starts(alignments: Alignments, axis: Axis, reference: Reference) -> Array:
    if odd := set(alignments.header.contigs.items()) ^ set(axis.lengths.items()):
        raise InputError(
            f"{alignments.path} was not aligned to the genome in {reference.folder}: they differ in the contigs "
            f"{listing(sorted({name for name, _ in odd}), 4)}. Align to its genome.fa, or count with --vcf."
        )
    return axis.starts_in(alignments)


def _count(
    alignments: Alignments,
    sample: Sample,
    insertions: Insertions,
    genes: GeneMap,
    copies: tuple[Array, Array],
    telling: Array,
    options: Counting,
    threads: int,
) -> None:
    library = sample.library
    rules = library.rules(options)

    def work(batch: Batch) -> tuple[Array, Array, bool]:
        screened = screen(batch, rules, sample.cells)
        wanted = np.where(screened.fate == fates.SECONDARY, np.uint8(fates.COUNTED), screened.fate)
        gene = assign(batch, wanted, insertions.starts, genes, library.direction)
        hits = list_hits(batch, screened, gene, *copies, insertions.begun_in(batch), options.min_mapq)
        return hits, fates.tally_fates(screened.fate), bool((hits["reported"] > 0).any())

    def decide(hits: Array) -> tuple[tuple[Array, Array], Array]:
        votes, fate = resolve(hits, telling)
        return sample.sort(votes), fates.tally_fates(fate)

    with TemporaryFile() as file:
        reads, says_ties = Spool(file, HIT), False
        for hits, account, tagged in alignments.map(work, tags=[*library.tags, *TAGS], threads=threads):
            reads.add(hits, hits["read"])
            sample.account += account
            sample.check_cells(sample.account)
            says_ties |= tagged
        check_ties(alignments.path, sample.account, says_ties)
        sample.account[fates.COUNTED] = 0
        for votes, account in reads.map(decide, threads):
            sample.spool.add(*votes)
            sample.account += account
