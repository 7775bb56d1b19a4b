"""A change in total expression between two groups of samples, by quasi-likelihood (Lund et al., 2012)."""

import numpy as np
from scipy.special import digamma, fdtrc, polygamma, xlogy

from tremula.stats.kernel import Array
from tremula.stats.pvalues import SMALLEST

_STEPS, _RIDGE, _MOST_PRIOR_DF = 25, 1e-6, 200.0
_GENES_IN_TREND = 300


def expression_test(reads: Array, factors: Array, design: Array) -> tuple[Array, Array]:
    """The log2 fold change and p-value of the last column of `design`, for `reads` by gene and sample.

    A negative binomial with the dispersion of like genes weighs the samples. Each gene's own scale on top of that is
    shrunk toward the others' (Smyth, 2004), and the test is an F test.
    """
    residual_df, level = design.shape[0] - design.shape[1], np.log((reads / factors).mean(1))
    strata = np.array_split(np.argsort(level, kind="stable"), max(1, level.size // _GENES_IN_TREND))
    mean = _fit(reads, factors, design, np.full((level.size, 1), 0.05))[1]
    excess = ((reads - mean) ** 2 * factors.size / residual_df - mean).sum(1) / (mean**2).sum(1)
    typical = [np.clip(excess[genes], *np.quantile(excess[genes], [0.02, 0.98])).mean() for genes in strata]
    dispersion = np.interp(level, [level[genes].mean() for genes in strata], typical).clip(1e-4)[:, None]

    effects, mean = _fit(reads, factors, design, dispersion)
    full = _deviance(reads, mean, dispersion)
    gain = _deviance(reads, _fit(reads, factors, design[:, :-1], dispersion)[1], dispersion) - full
    # Samples that are fitted at zero cannot scatter, so they give no degree of freedom.
    df = np.maximum(residual_df * (mean > 1e-2).mean(1), 0.5)
    scale, scale_df = np.empty((2, level.size))
    for genes in strata:
        scale[genes], scale_df[genes] = _moderate(full[genes] / df[genes], df[genes])
    least = 1 / (1 + dispersion[:, 0] * mean.mean(1))  # counts vary no less than a Poisson's
    pvalue = fdtrc(1, scale_df, np.maximum(gain, 0) / np.maximum(scale, least))
    # An eighth of a read keeps the fold change finite where a group has none.
    silent = np.abs(effects[:, -1]) > 5
    effects[silent] = _fit(reads[silent] + 0.125 * factors / factors.mean(), factors, design, dispersion[silent])[0]
    return effects[:, -1] / np.log(2), np.maximum(pvalue, SMALLEST)


def _fit(reads: Array, factors: Array, design: Array, dispersion: Array) -> tuple[Array, Array]:
    """Coefficients and fitted means, by reweighted least squares on the genes that still move."""
    size, offset = design.shape[1], np.log(factors)
    products = (design[:, :, None] * design[:, None]).reshape(len(design), -1)
    effects = (np.log(reads + 0.5) - offset) @ np.linalg.pinv(design).T
    for genes in np.array_split(np.arange(len(reads)), 1 + len(reads) * size**2 // 2**23):
        for _ in range(_STEPS):
            mean = np.exp(effects[genes] @ design.T + offset)
            damping = 1 + dispersion[genes] * mean
            information = (mean / damping @ products).reshape(-1, size, size) + _RIDGE * np.eye(size)
            step = np.linalg.solve(information, ((reads[genes] - mean) / damping @ design)[..., None])[..., 0]
            longest = np.abs(step).max(1, keepdims=True)
            effects[genes] += step / np.maximum(longest / 2, 1)
            genes = genes[longest[:, 0] > 1e-5]
    return effects, np.exp(effects @ design.T + offset)


def _deviance(reads: Array, mean: Array, dispersion: Array) -> Array:
    shape = 1 / dispersion
    terms = xlogy(reads, reads / mean) - (reads + shape) * np.log((reads + shape) / (mean + shape))
    return np.asarray(np.maximum(2 * terms.sum(1), 0))


def _moderate(scale: Array, df: Array) -> tuple[Array, Array]:
    """Variances shrunk toward a scaled inverse chi-square fitted to the moments of their logs, and their df."""
    if scale.size < 10:
        return scale, df
    logs = np.log(np.maximum(scale, 1e-5 * max(np.median(scale), 1e-3))) - digamma(df / 2) + np.log(df / 2)
    spread = np.clip(logs.var(ddof=1) - polygamma(1, df / 2).mean(), polygamma(1, _MOST_PRIOR_DF / 2), 1e3)
    from scipy.optimize import brentq

    half = brentq(lambda x: polygamma(1, x) - spread, 1e-2, _MOST_PRIOR_DF)
    prior = np.exp(logs.mean() + digamma(half) - np.log(half))
    return (df * scale + 2 * half * prior) / (df + 2 * half), df + 2 * half
