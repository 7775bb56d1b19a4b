import gzip

import numpy as np
import pysam
import pytest
from pysam import bcftools

from tremula.errors import InputError
from tremula.genome import read_variants
from tremula.io.vcf import calls


@pytest.fixture
def vcf(tmp_path):
    """Write records given as ``POS REF ALT FILTER FORMAT CALL...``."""

    def write(*records, samples="S", name="calls.vcf", contig="1"):
        lines = ["##fileformat=VCFv4.2", f"##contig=<ID={contig}>"]
        lines += ['##FORMAT=<ID=GT,Number=1,Type=String,Description="">']
        lines += [f"#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT {samples}"]
        lines += ["{} {} . {} {} . {} . {}".format(contig, *record.split(" ", 4)) for record in records]
        (tmp_path / name).write_text("\n".join(lines).replace(" ", "\t") + "\n")
        return tmp_path / name

    return write


def shown(variants, individual=0):
    (sites,) = variants.sites.values()
    pairs = zip(sites.position, sites.alleles[:, individual], strict=True)
    return [f"{position + 1} {'|'.join(variants.spell(alleles))}" for position, alleles in pairs]


def test_an_f1_and_the_account_of_the_rest(vcf):
    path = vcf(
        "9 a g . GT:FI 1/1:1 0/0:1",
        "5 A C,GT PASS GT:FI 1/1:1 2/2:1",
        "20 A C PASS GT:FI 1/1:1 1/1:1",
        "21 A C PASS GT:FI 1/1:0 0/0:1",
        "22 A C q10 GT 1/1 0/0",
        "23 A C PASS GT 0/1 0/0",
        "24 A <DUP> PASS GT 1/1 0/0",
        "25 A R PASS GT 1/1 0/0",
        "26 A C PASS GT ./. 1/1",
        "27 A C,<NON_REF> PASS GT 0 1",
        samples="P Q",
    )
    variants = read_variants(path, parents=("P", "Q"))
    assert shown(variants) == ["5 C|GT", "9 G|A", "27 A|C"]
    assert list(variants.skipped.values()) == [1] * 7
    assert shown(read_variants(path, parents=("REF", "Q"), snps_only=True)) == ["20 A|C", "26 A|C", "27 A|C"]
    assert "20 C|C" in shown(read_variants(path, parents=("P", "Q"), homozygous=True))


def test_phase_and_donors(vcf):
    path = vcf("5 A C . GT:PS 1|0:5 0/0", "9 A G . GT 1/0 0|1", "12 A T . GT 0/0 1/1", samples="S T")
    variants = read_variants(path, samples=["S", "T"])
    assert (shown(variants), shown(variants, 1)) == (["5 C|A", "9 A|G"], ["5 |", "9 A|G"])
    assert variants.sites["1"].phase_set.tolist() == [[5, -1], [-1, 0]]
    assert shown(read_variants(path, samples=["S"], phased_only=True)) == ["5 C|A"]
    assert shown(read_variants(path, sites_only=True)) == ["5 A|C", "9 A|G", "12 A|T"]


def test_genotype_filters_and_the_phasing_of_version_4_4(vcf):
    calls = ["GT:FT 1|0:PASS", "GT:FT 1|0:.", "GT:FT 1|0", "GT:FT 1|0:lowGQ", "GT |1|0", "GT |1/0", "GT /1/0"]
    variants = read_variants(vcf(*(f"{k + 1} A C . {call}" for k, call in enumerate(calls))), samples=["S"])
    assert shown(variants) == ["1 C|A", "2 C|A", "3 C|A", "5 C|A", "6 C|A", "7 A|C"]
    assert (variants.skipped, variants.sites["1"].phase_set.ravel().tolist()) == ({"failed FILTER": 1}, [0] * 5 + [-1])
    calls = ["|1/0:one,.", "/0|1:.,one", "|0/1:one,.", "|1/0:two,."]
    variants = read_variants(vcf(*(f"{k + 1} A C . GT:PSL {call}" for k, call in enumerate(calls))), samples=["S"])
    assert shown(variants) == ["1 C|A", "2 C|A", "3 A|C", "4 C|A"]
    sets = variants.sites["1"].phase_set.ravel()
    assert (sets == sets[0]).tolist() == [True, True, True, False]


def test_split_alleles_are_joined_and_overlaps_listed(vcf):
    records = ["5 A C . GT 1|0", "5 A G . GT 0|1", "7 A C . GT 0/1", "7 A G . GT 0/1"]
    records += ["10 ATT A . GT 1|0", "10 A C . GT 1|0", "11 T G . GT 1|0", "12 T *,G . GT 1|2"]
    variants = read_variants(path := vcf(*records), samples=["S"])
    assert shown(variants) == ["5 C|G", "7 G|C", "10 C|A", "10 A|ATT"]
    assert variants.overlapping["pos"].tolist() == [11]
    assert len(variants) + sum(variants.skipped.values()) == len(records)
    assert shown(read_variants(path, samples=["S"], homozygous=True))[-1] == "12 T|G"


