"""COUNTS on disk, as ``.h5ad`` or ``.zarr``."""

import warnings
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import anndata
import h5py
import numpy as np
import pandas as pd
import zarr
from anndata import AnnData
from anndata.io import read_elem, sparse_dataset, write_elem

from tremula.counts import ALLELES, check_counts, repeated_names_allowed
from tremula.errors import InputError
from tremula.io.outputs import staged

SUFFIXES = (".h5ad", ".zarr")
_CHUNK = 2**16  # entries


def read(path: str | Path, *, backed: bool = False) -> AnnData:
    """Open COUNTS from a ``.h5ad`` file or a ``.zarr`` folder.

    Parameters
    ----------
    backed
        Read only the annotations, and leave ``a1`` and ``a2`` on disk for analyses to stream.

    Examples
    --------
    >>> import tremula as tr
    >>> path = getfixture("tmp_path") / "counts.h5ad"
    >>> tr.io.write(tr.make_counts([[3, 0]], [[1, 2]]), path)
    >>> tr.read(path).layers["a2"].toarray()
    array([[1, 2]])
    """
    counts = read_anndata(Path(path), backed=backed)
    check_counts(counts, str(path))
    return counts


def read_anndata(path: Path, *, backed: bool = False) -> AnnData:
    """Open any AnnData, whatever its layers."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path} is not .h5ad or .zarr. Give count tables with --a1, and --a2 or --total.")
    try:
        with repeated_names_allowed():
            if backed and not hasattr((store := _root(path))["obs"], "dtype"):  # before anndata 0.7, it is an array
                return _open(store)
            counts = anndata.read_zarr(path) if path.is_dir() else anndata.read_h5ad(path)
    except MemoryError:
        raise
    except Exception as error:  # anndata's error for an unknown encoding has no public type
        remedy = "Is the file complete, or from a newer anndata?"
        raise InputError(f"{path} cannot be read as AnnData ({error}). {remedy}") from error
    if counts.X is not None and (name := _name_of_x(counts.uns.get("X_name"), counts.layers)) != "X":
        counts.layers[name], counts.X = counts.X, None
    return counts


def open_matrices(path: Path) -> dict[str, Any]:
    """The layers and ``X`` of COUNTS that `read` has accepted, left on disk."""
    return _layers(_root(path), with_total=True)


def _root(path: Path) -> Any:
    # Layers are read once, from start to end, so HDF5's cache would only add a copy.
    return zarr.open_group(path, mode="r") if path.is_dir() else h5py.File(path, "r", rdcc_nbytes=0)


def _name_of_x(assay: Any, layers: Container[str]) -> str:
    """zellkonverter stores the first assay as ``X``, and its name in ``uns``. That may be one allele's counts."""
    name = "".join(map(str, np.ravel(assay)))
    return name if name in ALLELES and name not in layers else "X"


def total_of(counts: AnnData) -> Any:
    """``X``, from the file if the counts were left on disk. It may be None."""
    stored = getattr(counts.layers["a1"], "group", counts.layers["a1"])
    if counts.X is not None or not isinstance(stored, h5py.Group | h5py.Dataset | zarr.Group | zarr.Array):
        return counts.X
    return _layers(stored.file if hasattr(stored, "file") else zarr.open_group(stored.store, mode="r"), True).get("X")


def _layers(store: Any, with_total: bool) -> dict[str, Any]:
    stored = {name: store["layers"][name] for name in store.get("layers", {})}
    if "X" in store and store["X"].attrs.get("encoding-type") != "null":
        name = _name_of_x(read_elem(store["uns/X_name"]) if "uns/X_name" in store else None, stored)
        stored |= {name: store["X"]} if with_total or name != "X" else {}
    return {name: stored[name] if hasattr(stored[name], "dtype") else sparse_dataset(stored[name]) for name in stored}


