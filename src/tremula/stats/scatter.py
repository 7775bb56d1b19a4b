"""How much replicates of a gene differ: unknown for each gene, with a distribution learnt from all of them.

A p-value is averaged over the gene's posterior for that variance. With many replicates this is the F test,
and with two it leans on the other genes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tremula.stats import pvalues, spline
from tremula.stats.kernel import Array, each
from tremula.stats.linear import Scan
from tremula.stats.ordinary import learn_weights, ordinary

_STEP, _FINER = 1.5, 4  # in log variance: between fits, and the points interpolated for each
_LARGEST_SD = 3.0
_MOST_GENES, _STRATUM_GENES, _MOST_STRATA = 4000, 1500, 4
# In a paired design the samples' own levels are left as good as free.
_FREE_LEVEL = 4.0


@dataclass(frozen=True)
class Grid:
    """The variances at which genes are fitted: each total, split in each way between unit and sample."""

    totals: Array
    sample_shares: tuple[float, ...] = (0.0,)
    paired: bool = False

    @staticmethod
    def covering(precision: Array, *, sample_shares: tuple[float, ...] = (0.0,), paired: bool = False) -> "Grid":
        """From a variance that even the most precise value would not show, up to monoallelic in either way."""
        least = np.clip(0.02 / max(precision.max(initial=0), 1), 1e-6, 1e-3)
        return Grid(
            np.exp(np.arange(2 * np.log(_LARGEST_SD), np.log(least) - _STEP, -_STEP))[::-1], sample_shares, paired
        )

    @property
    def variances(self) -> Array:
        """Rows of (unit variance, sample variance)."""
        shares = np.repeat(self.sample_shares, self.totals.size)
        totals = np.tile(self.totals, len(self.sample_shares))
        return np.column_stack([totals * (1 - shares), totals * shares + _FREE_LEVEL * self.paired])

    @cached_property
    def _refinement(self) -> Array:
        one = spline.refinement(self.totals.size, _FINER) if self.totals.size > 1 else np.ones((1, 1))
        return np.kron(np.eye(len(self.sample_shares)), one).T

    def refine(self, values: Array) -> Array:
        """Interpolate values by gene and fitted variance onto the finer grid."""
        return np.asarray(values @ self._refinement)

    @cached_property
    def fine_variances(self) -> Array:
        """`variances` on the finer grid."""
        return np.asarray(np.exp(self.refine(np.log(self.variances.T + 1e-300))).T)

    def refine_statistic(self, values: Array) -> Array:
        """As `refine`, for sums of squares, which fall about as 1 / variance."""
        return np.asarray(np.maximum(np.exp(self.refine(np.log(np.maximum(values, 0) + 0.01))) - 0.01, 0))

    def likelihood(self, scan: Scan) -> Array:
        loglik = self.refine(scan.loglik)
        return np.asarray(np.exp(np.maximum(loglik - loglik.max(1, keepdims=True), -200)))


NO_SCATTER = Grid(np.zeros(1))


def posteriors(grid: Grid, scans: list[Scan], threads: int = 1) -> list[Array]:
    """Each gene's posterior on the finer grid.

    One prior is learnt from the most precise genes of all scans. Each scan, and within it each stratum of
    precision, then departs from it as far as its own genes show.
    """
    likelihoods = each(grid.likelihood, scans, threads=threads)
    ranked = [np.argsort(-scan.precision * (scan.residual_df > 0), kind="stable") for scan in scans]
    best = np.concatenate([x[genes[:_MOST_GENES]] for x, genes in zip(likelihoods, ranked, strict=True)])
    shared = learn_weights(_some(best, _MOST_GENES), np.full(best.shape[1], 1 / best.shape[1]), 1, 400)

    def weigh(likelihood: Array, genes: Array) -> Array:
        for stratum in np.array_split(genes, np.clip(genes.size // _STRATUM_GENES, 1, _MOST_STRATA)):
            likelihood[stratum] *= learn_weights(_some(likelihood[stratum], _STRATUM_GENES), shared, 30, 40)
        likelihood /= likelihood.sum(1, keepdims=True)
        return likelihood

    return each(weigh, likelihoods, ranked, threads=threads)


def mean_variances(grid: Grid, posterior: Array) -> Array:
    """Each gene's expected unit variance and sample variance.

    The 95% interval of a mixture of normals is close to that of one normal with the mean variance.
    """
    return np.asarray(posterior @ grid.fine_variances)


def _some(genes: Array, about: int) -> Array:
    return np.ascontiguousarray(genes[:: max(1, round(len(genes) / about))])


def averaged_pvalue(statistic: Array, df: Array, weights: Array) -> Array:
    """The chi-square tail at each variance, averaged with the weights of the variances."""
    weights = np.broadcast_to(weights, statistic.shape)
    # A weight this small cannot matter beside the tail at the likeliest variance.
    tail = pvalues.chi_square(statistic[np.arange(len(df)), weights.argmax(1)], np.maximum(df, 1))
    gene, point = np.nonzero(weights > 1e-4 * tail[:, None])
    terms = weights[gene, point] * pvalues.chi_square(statistic[gene, point], np.maximum(df, 1)[gene])
    return np.asarray(np.clip(np.bincount(gene, terms, len(df)), pvalues.SMALLEST, 1))


def typical_scatter(grid: Grid, scans: list[Scan]) -> Array:
    """Weights on the finer grid for the scatter of ordinary genes, when an excess of it is the effect sought."""
    likelihood = _some(np.concatenate([grid.likelihood(scan)[scan.residual_df > 0] for scan in scans]), _MOST_GENES)
    return ordinary(likelihood, grid.refine(np.log(grid.totals)) / 2, largest_median=0.45, least_outlier=0.15)