def test_a_snp_that_the_other_haplotype_has_deleted_is_no_evidence(vcf):
    path = vcf("10 ATT A . GT 1|0", "10 A C . GT 0|1", "12 T G . GT 0|1", "13 A G . GT 0|1")
    assert shown(read_variants(path, samples=["S"], snps_only=True)) == ["10 A|C", "13 A|G"]
    assert "12 T|G" in shown(read_variants(path, samples=["S"], homozygous=True))


def test_damaged_records_are_refused_or_accounted_for(vcf, rng):
    path = vcf(*(f"{9 * k} AT C,ATG,* PASS GT:FI:PS {k % 3}|1:1:5" for k in range(1, 9)))
    header, body = path.read_bytes().split(b"\tS\n")
    refused = 0
    for _ in range(150):
        text = np.frombuffer(body, np.uint8).copy()
        text[rng.integers(len(text), size=3)] = rng.choice(list(b"\t:,|/.09AN\xff"), 3)
        path.write_bytes(header + b"\tS\n" + text.tobytes())
        try:
            variants = read_variants(path, samples=["S"])
        except InputError:
            refused += 1
        else:
            assert len(variants) + sum(variants.skipped.values()) == len(text.tobytes().splitlines())
    assert 0 < refused < 150


def test_a_file_for_each_parent(vcf):
    p = vcf("5 A C . GT 1/1", "8 A AT . GT 1/1", "12 A G . GT:FI 1/1:0", "13 A G . GT ./.", samples="P", name="p.vcf")
    records = "8 A AT . GT 1/1", "9 A G . GT 1/1", "12 A G . GT 1/1", "13 A G . GT 1/1"
    q = vcf(*records, samples="Q", name="q.vcf", contig="chr1")
    assert shown(read_variants([p, q], parents=("Q", "P"))) == ["5 A|C", "9 G|A"]
    assert shown(read_variants([p, q], parents=("P", "Q"))) == ["5 C|A", "9 A|G"]


@pytest.mark.parametrize("form", ["gzip", "bgzip", "bcf", "crlf"])
def test_every_form_gives_the_same(vcf, tmp_path, monkeypatch, form):
    monkeypatch.setattr(calls, "BLOCK", 50)
    path, other = vcf(*(f"{5 * k} A C{'T' * (k % 3)} . GT 0|1" for k in range(1, 30))), tmp_path / "other"
    if form == "bgzip":
        pysam.tabix_compress(str(path), str(other))
    elif form == "bcf":
        bcftools.view("-Ob", "-o", str(other), str(path), catch_stdout=False)
    else:
        text = path.read_bytes()
        other.write_bytes(gzip.compress(text) if form == "gzip" else text.replace(b"\n", b"\r\n"))
    assert shown(read_variants(other, samples=["S"])) == [f"{5 * k} A|C{'T' * (k % 3)}" for k in range(1, 30)]


def test_a_file_cut_between_blocks_is_refused(vcf, tmp_path):
    pysam.tabix_compress(str(vcf("5 A C . GT 0|1")), str(cut := tmp_path / "cut.vcf.gz"))
    cut.write_bytes(cut.read_bytes()[:-28])
    with pytest.raises(InputError, match="cut short"):
        read_variants(cut, samples=["S"])


@pytest.mark.parametrize(
    ("record", "options", "message"),
    [
        ("5 A C . GT 0|1", {}, "--parents A B.*'S'"),
        ("5 A C . GT 0|1", {"samples": ["T"]}, "no sample 'T'"),
        ("5 A C . GT 0|1", {"parents": ("REF", "S")}, "a parent is heterozygous: 1"),
        ("5 A C . GT 0/1", {"samples": ["S"], "phased_only": True}, "Phase the VCF"),
        ("x A C . GT 0|1", {"samples": ["S"]}, "line 5"),
        ("5 A C . GT", {"samples": ["S"]}, "line 5"),
    ],
)
def test_mistakes(vcf, record, options, message):
    with pytest.raises(InputError, match=message):
        read_variants(vcf(record), **options)


def test_contigs_are_reconciled(vcf):
    variants = read_variants(vcf("5 A C . GT 0|1", contig="MT"), samples=["S"])
    assert list(variants.on(["chr1", "chrM"], "reads.bam").sites) == ["chrM"]
    with pytest.raises(InputError, match="no chromosome in common"):
        variants.on(["NC_000067.7"], "reads.bam")
