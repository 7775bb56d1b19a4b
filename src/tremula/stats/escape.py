"""Expression from the inactive X, as the excess of reads that go against their cell's call.

If a share b of a gene's reads are background, a share x of the rest come from the inactive X, and the call is wrong
with probability w, a read goes against it with probability (1 - b)(w + (1 - 2w) x) + b o, where o is that allele's
share of the background. Most genes are silenced (x = 0): they tell b, and how much it differs from gene to gene.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, betainc, betaincinv, betaln, logsumexp, softmax

from tremula.stats.active_x import Calls, Entries
from tremula.stats.kernel import Array
from tremula.stats.pvalues import SMALLEST

_BACKGROUNDS = np.concatenate([np.linspace(-0.1, 0, 10, endpoint=False), np.linspace(0, 0.85**0.5, 90) ** 2])
_SPREADS = np.array([0.0, 0.05, 0.1, 0.17, 0.27, 0.4, 0.6])  # between genes, as a coefficient of variation
_SPREAD_PRIOR = np.array([0.5, 0.08, 0.1, 0.12, 0.1, 0.07, 0.03])
_ESCAPING = np.array([0.02, 0.1, 0.25, 0.45])
_ERRORS = 0.2  # of the background is taken to be sequencing and mapping error, which favours neither allele
_LONG_TAIL = 1.25  # widens the spread for the test: genes with most background were taken for escape in learning it
_TELLING_VARIANCE = 0.05  # of a read, below which a cell says less of its gene's correlation
_BURSTS = 0.3  # of a read, set by simulation; 0.5 would give the conservative tail of Clopper and Pearson
_LEAST_LEAN = 0.3
_TYPICAL_CONTRAST = 0.85


class Sums(NamedTuple):
    """By group and gene: reads, their effective number, and weighted means of what the module's formula needs."""

    cells: Array
    reads: Array
    effective: Array
    against: Array
    wrong: Array
    other: Array


class Excess(NamedTuple):
    """By group and gene: the share of reads against the call, and what it would be if the gene were silenced.

    Attributes
    ----------
    slope
        What the share gains from x = 0 to x = 1.
    null_variance, null_spread
        The error in `null`: the variance from estimating b, and the standard deviation between genes.
    """

    cells: Array
    reads: Array
    effective: Array
    against: Array
    null: Array
    slope: Array
    null_variance: Array
    null_spread: Array


def one_allele_only(entries: Entries, calls: Calls) -> Array:
    """Features that show the same allele whichever X is active: homozygous or mismapped, and no sign of escape."""
    first, _, second = calls.states.sum(0)
    minority = min(first, second) / (first + second)

    def lopsided(used: Array) -> Array:
        cells, a1 = entries.by_feature(used), entries.by_feature(used * entries.a1 / entries.reads)
        rarer = np.minimum(a1, cells - a1).clip(0)
        unlikely = bdtr(np.round(rarer), cells.astype(int), minority) < 0.05
        return np.asarray((rarer < 0.25 * minority * cells) & unlikely)

    return np.asarray(lopsided(np.ones(len(entries.cell))) | lopsided(np.abs(calls.lean) > _LEAST_LEAN))


def oriented_lean(entries: Entries, calls: Calls, phase: Array) -> Array:
    """For each entry, how surely a1 is the active allele, from -1 to 1. The entry itself has no say.

    An unknown phase is that which the feature's other cells support if it is silenced; `phase` is -2 for an
    unphased Xist.
    """
    vote = _TYPICAL_CONTRAST * calls.lean * (entries.a1 - entries.a2) / entries.reads
    half_odds = np.arctanh(vote)
    inferred = np.tanh(entries.by_feature(half_odds)[entries.feature] - half_odds)
    known = phase[entries.feature]
    return np.asarray(calls.lean * np.where(known == 0, inferred, np.where(known == -2, -inferred, 1)))


