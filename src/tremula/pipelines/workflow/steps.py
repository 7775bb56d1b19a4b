"""The plan: each step's command, what it waits for, and what it needs. Relative paths start in the output folder."""

import shlex
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from tremula.counts import ALLELES
from tremula.errors import InputError
from tremula.io.lines import check_file
from tremula.pipelines.workflow.experiment import Experiment, unpacked_size
from tremula.pipelines.workflow.sheet import Library, job_name
from tremula.settings import flag

COUNTS, SHEET, RESULTS, LINKS = "counts.h5ad", "workflow/libraries.tsv", "results", "workflow/inputs"
_REFERENCE, _INDEX, _MODEL = "reference", "index", "origin.model"
# Bytes of memory for each base of the genome, to build an index and to align. A transcriptome is a tenth as long.
_MEMORY = {"star": (14, 12), "hisat2": (4, 2), "bowtie2": (5, 2), "bowtie": (5, 2)}

# Gives the paths in a command line, and raises if the line is not valid.
Parse = Callable[[list[str]], set[Path]]


@dataclass(frozen=True)
class Step:
    """One command. `product` is a file that it leaves, and `files` are users' files that it reads."""

    kind: str
    job: str
    arguments: list[str]
    product: str
    after: list["Step"] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    threads: int = 4
    megabytes: int = 4000
    minutes: int = 60

    @property
    def mark(self) -> str:
        return f"workflow/done/{self.kind}/{self.job}"

    @property
    def log(self) -> str:
        return f"logs/{self.kind}/{self.job}.log"


def words(**options: object) -> list[str]:
    """Options as a command line. Those that are false or empty are left out.

    Examples
    --------
    >>> words(vcf_sample="-x", parents=("A", "B"), trim=True, by=None)
    ['--vcf-sample=-x', '--parents', 'A', 'B', '--trim']
    """
    line = []
    for name, value in options.items():
        if isinstance(value, tuple | list):
            line += [flag(name), *map(_text, value)] if value else []
        elif value:
            line.append(flag(name) if value is True else f"{flag(name)}={_text(value)}")
    return line


def _text(value: object) -> str:
    return str(value.absolute() if isinstance(value, Path) else value)


def _further(command: list[str], text: str, parse: Parse) -> tuple[list[str], list[Path]]:
    """A command's further options, with the files that they name made absolute; and those files."""
    try:
        given = shlex.split(text)
    except ValueError as error:
        raise InputError(f"{text!r} cannot be split into words ({error}).") from error
    paths, line, files = parse(command + given), [], []
    for word in given:
        name, equals, value = word.partition("=") if word.startswith("--") else ("", "", word)
        if "--threads" in (name, word):
            raise InputError("Give --threads to 'tremula run' itself, which shares them among the steps.")
        if (path := Path(value)) in paths:
            if not path.is_dir():
                check_file(path)
            files.append(path.absolute())
            value = _text(path)
        line.append(name + equals + value)
    return line, files


def _minutes(paths: Iterable[Path], a_gigabyte: int) -> int:
    return 60 + int(a_gigabyte * sum(map(unpacked_size, paths)) / 1e9)


