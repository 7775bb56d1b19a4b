"""Checks on real cortical neurons: agreement with the R package, shuffled labels, and planted effects."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.stats import betabinom, chi2, false_discovery_control, ncx2, spearmanr

import tremula as tr
from validation.data import DATA, KNOWN_GENES, ORGANOID, cortical_neurons, organoid
from validation.limits import Measure, found_at_true_fdr


def agreement_with_aspen(seed):
    counts = cortical_neurons()
    theirs = pd.read_csv(ORGANOID / "expected_aspen_cortical.csv", index_col=0).loc[counts.var_names]
    results = tr.analyze(counts, method="aspen", exclude=KNOWN_GENES)
    ours, variance = results.imbalance.set_index("gene"), results.variance.set_index("gene")
    yield Measure("background ratio", ours["null_ratio"].iloc[0], 0.5444, 0.5446)

    a1, reads = counts.layers["a1"].toarray(), counts.X.toarray()
    gain = betabinom.logpmf(a1, reads, ours["ratio"] / ours["theta"], (1 - ours["ratio"]) / ours["theta"]).sum(0)
    gain -= betabinom.logpmf(a1, reads, theirs["alpha"], theirs["beta"]).sum(0)
    yield Measure("least gain in log-likelihood (scipy is good to 1e-6)", gain.min(), low=-1e-6)
    yield Measure("largest difference in ratio", (ours["ratio"] - theirs["bb_mu"]).abs().max(), high=0.005)

    for name, table, column, least in (
        ("imbalance", ours, "pval_mean", 0.99),
        ("variance", variance, "pval_disp", 0.95),
    ):
        pvalue = theirs[column].dropna()
        same = (table.loc[pvalue.index, "fdr"] < 0.05) == (false_discovery_control(pvalue) < 0.05)
        yield Measure(f"{name}: same call", same.mean(), low=least)
    # Their p-value counts 500 draws. Where their optimiser found the maximum, ours must lie within its error.
    fitted = theirs[(variance["theta"] - theirs["bb_theta"]).abs() < 2e-4].dropna(subset="pval_disp")
    pvalue = variance.loc[fitted.index, "pvalue"]
    within = (pvalue - fitted["pval_disp"]).abs() <= 3 * np.sqrt(pvalue * (1 - pvalue) / 500) + 1 / 500
    yield Measure("variance: p within 3 simulation errors, where their fit converged", within.mean(), low=0.95)

    theirs = pd.read_csv(ORGANOID / "expected_aspen_shuffled.csv", index_col=0).dropna()
    results = tr.analyze(counts, by="group", method="aspen", null_ratio=0.54)
    for name, column in (("group_mean", "llr_group_mean"), ("group_variance", "llr_group_var")):
        statistic = results.tables[name].set_index("gene").loc[theirs.index, "statistic"]
        yield Measure(f"{name}: Spearman correlation", spearmanr(statistic, -theirs[column]).statistic, low=0.9)
        yield Measure(f"{name}: median error of the statistic", (statistic + 2 * theirs[column]).abs().median())


def shuffled_labels(seed):
    counts, rng = cortical_neurons(), np.random.default_rng(seed)
    false = {"group_mean": 0, "group_variance": 0}
    for _ in range(100):
        counts.obs["group"] = rng.permutation(counts.n_obs) % 3
        results = tr.analyze(counts, by="group")
        for name in false:
            false[name] += (results.tables[name]["fdr"] < 0.05).any()
    for name, shuffles in false.items():
        yield Measure(f"{name}: shuffles of 100 with a false call", shuffles, high=12)


def mixed_scenario(seed, repeats=100):
    """Real totals in three random groups. A fifth of the genes shift in mean, and a fifth in dispersion."""
    counts, rng = cortical_neurons(), np.random.default_rng(seed)
    fit, totals = tr.tl.fit(counts), csr_array(counts.X)
    ratio, theta = fit["ratio"].clip(0.2, 0.8).to_numpy(), fit["theta"].clip(0.001, 1).to_numpy()
    reads = totals.toarray()
    noncentrality = (reads * (1 + theta) / (1 + reads * theta)).sum(0) * 2 / 3 * 0.05**2 / (ratio * (1 - ratio))
    runs, ideal = [], []
    for _ in range(repeats):
        fifth, group = rng.permutation(counts.n_vars) % 5, rng.integers(3, size=counts.n_obs)
        means = ratio + np.array([[-0.05], [0], [0.05]]) * (fifth == 0)
        dispersions = np.where(fifth == 1, [[0.001], [0.05], [0.2]], theta)
        drawn = tr.sim.split_alleles(totals, means, dispersions, kind=group, seed=rng)
        drawn.obs["group"] = group
        for method in ("calibrated", "aspen"):
            results = tr.analyze(drawn, by="group", null_ratio=0.54, method=method)
            for k, name in enumerate(("group_mean", "group_variance")):
                table, truth = results.tables[name], fifth == k
                called = table["fdr"].to_numpy() < 0.05
                found = found_at_true_fdr(table["pvalue"], truth)
                runs.append((name, method, called[truth].sum(), called.sum(), truth.sum(), found))
        pvalue = chi2.sf(ncx2.rvs(2, noncentrality * (fifth == 0) + 1e-9, random_state=rng), 2)
        ideal.append((false_discovery_control(pvalue) < 0.05)[fifth == 0].mean())
    sums = (
        pd.DataFrame(runs, columns=["test", "method", "true", "calls", "planted", "found"])
        .groupby(["test", "method"])
        .sum()
    )
    yield Measure("group_mean: share that an ideal test with known dispersions finds", np.mean(ideal))
    # No test of any difference between three groups reaches 45%; the pass limit is 95% of the ideal one.
    for name, least in (("group_mean", 0.95 * np.mean(ideal)), ("group_variance", 0.2)):
        ours = sums.loc[name, "calibrated"]
        yield Measure(f"{name}: share of planted genes found", ours["true"] / ours["planted"], low=least)
        yield Measure(f"{name}: false share of calls", 1 - ours["true"] / ours["calls"], high=0.07)
        theirs = sums.loc[(name, "aspen"), "found"]
        yield Measure(f"{name}: found at a true FDR of 0.05 (ASPEN: {theirs})", ours["found"], low=theirs)


def clones(seed):
    """Two clones against two is a comparison of nothing but chance, except on X."""
    counts = cortical_neurons()
    autosomal = ~counts.var_names.isin(tr.io.read_gene_list(ORGANOID / "xy_genes.txt"))
    for partner in ("clone2", "clone3", "clone4"):
        counts.obs["half"] = counts.obs["clone"].isin(["clone1", partner])
        for sample, most in (("none", np.inf), ("clone", 3)):
            called = tr.tl.group_mean(counts, by="half", sample=sample)["fdr"][autosomal] < 0.05
            yield Measure(f"clone1 with {partner}, --sample {sample}: autosomal calls", called.sum(), high=most)


def bursting(seed):
    table = tr.tl.bursting(organoid(), by="cell_type", sample="clone").dropna(subset="fdr")
    yield Measure("tests called coordinated", np.mean((table["fdr"] < 0.05) & (table["log_odds_ratio"] > 0)), high=0.06)


CHECKS = [(bursting,), (clones,), (agreement_with_aspen,), (shuffled_labels,), (mixed_scenario,)]
NEEDS = [DATA]
