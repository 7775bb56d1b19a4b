"""Allelic states and bursting on simulated cells, whose truth is known."""

import anndata
import numpy as np

import tremula as tr
from validation.limits import Measure, coverage, discoveries, null_pvalues

_LAYERS = ("p_a1", "p_both", "p_a2")


def probabilities(depth, engine, method, truth, seed):
    """In each tenth of stated probability, the state is true as often as stated.

    Shapes come from the paper's prior. The default calls a mean beyond 7/8 monoallelic, so the truth "separated" leaves
    such biallelic states out. Limits apply where truth and method mean the same by a state.
    """
    rng, n_genes, slack = np.random.default_rng(seed), 2000, 0 if truth == method else np.inf
    weights, shapes = rng.dirichlet([1, 1, 1], n_genes), [7, 2, 2] + 2 * np.abs(rng.standard_cauchy((2 * n_genes, 3)))
    shapes = shapes[(shapes[:, 1:].max(1) < 7 * shapes[:, 1:].min(1)) | (truth == "scbase")][:n_genes]
    totals = tr.sim.totals(500 if depth == "droplet" else 122, n_genes, depth, seed=rng)
    counts = tr.sim.allelic_states(totals, weights, shapes, seed=rng)
    result = tr.tl.states(counts, engine=engine, method=method, seed=seed)
    read = totals.toarray() > 0
    stated = np.concatenate([result.cells.layers[name].toarray()[read] for name in _LAYERS])
    true = np.concatenate([counts.layers["state"].toarray()[read] == state for state in range(3)])
    tenth = (10 * stated).astype(int).clip(max=9)
    gaps = np.bincount(tenth, stated - true) / np.bincount(tenth)
    yield Measure("largest gap between probability and frequency", np.abs(gaps).max(), high=0.03 + slack)
    found, sd = (result.genes[[f"pi_{s}{end}" for s in ("a1", "both", "a2")]].to_numpy() for end in ("", "_sd"))
    yield coverage("weights", found - 1.96 * sd, found + 1.96 * sd, weights)._replace(low=0.9 - slack)


def imitation(engine, seed):
    """Genes with no biallelic cell, or only such cells, must not be put in another state."""
    totals = tr.sim.totals(122, 300, "smartseq", seed=seed)
    for pattern, weights, shapes in (
        ("a1", [1, 0, 0], [200, 8, 8]),
        ("a1+a2", [0.5, 0, 0.5], [200, 8, 8]),
        ("both", [0, 1, 0], [200, 35, 15]),
    ):
        counts = tr.sim.allelic_states(totals, weights, shapes, seed=seed)
        for method in ("separated", "scbase"):
            genes = tr.tl.states(counts, engine=engine, method=method).genes.query("n_reads >= 1000")
            least = 0.98 if method == "separated" else -np.inf
            yield Measure(f"{method}: pattern {pattern} found", np.mean(genes["pattern"] == pattern), least)


def equal_groups(depth, seed):
    rng, n_genes = np.random.default_rng(seed), 12_000
    totals = tr.sim.totals(600 if depth == "droplet" else 120, n_genes, depth, seed=rng)
    counts = tr.sim.allelic_states(totals, rng.dirichlet([1, 1, 1], n_genes), seed=rng)
    counts.obs["stage"] = np.array(["a", "b", "c"])[np.arange(counts.n_obs) % 3]
    switches = tr.tl.states(counts, by="stage", engine="em").switches
    yield from null_pvalues("switches", switches["pvalue"], totals.sum(0))


def unequal_samples(n_cells, seed):
    """Three samples in each of two groups, whose weights differ from sample to sample, and not by group."""
    rng, n_genes = np.random.default_rng(seed), 12_000
    typical = rng.dirichlet([2, 2, 2], n_genes)
    samples = {}
    for name in "abcdef":
        weights = rng.gamma(10 * typical)
        totals = tr.sim.totals(n_cells, n_genes, "smartseq", seed=rng)
        samples[name] = tr.sim.allelic_states(totals, weights / weights.sum(1, keepdims=True), seed=rng)
    counts = anndata.concat(samples, label="sample", index_unique="-")
    counts.obs["stage"] = counts.obs["sample"].isin(list("abc"))
    pvalue = tr.tl.states(counts, by="stage", engine="em").switches["pvalue"]
    yield from null_pvalues("switches", pvalue, np.ravel(counts.layers["a1"].sum(0) + counts.layers["a2"].sum(0)))


