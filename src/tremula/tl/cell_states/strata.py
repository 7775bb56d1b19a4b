"""Sets of cells of one sample and of nearly the same depth, within which bursting is tested."""

from typing import NamedTuple

import numpy as np

from tremula.notes import note
from tremula.stats.kernel import Array, kernel
from tremula.tl.cell_states.cohort import Cohort

_STRATUM_CELLS = 8
_WIDEST = 1 / 8  # of the range of depths
_FEWEST_CELLS_OF_A_SAMPLE = 4
_FEWEST_GENES = 20


class Strata(NamedTuple):
    """Each cell's stratum, or -1; and each analysed cell's sample within its group, and depth."""

    stratum: Array
    unit: Array
    depth: Array


def genes_needed(cohort: Cohort) -> int:
    """To measure depth. A gene's part in the measure biases its z-score by about sqrt(cells) / genes."""
    return max(_FEWEST_GENES, round(cohort.group_sizes.max() ** 0.5))


def strata(cohort: Cohort) -> Strata:
    """Both the number of strata and their size grow with the cells."""
    kept, unit = cohort.group >= 0, cohort.design.unit
    if cohort.design.replicate and cohort.design.units["n_cells"].median() < _FEWEST_CELLS_OF_A_SAMPLE:
        note(f"Each {cohort.design.replicate} has too few cells to test bursting within it, so they were pooled.")
        unit = cohort.group
    unit, depth = unit[kept].astype(np.int64), _depths(cohort)
    order = np.lexsort((np.asarray(cohort.counts.obs_names[kept], str), depth, unit))
    largest = np.maximum(np.sqrt(np.bincount(unit)) / 2, _STRATUM_CELLS)
    widest = _WIDEST * np.ptp(np.quantile(depth, [0.01, 0.99]))
    stratum = np.full(kept.size, -1)
    stratum[np.flatnonzero(kept)[order]] = _cut(unit[order], depth[order], largest, widest)
    return Strata(stratum, unit, depth)


def _depths(cohort: Cohort) -> Array:
    """How readily each analysed cell shows an allele.

    Reads measure that best where depth is a matter of sequencing, and the number of alleles seen where it is one of
    capture. So the two are blended in the way by which half of the genes best predict the alleles seen in the others.
    """
    _, sums, squares = cohort.gene_moments
    weight = 1 / (squares / sums.clip(1) - sums / cohort.group_sizes.sum()).clip(1)  # mean over variance
    half = np.eye(2)[np.lexsort((np.asarray(cohort.counts.var_names, str), sums)).argsort() % 2]
    measures = np.zeros((cohort.group.size, 2, 2))  # by cell, half and measure
    for rows, *alleles in cohort.chunks():
        for counts in alleles:
            measures[rows, :, 0] += (counts > 0) @ half
            measures[rows, :, 1] += counts @ (half * weight[:, None])
    measures = measures[cohort.group >= 0]
    logs = np.log1p(measures)
    logs -= logs.mean(0)
    blend = np.linalg.lstsq(logs.reshape(-1, 2), logs[:, ::-1, 0].ravel())[0].clip(1e-3)
    return np.asarray((np.log1p(measures.sum(1)) * blend).sum(1).round(9))


@kernel
def _cut(unit: Array, depth: Array, largest: Array, widest: float) -> Array:
    """Go through sorted cells, and begin a new stratum where the last is full or would span too many depths."""
    stratum, first = np.zeros(unit.size, np.int64), 0
    for i in range(1, unit.size):
        if unit[i] != unit[first] or i - first >= largest[unit[i]] or depth[i] - depth[first] > widest:
            first = i
        stratum[i] = stratum[i - 1] + (first == i)
    return stratum
