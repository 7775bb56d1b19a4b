"""Counting by variants, on reads placed by hand."""

import pytest

import tremula as tr
from tremula.errors import InputError
from tremula.reads.aligners.presets import Job


def found(counts, column="G", row=0):
    """All molecules, a1 and a2."""
    return tuple(int(counts.to_df(layer)[column].iloc[row]) for layer in (None, "a1", "a2"))


def account(counts):
    return {fate: n for fate, n in counts.uns["tremula"]["counting"]["records"].sum().items() if n}


def test_every_record_is_accounted_for(bench):
    bench.variant(120)
    bench.exons.append(("twin", "-", 1200, 1600))
    for flag in (0, 4, 256, 512, 1024, 2048):
        bench.read(100, flag=flag)
    bench.read(100, mapq=3), bench.read(100, vW=2), bench.read(100, vW=1, alt=[120])
    bench.read(200), bench.read(100, quality="#"), bench.read(1000), bench.read(1300)
    counts = bench.count()
    assert found(counts) == (4, 1, 1)
    once = ["unmapped", "secondary", "supplementary", "failed quality checks", "duplicate", "low mapping quality"]
    once += ["failed WASP", "in no gene", "in several genes or places"]
    assert account(counts) == dict.fromkeys(once, 1) | {"counted with an allele": 2, "counted without an allele": 2}
    assert found(bench.count(keep_duplicates=True, min_mapq=0, min_base_quality=0)) == (6, 4, 1)
    assert counts.obs_names.tolist() == ["reads"]
    assert (counts.uns["tremula"]["molecules"], counts.uns["tremula"]["bias_protected"]) == ("reads", False)


def test_mates_and_snps_share_one_vote(bench):
    bench.variant(120), bench.variant(130, "1|0")
    bench.read(100, name="pair/1", alt=[130], flag=65), bench.read(110, name="pair/2", alt=[130], flag=145)
    bench.read(100, alt=[120])
    bench.read(100)  # one SNP of each haplotype
    counts = bench.count()
    assert found(counts) == (3, 1, 1)
    assert counts.uns["tremula"]["counting"]["molecules"]["undecided"] == 1
    by_snp = bench.count(per="snp")
    assert (found(by_snp, "1:121"), found(by_snp, "1:131")) == ((3, 2, 1), (3, 1, 2))


def test_a_umi_goes_by_the_quality_of_its_reads(bench):
    bench.variant(120)
    for umi, reads in {"AAAA": ["I", "I", "-I"], "CCCC": ["5", "-I"], "GGGG": ["I", "-I"], "-": ["I"]}.items():
        for read in reads:
            bench.read(100, alt=[120] * (read[0] == "-"), quality=read[-1], CB="AC-1", UB=umi, flag=1024)
    counts = bench.count()
    assert found(counts) == (3, 1, 1)
    assert (counts.obs_names[0], counts.uns["tremula"]["molecules"], account(counts)["no UMI"]) == ("AC-1", "umis", 1)


def test_raw_umis_merge_with_a_larger_neighbour(bench):
    bench.variant(120)
    for umi, reads in {"AAAA": 5, "AAAC": 2, "AAGC": 1, "TTTT": 4, "TTTG": 4, "ANAA": 1}.items():
        for _ in range(reads):
            bench.read(100, CB="AC", UR=umi)
    assert found(bench.count(umi_tag="UR")) == (3, 3, 0)
    assert found(bench.count(umi_tag="UR", merge_umis=False)) == (5, 5, 0)
    with pytest.raises(InputError, match="no UB tag; their tags are 'CB', 'UR'"):
        bench.count()


def test_strands_and_introns(bench):
    bench.exons.append(("nested", "+", 480, 560))
    bench.variant(120), bench.variant(430), bench.variant(402)
    bench.read(100), bench.read(100, flag=16, alt=[120]), bench.read(100, flag=1 + 128 + 16)
    bench.read(415, alt=[430]), bench.read(490)
    bench.read(355, alt=[402])  # the end of a spliced read, left in the intron
    assert found(bench.count()) == (4, 2, 1)
    assert found(bench.count(strand="forward")) == (3, 2, 0)
    assert found(bench.count(strand="reverse")) == (1, 0, 1)
    counts = bench.count(introns=True)
    assert (found(counts), found(counts, "nested")) == ((5, 2, 2), (1, 0, 0))


