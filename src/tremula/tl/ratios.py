"""What the tables need to know about ratios, whatever the replicate is."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from tremula.stats import pvalues
from tremula.stats.kernel import Array
from tremula.tl.columns import log2_fold, passing
from tremula.tl.study import Study

Gap = tuple[Array, Array, Array]


class Test(NamedTuple):
    """A chi-square statistic and its p-value. A gene with no degree of freedom was not tested."""

    statistic: Array
    pvalue: Array
    df: Array


class Ratios(ABC):
    """Each gene's ratio in each group, with its 95% interval in `estimate`, and tests of it."""

    estimate: tuple[Array, Array, Array]

    def __init__(self, study: Study) -> None:
        self.study, self.faults = study, study.faults
        self.null_ratio = expit(study.null.logit)

    @abstractmethod
    def imbalance_test(self) -> Test:
        """Against the null ratio, or against the range within ``min_effect`` of it."""

    @abstractmethod
    def difference_test(self) -> Test:
        """That a gene departs from its null by the same logit in all groups."""

    def gap(self, gene: Array, first: Array, second: Array) -> Gap:
        """One group's ratio less another's, and the standard errors below and above it (Zou and Donner, 2008)."""
        (one, one_down, one_up), (other, other_down, other_up) = (
            [values[gene, group] for values in self.comparable] for group in (first, second)
        )
        return one - other, np.hypot(one_down, other_up), np.hypot(one_up, other_down)

    def gap_from_others(self, gene: Array) -> Gap:
        """By gene and group, as `gap`, from the ratio of all other groups together."""
        (ratio, down, up), weight = (values[gene] for values in self.comparable), self.weights[gene]
        total = others(weight) + 1e-12
        other_down, other_up = (np.sqrt(others((weight * error) ** 2)) / total for error in (down, up))
        return ratio - others(weight * ratio) / total, np.hypot(down, other_up), np.hypot(up, other_down)

    @cached_property
    def weights(self) -> Array:
        """What each group counts for when groups are pooled."""
        return np.where(passing(self.faults), self.study.effective_reads, 0)

    @property
    def displacement(self) -> Array:
        """What to add to each group's logit so that groups can be compared."""
        background = self.study.null.group_background
        return np.asarray(background.mean() - background)

    @cached_property
    def comparable(self) -> tuple[Array, Array, Array]:
        """Ratios moved to one background, and their standard errors below and above."""
        displacement = self.displacement
        ratio, low, high = (expit(logit(x) + displacement) for x in self.estimate)
        return ratio, np.maximum(ratio - low, 1e-9) / pvalues.Z95, np.maximum(high - ratio, 1e-9) / pvalues.Z95


def others(values: Array) -> Array:
    """For each group, the sum over all the others. Subtracting from a total would lose small values beside a large."""
    before, after = np.zeros((2, *values.shape))
    before[:, 1:], after[:, :-1] = values[:, :-1].cumsum(1), values[:, :0:-1].cumsum(1)[:, ::-1]
    return np.asarray(before + after)


class SignedRatios(Ratios):
    """Ratios of an allele that is the same in all cells."""

    @abstractmethod
    def z_from(self, ratio: Array) -> Array:
        """How far the gene's ratio lies above `ratio`, as a normal deviate."""

    def imbalance_test(self) -> Test:
        null, one = self.null_ratio, np.ones(self.study.reads.shape, int)
        if least := self.study.settings.min_effect:
            side = np.where(self.estimate[0] < null, -1, 1)
            near, far = (side * self.z_from(np.clip(null + side * x, 1e-8, 1 - 1e-8)) for x in (least, -least))
            return Test(np.maximum(near, 0) ** 2, pvalues.beyond(near, far), one)
        statistic = self.z_from(null) ** 2
        return Test(statistic, pvalues.chi_square(statistic, 1), one)

    def null_doubt(self, ratio: Array) -> Array:
        """What the error of a gene's own null adds to 1 / chi-square, in a test against `ratio`."""
        distance = log2_fold(self.estimate[0], ratio, self.study.reads) * np.log(2)
        return np.asarray(self.study.null.variance / np.maximum(distance**2, 1e-12))
