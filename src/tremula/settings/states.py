"""The options of ``states``, declared once for Python and the command line."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal

from tremula.errors import InputError, listing
from tremula.settings import Settings, flag

_CHOICES = {"engine": ("mcmc", "em"), "method": ("separated", "scbase"), "use": ("evidence", "unique", "expected")}
_LIMITS = {"ess": (100, 20_000), "allele_reads": (1, 10**9)}


@dataclass(frozen=True, kw_only=True)
class StateSettings:
    """Options that `tr.tl.states` and `tr.tl.bursting` take as keywords.

    Parameters
    ----------
    by
        Column of cell annotations. The states' shapes are fitted to all cells, and their weights to each group.
    bins
        Cut the numbers in --by into this many groups of equally many cells.
    sample
        Column of animals or embryos; bursting is tested within each, and switches against their differences. By
        default the column "sample", if there is one. "none" ignores it.
    where
        Keep only the cells with COL=VALUE. Repeat a column to keep several of its values.
    engine
        "mcmc" averages over the posterior. "em" takes its mode, and is many times faster.
    method
        "separated" keeps the biallelic state from imitating a monoallelic one. "scbase" is the model as published.
    use
        After "allocate": the reads that show an allele (evidence), those with one alignment, or the expected counts.
    gene_filter
        Fit only the genes with 4 unique reads in at least 10% of the cells, as the paper does.
    ess
        The effective sample size that MCMC aims at for each state's weight.
    allele_reads
        Reads that an allele needs in a cell to count as expressed. By default 2, or 1 for counts of UMIs.
    plain_bursting
        Test bursting on one two-by-two table, as the paper does, without allowing for the cells' depth and programs.
    pooled_bursting
        Make the tables of bursting from pooled counts. This reproduces the paper's figures, and is no valid test.
    seed
        Seed for MCMC, and for rounding fractional counts.
    threads
        Threads to use; by default, one for each core. Results do not depend on it.
    """

    by: str | None = None
    bins: int | None = None
    sample: str | None = None
    where: Sequence[str] | Mapping[str, Any] = ()
    engine: Literal["mcmc", "em"] = "mcmc"
    method: Literal["separated", "scbase"] = "separated"
    use: Literal["evidence", "unique", "expected"] = "evidence"
    gene_filter: bool = False
    ess: int = 400
    allele_reads: int | None = None
    plain_bursting: bool = False
    pooled_bursting: bool = False
    seed: int = 0
    threads: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "where", self.for_design().where)
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise InputError(f"{flag(name)} is {getattr(self, name)!r}; choose from {listing(choices)}.")
        for name, (least, most) in _LIMITS.items():
            value = getattr(self, name)
            if (value is not None or name == "ess") and not (
                isinstance(value, Integral) and least <= int(value) <= most
            ):
                raise InputError(f"{flag(name)} is {value!r}; it must be a whole number from {least:,} to {most:,}.")

    def for_design(self) -> Settings:
        """The options that ``analyze`` has too, which `Settings` checks."""
        shared = ("by", "bins", "sample", "where", "seed", "threads")
        return Settings(**{name: getattr(self, name) for name in shared})
