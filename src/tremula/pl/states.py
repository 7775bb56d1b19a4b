"""Plots of allelic states and bursting."""

from itertools import pairwise

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from tremula.counts import ALLELES, allele_names
from tremula.pl import style
from tremula.pl.rows import gene_names, gene_position, of_group
from tremula.stats.kernel import Array
from tremula.tl.cell_states.by_gene import ONE_STATE, PATTERNS, STATES, TWO_STATES, pattern_names
from tremula.tl.cell_states.results import States

_COLORS = dict(
    zip(
        PATTERNS,
        (style.BLUE, "#c9b400", style.VERMILION, style.GREEN, style.ORANGE, style.PURPLE, "#80868e"),
        strict=True,
    )
)
_CORNERS = np.array([[1, 0], [0.5, 0.75**0.5], [0, 0]])  # of a1, both and a2, so that the ratio grows to the right
_WEIGHTS = [f"pi_{state}" for state in STATES]
_MOST_ARROWS = 20  # more cannot be followed, and are slow to draw
_MOST_NAMED_GROUPS = 15


def ternary(
    genes: pd.DataFrame, *, group: str | None = None, alleles: tuple[str, str] = ALLELES, ax: Axes | None = None
) -> Axes:
    """Place each gene by its shares of cells in the three states, among the seven patterns' regions.

    Parameters
    ----------
    genes
        ``States.genes``.
    group
        The group to show; by default the first.
    alleles
        What a1 and a2 are called.
    ax
        Where to draw; by default on a new figure.

    Examples
    --------
    >>> import tremula as tr
    >>> ax = ternary(tr.tl.states(tr.sim.bursts(100, 30), engine="em").genes)
    """
    rows, title = of_group(genes, group)
    ax = _triangle(ax, alleles, title)
    for pattern, name in pattern_names(alleles).items():
        x, y = (rows.loc[rows["pattern"] == pattern, _WEIGHTS].to_numpy() @ _CORNERS).T
        size = float(np.clip(20 / max(len(rows), 1) ** 0.25, 1.8, 4.5))
        style.dots(ax, x, y, _COLORS[pattern], f"{style.short(name)} ({x.size:,})", markersize=size)
    style.legend(ax, 3)
    return ax


def state_path(
    genes: pd.DataFrame, gene: str | int, *, alleles: tuple[str, str] = ALLELES, ax: Axes | None = None
) -> Axes:
    """Follow one gene through the triangle, from group to group. Groups in which it has no pattern are left out.

    Parameters
    ----------
    genes
        ``States.genes``, from a fit with ``by``.
    gene
        An ID, a symbol or a position in the counts.
    alleles, ax
        As for `ternary`.

    Examples
    --------
    >>> import tremula as tr
    >>> counts = tr.sim.bursts(100, 30, depth_range=10)
    >>> ax = state_path(tr.tl.states(counts, by="depth", bins=3, engine="em").genes, "7")
    """
    first = of_group(genes, None)[0]
    rows = genes.iloc[gene_position(first.set_index("gene"), gene) :: len(first)]
    ax = _triangle(ax, alleles, style.short(gene_names(rows)[0]))
    rows = rows.dropna(subset="pattern")
    places = rows[_WEIGHTS].to_numpy() @ _CORNERS
    arrow = {"arrowstyle": "-|>", "color": style.INK, "linewidth": 1, "shrinkA": 3, "shrinkB": 3}
    if len(places) > _MOST_ARROWS:
        ax.plot(*places.T, color=style.INK, linewidth=0.5)
    else:
        for start, end in pairwise(places):
            ax.annotate("", tuple(end), tuple(start), arrowprops=arrow)
    style.dots(ax, places[:, 0], places[:, 1], style.INK, alpha=1, rasterized=False)
    style.label_points(ax, places[:, 0], places[:, 1], rows["group"], _MOST_NAMED_GROUPS)
    return ax


def pattern_shares(genes: pd.DataFrame, *, alleles: tuple[str, str] = ALLELES, ax: Axes | None = None) -> Axes:
    """Plot the share of genes with each pattern, across the groups in their order.

    Parameters
    ----------
    genes, alleles, ax
        As for `ternary`.

    Examples
    --------
    >>> import tremula as tr
    >>> counts = tr.sim.bursts(100, 30, depth_range=10)
    >>> ax = pattern_shares(tr.tl.states(counts, by="depth", bins=3, engine="em").genes)
    """
    ax, groups = style.axes(ax, "", "Share of genes"), list(genes["group"].unique())
    found = genes.dropna(subset="pattern")
    for pattern, name in pattern_names(alleles).items():
        share = (found["pattern"] == pattern).groupby(found["group"]).mean().reindex(groups)
        ax.plot(share.to_numpy(), marker="o", markersize=4, color=_COLORS[pattern], label=style.short(name))
    slanted = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if len(groups) > 4 else {}
    style.name_ticks(ax.xaxis, groups, **slanted)
    ax.set(xlim=(-0.4, len(groups) - 0.6), ylim=(0, None))
    style.legend(ax, 3)
    return ax


