import sys

import numpy as np
import pandas as pd
import pytest

import tremula as tr


@pytest.fixture
def animals(experiment):
    experiment.obs["sample"] = sample = np.arange(experiment.n_obs) % 4
    experiment.obs["sex"], experiment.obs["age"] = np.where(sample < 2, "F", "M"), np.arange(experiment.n_obs)
    experiment.X = experiment.X * 2
    return experiment


def test_rows_are_sums_that_keep_samples_apart(animals):
    bulk = tr.tl.pseudobulk(animals, by="cell_type")
    assert list(bulk.obs) == ["sample", "cell_type", "n_cells", "sex"]
    for layer in ("a1", "a2", None):
        expected = animals.to_df(layer).groupby([animals.obs["sample"], animals.obs["cell_type"]], observed=True).sum()
        np.testing.assert_array_equal(bulk.to_df(layer), expected)
    pooled = tr.tl.pseudobulk(animals, by="cell_type", sample="none", where="sex=F")
    assert (pooled.n_obs, pooled.obs["n_cells"].sum()) == (3, (animals.obs["sex"] == "F").sum())
    with pytest.raises(tr.DesignError, match="No row has enough"):
        tr.tl.pseudobulk(animals, min_cells=1000)


def test_a_sum_of_monoallelic_cells_is_worth_its_cells(rng):
    """60 cells with 40 reads each. In half of the genes, a cell's reads are all of one allele."""
    a1 = np.hstack([40 * rng.integers(0, 2, (60, 200)), rng.binomial(40, 0.5, (60, 200))])
    counts = tr.make_counts(a1, 40 - a1)
    counts.obs["sample"] = np.arange(60) % 2
    bulk = tr.tl.pseudobulk(counts)
    worth = np.median(bulk.to_df("effective_reads").to_numpy().reshape(2, 2, 200), axis=2)
    np.testing.assert_allclose(worth, [[30, 1200]] * 2, rtol=0.05)
    width = tr.tl.imbalance(bulk, null_ratio=0.5).eval("ratio_high - ratio_low")
    np.testing.assert_allclose(width[:200].median(), 1.96 / 60**0.5, rtol=0.15)


def test_sums_do_not_depend_on_chunks_or_storage(animals, tmp_path, monkeypatch):
    whole = tr.tl.pseudobulk(animals, by="cell_type")
    tr.io.write(animals, tmp_path / "cells.h5ad")
    for module, name in (("tremula.io.chunks", "CHUNK_ENTRIES"), ("tremula.io.row_blocks", "_BLOCK_ENTRIES")):
        monkeypatch.setattr(sys.modules[module], name, animals.X.nnz // 10)
    streamed = tr.tl.pseudobulk(tr.read(tmp_path / "cells.h5ad", backed=True), by="cell_type")
    for layer in ("a1", "a2", "effective_reads", None):
        np.testing.assert_array_equal(streamed.to_df(layer), whole.to_df(layer))


def test_changes_in_ratio_and_expression_are_told_apart(rng):
    kind, change = np.arange(400) % 2, np.minimum(np.arange(300), 3)  # ratio, expression, both, then neither
    reads = rng.poisson(3 * np.where(np.outer(kind, np.isin(change, [1, 2])), 4, 1) * (1 + kind[:, None]))
    ratio = [np.full(300, 0.5), np.where(np.isin(change, [0, 2]), 0.8, 0.5)]
    counts = tr.sim.split_alleles(tr.make_counts(reads, 0 * reads).X, ratio, 0.02, kind=kind)
    counts.obs = counts.obs.assign(kind=kind, sample=np.arange(400) // 100)
    table = tr.tl.expression(counts, by="kind")
    assert table["change"][:3].tolist() == ["allelic only", "expression only", "both"]
    assert (table["change"][3:] == "neither").mean() > 0.98
    np.testing.assert_allclose(table[["difference", "expression_log2fc"]][:2], [[0.3, 0], [0, 2]], atol=0.15)
    back = tr.tl.expression(counts, by="kind", groups=(1, 0), sample="none")
    np.testing.assert_allclose(back[["difference", "expression_log2fc"]][:2], [[-0.3, 0], [0, -2]], atol=0.15)
    assert back["expression_pvalue"].isna().all()


def test_commands(animals, tmp_path, command, refusal):
    cells, bulk = tmp_path / "cells.h5ad", tmp_path / "bulk.h5ad"
    tr.io.write(animals, cells)
    assert "into 12 rows" in command("pseudobulk", cells, "--by", "cell_type", "--out", bulk)
    assert tr.read(bulk).X.sum() == animals.X.sum()
    for path in (cells, bulk):
        command("analyze", path, "--by", "cell_type", "--out", path.with_suffix(""), "--no-report")
    command("compare", "bulk", tmp_path / "cells", tmp_path / "bulk", "--out", tmp_path / "both")
    table = pd.read_csv(tmp_path / "both" / "agreement.tsv", sep="\t")
    one, other = (pd.read_csv(tmp_path / x / "imbalance.tsv", sep="\t")["fdr"] < 0.05 for x in ("cells", "bulk"))
    assert table["both"].sum() == (one & other).sum() > 50
    assert (table["theta_correlation"] > 0).all()

    command("size-factors", bulk, "--method", "deseq2", "--out", tmp_path / "sizes")
    assert len(pd.read_csv(tmp_path / "sizes" / "size_factors.tsv", sep="\t")) == 12
    compare = "compare", "expression", cells, "--by", "cell_type", "--out", tmp_path / "total"
    assert "--groups must name two" in refusal(*compare)
    assert "From neuron to progenitor" in command(*compare, "--groups", "neuron", "progenitor")


def test_sums_keep_their_worth_when_several_make_a_unit(rng):
    reads = rng.poisson(20, (240, 1500))
    share = np.where(np.arange(1500) < 400, rng.random(reads.shape) < 0.5, rng.beta(50, 50, reads.shape))
    counts = tr.make_counts(a1 := rng.binomial(reads, share), reads - a1)
    counts.X = counts.X.toarray().astype(np.float16)
    counts.obs["sample"], counts.obs["type"] = np.arange(240) % 3, np.arange(240) // 3 % 2
    pvalue = tr.tl.imbalance(tr.tl.pseudobulk(counts, by="type"))["pvalue"]
    assert 0.015 < np.mean(pvalue[:400] < 0.05) < 0.08
