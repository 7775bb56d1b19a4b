"""Replicates, reciprocal crosses, continuous states, unphased donors and genes' own nulls."""

import numpy as np
from scipy.special import expit, logit

import tremula as tr
from validation.limits import Measure, coverage, discoveries, null_pvalues
from validation.scenarios import BACKGROUND, N_GENES

_CELLS_PER_SAMPLE = {"droplet": 100, "smartseq": 16, "bulk": 2}


class Animals:
    """Two conditions of `n` samples, each with two cell types. Samples scatter by a logit sd that varies by gene."""

    def __init__(self, n, scatter, depth, seed):
        self.rng = rng = np.random.default_rng(seed)
        # A kind of cell is one cell type of one sample. Samples differ threefold in size.
        sizes = np.maximum(_CELLS_PER_SAMPLE[depth] / 2 * rng.uniform(0.5, 1.5, 2 * n), 1).astype(int).repeat(2)
        self.kind = np.repeat(np.arange(4 * n), sizes)
        self.sample, self.cell_type = np.divmod(np.arange(4 * n), 2)
        self.condition = self.sample // n
        self.totals = tr.sim.totals(self.kind.size, N_GENES, depth, scale=1 + (depth == "droplet"), seed=rng)
        self.reads = self.totals.sum(0)
        self.theta = {"droplet": 0.05, "smartseq": 0.3, "bulk": 0.002}[depth] * rng.lognormal(0, 0.7, N_GENES)
        self.sd = scatter * rng.lognormal(-0.125, 0.5, N_GENES)
        self.own = rng.normal(0, 0.5, N_GENES)
        self.planted = rng.random(N_GENES) < 0.25
        self.effect = self.planted * rng.choice([-1, 1], N_GENES)

    def scatter(self, by):
        return self.rng.normal(0, self.sd, (by.max() + 1, N_GENES))[by]

    def draw(self, shift, theta=None, **columns):
        ratio = expit(logit(BACKGROUND) + shift + self.scatter(self.sample))
        counts = tr.sim.split_alleles(
            self.totals, ratio, self.theta if theta is None else theta, kind=self.kind, seed=self.rng
        )
        for name, values in {
            "sample": self.sample,
            "condition": self.condition,
            "cell_type": self.cell_type,
            **columns,
        }.items():
            counts.obs[name] = values[self.kind]
        return counts


def replicates(n, scatter, depth, seed):
    a = Animals(n, scatter, depth, seed)
    one = {"where": {"condition": 0}}
    yield from null_pvalues("imbalance", tr.tl.imbalance(a.draw(0), **one)["pvalue"], a.reads)
    table = tr.tl.imbalance(a.draw(a.effect), **one)
    yield from discoveries("imbalance", table["fdr"], a.planted)
    yield coverage("ratio", table["ratio_low"], table["ratio_high"], expit(logit(BACKGROUND) + a.effect))
    for by, label in (("condition", a.condition), ("cell_type", a.cell_type)):
        # Cell types of one sample share its scatter, and add half as much of their own.
        own = a.own + a.scatter(np.arange(label.size)) / 2 * (by == "cell_type")
        results = tr.analyze(a.draw(own), by=by)
        yield from null_pvalues(f"group mean by {by}", results.group_mean["pvalue"], a.reads)
        table = tr.tl.group_mean(a.draw(own + a.effect * (label[:, None] - 0.5)), by=by)
        yield from discoveries(f"group mean by {by}", table["fdr"], a.planted)
    if depth != "bulk":
        unsteady = a.theta * np.exp(2.5 * a.scatter(a.sample))
        table = tr.tl.group_variance(a.draw(a.own, unsteady), by="condition")
        yield from null_pvalues("group variance by condition", table["pvalue"], a.reads)
        yield from null_pvalues("variance", tr.tl.variance(a.draw(a.own, 0.1))["pvalue"], a.reads)


def mixed_design(seed):
    """Groups both within and between samples, one of them with a single sample, and a covariate."""
    a = Animals(3, 0.2, "droplet", seed)
    group, sex = np.where(a.sample == 5, 4, 2 * a.condition + a.cell_type), a.sample % 2
    counts = a.draw(
        a.own + a.scatter(np.arange(group.size)) / 2 + sex[:, None] * a.effect, group=group, sex=sex.astype(str)
    )
    yield from null_pvalues("group mean", tr.tl.group_mean(counts, by="group", covariates=["sex"])["pvalue"], a.reads)


