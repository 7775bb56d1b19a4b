"""The reports of ``size-factors``, ``compare``, ``enrich`` and ``motifs``."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from tremula.annotate.motif_changes import ALL_MOTIFS
from tremula.errors import listing
from tremula.pl import followup as plots
from tremula.report.figures import Draw, Figure, figure
from tremula.report.findings import LEVEL
from tremula.report.listing import Tables, listed
from tremula.report.page import Finding, Page, Section
from tremula.report.references import ASPEN, BENJAMINI_HOCHBERG
from tremula.settings.followup import EnrichSettings, MotifSettings, SizeFactorSettings

_MOST_VIEWS, _MOST_SITES = 12, 20_000


def size_factor_findings(tables: Tables) -> list[str]:
    factors = tables["size_factors"]["size_factor"].dropna()
    return [f"The size factors of {len(factors):,} rows run from {factors.min():.3g} to {factors.max():.3g}."]


def size_factor_page(tables: Tables, settings: SizeFactorSettings) -> Page:
    how = "pooling cells, as in scran" if settings.method == "scran" else "the median of ratios, as in DESeq2"
    caption = "A row lies below the others if a few genes take up much of its library."
    return _page(
        "Size factors",
        [figure("Against library size", caption, {"": partial(plots.size_factors, tables["size_factors"])})],
        "Allelic tests need raw counts, never normalised ones: both alleles of a cell share its depth.",
        f"Size factors were estimated from all molecules by {how}.",
    )


def bulk_findings(tables: Tables) -> list[str]:
    return [
        f"{_in(row.group)}{row.same_call:.0%} of {row.n_genes:,} genes have the same call: {row.both:,} are "
        f"imbalanced in both, {row.cells_only:,} only in cells and {row.bulk_only:,} only in bulk. Spearman's "
        f"correlation is {row.ratio_correlation:.2f} for ratios"
        + (f" and {row.theta_correlation:.2f} for dispersions." if pd.notna(row.theta_correlation) else ".")
        for row in tables["agreement"].itertuples()
    ]


def bulk_page(tables: Tables, _: object) -> Page:
    genes = tables["genes"]
    return _page(
        "Cells and bulk",
        [
            figure("Ratios", "Colours say where a gene is imbalanced.", _groups(plots.agreement, genes)),
            figure(
                "Dispersions",
                "Scatter between cells, and between samples. Values under 0.0001 are drawn there.",
                _groups(partial(plots.agreement, value="theta"), genes),
            ),
        ],
        "A pseudobulk holds the same reads as its cells, so it checks the model and is no independent replication.",
        f"Calls at a false discovery rate of {LEVEL} were compared over the genes tested in both analyses.",
        tables=listed(tables, agreement=("Agreement", "By group."), genes=("Genes", "Both results, side by side.")),
    )


def expression_findings(tables: Tables) -> list[str]:
    table = tables["expression"]
    first, second = (name.removeprefix("ratio_") for name in table if name.startswith("ratio_"))
    lines = [f"From {first} to {second}, the ratio changes in {(table['fdr'] < LEVEL).sum():,} genes."]
    if n := table["change"].value_counts().to_dict():
        lines.append(
            f"Of {sum(n.values()):,} genes with both tests, {n.get('both', 0):,} change in ratio and total expression, "
            f"{n.get('allelic only', 0):,} in ratio only and {n.get('expression only', 0):,} in expression only."
        )
    return lines


def expression_page(tables: Tables, _: object) -> Page:
    caption = "Both are the second group less the first."
    return _page(
        "Allelic ratio and total expression",
        [figure("Changes", caption, {"": partial(plots.expression, tables["expression"])})],
        "A change that is not significant may still be there: the two tests differ in power.",
        "Allelic ratios were compared by beta-binomial tests. All molecules were summed by sample and group, scaled by "
        "the median of ratios, and compared by a negative binomial quasi-likelihood F test with moderated "
        "dispersions, paired where a sample had cells of both groups.",
        tables=listed(tables, expression=("Genes", "pvalue and fdr are those of the allelic change.")),
    )


def dispersion_findings(tables: Tables) -> list[str]:
    table = tables["dispersion"]
    lines = [
        f"{_in(row.group)}{row.set} has a median dispersion of {row.theta:.3g}, against {row.match_theta:.3g} in "
        f"{row.n_pairs:,} matched genes; it is lower in {row.share_lower:.0%} of pairs (FDR {row.fdr:.2g})."
        for row in table.dropna(subset="pvalue").nsmallest(_MOST_VIEWS, "pvalue").itertuples()
    ]
    return [*lines, f"{table['pvalue'].count():,} of {len(table):,} comparisons had enough matched genes."]


def dispersion_page(tables: Tables, _: object) -> Page:
    views: dict[str, Draw] = {
        _in(row.group) + row.set: partial(plots.matched_dispersion, tables["pairs"], name=row.set, group=row.group)
        for row in tables["dispersion"].sort_values("pvalue").head(_MOST_VIEWS).itertuples()
    }
    return _page(
        "Dispersion of gene sets",
        [figure("Beside matched genes", "The higher curve has the steadier allelic ratios.", views)],
        "Genes with no close partner are left out, and they are often a set's best expressed.",
        "Each gene of a set was paired with another gene within 0.2 standard deviations in log expression and log "
        "number of cells, where known. Log dispersions were compared by Wilcoxon's signed-rank test.",
        tables=listed(tables, dispersion=("Sets", "By set and group.")),
    )


def enrich_findings(tables: Tables) -> list[str]:
    lines, genes = [], tables["power"].groupby("group")[["n_called", "n_genes"]].sum()
    for group, rows in tables["enrichment"].groupby("group", sort=False):
        found, (called, tested) = rows["set"][rows["fdr"] < LEVEL], genes.loc[group]
        lines.append(
            f"{_in(group)}{len(found):,} of {rows['fdr'].count():,} sets are enriched in the {called:,} significant "
            f"genes of {tested:,} tested" + (f": {listing(found, 3)}." if len(found) else ".")
        )
    return lines


def enrich_page(tables: Tables, settings: EnrichSettings) -> Page:
    leading = _groups(plots.enrichment, tables["enrichment"])
    figures = [figure("Leading sets", "In order of p-value.", leading, rows=15, wide=True)]
    if not settings.ignore_coverage:
        caption = "Well-covered genes are called more often. The test allows for that."
        figures.append(figure("Power", caption, _groups(plots.power_by_coverage, tables["power"])))
    how = "ignoring coverage" if settings.ignore_coverage else "within strata of about 20 genes of like coverage"
    return _page(
        "Gene sets",
        figures,
        "Genes are taken as independent. One cause, such as X inactivation, an imprinted cluster or the pseudogenes of "
        "ribosomal proteins, can enrich a whole set: look at its genes.",
        f"Genes with a false discovery rate under {settings.fdr:g}, or else a monoallelic call, were compared with all "
        f"tested genes by a one-sided exact test, {how}. P-values were adjusted within each group.",
        tables=listed(tables, enrichment=("Sets", "Only tested genes count toward a set's size.")),
    )


def motif_findings(tables: Tables) -> list[str]:
    sites = tables["sites"]
    lines = [
        f"{len(sites):,} motif hits, near {sites['gene'].nunique():,} genes, differ in score between the haplotypes. "
        f"{(sites['hit'] != 'both').sum():,} are hits on one only."
    ]
    for group, rows in tables["motifs"].groupby("group", sort=False) if "motifs" in tables else ():
        single, overall = rows[rows["motif"] != ALL_MOTIFS], rows[rows["motif"] == ALL_MOTIFS].iloc[0]
        found = single["name"][single["fdr"] < LEVEL]
        lines.append(
            f"{_in(group)}{len(found):,} of {single['fdr'].count():,} motifs follow allelic bias"
            + (f": {listing(found, 5)}." if len(found) else ".")
        )
        if overall["status"] == "ok":
            lines[-1] += f" Over all motifs, the correlation is {overall.correlation:.2f} (p = {overall.pvalue:.2g})."
    return lines


def motif_page(tables: Tables, settings: MotifSettings) -> Page:
    sites = tables["sites"]
    figures = [figure("Sites", "Each point is a motif over a variant.", {"": partial(plots.motif_scores, sites)})]
    if "motifs" in tables:
        views: dict[str, Draw] = {
            f"{_in(row.group)}{row.name}" + f" ({row.motif})" * (row.name != row.motif): partial(
                plots.motif_bias, tables["genes"], motif=row.motif, group=row.group
            )
            for row in tables["motifs"].sort_values("pvalue").head(_MOST_VIEWS).itertuples()
        }
        figures.append(figure("Allelic bias", "An activator's motif rises to the right, a repressor's falls.", views))
    largest = sites.loc[sites["difference"].abs().nlargest(_MOST_SITES).index]
    return _page(
        "Motifs on the two haplotypes",
        figures,
        "A motif is not a bound site, and related factors share motifs: these are candidates to test.",
        f"Both strands of both haplotypes were scored by log-odds (pseudocount {settings.pseudocount:g}, background "
        f"GC {settings.gc:g}). The best sites over each variant were compared if "
        f"{'both' if settings.both_alleles else 'either'} had p < {settings.pvalue:g}. Differences were summed by "
        "gene, and related to allelic bias by Spearman's correlation.",
        tables=listed(
            {**tables, "sites": largest},
            motifs=("Motifs", "Correlation across the genes in which the motif differs."),
            sites=("Sites", f"The largest differences, up to {_MOST_SITES:,}."),
        ),
    )


def _page(title: str, figures: list[Figure], caveat: str, method: str, **parts: Any) -> Page:
    references = [ASPEN, BENJAMINI_HOCHBERG] if parts else []
    sections = [Section("Figures", figures)]
    return Page(
        title=title, sections=sections, caveats=[Finding(caveat)], methods=[method], references=references, **parts
    )


def _groups(plot: Callable[..., object], table: pd.DataFrame) -> dict[str, Draw]:
    return {group: partial(plot, table, group=group) for group in table["group"].unique()[:_MOST_VIEWS]}


def _in(group: str) -> str:
    return "" if group == "all" else f"{group}: "
