"""One pass over the counts, and the estimates that several tests share."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from tremula.counts import EFFECTIVE, check_counts
from tremula.errors import DesignError, InputError
from tremula.settings import Settings
from tremula.stats.betabinom import Likelihood
from tremula.stats.dispersion import Dispersion, borrow, moderate
from tremula.stats.kernel import Array, available_threads
from tremula.stats.linear import Linear
from tremula.stats.logistic import Logistic
from tremula.tl.columns import OK, passing
from tremula.tl.design import make_design
from tremula.tl.genes import excluded_genes
from tremula.tl.null import Null
from tremula.tl.summing import summed
from tremula.tl.tallying import join_tallies, tally_cells
from tremula.tl.within import Within, within_samples

# With this many cells in every unit, other units have little to add to a dispersion.
_ENOUGH_CELLS = 200


class Study:
    """Counts tallied under some settings. Arrays are by gene and group unless their name says otherwise.

    `cell_reads` holds each cell's reads of a1 and of a2, which are 0 for a cell that is left out. `blocks` are
    the folders of jobs that have done the tallying.
    """

    def __init__(self, counts: AnnData, settings: Settings, blocks: Sequence[Path] = ()) -> None:
        check_counts(counts)
        self.counts, self.settings, self.threads = counts, settings, settings.threads or available_threads()
        self.design = design = make_design(counts, settings)
        self.excluded = excluded_genes(counts.var, settings)
        if blocks:
            tallied, self.cell_reads = join_tallies(counts, design, settings.seed, blocks)
        else:
            tallied, self.cell_reads = tally_cells(counts, design, settings.seed, self.threads)
        self.starts = tallied.starts(design.edges)
        self.likelihood = data = Likelihood(tallied, self.threads)
        self.cells, self.reads, self.a1_reads = map(design.by_group, (data.cells, data.reads, data.a1_reads))
        if not self.reads.any():
            raise InputError("The chosen cells have no reads of either allele.")
        self.expression = self.reads / design.by_group(design.units["n_cells"].to_numpy())

    @cached_property
    def faults(self) -> dict[str, Array]:
        """Where a gene cannot be tested in a group, by reason. The first reason that applies is reported."""
        cells, reads = self.settings.least
        faults = {
            "no reads": self.reads == 0,
            "too few cells": self.cells < cells,
            "too few reads": self.reads < reads,
        }
        if not passing(faults).any():
            raise DesignError(
                f"No gene has {reads} reads from at least {cells} cells of a group: nothing can be tested. "
                "Each group needs several cells or samples; see also --min-cells and --min-reads."
            )
        return faults

    @cached_property
    def within(self) -> Within:
        return within_samples(self.likelihood, self.design)

    @cached_property
    def dispersion(self) -> Dispersion:
        """Each group's dispersions, around the ratio of each of its units."""
        return moderate(self.within.likelihood, self.within.starts, self.expression)

    @cached_property
    def overall_dispersion(self) -> Dispersion:
        """One dispersion for each gene, around the ratio of each unit."""
        expression = self.reads.sum(1, keepdims=True) / self.design.units["n_cells"].sum()
        return moderate(self.within.likelihood, self.within.starts[:, :1], expression)

    @cached_property
    def unit_dispersion(self) -> tuple[Dispersion, float]:
        """Each unit's dispersions, and how far they were found to agree between units."""
        sizes, dispersion = self.design.units["n_cells"].to_numpy(), self.dispersion
        if sizes.size > len(self.design.groups):
            dispersion = moderate(
                self.likelihood, self.likelihood.tally.starts(np.arange(sizes.size + 1)), self.likelihood.reads / sizes
            )
        if sizes.size == 1 or sizes.min() >= _ENOUGH_CELLS:
            return dispersion, 0.0
        return borrow(dispersion, self.overall_dispersion)

    @cached_property
    def unit_theta(self) -> Array:
        """By gene and unit, the dispersion by which cells are weighed."""
        if not self.design.by_regression:
            return self.unit_dispersion[0].shrunk.theta
        # Samples of one row each have no cells to differ; all their scatter is between samples.
        return np.asarray(self.design.by_unit(self.dispersion.shrunk.shared) * (self.design.units["n_cells"].max() > 1))

    @cached_property
    def unit_effective_counts(self) -> tuple[Array, Array]:
        """By gene and unit, the independent reads of a1 and of both alleles that the cells are worth."""
        a1, reads = self.likelihood.effective_counts(self.unit_theta)
        if EFFECTIVE in self.counts.layers:
            worth = summed([self.counts.layers[EFFECTIVE]], self.design.unit, reads.shape[1], EFFECTIVE).T.toarray()
            share = np.where(worth > 0, np.minimum(worth / reads.clip(1), 1), 1)
            a1, reads = a1 * share, reads * share
        return a1, reads

    @cached_property
    def effective_reads(self) -> Array:
        return self.design.by_group(self.unit_effective_counts[1])

    @cached_property
    def null(self) -> Null:
        return Null(self)

    def regression(self, linear: Linear, units: slice = slice(None), keep: Array | None = None) -> Logistic:
        """The effective counts of some units under a design, without the blocks outside `keep`."""
        a1, reads = (
            np.ascontiguousarray(x[:, units]) if keep is None else x[:, units] * keep
            for x in self.unit_effective_counts
        )
        return Logistic(replace(linear, threads=self.threads), a1, reads, self.null.unit_logit[:, units])

    def table(self, columns: Mapping[str, Array], faults: Mapping[str, Array]) -> pd.DataFrame:
        """Arrays by gene and group as a table with a row for each, or arrays by gene with a row a gene."""
        shape = np.broadcast_shapes(*(fault.shape for fault in faults.values()))
        n_genes, n_groups = (*shape, 1)[:2]
        names = {"gene": self.counts.var_names, **self.counts.var.filter(["symbol"])}
        table = {name: np.tile(np.asarray(values, object), n_groups) for name, values in names.items()}
        if len(shape) == 2:
            table["group"] = np.repeat(np.array(self.design.groups, object), n_genes)
        reason = np.select(list(faults.values()), range(1, len(faults) + 1))
        table["status"] = np.array([OK, *faults], object)[reason.ravel("F")]
        table |= {name: np.broadcast_to(values, shape).flatten("F") for name, values in columns.items()}
        return pd.DataFrame(table, copy=False)

    def by_group(self, prefix: str, values: Array) -> dict[str, Array]:
        """An array by gene and group as one column a group."""
        return {f"{prefix}_{group}": values[:, k] for k, group in enumerate(self.design.groups)}

    def require_groups(self) -> None:
        if len(self.design.groups) < 2:
            raise DesignError("Comparing groups needs --by, with a column that has at least two values.")
