"""Counting reads that were aligned to an ordinary genome, by the alleles that they show at known variants."""

import re

import numpy as np
import pandas as pd
from anndata import AnnData

from tremula.errors import listing
from tremula.genome.annotation import Annotation, read_annotation
from tremula.genome.variants import Variants, read_variants
from tremula.io.sites import site_table
from tremula.notes import note
from tremula.reads.bam import Alignments
from tremula.reads.genes import map_genes, spans
from tremula.reads.heterozygotes import DEPTH, likely_false
from tremula.reads.library import survey
from tremula.reads.options import Counting
from tremula.reads.positions import Axis
from tremula.reads.samples import Source, Table, opened
from tremula.reads.sites import Limits, Prepared, prepare, read_regions
from tremula.reads.voting import Voting
from tremula.stats.kernel import Array

_FLANK = 8  # bases of an intron that the end of a spliced read may be aligned to by mistake


def count_by_variants(
    sources: list[Source], first: Alignments, individuals: list[str], options: Counting, threads: int
) -> AnnData:
    """`individuals` are the samples of the VCF that the sources' numbers stand for, if any."""
    axis = Axis(first.header.contigs)
    annotation = read_annotation(options.gtf).on(axis.starts, first.path.name) if options.gtf else None
    by_gene = annotation is not None and options.per == "gene"
    genes = map_genes(annotation, axis, options.introns) if annotation else None
    library = survey(first, options, axis.starts_in(first), genes, threads, diploid=False)
    variants = read_variants(
        options.vcf,
        parents=options.parents,
        samples=individuals,
        sites_only=not (by_gene or individuals or options.parents),
        homozygous=True,
        phased_only=options.phased_only,
    ).on(axis.starts, first.path.name)
    note(variants.account())
    prepared = prepare(variants, axis, options.fasta, _limits(annotation, axis, first, options), threads)
    if prepared.unused:
        note("Variants that give no evidence: " + "; ".join(f"{k}: {n:,}" for k, n in prepared.unused.items()) + ".")

    table = Table(library, threads)
    depth = np.zeros(prepared.sites.blocks.shape, DEPTH)
    voting = Voting(options, axis, prepared.sites, genes, by_gene, depth, variants.source, threads)
    for source, alignments in opened(sources, first, options.fasta):
        with table.sample(source) as sample:
            voting.count(alignments, sample)

    suspects, judged = likely_false(depth, by_gene)
    entries = table.take_entries()
    if annotation and by_gene:
        donors = pd.concat(table.obs)["donor"].to_numpy(np.int64)
        var, whole = _gene_columns(annotation, entries, donors, depth, suspects)
    else:
        var, whole = _site_columns(prepared, variants, axis, entries, depth, suspects)
    names = variants.allele_names if var["phased"].any() else ("REF", "ALT")
    counts = table.counts(
        entries,
        var,
        variants.individuals,
        alleles=names,
        phased_across_features=whole,
        phased_across_samples=len(variants.individuals) == 1 and bool(individuals or options.parents),
    )
    record = counts.uns["tremula"]
    if len(individuals) == 1:
        record["individual"] = f"{individuals[0]} in {options.vcf[0].resolve()}"
    record["bias_protected"] = _is_protected(library.wasp, _is_strict(first), options)
    contig, position = axis.locate(prepared.labels["place"][suspects])
    record["counting"]["suspect_sites"] = np.array(
        [f"{c}:{p + 1}" for c, p in zip(contig, position, strict=True)], object
    )
    _advise(record, judged, genotyped=bool(individuals or options.parents))
    return counts


def _limits(annotation: Annotation | None, axis: Axis, first: Alignments, options: Counting) -> Limits:
    wanted, refused = None, {"blacklisted": read_regions(options.blacklist, axis)} if options.blacklist else {}
    strict, splices = _is_strict(first), None
    if annotation:
        wanted, (_, starts, ends) = (
            spans(annotation, axis, exons=not options.introns)[1:],
            spans(annotation, axis, exons=True),
        )
        splices = None if strict else np.sort(np.append(starts, ends))
        if options.introns:
            refused["in an intron, beside an exon"] = _flanks(starts, ends)
    return Limits(
        wanted, refused, not options.snps_only, crowd=3 if strict else 7, lost_in_pairs=not strict, splices=splices
    )


def _is_strict(alignments: Alignments) -> bool:
    """Whether the aligner gives up on a read with a few mismatches but keeps its mate. STAR allows ten in a pair."""
    tolerant = re.search(r"(?m)^@PG.*\bID:hisat.*--score-min[ =]L,-?0[.\d]*,-(0?\.[6-9]|[1-9])", alignments.header.text)
    return not tolerant and bool(re.search(r"(?im)^@PG.*\bID:(hisat|bowtie|tophat)", alignments.header.text))


