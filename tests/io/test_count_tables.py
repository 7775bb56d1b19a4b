import csv
import gzip
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tremula as tr
from tremula.io import lines
from tremula.io.limits import LIMITS
from tremula.io.scan import scan_rows

A1 = "gene,c1,c2\nNA,1,0\n1-Mar,2,3\n"
TOTAL = "gene,c1,c2\nNA,5,0\n1-Mar,2,4\n"
EXPECTED = [[[1, 0], [2, 3]], [[4, 0], [0, 1]]]

RESAVED = {
    "semicolons": A1.replace(",", ";"),
    "tabs": A1.replace(",", "\t"),
    "windows": "\ufeff" + A1.replace("\n", "\r\n"),
    "old mac": A1.replace("\n", "\r"),
    "write.table": '"c1" "c2"\n"NA" 1 0\n"1-Mar" 2 3\n',
    "write.csv of a tibble": '"","gene","c1","c2"\n"1","NA",1,0\n"2","1-Mar",2,3\n',
    "quotes": '"gene","c1","c2"\n"NA","1","0"\n"1-Mar","2","3"',
    "blank rows": "\ngene,c1,c2\n\nNA,1,0\n,,\n1-Mar,2,3\n  \n",
    "title": "Counts of B6, 2024\n\n" + A1,
    "padded title": "Counts,,\n,,\n" + A1,
    "export details": "sep=,\nExported by,me\nDate,today\n" + A1,
    "case and spaces": "Gene , C1 , C2\n NA , 1 , 0\n1-Mar, 2, 3 \n",
    "trailing separator": A1.replace("\n", ",\n"),
    "trailing separator below the header": A1.replace("0\n", "0,\n").replace("3\n", "3,\n"),
    "floats": ",c1,c2\nNA,1.0,0.0\n1-Mar,2e+00,3.00\n",
    "sums": "gene,c1,c2,Total\nNA,1,0,1\n1-Mar,2,3,5\nTotal,3,3,6\n",
    "names last": "c1,c2,gene\n1,0,NA\n2,3,1-Mar\n",
    "featureCounts": "# Program:featureCounts\nGeneid\tChr\tLength\tc1\tc2\nNA\t1\t900\t1\t0\n1-Mar\t2\t80\t2\t3\n",
}


@pytest.mark.parametrize("text", RESAVED.values(), ids=RESAVED)
def test_a_resaved_table_reads_as_the_clean_one(file, alleles, text):
    counts = tr.io.read_tables(file("a1.csv", text), total=file("total.csv", TOTAL))
    assert counts.var_names.tolist() == ["NA", "1-Mar"]
    assert counts.obs_names.str.lower().tolist() == ["c1", "c2"]
    assert alleles(counts) == EXPECTED


def test_tables_are_joined_by_name(file, alleles):
    other = file("a2.tsv.gz", gzip.compress(b'"c2"\t"c1"\n"1-Mar"\t1\t0\n"NA"\t0\t4\n'))
    assert alleles(tr.io.read_tables(file("a1.csv", A1), a2=other)) == EXPECTED


def test_barcodes_match_without_their_suffix_and_as_r_rewrites_them(file, alleles):
    a1 = file("a1.csv", "gene,AAAAAA-1,CCCCCC-1,CCCCCC-2\ng,1,2,3\n")
    counts = tr.io.read_tables(a1, a2=file("a2.csv", "gene,CCCCCC.2,AAAAAA,CCCCCC.1\ng,30,10,20\n"))
    assert alleles(counts) == [[[1, 2, 3]], [[10, 20, 30]]]
    with pytest.raises(tr.InputError, match="different cells"):
        tr.io.read_tables(a1, a2=file("a2.csv", "gene,AAAAAA-2,CCCCCC-1,CCCCCC-2\ng,1,2,3\n"))