def test_an_allele_that_the_aligner_clipped_still_counts(bench):
    bench.variant(148), bench.variant(149), bench.variant(200)
    both = bench.genome[100:148] + bench.alt(148) + bench.alt(149)
    bench.read(100), bench.read(100, "48M2S", bases=both)
    bench.read(200), bench.read(201, "1S49M", bases=bench.alt(200) + bench.genome[201:250])
    bench.read(100, "40M10S", bases=both)  # no variant explains this clip
    assert found(bench.count()) == (5, 2, 2)
    bench.header = "@PG\tID:STAR\tCL:STAR --waspOutputMode SAMtag\n"
    counts = bench.count(fasta=bench.fasta())
    assert (found(counts), counts.uns["tremula"]["bias_protected"]) == ((5, 2, 0), False)


def test_a_read_counts_if_all_its_alignments_overlap(bench):
    bench.variant(145)
    for name, other in {"one locus": (100, "43M900N7M"), "two loci": (1000, "50M"), "one missing": None}.items():
        bench.read(100, alt=[145], name=name[-3:], mapq=3, NH=2)
        if other:
            bench.read(*other, name=name[-3:], mapq=3, NH=2, flag=256)
    counts = bench.count()
    assert found(counts) == (1, 0, 1)
    assert account(counts) == {"secondary": 2, "low mapping quality": 2, "counted with an allele": 1}


def test_a_short_end_beyond_a_junction_is_no_evidence(bench):
    bench.variant(602)
    bench.read(355, "45M200N5M", bases=bench.genome[355:400] + bench.genome[600:605])
    bench.read(370, "30M200N20M", bases=bench.genome[370:400] + bench.genome[600:620])
    bench.read(355, "45=200N2=1X2=", bases=bench.genome[355:400] + "==" + bench.alt(602) + "==")
    bench.read(370, "3H30M200N1=1P19=", bases="=" * 50, flag=128)  # unpaired, so it is no second mate
    assert found(bench.count(strand="forward")) == (4, 2, 0)


def test_indels_count_wherever_the_aligner_puts_them_in_a_repeat(bench):
    g = bench.genome = bench.genome[:200] + "GCACACAT" + bench.genome[208:]
    bench.variant(200, ref="GCA", alt="G"), bench.variant(700, alt=g[700] + "TTG"), bench.variant(120)
    deleted = g[160:201] + g[203:252]
    bench.read(160, "41M2D49M", bases=deleted), bench.read(160, "45M2D45M", bases=deleted)
    bench.read(160, "90M", bases=g[160:250]), bench.read(100)
    bench.read(160, "46M", bases=g[160:206])  # ends within the repeat
    bench.read(660, "41M3I46M", bases=g[660:701] + "TTG" + g[701:747])
    assert found(bench.count(fasta=bench.fasta())) == (6, 2, 3)
    assert found(bench.count()) == found(bench.count(fasta=bench.fasta(), snps_only=True)) == (6, 1, 0)


@pytest.mark.parametrize(
    ("ref", "alt", "shared"), [("G", "GCA", 6), ("GCACA", "G", 2), ("GC", "G", 0), ("G", "GTTG", 3)]
)
def test_a_read_that_ends_at_an_indel_is_read_to_the_first_base_that_differs(bench, ref, alt, shared):
    """One read of each allele starts at every place, and is clipped at the indel unless it goes 14 bases past it."""
    g = bench.genome = bench.genome[:248] + "TTGCACACAGT" + bench.genome[259:]
    bench.variant(250, ref=ref, alt=alt)
    other, change = g[:251] + alt[1:] + g[250 + len(ref) :], len(alt) - len(ref)
    inserted, gap = max(change, 0), f"{abs(change)}{'I' if change > 0 else 'D'}"
    files = {}
    for name, sequence in (("ref", g), ("alt", other)):
        bench.reads = []
        for start in range(150, 290):
            left, bases = 251 - start, sequence[start : start + 90]
            right = 90 - left - inserted
            if name == "ref" or left >= 90:
                bench.read(start, "90M", bases=bases)
            elif right >= 90:
                bench.read(start - change, "90M", bases=bases)
            elif left < 14:
                bench.read(251 + inserted - change, f"{90 - right}S{right}M", bases=bases)
            else:
                bench.read(start, f"{left}M{90 - left}S" if right < 14 else f"{left}M{gap}{right}M", bases=bases)
        files[name] = bench.bam(name)
    counts = bench.count(list(files.values()), fasta=bench.fasta())
    # Such a read holds the repeat, as the shorter allele has it, and a base on each side.
    assert [found(counts, row=row)[1:] for row in (0, 1)] == [(89 - shared, 0), (0, 89 - shared)]


