"""Stored COUNTS as a command's output, which replaces only what a command wrote and nobody has changed since.

A command seals its file with a checksum, in an attribute of the root. anndata keeps no such attribute, so counts that
were opened and stored again have lost the seal; and those that were edited in place no longer match it.
"""

import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from anndata import AnnData

from tremula.errors import InputError
from tremula.io.outputs import staged
from tremula.io.store import check_place, opened, write

_SEAL = "tremula-checksum"
_PROBED = 2**16  # values of each array of a matrix: reading all could take minutes


def check_destination(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Raise unless a command can store COUNTS at `path` without destroying something else."""
    for source in inputs:
        inside = source.resolve().is_relative_to(path.resolve())
        if inside or (source.exists() and path.exists() and source.samefile(path)):
            raise InputError(f"{source} is an input of this run, and {path} would replace it. Choose another --out.")
    check_place(path)
    if path.exists() and not _is_sealed(path):
        raise InputError(
            f"{path} may hold work that this command did not write, such as annotations added in Python; or it is from "
            "tremula 0.2.0 or earlier. Move or delete it, or choose another --out."
        )


def write_output(counts: AnnData, path: Path, blocks: Mapping[str, Iterable[Any]] | None = None) -> None:
    """Store and seal, after `check_destination`."""
    with staged(path) as draft:
        write(counts, draft, blocks=blocks)
        with opened(draft, "r+") as store:
            store.attrs[_SEAL] = _checksum(store)
        check_destination(path)  # the work may have taken hours


def _is_sealed(path: Path) -> bool:
    try:
        with opened(path, "r") as store:
            return _SEAL in store.attrs and bool(store.attrs[_SEAL] == _checksum(store))
    except (OSError, KeyError, ValueError, RuntimeError):
        return False


def _checksum(node: Any, crc: int = 0) -> int:
    """Of every name, shape and annotation below `node`, and of the first values of each matrix."""
    if not hasattr(node, "shape"):
        for name in sorted(node):
            crc = _checksum(node[name], zlib.crc32(name.encode(), crc))
        return crc
    values = np.asarray(node[:_PROBED] if node.shape and node.name.startswith(("/X", "/layers")) else node[()])
    content = repr(values.tolist()).encode() if values.dtype.kind in "OTU" else values.tobytes()
    return zlib.crc32(content, zlib.crc32(repr(node.shape).encode(), crc))
