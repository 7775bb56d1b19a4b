"""The variants of an F1, of phased individuals or of a list of sites, as arrays."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tremula.errors import InputError, listing
from tremula.genome import conflicts
from tremula.genome.contigs import match_contigs, plain_name
from tremula.io.vcf import scan
from tremula.io.vcf.calls import REFERENCE, AlleleNumbers, Calls, check_samples, read_calls, samples_of
from tremula.io.vcf.scan import NO_PHASE
from tremula.notes import note
from tremula.stats.kernel import Array

NO_ALLELE = -1
OVERLAP, NOT_PHASED = "overlaps an earlier variant", "not phased"
_REASONS = {
    scan.FILTERED: "failed FILTER",
    scan.DOUBTED: "low confidence (FI=0)",
    scan.MISSING: "no genotype",
    scan.SPANNED: "inside a deletion",
    scan.SYMBOLIC: "symbolic allele",
    scan.AMBIGUOUS: "bases other than A, C, G and T",
    scan.POLYPLOID: "more than two alleles",
    scan.NOT_INBRED: "a parent is heterozygous",
    conflicts.OVERLAPPING: OVERLAP,
    conflicts.JOINED: "joined with another record of the site",
    conflicts.SAME: "no difference",
    conflicts.UNPHASED: NOT_PHASED,
    conflicts.INDEL: "indel, where only SNPs were asked for",
}


class Sites(NamedTuple):
    """The variants of one contig, sorted by position. All arrays are int32.

    An allele is a number: 0 to 3 for A, C, G and T, and more for longer ones, whose text `Variants` holds. Equal
    numbers mean equal text. An indel has the VCF's leading base, and may share its position with a SNP.

    Attributes
    ----------
    position
        0-based, of REF's first base.
    ref
        The reference allele.
    alleles
        Sites by individuals by the two haplotypes, a1 and a2. Both are `NO_ALLELE` where the site is of no use in
        that individual.
    phase_set
        Sites by individuals. On a contig, a1 is one haplotype among sites with the same number. At `NO_PHASE` the
        site stands alone, and a1 is REF if the individual has it.
    """

    position: Array
    ref: Array
    alleles: Array
    phase_set: Array

    def take(self, rows: Array) -> "Sites":
        """Some of the sites."""
        return Sites(*(column[rows] for column in self))


@dataclass(frozen=True)
class Variants:
    """What `read_variants` found.

    Attributes
    ----------
    sites
        By contig.
    text, offsets
        Allele ``k`` is spelled ``text[offsets[k]:offsets[k + 1]]``, in ASCII capitals.
    individuals
        The samples; ``["F1"]`` for a cross, and ``["sites"]`` without genotypes.
    allele_names
        What a1 and a2 are: the parents, ``hap1`` and ``hap2``, or ``REF`` and ``ALT``.
    skipped
        The number of records left out, by reason. With ``len(variants)`` they add up to all records.
    overlapping
        ``chrom``, ``pos`` (1-based) and ``ref`` of the records with an allele that gave way to an earlier variant.
    source
        The files' names, for messages.
    """

    sites: dict[str, Sites]
    text: Array
    offsets: Array
    individuals: list[str]
    allele_names: tuple[str, str]
    skipped: dict[str, int]
    overlapping: pd.DataFrame
    source: str

    def __len__(self) -> int:
        return sum(len(sites.position) for sites in self.sites.values())

    def lengths(self, alleles: Array) -> Array:
        """The number of bases in some alleles."""
        return np.asarray(self.offsets[alleles + 1] - self.offsets[alleles])

    def spell(self, alleles: Iterable[int]) -> list[str]:
        """The text of some alleles."""
        return [self.text[self.offsets[k] : self.offsets[k + 1]].tobytes().decode() if k >= 0 else "" for k in alleles]

    def on(self, contigs: Iterable[str], target: object) -> "Variants":
        """The variants under the names that `contigs` have in the file `target`; those elsewhere count as skipped."""
        names = match_contigs(self.sites, contigs, self.source, target)
        lost = sum(len(sites.position) for name, sites in self.sites.items() if name not in names)
        skipped = Counter(self.skipped) + Counter({f"on a contig that {target} lacks": lost})
        if lost > len(self) / 20:
            absent = listing((name for name in self.sites if name not in names), 4)
            note(f"{lost:,} variants of {self.source} are on contigs that {target} lacks: {absent}.", attention=True)
        return replace(self, sites={names[name]: self.sites[name] for name in names}, skipped=dict(skipped))

    def account(self) -> str:
        """A sentence on the records used and skipped."""
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in Counter(self.skipped).most_common())
        total = len(self) + sum(self.skipped.values())
        return f"Of {total:,} records in {self.source}, {len(self):,} are used" + (f" ({reasons})." if reasons else ".")


def read_variants(
    vcf: str | Path | Sequence[str | Path],
    *,
    parents: tuple[str, str] | None = None,
    samples: Sequence[str] = (),
    sites_only: bool = False,
    homozygous: bool = False,
    phased_only: bool = False,
    snps_only: bool = False,
) -> Variants:
    """Read the sites at which two haplotypes differ.

    Parameters
    ----------
    vcf
        One or more VCF or BCF files, in any order, compressed or not. Each parent may have files of its own.
    parents
        Two inbred samples, whose F1 is wanted. ``REF`` is the reference itself.
    samples
        Or individuals, whose own genotypes are wanted.
    sites_only
        Or neither: every record is taken as heterozygous, for REF and its first ALT.
    homozygous
        Also keep the sites at which both haplotypes have the same allele, other than REF.
    phased_only
        Leave out heterozygous sites that are not phased.
    snps_only
        Leave out every allele of more than one base.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "cast.vcf"
    >>> lines = ["#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT CAST", "1 7 . A ATT . PASS . GT 1/1"]
    >>> _ = path.write_text("\\n".join(lines).replace(" ", "\\t"))
    >>> variants = read_variants(path, parents=("REF", "CAST"))
    >>> variants.sites["1"].position.tolist(), variants.spell(variants.sites["1"].alleles[0, 0])
    ([6], ['A', 'ATT'])
    """
    paths = list(dict.fromkeys(map(Path, [vcf] if isinstance(vcf, str | Path) else vcf)))
    source = ", ".join(path.name for path in paths[:3]) + (f" and {len(paths) - 3} more" if len(paths) > 3 else "")
    apart = _check_choice(paths, parents, samples, sites_only)
    numbers, skipped = AlleleNumbers(), Counter[str]()
    pieces = defaultdict[str, list[Sites]](list)
    for path in paths:
        earlier = {plain_name(name): name for name in pieces}
        for name, run in groupby(read_calls(path, samples, parents), lambda calls: calls.contig):
            parts = (_candidates(_as_sites(calls) if sites_only else calls, numbers, apart, skipped) for calls in run)
            pieces[name if name in pieces else earlier.get(plain_name(name), name)].append(_joined(list(parts)))

    text, offsets = numbers.spellings()
    found, overlapping, words = {}, list[tuple[str, int, str]](), np.array(list(numbers), object)
    for contig in list(pieces):
        sites = _sorted(pieces.pop(contig))
        conflicts.join_records(*sites)
        if not (homozygous or sites_only):
            conflicts.mark_spanned(sites.position, sites.ref, sites.alleles, offsets)
        _mark_unwanted(sites, homozygous, phased_only, snps_only)
        if not sites_only:
            conflicts.skip_overlaps(sites.position, sites.ref, sites.alleles, text, offsets)
        lost = sites.take(np.flatnonzero(_any(sites.alleles == conflicts.OVERLAPPING)))
        overlapping += zip(repeat(contig), (lost.position + 1).tolist(), words[lost.ref])
        if len((sites := _usable(sites, homozygous, skipped)).position):
            found[contig] = sites
    individuals = ["F1"] if parents else list(samples) or ["sites"]
    names = (parents[0], parents[1]) if parents else ("hap1", "hap2") if samples else ("REF", "ALT")
    table = pd.DataFrame(overlapping, columns=["chrom", "pos", "ref"])
    variants = Variants(found, text, offsets, individuals, names, dict(skipped), table, source)
    if not any((sites.alleles[..., 0] != sites.alleles[..., 1]).any() for sites in found.values()):
        remedy = "Phase the VCF first" if NOT_PHASED in skipped else "For an inbred strain S, give --parents REF S"
        cause = f"All that are usable in {source} are homozygous." if found else variants.account()
        raise InputError(f"No variant tells the two alleles apart. {cause} {remedy if samples else 'Check the file'}.")
    return variants


def _check_choice(paths: list[Path], parents: Sequence[str] | None, samples: Sequence[str], sites_only: bool) -> bool:
    """Raise unless the files can answer. Return whether the parents come in different files."""
    by_file = [samples_of(path) for path in paths]
    present, source = list(dict.fromkeys(name for names in by_file for name in names)), ", ".join(map(str, paths))
    if bool(parents) + bool(samples) + sites_only > 1:
        raise InputError("Give either --vcf-sample or --parents, not both.")
    if not present and not sites_only:
        raise InputError(f"{source} has no genotypes. Give a VCF that has them, or count its sites with --per snp.")
    if not (parents or samples or sites_only):
        raise InputError(
            f"Say whose alleles to tell apart: --parents A B for a cross of inbred strains ({REFERENCE} is the "
            f"reference itself), or --vcf-sample S. {source} has the samples {listing(present, 60)}."
        )
    if parents and parents[0] == parents[1]:
        raise InputError(f"Both parents are {parents[0]!r}. Name two strains; {REFERENCE} is the reference itself.")
    wanted = [name for name in parents if name != REFERENCE] if parents else samples
    check_samples(wanted, present, source)
    for path, names in zip(paths, by_file, strict=True):
        if not set(wanted) & set(names):
            check_samples(wanted, names, path)
    apart = bool(parents) and any(not set(wanted) <= set(names) for names in by_file)
    if apart:
        note(
            "The parents are in different files, so each is taken to have the reference allele where it has no record."
        )
    return apart


def _as_sites(calls: Calls) -> Calls:
    alleles = np.stack([calls.ref, calls.alt], axis=1)[:, None]
    return calls._replace(alleles=alleles, phase_set=np.full((len(alleles), 1), NO_PHASE, np.int32))


def _any(marks: Array) -> Array:
    """``any`` for each site. Going by columns is many times faster than numpy's reduction of short rows."""
    found = np.zeros(len(marks), bool)
    for column in marks.reshape(len(marks), marks[:1].size).T:
        found |= column
    return found