def _open(store: Any) -> AnnData:
    layers = _layers(store, with_total=False)
    record = {"tremula": read_elem(store["uns/tremula"])} if "uns/tremula" in store else {}
    return AnnData(obs=read_elem(store["obs"]), var=read_elem(store["var"]), layers=layers, uns=record)


def in_memory(layer: Any) -> Any:
    """A layer that may have been left on disk."""
    return layer.to_memory() if hasattr(layer, "to_memory") else layer


def write(counts: AnnData, path: str | Path, *, blocks: Mapping[str, Iterable[Any]] | None = None) -> None:
    """Store COUNTS as ``.h5ad`` or ``.zarr``. The file appears whole or not at all.

    Parameters
    ----------
    path
        A file there is replaced.
    blocks
        For counts that do not fit in memory: the rows of ``X`` and of layers, as CSR matrices.

    Examples
    --------
    >>> import tremula as tr
    >>> write(tr.make_counts([[3, 0]], [[1, 2]]), path := getfixture("tmp_path") / "counts.zarr")
    >>> tr.read(path).shape
    (1, 2)
    """
    path = Path(path)
    check_place(path)
    check_counts(counts)
    for table in (counts.obs, counts.var):
        names = table.columns.astype(str)
        clash = names.str.lower().duplicated() & (path.suffix.lower() == ".zarr")
        if len(unfit := names[clash | names.isin(["_index", ".", ".."])]):
            raise InputError(f"{path.suffix} cannot store an annotation called {unfit[0]!r}. Rename that column.")
    with staged(path) as draft:
        write_anndata(counts, draft)
        if blocks:
            _stream(draft, blocks)


def write_anndata(data: AnnData, path: Path) -> None:
    """Store any AnnData, with its text in the encodings that R's readers and anndata before 0.11 know too."""
    with anndata.settings.override(allow_write_nullable_strings=True):
        with _without_format_advice(), repeated_names_allowed():
            (data.write_zarr if path.suffix.lower() == ".zarr" else data.write_h5ad)(path)
        with opened(path, "r+") as store:
            for axis in ("obs", "var"):
                for name in list(store[axis]):
                    _as_plain_text(store[axis], name)


def _as_plain_text(group: Any, name: str) -> None:
    """Store pandas' nullable strings again: as an array if none is missing, and otherwise as categories."""
    encoding = group[name].attrs.get("encoding-type")
    if encoding == "categorical":
        _as_plain_text(group[name], "categories")
    elif encoding == "nullable-string-array":
        texts = np.asarray(read_elem(group[name]), object)
        write_elem(group, name, pd.Categorical(texts) if pd.isna(texts).any() else texts)
        _as_plain_text(group, name)


def _stream(path: Path, matrices: Mapping[str, Iterable[Any]]) -> None:
    with opened(path, "r+") as store:
        for name, blocks in matrices.items():
            group, rest = store if name == "X" else store["layers"], iter(blocks)
            write_elem(group, name, next(rest), dataset_kwargs={"chunks": (_CHUNK,)})
            stored = sparse_dataset(group[name], should_cache_indptr=False)
            for block in rest:
                stored.append(block)


@contextmanager
def opened(path: Path, mode: Literal["r", "r+"]) -> Iterator[Any]:
    """The root group of either kind of store."""
    if not path.is_dir():
        with h5py.File(path, mode) as file:
            yield file
        return
    with _without_format_advice():
        yield zarr.open_group(path, mode=mode, use_consolidated=False)
        if mode == "r+":
            zarr.consolidate_metadata(path)


@contextmanager
def _without_format_advice() -> Iterator[None]:
    """Silence what the libraries say of their own plans for their formats, which a user can do nothing about."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*([Zz]arr (format |v)[23]|autoshard|sharding)")
        yield


def check_place(path: Path) -> None:
    """Raise unless `path` is a name for COUNTS, and no folder of something else."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path} must end in .h5ad or .zarr.")
    if path.is_dir() and not all((path / "layers" / name).is_dir() for name in ALLELES):
        raise InputError(f"{path} is a folder that does not hold counts. Choose another name.")
