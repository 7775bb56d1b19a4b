from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.sparse import csr_array

import tremula as tr
from tremula.notes import collect
from tremula.stats import canalization, identity, sibling_noise, sibling_test
from validation import siblings as checks


@pytest.fixture(scope="module")
def counts():
    return tr.sim.siblings(300, n_families=2, canalized=0.2, founder_cells=4, correlation=0.02)


@pytest.mark.parametrize("check", [checks.published_penetrance, checks.published_identity])
def test_published_results(data, check):
    assert [str(measure) for measure in check(1) if not measure.passed] == []


def test_calibration_with_noisy_snps(rng):
    null = tr.sim.siblings(1500, n_families=2, depth=200, correlation=rng.gamma(1, 0.02, 1500))
    assert 0.035 < (tr.tl.sibling_snps(null)["pvalue"] < 0.05).mean() < 0.065


def test_residuals_are_those_of_least_squares(rng):
    ratio, size = rng.uniform(0.2, 0.8, (3, 4)), rng.uniform(5, 50, (3, 4))
    size[1, 2] = 0
    squares, free = np.empty((2, 3, 4))
    sibling_noise.interaction(ratio, size, -1, squares, free, np.empty((5, 3)))
    mean = np.average(ratio, 0, size)
    root = np.sqrt(size * (1 - 1 / size.sum(0)) / (mean * (1 - mean))).ravel()
    design = root[:, None] * np.hstack([np.repeat(np.eye(3), 4, 0), np.tile(np.eye(4), (3, 1))])
    left = np.eye(12) - design @ np.linalg.pinv(design)
    np.testing.assert_allclose(squares.ravel(), (left @ (root * ratio.ravel())) ** 2, atol=1e-9)
    np.testing.assert_allclose(free.ravel(), left.diagonal() * (root > 0), atol=1e-9)


def test_published_test_against_enumeration():
    reads, a1 = np.array([6, 9, 5]), np.array([1, 7, 3])
    tables = np.array([a1, *product(*map(range, reads + 1))])
    pooled = tables.sum(1, keepdims=True) / reads.sum()
    tails = np.minimum(stats.binom.cdf(tables, reads, pooled), stats.binom.sf(tables - 1, reads, pooled))
    combined = -2 * np.log(np.minimum(2 * tails, 1)).sum(1)
    exact = stats.binom.pmf(tables[1:], reads, pooled[0]).prod(1)[combined[1:] >= combined[0] - 1e-9].sum()
    statistic, pvalue = sibling_test.fisher_test(a1[None, None], reads[None, None], 50_000, 0, 1)
    assert statistic.item() == pytest.approx(combined[0])
    assert pvalue.item() == pytest.approx(exact, abs=0.004)