def allele_scatter(states: States, gene: str | int, *, ax: Axes | None = None) -> Axes:
    """Plot one gene's reads of a1 against those of a2, with each cell coloured by its likeliest state.

    Parameters
    ----------
    states
        The results of `tremula.tl.states`.
    gene, ax
        As for `state_path`.

    Examples
    --------
    >>> import tremula as tr
    >>> allele_scatter(tr.tl.states(tr.sim.bursts(100, 30), engine="em"), "7").get_xlabel()
    'a1 reads'
    """
    counts: AnnData = states.counts
    column, alleles, pairs = gene_position(counts.var, gene), allele_names(counts), states.mixture.pairs
    title = style.short(gene_names(states.genes.iloc[[column]])[0])
    ax = style.axes(ax, f"{alleles[0]} reads", f"{alleles[1]} reads", title)
    n_groups = len(states.mixture.cohort.groups)
    own = np.arange(pairs.ptr[column * n_groups], pairs.ptr[(column + 1) * n_groups])
    own = own[(pairs.cells[own] > 0) & ~np.isnan(states.mixture.fit.values[own, 0])]
    if not own.size:
        return style.say_empty(ax, "The gene has no reads, or was filtered out")
    likeliest, names = states.mixture.fit.values[own, :3].argmax(1), pattern_names(alleles)
    area = 14 * pairs.cells[own] ** min(1, np.log(20) / np.log(pairs.cells[own].max() + 1))
    for k, state in enumerate(STATES):
        these = own[likeliest == k]
        ax.scatter(pairs.a1[these], pairs.a2[these], area[likeliest == k], _COLORS[state], alpha=0.65, linewidths=0)
        style.dots(ax, [], [], _COLORS[state], f"{style.short(names[state])} ({pairs.cells[these].sum():,.0f})")
    most = 1.4 * max(pairs.a1[own].max(), pairs.a2[own].max(), 2)
    for scale, axis in ((ax.set_xscale, ax.xaxis), (ax.set_yscale, ax.yaxis)):
        scale("symlog", linthresh=1, linscale=0.4)
        axis.set_major_formatter(lambda value, _: f"{value:,.0f}")
    ax.set(xlim=(-0.4, most), ylim=(-0.4, most))
    style.legend(ax)
    return ax


def biallelic_silent(bursting: pd.DataFrame, *, group: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot each gene's share of biallelic cells against its share of silent ones.

    Independent alleles that are equally often on lie on the curve; unequal ones lie below it.

    Parameters
    ----------
    bursting
        The table of `tremula.tl.bursting`, or that of `tremula.sim.independent_tables`.
    group, ax
        As for `ternary`.

    Examples
    --------
    >>> import tremula as tr
    >>> biallelic_silent(tr.sim.independent_tables(122, 1000)).get_ylabel()
    'Share of biallelic cells'
    """
    rows, title = of_group(bursting, group)
    ax = style.axes(ax, "Share of silent cells", "Share of biallelic cells", title)
    rows = rows[~rows["status"].isin(["filtered", "no reads"])] if "status" in rows else rows
    cells = rows[["n_both", "n_a1", "n_a2", "n_silent"]].sum(axis=1)
    found = rows["fdr"] < 0.05 if "fdr" in rows else pd.Series(False, rows.index)
    for these, color, label in ((~found, "#80868e", "Genes"), (found, style.VERMILION, "Not independent")):
        if these.any():
            x, y = (rows[name][these] / cells[these] for name in ("n_silent", "n_both"))
            style.dots(ax, x, y, color, f"{label} ({these.sum():,})", alpha=0.5)
    on = np.linspace(0, 1, 101)
    ax.plot((1 - on) ** 2, on**2, color=style.INK, linewidth=1, label="Independent, at one depth")
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    style.legend(ax, 2)
    return ax


def monoallelic_genes(cells: pd.DataFrame, *, alleles: tuple[str, str] = ALLELES, ax: Axes | None = None) -> Axes:
    """Plot each cell's estimated number of genes that are monoallelic for a1 against that for a2.

    Parameters
    ----------
    cells
        ``States.monoallelic``.
    alleles, ax
        As for `ternary`.

    Examples
    --------
    >>> import tremula as tr
    >>> ax = monoallelic_genes(tr.tl.states(tr.sim.bursts(100, 30), engine="em").monoallelic)
    """
    ax = style.axes(ax, f"Genes monoallelic for {alleles[0]}", f"Genes monoallelic for {alleles[1]}")
    by_group = 1 < cells["group"].nunique() <= len(style.PALETTE)
    for (name, rows), color in zip(cells.groupby("group") if by_group else [("", cells)], style.PALETTE, strict=False):
        style.dots(ax, rows["monoallelic_a1"], rows["monoallelic_a2"], color, style.short(name))
    ax.axline((0, 0), slope=1, color=style.INK, linewidth=0.8, linestyle=(0, (4, 3)))
    style.legend(ax)
    return ax


def _triangle(ax: Axes | None, alleles: tuple[str, str], title: str) -> Axes:
    """The seven regions, with their corners named."""
    ax, names = style.axes(ax, "", "", title), pattern_names(alleles)
    ax.set(aspect="equal", xlim=(-0.08, 1.08), ylim=(-0.08, 0.94))
    ax.set_axis_off()
    for pattern, region in _regions().items():
        ax.fill(*(region @ _CORNERS).T, facecolor=_COLORS[pattern], alpha=0.16, edgecolor="none")
    ax.fill(*_CORNERS.T, fill=False, edgecolor=style.INK, linewidth=0.8)
    for state, (x, y) in zip(STATES, _CORNERS, strict=True):
        place = y + (0.04 if y else -0.05)
        ax.text(x, place, style.short(names[state]), ha="center", va="center", parse_math=False)
    return ax


def _regions() -> dict[str, Array]:
    """Each pattern's outline, as weights."""
    most, least = ONE_STATE, 1 - TWO_STATES
    rest = 1 - most - least
    corner = np.array([[1, 0, 0], [most, 1 - most, 0], [most, 0, 1 - most]])
    edge = np.array([[most, 1 - most, 0], [1 - most, most, 0], [rest, most, least], [most, rest, least]])
    middle = np.concatenate([np.roll(edge[[3, 2]], turn, 1) for turn in range(3)])
    outlines = [np.roll(shape, turn, 1) for shape in (corner, edge) for turn in range(3)]
    return dict(zip(PATTERNS, [*outlines, middle], strict=True))
