"""The share of cells that keep each X active, from pooled counts; and the founder cells that its spread implies.

Every parameter lies on a grid, so that likelihoods with several modes or a flat ridge need no special care.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, betaln, chdtri, expit, gammaln, logit, logsumexp, stdtrit

from tremula.stats.kernel import Array, kernel

SHARES = np.linspace(0, 1, 201)  # of cells with a1 active
FOLDED = SHARES[100:]
BIASES = np.linspace(-0.45, 0.45, 13)  # logit of a balanced gene's ratio
_BIAS_SD = 0.12
_CORRELATIONS = np.geomspace(0.0005, 0.25, 16)  # intra-class, of a gene's reads
_ESCAPING = {0.01: 0.4, 0.1: 0.35, 0.25: 0.25}  # shares of genes, and their prior weights
_FALSE_SITES = 0.005  # homozygous after all, imprinted, or mismapped
_ERROR = 0.002
_GENES_A_LOG = 24  # so many likelihoods can be multiplied without overflow
_FOUNDERS = np.append(np.geomspace(1.5, 5000, 90), 1e6)
_DROP = chdtri(1, 0.05) / 2  # of the log-likelihood, at the ends of a 95% interval


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


NONE = Estimate(np.nan, np.nan, np.nan)


def gene_likelihoods(a1: Array, a2: Array, bias: float) -> Array:
    """The probability of each gene's counts, by gene, share and correlation, over that of a uniform ratio."""
    mean = expit(logit(_ERROR + (1 - 2 * _ERROR) * SHARES) + bias)[:, None]
    size = (1 / _CORRELATIONS - 1)[None]
    first, second, both = _log_rising(mean * size, a1), _log_rising((1 - mean) * size, a2), _log_rising(size, a1 + a2)
    out = np.empty((len(a1), len(SHARES), len(_CORRELATIONS)))
    for gene, one, other, total, uniform in zip(out, first, second, both, betaln(a1 + 1, a2 + 1), strict=True):
        np.exp(one + other - (total + uniform), out=gene)  # a gene at a time stays in the processor's cache
    return out


def _log_rising(start: Array, steps: Array) -> list[Array]:
    """By step, the log of start (start + 1) ... in so many factors. A logarithm costs a fraction of a log-gamma."""
    distinct, place = np.unique(steps, return_inverse=True)
    table, done, running = np.empty((distinct.size, *start.shape)), 0, np.zeros_like(start)
    base = gammaln(start)
    for k, stop in enumerate(distinct.tolist()):
        if stop - done > 8:
            running = gammaln(start + stop) - base
        elif stop > done:
            running = running + np.log(np.add.outer(np.arange(done, stop), start).prod(0))
        table[k], done = running, stop
    return [table[k] for k in place]


def loglik(genes: Array, aligned: float) -> Array:
    """The log-likelihood by share and correlation, if a1 lies on the first haplotype in `aligned` of the genes."""
    shares, weights = np.array(list(_ESCAPING.items())).T.copy()

    def above_half(aligned: float) -> Array:
        return np.asarray(np.logaddexp.reduce(_above_half(genes, aligned, shares) + np.log(weights)[:, None, None]))

    upper = above_half(aligned)
    lower = upper if aligned == 0.5 else above_half(1 - aligned)
    return np.concatenate([lower[:0:-1], upper])


@kernel
def _above_half(genes: Array, aligned: float, escaping: Array) -> Array:
    """By share of genes that escape, skew and correlation. Such a gene lies anywhere between the skew and one half."""
    half, n_correlations = genes.shape[1] // 2, genes.shape[2]
    out, product = (
        np.zeros((escaping.size, half + 1, n_correlations)),
        np.ones((escaping.size, half + 1, n_correlations)),
    )
    silenced, below = np.empty(n_correlations), np.empty(n_correlations)
    for g in range(len(genes)):
        false_site = _FALSE_SITES * (1 + (genes[g, 0, 8] + genes[g, -1, 8]) / 2) / 2
        below[:] = 0
        for s in range(half + 1):
            for c in range(n_correlations):
                silenced[c] = aligned * genes[g, half + s, c] + (1 - aligned) * genes[g, half - s, c]
                below[c] += silenced[c]
            for e in range(escaping.size):
                stay, move = 1 - escaping[e], escaping[e] / (s + 1)
                for c in range(n_correlations):
                    product[e, s, c] *= stay * silenced[c] + move * below[c] + false_site
        if (len(genes) - 1 - g) % _GENES_A_LOG == 0:
            out += np.log(product)
            product[:] = 1
    return out


