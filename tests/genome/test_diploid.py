import gzip
import json

import numpy as np
import pandas as pd
import pysam
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tremula as tr
from tremula.errors import InputError
from tremula.genome import fasta, read_reference
from tremula.pipelines.genome import build_reference

HEADER = """##fileformat=VCFv4.2
##contig=<ID=1>
##FORMAT=<ID=GT,Number=1,Type=String,Description="">
##FORMAT=<ID=PS,Number=1,Type=Integer,Description="">
#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT S
"""
TEN = "ACGTTGCAAC"


def sequences(path):
    with pysam.FastxFile(path) as file:
        return {entry.name: entry.sequence for entry in file}


def inputs(folder, sequence, records, genes):
    """Records are ``POS REF ALT CALL``; genes are a strand and 0-based exons."""
    (folder / "in.fa").write_text(f">1 the only one\n{sequence}\n")
    rows = ["1 {} . {} {} . PASS . GT:PS {}\n".format(*record.split()) for record in records]
    (folder / "in.vcf").write_text((HEADER + "".join(rows)).replace(" ", "\t"))
    line = '1\t.\texon\t{}\t{}\t.\t{}\t.\tgene_id "g{k}"; transcript_id "t{k}";\n'
    exons = [line.format(a + 1, b, strand, k=k) for k, (strand, *spans) in enumerate(genes) for a, b in spans]
    (folder / "in.gtf").write_text("".join(exons))
    return folder / "in.fa", folder / "in.gtf", folder / "in.vcf"


def build(folder, *arguments, **options):
    return build_reference(*inputs(folder, *arguments), folder / "out", vcf_sample="S", **options)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    contigs = {"chr1": 40_000, "chrX": 20_000, "chrY": 15_000, "chrM": 15_000}
    return tr.sim.genome(contigs, indel_rate=1 / 100, share_a1=0.4).write(tmp_path_factory.mktemp("inputs"))


def consensus(bcftools, fasta_path, vcf, sample, haplotype, folder):
    bcftools("view", "-Oz", "-o", packed := folder / "packed.vcf.gz", vcf)
    bcftools("index", "-f", packed)
    outputs = ["-o", folder / "theirs.fa", "-c", folder / "theirs.chain"]
    bcftools("consensus", "-f", fasta_path, "-s", sample, "-H", haplotype, *outputs, packed)
    return sequences(folder / "theirs.fa")


def test_haplotypes_and_chains_equal_those_of_bcftools(program, files, tmp_path, monkeypatch):
    monkeypatch.setattr(fasta, "BLOCK", 1001)
    build_reference(*files, out := tmp_path / "out", parents=("A", "B"))
    for parent, allele in (("A", "a1"), ("B", "a2")):
        theirs = consensus(program("bcftools"), files.fasta, files.vcf, parent, 1, tmp_path)
        with pysam.FastaFile(out / "genome.fa") as ours:
            assert {name: ours.fetch(f"{name}_{allele}") for name in theirs} == theirs
        chains = tr.genome.chains.read_chains(tmp_path / "theirs.chain"), read_reference(out).chains()[parent == "B"]
        for name in theirs:
            assert all(map(np.array_equal, chains[0][name], chains[1][name]))


@pytest.mark.parametrize("seed", range(4))
def test_overlapping_variants_give_way_as_in_bcftools(program, tmp_path, seed):
    rng = np.random.default_rng(seed)
    # In capitals: in lower case, bcftools 1.16 loses a SNP that shares its position with an insertion.
    sequence = "".join(rng.choice(list("ACGT"), 1500))
    records = []
    for position in np.flatnonzero(rng.random(1490) < 0.4):
        old, novel = sequence[position : position + rng.integers(2, 6)], "".join(rng.choice(list("ACGT"), 3))
        other = "CGTA"["ACGT".index(old[0])]
        choices = [(old[0], other), (old, old[0]), (old[0], old[0] + novel), (old, other + novel[:1])]
        kinds = [[0], [1], [2], [3], [0, 1]][rng.integers(5)]
        records += [f"{position + 1} {' '.join(choices[k])} {rng.choice(['0|1', '1|0', '1|1'])}" for k in kinds]
    built = build(tmp_path, sequence, records, [("+", (0, 10))])
    ours = sequences(built.folder / "genome.fa")
    for haplotype in (1, 2):
        theirs = consensus(program("bcftools"), tmp_path / "in.fa", tmp_path / "in.vcf", "S", haplotype, tmp_path)
        assert ours[f"1_a{haplotype}"] == theirs["1"]
    assert pd.read_table(built.folder / "variants.tsv")["records"].sum() == len(records)
    assert len(pd.read_table(built.folder / "skipped.tsv")) > 50


