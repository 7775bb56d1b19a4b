"""COUNTS on disk, as ``.h5ad`` or ``.zarr``."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import anndata
import h5py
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


def read_anndata(path: Path, *, backed: bool = False, with_total: bool = False) -> AnnData:
    """Open any AnnData, whatever its layers."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path} is not .h5ad or .zarr. Give count tables with --a1, and --a2 or --total.")
    try:
        with repeated_names_allowed():
            if backed:
                # Layers are read once, from start to end, so HDF5's cache would only add a copy.
                store = zarr.open_group(path, mode="r") if path.is_dir() else h5py.File(path, "r", rdcc_nbytes=0)
                return _open(store, with_total)
            return anndata.read_zarr(path) if path.is_dir() else anndata.read_h5ad(path)
    except (OSError, KeyError, ValueError, TypeError) as error:
        raise InputError(f"{path} cannot be read as AnnData ({error}). Is the file complete?") from error


def open_all(path: Path) -> AnnData:
    """COUNTS left on disk, with ``X`` among the layers."""
    counts = read_anndata(path, backed=True, with_total=True)
    check_counts(counts, str(path))
    return counts


def total_of(counts: AnnData) -> Any:
    """``X``, from the file if the counts were left on disk. It may be None."""
    stored = getattr(counts.layers["a1"], "group", counts.layers["a1"])
    if counts.X is not None or not isinstance(stored, h5py.Group | h5py.Dataset | zarr.Group | zarr.Array):
        return counts.X
    return _layers(stored.file if hasattr(stored, "file") else zarr.open_group(stored.store, mode="r"), True).get("X")


def _layers(store: Any, with_total: bool) -> dict[str, Any]:
    stored = {name: store["layers"][name] for name in store.get("layers", {})}
    if with_total and "X" in store and store["X"].attrs.get("encoding-type") != "null":
        stored["X"] = store["X"]
    return {name: stored[name] if hasattr(stored[name], "dtype") else sparse_dataset(stored[name]) for name in stored}


def _open(store: Any, with_total: bool) -> AnnData:
    layers = _layers(store, with_total)
    record = {"tremula": read_elem(store["uns/tremula"])} if "uns/tremula" in store else {}
    return AnnData(obs=read_elem(store["obs"]), var=read_elem(store["var"]), layers=layers, uns=record)


def in_memory(layer: Any) -> Any:
    """A layer that may have been left on disk."""
    return layer.to_memory() if hasattr(layer, "to_memory") else layer


def write(counts: AnnData, path: str | Path, *, blocks: Mapping[str, Iterable[Any]] | None = None) -> None:
    """Store COUNTS as ``.h5ad`` or ``.zarr``. The file appears whole or not at all.

    For counts that do not fit in memory, `blocks` gives the rows of ``X`` and of layers, as CSR matrices.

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
    with (
        staged(path) as draft,
        _without_format_advice(),
        repeated_names_allowed(),
        anndata.settings.override(allow_write_nullable_strings=True),
    ):
        (counts.write_zarr if path.suffix.lower() == ".zarr" else counts.write_h5ad)(draft)
        if blocks:
            _stream(draft, blocks)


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
