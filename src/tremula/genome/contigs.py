"""The contigs of a genome: their names across files, and how many copies of each an individual has."""

from typing import Literal

from tremula.io.vcf.contigs import match_contigs, plain_name

__all__ = ["Gaps", "Sex", "copies_of", "match_contigs", "plain_name"]

Sex = Literal["female", "male"]
Gaps = list[tuple[int, int]]

# By the name and length of a contig: its pseudoautosomal regions, 0-based, as the assemblies' makers give them.
PSEUDOAUTOSOMAL: dict[tuple[str, int], Gaps] = {
    ("X", 156_040_895): [(10_000, 2_781_479), (155_701_382, 156_030_895)],  # GRCh38
    ("Y", 57_227_415): [(10_000, 2_781_479), (56_887_902, 57_217_415)],
    ("X", 155_270_560): [(60_000, 2_699_520), (154_931_043, 155_260_560)],  # GRCh37
    ("Y", 59_373_566): [(10_000, 2_649_520), (59_034_049, 59_363_566)],
    ("X", 154_259_566): [(0, 2_394_410), (153_925_834, 154_259_566)],  # T2T-CHM13 2.0
    ("Y", 62_460_029): [(0, 2_458_320), (62_122_809, 62_460_029)],
    ("X", 169_476_592): [(168_752_754, 169_376_592)],  # GRCm39
    ("Y", 91_455_967): [(90_757_113, 91_355_967)],
    ("X", 171_031_299): [(169_969_758, 170_931_299)],  # GRCm38
    ("Y", 91_744_698): [(90_745_844, 91_644_698)],
}


def copies_of(contig: str, length: int, sex: Sex | None, mother: int | None) -> dict[int, Gaps]:
    """The haplotypes that have a contig, each with the stretches that it lacks. What is not known leaves both.

    Haplotype `mother` is the maternal one. Both copies of a pseudoautosomal region lie on X: a third on Y would tie
    with the reads of the reference's allele alone.

    Examples
    --------
    >>> [list(copies_of(contig, 99, "male", 1)) for contig in ("chr1", "chrX", "chrY", "chrM")]
    [[0, 1], [1], [0], [1]]
    >>> copies_of("X", 169_476_592, "male", 1)
    {0: [(0, 168752754), (169376592, 169476592)], 1: []}
    """
    name = plain_name(contig).partition("_")[0]  # UCSC's chrX_GL456233_random is part of X
    shared = PSEUDOAUTOSOMAL.get((name, length), [])
    if not length or (name == "Y" and sex == "female"):
        return {}
    if name == "Y":
        return {h: shared for h in (0, 1) if h != mother}
    if mother is None or not (name == "MT" or (name == "X" and sex == "male")):
        return {0: [], 1: []}
    edges = [0, *(edge for region in shared for edge in region), length]
    between = list(zip(edges[::2], edges[1::2], strict=True))
    return {h: [] if h == mother else between for h in (0, 1) if h == mother or shared}