@pytest.mark.parametrize(
    ("total", "message"),
    [
        (TOTAL.replace("2,4", "2,2"), "'1-Mar'.*'c2'.*--a2"),
        (TOTAL.replace("5", "5.5"), "'NA'.*'c1'.*5.5.*normalised"),
        (TOTAL.replace("0", "-1"), "'NA'.*'c2'.*-1"),
        (TOTAL.replace("0", "NA"), "'c2'.*missing"),
        (TOTAL.replace("0", ""), "'c2'.*missing"),
        (TOTAL.replace("5", "5.000"), "thousands"),
        (TOTAL.replace("5", '"5,000"'), "thousands"),
        (TOTAL.replace("5", "9999999999"), "from 0 to"),
        (TOTAL.replace("c2", "c3"), "'c2', 'c3'"),
        (TOTAL[:-3], "cut short"),
        ("cell,NA,1-Mar\nc1,5,2\nc2,0,4\n", "transposed"),
        ("c1,c2\n5,0\n2,4\n", "no column of gene names"),
        ("NA,5,0\n1-Mar,2,4\n", "no header"),
        ("gene,c1,c2\n", "no rows"),
        ("", "empty"),
        (TOTAL.encode("utf-16"), "UTF-8"),
    ],
)
def test_mistakes_are_named(file, total, message):
    with pytest.raises(tr.InputError, match=message):
        tr.io.read_tables(file("a1.csv", A1), total=file("total.csv", total))


def test_a_cut_gzip_file_is_refused(file):
    with pytest.raises(tr.InputError, match="complete gzip"):
        tr.io.read_tables(file("a1.csv", A1), total=file("total.csv.gz", gzip.compress(TOTAL.encode())[:-6]))


def test_the_second_table_is_never_guessed(file, said):
    text = "gene," + ",".join(f"c{i}" for i in range(120)) + "\ng" + ",1" * 120
    a1, total = file("a1.csv", text), file("total.csv", text.replace(",1", ",2"))
    assert tr.io.read_tables(a1, a2=total).layers["a2"].sum() == 240
    assert "give it as --total" in said()
    for options in ({}, {"a2": total, "total": total}, {"a2": a1}):
        with pytest.raises(tr.InputError, match=r"other allele"):
            tr.io.read_tables(a1, **options)


def test_samples_named_like_coordinates_are_samples(file):
    a1, a2 = (file(f"{k}.csv", f"gene,start,end\ng,{k},0\n") for k in (1, 2))
    assert tr.io.read_tables(a1, a2=a2).obs_names.tolist() == ["start", "end"]


def test_cells_in_rows(file, alleles):
    a1, a2 = (file(f"{k}.csv", f",Xist,Peg3\nAAACCCGGGT,{k},0\nTTTCCCGGGA,0,7\n") for k in (1, 2))
    with pytest.raises(tr.InputError, match="Add --cells-in-rows"):
        tr.io.read_tables(a1, a2=a2)
    assert alleles(tr.io.read_tables(a1, a2=a2, cells_in_rows=True)) == [[[1, 0], [0, 7]], [[2, 0], [0, 7]]]


def test_repeated_names_in_another_order_cannot_be_paired(file):
    with pytest.raises(tr.InputError, match="same order"):
        tr.io.read_tables(file("1.csv", "gene,c\nA,1\nA,2\nB,3\n"), a2=file("2.csv", "gene,c\nB,3\nA,2\nA,1\n"))


def test_fractions_with_a_decimal_comma(file, alleles):
    a1 = file("a1.csv", "gene;c1;c2\nNA;1;0\n1-Mar;0,5;3\n")
    assert alleles(tr.io.read_tables(a1, total=file("t.csv", TOTAL), fractional=True))[1] == [[4, 0], [1.5, 1]]


def test_nothing_counted_is_an_error(file):
    with pytest.raises(tr.InputError, match="no counts of either allele"):
        tr.io.read_tables(file("1.csv", "gene,c\nA,0\n"), a2=file("2.csv", "gene,c\nA,0\n"))


def test_spreadsheet_with_a_title_and_a_sheet_of_notes(file, alleles, tmp_path):
    table = pd.DataFrame({"gene": ["NA", "1-Mar"], "c1": [1, 2], "c2": [0, 3]})
    with pd.ExcelWriter(path := tmp_path / "a1.xlsx") as book:
        pd.DataFrame(columns=["Read me"]).to_excel(book, sheet_name="notes", index=False)
        table.to_excel(book, sheet_name="B6", index=False, startrow=2)
        book.sheets["B6"]["A1"] = "Counts"
    assert alleles(tr.io.read_tables(path, total=file("total.csv", TOTAL))) == EXPECTED
    with pd.ExcelWriter(path, mode="a") as book:
        table.to_excel(book, sheet_name="CAST", index=False)
    with pytest.raises(tr.InputError, match="'B6', 'CAST'"):
        tr.io.read_tables(path, total=tmp_path / "total.csv")


