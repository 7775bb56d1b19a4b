"""How much a ratio varies between libraries for technical reasons.

With n reads, a library's variance is the binomial's times 1 + u (a (1 - 1/n) + rho (n - 1)). Duplicated reads give
a, and rho is an intra-class correlation. Both belong to the library. The factor u belongs to the SNP, and is
log-normal where several times show it. Arrays are by SNP, time and sibling.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtr, chdtri, logsumexp, softmax

from tremula.stats.kernel import Array, kernel
from tremula.stats.ordinary import ordinary

Pair = tuple[Array, Array]

_MOST_ENTRIES = 150_000  # of one family, to learn from
_LEAST_DF = 30
_PRIOR_DF = 100  # with which each library is drawn toward all
_OUTLYING = 0.025
_LOG_SDS = np.linspace(-1.6, 2.4, 21)  # of the square root of u, at one time
_NODES = np.linspace(-2.4, 4.8, 10)
_NODE_WEIGHTS = softmax(-(_NODES**2) / 2)


class Noise(NamedTuple):
    """The fitted model.

    Attributes
    ----------
    libraries
        For each family, a and rho by time and sibling.
    factors, weights
        The distribution of u.
    df
        The degrees of freedom that it was learnt from.
    over_time
        It was learnt from how individuals vary over time; or else from how siblings differ at the typical SNP.
    """

    libraries: list[Array]
    factors: Array
    weights: Array
    df: float
    over_time: bool


def _terms(reads: Array) -> Array:
    n = np.maximum(reads, 1.0)
    return np.stack([1 - 1 / n, n - 1], axis=-1)


def inflation(reads: Array, library: Array) -> Array:
    """The variance over the binomial's, where u is 1."""
    n = np.maximum(reads, 1.0)
    return np.asarray(np.minimum(1 + library[..., 0] * (1 - 1 / n) + library[..., 1] * (n - 1), n))


