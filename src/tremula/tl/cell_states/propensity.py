"""Bursting in genes that follow a program of expression, which turns both alleles on with no tie between them.

Such a gene gets strata of its own: cells of one sample in which depth and the other genes predict it alike.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.sparse import csr_array
from scipy.special import fdtrc

from tremula.stats.kernel import Array, kernel
from tremula.stats.pvalues import SMALLEST, chi_square, to_chi_square
from tremula.stats.stratified import Association, associate
from tremula.tl.cell_states.cohort import Cohort
from tremula.tl.cell_states.programs import FOLDS, centred, programs
from tremula.tl.cell_states.strata import Strata

# Rows of the counts, and which alleles are expressed in the analysed cells among them: 1 for a1, 2 for a2, 3 for both.
Expressed = Callable[[], Iterator[tuple[slice, csr_array]]]

TABLE_BYTES = 2**29
_CELLS_A_PROGRAM = 10
_FOLLOWS = 0.01  # the p-value under which a gene is taken to follow the programs
_REACH = 4.0  # of the strata, in standard deviations of the prediction
_DEPTH_TERMS = 3
_LEFT_OVER = 0.15  # of what the programs explain; in simulations, the error in measuring them leaves 0.07 to 0.11


def retest(cohort: Cohort, pieces: Expressed, strata: Strata, cells: Array, testable: Array, tests: Array) -> Array:
    """Replace the `tests` of those genes and groups that follow a program, and return which they are.

    `cells` are those with a1 only, a2 only and both, by gene and group.
    """
    follows = np.zeros_like(testable)
    if not testable.any():
        return follows
    kept = cohort.group >= 0
    group, unit, first_cell = cohort.group[kept].astype(np.int64), strata.unit, np.append(0, kept.cumsum())
    fold, scores = programs(cohort, strata.stratum)
    basis, n_programs = _basis(scores, strata, group, cohort.group_sizes)
    group_of_unit = np.full(unit.max() + 1, -1)
    group_of_unit[unit] = group
    n_bins = round(6 * cohort.group_sizes.max() ** 0.25)

    def columns(genes: Array) -> Iterator[tuple[tuple[Array, Array, Array], slice]]:
        for rows, codes in pieces():
            kept = codes[:, genes]
            entries = kept.indptr.astype(np.int64), kept.indices.astype(np.int64), kept.data
            yield entries, slice(first_cell[rows.start], first_cell[rows.stop])

    wanted = np.flatnonzero((testable & (n_programs > 0)).any(1))
    size = 16 * n_bins * group_of_unit.size + 8 * basis.shape[2] * n_programs.size
    for genes in np.array_split(wanted, range(width := max(1, TABLE_BYTES // size), wanted.size, width)):
        slopes = np.zeros((n_programs.size, genes.size, basis.shape[2]))
        for entries, part in columns(genes) if genes.size else ():
            _regress(*entries, basis[part], group[part], fold[genes], slopes)
        one, both = cells[:2, genes].sum(0).T, cells[2, genes].T
        n, used = cohort.group_sizes[:, None], n_programs[:, None].clip(1)
        mean, explained = (one + 2 * both) / n, (slopes**2).sum(2)
        df = (n - used - _DEPTH_TERMS - 1).clip(1)
        noise = (one + 4 * both - n * mean**2 - explained).clip(1e-9) / df
        chosen = testable[genes].T & (
            fdtrc(used, df, (slopes[..., _DEPTH_TERMS:] ** 2).sum(2) / used / noise) < _FOLLOWS
        )
        if not (some := chosen.any(0)).any():
            continue
        genes, chosen, slopes, mean = (genes[some], *(x[:, some].copy() for x in (chosen, slopes, mean)))
        step = chosen * 2 * _REACH / n_bins * np.sqrt(explained[:, some] / n)
        tables = np.zeros((group_of_unit.size, genes.size, n_bins, 4), np.int32)
        for entries, part in columns(genes):
            _count(*entries, basis[part], group[part], unit[part], fold[genes], slopes, mean, step, tables)
        for k in np.flatnonzero(chosen.any(1)):
            own = np.concatenate(tables[group_of_unit == k][:, chosen[k]], axis=1)
            place = slice(None), genes[chosen[k]], k
            tests[place] = _widened(associate(own[..., 1:], own.sum(2)), Association(*tests[place]))
        follows[genes] = chosen.T
    return follows


def _widened(found: Association, by_depth: Association) -> Association:
    """Add to the error what may be left of the programs' effect."""
    factor = 1 + (_LEFT_OVER * (found.expected - by_depth.expected)) ** 2 / found.variance.clip(1e-9)
    pvalue = chi_square(to_chi_square(np.nan_to_num(found.pvalue, nan=1), 1) / factor, 1).clip(SMALLEST, 1)
    return found._replace(error=found.error * np.sqrt(factor), pvalue=pvalue)


