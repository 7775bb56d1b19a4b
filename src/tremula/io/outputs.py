"""Outputs that appear whole or not at all, and replace only what tremula wrote."""

import json
import os
import re
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from tremula.errors import InputError

RECORD = "run.json"
SCRATCH = ".tremula-"  # starts the name of a folder of unfinished work
_FORMULA = re.compile(
    r"""\s*(?:
        =.                                              # whatever follows an equals sign
      | [-+@].*(?:\w\(|\|.*!)                           # a call of a function, or of another program
      | [-+@][-+(\s]*(?:OPERAND)(?:[)\s]*[-+*/^&:][-+(\s]*(?:OPERAND))+[)\s]*$    # arithmetic
    )""".replace("OPERAND", r"[\d.]+|\$?[A-Za-z]{1,3}\$?\d+"),  # a number, or a cell of the sheet
    re.VERBOSE | re.DOTALL,
)


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a place to write a file or folder, which takes the place of `path` once the block succeeds."""
    with _scratch(path.parent) as (drafts, replaced):
        yield drafts / path.name
        path.parent.mkdir(parents=True, exist_ok=True)
        aside = [(path, replaced / path.name)] if path.is_dir() else []
        _move([*aside, (drafts / path.name, path)])


@contextmanager
def result_folder(
    out: Path, record: Callable[[], dict[str, Any]], inputs: Iterable[Path] = (), *, command: str
) -> Iterator[Path]:
    """Yield a folder to fill. Its files then replace those that the last run left in `out`, and no others.

    `record` is asked for the contents of ``run.json`` once the block has ended. A folder that another
    `command` wrote is refused.
    """
    with _scratch(out) as (drafts, replaced):
        yield drafts
        files = {path.name: _checksum(path) for path in sorted(drafts.iterdir())}
        text = json.dumps(
            {"program": "tremula", **record(), "written_by": command, "files": files}, indent=2, default=str
        )
        (drafts / RECORD).write_text(text + "\n", "utf-8")
        earlier = check_folder(out, files, inputs, command=command)
        out.mkdir(parents=True, exist_ok=True)
        # In this order, even a killed process leaves files of one run only, with the record that lists them.
        leaving = [(out / name, replaced / name) for name in earlier]
        _move([*leaving, *((drafts / name, out / name) for name in [RECORD, *files])])


def check_folder(out: Path, names: Collection[str], inputs: Iterable[Path] = (), *, command: str) -> list[str]:
    """Raise unless files of these names can go into `out` with no loss. Return the last run's files there."""
    _nearest_folder(out)
    written = _recorded_files(out, command)
    earlier = [name for name in written if os.path.lexists(out / name)]
    sources = {path.resolve() for path in inputs}
    for path in [out, *(out / name for name in [*earlier, *names])]:
        if path.resolve() in sources:
            raise InputError(f"{path} is an input of this run, and the results would replace it. Choose another --out.")
    for name in names:
        if name not in written and os.path.lexists(out / name):
            raise InputError(
                f"{out / name} is not from an earlier run in this folder. Move it, or choose another --out."
            )
    for name in earlier:
        if not (out / name).is_file() or _checksum(out / name) != written[name]:
            raise InputError(f"{out / name} has changed since tremula wrote it. Move it, or choose another --out.")
    return [*earlier, RECORD] if (out / RECORD).exists() else earlier


def _recorded_files(out: Path, command: str) -> dict[str, str]:
    """The checksum of each file that the last run wrote into `out`."""
    if not os.path.lexists(out / RECORD):
        return {}
    try:
        record = json.loads((out / RECORD).read_bytes())
    except (OSError, ValueError):
        record = None
    match record:
        case {"program": "tremula", "files": dict(files)}:
            if (record.get("written_by") or "genome") != command:  # a reference of format 1 may name none
                raise InputError(f"{out} holds the results of another command. Choose another --out.")
            return {name: checksum for name, checksum in files.items() if name == Path(name).name}
    raise InputError(f"{out / RECORD} is not the record of a tremula run. Move it, or choose another --out.")


def _checksum(path: Path) -> str:
    crc = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            crc = zlib.crc32(block, crc)
    return f"crc32:{crc:08x}"


def _nearest_folder(folder: Path) -> Path:
    """`folder` if it exists, or else the folder in which it would have to be made."""
    home = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not home.is_dir():
        raise InputError(f"{home} is a file, where a folder is needed. Choose another --out.")
    if not os.access(home, os.W_OK):
        raise InputError(f"You may not write in {home}. Choose another --out.")
    return home


@contextmanager
def _scratch(folder: Path) -> Iterator[tuple[Path, Path]]:
    """Temporary folders for new and for replaced files, on the file system of `folder`, which is not made yet."""
    with TemporaryDirectory(prefix=SCRATCH, dir=_nearest_folder(folder)) as scratch:
        drafts, replaced = Path(scratch, "drafts"), Path(scratch, "replaced")
        drafts.mkdir()
        replaced.mkdir()
        yield drafts, replaced


def _move(moves: Iterable[tuple[Path, Path]]) -> None:
    """Make every move, or none."""
    with ExitStack() as undo:
        for source, target in moves:
            source.replace(target)
            undo.callback(target.replace, source)
        undo.pop_all()


def as_text(name: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula.

    Examples
    --------
    >>> [as_text(name) for name in ("=1+1", "@SUM(A1)", "-Dox", "+/-")]
    ["'=1+1", "'@SUM(A1)", '-Dox', '+/-']
    """
    return "'" + name if _FORMULA.match(name) else name


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write tab-separated text. Estimates get seven digits, p-values their full range, and names `as_text`."""
    columns = pa.table([_column(table[name]) for name in table], [as_text(name) for name in table])
    try:
        options = pyarrow.csv.WriteOptions(delimiter="\t", quoting_style="none", quoting_header="none")
        pyarrow.csv.write_csv(columns, path, options)
    except pa.ArrowInvalid:  # some name holds a tab, a quote or a line break
        pyarrow.csv.write_csv(columns, path, pyarrow.csv.WriteOptions(delimiter="\t"))


def _column(values: pd.Series) -> Any:
    if values.dtype.kind == "f" and not values.name.endswith(("pvalue", "fdr")):
        values = values.astype(np.float32)
    if values.dtype.kind != "O":
        return pa.array(values)
    codes, distinct = pd.factorize(values)
    names = [as_text(name) for name in pa.array(np.asarray(distinct, object)).cast(pa.string()).to_pylist()]
    return pa.DictionaryArray.from_arrays(
        pa.array(codes.astype(np.int32), mask=codes < 0), pa.array(names, pa.string())
    )
