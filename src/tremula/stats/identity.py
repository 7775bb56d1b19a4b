"""Recognising siblings at a held-out time by the ranks of their ratios. Counts are by feature, time and sibling.

Ties between votes are broken at random, `TIE_BREAKS` times over. Scores are kept as whole numbers of *points*: the
siblings recognised, summed over those repeats and over the held-out times.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import permutations, product
from math import factorial

import numpy as np
from scipy.sparse import csr_array
from scipy.special import gammaln

from tremula.stats.kernel import Array, kernel

TIE_BREAKS = 12
_IMBALANCED = 0.25  # from one half


@dataclass(frozen=True)
class Family:
    """Features with reads in every sibling at every time, and the `rule` that chooses among them."""

    a1: Array
    reads: Array
    on_x: Array
    rule: str

    def ranks(self, held_out: int, order: Array | None = None) -> tuple[Array, Array, Array]:
        """The ranks in the pooled training times and in the held-out one, and which features the rule chooses.

        `order` relabels the siblings at each training time.
        """
        times = np.delete(np.arange(self.a1.shape[1]), held_out)
        order = np.tile(np.arange(self.a1.shape[2]), (times.size, 1)) if order is None else order
        ratio = _pooled(self.a1, self.reads, times, np.ascontiguousarray(order))
        chosen = np.ones(len(ratio), bool)
        if self.rule == "imbalanced":
            chosen = self.on_x | (np.abs(ratio - 0.5) > _IMBALANCED).any(1)
        elif self.rule == "correlated":
            each = self._each_time[times[:, None], :, order].transpose(2, 0, 1)
            chosen = (each == each[:, :1]).all(axis=(1, 2)) & (each[:, 0] != each[:, 0, :1]).any(1)
        return _ranks(ratio), self._each_time[held_out], chosen

    @cached_property
    def _each_time(self) -> Array:
        """The ranks by time, feature and sibling."""
        return np.array([_ranks(self.a1[:, t] / self.reads[:, t]) for t in range(self.a1.shape[1])])

    def matches(self, held_out: int, sets: csr_array, rng: np.random.Generator, order: Array | None = None) -> Array:
        """For each set of features, how often each sibling is matched with each held-out sample."""
        return assign(votes(*self.ranks(held_out, order), sets.indptr, sets.indices), rng)

    def at_equal_depth(self, rng: np.random.Generator) -> "Family":
        """Thinned to the reads of the least covered sibling.

        A sibling with fewer reads takes the extreme ranks more often, and would be recognised by that alone.
        """
        reads = self.reads.min(2, keepdims=True).repeat(self.reads.shape[2], 2)
        a1 = rng.hypergeometric(self.a1, self.reads - self.a1, reads).astype(reads.dtype)
        return Family(a1, reads, self.on_x, self.rule)


@kernel
def _pooled(a1: Array, reads: Array, times: Array, order: Array) -> Array:
    """Each sibling's ratio over some times, with a row of `order` for each."""
    out = np.empty((len(a1), a1.shape[2]))
    for feature in range(len(a1)):
        for i in range(a1.shape[2]):
            first = total = 0
            for k in range(times.size):
                first, total = first + a1[feature, times[k], order[k, i]], total + reads[feature, times[k], order[k, i]]
            out[feature, i] = first / total
    return out


@kernel
def _ranks(ratio: Array) -> Array:
    """Twice the rank within each row, with ties sharing their mean."""
    out = np.zeros(ratio.shape, np.int32)
    for row in range(len(ratio)):
        for i in range(ratio.shape[1]):
            for j in range(ratio.shape[1]):
                out[row, i] += (ratio[row, j] < ratio[row, i]) + np.int32(ratio[row, j] <= ratio[row, i])
    return out


@kernel
def votes(trained: Array, tested: Array, chosen: Array, ptr: Array, members: Array) -> Array:
    """For each set, sibling and held-out sample, the chosen features in which the two have equal ranks."""
    size = trained.shape[1]
    out = np.zeros((len(ptr) - 1, size, size), np.int64)
    for k in range(len(out)):
        for feature in members[ptr[k] : ptr[k + 1]]:
            if chosen[feature]:
                for i in range(size):
                    for j in range(size):
                        out[k, i, j] += trained[feature, i] == tested[feature, j]
    return out


