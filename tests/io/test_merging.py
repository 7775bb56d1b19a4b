import numpy as np
import pandas as pd
import pytest

import tremula as tr
from tremula.io import row_blocks


def sample(a1, a2, genes, cell="AAAC-1", alleles=("B6", "CAST"), **obs):
    var = pd.DataFrame({"symbol": [gene.lower() for gene in genes]}, list(genes))
    return tr.make_counts([a1], [a2], obs=pd.DataFrame(obs, [cell]), var=var, alleles=alleles)


def test_genes_and_alleles_are_joined_by_name(alleles, tmp_path):
    first = sample([1, 2], [3, 4], "AB", age=1, kept=True)
    second = sample([5, 6], [7, 8], "CA", alleles=("CAST", "B6"), age="old")
    tr.io.write(tr.io.merge({"m1": first, "m2": second}), tmp_path / "all.h5ad")
    merged = tr.read(tmp_path / "all.h5ad")
    assert merged.var["symbol"].to_dict() == {"A": "a", "B": "b", "C": "c"}
    assert alleles(merged) == [[[1, 8], [2, 0], [0, 7]], [[3, 6], [4, 0], [0, 5]]]
    assert merged.obs["sample"].to_dict() == {"m1_AAAC-1": "m1", "m2_AAAC-1": "m2"}
    assert merged.obs["age"].tolist() == ["1", "old"]
    assert "sample" not in first.obs


def test_own_samples_distinct_cells_and_repeated_genes_are_kept(alleles):
    merged = tr.io.merge(
        {"x": sample([1, 2], [0, 0], "AA", "c1", sample="m7"), "y": sample([3, 4], [0, 1], "AA", "c2")}
    )
    assert merged.obs["sample"].to_dict() == {"c1": "m7", "c2": "y"}
    assert alleles(merged)[0] == [[1, 3], [2, 4]]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (sample([1], [1], "A", alleles=("B6", "PWK")), "'PWK'"),
        (sample([1], [1], "Z"), "share a gene"),
        (sample([1, 1], [1, 1], "AA"), "repeats gene names"),
    ],
)
def test_samples_that_do_not_fit(other, message):
    with pytest.raises(tr.InputError, match=message):
        tr.io.merge({"m1": sample([1], [1], "A"), "m2": other})


@pytest.mark.parametrize("suffix", [".h5ad", ".zarr"])
def test_files_are_merged_a_block_at_a_time(tmp_path, command, monkeypatch, rng, suffix):
    monkeypatch.setattr(row_blocks, "_BLOCK_ENTRIES", 12)
    reads, paths = rng.poisson(1, (2, 3, 7, 4)), [tmp_path / f"m1{suffix}", tmp_path / "m2.h5ad"]
    for (a1, a2, rest), path, genes in zip(reads, paths, ("abcd", "dcba"), strict=True):
        counts = tr.make_counts(a1, a2, total=a1 + a2 + rest, var=pd.DataFrame(index=list(genes)))
        counts.layers["a1"] = counts.layers["a1"].toarray() if genes == "abcd" else counts.layers["a1"].tocsc()
        tr.io.write(counts, path)
    command("merge", *paths, "--out", out := tmp_path / f"all{suffix}")
    expected, merged = np.concatenate([reads[0], reads[1][..., ::-1]], axis=1), tr.read(out)
    assert np.array_equal(merged.layers["a1"].toarray(), expected[0])
    assert np.array_equal(merged.X.tocoo().toarray(), expected.sum(axis=0))


def test_a_sheet_describes_wells_and_droplet_libraries(tmp_path, command, refusal):
    for name, cells in (("plate", ["w1", "w2"]), ("drops", ["AAC", "GGT"])):
        tr.io.write(tr.make_counts([[1], [2]], [[3], [4]], obs=pd.DataFrame(index=cells)), tmp_path / f"{name}.h5ad")
    rows = "counts,library,sample,day\nplate.h5ad,w2,embryo,2\nplate.h5ad,w1,embryo,1\ndrops.h5ad,L,01,3\n"
    (tmp_path / "sheet.csv").write_text(rows)
    command(*(arguments := ["merge", "--sheet", tmp_path / "sheet.csv", "--out", tmp_path / "all.h5ad"]))
    assert tr.read(tmp_path / "all.h5ad").obs[["sample", "day"]].reset_index().to_numpy().tolist() == [
        ["w1", "embryo", 1],
        ["w2", "embryo", 2],
        ["L_AAC", "01", 3],
        ["L_GGT", "01", 3],
    ]
    (tmp_path / "sheet.csv").write_text(rows.replace("w1", "w3"))
    assert "Name each library after the BAM" in refusal(*arguments)


def test_chromosomes_survive_being_spelled_in_two_ways():
    parts = {c: tr.make_counts([[1]], [[2]], var=pd.DataFrame({"chrom": [c]}, index=["Xist"])) for c in ("chrX", "X")}
    assert tr.io.merge(parts).var["chrom"].tolist() == ["chrX"]
