"""Each gene's dispersion: its own estimate, the trend, and the estimate shrunk towards the trend."""

from dataclasses import dataclass, replace

import numpy as np

from tremula.stats.betabinom import Likelihood
from tremula.stats.kernel import Array, each, pieces
from tremula.stats.mixture import memberships, normal_likelihood
from tremula.stats.model import Fit, Model
from tremula.stats.trend import SCATTER, Trend, fit_trend

_LEAST_PRIOR_SD = 0.1
_FEWEST_READS = 10


@dataclass(frozen=True)
class Dispersion:
    """Dispersions by gene and set. The units of a set share one, and each has its own ratio.

    Attributes
    ----------
    own, on_trend, shrunk
        Fits with the dispersion free, held at the trend, and drawn towards it by `prior`.
    df
        The cells that speak to the dispersion, less the ratios fitted to them.
    """

    model: Model
    trend: Trend
    prior: tuple[Array, Array]
    own: Fit
    on_trend: Fit
    shrunk: Fit
    df: Array

    @property
    def theta(self) -> Array:
        """The gene's own estimate, with 0 at the lower bound."""
        return np.where(at_zero(self.model, self.own), 0, self.own.shared)

    @property
    def variance_df(self) -> Array:
        """The degrees of freedom with which the variance of the ratio is known, the prior's included."""
        sensitivity = variance_sensitivity(self.model.depth, self.shrunk.shared)
        return np.asarray(np.maximum(2 * self.shrunk.information / np.maximum(sensitivity**2, 1e-9), 1))


def moderate(likelihood: Likelihood, starts: Array, expression: Array) -> Dispersion:
    """Estimate dispersions, and shrink each as far as its own data and the scatter of all genes allow."""
    model = Model(likelihood, starts, "theta")
    both_alleles = (likelihood.a1_reads > 0) & (likelihood.a1_reads < likelihood.reads)
    df = model.total(np.where(both_alleles, np.minimum(likelihood.multi_read_cells, likelihood.cells - 1), 0))
    trend = fit_trend(model, expression, (df > 0) & (model.total(likelihood.reads) >= _FEWEST_READS))
    on_trend = model.fit(at=trend.theta)
    own = model.fit(on_trend)

    # How far from the trend genes lie that have as much evidence of lying off it as this one.
    deviance = np.where(df > 0, np.maximum(2 * (own.loglik - on_trend.loglik), 0), 0)
    away = np.log(own.shared / trend.theta)
    local = np.maximum(on_trend.information, 0) * (trend.theta / (trend.theta + 1 / model.depth)) ** 2
    secant = deviance / np.maximum(away**2, 1e-4)
    precision = np.where(away > 0.1, secant, np.maximum(local, secant)) * (df > 0)
    deviation = np.sign(away) * np.sqrt(deviance / np.maximum(precision, 1e-9)) * (precision > 0)
    variance = np.minimum(trend.variance, 4) + _LEAST_PRIOR_SD**2

    def add_scatter(genes: slice) -> None:
        member = memberships(normal_likelihood(deviation[genes], precision[genes], SCATTER)[0], trend.weights)
        variance[genes] += np.einsum("j,j...->...", (SCATTER**2).sum(1), member)

    each(add_scatter, pieces(variance), threads=likelihood.threads)
    prior = np.log(trend.theta), 1 / variance
    shrunk = Model(likelihood, starts, "theta", prior=prior).fit(on_trend)
    return Dispersion(model, trend, prior, own, on_trend, shrunk, df)


def borrow(apart: Dispersion, together: Dispersion) -> tuple[Dispersion, float]:
    """Let each set's prior follow the gene's dispersion in all sets, as far as genes' deviations agree between sets.

    Otherwise a noisy gene is shrunk too far in every small set, and the errors add up. Returns that agreement too.
    """
    centre, variance = apart.prior[0], 1 / apart.prior[1]
    seen = (apart.df > 0) & apart.trend.fitted
    deviation = np.log(apart.shrunk.shared) - centre
    usual = (seen * deviation).sum(0) / np.maximum(seen.sum(0), 1)
    deviation = seen * (deviation - usual)
    expected = seen * np.sqrt(variance) * np.clip(1 - apart.prior[1] / np.maximum(apart.shrunk.information, 1e-9), 0, 1)
    found, most = ((x.sum(1) ** 2 - (x**2).sum(1)).sum() for x in (deviation, expected))
    agreement = float(np.clip((found + 1) / (most + 1), 0, 1))

    shared, doubt = np.log(together.shrunk.shared), 1 / np.maximum(together.shrunk.information, together.prior[1])
    excess = shared - together.prior[0]
    excess -= (excess * seen).sum() / max(seen.sum(), 1)
    centre = np.where(apart.trend.fitted, centre + agreement * (excess + usual), shared)
    variance = np.where(apart.trend.fitted, (1 - agreement) * variance, 0.25) + agreement * doubt + _LEAST_PRIOR_SD**2
    prior = centre, 1 / variance
    return replace(apart, prior=prior, shrunk=replace(apart.model, prior=prior).fit(apart.shrunk)), agreement


def variance_sensitivity(depth: Array, theta: Array) -> Array:
    """The slope of the log variance of a cell's ratio against its log dispersion."""
    return np.asarray(depth * theta / (1 + depth * theta) - theta / (1 + theta))


def at_zero(model: Model, fit: Fit) -> Array:
    """Where the shared dispersion has reached its lower bound."""
    return np.asarray(fit.shared < 1.01 * model.least_theta)


def loglik_past_zero(model: Model, fit: Fit) -> Array:
    """The maximum if dispersions could be negative. Stopping at 0 would make tests of small ones conservative.

    The likelihood is continued as that of a normal variance with the same slope and information.
    """
    data, excess = model.likelihood, 1 - 1 / model.depth + 1e-9
    half_df = np.maximum(model.total(data.reads) / model.depth - model.total(1.0 * (data.cells > 0)), 1) / 2
    shortfall = np.where(at_zero(model, fit), np.clip(fit.slope / half_df, -1, 0), 0) * np.minimum(excess, 0.999)
    return np.asarray(fit.loglik + half_df / excess**3 * (shortfall - np.log1p(shortfall)))
