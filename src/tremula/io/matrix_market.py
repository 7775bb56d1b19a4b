"""MatrixMarket files, and the files beside them that name their rows and columns."""

import re
from contextlib import closing
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import pandas as pd
from scipy.sparse import coo_array

from tremula.errors import InputError, listing
from tremula.io.layout import heads_index, heads_names, names_separator
from tremula.io.limits import check_shape
from tremula.io.lines import blocks_of, suffix_of, unpacked
from tremula.io.matrix import Matrix, named
from tremula.io.names import Kind
from tremula.io.tables import Table
from tremula.io.threads import at_most

_LONGEST_COMMENT = 2**20
_NAME_FILES = {
    "gene": ("features", "genes", "rows", "rownames"),
    "cell": ("barcodes", "cells", "cols", "columns", "colnames"),
}


class _Rejoined:
    """A stream with its first lines put back."""

    def __init__(self, head: bytes, rest: BinaryIO) -> None:
        self._head, self._rest = BytesIO(head), rest

    def read(self, size: int = -1) -> bytes:
        return self._head.read(size) or self._rest.read(size)


def read_entries(path: Path) -> coo_array:
    """The entries as they are stored, zeros too, with cells in rows."""
    from scipy.io import mminfo, mmread

    with unpacked(path) as (content, _):
        # Read as integers, 1.5 and R's 1e+05 would both silently become 1.
        lines = [content.readline(_LONGEST_COMMENT).replace(b"integer", b"real")]
        while lines[-1].startswith(b"%") or lines[-1].isspace():
            lines.append(content.readline(_LONGEST_COMMENT))
        head = b"".join(lines)
        try:
            genes, cells, entries, _, field, _ = mminfo(_Rejoined(head, BytesIO()))
            check_shape(path, genes, cells, entries)
            if field != "real":
                raise InputError(f"{path} is a {field} matrix, which holds no counts. Write it as integer or real.")
            with at_most(None):
                return coo_array(mmread(_Rejoined(head, content), spmatrix=False)).T
        except InputError:
            raise
        except (ValueError, OverflowError) as error:
            raise InputError(f"{path} cannot be read as MatrixMarket ({error}). Is the file complete?") from error


def read_names(path: Path, size: int, kind: Kind, matrix: Path) -> pd.DataFrame:
    """The names of a matrix's `size` genes or cells. A 10x feature file also gives symbols and feature types."""
    with closing(blocks_of(path)) as blocks:
        separator = partial(names_separator, tabbed=suffix_of(path) == ".tsv")
        rows = list(Table(path, blocks, headed=False, separator=separator).rows())
    top = rows[0]
    over_index = len(top) < len(rows[-1]) or (len(top) > 1 and heads_index(top[0]))
    headed = len(rows) == size + 1 and (over_index or top[0] in ("x", "0", "V1") or heads_names(top[0]))
    rows = rows[headed:]
    if len(rows) != size:
        raise InputError(
            f"{path} names {len(rows):,} {kind}s, but {matrix} has {size:,} "
            f"{'rows' if kind == 'gene' else 'columns'}. Are they from the same run, and are genes in rows?"
        )
    if all(len(row) > 1 and row[0].isdecimal() for row in rows) and (
        # Row numbers, unless a heading or their size marks them as Entrez IDs, or this is a 10x feature file.
        over_index
        if headed
        else kind == "cell" or (rows[0][2:3] != ["Gene Expression"] and max(int(r[0]) for r in rows) < 100 + 10 * size)
    ):
        rows = [row[1:] for row in rows]
    names = named(row[0] for row in rows)
    if kind == "gene" and not headed:
        for k, column in enumerate(("symbol", "feature_type")[: min(map(len, rows), default=1) - 1], 1):
            names[column] = [row[k] for row in rows]
    return names


def name_file(matrix: Path, kind: Kind) -> Path:
    """The file beside a matrix that names its genes or cells: ``a1.genes.txt``, or else one like ``features.tsv``."""
    own = re.sub(r"[._-]?(matrix)?\.mtx(\.gz)?$", "", matrix.name.lower())
    files = sorted(matrix.parent.iterdir())
    for prefix in (rf"{re.escape(own)}(\.mtx)?[._-]", ""):
        for word in _NAME_FILES[kind]:
            for file in files:
                if re.fullmatch(rf"{prefix}{word}(\.tsv|\.txt|\.csv)?(\.gz)?", file.name.lower()):
                    return file
    raise InputError(
        f"{matrix} has no file of {kind} names beside it, such as "
        f"{listing(f'{word}.tsv' for word in _NAME_FILES[kind][:2])}. Add one, or give --{kind}-names."
    )


def read_matrix_market(path: Path, genes: str | Path | None = None, cells: str | Path | None = None) -> Matrix:
    """Read a matrix with genes in rows, and the names in the files given or else in those beside it."""
    entries = read_entries(path)
    obs = read_names(Path(cells or name_file(path, "cell")), entries.shape[0], "cell", path)
    var = read_names(Path(genes or name_file(path, "gene")), entries.shape[1], "gene", path)
    return Matrix(entries.tocsr(), obs, var, path)


def read_at_sites(path: Path, sites: pd.DataFrame, barcodes: Path) -> Matrix:
    """Read a matrix that has a row for each of `sites`. Its zeros stay stored."""
    entries = read_entries(path)
    if entries.shape[1] != len(sites):
        raise InputError(
            f"{path} has {entries.shape[1]:,} rows, but {len(sites):,} variants are listed for it. "
            "Give the variants of the same run."
        )
    return Matrix(entries.tocsr(), read_names(barcodes, entries.shape[0], "cell", path), sites, path)
