from collections import Counter
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.sparse import csr_array

from tremula.stats import counter as module
from tremula.stats.counter import tally

READS = arrays(np.int32, (12, 4), elements=st.sampled_from([0, 0, 1, 2, 3, 6, 7, 300, 10**9]))
UNITS = arrays(int, 12, elements=st.integers(-1, 2))


def entries(result):
    found = Counter()
    for block, (gene, unit) in enumerate(np.ndindex(result.shape)):
        for i in range(result.ptr[block], result.ptr[block + 1]):
            found[gene, unit, result.a1[i], result.a2[i]] += result.cells[i]
    return found


def counted(a1, a2, unit):
    return Counter((g, unit[c], a1[c, g], a2[c, g]) for c, g in np.argwhere(a1 + a2) if unit[c] >= 0)


@given(READS, READS, UNITS, st.integers(1, 12), st.sampled_from([0, 300, 2**16]), st.integers(1, 3))
def test_equals_counting_one_by_one(a1, a2, unit, size, table_bytes, threads):
    chunks = [
        (csr_array(a1[i : i + size]), csr_array(a2[i : i + size]), unit[i : i + size]) for i in range(0, 12, size)
    ]
    with patch.multiple(module, _TABLE_BYTES=table_bytes, _LONGEST_LIST=3):
        result, cell_reads = tally(chunks, 4, 3, threads)
    assert entries(result) == counted(a1, a2, unit)
    backwards, _ = tally([(csr_array(a1[::-1]), csr_array(a2[::-1]), unit[::-1])], 4, 3, most_cells=12)
    assert (result.a1.tolist(), result.a2.tolist()) == (backwards.a1.tolist(), backwards.a2.tolist())
    assert ([a1.sum(1), a2.sum(1)] * (unit >= 0) == cell_reads.T).all()


@given(READS, READS, UNITS)
def test_pooling_and_taking(a1, a2, unit):
    result, _ = tally([(csr_array(a1), csr_array(a2), unit)], 4, 3)
    assert entries(result.pool(result.starts(np.array([0, 2, 3])))) == counted(a1, a2, unit // 2)
    assert entries(result.take(np.array([[3, 4, 5], [9, 10, 11]]))) == counted(a1[:, 1::2], a2[:, 1::2], unit)


def test_unsorted_and_repeated_entries_add_up():
    a1 = csr_array((np.int32([1, 2, 4]), [1, 0, 1], [0, 3]), shape=(1, 2))
    a2 = csr_array((np.int32([0, 9]), [0, 1], [0, 2]), shape=(1, 2))
    assert entries(tally([(a1, a2, np.zeros(1, int))], 2, 1)[0]) == {(0, 0, 2, 0): 1, (1, 0, 5, 9): 1}


@pytest.mark.parametrize("n_cells", [2**16 - 1, 2**16])
def test_no_count_of_cells_overflows(n_cells):
    a1, a2 = csr_array(np.ones((n_cells, 1), np.int32)), csr_array((n_cells, 1), dtype=np.int32)
    assert tally([(a1, a2, np.zeros(n_cells, int))], 1, 1, most_cells=n_cells)[0].cells.tolist() == [n_cells]