def sums(entries: Entries, lean: Array, ratio: Array, group: Array, shape: tuple[int, int]) -> Sums:
    """Add up the entries of each group and gene. `group` is -1 for entries to leave out."""
    used = (np.abs(lean) > _LEAST_LEAN) & (group >= 0)
    lean, reads, share = lean[used], entries.reads[used].astype(float), ratio[entries.feature[used]]
    against = np.where(lean > 0, entries.a2[used], entries.a1[used])
    other = _ERRORS / 2 + (1 - _ERRORS) * np.where(lean > 0, 1 - share, share)
    wrong, gene = (1 - np.abs(lean)) / 2, entries.gene[used]
    _, first, cluster = np.unique(entries.cluster[used], return_index=True, return_inverse=True)
    place = group[used] * shape[1] + gene

    def total(values: Array) -> Array:
        return np.bincount(place, values, shape[0] * shape[1]).reshape(shape)

    # The share expected of each entry from its gene's own mean, around which the reads of one cell go together.
    per_gene = [np.bincount(gene, x, shape[1]) for x in (against - reads * wrong, reads * (1 - 2 * wrong))]
    level = ((per_gene[0] + 0.5) / (per_gene[1] + 5)).clip(0.001, 0.999)[gene]
    expected = wrong + (1 - 2 * wrong) * level
    variance = expected * (1 - expected)
    depth = np.bincount(cluster, reads)
    binomial = np.bincount(cluster, reads * variance)
    pearson = np.bincount(cluster, against - reads * expected) ** 2 / binomial
    inflation = (1 + (depth - 1) * _correlation(pearson, depth, binomial / depth, gene[first]))[cluster]
    weight = np.abs(lean) / (1 - (0.75 * lean) ** 2) / inflation
    mass = np.maximum(total(weight * reads), 1e-300)
    mean = total(weight * reads * expected) / mass
    effective = mean * (1 - mean) * mass**2 / np.maximum(total(weight**2 * reads * variance * inflation), 1e-300)
    cells = np.bincount(place[first], minlength=mass.size).reshape(shape)
    means = (total(weight * x) / mass for x in (against, reads * wrong, reads * other))
    return Sums(cells, total(reads), effective, *means)


def _correlation(pearson: Array, depth: Array, variance: Array, gene: Array) -> Array:
    """For each pair of cell and gene, the correlation between its reads: the gene's, drawn toward that of all.

    Genes count by their `variance`: in a few cells, one with hardly a read against the call hides its correlation.
    """
    cells = np.bincount(gene)[gene]
    weight = (cells > 1) * (1 - 1 / depth) ** 2
    moment = weight * (pearson * cells / np.maximum(cells - 1, 1) - 1) / np.maximum(depth - 1, 1)
    shared = (moment * variance).sum() / ((weight * variance).sum() + 0.1)
    own, mass = (np.bincount(gene, x * np.minimum(variance / _TELLING_VARIANCE, 1)) for x in (moment, weight))
    return np.asarray(((own + 30 * shared) / (mass + 30)).clip(0, 1)[gene])


def background(found: Sums, dilution: Array, typical: Array, prior: Array | None = None) -> Array:
    """The posterior of b and its spread, from one group's genes, among which some escape.

    `dilution` is how many times more of each gene's reads are background than usual. `typical` marks the genes
    that may be silenced. `prior` is this posterior for the whole individual.
    """
    use = typical & (found.effective > 1)
    n, against, wrong, other = (x[use] for x in found[2:])
    k = n * against
    null, spread, _ = _null(_BACKGROUNDS[:, None], dilution[use], wrong, other)
    size = (null * (1 - null) / np.maximum((_SPREADS[:, None, None] * spread) ** 2, 1e-9) - 1).clip(1)
    silenced = betaln(null * size + k, (1 - null) * size + n - k) - betaln(null * size, (1 - null) * size)
    # Against a share that is uniform from the null up to 0.6, or for a few genes up to 1.
    above = (betainc(k + 1, n - k + 1, 0.6) - betainc(k + 1, n - k + 1, null)).clip(0) / (0.6 - null).clip(0.05)
    odds = np.exp(silenced - betaln(k + 1, n - k + 1))
    loglik = logsumexp([np.log((1 - x) * odds + x * (above + 0.02)).sum(-1) for x in _ESCAPING], axis=0)
    if prior is None:
        prior = _SPREAD_PRIOR[:, None] * np.gradient(_BACKGROUNDS) * np.exp(-np.abs(_BACKGROUNDS) / 0.25)
    else:
        centre = prior.sum(0) @ _BACKGROUNDS
        width = np.sqrt(prior.sum(0) @ (_BACKGROUNDS - centre) ** 2 + (0.4 * centre) ** 2 + 0.01**2)
        nearby = np.gradient(_BACKGROUNDS) * (1 + ((_BACKGROUNDS - centre) / width) ** 2 / 4) ** -2.5
        prior = (prior.sum(1) + 0.1 * _SPREAD_PRIOR)[:, None] * nearby
    return np.asarray(softmax(loglik + np.log(prior)))


