"""From statistics to p-values and false discovery rates."""

import numpy as np
from scipy.special import chdtrc, chdtri, ndtr, ndtri

from tremula.stats.kernel import Array

Z95 = 1.959963984540054
# Smaller p-values underflow to 0, which a plot cannot log and a spreadsheet cannot tell from an error.
SMALLEST = 1e-300
_CELLS_FOR_HALF_TRUST = 15


def chi_square(statistic: Array, df: Array | int) -> Array:
    """The upper tail of the chi-square distribution."""
    statistic = np.maximum(statistic, 0)
    one_df = np.all(np.equal(df, 1))  # the normal tail is the same, and many times faster
    tail = 2 * ndtr(-np.sqrt(statistic)) if one_df else chdtrc(df, statistic)
    return np.asarray(np.maximum(tail, SMALLEST))


def beyond(near: Array, far: Array) -> Array:
    """The p-value of an effect against a range of effects too small to matter (McCarthy and Smyth, 2009).

    `near` and `far` are z-scores from the range's two ends; `near` is negative inside the range.
    """
    return np.asarray(np.clip(ndtr(-near) + ndtr(-far), SMALLEST, 1))


def fdr(pvalue: Array) -> Array:
    """Benjamini and Hochberg's adjustment of each column. A missing p-value does not count as a test.

    Examples
    --------
    >>> fdr(np.array([0.01, np.nan, 0.04]))
    array([0.02,  nan, 0.04])
    """
    rows = np.ascontiguousarray(pvalue.T)
    order = np.argsort(rows, axis=-1)
    tests = np.count_nonzero(~np.isnan(rows), axis=-1, keepdims=True)
    scaled = np.take_along_axis(rows, order, -1) * tests / np.arange(1, rows.shape[-1] + 1)
    out = np.empty_like(rows)
    np.put_along_axis(out, order, np.fmin.accumulate(scaled[..., ::-1], axis=-1)[..., ::-1], -1)
    return out.T


def to_chi_square(pvalue: Array, df: Array | int) -> Array:
    """The chi-square that has this upper tail."""
    return np.asarray(ndtri(pvalue / 2) ** 2 if np.all(np.equal(df, 1)) else chdtri(df, pvalue))


def with_estimated_variance(statistic: Array, df: Array | int, variance_df: Array) -> Array:
    """Turn `df` times an F statistic into the chi-square of nearly the same tail (Wallace, 1959).

    Examples
    --------
    >>> chi_square(with_estimated_variance(np.array([3.169**2]), 1, np.array([10])), 1).round(3)
    array([0.01])
    """
    return np.asarray((variance_df + df / 2 - 1) * np.log1p(statistic / variance_df))


def held_to(statistic: Array, limit: Array, df: Array, cells: Array, need: Array | float = 1.0) -> Array:
    """Bring a statistic down to a sturdier one, as far as that is needed and has cells and groups behind it."""
    trust = df * cells**2 / (df * cells**2 + _CELLS_FOR_HALF_TRUST**2)
    return np.asarray(statistic - need * trust * np.maximum(statistic - limit, 0))
