"""From FASTQ files to a BAM."""

import json
import os
import shutil
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam
from pysam.utils import SamtoolsError

from tremula import __version__
from tremula.counts import ALLELES
from tremula.errors import InputError, TremulaError
from tremula.genome.fasta import read_fasta
from tremula.genome.screening import Screen
from tremula.genome.text import as_strings, lines
from tremula.genome.variants import read_variants
from tremula.io.lines import check_file
from tremula.io.outputs import staged
from tremula.notes import note
from tremula.pipelines.run import Run
from tremula.reads.aligners import fastq
from tremula.reads.aligners.indexes import Target, index_for
from tremula.reads.aligners.options import Aligning
from tremula.reads.aligners.planning import plan
from tremula.reads.aligners.presets import GROUPED, INDEX, PROGRAMS, SNPS, WHITELIST, Job
from tremula.reads.aligners.programs import Bench, require, version_of

_SIGNATURE = "tremula align"
_LOG, _SOLO = ".log", ".solo"
_BESIDE = ("", ".bai", ".csi", _SOLO)
_LONGEST_FOR_BAI = 2**29


class Aligned(NamedTuple):
    """A BAM, the reads in it (each mate counts, but not a barcode read), and how many of them are aligned."""

    bam: Path
    reads: int
    aligned: int

    def __str__(self) -> str:
        return f"{self.aligned:,} of {self.reads:,} reads ({self.aligned / self.reads:.1%}) are aligned in {self.bam}."


def align(options: Aligning, out: str | Path, run: Run | None = None) -> list[Aligned]:
    """Align one library to the BAM `out`, building the index if need be.

    The preset two-reference writes two: ``x.a1.bam`` and ``x.a2.bam`` for ``x.bam``.

    Examples
    --------
    >>> align(Aligning(r1=(Path("reads.fastq.gz"),)), "reads.bam")
    Traceback (most recent call last):
    tremula.errors.InputError: Give either --reference, the folder from 'tremula genome', or --fasta.
    """
    out, run = Path(out), run or Run()
    run.inputs.update({name: value for name, value in asdict(options).items() if value})
    lanes: fastq.Lanes = [files for files in (options.r1, options.r2) if files]
    with ExitStack() as stack:
        with run.stage("checking the reads"):
            job, targets = plan(options)
            bams = [out.with_suffix(f".{allele}.bam") for allele in ALLELES] if targets[1:] else [out]
            inputs = [path for path in run.files if path not in (options.reference, options.index)]
            inputs += [path for target in targets for path in (target.fasta, target.gtf) if path]
            _check_files(out, bams, inputs)
            for program in [PROGRAMS[job.aligner], *["cutadapt"] * options.trim]:
                require(program)
            fastq.check_mates(lanes)
            # The log's draft lies in a scratch folder beside `out`, which has room for the rest too.
            log = stack.enter_context(staged(_beside(out, _LOG))).absolute()
            (folder := log.with_name("work")).mkdir()
            bench = Bench(folder, log)
            bench.write(f"{_SIGNATURE} {__version__}, {PROGRAMS[job.aligner]} {version_of(PROGRAMS[job.aligner])}")
            if job.chemistry and options.whitelist:
                barcodes = fastq.read_whitelist(options.whitelist, options.r1, job.chemistry)
                (folder / WHITELIST).write_text("\n".join(barcodes) + "\n")
            if options.vcf:
                _write_snps(options, folder / SNPS)
            n_reads = fastq.count_reads(lanes, job.threads)
        if options.trim:
            with run.stage("trimming"):
                lanes = fastq.trim(bench, lanes, job.chemistry, job.threads)
                before, n_reads = n_reads, fastq.count_reads(lanes, job.threads)
                if not n_reads:
                    raise InputError(f"Trimming left none of the reads of {options.r1[0]}. Leave out --trim.")
                note(f"Trimming left {before - n_reads:,} of {before:,} reads or pairs too short to align.")
        home, results = _home(options, out), []
        for target, bam, which in zip(targets, bams, ("", " again"), strict=False):
            with run.stage(f"indexing{which}"):
                bench.link(Path(INDEX).parent.name, index_for(target, job.aligner, home, log, job.threads))
            with run.stage(f"aligning{which}"):
                _align(bench, job, lanes, target, folder / bam.name)
                results.append(_account(folder / bam.name, bam, n_reads * (1 if job.chemistry else len(lanes)), job))
        bench.write("\n" + "\n".join(map(str, results)) + "\n" + json.dumps(run.record(), indent=2, default=str))
        for bam in bams:
            _publish(folder, bam)
    return results


def build_index(options: Aligning, out: Path, run: Run) -> list[Path]:
    """Build the indexes that `align` would, and return their folders. `out` is the log."""
    with run.stage("indexing"):
        job, targets = plan(options)
        require(PROGRAMS[job.aligner])
        for path in (path for target in targets for path in (target.fasta, target.gtf) if path):
            check_file(path)
        if os.path.lexists(out) and not _is_log(out):
            raise InputError(f"{out} is not from an earlier 'tremula align'. Move it, or choose another --out.")
        out.parent.mkdir(parents=True, exist_ok=True)
        with staged(out) as log:
            log.write_text(f"{_SIGNATURE} {__version__}\n", "utf-8")
            return [index_for(target, job.aligner, _home(options, out), log, job.threads) for target in targets]


