"""The beta-binomial likelihood of a tally.

With ratio m and dispersion t = 1 / (alpha + beta), a cell with a1 + a2 = n reads has the log-likelihood

    S(m, a1) + S(1 - m, a2) - S(1, n),    where S(x, k) = sum of log(x + j t) over j < k,

up to a constant. The first `_SHALLOW` terms of S are summed over all cells at once, and the rest come from
Stirling's series, so the cost follows the number of distinct counts and never their size.
"""

import math
from copy import copy
from functools import cached_property

import numpy as np
from numba import int64

from tremula.stats.kernel import Array, bare_kernel, in_threads, inline_kernel, kernel, vector_kernel
from tremula.stats.logarithm import log, log1p
from tremula.stats.tally import Tally

_SHALLOW = 8  # from here on, three terms of Stirling's series are right to 1e-9
_MERGED = 4096  # equal counts below this share a row; larger ones seldom repeat


class Likelihood:
    """A tally, arranged for fitting. Every array attribute has the tally's shape.

    Attributes
    ----------
    cells, reads, a1_reads
        Cells with a read, and their reads.
    multi_read_cells
        Cells with two reads or more. Only these say anything about dispersion.
    read_pairs
        Pairs of reads from one cell: the information about dispersion where it is 0.
    """

    def __init__(self, tally: Tally, threads: int = 1) -> None:
        self.tally, self.threads, self.shape = tally, threads, tally.shape
        sums = np.zeros((5, tally.ptr.size - 1))
        in_threads(_sums, sums.shape[1], threads, *self._pairs, sums)
        self.cells, self.multi_read_cells, self.reads, self.a1_reads, self.read_pairs = sums.reshape(5, *self.shape)

    @cached_property
    def arranged(self) -> tuple[Array, Array]:
        """Rows of distinct counts, and each block's first and last row, as `derivatives` takes them."""
        n_blocks = self.tally.ptr.size - 1
        # Room for the worst case. Each thread fills the start of its share, and the rest is never touched.
        rows = np.empty((4, _SHALLOW * n_blocks + 3 * self.tally.cells.size), np.int32)
        spans = np.empty((n_blocks, 2), np.int64)
        in_threads(_arrange, n_blocks, self.threads, *self._pairs, rows, spans)
        return rows, spans

    @property
    def depth(self) -> Array:
        """The number of reads in the cell of an average read."""
        return np.asarray(1 + 2 * self.read_pairs / np.maximum(self.reads, 1))

    @property
    def _pairs(self) -> tuple[Array, Array, Array, Array]:
        return self.tally.ptr, self.tally.a1, self.tally.a2, self.tally.cells

    def only(self, keep: Array) -> "Likelihood":
        """The same, with the blocks outside `keep` emptied for the purpose of fitting."""
        part = copy(self)
        part.arranged = self.arranged[0], self.arranged[1] * keep.reshape(-1, 1)
        for name in ("cells", "multi_read_cells", "reads", "a1_reads", "read_pairs"):
            setattr(part, name, getattr(self, name) * keep)
        return part

    def at(self, logit: Array, theta: Array) -> Array:
        """Each block's log-likelihood, without the binomial coefficients."""
        out = np.empty(self.shape)
        in_threads(_values, out.size, self.threads, *self.arranged, *self._flat(logit, theta), out.ravel())
        return out

    def effective_counts(self, theta: Array) -> tuple[Array, Array]:
        """The reads of a1, and of both alleles, that would say as much about the ratio if independent."""
        out = np.zeros((2, self.cells.size))
        in_threads(_effective_counts, out.shape[1], self.threads, *self._pairs, *self._flat(theta), out)
        return out[0].reshape(self.shape), out[1].reshape(self.shape)

    def moments(self, theta: Array) -> tuple[Array, Array, Array]:
        """`effective_counts`, and the weighted sum of squares of the cells' ratios around their block's."""
        out = np.zeros((3, self.cells.size))
        in_threads(_effective_counts, out.shape[1], self.threads, *self._pairs, *self._flat(theta), out)
        a1, reads, squares = out.reshape(3, *self.shape)
        return a1, reads, np.maximum(squares - a1**2 / np.maximum(reads, 1e-300), 0)

    def score_variance(self, logit: Array, theta: Array) -> tuple[Array, Array]:
        """The variance of the score for dispersion: as the cells show it, and roughly as the model expects."""
        out = np.zeros((2, self.cells.size))
        data = (*self._pairs, *self.arranged)
        in_threads(_score_variance, out.shape[1], self.threads, *data, *self._flat(logit, theta), out)
        return out[0].reshape(self.shape), out[1].reshape(self.shape)

    def _flat(self, *values: Array) -> list[Array]:
        return [np.array(np.broadcast_to(value, self.shape), float).ravel() for value in values]