def test_matrix_market_with_shared_or_own_names(file, mtx, alleles):
    a1, total = mtx("a1.mtx", [[1, None], [2, 3]]), mtx("total.mtx", [[4, 2], [None, 5]], "real")
    with pytest.raises(tr.InputError, match="--cell-names"):
        tr.io.read_tables(a1, total=total)
    file("genes.tsv", "NA\n1-Mar\n"), file("barcodes.tsv.gz", gzip.compress(b"c1\nc2\n"))
    file("total_genes.txt", "gene\n1-Mar\nNA\n"), file("total_cells.txt", "c2\nc1\n")
    assert alleles(tr.io.read_tables(a1, total=total)) == EXPECTED
    with pytest.raises(tr.InputError, match=r"names 3 genes.*2 rows"):
        tr.io.read_tables(a1, total=total, gene_names=file("three.txt", "a\nb\nc\n"))
    a1.write_text(a1.read_text()[:-6])
    with pytest.raises(tr.InputError, match="complete"):
        tr.io.read_tables(a1, total=total)


def test_an_integer_matrix_is_not_truncated(file, mtx, alleles):
    file("genes.tsv", "g\n"), file("barcodes.tsv", "c\n")
    assert alleles(tr.io.read_tables(mtx("1.mtx", [["1e+05"]]), a2=mtx("2.mtx", [[2]]))) == [[[100000]], [[2]]]
    with pytest.raises(tr.InputError, match="not whole"):
        tr.io.read_tables(mtx("1.mtx", [[1.5]]), a2=mtx("2.mtx", [[2]]))


def test_what_r_saves(file, rscript, alleles, tmp_path):
    rscript(
        """m <- matrix(c(1L, 2L, 0L, 3L), 2, dimnames = list(c("NA", "1-Mar"), c("c1", "c2")))
        s <- as(as(m, "CsparseMatrix"), "generalMatrix")
        saveRDS(m, "dense.rds"); saveRDS(s, "sparse.rds"); save(s, file = "sparse.rda")
        saveRDS(as(s, "TsparseMatrix"), "triplets.rds"); saveRDS(as.data.frame(m), "frame.rds")
        saveRDS(data.frame(gene = rownames(m), m, row.names = NULL), "tibble.rds"); write.table(m, "table.txt")
        save(m, s, file = "two.RData"); saveRDS(unname(m), "bare.rds"); m[1, 2] <- NA; saveRDS(m, "gap.rds")
        saveRDS(data.frame(type = factor(c("T", NA)), age = c(0.5, 2), row.names = c("c2", "c1")), "cells.rds")
        saveRDS(c("Peg3", "H19"), "list.rds")"""
    )
    total = file("total.csv", TOTAL)
    for name in ("dense.rds", "sparse.rds", "sparse.rda", "triplets.rds", "frame.rds", "tibble.rds", "table.txt"):
        counts = tr.io.read_tables(tmp_path / name, total=total)
        assert (counts.var_names.tolist(), alleles(counts)) == (["NA", "1-Mar"], EXPECTED), name
    for name, message in {"two.RData": "2 objects", "bare.rds": "rownames", "gap.rds": "'NA' in cell 'c2'"}.items():
        with pytest.raises(tr.InputError, match=message):
            tr.io.read_tables(tmp_path / name, total=total)
    tr.io.annotate(counts, cells=tmp_path / "cells.rds")
    assert (counts.obs["type"].isna().tolist(), counts.obs["age"].tolist()) == ([True, False], [2, 0.5])
    assert tr.io.read_gene_list(tmp_path / "list.rds") == ["Peg3", "H19"]


PLAIN = ["7", "120", " 3", '"4"', "5.0", "1.00", "0.000"]
ODD = ["", "x", '"', "1.000", "-1", "1e3", "1234567890", "N", "0.12345678901234567890"]


@given(st.lists(st.sampled_from(["0"] * 30 + PLAIN + ODD + ["0.3", "12.125", "NA"] * 2), min_size=1), st.booleans())
@settings(max_examples=200)
def test_the_compiled_scan_agrees_with_float_or_declines(fields, lenient):
    line = np.frombuffer(f'"a,""b",{",".join(fields)}\n'.encode(), np.uint8)
    rows, columns, values = np.zeros((1, 3), int), np.empty(len(line), np.int32), np.empty(len(line))
    scanned = scan_rows(line, 0, ord(","), 1, len(fields), lenient, lenient, rows, columns, values)
    if set(fields) & {*ODD, *(() if lenient else ("0.3", "12.125", "NA"))}:
        assert scanned == (0, 0)
        return
    assert scanned == (1, len(line)) and rows[0, 1] == 8
    expected = np.array([text.strip('"').replace("NA", "nan") for text in fields], float)
    np.testing.assert_array_equal(columns[: rows[0, 2]], np.flatnonzero(expected))
    np.testing.assert_array_equal(values[: rows[0, 2]], expected[expected != 0])
    for width in (len(fields) - 1, len(fields) + 1):
        assert scan_rows(line, 0, ord(","), 1, width, lenient, lenient, rows, columns, values) == (0, 0)


