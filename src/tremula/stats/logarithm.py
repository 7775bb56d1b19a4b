"""Logarithms with no call and no branch, so that a loop over them compiles to vector instructions."""

import math

import numpy as np

from tremula.stats.kernel import inline_kernel

_LOG_2 = math.log(2)
_ROOT_HALF_BITS = int(np.float64(0.5**0.5).view(np.int64))


@inline_kernel
def _log(x: float, less_one: float) -> float:
    """With x = m 2^k and m near 1, log m = 2 atanh((m - 1) / (m + 1))."""
    bits = np.float64(x).view(np.int64)
    k = (bits - _ROOT_HALF_BITS) >> 52
    excess = np.int64(bits - (k << 52)).view(np.float64) - 1 if k else less_one
    s = excess / (excess + 2)
    t = s * s
    t2 = t * t
    low, high = 2 + t * (2 / 3) + t2 * (2 / 5 + t * (2 / 7)), 2 / 9 + t * (2 / 11) + t2 * (2 / 13 + t * (2 / 15))
    return float(np.float64(np.int32(k)) * _LOG_2 + s * (low + t2 * t2 * (high + t2 * t2 * (2 / 17))))


@inline_kernel
def log(x: float) -> float:
    """Of a positive, finite number."""
    return _log(x, x - 1)


@inline_kernel
def log1p(x: float) -> float:
    """log(1 + x), exact also for tiny x."""
    return _log(1 + x, x)