def _flanks(starts: Array, ends: Array) -> tuple[Array, Array]:
    """The bases beside exons that lie in no exon."""
    starts, ends = np.sort(starts), np.sort(ends)
    gaps = starts[1:] > ends[:-1]
    after, before = ends[:-1][gaps], starts[1:][gaps]
    return (
        np.concatenate([after, np.maximum(before - _FLANK, after)]),
        np.concatenate([np.minimum(after + _FLANK, before), before]),
    )


def _gene_columns(
    annotation: Annotation, entries: Array, donors: Array, depth: Array, suspects: Array
) -> tuple[pd.DataFrame, bool]:
    """``var``, and whether a1 is one haplotype throughout. Evidence outside each gene's best block is erased."""
    var = annotation.genes[["symbol", "chrom", "biotype"]].rename_axis(None)
    phased, whole = np.ones(len(var), bool), True
    if entries["block"].any():
        some = np.flatnonzero(entries["a1"] + entries["a2"])
        part = entries[some]
        keys = pd.DataFrame({"gene": part["column"], "donor": donors[part["row"]], "block": part["block"]})
        groups = keys.assign(molecules=part["a1"] + part["a2"]).groupby(list(keys), as_index=False)
        blocks = groups.sum().assign(apart=lambda table: table["block"] != 0)
        # The choice looks at depth alone, which says nothing of the ratio.
        best = blocks.sort_values(["apart", "molecules"], ascending=[True, False], kind="stable")
        best = best.drop_duplicates(["gene", "donor"])
        others = some[~np.isin(groups.ngroup(), best.index)]
        entries["a1"][others] = entries["a2"][others] = 0
        phased[best["gene"][best["block"] < 0]], whole = False, not best["apart"].any()
        if not whole:
            note(
                f"{best['gene'][best['apart']].nunique():,} genes have no phase along their chromosome, so each is "
                "counted at its best-covered phase set or lone variant. At a lone variant a1 is REF."
            )
    site, donor = np.nonzero(depth["molecules"])
    site, firsts = np.unique(site, return_index=True)
    gene = depth["gene"][site, donor[firsts]]
    sites = np.bincount(gene, minlength=len(var))
    suspect = np.bincount(gene[np.isin(site, suspects)], minlength=len(var))
    return var.assign(phased=phased & (sites > 0), n_sites=sites, n_suspect_sites=suspect), whole


def _site_columns(
    prepared: Prepared, variants: Variants, axis: Axis, entries: Array, depth: Array, suspects: Array
) -> tuple[pd.DataFrame, bool]:
    """``var`` for the sites with molecules, to which `entries` are renumbered; and whether a1 is one haplotype."""
    used = np.zeros(len(prepared.labels), bool)
    used[entries["column"]] = True
    entries["column"] = (np.cumsum(used, dtype=np.int32) - 1)[entries["column"]]
    rows = np.flatnonzero(used)
    labels = prepared.labels[rows]
    contig, position = axis.locate(labels["place"])
    columns = {"chrom": contig, "pos": position + 1, **{name: variants.spell(labels[name]) for name in ("ref", "alt")}}
    var = site_table(columns, variants.source)
    again = var.index.duplicated()
    var.index = var.index.where(~again, var.index + ":" + var["alt"].astype(str))
    blocks = np.where(depth["molecules"][rows] > 0, prepared.sites.blocks[rows], 0)
    return var.assign(phased=(blocks >= 0).all(axis=1), suspect=np.isin(rows, suspects)), not blocks.any()


def _is_protected(wasp: bool, strict: bool, options: Counting) -> bool:
    """Whether balanced reads give balanced counts. If not, say what would help."""
    if wasp:
        remedy = (
            "STAR's WASP filter ignores indels, and on soft-clipped reads it drops more of the reference allele. "
            "For full protection, align to a combined genome, or without WASP and then count with --fasta"
        )
    elif not options.fasta:
        remedy = (
            "reads that the aligner lost or misplaced for their allele make some genes look imbalanced. "
            "Add --fasta with the genome that the reads were aligned to, whether masked or not"
        )
    elif strict:
        remedy = (
            "HISAT2, Bowtie and TopHat lose reads with a few variants, which --fasta only partly makes up for. "
            "For full protection, use 'tremula align' with STAR or HISAT2, or give HISAT2 '--score-min L,0,-0.6'"
        )
    else:
        return True
    note(f"The counts are not fully protected from reference bias: {remedy}.", attention=True)
    return False


def _advise(record: dict[str, object], judged: int, *, genotyped: bool) -> None:
    suspects = record["counting"]["suspect_sites"]  # type: ignore[index]
    if not genotyped:
        note(
            "The VCF has no genotypes, so a1 is REF, and a site that is homozygous will look monoallelic. Unless every "
            "site is heterozygous in every sample, give a VCF that has them.",
            attention=True,
        )
    if len(suspects):
        many = len(suspects) > max(judged / 5, 10)
        note(
            f"{len(suspects):,} of {judged:,} well-covered sites show one allele only and may be false heterozygotes, "
            f"such as {listing(suspects, 3)}. They are flagged and still counted; --blacklist leaves sites out."
            + (" So many suggest the genotypes of another individual." if many else ""),
            attention=many,
        )
