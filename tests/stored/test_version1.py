"""Files that release 0.2.0 stored must open whole. ``make.py`` says how they were made."""

import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pysam
import pytest

import tremula as tr
from tremula.io.outputs import check_folder
from tremula.io.store import in_memory, total_of
from tremula.reads.origin.model import Model


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    with tarfile.open(Path(__file__).with_name("version1.tar.xz")) as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("stored"), filter="data")
    return folder


@pytest.mark.parametrize("backed", [False, True])
@pytest.mark.parametrize("name", ["counts.h5ad", "counts.zarr"])
def test_counts(stored, name, backed):
    counts = tr.read(stored / name, backed=backed)
    a1, a2, total = (
        in_memory(m).toarray().T.tolist() for m in (*map(counts.layers.get, ("a1", "a2")), total_of(counts))
    )
    assert (a1, a2, total) == ([[3, 0, 1], [0, 70000, 2]], [[0, 4, 1], [5, 0, 0]], [[3, 4, 2], [5, 70000, 2]])
    assert counts.obs.to_csv() == ",sample,type,age\nc1,m1,neuron,3\nc2,m1,Müller,\nc3,m2,,5\n"
    assert counts.var.to_csv() == ",chrom,symbol,null_ratio\nG1,X,Xist,0.5\nG2,7,Peg3,0.55\n"
    record = counts.uns["tremula"]
    assert (list(record["alleles"]), record["molecules"], record["format_version"]) == (["B6", "CAST"], "umis", 1)
    assert not (record["phased_across_features"] or record["phased_across_samples"])
    assert record["command"].startswith("tremula import tables")


def test_reference(stored, tmp_path):
    reference = tr.genome.read_reference(stored / "reference")
    assert (reference.alleles, reference.phased_across_features) == (("A", "B"), True)
    assert reference.contigs["length"].to_dict() == {"1_a1": 15_000, "1_a2": 14_998}
    assert reference.genes.to_numpy().tolist() == [["Gene1", "1", "ok", 6, 2, True]]
    genes = reference.annotation().genes
    assert genes["haplotype"].to_dict() == {"gene1_a1": 0, "gene1_a2": 1}
    # The second haplotype gains one base after base 758, and three more after base 905.
    lifted = reference.lift(pd.DataFrame({"chrom": ["1"], "start": [1000], "end": [1100]}))
    assert lifted[["chrom", "start"]].to_numpy().tolist() == [["1_a1", 1000], ["1_a2", 1004]]

    exon = pd.read_csv(stored / "reference/genes.gtf", sep="\t", header=None)
    start = int(exon[(exon[0] == "1_a2") & (exon[2] == "exon")].iloc[0, 3])
    bases = pysam.FastaFile(stored / "reference/genome.fa").fetch("1_a2", start - 1, start + 29)
    header = "@SQ\tSN:1_a1\tLN:15000\n@SQ\tSN:1_a2\tLN:14998\n"
    (sam := tmp_path / "one.sam").write_text(f"{header}r\t0\t1_a2\t{start}\t255\t30M\t*\t0\t0\t{bases}\t*\tNH:i:1\n")
    counts = tr.reads.count(sam, reference=stored / "reference", strand="none")
    check_folder(stored / "reference", ["genome.fa"], command="genome")  # it may be built again
    assert (counts.var_names.tolist(), counts.X.sum(), counts.layers["a1"].sum()) == (["gene1"], 1, 0)


@pytest.mark.parametrize("method", ["sites", "forest"])
def test_origin_model(stored, method, command, tmp_path):
    model, bams = stored / f"{method}.model", sorted(stored.glob("hybrid?.bam"))
    Model.load(model).save(tmp_path / "again")
    with np.load(model) as before, np.load(tmp_path / "again") as after:
        assert all(np.array_equal(before[name], after[name]) for name in set(before) - {"about"})
    command("origin", "predict", *bams, "--model", model, "--no-report", "--out", tmp_path / "out")
    then, now = (pd.read_csv(p, sep="\t") for p in (stored / f"{method}.calls.tsv.gz", tmp_path / "out/calls.tsv.gz"))
    assert now["call"].tolist() == then["call"].tolist()
    assert np.allclose(now["prob_a1"], then["prob_a1"], atol=0.01, equal_nan=True)