def _basis(scores: Array, strata: Strata, group: Array, sizes: Array) -> tuple[Array, Array]:
    """By cell and fold, regressors that are orthonormal in each group: depth, then programs. And how many programs."""
    depth = np.vander(strata.depth - strata.depth.mean(), _DEPTH_TERMS + 1)[:, :-1]
    depth, n_programs = centred(depth, strata.unit), np.minimum(sizes // _CELLS_A_PROGRAM, scores.shape[2])
    basis = np.zeros((group.size, FOLDS, _DEPTH_TERMS + scores.shape[2]), np.float32)
    for rows, used in zip(np.split(np.argsort(group), sizes.cumsum()[:-1]), n_programs, strict=True):
        for k in range(FOLDS if used else 0):
            q, r = np.linalg.qr(np.hstack([depth[rows], scores[rows, k, :used]]))
            basis[rows, k, : q.shape[1]] = q * (np.abs(r.diagonal()) > 1e-6)
    return basis, n_programs


@kernel
def _regress(ptr: Array, genes: Array, codes: Array, basis: Array, group: Array, fold: Array, slopes: Array) -> None:
    """Of the number of alleles that are on."""
    for cell in range(group.size):
        for i in range(ptr[cell], ptr[cell + 1]):
            on, own, into = (codes[i] + 1) // 2, basis[cell, fold[genes[i]]], slopes[group[cell], genes[i]]
            for j in range(own.size):
                into[j] += on * own[j]


@kernel
def _count(
    ptr: Array, genes: Array, codes: Array, basis: Array, group: Array, unit: Array, fold: Array, slopes: Array,
    mean: Array, step: Array, tables: Array,
) -> None:  # fmt: skip
    """Count cells by prediction and code.

    A cell's own part in the fit makes its alleles look exclusive. Without it, the fit's error makes them look
    coordinated by as much. So half of it is taken out.
    """
    code, leverage, n_bins = np.zeros(fold.size, np.int64), np.zeros(basis.shape[1]), tables.shape[2]
    for cell in range(group.size):
        k = group[cell]
        code[:], leverage[:] = 0, 0
        for i in range(ptr[cell], ptr[cell + 1]):
            code[genes[i]] = codes[i]
        for f in range(basis.shape[1]):
            for j in range(basis.shape[2]):
                leverage[f] += basis[cell, f, j] ** 2
        for gene in range(fold.size):
            if step[k, gene] > 0:
                fitted = 0.0
                for j in range(basis.shape[2]):
                    fitted += basis[cell, fold[gene], j] * slopes[k, gene, j]
                fitted -= leverage[fold[gene]] / 2 * ((code[gene] + 1) // 2 - mean[k, gene] - fitted)
                place = min(max(fitted / step[k, gene] + n_bins / 2, 0), n_bins - 1)
                tables[unit[cell], gene, int(place), code[gene]] += 1
