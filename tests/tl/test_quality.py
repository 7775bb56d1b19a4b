import numpy as np
import pytest
from scipy.sparse import csr_array

import tremula as tr
from validation.data import organoid


def warnings(counts, **options):
    return [note.text for note in tr.analyze(counts, **options).run.notes if note.attention]


def litters(*ratios, cells=(100, 100, 100), genes=400):
    """Three litters, each with one ratio for all its genes."""
    litter = np.repeat(np.arange(3), cells)
    ratio = np.repeat(np.array(ratios)[:, None], genes, 1)
    counts = tr.sim.split_alleles(tr.sim.totals(len(litter), genes), ratio, 0.02, kind=litter)
    counts.obs["litter"] = np.array(["A", "B", "C"])[litter]
    return counts


@pytest.mark.parametrize("options", [{}, {"method": "aspen"}, {"null_ratio": 0.5}])
def test_no_false_alarm_on_the_demo(options):
    assert not warnings(tr.sim.experiment(), by="cell_type", **options)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"by": "clone"},
        {"by": "cell_type", "sample": "clone"},
        {"by": "cell_type", "batch": "clone", "null_ratio": 0.5},
    ],
)
def test_no_false_alarm_on_the_organoids(data, options):
    assert not warnings(organoid(), **options)


@pytest.mark.parametrize("options", [{}, {"method": "aspen"}, {"null_ratio": 0.5}])
def test_a_strong_background_bias(options):
    (text,) = warnings(litters(0.51, 0.58, 0.52), by="litter", **options)
    assert "strongly biased in 'B':" in text
    assert "0.58" in text


def test_a_bias_that_was_declared_is_no_news():
    assert not warnings(litters(0.67, 0.67, 0.67), null_ratio=0.67)


def test_the_mothers_expected_share_is_no_bias():
    counts = litters(2 / 3, 1 / 3, 2 / 3)
    counts.obs["mother"] = np.where(counts.obs["litter"] == "B", "a2", "a1")
    assert not warnings(counts, sample="litter", maternal="mother", maternal_share=2 / 3)


def test_a_sample_of_one_parent():
    (text,) = warnings(litters(0.5, 0.5, 0.02), by="litter", null_ratio=0.5)
    assert "In 'C'" in text
    assert "from a2, as in a pure parent" in text


def test_cells_of_one_parent():
    (text,) = warnings(litters(0.5, 0.5, 0.995, cells=(200, 200, 4)))
    assert text.startswith("4 of 404 cells look like one parent")
    assert "from a1" in text


def test_x_inactivation_is_not_taken_for_one_parent():
    counts = litters(0.01, 0.99, 0.01)
    counts.var["chrom"] = "X"
    assert not warnings(counts, null_ratio=0.5)


def test_few_informative_reads():
    shallow = tr.sim.split_alleles(csr_array(np.random.default_rng(0).poisson(0.05, (500, 300))), 0.5, 0.02)
    assert any("typical cell has only 15 reads" in text for text in warnings(shallow))
    (text,) = warnings(litters(0.5, 0.5, 0.5, cells=(100, 100, 1)), by="litter")
    assert "informative reads come from 'C'" in text


def test_counts_that_may_have_reference_bias():
    counts = litters(0.5, 0.5, 0.5)
    counts.uns["tremula"]["bias_protected"] = False
    assert ["reference bias" in text for text in warnings(counts)] == [True]
    counts.var["null_ratio"] = 0.5
    assert not warnings(counts)