def test_reads_over_a_snp_that_mimics_a_paralog_are_no_evidence(bench):
    copy = bench.genome[180:220] + bench.alt(220) + bench.genome[221:260]
    bench.genome = bench.genome[:1800] + copy[::-1].translate(str.maketrans("ACGT", "TGCA")) + bench.genome[1880:]
    bench.variant(220), bench.variant(240)
    bench.read(200), bench.read(230)
    assert found(bench.count()) == (2, 2, 0)
    counts = bench.count(fasta=bench.fasta())
    assert (found(counts), account(counts)["counted without an allele for fear of bias"]) == ((2, 1, 0), 1)
    assert counts.uns["tremula"]["bias_protected"]


@pytest.mark.parametrize(
    ("aligner", "protected"),
    [
        ("STAR", True),
        ("hisat2", False),
        ("hisat2\tCL:hisat2 --score-min L,0,-0.2", False),
        (f"hisat2\tCL:{' '.join(Job('hisat2', 'plain', None, '', 1).command([['r.fq']], True))}", True),
    ],
)
def test_the_genome_protects_only_after_a_tolerant_aligner(bench, aligner, protected):
    bench.variant(120), bench.read(100)
    bench.header = f"@PG\tID:{aligner}\n"
    assert bench.count(fasta=bench.fasta()).uns["tremula"]["bias_protected"] == protected


def test_phase_sets_are_never_summed(bench):
    for at, call in {120: "0|1:5", 200: "0|1:5", 300: "0|1:9", 1300: "0/1", 1400: "1/0"}.items():
        bench.variant(at, call)
    bench.read(100), bench.read(180, alt=[200]), bench.read(280)
    bench.read(1280), bench.read(1380, alt=[1400]), bench.read(1380, alt=[1400])
    counts = bench.count()
    assert (found(counts), found(counts, "H")) == ((3, 1, 1), (3, 0, 2))
    assert (counts.uns["tremula"]["phased_across_features"], counts.var["phased"].tolist()) == (False, [True, False])
    assert found(bench.count(phased_only=True), "H") == (3, 0, 0)


def test_pooled_donors_have_their_own_genotypes(bench):
    bench.samples = ["S", "T", "U"]
    bench.variant(120, "0|1", "1|0", "0|0")
    for cell in ("AA-1", "CC-1", "GG-1", "TT-1", "AA-2"):
        bench.read(100, CB=cell, UB="ACGT")
    table = [["cell", "donor_id"], ["AA", "S"], ["CC", "T"], ["GG", "U"], ["TT", "doublet"]]
    counts = bench.count(vcf_sample=None, barcodes=bench.file("donors.tsv", table))
    assert [found(counts, row=row) for row in range(3)] == [(1, 1, 0), (1, 0, 1), (1, 0, 0)]
    assert counts.obs["sample"].to_dict() == {"AA": "S", "CC": "T", "GG": "U"}
    assert (counts.uns["tremula"]["phased_across_samples"], account(counts)["barcode not listed"]) == (False, 2)
    assert found(bench.count(vcf_sample=None, barcodes=bench.folder / "donors.tsv", per="snp"), "1:121", 2) == (0, 0, 0)


