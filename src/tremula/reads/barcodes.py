"""Which barcodes are cells: those of a list, or else those too large to be empty droplets."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from tremula.errors import InputError, listing
from tremula.io.tables import read_rows
from tremula.reads import fates
from tremula.reads.hashing import hash_text, table_size
from tremula.reads.records import Batch, uint16
from tremula.stats.kernel import Array, bare_kernel, kernel

_HEADINGS = re.compile(r"(cell[ _.]?)?(barcodes?|id)?|cells|cb|x", re.IGNORECASE)
_DONOR = re.compile(r"(donor|individual)([ _.]?id)?", re.IGNORECASE)
NO_DONOR = ("", "NA", "doublet", "unassigned")
_FIRST_WELL = int.from_bytes(b"-1", "little")


@bare_kernel
def barcode_end(data: Array, start: int, stop: int) -> int:
    """``AAC`` and ``AAC-1`` are one cell, and ``AAC-2`` is another."""
    suffixed = stop - start > 2 and uint16(data, stop - 2) == _FIRST_WELL
    return stop - 2 * suffixed


@bare_kernel
def slot_of(table: Array, cell: int) -> int:
    """The slot that holds a listed cell, or the empty one that would."""
    at = cell & (len(table) - 1)
    while table[at] and table[at] != cell:
        at = (at + 1) & (len(table) - 1)
    return at


@kernel
def numbered(cells: Array) -> tuple[Array, Array]:
    """A table for `slot_of`, and the number of the cell in each slot."""
    table = np.zeros(table_size(len(cells)), np.int64)
    numbers = np.zeros(len(table), np.int32)
    for k, cell in enumerate(cells):
        at = slot_of(table, cell)
        table[at], numbers[at] = cell, k
    return table, numbers


class Cells:
    """The barcodes of one BAM, by their hashes.

    With a list, `table` holds it, and `donors` has the individual of each slot. Without one, `table` is only a
    memory of barcodes that were named lately, which threads may overwrite at no cost but time.
    """

    def __init__(self, listed: dict[str, int] | None) -> None:
        self.listed = listed is not None
        self.names: dict[int, str] = {}
        self.table = np.zeros(2**20 if listed is None else table_size(len(listed)), np.int64)
        self.donors = np.zeros(len(self.table), np.int32)
        for name, donor in (listed or {}).items():
            text = np.frombuffer(bytearray(name.encode()), np.uint8)
            cell = hash_text(text, 0, barcode_end(text, 0, len(text)))
            at = slot_of(self.table, cell)
            self.names[cell], self.table[at], self.donors[at] = name, cell, donor

    def look_up(self, batch: Batch, fate: Array, cells: Array, donor: Array) -> None:
        """Given the hashes of the records' first tags, or 0: apply the list, or else keep the barcodes."""
        if self.listed:
            _apply_list(cells, self.table, self.donors, fate, donor)
            return
        records = _unfamiliar(cells, self.table)
        for cell, at in zip(cells[records].tolist(), batch.tags[records, 0].tolist(), strict=True):
            if cell not in self.names:
                self.names[cell] = batch.text(at + 1)


@bare_kernel
def _apply_list(cells: Array, table: Array, donors: Array, fate: Array, donor: Array) -> None:
    for i in range(len(cells)):
        if cells[i]:
            at = slot_of(table, cells[i])
            if table[at]:
                donor[i] = donors[at]
            else:
                fate[i] = fates.UNLISTED


@kernel
def _unfamiliar(cells: Array, table: Array) -> Array:
    # In a loop this short, the processor waits for many slots at once.
    new = np.zeros(len(cells), np.bool_)
    for i in range(len(cells)):
        at = cells[i] & (len(table) - 1)
        if cells[i] and table[at] != cells[i]:
            new[i], table[at] = True, cells[i]
    return np.flatnonzero(new)


def read_barcodes(path: Path) -> dict[str, str | None]:
    """Each barcode of the first column, with its donor if there is such a column."""
    rows = [[field.strip() for field in row] for row in read_rows(path) if any(row)]
    heading = rows[0] if rows else []
    column = next((k for k, name in enumerate(heading) if _DONOR.fullmatch(name)), None)
    if heading and (column is not None or _HEADINGS.fullmatch(heading[0])):
        rows = rows[1:]
    if not rows:
        raise InputError(f"{path} lists no barcodes. Give one a line.")
    if repeated := [name for name, times in Counter(row[0].removesuffix("-1") for row in rows).items() if times > 1]:
        raise InputError(f"{path} lists {listing(repeated, 3)} more than once. Give each BAM a list of its own.")
    if column is None:
        return dict.fromkeys(row[0] for row in rows)
    column += len(rows[0]) > len(heading)  # R writes a header one field short
    return {row[0]: row[column] if column < len(row) else "" for row in rows}


def smallest_cell(sizes: Array) -> float:
    """A tenth of the 99th percentile of the cells' sizes, as in Cell Ranger 2, with the cells found by iteration.

    Examples
    --------
    >>> smallest_cell(np.array(200 * [1000] + 9000 * [5]))
    100.0
    """
    sizes = np.sort(sizes)[::-1]
    # Starting from the barcodes that hold half of all molecules keeps a few giants from setting the limit.
    cells = int(np.searchsorted(np.cumsum(sizes), sizes.sum() / 2)) + 1
    while (more := int(np.count_nonzero(sizes >= sizes[cells // 100] / 10))) > cells:
        cells = more
    return float(sizes[cells // 100] / 10)
