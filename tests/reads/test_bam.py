"""The reader against pysam, and on damaged files."""

import gzip
import struct
import zlib
from array import array

import numpy as np
import pysam
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tremula.errors import InputError
from tremula.reads import records
from tremula.reads.bam import Alignments

CONTIGS = {"chr1": 2**31 - 1, "chr_2": 5000}
TAGS = ["XA", "Xb", "X1", "CB"]


def block(data):
    squeezer = zlib.compressobj(1, wbits=-15)
    body = squeezer.compress(data) + squeezer.flush()
    head = b"\x1f\x8b\x08\x04" + bytes(6) + struct.pack("<H2sHH", 6, b"BC", 2, len(body) + 25)
    return head + body + struct.pack("<II", zlib.crc32(data), len(data))


def bgzf(data, size):
    return b"".join(block(data[at : at + size]) for at in range(0, len(data), size)) + block(b"")


def write(path, reads, contigs=CONTIGS, mode="wb", **options):
    header = pysam.AlignmentHeader.from_references(list(contigs), list(contigs.values()))
    with pysam.AlignmentFile(path, mode, header=header, **options) as file:
        for fields in reads:
            read = pysam.AlignedSegment(header)
            for name, value in fields.items():
                read.set_tags(value) if name == "tags" else setattr(read, name, value)
            file.write(read)
    return path


def decode(batch):
    data = batch.data
    for record, places in zip(batch.records, batch.tags, strict=True):
        tags = {
            tag: batch.text(at + 1) if chr(data[at]) in "ZH" else records.integer_tag(data, at, -7)
            for tag, at in zip(TAGS, places, strict=True)
            if at >= 0
        }
        yield (
            batch.text(record["name_at"]),
            *record[["name_length", "flag", "contig", "start", "mapq", "mate_contig", "mate_start", "insert"]].item(),
            record["end"] - record["start"],
            [records.operation(data, record["cigar_at"], k) for k in range(record["operations"])],
            "".join(records.BASES[records.base(data, record["bases_at"], k)] for k in range(record["length"])),
            data[record["qualities_at"] :][: record["length"]].tolist(),
            tags,
        )


def ours(path, threads=1, **options):
    batches = Alignments(path, **options).map(lambda batch: list(decode(batch)), tags=TAGS, threads=threads)
    return [read for batch in batches for read in batch]


def theirs(path, **options):
    with pysam.AlignmentFile(path, **options) as file:
        return [
            (
                *(read.query_name, len(read.query_name), read.flag & (0xFFFF if read.is_paired else 0xFF15)),
                *(read.reference_id, read.reference_start),
                *(read.mapping_quality, read.next_reference_id, read.next_reference_start, read.template_length),
                sum(span for kind, span in read.cigartuples or [] if "MIDNSHP=X"[kind] in "MDN=X"),
                read.cigartuples or [],
                read.query_sequence or "",
                list(read.query_qualities or [255] * read.query_length),
                {
                    tag: read.get_tag(tag) if kind in "ZHcCsSiI" else -7
                    for tag, _, kind in read.get_tags(with_value_type=True)
                    if tag in TAGS
                },
            )
            for read in file
        ]


def integers(code):
    limits = np.iinfo(np.dtype(code))
    return st.integers(int(limits.min), int(limits.max))


VALUES = st.one_of(
    *(st.tuples(integers(code), st.just(kind)) for code, kind in zip("bBhHiI", "cCsSiI", strict=True)),
    *(st.lists(integers(code), max_size=4).map(lambda x, code=code: (array(code, x),)) for code in "bBhHiI"),
    st.sampled_from([("x", "A"), (1.5, "f"), ("1AE3", "H"), (array("f", [0.5, 2]),)]),
    st.tuples(st.text("ACGT-1 ", max_size=20), st.just("Z")),
)


@st.composite
def reads(draw):
    cigar = draw(st.lists(st.tuples(st.integers(0, 8), st.integers(1, 9)), max_size=6))
    length = sum(span for kind, span in cigar if "MIDNSHP=X"[kind] in "MIS=X") * draw(st.integers(0, 1))
    tags = draw(st.dictionaries(st.sampled_from([*TAGS, "YY", "ZZ"]), VALUES))
    return {
        "query_name": draw(st.text("abc:/1", min_size=1, max_size=254)),
        "flag": draw(st.integers(0, 4095)),
        "reference_id": draw(st.integers(-1, 1)),
        "reference_start": draw(st.integers(-1, 2**31 - 100)),
        "mapping_quality": draw(integers("B")),
        "next_reference_id": draw(st.integers(-1, 1)),
        "next_reference_start": draw(st.integers(-1, 2**31 - 100)),
        "template_length": draw(integers("i")),
        "cigartuples": cigar,
        "query_sequence": draw(st.text(records.BASES, min_size=length, max_size=length)),
        "query_qualities": draw(st.none() | st.lists(st.integers(0, 93), min_size=length, max_size=length)),
        "tags": [(tag, *value) for tag, value in tags.items()],
    }


