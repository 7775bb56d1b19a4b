"""The cells and counts that ``states`` works on."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_array

from tremula.counts import ALLELES, check_counts, record_of, repeated_names_allowed
from tremula.errors import DesignError, InputError
from tremula.io.chunks import by_rows, chunks
from tremula.io.store import total_of
from tremula.notes import note
from tremula.settings.states import StateSettings
from tremula.stats.counter import tally
from tremula.stats.kernel import Array, available_threads
from tremula.stats.tally import Tally
from tremula.tl.columns import OK
from tremula.tl.design import make_design

MOST_BLOCKS = 5_000_000
_FILTER_READS, _FILTER_SHARE = 4, 0.1


class Cohort:
    """Counts tallied by gene and group.

    Attributes
    ----------
    group
        Each cell's place in `groups`, or -1 if it is left out.
    cell_reads
        Each cell's reads.
    """

    def __init__(self, counts: AnnData, settings: StateSettings) -> None:
        check_counts(counts)
        self.counts, self.settings, self.threads = counts, settings, settings.threads or available_threads()
        self.design = design = make_design(counts, settings.for_design())
        self.groups, self.group = design.groups, np.append(design.codes("group"), -1)[design.unit]
        self.group_sizes = design.by_group(design.units["n_cells"].to_numpy())
        if counts.n_vars * len(self.groups) > MOST_BLOCKS:
            raise DesignError(
                f"{counts.n_vars:,} genes in {len(self.groups):,} groups exceed the limit of {MOST_BLOCKS:,} "
                "combinations. Analyse fewer groups at a time, with --where."
            )
        self._used = _layers(counts, settings.use)
        pieces = ((a1, a2, self.group[rows]) for rows, a1, a2 in self.chunks())
        self.tally, cell_reads = tally(pieces, counts.n_vars, len(self.groups), self.threads, counts.n_obs)
        self.cell_reads = cell_reads.sum(1)
        self.allele_reads = settings.allele_reads or (1 if record_of(counts).get("molecules") == "umis" else 2)
        if settings.use == "expected":
            note(
                "Expected counts include reads that fit both alleles, which EM has split. They are taken as observed "
                "here, as in the paper, so probabilities are too confident. The default, --use evidence, is not.",
                attention=True,
            )
        if design.unphased:
            note(
                "a1 is a different haplotype from sample to sample, so only the sum of the two monoallelic states "
                "has a meaning. Fit one sample at a time with --where, or give its column to --by.",
                attention=True,
            )

    def chunks(self) -> Iterator[tuple[slice, csr_array, csr_array]]:
        return chunks(self._used, self.settings.seed)

    @cached_property
    def pooled_tally(self) -> Tally:
        """All groups together."""
        return self.tally.pool(self.tally.starts(np.array([0, len(self.groups)])))

    @cached_property
    def gene_moments(self) -> list[Array]:
        """For each gene: the cells with reads, their reads, and the sum of their squares."""
        tally, n_genes = self.pooled_tally, self.counts.n_vars
        gene, reads = np.arange(n_genes).repeat(np.diff(tally.ptr)), tally.a1.astype(float) + tally.a2
        return [np.bincount(gene, tally.cells * reads**power, n_genes) for power in range(3)]

    @cached_property
    def chosen(self) -> Array:
        """The genes that pass the paper's filter, or all if that was not asked for."""
        if not self.settings.gene_filter:
            return np.ones(self.counts.n_vars, bool)
        unique = self.pooled_tally
        if self.settings.use != "unique" and "a1_unique" in self.counts.layers:
            pieces = chunks(_layers(self.counts, "unique"), self.settings.seed)
            together = ((a1, a2, self.group[rows].clip(max=0)) for rows, a1, a2 in pieces)
            unique = tally(together, self.counts.n_vars, 1, self.threads, self.counts.n_obs)[0]
        chosen = unique.count(reads=_FILTER_READS)[0][:, 0] / self.group_sizes.sum() >= _FILTER_SHARE
        if not chosen.any():
            raise DesignError(
                f"No gene has {_FILTER_READS} reads in {_FILTER_SHARE:.0%} of the cells. Leave out --gene-filter."
            )
        return np.asarray(chosen)

    @cached_property
    def total(self) -> Any:
        """``X``, if it can be the count of all molecules."""
        total = by_rows(total_of(self.counts))
        for rows, a1, a2 in self.chunks() if total is not None else ():
            molecules = csr_array(total[rows])
            # Rounding may add one read.
            if not (np.isfinite(molecules.data).all() and molecules.min() >= 0 and (a1 + a2 - molecules).max() < 1.01):
                note("X is below a1 + a2 in places, as if normalised, so pooled counts split a1 + a2.", attention=True)
                return None
        return total

    def table(self, columns: Mapping[str, Array], faults: Mapping[str, Array]) -> pd.DataFrame:
        """Arrays by gene and group, as a table with a row for each. The first fault that applies is the status."""
        shape, names = self.tally.shape, {"gene": self.counts.var_names, **self.counts.var.filter(["symbol"])}
        described = {name: np.asarray(values, object)[:, None] for name, values in names.items()}
        faults = {"filtered": ~self.chosen[:, None], **faults}
        status = np.array([OK, *faults], object)[np.select(list(faults.values()), range(1, len(faults) + 1))]
        everything = {**described, "group": np.array(self.groups, object), "status": status, **columns}
        return pd.DataFrame({name: np.broadcast_to(values, shape).ravel("F") for name, values in everything.items()})


def _layers(counts: AnnData, use: str) -> AnnData:
    """The counts with the chosen layers as a1 and a2."""
    if use == "evidence":
        return counts
    if not all(f"{allele}_{use}" in counts.layers for allele in ALLELES):
        raise InputError(
            f"--use {use} needs the layers a1_{use} and a2_{use}, which 'tremula allocate' writes. "
            "Leave out --use to work on a1 and a2."
        )
    with repeated_names_allowed():
        layers = {allele: counts.layers[f"{allele}_{use}"] for allele in ALLELES}
        return AnnData(obs=counts.obs[[]], var=counts.var[[]], layers=layers, uns={"tremula": record_of(counts)})
