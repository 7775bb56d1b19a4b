"""Genes whose states switch between groups."""

import numpy as np
import pandas as pd

from tremula.notes import note
from tremula.stats.counter import tally
from tremula.stats.kernel import Array
from tremula.stats.pvalues import chi_square, with_estimated_variance
from tremula.stats.states.fit import pairs_of
from tremula.tl.cell_states.by_gene import UNCLEAR
from tremula.tl.cell_states.cohort import MOST_BLOCKS
from tremula.tl.cell_states.fitting import Mixture
from tremula.tl.columns import OK, only, tested
from tremula.tl.design import CELLS_ON_PURPOSE

SWITCH_SHIFT, SWITCH_FDR = 0.5, 0.05


def switches_table(mixture: Mixture, genes: pd.DataFrame) -> pd.DataFrame:
    """For each gene, the two groups whose states differ most, and a test of equal weights in all groups."""
    groups, n_genes = np.array(mixture.cohort.groups, object), mixture.cohort.counts.n_vars
    pattern, cells, status = (genes[x].to_numpy().reshape(-1, n_genes).T for x in ("pattern", "n_cells", "status"))
    weights = np.where(pd.notna(pattern)[..., None], mixture.fit.weights.reshape(n_genes, -1, 3), np.nan)
    named, gene = pd.notna(pattern).sum(1) > 1, np.arange(n_genes)
    enough = (pd.notna(pattern) | (status == UNCLEAR)).sum(1) > 1  # the estimates have no say in what is tested

    # Of three weights that add up to 1, the largest change is the share of cells that must change state.
    high, low = np.nan_to_num(weights, nan=-1), np.nan_to_num(weights, nan=2)
    spans = high.max(1) - low.min(1)
    state, shift = spans.argmax(1), spans.max(1)
    earlier, later = np.sort([high[gene, :, state].argmax(1), low[gene, :, state].argmin(1)], axis=0)
    statistic, df = _compare(mixture, (cells > 0).sum(1))
    testable = enough & np.isfinite(statistic)
    test = tested(chi_square(statistic, df), testable)
    faults = {"filtered": ~mixture.cohort.chosen, "too few cells": ~enough, "too few samples": ~testable}
    differs = pattern[gene, earlier] != pattern[gene, later]
    ends = {
        "from_group": groups[earlier],
        "to_group": groups[later],
        "from_pattern": pattern[gene, earlier],
        "to_pattern": pattern[gene, later],
    }
    columns = {
        "status": np.select(list(faults.values()), list(faults), OK).astype(object),
        **{name: pd.Series(values).where(named) for name, values in ends.items()},
        **only(named, shift=shift),
        **only(enough, statistic=statistic),
        **test,
        "switches": (test["fdr"] < SWITCH_FDR) & (shift >= SWITCH_SHIFT) & differs & named,
    }
    return genes.iloc[:n_genes].filter(["gene", "symbol"]).assign(**columns)


def _compare(mixture: Mixture, groups_read: Array) -> tuple[Array, Array]:
    """Twice the log-likelihood ratio of weights for each group to one set for all, and its degrees of freedom.

    With samples it is judged against the same ratio for the samples within groups, as in an analysis of deviance.
    """
    design, df = mixture.cohort.design, 2 * (groups_read - 1).clip(1)
    by_group = mixture.gain(mixture.pairs)
    statistic = 2 * (by_group - mixture.gain(mixture.first.pairs)).clip(0)
    if not design.replicate or design.units["n_cells"].max() == 1:
        return statistic, df
    if len(design.units) == len(design.groups):
        note(f"No group has two samples, so switches were not tested. {CELLS_ON_PURPOSE}", attention=True)
    by_sample, samples_read = _by_sample(mixture)
    spare = np.where(samples_read > groups_read, 2 * (samples_read - groups_read), np.nan)
    scale = (2 * (by_sample - by_group) / spare).clip(1e-9)
    return np.minimum(statistic, with_estimated_variance(statistic / scale, df, spare)), df


def _by_sample(mixture: Mixture) -> tuple[Array, Array]:
    """Each gene's gain from weights for each sample of each group, and how many of those have reads."""
    cohort, unit = mixture.cohort, mixture.cohort.design.unit
    n_genes, n_units = cohort.counts.n_vars, len(cohort.design.units)
    gain, read, width = np.zeros(n_genes), np.zeros(n_genes, int), max(1, MOST_BLOCKS // n_genes)
    for first in range(0, n_units, width):
        size = min(width, n_units - first)
        own = np.where((unit >= first) & (unit < first + size), unit - first, -1)
        pieces = ((a1, a2, own[rows]) for rows, a1, a2 in cohort.chunks())
        pairs = pairs_of(tally(pieces, n_genes, size, cohort.threads, len(own))[0])
        gain += mixture.gain(pairs)
        read += (np.diff(pairs.ptr) > 1).reshape(n_genes, size).sum(1)
    return gain, read
