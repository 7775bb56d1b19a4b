"""A layer of COUNTS or their ``X``, a block of rows at a time, wherever and however it is stored."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from anndata import AnnData
from scipy.sparse import csr_matrix, issparse

from tremula.counts import ALLELES
from tremula.errors import InputError
from tremula.io.chunks import by_rows

_BLOCK_ENTRIES = 2**20


def matrices_of(counts: AnnData) -> dict[str, Any]:
    """The layers by name, and ``X`` if there is one."""
    return {name: counts.layers[name] for name in counts.layers if name} | ({} if counts.X is None else {"X": counts.X})


def terms_of(matrices: Mapping[str, Any], name: str) -> list[Any]:
    """The matrices whose sum is a layer, or ``X``."""
    return [matrices[name]] if name in matrices else [matrices[allele] for allele in ALLELES]


def n_entries(matrix: Any) -> int:
    """How many values are stored."""
    return int(matrix.group["data"].shape[0] if hasattr(matrix, "group") else matrix.size)


def roomy(kind: Any) -> Any:
    """A type in which counts of this one can be added."""
    return np.promote_types(kind, np.int32) if kind.itemsize < 4 else kind


def _checked(part: Any) -> csr_matrix:
    if issparse(part):
        part.check_format()  # compiled code trusts these indices
        return csr_matrix((part.data.astype(roomy(part.dtype)), part.indices.copy(), part.indptr.copy()), part.shape)
    return csr_matrix(part.astype(roomy(part.dtype), copy=False))


def row_blocks(terms: list[Any], source: str) -> Iterator[csr_matrix]:
    """The sum of some matrices. Each block is a copy, with sorted entries and no zeros."""
    n_rows = terms[0].shape[0]
    size = max(1, _BLOCK_ENTRIES * n_rows // max(1, sum(map(n_entries, terms))))
    terms = [by_rows(term) for term in terms]
    for start in range(0, n_rows, size):
        try:
            first, *others = (_checked(term[start : start + size]) for term in terms)
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"{source} is damaged ({error}). Copy or make the file again.") from error
        (block := sum(others, first)).sum_duplicates()
        block.eliminate_zeros()
        yield block
