import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import tremula as tr
from tremula.report import analysis, packing
from tremula.report.page import Finding, Page
from tremula.report.table import Table
from validation.data import KNOWN_GENES, organoid


def column(page, heading, table="#results"):
    place = page.locator(f"{table} th").all_text_contents().index(heading) + 1
    return page.locator(f"{table} td:nth-child({place})").all_text_contents()


def open_tab(page, title):
    tab = page.locator("#tabs").get_by_role("button", name=title, exact=True)
    tab.click()
    expect(tab).to_have_attribute("aria-pressed", "true")


def open_gene(page, place=0):
    page.locator("#results .gene").nth(place).click()
    expect(page.locator("#gene svg").first).to_be_visible()


def tour(page):
    """Open every table, and the plot of its first gene."""
    for title in page.locator("#tabs button").all_text_contents():
        open_tab(page, title)
        if page.locator("#results .gene").count():
            open_gene(page)
            assert "NaN" not in page.inner_html("#gene")
            page.keyboard.press("Escape")
    assert " nan" not in page.inner_text("main").lower()


def test_organoid_search_sort_and_plot(data, report):
    results = tr.analyze(organoid(), by="cell_type", exclude=KNOWN_GENES)
    page, table = report(results), results.imbalance
    expect(page.locator(".attention")).to_have_count(0)
    expect(page.locator(".caveats")).to_contain_text("does not mean clonal")
    expect(page.locator(".caveats li", has_text="mapping artefacts")).to_contain_text("Rpl23a")

    page.get_by_role("button", name="Reads", exact=True).click()
    page.get_by_role("button", name="Reads").click()
    assert column(page, "Reads") == [f"{n:,}" for n in table["n_reads"].nlargest(20)]

    page.fill("#search", "meg3")
    meg3 = table.query("gene == 'Meg3'").sort_values("n_reads", ascending=False)
    assert column(page, "Group") == meg3["group"].tolist()
    assert column(page, "Ratio") == [f"{ratio:.3f}" for ratio in meg3["ratio"]]
    np.testing.assert_allclose(np.log(np.array(column(page, "p"), float)), np.log(meg3["pvalue"]), atol=0.06)
    open_gene(page)
    expect(page.locator("#gene-name")).to_have_text("Meg3")
    assert page.locator("#gene circle").count() > 100
    page.keyboard.press("Escape")

    page.fill("#search", "")
    page.select_option("#group", "OPCs")
    page.check("#only-found")
    found = table.query("group == 'OPCs' and fdr < 0.05")
    expect(page.locator("#count")).to_contain_text(f"of {len(found):,}")
    page.click("#next")
    expect(page.locator("#count")).to_contain_text("Rows 21 to 40")

    page.locator("figure select").first.select_option("IPCs")
    expect(page.get_by_alt_text("Dispersion against expression IPCs")).to_be_visible()
    tour(page)


def test_names_stay_text(experiment, report, tmp_path):
    names = ["</script><img src=x onerror=console.log(1)>", '=HYPERLINK("x")', r"$\frac{$", "<!--", "神经\x07"]
    groups = ["<b>bold</b>", "=1+1", r"_$\bad$ 神"]
    order = np.argsort(experiment.var["truth"] != "imprinted", kind="stable")
    experiment = experiment[:, order].copy()
    experiment.var_names = [*names, *experiment.var_names[len(names) :]]
    experiment.obs["<i>type"] = experiment.obs["cell_type"].cat.rename_categories(groups)
    experiment.uns["tremula"]["alleles"] = ["<u>$a", "=b$^$"]
    page = report(tr.analyze(experiment, by="<i>type"))
    for name in names:
        page.fill("#search", name)
        assert column(page, "Gene") == [name] * 3
        open_gene(page)
        assert page.text_content("#gene-name") == name
        assert column(page, "Group", "#gene-rows") == groups
        assert page.locator("b, i, u, img[src=x]").count() == 0
        page.keyboard.press("Escape")
    tour(page)
    for path in tmp_path.glob("*.tsv"):
        cells = pd.read_csv(path, sep="\t", dtype=str, header=None, keep_default_na=False).to_numpy().ravel()
        assert not any(cell.startswith("=") for cell in cells)


@pytest.mark.parametrize("leading", [1, 1000])
def test_repeated_names_open_their_own_plots(experiment, report, monkeypatch, leading):
    monkeypatch.setattr(analysis, "_LEADING_GENES", leading)
    twins = np.argsort(-np.ravel(experiment.X.sum(0)))[20:22]
    experiment.var_names = np.where(np.isin(np.arange(experiment.n_vars), twins), "twin", experiment.var_names)
    page = report(tr.analyze(experiment))
    page.fill("#search", "twin")
    listed, plots = column(page, "Reads"), set()
    assert len(listed) == 2
    for place, reads in enumerate(listed):
        open_gene(page, place)
        assert column(page, "Reads", "#gene-rows") == [reads]
        assert (page.locator("#gene circle").count() > 1) == (leading > 1)
        plots.add(page.inner_html("#gene svg"))
        page.keyboard.press("Escape")
    assert len(plots) == 2


