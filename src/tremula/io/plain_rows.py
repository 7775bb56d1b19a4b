"""Many rows of a table at once, through Arrow, where they hold nothing that needs the general parser."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

_TEXTS = pa.dictionary(pa.int32(), pa.string())
_MAY_BE_NO_DATA = r'^([\s\pZ\pC,;"]*$|"?(##|```|sep=))'
_BARE_OR_QUOTED = r'^([^"]*|"[^"]*")$'


def plain_columns(text: str, separator: str, places: Sequence[int], width: int, n_fields: int) -> list[Any] | None:
    """The columns at `places`, if every line has `n_fields`, of which those past `width` are empty.

    Quotes may only enclose a whole field, and hold no separator. The columns are arrays of codes and texts.
    """
    names, quoted = list(map(str, range(n_fields))), '"' in text
    needed = range(n_fields) if quoted or separator == " " else sorted({0, *places, *range(width, n_fields)})
    data = text.encode()
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(delimiter=separator, quote_char=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, _TEXTS), include_columns=[names[i] for i in needed], check_utf8=False
            ),
        )
    except pa.ArrowException:
        return None
    columns = dict(zip(needed, (column.combine_chunks() for column in table.columns), strict=True))
    if not len(table) or pc.any(pc.match_substring_regex(columns[0].dictionary, _MAY_BE_NO_DATA)).as_py():
        return None
    for i, column in columns.items():
        texts = column.dictionary
        if i >= width and texts.to_pylist() != [""]:
            return None
        if separator == " " and texts.index("").as_py() >= 0:  # several spaces are one separator
            return None
        if quoted:
            if not pc.all(pc.match_substring_regex(texts, _BARE_OR_QUOTED)).as_py():
                return None
            columns[i] = pa.DictionaryArray.from_arrays(column.indices, pc.utf8_trim(texts, '"'))
    return [columns[i] for i in places]


def encoded(texts: Any) -> Any:
    """Fields of the general parser, in the form of `plain_columns`."""
    return pa.array(texts, pa.string()).dictionary_encode()


def as_categories(parts: Sequence[Any]) -> pd.Categorical:
    """The parts of a column as one, without surrounding spaces. Categories are in order of first appearance."""
    texts = pa.chunked_array([part.dictionary for part in parts])
    distinct = pc.utf8_trim_whitespace(texts).dictionary_encode().combine_chunks()
    renamed = np.split(distinct.indices.to_numpy(), np.cumsum([len(part.dictionary) for part in parts]))
    codes = np.concatenate([new.take(part.indices.to_numpy()) for new, part in zip(renamed, parts, strict=False)])
    return pd.Categorical.from_codes(codes, distinct.dictionary.to_numpy(zero_copy_only=False), validate=False)
