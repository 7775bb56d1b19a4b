"""FASTQ files on their way to an aligner: checked, counted and trimmed."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from tremula.errors import InputError
from tremula.io.lines import lines_of, unpacked
from tremula.notes import note
from tremula.reads.aligners.options import Chemistry
from tremula.reads.aligners.programs import Bench
from tremula.stats.kernel import each

Lanes = Sequence[Sequence[Path]]  # the files of R1, and perhaps those of R2

_FIRST_READS = 10_000
_SHORTEST = 25
# TruSeq's two, and Nextera's. The 13 bases that the first two share would not do: genomes have them too.
_ADAPTERS = ("AGATCGGAAGAGCACACGTCTGAACTCCAGTCA", "AGATCGGAAGAGCGTCGTGTAGGGAAAGAGTGT", "CTGTCTCTTATACACATCT")
_SWITCH_OLIGO_3P, _SWITCH_OLIGO_5P_REVERSED = "AAGCAGTGGTATCAACGCAGAGTACATGGG", "CCCATATAAGAAA"


def first_reads(path: Path) -> tuple[list[bytes], list[bytes]]:
    """The names, without ``/1`` or ``/2``, and the letters of the first reads."""
    with unpacked(path) as (content, _):
        lines = [line.rstrip() for line in islice(content, 4 * _FIRST_READS)]
    names = [line for line in lines[::4] if line]
    if not names or any(name[:1] != b"@" for name in names) or any(line[:1] not in b"+" for line in lines[2::4]):
        raise InputError(
            f"{path} does not start with FASTQ records of four lines. Give a FASTQ; if gzipped, end its name in .gz."
        )
    return [name.split()[0].removesuffix(b"/1").removesuffix(b"/2") for name in names], lines[1::4][: len(names)]


def check_mates(lanes: Lanes) -> None:
    """Raise unless the files are FASTQ, and each lane's two begin with the same reads."""
    for files in zip(*lanes, strict=True):
        names = [first_reads(path)[0] for path in files]
        # fastq-dump --readids ends the mates' names in .1 and .2.
        pairs = zip(names[0], names[-1], strict=False)
        if any(one != other and one.removesuffix(b".1") != other.removesuffix(b".2") for one, other in pairs):
            raise InputError(f"{files[0]} and {files[1]} hold different reads. Give --r1 and --r2 in the same order.")


def read_whitelist(path: Path, r1: Sequence[Path], chemistry: Chemistry) -> list[str]:
    """A kit's barcodes, once the first reads are seen to begin with them."""
    barcodes = dict.fromkeys(line.strip().partition("-")[0] for line in lines_of(path) if line.strip())
    if not barcodes or any(len(barcode) != chemistry.barcode for barcode in barcodes):
        raise InputError(f"{path} is not a list of barcodes of {chemistry.barcode} bases. Give the kit's whitelist.")
    for file in r1:
        _, reads = first_reads(file)
        if (longest := max(map(len, reads), default=0)) < chemistry.barcode + chemistry.umi:
            raise InputError(
                f"The reads of {file} have {longest} bases, too few for a barcode of {chemistry.barcode} and a UMI "
                f"of {chemistry.umi}. Check --chemistry, and that --r1 is the barcode read."
            )
        share = sum(read[: chemistry.barcode].decode(errors="replace") in barcodes for read in reads) / len(reads)
        text = f"Only {share:.0%} of the first reads of {file} begin with a barcode from {path.name}."
        if share < 0.15:  # the lists of two kits share about a tenth of their barcodes
            raise InputError(f"{text} Check that it is this kit's whitelist, and that --r1 is the barcode read.")
        if share < 0.6:
            note(text, attention=True)
    return list(barcodes)


def count_reads(lanes: Lanes, threads: int) -> int:
    """The number of reads, or of pairs. Aligners take a file that is cut short for a whole one."""
    sizes = iter(each(_count, [path for lane in zip(*lanes, strict=True) for path in lane], threads=threads))
    total = 0
    for files in zip(*lanes, strict=True):
        found = [next(sizes) for _ in files]
        if found[0] != found[-1]:
            raise InputError(f"{files[0]} has {found[0]:,} reads, but {files[1]} has {found[1]:,}. Copy them again.")
        total += found[0]
    return total


def _count(path: Path) -> int:
    breaks, tail = 0, b""
    with unpacked(path) as (content, _):
        while block := content.read(2**22):
            breaks, tail = breaks + block.count(b"\n"), tail[-(2**16) :] + block
    last = tail.rstrip()
    n_lines, ending = breaks - tail[len(last) :].count(b"\n") + 1, last.rsplit(b"\n", 3)
    if last and (n_lines % 4 or len(ending[-1]) != len(ending[-3].rstrip())):
        raise InputError(f"{path} ends in the middle of a read. Copy or make it again.")
    return n_lines // 4


def linked(bench: Bench, lanes: Lanes) -> list[list[str]]:
    """The files under plain names."""
    return [
        [bench.link(f"r{mate}_{k}.fastq{'.gz' * (path.suffix.lower() == '.gz')}", path) for k, path in enumerate(files)]
        for mate, files in enumerate(lanes, 1)
    ]


def trim(bench: Bench, lanes: Lanes, chemistry: Chemistry | None, threads: int) -> Lanes:
    """Cut adapters and ends of low quality, and drop reads left too short. A barcode read stays whole."""
    options: list[object]
    if chemistry and chemistry.three_prime:
        options = ["-G", f"X{_SWITCH_OLIGO_3P}", "-A", "A" * 20, "-n", 2, "-Q", 20, "-m", f":{_SHORTEST}"]
    elif chemistry:
        options = ["-A", _SWITCH_OLIGO_5P_REVERSED, "-Q", 20, "-m", f":{_SHORTEST}"]
    else:
        options = [word for flag in ("-a", "-A")[: len(lanes)] for adapter in _ADAPTERS for word in (flag, adapter)]
        options += ["-q", 20, "-m", _SHORTEST]
    names = linked(bench, lanes)
    trimmed = [[f"trimmed_{name.removesuffix('.gz')}.gz" for name in mate] for mate in names]
    for inputs, outputs in zip(zip(*names, strict=True), zip(*trimmed, strict=True), strict=True):
        targets = [word for pair in zip(("-o", "-p"), outputs, strict=False) for word in pair]
        bench.run(["cutadapt", "-j", threads, "--compression-level", 1, "-O", 5, *options, *targets, *inputs])
    return [[bench.folder / name for name in mate] for mate in trimmed]