@pytest.mark.parametrize("size", [1, 20, 2**18])
def test_plain_and_odd_lines_may_be_cut_anywhere(file, monkeypatch, size):
    monkeypatch.setattr(lines, "_BLOCK", size)
    rows = [f"g{i},{i},1" if i % 7 else f'\n## x\n"g{i}",{i}e0,1\n,,' for i in range(60)]
    text = "\n".join(["gene,c1,c2", *rows[:50], "Total,9,9", *rows[50:]])
    counts = tr.io.read_tables(file("a1.csv", text), a2=file("a2.csv", text.replace(",1", ",2")))
    assert counts.var_names.tolist() == [f"g{i}" for i in range(60)]
    assert counts.layers["a1"].toarray().tolist() == [list(range(60)), [1] * 60]


def test_a_dense_table_is_never_held_dense(file):
    header, row = "gene" + "".join(f",c{i}" for i in range(5000)) + "\n", ",0" * 4990 + ",12" * 10 + "\n"
    text = header + "".join(f"g{i}{row}" for i in range(4000))
    paths = [file("1.csv", text), file("2.csv", text.replace(",12", ",11"))]
    tr.io.read_tables(file("a1.csv", A1), total=file("total.csv", TOTAL))  # loads the compiler
    tracemalloc.start()
    counts = tr.io.read_tables(paths[0], a2=paths[1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert counts.layers["a1"].sum() == 4000 * 120
    assert peak < 4000 * 5000 / 2


def test_sizes_past_the_limits_are_refused(file, monkeypatch):
    huge = file("a1.mtx", "%%MatrixMarket matrix coordinate integer general\n2 900000000000 1\n1 1 1\n")
    with pytest.raises(tr.InputError, match="more than 50,000,000 cells"):
        tr.io.read_tables(huge, total=file("total.csv", TOTAL))
    monkeypatch.setitem(LIMITS, "characters in one line", 8)
    with pytest.raises(tr.InputError, match="characters in one line"):
        tr.io.read_gene_list(file("list.txt", "a" * 100))


def _by_csv(path, separator):
    with gzip.open(path, "rt") as lines:
        header, *rows = csv.reader(lines, delimiter=separator)
    return header[1:], [row[0] for row in rows], np.array([row[1:] for row in rows], int).T


def test_blastocyst_keeps_every_repeated_name(data):
    paths = [data / "blastocyst" / f"{parent}.tsv.gz" for parent in ("maternal", "paternal")]
    counts = tr.io.read_tables(paths[0], a2=paths[1])
    for layer, path in zip(("a1", "a2"), paths, strict=True):
        cells, genes, values = _by_csv(path, "\t")
        assert (counts.obs_names.tolist(), counts.var_names.tolist()) == (cells, genes)
        assert np.array_equal(counts.layers[layer].toarray(), values)
    assert counts.var_names.duplicated().sum() > 200


def test_organoid_r_data_and_spreadsheet_agree_with_the_csv_files(data):
    folder = data / "organoid"
    counts = tr.io.read_tables(folder / "Bl6_Cast_a1.rda", total=folder / "Bl6_Cast_tot.rda")
    for matrix, name in ((counts.layers["a1"], "b6"), (counts.layers["a1"] + counts.layers["a2"], "total")):
        expected = pd.read_csv(folder / f"{name}_counts.csv.gz", index_col=0, low_memory=False)
        assert (counts.var_names.tolist(), counts.obs_names.tolist()) == (list(expected.index), list(expected))
        assert np.array_equal(matrix.toarray(), expected.T)
    tr.io.annotate(counts, cells=folder / "Bl6_Cast_cell_annot.xlsx")
    types = pd.read_csv(folder / "cells.csv", index_col=0)["cell_type"].reindex(counts.obs_names)
    assert counts.obs["cell_idents"].astype(object).fillna("").tolist() == types.fillna("").tolist()
