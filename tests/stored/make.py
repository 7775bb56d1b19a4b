"""Store one small simulated file of each format: ``python tests/stored/make.py ARCHIVE.tar.xz``.

Run it with the release that brings a new format version, and never replace an archive. Needs bwa and samtools.
"""

import shutil
import sys
import tarfile
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import tremula as tr
from tremula.cli import main
from tremula.sim.species import species
from validation import hybrids

TABLES = {
    "a1.csv": "gene,chrom,symbol,null_ratio,c1,c2,c3\nG1,X,Xist,0.5,3,0,1\nG2,7,Peg3,0.55,0,70000,2\n",
    "a2.csv": "gene,chrom,symbol,null_ratio,c1,c2,c3\nG1,X,Xist,0.5,0,4,1\nG2,7,Peg3,0.55,5,0,0\n",
    "cells.csv": "cell,sample,type,age\nc1,m1,neuron,3\nc2,m1,Müller,\nc3,m2,,5\n",
}


def tremula(*arguments):
    main([str(argument) for argument in arguments])


def store(work, kept):
    for name, text in TABLES.items():
        (work / name).write_text(text, "utf-8")
    tables = ["--a1", "a1.csv", "--a2", "a2.csv", "--cells", "cells.csv", "--alleles", "B6", "CAST", "--unphased"]
    for name in ("counts.h5ad", "counts.zarr"):
        tremula("import", "tables", *tables, "--molecules", "umis", "--out", kept / name)

    fasta, gtf, vcf = (path.name for path in tr.sim.genome({"1": 15_000}).write(work))
    tremula("genome", "--fasta", fasta, "--gtf", gtf, "--vcf", vcf, "--parents", "A", "B", "--out", kept / "reference")

    hybrids.index(made := species(3, 0.01, seed=4), work, "bwa")
    depths = 6 * np.eye(2)[:, :, None] * np.ones(3)
    parents = [hybrids.library(made, work, "bwa", f"parent{k}", depths[k], seed=k)[1] for k in (0, 1)]
    bams = [kept / f"hybrid{k}.bam" for k in (1, 2)]
    for source, bam in zip(hybrids.library(made, work, "bwa", "hybrid", [[1], [1]], seed=2)[1], bams, strict=True):
        shutil.copy(source, bam)
    for method in ("sites", "forest"):
        given = ["--parent1", *parents[0], "--parent2", *parents[1], "--method", method, "--folds", 0]
        tremula("origin", "train", *given, "--out", model := kept / f"{method}.model")
        tremula("origin", "predict", *bams, "--model", model, "--no-report", "--out", method)
        shutil.copy(work / method / "calls.tsv.gz", kept / f"{method}.calls.tsv.gz")


def anonymous(member):
    member.uname, member.gname, member.mtime = "", "", 0
    return member


if __name__ == "__main__":
    with tarfile.open(sys.argv[1], "x:xz") as archive, TemporaryDirectory() as scratch, chdir(scratch):
        store(Path(), Path("stored"))
        archive.add("stored", ".", filter=anonymous)