def always_on(n_cells, n_genes, seed):
    """Poisson counts in two kinds of cell, one ten times as deep as the other."""
    rng, pvalues, reads = np.random.default_rng(seed), [], []
    for _ in range(-(-20_000 // n_genes)):
        mean = np.outer(rng.choice([0.3, 3], n_cells), rng.lognormal(0, 1, n_genes))
        pvalues.append(tr.tl.bursting(tr.make_counts(rng.poisson(mean), rng.poisson(mean)))["pvalue"])
        reads.append(mean.sum(0))
    yield from null_pvalues("default", np.concatenate(pvalues), np.concatenate(reads))


def independent_alleles(n_cells, n_genes, seed):
    """Depth varies tenfold between cells, and the size of bursts varies between genes."""
    rng, parts = np.random.default_rng(seed), range(-(-14_000 // n_genes))
    sets = [
        tr.sim.bursts(n_cells, n_genes, depth_range=10, burst_size=rng.lognormal(0.5, 1, n_genes), seed=rng)
        for _ in parts
    ]
    default, plain = (
        np.concatenate([tr.tl.bursting(counts, plain_bursting=plain)[["pvalue", "n_both"]] for counts in sets])
        for plain in (False, True)
    )
    reads = np.concatenate([np.ravel((counts.layers["a1"] + counts.layers["a2"]).sum(0)) for counts in sets])
    yield from null_pvalues("default", default[:, 0], reads)
    yield Measure("plain: p < 0.05", np.mean(plain[np.isfinite(plain[:, 0]), 0] < 0.05))


def programs(n_cells, depth, seed, n_genes=3000):
    """Cells differ along five programs, each of which moves some genes. A tenth of the genes do burst together."""
    rng, planted = np.random.default_rng(seed), np.arange(n_genes) % 10 == 0
    pulls = rng.normal(0, 0.7, (5, n_genes)) * (rng.random((5, n_genes)) < 0.25)
    activity = np.column_stack([rng.normal(size=(n_cells, 3)), 2.0 * (rng.random((n_cells, 2)) < 0.25)])
    mean = depth * rng.lognormal(0, 0.4, (n_cells, 1)) * rng.lognormal(0, 1, n_genes) * np.exp(activity @ pulls)
    first, second = rng.gamma(0.7, 1 / 0.7, (2, *mean.shape))
    a1, a2 = (rng.poisson(mean * bursts) for bursts in (first, np.where(planted, first, second)))
    table = tr.tl.bursting(tr.make_counts(a1, a2, molecules="umis"))
    called = table["fdr"].to_numpy() < 0.05
    yield Measure("independent alleles: p < 0.05", np.mean(table["pvalue"][~planted].dropna() < 0.05), high=0.075)
    yield Measure("false share of calls", np.mean(~planted[called]), high=0.1)
    yield Measure("coordinated genes found", called[planted].mean(), low=0.3)


def coordinated_alleles(n_cells, burst_size, seed):
    """A fifth of the genes have a log odds ratio of 1."""
    planted = np.arange(12_000) % 5 == 0
    counts = tr.sim.bursts(
        n_cells, planted.size, log_odds_ratio=1.0 * planted, depth_range=10, burst_size=burst_size, seed=seed
    )
    table = tr.tl.bursting(counts)
    yield Measure("power at p < 0.05", np.mean(table["pvalue"][planted] < 0.05))
    yield Measure("median log odds ratio", table["log_odds_ratio"][planted].median())
    null = table[~planted]
    yield coverage("null log odds ratio", null["log_odds_ratio_low"], null["log_odds_ratio_high"], 0)
    if n_cells >= 1000 and burst_size >= 10:
        yield from discoveries("bursting", table["fdr"], planted)


CHECKS = [
    *(
        (probabilities, depth, *fit)
        for depth in ("smartseq", "droplet")
        for fit in (
            ("mcmc", "scbase", "scbase"),
            ("mcmc", "separated", "separated"),
            ("em", "separated", "separated"),
            ("mcmc", "separated", "scbase"),
        )
    ),
    (imitation, "mcmc"),
    (imitation, "em"),
    (equal_groups, "smartseq"),
    (equal_groups, "droplet"),
    (unequal_samples, 15),
    (unequal_samples, 60),
    (always_on, 60, 5000),
    (always_on, 1000, 500),
    *((independent_alleles, *size) for size in ((122, 14_000), (2000, 2000), (2000, 200), (500, 50))),
    *((programs, *size) for size in ((150, 5), (600, 0.5), (4000, 0.3))),
    *((coordinated_alleles, n_cells, size) for n_cells in (122, 1000) for size in (10, 2)),
]