def _count(alleles: Array, skipped: Counter[str]) -> None:
    """Account for records that are left out, each under its first individual's reason."""
    first, second = alleles[:, 0].T
    reasons = np.where(first < 0, first, np.where(second < 0, second, conflicts.SAME))
    skipped.update({_REASONS[-k]: int(count) for k, count in enumerate(np.bincount(-reasons)) if count})


def _candidates(calls: Calls, numbers: AlleleNumbers, apart: bool, skipped: Counter[str]) -> Sites:
    """The records in which somebody has an ALT allele. One parent's doubtful call also voids the other's file."""
    keep = _any((calls.alleles != calls.ref[:, None, None]) & ((calls.alleles >= 0) | apart)) & (calls.ref >= 0)
    _count(calls.alleles[~keep], skipped)
    calls = calls.take(np.flatnonzero(keep))
    ref, alleles = (numbers.of(column, calls.long) for column in (calls.ref, calls.alleles))
    return Sites(calls.position, ref, alleles, calls.phase_set)


def _joined(pieces: list[Sites]) -> Sites:
    return Sites(*(np.ascontiguousarray(np.concatenate(columns)) for columns in zip(*pieces, strict=True)))


def _sorted(pieces: list[Sites]) -> Sites:
    sites = _joined(pieces) if pieces[1:] else pieces[0]
    key = 2 * sites.position.astype(np.int64) + ((sites.ref > 3) | _any(sites.alleles > 3))
    return sites if (np.diff(key) >= 0).all() else sites.take(np.argsort(key, kind="stable"))


