"""Counts as a list in no order, and the sparse matrices that they make."""

from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from tremula.reads.barcodes import slot_of
from tremula.stats.kernel import Array, bare_kernel, each, kernel

# Entries of one row and column add up. `block` is that of their votes.
ENTRY = np.dtype([(name, np.int32) for name in ("row", "column", "block", "total", "a1", "a2")])


def matrices(entries: Array, shape: tuple[int, int], names: tuple[str, ...], threads: int) -> list[Any]:
    """One matrix for each of some fields."""

    def layer(name: str) -> Any:
        matrix = csr_matrix(_compress(entries["row"], entries["column"], entries[name], *shape), shape)
        matrix.sum_duplicates()
        return matrix

    return each(layer, names, threads=threads)


@bare_kernel
def fill(entries: Array, tallies: Array, slots: Array, rows: Array) -> tuple[int, int, int]:
    """An entry for each `TALLY`, whose cell is among those `numbered`. Also the sums of its last three fields."""
    outvoted = undecided = merged = 0
    for i in range(len(tallies)):
        entry, tally = entries[i], tallies[i]
        entry.row, entry.column, entry.block = rows[slot_of(slots, tally.cell)], tally.column, tally.block
        entry.total, entry.a1, entry.a2 = tally.total * (tally.block == 0), tally.a1, tally.a2
        outvoted, undecided = outvoted + tally.outvoted, undecided + tally.undecided
        merged += tally.merged * (tally.block == 0)
    return outvoted, undecided, merged


@bare_kernel
def add_totals(entries: Array, totals: Array) -> None:
    """Add to the total of each row."""
    for entry in entries:
        totals[entry.row] += entry.total


@bare_kernel
def move_rows(entries: Array, rows: Array) -> int:
    """Renumber the rows. Entries whose new number is not negative move to the front, and are counted."""
    kept = 0
    for entry in entries:
        row = rows[entry.row]
        if row >= 0:
            entries[kept] = entry
            entries[kept].row = row
            kept += 1
    return kept


@kernel
def _compress(rows: Array, columns: Array, values: Array, height: int, width: int) -> tuple[Array, Array, Array]:
    """The arrays of a CSR matrix with sorted rows and no zeros. Two counting sorts are faster than scipy's sort."""
    by_row, by_column = np.zeros(height + 1, np.int64), np.zeros(width + 1, np.int64)
    for i in range(len(values)):
        by_row[rows[i] + 1] += values[i] != 0
        by_column[columns[i] + 1] += values[i] != 0
    edges, places = np.cumsum(by_row), np.cumsum(by_column)
    pairs = np.empty((edges[-1], 2), np.int32)
    for i in range(len(values)):
        if values[i]:
            at = places[columns[i]]
            pairs[at, 0], pairs[at, 1], places[columns[i]] = rows[i], values[i], at + 1
    data, indices, filled = np.empty(len(pairs), np.int32), np.empty(len(pairs), np.int32), edges.copy()
    for column in range(width):
        for i in range(places[column] - by_column[column + 1], places[column]):
            at = filled[pairs[i, 0]]
            data[at], indices[at], filled[pairs[i, 0]] = pairs[i, 1], column, at + 1
    return data, indices, edges
