"""Inference about ratios when the cell is the replicate."""

import numpy as np
from scipy.special import expit, logit

from tremula.stats import pvalues
from tremula.stats.kernel import Array
from tremula.stats.model import Model
from tremula.tl.columns import passing
from tremula.tl.ratios import SignedRatios, Test
from tremula.tl.study import Study

# Comparing groups whose dispersions may differ (Behrens and Fisher's problem) needs more than Student's
# correction. This factor keeps three samples against three calibrated when they differ 25-fold.
_UNEQUAL_DISPERSIONS = 1.9
# The root of the degrees of freedom over the cells of a group: about how many standard errors the inflation is.
_CROWDED = 0.2


class CellRatios(SignedRatios):
    """Likelihood-ratio tests of the ratio, with moderated dispersions refitted under each hypothesis.

    In each group, a gene's logit departs from every unit's null by the same shift. When reads are few, the
    likelihood ratio is divided by Williams' factor; when cells are few, by one that gives it the tails of
    Student's t.
    """

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        (dispersion, self.agreement), by_group = study.unit_dispersion, study.design.by_group
        self.testable = passing(self.faults)
        self.model = Model(study.likelihood, study.starts, "ratio", study.null.unit_logit, dispersion.prior)
        self.fit = self.model.fit(dispersion.shrunk)
        reads = study.unit_effective_counts[1] + 1e-9
        self.reads = np.maximum(study.effective_reads, 1)
        self.student = 1 - 0.5 * by_group(reads**2 / dispersion.variance_df) / by_group(reads) ** 2
        self.inflation = _williams(self.null_ratio, 1 / self.reads) / self.student

        limits = self.model.interval(self.fit, self.inflation * pvalues.Z95**2 / 2, self.testable)
        ratio, low, high = (expit(shift + study.null.logit) for shift in (self.fit.shared, *limits))
        no_a1, no_a2 = study.a1_reads == 0, study.a1_reads == study.reads
        self.estimate = np.select([no_a1, no_a2], [0, 1], ratio), np.where(no_a1, 0, low), np.where(no_a2, 1, high)

    def z_from(self, ratio: Array) -> Array:
        z = self.model.z_from(self.fit, logit(ratio) - self.study.null.logit, self.testable) / np.sqrt(self.inflation)
        return np.asarray(z / np.sqrt(1 + z * z * self.null_doubt(ratio)))

    def difference_test(self) -> Test:
        used = self.testable
        groups = np.maximum(used.sum(1), 2)
        together = self.model.joined(used).fit(self.fit, where=(used.sum(1) > 1)[:, None])
        deviance = np.maximum(2 * ((self.fit.loglik * used).sum(1) - together.loglik[:, 0]), 0)

        total = np.maximum((self.reads * used).sum(1), 1)
        ratio = np.clip(expit(together.shared[:, 0] + self.study.null.logit.mean(1)), 0.5 / total, 1 - 0.5 / total)
        williams = _williams(ratio, np.maximum((used / self.reads).sum(1) - 1 / total, 0) / (groups - 1))
        # The doubt that the groups share is allowed for once, below, so what each group took for it is given back.
        allowance = _UNEQUAL_DISPERSIONS * (1 - self.agreement) + self.agreement * (3 / (groups - 1) - 2)
        statistic = deviance * (1 - allowance * ((1 - self.student) * used).sum(1) / groups) / williams
        if self.agreement:  # the error of what the groups share does not average out over them
            shared_df = self.study.overall_dispersion.variance_df[:, 0] / self.agreement**2 * groups / (groups - 1)
            statistic = pvalues.with_estimated_variance(statistic, groups - 1, shared_df)
        statistic = self._held_to_anova(statistic, together.logit, groups - 1)
        return Test(statistic, pvalues.chi_square(statistic, groups - 1), np.maximum(used.sum(1) - 1, 0))

    def _held_to_anova(self, statistic: Array, fitted: Array, df: Array) -> Array:
        """With many groups of few cells, hold the statistic to an analysis of variance of the cells' ratios.

        Unless those are normal, each small group inflates the likelihood ratio a little, and that adds up.
        """
        study, used, by_group = self.study, self.testable, self.study.design.by_group
        # One dispersion weighs all cells: a group's own would favour those whose cells agree by chance.
        cells = study.likelihood.cells
        a1, reads, squares = study.likelihood.moments(np.exp(np.log(study.unit_theta).mean(1, keepdims=True)))
        excess, weight = by_group(a1 - reads * expit(fitted)) * used, by_group(reads) * used + 1e-12
        between = np.maximum((excess**2 / weight).sum(1) - excess.sum(1) ** 2 / weight.sum(1), 0)
        within, spare = ((by_group(x) * used).sum(1) for x in (squares, cells - (cells > 0)))
        limit = pvalues.with_estimated_variance(between * spare / (within + 1e-12), df, np.maximum(spare, 1))
        crowding = (np.sqrt(df) * (used / np.maximum(study.cells, 1)).sum(1) / (df + 1) / _CROWDED) ** 4
        return pvalues.held_to(statistic, limit, df, spare, crowding / (1 + crowding))


def _williams(ratio: Array, inverse_reads: Array) -> Array:
    return np.asarray(1 + (1 / (ratio * (1 - ratio)) - 1) * inverse_reads / 6)
