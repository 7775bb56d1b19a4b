"""Which variants go into a diploid reference, and what they mean for each gene."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tremula.errors import InputError
from tremula.genome.haplotype import agrees
from tremula.genome.transcripts import distinct_stretches
from tremula.genome.variants import OVERLAP, Sites, Variants
from tremula.stats.kernel import Array

WRONG_REF, OTHER_PHASE_SET, ABSENT = "REF is not in the FASTA", "outside its gene's main phase set", "on no haplotype"
_MOST_WRONG = 0.1  # another build has about 0.75


@dataclass
class Screen:
    """Checks each contig's variants in turn, and keeps the account."""

    variants: Variants
    fasta: str
    one_phase_set: bool = True
    outcomes: Counter[str] = field(default_factory=Counter)
    _listed: list[pd.DataFrame] = field(default_factory=list)
    _checked: int = 0

    def passed(self, contig: str, sequence: Array, genes: Array, haplotypes: tuple[int, ...]) -> Sites:
        """The sites to apply. `genes` has the start and end of each."""
        if (sites := self.variants.sites.get(contig)) is None:
            none = np.empty(0, np.int32)
            return Sites(none, none, none.reshape(0, 1, 2), none.reshape(0, 1))
        if len(haplotypes) < 2:
            sites = self._without(contig, sites, (sites.alleles[:, 0, haplotypes] == sites.ref[:, None]).all(1), ABSENT)
        self._checked += len(sites.position)
        sites = self._without(contig, sites, ~agrees(sequence, sites, self.variants), WRONG_REF)
        if self._checked > 1000:
            self.check_build()
        if len(haplotypes) == 2 and sites.phase_set.any():
            differs = sites.alleles[:, 0, 0] != sites.alleles[:, 0, 1]
            self.one_phase_set &= len(np.unique(sites.phase_set[differs])) <= 1
            sites = self._without(contig, sites, _stray_phase_sets(sites, differs, genes), OTHER_PHASE_SET)
        n_snps = int(is_snp(sites).sum())
        self.outcomes.update({"applied: SNP": n_snps, "applied: indel or longer": len(sites.position) - n_snps})
        return sites

    def _without(self, contig: str, sites: Sites, unwanted: Array, reason: str) -> Sites:
        if not unwanted.any():
            return sites
        self.outcomes[reason] += int(unwanted.sum())
        if reason != ABSENT:
            columns = {"chrom": contig, "pos": sites.position[unwanted] + 1, "reason": reason}
            self._listed.append(pd.DataFrame(columns).assign(ref=self.variants.spell(sites.ref[unwanted])))
        return sites.take(np.flatnonzero(~unwanted))

    def check_build(self) -> None:
        """Raise if REF disagrees with the FASTA too often."""
        wrong = self.outcomes[WRONG_REF]
        if wrong > min(max(_MOST_WRONG * self._checked, 2), self._checked / 2):
            first = self.skipped().query("reason == @WRONG_REF").iloc[0]
            raise InputError(
                f"At {wrong:,} of {self._checked:,} variants in {self.variants.source}, such as {first['chrom']}:"
                f"{first['pos']}, REF is not what {self.fasta} has. Use files made for the same genome build."
            )

    def skipped(self) -> pd.DataFrame:
        """The variants that were good in themselves, but did not fit."""
        table = pd.concat([self.variants.overlapping.assign(reason=OVERLAP), *self._listed])
        return table[["chrom", "pos", "ref", "reason"]]

    def account(self) -> pd.DataFrame:
        """What became of every record."""
        outcomes = self.outcomes + Counter(self.variants.skipped)
        rows = sorted(outcomes.items(), key=lambda row: (not row[0].startswith("applied"), -row[1]))
        return pd.DataFrame(rows, columns=["outcome", "records"])

    @property
    def applied(self) -> int:
        return sum(count for outcome, count in self.outcomes.items() if outcome.startswith("applied"))

    def sentence(self) -> str:
        """The account, for a note."""
        account = self.account()
        reasons = "; ".join(f"{outcome}: {count:,}" for outcome, count in account.to_numpy())
        return (
            f"Of {account['records'].sum():,} records in {self.variants.source}, {self.applied:,} are used ({reasons})."
        )


def is_snp(sites: Sites) -> Array:
    """Whether the first individual's alleles, and REF, are all single bases."""
    return np.asarray((sites.ref | sites.alleles[:, 0, 0] | sites.alleles[:, 0, 1]) < 4)


def _stray_phase_sets(sites: Sites, differs: Array, genes: Array) -> Array:
    """Heterozygous sites that are not phased with most of their gene's: a1 there may be the gene's a2."""
    kept = differs.copy()
    for left, right in np.searchsorted(sites.position, genes):
        names, counts = np.unique(sites.phase_set[left:right, 0][kept[left:right]], return_counts=True)
        if len(names) > 1:
            kept[left:right] &= sites.phase_set[left:right, 0] == names[counts.argmax()]
    return np.asarray(differs & ~kept)


def add_differences(sites: Sites, variants: Variants, exons: Array, found: Array) -> None:
    """Add to each gene's row of `found` the SNPs and the indels in its exons that tell its haplotypes apart."""
    gene, start, end, after_gap = distinct_stretches(exons)
    differs, snp = sites.alleles[:, 0, 0] != sites.alleles[:, 0, 1], is_snp(sites)
    for column, kind in zip(found.T, (differs & snp, differs & ~snp), strict=True):
        position = sites.position[kind]
        np.add.at(column, gene, np.searchsorted(position, end) - np.searchsorted(position, start))
    # An indel that starts in an intron can reach into the exon. One that merely adjoins it joins it, if it inserts.
    position, size = sites.position[differs & ~snp], variants.lengths(sites.ref[differs & ~snp])
    reach = np.append(-1, np.maximum.accumulate(position + np.maximum(size, 2)))
    np.add.at(found[:, 1], gene, (reach[np.searchsorted(position, start)] > start) & after_gap)