def cost_of_replicates(seed):
    """With four samples that do not differ, little is lost by not assuming so."""
    a = Animals(4, 0, "droplet", seed)
    for test, shift, options in (
        (tr.tl.imbalance, 0.4 * a.effect, {"where": {"condition": 0}}),
        (tr.tl.group_mean, a.own + 0.5 * a.effect * (a.condition[:, None] - 0.5), {"by": "condition"}),
        (
            tr.tl.group_mean,
            a.own + 0.7 * a.effect * (a.cell_type[:, None] - 0.5),
            {"by": "cell_type", "where": {"condition": 0}},
        ),
    ):
        counts = a.draw(shift)
        samples, cells = ((test(counts, sample=x, **options)["fdr"] < 0.05) & a.planted for x in ("sample", "none"))
        yield Measure(
            f"{test.__name__} {options.get('by', '')}: share kept of {cells.sum()} true calls",
            (samples & cells).sum() / cells.sum(),
            0.9,
        )


def crosses(n, scatter, seed):
    a = Animals(n, scatter, "droplet", seed)
    direction = 1 - 2 * a.condition[:, None]
    kind = a.rng.choice(["null", "parent", "strain", "imprinted"], N_GENES, p=[0.68, 0.15, 0.15, 0.02])
    sign = a.rng.choice([-1, 1], N_GENES)
    parent, strain = sign * ((kind == "parent") + 4 * (kind == "imprinted")), sign * (kind == "strain")
    results = tr.analyze(
        a.draw(parent * direction + strain, mother=np.where(a.condition, "a2", "a1")), maternal="mother"
    )
    table = results.parent_of_origin
    for name, truth, other in (("parent", parent, "strain"), ("strain", strain, "parent")):
        pvalue, called = table[f"{name}_pvalue"], table[f"{name}_fdr"] < 0.05
        yield from null_pvalues(name, pvalue[truth == 0], a.reads[truth == 0])
        yield from discoveries(name, table[f"{name}_fdr"], truth != 0)
        yield coverage(name, table[f"{name}_low"], table[f"{name}_high"], truth)
        yield Measure(f"{name}: pure effects of 1 logit found", called[kind == name].mean(), 0.85 if n >= 4 else 0)
        yield Measure(
            f"{name}: p < 0.05 in genes with only a {other} effect", (pvalue[kind == other] < 0.05).mean(), high=0.065
        )
    calls = results.monoallelic[kind == "imprinted"]
    yield Measure("imprinted genes called random", (calls["call"] == "random").sum(), high=0)
    yield Measure("imprinted genes said to follow a parent", calls["follows"].isin(["mother", "father"]).mean())


def trajectories(n, scatter, depth, seed):
    """Samples cover different stretches of time, and scatter in slope as well as in level."""
    a = Animals(n, scatter, depth, seed)
    sample = a.sample[a.kind]
    time = np.clip(a.rng.random(sample.size) * 0.7 + a.rng.random(2 * n)[sample] * 0.3, 0, 1)
    step = (time * 12).astype(int)
    a.kind, (a.sample, step) = sample * 13 + step, np.divmod(np.arange(2 * n * 13), 13)
    a.condition = a.cell_type = a.sample * 0
    x = (step[:, None] - 6) / 6
    shape = np.where(a.rng.random(N_GENES) < 0.5, x, 1 - 2 * x**2)
    for sample in ("sample", "none") if scatter == 0 else ("sample",):
        for planted in (False, True):
            counts = a.draw(a.own + a.scatter(a.sample) * x + planted * a.effect * shape, time=x.ravel())
            table = tr.tl.along(counts, along="time", sample=sample)
            name = f"along, sample {sample}"
            yield from (
                discoveries(name, table["fdr"], a.planted) if planted else null_pvalues(name, table["pvalue"], a.reads)
            )


