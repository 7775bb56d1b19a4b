"""The scatter of ordinary genes, where an excess of scatter is the effect sought."""

from collections.abc import Callable
from functools import partial
from operator import itemgetter

import numpy as np
from scipy.special import gammainc, gammaincinv, ndtr, stdtr, stdtrit

from tremula.stats.kernel import Array

Law = Callable[[Array], Array]

# In doubt, a tail belongs to the ordinary genes: each gene set apart from them costs this much log-likelihood.
_TAX = 0.02


def learn_weights(likelihood: Array, guess: Array, imagined_genes: float, steps: int) -> Array:
    """EM for mixture weights, with some imagined genes that follow the guess."""
    weights = guess
    for _ in range(steps):
        weights = weights * ((1 / (likelihood @ weights)) @ likelihood) + imagined_genes * guess
        weights /= weights.sum()
    return weights


def ordinary(likelihood: Array, log_sd: Array, *, largest_median: float, least_outlier: float) -> Array:
    """Weights on a grid of standard deviations, from each gene's likelihood there.

    Ordinary genes follow one smooth distribution. Genes beyond its upper tail, and beyond `least_outlier`, are free
    to differ, and have no say in it.
    """
    ends = np.append((log_sd[1:] + log_sd[:-1]) / 2, np.inf)

    def fit(law: Law, log_median: float) -> tuple[float, float, Array]:
        cumulative = law(np.exp(ends - log_median))
        weights = np.diff(cumulative, prepend=0)
        beyond = np.flatnonzero((cumulative > 0.995) & (log_sd > np.log(least_outlier)))
        parts = np.array_split(beyond, 1 + beyond.size // 4) if beyond.size else []
        mixture = np.column_stack([likelihood @ weights, *(likelihood[:, part].mean(1) for part in parts)]) + 1e-100
        shares = learn_weights(mixture, np.array([0.9, *[0.1 / len(parts) for _ in parts]]), 1, 8)
        return np.log(mixture @ shares).sum() + (10 + _TAX * len(mixture)) * np.log(shares[0]), log_median, weights

    def best(law: Law, log_medians: Array) -> tuple[float, float, Array]:
        return max((fit(law, x) for x in log_medians), key=itemgetter(0))

    coarse, fine = np.arange(log_sd[0] - 0.4, np.log(largest_median), 0.3), np.linspace(-0.2, 0.2, 9)
    return max((best(law, best(law, coarse)[1] + fine) for law in _laws()), key=itemgetter(0))[2]


def _laws() -> list[Law]:
    """Distribution functions of a standard deviation over its median, with tails from none to Student's."""

    def lognormal(spread: float, x: Array) -> Array:
        return np.asarray(ndtr(np.log(x) / spread))

    def gamma(shape: float, x: Array) -> Array:
        return np.asarray(gammainc(shape, x * gammaincinv(shape, 0.5)))

    def half_t(df: float, x: Array) -> Array:
        return np.asarray(2 * stdtr(df, x * stdtrit(df, 0.75)) - 1)

    def inverse_chi(df: float, x: Array) -> Array:
        return 1 - gamma(df / 2, x**-2.0)

    shapes = {lognormal: (0.15, 0.3, 0.5, 0.7), gamma: (2, 4), half_t: (3, 5, 1e6), inverse_chi: (4, 8)}
    return [*(partial(law, x) for law, values in shapes.items() for x in values), lambda x: np.minimum(x / 2, 1)]
