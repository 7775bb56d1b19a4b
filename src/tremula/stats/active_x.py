"""Which X each cell of one individual keeps active, by belief propagation between cells and features.

A feature (a gene or SNP) with overall ratio m has a contrast k. In a cell with the first haplotype active, its
ratio is k + (1 - k) m; with the second, (1 - k) m. So 1 - k is what background reads and escape take away, and
a negative k means that a1 lies on the second haplotype, or that the gene is Xist. A feature hears of each cell only
what other genes say, and a cell hears of each feature only what other cells say: nothing confirms itself.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betaln, softmax

from tremula.stats.kernel import Array, kernel

_SIZES = np.array([0.25, 0.5, 0.68, 0.8, 0.89, 0.95, 0.995])
CONTRASTS = np.concatenate([-_SIZES[::-1], [0], _SIZES])
_CONTRAST_PRIOR = np.array([*[0.002] * 7, 0.06, 0.04, 0.06, 0.1, 0.16, 0.2, 0.2, 0.17])
_PRIOR_GENES = 3
# A cell is clean or rich in background, with either haplotype active; or it expresses both.
_PURITY = 0.65
_STATE_PRIOR = np.array([0.42, 0.06, 0.04, 0.06, 0.42])
_CORRELATIONS = (0.01, 0.08, 0.3, 0.7)  # of the reads of one feature in one cell
_MOST_SWEEPS = 150
_SETTLED = 2e-3


@dataclass(frozen=True)
class Entries:
    """The counts of one individual, in order of cell and then gene."""

    cell: Array
    feature: Array
    gene: Array
    a1: Array
    a2: Array
    n_cells: int
    n_features: int

    @cached_property
    def reads(self) -> Array:
        return np.asarray(self.a1 + self.a2)

    @cached_property
    def cluster(self) -> Array:
        """A number for each pair of cell and gene."""
        return np.asarray(np.cumsum((np.diff(self.cell, prepend=-1) != 0) | (np.diff(self.gene, prepend=-1) != 0)) - 1)

    def by_feature(self, values: Array) -> Array:
        return np.bincount(self.feature, values, self.n_features)


class Calls(NamedTuple):
    """What the model concludes.

    Attributes
    ----------
    states
        For each cell, the probabilities of the first haplotype, of both, and of the second.
    lean
        For each entry, the first of those minus the last, from the cell's other genes alone.
    contrast
        For each feature, the posterior over `CONTRASTS`.
    ratio
        Each feature's overall ratio, which background reads have.
    evidence
        How much better a gene's reads are predicted once the cell's other genes are known, in log units.
    """

    states: Array
    lean: Array
    contrast: Array
    ratio: Array
    evidence: float


def call_cells(entries: Entries, phase: Array, votes: Array, *, skewed: bool = False) -> Calls:
    """Fit the model.

    Parameters
    ----------
    phase
        For each feature, the expected sign of its contrast: 1, -1 for Xist, or 0 if unknown.
    votes
        Whether each feature has a say in the calls.
    skewed
        Most cells have the same X active, so that the commoner alleles make a first guess at the phase.
    """
    ratio = _overall_ratio(entries, phase)
    base = int(entries.reads.max()) + 1
    pairs, pair = np.unique(entries.a1.astype(np.int64) * base + entries.a2, return_inverse=True)
    kinds, kind = np.unique(entries.feature.astype(np.int64) * len(pairs) + pair, return_inverse=True)
    a1, a2 = np.divmod(pairs[kinds % len(pairs)], base)
    distinct = _expected_ratios(ratio), kinds // len(pairs), a1, a2
    # One molecule may cover several SNPs, so those of a gene share one vote.
    power = votes[entries.feature] / np.bincount(entries.cluster)[entries.cluster]
    ptr = np.searchsorted(entries.cell, np.arange(entries.n_cells + 1))
    seen, informed = votes & (entries.by_feature(entries.reads) > 0), np.diff(ptr) > 0

    def sweep(table: tuple[Array, Array], back: Array) -> tuple[Array, Array, Array, Array]:
        states, lean = np.empty((entries.n_cells, len(state_prior))), np.empty(len(kind))
        loglik, scores = np.zeros_like(contrast), np.zeros(2)
        shared = ptr, entries.feature, entries.cluster, kind, power, table[0], table[1]
        _sweep(*shared, contrast, state_prior, back, states, lean, loglik, scores)
        return states, lean, loglik, scores

    contrast_prior, state_prior = _CONTRAST_PRIOR, _STATE_PRIOR
    guess = np.zeros(entries.n_features)
    if np.mean(phase[seen] == 0) > 0.5:
        guess = np.where(phase == 0, np.sign(ratio - 0.5) if skewed else _spectral_phase(entries, ratio, votes), 0)
    contrast = softmax(_log_prior(contrast_prior, phase) + 2 * guess[:, None] * np.sign(CONTRASTS), axis=1)
    back = np.ones((len(kind), len(CONTRASTS)), np.float32)
    table, before = _likelihoods(*distinct, _CORRELATIONS[1]), np.zeros((entries.n_cells, len(state_prior)))
    for step in range(_MOST_SWEEPS):
        if step == 6 and base > 2:
            scores = [sweep(_likelihoods(*distinct, rho), back.copy())[3][0] for rho in _CORRELATIONS]
            table = _likelihoods(*distinct, _CORRELATIONS[int(np.argmax(scores))])
        states, lean, loglik, score = sweep(table, back)
        contrast = softmax(_log_prior(contrast_prior, phase) + loglik, axis=1)
        if step >= 3:
            contrast_prior = _learn_contrasts(contrast[seen], phase[seen], contrast_prior)
        state_prior = (states[informed].sum(0) + 5 * _STATE_PRIOR) / (informed.sum() + 5)
        if step > 8 and np.abs(states - before).sum(1).mean() < _SETTLED:
            break
        before = states
    merged = np.column_stack([states[:, :2].sum(1), states[:, 2], states[:, 3:].sum(1)])
    if not phase.any() and merged[informed, 0].sum() < merged[informed, 2].sum():
        merged, lean, contrast = merged[:, ::-1], -lean, contrast[:, ::-1]
    return Calls(merged, lean, contrast, ratio, float(score[0] - score[1]))


def _overall_ratio(entries: Entries, phase: Array) -> Array:
    a1, reads = entries.by_feature(entries.a1), entries.by_feature(entries.reads)
    usual = (a1[phase > 0].sum() + 1) / (reads[phase > 0].sum() + 2)
    return np.asarray((a1 + 4 * (0.5 + phase * (usual - 0.5))) / (reads + 4))


def _expected_ratios(ratio: Array) -> Array:
    """By feature, contrast and state of the cell."""
    m, size = ratio[:, None], np.abs(CONTRASTS)
    first, second = (size * (sign * CONTRASTS > 0) + (1 - size) * m for sign in (1, -1))
    states = first, m + _PURITY * (first - m), (first + second) / 2, m + _PURITY * (second - m), second
    return np.stack(states, axis=-1).clip(1e-3, 1 - 1e-3)


def _likelihoods(ratios: Array, feature: Array, a1: Array, a2: Array, correlation: float) -> tuple[Array, Array]:
    """The beta-binomial likelihood of each kind of entry, scaled to a peak of 1; and the log of that peak."""
    size = 1 / correlation - 1
    alpha, beta = ratios * size, (1 - ratios) * size
    logs = betaln(alpha[feature] + a1[:, None, None], beta[feature] + a2[:, None, None]) - betaln(alpha, beta)[feature]
    peak = logs.max(axis=(1, 2))
    return np.exp(logs - peak[:, None, None]).clip(1e-6), peak


def _log_prior(prior: Array, phase: Array) -> Array:
    aligned = (1 + phase[:, None]) / 2
    return np.asarray(np.log(aligned * prior + (1 - aligned) * prior[::-1]))


def _learn_contrasts(contrast: Array, phase: Array, prior: Array) -> Array:
    """One EM step for the distribution of contrasts, as it is in features of known phase."""
    aligned = (1 + phase[:, None]) / 2 * prior / np.exp(_log_prior(prior, phase))
    genes = (contrast * aligned).sum(0) + (contrast * (1 - aligned)).sum(0)[::-1] + _PRIOR_GENES * _CONTRAST_PRIOR
    return np.asarray(genes / genes.sum())


def _spectral_phase(entries: Entries, ratio: Array, votes: Array) -> Array:
    """A first guess, from -1 to 1: the leading eigenvector of the covariance between features of different genes."""
    vector = _leading(entries, _residuals(entries, ratio, votes, 1), 1)[:, 0]
    return np.asarray(np.tanh(2 * vector * np.sqrt(np.count_nonzero(entries.by_feature(entries.reads)))))


def second_pattern(entries: Entries, votes: Array) -> tuple[float, float]:
    """The strength of a second pattern of alleles across genes, as a share of the first's; and its z-score.

    One individual's cells differ along one pattern, its phase. Each other phase adds its own. The two leading
    patterns are found in every other cell, and measured in the rest.
    """
    residual = _residuals(entries, _overall_ratio(entries, np.zeros(entries.n_features)), votes, 0.03)
    owner = entries.cell[np.diff(entries.cluster, prepend=-1) > 0]
    strengths, variance = np.zeros(2), 1e-300
    for half in (entries.cell % 2 == 0, entries.cell % 2 == 1):
        loadings = _leading(entries, residual * half, 2)[entries.feature]
        by_gene = np.column_stack([np.bincount(entries.cluster, residual * ~half * x) for x in loadings.T])
        by_cell = np.column_stack([np.bincount(owner, x) for x in by_gene.T])
        values, turn = np.linalg.eigh(by_cell.T @ by_cell - by_gene.T @ by_gene)
        squares = (by_gene @ turn[:, 0]) ** 2
        strengths += values
        variance += 2 * max((np.bincount(owner, squares) ** 2).sum() - (squares**2).sum(), 0)
    return float(strengths[0] / max(strengths[1], 1e-300)), float(strengths[0] / np.sqrt(variance))


def _residuals(entries: Entries, ratio: Array, votes: Array, damping: float) -> Array:
    """Each entry's ratio less its feature's. Features weigh alike, unless in under `damping` of the usual cells."""
    cells = entries.by_feature(np.ones(len(entries.cell)))
    scale = votes / np.sqrt(cells + damping * cells[cells > 0].mean())
    return np.asarray((entries.a1 / entries.reads - ratio[entries.feature]) * scale[entries.feature])


def _leading(entries: Entries, residual: Array, n: int) -> Array:
    """The `n` leading eigenvectors of the covariance between features of different genes."""
    by_cell, by_gene = (
        csr_array((residual, (rows, entries.feature)), shape=(rows[-1] + 1, entries.n_features))
        for rows in (entries.cell, entries.cluster)
    )
    # Adding the identity moves no eigenvector, and keeps the operator from vanishing where no cell has two genes.
    from scipy.sparse.linalg import LinearOperator, eigsh

    covariance = LinearOperator(
        (entries.n_features,) * 2, lambda v: v + by_cell.T @ (by_cell @ v) - by_gene.T @ (by_gene @ v), dtype=float
    )
    start = np.random.default_rng(0).normal(size=entries.n_features)
    return np.asarray(eigsh(covariance, n, which="LA", v0=start, tol=1e-4)[1])


@kernel
def _sweep(
    ptr: Array, feature: Array, cluster: Array, kind: Array, power: Array, table: Array, peak: Array,
    contrast: Array, prior: Array, back: Array, states: Array, lean: Array, loglik: Array, scores: Array,
) -> None:  # fmt: skip
    """Pass messages from features to cells, and `back`. Score the reads with and without the cells' other genes."""
    n_contrasts, n_states = table.shape[1:]
    heard = np.empty((np.diff(ptr).max(), n_states))
    logs = np.empty_like(heard)
    total, belief, message = np.empty(n_states), np.empty(n_states), np.empty(n_contrasts)
    log_prior = np.log(prior)
    for cell in range(len(ptr) - 1):
        first, last = ptr[cell], ptr[cell + 1]
        total[:] = log_prior
        for e in range(first, last):
            row, mass = e - first, 0.0
            heard[row] = 0
            for k in range(n_contrasts):
                weight = contrast[feature[e], k] / back[e, k]
                mass += weight
                for s in range(n_states):
                    heard[row, s] += weight * table[kind[e], k, s]
            for s in range(n_states):
                heard[row, s] /= mass
                logs[row, s] = power[e] * np.log(heard[row, s])
                total[s] += logs[row, s]
        states[cell] = total
        _normalise(states[cell])
        for e in range(first, last):
            if e == first or cluster[e] != cluster[e - 1]:
                belief[:] = total
                other = e
                while other < last and cluster[other] == cluster[e]:
                    for s in range(n_states):
                        belief[s] -= logs[other - first, s]
                    other += 1
                _normalise(belief)
            lean[e] = belief[0] + belief[1] - belief[3] - belief[4]
            informed = blind = top = 0.0
            for s in range(n_states):
                informed += belief[s] * heard[e - first, s]
                blind += prior[s] * heard[e - first, s]
            scores[0] += power[e] * (np.log(informed) + peak[kind[e]])
            scores[1] += power[e] * (np.log(blind) + peak[kind[e]])
            for k in range(n_contrasts):
                value = 0.0
                for s in range(n_states):
                    value += belief[s] * table[kind[e], k, s]
                message[k] = value
                top = max(top, value)
            for k in range(n_contrasts):
                back[e, k] = message[k] / top
                loglik[feature[e], k] += np.log(back[e, k])


@kernel
def _normalise(logs: Array) -> None:
    """Turn logs into probabilities, in place."""
    top, total = logs.max(), 0.0
    for s in range(len(logs)):
        logs[s] = np.exp(logs[s] - top)
        total += logs[s]
    for s in range(len(logs)):
        logs[s] /= total
