"""X inactivation: the published skews, the default's error and coverage, cell calls and the escape test."""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from anndata import concat

import tremula as tr
from tremula.errors import DesignError
from tremula.settings.xci import CellSettings, SkewSettings
from tremula.tl.xci.cells import cell_tables
from tremula.tl.xci.individuals import skew_tables
from validation.data import DATA, ORGANOID, organoid
from validation.limits import Measure, coverage, discoveries, null_pvalues

ARMADILLO = DATA / "armadillo"


@cache
def armadillo():
    return tr.io.read_long(
        ARMADILLO / "x_top_snp_counts.tsv",
        cell=["individual", "time"],
        gene=["scaffold", "pos"],
        a1="count1",
        a2="count2",
    )


def organoid_x():
    counts = organoid()
    counts = counts[:, counts.var_names.isin(tr.io.read_gene_list(ORGANOID / "xy_genes.txt"))].copy()
    counts.var["chrom"] = "X"
    return counts


def pbmc():
    path = DATA / "pbmc" / "chrX_snp_cell_counts.tsv.gz"
    return tr.io.read_long(path, cell="cell_barcode", gene="SNP_ID", a1="REFcount", a2="ALTcount")


def published_skews(seed):
    tables = skew_tables(armadillo(), SkewSettings(time="time", times="1", method="folded-normal"), by_time=False)
    both = pd.read_csv(ARMADILLO / "published_x_skew.tsv", sep="\t").merge(tables["skew"].dropna(), on="individual")
    yield Measure("individuals", len(both), 12, 12)
    yield Measure("largest difference in skew", (both["mu"] - both["skew"]).abs().max(), high=0.002)
    yield Measure("founder cells", tables["founders"]["founder_cells"].item(), 65.55, 65.65)
    for name, value in tr.tl.founders(armadillo()).filter(like="founder").iloc[0].items():
        yield Measure(f"default method, all times: {name}", value)


def skew_error(seed):
    """Each individual is fitted alone, so that none borrows from the others."""
    truth, rows = np.tile(np.linspace(0.5, 0.95, 10), 4), []
    for depth in (20, 50, 100, 200):
        counts = tr.sim.x_skews(truth, depth=depth, seed=[seed, depth])
        counts.obs["sex"] = "female"
        ours = pd.concat([tr.tl.skew(counts[[k]]) for k in range(len(truth))], ignore_index=True)
        # The published filter can leave too few SNPs for any estimate; those individuals are not held against it.
        rows.append(ours.assign(truth=truth, paper=tr.tl.skew(counts, method="folded-normal", min_snps=2)["skew"]))
    rows = pd.concat(rows)
    ours, paper = (((rows[name] - rows["truth"]) ** 2).mean() for name in ("skew", "paper"))
    yield Measure("root mean squared error", ours**0.5)
    yield Measure("root mean squared error, folded normal", paper**0.5)
    yield Measure("mean squared error over the folded normal's", ours / paper, high=0.2)
    yield coverage("skew", rows["skew_low"], rows["skew_high"], rows["truth"])._replace(low=0.9)


def skew_with_escape_and_bias(seed):
    truth = np.tile(np.linspace(0.5, 0.95, 10), 10)
    for phased in (False, True):
        counts = tr.sim.x_skews(truth, depth=100, escaping=0.15, null_ratio=0.55, phased=phased, seed=seed)
        rows = tr.tl.skew(counts, null_ratio=0.55 if phased else None)
        yield Measure(
            f"phased {phased}: root mean squared error", ((rows["skew"] - truth) ** 2).mean() ** 0.5, high=0.03
        )
        yield coverage(f"phased {phased}", rows["skew_low"], rows["skew_high"], truth)._replace(low=0.9)


def founder_cells(phased, seed):
    rng = np.random.default_rng(seed)
    for cells in (8, 32, 128):
        rows = []
        for depth in (20, 50, 100, 200) * 15:
            shares = rng.binomial(cells, 0.65 if phased else 0.5, 12) / cells
            counts = tr.sim.x_skews(shares, depth=depth, phased=phased, seed=rng)
            counts.obs["sex"] = "female"
            rows.append(tr.tl.founders(counts))
        rows = pd.concat(rows)
        yield Measure(f"{cells} cells: median estimate", rows["founder_cells"].median())
        yield coverage(f"{cells} cells", rows["founder_cells_low"], rows["founder_cells_high"], cells)._replace(low=0.9)


