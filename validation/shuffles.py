"""Real cells and samples, shuffled into groups that cannot differ. They are deep, and far from normal."""

import numpy as np

import tremula as tr
from validation.blastocyst import BLASTOCYST, blastocyst
from validation.data import DATA
from validation.limits import Measure

FLY = DATA / "fly"
NEEDS = [FLY, BLASTOCYST]


def shuffled(name, n_groups, seed):
    rng, results = np.random.default_rng(seed), []
    if name == "fly":
        counts, shuffles = tr.io.read_tables(FLY / "a1.tsv.gz", a2=FLY / "a2.tsv.gz"), 40
    else:
        counts, shuffles = blastocyst()[:, ::16].copy(), 16
    for _ in range(shuffles):
        counts.obs["group"] = rng.permutation(counts.n_obs) % n_groups
        results.append(tr.analyze(counts, by="group", null_ratio=0.5).tables)
    for table in ("group_mean", "group_variance"):
        pvalue = np.concatenate([tables[table]["pvalue"].dropna() for tables in results])
        yield Measure(f"{table}: p < 0.05", np.mean(pvalue < 0.05), high=0.065)
        yield Measure(f"{table}: p < 0.001", np.mean(pvalue < 0.001), high=0.003)


CHECKS = [(shuffled, name, n_groups) for name in ("fly", "blastocyst") for n_groups in (3, 12, 25)]
