"""Polynomial curves through the cells' ratios, by weighted least squares from one pass over the cells.

A cell with n reads weighs n (1 + theta) / (1 + n theta), the inverse of its variance. The basis is
Chebyshev's, on positions from -1 to 1, because the product of two such polynomials is the mean of two others:
the normal equations of degree 4 need only 9 sums.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.sparse import csr_array

from tremula.stats.cells import Chunk, alleles, arrange, feed, join
from tremula.stats.cholesky import back_substitute, factorise
from tremula.stats.kernel import Array, in_threads, kernel

DEGREE = 4
# Sums over cells: weight times each of 9 polynomials, weight times ratio times 5, weight times ratio squared, 1.
_RATIO, _SQUARE, _CELLS, _SUMS = 9, 14, 15, 16


@dataclass(frozen=True)
class Curves:
    """Fits by gene, for one set of units that share a curve and each have their own level.

    The curve is taken apart into components of degree 1 to 4, each orthogonal to those before.

    Attributes
    ----------
    z
        By gene and component: its coefficient over its standard error, if a read had unit variance.
    basis
        By gene, component and degree (from 0): the curve's Chebyshev coefficients for each unit of `z`.
    unit_residual, unit_share
        By component, gene and unit: the unit's own part of `z`, beyond its share, and that share.
    squares
        The weighted sum of squares of the ratios around their units' levels, on `df` degrees of freedom.
    """

    cells: Array
    reads: Array
    ratio: Array
    squares: Array
    df: Array
    z: Array
    basis: Array
    unit_residual: Array
    unit_share: Array


def weighted_sums(chunks: Iterable[tuple[csr_array, csr_array, Array, Array]], theta: Array) -> Array:
    """Sums by unit and gene, from chunks of (a1, a2, unit, position) and dispersions by gene and unit."""
    theta = np.ascontiguousarray(theta.T)
    sums = np.zeros((*theta.shape, _SUMS))

    def add(a1: csr_array, a2: csr_array, unit: Array, position: Array) -> None:
        _add_cells(arrange(a1, a2, unit), np.ascontiguousarray(chebvander(position, 2 * DEGREE)), theta, sums)

    feed([add], chunks)
    return sums


def orient(sums: Array) -> None:
    """Swap the alleles of units, gene by gene, so that their curves agree and lie mostly above 0.5."""
    weights, ratios = sums[..., : DEGREE + 1], sums[..., _RATIO:_SQUARE]
    lean = (ratios - weights / 2) / np.sqrt(weights[..., :1] + 1e-9)
    common = lean[(lean**2).sum(-1).argmax(0), np.arange(lean.shape[1])]
    for _ in range(4):  # towards the leading eigenvector
        common = np.einsum("ug,ugk->gk", np.einsum("ugk,gk->ug", lean, common), lean)
        common /= np.linalg.norm(common, axis=1, keepdims=True) * np.where(common[:, :1] < 0, -1, 1) + 1e-300
    swap_alleles(sums, np.einsum("ugk,gk->ug", lean, common) < 0)


def swap_alleles(sums: Array, where: Array) -> None:
    """Make the sums those of a2's ratio, for the units, or the units and genes, in `where`."""
    weights, ratios = sums[..., : DEGREE + 1], sums[..., _RATIO:_SQUARE]
    sums[where, ..., _SQUARE] += weights[where, ..., 0] - 2 * ratios[where, ..., 0]
    ratios[where] = weights[where] - ratios[where]


def subtract(sums: Array, curve: Array) -> None:
    """Take a curve off every cell's ratio. It has Chebyshev coefficients by gene and degree, from 0."""
    degree = np.arange(DEGREE + 1)
    for unit in sums:
        products = (unit[:, degree[:, None] + degree] + unit[:, np.abs(degree[:, None] - degree)]) / 2
        weighted = np.einsum("gij,gj->gi", products, curve)
        unit[:, _SQUARE] += np.einsum("gi,gi->g", curve, weighted - 2 * unit[:, _RATIO:_SQUARE])
        unit[:, _RATIO:_SQUARE] -= weighted


