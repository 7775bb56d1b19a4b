"""Tables with one row for each cell and gene."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from pandas.api.types import union_categoricals
from scipy.sparse import csr_array

from tremula.counts import ALLELES, Molecules
from tremula.errors import InputError, listing
from tremula.io.layout import is_counter, plain
from tremula.io.matrix import Matrix, named, pair_up
from tremula.io.names import first_rows, joined
from tremula.io.tables import open_table, read_frame
from tremula.io.values import as_annotation, as_counts, note_lookalikes, standard_heading
from tremula.notes import note


def read_long(
    path: str | Path,
    *,
    cell: str | Sequence[str],
    gene: str | Sequence[str],
    a1: str,
    a2: str | None = None,
    total: str | None = None,
    sample: str | None = None,
    alleles: tuple[str, str] = ALLELES,
    fractional: bool = False,
    molecules: Molecules = "unknown",
    phased: bool | None = None,
) -> AnnData:
    """Read a table with one row for each cell and gene or SNP.

    Other columns are kept as annotations if they have one value for each cell, or for each gene.

    Parameters
    ----------
    cell, gene
        The columns that name them. Several are joined, as ``individual_time`` or ``chrom:pos``.
    a1, a2, total
        The columns of counts: `a1`, and either `a2` or their sum, `total`.
    sample
        The column that names replicates; by default, one called ``sample``. It begins the names of cells if
        samples share barcodes.
    alleles, fractional, molecules
        As for `read_tables`.
    phased
        Whether a1 is the same haplotype in every gene and sample. By default it is, unless its column is
        called ``ref...`` or ``alt...`` or is always the larger count, or the table gives alleles as bases.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "long.csv"
    >>> _ = path.write_text("cell,gene,b6,cast\\nc1,Xist,3,1\\nc2,Peg3,0,2\\n")
    >>> read_long(path, cell="cell", gene="gene", a1="b6", a2="cast").layers["a2"].toarray()
    array([[1, 0],
           [0, 2]], dtype=int32)
    """
    other = a2 or total
    if other is None or (a2 and total):
        raise InputError("With --a1, give either --a2 (the other allele) or --total (both alleles together).")
    cell, gene = ([names] if isinstance(names, str) else list(names) for names in (cell, gene))
    wanted = [*cell, *gene, a1, other, *([sample] if sample else [])]
    with open_table(path, wanted) as table:
        if not sample and "sample" in set(map(plain, table.header)) - set(map(plain, wanted)):
            wanted.append(sample := "sample")
        given = {table.position(name): name for name in wanted}
        if table.position(a1) == table.position(other):
            raise InputError(f"The column {a1!r} is given for both counts. The second must be another column.")
        frame = table.frame().set_axis([given.get(i, name) for i, name in enumerate(table.header)], axis=1)
    frame = frame.loc[:, ~frame.columns.duplicated() & (frame.columns != "")]
    if counters := list(filter(is_counter, frame[gene[0]].cat.categories)):
        note(f"These sums in {Path(path).name} were left out: {listing(counters)}.")
        frame = frame[~frame[gene[0]].isin(counters)].reset_index(drop=True)
        frame = frame.apply(lambda column: column.cat.remove_unused_categories())
    if sample and sample not in cell and not _constant(frame[sample], joined(frame[cell], "_")):
        cell = [sample, *cell]
    cells, genes = names_of(frame, cell, "_", path), names_of(frame, gene, ":", path)
    for column in (a1, other):
        frame[column] = _column_counts(frame[column], path, fractional)
    first, second = pivot(frame, cells, genes, (a1, other), path)
    if total:
        second = second.minus(first, "If that is the other allele, give it as --a2.")
    if phased is None:
        always_larger = len(frame) >= 100 and not (second.reads > first.reads).nnz
        bases = any(plain(name).startswith(("ref", "alt", "allele")) and _holds_bases(frame[name]) for name in frame)
        phased = not (plain(a1).startswith(("ref", "alt")) or bases or always_larger)
    counts = pair_up(
        first,
        second,
        alleles=alleles,
        molecules=molecules,
        phased_across_features=phased,
        phased_across_samples=phased,
        command="tremula.io.read_long",
    )
    if sample:
        counts.obs["sample"] = _first_values(frame[sample].rename("sample"), cells)
    used = [a1, other, *(names[0] for names in (cell, gene) if len(names) == 1), *([sample] if sample else [])]
    _annotate(counts, frame.drop(columns=used), cells, genes, Path(path))
    return counts


def names_of(frame: pd.DataFrame, columns: Sequence[str], separator: str, path: str | Path) -> pd.Categorical:
    """Each row's cell or gene, from columns that must not be empty."""
    for column in columns:
        if (empty := frame[column] == "").any():
            row = frame[empty].iloc[0]
            raise InputError(f"{path} has a row with no {column}: {listing(row, 6)}. Fill it in, or remove the row.")
        note_lookalikes(frame[column].cat.categories, f"The column {column!r} of {Path(path).name}")
    names = joined(frame[list(dict.fromkeys(columns))], separator)
    for column in columns[:-1]:
        if not _constant(frame[column], names):
            codes = frame[column].cat.codes.to_numpy()
            clash = names[int(np.argmax(codes != codes[first_rows(names.codes)][names.codes]))]
            raise InputError(
                f"{path} has different values of {listing(columns)} that all join into the name {clash!r}. "
                f"Replace the {separator!r} in one of these columns."
            )
    return names