def _mark_unwanted(sites: Sites, homozygous: bool, phased_only: bool, snps_only: bool) -> None:
    alleles, ref = sites.alleles, sites.ref[:, None]
    first, second = alleles[:, :, 0], alleles[:, :, 1]
    if homozygous:  # the deletion has its own record, and the other haplotype keeps its allele
        np.copyto(alleles, ref[:, :, None], where=alleles == scan.SPANNED)
    worst = np.minimum(first, second)
    loose = (sites.phase_set == NO_PHASE) & (first != second) & (worst >= 0)
    turned = loose & (second == ref)
    alleles[turned] = alleles[turned][:, ::-1]
    if phased_only:
        worst[loose] = conflicts.UNPHASED
    if snps_only:
        worst[(worst >= 0) & (np.maximum(np.maximum(first, second), ref) > 3)] = conflicts.INDEL
    np.copyto(alleles, worst[:, :, None], where=worst[:, :, None] < 0)


def _usable(sites: Sites, homozygous: bool, skipped: Counter[str]) -> Sites:
    alleles, ref = sites.alleles, sites.ref[:, None]
    first, second = alleles[:, :, 0], alleles[:, :, 1]
    if homozygous:
        usable = ((first >= 0) & (first != ref)) | ((second >= 0) & (second != ref))
    else:
        usable = (first >= 0) & (second >= 0) & (first != second)
    keep = _any(usable)
    _count(alleles[~keep], skipped)
    np.copyto(alleles, ref[:, :, None], where=alleles < 0)
    alleles[~usable] = NO_ALLELE
    return sites if keep.all() else sites.take(np.flatnonzero(keep))
