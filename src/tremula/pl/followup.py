"""Plots of the follow-up questions."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from tremula.annotate.bulk import CALLS
from tremula.annotate.motif_changes import ALL_MOTIFS
from tremula.pl import style
from tremula.pl.rows import gene_names, of_group
from tremula.tl.expression import CHANGES

_LEVEL, _LEAST_THETA = 0.05, 1e-3
_FOUR_CALLS = (style.GREY, style.BLUE, style.ORANGE, style.PURPLE)


def size_factors(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the column ``size_factor`` against ``n_reads``.

    Examples
    --------
    >>> table = pd.DataFrame({"n_reads": [900, 4100], "size_factor": [0.5, 2.0]})
    >>> size_factors(table).get_ylabel()
    'Size factor'
    """
    ax = style.axes(ax, "All molecules", "Size factor")
    rows = table.dropna(subset="size_factor")
    style.dots(ax, rows["n_reads"], rows["size_factor"], style.BLUE)
    style.log_scale(ax, "xy")
    return ax


def agreement(genes: pd.DataFrame, *, value: str = "ratio", group: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot each gene's "ratio" or "theta" in bulk against that in cells, from ``genes.tsv`` of ``compare bulk``.

    Examples
    --------
    >>> table = pd.DataFrame({"cells_ratio": [0.5, 0.8], "bulk_ratio": [0.52, 0.77], "called": ["neither", "both"]})
    >>> agreement(table).get_ylabel()
    'Ratio in bulk'
    """
    rows, title = of_group(genes, group)
    name = "Ratio" if value == "ratio" else "Dispersion"
    ax = style.axes(ax, f"{name} in cells", f"{name} in bulk", title)
    x, y = (rows[f"{side}_{value}"].clip(lower=1e-4 * (value == "theta")) for side in ("cells", "bulk"))
    _by_call(ax, x, y, rows["called"], CALLS)
    if value == "theta":
        style.log_scale(ax, "xy")
    return ax


def expression(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the change in allelic ratio against the change in total expression, from `tr.tl.expression`.

    Examples
    --------
    >>> import tremula as tr
    >>> counts = tr.sim.experiment(300, 400)
    >>> counts.obs["sample"] = np.arange(300) % 4
    >>> expression(tr.tl.expression(counts, by="cell_type", groups=["progenitor", "neuron"])).get_ylabel()
    'Change in allelic ratio'
    """
    ax = style.axes(ax, "Total expression, log2 fold change", "Change in allelic ratio")
    rows = table.dropna(subset=["difference", "expression_log2fc"]).sort_values("pvalue")
    if rows.empty:
        return style.say_empty(ax, "No gene could be tested")
    called = rows["fdr"] < _LEVEL
    change = rows["change"].mask(rows["change"].isna(), np.where(called, "allelic", "not allelic"))
    calls = CHANGES if rows["change"].notna().any() else ("not allelic", "allelic")
    _by_call(ax, rows["expression_log2fc"], rows["difference"], change, calls)
    style.guide(ax, x=0, y=0)
    rows = rows[called]
    style.label_points(ax, rows["expression_log2fc"].to_numpy(), rows["difference"].to_numpy(), gene_names(rows))
    return ax


def enrichment(table: pd.DataFrame, *, group: str | None = None, most: int = 15, ax: Axes | None = None) -> Axes:
    """Plot the leading sets' significant genes beside the number expected, from `tr.annotate.enrich`.

    Examples
    --------
    >>> table = pd.DataFrame({"set": ["imprinted"], "n_called": [9], "expected": [2], "pvalue": [0.01], "fdr": [0.01]})
    >>> enrichment(table).get_xlabel()
    'Significant genes in the set'
    """
    rows, title = of_group(table, group)
    ax = style.axes(ax, "Significant genes in the set", "", title)
    rows = rows.dropna(subset="pvalue").nsmallest(most, "pvalue")[::-1]
    if rows.empty:
        return style.say_empty(ax, "No set could be tested")
    place, found = np.arange(len(rows)), (rows["fdr"] < _LEVEL).to_numpy()
    for chosen, color, label in ((found, style.VERMILION, "Enriched"), (~found, style.GREY, "Not enriched")):
        if chosen.any():
            ax.barh(place[chosen], rows["n_called"][chosen], 0.65, color=color, label=label)
    style.dots(ax, rows["expected"], place, style.INK, "Expected from coverage", marker="D", rasterized=False)
    style.name_ticks(ax.yaxis, list(rows["set"]))
    style.legend(ax)
    return ax


def power_by_coverage(power: pd.DataFrame, *, group: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot the share of genes that are significant at each coverage, from ``power.tsv`` of ``enrich``.

    Examples
    --------
    >>> table = pd.DataFrame({"coverage": [10, 100], "n_called": [2, 9], "n_genes": [50, 50]})
    >>> power_by_coverage(table).get_ylabel()
    'Share significant'
    """
    rows, title = of_group(power, group)
    ax = style.axes(ax, "Coverage of a gene", "Share significant", title)
    ax.plot(rows["coverage"], rows["n_called"] / rows["n_genes"], "o-", color=style.BLUE)
    ax.set_ylim(bottom=0)
    style.log_scale(ax, "x")
    return ax


def matched_dispersion(
    pairs: pd.DataFrame, *, name: str | None = None, group: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot the dispersions of the set `name` and of its partners, from `tr.annotate.matched_background`.

    Examples
    --------
    >>> table = pd.DataFrame({"set": ["housekeeping"], "match": ["Tbp"], "theta": [0.01], "match_theta": [0.04]})
    >>> matched_dispersion(table).get_ylabel()
    'Share of genes at or below'
    """
    rows, title = of_group(pairs, group)
    ax = style.axes(ax, f"Dispersion (at least {_LEAST_THETA})", "Share of genes at or below", title)
    name = pairs["set"].iloc[0] if name is None else name
    rows = rows[(rows["set"] == name) & rows["match"].notna()]
    if rows.empty:
        return style.say_empty(ax, "No gene could be matched")
    for column, color, label in (("theta", style.VERMILION, style.short(name)), ("match_theta", style.INK, "Matched")):
        ax.ecdf(rows[column].clip(lower=_LEAST_THETA), color=color, label=f"{label} ({len(rows):,})")
    style.log_scale(ax, "x")
    style.legend(ax)
    return ax


def motif_scores(sites: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot each site's score on a2 against its score on a1, from `tr.annotate.motif_sites`.

    Examples
    --------
    >>> table = pd.DataFrame({"hit": ["a1", "both"], "score_a1": [11, 12], "score_a2": [4, 10]})
    >>> motif_scores(table).get_xlabel()
    'Score on a1 (bits)'
    """
    ax = style.axes(ax, "Score on a1 (bits)", "Score on a2 (bits)")
    if sites.empty:
        return style.say_empty(ax, "No hit differs")
    for hit, color in (("both", style.GREY), ("a1", style.BLUE), ("a2", style.VERMILION)):
        rows = sites[sites["hit"] == hit]
        style.dots(ax, rows["score_a1"], rows["score_a2"], color, f"Hit on {hit} ({len(rows):,})")
    style.legend(ax)
    return ax


def motif_bias(
    genes: pd.DataFrame, *, motif: str = ALL_MOTIFS, group: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot allelic bias against a motif's difference in score, from ``genes.tsv`` of ``motifs``.

    Examples
    --------
    >>> table = pd.DataFrame({"gene": ["Peg3"], "motif": ["MAX"], "difference": [3.5], "log2fc": [1.2]})
    >>> motif_bias(table, motif="MAX").get_xlabel()
    'Score of MAX, a1 less a2 (bits)'
    """
    rows, title = of_group(genes[genes["motif"] == motif], group)
    ax = style.axes(ax, f"Score of {motif}, a1 less a2 (bits)", "Expression, log2 of a1 over a2", title)
    if rows.empty:
        return style.say_empty(ax, "No hit differs")
    rows = rows.iloc[np.argsort(-(rows["difference"] * rows["log2fc"]).abs().to_numpy())]
    style.dots(ax, rows["difference"], rows["log2fc"], style.BLUE)
    style.guide(ax, x=0, y=0)
    style.label_points(ax, rows["difference"].to_numpy(), rows["log2fc"].to_numpy(), gene_names(rows), most=5)
    return ax


def _by_call(ax: Axes, x: pd.Series, y: pd.Series, call: pd.Series, calls: tuple[str, ...]) -> None:
    for name, color in zip(calls, _FOUR_CALLS, strict=False):
        chosen = call == name
        style.dots(ax, x[chosen], y[chosen], color, f"{name.capitalize()} ({chosen.sum():,})", markersize=3.5)
    style.legend(ax, columns=2)
