"""The report of ``states``."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tremula import __version__
from tremula.counts import allele_names
from tremula.notes import Note
from tremula.pl import states as pl
from tremula.pl.rows import gene_names
from tremula.report.figures import Figure, figure
from tremula.report.findings import LEVEL
from tremula.report.page import Finding, Page, Section
from tremula.report.references import BENJAMINI_HOCHBERG, SCBASE
from tremula.report.states_findings import findings
from tremula.report.table import Table
from tremula.settings import flag
from tremula.settings.states import StateSettings
from tremula.sim.states import independent_tables
from tremula.tl.cell_states.by_gene import ONE_STATE, STATES, TWO_STATES, pattern_names
from tremula.tl.cell_states.results import States

_MOST_GROUPS, _MOST_PATHS = 10, 8
_CAVEATS = (
    "A state describes a cell's reads at one moment. Bursting, the loss of molecules before sequencing, and reads "
    "without UMIs all make cells look monoallelic, so the state is no proof of lasting or clonal silencing.",
    "Whatever makes a gene's expression differ between cells, such as cell type or the cell cycle, switches both "
    "alleles together. Test bursting within one kind of cell, with --by or --where.",
)


def states_page(states: States, notes: Sequence[Note], files: Sequence[Path]) -> Page:
    """The page of a fit whose inputs were `files`."""
    cohort, settings, defaults = states.mixture.cohort, states.settings, vars(StateSettings())
    facts = {
        "Input": ", ".join(path.name for path in files),
        "Alleles": " and ".join(allele_names(states.counts)),
        "Cells": f"{cohort.group_sizes.sum():,}",
        "Genes": f"{states.counts.n_vars:,}",
        "Groups": f"{settings.by} ({len(cohort.groups):,})" * (states.switches is not None),
        "Engine": settings.engine.upper(),
    }
    changed = {name: value for name, value in vars(settings).items() if value != defaults[name] and name != "threads"}
    return Page(
        title="Allelic states",
        facts={label: value for label, value in facts.items() if value},
        notes=notes,
        findings=[Finding(text) for text in findings(states).values()],
        caveats=[Finding(text) for text in _CAVEATS],
        overview=_overview(states),
        sections=_sections(states),
        tables=_tables(states),
        methods=_methods(states),
        settings={flag(name): "yes" if value is True else str(value) for name, value in changed.items()},
        references=[SCBASE, BENJAMINI_HOCHBERG],
    )


def _overview(states: States) -> pd.DataFrame:
    cohort, names = states.mixture.cohort, pattern_names(allele_names(states.counts))
    genes = states.patterns["n_genes"].to_numpy().reshape(len(cohort.groups), -1)
    rows = [
        [group, *map("{:,}".format, [n, *row])]
        for group, n, row in zip(cohort.groups, cohort.group_sizes, genes, strict=True)
    ]
    return pd.DataFrame(rows, columns=["Group", "Cells", *names.values()])


def _sections(states: States) -> list[Section]:
    cohort, genes, alleles, n_genes = (
        states.mixture.cohort,
        states.genes,
        allele_names(states.counts),
        states.counts.n_vars,
    )
    shown = [cohort.groups[k] for k in np.sort(np.argsort(-cohort.group_sizes, kind="stable")[:_MOST_GROUPS])]

    def by_group(title: str, caption: str, plot: Callable[..., Any], table: pd.DataFrame, **options: Any) -> Figure:
        caption += f" Shown for the {len(shown)} largest groups." * (len(shown) < len(cohort.groups))
        return figure(title, caption, {group: partial(plot, table, group=group, **options) for group in shown})

    def by_gene(title: str, caption: str, plot: Callable[..., Any], rows: pd.DataFrame, remark: str) -> list[Figure]:
        named = zip(rows.index % n_genes, gene_names(rows), rows[remark], strict=True)
        views = {f"{name} ({about})": partial(plot, gene=int(column)) for column, name, about in named}
        return [figure(title, caption, views)] if views else []

    examples = (
        genes.dropna(subset="pattern").sort_values(["n_cells", "n_reads"]).drop_duplicates("pattern", keep="last")
    )
    of_genes = [
        by_group(
            "The seven patterns",
            "Each dot is a gene. The closer it lies to a corner, the more of its cells are in that state.",
            pl.ternary, genes, alleles=alleles,
        ),
        *by_gene(
            "Allele against allele",
            "A well covered gene of each pattern. Colour is a cell's likeliest state; larger dots hold more cells.",
            partial(pl.allele_scatter, states), examples, "pattern",
        ),
        figure(
            "Monoallelic genes in each cell",
            "Each dot is a cell. One far from the line has favoured an allele in many genes, as after a chromosome's "
            "loss or before an embryo's own genome is active.",
            {"": partial(pl.monoallelic_genes, states.monoallelic, alleles=alleles)},
        ),
    ]  # fmt: skip
    sections = [Section("States", of_genes)]
    if states.switches is not None:
        leading = states.switches.query("switches").nlargest(_MOST_PATHS, "shift")
        of_groups = [
            figure(
                "Patterns across groups",
                "Groups with few cells or reads stay near the prior, and so have more genes with all three states.",
                {"": partial(pl.pattern_shares, genes, alleles=alleles)}, rows=1,
            ),
            *by_gene(
                "Genes that switch", "The path of a gene from group to group; tr.pl.state_path draws any other.",
                partial(pl.state_path, genes, alleles=alleles), leading, "to_pattern",
            ),
        ]  # fmt: skip
        sections.append(Section("Groups", of_groups))
    simulated = independent_tables(int(np.median(cohort.group_sizes)), 5000, seed=states.settings.seed)
    of_bursts = [
        by_group(
            "Biallelic against silent",
            "Each dot is a gene. Differences in depth lift genes above the curve even if the alleles are independent.",
            pl.biallelic_silent, states.bursting,
        ),
        figure(
            "The same under independence", "Simulated genes with independent alleles, in as many cells of one depth.",
            {"": partial(pl.biallelic_silent, simulated)},
        ),
    ]  # fmt: skip
    return [*sections, Section("Bursting", of_bursts)]


def _tables(states: States) -> list[Table]:
    names, n_genes = pattern_names(allele_names(states.counts)), states.counts.n_vars
    headings = {f"pi_{state}": (names[state], "The share of cells in this state") for state in STATES} | {
        "ratio": ("ratio", "The mean ratio of a cell"),
        "rhat": ("R-hat", "Near 1 if the chains agree"),
        "ess": ("ESS", "The effective sample size of the weights"),
        "shift": ("shift", "The share of cells that would have to change state"),
        "expected_both": ("expected both", "Cells with both alleles on, if the two were independent"),
    }
    shares = [*(f"pi_{state}" for state in STATES), "ratio", "shift"]

    def table(name: str, title: str, description: str, rows: pd.DataFrame, found: int | None = None) -> Table:
        rows = rows.drop(columns=["group"] * (states.switches is None))
        keys = rows.index.to_numpy() % n_genes if "gene" in rows else None
        return Table(name, title, description, rows, headings, shares, keys, found)

    genes = states.genes.sort_values("n_cells", ascending=False, kind="stable")
    bursting = states.bursting.sort_values("pvalue", kind="stable")
    tables = [
        table("genes", "Genes", "The shares of cells in each state.", genes.drop(columns=genes.filter(like="_sd"))),
        table("bursting", "Bursting", "Cells by the alleles that are on.", bursting, (bursting["fdr"] < LEVEL).sum()),
        table("monoallelic", "Cells", "The monoallelic genes of each cell.", states.monoallelic),
    ]
    if states.switches is not None:
        rows = states.switches.sort_values(["switches", "shift"], ascending=False, kind="stable")
        tables.insert(1, table("switches", "Switches", "The groups that differ most.", rows, rows["switches"].sum()))
    return tables


def _methods(states: States) -> list[str]:
    settings = states.settings
    model = (
        f"Allelic states were estimated with tremula {__version__}, under the three-state beta-binomial mixture of "
        "scBASE (Choi et al. 2019)"
    )
    model += "." if settings.method == "scbase" else (
        ", with the biallelic state's mean ratio kept between 1/8 and 7/8, and each cell's own reads used for its "
        "ratio in every state."
    )  # fmt: skip
    model += " Estimates are posterior modes, found by EM." if settings.engine == "em" else (
        f" Estimates are posterior means from four Markov chains, run to an effective sample size of {settings.ess}."
    )  # fmt: skip
    if states.switches is not None:
        model += (
            f" With the states' shapes fixed, their weights were then fitted by EM for each {settings.by}, and "
            "compared by a likelihood-ratio test, scaled by the differences between samples where there are any."
        )
    model += (
        f" A gene's pattern is one state if that holds over {ONE_STATE:.0%} of cells, else two states if they hold "
        f"over {TWO_STATES:.0%}, else all three."
    )
    if settings.method != "scbase":
        model += " A pattern of several states was given only if each weight lay three standard deviations below 1."
    on = "by its pooled count" if settings.pooled_bursting else f"from {states.mixture.cohort.allele_reads} reads"
    strata = "one table of all cells" if settings.plain_bursting else "strata of cells of similar depth and one sample"
    if states.bursting["follows_program"].any():
        strata += " (for genes that follow principal components of the other genes, of similar predicted expression)"
    bursting = (
        f"An allele counted as on in a cell {on}. Independence of the two alleles was tested in {strata}, given the "
        "margins, with the Mantel-Haenszel odds ratio. False discovery rates are Benjamini and Hochberg's."
    )
    return [model, bursting]
