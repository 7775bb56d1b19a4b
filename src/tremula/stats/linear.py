"""The one linear model across units, on which replicates, crosses, donors and trajectories are tested.

Each gene has, in each unit, a value with a known precision. Values scatter further by a random effect of the
unit, and of the sample that it belongs to. Counts enter as the working values of a logistic regression.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tremula.stats.cholesky import back_substitute, factorise
from tremula.stats.kernel import Array, bare_kernel, in_threads, kernel

_MANY_GROUPS = 8
_NO_VARIANCE = 1e-30
_MOST_LOGIT = 12.0
_TYPICAL_VARIANCE = 0.04  # between units; it only weighs them while the point of linearisation is found


@dataclass(frozen=True)
class Scan:
    """By gene and pair of variances: the restricted log-likelihood, and two sums of squares.

    `explained` is due to the tested columns, given the others, and has `df` degrees of freedom, by gene.
    `precision` is the sum over a gene's units.
    """

    loglik: Array
    explained: Array
    residual: Array
    df: Array
    residual_df: Array
    precision: Array


class _Layout(NamedTuple):
    """The design by rows, with a `random` column for each sample, in the order in which columns are solved for.

    Columns before `border` that are `tested` share no unit, not even by way of another such column.
    """

    ptr: Array
    column: Array
    entries: Array
    first: Array
    random: Array
    scatter: Array
    tested: Array
    border: int


@dataclass(frozen=True)
class Linear:
    """A design matrix over units, whose last `tested` columns are under test, and each unit's sample.

    A unit's own variance is the gene's times its `scatter`. With each unit's `group`, in which at most one tested
    column is not 0, the cost follows the number of groups and not its cube.
    """

    columns: Array
    tested: int
    sample: Array | None = None
    threads: int = 1
    scatter: Array | float = 1.0
    group: Array | None = None

    @cached_property
    def _layout(self) -> _Layout:
        """Samples come first, or the columns of single groups if those are more: what comes first stays sparse."""
        sample = np.empty(0, int) if self.sample is None else np.unique(self.sample)
        design = self.columns if self.sample is None else np.hstack([self.sample[:, None] == sample, self.columns])
        units, size = design.shape
        order, border = np.arange(size), size - self.tested
        if self.group is not None and self.group.max() >= max(sample.size, _MANY_GROUPS):
            low, high = (np.where(self.columns != 0, side * self.group[:, None], units).min(0) for side in (1, -1))
            place = np.append(np.full(sample.size, units), np.where(low == -high, low, units))
            order, border = np.argsort(place, kind="stable"), np.count_nonzero(place < units)
        rows = csr_array(design[:, order].astype(float))
        first, (unit, column) = np.append(np.arange(size), 0), rows.nonzero()
        np.minimum.at(first, column, column[rows.indptr[unit]])
        return _Layout(
            rows.indptr.astype(np.int64), rows.indices.astype(np.int64), rows.data, first, order < sample.size,
            np.full(units, self.scatter, float), np.argsort(order)[size - self.tested :].copy(), int(border),
        )  # fmt: skip

    @cached_property
    def _null(self) -> "Linear":
        return replace(self, columns=self.columns[:, : -self.tested], tested=0)

    @cached_property
    def _without_samples(self) -> "Linear":
        return self if self.sample is None else replace(self, sample=None)

    def _layout_at(self, variances: Array) -> _Layout:
        return (self if variances[:, 1].any() else self._without_samples)._layout

    def linearise(self, a1: Array, reads: Array, offset: Array, *, null: bool = False) -> tuple[Array, Array]:
        """Working logits, less `offset`, and their precisions, around the fit of the full or the null model.

        `offset` has a row for each gene, or one for all.
        """
        fitted = replace(self._null, sample=None, scatter=1.0) if null else self._without_samples
        value, precision = np.empty((2, *reads.shape))
        data = _plain(a1), _plain(reads), _plain(np.atleast_2d(offset))
        in_threads(_linearise, len(reads), self.threads, *data, fitted._layout, value, precision)
        return value, precision

    def scan(self, value: Array, precision: Array, variances: Array) -> Scan:
        """Fit every gene at each row (unit variance, sample variance) of `variances`."""
        sums, ranks = np.zeros((3, len(value), len(variances))), np.zeros((2, len(value)), np.int64)
        data, layout = (_plain(value), _plain(precision), _plain(variances)), self._layout_at(variances)
        in_threads(_scan, len(value), self.threads, *data, layout, sums, ranks)
        if (layout.tested < layout.border).any():  # they were not fitted last, so their z-scores test nothing
            null = self._null.scan(value, precision, variances)
            sums[1], ranks[0] = np.maximum(null.residual - sums[2], 0), null.residual_df - ranks[1]
        return Scan(sums[0], sums[1], sums[2], ranks[0], ranks[1], precision.sum(1))

    def estimate(self, value: Array, precision: Array, variances: Array) -> tuple[Array, Array]:
        """The coefficients of the tested columns and their variances, at each gene's own row of `variances`."""
        coefficients, errors = self.estimate_jointly(value, precision, variances)
        return coefficients, (errors**2).sum(-1)

    def estimate_jointly(self, value: Array, precision: Array, variances: Array) -> tuple[Array, Array]:
        """The coefficients, and by how much each follows some independent standard normal errors.

        The first error is each coefficient's own, and the others are shared.
        """
        data, layout = (_plain(value), _plain(precision), _plain(variances)), self._layout_at(variances)
        coefficients = np.zeros((len(value), self.tested))
        errors = np.zeros((*coefficients.shape, 1 + layout.random.size - layout.border))
        in_threads(_estimate, len(value), self.threads, *data, layout, coefficients, errors)
        return coefficients, errors


