import subprocess
import sys

import pytest
from anndata.io import write_elem

import tremula as tr
from tremula.io.store import opened

MTX = "%%MatrixMarket matrix coordinate integer general\n"
VCF = "#CHROM\tPOS\tID\tREF\tALT\nX\t7\t.\tA\tG\n"
FILES = {
    "a1.csv": "gene,c1\ng,3\n",
    "a2.csv": "gene,c1\ng,1\n",
    "long.csv": "donor,day,gene,x,y\nd,1,g,3,1\n",
    "matrix.mtx": MTX + "2 1 2\n1 1 1\n2 1 3\n",
    "features.tsv": "g_CAST\ng_B6\n",
    "barcodes.tsv": "c1\n",
    "cellSNP.tag.AD.mtx": MTX + "1 1 1\n1 1 1\n",
    "cellSNP.tag.DP.mtx": MTX + "1 1 1\n1 1 4\n",
    "cellSNP.base.vcf": VCF,
    "cellSNP.samples.tsv": "c1\n",
    "ref.mtx": MTX + "1 2 2\n1 1 3\n1 2 0\n",
    "alt.mtx": MTX + "1 2 2\n1 1 0\n1 2 1\n",
    "two.txt": "c1\nc2\n",
    "ase.csv": "contig,position,refAllele,altAllele,refCount,altCount\nX,7,A,G,3,1\n",
    "phaser.csv": "contig,start,stop,name,aCount,bCount,gw_phased,bam\nX,1,9,g,3,1,1,liver\n",
    "s.alignment_counts": "locus\tuniq_B\tuniq_C\tlocus_uniq\ng\t1\t3\t9\n",
}


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)


@pytest.mark.parametrize(
    "arguments",
    [
        "tables --a1 a1.csv --a2 a2.csv",
        "long long.csv --cell donor day --gene gene --a1 x --a2 y",
        "cellranger . --alleles B6 CAST",
        "cellsnp . --threads 1",
        "vartrix --ref ref.mtx --alt alt.mtx --barcodes two.txt --variants cellSNP.base.vcf",
        "asereadcounter ase.csv",
        "phaser phaser.csv",
        "zumis --a1 a1.csv --a2 a2.csv",
        "emase s.alignment_counts --alleles C B",
    ],
)
def test_each_format_is_stored_with_its_command(command, arguments):
    assert "with 3 " in command("import", *arguments.split(), "--out", "counts.h5ad")
    counts = tr.read("counts.h5ad")
    assert (counts.layers["a1"].sum(), counts.layers["a2"].sum()) == (3, 1)
    assert counts.uns["tremula"]["command"] == f"tremula import {arguments} --out counts.h5ad"


@pytest.mark.filterwarnings("error")
def test_import_merge_and_export(command, tmp_path):
    tables = ["import", "tables", "--a1", "a1.csv", "--a2", "a2.csv", "--alleles", "B6", "CAST", "--molecules", "umis"]
    assert command(*tables, "--out", "m1.h5ad", "--threads", 1, "--quiet") == ""
    command(*tables, "--out", "m2.zarr", "--unphased")
    (tmp_path / "mice.csv").write_text("sample,sex\nold,F\nyoung,M\n")
    command("merge", "m1.h5ad", "m2.zarr", "--samples", "young", "old", "--cells", "mice.csv", "--out", "all.zarr")
    merged = tr.read("all.zarr")
    assert merged.obs["sex"].to_dict() == {"young_c1": "M", "old_c1": "F"}
    assert (merged.uns["tremula"]["molecules"], merged.uns["tremula"]["phased_across_features"]) == ("umis", False)
    assert "6 UMIs of B6" in command("export", "all.zarr", "--out", "for_r")
    assert (tmp_path / "for_r" / "barcodes.tsv").read_text() == "young_c1\nold_c1\n"


def test_an_input_is_never_the_output(command, refusal, tmp_path):
    command("import", "cellsnp", ".", "--out", "counts.h5ad")
    before = (tmp_path / "counts.h5ad").read_bytes()
    for arguments in (["merge"], ["import", "wasp2"], ["import", "scbase"]):
        assert "is an input" in refusal(*arguments, "counts.h5ad", "--out", tmp_path / "counts.h5ad")
    assert (tmp_path / "counts.h5ad").read_bytes() == before


def test_a_mistake_leaves_no_file(refusal, tmp_path):
    assert "--a2" in refusal("import", "tables", "--a1", "a1.csv", "--total", "a2.csv", "--out", "counts.h5ad")
    assert {path.name for path in tmp_path.iterdir()} == set(FILES)


def test_reading_stored_counts_imports_no_reader_of_other_formats():
    script = "import sys, tremula.pipelines.load; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"rdata", "python_calamine", "pysam", "scipy.io"} & set(loaded)


@pytest.mark.parametrize(
    ("name", "edit"), [*(("x.h5ad", edit) for edit in ("tremula", "anndata", "in place")), ("x.zarr", "relabel")]
)
def test_counts_that_were_worked_on_are_not_replaced(command, refusal, tmp_path, name, edit):
    (tmp_path / "cells.csv").write_text("cell,age\nc1,3\n")
    importing = ["import", "tables", "--a1", "a1.csv", "--a2", "a2.csv", "--cells", "cells.csv", "--out", name]
    command(*importing)
    command(*importing, "--unphased")
    counts = tr.read(name)
    counts.obs["age" if edit == "relabel" else "cluster"] = 7
    if edit == "tremula":
        tr.io.write(counts, name)
    elif edit == "anndata":
        counts.write_h5ad(name)
    else:
        with opened(tmp_path / name, "r+") as store:
            write_elem(store, "obs", counts.obs)
    assert "may hold work" in refusal(*importing)
    assert tr.read(name).obs.equals(counts.obs)
