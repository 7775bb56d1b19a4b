"""Identical siblings: the published tables, and the calibration and power of the sibling and identity tests."""

import numpy as np
import pandas as pd

import tremula as tr
from validation.data import DATA
from validation.limits import Measure, discoveries, null_pvalues
from validation.xci import ARMADILLO, armadillo


def published_penetrance(seed):
    published = pd.read_csv(ARMADILLO / "published_haplosufficiency_alpha10.tsv", sep="\t")
    ours, columns = tr.tl.penetrance(), ["allele_freq", "hetero", "total", "hetero_share"]
    yield Measure(
        "largest relative difference", (ours[columns] / published[columns] - 1).abs().max(axis=None), high=1e-4
    )


def published_power(seed):
    published = pd.read_csv(ARMADILLO / "published_power_auroc_cells_by_coverage.tsv", sep="\t", index_col=0)
    ours = tr.tl.sibling_power(coverage=range(10, 201), founder_cells=list(published.index), families=5, seed=seed)
    difference = ours["auroc"].to_numpy() - published.to_numpy().ravel()
    yield Measure("mean difference over the 1,910 combinations", difference.mean())
    yield Measure("root mean squared difference", np.sqrt(np.mean(difference**2)))
    yield Measure("largest difference", np.abs(difference).max(), high=0.025)


def published_identity(seed):
    found = tr.tl.identity(armadillo(), family="quad", where={"quad": ["12-10", "16-20", "16-30"]}, seed=seed).iloc[0]
    yield Measure("score on the X (published: 2.56)", found["score"])
    yield Measure("p by permutation", found["pvalue"], high=0.01)
    yield Measure("p by convolution (published: 5.9e-05)", found["convolution_pvalue"], high=0.01)


def _design(name, n_snps, rng):
    """Simulation options. Tied ratios abound at low depth."""
    return {
        "binomial": {"correlation": 0},
        "overdispersed": {"correlation": 0.02, "drift": 0.3},
        "shallow": {"depth": 8, "depth_spread": 0.3, "correlation": 0.02},
        "deep": {"depth": 1000, "correlation": 0.05},
        "noisy SNPs": {"correlation": rng.gamma(1, 0.02, n_snps).clip(1e-5, 0.5)},
        "uneven libraries": {
            "correlation": rng.lognormal(-4.5, 1, (3, 4, 1)),
            "depth": rng.lognormal(4, 0.7, (3, 4, 1)),
        },
        "twins twice": {"n_siblings": 2, "n_times": 2, "correlation": 0.02},
        "ten clones": {"n_siblings": 10, "n_families": 2, "correlation": 0.02},
        "one time": {"n_times": 1, "correlation": 0.02},
        "one time, noisy SNPs": {"n_times": 1, "depth": 300, "correlation": rng.gamma(1, 0.02, n_snps).clip(1e-5, 0.5)},
    }[name]


def sibling_calibration(design, seed):
    rng = np.random.default_rng(seed)
    null = tr.tl.sibling_snps(tr.sim.siblings(5000, **_design(design, 5000, rng), seed=rng))
    yield from null_pvalues("siblings", null["pvalue"], null["n_reads"])
    counts = tr.sim.siblings(20_000, canalized=0.1, founder_cells=4, **_design(design, 20_000, rng), seed=rng)
    mixed = tr.tl.sibling_snps(counts)
    yield from discoveries("siblings", mixed["fdr"], counts.var["canalized"][mixed["gene"].astype(str)].to_numpy())


def few_snps(seed):
    rng = np.random.default_rng(seed)
    null = pd.concat(
        tr.tl.sibling_snps(tr.sim.siblings(35, n_families=1, correlation=0.02, seed=rng)) for _ in range(110)
    )
    yield from null_pvalues("35 SNPs in one family", null["pvalue"], null["n_reads"])


def sibling_power(design, seed):
    """Each test's cut-off is set where it truly calls 5%, or 1%, of null SNPs."""
    rng = np.random.default_rng(seed)
    options = {"n_families": 1, "canalized": 0.3, "founder_cells": 16} | _design(design, 4000, rng)
    counts = tr.sim.siblings(4000, **options, seed=rng)
    found = {}
    for method in ("deviance", "fisher"):
        table = tr.tl.sibling_snps(counts, method=method, draws=1000).dropna(subset="pvalue")
        true = counts.var["canalized"][table["gene"].astype(str)].to_numpy()
        # The published p-value has a floor, at which its statistic breaks the ties.
        rank = np.argsort(np.lexsort((-table["statistic"], table["pvalue"])))
        found[method] = {rate: rank[true] < np.quantile(rank[~true], rate) for rate in (0.05, 0.01)}
        yield Measure(f"{method}: null SNPs with p < 0.05", np.mean(table["pvalue"][~true] < 0.05))
    for rate, theirs in found["fisher"].items():
        yield Measure(f"power of the published test at a true {rate:.0%}", theirs.mean())
        gain = found["deviance"][rate].astype(int) - theirs
        error = gain.std() / np.sqrt(gain.size)
        yield Measure("the default's gain, limited by twice its simulation error", gain.mean(), -2 * error)


def identity_calibration(design, seed):
    """Each of 600 null families is one test, so a true 5% is seen as under 6.8% in 39 runs of 40."""
    options = {
        "plain": {},
        "tied": {"depth": 3, "depth_spread": 0},
        "one shallow sibling": {"depth": np.array([10, 60, 60, 200])[:, None]},
        "correlated rule": {},
    }[design]
    counts = tr.sim.siblings(150, n_families=600, **options, seed=seed)
    rule = "correlated" if design == "correlated rule" else "all"
    table = tr.tl.identity(counts, features=rule, min_reads=1, draws=999 if rule == "all" else 99, seed=seed)
    yield Measure("mean score", table["score"][0])
    yield Measure("p < 0.05", np.mean(table["pvalue"][1:] < 0.05), 0.015, 0.068)
    yield Measure("p of all families together", table["pvalue"][0], 0.001)
    yield Measure("p < 0.05 by convolution", np.mean(table["convolution_pvalue"][1:] < 0.05))


_DESIGNS = (
    "binomial",
    "overdispersed",
    "shallow",
    "deep",
    "noisy SNPs",
    "uneven libraries",
    "twins twice",
    "ten clones",
    "one time",
    "one time, noisy SNPs",
)
NEEDS = [DATA]
CHECKS = [
    (published_penetrance,),
    (published_identity,),
    (published_power,),
    *((sibling_calibration, design) for design in _DESIGNS),
    (few_snps,),
    *((sibling_power, design) for design in ("binomial", "overdispersed", "shallow", "uneven libraries")),
    *((identity_calibration, design) for design in ("plain", "tied", "one shallow sibling", "correlated rule")),
]
