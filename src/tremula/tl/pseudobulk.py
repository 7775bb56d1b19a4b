"""Cells summed into bulk-like rows."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_array, csr_matrix

from tremula.counts import EFFECTIVE, MOST_READS, check_counts, make_counts, record_of
from tremula.errors import DesignError, InputError
from tremula.io.chunks import chunks
from tremula.io.store import total_of
from tremula.notes import note
from tremula.settings import Settings
from tremula.settings.followup import PseudobulkSettings
from tremula.stats.clustering import effective_reads
from tremula.stats.kernel import Array
from tremula.tl.annotations import column, labels, selected
from tremula.tl.summing import summed_molecules, sums


def pseudobulk(counts: AnnData, **options: Any) -> AnnData:
    """Sum the cells that agree in some columns, as COUNTS with a row for each combination.

    Samples are kept apart. ``obs`` has ``n_cells``, and every annotation that is constant within each row. One cell's
    reads are not independent, so the layer ``effective_reads`` tells the tests how many each sum is worth.

    Parameters
    ----------
    counts
        Cells by genes, with the layers ``a1`` and ``a2``.
    **options
        See `tremula.settings.followup.PseudobulkSettings`.

    Examples
    --------
    >>> import tremula as tr
    >>> counts = tr.make_counts([[1], [2], [4]], [[0], [1], [1]])
    >>> counts.obs["sample"] = ["x", "x", "y"]
    >>> tr.tl.pseudobulk(counts).layers["a1"].toarray().tolist()
    [[3], [4]]
    """
    check_counts(counts)
    shared = dict(vars(PseudobulkSettings(**options)))
    by, settings = shared.pop("by") or (), Settings(**shared)
    keys = _keys(counts.obs, [by] if isinstance(by, str) else by, settings.sample)
    row, obs = _rows(counts.obs, keys, selected(counts.obs, settings), settings.least[0])
    a1, a2, *moments = sums(_moments(counts, settings.seed), row, len(obs))
    if max(a1.max(), a2.max()) > MOST_READS:
        raise DesignError(f"A sum exceeds {MOST_READS:,} reads. Split the cells by more columns.")
    total = None if total_of(counts) is None else summed_molecules(counts, row, len(obs))
    bulk = make_counts(a1.astype(np.int32), a2.astype(np.int32), total=total, obs=obs, var=counts.var.copy())
    bulk.uns["tremula"] |= record_of(counts)
    bulk.layers[EFFECTIVE] = csr_matrix(effective_reads(a1, a2, *moments))
    return bulk


def _moments(counts: AnnData, seed: int) -> Iterator[tuple[slice, list[csr_array]]]:
    for rows, a1, a2 in chunks(counts, seed):
        wide = a1.astype(float)
        squares = wide + a2
        squares.data **= 2
        yield rows, [a1, a2, wide.multiply(a2), squares]


def _keys(obs: pd.DataFrame, by: Sequence[str], sample: str | None) -> pd.DataFrame:
    """The columns that tell rows apart."""
    keys = {values.name: labels(values, "by") for values in (column(obs, name, "by") for name in by)}
    if sample is None:
        sample = next((name for name in obs if str(name).lower() == "sample"), "none")
    if sample.lower() != "none":
        values = column(obs, sample, "sample")
        keys.pop(values.name, None)
        keys = {"sample": labels(values, "sample"), **{name: x for name, x in keys.items() if name != "sample"}}
    elif not keys:
        raise InputError("Name the columns whose cells are to be summed, with --by or --sample.")
    return pd.DataFrame(keys)


def _rows(obs: pd.DataFrame, keys: pd.DataFrame, keep: Array, min_cells: int) -> tuple[Array, pd.DataFrame]:
    """Each cell's row, or -1, and the rows' annotations."""
    if (unnamed := keep & keys.isna().any(axis=1).to_numpy()).any():
        note(f"{unnamed.sum():,} of {keep.sum():,} cells lack {' or '.join(keys)}, and were left out.")
    keys = keys[keep & ~unnamed]
    sizes = keys.assign(_size=1).groupby(list(keys), observed=True)["_size"].transform("size")
    if (small := sizes < min_cells).any():
        note(f"{small.sum():,} cells would make rows of under {min_cells} cells, and were left out.")
    if (keys := keys[~small]).empty:
        raise DesignError("No row has enough cells with a value in all of the chosen columns.")
    grouped, row = keys.groupby(list(keys), observed=True), np.full(len(obs), -1)
    row[keys.index] = grouped.ngroup()
    table = grouped.size().reset_index(name="n_cells")
    others = [name for name in obs if name not in table and str(name).lower() != "sample"]
    described = obs[others].iloc[keys.index].groupby(row[keys.index])
    constant = [name for name in others if described[name].nunique(dropna=False).max() == 1]
    table = table.join(described.first()[constant])
    names = table[list(keys)].astype(str).agg("_".join, axis=1)
    table.index = pd.Index(names.mask(names.duplicated(keep=False), names + "_" + table.index.astype(str)))
    return row, table
