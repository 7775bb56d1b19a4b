import json

import numpy as np
import pandas as pd
import pytest
from anndata import concat

import tremula as tr
from tremula.errors import DesignError
from tremula.notes import collect
from validation import xci as checks


def female(n_cells=600, **options):
    """Gene 1 is Xist, gene 2 escapes, and gene 3 is pseudoautosomal."""
    counts = tr.sim.x_cells(n_cells, inactive_fraction=[1, 0.3, 0.5] + [0] * 27, expression=np.ones(30), **options)
    counts.var["symbol"] = ["XIST", "KDM6A", "CD99"] + [""] * 27
    return counts


def right(cells, counts):
    return np.mean((cells["prob_a1_active"].to_numpy() > 0.5) == (counts.obs["active"] == "a1"))


def test_published_skews(data):
    assert [str(measure) for measure in checks.published_skews(1) if not measure.passed] == []


def test_phased_skew_keeps_its_direction_and_flags_males():
    counts = tr.sim.x_skews([0.2, 0.7, 0.6, 1, 0.6], depth=200, phased=True)
    counts.obs["sex"] = ["F", "F", "F", None, "M"]
    table = tr.tl.skew(counts)
    assert table["status"].tolist() == ["ok"] * 3 + ["one X only", "male"]
    np.testing.assert_allclose(table["a1_active"][:3], [0.2, 0.7, 0.6], atol=0.04)
    np.testing.assert_allclose(table["skew"][:3], [0.8, 0.7, 0.6], atol=0.04)


def test_only_the_x_is_used():
    x, autosome = tr.sim.x_skews([0.9]), tr.sim.x_skews([0.5], n_snps=100)
    counts = concat([x, autosome], axis=1, index_unique="-", uns_merge="first")
    counts.var["chrom"] = ["JH1.1"] * 35 + ["JH2.1"] * 100
    assert tr.tl.skew(counts, x_scaffolds="JH1")["skew"].item() == pytest.approx(0.9, abs=0.04)
    with collect() as notes:
        assert tr.tl.skew(counts)["n_snps"].item() == 135
    assert any("taken as X-linked" in note.text and note.attention for note in notes)


def test_snps_are_placed_by_their_names():
    counts = tr.sim.x_skews([0.8], n_snps=41)
    counts.var = pd.DataFrame(
        index=[f"chr{x}:{k * 10**6 + j}:A:G" for x in "X7" for k in range(5, 15) for j in (1, 9)] + ["odd"]
    )
    assert tr.tl.skew(counts)["n_snps"].item() == 10


@pytest.mark.parametrize("phased", [True, False])
def test_cells_and_escape(phased):
    counts = female(a1_active=0.7, phased=phased)
    assert right(tr.tl.xci_cells(counts), counts) > 0.99
    genes = tr.tl.escape(counts)
    assert genes.query("fdr < 0.01")["symbol"].tolist() == ["XIST", "KDM6A", "CD99"]
    np.testing.assert_allclose(genes["inactive_fraction"][:4], [1, 0.3, 0.5, 0], atol=0.08)


def test_a_gene_does_not_vouch_for_itself():
    """A gene that has most of the reads and escapes fully would otherwise set the calls, and look silenced."""
    counts = tr.sim.x_cells(600, inactive_fraction=[0.5] + [0] * 19, expression=[60] + [1] * 19, reads=20)
    assert tr.tl.escape(counts)["inactive_fraction"][0] == pytest.approx(0.5, abs=0.04)


def test_a_homozygous_site_is_no_sign_of_escape():
    counts = female(phased=False)
    a1, a2 = (counts.layers[name].toarray() for name in ("a1", "a2"))
    a1[:, 5], a2[:, 5] = a1[:, 5] + a2[:, 5], 0
    genes = tr.tl.escape(tr.make_counts(a1, a2, var=counts.var), unphased=True)
    assert genes["status"][5] == "one allele only"


def test_doublets_are_flagged():
    counts = female(reads=60, both=0.1)
    both, truth = tr.tl.xci_cells(counts)["call"].to_numpy() == "both", counts.obs["active"] == "both"
    assert both[truth].mean() > 0.9
    assert both[~truth].mean() < 0.01


def test_samples_have_their_own_phase_and_males_are_left_out(command, tmp_path):
    parts = {name: female(300, a1_active=share, phased=False, seed=k) for k, (name, share) in enumerate(
        {"Ada": 0.7, "Bea": 0.8}.items())}  # fmt: skip
    parts["Carl"] = tr.sim.x_cells(300, a1_active=1, expression=[0] + [1] * 29, phased=False)
    counts = concat(parts, label="sample", index_unique="-", uns_merge="first")
    counts.var, counts.obs["type"] = parts["Ada"].var, np.resize(["T", "<b>B"], 900)
    tr.io.write(counts, tmp_path / "counts.zarr")
    printed = command("xci", "cells", tmp_path / "counts.zarr", "--by", "type", "--out", tmp_path / "out")
    assert "KDM6A" in printed
    assert "'Carl' express one X only" in printed
    assert "<b>B" not in (tmp_path / "out" / "report.html").read_text()
    cells = pd.read_csv(tmp_path / "out" / "cells.tsv", sep="\t")
    assert right(cells[:600], counts[:600]) > 0.99
    assert cells["prob_a1_active"][600:].isna().all()
    np.testing.assert_allclose(cells["prob_a1_active"], tr.tl.xci_cells(counts, threads=1)["prob_a1_active"], atol=1e-6)