@settings(max_examples=60)
@given(st.data())
def test_transcripts_spell_what_their_variants_imply(tmp_path_factory, data):
    """Beside a model that keeps, for each base of the reference, what it becomes and what is inserted after it."""
    sequence, records, at = TEN * 6, [], 0
    own, inserted = [list(sequence), list(sequence)], [[""] * 60, [""] * 60]
    while (at := at + data.draw(st.integers(0, 4))) < 52:
        size, h, base = data.draw(st.integers(-6, 3)), data.draw(st.integers(0, 1)), sequence[at]
        ref = sequence[at : at + 1 + max(-size, 0)]
        alt = base + "TCA"[:size] if size > 0 else base if size else "CGTA"["ACGT".index(base)]
        own[h][at : at + len(ref)], inserted[h][at] = [alt[0], *[""] * (len(ref) - 1)], alt[1:]
        records.append(f"{at + 1} {ref} {alt} {1 - h}|{h}")
        at += len(ref)
    edges = sorted(data.draw(st.sets(st.integers(0, 60), min_size=6, max_size=6)))
    exons = list(zip(edges[::2], edges[1::2], strict=True))
    built = build(tmp_path_factory.mktemp("case"), sequence, records, [("+", *exons), ("-", *exons)])
    found, genome = sequences(built.folder / "transcripts.fa"), sequences(built.folder / "genome.fa")
    annotation = built.annotation()
    for h, suffix in enumerate(("_a1", "_a2")):
        kept = [(a, b) for a, b in exons if any(own[h][a:b])]
        bases = [k for a, b in kept for k in range(a, b) if own[h][k]]
        # Insertions beside an exon join it, except beyond the transcript's first and last base.
        gaps = {k for a, b in kept for k in range(a - 1, b) if bases[0] <= k < bases[-1]}
        expected = "".join(own[h][k] * (k in bases) + inserted[h][k] * (k in gaps) for k in range(60))
        assert found.get(f"t0{suffix}", "") == expected
        assert found.get(f"t1{suffix}", "") == expected[::-1].translate(str.maketrans("ACGT", "TGCA"))
        lifted = annotation.exons[annotation.transcripts.index[annotation.exons["transcript"]] == f"t0{suffix}"]
        assert "".join(genome[f"1{suffix}"][a:b] for a, b in lifted[["start", "end"]].to_numpy()) == expected


def test_genes_that_are_deleted_or_alike_are_flagged(tmp_path):
    records = [f"10 C{TEN} C 0|1", "22 C T 1|1", "32 C T 0|1", "34 T TAA 1|0", "49 ACAC A 0|1"]
    genes = [("+", (12, 18)), ("+", (20, 28)), ("-", (30, 38), (31, 39)), ("+", (50, 60))]
    table = build(tmp_path, TEN * 6, records, genes).genes
    assert table[["status", "n_snps", "n_indels", "comparable"]].to_numpy().tolist() == [
        ["deleted on a2", 0, 1, False],
        ["no variant in exons", 0, 0, True],
        ["ok", 1, 1, True],
        ["ok", 0, 1, True],
    ]


def test_a_gene_keeps_one_phase_set(tmp_path):
    records = ["1 A T 0|1:1", "2 C T 0|1:2", "3 G T 1|0:2", "4 T A 0/1", "5 T A 1/1", "11 A G 0|1:11"]
    built = build(tmp_path, TEN * 2, records, [("+", (0, 10))])
    assert sequences(built.folder / "genome.fa") == {"1_a1": f"ACTTAGCAAC{TEN}", "1_a2": "ATGTAGCAACGCGTTGCAAC"}
    assert not built.phased_across_features


def test_masking_snps_alone_and_regions(tmp_path):
    (bed := tmp_path / "peaks.bed").write_text("track name=x\nchr1\t4\t6\tgone\t0\t+\nchr1\t8\t12\nchr9\t1\t2\n")
    arguments = "acgttGCAAC" + TEN, ["2 C T 0|1", "3 GTTG G 0|1", "9 A G 1|1"], [("+", (0, 20))]
    folder = build(tmp_path, *arguments, masked=True, bed=[bed]).folder
    assert sequences(folder / "masked.fa") == {"1": f"aNgttGCAGC{TEN}"}
    assert sequences(folder / "genome.fa")["1_a2"] == f"atgCAGC{TEN}"
    assert (folder / "lifted_peaks.bed").read_text() == "1_a1\t4\t6\tgone\t0\t+\n1_a1\t8\t12\n1_a2\t5\t9\n"
    build(tmp_path, *arguments, snps_only=True)
    assert sequences(folder / "genome.fa")["1_a2"] == f"atgttGCAGC{TEN}"
    assert not (folder / "masked.fa").exists()


