from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact

import tremula as tr
from tremula.stats.overlap import Strata


@pytest.fixture
def result(rng):
    """The better covered half is significant, and the last 20 genes were not tested."""
    number = np.arange(420)
    names = {"gene": [f"ENSMUSG{k:011}.2" for k in number], "symbol": [f"Abc{k}" for k in number]}
    fdr = np.select([number >= 400, number >= 200], [np.nan, 0.01], 0.5)
    return pd.DataFrame({**names, "n_reads": number + 50, "log2fc": rng.normal(size=420), "fdr": fdr})


def test_the_stratified_test_equals_enumeration():
    stratum, called = np.repeat([0, 1], [5, 6]), np.array([1, 1, 0, 0, 0, 1, 1, 1, 1, 0, 0], bool)
    draws = [called[[*x, *y]].sum() for x, y in product(combinations(range(5), 2), combinations(range(5, 11), 3))]
    expected = np.mean(draws), np.mean(np.array(draws) >= 4)
    assert Strata(stratum, called).test(np.array([0, 2, 5, 6, 7])) == pytest.approx(expected)


def test_coverage_explains_a_set_that_fishers_test_would_call(result):
    sets = {"high": list(result["symbol"][370:]), "tiny": ["Abc1"]}
    table = tr.annotate.enrich(result, sets).set_index("set")
    assert table.loc["high", ["n_genes", "pvalue"]].tolist() == [30, pytest.approx(1)]
    assert table.loc["tiny", "status"] == "too few genes"
    bare = result.drop(columns="n_reads")
    from_edger = tr.annotate.enrich(bare.assign(logCPM=np.log2(result["n_reads"] + 1) - 20), sets)
    assert from_edger["pvalue"][0] == pytest.approx(1)
    with pytest.raises(tr.InputError, match="how well each gene was covered"):
        tr.annotate.enrich(bare, sets)
    plain = tr.annotate.enrich(result, sets, ignore_coverage=True)["pvalue"][0]
    assert plain == pytest.approx(fisher_exact([[30, 0], [170, 200]], "greater").pvalue)


def test_sets_match_by_id_symbol_or_other_case_and_by_group(result):
    planted = result[:200:10]
    other = result.assign(group="b", fdr=result["fdr"].mask(result.index.isin(planted.index), 0.001))
    both = pd.concat([result.assign(group="a"), other])
    ways = planted["gene"].str[:-2], planted["symbol"], planted["symbol"].str.upper()
    tables = [tr.annotate.enrich(both, {"set": list(names)}) for names in ways]
    assert (tables[0]["fdr"] < 1e-6).tolist() == [False, True]
    for table in [*tables[1:], tr.annotate.enrich(both[::-1], {"set": list(ways[0])})[::-1].reset_index(drop=True)]:
        pd.testing.assert_frame_equal(table, tables[0])
    up = tr.annotate.enrich(other, {"set": list(ways[0])}, direction="up")
    assert up["n_called"].item() == (planted["log2fc"] > 0).sum()


def test_headers_may_be_in_capitals_but_the_background_must_be_there(result):
    sets = {"set": list(result["symbol"][::9])}
    pd.testing.assert_frame_equal(
        tr.annotate.enrich(result.rename(columns=str.upper), sets), tr.annotate.enrich(result, sets)
    )
    with pytest.raises(tr.DesignError, match="whole table"):
        tr.annotate.enrich(result.query("fdr < 0.05"), sets)


def test_each_test_of_a_table_has_its_own_rates_and_direction(result):
    number, sets = np.arange(420), {"tenths": result["gene"][::10].tolist()}
    table = result[["gene", "n_reads"]].assign(
        parent_fdr=np.where(number % 10, 1, 0.01),
        parent_effect=np.where(number % 10, -1, 1),
        strain_fdr=np.where(number % 20, 1, 0.01),
        strain_effect=-1,
    )
    for options, n_called in [
        ({}, 42),
        ({"direction": "down"}, 0),
        ({"column": "strain_fdr", "direction": "down"}, 21),
    ]:
        assert tr.annotate.enrich(table, sets, **options)["n_called"].item() == n_called
    with pytest.raises(tr.InputError, match="only its size"):
        tr.annotate.enrich(result.assign(log2fc=result["log2fc"].abs()), sets, direction="down")
    with pytest.raises(tr.InputError, match="no column 'fdr'"):
        tr.annotate.enrich(result.drop(columns="fdr"), sets)


def test_partners_are_close_distinct_and_outside_the_set(result, rng):
    result = result.assign(n_cells=result["n_reads"] // 2, theta=rng.lognormal(-3, 0.3, 420))
    result.loc[399, "n_reads"], members = 10**5, list(result["gene"][3:400:4])
    result.loc[result["gene"].isin(members), "theta"] /= 2
    pairs = tr.annotate.matched_background(result, members)
    assert pairs["match"].isna().tolist() == [False] * 99 + [True]
    assert pairs["match"].is_unique
    assert not pairs["match"].isin(members).any()
    assert (pairs["n_reads"] - pairs["match_n_reads"]).abs().max() == 1
    row = tr.annotate.compare_dispersion(result, members).iloc[0]
    assert row["pvalue"] < 1e-10
    assert row["theta"] / row["match_theta"] == pytest.approx(0.5, abs=0.1)


def test_commands_take_coverage_from_the_folder(experiment, tmp_path, command, refusal):
    tr.analyze(experiment, by="cell_type").write(tmp_path / "run", report=False)
    gmt, truth = tmp_path / "sets.gmt", experiment.var.groupby("truth").groups
    gmt.write_text("".join("\t".join([name, "", *genes]) + "\n" for name, genes in truth.items()))
    printed = command("enrich", tmp_path / "run" / "group_mean.tsv", "--gmt", gmt, "--out", tmp_path / "sets")
    assert "tested: 'ratio changes'." in printed
    assert "Attention" not in printed
    assert "Attention" not in command(
        "compare", "dispersion", tmp_path / "run", "--gene-set", gmt, "--out", tmp_path / "d"
    )
    table = pd.read_csv(tmp_path / "d" / "dispersion.tsv", sep="\t").query("set == 'X-linked'")
    assert (table["fdr"] < 0.05).all()

    monoallelic = tr.annotate.enrich(tmp_path / "run" / "monoallelic.tsv", gmt).query("set == 'X-linked'")
    assert (monoallelic["fdr"] < 0.05).all()
    alone = (tmp_path / "run" / "group_mean.tsv").rename(tmp_path / "alone.tsv")
    assert "Attention" not in command("enrich", alone, "--gmt", gmt, "--no-report", "--out", tmp_path / "sets")
    assert "no direction" in refusal("enrich", alone, "--gmt", gmt, "--direction", "up", "--out", tmp_path / "no")
    gmt.write_text("other\t\tX1\tX2\n")
    assert "None of the genes" in refusal(
        "enrich", tmp_path / "run" / "imbalance.tsv", "--gmt", gmt, "--out", tmp_path / "no"
    )
    assert not (tmp_path / "no").exists()