def _plain(array: Array) -> Array:
    return np.require(array, float, ["C", "W"])


@bare_kernel
def _solve(
    value: Array, precision: Array, unit_variance: float, sample_variance: float, layout: _Layout, matrix: Array
) -> float:
    """Fill and factorise `matrix`, and return the restricted log-likelihood."""
    ptr, index, entries, first, random, scatter, _, _ = layout
    size, sample_variance = random.size, max(sample_variance, _NO_VARIANCE)
    for i in range(size + 1):
        for j in range(np.uint64(first[i]), np.uint64(i + 1)):
            matrix[i, j] = 0.0
    log_determinant, product, squares = 0.0, 1.0, 0.0
    for unit in range(value.size):
        if precision[unit] == 0:
            continue
        widening = 1 + precision[unit] * unit_variance * scatter[unit]
        weight, y = precision[unit] / widening, value[unit]
        product *= widening
        if product > 1e200:
            log_determinant, product = log_determinant + math.log(product), 1.0
        squares += weight * y * y
        for a in range(np.uint64(ptr[unit]), np.uint64(ptr[unit + 1])):
            column, weighted = np.uint64(index[a]), weight * entries[a]
            matrix[size, column] += weighted * y
            for b in range(np.uint64(ptr[unit]), a + np.uint64(1)):
                matrix[column, np.uint64(index[b])] += weighted * entries[b]
    matrix[size, size] = squares
    for j in range(size):
        matrix[j, j] += random[j] / sample_variance
    factorise(matrix, first)
    for j in range(size):
        if matrix[j, j]:
            product *= matrix[j, j] * matrix[j, j] * (sample_variance if random[j] else 1.0)
            if not 1e-200 < product < 1e200:
                log_determinant, product = log_determinant + math.log(product), 1.0
    return -(log_determinant + math.log(product) + float(matrix[size, size])) / 2


