"""A dense table of counts, read a few lines at a time so that only the counts above zero are ever held."""

import re
from array import array
from collections.abc import Iterator, Sequence
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from tremula.errors import InputError, listing
from tremula.io.layout import heads_index, heads_names, is_total, plain
from tremula.io.limits import check_shape
from tremula.io.matrix import Matrix, named
from tremula.io.scan import scan_rows
from tremula.io.tables import Table, open_table
from tremula.io.values import MISSING, as_annotation, as_counts, is_number, standard_heading
from tremula.notes import note

# Columns of numbers that tools put beside the counts. Alone, the second kind could name samples.
_NOT_CELLS = re.compile(
    r"(gene|transcript|tx|exon|exonic|feature|eff|effective)?(length|width)(\(?bp\)?)?"
    r"|(gene|transcript|tx|chrom|chr)(start|end)(\(?bp\)?)?|(start|end|stop)(position|pos|bp)"
    r"|(entrez|ncbi)(gene)?(id)?|gccontent|unnamed:\d+"
)
_COORDINATES = {"start", "end", "stop", "pos", "position", "strand"}
_ALSO_NAMES = {"cell", "cells"}  # headings of names that a sample may be called too


class _Rows(NamedTuple):
    """Some rows' columns of labels; and the number, columns and values of their counts above zero."""

    labels: Sequence[Sequence[str]]
    sizes: np.ndarray
    columns: np.ndarray
    values: np.ndarray


def read_dense(path: Path, *, fractional: bool = False, missing: bool = False) -> Matrix:
    """Read a table with genes in rows. Columns of text beside the counts become annotations of the genes."""
    with open_table(path) as table:
        labels, cells = _roles(path, table.header, _whole_rows(table))
        check_shape(path, 0, len(cells))
        described: list[tuple[str, list[str]]] = [(table.header[column], []) for column in labels]
        sizes, columns = array("i"), array("i")
        values: array[Any] = array("i")
        for part in _rows(table, labels, cells, fractional, missing):
            texts, lengths, places, counts = _without_totals(part, path)
            if values.typecode == "i" and np.any(counts != np.floor(counts)):
                values = array("d", values)
            for (_, known), further in zip(described, texts, strict=True):
                known += further
            for store, more in ((sizes, lengths), (columns, places), (values, counts)):
                store.frombytes(more.astype(store.typecode, copy=False).tobytes())
            check_shape(path, len(sizes), 0, len(columns))
    ends = np.cumsum([0, *sizes], dtype=np.int32)
    stored = np.frombuffer(values, values.typecode), np.frombuffer(columns, np.int32), ends
    reads = csr_array(stored, (len(sizes), len(cells))).T.tocsr()
    return _matrix(reads, [table.header[i] for i in cells], described, path)


def from_frame(frame: pd.DataFrame, path: Path) -> Matrix:
    """Read R's data frame, whose columns play the same parts as those of a text file."""
    header = list(map(str, frame.columns))
    columns = [column for _, column in frame.items()]
    if not isinstance(frame.index, pd.RangeIndex):
        header, columns = ["", *header], [frame.index.to_series(), *columns]

    def texts(column: pd.Series) -> list[str]:
        return ["NA" if pd.isna(x) else f"{x:.15g}" if isinstance(x, float) else str(x) for x in column]

    sample = [list(row) for row in zip(*(texts(column.iloc[:40]) for column in columns), strict=True)]
    if not sample:
        raise InputError(f"{path} has no rows. Check the step that wrote it.")
    labels, cells = _roles(path, header, sample)
    try:
        reads = csr_array(np.array([columns[i].to_numpy(float, na_value=np.nan) for i in cells]))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} has text among its counts ({error}). Correct it, or remove its column.") from error
    return _matrix(reads, [header[i] for i in cells], [(header[i], texts(columns[i])) for i in labels], path)


def _matrix(reads: csr_array, cells: list[str], labels: list[tuple[str, list[str]]], path: Path) -> Matrix:
    """`labels` are the heading and texts of each column that describes genes, their names first."""
    obs, var = named(cells), named(labels[0][1])
    _check_names(obs.index, var.index, labels[0][0], path)
    for heading, texts in labels[1:]:
        if heading:
            var[standard_heading(heading)] = as_annotation(pd.Series(texts, name=heading)).array
    if len(var.columns):
        note(f"These columns of {path.name} describe genes, and were not taken for cells: {listing(var.columns)}.")
    return Matrix(reads, obs, var, path)


def _check_names(cells: pd.Index, genes: pd.Index, heading: str, path: Path) -> None:
    """Raise where counts would be taken for names."""
    if all(map(is_number, cells)) and not (cells.is_unique and (heads_names(heading) or not heading)):
        raise InputError(
            f"{path} has no header naming the cells: it starts with {listing([heading, *cells], 4)}. "
            "Add one, or if cells are numbered, head the first column 'gene'."
        )
    identified = heads_names(heading) or plain(heading).startswith("entrez") or (genes.is_unique and not heading)
    if not any(genes) or (all(map(is_number, genes)) and not identified):
        raise InputError(
            f"{path} has no column of gene names: its first holds {listing(genes, 4)}. "
            "Add one, or if these are gene IDs, head their column 'gene'."
        )
    if unnamed := np.count_nonzero(genes == ""):
        note(f"{unnamed:,} row(s) of {path.name} have no gene name, and were kept. Is one a sum?", attention=True)