def time_course(n, scatter, seed):
    """Each sample is taken at one time."""
    a = Animals(n, scatter, "droplet", seed)
    time = a.sample % max(3, n // 2)
    yield from null_pvalues("along", tr.tl.along(a.draw(a.own, time=time), along="time")["pvalue"], a.reads)
    shift = a.own + 2 * a.effect * (time[:, None] / time.max() - 0.5)
    yield from discoveries("along", tr.tl.along(a.draw(shift, time=time), along="time")["fdr"], a.planted)


def donors(n, scatter, seed):
    a = Animals(n, scatter, "droplet", seed)
    flip = a.rng.choice([-1, 1], (2 * n, N_GENES))[a.sample]
    for name, test, always, effect, options in (
        ("imbalance", tr.tl.imbalance, 0, 1.2 * a.effect, {"where": {"condition": 0}}),
        ("cell types", tr.tl.group_mean, a.own, 1.5 * a.effect * a.cell_type[:, None], {"by": "cell_type"}),
        (
            "conditions",
            tr.tl.group_mean,
            0.6 * a.own,
            1.8 * a.planted * np.sign(a.own) * a.condition[:, None],
            {"by": "condition"},
        ),
    ):
        null, planted = (test(a.draw(flip * shift), unphased=True, **options) for shift in (always, always + effect))
        yield from null_pvalues(f"unphased, {name}", null["pvalue"], a.reads)
        yield from discoveries(f"unphased, {name}", planted["fdr"], a.planted)


def donors_with_heavy_tails(n, law, seed):
    """The donors' scatter has a long tail over genes, which reaches the size of the planted imbalance."""
    a = Animals(n, 0.2, "droplet", seed)
    laws = {"half t": np.abs(a.rng.standard_t(3, N_GENES)), "inverse chi": (a.rng.chisquare(4, N_GENES) / 4) ** -0.5}
    a.sd, flip = 0.15 * laws[law], a.rng.choice([-1, 1], (2 * n, N_GENES))[a.sample]
    null = tr.tl.imbalance(a.draw(0), unphased=True)
    yield Measure("unphased: p < 0.05", np.mean(null["pvalue"].dropna() < 0.05), high=0.075)
    yield Measure("unphased: calls with no imbalance", (null["fdr"] < 0.05).sum(), high=10)
    for name, size in (("one size", 1.2), ("all sizes", a.rng.normal(0, 1, N_GENES))):
        called = tr.tl.imbalance(a.draw(flip * size * a.effect), unphased=True)["fdr"].to_numpy() < 0.05
        false = (called & ~a.planted).sum() / max(called.sum(), 1)
        yield Measure(f"unphased, effects of {name}: found", called[a.planted].mean())
        yield Measure(f"unphased, effects of {name}: false share of calls", false, high=0.08)


def own_nulls(sample, seed):
    """Mapping bias differs by gene, and is known only from 60 DNA reads or so."""
    a = Animals(3, 0.2 * (sample != "none"), "droplet", seed)
    dna = tr.sim.split_alleles(
        tr.sim.totals(2, N_GENES, "bulk", scale=0.1, seed=a.rng), expit(logit(BACKGROUND) + a.own), 0, seed=a.rng
    )
    for planted in (False, True):
        counts = a.draw(a.own + planted * 1.5 * a.effect)
        counts.var = tr.tl.null_ratio(dna=dna)
        known = counts.var["null_ratio"].notna().to_numpy()
        table = tr.tl.imbalance(counts, sample=sample)[known]
        yield from (
            discoveries("own null", table["fdr"], a.planted[known])
            if planted
            else null_pvalues("own null", table["pvalue"], a.reads[known])
        )


def bulk_samples(n, seed):
    """One row a sample, with more scatter in the genes of low expression."""
    a = Animals(n, 0.2, "bulk", seed)
    a.totals, a.kind = a.totals[::2], a.kind[::2]
    a.sd *= (a.reads / np.median(a.reads)) ** -0.25
    yield from null_pvalues(
        "group mean", (null := tr.tl.group_mean(a.draw(a.own, 0), by="condition"))["pvalue"], a.reads
    )
    yield Measure(
        "group mean: p < 0.05, least covered",
        (null["pvalue"][a.reads < np.quantile(a.reads, 0.25)] < 0.05).mean(),
        high=0.065,
    )
    table = tr.tl.group_mean(a.draw(a.own + a.effect * (a.condition[:, None] - 0.5), 0), by="condition")
    yield from discoveries("group mean", table["fdr"], a.planted)


def one_sided_changes(seed):
    """Changes that all go one way must not be taken for background, nor unequal scatter for change."""
    a = Animals(5, 0.2, "droplet", seed)
    table = tr.tl.group_mean(a.draw(a.own + 0.5 * a.planted * a.cell_type[:, None]), by="cell_type")
    yield from discoveries("cell types", table["fdr"], a.planted)
    few = a.sample >= 8
    table = tr.tl.group_mean(
        a.draw(a.own + few[:, None] * (1.5 * a.scatter(a.sample) + 2 * a.planted), few=few), by="few"
    )
    yield from discoveries("8 steady samples against 2 unsteady ones", table["fdr"], a.planted)


_GRID = [(n, scatter) for n in (2, 3, 10) for scatter in (0, 0.2)]
CHECKS = [
    *((replicates, *each, "droplet") for each in _GRID),
    *((replicates, 3, scatter, depth) for depth in ("smartseq", "bulk") for scatter in (0, 0.2)),
    *((bulk_samples, n) for n in (2, 3, 10)),
    (mixed_design,),
    (one_sided_changes,),
    (cost_of_replicates,),
    *((crosses, *each) for each in [*_GRID, (4, 0.2)]),
    *((trajectories, *each, "droplet") for each in _GRID),
    (trajectories, 3, 0, "smartseq"),
    *((time_course, *each) for each in _GRID),
    *((donors, *each) for each in _GRID),
    *((donors_with_heavy_tails, n, law) for n in (2, 6) for law in ("half t", "inverse chi")),
    (own_nulls, "sample"),
    (own_nulls, "none"),
]
