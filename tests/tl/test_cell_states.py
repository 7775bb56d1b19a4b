import anndata
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import tremula as tr
from tremula.io import chunks
from tremula.notes import collect
from validation import blastocyst

WEIGHTS = ["pi_a1", "pi_both", "pi_a2"]


@pytest.fixture
def counts(rng):
    counts = tr.sim.allelic_states(tr.sim.totals(90, 30, "smartseq"), rng.dirichlet([1, 1, 1], 30))
    counts.obs["stage"] = np.repeat(["early", "mid", "late"], 30)
    return counts


def cells_in(weights, n_cells=40, seed=0):
    return tr.sim.allelic_states(csr_array(np.full((n_cells, len(weights)), 40)), weights, seed=seed)


@pytest.mark.parametrize("engine", ["mcmc", "em"])
@pytest.mark.parametrize("method", ["separated", "scbase"])
def test_one_cell_with_no_reads(engine, method):
    result = tr.tl.states(tr.make_counts([[0]], [[0]]), engine=engine, method=method)
    values = [tr.tl.state_values(result.cells, name).iloc[0, 0] for name in ("p_a1", "p_both", "p_a2", "pooled_ratio")]
    np.testing.assert_allclose(values, [1 / 3, 1 / 3, 1 / 3, 0.5], atol=1e-6)
    assert result.genes["status"].tolist() == ["no reads"]


def test_the_authors_model(data):
    assert all(measure.passed for measure in blastocyst.state_proportions(seed=1))


@pytest.mark.parametrize("engine", ["mcmc", "em"])
def test_the_seven_patterns(engine):
    weights = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.5, 0.5, 0], [0, 0.5, 0.5], [0.5, 0, 0.5], [0.3, 0.4, 0.3]]
    genes = tr.tl.states(cells_in(weights, 200), engine=engine).genes
    assert genes["pattern"].tolist() == ["a1", "both", "a2", "a1+both", "both+a2", "a1+a2", "mixed"]


def test_the_biallelic_state_cannot_imitate_a_monoallelic_one():
    counts = tr.make_counts(np.full((100, 1), 500), np.full((100, 1), 5))
    assert tr.tl.states(counts, method="scbase").genes["pattern"].item() == "both"
    assert tr.tl.states(counts).genes["pattern"].item() == "a1"


def test_swapping_alleles_mirrors_the_results(counts):
    swapped = tr.make_counts(counts.layers["a2"], counts.layers["a1"])
    one, other = (tr.tl.states(x, engine="em") for x in (counts, swapped))
    np.testing.assert_allclose(one.genes[WEIGHTS], other.genes[WEIGHTS[::-1]], atol=1e-3)
    np.testing.assert_allclose(tr.tl.state_values(one.cells), 1 - tr.tl.state_values(other.cells), atol=1e-3)
    np.testing.assert_allclose(one.bursting["pvalue"], other.bursting["pvalue"])


def test_order_chunks_and_threads_change_nothing(counts, rng, monkeypatch):
    whole = tr.tl.states(counts, by="stage", threads=1)
    expected = [whole.genes, whole.bursting], tr.tl.state_values(whole.cells)
    monkeypatch.setattr(chunks, "CHUNK_ENTRIES", 200)
    result = tr.tl.states(counts[rng.permutation(90), rng.permutation(30)].copy(), by="stage", threads=2)
    for pair in zip([result.genes, result.bursting], expected[0], strict=True):
        pd.testing.assert_frame_equal(*(table.set_index(["gene", "group"]).sort_index() for table in pair))
    pd.testing.assert_frame_equal(tr.tl.state_values(result.cells).reindex_like(expected[1]), expected[1])


def test_cells_without_reads_get_their_groups_values(counts):
    result, reads = tr.tl.states(counts, by="stage", engine="em"), counts.layers["a1"] + counts.layers["a2"]
    assert result.cells.layers["p_a1"].nnz == reads.nnz
    np.testing.assert_allclose(
        (result.cells.layers["pooled_a1"] + result.cells.layers["pooled_a2"]).toarray(), reads.toarray(), rtol=1e-5
    )
    by_group = result.genes.pivot(index="group", columns="gene", values="pi_a1")
    expected, unread = by_group.loc[counts.obs["stage"], counts.var_names].to_numpy(), reads.toarray() == 0
    assert unread.any()
    np.testing.assert_allclose(tr.tl.state_values(result.cells, "p_a1").to_numpy()[unread], expected[unread], rtol=1e-5)
    np.testing.assert_allclose(
        result.monoallelic["monoallelic_a1"], np.ravel(result.cells.layers["p_a1"].sum(1)), rtol=1e-4
    )


def test_allocated_layers_and_the_gene_filter():
    counts = cells_in([[0, 1, 0]] * 2)
    with pytest.raises(tr.InputError, match="a1_unique"):
        tr.tl.states(counts, use="unique")
    for name, reads in {
        "a1_unique": [9, 3],
        "a2_unique": [0, 0],
        "a1_expected": [0, 0],
        "a2_expected": [8.5, 9],
    }.items():
        counts.layers[name] = csr_array(np.tile(np.float32(reads), (40, 1)))
    for use, pattern in {"evidence": "both", "unique": "a1", "expected": "a2"}.items():
        genes = tr.tl.states(counts, use=use, gene_filter=True).genes
        assert (genes["pattern"][0], genes["status"][1]) == (pattern, "filtered")


def test_expected_counts_are_not_taken_for_normalised_ones():
    counts = cells_in([[0, 1, 0]])
    counts.layers["a1_expected"] = counts.layers["a2_expected"] = csr_array(np.full((40, 1), 19.5))
    counts.uns["tremula"]["allocated"] = True
    with collect() as notes:
        tr.tl.states(counts, use="expected", engine="em")
    assert ["too confident" in note.text for note in notes] == [True]


