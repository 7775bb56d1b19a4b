"""Importing gzipped dense tables and a long one, beside only reading them: ``python -m benchmarks.importing FOLDER``.

The inputs are simulated into FOLDER once, and take 250 MB. Times are of whole processes; imports also store the counts.
"""

import gzip
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.timing import side_by_side
from validation.limits import Measure, report

IMPORT = [sys.executable, "-m", "tremula", "import"]
GENES, CELLS, DENSITY = [f"ENSMUSG{k:011}" for k in range(20_000)], [f"cell{k:05}" for k in range(10_000)], 0.05
LONG_ROWS = 5_000_000
# Unpacking is faster than any parser of such wide tables; and Arrow is the fastest parser of long ones.
UNPACK = "import sys, gzip\nfor file in map(gzip.open, sys.argv[1:]):\n    while file.read(2**18): pass"
ARROW = "import sys, pyarrow.csv\npyarrow.csv.read_csv(sys.argv[1]).to_pandas(strings_to_categorical=True)"


def write_dense(path, rng):
    line = np.full(2 * len(CELLS), ord(","), np.uint8)
    with gzip.open(path, "wb", compresslevel=1) as file:
        file.write(",".join(["gene", *CELLS]).encode())
        for gene in GENES:
            line[1::2] = ord("0")
            counted = rng.integers(len(CELLS), size=int(DENSITY * len(CELLS)))
            line[1 + 2 * counted] += np.minimum(rng.geometric(0.5, len(counted)), 9).astype(np.uint8)
            file.write(f"\n{gene}".encode() + line.tobytes())


def write_long(path, rng):
    cell, gene = np.divmod(np.cumsum(rng.geometric(DENSITY, LONG_ROWS)), len(GENES))
    names = {"cell": pa.array(CELLS).take(cell), "gene": pa.array(GENES).take(gene)}
    counts = {allele: rng.geometric(0.5, LONG_ROWS) - 1 for allele in ("b6", "cast")}
    pyarrow.csv.write_csv(pa.table(names | counts), path)


def measures(folder):
    a1, a2, long, rng = folder / "a1.csv.gz", folder / "a2.csv.gz", folder / "long.csv", np.random.default_rng(0)
    if not long.exists():
        write_dense(a1, rng)
        write_dense(a2, rng)
        write_long(long, rng)
    out = ["--quiet", "--out", folder / "counts.h5ad"]
    columns = ["--cell", "cell", "--gene", "gene", "--a1", "b6", "--a2", "cast"]
    costs = side_by_side(
        {
            "unpacking": [sys.executable, "-c", UNPACK, a1, a2],
            "import tables": [*IMPORT, "tables", "--a1", a1, "--a2", a2, *out],
            "pyarrow": [sys.executable, "-c", ARROW, long],
            "import long": [*IMPORT, "long", long, *columns, *out],
        }
    )
    for ours, plain, most in (("import tables", "unpacking", 5), ("import long", "pyarrow", 2)):
        yield Measure(f"{ours} over {plain}", costs[ours].seconds / costs[plain].seconds, high=most)
        yield Measure(f"{ours}: memory (MB)", costs[ours].megabytes, high=1000)


if __name__ == "__main__":
    report(measures(Path(sys.argv[1])))