@kernel
def _sums(start: int, stop: int, ptr: Array, a1: Array, a2: Array, cells: Array, out: Array) -> None:
    for block in range(start, stop):
        total = multi_read = reads = a1_reads = pairs = 0.0
        for i in range(ptr[block], ptr[block + 1]):
            weight, n = float(cells[i]), float(a1[i]) + a2[i]
            total, multi_read, reads = total + weight, multi_read + weight * (n > 1), reads + weight * n
            a1_reads, pairs = a1_reads + weight * a1[i], pairs + weight * n * (n - 1) / 2
        out[0, block], out[1, block], out[2, block], out[3, block], out[4, block] = (
            total,
            multi_read,
            reads,
            a1_reads,
            pairs,
        )


@kernel
def _arrange(start: int, stop: int, ptr: Array, a1: Array, a2: Array, cells: Array, rows: Array, spans: Array) -> None:
    """Write rows (k, cells for a1, for a2, for both): with k reads or more if shallow, else exactly k."""
    histogram = np.zeros((_MERGED, 3), np.int32)
    row_of = np.zeros(_MERGED, np.int64)
    end = _SHALLOW * start + 3 * ptr[start]
    for block in range(start, stop):
        spans[block, 0] = first_deep = end
        most = 0
        for i in range(ptr[block], ptr[block + 1]):
            n = int64(a1[i]) + a2[i]
            most = max(most, n)
            for side in range(3):
                k = a1[i] if side == 0 else a2[i] if side == 1 else n
                histogram[min(k, _SHALLOW), side] += cells[i]
                if k <= _SHALLOW:
                    continue
                row = row_of[k] if k < _MERGED else -1
                if not (first_deep <= row < end and rows[0, row] == k):
                    row = end
                    end += 1
                    rows[0, row], rows[1, row], rows[2, row], rows[3, row] = k, 0, 0, 0
                    if k < _MERGED:
                        row_of[k] = row
                rows[1 + side, row] += cells[i]
        for k in range(min(most, _SHALLOW), 0, -1):
            rows[0, end] = k
            for side in range(3):
                rows[1 + side, end] = histogram[k, side]
                histogram[k - 1, side] += histogram[k, side]
                histogram[k, side] = 0
            end += 1
        spans[block, 1] = end
        histogram[0, 0] = histogram[0, 1] = histogram[0, 2] = 0


@inline_kernel
def _deep_terms(x: float, t: float, k: int) -> tuple[float, float, float]:
    """Sums over _SHALLOW <= j < k of log(x + j t), y and y squared, where y = x / (x + j t)."""
    terms = float(k) - _SHALLOW
    low = x + _SHALLOW * t
    p, q = t / low, t / (x + k * t)
    p2, q2, shape = p * p, q * q, x / t
    growth = log1p(terms * p)
    stirling = q * (1 / 12 - q2 * (1 / 360 - q2 * (1 / 1260))) - p * (1 / 12 - p2 * (1 / 360 - p2 / 1260))
    digamma = p * (0.5 + p * (1 / 12 - p2 * (1 / 120 - p2 / 252)))
    digamma -= q * (0.5 + q * (1 / 12 - q2 * (1 / 120 - q2 * (1 / 252))))
    trigamma = p2 * (0.5 + p * (1 / 6 - p2 / 30)) - q2 * (0.5 + q * (1 / 6 - q2 * (1 / 30)))
    value = (shape + k - 0.5) * growth + terms * (log(low) - 1) + stirling
    return value, shape * (growth + digamma), shape * shape * (terms * p * q + trigamma)


@kernel
def log_rising(x: float, t: float, k: int) -> float:
    """S(x, k) of one cell."""
    product = 1.0
    for j in range(min(k, _SHALLOW)):
        product *= x + j * t
    return math.log(product) + (_deep_terms(x, t, k)[0] if k > _SHALLOW else 0.0)


