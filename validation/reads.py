"""Simulated reads of a mouse-like cross, through STAR and both ways of counting."""

import logging
import subprocess
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pysam
from scipy.stats import binom

import tremula as tr
from tremula.pipelines.align import align
from tremula.pipelines.genome import build_reference
from tremula.reads.aligners.options import Aligning
from validation.limits import Measure

PARENTS = ("A", "B")

logging.getLogger("tremula").addHandler(logging.NullHandler())


def star(fasta, gtf, fastq, folder, whitelist=None):
    """STAR with its default settings, so that nothing rests on those of ``tremula align``."""

    def run(*arguments):
        command = ["STAR", "--runThreadN", 2, "--genomeDir", folder, "--outFileNamePrefix", f"{folder}/", *arguments]
        subprocess.run([str(part) for part in command], check=True, stdout=subprocess.DEVNULL)

    folder.mkdir()
    depth = int(np.log2(fasta.stat().st_size) / 2 - 1)
    run(
        "--runMode", "genomeGenerate", "--genomeFastaFiles", fasta, "--sjdbGTFfile", gtf, "--genomeSAindexNbases", depth
    )
    options = ["--readFilesCommand", "zcat", "--outSAMtype", "BAM", "SortedByCoordinate", "--limitBAMsortRAM", 2**31]
    if whitelist:
        options += ["--soloType", "CB_UMI_Simple", "--soloUMIlen", 12, "--soloCBwhitelist", whitelist]
        options += ["--outSAMattributes", "NH", "AS", "CR", "UR", "CB", "UB"]
    run("--readFilesIn", *(fastq[::-1] if whitelist else fastq), *options)
    return folder / "Aligned.sortedByCoord.out.bam"


def split_by_origin(bam):
    """A BAM for each true allele, which the simulator puts at the end of a read's name."""
    parts = [bam.with_name(f"from_{allele}.bam") for allele in ("a1", "a2")]
    for allele, part in zip(("a1", "a2"), parts, strict=True):
        pysam.view("-u", "-e", f'qname =~ "{allele}$"', "-o", str(part), str(bam), catch_stdout=False)
    return parts


def sums(counts, layer):
    return np.asarray(counts.layers[layer].sum(axis=0), float).ravel()


def judge(name, bam, truth, protected=True, **options):
    """Measure one way of counting, and return its counts."""
    counts = tr.reads.count(bam, **options)[:, truth.var_names].copy()
    one, two = (tr.reads.count(part, **options) for part in split_by_origin(bam))
    right, wrong = sums(one, "a1").sum() + sums(two, "a2").sum(), sums(one, "a2").sum() + sums(two, "a1").sum()
    (a1, a2), (true1, true2) = ([sums(table, layer) for layer in ("a1", "a2")] for table in (counts, truth))
    yield Measure(f"{name}: molecules given the right allele, of those given one", right / (right + wrong), 0.99)
    # With --vcf this misses 99% by design: bases of low quality and sites prone to bias are not used.
    share = right / (true1 + true2).sum()
    yield Measure(f"{name}: the same, of all that cover a variant", share, *[0.99] * ("reference" in options))
    yield Measure(f"{name}: X, over the true number of molecules", counts.X.sum() / truth.X.sum(), 0.97, 1.02)
    yield Measure(f"{name}: ratio", a1.sum() / (a1 + a2).sum(), *((0.495, 0.505) if protected else ()))

    pvalue = tr.analyze(counts, null_ratio=0.5).tables["imbalance"]["pvalue"].dropna() if counts.n_obs > 1 else None
    if pvalue is None:  # one sample has no dispersion to fit
        deep = a1 + a2 >= 20
        pvalue = 2 * binom.cdf(np.minimum(a1, a2), a1 + a2, 0.5)[deep]
    for level, most in ((0.05, 0.065), (0.001, 0.003)):
        # With a few hundred genes, even the true counts can exceed the usual limit by chance.
        limit = binom.ppf(0.95, len(pvalue), most) / len(pvalue) if protected else np.inf
        yield Measure(f"{name}: p < {level}, of {len(pvalue)} balanced genes", np.mean(pvalue < level), high=limit)
    return counts


