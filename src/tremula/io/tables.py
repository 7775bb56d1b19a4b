"""The one reader of tables: counts, annotations, gene lists and other tools' output all come through it."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain, filterfalse, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tremula.errors import InputError, listing
from tremula.io.layout import commonest, find_header, heads_names, is_total, plain, separator_of
from tremula.io.limits import check_size
from tremula.io.lines import R_DATA, SPREADSHEETS, blocks_of, lines_in, suffix_of
from tremula.io.plain_rows import as_categories, encoded, plain_columns
from tremula.io.values import is_number
from tremula.notes import note

_HEAD_LINES = 40
_BATCH_FIELDS = 2**16
_BATCH_CHARACTERS = 2**24
# Blank rows, a VCF's preamble, code fences, and the line that tells Excel the separator.
_NO_DATA = re.compile(r'[\s,;"]*$|##|```|"?sep=')


class Table:
    """A table that is being read, once, from top to bottom.

    Attributes
    ----------
    header
        The heading of each column. It is empty above R's row names.
    sample
        The first rows below the header.
    blocks
        All text below the header, in pieces of whole lines.
    """

    def __init__(
        self,
        path: Path,
        blocks: Iterable[str],
        columns: Sequence[str] = (),
        headed: bool = True,
        separator: Callable[[Sequence[str]], str] = separator_of,
    ) -> None:
        self.path, self.is_sheet, rest = path, suffix_of(path) in SPREADSHEETS, iter(blocks)
        lines: list[str] = []
        while len(lines) < _HEAD_LINES and (block := next(rest, None)) is not None:
            lines += self.lines_in([block])
        head = lines[:_HEAD_LINES]
        if not head:
            raise InputError(f"{path} is empty. Check the step that wrote it.")
        self.separator = "\t" if suffix_of(path) in SPREADSHEETS + R_DATA else separator(head)
        rows = [self.split(line) for line in head]
        self.header: list[str] = []
        self._margin = 0
        start = self._read_header(rows, columns) if headed else 0
        self.sample = rows[start:]
        self.blocks: Iterator[str] = chain(lines[start:] if self.is_sheet else ["".join(lines[start:])], rest)

    def lines_in(self, blocks: Iterable[str]) -> Iterator[str]:
        """The lines that hold data."""
        return filterfalse(_NO_DATA.match, chain.from_iterable(lines_in(block, self.is_sheet) for block in blocks))

    def _read_header(self, rows: list[list[str]], columns: Sequence[str]) -> int:
        width = commonest([len(row) for row in rows])
        wanted = set(map(plain, columns))
        naming = [len(wanted.intersection(map(plain, row))) for row in rows] if wanted else [0]
        at = int(np.argmax(naming)) if any(naming) else find_header(rows, width)
        if at:
            note(f"The {at} line(s) above the header of {self.path.name} were skipped, from {rows[0][0][:40]!r} on.")
        self.header, below = rows[at], rows[at + 1 :]
        if not below:
            raise InputError(f"{self.path} has a header but no rows. Check the step that wrote it.")
        if commonest([len(row) for row in below]) == len(self.header) + 1:
            if any(row[-1] for row in below) or not self.header[-1]:  # R writes no heading over the row names
                self.header.insert(0, "")
            elif self.header[0] and not heads_names(self.header[0]):
                raise InputError(
                    f"{self.path} has a header one field short, and an empty last column, so either could be the "
                    "column without a heading. Give every column a heading."
                )
        if self.is_sheet:  # fields cannot slip there, so what has no heading is a remark
            self._margin = len(self.header)
        while not self.header[-1] and not any(any(row[len(self.header) - 1 :]) for row in below):
            self.header.pop()
        return at + 1

    def _parse(self, lines: Iterable[str], strict: bool) -> Iterator[list[str]]:
        if self.separator == " ":
            lines = (line.strip() for line in lines)
        try:
            yield from csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=strict)
        except csv.Error as error:
            raise InputError(f'{self.path} has a stray or unclosed quote, " ({error}). Remove it.') from error

    def split(self, line: str) -> list[str]:
        """The fields of one line, without quotes or surrounding spaces."""
        return next(self.split_each([line]))

    def split_each(self, lines: Iterable[str], strict: bool = False) -> Iterator[list[str]]:
        """The same for many lines, of which a quoted field may span several."""
        return (list(map(str.strip, row)) for row in self._parse(lines, strict))

    def rows(self) -> Iterator[list[str]]:
        """The fields of each row, however many. A quoted field may span lines."""
        return self.split_each(self.lines_in(self.blocks), strict=True)

    def fit(self, row: list[str]) -> list[str]:
        """A row with one field for each heading."""
        width = len(self.header)
        if len(row) < width or "".join(row[max(width, self._margin) :]).strip():
            raise InputError(
                f"{self.path}: the row that starts with {listing(row[:3])} has {len(row):,} fields, but the header "
                f"has {width:,}. Is the file cut short, or does a field hold a line break or {self.separator!r}?"
            )
        return row[:width]

    def position(self, name: str) -> int:
        """Where the column `name` is, in whatever letter case."""
        found = [i for i, heading in enumerate(self.header) if heading == name]
        found = found or [i for i, heading in enumerate(self.header) if plain(heading) == plain(name)]
        if len(found) != 1:
            raise InputError(
                f"{self.path} has {'several columns' if found else 'no column'} {name!r}. "
                f"Its columns are {listing(self.header, 20)}."
            )
        return found[0]

    def frame(self, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """The rows as categories of text: all columns, or `columns` under the names given."""
        names = self.header if columns is None else list(dict.fromkeys(columns))
        places = range(len(names)) if columns is None else [self.position(name) for name in names]
        parts, size, last = [], 0, [""]
        for count, part, last in self._columns(places):  # noqa: B007
            check_size(self.path, "rows", size := size + count)
            parts.append(part)
        data = [as_categories(column) for column in zip(*parts, strict=True)]
        unlabelled = all(is_total(text) or is_number(text) or not text.strip(" -") for text in last)
        if size > 1 and is_total(last[0]) and unlabelled and (not all(last) or np.sum(data[0] == data[0][-1]) == 1):
            note(f"The last row of {self.path.name}, {last[0]!r}, was left out.")
            data = [column[:-1].remove_unused_categories() for column in data]
        return pd.DataFrame(dict(enumerate(data))).set_axis(names, axis=1)

    def _columns(self, places: Sequence[int]) -> Iterator[tuple[int, list[Any], list[str]]]:
        """For one batch of rows after another: their number, their columns at `places`, and the last row."""
        width = len(self.header)
        for blocks in self._batches():
            text = "".join(blocks)
            if found := plain_columns(text, self.separator, places, width, max(width, len(self.sample[0]))):
                text = text.rstrip("\r\n")
                yield len(found[0]), found, self.fit(self.split(text[text.rfind("\n") + 1 :]))
                continue
            rows = self._parse(self.lines_in(blocks), strict=True)
            while batch := list(islice(rows, 1 + _BATCH_FIELDS // width)):
                if set(map(len, batch)) != {width}:
                    batch = list(map(self.fit, batch))
                fields = np.array(batch, object)
                yield len(batch), [encoded(fields[:, place]) for place in places], batch[-1]

    def _batches(self) -> Iterator[list[str]]:
        """Runs of blocks, which do not end within quotes."""
        blocks, size, quotes = [], 0, 0
        for block in self.blocks:
            blocks.append(block)
            size, quotes = size + len(block), quotes + ('"' in block and block.count('"'))
            if size >= _BATCH_CHARACTERS and quotes % 2 == 0:
                yield blocks
                blocks, size = [], 0
        yield blocks


@contextmanager
def open_table(path: str | Path, columns: Sequence[str] = (), *, headed: bool = True) -> Iterator[Table]:
    """Open delimited text, a spreadsheet or an R data frame. `columns` are headings that mark the header."""
    with closing(blocks_of(Path(path))) as blocks:
        yield Table(Path(path), blocks, columns, headed)


def read_frame(path: str | Path, columns: Sequence[str] | None = None) -> pd.DataFrame:
    """A whole table as categories of text; see `Table.frame`."""
    with open_table(path, columns or ()) as table:
        return table.frame(columns)


def read_rows(path: str | Path) -> list[list[str]]:
    """Every row of a table that may have no header."""
    with open_table(path, headed=False) as table:
        return list(table.rows())