def test_pooled_donors_are_told_apart_or_refused(rng):
    counts = checks.pooled_donors([0.5, 0.5], 400, 20, rng)
    counts.obs["sample"] = np.resize(["lane 1", "lane 2"], 400)
    with pytest.raises(DesignError, match="more than one phase"):
        tr.tl.escape(counts)
    assert len(tr.tl.xci_samples(counts, sample="none")) == 1
    counts.obs["Donor_ID"] = np.repeat(["Ada", "Bea"], 200)
    assert tr.tl.xci_samples(counts)["sample"].tolist() == ["Ada", "Bea"]
    assert tr.tl.escape(counts)["fdr"][10:].min() > 0.001


def test_a_whole_genome_is_not_taken_for_the_x():
    counts = tr.sim.x_cells(300, inactive_fraction=[0] * 15 + [0.5] * 45, reads=60)
    del counts.var["chrom"]
    with pytest.raises(DesignError, match="both alleles of most genes"):
        tr.tl.escape(counts)
    assert len(tr.tl.escape(counts, x_scaffolds="all")) == 60
    counts.var["symbol"] = [""] * 59 + ["Actb"]
    with pytest.raises(DesignError, match="autosomal in mammals: 'ACTB'"):
        tr.tl.skew(counts)
    counts = tr.sim.x_skews([0.8], n_snps=2000)
    del counts.var["chrom"]
    with pytest.raises(DesignError, match="2,000 genes are too many"):
        tr.tl.skew(counts)


def test_skew_command(command, refusal, tmp_path):
    counts = tr.sim.x_skews([0.6, 0.8, 0.9] * 2, phased=True)
    counts.obs = counts.obs.assign(who=list("abcabc"), year=[1, 1, 1, 2, 2, 2])
    tr.io.write(counts, path := tmp_path / "counts.h5ad")
    command("xci", "skew", path, "--individual", "who", "--time", "year", "--times", "2", "--out", tmp_path / "out")
    assert pd.read_csv(tmp_path / "out" / "skew.tsv", sep="\t")["n_reads"].tolist() == [35 * 50] * 3
    assert "report.html" in json.loads((tmp_path / "out" / "run.json").read_text())["files"]
    assert "no annotation 'day'" in refusal("xci", "skew", path, "--time", "day", "--out", tmp_path / "other")
    assert not (tmp_path / "other").exists()


def test_scaffolds(command, refusal, tmp_path):
    entries = [
        ("s1", "chrX", "50\t900\t0\n45"),
        ("s1", "chr2", "5"),
        ("s2", "chrX", "10\t900\t900\n10"),
        ("s2", "chr2", "30"),
    ]
    text = "".join(f"chain 1 {x} 9000 + 0 1 {own} 2000 + 0 1 7\n{blocks}\n\n" for own, x, blocks in entries)
    (path := tmp_path / "human.chain").write_text(text)
    command("xci", "scaffolds", path, "--out", tmp_path / "x.tsv")
    assert pd.read_csv(tmp_path / "x.tsv", sep="\t").to_numpy().tolist() == [["s1", 2000, 95, 0.95]]
    counts = tr.sim.x_skews([0.7])
    counts.var["chrom"] = ["s1"] * 20 + ["s2"] * 15
    assert tr.tl.skew(counts, x_scaffolds=tmp_path / "x.tsv")["n_snps"].item() == 20
    path.write_text(text[:-5])
    assert "middle of a chain" in refusal("xci", "scaffolds", path, "--out", tmp_path / "y.tsv")


def test_the_escape_plot_shows_a_group_that_was_tested():
    counts = female()
    counts.obs["kind"] = ["a rare one"] + ["common"] * 599
    ax = tr.pl.escape(tr.tl.escape(counts, by="kind"))
    assert "KDM6A" in [label.get_text() for label in ax.get_xticklabels()]


def test_a_few_deep_cells_with_little_background_show_no_escape(rng):
    options = {"inactive_fraction": np.repeat([0.25, 0], [15, 135]), "correlation": 0.3, "background": 0.01}
    pvalues = np.array(
        [tr.tl.escape(tr.sim.x_cells(20, reads=10_000, **options, seed=rng))["pvalue"] for _ in range(8)]
    )
    assert np.mean(pvalues[:, 15:] < 0.05) < 0.09
    assert np.mean(pvalues[:, :15] < 0.001) > 0.9
