"""Association in sets of two-by-two tables: Mantel and Haenszel's odds ratio, and the test given all margins."""

import math
from typing import NamedTuple

import numpy as np

from tremula.stats.kernel import Array, kernel
from tremula.stats.pvalues import SMALLEST, chi_square

_EXACT_BELOW = 25.0  # variance of the count of cells with both, above which it is near enough normal


class Association(NamedTuple):
    """By gene. `expected` and `variance` are those of the cells with both, were the two independent in each table."""

    log_odds_ratio: Array
    error: Array
    expected: Array
    variance: Array
    pvalue: Array


def associate(tables: Array, sizes: Array) -> Association:
    """Combine each gene's tables, given by gene and stratum as the cells with the first only, the second only and both.

    `sizes` are the strata's cells, for all genes or for each.

    The standard error is Robins, Breslow and Greenland's; for one table it is Woolf's. An infinite ratio gets half a
    cell added to each corner, shared among the tables. Small counts get twice the smaller exact mid-p value.

    Examples
    --------
    >>> result = associate(np.array([[[10, 10, 20]]], np.uint32), np.array([60]))
    >>> np.exp(result.log_odds_ratio).round(6), result.expected
    (array([4.]), array([15.]))
    """
    out = np.full((5, len(tables)), np.nan)
    _associate(np.ascontiguousarray(tables), np.ascontiguousarray(np.atleast_2d(sizes), np.int64), out)
    excess = tables[..., 2].sum(1) - out[2]
    large = out[3] >= _EXACT_BELOW
    out[4, large] = chi_square(excess[large] ** 2 / out[3, large], 1)
    out[4] = out[4].clip(SMALLEST, 1)
    return Association(*out)


@kernel
def _associate(tables: Array, sizes: Array, out: Array) -> None:
    informative = np.empty((sizes.shape[1], 4), np.int64)
    for gene in range(len(tables)):
        used, expected, variance = 0, 0.0, 0.0
        for k in range(sizes.shape[1]):
            n, both = sizes[gene % len(sizes), k], np.int64(tables[gene, k, 2])
            first, second = np.int64(tables[gene, k, 0]) + both, np.int64(tables[gene, k, 1]) + both
            expected += first * second / max(n, 1)
            if 0 < first < n and 0 < second < n:
                variance += (first / n) * (second / n) * (n - first) * (n - second) / (n - 1)
                informative[used, 0], informative[used, 1] = n, both
                informative[used, 2], informative[used, 3] = first, second
                used += 1
        out[2, gene], out[3, gene] = expected, variance
        if used:
            out[0, gene], out[1, gene] = _odds_ratio(informative[:used], 0.0)
            if not math.isfinite(out[0, gene]):
                out[0, gene], out[1, gene] = _odds_ratio(informative[:used], 0.5 / used)
            if variance < _EXACT_BELOW:
                out[4, gene] = _exact(informative[:used])


@kernel
def _odds_ratio(tables: Array, extra: float) -> tuple[float, float]:
    agree = differ = by_agree = by_either = by_differ = 0.0
    for k in range(len(tables)):
        n, both, first, second = tables[k, 0], tables[k, 1], tables[k, 2], tables[k, 3]
        a, b, c, d = both + extra, first - both + extra, second - both + extra, n - first - second + both + extra
        total = a + b + c + d
        r, s, p = a * d / total, b * c / total, (a + d) / total
        agree, differ = agree + r, differ + s
        by_agree, by_either, by_differ = by_agree + p * r, by_either + p * s + (1 - p) * r, by_differ + (1 - p) * s
    variance = (by_agree / agree**2 + by_either / (agree * differ) + by_differ / differ**2) / 2
    return math.log(agree / differ), math.sqrt(variance)


@kernel
def _exact(tables: Array) -> float:
    """Convolve the tables' hypergeometric laws, counting from the fewest possible. The last bin holds all excess."""
    observed = 0
    for k in range(len(tables)):
        observed += tables[k, 1] - max(0, tables[k, 2] + tables[k, 3] - tables[k, 0])
    law, updated = np.zeros(observed + 2), np.zeros(observed + 2)
    law[0] = 1
    for k in range(len(tables)):
        n, first, second = tables[k, 0], tables[k, 2], tables[k, 3]
        fewest = max(0, first + second - n)
        updated[:] = 0
        for both in range(fewest, min(first, second) + 1):
            chance = math.exp(_log_choose(first, both) + _log_choose(n - first, second - both) - _log_choose(n, second))
            for i in range(law.size if chance else 0):
                updated[min(i + both - fewest, observed + 1)] += chance * law[i]
        law, updated = updated, law
    return float(2 * min(law[:observed].sum(), law[observed + 1]) + law[observed])


@kernel
def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