def organoid_halves(seed):
    counts, called, agree = organoid_x(), [], []
    rng = np.random.default_rng(seed)
    for _ in range(5):
        halves = np.array_split(rng.permutation(counts.n_vars), 2)
        p = np.array([tr.tl.xci_cells(counts[:, half].copy(), sample="clone")["prob_a1_active"] for half in halves])
        sure = (np.abs(p - 0.5) >= 0.45).all(0)
        called.append([sure.mean(), (np.abs(p - 0.5) >= 0.45).mean(1).min()])
        agree.append(np.mean((p[0] > 0.5)[sure] == (p[1] > 0.5)[sure]))
    yield Measure("cells that the weaker half calls, mean of 5 splits", np.mean(called, axis=0)[1], 0.85)
    yield Measure("cells that both halves call", np.mean(called, axis=0)[0], 0.85)
    yield Measure("of those, the halves agree", np.mean(agree), 0.98)


def five_reads(seed):
    """Cells with the organoids' genes, skew, and each gene's rate of reads against the call in either kind of cell."""
    real, rng = organoid_x(), np.random.default_rng(seed)
    call = tr.tl.xci_cells(real, sample="clone")["call"].to_numpy()
    a1, reads = real.layers["a1"].toarray(), real.X.toarray()
    ratio = np.array([a1[call == x].sum(0) / reads[call == x].sum(0) for x in ("a2", "a1")])
    depth = np.array([reads[call == x].sum(0) / reads[call == x].sum() for x in ("a2", "a1")])
    first = (rng.random(20_000) < np.sum(call == "a1") / np.isin(call, ["a1", "a2"]).sum()).astype(int)
    total = rng.multinomial(5, depth[first])
    drawn = rng.binomial(total, ratio[first])
    yield Measure("organoids: reads against the call", np.mean((depth * np.minimum(ratio, 1 - ratio)).sum(1)))
    best = (drawn @ np.log(ratio[1] / ratio[0]) + (total - drawn) @ np.log((1 - ratio[1]) / (1 - ratio[0]))) > 0
    yield Measure("right, if every rate were known", np.mean(best == first))
    for phased in (True, False):
        given = np.where(phased or rng.random(real.n_vars) < 0.5, drawn, total - drawn)
        counts = tr.make_counts(given, total - given, var=real.var, phased_across_features=phased)
        right = np.mean((tr.tl.xci_cells(counts)["prob_a1_active"] > 0.5) == first)
        yield Measure(f"phased {phased}: right", right if phased else max(right, 1 - right), 0.99)


def _escape_runs(setting, phased, escaping, n_runs, rng):
    for _ in range(n_runs):
        n_cells, reads, correlation = {"smartseq": (150, 5000, 0.1), "sparse": (3000, 4, 0)}.get(setting, (1500, 20, 0))
        background = 0.15
        if setting == "misspecified":  # background differs between cells and between genes
            background = (rng.beta(2, 11, (n_cells, 1)) * rng.lognormal(0, 0.25, 200)).clip(0, 1)
        counts = tr.sim.x_cells(
            n_cells,
            inactive_fraction=rng.uniform(0.15, 0.45, 200) * (rng.random(200) < escaping),
            reads=rng.poisson(reads * rng.lognormal(0, 0.4, n_cells)),
            a1_active=rng.uniform(0.3, 0.85),
            background=background,
            both=0.04,
            correlation=correlation,
            phased=phased,
            seed=rng,
        )
        yield tr.tl.escape(counts).assign(truth=counts.var["inactive_fraction"].to_numpy())


def escape_calibration(setting, phased, seed):
    rng = np.random.default_rng(seed)
    null = pd.concat(_escape_runs(setting, phased, 0, 56, rng))
    yield from null_pvalues("escape", null["pvalue"], null["n_reads"])
    mixed = pd.concat(_escape_runs(setting, phased, 0.2, 70 if setting == "sparse" else 36, rng))
    silenced = mixed.query("truth == 0")["pvalue"].dropna()
    yield Measure("escape: silenced genes among escaping ones, p < 0.05", np.mean(silenced < 0.05))
    yield from discoveries("escape", mixed["fdr"], mixed["truth"].to_numpy() > 0)
    yield coverage("escape", mixed["inactive_fraction_low"], mixed["inactive_fraction_high"], mixed["truth"])


