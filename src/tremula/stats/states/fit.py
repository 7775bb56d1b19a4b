"""The mixture fitted to many genes, and what it says of their cells."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tremula.stats.kernel import Array, each, in_threads, kernel
from tremula.stats.states.em import climb, covariance_at, find_modes, likelihood_gain
from tremula.stats.states.mcmc import sample, weights_and_shapes
from tremula.stats.states.model import SIZE, Gene, add_cell_values, make_gene, shapes, weights
from tremula.stats.tally import Tally

CELL_VALUES = ("p_a1", "p_both", "p_a2", "pooled_ratio", "pooled_sd")
_CELL_DRAWS = 200
_GENES_A_TASK = 16


class Pairs(NamedTuple):
    """A tally whose blocks hold each pair once, in the order of `keys`, from (0, 0) on. That one has no cells."""

    ptr: Array
    keys: Array
    a1: Array
    a2: Array
    cells: Array


class Fit(NamedTuple):
    """Estimates by block, and `CELL_VALUES` by pair. Those of blocks that were not fitted are NaN."""

    point: Array
    weights: Array
    weights_sd: Array
    shapes: Array
    diagnostics: Array  # R-hat and effective sample size
    values: Array


@dataclass(frozen=True)
class Model:
    """How far the biallelic state stays from the others, and whether monoallelic cells use their own reads."""

    margin: float
    own_reads: bool


def pairs_of(tally: Tally) -> Pairs:
    """Merge and sort, so that sums over a block do not depend on how its cells were counted."""
    keys = np.insert(tally.a1.astype(np.int64) << 31 | tally.a2, tally.ptr[:-1], 0)
    ptr = tally.ptr + np.arange(tally.ptr.size)
    merged = csr_array((np.insert(tally.cells, tally.ptr[:-1], 0), keys, ptr), shape=(ptr.size - 1, 2**62))
    merged.sum_duplicates()
    keys = merged.indices.astype(np.int64)
    columns = (keys >> 31, keys & 0x7FFFFFFF, merged.data)
    return Pairs(merged.indptr.astype(np.int64), keys, *(column.astype(float) for column in columns))


def empty_fit(pairs: Pairs) -> Fit:
    by_block = (np.full((pairs.ptr.size - 1, width), np.nan) for width in (SIZE, 3, 3, 3, 2))
    return Fit._make([*by_block, np.full((pairs.keys.size, len(CELL_VALUES)), np.nan, np.float32)])


def contents(pairs: Pairs, genes: Array) -> list[bytes]:
    """Each gene's block as bytes, which are equal for genes with the same counts in any cells."""
    rows = np.column_stack([pairs.keys, pairs.cells.astype(np.int64)])
    return [rows[start:stop].tobytes() for start, stop in zip(pairs.ptr[genes], pairs.ptr[genes + 1], strict=True)]


def copy_fits(fit: Fit, pairs: Pairs, source: Array, target: Array) -> None:
    """Give the `target` blocks the estimates of `source` blocks with the same `contents`."""
    for by_block in fit[:-1]:
        by_block[target] = by_block[source]
    sizes = np.diff(pairs.ptr)[target]
    within = np.arange(sizes.sum()) - (sizes.cumsum() - sizes).repeat(sizes)
    fit.values[pairs.ptr[target].repeat(sizes) + within] = fit.values[pairs.ptr[source].repeat(sizes) + within]


def fit_em(pairs: Pairs, genes: Array, model: Model, threads: int = 1) -> Fit:
    """Fit the given genes at their highest modes.

    Examples
    --------
    >>> tally = Tally((1,), np.array([0, 2]), a1=np.array([50, 25]), a2=np.array([0, 25]), cells=np.array([69, 28]))
    >>> fit_em(pairs_of(tally), np.array([0]), Model(1 / 8, True)).weights.round(2)
    array([[0.7 , 0.29, 0.01]])
    """
    fit = empty_fit(pairs)
    in_threads(_maximise, genes.size, threads, genes, pairs, model.margin, model.own_reads, fit)
    return fit


def fit_mcmc(
    pairs: Pairs, genes: Array, model: Model, seeds: Mapping[int, Sequence[int]], ess: int, threads: int = 1,
    reached: Callable[[float], None] = lambda done: None,
) -> Fit:  # fmt: skip
    """Sample the posteriors of the given genes, each from its own seed. One with no reads needs no sampling."""
    has_reads = np.diff(pairs.ptr)[genes] > 1
    fit, genes = fit_em(pairs, genes[~has_reads], model, threads), genes[has_reads]

    def task(start: int) -> None:
        for gene in genes[start : start + _GENES_A_TASK].tolist():
            _sample(gene, pairs, model.margin, model.own_reads, np.random.default_rng(seeds[gene]), ess, fit)
        reached(start + _GENES_A_TASK)

    each(task, range(0, genes.size, _GENES_A_TASK), threads=threads)
    return fit


