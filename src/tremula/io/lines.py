"""Any file that holds a table, as lines of delimited text."""

import csv
import gzip
import io
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO

from tremula.errors import InputError, listing
from tremula.io.limits import LIMITS, check_size
from tremula.notes import note
from tremula.progress import progress

SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
R_DATA = (".rds", ".rda", ".rdata")
_BLOCK = 2**18  # characters


def suffix_of(path: Path) -> str:
    """The extension that tells a file's format, whether or not it is gzipped."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def check_file(path: Path) -> None:
    """Raise unless `path` is there to be read."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the name and the folder.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file in it: {listing(sorted(p.name for p in path.iterdir()))}.")


@contextmanager
def unpacked(path: Path) -> Iterator[tuple[Any, BinaryIO]]:
    """Yield a file's content as a stream of bytes, and the file itself."""
    check_file(path)
    try:
        with path.open("rb", buffering=2**20) as file:
            yield gzip.GzipFile(fileobj=file) if path.suffix.lower() == ".gz" else file, file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is not a complete gzip file ({error}). Copy or make it again.") from error


def lines_of(path: Path) -> Generator[str]:
    """Yield the lines of a text file; or the rows of a spreadsheet or an R table, separated by tabs."""
    with closing(blocks_of(path)) as blocks:
        for block in blocks:
            yield from lines_in(block, suffix_of(path) in SPREADSHEETS)


def blocks_of(path: Path) -> Generator[str]:
    """Yield the text of `lines_of`, many whole lines at a time; that of a spreadsheet, a row at a time."""
    if suffix_of(path) in SPREADSHEETS:
        yield from _sheet_lines(path)
    elif suffix_of(path) in R_DATA:
        from tremula.io.r_data import r_text

        yield r_text(path)
    else:
        yield from _text_blocks(path)


def lines_in(block: str, of_sheet: bool) -> list[str]:
    """The lines of a block. A spreadsheet's row is one line, even if a field of it holds line breaks."""
    return [block] if of_sheet else [line + "\n" for line in block.removesuffix("\n").split("\n")]


def _text_blocks(path: Path) -> Iterator[str]:
    longest = LIMITS["characters in one line"]
    with unpacked(path) as (content, file), progress(f"Reading {path.name}", path.stat().st_size) as reached:
        try:
            with io.TextIOWrapper(content, encoding="utf-8-sig") as text:
                while block := text.read(min(_BLOCK, longest)):
                    block += text.readline(longest + 1)
                    check_size(path, "characters in one line", len(block) - block.rfind("\n", 0, -1) - 1)
                    reached(file.tell() if file.seekable() else 0)
                    yield block
        except UnicodeDecodeError as error:
            raise InputError(
                f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or .xlsx; if it is compressed, end its name in .gz."
            ) from error


def _sheet_lines(path: Path) -> Iterator[str]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    with unpacked(path) as (content, _):
        check_size(path, "bytes of spreadsheet", path.stat().st_size)
        try:
            book = CalamineWorkbook.from_filelike(content)
            names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            filled = [
                sheet for name in names if (sheet := book.get_sheet_by_name(name, load_merged_cells=False)).height
            ]
        except CalamineError as error:
            raise InputError(f"{path} cannot be read as a spreadsheet ({error}). Save it again as .xlsx.") from error
    if not filled:
        return
    sheet = max(filled, key=lambda sheet: sheet.height)
    if len(filled) > 1:
        if sum(other.height > sheet.height / 2 for other in filled) > 1:
            raise InputError(
                f"{path} has several sheets that could be the table: {listing(other.name for other in filled)}. "
                "Save the one to read in a file of its own."
            )
        note(f"{path.name} has several sheets; {sheet.name!r}, the longest, was read.", attention=True)
    for row in sheet.iter_rows():
        csv.writer(line := io.StringIO(), delimiter="\t").writerow(map(_as_shown, row))
        yield line.getvalue()


def _as_shown(value: object) -> object:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value.isoformat() if isinstance(value, datetime) else value