def plain_reads(n):
    tags = [("CB", "ACGT-1", "Z"), ("XA", array("h", [1, 2])), ("X1", -300, "s")]
    fields = {"reference_id": 0, "cigarstring": "2S5M9N3M", "query_sequence": "ACGTACGTAC", "tags": tags}
    return [{"query_name": f"r{i}", "reference_start": i, **fields, "query_qualities": [30] * 10} for i in range(n)]


@given(st.lists(reads(), max_size=8), st.integers(1, 300), st.integers(1, 500), st.integers(1, 3))
def test_equals_pysam_wherever_blocks_and_buffers_end(tmp_path_factory, reads, block_size, buffer, threads):
    path = write(tmp_path_factory.mktemp("bam") / "a.bam", reads)
    expected = theirs(path)
    path.write_bytes(bgzf(gzip.decompress(path.read_bytes()), block_size))
    assert ours(path, threads, buffer=buffer) == expected


def test_long_cigar_and_huge_header(tmp_path):
    contigs = {f"scaffold_{i}": 10**6 + i for i in range(30_000)}
    long = {"cigartuples": [(0, 1), (2, 1)] * 35_000, "query_sequence": "A" * 35_000, "query_qualities": None}
    path = write(tmp_path / "a.bam", [plain_reads(1)[0] | long, *plain_reads(2)], contigs)
    assert Alignments(path, buffer=999).header.contigs == contigs
    assert ours(path, buffer=999) == theirs(path)


def test_sam_and_cram(tmp_path):
    (fasta := tmp_path / "g.fa").write_text(">c\n" + "ACGT" * 100 + "\n")
    expected = theirs(write(tmp_path / "a.bam", plain_reads(50), {"c": 400}))
    sam = write(tmp_path / "a.sam", plain_reads(50), {"c": 400}, "w")
    cram = write(tmp_path / "a.cram", plain_reads(50), {"c": 400}, "wc", reference_filename=str(fasta))
    (zipped := tmp_path / "a.sam.gz").write_bytes(gzip.compress(sam.read_bytes()))
    assert ours(sam) == ours(zipped) == ours(cram, 2, fasta=fasta) == expected
    for path, lost in ((sam, 2), (cram, 38), (zipped, 20)):
        path.write_bytes(path.read_bytes()[:-lost])
        with pytest.raises(InputError, match=path.name):
            ours(path, fasta=fasta)


def test_a_bad_line_late_in_a_sam_is_an_error(tmp_path):
    sam = write(tmp_path / "a.sam", plain_reads(3000), mode="w")
    sam.write_text(sam.read_text() + "r\t0\tchr1\n")
    with pytest.raises(InputError, match="cannot be read"):
        list(Alignments(sam).map(len))


def test_every_truncation_is_an_error(tmp_path):
    path = write(tmp_path / "a.bam", plain_reads(6))
    whole = bgzf(gzip.decompress(path.read_bytes()), 200)
    for size in range(4, len(whole)):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match="truncated"):
            ours(path)


def test_damaged_compression_gives_an_error_or_the_same_records(tmp_path, rng):
    path = write(tmp_path / "a.bam", plain_reads(20))
    expected, whole, errors = theirs(path), bgzf(gzip.decompress(path.read_bytes()), 300), 0
    for _ in range(600):
        damaged = bytearray(whole)
        damaged[rng.integers(4, len(whole))] ^= rng.integers(1, 256)
        path.write_bytes(damaged)
        try:
            assert ours(path, buffer=400) == expected  # gzip has bytes that mean nothing, such as a date
        except InputError:
            errors += 1
    assert errors > 500


def test_damaged_records_never_lead_outside_their_bytes(tmp_path, rng):
    path = write(tmp_path / "a.bam", plain_reads(8))
    whole, errors = gzip.decompress(path.read_bytes()), 0

    def check(batch):
        found = batch.records
        assert (found["cigar_at"] + 4 * found["operations"] <= found["stop_at"]).all()
        assert (found["qualities_at"] + found["length"] <= found["stop_at"]).all()
        assert (batch.tags < found["stop_at"][:, None]).all()
        assert found["stop_at"].max() <= len(batch.data)
        return len(found)

    for _ in range(1500):
        damaged = bytearray(whole)
        for at in rng.integers(4, len(whole), rng.integers(1, 4)):
            damaged[at] = rng.choice([0, 1, 127, 128, 255, rng.integers(256)])
        path.write_bytes(bgzf(bytes(damaged), 5000))
        try:
            assert sum(Alignments(path).map(check, tags=TAGS)) == 8
        except InputError:
            errors += 1
    assert errors > 500
