import gzip
import os
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pysam
import pytest

import tremula as tr
from tremula.pipelines.genome import build_reference
from tremula.reads.aligners.presets import PROGRAMS

TRUSEQ = "AGATCGGAAGAGCACACGTCTGAACTCCAGTCA", "AGATCGGAAGAGCGTCGTGTAGGGAAAGAGTGT"  # from cutadapt's guide


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Inputs in a folder whose name no shell would take for one word."""
    folder = tmp_path_factory.mktemp("inputs") / "Bl6 x Cast's, $HOME (1);"
    genome = tr.sim.genome({"1": 60_000, "2": 40_000}, seed=2)
    files = genome.write(folder)
    build_reference(*files, folder / "f1", parents=("A", "B"), masked=True)
    bulk, cells = (tr.sim.reads(genome, 1500, protocol=protocol, n_cells=8) for protocol in ("bulk", "10x"))
    (r1, r2), (b1, b2) = bulk.write_fastq(folder / "bulk"), cells.write_fastq(folder / "10x")
    whitelist = cells.write_barcodes(folder / "whitelist.txt")
    return SimpleNamespace(
        files=files,
        bulk=bulk,
        cells=cells,
        pairs=["--r1", r1, "--r2", r2],
        droplets=["--r1", b1, "--r2", b2, "--chemistry", "10x-3p-v3", "--whitelist", whitelist],
        diploid=["--reference", folder / "f1"],
        plain=["--fasta", files.fasta, "--gtf", files.gtf, "--index", folder / "index"],
    )


@pytest.fixture
def align(command, program, tmp_path):
    def run(aligner, *arguments, out="my reads.bam"):
        program(PROGRAMS[aligner])
        return command("align", "--aligner", aligner, *arguments, "--threads", 2, "--out", tmp_path / out)

    return run


def records(path):
    with pysam.AlignmentFile(path) as bam:
        return list(bam)


def best_haplotypes(path):
    """For each read that has alignments, the endings of those with the fewest edits."""
    edits = defaultdict(lambda: defaultdict(dict))
    for record in records(path):
        if not record.is_unmapped:
            cost = record.get_tag("NM") + record.query_length - record.query_alignment_length
            mates = edits[record.query_name][record.reference_name]
            mates[record.is_read1] = min(cost, mates.get(record.is_read1, cost))
    scores = {
        read: {name: sum(100 - x for x in mates.values()) for name, mates in by.items()} for read, by in edits.items()
    }
    return {read: {name[-2:] for name in by if by[name] == max(by.values())} for read, by in scores.items()}


@pytest.mark.parametrize(
    ("aligner", "preset", "least"),
    [
        ("star", "combined", 0.99),
        ("hisat2", "combined", 0.98),
        ("star", "aspen", 0.35),
        *((aligner, "transcriptome", 0.97) for aligner in PROGRAMS),
    ],
)
def test_reads_fit_their_own_haplotype_best(align, made, tmp_path, aligner, preset, least):
    said = align(aligner, *made.pairs, *made.diploid, "--preset", preset)
    aligned = {(r.query_name, r.is_read1) for r in records(tmp_path / "my reads.bam") if not r.is_unmapped}
    assert said.startswith(f"{len(aligned):,} of ")
    best = best_haplotypes(tmp_path / "my reads.bam")
    right = [found == {read[-2:]} for read, found in best.items() if len(found) == 1]
    assert len(best) > least * len(made.bulk.library.molecule)
    assert np.mean(right) > 0.99
    if preset != "aspen":
        informative = (made.bulk.molecules["snp"] | made.bulk.molecules["indel"]).mean()
        assert len(right) / len(best) == pytest.approx(informative, abs=0.04)


@pytest.mark.parametrize(
    ("aligner", "preset", "least"),
    [("star", "masked", 0.97), ("hisat2", "masked", 0.9), ("bowtie2", "plain", 0.6), ("bowtie", "plain", 0.55)],
)
def test_single_reads_land_where_they_came_from(align, made, tmp_path, aligner, preset, least):
    said = align(aligner, *made.pairs[:2], *(made.plain if preset == "plain" else made.diploid), "--preset", preset)
    truth = {r.query_name: r for r in records(made.bulk.write_bam(tmp_path / "truth.bam")) if r.is_read1}
    with pysam.AlignmentFile(tmp_path / "my reads.bam") as bam:
        found = [r for r in bam.fetch() if not r.is_secondary]
    right = sum(
        bool(set(r.get_reference_positions()) & set(truth[r.query_name].get_reference_positions())) for r in found
    )
    assert right > least * len(truth)
    assert f"{len(found):,} of {len(truth):,} reads" in said
    assert ("does not splice" in said) == aligner.startswith("bowtie")


def test_bowtie_keeps_reads_with_several_places(align, made, tmp_path):
    align("bowtie", *made.pairs[:2], "--fasta", made.diploid[1] / "genome.fa")
    found = records(tmp_path / "my reads.bam")
    assert len(found) == len(made.bulk.library.molecule)
    assert {r.mapping_quality for r in found if not r.is_unmapped} == {0, 255}


@pytest.mark.parametrize("preset", ["combined", "transcriptome"])
def test_cell_barcodes_reach_every_alignment(align, made, tmp_path, preset):
    align("star", *made.droplets, *made.diploid, "--preset", preset)
    found = records(tmp_path / "my reads.bam")
    molecules = made.cells.molecules.iloc[[int(r.query_name.split(":")[0]) for r in found]]
    assert [r.get_tag("CB") + "-1" for r in found] == [made.cells.cells[k] for k in molecules["cell"]]
    assert {len(r.get_tag("UR")) for r in found} == {12}
    assert any(r.is_secondary for r in found)


def test_wasp_tags_reads_at_snps_and_starsolo_counts(align, made, tmp_path):
    (vcf := tmp_path / "cast.vcf.gz").write_bytes(
        gzip.compress(made.files.vcf.read_bytes().replace(b"\n1\t", b"\nchr1\t"))
    )
    align("star", *made.droplets, *made.plain, "--vcf", vcf, "--parents", "REF", "B")
    found = records(tmp_path / "my reads.bam")
    tagged = {int(r.query_name.split(":")[0]) for r in found if r.has_tag("vW")}
    assert np.mean(made.cells.molecules.index.isin(tagged) == made.cells.molecules["snp"]) > 0.97
    assert len({(r.get_tag("CB"), r.get_tag("UB")) for r in found}) == pytest.approx(1500, rel=0.02)
    assert (tmp_path / "my reads.bam.solo/Gene/raw/matrix.mtx").exists()
    align("star", *made.pairs, *made.diploid)
    assert sorted(path.name for path in tmp_path.glob("my*")) == ["my reads.bam", "my reads.bam.log"]


def test_wasp_does_not_single_out_the_reference_allele(align, made, tmp_path):
    align("star", *made.pairs, *made.plain, "--vcf", made.files.vcf, "--vcf-sample", "F1")
    found = [r for r in records(tmp_path / "my reads.bam") if r.has_tag("vW") and r.query_name.endswith("a1")]
    assert np.mean([r.get_tag("vW") == 1 for r in found]) > 0.96


@pytest.mark.parametrize("aligner", ["star", "bowtie"])
def test_two_references_give_the_reads_in_one_order(align, made, tmp_path, aligner):
    align(aligner, *made.pairs, *made.diploid, "--preset", "two-reference", out="x.bam")
    names = [name[1:] for name in gzip.decompress(made.pairs[1].read_bytes()).decode().split()[::4]]
    for allele in ("a1", "a2"):
        found = [r for r in records(tmp_path / f"x.{allele}.bam") if r.is_read1 and not r.is_secondary]
        assert [r.query_name for r in found] == names
        assert {r.reference_name for r in found if not r.is_unmapped} == {f"1_{allele}", f"2_{allele}"}


def test_lanes_are_trimmed_and_the_index_is_kept(align, program, made, tmp_path):
    program("cutadapt")
    letters = made.bulk.genome.sequences["1"].tobytes().decode()
    reads = [(letters[100 * k :][: 10 if k == 0 else 50] + TRUSEQ[k % 2] + "T" * 80)[:90] for k in range(10)]
    texts = ["".join(f"@r{k}\n{reads[k]}\n+\n{'F' * 90}\n" for k in lane).encode() for lane in (range(5), range(5, 10))]
    (tmp_path / "a.fq").write_bytes(texts[0])
    (tmp_path / "b.fq.gz").write_bytes(gzip.compress(texts[1]))
    arguments = "--r1", tmp_path / "a.fq", tmp_path / "b.fq.gz", "--fasta", made.files.fasta, "--trim"
    said = align("bowtie2", *arguments)
    assert "1 of 10 reads or pairs too short" in said and "index is kept" in said
    assert [(r.reference_start, r.cigarstring) for r in records(tmp_path / "my reads.bam")] == [
        (100 * k, "50M") for k in range(1, 10)
    ]
    assert "index is kept" not in align("bowtie2", *arguments, "--aligner-options=--trim3 5")
    assert records(tmp_path / "my reads.bam")[0].cigarstring == "45M"


@pytest.fixture
def on_a_transcript(align, made, tmp_path):
    """Align pairs of 90 bases from fragments that `cut` takes from a transcript. The first mates' CIGARs."""
    letters = made.bulk.genome.sequences["1"].tobytes().decode()[:3000]
    letters = letters[:2030] + TRUSEQ[0][:13] + letters[2043:]

    def run(aligner, cut, *options, copies=1, length=3000):
        (fasta := tmp_path / "t.fa").write_text("".join(f">t{k}\n{letters[:length]}\n" for k in range(copies)))
        for mate, adapter in enumerate(TRUSEQ):
            strands = [x[::-1].translate(str.maketrans("ACGT", "TGCA")) if mate else x for x in cut(letters)]
            lines = (f"@r{k}\n{(x + adapter + 'T' * 90)[:90]}\n+\n{'F' * 90}\n" for k, x in enumerate(strands))
            (tmp_path / f"{mate}.fq").write_text("".join(lines))
        reads = "--r1", tmp_path / "0.fq", "--r2", tmp_path / "1.fq"
        align(aligner, *reads, "--fasta", fasta, "--preset", "transcriptome", *options)
        return [r.cigarstring if r.is_proper_pair else None for r in records(tmp_path / "my reads.bam") if r.is_read1]

    return run