def read_stack(
    paths: Sequence[Path], labels: Sequence[str], counts: Sequence[str], *, fractional: bool = False
) -> tuple[pd.DataFrame, str]:
    """Several tables as one, with each row's ``file`` by number; and what to call them in a message."""
    frames = []
    for path in paths:
        frames.append(frame := read_frame(path, [*labels, *counts]))
        for column in counts:
            frame[column] = _column_counts(frame[column], path, fractional)
    stack = pd.DataFrame(
        {name: union_categoricals([frame[name] for frame in frames]) for name in labels}
        | {name: np.concatenate([frame[name] for frame in frames]) for name in counts}
        | {"file": np.repeat(np.arange(len(frames)), [len(frame) for frame in frames])}
    )
    return stack, str(paths[0]) if len(paths) == 1 else f"{paths[0]} or one of the other tables"


def _column_counts(column: pd.Series, path: str | Path, fractional: bool) -> np.ndarray:
    codes = column.cat.codes.to_numpy()

    def place(category: int) -> str:
        return f"{path}, column {column.name!r}, row {np.argmax(codes == category) + 1:,} below the header"

    return np.asarray(as_counts(list(column.cat.categories), place, fractional=fractional)[codes])


def pivot(
    frame: pd.DataFrame,
    cells: pd.Categorical,
    genes: pd.Categorical,
    columns: Sequence[str],
    path: str | Path,
) -> list[Matrix]:
    """A matrix for each column of counts. Rows are never added up: a read that covers two SNPs would count twice."""
    obs, var = named(cells.categories), named(genes.categories)
    matrices = []
    for column in columns:
        reads = csr_array((frame[column].to_numpy(), (cells.codes, genes.codes)), (len(obs), len(var)))
        if reads.nnz < len(frame):  # zeros stay stored, so only repeats make it fewer
            row = int(pd.DataFrame({0: cells.codes, 1: genes.codes}).duplicated().argmax())
            raise InputError(
                f"{path} has several rows for {genes[row]!r} in {cells[row]!r}. Adding them up could count a read "
                "twice. Name the columns that tell them apart, such as the SNP or the sample, or remove the repeats."
            )
        matrices.append(Matrix(reads, obs, var, f"{path} ({column})").checked(fractional=True))
    return matrices


def _holds_bases(column: pd.Series) -> bool:
    return bool(column.dtype == "category" and column.isin(list("ACGT")).mean() > 0.5)


def _constant(column: pd.Series, names: pd.Categorical) -> bool:
    codes = column.cat.codes.to_numpy()
    return np.array_equal(codes, codes[first_rows(names.codes)][names.codes])


def _first_values(column: pd.Series, names: pd.Categorical) -> pd.api.extensions.ExtensionArray:
    return as_annotation(column.iloc[first_rows(names.codes)]).array


def _annotate(counts: AnnData, frame: pd.DataFrame, cells: pd.Categorical, genes: pd.Categorical, path: Path) -> None:
    varying = []
    for heading, column in frame.items():
        name = standard_heading(heading)
        sides = [(counts.obs, cells), (counts.var, genes)]
        for target, names in reversed(sides) if name in ("chrom", "symbol") else sides:
            if _constant(column, names):
                target[f"{heading}_2" if name in target else name] = _first_values(column, names)
                break
        else:
            varying.append(heading)
    if varying:
        note(f"These columns of {path.name} describe neither a cell nor a gene, and were not kept: {listing(varying)}.")
    if "chrom" not in counts.var:
        chrom = counts.var_names.str.extract(r"^([^:]+):[0-9]+(?::|$)", expand=False)
        if chrom.notna().all():
            counts.var["chrom"] = pd.Categorical(chrom)
