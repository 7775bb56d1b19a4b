"""Parent of origin on simulated species, through real aligners. The method was tuned on seed 100.

Its rule for a paralogue's stray reads was also corrected on seed 1.
"""

from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import tremula as tr
from tremula.pipelines import origin
from tremula.reads.origin.features import features
from tremula.reads.origin.options import Predicting, Training
from tremula.sim.species import species
from validation import hybrids
from validation.limits import Measure

NEEDS = ["samtools", *hybrids.ALIGNERS]
SURE = np.log(0.95 / 0.05)


@contextmanager
def _crossed(aligner, divergence, depths, seed, errors=1):
    """Two species and their parents' BAMs. `depths` are by parent and gene; `errors` are parent 2's."""
    with TemporaryDirectory() as scratch:
        folder, made = (
            Path(scratch),
            species(depths.shape[1], divergence, spliced=aligner in hybrids.SPLICED, seed=seed),
        )
        hybrids.index(made, folder, aligner)
        first = hybrids.library(made, folder, aligner, "first", depths * [[1], [0]], seed=[seed, 1])
        second = hybrids.library(made, folder, aligner, "second", depths * [[0], [1]], errors=errors, seed=[seed, 2])
        yield made, folder, (first[1], second[1])


def _train(folder, parents, method):
    origin.train(*parents, folder / method, Training(method=method, folds=0, threads=1))


def _predict(folder, method, bams, size, **options):
    origin.predict(bams, folder / "out", Predicting(model=folder / method, threads=1, **options), report=False)
    calls = pd.read_csv(folder / "out" / "calls.tsv.gz", sep="\t", index_col="read")
    return calls.reindex(range(size)).fillna({"prob_a1": 0.5, "call": "ambiguous"})


def _wrong(lead, parent):
    """Each forced choice's chance of being wrong."""
    return 0.5 - np.sign(np.asarray(lead)) * (0.5 - parent)


def accuracy(aligner, divergence, seed):
    """Parents at 20-fold coverage, with no reads on the last of four chromosomes."""
    trained = np.arange(240) < 180
    with _crossed(aligner, divergence, np.tile(20 * trained, (2, 1)), seed) as (made, folder, parents):
        pairs, bams = hybrids.library(made, folder, aligner, "hybrid", 10, seed=[seed, 3])
        calls = {}
        for method in ("sites", "forest"):
            _train(folder, parents, method)
            calls[method] = _predict(folder, method, bams, len(pairs.gene))
        filtered = np.isin(np.arange(len(pairs.gene)), features(bams).index.astype(int))
    truth, seen = hybrids.oracle(made, pairs), trained[pairs.gene]
    oracle, sites, forest = (
        _wrong(lead, pairs.parent) for lead in (truth, *(table["prob_a1"] - 0.5 for table in calls.values()))
    )
    for name, wrong in (("oracle", oracle), ("default", sites), ("forest", forest)):
        yield Measure(f"error of the {name}, on pairs that the forest takes", wrong[seen & filtered].mean())
    for name, reads in (("pairs that the forest takes", seen & filtered), ("all pairs", seen)):
        excess = (sites - oracle)[reads].sum() / (forest - oracle)[reads].sum()
        yield Measure(f"excess error over the forest's, on {name}", excess, high=0.25)
    called = (calls["sites"]["call"] != "ambiguous").to_numpy() & seen
    yield Measure("calls over the oracle's", called.sum() / (np.abs(truth[seen]) > SURE).sum(), low=0.9)
    yield Measure("wrong calls", sites[called].mean(), high=0.01)
    called = (calls["sites"]["call"] != "ambiguous").to_numpy() & ~seen
    yield Measure("held-out chromosome: share called", called.sum() / (~seen).sum())
    yield Measure("held-out chromosome: wrong calls, of all pairs", sites[called].sum() / (~seen).sum(), high=0.01)
    sites, forest = sites[~seen & filtered], forest[~seen & filtered]
    yield Measure("held-out chromosome: error of the forest", forest.mean())
    yield Measure("held-out chromosome: error of the default", sites.mean(), high=forest.mean())


