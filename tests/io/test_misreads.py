"""Files that have a plausible wrong reading."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest

import tremula as tr
from tremula.io.outputs import as_text


def ones(cells, genes=("g",), alleles=("B6", "CAST"), var=None, **obs):
    reads = np.ones((len(cells), len(genes)), int)
    obs, var = pd.DataFrame(obs, list(cells)), pd.DataFrame(var, list(genes))
    return tr.make_counts(reads, 2 * reads, obs=obs, var=var, alleles=alleles)


@pytest.mark.parametrize("header", [",gene", ",SYMBOL_mm10", "X,gene", "ID,gene", ",Unnamed: 0"])
def test_tables_are_not_joined_on_row_numbers(file, alleles, header):
    a1, a2 = file("1.csv", f"{header},s\n3,H19,1\n1,Xist,2\n"), file("2.csv", f"{header},s\n3,Xist,20\n1,H19,10\n")
    counts = tr.io.read_tables(a1, a2=a2)
    assert (counts.var_names.tolist(), alleles(counts)) == (["H19", "Xist"], [[[1], [2]], [[10], [20]]])


@pytest.mark.parametrize(
    "heading", ["gene_id", "entrez_id", "gene_length", "width", "start_position", "chromosome_name", "Unnamed: 0"]
)
def test_numbers_that_describe_genes_are_not_cells(file, heading):
    a1, a2 = (file(f"{k}.csv", f"gene,{heading},s\nXist,17,{k}\n") for k in (1, 2))
    assert tr.io.read_tables(a1, a2=a2).obs_names.tolist() == ["s"]


def test_r_frames_are_read_like_text(rscript, alleles, tmp_path):
    rscript(
        """a <- data.frame(gene_id = c(213742L, 5L, 14955L), Length = 7:9, s = 1:3)[-2, ]; b <- a[2:1, ]
        saveRDS(a, "a.rds"); saveRDS(b, "b.rds"); write.csv(a, "a.csv"); write.csv(b, "b.csv")"""
    )
    for suffix in ("rds", "csv"):
        counts = tr.io.read_tables(tmp_path / f"a.{suffix}", a2=tmp_path / f"b.{suffix}")
        assert (counts.var["Length"].to_dict(), alleles(counts)) == ({"213742": 7, "14955": 9}, [[[1], [3]]] * 2)


def test_a_column_that_both_tables_share_is_refused(file):
    a1, a2 = (file(f"{k}.csv", "gene,size,s\n" + "".join(f"g{i},{i + 9},{k}\n" for i in range(30))) for k in (1, 2))
    for other in ("a2", "total"):
        with pytest.raises(tr.InputError, match="'size' has the same 30"):
            tr.io.read_tables(a1, **{other: a2})
    assert tr.io.read_tables(a1, total=a2, all_counts=True).n_obs == 2


@pytest.mark.parametrize(
    ("header", "cells_in_rows", "refused"),
    [
        ("gene,n_snps,c1,c2", False, True),
        ("gene,hg38,c1,c2", False, True),
        ("gene,male1,male2,female1", False, False),
        ("gene,AAACGT-1,TTGCAA-1,GGATCC-1", False, False),
        ("cell,age,Peg3,Actb", True, True),
        ("cell,G1,G2,G3", True, False),
    ],
)
def test_an_annotation_is_told_from_a_sample_with_one_allele(file, header, cells_in_rows, refused):
    rows = ("".join(f"r{i},{i + 4},{k},{i + k}\n" for i in range(5)) for k in (1, 2))
    a1, total = (file(f"{k}.csv", f"{header}\n{text}") for k, text in enumerate(rows))
    with pytest.raises(tr.InputError, match="has the same 5") if refused else nullcontext():
        assert tr.io.read_tables(a1, total=total, cells_in_rows=cells_in_rows).layers["a2"].sum() == 10


def test_margins_and_counters_are_left_out(file, alleles, said):
    text = "gene,s,t,All\nA,1,2,3\n__no_feature,4,4,8\nN_unmapped,1,1,2\nAll,6,7,13\n"
    assert alleles(tr.io.read_tables(file("1.csv", text), a2=file("2.csv", text)))[0] == [[1, 2]]
    assert "'__no_feature', 'N_unmapped', 'All'" in said()
    text = "gene,s,All\nA,1,2\n"
    assert tr.io.read_tables(file("1.csv", text), a2=file("2.csv", text)).n_obs == 2


@pytest.mark.parametrize("text", [",mouse,x\n1,3,c\n2,1,a\n3,4,d\n", "lane,sample,x\n1,3,c\n2,1,a\n3,4,d\n"])
def test_numbered_samples_are_joined_by_heading(file, text):
    tr.io.annotate(counts := ones("123"), cells=file("s.csv", text))
    assert counts.obs["x"].dropna().to_dict() == {"1": "a", "3": "c"}


@pytest.mark.parametrize("header", [",pup,x", "lane,pup,x", "id,mouse,x"])
def test_numbers_alone_do_not_choose_a_column(file, header):
    path = file("s.csv", header + "\n1,3,c\n2,1,a\n3,4,d\n")
    with pytest.raises(tr.InputError, match="--cell-key"):
        tr.io.annotate(ones("123"), cells=path)
    tr.io.annotate(counts := ones("123"), cells=path, cell_key=header.split(",")[1])
    assert counts.obs["x"].dropna().to_dict() == {"1": "a", "3": "c"}


@pytest.mark.parametrize(
    "text", ["WT a\nKO a\n", ",0\n4,WT a\n0,KO a\n", "0\nWT a\nKO a\n", "0,WT a\n1,KO a\n", '"1" "WT a"\n"2" "KO a"\n']
)
def test_name_files(file, mtx, text):
    file("genes.txt", ",0\n0,Xist\n"), file("cells.txt", text)
    counts = tr.io.read_tables(mtx("1.mtx", [[1, 2]]), a2=mtx("2.mtx", [[3, 4]]))
    assert (counts.obs_names.tolist(), counts.var_names.tolist()) == (["WT a", "KO a"], ["Xist"])


@pytest.mark.parametrize("cells", [["WT liver", "KO liver"], ["a, b", "a, c"], ["001", "1.10"]])
def test_exported_names_come_back(tmp_path, cells):
    tr.io.write_matrix_market(ones(cells), tmp_path)
    assert tr.io.read_tables(tmp_path / "a1.mtx", a2=tmp_path / "a2.mtx").obs_names.tolist() == cells


def test_exported_names_are_not_formulas(tmp_path):
    tr.io.write_matrix_market(ones(["=1+1", "-A1+B1", "+IL2"], ["@SUM(A1)"]), tmp_path)
    assert (tmp_path / "barcodes.tsv").read_text() == "'=1+1\n'-A1+B1\n+IL2\n"
    assert (tmp_path / "features.tsv").read_text().startswith("'@SUM(A1)\t'@SUM(A1)\t")
    assert [as_text(name) for name in ("+IL-2", "+$A$1*2")] == ["+IL-2", "'+$A$1*2"]


def test_an_analysis_does_not_remove_an_export(experiment, tmp_path):
    tr.io.write_matrix_market(experiment, tmp_path)
    with pytest.raises(tr.InputError, match="another command"):
        tr.analyze(experiment).write(tmp_path, report=False)
    assert (tmp_path / "a1.mtx").exists()


def test_merging_turns_annotations_with_the_alleles():
    first = ones("x", var={"null_ratio": [0.3]}, mother="a1")
    second = ones("yz", alleles=("CAST", "B6"), var={"null_ratio": [0.7]}, mother="a1", well=["a1", "b1"])
    merged = tr.io.merge({"BxC": first, "CxB": second})
    assert (merged.obs["mother"].tolist(), merged.var["null_ratio"].tolist()) == (["a1", "a2", "a2"], [0.3])
    assert (merged.obs["well"]["y"], second.obs["mother"]["y"]) == ("a1", "a1")


def test_an_early_gap_is_not_a_header(file):
    text = "SYMBOL_mm10,s1,s2\nA,1,2\n,3,4\nB,5,6\n"
    assert tr.io.read_tables(file("1.csv", text), a2=file("2.csv", text)).var_names.tolist() == ["A", "", "B"]
    tr.io.annotate(counts := ones("abc"), cells=file("c.csv", "type,barcode\nT,a\n,b\nB,c\n"))
    assert counts.obs["type"].dropna().to_dict() == {"a": "T", "c": "B"}


@pytest.mark.parametrize("at", [2, 50])
def test_remarks_beside_a_sheet(tmp_path, at):
    rows = [["cell", "type"], *([f"c{i}", "T"] for i in range(60))]
    rows[at] += ["check", "later"]
    pd.DataFrame(rows).to_excel(tmp_path / "c.xlsx", header=False, index=False)
    tr.io.annotate(counts := ones([f"c{i}" for i in range(60)]), cells=tmp_path / "c.xlsx")
    assert counts.obs.to_dict("list") == {"type": ["T"] * 60}


@pytest.mark.parametrize(
    "text",
    [
        "Peg3 # paternal\nH19# a, b\nIgf2\nMest\n",
        "ID,Gene\n1,Peg3\n2,H19\n3,Igf2\n4,Mest\n",
        "note,gene\nclone #3,Peg3\n,H19\n,Igf2\n,Mest\n",
        ",0\n3,Peg3\n7,H19\n8,Igf2\n9,Mest\n",
        '"1" "Peg3"\n"2" "H19"\n"3" "Igf2"\n"4" "Mest"\n',
        "Peg3, H19, Igf2\nMest\n",
        "Peg3\nH19, Igf2, Mest\n",
        "Peg3,paternal\nH19,maternal\nIgf2,paternal\nMest,paternal\n",
    ],
)
def test_gene_lists(file, text):
    assert tr.io.read_gene_list(file("list.txt", text)) == ["Peg3", "H19", "Igf2", "Mest"]


def test_lines_of_several_genes(file):
    assert tr.io.read_gene_list(file("list.txt", "A1, B1, C1\nD1, E1, F1\n")) == ["A1", "B1", "C1", "D1", "E1", "F1"]
    assert tr.io.read_gene_list(file("list.txt", "Xist\nIds\nAtrx\n")) == ["Xist", "Ids", "Atrx"]
    for text in ("Peg3,Zim1\nH19,Igf2\n", "Peg3\tPw1\tZfp102\nMest\tPeg1\n", ",x\na,Peg3\nb,H19\n"):
        with pytest.raises(tr.InputError, match="their column 'gene'"):
            tr.io.read_gene_list(file("list.txt", text))


def test_long_tables(file):
    columns = {"gene": "gene", "a1": "x", "a2": "y"}
    text = "lib,cell,gene,x,y,note\ntotal,c1,g,1,2,\ntotal,c1,__no_feature,9,9,\ntotal,c2,g,3,4,\n"
    for ending in ("", "Total,,,13,15,\n"):
        counts = tr.io.read_long(file("l.csv", text + ending), cell="cell", **columns)
        assert counts.layers["a1"].toarray().tolist() == [[1], [3]]
    with pytest.raises(tr.InputError, match="'A_1_1'"):
        tr.io.read_long(file("l.csv", "i,t,gene,x,y\nA_1,1,g,1,2\nA,1_1,h,3,4\n"), cell=["i", "t"], **columns)
