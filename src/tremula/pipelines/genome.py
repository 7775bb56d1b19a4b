"""From a FASTA, a GTF and a VCF to a diploid reference."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from tremula.counts import ALLELES
from tremula.errors import InputError, listing
from tremula.genome import reference
from tremula.genome.annotation import read_annotation
from tremula.genome.chains import lift_regions, read_chains, read_regions
from tremula.genome.contigs import Sex, copies_of, plain_name
from tremula.genome.diploid import write_diploid
from tremula.genome.fasta import read_fasta
from tremula.genome.reference import Reference, read_reference
from tremula.genome.screening import Screen
from tremula.genome.text import lines
from tremula.genome.variants import NOT_PHASED, read_variants
from tremula.io.lines import check_file
from tremula.io.outputs import check_folder, result_folder
from tremula.notes import note
from tremula.pipelines.run import Run
from tremula.stats.kernel import available_threads


def build_reference(
    fasta: str | Path,
    gtf: str | Path,
    vcf: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    parents: tuple[str, str] | None = None,
    vcf_sample: str | None = None,
    sex: Sex | None = None,
    maternal: str | None = None,
    snps_only: bool = False,
    masked: bool = False,
    bed: Sequence[str | Path] = (),
    threads: int | None = None,
    run: Run | None = None,
) -> Reference:
    """Write both haplotypes of a cross or an individual, with their genes and transcripts, into the folder `out`.

    The options are those of ``tremula genome``.

    Examples
    --------
    >>> import tremula as tr
    >>> folder = getfixture("tmp_path")
    >>> files = tr.sim.genome({"1": 30_000, "X": 30_000}).write(folder)
    >>> list(build_reference(*files, folder / "son", parents=("A", "B"), sex="male", maternal="B").contigs.index)
    ['1_a1', '1_a2', 'X_a2']
    """
    fasta, gtf, out, beds, run = Path(fasta), Path(gtf), Path(out), list(map(Path, bed)), run or Run()
    vcfs = list(map(Path, [vcf] if isinstance(vcf, str | Path) else vcf))
    options = {"parents": parents, "vcf_sample": vcf_sample, "sex": sex, "maternal": maternal, "snps_only": snps_only}
    run.inputs.update(fasta=fasta, gtf=gtf, vcf=vcfs, bed=beds)
    mother, lifted = _mother(parents, sex, maternal), {f"lifted_{p.name.removesuffix('.gz')}": p for p in beds}
    if len(lifted) < len(beds):
        raise InputError("Two --bed files have the same name, and so would their lifted forms. Rename one.")
    if threads is not None and threads < 1:
        raise InputError("--threads must be 1 or more.")
    for path in run.files:
        check_file(path)
    check_folder(
        out,
        [*reference.FILES, *lifted, *[reference.MASKED, reference.MASKED_GTF] * masked],
        run.files,
        command="genome",
    )

    with run.stage("read"):
        regions = {name: read_regions(path) for name, path in lifted.items()}
        samples = [vcf_sample] if vcf_sample else []
        variants = read_variants(
            vcfs, parents=parents, samples=samples, homozygous=True, phased_only=True, snps_only=snps_only
        )
        contigs = [name for name, _ in read_fasta(fasta, names_only=True)]
        screen = Screen(variants.on(contigs, fasta.name), fasta.name)
        annotation = read_annotation(gtf).on(contigs, fasta.name)

    def record() -> dict[str, Any]:
        about = {"alleles": variants.allele_names, "phased_across_features": screen.one_phase_set}
        return {"reference": {"format_version": reference.FORMAT_VERSION, **about}, "options": options, **run.record()}

    with result_folder(out, record, run.files, command="genome") as folder, run.stage("building haplotypes"):
        copies = partial(copies_of, sex=sex, mother=mother)
        genes = write_diploid(
            folder, fasta, annotation, screen, copies, masked=masked, threads=threads or available_threads()
        )
        _note_findings(screen, genes, contigs, sex, mother)
        chains = tuple(read_chains(folder / name) for name in reference.CHAINS if regions)
        for name, table in regions.items():
            moved = lift_regions(table, chains, lifted[name].name)
            (folder / name).write_bytes(lines("{}\t{}\t{}{}", *(moved[column] for column in moved)))
    return read_reference(out)


def _mother(parents: tuple[str, str] | None, sex: Sex | None, maternal: str | None) -> int | None:
    """The maternal haplotype, if it is known."""
    if sex not in (None, "female", "male"):
        raise InputError(f"--sex is 'female' or 'male', not {sex!r}.")
    names = [*(parents or ()), *ALLELES]
    if maternal is not None and maternal not in names:
        raise InputError(f"--maternal must be one of {listing(names)}, not {maternal!r}.")
    if maternal is not None:
        return names.index(maternal) % 2
    if sex == "male" and parents:
        raise InputError(f"A male has only his mother's X. Say with --maternal which she is: {listing(parents)}.")
    return 0 if sex == "male" else None  # a male's own calls on X and Y give both haplotypes the same allele


def _note_findings(
    screen: Screen, genes: pd.DataFrame, contigs: list[str], sex: Sex | None, mother: int | None
) -> None:
    if not screen.applied:
        raise InputError(f"No variant could be applied. {screen.sentence()} Check the files.")
    note(screen.sentence())
    if (unphased := screen.variants.skipped.get(NOT_PHASED, 0)) > screen.applied / 10:
        note(f"{unphased:,} heterozygous sites are not phased, and so were left out. Phase the VCF.", attention=True)
    if not screen.one_phase_set:
        note(f"{screen.variants.source} is phased in blocks, so a1 is not one haplotype from gene to gene.")
    if len(deleted := genes["gene"][genes["status"].isin(reference.DELETED)]):
        note(
            f"{len(deleted):,} genes are mostly deleted on a haplotype, and have no ratio: {listing(deleted, 4)}.",
            attention=True,
        )
    names = set(map(plain_name, contigs))
    if sex is None and names & {"X", "Y"}:
        note("Without --sex, X has two copies and Y is kept. In males, genes on X will look monoallelic.")
    if sex and not names & {"X", "Y"}:
        note(f"--sex changed nothing, as {screen.fasta} has no contig named X or Y.", attention=True)
    if mother is None and "MT" in names:
        note("Without --maternal, the mitochondrial genome has two copies, so its genes may look monoallelic.")


def summary(built: Reference) -> list[str]:
    """What a reference holds, in a few lines."""
    status = built.genes["status"].value_counts()
    return [
        f"a1 is {built.alleles[0]} and a2 is {built.alleles[1]}: {len(built.contigs):,} contigs in all.",
        f"{status.get(reference.OK, 0):,} of {len(built.genes):,} genes have exons that tell the two apart.",
    ]
