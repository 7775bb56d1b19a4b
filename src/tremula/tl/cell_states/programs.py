"""Programs of expression, such as the cell cycle, that differ between cells of one sample and depth."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.linalg import eigh
from scipy.sparse import csr_array, vstack

from tremula.stats.kernel import Array
from tremula.tl.cell_states.cohort import Cohort
from tremula.tl.xci.features import genes_of

FOLDS = 4
_MOST_PROGRAMS, _MOST_GENES, _MOST_CELLS = 20, 1200, 6000
_GENES_A_PROGRAM, _LEAST_SEEN = 10, 0.02


def centred(values: Array, label: Array) -> Array:
    """Rows less the mean of those with their label."""
    members = csr_array((np.ones(label.size, values.dtype), (label, np.arange(label.size))))
    return np.asarray(values - (members @ values / np.bincount(label).clip(1)[:, None].astype(values.dtype))[label])


def programs(cohort: Cohort, stratum: Array) -> tuple[Array, Array]:
    """Each gene's fold; and principal components of log reads within strata, by analysed cell, fold and program.

    A fold's components come from the other folds' genes, so they know nothing of its own genes' bursts.
    """
    names = genes_of(cohort.counts.var)["gene"].to_numpy(object)
    fold, genes = (pd.util.hash_array(names) % FOLDS).astype(np.int64), _variable_genes(cohort)
    n_programs = min(_MOST_PROGRAMS, genes.size // _GENES_A_PROGRAM, np.bincount(fold[genes], minlength=FOLDS).min())
    kept = stratum >= 0
    if not n_programs:
        return fold, np.zeros((kept.sum(), FOLDS, 0), np.float32)

    def logs(cells: Array) -> Iterator[csr_array]:
        for rows, a1, a2 in cohort.chunks():
            yield (a1[:, genes] + a2[:, genes])[cells[rows]].astype(float).log1p()

    some = kept & (stratum % -(-kept.sum() // _MOST_CELLS) == 0)
    sample = centred(vstack(list(logs(some))).toarray(), stratum[some])
    scale = 1 / np.sqrt(sample.var(0) + 1e-3)
    correlation = sample.T @ sample * np.outer(scale, scale)
    loadings = np.zeros((genes.size, FOLDS, n_programs))
    for k in range(FOLDS):
        others = np.flatnonzero(fold[genes] != k)
        vectors = eigh(correlation[np.ix_(others, others)], subset_by_index=(others.size - n_programs, others.size - 1))
        loadings[others, k] = vectors[1][:, ::-1] * scale[others, None]
    scores = np.vstack([(part @ loadings.reshape(genes.size, -1)).astype(np.float32) for part in logs(kept)])
    return fold, centred(scores, stratum[kept]).reshape(-1, FOLDS, n_programs)


def _variable_genes(cohort: Cohort) -> Array:
    """Of the genes that enough cells show, those with most variance for their mean."""
    cells, sums, squares = cohort.gene_moments
    n_cells = cohort.group_sizes.sum()
    order = np.lexsort((np.asarray(cohort.counts.var_names, str), sums / n_cells - squares / sums.clip(1)))
    return np.asarray(order[cells[order] >= _LEAST_SEEN * n_cells][:_MOST_GENES])
