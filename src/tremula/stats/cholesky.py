"""Normal equations in compiled code, as a lower triangle with the values' row last.

Row ``i`` is zero before column ``first[i]``. So is its factor, and that part is neither stored nor read.
"""

import math

import numpy as np

from tremula.stats.kernel import Array, bare_kernel, vector_kernel

_ALIASED = 1e-9


@vector_kernel
def _dot(matrix: Array, i: int, j: int, start: int, stop: int) -> float:
    total = 0.0
    for k in range(np.uint64(start), np.uint64(stop)):
        total += matrix[np.uint64(i), k] * matrix[np.uint64(j), k]
    return total


@bare_kernel
def factorise(matrix: Array, first: Array) -> None:
    """Cholesky's method in place.

    A column that earlier ones explain becomes 0. The last row becomes the z-scores of the columns in turn,
    and its last entry the residual sum of squares.
    """
    for i in range(len(first)):
        for j in range(first[i], i):
            start, entry = max(first[i], first[j]), matrix[i, j]
            if start < j:
                entry -= _dot(matrix, i, j, start, j)
            matrix[i, j] = entry / matrix[j, j] if matrix[j, j] else 0.0
        pivot = matrix[i, i] - (_dot(matrix, i, i, first[i], i) if first[i] < i else 0.0)
        if i < len(first) - 1:
            pivot = math.sqrt(pivot) if pivot > _ALIASED * matrix[i, i] and pivot > 1e-12 else 0.0
        matrix[i, i] = pivot


@bare_kernel
def back_substitute(matrix: Array, first: Array, size: int, z: Array, out: Array) -> None:
    """The coefficients of the first `size` columns, from a factorised matrix and their z-scores."""
    for i in range(size):
        out[i] = z[i]
    for i in range(size - 1, -1, -1):
        out[i] = coefficient = out[i] / matrix[i, i] if matrix[i, i] else 0.0
        for j in range(first[i], i):
            out[j] -= matrix[i, j] * coefficient