def fit_curves(sums: Array, threads: int = 1, *, own_slopes: bool = False) -> Curves:
    """Fit the units whose sums are given. With `own_slopes`, they share only how the curve bends."""
    n_units, n_genes, _ = sums.shape
    totals, z, basis = np.zeros((5, n_genes)), np.zeros((n_genes, DEGREE)), np.zeros((n_genes, DEGREE, DEGREE + 1))
    by_unit = np.zeros((2, DEGREE, n_genes, n_units))
    in_threads(_fit, n_genes, threads, sums, own_slopes, totals, z, basis, by_unit)
    cells, reads, ratio, squares, df = totals
    return Curves(cells, reads, ratio, squares, df, z, basis, by_unit[0], by_unit[1])


@kernel
def _add_cells(chunk: Chunk, polynomials: Array, theta: Array, sums: Array) -> None:
    for cell in chunk.order:
        here, unit = polynomials[cell], chunk.unit[cell]
        for i in range(join(chunk, cell)):
            gene, pair = chunk.genes[i], alleles(chunk.pairs[i])
            a1, n, t = float(pair[0]), float(pair[0]) + pair[1], theta[unit, gene]
            each_read = (1 + t) / (1 + n * t)
            for k in range(_RATIO):
                sums[unit, gene, k] += each_read * n * here[k]
            for k in range(DEGREE + 1):
                sums[unit, gene, _RATIO + k] += each_read * a1 * here[k]
            sums[unit, gene, _SQUARE] += each_read * a1 * a1 / n
            sums[unit, gene, _CELLS] += 1


@kernel
def _fit(
    start: int, stop: int, sums: Array, own_slopes: bool, totals: Array, z: Array, basis: Array, by_unit: Array
) -> None:
    n_units = sums.shape[0]
    own, matrix = np.zeros((n_units, DEGREE + 1, DEGREE)), np.zeros((DEGREE + 1, DEGREE + 1))
    mean, one, curve = np.zeros(DEGREE), np.zeros(DEGREE), np.zeros(DEGREE)
    first = np.zeros(DEGREE + 1, np.int64)
    for gene in range(start, stop):
        for i in range(DEGREE + 1):
            for j in range(DEGREE):
                matrix[i, j] = mean[j] = 0.0
        for unit in range(n_units):
            s = sums[unit, gene]
            if s[_CELLS] == 0:
                continue
            totals[0, gene] += s[_CELLS]
            totals[1, gene] += s[0]
            totals[2, gene] += s[_RATIO]
            totals[3, gene] += s[_SQUARE] - s[_RATIO] ** 2 / s[0]
            totals[4, gene] += s[_CELLS] - 1
            for j in range(DEGREE):
                mean[j] += s[j + 1]
                for i in range(DEGREE):
                    own[unit, i, j] = (s[i + j + 2] + s[abs(i - j)]) / 2 - s[i + 1] * s[j + 1] / s[0]
                own[unit, DEGREE, j] = s[_RATIO + j + 1] - s[_RATIO] * s[j + 1] / s[0]
            swept = own_slopes and own[unit, 0, 0] > 1e-9 * s[0]
            for j in range(DEGREE - 1, -1, -1):
                for i in range(DEGREE, -1, -1):
                    if swept:
                        own[unit, i, j] -= own[unit, i, 0] * own[unit, 0, j] / own[unit, 0, 0]
                    matrix[i, j] += own[unit, i, j]
        if totals[1, gene] == 0:
            continue
        totals[2, gene] /= totals[1, gene]
        for j in range(DEGREE):
            if matrix[j, j] < 1e-9 * totals[1, gene]:  # all cells at one position, but for rounding
                matrix[j, j] = 0.0
        factorise(matrix, first)
        for k in range(DEGREE):
            z[gene, k], one[k] = matrix[DEGREE, k], 1.0
            component = basis[gene, k, 1:]
            back_substitute(matrix, first, k + 1, one, component)
            back_substitute(matrix, first, k + 1, matrix[DEGREE], curve)
            one[k] = 0.0
            for j in range(k + 1):
                basis[gene, k, 0] -= component[j] * mean[j] / totals[1, gene]
            for unit in range(n_units if n_units > 1 else 0):
                for j in range(k + 1 if sums[unit, gene, _CELLS] > 1 else 0):
                    by_unit[0, k, gene, unit] += component[j] * own[unit, DEGREE, j]
                    for i in range(k + 1):
                        by_unit[0, k, gene, unit] -= component[j] * own[unit, i, j] * curve[i]
                        by_unit[1, k, gene, unit] += component[j] * own[unit, i, j] * component[i]