def unphased_logliks(a1: Array, a2: Array, biases: Array) -> Array:
    """`loglik` for each bias, and last for counts whose a1 was chosen by the data, such as the commoner allele."""
    out = [loglik(gene_likelihoods(a1, a2, bias), 0.5) for bias in biases]
    genes = gene_likelihoods(a1, a2, biases[len(biases) // 2])
    chosen = np.logaddexp.reduce([loglik(genes, aligned) for aligned in (0.8, 0.99)])
    return np.array([*out, np.logaddexp(chosen, chosen[::-1]) - np.log(4)], np.float32)


def average_over_bias(logliks: Array, biases: Array) -> tuple[Array, float]:
    """Weigh `unphased_logliks` of all individuals by the bias that they share. Return them, and the bias."""
    prior = np.exp(-0.5 * ((biases - biases.mean()) / _BIAS_SD) ** 2)
    prior = np.log(np.append(prior / prior.sum(), 0.05))
    each = np.array([logsumexp(one, axis=(1, 2)) for one in logliks], float)
    total = prior + each.sum(0)
    others = total - each
    others -= logsumexp(others, axis=1, keepdims=True)
    averaged = [logsumexp(one + weight[:, None, None], axis=0) for one, weight in zip(logliks, others, strict=True)]
    return np.array(averaged), float(np.exp(total - logsumexp(total)) @ np.append(biases, biases.mean()))


class Cohort:
    """Individuals whose shares spread as a draw of founder cells does, and whose genes scatter to a like degree.

    Without phase, a slight skew looks much like scatter between genes. The scatter is therefore learnt from all.
    """

    def __init__(self, logliks: Array, phased: bool) -> None:
        self.phased = phased
        likelihood = np.exp(logliks - logliks.max(axis=(1, 2), keepdims=True))
        logs = np.log(_CORRELATIONS)
        centres = np.linspace(logs[0], logs[-1], 46)
        laws = np.concatenate([np.exp(-0.5 * ((logs[:, None] - centres) / sd) ** 2) for sd in (0.25, 0.9)], axis=1)
        self._curves = likelihood @ (laws / laws.sum(0) + 1e-5)  # individual, share, law of the correlation
        prior = np.tile(-0.5 * ((centres - np.log(0.015)) / 1.3) ** 2, 2)
        self._means = np.linspace(0.02, 0.98, 97) if phased else np.array([0.5])
        # By mean share, founders and law.
        self._joint = np.array(
            [sum(np.log(_spread(mean) @ one + 1e-300) for one in self._curves) for mean in self._means]
        )
        self._joint += prior
        self._founder_prior = np.log(-np.gradient(_FOUNDERS**-0.5))  # flat in the shares' standard deviation

    def shares(self) -> list[Estimate]:
        """Each individual's share of a1, or without phase its skew: the mean of its likelihood, and an interval."""
        law = logsumexp(self._joint + self._founder_prior[:, None], axis=(0, 1))
        law = np.exp(law - law.max())
        estimates = []
        for curves in self._curves:
            curve = curves @ (law / curves.sum(0))
            grid, curve = (SHARES, curve) if self.phased else (FOLDED, curve[100:])
            low, high = _supported(grid, np.log(curve + 1e-300))
            estimates.append(Estimate(float(np.clip(grid @ curve / curve.sum(), low, high)), low, high))
        return estimates

    def founders(self) -> tuple[Estimate, Estimate]:
        """The number of founder cells, and the mean share."""
        joint = logsumexp(self._joint, axis=2)
        curve = logsumexp(joint, axis=0)
        # Student's cut-off in place of the normal's, since few individuals tell both this spread and the scatter.
        low, high = _supported(np.log(_FOUNDERS), curve, stdtrit(len(self._curves), 0.975) ** 2 / 2)
        posterior = np.exp(curve + self._founder_prior - curve.max())
        median = np.interp(0.5, (posterior.cumsum() - posterior / 2) / posterior.sum(), np.log(_FOUNDERS))
        unbounded = high > np.log(_FOUNDERS[-2])
        cells = Estimate(np.exp(np.clip(median, low, high)), np.exp(low), np.inf if unbounded else np.exp(high))
        if not self.phased:
            return cells, Estimate(0.5, np.nan, np.nan)
        curve = logsumexp(joint + self._founder_prior, axis=1)
        return cells, Estimate(self._means @ np.exp(curve - logsumexp(curve)), *_supported(self._means, curve))


@cache
def _spread(mean: float) -> Array:
    """The chance of each share, by founders N.

    It has the binomial's chance that all cells choose alike, and between those ends a beta distribution that makes up
    the binomial's mean p and variance p (1 - p) / N.
    """
    edges, cells = np.concatenate([[0], (SHARES[1:] + SHARES[:-1]) / 2, [1]]), _FOUNDERS[:, None]
    none, every, variance = (1 - mean) ** cells, mean**cells, mean * (1 - mean) / cells
    between = 1 - none - every
    centre = (mean - every) / between
    inner = np.maximum((variance + mean**2 - every) / between - centre**2, variance / 2)
    size = centre * (1 - centre) / inner - 1
    chance = between * np.diff(betainc(centre * size, (1 - centre) * size, edges)).clip(0)
    chance[:, [0, -1]] += np.hstack([none, every])
    return np.asarray(chance)


def _supported(grid: Array, curve: Array, drop: float = _DROP) -> tuple[float, float]:
    """The ends of the likelihood-ratio interval."""
    fine = np.linspace(grid[0], grid[-1], 4001)
    inside = fine[np.interp(fine, grid, curve) >= curve.max() - drop]
    return (float(inside[0]), float(inside[-1])) if inside.size else (float(grid[curve.argmax()]),) * 2


def folded_normal(ratios: Array) -> tuple[Estimate, float]:
    """The published fit, on its grid: the skew with a profile interval, and the standard deviation."""
    means, sds = np.linspace(0.5, 1, 501), np.linspace(0.01, 0.5, 50)
    near, far = ((ratios - centre[:, None]) ** 2 for centre in (means, 1 - means))
    fit = np.array(
        [np.logaddexp(-near / (2 * sd**2), -far / (2 * sd**2)).sum(1) - ratios.size * np.log(sd) for sd in sds]
    )
    sd, mean = np.unravel_index(fit.argmax(), fit.shape)
    return Estimate(means[mean], *_supported(means, fit.max(0))), float(sds[sd])


def founders_from_variance(skews: Array) -> Estimate:
    """The published estimate, 0.25 over the variance of all f and 1 - f. Its interval takes each skew as exact."""
    variance = np.var([*skews, *(1 - skews)], ddof=1)
    if variance == 0:
        return Estimate(np.inf, np.nan, np.inf)
    low, high = 0.25 * chdtri(skews.size, np.array([0.975, 0.025])) / np.sum((skews - 0.5) ** 2)
    return Estimate(float(0.25 / variance), low, high)
