"""From the parents' reads at a site to the probability that it tells them apart."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tremula.reads.origin.pileup import TOP_QUALITY, Pileup
from tremula.reads.positions import merged
from tremula.stats.kernel import Array

DOUBT = 0.02  # that a base of a reference is right, where nothing is known of it
_NATS = np.log(10) / 10
_MISALIGNED, _AT_SITES = 0.08, 0.02  # the share of reads that is wrong at a troubled site, and of sites that are
_PSEUDO = np.array([[0, 0.1, 1], [0.1, 0.1, 0.1], [1, 0.1, DOUBT]])
_SUREST = 0.999
_PART = 2**15  # sites that are worked on at once


class SiteTable(NamedTuple):
    """What is known of both parents along one reference.

    Attributes
    ----------
    reference, other
        As in `Pileup`.
    contrast
        The probability that parent 1 is homozygous for the other allele and parent 2 for the reference's, minus that
        of the reverse. It is near 0 where the reference is wrong about both, and where either is heterozygous.
    mixed
        Whether either parent shows both alleles. Besides heterozygosity, that marks a paralogue's reads.
    known, own
        The starts and ends, in turn, of stretches with reads of the other parent, and of the reference's own.
    """

    places: Array
    reference: Array
    other: Array
    contrast: Array
    mixed: Array
    known: Array
    own: Array


class Genotyper:
    """Both parents' genotypes on one reference, with a joint prior that is learned from all sites.

    Each library has its own error rate here, so that a noisy one does not make false sites.
    `qualities` are each parent's shares of bases by quality.
    """

    def __init__(self, pileup: Pileup, side: int, qualities: Sequence[Array]) -> None:
        self._pileup, self._side = pileup, side
        capped = np.clip(np.arange(256), 1, TOP_QUALITY)
        stated = np.array(qualities) @ np.minimum(np.exp(-_NATS * capped), 0.75)
        self._typical = np.array(qualities) @ capped
        self._excess = np.maximum((pileup.errors[:, 0] + 20) / (pileup.errors[:, 1] * stated + 10), 1)
        self._is_gap = (pileup.reference == 0).astype(np.int8)
        self._prior = np.array([self._fit(np.flatnonzero(pileup.shared & (self._is_gap == gap))) for gap in (0, 1)])

    def doubt(self) -> float:
        """Where the other parent differs from this reference, how often the reference's own parent does too."""
        prior = self._prior[0] if self._side else self._prior[0].T
        return float(np.clip((prior[2, 2] + prior[2, 1] / 2) / prior[2].sum(), 0.002, 0.95))

    def table(self, without: int = -1) -> SiteTable:
        """From all reads, or all but one fold."""
        pileup = self._pileup
        contrast, (mixed, wanted) = np.empty(len(pileup.places), np.float32), np.empty((2, len(pileup.places)), bool)
        for part in (slice(start, start + _PART) for start in range(0, len(contrast), _PART)):
            reads = pileup.reads[part].sum(2) - (pileup.reads[part, :, without] if without >= 0 else 0)
            posterior = _posterior(self._likelihood(reads), self._prior[self._is_gap[part]])
            contrast[part] = np.clip(posterior[:, 2, 0] - posterior[:, 0, 2], -_SUREST, _SUREST)
            mixed[part] = posterior[:, ::2, ::2].sum((1, 2)) < 0.5
            wanted[part] = (posterior[:, 0, 0] < 0.9) & reads[..., 1].any(1)
        kept = np.flatnonzero(wanted & (pileup.reference != 15))
        kept = kept[np.lexsort([self._is_gap[kept], pileup.places[kept]])]
        covered = pileup.covered[pileup.covered[:, 3] != without]
        stretches = (merged(covered[covered[:, 2] == parent]).ravel() for parent in (1 - self._side, self._side))
        columns = pileup.places, pileup.reference, pileup.other, contrast, mixed
        return SiteTable._make([*(column[kept] for column in columns), *stretches])

    def _likelihood(self, reads: Array) -> Array:
        """By site, parent, and copies of the other allele."""
        matching, differing, quality = np.moveaxis(reads.astype(float), 2, 0)
        slip = np.log(self._excess / 3)

        def homozygous(right: Array, wrong: Array, summed: Array) -> Array:
            clean = np.minimum(wrong * slip - _NATS * summed, 0)
            troubled = np.log(_AT_SITES) + wrong * np.log(_MISALIGNED) + right * np.log1p(-_MISALIGNED)
            return np.asarray(np.logaddexp(clean, np.where(right > wrong, troubled, -np.inf)))

        none, both = homozygous(matching, differing, quality), homozygous(differing, matching, matching * self._typical)
        logs = np.stack([none, -np.log(2) * (matching + differing), both], axis=2)
        return np.asarray(np.exp(logs - logs.max(2, keepdims=True, initial=-np.inf)))

    def _fit(self, sites: Array) -> Array:
        """The prior of each pair of genotypes, for one of three possible other alleles, by EM."""
        prior, step = _PSEUDO / 1000, 1 + len(sites) // 200_000
        likelihood = self._likelihood(self._pileup.reads[sites[::step]].sum(2))
        for _ in range(15):
            prior[0, 0] = 1
            found = step * _posterior(likelihood, prior).sum(0)
            prior = (found + _PSEUDO) / (3 * (self._pileup.shared_bases + 500))
        prior[0, 0] = 1
        return np.asarray(prior)


def _posterior(likelihood: Array, prior: Array) -> Array:
    joint = likelihood[:, 0, :, None] * likelihood[:, 1, None, :] * prior
    return np.asarray(joint / joint.sum((1, 2), keepdims=True))
