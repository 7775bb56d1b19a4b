"""Plots of reads classified by parent. Each takes the table of its name from ``tremula origin``."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from tremula.pl import style


def origin_confusion(table: pd.DataFrame, *, alleles: tuple[str, str] = ("a1", "a2"), ax: Axes | None = None) -> Axes:
    """Plot the share of each parent's reads that gets each call, from ``confusion.tsv``.

    Examples
    --------
    >>> origin_confusion(pd.DataFrame({"a1": [0.8, 0], "a2": [0, 0.7], "ambiguous": [0.2, 0.3]})).get_xlabel()
    'Call'
    """
    ax, shares = style.axes(ax, "Call", "True parent"), table[["a1", "a2", "ambiguous"]].to_numpy()
    ax.pcolormesh(np.arange(3), np.arange(2), shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white")
    for (row, column), share in np.ndenumerate(shares):
        ax.text(column, row, f"{share:.2%}", ha="center", va="center", color="white" if share > 0.55 else style.INK)
    style.name_ticks(ax.xaxis, [*alleles, "ambiguous"])
    style.name_ticks(ax.yaxis, alleles, rotation=90, va="center")
    ax.invert_yaxis()
    ax.spines[:].set_visible(False)
    return ax


def _curves(ax: Axes, table: pd.DataFrame, x: str, y: str) -> Axes:
    for color, (method, rows) in zip(style.PALETTE, table.groupby("method", sort=False), strict=False):
        ax.plot(rows[x], rows[y], color=color, label=method, marker="o" * (len(rows) == 1), clip_on=False)
    ax.set(xlim=(0, 1), ylim=(0, None))
    style.legend(ax)
    return ax


def origin_roc(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot each method's ROC curve, from ``roc.tsv``.

    Examples
    --------
    >>> table = pd.DataFrame({"method": "sites", "false_positive_rate": [0, 0.1, 1], "sensitivity": [0, 0.9, 1]})
    >>> origin_roc(table).get_ylabel()
    "Share of parent 2's reads given to it"
    """
    ax = style.axes(ax, "Share of parent 1's reads given to parent 2", "Share of parent 2's reads given to it")
    return _curves(ax, table, "false_positive_rate", "sensitivity")


def origin_error(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the error against the share of reads assigned, from ``error_curve.tsv``.

    Examples
    --------
    >>> table = pd.DataFrame({"method": "sites", "assigned": [0.5, 1.0], "error": [0.0, 0.03]})
    >>> origin_error(table).get_ylabel()
    'Share of those that is wrong'
    """
    ax = style.axes(ax, "Share of reads assigned, surest first", "Share of those that is wrong")
    return _curves(ax, table, "assigned", "error")


def origin_calibration(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the true share of parent 1 against its stated probability, from ``calibration.tsv``.

    Examples
    --------
    >>> table = pd.DataFrame({"prob_a1": [0.1, 0.9], "share_a1": [0.12, 0.91], "n_reads": [400, 500]})
    >>> origin_calibration(table).get_ylabel()
    'True share of parent 1'
    """
    ax = style.axes(ax, "Stated probability of parent 1", "True share of parent 1")
    ax.axline((0, 0), slope=1, color=style.GREY, linewidth=0.8)
    stated = table["prob_a1"]
    chance = 2 * np.sqrt(stated * (1 - stated) / table["n_reads"])
    ax.errorbar(stated, table["share_a1"], chance, fmt="o", markersize=4, color=style.BLUE, linewidth=0.8)
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    return ax


def origin_importances(table: pd.DataFrame, *, most: int = 14, ax: Axes | None = None) -> Axes:
    """Plot the forest's leading features, from ``importances.tsv``.

    Examples
    --------
    >>> table = pd.DataFrame({"feature": ["score", "mismatches"], "importance": [0.7, 0.3]})
    >>> origin_importances(table).get_xlabel()
    'Mean decrease in impurity'
    """
    ax, top = style.axes(ax, "Mean decrease in impurity", ""), table.nlargest(most, "importance")[::-1]
    ax.barh(np.arange(len(top)), top["importance"], color=style.BLUE)
    style.name_ticks(ax.yaxis, top["feature"].tolist())
    return ax


def origin_bias(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot each gene's null ratio against the reads that it was measured on, from ``genes.tsv``.

    Examples
    --------
    >>> table = pd.DataFrame({"symbol": ["Xist"], "parental_reads": [80], "null_ratio": [0.6], "null_ratio_se": [0.02]})
    >>> origin_bias(table).get_ylabel()
    'Null ratio'
    """
    ax = style.axes(ax, "Held-out reads of the parent with fewer", "Null ratio")
    rows = table[table["null_ratio"].notna() & (table["parental_reads"] > 0)]
    if rows.empty:
        return style.say_empty(ax, "No gene has reads of both parents")
    x, y = rows["parental_reads"].to_numpy(), rows["null_ratio"].to_numpy()
    distance = np.abs(y - 0.5) / rows["null_ratio_se"].to_numpy()
    for kind, color, label in ((distance <= 3, style.GREY, "Within"), (distance > 3, style.VERMILION, "Beyond")):
        style.dots(ax, x[kind], y[kind], color, f"{label} 3 errors of 0.5 ({kind.sum():,})")
    style.guide(ax, y=0.5)
    style.log_scale(ax, "x")
    ax.set_ylim(0, 1)
    top = np.argsort(-distance)[: min((distance > 3).sum(), 20)]
    style.label_points(ax, x[top], y[top], rows["symbol"].iloc[top])
    style.legend(ax)
    return ax
