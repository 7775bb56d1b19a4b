"""The options of an analysis, declared once for Python and the command line."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Real
from pathlib import Path
from typing import Any, Literal

from tremula.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Options that `tr.analyze` and every function of `tr.tl` take as keywords.

    Parameters
    ----------
    by
        Column of cell annotations. Genes are tested within each of its groups, and between them.
    sample
        Column of animals, donors or clones: the replicates. By default the column "sample", if there is one.
        "none" takes the cells as replicates on purpose.
    covariates
        Column that describes the samples, such as sex, to allow for. Numbers count as continuous.
    batch
        Column of batches. Each has its own dispersion and background. With samples, it is a covariate.
    maternal
        Column that says which allele came from the mother: a1, a2 or an allele's name.
    maternal_share
        The share of a gene's expression expected from the mother, such as 0.667 in endosperm.
    along
        Column of pseudotime or position, to test for change along.
    bins
        Cut the numbers in --by into this many groups of equally many cells.
    unphased
        Which haplotype is a1 is arbitrary from donor to donor.
    dna
        Counts (.h5ad or .zarr) from the hybrids' DNA, which give each gene its own null ratio.
    parents
        Counts from each parent's own reads, with a column "parent", which do the same.
    where
        Keep only the cells with COL=VALUE. Repeat a column to keep several of its values.
    exclude
        File of genes to leave out of the background ratio, such as imprinted ones. They are still tested.
    null_ratio
        The ratio of a gene with no imbalance. By default it is estimated, and the run stops if it lies
        outside 0.4 to 0.6. "estimate" accepts any estimate.
    min_effect
        The smallest shift in ratio that matters, such as 0.05. Genes must be shown to exceed it.
    contrasts
        "pairs" compares every two groups, and "others" each group with all others. By default, pairs of up to
        12 groups.
    method
        "calibrated", or "aspen" for the tests as published.
    min_cells
        Cells with reads that a gene needs in a group. By default 2; with "aspen", 5.
    min_reads
        Reads that a gene needs in a group, by default 10. With "aspen", reads in each of those cells: 5.
    expressed_cells
        With "aspen": fit the genes that have more than one read in this many cells.
    theta_cutoff
        With "aspen": dispersions below this are not shrunk. "estimate" takes the MAD-squared cut-off.
    shrink_delta
        With "aspen": delta, the weight of the trend, or "estimate".
    shrink_n
        With "aspen": N, the effective degrees of freedom, or "estimate".
    size_factors
        With "aspen": test means on counts divided by size factors and rounded, as its paper does. "scran" (pooled
        within the groups of --by), "deseq2", or a column that holds them. This makes many false calls.
    seed
        Seed for rounding fractional counts.
    threads
        Threads to use; by default, one for each core. Results do not depend on it.
    """

    by: str | None = None
    sample: str | None = None
    covariates: Sequence[str] = ()
    batch: str | None = None
    maternal: str | None = None
    maternal_share: float = 0.5
    along: str | None = None
    bins: int | None = None
    unphased: bool = False
    dna: Path | None = None
    parents: Path | None = None
    where: Sequence[str] | Mapping[str, Any] = ()
    exclude: Sequence[Path | str] = ()
    null_ratio: float | Literal["estimate"] | None = None
    min_effect: float = 0.0
    contrasts: Literal["pairs", "others"] | None = None
    method: Literal["calibrated", "aspen"] = "calibrated"
    min_cells: int | None = None
    min_reads: int | None = None
    expressed_cells: int = 10
    theta_cutoff: float | Literal["estimate"] = 0.001
    shrink_delta: float | Literal["estimate"] = 50.0
    shrink_n: float | Literal["estimate"] = 30.0
    size_factors: str | None = None
    seed: int = 0
    threads: int | None = None

    def __post_init__(self) -> None:
        for name in ("covariates", "where", "exclude"):
            value = getattr(self, name)
            if value is None or isinstance(value, str | Path):
                object.__setattr__(self, name, () if value is None else (value,))
        for name in ("by", "sample", "batch", "maternal", "along", "size_factors"):
            if not isinstance(getattr(self, name), str | None):
                raise InputError(f"{flag(name)} is {getattr(self, name)!r}; it must be the name of one column.")
        if self.method not in ("calibrated", "aspen"):
            raise InputError(f"--method is {self.method!r}; choose 'calibrated' or 'aspen'.")
        if self.contrasts not in (None, "pairs", "others"):
            raise InputError(f"--contrasts is {self.contrasts!r}; choose 'pairs' or 'others'.")
        for name, (wanted, allowed) in _RANGES.items():
            value = getattr(self, name)
            if value is None or (value == "estimate" and "estimate" in wanted):
                continue
            if isinstance(value, str) or not allowed(value):
                raise InputError(f"{flag(name)} is {value!r}; it must be {wanted}.")
        if isinstance(self.null_ratio, Real):
            object.__setattr__(self, "null_ratio", float(self.null_ratio))
        changed = {field.name for field in fields(self) if getattr(self, field.name) != field.default}
        for name in sorted(changed & (_ONLY_DEFAULT if self.method == "aspen" else _ONLY_ASPEN)):
            if getattr(self, name) not in ([], "none"):
                remedy = "has no such option" if self.method == "aspen" else "is needed for it"
                raise InputError(f"{flag(name)} does not go with this method: --method aspen {remedy}.")
        for name, needed in (("bins", "by"), ("contrasts", "by"), ("maternal_share", "maternal")):
            if name in changed and needed not in changed:
                raise InputError(f"{flag(name)} needs {flag(needed)}.")
        if self.dna and self.parents:
            raise InputError("Give either --dna or --parents.")

    @property
    def least(self) -> tuple[int, int]:
        """`min_cells` and `min_reads`, with the method's defaults filled in."""
        cells, reads = (5, 5) if self.method == "aspen" else (2, 10)
        return self.min_cells or cells, self.min_reads or reads


def flag(name: str) -> str:
    """An option as the command line spells it."""
    return "--" + name.replace("_", "-")


_ONLY_ASPEN = {"expressed_cells", "theta_cutoff", "shrink_delta", "shrink_n", "size_factors"}
_ONLY_DEFAULT = {"min_effect", "contrasts", "sample", "covariates", "maternal", "along", "unphased", "dna", "parents"}
_RANGES: dict[str, tuple[str, Callable[[float], bool]]] = {
    "null_ratio": ("between 0 and 1, or 'estimate'", lambda x: 0 < x < 1),
    "maternal_share": ("between 0 and 1", lambda x: 0 < x < 1),
    "bins": ("2 or more", lambda x: x >= 2),
    "min_effect": ("a shift in ratio from 0 up to 0.5", lambda x: 0 <= x < 0.5),
    "min_cells": ("1 or more", lambda x: x >= 1),
    "min_reads": ("1 or more", lambda x: x >= 1),
    "expressed_cells": ("0 or more", lambda x: x >= 0),
    "theta_cutoff": ("above 0, or 'estimate'", lambda x: x > 0),
    "shrink_delta": ("0 or more, or 'estimate'", lambda x: x >= 0),
    "shrink_n": ("above 1, or 'estimate'", lambda x: x > 1),
    "seed": ("0 or more", lambda x: x >= 0),
    "threads": ("1 or more", lambda x: x >= 1),
}
