"""What the options of aligning come to, and whether they make sense together."""

from pathlib import Path
from typing import get_args

from tremula.errors import InputError, listing
from tremula.genome import reference
from tremula.genome.haplotype import SUFFIXES
from tremula.notes import note
from tremula.reads.aligners.indexes import SPLICING, Target
from tremula.reads.aligners.options import CHEMISTRIES, Aligner, Aligning, Preset, usual_aligner
from tremula.reads.aligners.presets import Job
from tremula.stats.kernel import available_threads


def plan(options: Aligning) -> tuple[Job, list[Target]]:
    """The job, and what to align to: two targets for the preset two-reference, and otherwise one."""
    _check(options)
    usual: Preset = "two-reference" if options.fasta[1:] else "wasp" if options.vcf else "plain"
    preset = options.preset or ("combined" if options.reference else usual)
    aligner = options.aligner or usual_aligner(preset, options.chemistry)
    chemistry = CHEMISTRIES[options.chemistry] if options.chemistry else None
    job = Job(aligner, preset, chemistry, options.aligner_options, options.threads or available_threads())
    job.check()
    if (preset == "wasp") != bool(options.vcf) or (not options.vcf and (options.parents or options.vcf_sample)):
        raise InputError("The preset wasp, and no other, takes --fasta and --vcf, with --parents or --vcf-sample.")
    targets = _in_reference(options.reference, preset) if options.reference else _in_files(options, preset)
    if job.counts_cells and not targets[0].gtf:
        raise InputError("STARsolo needs genes to correct UMIs. Give them with --gtf.")
    if aligner not in SPLICING:
        if targets[0].gtf:
            note(f"{aligner} does not splice, so reads that cross an intron are lost. STAR does.", attention=True)
        targets = [target._replace(gtf=None) for target in targets]
    if preset == "plain":
        note("Alignment to one genome favours its alleles. Give 'tremula count' the FASTA, so that it can protect you.")
    if preset in ("wasp", "aspen") and not options.trim:
        note(f"The preset {preset} aligns reads from end to end, so those with adapters are lost without --trim.")
    if preset == "aspen":
        note("ASPEN's settings drop reads with a mismatch, an indel or an intron over 20 kb, or that fit both alleles.")
    return job, targets


def _check(options: Aligning) -> None:
    for name, choices in (("preset", get_args(Preset)), ("aligner", get_args(Aligner)), ("chemistry", CHEMISTRIES)):
        if (choice := getattr(options, name)) and choice not in choices:
            raise InputError(f"--{name} must be one of {listing(choices)}, not {choice!r}.")
    if bool(options.reference) == bool(options.fasta):
        raise InputError("Give either --reference, the folder from 'tremula genome', or --fasta.")
    if options.reference and options.gtf:
        raise InputError("--reference has its own genes. Leave out --gtf.")
    if bool(options.r1) == options.index_only:
        raise InputError("Give either the reads, with --r1, or --index-only.")
    if len(options.r2) not in (0, len(options.r1)):
        raise InputError(f"--r1 has {len(options.r1)} files and --r2 has {len(options.r2)}. Give each its mate.")
    if len({path.resolve() for path in (*options.r1, *options.r2)}) < len(options.r1) + len(options.r2):
        raise InputError("A FASTQ file is given twice. Give each once, in --r1 or in --r2.")
    if (options.chemistry or options.whitelist) and not (options.chemistry and options.whitelist and options.r2):
        raise InputError("10x reads need --chemistry, --whitelist (the kit's barcodes, from Cell Ranger) and --r2.")
    if options.threads is not None and options.threads < 1:
        raise InputError("--threads must be 1 or more.")


def _in_reference(folder: Path, preset: Preset) -> list[Target]:
    genes = reference.read_reference(folder).genes
    if preset == "aspen" and not genes["n_indels"].any():
        raise InputError(
            f"The genes in {folder} have no indels, and the preset aspen drops every read with one, which favours the "
            "reference's allele. Build the genome with indels, or use the preset combined."
        )
    both = Target(folder / reference.GENOME, folder / reference.GTF)
    match preset:
        case "combined" | "aspen":
            return [both]
        case "two-reference":
            return [both._replace(ending=ending) for ending in SUFFIXES]
        case "transcriptome":
            return [Target(folder / reference.TRANSCRIPTS)]
        case "masked" if (folder / reference.MASKED).exists():
            return [Target(folder / reference.MASKED, folder / reference.MASKED_GTF)]
        case "masked":
            raise InputError(f"{folder} has no masked genome. Run 'tremula genome' again with --masked.")
    raise InputError(f"The preset {preset} aligns to an ordinary genome. Give --fasta in place of --reference.")


def _in_files(options: Aligning, preset: Preset) -> list[Target]:
    wanted = 2 if preset == "two-reference" else 1
    if len(options.fasta) != wanted or len(options.gtf) not in (0, wanted):
        raise InputError(f"The preset {preset} takes {wanted} --fasta, and as many --gtf or none.")
    if preset == "transcriptome" and options.gtf:
        raise InputError("With the preset transcriptome, --fasta holds the transcripts. Leave out --gtf.")
    return [Target(fasta, options.gtf[k] if options.gtf else None) for k, fasta in enumerate(options.fasta)]
