"""Counting on a combined genome, with alignments placed by hand."""

import pysam
import pytest

import tremula as tr
from tremula.errors import InputError
from tremula.pipelines.genome import build_reference
from tremula.reads.aligners.presets import Job

CONTIGS = ("1_a1", "1_a2")


@pytest.fixture
def reference(bench):
    """``G`` has a SNP, and ``H`` has none."""
    bench.variant(120)
    files = bench.inputs()
    build_reference(bench.fasta(), files["gtf"], files["vcf"], bench.folder / "f1", vcf_sample="S")
    return bench.folder / "f1"


def hit(haplotype, at=100, cigar="50M", **tags):
    return {"on": f"1_a{haplotype}", "at": at, "cigar": cigar, **tags}


@pytest.mark.parametrize(
    ("hits", "expected"),
    [
        ([hit(1, NH=1, AS=50)], (1, 1, 0)),
        ([hit(2, NH=1, AS=50)], (1, 0, 1)),
        ([hit(1, NH=2, AS=50), hit(2, NH=2, AS=50)], (1, 0, 0)),
        ([hit(1, NH=2, AS=50), hit(2, NH=2, AS=49)], (1, 0, 0)),
        ([hit(1, NH=2, AS=50), hit(2, cigar="49M1S", NH=2, AS=49)], (1, 1, 0)),
        ([hit(1, AS=-6), hit(2, AS=0)], (1, 0, 1)),
        ([hit(1, NM=0), hit(2, NM=1)], (1, 1, 0)),
        ([hit(1, NH=2, AS=50)], (1, 0, 0)),  # the other alignment was filtered out of the file
        ([hit(1, AS=0, XS=0)], (1, 0, 0)),
        ([hit(1, AS=0, XS=-6, mapq=6)], (1, 1, 0)),
        ([hit(1, NH=2, AS=50), hit(1, 1300, NH=2, AS=50)], (0, 0, 0)),
        ([hit(1, NH=2, AS=50), hit(1, 1000, NH=2, AS=50)], (0, 0, 0)),
        ([hit(1, 1300, NH=2, AS=44), hit(1, NH=2, AS=50)], (1, 1, 0)),
        ([hit(1, 1300, NH=1, AS=50)], (1, 0, 0)),  # nothing in this gene tells the haplotypes apart
    ],
)
def test_a_read_is_evidence_only_if_one_haplotype_fits_better(bench, reference, hits, expected):
    bench.read(**hit(1, NH=1))
    for k, fields in enumerate(hits):
        bench.read(name="read", flag=256 * (k > 0), **fields)
    counts = tr.reads.count(bench.bam(contigs=CONTIGS), reference=reference)
    assert (counts.X.sum() - 1, counts.layers["a1"].sum() - 1, counts.layers["a2"].sum()) == expected
    assert counts.uns["tremula"]["counting"]["records"].to_numpy().sum() == 1 + len(hits)


def test_a_umi_is_one_molecule_across_haplotypes(bench, reference, command):
    bench.read(name="tie", **hit(1, 200, NH=2, CB="AA", UR="ACGT", UB="-"))
    bench.read(**hit(2, NH=1, CB="AA", UR="ACGA", UB="ACGA"))
    bench.read(name="tie", flag=256, **hit(2, 200, NH=2))
    command("count", bench.bam(contigs=CONTIGS), "--reference", reference, "--out", out := bench.folder / "c.zarr")
    counts = tr.read(out)
    assert [counts.to_df(layer).loc["AA", "G"] for layer in (None, "a1", "a2")] == [1, 0, 1]


def test_alignments_that_cannot_tell_are_refused(bench, reference):
    for _ in range(200):
        bench.read(**hit(1, NM=0))
    with pytest.raises(InputError, match="report all best"):
        tr.reads.count(bench.bam(contigs=CONTIGS), reference=reference)
    with pytest.raises(InputError, match="was not aligned to the genome in"):
        tr.reads.count(bench.bam(contigs=["1_a1"]), reference=reference)
    with pytest.raises(InputError, match="--per does not apply"):
        tr.reads.count(bench.bam(contigs=CONTIGS), reference=reference, per="snp")


@pytest.mark.parametrize(("other", "suspect"), [(0, 1), (3, 0)])
def test_a_gene_that_rests_on_one_variant_and_shows_one_allele_is_flagged(bench, reference, other, suspect):
    for haplotype in [1] * 30 + [2] * other:
        bench.read(**hit(haplotype, NH=1))
    counts = tr.reads.count(bench.bam(contigs=CONTIGS), reference=reference)
    assert counts.var["n_suspect_sites"].to_dict() == {"G": suspect, "H": 0}


