"""Writing a diploid reference, in one pass over the FASTA."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tremula.errors import InputError
from tremula.genome import reference
from tremula.genome.annotation import Annotation
from tremula.genome.chains import chain_lines
from tremula.genome.contigs import Gaps
from tremula.genome.fasta import read_fasta, write_sequence
from tremula.genome.haplotype import SUFFIXES, Chain, apply_variants
from tremula.genome.screening import Screen, add_differences, is_snp
from tremula.genome.transcripts import exon_array, gtf_lines, lift_exons, spliced
from tremula.genome.variants import Variants
from tremula.io.outputs import write_table
from tremula.stats.kernel import Array, each

_SHORT = 2**20  # bases of a contig that is not worth a thread


class _Copy(NamedTuple):
    """A contig on one haplotype."""

    sequence: Array
    chain: Chain
    exons: Array
    transcripts: dict[int, Array]


def write_diploid(
    folder: Path,
    fasta: Path,
    annotation: Annotation,
    screen: Screen,
    copies_of: Callable[[str, int], dict[int, Gaps]],
    *,
    masked: bool,
    threads: int,
) -> pd.DataFrame:
    """Fill `folder`, and return its table of genes. The contigs must have the FASTA's names."""
    genes, variants, all_exons = annotation.genes, screen.variants, exon_array(annotation)
    rows, members = (
        annotation.exons.groupby(genes["chrom"].to_numpy()[all_exons["gene"]]).indices,
        genes.groupby("chrom").indices,
    )
    spans, none = genes[["start", "end"]].to_numpy(), np.empty(0, np.int64)
    transcripts, strands = annotation.transcripts.index.tolist(), annotation.transcripts["strand"].to_numpy()
    present, differences = np.zeros((len(genes), 2), bool), np.zeros((len(genes), 2), np.int64)
    lifted, index, masked_index = ([all_exons[:0]], [all_exons[:0]]), [], []
    with ExitStack() as stack:
        names = reference.GENOME, reference.TRANSCRIPTS, *reference.CHAINS, *[reference.MASKED] * masked
        files = {name: stack.enter_context((folder / name).open("wb")) for name in names}
        for number, (contig, sequence) in enumerate(read_fasta(fasta), 1):
            gaps, own, exons = (
                copies_of(contig, len(sequence)),
                members.get(contig, none),
                all_exons[rows.get(contig, none)],
            )
            haplotypes = tuple(gaps)
            sites = screen.passed(contig, sequence, spans[own], haplotypes)
            if len(exons):
                _check_ends(exons, annotation, len(sequence), fasta)
                add_differences(sites, variants, exons, differences)
            for h in haplotypes:
                present[own, h] = _are_clear(spans[own], gaps[h])
            make = partial(_copy, sequence, replace(variants, sites={contig: sites}), strands)
            jobs = haplotypes, gaps.values(), [exons[present[exons["gene"], h]] for h in haplotypes]
            copies = each(make, *jobs, threads=threads) if len(sequence) > _SHORT else map(make, *jobs)
            for h, copy in zip(haplotypes, copies, strict=True):
                index.append(write_sequence(files[reference.GENOME], contig + SUFFIXES[h], copy.sequence))
                files[reference.CHAINS[h]].write(chain_lines(copy.chain, contig, contig + SUFFIXES[h], number))
                lifted[h].append(copy.exons)
                for row, letters in copy.transcripts.items():
                    write_sequence(files[reference.TRANSCRIPTS], transcripts[row] + SUFFIXES[h], letters)
            if masked and haplotypes:
                snps, (first, second) = is_snp(sites), sites.alleles[:, 0, [haplotypes[0], haplotypes[-1]]].T
                letters = np.where(first == second, variants.text[variants.offsets[first]], ord("N"))
                sequence[sites.position[snps]] = letters[snps]
                for start, end in min(gaps.values(), key=len):
                    sequence[start:end] = ord("N")
                masked_index.append(write_sequence(files[reference.MASKED], contig, sequence))
    screen.check_build()
    (folder / f"{reference.GENOME}.fai").write_text("".join(index), "utf-8")
    if masked:
        (folder / f"{reference.MASKED}.fai").write_text("".join(masked_index), "utf-8")
        somewhere = annotation.with_exons(annotation.exons[present[all_exons["gene"]].any(axis=1)])
        (folder / reference.MASKED_GTF).write_bytes(gtf_lines(somewhere))
    both = [pd.DataFrame(np.concatenate(parts)).set_index("index").sort_index() for parts in lifted]
    _write_annotation(folder, [annotation.with_exons(exons) for exons in both])
    table = _gene_table(annotation, both, differences, present.sum(axis=1))
    for name, content in (
        (reference.GENE_TABLE, table),
        (reference.ACCOUNT, screen.account()),
        (reference.SKIPPED, screen.skipped()),
    ):
        write_table(content, folder / name)
    return table


def _are_clear(spans: Array, gaps: Gaps) -> Array:
    clear = np.ones(len(spans), bool)
    for start, end in gaps:
        clear &= (spans[:, 1] <= start) | (end <= spans[:, 0])
    return clear


def _copy(sequence: Array, variants: Variants, strands: Array, h: int, gaps: Gaps, exons: Array) -> _Copy:
    (contig,) = variants.sites
    edited, chain = apply_variants(sequence, variants, contig, h)
    if gaps:
        edited = edited.copy()  # with no variants it is the reference's own
        for start, end in zip(*chain.lift(*np.transpose(gaps)), strict=True):
            edited[start:end] = ord("N")
    exons = lift_exons(exons, chain) if len(exons) else exons
    return _Copy(edited, chain, exons, spliced(edited, exons, strands) if len(exons) else {})


def _check_ends(exons: Array, annotation: Annotation, length: int, fasta: Path) -> None:
    if exons["end"].max() > length:
        gene = annotation.genes.iloc[exons["gene"][exons["end"].argmax()]]
        raise InputError(
            f"In {annotation.source}, {gene.name} ends at {gene['end']:,}, but {gene['chrom']} has only {length:,} "
            f"bases in {fasta}. Use whole files, made for the same genome build."
        )


def _write_annotation(folder: Path, annotations: list[Annotation]) -> None:
    tables = []
    with (folder / reference.GTF).open("wb") as gtf:
        for suffix, annotation in zip(SUFFIXES, annotations, strict=True):
            gtf.write(gtf_lines(annotation, suffix))
            names, genes = annotation.transcripts.index + suffix, annotation.genes.index[annotation.transcripts["gene"]]
            tables.append(pd.DataFrame({"transcript": names, "gene": genes, "allele": suffix.lstrip("_")}))
    write_table(pd.concat(tables), folder / reference.TRANSCRIPT_TABLE)


def _gene_table(annotation: Annotation, lifted: list[pd.DataFrame], differences: Array, copies: Array) -> pd.DataFrame:
    genes = annotation.genes
    whole, *kept = (
        np.bincount(exons["gene"], exons["end"] - exons["start"], len(genes)) for exons in (annotation.exons, *lifted)
    )
    tests = [copies == 1, kept[0] < whole / 2, kept[1] < whole / 2, differences.sum(axis=1) == 0]
    status = np.select(tests, [reference.ONE_COPY, *reference.DELETED, reference.NO_VARIANT], reference.OK)
    table = genes[["symbol", "chrom"]].reset_index().assign(status=status.astype(object))
    n_snps, n_indels = differences.T * (copies == 2)
    return table.assign(n_snps=n_snps, n_indels=n_indels)[copies > 0]