@pytest.mark.parametrize(
    ("options", "contigs"),
    [
        ([], "X_a1 X_a2 Y_a1 Y_a2 M_a1 M_a2"),
        (["--sex", "female", "--maternal", "B"], "X_a1 X_a2 M_a2"),
        (["--sex", "male", "--maternal", "a1"], "X_a1 Y_a2 M_a1"),
    ],
)
def test_copies_follow_sex_and_cross(command, files, tmp_path, options, contigs):
    paths = ["--fasta", files.fasta, "--gtf", files.gtf, "--vcf", files.vcf, "--out", tmp_path]
    assert "a1 is A and a2 is B" in command("genome", *paths, "--parents", "A", "B", *options)
    built = read_reference(tmp_path)
    assert list(built.contigs.index) == [f"chr{name}" for name in f"1_a1 1_a2 {contigs}".split()]
    copies = built.annotation().genes["row"].value_counts().sort_index()
    assert (copies == 2).tolist() == built.genes["comparable"].tolist()
    assert list(pd.read_table(tmp_path / "transcripts.tsv")["transcript"].sort_values()) == sorted(
        sequences(tmp_path / "transcripts.fa")
    )
    assert pd.read_table(tmp_path / "variants.tsv")["records"].sum() == files.vcf.read_text().count("PASS")


def test_pseudoautosomal_genes_have_two_copies_and_both_on_x(files, tmp_path, monkeypatch):
    whole = build_reference(*files, tmp_path / "whole", parents=("A", "B"))
    genes, theirs = tr.genome.read_annotation(files.gtf).genes, sequences(whole.folder / "genome.fa")
    (inner, outer, *_), (twin, own, *_) = (genes.index[genes["chrom"] == name] for name in ("chrX", "chrY"))
    ends = {name: int(genes.loc[gene, "end"]) + 10 for name, gene in (("X", inner), ("Y", twin))}
    regions = {("X", 20_000): [(0, ends["X"])], ("Y", 15_000): [(0, ends["Y"])]}
    monkeypatch.setattr("tremula.genome.contigs.PSEUDOAUTOSOMAL", regions)
    male = build_reference(*files, tmp_path / "male", parents=("A", "B"), sex="male", maternal="A", masked=True)
    assert male.genes["status"].reindex([inner, outer, twin, own]).fillna("").tolist() == [
        "ok",
        "one copy",
        "",
        "one copy",
    ]
    ours = sequences(male.folder / "genome.fa")
    paternal, y = ours["chrX_a2"].rstrip("N"), ours["chrY_a2"].lstrip("N")
    assert ours["chrX_a1"] == theirs["chrX_a1"]
    assert (theirs["chrX_a2"].startswith(paternal), theirs["chrY_a2"].endswith(y)) == (True, True)
    assert (len(paternal), len(y)) == pytest.approx((ends["X"], 15_000 - ends["Y"]), abs=100)
    assert set(sequences(male.folder / "masked.fa")["chrY"][: ends["Y"]]) == {"N"}
    assert twin not in build_reference(*files, tmp_path / "either", parents=("A", "B")).genes.index


def test_untidy_files_and_threads_change_nothing(files, tmp_path, rng):
    lines = files.vcf.read_text().replace("chrM", "MT").replace("chr", "").splitlines(keepends=True)
    header, records = [x for x in lines if x[0] == "#"], rng.permutation([x for x in lines if x[0] != "#"])
    for k in range(2):
        (tmp_path / f"{k}.vcf.gz").write_bytes(gzip.compress("".join([*header, *records[k::2]]).encode()))
        (tmp_path / f"{k}.vcf.gz.tbi").write_text("stale")
    (tmp_path / "in.fa.gz").write_bytes(gzip.compress(files.fasta.read_bytes().replace(b"\n", b"\r\n")))
    build_reference(*files, tmp_path / "tidy", parents=("A", "B"), threads=1)
    vcfs = list(tmp_path.glob("*.vcf.gz"))
    build_reference(tmp_path / "in.fa.gz", files.gtf, vcfs, tmp_path / "untidy", vcf_sample="F1", threads=2)
    tidy, untidy = (json.loads((tmp_path / name / "run.json").read_text())["files"] for name in ("tidy", "untidy"))
    assert tidy == untidy


@pytest.mark.parametrize(
    ("records", "exon", "options", "message"),
    [
        (["1 C T 0|1", "2 A T 0|1", "3 G T 0|1", "99 A T 0|1"], (0, 9), {}, "3 of 4 variants.*1:1.*genome build"),
        (["1 A T 0|1"], (0, 11), {}, "g0 ends at 11"),
        (["1 A T 0/1", "2 C T 1/1"], (0, 9), {}, "Phase the VCF"),
        (["1 A T 0|1"], (0, 9), {"maternal": "CAST"}, "--maternal must be"),
    ],
)
def test_mistakes_leave_nothing(tmp_path, records, exon, options, message):
    with pytest.raises(InputError, match=message):
        build(tmp_path, TEN, records, [("+", exon)], **options)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.fa", "in.gtf", "in.vcf"]


def test_a_male_needs_a_mother_and_a_reference_its_record(files, tmp_path):
    with pytest.raises(InputError, match="--maternal"):
        build_reference(*files, tmp_path, parents=("A", "B"), sex="male")
    with pytest.raises(InputError, match="tremula genome"):
        read_reference(tmp_path)
    (tmp_path / "run.json").write_text('{"reference": {"format_version": 2}}')
    with pytest.raises(InputError, match="newer tremula"):
        read_reference(tmp_path)
