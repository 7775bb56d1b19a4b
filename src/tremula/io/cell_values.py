"""Large results by cell and gene, written a chunk at a time."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from anndata import AnnData
from scipy.sparse import csr_array

from tremula.io.store import write_anndata

# Layers that have their entries in the same places, by name. They are stored with one copy of those places.
Family = Mapping[str, csr_array]


def write_in_chunks(annotations: AnnData, chunks: Iterable[Iterable[Family]], path: Path) -> None:
    """Write a ``.h5ad`` file of `annotations`, with sparse layers that come a few rows at a time."""
    write_anndata(annotations, path)
    with h5py.File(path, "r+") as file:
        layers = file.require_group("layers")
        for families in chunks:
            for family in families:
                first, places = next(iter(family.items()))
                if first not in layers:
                    _begin(layers, family, annotations.shape)
                _append(layers[first]["indptr"], places.indptr[1:].astype(np.int64) + len(layers[first]["indices"]))
                _append(layers[first]["indices"], places.indices)
                for name, values in family.items():
                    _append(layers[name]["data"], values.data)


def _begin(layers: h5py.Group, family: Family, shape: tuple[int, int]) -> None:
    def growing(size: int, dtype: Any) -> h5py.Dataset:
        return layers.create_dataset(None, (size,), dtype, maxshape=(None,), chunks=(2**14,))

    index = np.int32 if shape[0] * shape[1] < 2**31 else np.int64  # scipy needs one type for both
    indptr, indices = growing(1, index), growing(0, index)
    for name, values in family.items():
        group = layers.create_group(name)
        group.attrs.update({"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": shape})
        group["indptr"], group["indices"], group["data"] = indptr, indices, growing(0, values.dtype)


def _append(dataset: h5py.Dataset, values: Any) -> None:
    start = len(dataset)
    dataset.resize((start + len(values),))
    dataset[start:] = values
