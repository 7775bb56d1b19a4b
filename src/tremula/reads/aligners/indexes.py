"""Aligners' indexes. Each is named after what it was made from, so a stale one is never used."""

import hashlib
import math
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from tremula.errors import InputError
from tremula.genome.annotation import Annotation, read_annotation
from tremula.genome.fasta import read_fasta, write_sequence
from tremula.genome.text import lines
from tremula.genome.transcripts import gtf_lines
from tremula.io.outputs import SCRATCH
from tremula.notes import note
from tremula.reads.aligners.presets import INDEX, JUNCTIONS, PROGRAMS
from tremula.reads.aligners.programs import Bench, require, version_of

SPLICING = ("star", "hisat2")
_FASTA, _GTF = "genome.fa", "genes.gtf"


class Target(NamedTuple):
    """What reads are aligned to: the contigs of `fasta` whose names end in `ending`."""

    fasta: Path
    gtf: Path | None = None
    ending: str = ""


def index_for(target: Target, aligner: str, home: Path, log: Path, threads: int) -> Path:
    """The folder of the target's index within `home`, which is built unless it is there."""
    digest = hashlib.sha256(f"{version_of(PROGRAMS[aligner])} {target.ending}".encode())
    for path in filter(None, target[:2]):
        with Path(path).open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha1").digest())
    folder = home / f"{aligner}-{digest.hexdigest()[:12]}"
    if folder.is_dir():
        return folder
    if aligner != "star":
        require(f"{aligner}-build")
    try:
        home.mkdir(parents=True, exist_ok=True)
        scratch = TemporaryDirectory(prefix=SCRATCH, dir=home)
    except OSError as error:
        raise InputError(
            f"The index cannot be kept in {home} ({error.strerror}). Name a folder with --index."
        ) from error
    with scratch:
        bench = Bench(Path(scratch.name), log)
        (built := (bench.folder / INDEX).parent).mkdir()
        _build(bench, target, aligner, threads)
        try:
            built.rename(folder)
        except OSError:
            if not folder.is_dir():  # else another run built it meanwhile, and may be reading it
                raise
    note(f"The index is kept for later runs in {folder}.")
    return folder


def _build(bench: Bench, target: Target, aligner: str, threads: int) -> None:
    # Both files are written afresh, as aligners take neither gzip nor GFF3, nor contig names that differ.
    lengths = {}
    with (bench.folder / _FASTA).open("wb") as file:
        for name, sequence in read_fasta(target.fasta):
            if name.endswith(target.ending) and len(sequence):
                write_sequence(file, name, sequence)
                lengths[name] = len(sequence)
    if not lengths:
        raise InputError(f"{target.fasta} holds no sequence. Copy or make it again.")
    junctions = b""
    if target.gtf:
        genes = read_annotation(target.gtf)
        genes = genes.with_exons(
            genes.exons[genes.genes["chrom"].str.endswith(target.ending).to_numpy()[genes.exons["gene"]]]
        )
        genes = genes.on(lengths, target.fasta.name)
        (bench.folder / _GTF).write_bytes(gtf_lines(genes))
        junctions = _junctions(genes)
    if not junctions:
        # STARsolo wants a gene in the index, and STAR crashes on genes with no junction. No read can span this one.
        line = '{0}\t.\texon\t{1}\t{1}\t.\t+\t.\tgene_id "none"; transcript_id "none";\n'
        with (bench.folder / _GTF).open("a", encoding="utf-8") as gtf:
            gtf.writelines(line.format(next(iter(lengths)), position) for position in (1, 3))
    if aligner == "hisat2":
        (bench.folder / JUNCTIONS).write_bytes(junctions)
    if aligner != "star":
        bench.run([f"{aligner}-build", "--quiet", "--threads", threads, _FASTA, INDEX])
        return
    # The manual's formulas for small genomes, and for those of many contigs.
    size = sum(lengths.values())
    prefix, bins = min(14, int(math.log2(size) / 2 - 1)), min(18, int(math.log2(max(size / len(lengths), 256))))
    command = ["STAR", "--runMode", "genomeGenerate", "--runThreadN", threads, "--genomeDir", Path(INDEX).parent]
    command += ["--genomeFastaFiles", _FASTA, "--genomeSAindexNbases", max(prefix, 1), "--genomeChrBinNbits", bins]
    # STAR refuses to start on less than 2.7 bytes a base, with each contig padded to whole bins.
    memory = max(31_000_000_000, 4 * (size + len(lengths) * 2**bins))
    bench.run([*command, "--sjdbGTFfile", _GTF, "--limitSjdbInsertNsj", 4_000_000, "--limitGenomeGenerateRAM", memory])


def _junctions(annotation: Annotation) -> bytes:
    """HISAT2's table: the 0-based positions of the exons' bases on either side of each intron."""
    exons = annotation.exons
    left = np.flatnonzero(np.diff(exons["transcript"]) == 0)
    table = annotation.genes[["chrom", "strand"]].iloc[exons["gene"].iloc[left]]
    table = table.assign(left=exons["end"].to_numpy()[left] - 1, right=exons["start"].to_numpy()[left + 1])
    table = table.drop_duplicates()
    return lines(
        "{}\t{}\t{}\t{}", table["chrom"], table["left"], table["right"], np.where(table["strand"] < 0, "-", "+")
    )
