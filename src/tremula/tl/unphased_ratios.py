"""Inference about ratios when the haplotype called a1 is arbitrary from donor to donor."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, ndtr

from tremula.stats import pvalues
from tremula.stats.kernel import Array
from tremula.stats.linear import Linear, Scan
from tremula.stats.scatter import Grid, averaged_pvalue, posteriors, typical_scatter
from tremula.tl import regressors
from tremula.tl.columns import passing
from tremula.tl.ratios import Ratios, Test
from tremula.tl.study import Study


class UnphasedRatios(Ratios):
    """Tests on the squares of the donors' deviations, so that no sign is ever pooled.

    Every gene's donors differ a little, and without signs that cannot be told from a small imbalance. A gene is
    therefore tested against the scatter of ordinary genes. Its ratio is the commoner haplotype's share: 0.5 plus
    the root mean square of the donors' deviations, net of sampling.
    """

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self.design, self.null_ratio = study.design, np.full((1, len(study.design.groups)), 0.5)
        a1, reads = study.unit_effective_counts
        null = expit(study.null.unit_logit)
        spread = null * (1 - null)
        self.deviation = (a1 - reads * null) / (reads * spread + 1e-300)
        self.precision = reads * spread / (1 + reads * spread * study.null.variance)
        self.grid = Grid.covering(self.precision)
        self.estimate = self._magnitude()

    def _magnitude(self) -> tuple[Array, Array, Array]:
        square, noise, df = _mean_square(self.deviation, self.precision, self.design.edges)
        # Donors that agree in size say more than a normal sample would; one imagined donor keeps that modest.
        seen = self.precision > 0
        uneven = self.design.by_group(seen * (self.deviation**2 / self.design.by_unit(square + 1e-12) - 1) ** 2)
        df = df * 2 * np.maximum(self.design.by_group(1 * seen), 1) / (2 + uneven)
        # Wilson and Hilferty's quantiles of chi-square over its degrees of freedom.
        quantiles = (
            np.maximum(1 - 2 / (9 * df) + z * np.sqrt(2 / (9 * df)), 0.1) ** 3 for z in (pvalues.Z95, -pvalues.Z95)
        )
        ratio, low, high = (0.5 + np.sqrt(np.clip(square / q - noise, 0, 4)) / 4 for q in (1, *quantiles))
        return ratio, low, high

    @property
    def displacement(self) -> Array:
        return np.zeros(1)

    def imbalance_test(self) -> Test:
        def scans(allowed: float) -> list[Scan]:
            return [
                Linear(np.empty((units.stop - units.start, 0)), 0, threads=self.study.threads).scan(
                    self.deviation[:, units], self.precision[:, units], self.grid.variances + np.array([allowed, 0])
                )
                for units in self.design.slices
            ]

        plain, least = scans(0), self.study.settings.min_effect
        typical = typical_scatter(self.grid, plain)
        tests = [excess_test(self.grid, scan, typical) for scan in (scans((4 * least) ** 2) if least else plain)]
        return Test(*map(np.column_stack, zip(*tests, strict=True)))

    def difference_test(self) -> Test:
        design = self.design
        precision = self.precision * design.by_unit(passing(self.faults))
        if regressors.is_paired(design):
            # Within a donor the phase holds, so each donor's groups are compared with one another.
            grid = Grid.covering(precision, paired=True)
            linear = Linear(np.empty((len(design.units), 0)), 0, design.codes("sample"), self.study.threads)
            order = np.argsort(design.codes("sample"), kind="stable")
            edges = np.append(np.flatnonzero(np.diff(design.codes("sample")[order], prepend=-1)), len(order))
            weight, weighted = (
                np.add.reduceat(x[:, order], edges[:-1], 1) for x in (precision, precision * self.deviation)
            )
            level = (weighted / (weight + 1e-300))[:, design.codes("sample")]
            scan = linear.scan(self.deviation - level, precision, grid.variances)
            scan = replace(scan, residual_df=scan.residual_df - np.count_nonzero(weight, axis=1))
            return excess_test(grid, scan, typical_scatter(grid, [scan]))

        # Between donors, only the size of the imbalance can be compared. Sampling inflates it, most at low depth.
        square, noise, _ = _mean_square(self.deviation, precision, design.edges[[0, -1]])
        size, error = np.sqrt(np.maximum(square - noise, 0)), (precision + 1e-12) ** -0.5
        expected = error * np.sqrt(2 / np.pi) * np.exp(-0.5 * (size / error) ** 2) + size * (2 * ndtr(size / error) - 1)
        precision = (precision > 0) / (size**2 + error**2 - expected**2)
        linear = regressors.between_groups(design, self.study.threads)
        regressors.require_replicates(design, linear.columns)
        grid = regressors.scatter_grid(design, precision, between=True)
        scan = linear.scan(np.abs(self.deviation) - expected, precision, grid.variances)
        pvalue = averaged_pvalue(grid.refine_statistic(scan.explained), scan.df, posteriors(grid, [scan])[0])
        return Test(pvalues.to_chi_square(pvalue, np.maximum(scan.df, 1)), pvalue, scan.df)


def excess_test(grid: Grid, scan: Scan, typical: Array) -> Test:
    """Whether a gene's residuals exceed what sampling and the scatter of ordinary genes explain."""
    df = scan.residual_df
    pvalue = averaged_pvalue(grid.refine_statistic(scan.residual), df, typical)
    return Test(pvalues.to_chi_square(pvalue, np.maximum(df, 1)), pvalue, df)


def _mean_square(deviation: Array, precision: Array, edges: Array) -> tuple[Array, Array, Array]:
    """In each set of units: the weighted mean of the squared deviations, its part due to sampling, and its df."""
    weight = precision / (1 + 0.1 * precision) + 1e-12

    def mean(values: Array) -> Array:
        return np.asarray(
            np.add.reduceat(weight**2 * values, edges[:-1], 1) / np.add.reduceat(weight**2, edges[:-1], 1)
        )

    noise = (precision > 0) / (precision + 1e-12)
    return (
        mean(deviation**2),
        mean(noise),
        np.maximum(mean(1 / weight) ** 2 * np.add.reduceat(weight**2, edges[:-1], 1), 1),
    )