def through_star(protocol, seed, bases=3_000_000, molecules=400_000):
    genome = tr.sim.genome({"1": bases // 2, "2": bases // 2}, seed=seed)
    # Copies of a bulk fragment are not independent, and no step here marks them.
    reads = tr.sim.reads(genome, molecules, protocol=protocol, duplication=0.3 * (protocol == "10x"), seed=seed)
    with TemporaryDirectory() as scratch:
        folder, truth = Path(scratch), reads.truth()
        files, fastq = genome.write(folder), reads.write_fastq(folder)
        whitelist = reads.write_barcodes(folder / "whitelist.txt", whitelist=True) if protocol == "10x" else None

        bam = star(files.fasta, files.gtf, fastq, folder / "plain", whitelist)
        given = {"vcf": files.vcf, "gtf": files.gtf, "parents": PARENTS}
        yield from judge("--vcf without --fasta", bam, truth, protected=False, **given)
        counts = yield from judge("--vcf", bam, truth, fasta=files.fasta, **given)
        snps = tr.reads.count(bam, fasta=files.fasta, snps_only=True, **given)
        yield Measure("--vcf: gain from indels", evidence(counts) / evidence(snps) - 1, 0.01)
        swapped = tr.reads.count(bam, fasta=files.fasta, **given | {"parents": PARENTS[::-1]})
        yield Measure("--vcf: share of counts not mirrored by swapping parents", unmirrored(counts, swapped), high=0)

        found = {}
        for name, options in {"both": {}, "swapped": {"parents": PARENTS[::-1]}, "snps": {"snps_only": True}}.items():
            build_reference(*files, out := folder / name, **{"parents": PARENTS} | options)
            bam = star(out / "genome.fa", out / "genes.gtf", fastq, folder / f"star_{name}", whitelist)
            if name == "both":
                counts = yield from judge("--reference", bam, truth, reference=out)
            else:
                found[name] = tr.reads.count(bam, reference=out)
        yield Measure("--reference: gain from indels", evidence(counts) / evidence(found["snps"]) - 1, 0.03)
        share = unmirrored(counts, found["swapped"])
        yield Measure("--reference: share of counts not mirrored by swapping parents", share, high=0.001)


def paralogs(seed, bases=600_000, molecules=60_000):
    """Every third gene has a pseudogene, which shares a third of the second parent's SNPs."""
    genome = tr.sim.genome({"1": bases}, seed=seed)
    reads, sites = tr.sim.reads(genome, molecules, duplication=0, seed=seed), genome.variants.sites["1"]
    shared = sites.take(np.flatnonzero((sites.ref < 4) & (sites.alleles[:, 0, 1] < 4))[::3])
    mutated, exons = genome.sequences["1"].copy(), genome.annotation.exons.drop_duplicates("start")
    mutated[shared.position] = np.frombuffer(b"ACGT", np.uint8)[shared.alleles[:, 0, 1]]
    copies = [mutated[exon.start : exon.end] for exon in exons.itertuples() if exon.gene % 3 == 0]
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        files = replace(genome, sequences=genome.sequences | {"2": np.concatenate(copies)}).write(folder)
        bam = star(files.fasta, files.gtf, reads.write_fastq(folder)[1:], folder / "star")
        given = {"vcf": files.vcf, "gtf": files.gtf, "parents": PARENTS}
        bare, protected = tr.reads.count(bam, **given), tr.reads.count(bam, fasta=files.fasta, **given)
    for name, counts, limits in (("without", bare[:, ::3], (10,)), ("with", protected[:, ::3], (-3, 3))):
        excess = (sums(counts, "a1") - sums(counts, "a2")).sum() / np.sqrt(max(evidence(counts), 1))
        yield Measure(f"{name} --fasta: excess of a1 in genes with a pseudogene, in standard errors", excess, *limits)
    yield Measure(
        "with --fasta: evidence kept in other genes", evidence(protected[:, 1::3]) / evidence(bare[:, 1::3]), 1
    )


def indels(seed, bases=3_000_000, molecules=300_000):
    """The parents differ by indels alone, one in 1,500 bases. Neither the longer allele nor REF may gain."""
    genome = tr.sim.genome({"1": bases}, snp_rate=0, indel_rate=1 / 1500, seed=seed)
    reads = tr.sim.reads(genome, molecules, protocol="bulk", duplication=0, seed=seed)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        files, fastq, out = genome.write(folder), reads.write_fastq(folder), folder / "f1"
        exons = (annotation := build_reference(*files, out, parents=PARENTS).annotation()).exons
        copies = annotation.genes.iloc[exons["gene"]]
        growth = np.bincount(copies["row"], (exons["end"] - exons["start"]) * (2 * copies["haplotype"].to_numpy() - 1))
        combined = star(out / "genome.fa", out / "genes.gtf", fastq, folder / "combined")
        plain = star(files.fasta, files.gtf, fastq, folder / "plain")
        found = {
            "--reference": tr.reads.count(combined, reference=out),
            "--vcf": tr.reads.count(plain, vcf=files.vcf, gtf=files.gtf, fasta=files.fasta, parents=PARENTS),
        }
    for name, counts in found.items():
        for kind, genes in (("longer", growth > 0), ("shorter", growth < 0)):
            both = counts[:, genes], reads.truth()[:, genes]
            (ours, true), (used, whole) = (sums(x, "a1").sum() / evidence(x) for x in both), map(evidence, both)
            # Three standard errors, from the molecules that only one side counts: those lost, and about 5% more.
            limit = 1.5 * np.sqrt(abs(whole - used) + whole / 20) / used
            yield Measure(f"{name}: error of the ratio where a2 is {kind}", ours - true, -limit, limit)


def through_hisat2(seed, bases=3_000_000, molecules=200_000):
    genome = tr.sim.genome({"1": bases}, seed=seed)
    reads = tr.sim.reads(genome, molecules, protocol="bulk", duplication=0, seed=seed)
    with TemporaryDirectory() as scratch:
        files, (r1, r2), bam = genome.write(scratch), reads.write_fastq(scratch), Path(scratch, "reads.bam")
        align(Aligning(r1=(r1,), r2=(r2,), fasta=(files.fasta,), gtf=(files.gtf,), aligner="hisat2"), bam)
        yield from judge("--vcf", bam, reads.truth(), vcf=files.vcf, gtf=files.gtf, fasta=files.fasta, parents=PARENTS)


def evidence(counts):
    return sums(counts, "a1").sum() + sums(counts, "a2").sum()


def unmirrored(counts, swapped):
    swapped = swapped[counts.obs_names, counts.var_names]
    return sum(abs(counts.layers[a] - swapped.layers[b]).sum() for a, b in (("a1", "a2"), ("a2", "a1"))) / evidence(
        counts
    )


CHECKS = [(through_star, protocol) for protocol in ("10x", "bulk")] + [(paralogs,), (indels,), (through_hisat2,)]
NEEDS = ["STAR", "hisat2"]
