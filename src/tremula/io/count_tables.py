"""COUNTS from two tables with genes in rows."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from tremula.counts import ALLELES, Molecules
from tremula.errors import InputError, listing
from tremula.io.layout import is_counter, is_total
from tremula.io.lines import R_DATA, check_file, suffix_of
from tremula.io.matrix import Matrix, named, pair_up
from tremula.io.matrix_market import read_matrix_market
from tremula.io.r_data import r_matrix, r_object
from tremula.io.shared_columns import refuse_shared_columns
from tremula.notes import note

_BARCODE = re.compile(r"[ACGT]{8}")
_GENE_ID = re.compile(r"^(ENS[A-Z]*[GT]|FBgn|WBGene|AT[1-5]G)[0-9]{5}")


def read_tables(
    a1: str | Path,
    *,
    a2: str | Path | None = None,
    total: str | Path | None = None,
    alleles: tuple[str, str] = ALLELES,
    fractional: bool = False,
    cells_in_rows: bool = False,
    all_counts: bool = False,
    gene_names: str | Path | None = None,
    cell_names: str | Path | None = None,
    molecules: Molecules = "unknown",
    phased: bool = True,
) -> AnnData:
    """Read allele 1's table with either allele 2's or the total's, joining genes and cells by name.

    Parameters
    ----------
    a1, a2, total
        Delimited text, a spreadsheet, MatrixMarket, ``.rds`` or ``.rda``, with genes in rows. `total` is a1 + a2.
    alleles
        What the two alleles are called.
    fractional
        Accept counts that are not whole, such as shares of multi-mapping reads.
    cells_in_rows
        The tables have cells in rows and genes in columns.
    all_counts
        A column that is the same in both tables holds counts, as of a sample with one allele, and no annotation.
    gene_names, cell_names
        For MatrixMarket: the files of names, if they are not beside it as ``features.tsv`` and ``barcodes.tsv``.
    molecules
        What was counted.
    phased
        Whether a1 is the same haplotype in every gene and sample.

    Examples
    --------
    >>> folder = getfixture("tmp_path")
    >>> _ = (folder / "b6.csv").write_text("gene,c1,c2\\nXist,3,0\\n")
    >>> _ = (folder / "total.csv").write_text("gene,c2,c1\\nXist,2,4\\n")
    >>> read_tables(folder / "b6.csv", total=folder / "total.csv").layers["a2"].toarray()
    array([[1],
           [2]], dtype=int32)
    """
    other = a2 or total
    if other is None or (a2 and total):
        raise InputError("With --a1, give either --a2 (the other allele) or --total (both alleles together).")
    names = (cell_names, gene_names) if cells_in_rows else (gene_names, cell_names)
    first, second = read_pair(Path(a1), Path(other), fractional=fractional, cells_in_rows=cells_in_rows, names=names)
    if not all_counts:
        refuse_shared_columns(first, second, total=bool(total), fractional=fractional, cells_in_rows=cells_in_rows)
    if total:
        whole, second = second, second.minus(first, "If that is the other allele, give it as --a2.")
    elif 100 <= first.reads.nnz <= second.reads.nnz and _within(first, second):
        note(
            f"{Path(other).name} is nowhere below {Path(a1).name}. If it is the total, give it as --total.",
            attention=True,
        )
    return pair_up(
        first,
        second,
        total=whole.reads if total else None,
        alleles=alleles,
        molecules=molecules,
        phased_across_features=phased,
        phased_across_samples=phased,
        command="tremula.io.read_tables",
    )


def read_pair(
    one: Path,
    other: Path,
    *,
    fractional: bool = False,
    missing: bool = False,
    cells_in_rows: bool = False,
    names: tuple[str | Path | None, str | Path | None] = (None, None),
) -> tuple[Matrix, Matrix]:
    """Two checked matrices in the same order. `names` are the files that name MatrixMarket rows and columns."""
    for path in (one, other):
        check_file(path)
    if one.samefile(other):
        raise InputError(f"{one} is given for both tables. The second must be the other allele or the total.")
    pair = []
    for path in (one, other):
        matrix = _without_sums(_read(path, fractional, missing, names))
        matrix = matrix.transposed() if cells_in_rows else matrix
        pair.append(matrix.checked(fractional=fractional, missing=missing))
    first, second = pair[0], pair[1].ordered_as(pair[0])
    genes, cells = first.var.index, first.obs.index
    if (_mostly(_BARCODE, genes) and not _mostly(_BARCODE, cells)) or _mostly(_GENE_ID, cells):
        raise InputError(
            f"{one} looks transposed: its genes would be {listing(genes, 2)}, and its cells {listing(cells, 2)}. "
            f"{'Leave out' if cells_in_rows else 'Add'} --cells-in-rows."
        )
    return first, second


def _read(path: Path, fractional: bool, missing: bool, names: tuple[str | Path | None, str | Path | None]) -> Matrix:
    if suffix_of(path) == ".mtx":
        return read_matrix_market(path, *names)
    found = r_object(path) if suffix_of(path) in R_DATA else None
    if found is not None and not isinstance(found, pd.DataFrame):
        values, rows, columns = r_matrix(found, path)
        return Matrix(values.T.tocsr(), named(columns), named(rows), path)
    from tremula.io.dense import from_frame, read_dense  # loads the compiler

    return read_dense(path, fractional=fractional, missing=missing) if found is None else from_frame(found, path)


def _without_sums(matrix: Matrix) -> Matrix:
    """Without totals, pandas' margins, and the rows in which tools count the reads of no gene."""
    reads, cells, genes = matrix.reads, matrix.obs.index, matrix.var.index
    kept = []
    for axis, names in enumerate((cells, genes)):
        dropped = np.array([is_counter(name) or is_total(name) for name in names], bool)
        if len(names) > 1 and names[-1] == "All":
            last = reads[-1:] if axis == 0 else reads[:, -1:]
            dropped[-1] = np.allclose(reads.sum(axis, dtype=float), 2.0 * last.toarray().ravel())
        if dropped.any():
            note(f"These sums in {Path(matrix.source).name} were left out: {listing(names[dropped])}.")
        kept.append(np.flatnonzero(~dropped))
    if tuple(map(len, kept)) == reads.shape:
        return matrix
    return Matrix(reads[kept[0]][:, kept[1]], matrix.obs.iloc[kept[0]], matrix.var.iloc[kept[1]], matrix.source)


def _mostly(pattern: re.Pattern[str], names: pd.Index) -> bool:
    return sum(bool(pattern.search(name)) for name in names[:200]) > 0.8 * len(names[:200])


def _within(part: Matrix, whole: Matrix) -> bool:
    """Whether no count of `part` is above that of `whole`, in the first cells and then in all."""
    return not any((part.reads[rows] > whole.reads[rows]).nnz for rows in (slice(100), slice(None)))
