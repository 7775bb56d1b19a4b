"""Do a gene's two alleles burst independently?

A deep cell shows both alleles more often than a shallow one, so in one table of all cells independent alleles look
coordinated. The default compares only cells of one sample and of nearly the same depth; and for a gene that
follows a program of expression, cells in which it is equally likely to be on.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from tremula.notes import note
from tremula.stats.kernel import Array, kernel, own_threads_only
from tremula.stats.pvalues import Z95
from tremula.stats.stratified import associate
from tremula.tl.cell_states.cohort import Cohort
from tremula.tl.cell_states.propensity import TABLE_BYTES, Expressed, retest
from tremula.tl.cell_states.strata import genes_needed, strata
from tremula.tl.columns import only, passing, tested

_GENES_AT_A_TIME = 2048
_LEAST_VARIANCE = 0.5  # of the number of cells with both alleles; below it, the margins all but fix the table


def expressed(a1: csr_array, a2: csr_array) -> csr_array:
    """Join two boolean matrices into the codes of `Expressed`."""
    return a1.astype(np.int8) + 2 * a2.astype(np.int8)


def expressed_in_counts(cohort: Cohort) -> Iterator[tuple[slice, csr_array]]:
    for rows, a1, a2 in cohort.chunks():
        yield rows, expressed(a1 >= cohort.allele_reads, a2 >= cohort.allele_reads)[cohort.group[rows] >= 0]


def bursting_table(cohort: Cohort, pieces: Expressed) -> pd.DataFrame:
    plain, needed = cohort.settings.plain_bursting, genes_needed(cohort)
    if depth_unknown := not plain and np.count_nonzero(np.diff(cohort.pooled_tally.ptr)) < needed:
        note(
            f"Bursting was not tested: it takes {needed:,} genes with reads to measure these cells' depths. Give the "
            "counts of all genes, or add --plain-bursting if the cells are equally deep."
        )
    by_depth = None if plain or depth_unknown else strata(cohort)
    stratum = cohort.group if by_depth is None else by_depth.stratum
    n_genes, n_groups = cohort.tally.shape
    sizes, group = np.bincount(stratum[stratum >= 0]), np.empty(stratum.max() + 1, int)
    group[stratum[stratum >= 0]] = cohort.group[stratum >= 0]
    cells, tests = np.zeros((3, n_genes, n_groups), np.int64), np.empty((5, n_genes, n_groups))
    width = max(1, TABLE_BYTES // (12 * sizes.size))
    for first in range(0, n_genes, width):
        genes = slice(first, min(first + width, n_genes))
        tables = np.zeros((sizes.size, genes.stop - first, 3), np.int32)
        for rows, codes in pieces():
            ptr, columns = codes.indptr.astype(np.int64), codes.indices.astype(np.int64) - first
            _count(ptr, columns, codes.data, stratum[rows][stratum[rows] >= 0], tables)
        for k, start in product(range(n_groups), range(0, tables.shape[1], _GENES_AT_A_TIME)):
            own = tables[group == k, start : start + _GENES_AT_A_TIME].transpose(1, 0, 2)
            some = slice(first + start, first + start + len(own))
            cells[:, some, k], tests[:, some, k] = own.sum(1).T, associate(own, sizes[group == k])
        del tables

    follows = np.zeros((n_genes, n_groups), bool)
    if by_depth is not None:
        with own_threads_only():
            follows = retest(
                cohort, pieces, by_depth, cells, cohort.chosen[:, None] & (tests[3] >= _LEAST_VARIANCE), tests
            )
    (a1, a2, both), (estimate, error, expected, variance, pvalue) = cells, tests
    silent = cohort.group_sizes - cells.sum(0)
    faults = {
        "no reads": silent == cohort.group_sizes,
        "an allele is never on": (a1 + both == 0) | (a2 + both == 0),
        "an allele is always on": (a1 + silent == 0) | (a2 + silent == 0),
        "too few genes": np.full(silent.shape, depth_unknown),
        "too few cells": variance < _LEAST_VARIANCE,
    }
    testable = cohort.chosen[:, None] & passing(faults)
    interval = {"log_odds_ratio_low": estimate - Z95 * error, "log_odds_ratio_high": estimate + Z95 * error}
    columns = {"n_both": both, "n_a1": a1, "n_a2": a2, "n_silent": silent, "expected_both": expected}
    columns |= (
        only(testable, log_odds_ratio=estimate, **interval) | tested(pvalue, testable) | {"follows_program": follows}
    )
    return cohort.table(columns, faults)


@kernel
def _count(ptr: Array, genes: Array, codes: Array, stratum: Array, tables: Array) -> None:
    for cell in range(stratum.size):
        for i in range(ptr[cell], ptr[cell + 1]):
            if codes[i] and 0 <= genes[i] < tables.shape[1]:
                tables[stratum[cell], genes[i], codes[i] - 1] += 1
