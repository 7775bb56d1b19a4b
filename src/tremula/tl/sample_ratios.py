"""Inference about ratios by regression across units: with replicates, crosses or covariates."""

from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from tremula.stats import pvalues
from tremula.stats.kernel import Array, each
from tremula.stats.linear import Linear
from tremula.stats.logistic import rare_allele_factor
from tremula.stats.scatter import averaged_pvalue, mean_variances, posteriors
from tremula.tl import regressors
from tremula.tl.columns import passing
from tremula.tl.ratios import Gap, SignedRatios, Test, others
from tremula.tl.study import Study

_RARE_READS = 3
# Groups' scatter is compared in the best covered genes, and in the range of variances that those can show.
_SCATTER_GENES, _SCATTER_RANGE = 2000, (0.003, 0.5)


class SampleRatios(SignedRatios):
    """Score tests in a logistic regression, averaged over each gene's scatter between samples.

    The cells of a unit enter through their effective counts. In each group, the last column is the gene's
    shift from its null; with both directions of a cross, that is the effect of the strain.
    """

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self.design = design = study.design
        self.within = []
        for units in design.slices:
            covariates, direction = regressors.within_group(design, units)
            columns = np.column_stack([covariates, direction, np.ones(len(direction))])
            self.within.append(study.regression(Linear(columns, 1), units))
        regressors.require_replicates(design, *(model.linear.columns for model in self.within))

        self.grid = regressors.scatter_grid(design, study.unit_effective_counts[1] / 4)
        scans = [model.linear.scan(*model.working, self.grid.variances) for model in self.within]
        self.posteriors = posteriors(self.grid, scans, study.threads)
        self.faults = {**study.faults, "too few samples with reads": np.column_stack([x.df == 0 for x in scans])}
        fits = [
            model.estimate(self.grid, posterior) for model, posterior in zip(self.within, self.posteriors, strict=True)
        ]
        self.shift, self.variance = (np.column_stack([fit[k].ravel() for fit in fits]) for k in (0, 1))
        self.estimate = self._wilson()

    def _wilson(self) -> tuple[Array, Array, Array]:
        """Wilson's interval, at the number of independent reads that would give the same variance."""
        study, ratio = self.study, expit(self.shift + self.study.null.logit)
        pad = pvalues.Z95**2 * self.variance * self.widening * ratio * (1 - ratio)
        ratio = np.select([study.a1_reads == 0, study.a1_reads == study.reads], [0, 1], ratio)
        middle, half = (ratio + pad / 2) / (1 + pad), np.sqrt(pad * ratio * (1 - ratio) + pad**2 / 4) / (1 + pad)
        return ratio, np.clip(middle - half, 0, ratio), np.clip(middle + half, ratio, 1)

    @cached_property
    def variance_df(self) -> Array:
        """How well the cells' dispersion is known, unless the scatter between samples makes up for its error."""
        return np.full(self.shift.shape, 1e9) if "sample" in self.design.units else self.study.dispersion.variance_df

    @cached_property
    def widening(self) -> Array:
        """The square of Student's 97.5% point over the normal's, nearly."""
        return np.asarray(1 + 2.6 / self.variance_df)

    def pvalue(self, group: int, statistic: Array, df: Array) -> Array:
        """From a group's score statistics on the grid of variances."""
        if "sample" not in self.design.units:
            statistic = pvalues.with_estimated_variance(statistic, 1, self.variance_df[:, [group]])
        return averaged_pvalue(statistic, df, self.posteriors[group])

    def z_from(self, ratio: Array) -> Array:
        shift = np.broadcast_to(logit(ratio) - self.study.null.logit, self.shift.shape)
        doubt = self.null_doubt(ratio)

        def in_group(k: int) -> Array:
            statistic, df = self.within[k].score_statistic(self.grid, shift[:, [k]] * (np.abs(shift[:, [k]]) > 1e-9))
            return self.pvalue(k, statistic / (1 + statistic * doubt[:, [k]]) if doubt.any() else statistic, df)

        pvalue = np.column_stack(each(in_group, range(len(self.within)), threads=self.study.threads))
        return np.asarray(np.sign(self.shift - shift) * np.sqrt(pvalues.to_chi_square(pvalue, 1)))

    @cached_property
    def _between(self) -> tuple[Test, Array, Array]:
        """The test of all groups, and each group's shift from the first with the errors of those shifts."""
        study, design, used = self.study, self.design, passing(self.faults)
        linear = regressors.between_groups(design, study.threads, self._unit_scatter())
        regressors.require_replicates(design, linear.columns)
        model = study.regression(linear, keep=design.by_unit(used))
        # Around the fit with no difference, which is the hypothesis under which the p-value has to be right.
        working = model.linear.linearise(model.a1, model.reads, model.offset, null=True)
        grid = regressors.scatter_grid(design, working[1], between=True)
        scan = model.linear.scan(*working, grid.variances)
        (posterior,) = posteriors(grid, [scan])

        rare = rare_allele_factor(design.by_group(model.a1), design.by_group(model.reads), study.null.group_background)
        statistic = grid.refine_statistic(scan.explained) * rare[:, None]
        variance_df = (used.sum(1) ** 2 + 1e-9) / ((used / self.variance_df).sum(1) + 1e-18)
        statistic = pvalues.with_estimated_variance(statistic, scan.df[:, None], variance_df[:, None])
        pvalue = averaged_pvalue(statistic, scan.df, posterior)

        value, precision = working  # their room is used again, for the values around each group's own fit
        for k, (units, own) in enumerate(zip(design.slices, self.within, strict=True)):
            value[:, units], precision[:, units] = own.working[0], own.working[1] * used[:, [k]]
        shift, errors = model.linear.estimate_jointly(value, precision, mean_variances(grid, posterior))
        test = Test(pvalues.to_chi_square(pvalue, np.maximum(scan.df, 1)), pvalue, scan.df)
        return test, np.pad(shift, ((0, 0), (1, 0))), np.pad(np.moveaxis(errors, -1, 0), ((0, 0), (0, 0), (1, 0)))

    def _unit_scatter(self) -> Array | float:
        """Where each sample lies in one group: how much more or less its group's samples scatter, over all genes."""
        if "sample" not in self.design.units or not self.design.units["sample"].is_unique:
            return 1.0
        best = np.argsort(-self.study.reads.sum(1), kind="stable")[:_SCATTER_GENES]
        variances = np.clip(self.grid.fine_variances[:, 0], *_SCATTER_RANGE)
        typical = np.array([posterior[best].mean(0) @ variances for posterior in self.posteriors])
        return self.design.by_unit(typical / typical.mean())

    def difference_test(self) -> Test:
        return self._between[0]

    @property
    def displacement(self) -> Array:
        """Each group's ratio is that of its own samples; this moves it to the same mix of samples and covariates."""
        move, used = self._between[1] - self.shift, passing(self.faults)
        move -= (move * used).sum(1, keepdims=True) / np.maximum(used.sum(1, keepdims=True), 1)
        return np.asarray(super().displacement + move * used)

    def gap(self, gene: Array, first: Array, second: Array) -> Gap:
        errors = self._between[2]
        shared = sum((error[gene, first] - error[gene, second]) ** 2 for error in errors[1:])
        variance = errors[0][gene, first] ** 2 + errors[0][gene, second] ** 2 + shared
        modelled = self._common[gene, first] & self._common[gene, second]
        return self._modelled(super().gap(gene, first, second), gene, first, variance, modelled)

    def gap_from_others(self, gene: Array) -> Gap:
        errors, ratio, groups = self._between[2], self.comparable[0][gene], np.arange(self.shift.shape[1])
        pull = self.weights[gene] * ratio * (1 - ratio) + 1e-12  # how far each group's logit moves that of the pool
        total = others(pull)
        shared = sum((error[gene] - others(pull * error[gene]) / total) ** 2 for error in errors[1:])
        variance = errors[0][gene] ** 2 + others((pull * errors[0][gene]) ** 2) / total**2 + shared
        modelled = self._common[gene] & (total >= _RARE_READS)
        return self._modelled(super().gap_from_others(gene), gene[:, None], groups, variance, modelled)

    @cached_property
    def _common(self) -> Array:
        """Where neither allele is too rare for a logit to have an error."""
        rarer = np.minimum(self.estimate[0], 1 - self.estimate[0])
        return np.asarray(rarer * self.study.effective_reads >= _RARE_READS)

    def _modelled(self, plain: Gap, gene: Array, first: Array, variance: Array, modelled: Array) -> Gap:
        """A gap with the errors that the model of all groups gives, from the variance of the gap in logits."""
        (gap, down, up), ratio = plain, self.comparable[0][gene, first]
        reach = pvalues.Z95 * np.sqrt(np.maximum(variance, 1e-12) * self.widening[gene, first]) / 2
        one, other = (logit(x.clip(1e-9, 1 - 1e-9)) for x in (ratio, ratio - gap))
        low, high = (expit(one + side * reach) - expit(other - side * reach) for side in (-1, 1))
        return (
            gap,
            np.where(modelled, (gap - low) / pvalues.Z95, down),
            np.where(modelled, (high - gap) / pvalues.Z95, up),
        )
