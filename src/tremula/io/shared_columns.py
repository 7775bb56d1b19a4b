"""Columns of numbers that both tables of counts share: annotations, which must not be taken for cells or genes."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from tremula.errors import InputError
from tremula.io.matrix import Matrix

_FEW, _MANY, _WHOLE_GENOME = 3, 20, 2000  # values above zero
_SERIAL = re.compile(r"[ACGT]{6,}|[0-9]+")


def refuse_shared_columns(first: Matrix, second: Matrix, *, total: bool, fractional: bool, cells_in_rows: bool) -> None:
    """Raise at a column that is the same in both tables, unless it is plainly one of counts.

    Two alleles agree only by chance. But one allele can be the whole `total`, as in a zygote or on a male's X.
    """
    if cells_in_rows:
        first, second = first.transposed(), second.transposed()
    names, (sizes, sums) = first.obs.index, _sizes_and_sums(first)
    same = (sums == _sizes_and_sums(second)[1]) & (sizes >= _FEW) & (sums >= _MANY)
    alike = np.flatnonzero(same)
    same[alike] = np.diff((first.reads[alike] != second.reads[alike]).indptr) == 0
    if not same.any():
        return
    complete = sizes == len(first.var)
    if cells_in_rows and (total or fractional):
        # Genes are often monoallelic, and those with no variant get equal shares. Annotations stand at the margins.
        margin = np.logical_and.accumulate(same) | np.logical_and.accumulate(same[::-1])[::-1]
        suspect = margin & complete & ~_in_series(names)
    else:
        certain = complete & (sizes >= _WHOLE_GENOME) if total else sizes >= _MANY
        suspect = certain | (~_in_series(names) & (complete if cells_in_rows else True))
    for i in np.flatnonzero(same & suspect)[:1]:
        raise InputError(
            f"The column {names[i]!r} has the same {sizes[i]:,} numbers in {first.source} and {second.source}. "
            "If it is a length, an ID or another annotation, remove it from both. If it holds counts, check that one "
            "table is not a copy of the other, and add --all-counts."
        )


def _sizes_and_sums(matrix: Matrix) -> tuple[np.ndarray, np.ndarray]:
    return matrix.reads.count_nonzero(axis=1), matrix.reads.sum(axis=1)


def _in_series(names: pd.Index) -> np.ndarray:
    """Whether each name differs from some other only in its numbers or its barcode, as those of cells do."""
    patterns = [_SERIAL.sub("#", name) for name in names]
    seen = Counter(patterns)
    return np.array(["#" in pattern and seen[pattern] > 1 for pattern in patterns])
