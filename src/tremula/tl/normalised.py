"""Counts divided by size factors and rounded, on which ASPEN's paper tests means."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array, vstack

from tremula.counts import MOST_READS
from tremula.errors import InputError
from tremula.io.chunks import chunks
from tremula.notes import note
from tremula.stats.counter import tally
from tremula.stats.kernel import Array
from tremula.stats.tally import Tally
from tremula.tl.annotations import column, numbers
from tremula.tl.size_factors import METHODS, estimate
from tremula.tl.study import Study


def normalised(study: Study) -> Tally:
    """The study's tally, with each cell's a1 and a1 + a2 scaled alike."""
    factors, unit = _factors(study), study.design.unit

    def pieces() -> Iterator[tuple[csr_array, csr_array, Array]]:
        for rows, a1, a2 in chunks(study.counts, study.settings.seed):
            first, both = (_scaled(reads, factors[rows]) for reads in (a1, a1 + a2))
            yield first, both - first, unit[rows]

    note(
        "Means were tested on normalised counts. That invents reads in small cells, and makes many false calls: "
        "use it only to compare with ASPEN's paper.",
        attention=True,
    )
    return tally(pieces(), study.counts.n_vars, len(study.design.units), study.threads, study.counts.n_obs)[0]


def _factors(study: Study) -> Array:
    settings, design, chosen = study.settings, study.design, study.design.unit >= 0
    name = str(settings.size_factors)
    if name in METHODS:
        reads = vstack([(a1 + a2)[chosen[rows]] for rows, a1, a2 in chunks(study.counts, settings.seed)], format="csr")
        factors, group = np.ones(chosen.size), design.codes("group")[design.unit[chosen]]
        factors[chosen] = estimate(reads, name, group, settings.expressed_cells, study.threads)
        return np.nan_to_num(factors, nan=1)
    factors = numbers(column(study.counts.obs, name, "size_factors"), "size_factors")
    if (bad := ~(factors > 0) & study.cell_reads.any(1)).any():
        raise InputError(
            f"--size-factors: {bad.sum():,} cells with reads, such as {study.counts.obs_names[bad][0]!r}, have no "
            f"positive {name}. Give each one, or use 'scran'."
        )
    return np.where(factors > 0, factors, 1)


def _scaled(reads: csr_array, factors: Array) -> csr_array:
    values = np.rint(reads.data / np.repeat(factors, np.diff(reads.indptr))).clip(max=MOST_READS)
    scaled = csr_array((values.astype(np.int32), reads.indices, reads.indptr), shape=reads.shape, copy=True)
    scaled.eliminate_zeros()
    return scaled