def test_many_groups_are_trimmed_but_every_gene_is_found(report, monkeypatch):
    monkeypatch.setattr(packing, "MOST_VALUES", 100_000)
    counts = tr.sim.experiment(2000, 100)
    counts.obs["well"] = np.arange(2000) % 200
    counts.var["symbol"] = [f"Sym{k}" if k % 2 else None for k in range(100)]
    page = report(tr.analyze(counts, by="well"))
    expect(page.locator("#source")).to_contain_text("of its 20,000 rows")
    for gene in counts.var_names[np.argsort(np.ravel(counts.X.sum(0)))[:5]]:
        page.fill("#search", gene)
        assert column(page, "Gene")[0] == gene
    page.fill("#search", "sym99")
    assert set(column(page, "Gene")) == {"gene100"}
    tour(page)


def test_no_significant_gene_in_six_bulk_samples(report):
    reads = np.full((6, 20), 500)
    counts = tr.make_counts(reads, reads, obs=pd.DataFrame({"diet": list("aaabbb")}, index=list("uvwxyz")))
    page = report(tr.analyze(counts, by="diet"))
    expect(page.locator(".findings")).to_contain_text("0 of 20 tested genes are imbalanced")
    expect(page.locator(".attention")).to_contain_text("too few to estimate a background")
    tour(page)
    page.check("#only-found")
    expect(page.locator("#count")).to_have_text("No row matches.")


def test_aspen_on_counts_left_on_disk(experiment, report, tmp_path):
    tr.io.write(experiment, tmp_path / "counts.h5ad")
    page = report(tr.analyze(tr.read(tmp_path / "counts.h5ad", backed=True), by="cell_type", method="aspen"))
    expect(page.locator("#methods")).to_contain_text("ASPEN as published")
    expect(page.locator(".caveats")).to_contain_text("call too many genes")
    tour(page)


def test_samples_crosses_and_a_trajectory(report):
    animal, time = np.arange(1200) % 6, np.linspace(0, 10, 1200)
    ratio = np.full((1200, 250), 0.5)
    ratio[:, 0], ratio[:, 1], ratio[:, 2] = np.where(animal < 3, 0.99, 0.01), 0.8, 0.2 + 0.06 * time
    ratio[:, 3] = np.where(np.arange(1200) // 6 % 2, 0.3, 0.7)
    counts = tr.sim.split_alleles(tr.sim.totals(1200, 250, "smartseq"), ratio, 0.02, kind=np.arange(1200))
    counts.var_names = ["imprinted", "cis", "rising", "switching", *counts.var_names[4:]]
    counts.obs = counts.obs.assign(
        sample=animal, mother=np.where(animal < 3, "a1", "a2"), time=time, tissue=np.arange(1200) // 6 % 2
    )
    page = report(tr.analyze(counts, by="tissue", maternal="mother", along="time"))
    for claim, gene in [("parent-of-origin", "imprinted"), ("strain effect", "cis"), ("mother's allele", "imprinted")]:
        expect(page.locator(".findings li", has_text=claim).locator(".gene").first).to_have_text(gene)
    expect(page.locator("#methods")).to_contain_text("the unit of replication was sample (n = 6)")
    expect(page.get_by_alt_text("Parent or strain 0")).to_be_visible()
    page.locator(".findings li", has_text="along time").get_by_role("button", name="rising").click()
    expect(page.locator("#gene svg")).to_have_count(2)
    expect(page.locator("#gene .key").first).to_contain_text("Samples, a2 mother")
    page.keyboard.press("Escape")
    open_tab(page, "Contrasts")
    open_gene(page)
    expect(page.locator("#gene-name")).to_have_text("switching")
    page.keyboard.press("Escape")
    tour(page)


def test_a_page_needs_no_genes_and_sorts_missing_values_last(open_report, tmp_path):
    rows = pd.DataFrame({"individual": ["m10", "m2", "m1", "m3"], "skew": [0.5, np.nan, -2e-9, np.inf]})
    tables = [Table("skew", "Skew", "", rows), Table("none", "None", "", rows[:0])]
    (tmp_path / "report.html").write_text(Page(title="X", findings=[Finding("Skewed.")], tables=tables).html(), "utf-8")
    page = open_report(tmp_path)
    for heading, expected in [
        ("skew", ["m1", "m10", "m3", "m2"]),
        ("skew", ["m3", "m10", "m1", "m2"]),
        ("individual", ["m1", "m2", "m3", "m10"]),
    ]:
        page.locator("#results th", has_text=heading).click()
        assert column(page, "individual") == expected
    tour(page)
