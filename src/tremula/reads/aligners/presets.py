"""Each aligner's options for each use."""

import re
from typing import NamedTuple

from tremula.errors import InputError
from tremula.reads.aligners.options import Aligner, Chemistry, Preset

PROGRAMS = {"star": "STAR", "hisat2": "hisat2", "bowtie2": "bowtie2", "bowtie": "bowtie"}
INDEX, JUNCTIONS, WHITELIST, SNPS = "index/genome", "index/junctions.txt", "whitelist.txt", "snps.vcf"
# Those who read these need all alignments of a read together. The rest are sorted by coordinate.
GROUPED = ("combined", "transcriptome", "two-reference")

_PRESETS: dict[Aligner, dict[Preset, str]] = {
    "star": {
        # STAR's limits on loci, doubled for two copies of each.
        "combined": "--outFilterMultimapNmax 20 --winAnchorMultimapNmax 100",
        "aspen": "--outFilterMultimapNmax 1 --outFilterMatchNmin 30 --alignIntronMin 20 --alignIntronMax 20000 "
        "--alignEndsType EndToEnd --outFilterMismatchNoverReadLmax 0.001 --scoreDelOpen -1000 --scoreInsOpen -1000",
        # The longest intron also limits deletions, and narrows the search for a mate. At 20, no gap is an intron.
        "transcriptome": "--outFilterMultimapNmax 200 --winAnchorMultimapNmax 400 --alignIntronMax 20 "
        "--alignMatesGapMax 1000 --alignEndsType EndToEnd --limitOutSAMoneReadBytes 1000000",
        "two-reference": "",
        "masked": "",
        # With soft clipping, a SNP near a read's end fails the REF read, but is clipped off the ALT read, which passes.
        "wasp": f"--waspOutputMode SAMtag --varVCFfile {SNPS} --alignEndsType EndToEnd",
        "plain": "",
    },
    "hisat2": {
        "combined": "-k 10",
        "transcriptome": "-k 200 --no-spliced-alignment --no-softclip --no-mixed --no-discordant -X 1000",
        "two-reference": "",
        # By default it loses a read at its fourth mismatch, and so favours the genome's allele.
        "masked": "--score-min L,0,-0.6",
        "plain": "--score-min L,0,-0.6",
    },
    "bowtie2": {
        "combined": "-k 20",
        "transcriptome": "-k 200 --no-mixed --no-discordant",
        "two-reference": "",
        "masked": "",
        "plain": "",
    },
    # Bowtie aligns nothing across an N, and marks no alignment as secondary: not for a masked or a combined genome.
    "bowtie": {
        # As in scBASE. By default the search for pairs ends after 100 places, even with --all.
        "transcriptome": "-v 3 --all --best --strata --pairtries 10000",
        "two-reference": "-v 3 --best",
        "plain": "-v 3 --best --strata -M 1",
    },
}
_ALWAYS = {
    "star": "--genomeDir index --readFilesCommand gzip -dcf --outSAMunmapped Within",
    # With splice sites learned on the way, HISAT2's results would depend on the threads.
    "hisat2": f"-x {INDEX} --reorder --no-temp-splicesite --new-summary",
    "bowtie2": f"-x {INDEX} --reorder -X 1000",
    # The trimmed mates of a short fragment coincide, which Bowtie would take for no pair.
    "bowtie": f"-x {INDEX} --sam -X 1000 --allow-contain --chunkmbs 512",
}


class Job(NamedTuple):
    """How one library is aligned."""

    aligner: Aligner
    preset: Preset
    chemistry: Chemistry | None
    extra: str
    threads: int

    @property
    def counts_cells(self) -> bool:
        """Whether STARsolo corrects UMIs and counts them, for which it must sort."""
        return self.chemistry is not None and self.preset not in GROUPED

    def check(self) -> None:
        """Raise unless the aligner can do this."""
        if self.preset not in _PRESETS[self.aligner]:
            able = " or ".join(aligner for aligner, presets in _PRESETS.items() if self.preset in presets)
            raise InputError(f"{self.aligner} cannot be used with the preset {self.preset}. Use --aligner {able}.")
        if self.chemistry and self.aligner != "star":
            raise InputError("Only STAR reads cell barcodes. With --chemistry, leave out --aligner.")
        if not re.fullmatch(r"\s*(--?[A-Za-z0-9][\w\s.,:=+/-]*)?", self.extra, re.ASCII):
            raise InputError("--aligner-options must start with an option, and hold only letters, digits and _.,:=+/-")

    def command(self, reads: list[list[str]], junctions: bool) -> list[str]:
        """The command that writes alignments to its output. `reads` are the files of R1, and perhaps of R2."""
        mates = [",".join(files) for files in reads]
        if self.aligner == "star":
            own = self._star(mates)
        else:
            known = f"--known-splicesite-infile {JUNCTIONS}" * (junctions and self.aligner == "hisat2")
            own = f"-p {self.threads} {known} {'--reorder' * (self.preset == 'two-reference')}"
        options = _parsed(f"{_ALWAYS[self.aligner]} {_PRESETS[self.aligner][self.preset]} {own} {self.extra}")
        words = [PROGRAMS[self.aligner], *(word for name, values in options.items() for word in (name, *values))]
        if self.aligner == "star":
            return words
        return words + (["-1", mates[0], "-2", mates[1]] if mates[1:] else ["-U"] * (self.aligner != "bowtie") + mates)

    def _star(self, mates: list[str]) -> str:
        tags = "NH HI AS nM NM MD" + " vW" * (self.preset == "wasp")
        output = "--outStd BAM_Unsorted --outSAMtype BAM Unsorted --outBAMcompression 0"
        if self.chemistry:
            umi, three_prime, barcode = self.chemistry
            mates, tags = mates[::-1], f"{tags} CR UR CB"
            output += (
                f" --soloCBwhitelist {WHITELIST} --soloCBlen {barcode} --soloUMIstart {barcode + 1} --soloUMIlen {umi}"
                f" --soloBarcodeReadLength 0 --soloStrand {'Forward' if three_prime else 'Reverse'}"
            )
        if self.counts_cells:
            tags += " UB GX GN"
            # The limit is only a ceiling. By default it is the index's size, too low for a small genome.
            output += (
                " --soloType CB_UMI_Simple --outStd BAM_SortedByCoordinate --outSAMtype BAM SortedByCoordinate"
                " --limitBAMsortRAM 64000000000"
            )
        elif self.chemistry:
            output += " --soloType CB_samTagOut --soloCBmatchWLtype 1MM"
        elif self.preset == "two-reference":
            output = "--outStd SAM --outSAMorder PairedKeepInputOrder"
        return f"--runThreadN {self.threads} --readFilesIn {' '.join(mates)} --outSAMattributes {tags} {output}"


def _parsed(text: str) -> dict[str, list[str]]:
    """Each option's values. The last mention wins, since STAR refuses a repeat."""
    options: dict[str, list[str]] = {}
    for word in text.split():
        if re.match(r"-[A-Za-z]|--\w", word):
            options[word] = values = []
        else:
            values.append(word)
    return options