def fit_groups(pairs: Pairs, points: Array, model: Model, threads: int = 1) -> Fit:
    """The second stage: the weights of each gene's blocks by EM, under the shapes in the gene's row of `points`."""
    fit = empty_fit(pairs)
    in_threads(_reweigh, len(fit.point), threads, points, pairs, model.margin, model.own_reads, fit)
    return fit


def likelihood_gains(pairs: Pairs, points: Array, model: Model, threads: int = 1) -> Array:
    """By gene, its blocks' log-likelihood under their own likeliest weights, less that under the gene's."""
    gains = np.full(pairs.ptr.size - 1, np.nan)
    in_threads(_gain, gains.size, threads, points, pairs, model.margin, gains)
    return np.asarray(gains.reshape(len(points), -1).sum(1))


@kernel
def _gene(pairs: Pairs, block: int, margin: float) -> Gene:
    start, stop = pairs.ptr[block], pairs.ptr[block + 1]
    return make_gene(pairs.a1[start:stop], pairs.a2[start:stop], pairs.cells[start:stop], margin)


@kernel
def _maximise(start: int, stop: int, genes: Array, pairs: Pairs, margin: float, own_reads: bool, fit: Fit) -> None:
    for block in genes[start:stop]:
        gene = _gene(pairs, block, margin)
        modes, heights = find_modes(gene)
        best = heights.argmax() if gene.a1.size > 1 else 0  # with no reads, the first start stays symmetric
        _record_mode(gene, modes[best], SIZE, own_reads, block, pairs.ptr[block], fit)


@kernel
def _reweigh(start: int, stop: int, points: Array, pairs: Pairs, margin: float, own_reads: bool, fit: Fit) -> None:
    for block in range(start, stop):
        point = points[block // (len(fit.point) // len(points))].copy()
        if not math.isnan(point[0]):
            gene = _gene(pairs, block, margin)
            point[0] = point[1] = 0
            climb(gene, point, 2)
            _record_mode(gene, point, 2, own_reads, block, pairs.ptr[block], fit)


@kernel
def _gain(start: int, stop: int, points: Array, pairs: Pairs, margin: float, gains: Array) -> None:
    for block in range(start, stop):
        point = points[block // (gains.size // len(points))]
        if not math.isnan(point[0]):
            gains[block] = likelihood_gain(_gene(pairs, block, margin), point)


@kernel
def _record_mode(gene: Gene, mode: Array, free: int, own_reads: bool, block: int, first: int, fit: Fit) -> None:
    covariance, shares = covariance_at(gene, mode, free), weights(mode)
    for state in range(3):
        x, y = (state == 0) - shares[0], (state == 2) - shares[2]  # the slopes of the log weight
        variance = x * x * covariance[0, 0] + 2 * x * y * covariance[0, 1] + y * y * covariance[1, 1]
        fit.weights[block, state], fit.weights_sd[block, state] = shares[state], shares[state] * math.sqrt(variance)
    _record(gene, mode, mode.reshape(1, SIZE), own_reads, block, first, fit)


@kernel
def _sample(
    block: int, pairs: Pairs, margin: float, own_reads: bool, rng: np.random.Generator, ess: int, fit: Fit
) -> None:
    gene = _gene(pairs, block, margin)
    modes, heights = find_modes(gene)
    draws, fit.diagnostics[block, 0], fit.diagnostics[block, 1] = sample(gene, modes, heights, rng, ess)
    quantities, typical = weights_and_shapes(draws), np.empty(SIZE)
    for k in range(3):
        fit.weights[block, k], fit.weights_sd[block, k] = quantities[k].mean(), quantities[k].std()
        typical[2 + k] = np.median(quantities[3 + k])
    for k in range(2):
        typical[k] = math.log(fit.weights[block, 2 * k] / fit.weights[block, 1])
    thinned = draws[:: max(1, len(draws) // max(_CELL_DRAWS, ess // 2))].copy()
    _record(gene, typical, thinned, own_reads, block, pairs.ptr[block], fit)


@kernel
def _record(gene: Gene, point: Array, draws: Array, own_reads: bool, block: int, first: int, fit: Fit) -> None:
    """Keep a block's point, and its pairs' values as averages over `draws`."""
    for k in range(SIZE):
        fit.point[block, k] = point[k]
    fit.shapes[block, 0], fit.shapes[block, 1], fit.shapes[block, 2] = shapes(point, gene.margin)
    sums = np.zeros((gene.a1.size, 5))
    for i in range(len(draws)):
        add_cell_values(gene, draws[i], own_reads, sums)
    for i in range(gene.a1.size):
        for k in range(4):
            fit.values[first + i, k] = sums[i, k] / len(draws) if i or k == 3 else fit.weights[block, k]
        fit.values[first + i, 4] = math.sqrt(max(sums[i, 4] / len(draws) - (sums[i, 3] / len(draws)) ** 2, 0.0))
