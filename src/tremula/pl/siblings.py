"""Plots of identical siblings."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

from tremula.pl import style

_MOST_SETS = 20


def curves(ax: Axes, table: pd.DataFrame, x: str, y: str, by: str, label: str) -> Axes:
    """A line for each value of `by`, from dark to light."""
    groups = table.groupby(by)
    for (value, rows), color in zip(groups, colormaps["viridis"](np.linspace(0, 0.9, len(groups))), strict=True):
        name = f"{value:,} {label}" if len(groups) <= 12 or value in (table[by].min(), table[by].max()) else ""
        ax.plot(rows[x], rows[y], color=color, marker="o", markersize=2.5, linewidth=1.2, label=name)
    style.log_scale(ax, "x")
    style.legend(ax)
    return ax


def sibling_stability(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the median and quartiles of the correlation over time, from `tremula.tl.sibling_stability`.

    Examples
    --------
    >>> import tremula as tr
    >>> sibling_stability(tr.tl.sibling_stability(tr.sim.siblings(50, n_families=2))).get_xlabel()
    'Correlation with later times'
    """
    ax, places = style.axes(ax, "Correlation with later times", ""), np.arange(len(table))
    ax.hlines(places, table["pearson_q1"], table["pearson_q3"], color=style.SKY, linewidth=6)
    style.dots(ax, table["pearson_median"], places, style.INK, markersize=6, alpha=1, rasterized=False)
    style.guide(ax, x=0)
    style.name_ticks(ax.yaxis, list((table["chromosomes"] + ": ").replace("all: ", "") + table["class"]))
    ax.set(xlim=(-1.03, 1.03), ylim=(len(table) - 0.4, -0.6))
    return ax


def _scores(ax: Axes, table: pd.DataFrame, names: str, column: str) -> None:
    found = (table[column] < 0.05).to_numpy()
    for chosen, color, label in ((found, style.VERMILION, "< 0.05"), (~found, style.GREY, "≥ 0.05")):
        if chosen.any():
            label = f"{'FDR' if column == 'fdr' else 'p'} {label}"
            ax.barh(np.flatnonzero(chosen), table["score"][chosen], color=color, label=label)
    style.guide(ax, x=1, label="Chance")
    style.name_ticks(ax.yaxis, list(table[names]))
    ax.set(xlim=(0, table["n_siblings"].max()), ylim=(len(table) - 0.4, -0.6))
    style.legend(ax)


def identity(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot each family's score, from `tremula.tl.identity`.

    Examples
    --------
    >>> import tremula as tr
    >>> identity(tr.tl.identity(tr.sim.siblings(50, n_families=2))).get_xlabel()
    'Siblings recognised'
    """
    ax = style.axes(ax, "Siblings recognised", "")
    _scores(ax, table.dropna(subset="score"), "family", "pvalue")
    return ax


def identity_sets(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the leading sets' scores in all families together, from `tremula.tl.identity_sets`.

    Examples
    --------
    >>> import tremula as tr
    >>> counts = tr.sim.siblings(50, n_families=2)
    >>> gmt = getfixture("tmp_path") / "sets.gmt"
    >>> _ = gmt.write_text("\\t".join(["first", "", *counts.var_names[:30]]))
    >>> identity_sets(tr.tl.identity_sets(counts, gmt=gmt)).get_xlabel()
    'Siblings recognised'
    """
    ax, rows = style.axes(ax, "Siblings recognised", ""), table.drop_duplicates("set").dropna(subset="score")
    if rows.empty:
        return style.say_empty(ax, "No set has enough genes")
    _scores(ax, rows.nlargest(_MOST_SETS, "score"), "set", "fdr")
    return ax


def identity_model(table: pd.DataFrame, *, observed: float | None = None, ax: Axes | None = None) -> Axes:
    """Plot the expected score, from `tremula.tl.identity_model`, beside the `observed` one.

    Examples
    --------
    >>> table = pd.DataFrame({"canalized_genes": [10, 100], "founder_cells": [8, 8], "score": [1.9, 3.8]})
    >>> identity_model(table, observed=2.5).get_xlabel()
    'Canalized genes'
    """
    ax = style.axes(ax, "Canalized genes", "Siblings recognised")
    style.guide(ax, y=observed, label="Observed")
    return curves(ax, table[table["canalized_genes"] > 0], "canalized_genes", "score", "founder_cells", "cells")


def sibling_power(table: pd.DataFrame, *, families: int | None = None, ax: Axes | None = None) -> Axes:
    """Plot `tremula.tl.sibling_power` for one number of families, by default the largest.

    Examples
    --------
    >>> table = pd.DataFrame({"families": [5, 5], "founder_cells": [8, 8], "coverage": [10, 100], "auroc": [0.6, 0.9]})
    >>> sibling_power(table).get_ylabel()
    'AUROC'
    """
    rows = table[table["families"] == (families or table["families"].max())]
    ax = style.axes(ax, "Reads in each sibling", "AUROC")
    return curves(ax, rows, "coverage", "auroc", "founder_cells", "cells")


def penetrance(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the share of cases that are heterozygous, from `tremula.tl.penetrance`.

    Examples
    --------
    >>> import tremula as tr
    >>> penetrance(tr.tl.penetrance(founder_cells=8)).get_xlabel()
    'Frequency of the harmful allele'
    """
    ax = style.axes(ax, "Frequency of the harmful allele", "Share of cases that are heterozygous")
    curves(ax, table, "allele_freq", "hetero_share", "founder_cells", "cells")
    ax.xaxis.set_major_formatter(lambda value, _: np.format_float_positional(value, 10, trim="-"))
    return ax


def sample_correlation(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot `tremula.tl.sample_correlation` as a heat map, with lines between families.

    Examples
    --------
    >>> import tremula as tr
    >>> len(sample_correlation(tr.tl.sample_correlation(tr.sim.siblings(50, n_families=2))).get_xticks())
    2
    """
    ax, columns = style.axes(ax, "", ""), ["family", "individual", "time"]
    ends = np.concatenate([table[columns], table[[f"other_{name}" for name in columns]]])
    place, samples = pd.MultiIndex.from_arrays(ends.T).factorize()
    first, second = place.reshape(2, -1)
    matrix = np.full((len(samples),) * 2, np.nan)
    matrix[first, second] = matrix[second, first] = table["correlation"]
    ax.figure.colorbar(ax.imshow(matrix, interpolation="nearest"), ax=ax, label="Spearman's correlation")
    family, names = pd.factorize(samples.get_level_values(0))
    ends = np.cumsum(sizes := np.bincount(family)) - 0.5
    for lines in (ax.hlines, ax.vlines):
        lines(ends[:-1], -0.5, ends[-1], color="white", linewidth=1)
    step = -(-len(names) // 25)
    for axis, rotation in ((ax.xaxis, 90), (ax.yaxis, 0)):
        axis.set_ticks((ends - sizes / 2)[::step], map(style.short, names[::step]), rotation=rotation, parse_math=False)
    return ax