def learn_noise(counts: list[tuple[Array, Array, Array]]) -> Noise:
    """Fit the model to each family's counts of a1 and of both alleles, in the rows given third."""
    families = []
    for a1, reads, rows in counts:
        some = rows[:: max(len(rows) * reads[:1].size // _MOST_ENTRIES, 1)]
        families.append((a1[some] / np.maximum(reads[some], 1), reads[some]))
    over_time = sum(_over_time(ratio, 1.0 * reads)[1].sum() for ratio, reads in families) >= _LEAST_DF
    libraries = [np.zeros((*reads.shape[1:], 2)) for _, reads in families]
    for step in range(8 if over_time else 14):
        grams, moments, dfs, snps = [], [], [], []
        for (ratio, reads), library in zip(families, libraries, strict=True):
            inflated, terms = inflation(reads, library), _terms(reads)
            squares, free = (_over_time if over_time else _typical)(ratio, reads / inflated)
            snps.append([x.sum(axis=(1, 2)) for x in (squares, free, free * (1 - 1 / inflated))])
            if not over_time and step > 2:
                squares, free = _trimmed(squares, free)
            grams.append(np.einsum("sti,stia,stib->tiab", free / inflated**2, terms, terms))
            moments.append(np.einsum("sti,stia->tia", (squares * inflated - free) / inflated**2, terms))
            dfs.append(free.sum())
        df = max(sum(dfs), 1e-9)
        gram, moment = (np.sum([x.sum(axis=(0, 1)) for x in parts], axis=0) for parts in (grams, moments))
        prior = _PRIOR_DF / df * gram
        pull = prior @ _positive_solution(gram, moment)
        for library, own_gram, own_moment in zip(libraries, grams, moments, strict=True):
            for place in np.ndindex(library.shape[:2]):
                library[place] = _positive_solution(own_gram[place] + prior, own_moment[place] + pull)
    factors, weights = (_factors if over_time else _ordinary_factors)(*np.concatenate(snps, axis=1))
    return Noise(libraries, factors, weights, df, over_time)


def _positive_solution(gram: Array, moment: Array) -> Array:
    root = np.linalg.cholesky(gram + np.diag(1e-6 * gram.diagonal() + 1e-12))
    from scipy.optimize import nnls

    return np.asarray(nnls(root.T, np.linalg.solve(root, moment))[0])


def _typical(ratio: Array, size: Array) -> Pair:
    """Squared residuals between siblings, and their expectations."""
    total = np.maximum(size.sum(-1, keepdims=True), 1e-9)
    mean = (ratio * size).sum(-1, keepdims=True) / total
    used = (mean * (1 - mean) > 1e-9) & (total > 2) & (size > 0)
    squares = used * size * (ratio - mean) ** 2 / np.maximum(mean * (1 - mean), 1e-9) * (1 - 1 / total)
    return squares, used * (1 - size / total)


def _trimmed(squares: Array, free: Array) -> Pair:
    """Without the SNPs that stand out."""
    df, dfs = np.round(free.sum(-1, keepdims=True)).astype(int), np.arange(free.shape[-1]).clip(1)
    limit = chdtri(dfs, _OUTLYING)
    kept = squares.sum(-1, keepdims=True) < limit[df]
    return kept * squares * ((1 - _OUTLYING) / chdtr(dfs + 2, limit))[df], kept * free


def _logliks(squares: Array, df: Array, technical: Array, factors: Array) -> Array:
    """By SNP, of up to about 20,000, and value of u."""
    used = np.flatnonzero(df > 0.5)
    used = used[:: max(len(used) // 20_000, 1), None]
    scale = 1 + technical[used] / df[used] * (factors - 1)
    return np.asarray(-(df[used] * np.log(scale) + squares[used] / scale) / 2)


def _ordinary_factors(squares: Array, df: Array, technical: Array) -> Pair:
    """At one time, a noisy SNP looks like one at which siblings differ. So u is that of the bulk of the SNPs."""
    logliks = _logliks(squares, df, technical, factors := np.exp(2 * _LOG_SDS))
    if not len(logliks):
        return np.ones(1), np.ones(1)
    weights = ordinary(softmax(logliks, axis=1), _LOG_SDS, largest_median=1.2, least_outlier=2)
    return factors[weights > 1e-9], weights[weights > 1e-9]


def _factors(squares: Array, df: Array, technical: Array) -> Pair:
    """The log-normal distribution of u that best explains each SNP's sum of squares."""

    def loglik(factors: Array) -> float:
        return float(logsumexp(_logliks(squares, df, technical, factors) + np.log(_NODE_WEIGHTS), axis=1).sum())

    laws = [np.exp(sd * _NODES - sd**2 / 2) for sd in (0, 0.2, 0.35, 0.5, 0.65, 0.8, 1, 1.25, 1.5)]
    best = int(np.argmax([loglik(law) for law in laws]))
    return (laws[best], _NODE_WEIGHTS) if best else (np.ones(1), np.ones(1))


@kernel
def _over_time(ratio: Array, size: Array) -> Pair:
    squares, free = np.zeros_like(ratio), np.zeros_like(ratio)
    work = np.empty((ratio.shape[1] + 2, ratio.shape[1]))
    for snp in range(len(ratio)):
        interaction(ratio[snp], size[snp], -1, squares[snp], free[snp], work)
    return squares, free


@kernel
def interaction(ratio: Array, size: Array, skip: int, squares: Array, free: Array, work: Array) -> None:
    """One SNP's squared Pearson residuals after the effects of sibling and time, and their expectations.

    `size` holds effective numbers of reads. The time `skip` is left out. Neither lasting differences between
    siblings nor changes that they share leave a residual.
    """
    n_times, n_siblings = ratio.shape
    work[:] = 0
    score, contrast = n_times, n_times + 1  # the rows of `work` below the time effects' information
    for i in range(n_siblings):
        total = mean = 0.0
        for t in range(n_times):
            if t != skip:
                total += size[t, i]
                mean += size[t, i] * ratio[t, i]
        mean /= max(total, 1e-9)
        usable = total > 2 and mean * (1 - mean) > 1e-9
        precision = (1 - 1 / total) / (mean * (1 - mean)) if usable else 0.0
        for t in range(n_times):  # until the last loop, the outputs hold weights and deviations
            free[t, i], squares[t, i] = (t != skip) * size[t, i] * precision, ratio[t, i] - mean
        if usable:
            for t in range(n_times):
                work[score, t] += free[t, i] * squares[t, i]
                work[t, t] += free[t, i]
                for u in range(n_times):
                    work[t, u] -= free[t, i] * free[u, i] / (total * precision)
    _invert(work, n_times)
    for i in range(n_siblings):
        total = 0.0
        for t in range(n_times):
            total += free[t, i]
        for t in range(n_times):
            work[contrast, t] = free[t, i] / max(total, 1e-300)
        for t in range(n_times):
            weight, fitted, variance = free[t, i], 0.0, 0.0
            if weight > 0:
                for u in range(n_times):
                    for v in range(n_times):
                        part = ((u == t) - work[contrast, u]) * work[u, v]
                        fitted += part * work[score, v]
                        variance += part * ((v == t) - work[contrast, v])
                free[t, i] = max(1 - work[contrast, t] - weight * variance, 0.0)
            squares[t, i] = weight * (squares[t, i] - fitted) ** 2


@kernel
def _invert(matrix: Array, size: int) -> None:
    """A generalised inverse of the leading square, in place, by Gauss and Jordan."""
    for p in range(size):
        pivot = 1 / matrix[p, p] if matrix[p, p] > 1e-5 else 0.0
        matrix[p, p] = 1
        for v in range(size):
            matrix[p, v] *= pivot
        for u in range(size):
            if u != p:
                factor, matrix[u, p] = matrix[u, p], 0
                for v in range(size):
                    matrix[u, v] -= factor * matrix[p, v]
