"""Finding the same cell or gene in two files that spell it differently."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from string import punctuation
from typing import Literal

import numpy as np
import pandas as pd

Kind = Literal["cell", "gene"]

# The number that Cell Ranger adds to a barcode, also as R rewrites it; and the version of an Ensembl ID.
_SUFFIX = {
    "cell": re.compile(r"-[0-9]+$|(?<=[ACGTacgt]{6})\.[0-9]+$"),
    "gene": re.compile(r"(?<=[GT][0-9]{11})\.[0-9]+$"),
}
_DOTS = str.maketrans(dict.fromkeys(punctuation.replace("_", "") + " ", "."))


def stem(name: str, kind: Kind) -> str:
    """A name without the suffix that some files leave off."""
    return _SUFFIX[kind].sub("", name)


def _as_in_r(name: str) -> str:
    """What is left of a cell's name after `read.csv` or a change of case."""
    name = name.casefold().translate(_DOTS)
    return name[1:] if name[:1] == "x" and name[1:2].isdigit() else name


def locate(wanted: Sequence[str], found: Sequence[str], kind: Kind) -> np.ndarray:
    """Where each wanted name is among the distinct names `found`, or -1.

    A name that is not there as it stands is matched without its suffix, and a cell also in another letter case,
    provided that no other name on either side would then be the same. Two different suffixes never match.

    Examples
    --------
    >>> locate(["AC-1", "GT-1", "GT-2", "TT-2"], ["GT", "AC", "TT-1"], "cell")
    array([ 1, -1, -1, -1])
    """
    places = np.asarray(pd.Index(found, dtype=object).get_indexer(pd.Index(wanted, dtype=object)))
    if places.min(initial=0) >= 0:
        return places
    wanted, found = np.asarray(wanted, object).tolist(), np.asarray(found, object).tolist()
    fold: Callable[[str], str] = _as_in_r if kind == "cell" else str
    for strip in (False, True):
        ours, theirs = ([fold(stem(name, kind) if strip else name) for name in side] for side in (wanted, found))
        here, there = Counter(dict(zip(wanted, ours, strict=True)).values()), Counter(theirs)
        position = {key: i for i, key in enumerate(theirs) if there[key] == 1 and here[key] == 1}
        for i in np.flatnonzero(places < 0):
            j = position.get(ours[i], -1)
            if j >= 0 and not (strip and _SUFFIX[kind].search(wanted[i]) and _SUFFIX[kind].search(found[j])):
                places[i] = j
    return places


def joined(frame: pd.DataFrame, separator: str) -> pd.Categorical:
    """One name for each row, made of its fields; the categories are in order of first appearance."""
    codes = np.zeros(len(frame), np.int64)
    for _, column in frame.items():
        own = column.astype("category").cat
        codes = pd.factorize(codes * (len(own.categories) + 1) + own.codes.to_numpy())[0]
    first = frame.iloc[first_rows(codes)]
    again, names = pd.factorize(np.array(list(map(separator.join, first.to_numpy(object).tolist())), object))
    return pd.Categorical.from_codes(again[codes], names, validate=False)


def first_rows(codes: np.ndarray) -> np.ndarray:
    """The row in which each code first appears. They run from 0 up, and none is left out."""
    first = np.full(int(codes.max(initial=-1)) + 1, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    return first