def background_share(posterior: Array) -> float:
    """The mean of b."""
    return max(float(posterior.sum(0) @ _BACKGROUNDS), 0)


def _null(share: Array | float, dilution: Array, wrong: Array, other: Array) -> tuple[Array, Array, Array]:
    """A silenced gene's share of reads against the call, the part of it that is background, and the slope."""
    share = np.minimum(share * dilution, 0.97)
    null = ((1 - share) * wrong + share * other).clip(1e-4, 0.95)
    return null, share.clip(0) * other, (1 - share) * (1 - 2 * wrong)


def excess(found: Sums, dilution: Array, posterior: Array) -> Excess:
    """One group's genes beside the background."""
    weight = posterior.sum(0)
    null, spread, slope = _null(_BACKGROUNDS[:, None], dilution, found.wrong, found.other)
    mean, variation = weight @ null, _LONG_TAIL * np.sqrt(posterior.sum(1) @ _SPREADS**2)
    return Excess(*found[:4], mean, weight @ slope, weight @ (null - mean) ** 2, variation * (weight @ spread))


def pool(parts: list[Excess]) -> Excess:
    """Several individuals as one. A gene's own background may recur in each, so its spread does not average out."""
    each = Excess(*np.array(parts).swapaxes(0, 1))
    effective = each.effective.sum(0)
    weight = each.effective / np.maximum(effective, 1e-300)
    against, null, slope, spread = (
        (weight * x).sum(0) for x in (each.against, each.null, each.slope, each.null_spread)
    )
    variance = (weight**2 * each.null_variance).sum(0)
    return Excess(each.cells.sum(0), each.reads.sum(0), effective, against, null, slope, variance, spread)


def inactive_fraction(found: Excess) -> tuple[Array, Array, Array, Array]:
    """x, the ends of its 95% interval, and the p-value of x = 0, by Jeffreys' approximation to the binomial.

    Reads that go together come in bursts of any size, whose sum has a longer tail than a count of equal variance. So
    they get less than Jeffreys' half read in favour of escape.
    """
    credit = 0.5 - _BURSTS * (1 - found.effective / found.reads.clip(1)).clip(0, 1)

    def shapes(share: Array, credit: Array | float) -> tuple[Array, Array]:
        variance = (share * (1 - share)).clip(1e-4)
        n = variance / (variance / found.effective.clip(1e-6) + found.null_variance + found.null_spread**2)
        return n * found.against + credit, n * (1 - found.against).clip(0) + 1 - credit

    pvalue = betainc(*shapes(found.null, credit), found.null).clip(SMALLEST, 1)
    share = np.maximum(found.against, found.null).clip(0, 0.9)
    low, high = betaincinv(*shapes(share, credit), 0.025), betaincinv(*shapes(share, 0.5), 0.975)
    x, low, high = (((share - found.null) / found.slope.clip(1e-6)).clip(0, 1) for share in (found.against, low, high))
    return x, np.minimum(low, x), np.maximum(high, x), pvalue
