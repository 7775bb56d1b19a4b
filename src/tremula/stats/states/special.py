"""Logarithms, exponentials and gamma functions of whole arrays, which are most of a sampler's time.

The C library takes one number a call. These loops have no calls or branches, so they compile to vector instructions.
"""

import math

import numpy as np

from tremula.stats.kernel import Array, kernel
from tremula.stats.logarithm import log

_LOG_2 = math.log(2)
_HALF_LOG_2_PI = math.log(2 * math.pi) / 2
# Adding this rounds a float to a whole number, which then stands in its last bits.
_ROUNDER = 1.5 * 2.0**52


@kernel
def logs(values: Array, out: Array) -> None:
    for i in range(values.size):
        out[i] = log(values[i])


@kernel
def exponentiate(values: Array) -> None:
    """Replace numbers up to 0 by their exponentials, good to 1e-11, and no smaller than exp(-600)."""
    for i in range(values.size):
        x = values[i] if values[i] > -600.0 else -600.0
        rounded = x * (1 / _LOG_2) + _ROUNDER
        r = x - (rounded - _ROUNDER) * _LOG_2
        r2 = r * r
        low, high = 1 + r + r2 * (1 / 2 + r * (1 / 6)), 1 / 24 + r * (1 / 120) + r2 * (1 / 720 + r * (1 / 5040))
        series = low + r2 * r2 * (high + r2 * r2 * (1 / 40320 + r * (1 / 362880)))
        values[i] = series * np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)


@kernel
def log_gammas(z: Array, log_z: Array, out: Array) -> None:
    """Stirling's series, for z from 2 up. Its error is 1e-6 at 2, and falls as z^-9."""
    for i in range(z.size):
        r = 1 / z[i]
        t = r * r
        series = r * (1 / 12 - t * (1 / 360) + t * t * (1 / 1260 - t * (1 / 1680)))
        out[i] = (z[i] - 0.5) * log_z[i] - z[i] + _HALF_LOG_2_PI + series


@kernel
def digammas(z: Array, log_z: Array, out: Array) -> None:
    """The derivative of `log_gammas`."""
    for i in range(z.size):
        r = 1 / z[i]
        t = r * r
        out[i] = log_z[i] - r / 2 - t * (1 / 12 - t * (1 / 120) + t * t * (1 / 252 - t * (1 / 240)))