def _imbalance(made, folder, parents, aligner, ratio, seed):
    """Of three hybrids, at 20-fold coverage."""
    _train(folder, parents, "sites")
    genes = {"gtf": (folder / "ref1.gtf", folder / "ref2.gtf"), "orthologues": folder / "orthologues.tsv"}
    samples = {}
    for k in range(3):
        _, bams = hybrids.library(made, folder, aligner, f"f{k}", [20 * ratio, 20 - 20 * ratio], seed=[seed, 3 + k])
        _predict(folder, "sites", bams, 0, **genes)
        samples[f"f{k}"] = tr.read(folder / "out" / "counts.h5ad")
    return tr.analyze(tr.io.merge(samples)).imbalance


def silent_in_parents(aligner, divergence, seed):
    """Balanced genes, half of which the parents do not express."""
    trained = np.arange(240) < 120
    with _crossed(aligner, divergence, np.tile(20 * trained, (2, 1)), seed) as (made, folder, parents):
        table = _imbalance(made, folder, parents, aligner, np.full(trained.size, 0.5), seed)
    silent = table[~trained[table["gene"].str[2:].astype(int)] & table["pvalue"].notna()]
    yield Measure("genes tested", len(silent))
    yield Measure("mean ratio less the null", (silent["ratio"] - silent["null_ratio"]).mean())
    yield Measure("p < 0.05", (silent["pvalue"] < 0.05).mean(), high=0.05 + 0.5 / len(silent) ** 0.5)
    yield Measure("at FDR 0.05", (silent["fdr"] < 0.05).mean(), high=0.03)


def expression(aligner, divergence, seed):
    """One parent expresses each gene ten times as much as the other, and parent 2 has three times the errors."""
    rng, n_genes = np.random.default_rng(seed), 200
    higher, ratio = rng.integers(2, size=n_genes), rng.choice([0.5, 0.2, 0.8], n_genes, p=[0.7, 0.15, 0.15])
    depths = np.where(higher == [[0], [1]], 40, 4)
    with _crossed(aligner, divergence, depths, seed, errors=3) as (made, folder, parents):
        table = _imbalance(made, folder, parents, aligner, ratio, seed)
    gene = table["gene"].str[2:].astype(int)
    ratio, higher = ratio[gene], higher[gene]
    balanced = table[(ratio == 0.5) & table["pvalue"].notna()]
    yield Measure("balanced genes tested", len(balanced), low=100)
    yield Measure(
        "balanced genes with p < 0.05", (balanced["pvalue"] < 0.05).mean(), high=0.05 + 0.5 / len(balanced) ** 0.5
    )
    yield Measure("balanced genes at FDR 0.05", (balanced["fdr"] < 0.05).mean(), high=0.03)
    yield Measure("imbalanced genes at FDR 0.05", (table["fdr"][ratio != 0.5] < 0.05).mean(), low=0.8)
    for true in (0.2, 0.5, 0.8):
        for parent in (0, 1):
            mean = table["ratio"][(ratio == true) & (higher == parent)].mean()
            yield Measure(f"true ratio {true}, parent {parent + 1} higher: mean", mean, true - 0.03, true + 0.03)


def other_models(aligner, divergence, seed):
    """As in the paper's Table S1, other models of the same features do not beat the forest by much."""
    from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    with _crossed(aligner, divergence, np.full((2, 60), 20), seed) as (_, _, parents):
        tables = [features(bams) for bams in parents]
    size = min(map(len, tables))
    x, y = np.stack([table[:size] for table in tables], axis=1).reshape(2 * size, -1), np.tile([0, 1], size)
    cut = int(0.8 * len(y))
    models = {
        "random forest": RandomForestClassifier(random_state=seed),
        "gradient boosting": GradientBoostingClassifier(random_state=seed),
        "support vector machine": make_pipeline(StandardScaler(), SVC()),
        "perceptron": make_pipeline(StandardScaler(), MLPClassifier(early_stopping=True, random_state=seed)),
    }
    scores = {name: model.fit(x[:cut], y[:cut]).score(x[cut:], y[cut:]) for name, model in models.items()}
    for name, score in scores.items():
        yield Measure(f"accuracy: {name}", score, high=scores["random forest"] + 0.04)


CHECKS = [
    *((accuracy, aligner, divergence) for aligner in hybrids.ALIGNERS for divergence in (0.002, 0.01, 0.03)),
    (expression, "STAR", 0.002),
    (expression, "bowtie2", 0.01),
    (expression, "hisat2", 0.03),
    (silent_in_parents, "bowtie2", 0.01),
    (silent_in_parents, "hisat2", 0.03),
    (other_models, "hisat2", 0.01),
]
