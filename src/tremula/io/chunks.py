"""COUNTS as checked chunks of cells, wherever and however the layers are stored."""

from collections.abc import Iterator
from functools import cache, cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.abc import CSRDataset
from scipy.sparse import csr_array

from tremula.counts import ALLELES, check_values, describe_entry, record_of, unsigned
from tremula.errors import InputError
from tremula.notes import note
from tremula.progress import progress
from tremula.stats.kernel import Array
from tremula.stats.rounding import round_evidence

CHUNK_ENTRIES = 2**20
_PROBED_CELLS = 50


def chunks(counts: AnnData, seed: int = 0, span: range | None = None) -> Iterator[tuple[slice, csr_array, csr_array]]:
    """Yield rows of cells, by default all, with their whole counts (int32) of a1 and a2."""
    span = range(counts.n_obs) if span is None else span
    layers = [by_rows(counts.layers[name]) for name in ALLELES]
    layers = [_StoredRows(layer) if isinstance(layer, CSRDataset) else layer for layer in layers]
    keys = cache(lambda: (_keys(counts.obs_names, seed), _keys(counts.var_names, seed + 1)))
    rounded, rows, size = False, slice(span.start, span.start), max(1, CHUNK_ENTRIES // counts.n_vars)
    stored = getattr(layers[0], "chunks", None) or (1,)  # a dense layer's blocks are inflated whole
    size += -size % stored[0]
    with progress("Going through the cells", counts.n_obs) as reached:
        while rows.stop < span.stop:
            rows = slice(rows.stop, min(rows.stop + size, span.stop))
            pair = []
            for name, layer in zip(ALLELES, layers, strict=True):
                reads = _read(layer, rows, name)
                check_values(reads, counts.obs_names[rows], counts.var_names, f"The layer {name!r}")
                whole = reads.data.astype(np.int32, copy=False)
                if reads.dtype.kind == "f" and not np.array_equal(whole.astype(reads.dtype), reads.data):
                    if not rounded:
                        _refuse_normalised(counts, layers, rows.start)
                    rounded = True
                    whole = round_evidence(reads, keys()[0][rows], keys()[1], mirrored=name == "a2")
                reads.data = whole
                pair.append(reads)
            if all(hasattr(layer, "format") for layer in layers):  # sparse rows cost only their entries
                size = int(np.clip(2 * size * CHUNK_ENTRIES / (pair[0].nnz + pair[1].nnz + 1), 1, 4 * size))
            yield rows, pair[0], pair[1]
            reached(rows.stop)
    if rounded and not record_of(counts).get("allocated"):
        note(
            "Some counts are fractions. They were taken as shares of multi-mapping reads, and rounded at random "
            "without bias. Imputed or smoothed values are not valid input.",
            attention=True,
        )


def by_rows(layer: Any) -> Any:
    """A layer whose rows are quick to slice. One that is stored by columns has to be loaded for that."""
    if getattr(layer, "format", "csr") == "csr":
        return layer
    return (layer.to_memory() if hasattr(layer, "to_memory") else layer).tocsr()


def _read(layer: Any, rows: slice, name: str) -> csr_array:
    try:
        part = layer[rows]
        reads = _nonzero(part) if isinstance(part, np.ndarray) else csr_array(part)
        # Compiled code trusts these indices. Read as unsigned, a negative one is the largest.
        if (np.diff(reads.indptr) < 0).any() or unsigned(reads.indices).max(initial=0) >= reads.shape[1]:
            raise ValueError("its sparse indices are out of order or range")
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"The layer {name!r} is damaged ({error}). Copy or make the file again.") from error
    return reads


def _refuse_normalised(counts: AnnData, layers: list[Any], start: int) -> None:
    """Scaling by library size gives all cells one sum; and, even after a logarithm, each its own value for one read."""
    rows = slice(start, min(start + _PROBED_CELLS, counts.n_obs))
    a1, a2 = (_read(layer, rows, name).astype(float) for layer, name in zip(layers, ALLELES, strict=True))
    for name, reads in (("The layer 'a1'", a1), ("The layer 'a2'", a2), ("a1 + a2", a1 + a2)):
        cells = [reads.data[first:last] for first, last in pairwise(reads.indptr)]
        cells = [np.sort(cell[cell > 0]) for cell in cells if np.count_nonzero(cell) >= 20]
        if len(cells) < 3 or np.mean(np.concatenate(cells) % 1 == 0) > 0.1:
            continue
        sums, quanta = [cell.sum() for cell in cells], {cell[0] for cell in cells if cell[0] == cell[2]}
        if len(quanta) > max(len(cells) / 2, 2) or (np.ptp(sums) < 1e-4 * sums[0] and len({c[0] for c in cells}) > 2):
            entry = describe_entry(reads, int(np.argmax(reads.data % 1 > 0)), counts.obs_names[rows], counts.var_names)
            raise InputError(f"{name} looks normalised by library size: it has {entry}. Tests need raw counts.")


def _nonzero(dense: Array) -> csr_array:
    """Several times faster than scipy's own conversion, which goes by way of coordinates."""
    values = np.asarray(dense).ravel()
    places, starts = np.flatnonzero(values != 0), np.arange(len(dense) + 1) * dense.shape[1]
    ptr, data = np.searchsorted(places, starts), values[places]
    genes = places - np.repeat(starts[:-1], np.diff(ptr))
    return csr_array((data.astype(np.float32) if data.dtype == np.float16 else data, genes, ptr), shape=dense.shape)


class _StoredRows:
    """Straight from the stored arrays, which stay open: slicing the dataset costs milliseconds, with the GIL held."""

    format = "csr"

    def __init__(self, layer: CSRDataset) -> None:
        self.layer = layer

    @cached_property
    def _arrays(self) -> list[Any]:
        return [self.layer.group["indptr"][:], self.layer.group["data"], self.layer.group["indices"]]

    def __getitem__(self, rows: slice) -> csr_array:
        ptr = self._arrays[0][rows.start : rows.stop + 1]
        data, indices = (stored[ptr[0] : ptr[-1]] for stored in self._arrays[1:])
        fits = np.int32 if len(indices) < 2**31 and indices.dtype == np.int32 else np.int64
        return csr_array((data, indices, (ptr - ptr[0]).astype(fits)), shape=(len(ptr) - 1, self.layer.shape[1]))


def _keys(names: pd.Index, seed: int) -> Array:
    repeat = pd.Series(0, index=names).groupby(level=0).cumcount().to_numpy()
    described = pd.DataFrame({"name": np.asarray(names, object), "repeat": repeat, "seed": seed})
    return np.asarray(pd.util.hash_pandas_object(described, index=False))
