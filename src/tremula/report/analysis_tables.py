"""The tables in the report of ``analyze``."""

import numpy as np
import pandas as pd

from tremula.counts import allele_names
from tremula.pl.gene_reads import Analysis
from tremula.report.findings import LEVEL, is_monoallelic
from tremula.report.table import Table
from tremula.stats.kernel import Array

_MOST_GROUP_COLUMNS = 12
_TABLES = {
    "imbalance": (
        "Imbalance",
        "Does the gene's allelic ratio differ from the background?",
        "n_cells n_reads ratio ratio_low ratio_high null_ratio log2fc pvalue fdr",
    ),
    "parent_of_origin": (
        "Parent of origin",
        "Does the bias follow the parent, as in imprinting, or the strain?",
        "parent_effect parent_pvalue parent_fdr strain_effect strain_pvalue strain_fdr",
    ),
    "group_mean": (
        "Ratio between groups",
        "Does the gene's imbalance differ between groups?",
        "difference pvalue fdr",
    ),
    "contrasts": (
        "Contrasts",
        "Which groups differ? The difference is group 2 minus group 1. Only genes that differ overall are listed.",
        "group1 group2 difference difference_low difference_high pvalue fdr",
    ),
    "along": (
        "Trajectory",
        "Does the ratio change along the trajectory?",
        "n_cells slope change pvalue fdr parent_slope parent_pvalue parent_fdr",
    ),
    "variance": (
        "Variance",
        "Do cells differ in ratio more, or less, than in genes of the same expression?",
        "mean_reads theta theta_trend pvalue fdr",
    ),
    "group_variance": ("Variance between groups", "Does the gene's dispersion differ between groups?", "pvalue fdr"),
    "monoallelic": (
        "Monoallelic",
        "Does each cell express one allele, and is it always the same one? Random does not mean clonal.",
        "call follows ratio n_deep_cells biallelic_fraction incomplete possible_artefact",
    ),
}
_GROUP_COLUMNS = {"group_mean": ("ratio", "The ratio"), "group_variance": ("theta", "The dispersion")}
_SHARES = ("ratio", "null_ratio", "difference", "change", "biallelic_fraction")
_P, _FDR = "The p-value, which stops at 1e-300", "The false discovery rate (Benjamini and Hochberg)"
_HEADINGS = {
    "gene": ("Gene", ""),
    "symbol": ("Symbol", ""),
    "group": ("Group", ""),
    "group1": ("Group 1", ""),
    "group2": ("Group 2", ""),
    "status": ("Not tested", "Why the gene could not be tested"),
    "n_cells": ("Cells", "Cells with an informative read"),
    "n_reads": ("Reads", "Reads that tell the alleles apart"),
    "ratio_low": ("95% low", "The lower end of the ratio's interval"),
    "ratio_high": ("95% high", "The upper end of the ratio's interval"),
    "null_ratio": ("Background", "The ratio that the gene was tested against"),
    "log2fc": ("log2 fold", "One allele over the other, net of the background"),
    "pvalue": ("p", _P),
    "fdr": ("FDR", _FDR),
    "parent_effect": ("Parent effect", "On the logit scale; positive is maternal"),
    "parent_pvalue": ("Parent p", _P),
    "parent_fdr": ("Parent FDR", _FDR),
    "strain_effect": ("Strain effect", "On the logit scale; positive favours the first allele"),
    "strain_pvalue": ("Strain p", _P),
    "strain_fdr": ("Strain FDR", _FDR),
    "difference": ("Difference", "The gap in ratio between two groups, net of their backgrounds"),
    "difference_low": ("95% low", "The lower end of the difference's interval"),
    "difference_high": ("95% high", "The upper end of the difference's interval"),
    "slope": ("Slope", "The linear change in logit for each unit of position; near 0 for a rise and fall"),
    "parent_slope": ("Parent slope", "The same for the mother's share"),
    "change": ("Change", "The highest fitted ratio minus the lowest"),
    "mean_reads": ("Reads per cell", "Mean informative reads"),
    "theta": ("Dispersion", "0 if cells differ only by sampling; above 1 if most show one allele"),
    "theta_trend": ("Expected", "The dispersion of genes with the same expression"),
    "call": ("Call", "The allele that cells express, or random, biallelic or undetermined"),
    "follows": ("Follows", "Whose allele is expressed, where that differs between samples"),
    "n_deep_cells": ("Deep cells", "Cells with five reads or more"),
    "biallelic_fraction": ("Biallelic share", "The share of deep cells with a ratio of 0.25 to 0.75"),
    "incomplete": ("Incomplete", "Random, but with many biallelic cells"),
    "possible_artefact": ("Possible artefact", "Nearly all one allele everywhere, as when reads map to a pseudogene"),
}


def analysis_tables(results: Analysis) -> list[Table]:
    """The tables that the analysis made, with each one's strongest results first."""
    return [_table(results, name) for name in _TABLES if name in results.tables]


def _table(results: Analysis, name: str) -> Table:
    (title, description, listed), table, groups = _TABLES[name], results.tables[name], results.design.groups
    first, second = allele_names(results.counts)
    meaning = "The commoner haplotype's share" if results.design.unphased else f"{first} / ({first} + {second})"
    headings = {**_HEADINGS, "ratio": ("Ratio", meaning)}
    columns = ["gene", "symbol", *["group"] * (len(groups) > 1)]
    if name in _GROUP_COLUMNS and len(groups) <= _MOST_GROUP_COLUMNS:
        prefix, estimate = _GROUP_COLUMNS[name]
        headings |= {f"{prefix}_{group}": (group, f"{estimate} in {group}") for group in groups}
        columns += [f"{prefix}_{group}" for group in groups]
        description += f" {estimate} in each group is under its name."
    order, found = _ranking(table)
    rows = table.filter([*columns, *listed.split(), "status"]).iloc[order]
    rows = rows.assign(status=rows["status"].mask(rows["status"] == "ok"))
    if "group" in rows:
        rows["group"] = pd.Categorical(rows["group"], groups)
    if "call" in rows:
        rows["call"] = rows["call"].replace({"a1": first, "a2": second})
    shares = [column for column in rows if column.startswith(_SHARES)]
    if "follows" in rows and not (rows["follows"] != "").any():
        del rows["follows"]
    label = "Monoallelic" if name == "monoallelic" else "Significant"
    return Table(name, title, description, rows, headings, shares, _keys(results, name)[order], found, label)


def _ranking(table: pd.DataFrame) -> tuple[Array, int]:
    """The order of rows, strongest first, and how many of them are findings."""
    if "call" in table:
        found, ranks = is_monoallelic(table), [-table["n_deep_cells"]]
    elif "parent_fdr" in table:
        parent = table["parent_fdr"] < LEVEL
        other = "strain_" * ("strain_fdr" in table)
        found = parent | (table[f"{other}fdr"] < LEVEL)
        ranks = [table[f"{other}pvalue"], table["parent_pvalue"].where(parent)]
    else:
        found, ranks = table["fdr"] < LEVEL, [-table.get("statistic", table["pvalue"]), table["pvalue"]]
    return np.lexsort([*ranks, ~found]), int(found.sum())


def _keys(results: Analysis, name: str) -> Array:
    """Each row's column of the counts."""
    if name != "contrasts":
        return np.resize(np.arange(results.counts.n_vars), len(results.tables[name]))
    differing = results.tables["group_mean"].query(f"fdr < {LEVEL}")["gene"].drop_duplicates(keep=False)
    positions = pd.Series(differing.index, index=differing.to_numpy())
    return np.asarray(positions.reindex(results.tables[name]["gene"], fill_value=-1))
