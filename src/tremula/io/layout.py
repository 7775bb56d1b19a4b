"""What separates a table's fields, and which of its first rows is the header."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice, zip_longest

# Headings of a column of names, and words that no gene or cell is called.
_NAMES = re.compile(
    r"#?(ensembl|entrez|hgnc|mgi|external|imprinted)?"
    r"((gene|feature|locus|transcript|snp|cell|barcode|cellbarcode|symbol)s?(stableid|id|name|symbol|list)?s?"
    r"|names?|ids?|rownames)"
)
# What R, pandas and people put over row numbers, or over row names.
_INDEX = re.compile(r"|unnamed:\d+|x\d?|\.\.\.1|index|level0|id|row|no|#")
_EXPORT_DETAIL = re.compile(r"#|.*:$|(exported|generated|created)\b", re.IGNORECASE)
_COUNTERS = re.compile(
    r"__(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    r"|N_(unmapped|multimapping|noFeature|ambiguous)"
)
_PUNCTUATION = re.compile(r"[\s_.-]")
_QUOTED = re.compile(r'"[^"]*"')


def plain(heading: str) -> str:
    """A heading without the case, spaces and punctuation in which two spellings of it differ."""
    return _PUNCTUATION.sub("", heading).casefold()


def heads_names(heading: str) -> bool:
    """Whether a heading says that its column holds the names of genes or cells.

    Examples
    --------
    >>> heads_names("Gene ID"), heads_names("Id2")
    (True, False)
    """
    return bool(_NAMES.fullmatch(plain(heading))) and heading not in ("Ids", "IDS")  # an X-linked gene


def heads_index(heading: str) -> bool:
    """Whether a heading is one that stands over row numbers."""
    return bool(_INDEX.fullmatch(plain(heading)) or _INDEX.fullmatch(heading))


def is_counter(name: str) -> bool:
    """Whether a name is one under which HTSeq or STAR counts the reads of no gene."""
    return bool(_COUNTERS.fullmatch(name))


def is_total(name: str) -> bool:
    """Whether a name is what spreadsheets put beside a sum."""
    lower = name.lower()
    return ("total" in lower or "sum" in lower) and plain(name).rstrip(":") in ("total", "totals", "sum", "grandtotal")


def names_separator(lines: Sequence[str], tabbed: bool) -> str:
    """The separator in a file of names. These may hold spaces, and in a `tabbed` file commas too."""
    separator = separator_of(lines)
    from_r = '"' in lines[-1] or lines[0].strip() == "x"
    numbered = re.match(r"[0-9]+,", lines[-1])
    return separator if from_r or (separator != " " and (numbered or not tabbed)) else "\t"


def commonest(widths: Sequence[int]) -> int:
    """The usual width; among equally usual ones, that of the last row."""
    return Counter(reversed(widths)).most_common(1)[0][0]


def separator_of(lines: Sequence[str]) -> str:
    """The character that splits most lines alike. A space is taken only where nothing else splits them."""
    bare = [_QUOTED.sub("x", line) for line in lines]
    agreeing = {}
    for separator in "\t;,":
        counts = [line.count(separator) for line in bare]
        if usual := commonest(counts):
            agreeing[separator] = counts.count(usual)
    if agreeing:
        return max(agreeing, key=agreeing.__getitem__)
    return " " if commonest([len(line.split()) for line in bare]) > 1 else "\t"


def find_header(rows: Sequence[list[str]], width: int) -> int:
    """The first row that names every column but at most one: titles and export details name fewer.

    In a narrow table they may name as many, and there a heading such as ``cell`` decides.
    """
    # Notes scribbled beside a table fill few rows, and have no heading.
    columns = islice(zip_longest(*rows, fillvalue=""), width)
    full = {k for k, column in enumerate(columns) if 2 * column.count("") < len(rows)}
    places = ({k for k, text in enumerate(row[:width]) if text} for row in rows)
    used = len(full | next((own for own in places if own >= full - {0}), set()))
    filled = [len(row) - row.count("") for row in rows]
    wide = [i for i, row in enumerate(rows) if filled[i] >= used - 1 and len(row) >= width - 1] or [0]
    first = wide[0]
    if used <= 3 and not any(map(heads_names, rows[first][: None if filled[first] >= used else 1])):
        for i in wide[1:8]:
            # Below a complete row, one that starts with an empty field is data with a gap, not R's header.
            titled = all(rows[k][0] and (filled[k] < used or _EXPORT_DETAIL.match(rows[k][0])) for k in wide if k < i)
            if (heads_names(rows[i][0]) and filled[i] >= used) or (not rows[i][0] and titled):
                return i
    return first
