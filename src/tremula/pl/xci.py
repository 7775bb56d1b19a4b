"""Plots of X inactivation."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from tremula.pl import style
from tremula.pl.rows import gene_names, of_group

_MOST_GENES = 40


def _intervals(ax: Axes, x: object, rows: pd.DataFrame, name: str, color: str, label: str = "") -> None:
    places = np.asarray(x, float)
    ax.vlines(places, rows[f"{name}_low"], rows[f"{name}_high"], color=color, linewidth=1.2)
    style.dots(ax, places, rows[name], color, label, markersize=5, alpha=1, rasterized=False, clip_on=False)


def skew(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot each individual's skew with its interval, from `tremula.tl.skew` or `tremula.tl.skew_by_time`.

    Examples
    --------
    >>> import tremula as tr
    >>> skew(tr.tl.skew(tr.sim.x_skews([0.6, 0.9]))).get_ylabel()
    'Cells with the commoner X active'
    """
    ax, rows = style.axes(ax, "", "Cells with the commoner X active"), table.dropna(subset="skew")
    place, names = pd.factorize(rows["individual"])
    if "time" in rows:
        when, times = pd.factorize(rows["time"])
        for k, time in enumerate(times):
            x, color = place[when == k] + 0.6 * ((k + 0.5) / len(times) - 0.5), style.PALETTE[k % len(style.PALETTE)]
            _intervals(ax, x, rows[when == k], "skew", color, f"Time {style.short(time)}")
    else:
        _intervals(ax, place, rows, "skew", style.BLUE)
    style.name_ticks(ax.xaxis, list(names), rotation=90)
    ax.set(xlim=(-0.6, len(names) - 0.4), ylim=(0.49, 1))
    style.legend(ax, 6)
    return ax


def skew_snps(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the ratios behind each skew, from the table ``skew_snps``.

    Examples
    --------
    >>> table = pd.DataFrame({"individual": ["m1", "m1"], "a1": [30, 12], "a2": [9, 41]})
    >>> skew_snps(table).get_ylabel()
    "Ratio of each gene's best SNP"
    """
    ax = style.axes(ax, "", "Ratio of each gene's best SNP")
    place, names = pd.factorize(table["individual"])
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(table))
    style.dots(ax, place + jitter, table["a1"] / (table["a1"] + table["a2"]), style.BLUE)
    style.guide(ax, y=0.5)
    style.name_ticks(ax.xaxis, list(names), rotation=90)
    ax.set(xlim=(-0.6, len(names) - 0.4), ylim=(-0.02, 1.02))
    return ax


def founders(skews: pd.DataFrame, table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the skews beside those that the estimated number of founder cells would give.

    Examples
    --------
    >>> import tremula as tr
    >>> counts = tr.sim.x_skews(np.linspace(0.2, 0.8, 12))
    >>> founders(tr.tl.skew(counts), tr.tl.founders(counts)).get_xlabel()
    'Skew'
    """
    from scipy.special import betainc

    ax, fit = style.axes(ax, "Skew", "Share of individuals with no more skew"), table.iloc[0]
    if fit["status"] != "ok":
        return style.say_empty(ax, "Too few individuals")
    grid, mean = np.linspace(0.5, 1, 201), fit["mean_a1_active"]

    def expected(cells: float) -> np.ndarray:
        shapes = np.array([mean, 1 - mean]) * (np.clip(cells, 1.5, 1e6) - 1)
        return np.asarray(betainc(*shapes, grid) - betainc(*shapes, 1 - grid))

    low, high = (expected(fit[f"founder_cells_{end}"]) for end in ("low", "high"))
    ax.fill_between(grid, low, high, color=style.ORANGE, alpha=0.25, linewidth=0, label="95% interval")
    ax.plot(grid, expected(fit["founder_cells"]), color=style.VERMILION, label=f"{fit['founder_cells']:,.0f} cells")
    ax.ecdf(skews["skew"].dropna(), color=style.INK, label="Estimated skews")
    ax.set(xlim=(0.5, 1), ylim=(0, 1.02))
    style.legend(ax)
    return ax


def active_x(cells: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot how surely cells are called, from `tremula.tl.xci_cells`.

    Examples
    --------
    >>> import tremula as tr
    >>> active_x(tr.tl.xci_cells(tr.sim.x_cells(200))).get_ylabel()
    'Cells'
    """
    ax = style.axes(ax, "Probability that a1's X is active", "Cells")
    kinds = {"a1": style.BLUE, "a2": style.VERMILION, "both": style.GREEN, "undetermined": style.GREY}
    parts = [cells["prob_a1_active"][cells["call"] == call].dropna().to_numpy() for call in kinds]
    ax.hist(parts, 40, range=(0, 1), stacked=True, color=list(kinds.values()), label=list(kinds))
    style.legend(ax)
    return ax


def xci_samples(cells: pd.DataFrame, *, by: str = "sample", ax: Axes | None = None) -> Axes:
    """Plot the share of each call in each ``sample`` or ``group``, from `tremula.tl.xci_cells`.

    Examples
    --------
    >>> import tremula as tr
    >>> xci_samples(tr.tl.xci_cells(tr.sim.x_cells(200))).get_xlabel()
    'Share of cells'
    """
    ax, rows = style.axes(ax, "Share of cells", ""), cells[cells["status"] == "ok"]
    shares, left = pd.crosstab(rows[by], rows["call"], normalize="index"), 0
    for call, color in {
        "a1": style.BLUE,
        "both": style.GREEN,
        "undetermined": style.GREY,
        "a2": style.VERMILION,
    }.items():
        if call in shares:
            ax.barh(range(len(shares)), shares[call], left=left, color=color, label=call)
            left = left + shares[call]
    style.name_ticks(ax.yaxis, list(shares.index))
    ax.set(xlim=(0, 1), ylim=(len(shares) - 0.4, -0.6))
    style.legend(ax)
    return ax


def escape(table: pd.DataFrame, *, group: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot expression from the inactive X in the genes that escape most surely, and then in the best measured.

    `group` is by default the one with most tested genes.

    Examples
    --------
    >>> import tremula as tr
    >>> escape(tr.tl.escape(tr.sim.x_cells(200))).get_ylabel()
    'Share from the inactive X'
    """
    if group is None and len(table):
        group = table.groupby("group", sort=False)["fdr"].count().idxmax()
    rows, title = of_group(table, group)
    ax, rows = style.axes(ax, "", "Share from the inactive X", title), rows.dropna(subset="fdr")
    if rows.empty:
        return style.say_empty(ax, "No gene could be tested")
    rows = rows.assign(order=rows["pvalue"].where(rows["fdr"] < 0.05, 1))
    rows = rows.sort_values(["order", "n_reads"], ascending=[True, False]).head(_MOST_GENES)
    rows = rows.sort_values("inactive_fraction", ascending=False)
    found, shared = (rows["fdr"] < 0.05).to_numpy(), rows["pseudoautosomal"].to_numpy(bool)
    for chosen, color, label in (
        (found & ~shared, style.VERMILION, "FDR < 0.05"),
        (shared, style.GREEN, "Pseudoautosomal"),
        (~found & ~shared, "#7d838b", "Not significant"),
    ):
        if chosen.any():
            _intervals(ax, np.flatnonzero(chosen), rows[chosen], "inactive_fraction", color, label)
    style.guide(ax, y=0.5)
    style.name_ticks(ax.xaxis, list(gene_names(rows)), rotation=90)
    ax.set(xlim=(-0.6, len(rows) - 0.4), ylim=(0, None))
    style.legend(ax)
    return ax