@kernel
def _linearise(
    start: int, stop: int, a1: Array, reads: Array, offset: Array, layout: _Layout, value: Array, precision: Array
) -> None:
    ptr, index, entries, size = layout.ptr, layout.column, layout.entries, layout.random.size
    matrix, coefficients, fitted = np.empty((size + 1, size + 1)), np.zeros(size), np.zeros(reads.shape[1])
    for gene in range(start, stop):
        y, w, known, total, total_a1 = value[gene], precision[gene], offset[min(gene, len(offset) - 1)], 0.0, 0.0
        for unit in range(y.size):
            total, total_a1 = total + reads[gene, unit], total_a1 + a1[gene, unit]
        # A quarter of a read of each allele, spread over the units, keeps the fit finite.
        pad = 0.25 / (total + 0.5) if size else 0.0
        overall = math.log((total_a1 + 0.25) / (total - total_a1 + 0.25))
        for unit in range(y.size):
            fitted[unit] = min(max(overall, -2), 2) - known[unit] if size else 0.0
        moved = 1.0 if size else 0.0
        for round_ in range(25):
            last = moved < 0.05 or round_ == 24
            for unit in range(y.size):
                y[unit] = w[unit] = 0.0
                if reads[gene, unit] > 0:
                    m = 1 / (1 + math.exp(-min(max(fitted[unit] + known[unit], -_MOST_LOGIT), _MOST_LOGIT)))
                    seen = a1[gene, unit] / reads[gene, unit]
                    y[unit] = fitted[unit] + (seen + (0 if last else pad * (1 - 2 * seen)) - m) / (m * (1 - m))
                    w[unit] = reads[gene, unit] * m * (1 - m)
            if last:
                break
            _solve(y, w, _TYPICAL_VARIANCE, 0.0, layout, matrix)
            back_substitute(matrix, layout.first, size, matrix[size], coefficients)
            moved = 0.0
            for unit in range(y.size):
                step = -fitted[unit]
                for a in range(ptr[unit], ptr[unit + 1]):
                    step += entries[a] * coefficients[index[a]]
                fitted[unit] += min(max(step, -2), 2)
                moved = max(moved, abs(step) if w[unit] else 0.0)


@kernel
def _scan(
    start: int, stop: int, value: Array, precision: Array, variances: Array, layout: _Layout, sums: Array, ranks: Array
) -> None:
    size = layout.random.size
    matrix = np.empty((size + 1, size + 1))
    for gene in range(start, stop):
        y, w = value[gene], precision[gene]
        for k in range(len(variances)):
            sums[0, gene, k] = _solve(y, w, variances[k, 0], variances[k, 1], layout, matrix)
            for j in layout.tested:
                sums[1, gene, k] += matrix[size, j] * matrix[size, j]
            sums[2, gene, k] = matrix[size, size]
        for unit in range(y.size):
            ranks[1, gene] += w[unit] > 0
        for j in layout.tested:
            ranks[0, gene] += matrix[j, j] > 0
        for j in range(size):
            ranks[1, gene] -= matrix[j, j] > 0 and not layout.random[j]


@kernel
def _estimate(
    start: int, stop: int, value: Array, precision: Array, variances: Array, layout: _Layout,
    coefficients: Array, errors: Array,
) -> None:  # fmt: skip
    """A coefficient's errors are its column of the inverse of the factor."""
    size, first, border = layout.random.size, layout.first, layout.border
    matrix, fitted = np.empty((size + 1, size + 1)), np.zeros(size)
    for gene in range(start, stop):
        _solve(value[gene], precision[gene], variances[gene, 0], variances[gene, 1], layout, matrix)
        back_substitute(matrix, first, size, matrix[size], fitted)
        for k, column in enumerate(layout.tested):
            coefficients[gene, k], error = fitted[column], errors[gene, k]
            error[0] = 1 / matrix[column, column] if column < border and matrix[column, column] else 0.0
            for i in range(max(column, border), size):
                rest = (i == column) - (matrix[i, column] * error[0] if first[i] <= column < border else 0.0)
                for j in range(max(first[i], column, border), i):
                    rest -= matrix[i, j] * error[1 + j - border]
                error[1 + i - border] = rest / matrix[i, i] if matrix[i, i] else 0.0
