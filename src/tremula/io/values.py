"""What the text in a table's fields stands for: a count, a measurement, a label or nothing."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from itertools import filterfalse

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from natsort import natsorted

from tremula.counts import MOST_READS
from tremula.errors import InputError
from tremula.io.layout import plain
from tremula.notes import note

MISSING = ("", "NA", "NaN", "N/A", "n/a", "#N/A")
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}([.,\s'][0-9]{3})+")
_USUAL = {False: r"^[0-9]{1,9}$", True: r"^[0-9]{1,9}(\.[0-9]*[1-9][0-9]*)?$"}  # counts, without and with fractions
_PADDED = re.compile(r"\+|-?0[0-9]")
_MOST_GROUPS = 2000  # a column with more labels than this holds names, whose order does not matter
_MOST_LABELS = 50  # a column with more distinct decimals than this holds measurements

# The columns that analyses look for, by the headings that tables give them.
_STANDARD = {
    **dict.fromkeys(("chrom", "chr", "chromosome", "chromosomename", "seqname", "seqnames", "contig"), "chrom"),
    **dict.fromkeys(("symbol", "genesymbol", "genename", "externalgenename"), "symbol"),
    "sample": "sample",
    "sex": "sex",
    "nullratio": "null_ratio",
}


def standard_heading(heading: str) -> str:
    """The name that COUNTS has for a column, such as ``chrom`` for ``Chromosome``. A slash cannot be stored."""
    return _STANDARD.get(plain(heading), heading.replace("/", "_"))


def is_number(text: str) -> bool:
    """Whether `text` is a number, with a decimal point or comma."""
    return bool(_NUMBER.fullmatch(text))


def as_counts(
    texts: Sequence[str], place: Callable[[int], str], *, fractional: bool = False, missing: bool = False
) -> np.ndarray:
    """Read counts, as floats. `place` says where the text at a position stands, for a message.

    With `missing`, R's ``NA`` and empty fields become NaN.
    """
    codes, distinct = pd.factorize(np.array(texts, object))
    values = np.empty(len(distinct))
    usual = np.asarray(pc.match_substring_regex(pa.array(distinct, pa.string()), _USUAL[fractional]))
    values[usual] = distinct[usual].astype(float)
    bare = not usual.all() and any(text.isdigit() for text in distinct)
    for i, text in zip(np.flatnonzero(~usual), distinct[~usual], strict=True):
        value = float(text.replace(",", ".")) if is_number(text) else np.nan
        if text in MISSING:
            fault = "" if missing else "is missing. Write 0 where nothing was counted"
        elif _THOUSANDS.fullmatch(text) and ("." not in text or (bare and value % 1 == 0)):
            fault = "may have a thousands mark. Save the numbers without one"
        elif np.isnan(value):
            fault = "is not a count. Correct it, or remove the row if it holds no counts"
        else:
            fault = count_fault(value, fractional)
        if fault:
            raise InputError(f"{place(int(np.argmax(codes == i)))}: {text!r} {fault}.")
        values[i] = value
    return np.asarray(values[codes])


def count_fault(value: float, fractional: bool) -> str:
    """Why a number cannot be a count, or nothing if it can."""
    if not 0 <= value <= MOST_READS:
        return f"is not a count. Give raw counts from 0 to {MOST_READS:,}, not scaled or missing values"
    if value % 1 and not fractional:
        return (
            "is not whole. Tests need raw counts, not normalised ones, written without thousands marks. "
            "If these are shares of multi-mapping reads, add --fractional"
        )
    return ""


def as_annotation(column: pd.Series) -> pd.Series:
    """Numbers where that changes no label, as it would ``01`` or ``1.10``; otherwise categories of text."""
    column = column.astype("category").cat.remove_unused_categories()
    column = column.cat.remove_categories([text for text in MISSING if text in column.cat.categories])
    texts = list(column.cat.categories)
    if not texts:
        return pd.Series(np.nan, column.index)
    name = str(column.name)
    numbers = None if standard_heading(name) in ("chrom", "symbol", "sample") else _as_numbers(texts, name)
    if numbers is None:
        if len(texts) > _MOST_GROUPS:
            return column
        note_lookalikes(texts, f"The column {name!r}")
        return column.cat.reorder_categories(natsorted(texts))
    values = pd.Series(numbers[column.cat.codes], column.index)
    if column.isna().any():
        return values.astype("Int64" if numbers.dtype.kind == "i" else float).mask(column.isna())
    return values


def note_lookalikes(names: Iterable[str], where: str) -> None:
    """Point out names that are kept apart, although they may be one name typed in two ways."""
    seen: dict[str, str] = {}
    for name in names:
        key = " ".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".").split())
        if (first := seen.setdefault(key, name)) != name:
            note(f"{where} has both {first!r} and {name!r}, which were kept apart.", attention=True)
            return


def _as_numbers(texts: list[str], name: str) -> np.ndarray | None:
    if words := list(filterfalse(_NUMBER.fullmatch, texts)):
        if 4 * len(words) <= len(texts):
            note(f"The column {name!r} stays text, because {words[0]!r} is not a number.")
        return None
    marked = [text for text in texts if "," in text or "." in text]
    marks = {mark for text in marked for mark in ",." if mark in text}
    like_thousands = marked and all(map(_THOUSANDS.fullmatch, marked))
    if len(marks) > 1 or (like_thousands and ("," in marks or any(len(text) == 3 for text in texts))):
        note(f"The column {name!r} stays text: {marked[0]!r} may have a thousands mark.", attention=True)
        return None
    texts = [text.replace(",", ".") for text in texts]
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in texts):
        return np.array(texts).astype(np.int64)
    numbers = np.array(texts).astype(float)
    if len(set(numbers)) < len(texts) or any(map(_PADDED.match, texts)):
        return None
    if len(texts) > _MOST_LABELS and marked:
        return numbers
    changed = any(re.fullmatch(r"-?[0-9]+(\.[0-9]+0|[eE][0-9]+)|[0-9]{16,}", text) for text in texts)
    return None if changed else numbers