class Plan:
    """The steps of an experiment; the links to make to users' BAMs; and the table of libraries for ``merge``.

    `problems` are those in the further options of steps.
    """

    def __init__(self, experiment: Experiment, parse: Parse) -> None:
        self.experiment, self.options, self._parse = experiment, experiment.options, parse
        self.problems: list[str] = []
        self._checked: dict[str, tuple[list[str], list[Path]]] = {}
        self.links: dict[str, Path] = {}
        self._reference = self.options.reference or _REFERENCE
        self._genome = list(self._build_genome())
        self._indexes: dict[str, Step] = {}
        self._aligned = {library.name: list(self._align(library)) for library in experiment.libraries}
        counted = dict(self._classify() if experiment.route == "two-reference" else self._count())
        rows = [
            {"counts": f"../{counted[own.name].product}", "library": job_name(own.name), "sample": own.sample}
            | own.annotations
            for group in experiment.samples.values()
            for own in group
        ]
        self.libraries = pd.DataFrame(rows)
        distinct = {step.mark: step for step in counted.values()}.values()
        merge = self._step("merge", "all", ["merge", *words(sheet=SHEET, out=COUNTS)], "", COUNTS, distinct, threads=1)
        self.targets = list(self._analyses(merge))

    @property
    def steps(self) -> list[Step]:
        """Each after those that it waits for."""
        found: dict[str, Step] = {}

        def visit(steps: list[Step]) -> None:
            for step in steps:
                if step.mark not in found:
                    visit(step.after)
                    found[step.mark] = step

        visit(self.targets)
        return list(found.values())

    def _step(
        self, kind: str, job: str, command: list[str], further: str, product: str, after: Iterable[Step],
        files: Iterable[Path | None] = (), **needs: int,
    ) -> Step:  # fmt: skip
        if kind not in self._checked:
            self._checked[kind] = [], []
            try:
                self._checked[kind] = _further(command, further, self._parse)
            except InputError as error:
                self.problems.append(f"In the options for {kind}: {error}")
        more, named = self._checked[kind]
        read = [path.absolute() for path in files if path] + named
        return Step(kind, job, command + more, product, list(after), read, **needs)

    def _build_genome(self) -> Iterator[Step]:
        options = self.options
        if self.experiment.diploid and not options.reference:
            command = words(fasta=options.fasta, gtf=options.gtf, vcf=options.vcf, parents=options.parents)
            command += words(vcf_sample=self.experiment.libraries[0].vcf_sample, out=_REFERENCE)
            files, product = (*options.fasta, *options.gtf, *options.vcf), f"{_REFERENCE}/run.json"
            yield self._step(
                "genome", "all", ["genome", *command], options.genome_options, product, [], files, megabytes=8000
            )

    @property
    def _genome_files(self) -> list[Path]:
        """Those that steps read for themselves, and not through the step that builds the reference."""
        if self.experiment.diploid:
            return [self.options.reference / "run.json"] if self.options.reference else []
        return [*self.options.fasta, *self.options.gtf]

    def _align(self, library: Library) -> Iterator[Step]:
        if library.bams:
            return
        experiment, options, aligner = self.experiment, self.options, self.experiment.aligner(library)
        target = words(reference=self._reference) if experiment.diploid else words(fasta=options.fasta, gtf=options.gtf)
        command = ["align", *target, *words(preset=experiment.preset, aligner=aligner, index=_INDEX)]
        bases = experiment.bases / (10 if experiment.route == "allocation" else 1)
        to_build, to_align = (4000 + int(each * bases / 1e6) for each in _MEMORY[aligner])
        if aligner not in self._indexes:
            self._indexes[aligner] = self._step(
                "index", aligner, [*command, "--index-only", f"--out={_INDEX}/{aligner}.log"], "", _INDEX, self._genome,
                self._genome_files, threads=8, megabytes=to_build, minutes=60 + int(bases / 1e7),
            )  # fmt: skip
        job, kit = job_name(library.name), words(chemistry=library.chemistry, whitelist=library.whitelist)
        command += [*words(r1=library.r1, r2=library.r2, trim=options.trim), *kit, f"--out=bam/{job}.bam"]
        yield self._step(
            "align", job, command, options.align_options, self._bams(library)[-1], [self._indexes[aligner]],
            (*library.reads, library.whitelist), threads=8, megabytes=to_align, minutes=_minutes(library.reads, 6),
        )  # fmt: skip

    def _bams(self, library: Library) -> list[str]:
        """Rows are named after their BAMs, so users' own get links with their libraries' names."""
        job = job_name(library.name)
        stems = [f"{job}.{allele}" for allele in ALLELES] if self.experiment.route == "two-reference" else [job]
        if not library.bams:
            return [f"bam/{stem}.bam" for stem in stems]
        links = {f"{LINKS}/{stem}{path.suffix}": path for stem, path in zip(stems, library.bams, strict=True)}
        self.links |= links
        return list(links)

    def _reading(
        self, kind: str, job: str, command: list[str], product: str, group: list[Library], *after: Step
    ) -> Step:
        """A step that reads the alignments of some libraries."""
        options = self.options
        files = [*self._genome_files, options.orthologues, *(() if self.experiment.diploid else options.vcf)]
        files += [path for library in group for path in (*library.bams, library.barcodes)]
        waits = [*self._genome, *after, *(step for library in group for step in self._aligned[library.name])]
        minutes = _minutes((path for library in group for path in library.reads), 1)
        further = options.count_options * (kind != "train")
        return self._step(kind, job, command, further, product, waits, files, megabytes=8000, minutes=minutes)

    def _count(self) -> Iterator[tuple[str, Step]]:
        options, route = self.options, self.experiment.route
        for sample, group in self.experiment.samples.items():
            product = f"counts/{job_name(sample)}.h5ad"
            command = ["allocate" if route == "allocation" else "count", *(self._bams(own)[0] for own in group)]
            if route == "variants":
                command += [word for path in options.vcf for word in words(vcf=path)]
                command += words(fasta=options.fasta, gtf=options.gtf, parents=options.parents)
                command += words(vcf_sample=group[0].vcf_sample)
            else:
                command += words(reference=self._reference)
            command += [word for own in group for word in words(barcodes=own.barcodes)] + words(out=product)
            step = self._reading("count", job_name(sample), command, product, group)
            yield from ((library.name, step) for library in group)

    def _classify(self) -> Iterator[tuple[str, Step]]:
        options, parents, trained = self.options, [self.experiment.of_parent(number) for number in range(2)], []
        if all(parents):
            given = words(parent1=self._bams(parents[0][0]), parent2=self._bams(parents[1][0]), out=_MODEL)
            trained.append(self._reading("train", "all", ["origin", "train", *given], _MODEL, parents[0] + parents[1]))
        for library in (library for group in self.experiment.samples.values() for library in group):
            job = job_name(library.name)
            command = ["origin", "predict", *self._bams(library), *words(model=trained and _MODEL, gtf=options.gtf)]
            command += words(orthologues=options.orthologues, alleles=options.parents, sample=job, out=f"origin/{job}")
            yield library.name, self._reading("count", job, command, f"origin/{job}/{COUNTS}", [library], *trained)

    def _analyses(self, merge: Step) -> Iterator[Step]:
        experiment, options = self.experiment, self.options
        shared, samples = [COUNTS, *words(cells=options.cells, by=experiment.by)], len(experiment.samples)
        crosses = words(maternal=len(experiment.values("maternal")) > 1 and "maternal")

        def step(
            kind: str, job: str, command: list[str], further: str, out: str, after: list[Step], **needs: int
        ) -> Step:
            return self._step(
                kind, job, [*command, f"--out={out}"], further, f"{out}/run.json", after, [options.cells], **needs
            )

        def split(kind: str, last: str, command: list[str], further: str, out: str, n: int, **needs: int) -> Step:
            parts = [
                step(kind, f"{k}", [*command, f"--block={k}/{n}"], further, f"workflow/{kind}/{k}", [merge], **needs)
                for k in range(1, n + 1 if n > 1 else 0)
            ]
            joined = command + words(join=[f"workflow/{kind}/{part.job}" for part in parts])
            return step(last, "all", joined, further, out, parts or [merge], megabytes=16_000, minutes=240)

        yield split(
            "tally", "analyze", ["analyze", *shared, *crosses], options.analyze_options, RESULTS, samples, threads=2
        )
        if options.states:
            yield split(
                "mcmc", "states", ["states", *shared], options.states_options, "states", options.blocks, minutes=240
            )
        if options.xci:
            yield step("xci", "all", ["xci", "cells", *shared], options.xci_options, "xci", [merge], megabytes=16_000)
