"""Which of the groups differ?"""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from tremula.errors import DesignError, InputError
from tremula.settings import Settings
from tremula.stats import pvalues
from tremula.tl.columns import OK, passing
from tremula.tl.group_mean import group_mean_table
from tremula.tl.imbalance import ratios_of
from tremula.tl.ratios import Ratios
from tremula.tl.study import Study

_LEVEL = 0.05
MOST_GROUPS_IN_PAIRS = 12
_MOST_ROWS = 50_000_000
OTHERS = "all others"


def contrasts(counts: AnnData, *, by: str, **options: Any) -> pd.DataFrame:
    """Compare groups, for the genes that `group_mean` finds to differ at FDR 0.05.

    Up to 12 groups are compared in pairs, and more are each compared with all others; `contrasts` chooses.

    Parameters
    ----------
    counts
        Cells by genes, with the layers ``a1`` and ``a2``.
    by, **options
        See `tremula.Settings`.

    Examples
    --------
    >>> import tremula as tr
    >>> stage = np.repeat([0, 1, 2], 100)
    >>> counts = tr.sim.split_alleles(tr.sim.totals(300, 1, "bulk"), [[0.5], [0.5], [0.8]], 0.05, kind=stage)
    >>> counts.obs["stage"] = stage
    >>> table = tr.tl.contrasts(counts, by="stage", null_ratio=0.5)
    >>> table.query("fdr < 0.001")[["group1", "group2"]].to_numpy().tolist()
    [['0', '2'], ['1', '2']]
    """
    settings = Settings(by=by, **options)
    if settings.method == "aspen":
        raise InputError("--method aspen has no contrasts.")
    ratios = ratios_of(Study(counts, settings))
    return contrasts_table(ratios, group_mean_table(ratios))


def contrasts_table(ratios: Ratios, group_mean: pd.DataFrame) -> pd.DataFrame:
    """``group2``'s ratio less ``group1``'s, net of their backgrounds.

    The genes were picked for differing, so ``fdr`` is raised by the share that was picked (Benjamini and
    Bogomolov, 2014).
    """
    study, used = ratios.study, passing(ratios.faults)
    picked = np.flatnonzero(group_mean["fdr"] < _LEVEL)
    gene, groups = picked[:, None], np.array([*study.design.groups, OTHERS], object)
    if in_pairs(study.settings, used.shape[1]):
        first, second = np.triu_indices(used.shape[1], 1)
        _check_size(picked.size * first.size)
        (gap, down, up), both = ratios.gap(gene, second, first), used[gene, first] & used[gene, second]
    else:
        first, second = np.full(used.shape[1], -1), np.arange(used.shape[1])
        (gap, down, up), both = ratios.gap_from_others(picked), used[picked]
    error, least = np.where(gap > 0, down, up), study.settings.min_effect
    pvalue = pvalues.beyond((np.abs(gap) - least) / error, (np.abs(gap) + least) / error)
    if used.shape[1] == 2:
        pvalue, fdr = (np.broadcast_to(group_mean[name].to_numpy()[gene], gap.shape) for name in ("pvalue", "fdr"))
    else:
        share = max(picked.size, 1) / max(group_mean["fdr"].count(), 1)
        fdr = np.minimum(pvalues.fdr(np.where(both, pvalue, np.nan).T).T / share, 1)
    row, pair = np.nonzero(both)
    columns = {name: values.array.take(picked[row]) for name, values in group_mean.filter(["gene", "symbol"]).items()}
    columns |= {
        "status": np.array([OK], object).repeat(len(row)),
        "group1": groups[first[pair]],
        "group2": groups[second[pair]],
    }
    gap, down, up, pvalue, fdr = (values[both] for values in (gap, down, up, pvalue, fdr))
    columns |= {
        "difference": gap,
        "difference_low": gap - pvalues.Z95 * down,
        "difference_high": gap + pvalues.Z95 * up,
    }
    return pd.DataFrame(columns | {"pvalue": pvalue, "fdr": fdr}, copy=False)


def in_pairs(settings: Settings, n_groups: int) -> bool:
    """Whether groups are compared in pairs, and not each with all others."""
    return settings.contrasts == "pairs" if settings.contrasts else n_groups <= MOST_GROUPS_IN_PAIRS


def _check_size(rows: int) -> None:
    if rows > _MOST_ROWS:
        raise DesignError(
            f"All pairs of groups would make {rows:,} contrasts, over the limit of {_MOST_ROWS:,}. "
            "Use --contrasts others, or choose fewer groups with --where."
        )
