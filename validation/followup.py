"""Pseudobulk, total expression, matched backgrounds, enrichment and motifs."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import expit

import tremula as tr
from tremula.pipelines.genome import build_reference
from validation.limits import Measure, discoveries, null_pvalues


def pseudobulk(seed):
    """Rows of very unequal size, from cells whose dispersions vary widely; a twentieth use one allele at a time."""
    rng, n_genes = np.random.default_rng(seed), 11_000
    for depth, sizes, broken in [
        ("droplet", [20, 200, 60, 150] * 2, False),
        ("smartseq", [5, 40, 15, 30, 8, 20], False),
        ("droplet", [100, 40] * 2, True),
    ]:
        row, n = np.repeat(np.arange(len(sizes)), sizes), len(sizes) // 2
        theta = np.where(bursty := rng.random(n_genes) < 0.05, 5, rng.lognormal(-3, 1, n_genes))
        shape = {"shape": "logit-normal", "ambient": 0.1} if broken else {}
        counts = tr.sim.split_alleles(tr.sim.totals(row.size, n_genes, depth, seed=rng), 0.5, theta, seed=rng, **shape)
        counts.obs = counts.obs.assign(sample=row % n, kind=row // n)
        bulk, name = tr.tl.pseudobulk(counts, by="kind"), f"pseudobulk, {n} samples, {depth}{', misfit' * broken}"
        results = tr.analyze(bulk, by="kind")
        first = results.imbalance[:n_genes]
        yield from null_pvalues(f"{name}, imbalance", results.imbalance["pvalue"], results.imbalance["n_reads"])
        yield from null_pvalues(f"{name}, groups", results.group_mean["pvalue"], first["n_reads"])
        for test, table in (("imbalance", first), ("groups", results.group_mean)):
            false = (table["pvalue"][bursty].dropna() < 0.05).mean()
            yield Measure(f"{name}, {test}: p < 0.05, one allele a cell", false, high=0.075)


def expression(seed):
    rng, n_genes = np.random.default_rng(seed), 15_000
    for name, samples, scale in [("paired", [0, 1, 2] * 2, 0.3), ("unpaired", range(6), 1), ("2 a group", range(4), 1)]:
        second, changed = np.arange(len(samples)) >= len(samples) // 2, rng.random(n_genes) < 0.2
        mean = scale * rng.lognormal(4, 1.5, n_genes) * rng.lognormal(0, 0.7, (second.size, 1))
        mean *= np.exp(np.outer(second, changed * rng.normal(0, 1.5, n_genes)))
        mean *= rng.lognormal(0, 0.3 * (name == "paired"), mean.shape)[list(samples)]
        dispersion = rng.lognormal(-3.3, 0.7, n_genes)
        reads = csr_array(rng.poisson(rng.gamma(1 / dispersion, mean * dispersion)))
        counts = tr.sim.split_alleles(reads, 0.5, 0, seed=rng)
        counts.obs = counts.obs.assign(sample=list(samples), kind=second)
        table, name = tr.tl.expression(counts, by="kind"), f"total expression, {name}"
        yield from null_pvalues(name, table["expression_pvalue"][~changed], table["n_reads"][~changed])
        yield from discoveries(name, table["expression_fdr"], changed)


def _biased_sets(rng, reads, n_sets, sizes):
    """Genes drawn in proportion to their reads, which is far more biased than real sets are."""
    draws = (np.log(reads) + rng.gumbel(size=reads.size) for _ in range(n_sets))
    return {
        f"set{k}": np.argpartition(-keys, size)[:size].astype(str).tolist()
        for k, (keys, size) in enumerate(zip(draws, rng.integers(*sizes, n_sets), strict=True))
    }


def enrichment(seed):
    rng, n_genes, null, naive, found = np.random.default_rng(seed), 5000, [], [], []
    for _ in range(10):
        reads = rng.lognormal(6, 1.5, n_genes)
        sets, chance = _biased_sets(rng, reads, 1000, (15, 400)), expit(np.log(reads) - 8)
        result = pd.DataFrame({"gene": range(n_genes), "n_reads": reads, "fdr": 1.0 * (rng.random(n_genes) > chance)})
        null.append(tr.annotate.enrich(result, sets))
        naive.append(tr.annotate.enrich(result.assign(n_reads=1), sets))
        sets["planted"] = (planted := rng.choice(n_genes, 100, replace=False)).astype(str).tolist()
        result.loc[planted[:25], "fdr"] = 0.0
        found.append(tr.annotate.enrich(result, sets).set_index("set").loc["planted", "fdr"] < 0.05)
    null = pd.concat(null)
    yield from null_pvalues("enrichment, sets biased to high expression", null["pvalue"], null["n_genes"])
    yield Measure("enrichment: p < 0.05 by Fisher's test of the same sets", (pd.concat(naive)["pvalue"] < 0.05).mean())
    yield Measure("enrichment: found a set of 100 with 25 planted, among 1,000", np.mean(found), low=0.9)


def matched_dispersion(seed):
    """Dispersion falls with expression, and the sets are well expressed."""
    rng, n_genes, pvalues = np.random.default_rng(seed), 2000, []
    for _ in range(10):
        reads = rng.lognormal(6, 1.2, n_genes)
        cells = 1000 * -np.expm1(-reads * rng.uniform(0.5, 1, n_genes) / 1000)
        theta = rng.lognormal(-0.5 * np.log(reads), 0.8) * (rng.random(n_genes) > 0.1)
        result = pd.DataFrame({"gene": range(n_genes), "n_reads": reads, "n_cells": cells, "theta": theta})
        pvalues.append(tr.annotate.compare_dispersion(result, _biased_sets(rng, reads, 200, (20, 500)))["pvalue"])
    yield Measure("matched dispersion, 2,000 biased sets: p < 0.05", (pd.concat(pvalues) < 0.05).mean(), 0.025, 0.065)
    members = _biased_sets(rng, reads, 1, (150, 151))["set0"]
    result.loc[list(map(int, members)), "theta"] /= 2
    pvalue = tr.annotate.compare_dispersion(result, members)["pvalue"].item()
    yield Measure("matched dispersion: p of 150 genes with half the dispersion", pvalue, high=0.01)


def motifs(seed):
    """Random motifs over simulated promoters, against biases with heavy tails that owe nothing to them."""
    rng, genome = np.random.default_rng(seed), tr.sim.genome({"1": 1_500_000}, share_a1=0.3, seed=seed)
    matrices = (100 * rng.dirichlet([0.4] * 4, rng.integers(8, 15)).T for _ in range(200))
    genes, groups = genome.annotation.genes.index, np.arange(120)
    result = pd.MultiIndex.from_product([groups, genes], names=["group", "gene"]).to_frame(index=False)
    result = result.assign(log2fc=rng.standard_t(2, len(result)), fdr=0.5)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        build_reference(*genome.write(folder), folder / "f1", parents=("A", "B"))
        rows = ("\n".join(" ".join(map(str, row)) for row in matrix) for matrix in matrices)
        (folder / "motifs.txt").write_text("".join(f">M{k}\n{text}\n" for k, text in enumerate(rows)))
        table = tr.annotate.motifs(result, folder / "f1", folder / "motifs.txt")
    yield from null_pvalues("motifs and allelic bias", table["pvalue"], table["n_genes"])


CHECKS = [(pseudobulk,), (expression,), (enrichment,), (matched_dispersion,), (motifs,)]