def test_order_alleles_pooling_and_threads_change_nothing(counts, rng):
    rows = np.tile(rng.permutation(counts.n_obs), 2)
    layers = [counts.layers[name].toarray()[rows] for name in ("a2", "a1")]
    halves = [(x + (np.arange(len(rows)) < counts.n_obs)[:, None]) // 2 for x in layers]
    obs = counts.obs.iloc[rows].reset_index(drop=True).rename(index=str)
    obs["individual"] = obs["individual"].str[2:]  # names now repeat between families
    changed = tr.tl.sibling_snps(tr.make_counts(*halves, obs=obs, var=counts.var), threads=1)
    np.testing.assert_allclose(changed["pvalue"], tr.tl.sibling_snps(counts)["pvalue"], rtol=1e-5)


def test_one_time_says_what_it_assumed(counts):
    with collect() as notes:
        table = tr.tl.sibling_snps(counts, where="time=1")
    assert any("ordinary SNPs" in note.text for note in notes)
    assert counts.var["canalized"][table.query("fdr < 0.05")["gene"].astype(str)].mean() > 0.9


def test_permutations_against_relabelling_the_counts(rng):
    reads = rng.integers(500, 900, (3001, 3, 3))
    a1, sets = rng.binomial(reads, 0.5), csr_array(np.ones((1, 3001), bool))
    expected = []
    for later in product(permutations(range(3)), repeat=2):
        moved = (x[:, np.arange(3)[:, None], [(0, 1, 2), *later]] for x in (a1, reads))
        family = identity.Family(*moved, np.ones(3001, bool), "all")
        expected.append(sum(identity.points(family.matches(t, sets, rng)).item() for t in range(3)))
    found = identity.permuted_points(identity.Family(a1, reads, np.ones(3001, bool), "all"), sets, 999, rng)[:, 0]
    assert np.median(np.abs(found - expected)) == 0  # a few differ by their random tie-breaks
    assert np.corrcoef(found, expected)[0, 1] > 0.95


def test_depth_alone_is_not_identity():
    uneven = tr.sim.siblings(3000, n_families=4, n_siblings=3, depth=np.array([10, 60, 400])[:, None])
    overall = tr.tl.identity(uneven).iloc[0]
    assert overall["convolution_pvalue"] < 1e-3
    assert overall["pvalue"] > 0.01


def test_twins_are_recognised_only_if_they_differ():
    same, different = (
        tr.tl.identity(tr.sim.siblings(40, n_families=60, n_siblings=2, n_times=2, canalized=share))["score"][0]
        for share in (0, 1)
    )
    assert same == pytest.approx(1, abs=0.35)
    assert different > 1.8


def test_a_missing_sample_costs_one_sibling_or_time(counts):
    assert tr.tl.identity(counts[1:].copy())["n_siblings"].tolist()[1:] == [3, 4]


def test_extremes_and_auroc_against_scipy(rng):
    pairs = np.array([(0, 0), (2, 9), (5, 20), (6, 13), (12, 12), (14, 27), (30, 30)])
    tables = [[[low, 30 - low], [high, 30 - high]] for low, high in pairs]
    expected = [(stats.fisher_exact if np.min(x) <= 5 else stats.chi2_contingency)(x).pvalue for x in tables]
    np.testing.assert_allclose(canalization.extremes_pvalue(*pairs.T, 30), expected)
    null, true = rng.random((300, 3)), rng.random((20, 3)) ** 2
    least = stats.false_discovery_control(np.vstack([null, true]), axis=None).reshape(-1, 3).min(1)
    area = canalization.auroc(*canalization.in_order(null), *canalization.in_order(true))
    assert area == pytest.approx(stats.mannwhitneyu(least[:300], least[300:]).statistic / 6000)


def test_commands(command, refusal, counts, tmp_path):
    tr.io.write(counts, path := tmp_path / "counts.h5ad")
    names, true = counts.var_names, counts.var["canalized"]
    (tmp_path / "sets.gmt").write_text(
        "\n".join("\t".join([k, "", *x]) for k, x in (("a", names[true]), ("b", names[~true]), ("c", ["x"])))
    )

    def table(name, *arguments):
        command("siblings", *arguments, "--out", tmp_path / name)
        assert (tmp_path / name / "report.html").exists()
        return pd.read_csv(tmp_path / name / f"{name}.tsv", sep="\t")

    snps = table("snps", "test", path)
    assert (snps["fdr"] < 0.05)[true[snps["gene"]].to_numpy()].mean() > 0.4
    sets = table("identity_sets", "identity", path, "--gmt", tmp_path / "sets.gmt", "--model", "--draws", 99)
    sets = sets.query("family == 'all'").set_index("set")
    assert (sets["pvalue"] < 0.01).tolist() == [True, False, False]
    assert sets["status"]["c"] == "too few genes"
    pairs = table("correlation", "correlation", path)
    assert pairs["correlation"][0] == pytest.approx(stats.spearmanr(*counts.X[[0, 4]].toarray()).statistic, abs=1e-6)
    power = table("power", "power", "--coverage", 10, 50, "--founder-cells", 64, "--families", 5, "--repeats", 30)
    assert power["auroc"][0] == pytest.approx(0.697, abs=0.03)  # as published
    assert table("penetrance", "penetrance", "--alpha", 1)["penetrance"].tolist() == pytest.approx([0.5] * 369)
    assert "must have 2" in refusal("siblings", "test", path, "--family", "individual", "--out", tmp_path / "no")
    assert "two time points" in refusal("siblings", "identity", path, "--where", "time=1", "--out", tmp_path / "no")


def test_noisy_snps_at_one_time_do_not_pass_for_differences(rng):
    noise = rng.gamma(1, 0.02, 1000).clip(1e-5, 0.5)
    pvalue = tr.tl.sibling_snps(tr.sim.siblings(1000, n_times=1, depth=300, correlation=noise, seed=rng))["pvalue"]
    assert 0.03 < np.mean(pvalue < 0.05) < 0.07
    assert np.mean(pvalue < 0.001) < 0.005
