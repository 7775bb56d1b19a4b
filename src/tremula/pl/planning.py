"""The plot of a planned study."""

import pandas as pd
from matplotlib.axes import Axes

from tremula.pl import style
from tremula.pl.siblings import curves


def plan(table: pd.DataFrame, *, expression: str = "all", target: float | None = None, ax: Axes | None = None) -> Axes:
    """Plot `tremula.tl.plan` for ``all`` genes, or those of ``low``, ``middle`` or ``high`` expression.

    Examples
    --------
    >>> table = pd.DataFrame({"expression": "all", "n_samples": 3, "n_cells": [100, 1000], "power": [0.3, 0.8]})
    >>> plan(table, target=0.8).get_xlabel()
    'Cells of each animal'
    """
    rows = table[table["expression"] == expression]
    by_cells = rows["n_cells"].nunique() > 1
    ax = style.axes(ax, "Cells of each animal" if by_cells else "Animals of each condition", "Share of shifts found")
    style.guide(ax, y=target)
    ax.set_ylim(0, 1.02)
    if by_cells:
        return curves(ax, rows, "n_cells", "power", "n_samples", "animals")
    return curves(ax, rows, "n_samples", "power", "n_cells", "per animal")
