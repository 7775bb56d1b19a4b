"""STARsolo and Cell Ranger on a combined genome: each gene has a row for each allele."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_array

from tremula.counts import ALLELES
from tremula.errors import InputError, listing
from tremula.io.layout import plain
from tremula.io.matrix import Matrix, named, pair_up
from tremula.io.matrix_market import read_matrix_market
from tremula.io.names import locate
from tremula.io.tables import read_rows
from tremula.io.tools.files import file_in
from tremula.notes import note

_CALLED = ("filtered", "filtered_feature_bc_matrix", "sample_filtered_feature_bc_matrix")
_MOST_CALLED = 200_000  # more barcodes than one library yields cells


def read_starsolo(
    folder: str | Path, *, alleles: tuple[str, str] = ALLELES, barcodes: str | Path | None = None
) -> AnnData:
    """Read the matrix that STARsolo or Cell Ranger made on a genome that holds both haplotypes.

    A gene that has a row for only one allele is counted in ``X`` alone, so that it never looks monoallelic.

    Parameters
    ----------
    folder
        The folder with ``matrix.mtx``, or the one above ``filtered``.
    alleles
        What marks each allele's gene IDs, as a prefix or a suffix: ``("B6", "CAST")`` for ``Xist_B6`` or ``CAST_Xist``.
    barcodes
        A list of the cells to keep, for an unfiltered matrix.

    Examples
    --------
    >>> folder = getfixture("tmp_path")
    >>> _ = (folder / "matrix.mtx").write_text("%%MatrixMarket matrix coordinate integer general\\n2 1 1\\n2 1 4\\n")
    >>> _ = (folder / "features.tsv").write_text("G1_B6\\tXist_B6\\nG1_CAST\\tXist_CAST\\n")
    >>> _ = (folder / "barcodes.tsv").write_text("AAAC\\n")
    >>> read_starsolo(folder, alleles=("B6", "CAST")).var["symbol"].to_dict()
    {'G1': 'Xist'}
    """
    folder = next((Path(folder, name) for name in _CALLED if Path(folder, name).is_dir()), Path(folder))
    matrix = read_matrix_market(file_in(folder, "matrix.mtx")).checked()
    cells = _cells(matrix, folder, barcodes)
    reads, features = matrix.reads[cells] if len(cells) < len(matrix.obs) else matrix.reads, matrix.var
    expression = np.array([plain(kind) == "geneexpression" for kind in features.get("feature_type", ())], bool)
    rows = np.flatnonzero(expression) if expression.any() else np.arange(len(features))
    if other := len(features) - len(rows):
        note(f"{other:,} features that are not gene expression were left out.")
    names, allele = _split(features.index[rows], alleles)
    genes, distinct = pd.factorize(names)
    copies = [np.bincount(genes[allele == k], minlength=len(distinct)) for k in (0, 1)]
    paired = (copies[0] > 0) & (copies[1] > 0)
    if not paired.any():
        raise InputError(
            f"{folder} has no gene with a row marked {alleles[0]!r} and one marked {alleles[1]!r}: its IDs are "
            f"{listing(features.index[[0, -1]])}. Give the two prefixes or suffixes with --alleles. "
            "Counts on an ordinary genome do not tell the alleles apart."
        )
    if (repeated := np.maximum(*copies) > 1).any():
        raise InputError(f"{folder} has several rows for one allele of {listing(distinct[repeated], 3)}. Rename them.")
    if not paired.all():
        note(
            f"{(~paired).sum():,} genes, such as {distinct[~paired][0]!r}, lack a row for one allele or both. "
            "They are counted in X, but for neither allele."
        )
    var = named(distinct)
    if "symbol" in features:
        var["symbol"] = _split(features["symbol"].iloc[rows[np.unique(genes, return_index=True)[1]]], alleles)[0]

    def by_gene(keep: np.ndarray) -> Matrix:
        summing = csr_array((np.ones(keep.sum(), np.int32), (rows[keep], genes[keep])), (len(features), len(var)))
        (summed := reads @ summing).sort_indices()
        return Matrix(summed, matrix.obs.iloc[cells], var, matrix.source)

    a1, a2 = (by_gene((allele == k) & paired[genes]) for k in (0, 1))
    everything = a1.reads + a2.reads
    if (unassigned := (allele < 0) | ~paired[genes]).any():
        everything += by_gene(unassigned).reads
    labels = tuple(label.strip("_-.|:") for label in alleles)
    return pair_up(a1, a2, total=everything, alleles=labels, molecules="umis", command="tremula.io.read_starsolo")


def _split(names: pd.Index, alleles: tuple[str, str]) -> tuple[np.ndarray, np.ndarray]:
    """Each name without its mark, and the allele that the mark stands for, or -1."""
    marks = [label.strip("_-.|:") for label in alleles]
    either = "|".join(map(re.escape, sorted(marks, key=len, reverse=True)))
    patterns = [
        re.compile(rf"(?P<gene>.+?)[-_.|:]+(?P<mark>{either})"),
        re.compile(rf"(?P<mark>{either})[-_.|:]+(?P<gene>.+)"),
    ]
    found = max(([pattern.fullmatch(name) for name in names] for pattern in patterns), key=lambda m: sum(map(bool, m)))
    genes = [match["gene"] if match else name for match, name in zip(found, names, strict=True)]
    return np.array(genes, object), np.array([marks.index(match["mark"]) if match else -1 for match in found], int)


def _cells(matrix: Matrix, folder: Path, barcodes: str | Path | None) -> np.ndarray:
    """The barcodes to keep: those listed, or else all that have a count."""
    if barcodes:
        listed = list(dict.fromkeys(row[0] for row in read_rows(barcodes)))
        places = locate(listed, matrix.obs.index.unique(), "cell")
        if places.max() < 0:
            raise InputError(f"{barcodes} names none of the barcodes, which are {listing(matrix.obs.index, 3)}.")
        if absent := np.count_nonzero(places < 0):
            note(f"{absent:,} names in {Path(barcodes).name} are not among the barcodes.")
        return np.flatnonzero(matrix.obs.index.isin(matrix.obs.index.unique()[places[places >= 0]]))
    cells = np.flatnonzero(matrix.reads.sum(axis=1))
    if empty := len(matrix.obs) - len(cells):
        note(f"{empty:,} barcodes with no counts were left out.")
    if folder.resolve().name.startswith("raw") or len(matrix.obs) > _MOST_CALLED:
        note(
            f"{folder} is not filtered, so most of its {len(cells):,} barcodes are probably empty droplets. "
            "Import the filtered matrix, or list the cells with --barcodes.",
            attention=True,
        )
    return cells
