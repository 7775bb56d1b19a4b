import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import expit, logit
from scipy.stats import ttest_1samp

import tremula as tr

HALVES = np.repeat([0, 1], 150)


def halves(ratio, theta=0.03, n_genes=800):
    counts = tr.sim.split_alleles(tr.sim.totals(300, n_genes, scale=4), ratio, theta, kind=HALVES)
    counts.obs["half"] = HALVES
    return counts


def test_skewed_genes_do_not_move_the_background():
    ratio = np.where(np.arange(800) < 200, 0.9, 0.54)
    assert tr.tl.background(halves(ratio))["null_ratio"].item() == pytest.approx(0.54, abs=0.003)


def test_steady_imbalanced_genes_do_not_capture_the_background():
    steady = np.arange(15_000) < 1500
    totals = tr.sim.totals(20, 15_000, "bulk", scale=10)
    counts = tr.sim.split_alleles(totals, np.where(steady, 0.56, 0.5), np.where(steady, 0.002, 0.02))
    assert tr.tl.background(counts)["null_ratio"].item() == pytest.approx(0.5, abs=0.003)


def test_a_third_of_genes_changing_in_one_group_leave_the_backgrounds_alone():
    counts = halves(0.52 + 0.15 * np.outer([0, 1], np.arange(800) % 3 == 0))
    assert tr.tl.background(counts, by="half")["null_ratio"].tolist() == pytest.approx([0.52, 0.52], abs=0.004)


def test_groups_are_compared_against_their_own_backgrounds(rng):
    counts = halves(expit(rng.normal(0, 0.3, 800) + logit([[0.48], [0.56]])))
    assert (tr.tl.group_mean(counts, by="half")["fdr"] < 0.05).sum() <= 1
    assert (tr.tl.group_mean(counts, by="half", null_ratio=0.5)["fdr"] < 0.05).sum() > 200


def test_an_implausible_background_needs_a_decision():
    counts = halves(2 / 3)
    with pytest.raises(tr.DesignError, match=r"0\.67.*--null-ratio"):
        tr.tl.imbalance(counts)
    assert tr.tl.imbalance(counts, null_ratio="estimate")["null_ratio"][0] == pytest.approx(2 / 3, abs=0.003)


def test_excluded_and_sex_linked_genes_stay_out_of_the_background():
    counts = halves(np.where(np.arange(800) < 500, 0.58, 0.5))
    counts.var["chrom"] = 250 * ["chrX"] + 550 * ["chr2"]
    counts.var["symbol"] = "S" + counts.var_names
    table = tr.tl.imbalance(counts, exclude=[f"S{i}" for i in range(250, 500)])
    assert table["null_ratio"][0] == pytest.approx(0.5, abs=0.004)
    assert table["pvalue"][:500].notna().mean() > 0.98


def test_batches_share_the_mean_and_keep_their_dispersions():
    counts = halves(0.5, [[0.001], [2.0]], n_genes=2000)
    apart, mixed = (tr.tl.imbalance(counts, batch=batch, null_ratio=0.5) for batch in ("half", None))
    assert (apart["pvalue"] < 0.05).mean() == pytest.approx(0.05, abs=0.015)
    assert apart["ratio"].std() < 0.95 * mixed["ratio"].std()


def test_min_effect_keeps_only_shifts_that_matter():
    shift = np.repeat([0.04, 0.3], 400)
    counts = halves(0.5 + shift * [[0], [1]])
    for test in (tr.tl.imbalance, tr.tl.group_mean):
        plain, strict = ((test(counts, by="half", null_ratio=0.5, min_effect=x)["fdr"][-800:] < 0.05) for x in (0, 0.1))
        assert plain[:400].sum() > 40
        assert strict[:400].sum() <= 2
        assert strict[400:].mean() > 0.75


def test_difference_interval_covers():
    table = tr.tl.group_mean(halves([[0.45], [0.7]]), by="half", null_ratio=0.5)
    assert ((table["difference_low"] < 0.25) & (table["difference_high"] > 0.25)).mean() == pytest.approx(
        0.95, abs=0.025
    )


def test_deep_samples_with_unrelated_dispersions_give_students_t(rng):
    counts = tr.sim.split_alleles(csr_array(np.full((10, 500), 10**7)), 0.5, np.exp(rng.uniform(-13, -4, 500)))
    expected = ttest_1samp(counts.layers["a1"].toarray() / 10**7, 0.5).pvalue
    assert (
        np.median(np.abs(tr.tl.imbalance(counts, null_ratio=0.5)["pvalue"] - expected)) < 0.02
    )  # the prior adds a little


@pytest.mark.parametrize("sample", ["none", "animal"])
def test_many_groups_are_each_compared_with_all_others(sample):
    rng, group = np.random.default_rng(4), np.repeat(np.arange(14), 60)
    ratio = np.where(group[::60, None] == 3, 0.8, 0.5).repeat(150, 1)
    counts = tr.sim.split_alleles(csr_array(np.full((840, 150), 12, np.int32)), ratio, 0.05, kind=group, seed=rng)
    counts.obs["group"], counts.obs["animal"] = group, np.arange(840) % 4
    options = {"by": "group", "sample": sample, "null_ratio": 0.5}
    table = tr.tl.contrasts(counts, **options)
    truth = np.where(table["group2"] == "3", 0.3, -0.3 / 13)
    assert (len(table), set(table["group1"])) == (150 * 14, {"all others"})
    assert 0.93 < np.mean((table["difference_low"] < truth) & (truth < table["difference_high"])) < 0.975
    assert (table.query("group2 == '3'")["fdr"] < 1e-6).all()
    assert len(tr.tl.contrasts(counts, contrasts="pairs", **options)) == 150 * 14 * 13 / 2


def test_many_small_groups_of_nearly_monoallelic_cells_do_not_differ():
    counts = tr.sim.split_alleles(csr_array(np.full((100, 600), 50, np.int32)), 0.5, 5.0, seed=2)
    counts.obs["group"] = np.arange(100) % 25
    assert 0.02 < np.mean(tr.tl.group_mean(counts, by="group", null_ratio=0.5)["pvalue"] < 0.05) < 0.075
