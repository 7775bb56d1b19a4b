"""The options of ``xci``, declared once for Python and the command line."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from tremula.errors import InputError
from tremula.settings import Settings, flag


class Checked:
    """Checks of a dataclass's options."""

    def _several(self, *names: str) -> None:
        """Accept one value, or none, where several may be given."""
        for name in names:
            value = getattr(self, name)
            if value is None or isinstance(value, str | Path | int | float):
                object.__setattr__(self, name, () if value is None else (value,))

    def _choice(self, name: str, *choices: str) -> None:
        if getattr(self, name) not in choices:
            raise InputError(f"{flag(name)} is {getattr(self, name)!r}; choose {' or '.join(map(repr, choices))}.")

    def _at_least(self, **least: int) -> None:
        for name, limit in least.items():
            value = getattr(self, name)
            if not min(value if isinstance(value, Iterable) else [value], default=limit - 1) >= limit:
                raise InputError(f"{flag(name)} is {value!r}; it must be {limit} or more.")


@dataclass(frozen=True, kw_only=True)
class Selection(Checked):
    """Which counts to use.

    Parameters
    ----------
    where
        Keep only the rows with COL=VALUE. Repeat a column to keep several of its values.
    x_scaffolds
        The scaffolds that make up the X, or a file that lists them. By default, the chromosome called X.
        "all" takes every feature as X-linked.
    seed
        Seed for rounding fractional counts, and for any random draws.
    threads
        Threads to use; by default, one for each core. Results do not depend on it.
    """

    where: Sequence[str] | Mapping[str, Any] = ()
    x_scaffolds: Sequence[Path | str] = ()
    seed: int = 0
    threads: int | None = None

    def __post_init__(self) -> None:
        Settings(seed=self.seed, threads=self.threads)
        self._several("where", "x_scaffolds")


@dataclass(frozen=True, kw_only=True)
class SkewSettings(Selection):
    """Options of ``xci skew``.

    Parameters
    ----------
    individual
        Column of individuals, whose rows are pooled. By default one with a name such as "individual" or "donor",
        else "sample", else each row is one.
    time
        Column of time points. They are pooled, and also estimated one by one.
    times
        Use only these values of --time.
    sex
        Column of sexes. By default "sex", if there is one.
    unphased
        a1 is not the same haplotype in every SNP. By default the counts say which it is.
    method
        "beta-binomial", or "folded-normal" for the fit as published.
    null_ratio
        The ratio that mapping bias gives a balanced gene. By default it is estimated.
    min_snps
        Genes with a usable SNP that an individual needs.
    """

    individual: str | None = None
    time: str | None = None
    times: Sequence[str] = ()
    sex: str | None = None
    unphased: bool = False
    method: Literal["beta-binomial", "folded-normal"] = "beta-binomial"
    null_ratio: float | None = None
    min_snps: int = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        self._several("times")
        self._choice("method", "beta-binomial", "folded-normal")
        self._at_least(min_snps=2)
        Settings(null_ratio=self.null_ratio)
        if self.times and not self.time:
            raise InputError("--times needs --time, the column that holds them.")
        if self.null_ratio and self.method == "folded-normal":
            raise InputError("--null-ratio does not go with --method folded-normal, which has no mapping bias.")


@dataclass(frozen=True, kw_only=True)
class CellSettings(Selection):
    """Options of ``xci cells``.

    Parameters
    ----------
    by
        Column of cell types. Escape is estimated within each.
    sample
        Column of individuals, each with its own phase and skew. By default "sample", or one with a name such as
        "individual" or "donor". "none" takes all cells as one individual's, even if they look like several.
    sex
        Column of sexes. By default "sex", if there is one.
    unphased
        a1 is not the same haplotype in every gene or SNP, so infer the phase. By default the counts say which it is.
    xist
        The name of the gene that is expressed from the inactive X, in any letter case.
    min_reads
        Reads in called cells that a gene needs, in a group, to be tested for escape.
    """

    by: str | None = None
    sample: str | None = None
    sex: str | None = None
    unphased: bool = False
    xist: str = "Xist"
    min_reads: int = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        self._at_least(min_reads=1)
