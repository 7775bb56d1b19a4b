"""Arrow's reading of a table must be that of the general parser, which is Python's csv module."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tremula import InputError
from tremula.io import tables
from tremula.io.plain_rows import plain_columns

USUAL = ["a", "b", "NA", "1", "é", '"a"', ""]
ODD = [" a", "b ", '"a,b"', '"x\ny"', '"q""r"', ' "a"', '"a"b', '5"', '""', "##", "sep=", "Total", ",", "\t", "\u00a0"]
ROWS = st.lists(st.lists(st.sampled_from(USUAL * 12 + ODD), min_size=3, max_size=3), max_size=6)


@given(ROWS, st.sampled_from(",\t "), st.sampled_from([None, ["y"]]), st.sampled_from([1, 2**24]))
@settings(max_examples=100)
def test_both_parsers_agree(rows, separator, columns, batch):
    lines = [separator.join(row) + "\n" for row in [list("xyz"), *[list("abc")] * 2, *rows]]

    def read(plain):
        with pytest.MonkeyPatch.context() as patch:
            for name, value in {"plain_columns": plain, "_BATCH_CHARACTERS": batch, "_HEAD_LINES": 3}.items():
                patch.setattr(tables, name, value)
            try:
                frame = tables.Table(Path("t.csv"), lines).frame(columns)
            except InputError as error:
                return str(error)
        return [(list(column), list(column.cat.categories)) for _, column in frame.items()]

    assert read(plain_columns) == read(lambda *_: None)


def test_what_r_writes_is_plain():
    (column,) = plain_columns('"1","NA",3,\n"2","",4,\n', ",", [1], 3, 4)
    assert column.to_pylist() == ["NA", ""]
