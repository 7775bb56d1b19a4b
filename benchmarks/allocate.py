"""``tremula allocate`` beside RSEM and Salmon, on one BAM of 1.5 million simulated pairs that Bowtie aligned.

python -m benchmarks.allocate FOLDER

The inputs are made in FOLDER once.
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.timing import cost, side_by_side
from validation.allocation import peers
from validation.limits import Measure, report
from validation.paralogs import transcripts


def measures(folder, genes=6000, pairs=1_500_000):
    if not (bam := folder / "reads.bam").exists():
        folder.mkdir(parents=True, exist_ok=True)
        rng = np.random.default_rng(0)
        (made := transcripts(rng, genes, snp_rate=1 / 250)).write(folder)
        made.sequence(rng, rng.lognormal(0, 1.5, genes), rng.beta(5, 5, genes), pairs, 75, True, bam)
    (folder / "out.h5ad").unlink(missing_ok=True)
    ours = ["allocate", bam, "--transcripts", folder / "transcripts.tsv", "--threads", 2, "--out", folder / "out.h5ad"]
    commands = {name: peer[0] for name, peer in peers(folder, bam, True, 75).items()}
    rsem = cost(commands.pop("RSEM")).seconds
    commands |= {"samtools": ["samtools", "view", "-c", "-@2", bam], "ours": [sys.executable, "-m", "tremula", *ours]}
    costs = side_by_side(commands)
    yield Measure(f"RSEM ({rsem:.0f} s), over ours", rsem / costs["ours"].seconds, low=2)
    yield Measure("Salmon, over ours", costs["Salmon"].seconds / costs["ours"].seconds, low=2)


if __name__ == "__main__":
    report(measures(Path(sys.argv[1])))
