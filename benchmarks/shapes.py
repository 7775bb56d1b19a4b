"""``analyze`` on inputs of every shape, at a usual size and ten times that: ``python -m benchmarks.shapes FOLDER``.

The inputs are simulated into FOLDER once, and take 5 GB.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import vstack

import tremula as tr
from benchmarks.timing import cost
from validation.limits import Measure, report

READ = "import anndata, sys; anndata.read_h5ad(sys.argv[1])"


class Shape(NamedTuple):
    grows: str
    cells: int
    genes: int = 15_000
    groups: int = 2
    samples: int = 1
    depth: str = "droplet"
    scale: float = 0.1
    storage: str = "tocsr"


SHAPES = {
    "droplet": Shape("cells", 10_000),
    "CSC": Shape("cells", 10_000, storage="tocsc"),
    "dense": Shape("cells", 2000, storage="toarray"),
    "Smart-seq": Shape("cells", 400, depth="smartseq", scale=1),
    "bulk": Shape("cells", 60, samples=10**6, depth="bulk", scale=1),
    "SNPs": Shape("genes", 10_000, 20_000, scale=0.005),
    "groups": Shape("groups", 20_000, groups=20),
    "groups in 6 samples": Shape("groups", 20_000, groups=20, samples=6),
}


def simulate(shape, path):
    rng, distinct = np.random.default_rng(7), min(shape.cells, 3 * 10**7 // shape.genes)
    totals = tr.sim.totals(distinct, shape.genes, shape.depth, scale=shape.scale, seed=rng)
    totals = vstack([totals] * -(-shape.cells // distinct), format="csr")[: shape.cells]
    ratio, theta = rng.normal(0.51, 0.04, shape.genes), rng.lognormal(-3, 1, shape.genes)
    layers = tr.sim.split_alleles(totals, ratio, theta, seed=rng).layers
    obs = pd.DataFrame({"group": rng.integers(shape.groups, size=shape.cells)}).rename(str)
    if shape.samples > 1:
        obs["sample"] = np.arange(shape.cells) % shape.samples
    stored = {name: getattr(layers[name], shape.storage)() for name in ("a1", "a2")}
    AnnData(obs=obs, var=pd.DataFrame(index=np.arange(shape.genes).astype(str)), layers=stored).write_h5ad(path)


def measures(folder):
    for name, usual in SHAPES.items():
        costs = []
        for factor in (1, 10):
            size, path = factor * getattr(usual, usual.grows), folder / f"{name} {factor}.h5ad"
            if not path.exists():
                with ProcessPoolExecutor(1) as pool:  # or else this process's memory would count towards each child's
                    pool.submit(simulate, usual._replace(**{usual.grows: size}), path).result()
            options = "--by", "group", "--threads", 2, "--no-report", "--quiet", "--out", folder / "out"
            analyze = [sys.executable, "-m", "tremula", "analyze", path, *options]
            reading = min(cost([sys.executable, "-c", READ, path]) for _ in range(2))
            costs.append(min(cost(analyze) for _ in range(2 if factor == 1 else 1)))
            print(f"{f'{name}, {size:,} {usual.grows}':40}{costs[-1]}    only reading: {reading}", flush=True)
        yield Measure(f"{name}: time at ten times the {usual.grows}", costs[1].seconds / costs[0].seconds, high=10)
        yield Measure(f"{name}: memory", costs[1].megabytes / costs[0].megabytes, high=10)


if __name__ == "__main__":
    report(measures(Path(sys.argv[1])))
