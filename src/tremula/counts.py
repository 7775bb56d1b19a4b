"""The COUNTS contract: an AnnData of cells by genes with the layers ``a1`` and ``a2``."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, csr_matrix

from tremula import __version__
from tremula.errors import InputError, listing

if TYPE_CHECKING:  # it takes a second to import, and aligning needs only the names here
    from anndata import AnnData

FORMAT_VERSION = 1
ALLELES = ("a1", "a2")
EFFECTIVE = "effective_reads"  # a layer of rows that are sums of cells: the independent reads that a1 + a2 is worth
MOST_READS = 10**9  # of one allele in one cell and gene; two of them still fit 32 bits

Molecules = Literal["umis", "reads", "unknown"]


def make_counts(
    a1: Any,
    a2: Any,
    *,
    total: Any = None,
    obs: pd.DataFrame | None = None,
    var: pd.DataFrame | None = None,
    alleles: tuple[str, str] = ALLELES,
    molecules: Molecules = "unknown",
    phased_across_features: bool = True,
    phased_across_samples: bool = True,
    command: str = "",
    copy: bool = True,
) -> AnnData:
    """Build COUNTS from two matrices of cells by genes, dense or sparse.

    Parameters
    ----------
    a1, a2
        Molecules that show which allele they came from.
    total
        All molecules, with those that fit both alleles. By default ``a1 + a2``.
    obs, var
        Annotations of cells and genes, indexed by their names.
    alleles
        What the two alleles are called, such as ``("B6", "CAST")``.
    molecules
        What was counted.
    phased_across_features, phased_across_samples
        Whether a1 is the same haplotype in every column, and in every sample.
    command
        What made the counts, for the record.
    copy
        If false, sparse matrices are taken over as they are, which halves the memory needed.

    Examples
    --------
    >>> make_counts([[3, 0]], [[1, 2]], alleles=("B6", "CAST")).X.toarray()
    array([[4, 2]])
    """
    from anndata import AnnData

    layers = {name: csr_matrix(reads, copy=copy) for name, reads in zip(ALLELES, (a1, a2), strict=True)}
    if layers["a1"].shape != layers["a2"].shape:
        raise InputError(f"a1 has the shape {layers['a1'].shape}, but a2 has {layers['a2'].shape}.")
    for name, layer in layers.items():
        if layer.dtype.itemsize < 4:
            layers[name] = layer = layer.astype(np.promote_types(layer.dtype, np.int32))
        layer.eliminate_zeros()
    record = {
        "format_version": FORMAT_VERSION,
        "alleles": list(alleles),
        "molecules": molecules,
        "phased_across_features": phased_across_features,
        "phased_across_samples": phased_across_samples,
        "command": command,
        "versions": {"tremula": __version__},
    }
    everything = layers["a1"] + layers["a2"] if total is None else csr_matrix(total)
    with repeated_names_allowed():
        return AnnData(everything, obs=obs, var=var, layers=layers, uns={"tremula": record})


def check_counts(counts: AnnData, source: str = "The AnnData") -> None:
    """Raise unless `counts` has the structure of COUNTS. Its values are checked as they are read."""
    from anndata import AnnData

    if not isinstance(counts, AnnData):
        raise InputError(f"Counts must be an AnnData, not {type(counts).__name__}; tr.read opens a file as one.")
    if not set(ALLELES) <= set(counts.layers):
        raise InputError(
            f"{source} needs the layers 'a1' and 'a2', with each allele's counts. "
            f"Its layers are: {listing(name for name in counts.layers if name)}."
        )
    if 0 in counts.shape:
        raise InputError(f"{source} is empty: it has {counts.n_obs} cells and {counts.n_vars} genes.")
    version = record_of(counts).get("format_version", FORMAT_VERSION)
    if version > FORMAT_VERSION:
        raise InputError(f"{source} has format version {version}, from a newer tremula. Upgrade tremula.")


def check_values(reads: csr_array, cells: pd.Index, genes: pd.Index, source: str) -> None:
    """Raise at the first entry of a matrix of cells by genes that cannot be a count."""
    values = unsigned(reads.data) if reads.dtype in (np.int32, np.int64) else reads.data
    if reads.nnz and not (values.max() <= MOST_READS and (values.dtype.kind == "u" or values.min() >= 0)):
        first = int(np.argmin((reads.data >= 0) & (reads.data <= MOST_READS)))
        raise InputError(
            f"{source} has {describe_entry(reads, first, cells, genes)}. "
            f"Give raw counts from 0 to {MOST_READS:,}, not scaled or missing values."
        )


def unsigned(values: np.ndarray) -> np.ndarray:
    """Integers seen without their sign, so that one search for the largest finds a negative one too."""
    return values.view(f"u{values.itemsize}")


def describe_entry(reads: csr_array, entry: int, cells: pd.Index, genes: pd.Index) -> str:
    """The value, gene and cell of the given stored entry, for a message."""
    cell = np.searchsorted(reads.indptr, entry, side="right") - 1
    return f"{reads.data[entry]:g} for gene {genes[reads.indices[entry]]!r} in cell {cells[cell]!r}"


def record_of(counts: AnnData) -> dict[str, Any]:
    """What tremula recorded about the counts, if it made them. R stores single values as arrays of one."""
    record = counts.uns.get("tremula", {})
    return {key: x.item() if isinstance(x, np.ndarray) and x.size == 1 else x for key, x in record.items()}


def allele_names(counts: AnnData) -> tuple[str, str]:
    """What a1 and a2 are called."""
    first, second = record_of(counts).get("alleles", ALLELES)
    return str(first), str(second)


@contextmanager
def repeated_names_allowed() -> Iterator[None]:
    """Silence anndata's advice to rename repeated genes: tremula keeps names as they are."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(Variable|Observation) names are not unique")
        yield
