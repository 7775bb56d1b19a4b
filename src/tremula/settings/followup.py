"""The options of the follow-up questions, declared once for Python and the command line."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from tremula.errors import InputError
from tremula.settings import flag


@dataclass(frozen=True, kw_only=True)
class SizeFactorSettings:
    """Options of `tr.tl.size_factors`.

    Parameters
    ----------
    method
        "scran" pools cells, and suits sparse counts. "deseq2" is the median of ratios, for bulk samples.
    by
        With "scran": column of clusters, within which cells are pooled.
    where
        Keep only the cells with COL=VALUE.
    expressed_cells
        Use only the genes that have more than one read in this many cells. ASPEN takes 10.
    threads
        Threads to use; by default, one for each core. Results do not depend on it.
    """

    method: Literal["scran", "deseq2"] = "scran"
    by: str | None = None
    where: Sequence[str] | Mapping[str, Any] = ()
    expressed_cells: int = 0
    threads: int | None = None

    def __post_init__(self) -> None:
        _require(self, "method", self.method in ("scran", "deseq2"), "'scran' or 'deseq2'")
        _require(self, "by", not self.by or self.method == "scran", "left out, since only scran pools cells")
        _require(self, "expressed_cells", self.expressed_cells >= 0, "0 or more")
        _require(self, "threads", self.threads is None or self.threads >= 1, "1 or more")


@dataclass(frozen=True, kw_only=True)
class PseudobulkSettings:
    """Options of `tr.tl.pseudobulk`.

    Parameters
    ----------
    by
        Column of cell annotations, such as the cell type. Repeat it for several.
    sample
        Column of replicates, which becomes "sample". By default "sample", if there is one. "none" pools them.
    where
        Keep only the cells with COL=VALUE.
    min_cells
        Leave out rows of fewer cells.
    seed
        Seed for rounding fractional counts.
    """

    by: Sequence[str] = ()
    sample: str | None = None
    where: Sequence[str] | Mapping[str, Any] = ()
    min_cells: int = 1
    seed: int = 0


@dataclass(frozen=True, kw_only=True)
class ExpressionSettings:
    """Options of `tr.tl.expression`.

    Parameters
    ----------
    by
        Column of groups.
    groups
        The two groups to compare, if there are more. Changes are from the first to the second.
    sample
        Column of animals, donors or clones: the replicates. By default the column "sample", if there is one.
    where
        Keep only the cells with COL=VALUE.
    exclude
        File of genes to leave out of the background ratio.
    null_ratio
        The ratio of a gene with no imbalance, as in analyze.
    unphased
        Which haplotype is a1 is arbitrary from donor to donor.
    seed
        Seed for rounding fractional counts.
    threads
        Threads to use; by default, one for each core. Results do not depend on it.
    """

    by: str
    groups: tuple[str, str] | None = None
    sample: str | None = None
    where: Sequence[str] | Mapping[str, Any] = ()
    exclude: Sequence[Path | str] = ()
    null_ratio: float | Literal["estimate"] | None = None
    unphased: bool = False
    seed: int = 0
    threads: int | None = None


@dataclass(frozen=True, kw_only=True)
class EnrichSettings:
    """Options of `tr.annotate.enrich`.

    Parameters
    ----------
    fdr
        Genes under this false discovery rate are the significant ones.
    column
        The column of those rates, such as strain_fdr. By default fdr, or else parent_fdr, or else the monoallelic call.
    direction
        Count only the genes whose log2fc, difference or slope is "up" or "down"; for variance, against the trend.
    min_size
        Tested genes that a set needs.
    max_size
        Leave out sets with more tested genes than this.
    coverage
        Table with gene and n_reads, for a result that has no such column. By default the imbalance.tsv beside it.
    ignore_coverage
        Use Fisher's test, as the paper does. It finds any set of well-expressed genes enriched.
    """

    fdr: float = 0.05
    column: str | None = None
    direction: Literal["any", "up", "down"] = "any"
    min_size: int = 5
    max_size: int | None = None
    coverage: Path | None = None
    ignore_coverage: bool = False

    def __post_init__(self) -> None:
        _require(self, "fdr", 0 < self.fdr <= 1, "above 0, and at most 1")
        _require(self, "direction", self.direction in ("any", "up", "down"), "'any', 'up' or 'down'")
        _require(self, "min_size", self.min_size >= 1, "1 or more")
        _require(self, "max_size", self.max_size is None or self.max_size >= self.min_size, "at least --min-size")


@dataclass(frozen=True, kw_only=True)
class MotifSettings:
    """Options of `tr.annotate.motif_sites` and `tr.annotate.motifs`.

    Parameters
    ----------
    peaks
        BED file, on the original reference, to scan in place of whole promoters. A peak belongs to the genes whose
        promoters it overlaps.
    flank
        A promoter reaches this many bases to each side of the gene's start.
    pvalue
        A site is a hit if its score has a p-value under this, on either haplotype.
    both_alleles
        Keep only the sites that are hits on both haplotypes, as ASPEN's paper does. That omits broken sites.
    gc
        The share of G and C in the background that scores and p-values refer to.
    pseudocount
        Sites added to each column of a motif, divided as the background is.
    fdr
        Use only the genes under this false discovery rate. By default, all that were tested.
    min_log2fc
        Use only the genes whose log2fc is at least this far from 0.
    threads
        Threads to use; by default, one for each core. Results do not depend on it.
    """

    peaks: Path | None = None
    flank: int = 1000
    pvalue: float = 1e-4
    both_alleles: bool = False
    gc: float = 0.5
    pseudocount: float = 0.1
    fdr: float | None = None
    min_log2fc: float = 0.0
    threads: int | None = None

    def __post_init__(self) -> None:
        _require(self, "flank", self.flank >= 1, "1 or more")
        _require(self, "pvalue", 0 < self.pvalue <= 0.01, "above 0, and at most 0.01")
        _require(self, "gc", 0 < self.gc < 1, "between 0 and 1")
        _require(self, "pseudocount", self.pseudocount > 0, "above 0")
        _require(self, "fdr", self.fdr is None or 0 < self.fdr <= 1, "above 0, and at most 1")
        _require(self, "min_log2fc", self.min_log2fc >= 0, "0 or more")
        _require(self, "threads", self.threads is None or self.threads >= 1, "1 or more")


def _require(settings: object, name: str, met: bool, wanted: str) -> None:
    if not met:
        raise InputError(f"{flag(name)} is {getattr(settings, name)!r}; it must be {wanted}.")