def _home(options: Aligning, out: Path) -> Path:
    return options.index or (options.reference or out.parent) / "index"


def _is_log(path: Path) -> bool:
    return path.is_file() and path.read_bytes().startswith(_SIGNATURE.encode())


def _beside(path: Path, ending: str) -> Path:
    return path.with_name(path.name + ending)


def _check_files(out: Path, bams: list[Path], inputs: list[Path]) -> None:
    if out.suffix != ".bam":
        raise InputError(f"--out names the BAM to write, so it must end in .bam, unlike {out}.")
    for path in inputs:
        check_file(path)
    log = _beside(out, _LOG)
    ours = _is_log(log)
    for path in [log, *(_beside(bam, ending) for bam in bams for ending in _BESIDE)]:
        if any(source.resolve().is_relative_to(path.resolve()) for source in inputs):
            raise InputError(f"{path} is an input of this run, and the results would replace it. Choose another --out.")
        if os.path.lexists(path) and not ours:
            raise InputError(f"{path} is not from an earlier 'tremula align'. Move it, or choose another --out.")
        if path in bams and path.exists() and path.stat().st_mtime > log.stat().st_mtime:  # the log is finished last
            raise InputError(f"{path} has changed since tremula wrote it. Move it, or choose another --out.")


def _write_snps(options: Aligning, path: Path) -> None:
    """The heterozygous SNPs, in the one form that STAR reads: plain text, with the FASTA's contig names."""
    samples, (fasta,) = [options.vcf_sample] if options.vcf_sample else [], options.fasta
    variants = read_variants(options.vcf, parents=options.parents, samples=samples, snps_only=True)
    screen = Screen(variants.on((name for name, _ in read_fasta(fasta, names_only=True)), fasta.name), fasta.name)
    words, no_genes = as_strings(variants.text, variants.offsets), np.empty((0, 2), int)
    with path.open("wb") as file:
        for contig, sequence in read_fasta(fasta):
            sites = screen.passed(contig, sequence, no_genes, (0, 1))
            alleles = (words.take(column) for column in (sites.ref, *sites.alleles[:, 0].T))
            file.write(lines("{}\t{}\t.\t{}\t{},{}\t.\tPASS\t.\tGT\t1/2", contig, sites.position + 1, *alleles))
    screen.check_build()
    note(screen.sentence())


def _align(bench: Bench, job: Job, lanes: fastq.Lanes, target: Target, draft: Path) -> None:
    is_sorted = job.preset not in GROUPED
    command = job.command(fastq.linked(bench, lanes), junctions=target.gtf is not None)
    bench.run(command, partial(_store, draft, is_sorted and not job.counts_cells, job.threads))
    if job.aligner == "star":
        bench.write((bench.folder / "Log.final.out").read_text())
    if job.counts_cells:
        (bench.folder / "Solo.out").rename(_beside(draft, _SOLO))
    if is_sorted:
        with pysam.AlignmentFile(str(draft)) as bam:
            kind = "-b" if max(bam.lengths) < _LONGEST_FOR_BAI else "-c"
        pysam.index(kind, "-@", str(job.threads - 1), str(draft))


def _store(bam: Path, sort: bool, threads: int, stream: str) -> None:
    write, how = (pysam.sort, ["-T", str(bam)]) if sort else (pysam.view, ["-b"])
    try:
        write(*how, "--no-PG", "-@", str(min(threads, 4) - 1), "-o", str(bam), stream, catch_stdout=False)
    except SamtoolsError as error:
        raise TremulaError(
            f"No whole BAM could be made of its output. {error.value.rpartition('stderr=')[2]}"
        ) from error


def _account(draft: Path, bam: Path, expected: int, job: Job) -> Aligned:
    tally = json.loads(str(pysam.flagstat("-O", "json", "-@", str(job.threads - 1), str(draft))))["QC-passed reads"]
    # Bowtie marks no alignment as secondary, so the reads that are not aligned are the ones to count.
    reported = min(tally["primary"], expected)
    result = Aligned(bam, expected, reported - (tally["primary"] - tally["primary mapped"]))
    if reported < expected and not job.extra:  # the user's own options may leave reads out
        raise TremulaError(
            f"{PROGRAMS[job.aligner]} reported {reported:,} of {expected:,} reads. "
            "Check the FASTQ files for damage, and the disk for room."
        )
    advice = "Check the species and the kind of library: 10x reads need --chemistry, and adapters --trim."
    if not result.aligned:
        raise InputError(f"None of the {expected:,} reads could be aligned. {advice}")
    if result.aligned < expected / 2 and job.preset != "aspen":
        note(f"Fewer than half of the reads are aligned in {bam.name}. {advice}", attention=True)
    return result


def _publish(folder: Path, bam: Path) -> None:
    """Put a BAM and its companions in place of those from an earlier run."""
    bam.parent.mkdir(parents=True, exist_ok=True)
    for ending in _BESIDE[1:]:
        if os.path.lexists(old := _beside(bam, ending)):
            shutil.move(old, folder / f"old{bam.name}{ending}")
    for ending in _BESIDE:
        if (new := folder / f"{bam.name}{ending}").exists():
            new.replace(_beside(bam, ending))