@pytest.mark.parametrize(
    ("preset", "snps_only", "protected"), [("aspen", True, False), ("aspen", False, True), ("combined", True, True)]
)
def test_gapless_alignments_to_a_genome_without_indels_are_biased(bench, preset, snps_only, protected):
    bench.variant(120), bench.variant(200, alt=bench.genome[200] + "T")
    bench.variant(1900, ref=bench.genome[1900:1902], alt=bench.genome[1900])  # keeps both haplotypes at 2,000 bases
    files, folder = bench.inputs(), bench.folder / "f1"
    build_reference(bench.fasta(), files["gtf"], files["vcf"], folder, vcf_sample="S", snps_only=snps_only)
    bench.header = f"@PG\tID:STAR\tCL:{' '.join(Job('star', preset, None, '', 1).command([['r.fq']], True))}\n"
    bench.read(**hit(1, NH=1))
    counts = tr.reads.count(bench.bam(contigs=CONTIGS), reference=folder)
    assert counts.uns["tremula"]["bias_protected"] == protected


def test_a_genome_with_the_same_lengths_and_other_alleles_is_refused(bench, reference):
    for _ in range(5):
        bench.read(**hit(1, NH=1, NM=0)), bench.read(**hit(2, NH=1, NM=0), alt=[120])
    assert tr.reads.count(bench.bam(contigs=CONTIGS), reference=reference).X.sum() == 10
    bench.variants.clear(), bench.variant(120, "1|0")
    files, swapped = bench.inputs(), bench.folder / "swapped"
    build_reference(bench.fasta(), files["gtf"], files["vcf"], swapped, vcf_sample="S")
    with pytest.raises(InputError, match="10 of 10 reads that have no mismatch differ"):
        tr.reads.count(bench.bam(contigs=CONTIGS), reference=swapped)


def test_a_pair_is_no_evidence_if_either_mate_begins_in_an_insertion(bench):
    bench.variant(250, "1|0", alt=bench.genome[250] + "TTTT"), bench.variant(1900, alt=bench.genome[1900] + "TTTT")
    files, folder = bench.inputs(), bench.folder / "f1"
    build_reference(bench.fasta(), files["gtf"], files["vcf"], folder, vcf_sample="S")
    for start in (250, 251, 254):
        for flag, own, mate in ((99, 120, start), (147, start, 120)):
            bench.read(**hit(1, own, NH=1), name=f"pair{start}", flag=flag)
            bench.reads[-1][6:8] = "=", mate + 1
    sam = bench.file("pairs.sam", bench.reads, "".join(f"@SQ\tSN:{name}\tLN:2004\n" for name in CONTIGS))
    counts = tr.reads.count(sam, reference=folder)
    assert (counts.X.sum(), counts.layers["a1"].sum()) == (3, 1)


@pytest.mark.parametrize("strand", "+-")
@pytest.mark.parametrize("route", ["count", "allocate"])
def test_a_read_from_every_place_on_both_alleles_gives_equal_evidence(bench, route, strand):
    """a1 has 30 more bases, and a2 has 12 fewer, of a repeat. Reads are aligned wherever they match in full."""
    bench.genome = bench.genome[:700] + "G" + "CAT" * 7 + bench.genome[722:]
    bench.exons = [("G", strand, 100, 900)]
    bench.variant(250, "1|0", alt=bench.genome[250] + bench.genome[1700:1730])
    bench.variant(700, ref=bench.genome[700:713], alt="G")
    files, folder = bench.inputs(), bench.folder / "f1"
    build_reference(bench.fasta(), files["gtf"], files["vcf"], folder, vcf_sample="S")
    with pysam.FastxFile(folder / ("genome.fa" if route == "count" else "transcripts.fa")) as fasta:
        contigs = {entry.name: entry.sequence for entry in fasta}
    for sequence in contigs.values():
        for start in range(100, 820) if route == "count" else range(len(sequence) - 49):
            bases, name = sequence[start : start + 50], f"r{len(bench.reads)}"
            for k, on in enumerate(contig for contig, letters in contigs.items() if bases in letters):
                bench.read(contigs[on].index(bases), bases=bases, name=name, on=on, flag=256 * k, AS=50)
    header = "".join(f"@SQ\tSN:{name}\tLN:{len(letters)}\n" for name, letters in contigs.items())
    counts = getattr(tr.reads, route)(bench.file("reads.sam", bench.reads, header), reference=folder)
    assert counts.layers["a1"].sum() == counts.layers["a2"].sum() > 80