@vector_kernel
def _deep_side(rows: Array, first: int, last: int, side: int, x: float, t: float) -> tuple[float, float, float]:
    """`_deep_terms` summed over a block's cells."""
    value = y1 = y2 = 0.0
    for i in range(np.uint64(first), np.uint64(last)):
        cells = rows[np.uint64(side), i]
        term, y, yy = _deep_terms(x, t, rows[0, i])
        value, y1, y2 = value + cells * term, y1 + cells * y, y2 + cells * yy
    return value, y1, y2


@inline_kernel
def _side(rows: Array, first: int, last: int, side: int, x: float, t: float) -> tuple[float, float, float]:
    """S(x, k) summed over a block's cells, with the matching sums of y and y squared."""
    shallow = max(first, last - _SHALLOW)
    value, y1, y2 = _deep_side(rows, first, shallow, side, x, t) if first < shallow else (0.0, 0.0, 0.0)
    factor = x
    for i in range(last - 1, shallow - 1, -1):
        cells = rows[np.uint64(side), np.uint64(i)]
        if cells == 0:
            break
        y = x / factor
        value, y1, y2, factor = value + cells * math.log(factor), y1 + cells * y, y2 + cells * y * y, factor + t
    return value, y1, y2


@bare_kernel
def derivatives(
    rows: Array, first: int, last: int, logit: float, t: float
) -> tuple[float, float, float, float, float, float]:
    """A block's log-likelihood and its derivatives in logit (m) and log dispersion (t): m, t, mm, mt, tt."""
    odds = math.exp(logit)
    q = 1 / (1 + odds)
    m = odds * q
    value_a, a1, a2 = _side(rows, first, last, int64(1), m, t)
    value_b, b1, b2 = _side(rows, first, last, int64(2), q, t)
    value_n, n1, n2 = _side(rows, first, last, int64(3), 1.0, t)
    slope = q * a1 - m * b1
    return (
        value_a + value_b - value_n,
        slope,
        n1 - a1 - b1,
        (q - m) * slope - q * q * a2 - m * m * b2,
        m * (b1 - b2) - q * (a1 - a2),
        (a1 - a2) + (b1 - b2) - (n1 - n2),
    )


@kernel
def _values(start: int, stop: int, rows: Array, spans: Array, logit: Array, theta: Array, out: Array) -> None:
    for block in range(start, stop):
        out[block] = derivatives(rows, spans[block, 0], spans[block, 1], logit[block], theta[block])[0]


@kernel
def _effective_counts(
    start: int, stop: int, ptr: Array, a1: Array, a2: Array, cells: Array, theta: Array, out: Array
) -> None:
    for block in range(start, stop):
        t = theta[block]
        for i in range(ptr[block], ptr[block + 1]):
            n = float(a1[i]) + a2[i]
            weight = cells[i] * (1 + t) / (1 + n * t)
            out[0, block] += weight * a1[i]
            out[1, block] += weight * n
            if len(out) > 2:
                out[2, block] += weight * a1[i] * a1[i] / n


@kernel
def _sum_of_y(x: float, t: float, k: int) -> float:
    total = _deep_terms(x, t, k)[1] if k > _SHALLOW else 0.0
    for j in range(min(k, _SHALLOW)):
        total += x / (x + j * t)
    return total


@kernel
def _score_variance(
    start: int, stop: int, ptr: Array, a1: Array, a2: Array, cells: Array, rows: Array, spans: Array,
    logit: Array, theta: Array, out: Array,
) -> None:  # fmt: skip
    for block in range(start, stop):
        if spans[block, 0] == spans[block, 1]:
            continue
        m, t = 1 / (1 + math.exp(-logit[block])), theta[block]
        _, _, _, mm, mt, _ = derivatives(rows, spans[block, 0], spans[block, 1], logit[block], t)
        for i in range(ptr[block], ptr[block + 1]):
            n = int64(a1[i]) + a2[i]
            a, b = _sum_of_y(m, t, int64(a1[i])), _sum_of_y(1 - m, t, int64(a2[i]))
            # Fitting the ratio takes up part of each cell's score.
            score = _sum_of_y(1.0, t, n) - a - b - ((1 - m) * a - m * b) * mt / min(mm, -1e-12)
            out[0, block] += cells[i] * (score / t) ** 2
            out[1, block] += cells[i] * (0.5 * n * (n - 1)) / ((1 + t) * (1 + n * t)) ** 2