def test_trimmed_mates_may_coincide_and_a_genes_likeness_to_the_adapter_stays(on_a_transcript, program):
    program("cutadapt")
    found = on_a_transcript("bowtie", lambda x: [x[100:300], x[500:560], x[2000:2200]], "--trim")
    assert found == ["90M", "60M", "90M"]


def test_bowtie_finds_a_pair_on_every_transcript(on_a_transcript):
    assert on_a_transcript("bowtie", lambda x: [x[100:300]], copies=120, length=400) == ["90M"] * 120


def test_star_takes_deletions_and_long_fragments_on_a_transcript(on_a_transcript):
    plain, long, deletion = on_a_transcript("star", lambda x: [x[100:300], x[250:1250], x[500:545] + x[551:700]])
    assert plain == long == "90M" and "M6D" in deletion


def test_trimming_leaves_barcodes_whole(align, program, made, tmp_path):
    program("cutadapt")
    align("star", *made.droplets, *made.diploid, "--trim")
    assert {r.get_tag("CB") + "-1" for r in records(tmp_path / "my reads.bam")} == set(made.cells.cells)


def test_mistakes_are_named_and_leave_nothing(refusal, program, made, tmp_path):
    program("STAR")
    r1, r2, barcodes, cdna = made.pairs[1], made.pairs[3], made.droplets[1], made.droplets[3]
    text = gzip.decompress(r2.read_bytes())
    (cut := tmp_path / "cut.fq").write_bytes(text[:-20])
    (short := tmp_path / "short.fq").write_bytes(text[: text.rindex(b"\n@") + 1])
    (foreign := tmp_path / "foreign.fq").write_text(f"@r\n{'AC' * 40}\n+\n{'F' * 80}\n")
    (out := tmp_path / "out").mkdir()
    for arguments, message in [
        (["--r1", r1, "--r2", cut], "middle of a read"),
        (["--r1", r1, "--r2", short], "Copy them again"),
        (["--r1", r1, "--r2", cdna], "different reads"),
        (["--r1", made.files.fasta], "FASTQ records"),
        (["--r1", cdna, "--r2", barcodes, *made.droplets[4:]], "--r1 is the barcode read"),
        (made.droplets[:6], "--whitelist"),
        ([*made.droplets, "--aligner", "hisat2"], "Only STAR"),
        ([*made.pairs, "--preset", "masked", "--aligner", "bowtie"], "--aligner star or hisat2 or bowtie2"),
        ([*made.pairs, "--preset", "wasp"], "--vcf"),
        ([*made.pairs, "--aligner-options=--a $(b)"], "only letters"),
        ([*made.pairs, "--aligner-options=--noSuchOption 1"], "noSuchOption"),
        (["--r1", foreign], "None of the 1 reads"),
    ]:
        assert message in refusal("align", *arguments, *made.diploid, "--out", out / "x.bam")
        assert not list(out.iterdir())


def test_gapless_alignment_to_a_genome_without_indels_is_refused(refusal, made, tmp_path):
    build_reference(*made.files, snps := tmp_path / "snps", parents=("A", "B"), snps_only=True)
    assert "no indels" in refusal(
        "align", *made.pairs, "--reference", snps, "--preset", "aspen", "--out", tmp_path / "x.bam"
    )


def test_a_missing_aligner_and_a_strangers_bam(refusal, made, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    arguments = "align", *made.pairs, *made.diploid, "--out", tmp_path / "x.bam"
    assert "apt-get install rna-star" in refusal(*arguments)
    Path(arguments[-1]).write_text("precious")
    assert "not from an earlier" in refusal(*arguments)
    (log := tmp_path / "x.bam.log").write_text("tremula align 0.2.0\n")
    assert "rna-star" in refusal(*arguments)
    os.utime(log, (0, 0))  # as if duplicates had been marked in the BAM since
    assert "has changed since" in refusal(*arguments)
