"""``tremula count`` on 10 million simulated 10x reads, beside samtools and the peers that are named.

Then on a plate of 500 small BAMs, and on 10 million records aligned to a combined genome.

python -m benchmarks.count FOLDER [bcftools] [wasp2] [cellsnp-lite]

The inputs are made in FOLDER once. Start-up is what a run on the first thousand reads costs.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path

import pysam
from pysam import bcftools

import tremula as tr
from benchmarks.timing import cost, side_by_side
from tremula.pipelines.genome import build_reference
from validation.limits import Measure, report

THREADS, CELLS = 2, 500


def simulate(folder):
    genome = tr.sim.genome({str(k): 10_000_000 for k in range(1, 9)})
    files, reads = genome.write(folder), tr.sim.reads(genome, 7_000_000, n_cells=3000, n_empty=50_000)
    reads.write_barcodes(folder / "barcodes.tsv")
    # Peers get the exonic SNPs alone, which is all that they have to look at.
    exons = genome.annotation.exons.assign(chrom=lambda t: genome.annotation.genes["chrom"].to_numpy()[t["gene"]])
    exons[["chrom", "start", "end"]].to_csv(folder / "exons.bed", sep="\t", header=False, index=False)
    snps = folder / "snps.vcf.gz"
    arguments = "-v", "snps", "-s", "F1", "-T", folder / "exons.bed", "-Oz", "--write-index", "-o", snps, files.vcf
    bcftools.view(*map(str, arguments), catch_stdout=False)
    with (
        pysam.AlignmentFile(reads.write_bam(folder / "reads.bam", threads=THREADS)) as whole,
        pysam.AlignmentFile(folder / "few.bam", "wb", template=whole) as few,
    ):
        for read in islice(whole, 1000):
            few.write(read)


def simulate_plate(folder):
    """Five cells of 50,000 reads, each under a hundred names."""
    (plate := folder / "plate").mkdir(exist_ok=True)
    for k in range(CELLS):
        (cell := plate / f"cell{k}.bam").unlink(missing_ok=True)
        if k < 5:
            share = "--subsample", "0.005", "--subsample-seed", str(k)
            pysam.view(*share, f"-@{THREADS}", "-o", str(cell), str(folder / "reads.bam"), catch_stdout=False)
        else:
            cell.hardlink_to(plate / f"cell{k % 5}.bam")


def simulate_combined(folder):
    """Ten million records on both haplotypes. Every other read fits the two equally."""
    files = (folder / name for name in ("genome.fa", "genes.gtf", "variants.vcf"))
    contigs = build_reference(*files, folder / "f1", parents=("A", "B"), snps_only=True).contigs["length"]
    layout = {"reference_names": list(contigs.index), "reference_lengths": contigs.tolist(), "threads": THREADS}
    for name, reads in (("combined.bam", 6_666_667), ("combined_few.bam", 1000)):
        with (
            pysam.AlignmentFile(folder / "reads.bam") as plain,
            pysam.AlignmentFile(folder / name, "wb", **layout) as out,
        ):
            for k, line in enumerate(islice(plain, reads)):
                query, flag, contig, rest = line.to_string().split("\t", 3)
                read = pysam.AlignedSegment.fromstring(f"{query}\t{flag}\t{contig}_{query[-2:]}\t{rest}", out.header)
                out.write(read)
                if k % 2:
                    read.reference_id, read.is_secondary = read.reference_id ^ 1, True
                    read.set_tag("NM", 1)
                    out.write(read)


def measures(folder, peers):
    bam, snps, barcodes = folder / "reads.bam", folder / "snps.vcf.gz", folder / "barcodes.tsv"
    (folder / "out.h5ad").unlink(missing_ok=True)
    ours = [sys.executable, "-m", "tremula", "count", "--quiet", "--threads", THREADS, "--out", folder / "out.h5ad"]
    genes = [*ours, "--vcf", folder / "variants.vcf", "--gtf", folder / "genes.gtf", "--parents", "A", "B"]
    sites = [*ours, "--vcf", snps, "--vcf-sample", "F1", "--per", "snp"]
    commands = {
        "samtools": ["samtools", "view", "-c", f"-@{THREADS}", bam],
        "start-up": [*genes, folder / "few.bam"],
        "by gene": [*genes, bam],
        "by gene, with --fasta": [*genes, "--fasta", folder / "genome.fa", bam],
        "by SNP and cell": [*sites, "--barcodes", barcodes, bam],
        "by SNP": [*sites, "--cell-tag", "none", "--umi-tag", "none", bam],
        "start-up by SNP": [*sites, folder / "few.bam"],
    }
    costs = side_by_side(commands, repeats=3)
    counting = costs["by gene"].seconds - costs["start-up"].seconds
    yield Measure("time by gene, start-up aside, over samtools view -c", counting / costs["samtools"].seconds, high=2)
    yield Measure("peak memory by gene (MB)", costs["by gene"].megabytes, high=2000)

    cells, combined = [folder / "plate" / f"cell{k}.bam" for k in range(CELLS)], folder / "combined.bam"
    haplotypes = [*ours, "--reference", folder / "f1"]
    commands = {
        "samtools, a plate": ["sh", "-c", f'for bam; do samtools view -c -@{THREADS} "$bam"; done', "sh", *cells],
        "a plate": [*genes, "--cell-tag", "none", "--umi-tag", "none", *cells],
        "samtools, a combined genome": ["samtools", "view", "-c", f"-@{THREADS}", combined],
        "a combined genome": [*haplotypes, combined],
        "start-up with --reference": [*haplotypes, folder / "combined_few.bam"],
    }
    costs |= side_by_side(commands, repeats=1)
    for job, start in (("a plate", "start-up"), ("a combined genome", "start-up with --reference")):
        ratio = (costs[job].seconds - costs[start].seconds) / costs[f"samtools, {job}"].seconds
        yield Measure(f"time for {job}, start-up aside, over samtools view -c", ratio, high=2.5)

    out = folder / "peer"
    cellsnp = ["-s", bam, "-b", barcodes, "-R", snps, "-O", out, "-p", THREADS, "--minCOUNT", 1]
    pileup = ["-B", "-I", "-d", 10**6, "-a", "AD", "-f", folder / "genome.fa", "-T", snps, "--threads", THREADS, "-Ou"]
    for name, job, command in (
        ("bcftools", "by SNP", ["bcftools", "mpileup", *pileup, bam]),
        ("wasp2", "by SNP", ["wasp2-count", "count-variants", bam, snps, "-s", "F1", "-o", f"{out}.tsv"]),
        ("cellsnp-lite", "by SNP and cell", ["cellsnp-lite", *cellsnp]),
    ):
        if name in peers:
            seconds = cost(command).seconds
            counting = costs[job].seconds - costs["start-up by SNP"].seconds
            yield Measure(f"{name} ({seconds:.1f} s), over ours {job}, start-up aside", seconds / counting, low=2)
            yield Measure("the same, with start-up", seconds / costs[job].seconds)


if __name__ == "__main__":
    steps = {"few.bam": simulate, f"plate/cell{CELLS - 1}.bam": simulate_plate, "combined_few.bam": simulate_combined}
    for last, step in steps.items():
        if not Path(sys.argv[1], last).exists():
            with ProcessPoolExecutor(1) as pool:  # or else this process's memory would count towards each child's peak
                pool.submit(step, Path(sys.argv[1])).result()
    report(measures(Path(sys.argv[1]), sys.argv[2:]))