@pytest.mark.parametrize("engine", ["mcmc", "em"])
def test_the_prior_is_no_pattern(rng, engine):
    reads = rng.poisson(0.4, (100, 40))
    a1 = rng.binomial(reads, 0.5)
    counts = tr.make_counts(a1, reads - a1)
    assert np.mean(tr.tl.states(counts, engine=engine, method="scbase").genes["pattern"] == "mixed") > 0.5
    genes = tr.tl.states(counts, engine=engine).genes
    assert np.mean(genes["pattern"] == "mixed") <= 0.1
    assert genes["pattern"].notna().tolist() == (genes["status"] == "ok").tolist()
    assert tr.tl.states(cells_in([[0.3, 0.4, 0.3]], 20), engine=engine).genes["pattern"].item() == "mixed"


def test_an_unclear_pattern_is_tested_but_is_no_switch():
    a1, a2 = np.repeat([[30, 0], [0, 30], [1, 1], [0, 2]], [20, 20, 2, 2], axis=0).T[..., None]
    counts = tr.make_counts(a1, a2)
    counts.obs["stage"] = np.repeat(["1", "2"], [40, 4])
    result = tr.tl.states(counts, by="stage", engine="em")
    assert result.genes["status"].tolist() == ["ok", "pattern unclear"]
    row = result.switches.iloc[0]
    assert row["pvalue"] < 0.05
    assert pd.isna(row["to_pattern"])
    assert not row["switches"]


def test_pooled_tables_come_from_pooled_counts(counts):
    result = tr.tl.states(counts, engine="em", pooled_bursting=True)
    a1, a2 = (result.cells.layers[name].toarray() > 1 for name in ("pooled_a1", "pooled_a2"))
    expected = np.column_stack([x.sum(0) for x in (a1 & a2, a1 & ~a2, ~a1 & a2, ~a1 & ~a2)])
    table = tr.tl.bursting(counts, engine="em", pooled_bursting=True)
    np.testing.assert_array_equal(table[["n_both", "n_a1", "n_a2", "n_silent"]], expected)
    assert table["n_both"].sum() > tr.tl.bursting(counts)["n_both"].sum()


def test_a_switch_must_hold_across_samples():
    a1, both, a2 = np.eye(3)
    by_sample = {"a": [a1, a1], "b": [a1, a1], "c": [a1, both], "d": [both, a2], "e": [both, a2], "f": [both, a1]}
    parts = {name: cells_in(weights, seed=ord(name)) for name, weights in by_sample.items()}
    counts = anndata.concat(parts, label="sample", index_unique="-")
    counts.obs["stage"] = np.repeat(["1", "2"], 120)
    switches = tr.tl.states(counts, by="stage").switches
    assert switches["switches"].tolist() == [True, False]
    assert switches.loc[0, ["from_pattern", "to_pattern"]].tolist() == ["a1", "both"]
    assert tr.tl.states(counts, by="stage", sample="none").switches["switches"].all()
    assert (tr.tl.states(counts, by="sample").switches["status"] == "too few samples").all()


def test_depth_alone_is_no_coordination(rng):
    mean = np.outer(rng.choice([0.3, 3], 400), rng.lognormal(0, 0.5, 300))
    counts = tr.make_counts(rng.poisson(mean), rng.poisson(mean))
    assert np.mean(tr.tl.bursting(counts)["pvalue"] < 0.05) < 0.09
    assert np.mean(tr.tl.bursting(counts, plain_bursting=True)["pvalue"] < 0.05) > 0.9
    few = tr.tl.bursting(counts[:, :5])
    assert (few["status"] == "too few genes").all()
    assert few["pvalue"].isna().all()


def test_a_program_of_expression_is_not_taken_for_coordination(rng):
    """A third of the cells divide, which turns 40 genes on and 40 off. The last gene's alleles share their bursts."""
    mean = 0.7 * np.exp(np.outer(np.where(rng.random(600) < 1 / 3, 1, -1), np.repeat([0.8, -0.8, 0], [40, 40, 120])))
    mean[:, -1] = 2 * rng.integers(0, 2, 600)
    table = tr.tl.bursting(tr.make_counts(rng.poisson(mean), rng.poisson(mean), molecules="umis"))
    assert table["follows_program"][:80].all()
    assert abs(table["log_odds_ratio"][:80].mean()) < 0.2
    assert np.flatnonzero(table["fdr"] < 0.001).tolist() == [199]


def test_the_two_by_two_table():
    a1, a2 = np.repeat([[5, 5], [5, 1], [0, 2], [1, 0]], [9, 3, 4, 14], axis=0).T[..., None]
    row = tr.tl.bursting(tr.make_counts(a1, a2), plain_bursting=True).iloc[0]
    assert row[["n_both", "n_a1", "n_a2", "n_silent"]].tolist() == [9, 3, 4, 14]
    assert row["log_odds_ratio"] == pytest.approx(np.log(10.5))


def test_genes_with_the_same_counts_share_one_fit(counts):
    a1, a2 = (counts.to_df(layer).to_numpy() for layer in ("a1", "a2"))
    twice = tr.tl.states(tr.make_counts(np.hstack([a1, a1[::-1]]), np.hstack([a2, a2[::-1]])), engine="em")
    once = tr.tl.states(tr.make_counts(a1, a2), engine="em")
    np.testing.assert_array_equal(twice.genes["pi_a1"], np.tile(once.genes["pi_a1"], 2))
    np.testing.assert_array_equal(tr.tl.state_values(twice.cells).iloc[::-1, 30:], tr.tl.state_values(once.cells))