@kernel
def assign(tallies: Array, rng: np.random.Generator) -> Array:
    """Match greedily, the largest cell first, and count each match over the tie-breaks."""
    size = tallies.shape[1]
    out, taken = np.zeros(tallies.shape, np.int8), np.empty((2, size), np.bool_)
    for k in range(len(tallies)):
        for _ in range(TIE_BREAKS):
            taken[:] = False
            for _ in range(size):
                best, ties, row, column = -1, 0, 0, 0
                for i in range(size):
                    for j in range(0 if taken[0, i] else size):
                        if tallies[k, i, j] >= best and not taken[1, j]:
                            ties = ties + 1 if tallies[k, i, j] == best else 1
                            if ties == 1 or rng.random() * ties < 1:
                                best, row, column = tallies[k, i, j], i, j
                taken[0, row] = taken[1, column] = True
                out[k, row, column] += 1
    return out


def points(matches: Array) -> Array:
    return np.asarray(np.trace(matches, axis1=-2, axis2=-1, dtype=np.int64))


def _relabellings(n_times: int, size: int, most: int, rng: np.random.Generator) -> Iterator[Array]:
    """The true labels, and then all others or a sample of them."""
    if factorial(size) ** (n_times - 1) <= most + 1:
        for later in product(permutations(range(size)), repeat=n_times - 1):
            yield np.array([range(size), *later])
    else:
        yield (labels := np.tile(np.arange(size), (n_times, 1)))
        yield from (rng.permuted(labels, axis=1) for _ in range(most))


def permuted_points(family: Family, sets: csr_array, most: int, rng: np.random.Generator) -> Array:
    """Points by relabelling and set, with siblings permuted within each time. The first row has the true labels."""
    _, n_times, size = family.a1.shape
    labels = np.array(list(_relabellings(n_times, size, most, rng)))
    out = np.zeros((len(labels), sets.shape[0]), np.int64)
    for held_out in range(n_times):
        # Matches depend only on how the training times are labelled relative to each other.
        relative = np.take_along_axis(labels, np.argsort(labels[:, int(held_out == 0)])[:, None], axis=2)
        orders, which = np.unique(np.delete(relative, held_out, axis=1), axis=0, return_inverse=True)
        for k, order in enumerate(orders):
            rows = np.flatnonzero(which == k)
            found = family.matches(held_out, sets, rng, order)
            out[rows] += found[:, np.arange(size), relative[rows, held_out]].sum(-1, dtype=np.int64).T
    return out


def random_points(folds: list[tuple[Array, Array, Array]], sizes: Array, draws: int, rng: np.random.Generator) -> Array:
    """Points by draw and set, for random sets with these `sizes` by held-out time. A draw's sets are nested.

    A set of over half the features is drawn as those that it lacks.
    """
    out, n = np.zeros((draws, sizes.shape[1]), np.int64), len(folds[0][0])
    large = sizes > n / 2
    drawn = np.where(large, n - sizes, sizes)
    steps = [np.unique(row, return_inverse=True) for row in drawn]
    totals = [votes(*fold, np.array([0, n]), np.arange(n)) for fold in folds]
    for draw in range(draws):
        members = rng.choice(n, drawn.max(), replace=False)
        for fold, (ends, which), total, lacks in zip(folds, steps, totals, large, strict=True):
            tallies = votes(*fold, np.append(0, ends), members).cumsum(0)
            out[draw, ~lacks] += points(assign(tallies, rng))[which[~lacks]]
            if lacks.any():
                out[draw, lacks] += points(assign(total - tallies[which[lacks]], rng))
    return out


def tail_of_sum(samples: list[Array], observed: int) -> float:
    """The chance of at least `observed` in the sum of one value from each sample."""
    return _tail([np.bincount(sample) / len(sample) for sample in samples], observed)


def convolution_pvalue(sizes: list[int], observed: int) -> float:
    """The published p-value of these points, which takes each held-out time as an independent random matching.

    Examples
    --------
    >>> round(24 * convolution_pvalue([4], 2 * TIE_BREAKS))
    7
    """
    laws = []
    for size in sizes:
        inverse = np.exp(-gammaln(np.arange(size + 1) + 1))
        laws.append(inverse * np.cumsum(inverse * (-1) ** np.arange(size + 1))[::-1].clip(0))
    return _tail(laws, -(-observed // TIE_BREAKS))


def _tail(laws: list[Array], observed: int) -> float:
    return float(np.clip(reduce(np.convolve, laws)[observed:].sum(), 1e-300, 1))
