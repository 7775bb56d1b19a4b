"""From alignments to a diploid transcriptome to COUNTS."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from anndata import AnnData

from tremula.errors import InputError
from tremula.io.tools.files import Paths, as_paths
from tremula.notes import note
from tremula.reads.allocation.classes import KINDS
from tremula.reads.allocation.collecting import LONGEST_FRAGMENT, Collecting
from tremula.reads.allocation.sharing import effective_lengths, share
from tremula.reads.allocation.transcripts import Transcriptome, from_reference, from_table
from tremula.reads.entries import matrices
from tremula.reads.genes import whole_contigs
from tremula.reads.heterozygotes import flag_lone_variants
from tremula.reads.library import check_reading, survey
from tremula.reads.options import Allocating
from tremula.reads.positions import Axis
from tremula.reads.samples import Table, largest, list_sources, opened
from tremula.stats.kernel import Array, available_threads


def allocate(bams: Paths, **options: Any) -> AnnData:
    """Share the reads that fit several genes, alleles or isoforms among them, by EM.

    Parameters
    ----------
    bams
        Alignments to a diploid transcriptome, with all best ones of each read, in any sort order. Without cell
        barcodes, each file is one row.
    **options
        See `tremula.reads.Allocating`.

    Returns
    -------
    AnnData
        COUNTS, with the further layers ``a1_unique``, ``a2_unique``, ``a1_expected`` and ``a2_expected``.

    Examples
    --------
    >>> sam, table = (getfixture("tmp_path") / name for name in ("cell.sam", "transcripts.csv"))
    >>> lines = ["@SQ SN:t_A LN:99", "@SQ SN:t_B LN:99"]
    >>> lines += [f"{r} 0 t_{a} 5 9 4M * 0 0 ACGT IIII" for r, a in ["pA", "qA", "rA", "sB", "uA", "uB"]]
    >>> _ = sam.write_text("\\n".join([*lines, ""]).replace(" ", "\\t"))
    >>> _ = table.write_text("transcript,gene,allele\\nt_A,G,A\\nt_B,G,B\\n")
    >>> counts = allocate(sam, transcripts=table)
    >>> [float(counts.layers[name][0, 0]) for name in ("a1", "a2", "a1_expected", "a2_expected")]
    [3.0, 1.0, 3.75, 1.25]
    """
    chosen = Allocating(**options)
    transcriptome = _checked(chosen)
    sources = list_sources(as_paths(bams), as_paths(chosen.barcodes) if chosen.barcodes else ())
    first, threads = largest(sources, chosen.fasta), chosen.threads or available_threads()
    lengths, numbers = np.zeros(len(transcriptome.names), np.int64), transcriptome.numbers_in(first)
    lengths[numbers] = list(first.header.contigs.values())
    axis = Axis(first.header.contigs)
    genes = whole_contigs(axis, transcriptome.copy[numbers] >> 1)
    library = survey(first, chosen, axis.starts_in(first), genes, threads, diploid=True)

    collecting = Collecting(transcriptome, library, chosen, threads)
    table = Table(replace(library, merge_umis=False), threads)
    for source, alignments in opened(sources, first, chosen.fasta):
        with table.sample(source) as sample:
            collecting.collect(alignments, sample)
    classes = collecting.classes.sets()
    (molecules,) = matrices(table.take_entries(), (table.rows, len(classes.edges) - 1), ("total",), threads)
    table.check_alleles(molecules.nnz > 0)
    layers, kinds = share(molecules, classes, transcriptome, _effective(lengths, collecting), threads)

    counts = table.recorded(
        layers.pop("a1"),
        layers.pop("a2"),
        layers.pop("total"),
        transcriptome.var.copy(),
        [],
        alleles=transcriptome.alleles,
        phased_across_features=transcriptome.phased_across_features,
        command="tremula.reads.allocate",
    )
    counts.layers.update(layers)
    counts.uns["tremula"].update(bias_protected=True, allocated=True)
    _add_kinds(counts, kinds)
    if chosen.reference:
        flag_lone_variants(counts)
    if mute := int((~transcriptome.telling).sum()):
        note(f"{mute:,} genes have the same transcripts on both alleles, or lack some on one. They are in X alone.")
    return counts


def _checked(options: Allocating) -> Transcriptome:
    check_reading(options)
    if options.fragment_length is not None and not 1 <= options.fragment_length <= LONGEST_FRAGMENT:
        raise InputError(f"--fragment-length must be from 1 to {LONGEST_FRAGMENT}, not {options.fragment_length}.")
    if options.reference and not options.transcripts:
        return from_reference(Path(options.reference))
    if options.transcripts and not options.reference:
        return from_table(Path(options.transcripts))
    raise InputError("Give either --reference, the folder from 'tremula genome', or a table of --transcripts.")


def _effective(lengths: Array, collecting: Collecting) -> Array:
    if collecting.library.umi_tag:  # a long transcript has no more UMIs than a short one
        return np.ones(len(lengths))
    given = collecting.options.fragment_length
    return effective_lengths(lengths, np.bincount([given]) if given else collecting.fragments)


def _add_kinds(counts: AnnData, kinds: Array) -> None:
    for name, column in zip(KINDS, kinds.T, strict=True):
        counts.obs[f"share_{name}"] = column / np.where(kinds.any(axis=1), kinds.sum(axis=1), np.nan)
    shares = dict(zip(KINDS, (kinds.sum(axis=0) / kinds.sum()).tolist(), strict=True))
    counts.uns["tremula"]["counting"]["shares"] = shares
    note(
        "Of the molecules, {unique:.1%} fit one allele of one gene, {allelic:.1%} both alleles of one gene, "
        "{genomic:.1%} one allele each of several genes, and {complex:.1%} several genes and alleles.".format(**shares)
    )