def _whole_rows(table: Table) -> list[list[str]]:
    return [row for row in table.sample if len(row) >= len(table.header)] or [table.fit(table.sample[0])]


def _roles(path: Path, header: list[str], sample: list[list[str]]) -> tuple[list[int], list[int]]:
    """The columns that describe a gene, its name first; and those that hold counts."""

    def holds_text(column: int) -> bool:
        texts = (row[column] for row in sample)
        return not any(re.match(r"[-0-9.,\s]+$", text) or is_number(text) for text in texts) and any(
            row[column] not in MISSING for row in sample
        )

    text = [i for i in range(len(header)) if not sample[0][i].isdecimal() and holds_text(i)]
    located = any(standard_heading(heading) in ("chrom", "scaffold") for heading in header[:20])
    known = [
        i
        for i, heading in enumerate(header)
        if _NOT_CELLS.fullmatch(plain(heading))
        or standard_heading(heading) in ("chrom", "null_ratio")
        or (located and plain(heading) in _COORDINATES)
        or is_total(heading)
    ]
    # The first `numbers` columns may be row numbers: a frame gains one each time it is saved and read again.
    numbers = 0
    while numbers < len(header) and heads_index(header[numbers]) and all(row[numbers].isdigit() for row in sample):
        numbers += 1
    naming = [
        i
        for i, heading in enumerate(header)
        if (heads_names(heading) and (i in text or i == numbers or plain(heading) not in _ALSO_NAMES))
        or (i == numbers and (plain(heading).startswith("entrez") or (i in text and heads_index(heading))))
    ]
    name = 0
    if numbers:
        others = [i for i in text if header[i] and i not in known and plain(header[i]) != "strand"]
        distinct = [i for i in others if 2 * len({row[i] for row in sample}) > len(sample)]
        name = next((i for i in [*naming, *distinct] if i >= numbers), 0)
        if others and not name and not heads_names(header[0]):
            raise InputError(
                f"{path} starts with a column that may hold row numbers or gene IDs, and {header[others[0]]!r} may "
                "hold the names. Head the column of names 'gene'."
            )
    elif 0 not in text and header[0]:
        name = next(iter(naming), 0)
    beside = {name, *text, *known, *naming, *range(min(numbers, name))}
    cells = [i for i in range(len(header)) if i not in beside]
    if not cells:
        raise InputError(
            f"{path} has no column of counts: its first row is {listing(sample[0], 4)}. "
            "It needs a row for each gene and a column for each cell."
        )
    if not all(header[i] for i in cells):
        unnamed = next(i for i in cells if not header[i])
        raise InputError(f"{path} has no heading over column {unnamed + 1}. Name its cell, or remove it.")
    return [name, *sorted(beside - {name})], cells


def _rows(table: Table, labels: list[int], cells: list[int], fractional: bool, missing: bool) -> Iterator[_Rows]:
    """Runs of plain lines, from compiled code; and between them, each of the others from the general parser."""
    layout = ord(table.separator), len(labels), len(cells), fractional, missing
    for block in table.blocks:
        raw, at = block.encode() + b"\n" * (block[-1:] != "\n"), 0
        text, most = np.frombuffer(raw, np.uint8), len(raw) // 2 + 1
        spans, places, values = np.empty((most // len(cells) + 1, 3), int), np.empty(most, np.int32), np.empty(most)
        while at < len(raw):
            n, at = scan_rows(text, at, *layout, spans, places, values) if cells[0] == len(labels) else (0, at)
            if n:
                starts, stops, ends = spans[:n].T.tolist()
                leading = (raw[start:stop].decode() for start, stop in zip(starts, stops, strict=True))
                texts, found = list(zip(*table.split_each(leading), strict=False)), slice(ends[-1])
                yield _Rows([texts[i] for i in labels], np.diff(ends, prepend=0), places[found], values[found])
            start, at = at, len(raw) if table.is_sheet else raw.find(b"\n", at) + 1 or len(raw)
            for line in table.lines_in([raw[start:at].decode()]):
                yield _general_row(table, table.fit(table.split(line)), labels, cells, fractional, missing)


def _general_row(
    table: Table, fields: list[str], labels: list[int], cells: list[int], fractional: bool, missing: bool
) -> _Rows:
    def place(i: int) -> str:
        return f"{table.path}, gene {fields[labels[0]]!r}, cell {table.header[cells[i]]!r}"

    counts = as_counts([fields[i] for i in cells], place, fractional=fractional, missing=missing)
    places = np.flatnonzero(counts)
    return _Rows([[fields[i]] for i in labels], np.array([len(places)]), places, counts[places])


def _without_totals(rows: _Rows, path: Path) -> _Rows:
    kept = [not is_total(name) for name in rows.labels[0]]
    if all(kept):
        return rows
    note(f"The row {rows.labels[0][kept.index(False)]!r} of {path.name} was left out.")
    entries = np.repeat(kept, rows.sizes)
    labels = [list(compress(texts, kept)) for texts in rows.labels]
    return _Rows(labels, rows.sizes[kept], rows.columns[entries], rows.values[entries])
