"""COUNTS as MatrixMarket and text, for R and other tools."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from anndata import AnnData

from tremula.counts import ALLELES, check_counts, record_of
from tremula.io.chunks import by_rows
from tremula.io.outputs import as_text, check_folder, result_folder, write_table
from tremula.io.row_blocks import row_blocks, terms_of
from tremula.io.store import total_of
from tremula.stats.kernel import available_threads, each

_FILES = ("a1.mtx", "a2.mtx", "X.mtx", "features.tsv", "barcodes.tsv", "genes.tsv", "cells.tsv")


def write_matrix_market(
    counts: AnnData, folder: str | Path, *, inputs: Sequence[Path] = (), threads: int | None = None
) -> None:
    """Write ``a1.mtx``, ``a2.mtx`` and ``X.mtx``, with genes in rows, and the names and annotations beside them.

    ``features.tsv`` and ``barcodes.tsv`` are laid out as Cell Ranger's are. ``genes.tsv`` and ``cells.tsv`` hold
    the annotations, in the same order.

    Parameters
    ----------
    inputs
        Files that must not be replaced.
    threads
        The most threads to use; by default, one for each core.

    Examples
    --------
    >>> import tremula as tr
    >>> write_matrix_market(tr.make_counts([[3, 0]], [[1, 2]]), folder := getfixture("tmp_path") / "for_r")
    >>> tr.io.read_tables(folder / "a1.mtx", a2=folder / "a2.mtx").X.toarray().tolist()
    [[4, 2]]
    """
    check_counts(counts)
    check_folder(Path(folder), _FILES, inputs, command="export")
    total = total_of(counts)
    matrices = {name: counts.layers[name] for name in ALLELES} | ({} if total is None else {"X": total})
    record = {name: np.asarray(value).tolist() for name, value in record_of(counts).items()}
    with result_folder(Path(folder), lambda: {"counts": record}, inputs, command="export") as draft:
        names = (*ALLELES, "X")
        terms, files = (terms_of(matrices, name) for name in names), (draft / f"{name}.mtx" for name in names)
        each(_write_matrix, terms, files, threads=threads or available_threads())
        symbols = counts.var.get("symbol", counts.var_names)
        features = (
            (gene, gene if pd.isna(symbol) else symbol, "Gene Expression")
            for gene, symbol in zip(counts.var_names, symbols, strict=True)
        )
        for name, rows in (("features", features), ("barcodes", zip(counts.obs_names))):
            with (draft / f"{name}.tsv").open("w", encoding="utf-8", newline="") as file:
                csv.writer(file, delimiter="\t", lineterminator="\n").writerows(
                    [as_text(str(text)) for text in row] for row in rows
                )
        for kind, table in (("gene", counts.var), ("cell", counts.obs)):
            heading = f"{kind}_id" if kind in table else kind
            write_table(table.rename_axis(heading).reset_index(), draft / f"{kind}s.tsv")


def _write_matrix(terms: list[Any], path: Path) -> None:
    """A block of cells at a time, twice: the header must give the number of entries, and whether all are whole."""
    terms, source = [by_rows(term) for term in terms], f"The matrix {path.stem}"
    sizes, whole = zip(*((b.nnz, (b.data == np.floor(b.data)).all()) for b in row_blocks(terms, source)), strict=True)
    (n_cells, n_genes), first = terms[0].shape, 1
    with pa.OSFile(str(path), "wb") as file:
        file.write(f"%%MatrixMarket matrix coordinate {'integer' if all(whole) else 'real'} general\n".encode())
        file.write(f"{n_genes} {n_cells} {sum(sizes)}\n".encode())
        for block in row_blocks(terms, source):
            cells = np.arange(first, first := first + block.shape[0], dtype=np.int32).repeat(np.diff(block.indptr))
            values = block.data.astype(int if all(whole) else float)
            options = pyarrow.csv.WriteOptions(include_header=False, delimiter=" ", batch_size=2**14)
            pyarrow.csv.write_csv(pa.table({"gene": block.indices + 1, "cell": cells, "n": values}), file, options)