def escape_in_few_cells(n_cells, seed):
    """Deep cells with hardly any background, whose reads of a gene go together. A tenth of the genes escape."""
    truth, rng = np.repeat([0.25, 0], [15, 135]), np.random.default_rng(seed)
    options = {"inactive_fraction": truth, "reads": 10_000, "correlation": 0.3, "background": 0.01}
    found = pd.concat(tr.tl.escape(tr.sim.x_cells(n_cells, **options, seed=rng)).assign(truth=truth) for _ in range(80))
    yield from null_pvalues("escape", *found.query("truth == 0")[["pvalue", "n_reads"]].to_numpy().T)
    yield from discoveries("escape", found["fdr"], found["truth"].to_numpy() > 0)


def pooled_donors(shares, n_cells, reads, rng, heterozygous=1.0):
    """Unphased cells of several females, with nothing to tell them apart. The first 10 of 100 genes escape."""
    options = {"inactive_fraction": np.repeat([0.3, 0], [10, 90]), "background": 0.05, "both": 0.03, "phased": False}
    expression = rng.lognormal(0, 1.2, 100)
    donors = [
        tr.sim.x_cells(
            size,
            expression=expression * (rng.random(100) < heterozygous),
            reads=rng.poisson(reads * rng.lognormal(0, 0.4, size)),
            a1_active=rng.uniform(0.2, 0.8),
            correlation=0.1 * (reads > 100),
            seed=rng,
            **options,
        )
        for size in (n_cells * np.array(shares)).astype(int)
    ]
    return concat(donors, index_unique="-", merge="first", uns_merge="first")


def mixed_individuals(seed):
    rng = np.random.default_rng(seed)
    for shares in ([1], [0.5, 0.5], [0.8, 0.2], [0.95, 0.05], [0.125] * 8):
        refused, false = [], []
        for (n_cells, reads), heterozygous, _ in product([(2000, 4), (400, 15), (60, 3000)], (1, 0.4), range(4)):
            try:
                table = tr.tl.escape(pooled_donors(shares, n_cells, reads, rng, heterozygous))
            except DesignError as error:
                refused.append("more than one phase" in str(error))
            else:
                false.append((table["fdr"][10:] < 0.05).sum())
        name = f"{len(shares)} donors, the last with {shares[-1]:.0%} of the cells"
        yield Measure(f"{name}: runs refused as mixed", sum(refused) / 24, high=np.inf if len(shares) > 1 else 0)
        yield Measure(f"{name}: false escapes a run", sum(false) / 24, high=1)


def escape_power(seed):
    """Genes with 300 reads, a tenth of them with 20% from the inactive X, under the organoids' background."""
    truth, rng = np.repeat([0.2, 0], [10, 90]), np.random.default_rng(seed)
    for phased in (True, False):
        options = {"inactive_fraction": truth, "expression": np.ones(100), "background": 0.17, "both": 0.04}
        found = [tr.tl.escape(tr.sim.x_cells(1500, **options, phased=phased, seed=rng))["fdr"][:10] for _ in range(20)]
        yield Measure(f"phased {phased}: found at FDR 0.05", np.mean(np.array(found) < 0.05), 0.8)


def blood_cells(seed):
    tables = cell_tables(pbmc(), CellSettings())
    found = tables["escape"].query("fdr < 0.05")
    print("     escape:", ", ".join(found["gene"] + np.where(found["pseudoautosomal"], "*", "")), "(* pseudoautosomal)")
    yield Measure("cells called", tables["cells"]["call"].isin(["a1", "a2"]).mean())
    yield Measure(
        "of DDX3X, EIF2S3, PRKX and ZFX, found", found["gene"].isin(["DDX3X", "EIF2S3", "PRKX", "ZFX"]).sum(), 4
    )


NEEDS = [DATA]
CHECKS = [
    (published_skews,),
    (skew_error,),
    (skew_with_escape_and_bias,),
    *((founder_cells, phased) for phased in (False, True)),
    (organoid_halves,),
    (five_reads,),
    *((escape_calibration, setting, True) for setting in ("droplet", "smartseq", "misspecified")),
    *((escape_calibration, setting, False) for setting in ("droplet", "sparse")),
    *((escape_in_few_cells, n_cells) for n_cells in (12, 30)),
    (mixed_individuals,),
    (escape_power,),
    (blood_cells,),
]