def test_by_snp_the_only_sample_needs_no_choosing(bench):
    bench.variant(120, "1|0"), bench.variant(130, "1/1")
    bench.read(100, name="*"), bench.read(101, name="*")
    counts = bench.count(vcf_sample=None, per="snp", gtf=None)
    assert (counts.var_names.tolist(), found(counts, "1:121")) == (["1:121"], (2, 0, 2))
    with pytest.raises(InputError, match="the same on both haplotypes: 1; blacklisted: 1"):
        bench.count(blacklist=bench.file("b.bed", [["1", 0, 2000]]))


def test_a_list_of_mostly_absent_barcodes_draws_attention(bench, caplog):
    bench.variant(120)
    bench.read(100, CB="AA-1", UB="ACGT")
    assert bench.count(barcodes=bench.file("cells.tsv", [["AA"], ["CC"], ["GG"]])).n_obs == 3
    assert "2 of the 3 barcodes" in caplog.text


def test_an_empty_well_keeps_its_row(bench):
    bench.variant(120)
    empty = bench.bam("empty")
    bench.read(100)
    assert bench.count([empty, bench.bam("full")]).to_df("a1")["G"].to_dict() == {"empty": 0, "full": 1}


def test_several_bams(bench):
    bench.samples = ["S", "T"]
    bench.variant(120, "0|1", "1|0")
    bench.read(100, CB="AA", UB="ACGT")
    bams = [bench.bam("S"), bench.bam("T")]
    assert bench.count(bams).obs["sample"].to_dict() == {"S_AA": "S", "T_AA": "T"}
    named = bench.count(bams, vcf_sample=None, cell_tag="none")
    assert named.to_df("a1")["G"].to_dict() == {"S": 1, "T": 0}


def test_a_false_heterozygote_is_flagged_and_an_imprinted_gene_is_not(bench):
    for at in (120, 220, 1300, 1400):
        bench.variant(at)
    for k in range(60):
        bench.read(100), bench.read(200, alt=[220] * (k % 2)), bench.read(1280), bench.read(1380)
    counts = bench.count()
    assert counts.uns["tremula"]["counting"]["suspect_sites"].tolist() == ["1:121"]
    assert counts.var["n_suspect_sites"].tolist() == [1, 0]
    assert found(bench.count(blacklist=bench.file("b.bed", [["chr1", 120, 121]]))) == (120, 30, 30)


def test_mismatched_inputs_are_refused(bench):
    for k in range(30):
        bench.variant(110 + 9 * k, ref=bench.alt(110 + 9 * k), alt=bench.alt(110 + 9 * k, 2))
        bench.read(100 + 8 * k, CB="AA", UB="ACGT")
    for message, options in {
        "different genome builds": {},
        "REF is not what": {"fasta": bench.fasta()},
        "barcode not listed: 30.*--barcodes": {"barcodes": bench.file("cells.txt", [["CC"]])},
        "no XC tag": {"cell_tag": "XC"},
        "Nothing was counted.*--min-mapq": {"min_mapq": 99},
        "needs --gtf": {"gtf": None},
        "--parents A B": {"vcf_sample": None},
    }.items():
        with pytest.raises(InputError, match=message):
            bench.count(**options)


def test_the_command(bench, command, refusal):
    bench.variant(120, "1/1")
    bench.read(100, on="chr1"), bench.read(100, alt=[120], on="chr1"), bench.read(110, alt=[120], on="chr1")
    bam, files, out = bench.bam(contigs=["chr1"]), bench.inputs(), bench.folder / "counts.h5ad"
    arguments = "count", bam, "--vcf", files["vcf"], "--gtf", files["gtf"], "--parents", "S", "REF", "--out"
    said = command(*arguments, out)
    assert "2 reads of S and 1 of REF" in said
    assert "reconciled" in said
    assert "not fully protected" in said
    counts = tr.read(out)
    assert (found(counts), counts.var["chrom"].iloc[0]) == ((3, 2, 1), "chr1")
    assert counts.uns["tremula"]["command"].startswith("tremula count ")
    bam.write_bytes(bam.read_bytes()[:-30])
    assert "truncated" in refusal(*arguments, bench.folder / "other.h5ad")
    assert not (bench.folder / "other.h5ad").exists()
